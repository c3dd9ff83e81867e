//! The AVX2 emitter: the loops round a segment, its registers, and its loads and stores.
//!
//! A row is done by an unrolled loop, then a vector at a time, then by one last vector that overlaps the one before.
//! Where that would repeat an update in place, the rest goes an element at a time, copied into every lane so that no
//! lane raises an exception of its own. Bools are held as masks as wide as the lanes.

mod operations;
mod sums;

use std::mem::offset_of;
use std::ops::Range;

use ndfuse_core::DType;
use ndfuse_loops::Source;
pub use operations::lanes;
use operations::{Constant, Emitter, LOAD, PAND, PXOR, compare_equal, compare_greater};
pub use sums::write_summing;

use super::x86::{Assembler, Condition, Gpr, Integer, R11, RAX, RCX, RDI, RDX, RSI, RSP, Rm, Vex};
use crate::program::{Access, Home, OperandId, Program, Step};

/// Vector registers that hold a segment's values. The three after them take a step's inputs, and the last is spare.
pub const REGISTERS: usize = 12;
const MOST_UNROLLED: usize = 4;
const VECTOR_BYTES: usize = 32;
/// Registers for the addresses of operands. The last six must be preserved.
const POINTERS: [Gpr; 9] = [Gpr(8), Gpr(9), Gpr(10), Gpr(3), Gpr(5), Gpr(12), Gpr(13), Gpr(14), Gpr(15)];
// The arguments of `Entry`, under the System V convention.
const TABLE: Gpr = RDI;
const ROWS: Gpr = RSI;
const COLS: Gpr = RDX;
const SCALARS: Gpr = RCX;
const COLUMN: Gpr = RAX;

pub fn is_available() -> bool {
    cfg!(unix) && is_x86_feature_detected!("avx2")
}

/// How much of a row one pass through the steps takes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    Vectors(usize),
    /// This many vectors from the one numbered `first`, whose values go to the lane sums.
    Summing {
        first: usize,
        vectors: usize,
    },
    Element,
}

struct Loop<'a> {
    emitter: Emitter<'a>,
    program: &'a Program,
    steps: Range<usize>,
    /// The operands in memory. The first have registers, and the others places on the stack.
    streams: Vec<OperandId>,
    pointers: &'static [Gpr],
    /// The vector registers that are free for values, and the most values that are held at once.
    registers: usize,
    most_held: usize,
    /// It overwrites an operand that it reads.
    in_place: bool,
}

/// Appends the function for these steps, and returns where it begins.
pub fn write(bytes: &mut Vec<u8>, program: &Program, steps: &Range<usize>, width: usize) -> usize {
    Loop::new(bytes, program, steps, width).function(|code| {
        let unrolled = (code.registers / code.most_held).min(MOST_UNROLLED);
        if unrolled > 1 {
            code.vector_loop(unrolled);
        }
    })
}

impl<'a> Loop<'a> {
    fn new(bytes: &'a mut Vec<u8>, program: &'a Program, steps: &Range<usize>, width: usize) -> Loop<'a> {
        let mut code = Loop {
            emitter: Emitter::new(Assembler(bytes), width),
            program,
            steps: steps.clone(),
            streams: vec![],
            pointers: &POINTERS,
            registers: REGISTERS,
            most_held: 1,
            in_place: false,
        };
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for at in steps.clone() {
            let step = &program.steps[at];
            let from_memory = step.inputs().iter().filter(|&&input| code.maker(input, at).is_none());
            reads.extend(from_memory.filter(|&&input| !matches!(program.operands[input].home, Home::Scalar(_))));
            writes.extend(code.is_stored(step).then_some(step.out));
            let held = (steps.start..=at).filter(|&maker| code.is_held_after(maker, at)).count();
            code.most_held = code.most_held.max(held);
        }
        code.in_place = writes.iter().any(|out| reads.contains(out));
        code.streams = reads.into_iter().chain(writes).collect();
        code.streams.sort_unstable();
        code.streams.dedup();
        code
    }

    /// The step before `at` that leaves this operand in registers.
    fn maker(&self, operand: OperandId, at: usize) -> Option<usize> {
        (self.steps.start..at)
            .find(|&maker| self.program.steps[maker].out == operand && !self.program.steps[maker].is_backup)
    }

    /// Whether a step of the segment after `at` reads the registers that `maker` filled.
    fn is_held_after(&self, maker: usize, at: usize) -> bool {
        let step = &self.program.steps[maker];
        let last_use = self.program.operands[step.out].last_use;
        let later = &self.program.steps[at + 1..self.steps.end];
        let is_read = || last_use < self.steps.end || later.iter().any(|later| later.inputs().contains(&step.out));
        maker == at || (!step.is_backup && last_use > at && is_read())
    }

    fn is_stored(&self, step: &Step) -> bool {
        step.is_backup || self.program.operands[step.out].last_use >= self.steps.end
    }

    /// Writes the function, in which `bulk` writes the loop that does most of a row. Returns where it begins.
    fn function(&mut self, bulk: impl FnOnce(&mut Self)) -> usize {
        let (start, lanes) = (self.emitter.assembler.here(), VECTOR_BYTES / self.emitter.width);
        let used = self.streams.len() + POINTERS.len() - self.pointers.len();
        let saved = &POINTERS[3..used.clamp(3, POINTERS.len())];
        let frame = 8 * used.saturating_sub(POINTERS.len()) as i32;
        saved.iter().for_each(|&register| self.emitter.assembler.push(register));
        self.emitter.assembler.add(RSP, -frame);
        self.update_pointers(Integer::Load, offset_of!(Source, ptr));

        let row = self.emitter.assembler.here();
        self.emitter.assembler.integer(Integer::Xor, COLUMN, COLUMN);
        bulk(self);
        let one_vector = self.vector_loop(1);
        let assembler = &mut self.emitter.assembler;
        assembler.integer(Integer::Compare, COLUMN, COLS);
        let row_done = assembler.jump_forward(Some(Condition::NotBelow));
        if !self.in_place {
            assembler.integer(Integer::Test, COLUMN, COLUMN);
            let too_short = assembler.jump_forward(Some(Condition::Zero));
            assembler.integer(Integer::Address, COLUMN, Rm::Memory { base: COLS, scale: 0, offset: -(lanes as i32) });
            assembler.jump_back(None, one_vector);
            assembler.land(too_short);
        }
        let one_element = assembler.here();
        self.pass(Pass::Element);
        let assembler = &mut self.emitter.assembler;
        assembler.add(COLUMN, 1);
        assembler.integer(Integer::Compare, COLUMN, COLS);
        assembler.jump_back(Some(Condition::Below), one_element);
        assembler.land(row_done);
        self.update_pointers(Integer::Add, offset_of!(Source, pitch));

        let assembler = &mut self.emitter.assembler;
        assembler.add(ROWS, -1);
        assembler.jump_back(Some(Condition::NotZero), row);
        assembler.add(RSP, frame);
        saved.iter().rev().for_each(|&register| assembler.pop(register));
        assembler.leave();
        start
    }

    /// Loops while this many vectors remain in the row. Returns where a pass begins.
    fn vector_loop(&mut self, vectors: usize) -> usize {
        let (test, lanes) = (self.emitter.assembler.here(), VECTOR_BYTES / self.emitter.width);
        self.emitter.assembler.integer(Integer::Address, R11, COLUMN.at(vectors * lanes));
        self.emitter.assembler.integer(Integer::Compare, R11, COLS);
        let done = self.emitter.assembler.jump_forward(Some(Condition::Above));
        let pass = self.emitter.assembler.here();
        self.pass(Pass::Vectors(vectors));
        self.emitter.assembler.add(COLUMN, (vectors * lanes) as i32);
        self.emitter.assembler.jump_back(None, test);
        self.emitter.assembler.land(done);
        pass
    }

    /// Loads a field of each stream's entry in the table into its pointer, or adds it.
    fn update_pointers(&mut self, op: Integer, field: usize) {
        let assembler = &mut self.emitter.assembler;
        for (stream, operand) in self.streams.iter().enumerate() {
            let field = TABLE.at(operand * size_of::<Source>() + field);
            match self.pointers.get(stream) {
                Some(&register) => assembler.integer(op, register, field),
                None => {
                    let place = RSP.at(8 * (stream - self.pointers.len()));
                    assembler.integer(Integer::Load, R11, place);
                    assembler.integer(op, R11, field);
                    assembler.integer(Integer::Store, R11, place);
                }
            }
        }
    }

    /// The steps, each for all of the pass's vectors before the next, so that independent work lies side by side.
    fn pass(&mut self, pass: Pass) {
        let (first, vectors) = match pass {
            Pass::Vectors(vectors) => (0, vectors),
            Pass::Summing { first, vectors } => (first, vectors),
            Pass::Element => (0, 1),
        };
        // The step whose value each group of `vectors` registers holds.
        let mut groups: Vec<Option<usize>> = vec![None; self.registers / vectors];
        for at in self.steps.clone() {
            let step = &self.program.steps[at];
            let held = |input: OperandId| self.maker(input, at).and_then(|m| groups.iter().position(|&g| g == Some(m)));
            let sources: Vec<Option<usize>> = step.inputs().iter().map(|&input| held(input)).collect();
            groups.iter_mut().for_each(|group| *group = group.filter(|&maker| self.is_held_after(maker, at)));
            let group = groups.iter().position(Option::is_none).expect("the segment's values fit in the registers");
            groups[group] = Some(at);
            for vector in 0..vectors {
                let mut inputs = [0; 3];
                for (position, (&input, source)) in step.inputs().iter().zip(&sources).enumerate() {
                    inputs[position] = match source {
                        Some(group) => (group * vectors + vector) as u8,
                        None => self.load((REGISTERS + position) as u8, input, pass, first + vector),
                    };
                }
                let out = (group * vectors + vector) as u8;
                self.emitter.compute(step.work, out, inputs);
                let is_spent = matches!(pass, Pass::Summing { .. }) && self.add_to_sums(out, step, first + vector);
                if self.is_stored(step) && !is_spent {
                    self.store(out, step.out, pass, first + vector);
                }
            }
        }
    }

    /// The address of an operand's elements in one vector of the pass.
    fn address(&mut self, operand: OperandId, vector: usize) -> Rm {
        let (home, size) = (self.program.operands[operand].home, self.program.operands[operand].dtype.size());
        if let Home::Scalar(scalar) = home {
            return SCALARS.at(scalar * VECTOR_BYTES);
        }
        let stream = self.streams.binary_search(&operand).expect("the operand is a stream");
        let base = self.pointers.get(stream).copied().unwrap_or_else(|| {
            self.emitter.assembler.integer(Integer::Load, R11, RSP.at(8 * (stream - self.pointers.len())));
            R11
        });
        if home == Home::Arg(Access::Repeated) {
            return base.at(0);
        }
        Rm::Memory { base, scale: size, offset: (vector * VECTOR_BYTES / self.emitter.width * size) as i32 }
    }

    fn load(&mut self, register: u8, operand: OperandId, pass: Pass, vector: usize) -> u8 {
        let (address, operand) = (self.address(operand, vector), self.program.operands[operand]);
        let is_splat = matches!(operand.home, Home::Scalar(_));
        let repeats = !is_splat && (pass == Pass::Element || operand.home == Home::Arg(Access::Repeated));
        let (emitter, is_bool) = (&mut self.emitter, operand.dtype == DType::Bool);
        let zero = emitter.constant(Constant::Zero);
        if is_bool && emitter.width > 1 && !is_splat && !repeats {
            let widen_bytes = Vex::new(1, 2, 0x2f + emitter.width.ilog2() as u8);
            emitter.assembler.vector(widen_bytes, register, 0, address);
            emitter.assembler.vector(compare_greater(emitter.width), register, register, zero);
            return register;
        }
        let broadcast = Vex::new(1, 2, [0x78, 0x79, 0x58, 0x59][operand.dtype.size().ilog2() as usize]);
        emitter.assembler.vector(if repeats { broadcast } else { LOAD }, register, 0, address);
        if is_bool {
            emitter.assembler.vector(compare_equal(1), register, register, zero);
            emitter.assembler.vector(PXOR, register, register, emitter.constant(Constant::Ones));
        }
        register
    }

    fn store(&mut self, mut register: u8, operand: OperandId, pass: Pass, vector: usize) {
        let (address, dtype) = (self.address(operand, vector), self.program.operands[operand].dtype);
        let (emitter, spare) = (&mut self.emitter, operations::SPARE);
        let elements = if pass == Pass::Element { 1 } else { VECTOR_BYTES / emitter.width };
        if dtype == DType::Bool {
            if elements > 1 && emitter.width > 1 {
                // Packing bytes with saturation halves a mask of any width.
                let (high_half, pack) = (Vex::new(1, 3, 0x39).with(1), Vex::new(1, 1, 0x63).narrow());
                emitter.assembler.vector(high_half, register, 0, Rm::Register(spare));
                for _ in 0..emitter.width.ilog2() {
                    emitter.assembler.vector(pack, spare, register, Rm::Register(spare));
                    register = spare;
                }
            }
            emitter.assembler.vector(PAND, spare, register, emitter.constant(Constant::TrueBytes));
            register = spare;
        }
        let store = match elements * dtype.size() {
            1 => Vex::new(1, 3, 0x14).narrow().with(0),
            2 => Vex::new(1, 3, 0x15).narrow().with(0),
            4 => Vex::new(1, 1, 0x7e).narrow(),
            8 => Vex::new(1, 1, 0xd6).narrow(),
            16 => Vex::new(0, 1, 0x11).narrow(),
            _ => Vex::new(0, 1, 0x11),
        };
        emitter.assembler.vector(store, register, 0, address);
    }
}
