//! Folds against one element at a time.

use ndfuse_tiles::{Combine, Folder, Position, Source, Strided, Target, arg_folder, reduce_folder, scan_folder};
use ndfuse_types::element::{visit_cast, visit_op};
use ndfuse_types::{DType, Flags, Number, Op, Scalar};
use rand::RngExt;
use rand::rngs::SmallRng;

use super::support::{Evaluate, Tile, agree, cells, seeded, tables};

const OPS: [Op; 4] = [Op::Add, Op::Multiply, Op::Maximum, Op::Minimum];
const SHAPES: [(usize, usize); 14] = [
    (1, 1),
    (9, 2),
    (40, 3),
    (3, 4),
    (5, 5),
    (4, 8),
    (3, 13),
    (2, 32),
    (3, 47),
    (4, 64),
    (4, 65),
    (2, 130),
    (1, 700),
    (60, 37),
];

/// Which elements of a tile fold together.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Along {
    Rows,
    Columns,
    Both,
    Neither,
}

impl Along {
    const ALL: [Along; 4] = [Along::Rows, Along::Columns, Along::Both, Along::Neither];

    /// How the accumulator's number, and how the index within its group, grow with the row and the column.
    fn factors(self, cols: usize) -> [(usize, usize); 2] {
        match self {
            Along::Rows => [(1, 0), (0, 1)],
            Along::Columns => [(0, 1), (1, 0)],
            Along::Both => [(0, 0), (cols, 1)],
            Along::Neither => [(cols, 1), (0, 0)],
        }
    }

    fn groups(self, rows: usize, cols: usize) -> Vec<Vec<(usize, usize)>> {
        let [(pitch, step), _] = self.factors(cols);
        let mut groups = vec![Vec::new(); (rows - 1) * pitch + (cols - 1) * step + 1];
        cells(rows, cols).for_each(|(row, col)| groups[row * pitch + col * step].push((row, col)));
        groups
    }
}

struct Folded {
    results: Vec<Scalar>,
    totals: Tile,
}

/// Folds each band of rows into one of two sets of accumulators, and merges the second set into the first.
fn fold(
    folder: Folder,
    values: &Tile,
    (rows, cols): (usize, usize),
    along: Along,
    result: DType,
    bands: &[(usize, usize, usize)],
) -> Folded {
    let [(pitch, step), (row, col)] = along.factors(cols);
    let (count, size) = (along.groups(rows, cols).len(), folder.accumulator_size);
    let mut sets = [(); 2].map(|()| vec![0u64; (count * size).div_ceil(8)]);
    let sets = sets.each_mut().map(|set| set.as_mut_ptr().cast::<u8>());
    let mut totals = Tile::blank(&mut seeded(), values.get(0, 0).dtype(), rows, cols);
    let mut results = Tile::blank(&mut seeded(), result, 1, count);
    let (source, target) = (values.source(cols), totals.target());
    // SAFETY: the bands lie in the tiles, and each set has an accumulator for every group.
    unsafe {
        sets.iter().for_each(|&set| (folder.start)(set, count));
        for &(set, first, end) in bands.iter().filter(|(_, first, end)| first < end) {
            (folder.fold)(
                Strided {
                    ptr: sets[set].add(first * pitch * size),
                    pitch: (pitch * size) as isize,
                    step: (step * size) as isize,
                },
                Source { ptr: source.row(first), ..source },
                Target { ptr: target.row(first), ..target },
                Position { start: (first * row) as i64, row: row as i64, col: col as i64 },
                end - first,
                cols,
            );
        }
        if bands.iter().any(|band| band.0 == 1) {
            (folder.merge)(sets[0], sets[1], count);
        }
        (folder.finish)(results.target().ptr, sets[0], count);
    }
    assert!(results.sentinels_intact() && totals.sentinels_intact());
    Folded { results: (0..count).map(|index| results.get(0, index)).collect(), totals }
}

fn apply(op: Op, x: Scalar, y: Scalar) -> Scalar {
    let output = op.signature(x.dtype()).unwrap().output;
    visit_op(op, x.dtype(), Evaluate { inputs: &[x, y], output }).unwrap()
}

fn cast(value: Scalar, to: DType) -> Scalar {
    visit_cast(value.dtype(), to, Evaluate { inputs: &[value], output: to })
}

fn for_each_tile(mut check: impl FnMut(&mut SmallRng, DType, (usize, usize), Along, Tile)) {
    let mut rng = seeded();
    for (dtype, (rows, cols)) in DType::ALL.into_iter().flat_map(|dtype| SHAPES.map(|shape| (dtype, shape))) {
        for along in Along::ALL {
            let wild = [0.0, 0.01, 0.3][rng.random_range(0..3)];
            let mut values = Tile::random(&mut rng, dtype, rows, cols, wild);
            if rng.random_bool(0.3) {
                // Ties everywhere, between zeros of both signs.
                for (row, col) in cells(rows, cols) {
                    let value = [0.0, -0.0, -0.0, 0.0, 1.0][rng.random_range(0..5)];
                    values.set(row, col, Scalar::new(dtype, Number::Float(value)));
                }
            }
            check(&mut rng, dtype, (rows, cols), along, values);
        }
    }
}

#[test]
fn scans_are_sequential() {
    for_each_tile(|rng, dtype, (rows, cols), along, values| {
        let split = rng.random_range(0..=rows);
        for (op, table) in OPS.into_iter().flat_map(|op| tables().map(|table| (op, table))) {
            let folder = table.scans[Combine::of(op, dtype).unwrap() as usize][dtype as usize];
            let folded = fold(folder, &values, (rows, cols), along, dtype, &[(0, 0, split), (0, split, rows)]);
            for group in along.groups(rows, cols) {
                let mut total = None;
                for (row, col) in group {
                    let value = cast(values.get(row, col), dtype);
                    let expected = *total.insert(total.map_or(value, |total| apply(op, total, value)));
                    assert!(agree(folded.totals.get(row, col), expected, 0.0), "{op:?} {dtype} {along:?} {row} {col}");
                }
            }
        }
    });
}

#[test]
fn reductions_match_one_element_at_a_time() {
    for_each_tile(|rng, dtype, (rows, cols), along, wild_values| {
        let split = rng.random_range(0..=rows);
        for op in OPS {
            let mut values = wild_values.clone();
            let rounds = dtype.is_inexact() && matches!(op, Op::Add | Op::Multiply);
            // Values whose sums and products are exact in any order.
            for (row, col) in cells(rows, cols).filter(|_| rounds) {
                let (re, im) = [(1.0, 0.0), (-1.0, 0.0), (-1.0, 0.0), (1.0, 0.0), (0.0, 1.0)][rng.random_range(0..5)];
                values.set(row, col, Scalar::new(dtype, Number::Complex(re, im)));
            }
            for table in tables() {
                let folder = table.reductions[Combine::of(op, dtype).unwrap() as usize][dtype as usize];
                let folded = fold(folder, &values, (rows, cols), along, dtype, &[(0, 0, split), (1, split, rows)]);
                for (group, found) in along.groups(rows, cols).into_iter().zip(folded.results) {
                    let elements = group.into_iter().map(|(row, col)| cast(values.get(row, col), dtype));
                    let expected = elements.reduce(|total, value| apply(op, total, value)).unwrap();
                    let same = if rounds { found.number() == expected.number() } else { agree(found, expected, 0.0) };
                    assert!(same, "{op:?} {dtype} {along:?} {rows} by {cols}: {found:?}, not {expected:?}");
                }
            }
        }
    });
}

#[test]
fn float_sums_have_the_same_bits_on_every_processor() {
    for_each_tile(|_, dtype, shape, along, values| {
        let [native, portable] = tables().map(|table| {
            fold(
                table.reductions[Combine::Add as usize][dtype as usize],
                &values,
                shape,
                along,
                dtype,
                &[(0, 0, shape.0)],
            )
        });
        assert!(
            native.results.iter().zip(portable.results).all(|(&a, b)| agree(a, b, 0.0)),
            "{dtype} {shape:?} {along:?}"
        );
    });
}

#[test]
fn args_find_the_first_nan_or_extreme_in_any_order() {
    let holds = |op, x, y| apply(op, x, y).number() == Number::Bool(true);
    for_each_tile(|rng, dtype, (rows, cols), along, values| {
        let (first, second) = (rng.random_range(0..=rows / 2), rng.random_range(rows / 2..=rows));
        let backwards = [(0, second, rows), (1, 0, first), (0, first, second)];
        for (greatest, table) in [false, true].into_iter().flat_map(|greatest| tables().map(|table| (greatest, table)))
        {
            let folder = table.args[usize::from(greatest)][dtype as usize];
            let folded = fold(folder, &values, (rows, cols), along, DType::I64, &backwards);
            for (group, found) in along.groups(rows, cols).into_iter().zip(folded.results) {
                let group: Vec<Scalar> = group.into_iter().map(|(row, col)| values.get(row, col)).collect();
                let beats = |index: usize, best: usize| {
                    holds(if greatest { Op::Greater } else { Op::Less }, group[index], group[best])
                };
                let extreme = (0..group.len()).fold(0, |best, index| if beats(index, best) { index } else { best });
                let expected = group.iter().position(|&value| holds(Op::NotEqual, value, value)).unwrap_or(extreme);
                assert_eq!(found.number(), Number::Int(expected as i128), "{dtype} {along:?} {rows} by {cols}");
            }
        }
    });
}

fn sum(dtype: DType, values: &[f64], (rows, cols): (usize, usize), along: Along) -> (Number, Flags) {
    let mut tile = Tile::blank(&mut seeded(), dtype, rows, cols);
    cells(rows, cols)
        .zip(values)
        .for_each(|((row, col), &value)| tile.set(row, col, Scalar::new(dtype, Number::Float(value))));
    Flags::take();
    let folded = fold(reduce_folder(Op::Add, dtype).unwrap(), &tile, (rows, cols), along, dtype, &[(0, 0, rows)]);
    (folded.results[0].number(), Flags::take() & Op::Add.raises(dtype))
}

#[test]
fn sums_along_a_row_have_numpys_bits() {
    // numpy.sum((1 / numpy.arange(1, n + 1)).astype(dtype))
    let answers: [(usize, f32, f64); 4] = [
        (7, 2.5928574, 2.5928571428571425),
        (29, 3.9616542, 3.961653797587058),
        (128, 5.4331474, 5.433147092589173),
        (1003, 7.488466, 7.4884648745144435),
    ];
    for (n, single, double) in answers {
        let values: Vec<f64> = (1..=n).map(|k| 1.0 / k as f64).collect();
        assert_eq!(sum(DType::F32, &values, (1, n), Along::Rows).0, Number::Float(single.into()));
        assert_eq!(sum(DType::F64, &values, (1, n), Along::Rows).0, Number::Float(double));
    }
}

#[test]
fn sums_raise_only_what_their_own_additions_do() {
    for (dtype, most) in [(DType::F32, f32::MAX.into()), (DType::F64, f64::MAX), (DType::C64, f32::MAX.into())] {
        for place in 0..19 {
            let mut values = [0.0; 19];
            values[place] = most;
            assert_eq!(sum(dtype, &values, (1, 19), Along::Rows).1, Flags::NONE);
        }
        assert_eq!(sum(dtype, &[most; 2], (2, 1), Along::Columns).1, Flags::OVERFLOW);
        assert_eq!(sum(dtype, &[f64::INFINITY, f64::NEG_INFINITY], (1, 2), Along::Rows).1, Flags::INVALID);
    }
}

#[test]
fn narrow_sums_are_kept_wide_down_columns() {
    assert_eq!(sum(DType::F32, &[16_777_216.0, 1.0, 1.0], (3, 1), Along::Columns).0, Number::Float(16_777_218.0));
    assert_eq!(sum(DType::F16, &[2048.0, 1.0, 1.0], (3, 1), Along::Columns).0, Number::Float(2050.0));
}

#[test]
fn only_associative_operations_fold() {
    for (&op, dtype) in Op::ALL.iter().flat_map(|op| DType::ALL.map(|dtype| (op, dtype))) {
        let folds = op.is_associative() && op.signature(dtype).is_some();
        assert_eq!((reduce_folder(op, dtype).is_some(), scan_folder(op, dtype).is_some()), (folds, folds));
        assert!(arg_folder(true, dtype).accumulator_size > dtype.size());
    }
}
