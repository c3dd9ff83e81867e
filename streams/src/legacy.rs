//! The normal numbers of `RandomState`, by Marsaglia's polar method. They come in pairs, and it keeps a spare one.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use crate::routines::BitGenerator;
use crate::{Mt19937, Stream, Words, parallel};

#[inline(always)]
fn pair(mut unit: impl FnMut() -> f64) -> [f64; 2] {
    loop {
        let [x, y] = [(); 2].map(|()| 2.0 * unit() - 1.0);
        let square = x * x + y * y;
        if square < 1.0 && square != 0.0 {
            let factor = (-2.0 * square.ln() / square).sqrt();
            return [factor * y, factor * x];
        }
    }
}

/// The spare number, as a `RandomState` keeps it.
#[repr(C)]
pub struct Spare {
    is_there: c_int,
    value: f64,
}

/// One standard normal number, from any of NumPy's bit generators.
pub extern "C" fn next_normal(bits: &mut BitGenerator, spare: &mut Spare) -> f64 {
    if spare.is_there != 0 {
        return std::mem::replace(spare, Spare { is_there: 0, value: 0.0 }).value;
    }
    let [first, value] = pair(|| bits.unit());
    *spare = Spare { is_there: 1, value };
    first
}

/// The standard exponential number that `RandomState` makes of a uniform one.
#[inline]
pub extern "C" fn exponential(unit: f64) -> f64 {
    -(1.0 - unit).ln()
}

/// Fills `out` with a function of standard normal numbers, beginning with the spare one if there is one.
pub fn normal(
    (stream, spare): (&mut Mt19937, &mut Option<f64>),
    mut out: &mut [MaybeUninit<f64>],
    threads: usize,
    shaped: impl Fn(f64) -> f64 + Sync,
) {
    if let Some(first) = spare.take_if(|_| !out.is_empty()) {
        out.split_off_first_mut().expect("it is not empty").write(shaped(first));
    }
    let (pairs, rest) = out.as_chunks_mut::<2>();
    // SAFETY: two numbers that may be uninitialised lie as a pair that may be does.
    let pairs =
        unsafe { std::slice::from_raw_parts_mut(pairs.as_mut_ptr().cast::<MaybeUninit<[f64; 2]>>(), pairs.len()) };
    parallel::sample(stream, pairs, threads, || |words: &mut Words<Mt19937>| pair(|| words.unit()).map(&shaped));
    if let [last] = rest {
        let mut words = Words::new(stream.clone(), 0);
        let [first, second] = pair(|| words.unit());
        stream.skip(words.position());
        last.write(shaped(first));
        *spare = Some(second);
    }
}
