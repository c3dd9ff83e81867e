//! The normal numbers of `RandomState`, by Marsaglia's polar method. They come in pairs, and it keeps a spare one.

use std::mem::MaybeUninit;

use crate::{Mt19937, Stream, Words, parallel};

#[inline(always)]
fn pair(words: &mut Words<Mt19937>) -> [f64; 2] {
    loop {
        let [x, y] = [(); 2].map(|()| 2.0 * words.unit() - 1.0);
        let square = x * x + y * y;
        if square < 1.0 && square != 0.0 {
            let factor = (-2.0 * square.ln() / square).sqrt();
            return [factor * y, factor * x];
        }
    }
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
    parallel::sample(stream, pairs, threads, || |words: &mut Words<Mt19937>| pair(words).map(&shaped));
    if let [last] = rest {
        let mut words = Words::new(stream.clone(), 0);
        let [first, second] = pair(&mut words);
        stream.skip(words.position());
        last.write(shaped(first));
        *spare = Some(second);
    }
}
