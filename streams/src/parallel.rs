//! Draws on several threads, with the numbers that one thread would give.
//!
//! A sampler that rejects takes a varying number of words, so where element 100,000 begins is not known in advance.
//! But two runs that begin an element at the same word agree from there on. So a thread samples its chunk of the
//! stream as if an element began at the chunk's start, and notes where its first elements begin: say at words 0, 3, 4
//! and 6. The thread before it then says where its own last element ended: say at word 1. Sampling from there gives an
//! element that ends at word 4, and the rest of the chunk is right as it stands.

use std::mem::MaybeUninit;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::{Stream, Words};

/// The words in a chunk. Its elements stay in the second-level cache until their place is known.
const CHUNK: u64 = 1 << 14;
/// The elements of a chunk whose starts are noted. If the runs have not met by then, the chunk is sampled again.
const NOTED: usize = 128;
/// The elements that repay waking a thread.
const ELEMENTS_FOR_A_THREAD: usize = 1 << 15;

fn on_threads(threads: usize, elements: usize, work: impl Fn() + Sync) {
    ndfuse_cpu::share_work(threads.min(elements / ELEMENTS_FOR_A_THREAD), &work);
}

/// Fills `out` with elements that take one word each.
pub fn map<S: Stream>(
    stream: &mut S,
    out: &mut [MaybeUninit<f64>],
    threads: usize,
    element: impl Fn(u64) -> f64 + Sync,
) {
    let fill = |stream: &mut S, out: &mut [MaybeUninit<f64>]| {
        let mut words = [0; 1024];
        for out in out.chunks_mut(words.len()) {
            stream.fill(&mut words[..out.len()]);
            out.iter_mut().zip(&words).for_each(|(out, &word)| _ = out.write(element(word)));
        }
    };
    let count = out.len();
    if threads == 1 || count < 2 * ELEMENTS_FOR_A_THREAD {
        return fill(stream, out);
    }
    let rest = Mutex::new((stream, out.chunks_mut(CHUNK as usize)));
    let claim = || {
        let (stream, chunks) = &mut *rest.lock().unwrap_or_else(PoisonError::into_inner);
        let (chunk, own) = (chunks.next()?, S::clone(stream));
        stream.skip(chunk.len() as u64);
        Some((own, chunk))
    };
    on_threads(threads, count, || std::iter::from_fn(&claim).for_each(|(mut stream, chunk)| fill(&mut stream, chunk)));
}

/// What the chunks before one have settled.
struct Settled<'a, S, T> {
    chunks: u64,
    /// The word at which the next element begins, and the room for that element and the rest.
    position: u64,
    room: &'a mut [MaybeUninit<T>],
    /// Once there is no room, the stream after the last element.
    last: &'a mut S,
}

/// Fills `out` with the elements of a sampler, each of which takes at least one word. Each thread makes its own.
pub fn sample<S: Stream, T: Copy + Send, F: FnMut(&mut Words<S>) -> T>(
    stream: &mut S,
    out: &mut [MaybeUninit<T>],
    threads: usize,
    sampler: impl Fn() -> F + Sync,
) {
    let count = out.len();
    if threads == 1 || count < 2 * ELEMENTS_FOR_A_THREAD {
        return in_turn(stream, out, &mut sampler());
    }
    let unclaimed = Mutex::new((0, stream.clone()));
    let claim = || {
        let mut unclaimed = unclaimed.lock().unwrap_or_else(PoisonError::into_inner);
        let claimed = unclaimed.clone();
        unclaimed.0 += 1;
        unclaimed.1.skip(CHUNK);
        claimed
    };
    let (settled, turn) = (Mutex::new(Settled { chunks: 0, position: 0, room: out, last: stream }), Condvar::new());
    on_threads(threads, count, || {
        let (mut sampler, mut guessed, mut starts) = (sampler(), Vec::with_capacity(CHUNK as usize), Vec::new());
        loop {
            let (chunk, mut stream): (u64, S) = claim();
            let (start, end) = (chunk * CHUNK, (chunk + 1) * CHUNK);
            let guessed_end = guess(Words::new(stream.clone(), start), end, &mut sampler, &mut guessed, &mut starts);

            let is_early = |settled: &mut Settled<S, T>| settled.chunks < chunk && !settled.room.is_empty();
            let settled = settled.lock().unwrap_or_else(PoisonError::into_inner);
            let mut settled = turn.wait_while(settled, is_early).unwrap_or_else(PoisonError::into_inner);
            if settled.room.is_empty() {
                return;
            }
            stream.skip(settled.position - start);
            let (mut words, mut own) = (Words::new(stream.clone(), settled.position), Vec::new());
            let (agreed, position) = loop {
                match starts.binary_search(&words.position()) {
                    Ok(first) => break (&guessed[first..], guessed_end),
                    Err(_) if words.position() >= end => break (&[][..], words.position()),
                    Err(_) => own.push(sampler(&mut words)),
                }
            };
            let room = std::mem::take(&mut settled.room);
            if own.len() + agreed.len() >= room.len() {
                in_turn(&mut stream, room, &mut sampler);
                *settled.last = stream;
                return turn.notify_all();
            }
            let (place, rest) = room.split_at_mut(own.len() + agreed.len());
            (settled.chunks, settled.position, settled.room) = (chunk + 1, position, rest);
            drop(settled);
            turn.notify_all();
            let (first, second) = place.split_at_mut(own.len());
            for (place, values) in [(first, &own[..]), (second, agreed)] {
                place.iter_mut().zip(values).for_each(|(out, &value)| _ = out.write(value));
            }
        }
    });
}

/// Samples the elements that begin before `end`, and returns where the last ends.
fn guess<S: Stream, T>(
    mut words: Words<S>,
    end: u64,
    sampler: &mut impl FnMut(&mut Words<S>) -> T,
    elements: &mut Vec<T>,
    starts: &mut Vec<u64>,
) -> u64 {
    elements.clear();
    starts.clear();
    while starts.len() < NOTED && words.position() < end {
        starts.push(words.position());
        elements.push(sampler(&mut words));
    }
    while words.position() < end {
        elements.push(sampler(&mut words));
    }
    words.position()
}

fn in_turn<S: Stream, T>(stream: &mut S, out: &mut [MaybeUninit<T>], sampler: &mut impl FnMut(&mut Words<S>) -> T) {
    let mut words = Words::new(stream.clone(), 0);
    out.iter_mut().for_each(|out| _ = out.write(sampler(&mut words)));
    stream.skip(words.position());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pcg64;

    /// Three words for each element never meet a guess in another phase, and some elements are longer than a chunk.
    #[test]
    fn any_sampler_gives_what_one_thread_does() {
        let lengths: [fn(u64) -> u64; 3] =
            [|word| 1 + word % 3, |_| 3, |word| if word % 9000 == 0 { 2 * CHUNK } else { 1 }];
        for (length, count) in lengths.into_iter().zip([70_001, 65_536, 90_000]) {
            let draw = |threads: usize| {
                let (mut stream, mut out) = (Pcg64 { state: 5, increment: 7 }, vec![MaybeUninit::new(0); count]);
                let element = |words: &mut Words<Pcg64>| (0..length(words.peek())).fold(0, |all, _| all ^ words.word());
                sample(&mut stream, &mut out, threads, || element);
                // SAFETY: the elements were zeros to begin with.
                (out.into_iter().map(|element| unsafe { element.assume_init() }).collect::<Vec<u64>>(), stream)
            };
            assert!(draw(1) == draw(3));
        }
    }
}
