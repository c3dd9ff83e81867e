//! Each target that this processor can run, against the interpreter's loops.

use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::{Expr, Kernel, Node, Sink};
use ndfuse_core::{DType, Flags, Number, Op, Scalar};
use ndfuse_tiles::{Position, Source, Strided, Target as Out, copy_tile};

use super::*;
use crate::program::{Access, Home, Work};

const WIDTHS: [usize; 7] = [1, 4, 7, 17, 43, 64, 357];

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    /// Few different values, so that some are equal. If they are `hostile`, floats include the special ones.
    fn scalar(&mut self, dtype: DType, hostile: bool) -> Scalar {
        const FLOATS: [f64; 10] = [0.0, -0.0, 0.5, -2.5, 3.0, 1e38, -1e308, 1e-310, f64::INFINITY, f64::NAN];
        let number = match dtype.integer_range() {
            Some((low, high)) if dtype != DType::Bool => {
                Number::Int([low, high, 0, 1, 2, high / 3, low / 5][self.below(7)])
            }
            _ if dtype == DType::Bool => Number::Int(self.below(2) as i128),
            _ if hostile => Number::Float(FLOATS[self.below(FLOATS.len())]),
            _ => Number::Float(self.below(1 << 30) as f64 / 7e8 - 0.7),
        };
        Scalar::new(dtype, number)
    }
}

fn targets() -> impl Iterator<Item = &'static dyn Target> {
    TARGETS.iter().copied().filter(|target| target.is_supported())
}

fn node(kernel: &mut Kernel, expr: Expr, dtype: DType) -> usize {
    kernel.nodes.push(Node { expr, dtype, watch: Flags::NONE });
    kernel.nodes.len() - 1
}

fn load(kernel: &mut Kernel, dtype: DType) -> usize {
    kernel.args.push(dtype);
    node(kernel, Expr::Load(kernel.args.len() - 1), dtype)
}

fn sink(kernel: &mut Kernel, value: usize, fold: Option<Fold>) {
    kernel.args.push(kernel.nodes[value].dtype);
    kernel.sinks.push(Sink { arg: kernel.args.len() - 1, value, fold, watch: Flags::NONE });
}

/// The memory of a tile's operands.
#[derive(Clone)]
struct Tile {
    memory: Vec<Vec<u64>>,
    /// The bytes from one column of each operand to the next.
    steps: Vec<isize>,
    scalar: [u8; 32],
    rows: usize,
    cols: usize,
}

impl Tile {
    fn new(
        program: &Program,
        strided: &[(usize, isize)],
        (rows, cols): (usize, usize),
        hostile: bool,
        random: &mut Random,
    ) -> Tile {
        let step = |(id, operand): (usize, &crate::program::Operand)| match operand.home {
            Home::Scalar(_) | Home::Arg(Access::Repeated) => 0,
            _ => strided.iter().find(|known| known.0 == id).map_or(operand.dtype.size() as isize, |known| known.1),
        };
        let steps: Vec<isize> = program.operands.iter().enumerate().map(step).collect();
        let memory = steps
            .iter()
            .map(|step| vec![0x5a5a_5a5a_5a5a_5a5a; rows * (step.unsigned_abs() * cols).div_ceil(8) + 2 * rows]);
        let mut tile = Tile { memory: memory.collect(), steps, scalar: [0; 32], rows, cols };
        for (id, operand) in program.operands.iter().enumerate() {
            let (place, size) = (tile.strided(id), operand.dtype.size());
            let values = [0; 32].map(|_| random.scalar(operand.dtype, hostile));
            if let Home::Scalar(_) = operand.home {
                tile.scalar = crate::interpret::splat(&values[0]).0;
            }
            for row in (0..rows as isize).filter(|_| matches!(operand.home, Home::Arg(_))) {
                for col in 0..cols as isize {
                    let value = values[random.below(32)].bytes().as_ptr();
                    // SAFETY: the operand's memory has room for the tile.
                    unsafe { place.ptr.offset(row * place.pitch + col * place.step).copy_from(value, size) };
                }
            }
        }
        tile
    }

    fn strided(&mut self, id: usize) -> Strided {
        let (step, pitch) = (self.steps[id], (8 * self.memory[id].len() / self.rows) as isize);
        let first = (-step * (self.cols as isize - 1)).max(0);
        Strided { ptr: self.memory[id].as_mut_ptr().cast::<u8>().wrapping_offset(first), pitch, step }
    }

    fn table(&mut self, program: &Program) -> Vec<Source> {
        let source = |id: usize| match (program.operands[id].home, self.strided(id)) {
            (Home::Scalar(_), _) => Source { ptr: self.scalar.as_ptr(), pitch: 0, repeated: true },
            (_, Strided { ptr, pitch, step }) => Source { ptr, pitch, repeated: step == 0 },
        };
        (0..program.operands.len()).map(source).collect()
    }

    /// Returns the exceptions that count.
    fn interpret(&mut self, program: &Program) -> Flags {
        let mut raised = Flags::NONE;
        let (table, rows, cols) = (self.table(program), self.rows, self.cols);
        // SAFETY: every operand has memory of its own for the tile.
        unsafe {
            for &(arg, slot) in &program.gathers {
                copy_tile(program.operands[arg].dtype.size(), self.strided(slot), self.strided(arg), rows, cols);
            }
            for step in &program.steps {
                let out = Out { ptr: table[step.out].ptr.cast_mut(), pitch: table[step.out].pitch };
                Flags::take();
                (step.run)(out, &step.padded_inputs().map(|input| table[input]), rows, cols);
                raised |= Flags::take() & step.raises;
            }
        }
        raised
    }

    /// The arguments' memory, with every NaN made the same.
    fn arguments(&self, kernel: &Kernel) -> Vec<Vec<u64>> {
        let single = |bits: u64| if f32::from_bits(bits as u32).is_nan() { u32::MAX } else { bits as u32 } as u64;
        let word = |dtype: DType, bits: u64| match dtype {
            DType::F64 if f64::from_bits(bits).is_nan() => u64::MAX,
            DType::F32 => single(bits) | single(bits >> 32) << 32,
            _ => bits,
        };
        kernel
            .args
            .iter()
            .zip(&self.memory)
            .map(|(&dtype, words)| words.iter().map(|&bits| word(dtype, bits)).collect())
            .collect()
    }
}

/// Compares what each target leaves in the arguments, and round them, with what the interpreter leaves.
fn check_map(kernel: &Kernel, accesses: &[Access], strided: &[(usize, isize)], random: &mut Random) {
    let program = Program::new(kernel, accesses);
    let specialization = Specialization { strided: strided.into(), sums: None };
    for target in targets().filter(|target| strided.is_empty() || target.loads_strided()) {
        let code = emit_for(target, &program, &specialization).expect("the kernel has machine code");
        assert_eq!(code.bypassed.len(), strided.len());
        for cols in WIDTHS {
            let mut expected = Tile::new(&program, strided, (2, cols), true, random);
            let mut got = expected.clone();
            let (table, scalar) = (got.table(&program), Splat(got.scalar));
            let flags = expected.interpret(&program);
            for segment in 0..program.segments.len() {
                // SAFETY: the table describes the tile.
                unsafe { code.entry(segment).expect("the emitter knows every step")(table.as_ptr(), 2, cols, &scalar) };
            }
            assert_eq!(Flags::take(), flags, "{kernel:?}, {cols} columns");
            assert!(got.arguments(kernel) == expected.arguments(kernel), "{kernel:?}, {accesses:?}, {cols} columns");
        }
    }
}

#[test]
fn every_known_step_has_the_interpreters_bits_and_exceptions() {
    let (mut random, mut checked) = (Random(1), 0);
    for dtype in DType::ALL {
        let applied = Op::ALL.iter().filter_map(|&op| Some((Work::Apply(op, dtype), op.signature(dtype)?)));
        let applied = applied.map(|(work, signature)| (work, signature.inputs, signature.output));
        let casts = DType::ALL.into_iter().filter(|&to| to != dtype).map(|to| (Work::Cast(dtype, to), [dtype; 3], to));
        for (work, inputs, output) in applied.chain(casts).filter(|(work, ..)| lanes(*work) != Lanes::Unknown) {
            let arity = if let Work::Apply(op, _) = work { op.arity() } else { 1 };
            // One input in turn is repeated, then a scalar, and then overwritten.
            for (odd, kind) in (0..arity).flat_map(|odd| (0..3).map(move |kind| (odd, kind))) {
                let mut kernel = Kernel::default();
                let mut values = [0; 3];
                for (at, value) in values.iter_mut().enumerate().take(arity) {
                    *value = if (at, kind) == (odd, 1) {
                        node(&mut kernel, Expr::Scalar(0), inputs[at])
                    } else {
                        load(&mut kernel, inputs[at])
                    };
                }
                let out = node(
                    &mut kernel,
                    if let Work::Apply(op, _) = work { Expr::Apply(op, values) } else { Expr::Cast(0) },
                    output,
                );
                sink(&mut kernel, out, None);
                if kind == 2 && inputs[odd] == output {
                    kernel.sinks[0].arg = odd;
                }
                let access = |arg| if (arg, kind) == (odd, 0) { Access::Repeated } else { Access::Direct };
                check_map(&kernel, &(0..kernel.args.len()).map(access).collect::<Vec<_>>(), &[], &mut random);
                checked += 1;
            }
        }
    }
    assert!(checked > 1000, "{checked}");
}

/// A formula of this many loads and operations, whose values live long. Returns those that nothing uses.
fn formula(
    kernel: &mut Kernel,
    dtype: DType,
    (loads, steps): (usize, usize),
    ops: &[Op],
    random: &mut Random,
) -> Vec<usize> {
    let mut values: Vec<usize> = (0..loads).map(|_| load(kernel, dtype)).collect();
    values.push(node(kernel, Expr::Scalar(0), dtype));
    for step in 0..steps {
        let [a, b, c] = [0; 3].map(|_| values[random.below(values.len())]);
        let (a, op) = (if step < loads { step } else { a }, ops[random.below(ops.len())]);
        let inputs = if op == Op::Where {
            [node(kernel, Expr::Apply(Op::Less, [a, b, a]), DType::Bool), c, b]
        } else {
            [a, b, a]
        };
        values.push(node(kernel, Expr::Apply(op, inputs), dtype));
    }
    values.retain(|value| kernel.nodes.iter().all(|node| !node.expr.inputs().contains(value)));
    values.retain(|&value| !kernel.nodes[value].expr.inputs().is_empty());
    values
}

#[test]
fn long_formulas_spill_values_and_pointers_and_load_with_any_step() {
    let mut random = Random(2);
    for turn in 0..120 {
        let (dtype, mut kernel) =
            ([DType::F64, DType::F32, DType::I32, DType::U8, DType::I16, DType::I64][turn % 6], Kernel::default());
        let (loads, ops) = (1 + random.below(14), [Op::Add, Op::Subtract, Op::Maximum, Op::Where]);
        let size = (loads, loads + random.below(80));
        formula(&mut kernel, dtype, size, &ops, &mut random)
            .into_iter()
            .for_each(|value| sink(&mut kernel, value, None));
        let (mut accesses, mut strided) = (vec![Access::Direct; kernel.args.len()], Vec::new());
        for (arg, access) in accesses.iter_mut().enumerate().take(loads).skip(1) {
            match random.below(4) {
                0 => *access = Access::Repeated,
                1 if turn % 12 >= 6 && dtype.size() >= 4 => {
                    *access = Access::Packed;
                    strided.push((arg, [2, -1, 3, -2, 7][random.below(5)] * dtype.size() as isize));
                }
                _ => {}
            }
        }
        kernel.sinks[0].arg *= random.below(2);
        check_map(&kernel, &accesses, &strided, &mut random);
    }
}

/// A kernel that sums the last values of a formula, and its program.
fn sums(dtype: DType, random: &mut Random) -> Program {
    let (mut kernel, size) = (Kernel::default(), (2 + random.below(3), 4 + random.below(10)));
    let values = formula(&mut kernel, dtype, size, &[Op::Add, Op::Subtract, Op::Multiply], random);
    for (number, &value) in values.iter().rev().enumerate() {
        sink(&mut kernel, value, (number < 3).then_some(Fold::Reduce(Op::Add)));
    }
    let access = |arg| if arg == 1 { Access::Repeated } else { Access::Direct };
    Program::new(&kernel, &(0..kernel.args.len()).map(access).collect::<Vec<_>>())
}

const NO_TOTALS: Out = Out { ptr: std::ptr::null_mut(), pitch: 0 };
const NO_POSITION: Position = Position { start: 0, row: 0, col: 0 };

#[test]
fn sums_down_columns_are_added_in_the_interpreters_order() {
    let mut random = Random(3);
    for (target, depth) in targets().flat_map(|target| (1..=16).map(move |depth| (target, depth))) {
        for (dtype, cols) in
            [DType::F32, DType::F64].into_iter().flat_map(|dtype| [3, 29, 141].map(|cols| (dtype, cols)))
        {
            let (program, rows) = (sums(dtype, &mut random), if depth == 1 { 5 } else { depth });
            let specialization = Specialization { sums: Some(Direction::DownColumns(depth)), ..Default::default() };
            let code = emit_for(target, &program, &specialization).unwrap();
            let mut tile = Tile::new(&program, &[], (rows, cols), false, &mut random);
            let (mut table, scalar) = (tile.table(&program), Splat(tile.scalar));
            let mut got = vec![vec![0.1f64; cols + 1]; program.folds.len()];
            let mut expected = got.clone();
            table.extend(got.iter_mut().map(|totals| Source {
                ptr: totals.as_mut_ptr().cast(),
                pitch: 0,
                repeated: false,
            }));
            // SAFETY: the table describes the tile, and each sum has a total for each column.
            unsafe {
                code.column_entry().unwrap().0(table.as_ptr(), rows / depth, cols, &scalar);
                tile.interpret(&program);
                for (fold, totals) in program.folds.iter().zip(&mut expected) {
                    let run = if depth == 1 { fold.folder.fold } else { fold.folder.fold_turned };
                    let totals = Strided { ptr: totals.as_mut_ptr().cast(), pitch: 0, step: 8 };
                    run(totals, tile.table(&program)[fold.values], NO_TOTALS, NO_POSITION, rows, cols);
                }
            }
            assert_eq!(got, expected, "{dtype} by {depth} rows");
        }
    }
}

#[test]
fn sums_along_rows_are_added_in_the_interpreters_order() {
    let mut random = Random(4);
    for (target, cols) in targets().flat_map(|target| [32, 39, 128, 133, 300].map(move |cols| (target, cols))) {
        for dtype in [DType::F32, DType::F64].repeat(4) {
            let program = sums(dtype, &mut random);
            let specialization = Specialization { sums: Some(Direction::AlongRows), ..Default::default() };
            let code = emit_for(target, &program, &specialization).unwrap();
            let mut sums = crate::interpret::LaneSums::new(code.summing_entry().unwrap(), &program).unwrap();
            let mut tile = Tile::new(&program, &[], (3, cols), false, &mut random);
            let mut interpreted = tile.clone();
            let (table, scalar) = (tile.table(&program), Splat(tile.scalar));
            interpreted.interpret(&program);
            // SAFETY: the table describes the tile, and each row has a total.
            unsafe {
                (sums.entry)(table.as_ptr(), 3, cols, &scalar, sums.records(3, cols));
                for (number, fold) in program.folds.iter().enumerate() {
                    let (mut got, mut expected) = ([0f64; 3], [0f64; 3]);
                    let totals = |totals: &mut [f64; 3]| Strided { ptr: totals.as_mut_ptr().cast(), pitch: 8, step: 0 };
                    sums.absorb(number, table[fold.values], totals(&mut got));
                    let values = interpreted.table(&program)[fold.values];
                    (fold.folder.fold)(totals(&mut expected), values, NO_TOTALS, NO_POSITION, 3, cols);
                    assert_eq!(got, expected, "{dtype} in {cols} columns");
                }
            }
        }
    }
}

/// A run under an emulator sets `NDFUSE_TEST_TARGETS`, so that it cannot pass by skipping a target.
#[test]
fn the_processor_runs_the_targets_that_it_is_said_to() {
    let expected =
        std::env::var("NDFUSE_TEST_TARGETS").map_or(usize::from(is_available()), |count| count.parse().unwrap());
    assert!(targets().filter(|target| target.is_preferred()).count() >= expected);
}
