//! The overlap analysis against brute force.

use std::collections::HashMap;

use ndfuse_core::array::{Overlap, overlap};
use ndfuse_core::{DType, Dims, Layout};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

/// Each byte of the layout, with the indices of the elements that hold it.
fn bytes(layout: &Layout) -> HashMap<isize, Vec<Vec<usize>>> {
    let (mut bytes, size) = (HashMap::<_, Vec<_>>::new(), layout.dtype.size() as isize);
    for mut flat in 0..layout.size() {
        let mut index = vec![0; layout.ndim()];
        for (at, extent) in index.iter_mut().zip(&layout.shape) {
            (*at, flat) = (flat % extent, flat / extent);
        }
        let offset = layout.offset + index.iter().zip(&layout.strides).map(|(&i, s)| i as isize * s).sum::<isize>();
        (offset * size..(offset + 1) * size).for_each(|byte| bytes.entry(byte).or_default().push(index.clone()));
    }
    bytes
}

fn random_layout(rng: &mut SmallRng) -> Layout {
    let ndim = rng.random_range(0..4);
    Layout {
        dtype: [DType::U8, DType::F32, DType::F32, DType::F64][rng.random_range(0..4)],
        offset: rng.random_range(0..24) as isize,
        shape: (0..ndim).map(|_| rng.random_range(1..5)).collect(),
        strides: (0..ndim).map(|_| rng.random_range(-12..13) as isize).collect(),
    }
}

#[test]
fn every_answer_holds_and_most_disjoint_pairs_are_found() {
    let mut rng = SmallRng::seed_from_u64(1);
    let (mut apart, mut found_apart, mut shifted) = (0, 0, 0);
    for _ in 0..20_000 {
        let a = random_layout(&mut rng);
        let moved = Layout { offset: a.offset + rng.random_range(-14..15) as isize, ..a.clone() };
        let b = if rng.random_bool(0.4) { moved } else { random_layout(&mut rng) };
        let (in_a, in_b) = (bytes(&a), bytes(&b));
        let shared: Vec<_> = in_a.iter().filter_map(|(byte, here)| Some((here, in_b.get(byte)?))).collect();
        apart += usize::from(shared.is_empty());
        match overlap(&a, &b) {
            Overlap::Same => assert_eq!(in_a, in_b, "{a:?} {b:?}"),
            Overlap::Disjoint => {
                assert!(shared.is_empty(), "{a:?} {b:?}");
                found_apart += 1;
            }
            Overlap::Shifted(shift) => {
                let pairs = shared.iter().flat_map(|(i, j)| i.iter().flat_map(|i| j.iter().map(move |j| (i, j))));
                pairs.for_each(|(i, j)| assert!(i[shift.axis].abs_diff(j[shift.axis]) <= shift.reach, "{a:?} {b:?}"));
                shifted += 1;
            }
            Overlap::Unknown => {}
        }
        assert!(!a.is_injective() || in_a.values().all(|holders| holders.len() == 1), "{a:?}");
    }
    assert!(found_apart * 100 >= apart * 99 && shifted > 500, "{found_apart} of {apart} apart, {shifted} shifted");
}

#[test]
fn slices_of_a_large_matrix_are_told_apart() {
    let part = |offset, shape: [usize; 2], step| Layout {
        dtype: DType::F64,
        offset,
        shape: Dims::from_slice(&shape),
        strides: Dims::from_slice(&[1000, step]),
    };
    assert_eq!(overlap(&part(0, [1000, 500], 1), &part(500, [1000, 500], 1)), Overlap::Disjoint);
    assert_eq!(overlap(&part(0, [1000, 500], 2), &part(1, [1000, 500], 2)), Overlap::Disjoint);
    let Overlap::Shifted(shift) = overlap(&part(1001, [998, 998], 1), &part(1, [998, 998], 1)) else { panic!() };
    assert_eq!((shift.axis, shift.reach), (0, 1));
}
