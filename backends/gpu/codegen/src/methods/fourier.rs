//! Fourier transforms: in the driver's library, else by Stockham's passes for lengths with small factors, and by
//! Bluestein's convolution for the rest.

use ndfuse_core::{DType, Result};

use super::{Routine, bytes_of, last_extent};
use crate::driver::{Call, Driver, Region};
use crate::launch::{Array, Launcher};

// The steps in `fourier.c`.
const ROOTS: usize = 0;
const SPREAD: usize = 1;
const FILTER: usize = 2;
const COLLECT: usize = 3;

/// A prime factor costs as many multiplications for each point, so a larger one goes by convolution.
const LARGEST_PRIME: usize = 61;
/// What a group holds, as in `fourier_pass.c`.
const POINTS: usize = 1024;
/// The radix of one of several passes, whose groups must take a few neighbouring points to use whole memory transactions.
const LARGEST_RADIX: usize = POINTS / 4;

/// The radices of the fewest passes, if no prime factor is too large.
fn radices(length: usize) -> Option<Vec<usize>> {
    let (mut primes, mut rest) = (Vec::new(), length);
    for prime in 2..=LARGEST_PRIME {
        while rest.is_multiple_of(prime) {
            primes.push(prime);
            rest /= prime;
        }
    }
    let shared_out = |passes: usize| {
        let mut radices = vec![1; passes];
        for prime in primes.iter().rev() {
            *radices.iter_mut().min()? *= prime;
        }
        (length <= POINTS || radices.iter().all(|&radix| radix <= LARGEST_RADIX)).then_some(radices)
    };
    (1..=primes.len().max(1)).filter(|_| rest == 1).find_map(shared_out)
}

/// The room for the roots of unity that a pass needs: those of its radix, and two tables whose products are the rest.
fn root_count(radix: usize, span: usize) -> usize {
    radix + POINTS + span.div_ceil(POINTS)
}

fn steps(dtype: DType) -> Routine {
    Routine::of_items(include_str!("../c/methods/fourier.c"), dtype, &["$T"; 2], 5)
}

impl<D: Driver> Launcher<'_, D> {
    pub(super) fn transform(
        &mut self,
        signals: &Array<'_, D::Memory>,
        out: &Array<'_, D::Memory>,
        inverse: bool,
    ) -> Result<()> {
        let (dtype, length, points, result) = (out.layout.dtype, last_extent(out), out.layout.size(), Region::of(out));
        let (rows, mut was_taken) = (points / length, false);
        let call = |from| Call::Transform { dtype, length, count: rows, inverse, from, to: result };
        if self.workspace(&call(result)).is_some() {
            let room = if signals.layout.is_c_contiguous() { 0 } else { bytes_of(out) };
            self.with_regions([room], |launcher, [spare]| {
                let from = launcher.dense(signals, spare)?;
                let call = Call::Transform { dtype, length, count: rows, inverse, from, to: result };
                launcher.call(&call).map(|is_done| was_taken = is_done)
            })?;
        }
        if was_taken {
            return Ok(());
        }
        let Some(radices) = radices(length) else { return self.convolve(signals, out, inverse) };
        let is_direct = radices.len() == 1 && signals.layout.is_c_contiguous();
        let sizes = [if is_direct { 0 } else { bytes_of(out) }, root_count(POINTS, length) * dtype.size()];
        self.with_regions(sizes, |launcher, [spare, roots]| {
            let buffers = if radices.len() % 2 == 1 { [result, spare] } else { [spare, result] };
            let from = launcher.dense(signals, buffers[1])?;
            launcher.passes((dtype, inverse), &radices, points, [from, buffers[0], buffers[1], roots]).map(drop)
        })
    }

    fn convolve(&mut self, signals: &Array<'_, D::Memory>, out: &Array<'_, D::Memory>, inverse: bool) -> Result<()> {
        let (dtype, length, points, result) = (out.layout.dtype, last_extent(out), out.layout.size(), Region::of(out));
        let (rows, padded) = (points / length, (2 * length - 1).next_power_of_two());
        let (radices, routine) = (radices(padded).expect("it is a power of two"), steps(dtype));
        // The filter is transformed with the signals, as one more row.
        let all = (rows + 1) * padded;
        let sizes = [all, all, root_count(POINTS, padded)].map(|points| points * dtype.size());
        self.with_regions(sizes, |launcher, [first, second, roots]| {
            let (own, forward) = (|step| [step, length, inverse.into(), padded, rows], (dtype, false));
            let from = launcher.dense(signals, result)?;
            launcher.items(routine, [all, 1], &[from, first], &own(SPREAD))?;
            let [spectra, free] = launcher.passes(forward, &radices, all, [first, second, first, roots])?;
            launcher.items(routine, [all - padded, 1], &[spectra, free], &own(FILTER))?;
            let [folded, _] = launcher.passes(forward, &radices, all - padded, [free, spectra, free, roots])?;
            launcher.items(routine, [points, 1], &[folded, result], &own(COLLECT))
        })
    }

    /// Transforms `from`, writing `to` and `spare` by turns. Returns the one that holds the result, then the other.
    fn passes<'a>(
        &mut self,
        (dtype, inverse): (DType, bool),
        radices: &[usize],
        points: usize,
        [mut from, mut to, mut spare, roots]: [Region<'a, D::Memory>; 4],
    ) -> Result<[Region<'a, D::Memory>; 2]> {
        let template = include_str!("../c/methods/fourier_pass.c");
        let pass = Routine { template, entry: "pass", dtype, arrays: &["$T"; 3], words: 6, worker: self.team() };
        let (length, inverse, mut done) = (radices.iter().product(), usize::from(inverse), 1);
        for &radix in radices {
            let needed = if done == 1 { radix } else { root_count(radix, done * radix) };
            self.items(steps(dtype), [needed, 1], &[roots; 2], &[ROOTS, radix, inverse, done * radix])?;
            let (sets, batch) = (points / radix, POINTS / radix);
            let batch = if radix == length { batch } else { 1 << batch.ilog2() };
            let own = [length, radix, done, batch, sets, inverse];
            self.items(pass, [sets.div_ceil(batch), POINTS], &[from, to, roots], &own)?;
            (from, to, spare, done) = (to, spare, to, done * radix);
        }
        Ok([from, to])
    }
}
