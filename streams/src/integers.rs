//! Integers from a range of fewer than 2³² values. Each attempt takes half a word.

use std::mem::MaybeUninit;

use crate::{Mt19937, Pcg64, Stream};

const BATCH: usize = 1024;

/// Keeps the attempts that are accepted, with no branch, and returns the room that is left.
#[inline(always)]
fn keep<'a, T>(
    out: &'a mut [MaybeUninit<T>],
    halves: &[u32],
    attempt: impl Fn(u32) -> (T, bool),
) -> &'a mut [MaybeUninit<T>] {
    let mut count = 0;
    for &half in halves {
        let (value, is_accepted) = attempt(half);
        out[count].write(value);
        count += usize::from(is_accepted);
    }
    &mut out[count..]
}

/// `RandomState.randint`: the low bits, until they are at most `last`.
pub fn masked<T>(stream: &mut Mt19937, mut out: &mut [MaybeUninit<T>], last: u32, element: impl Fn(u32) -> T) {
    let (mask, mut halves) = (u32::MAX >> last.leading_zeros(), [0; BATCH]);
    while !out.is_empty() {
        // No more attempts than there is room for, so none is taken that NumPy would leave.
        let halves = &mut halves[..out.len().min(BATCH)];
        stream.fill_halves(halves);
        out = keep(out, halves, |half| (element(half & mask), half & mask <= last));
    }
}

/// `Generator.integers`, by Lemire's multiplication. `upper` is the upper half of the latest word that was split, and
/// whether it is still unused.
pub fn scaled<T>(
    (stream, upper): (&mut Pcg64, &mut (u32, bool)),
    mut out: &mut [MaybeUninit<T>],
    last: u32,
    element: impl Fn(u32) -> T,
) {
    let count = u64::from(last) + 1;
    let rejected = ((1 << 32) % count) as u32;
    let attempt = |half: u32| {
        let product = u64::from(half) * count;
        (element((product >> 32) as u32), product as u32 >= rejected)
    };
    let (mut words, mut halves) = ([0; BATCH / 2], [[0; 2]; BATCH / 2]);
    while !out.is_empty() {
        if std::mem::take(&mut upper.1) {
            out = keep(out, &[upper.0], attempt);
            continue;
        }
        let wanted = out.len().min(BATCH);
        let words = &mut words[..wanted.div_ceil(2)];
        stream.fill(words);
        halves.iter_mut().zip(&*words).for_each(|(halves, &word)| *halves = [word as u32, (word >> 32) as u32]);
        *upper = (halves[words.len() - 1][1], wanted % 2 == 1);
        out = keep(out, &halves.as_flattened()[..wanted], attempt);
    }
}
