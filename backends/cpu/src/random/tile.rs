//! One thread's random bits for the tile that it is filling.

use ndfuse_core::bytecode::Draw;
use ndfuse_core::bytecode::sampling::{Block, MOST_ATTEMPTS, Round};

use super::bits::{self, GROUP};

/// The elements in a tile. All of a thread's buffers fit the first-level cache.
pub const TILE: usize = 512;
/// The most elements that share a block.
pub const SHARERS: usize = 8;

pub struct Tile {
    pub draw: Draw,
    /// The position of the tile's first element, a multiple of [`SHARERS`].
    pub first: usize,
    pub length: usize,
    counters: [u64; TILE],
    blocks: [Block; TILE],
    /// The elements whose candidates have all been rejected so far, and the next candidate of each.
    pending: [u16; TILE],
    candidates: [f64; TILE],
}

impl Tile {
    pub fn new(draw: Draw) -> Tile {
        let (counters, blocks, pending, candidates) = ([0; TILE], [[0; 2]; TILE], [0; TILE], [0.0; TILE]);
        Tile { draw, first: 0, length: 0, counters, blocks, pending, candidates }
    }

    #[inline(always)]
    fn run_of_blocks(&mut self, round: Round, first: usize, count: usize) -> &[Block] {
        let (padded, first) = (count.next_multiple_of(GROUP), round.counter(first));
        self.counters[..padded].iter_mut().zip(0..).for_each(|(counter, at)| *counter = first + at);
        bits::blocks(self.draw, &self.counters[..padded], &mut self.blocks[..padded]);
        &self.blocks[..count]
    }

    /// The blocks of the first round, which have this many bits for every element.
    #[inline(always)]
    pub fn shared_blocks(&mut self, bits: u32) -> &[Block] {
        let sharers = (u128::BITS / bits) as usize;
        self.run_of_blocks(Round::FIRST, self.first / sharers, self.length.div_ceil(sharers))
    }

    /// A word of the first round for every element.
    #[inline(always)]
    pub fn words(&mut self) -> &[u64] {
        let length = self.length;
        &self.shared_blocks(u64::BITS).as_flattened()[..length]
    }

    /// A block for every element.
    #[inline(always)]
    pub fn own_blocks(&mut self, round: Round) -> &[Block] {
        self.run_of_blocks(round, self.first, self.length)
    }

    /// Gives each element its first candidate that is not negative. `attempt` takes an element's place in the tile,
    /// its block, and whether to be thorough. After a quick pass over all, those that are left are packed together for
    /// each round, so that every round is a vector loop.
    #[inline(always)]
    pub fn accept(&mut self, out: &mut [f64], is_second: bool, attempt: impl Fn(usize, Block, bool) -> f64) {
        for (at, (out, &block)) in out.iter_mut().zip(self.own_blocks(Round::attempt(0, is_second))).enumerate() {
            *out = attempt(at, block, false);
        }
        let mut count = 0;
        for (at, &candidate) in out.iter().enumerate() {
            self.pending[count % TILE] = at as u16;
            count += usize::from(candidate < 0.0);
        }
        for number in 0..MOST_ATTEMPTS {
            if count == 0 {
                return;
            }
            let (round, padded) = (Round::attempt(number, is_second), count.next_multiple_of(GROUP));
            for (counter, &at) in self.counters[..padded].iter_mut().zip(&self.pending) {
                *counter = round.counter(self.first + usize::from(at));
            }
            bits::blocks(self.draw, &self.counters[..padded], &mut self.blocks[..padded]);
            // A plain loop over these few elements would not be vectorised.
            for start in (0..padded).step_by(GROUP) {
                let (blocks, places) = (&self.blocks[start..][..GROUP], &self.pending[start..][..GROUP]);
                let mut candidates = [0.0; GROUP];
                for at in 0..GROUP {
                    candidates[at] = attempt(usize::from(places[at]), blocks[at], true);
                }
                self.candidates[start..][..GROUP].copy_from_slice(&candidates);
            }
            for next in 0..std::mem::take(&mut count) {
                let (at, candidate) = (self.pending[next], self.candidates[next]);
                out[usize::from(at)] = candidate;
                self.pending[count] = at;
                count += usize::from(candidate < 0.0);
            }
        }
        self.pending[..count].iter().for_each(|&at| out[usize::from(at)] = 0.0);
    }
}
