use ndfuse_core::{DType, Layout};

use super::*;

/// Every small layout of two axes: reversed, repeated, transposed, spaced and overlapping ones among them.
fn layouts() -> impl Iterator<Item = Layout> {
    let axes = || [1, 2, 5].into_iter().flat_map(|extent| [-7, -1, 0, 1, 2, 5].map(|stride| (extent, stride)));
    axes().flat_map(move |a| {
        axes().map(move |b| Layout {
            dtype: DType::U16,
            offset: 60,
            shape: [a.0, b.0][..].into(),
            strides: [a.1, b.1][..].into(),
        })
    })
}

fn elements(layout: &Layout, memory: &[u8]) -> Vec<[u8; 2]> {
    let indices = (0..layout.shape[0] as isize).flat_map(|i| (0..layout.shape[1] as isize).map(move |j| (i, j)));
    let places = indices.map(|(i, j)| 2 * (layout.offset + i * layout.strides[0] + j * layout.strides[1]) as usize);
    places.map(|at| [memory[at], memory[at + 1]]).collect()
}

#[test]
fn the_owners_parts_make_up_the_packed_array() {
    let memory: Vec<u8> = (0..250).collect();
    for (layout, ranks) in layouts().flat_map(|layout| [1, 2, 7, 300].map(|ranks| (layout.clone(), ranks))) {
        let ((footprint, packed_layout), cuts) = (Footprint::of(&layout), Cuts::even(memory.len(), 1, ranks));
        let mut packed = vec![255; footprint.bytes()];
        for block in cuts.owners(&span(&layout)).map(|rank| cuts.block(rank)) {
            let part = footprint.within(&block);
            if !part.is_empty() {
                let from = footprint.span(&part);
                assert_eq!(common(&from, &block), from);
                footprint.for_each_run(&part, |place, at, length| {
                    packed[part.start + at..][..length].copy_from_slice(&memory[from.start + place..][..length]);
                });
            }
        }
        assert_eq!(elements(&packed_layout, &packed), elements(&layout, &memory), "{layout:?} on {ranks}");
        assert!(!layout.is_injective() || packed.len() == 2 * layout.size());
    }
}

#[test]
fn every_row_is_in_one_share() {
    for (layout, ranks, grain) in layouts().flat_map(|l| [(l.clone(), 3, 1), (l.clone(), 40, 1), (l, 25, 2)]) {
        let cuts = Cuts::even(250, 2, ranks);
        let [owner, neighbour] = [0, 3].map(|by| Rows::of(&cuts, &Layout { offset: 60 + by, ..layout.clone() }, 0));
        let sharing = Sharing { count: layout.shape[0], ranks, grain, owner, neighbours: Vec::from_iter(neighbour) };
        let shares = sharing.shares();
        assert!(shares.iter().flat_map(|share| share.rows.clone()).eq(0..layout.shape[0]), "{layout:?}");
        assert!(shares.iter().all(|share| share.rows.start.is_multiple_of(grain)));
    }
}

#[test]
fn a_stencil_has_one_edge_row_at_each_cut() {
    let (grid, cuts) = (Layout::dense(DType::F64, &[30, 10]), Cuts::even(2400, 80, 3));
    let rows = |first: usize| Rows::of(&cuts, &slice(&grid, 0, &(first..first + 28)), 0);
    let neighbours = (0..3).filter_map(rows).collect();
    let shares = Sharing { count: 28, ranks: 3, grain: 1, owner: rows(1), neighbours }.shares();
    let edges: Vec<_> = shares.into_iter().filter(|share| share.is_edge).map(|edge| (edge.rank, edge.rows)).collect();
    assert_eq!(edges, [(0, 8..9), (1, 9..10), (1, 18..19), (2, 19..20)]);
}
