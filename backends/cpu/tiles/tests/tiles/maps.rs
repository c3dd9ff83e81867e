//! Every elementwise loop against its element function.

use ndfuse_tiles::{MapLoop, Source};
use ndfuse_types::element::{visit_cast, visit_op};
use ndfuse_types::{DType, Flags, Kind, Op, Scalar};
use rand::RngExt;
use rand::rngs::SmallRng;

use super::support::{Evaluate, Tile, agree, cells, seeded, tables};

/// Around the sizes of chunks, and of the blocks that are buffered.
const SHAPES: [(usize, usize); 14] = [
    (1, 1),
    (5, 2),
    (180, 3),
    (2, 4),
    (3, 7),
    (1, 8),
    (2, 15),
    (1, 16),
    (3, 17),
    (2, 31),
    (1, 32),
    (2, 63),
    (3, 85),
    (1, 531),
];

struct Case<'a> {
    name: String,
    inputs: &'a [DType],
    output: DType,
    counted: Flags,
    ulps: f64,
    loops: [MapLoop; 2],
    element: &'a dyn Fn(Evaluate<'_>) -> Scalar,
}

impl Case<'_> {
    fn check(&self, rng: &mut SmallRng) {
        for (rows, cols) in SHAPES {
            // With few wild values, an exception that is missing or spurious is not hidden by another.
            let wild = if rng.random() { 0.3 } else { 1.0 / (rows * cols) as f64 };
            let mut operand = |dtype| {
                let (height, width) =
                    (if rng.random_bool(0.2) { 1 } else { rows }, if rng.random_bool(0.25) { 1 } else { cols });
                Tile::random(rng, dtype, height, width, wild)
            };
            let inputs: Vec<Tile> = self.inputs.iter().map(|&dtype| operand(dtype)).collect();
            let at = |row, col| inputs.iter().map(|input| input.broadcast(row, col)).collect::<Vec<_>>();
            Flags::take();
            let evaluate = |(row, col)| (self.element)(Evaluate { inputs: &at(row, col), output: self.output });
            let expected: Vec<Scalar> = cells(rows, cols).map(evaluate).collect();
            let expected_flags = Flags::take() & self.counted;

            for map in self.loops {
                let mut out = Tile::blank(rng, self.output, rows, cols);
                let mut sources = [Source { ptr: std::ptr::null(), pitch: 1, repeated: rng.random() }; 3];
                sources.iter_mut().zip(&inputs).for_each(|(source, input)| *source = input.source(cols));
                let shared = rng.random_range(0..2 * inputs.len());
                if self.inputs.get(shared) == Some(&self.output) {
                    cells(rows, cols).for_each(|(row, col)| out.set(row, col, inputs[shared].broadcast(row, col)));
                    let target = out.target();
                    sources[shared] = Source { ptr: target.ptr, pitch: target.pitch, repeated: false };
                }
                Flags::take();
                // SAFETY: every operand covers the tile, and the output is at most exactly an input.
                unsafe { map(out.target(), &sources, rows, cols) };
                let flags = Flags::take() & self.counted;
                for ((row, col), &expected) in cells(rows, cols).zip(&expected) {
                    let found = out.get(row, col);
                    let operands = || at(row, col).into_iter().map(Scalar::number).collect::<Vec<_>>();
                    assert!(
                        agree(found, expected, self.ulps),
                        "{}{:?}: {found:?}, not {expected:?}",
                        self.name,
                        operands()
                    );
                }
                assert_eq!(flags, expected_flags, "{} on {rows} by {cols}", self.name);
                assert!(out.sentinels_intact(), "{} on {rows} by {cols}", self.name);
            }
        }
    }
}

#[test]
fn operations_match_their_element_functions() {
    let mut rng = seeded();
    for (&op, dtype) in Op::ALL.iter().flat_map(|op| DType::ALL.map(|dtype| (op, dtype))) {
        let loops = tables().map(|table| table.maps[op as usize][dtype as usize]);
        let Some(signature) = op.signature(dtype) else {
            assert!(loops.iter().all(Option::is_none));
            continue;
        };
        let has_vector_form =
            ndfuse_math::Width::WIDEST_FIRST.into_iter().any(|width| ndfuse_math::double(width, op.name()).is_some());
        let approximate = has_vector_form && (dtype.kind() == Kind::Float || op == Op::Exp);
        let case = Case {
            name: format!("{} in {dtype}", op.name()),
            inputs: &signature.inputs[..op.arity()],
            output: signature.output,
            counted: op.raises(dtype).without(if approximate { Flags::UNDERFLOW } else { Flags::NONE }),
            ulps: if approximate { 6.0 } else { 0.0 },
            loops: loops.map(Option::unwrap),
            element: &|evaluate| visit_op(op, dtype, evaluate).unwrap(),
        };
        case.check(&mut rng);
    }
}

#[test]
fn casts_match_their_element_functions() {
    let mut rng = seeded();
    for (from, to) in DType::ALL.into_iter().flat_map(|from| DType::ALL.map(|to| (from, to))) {
        let case = Case {
            name: format!("{from} to {to}"),
            inputs: &[from],
            output: to,
            counted: from.cast_raises(to),
            ulps: 0.0,
            loops: tables().map(|table| table.casts[from as usize][to as usize]),
            element: &|evaluate| visit_cast(from, to, evaluate),
        };
        case.check(&mut rng);
    }
}
