//! `copy_tile` against a loop over bytes.

use ndfuse_tiles::{Strided, copy_tile};
use rand::RngExt;

use super::support::{cells, seeded};

/// Pitches and steps, in elements, at which no two elements of the tile meet.
fn arrangements(rows: usize, cols: usize) -> [(isize, isize); 8] {
    let (rows, cols) = (rows as isize, cols as isize);
    [(cols, 1), (-cols - 1, 1), (cols + 2, -1), (2 * cols, 2), (3 * cols, -3), (1, rows), (1, -rows - 3), (-1, rows)]
}

#[test]
fn tiles_are_copied_between_any_arrangements() {
    let mut rng = seeded();
    let shapes =
        [(1, 1), (1, 70), (9, 1), (3, 2), (300, 3), (4, 4), (3, 6), (8, 8), (13, 9), (2, 17), (17, 35), (2, 130)];
    for (size, (rows, cols)) in [1, 2, 4, 8, 16].into_iter().flat_map(|size| shapes.map(|shape| (size, shape))) {
        // The origin is in the middle, at an odd address.
        let origin: usize = (3 * rows * cols + 4 * (rows + cols)) * size + 1;
        let mut source: Vec<u8> = (0..2 * origin).map(|_| rng.random()).collect();
        let at = |(pitch, step): (isize, isize), row: usize, col: usize| {
            origin.wrapping_add_signed((row as isize * pitch + col as isize * step) * size as isize)
        };
        let tile = |bytes: &mut [u8], (pitch, step): (isize, isize)| Strided {
            ptr: bytes.as_mut_ptr().wrapping_add(origin),
            pitch: pitch * size as isize,
            step: step * size as isize,
        };
        for to in arrangements(rows, cols) {
            for from in arrangements(rows, cols).into_iter().chain([(0, 0), (0, 1), (1, 0), (1, 1)]) {
                let (mut found, mut expected) = (vec![0; source.len()], vec![0; source.len()]);
                for (row, col) in cells(rows, cols) {
                    expected[at(to, row, col)..][..size].copy_from_slice(&source[at(from, row, col)..][..size]);
                }
                // SAFETY: both buffers reach further from the origin than any arrangement does.
                unsafe { copy_tile(size, tile(&mut found, to), tile(&mut source, from), rows, cols) };
                assert!(found == expected, "{rows} by {cols} of size {size}, from {from:?} to {to:?}");
            }
        }
    }
}
