//! Fourier transforms: Stockham's passes for lengths with small factors, and Bluestein's convolution for the rest.

use ndfuse_core::{DType, Result};

use super::{Region, Routine, bytes_of, last_extent};
use crate::driver::Driver;
use crate::launch::{Array, Launcher};

// The steps in `fourier.c`.
const ROOTS: usize = 0;
const PASS: usize = 1;
const SPREAD: usize = 2;
const FILTER: usize = 3;
const COLLECT: usize = 4;

/// A pass costs as many multiplications for each point as its radix, so a larger prime goes by convolution.
const LARGEST_RADIX: usize = 61;

/// The radix of each pass, if none is too large.
fn radices(mut length: usize) -> Option<Vec<usize>> {
    let mut radices = Vec::new();
    for radix in [8, 4].into_iter().chain(2..=LARGEST_RADIX) {
        while length.is_multiple_of(radix) {
            radices.push(radix);
            length /= radix;
        }
    }
    (length == 1).then(|| if radices.is_empty() { vec![1] } else { radices })
}

fn routine(dtype: DType) -> Routine {
    Routine { template: include_str!("../c/methods/fourier.c"), dtype, array_types: ["$T"; 4] }
}

impl<D: Driver> Launcher<'_, D> {
    pub(super) fn transform(
        &mut self,
        signals: &Array<'_, D::Memory>,
        out: &Array<'_, D::Memory>,
        inverse: bool,
    ) -> Result<()> {
        let (dtype, length, points) = (out.layout.dtype, last_extent(out), out.layout.size());
        let (routine, result, inverse) = (routine(dtype), Region::of(out), usize::from(inverse));
        if let Some(radices) = radices(length) {
            return self.with_regions([bytes_of(out), length * dtype.size()], |launcher, [spare, roots]| {
                launcher.items(routine, [length, 1], [roots; 4], &[ROOTS, length, inverse])?;
                let buffers = if radices.len() % 2 == 1 { [result, spare] } else { [spare, result] };
                let from = launcher.dense(signals, buffers[1])?;
                launcher.passes(routine, &radices, points, [from, buffers[0], buffers[1], roots]).map(drop)
            });
        }
        let (rows, padded) = (points / length, (2 * length - 1).next_power_of_two());
        let radices = radices(padded).expect("it is a power of two");
        // The filter is transformed with the signals, as one more row.
        let sizes = [rows + 1, rows + 1, 1].map(|rows| rows * padded * dtype.size());
        self.with_regions(sizes, |launcher, [first, second, roots]| {
            let (own, all) = (|step| [step, length, inverse, padded, rows], (rows + 1) * padded);
            launcher.items(routine, [padded, 1], [roots; 4], &[ROOTS, padded, 0])?;
            let from = launcher.dense(signals, result)?;
            launcher.items(routine, [all, 1], [from, first, roots, roots], &own(SPREAD))?;
            let [spectra, free] = launcher.passes(routine, &radices, all, [first, second, first, roots])?;
            launcher.items(routine, [all - padded, 1], [spectra, free, roots, roots], &own(FILTER))?;
            let [folded, _] = launcher.passes(routine, &radices, all - padded, [free, spectra, free, roots])?;
            launcher.items(routine, [points, 1], [folded, result, roots, roots], &own(COLLECT))
        })
    }

    /// Transforms `from`, writing `to` and `spare` by turns. Returns the one that holds the result, then the other.
    fn passes<'a>(
        &mut self,
        routine: Routine,
        radices: &[usize],
        points: usize,
        [mut from, mut to, mut spare, roots]: [Region<'a, D::Memory>; 4],
    ) -> Result<[Region<'a, D::Memory>; 2]> {
        let (length, mut done) = (radices.iter().product(), 1);
        for &radix in radices {
            self.items(routine, [points, radix], [from, to, roots, roots], &[PASS, length, radix, done])?;
            (from, to, spare, done) = (to, spare, to, done * radix);
        }
        Ok([from, to])
    }
}
