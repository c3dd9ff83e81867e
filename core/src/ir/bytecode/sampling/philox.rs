//! Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).

use crate::bytecode::Draw;

pub const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
pub const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
pub const ROUNDS: usize = 10;

/// Four 32-bit words of Philox, the first one lowest.
pub type Block = [u64; 2];

#[inline]
pub fn philox(counter: Block, key: u64) -> Block {
    let halves = |word: u64| [word as u32, (word >> 32) as u32];
    let ([mut a, mut b], [mut c, mut d], mut key) = (halves(counter[0]), halves(counter[1]), halves(key));
    for _ in 0..ROUNDS {
        let [a_low, a_high] = halves(u64::from(a) * u64::from(MULTIPLIERS[0]));
        let [c_low, c_high] = halves(u64::from(c) * u64::from(MULTIPLIERS[1]));
        [a, b, c, d] = [c_high ^ b ^ key[0], c_low, a_high ^ d ^ key[1], a_low];
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    [u64::from(a) | u64::from(b) << 32, u64::from(c) | u64::from(d) << 32]
}

/// One of a draw's independent sequences of blocks.
#[derive(Clone, Copy, Debug)]
pub struct Round(u32);

impl Round {
    pub const FIRST: Round = Round(0);

    /// The round for an attempt, counted from 0, at an element's first variate, or at the second of a beta.
    #[inline(always)]
    pub fn attempt(attempt: u32, is_second: bool) -> Round {
        Round(1 + 2 * attempt + u32::from(is_second))
    }

    /// The lower half of a block's counter. No array has 2^48 elements.
    #[inline(always)]
    pub fn counter(self, block: usize) -> u64 {
        u64::from(self.0) << 48 | block as u64
    }
}

impl Draw {
    #[inline]
    pub fn block(self, round: Round, block: usize) -> Block {
        philox([round.counter(block), self.call], self.key)
    }

    #[inline]
    pub fn word(self, round: Round, word: usize) -> u64 {
        self.block(round, word / 2)[word % 2]
    }
}

const HALF_STEP: f64 = f64::EPSILON / 2.0;

/// The word's upper 52 bits, as a number in `[1, 2)`. AVX2 has no conversion from 64-bit integers.
#[inline(always)]
fn one_to_two(word: u64) -> f64 {
    f64::from_bits(word >> 12 | 1f64.to_bits())
}

/// The word's upper 53 bits, as a number in `[0, 1)`.
#[inline(always)]
pub(super) fn unit(word: u64) -> f64 {
    (one_to_two(word) - 1.0) + if word & 1 << 11 == 0 { 0.0 } else { HALF_STEP }
}

/// The word's upper 52 bits, as a number that is neither 0 nor 1.
#[inline(always)]
pub(super) fn open_unit(word: u64) -> f64 {
    one_to_two(word) - (1.0 - HALF_STEP)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The vectors that Random123 publishes, with the last 32-bit word of each written first.
    #[test]
    fn philox_gives_the_published_answers() {
        assert_eq!(philox([0, 0], 0), [0xe169c58d_6627e8d5, 0x9b00dbd8_bc57ac4c]);
        assert_eq!(philox([u64::MAX; 2], u64::MAX), [0x41c83b0e_408f276d, 0x6d5451fd_a20bc7c6]);
        let digits_of_pi = philox([0x85a308d3_243f6a88, 0x03707344_13198a2e], 0x299f31d0_a4093822);
        assert_eq!(digits_of_pi, [0x94fdcceb_d16cfe09, 0x24126ea1_5001e420]);
    }

    #[test]
    fn units_stay_inside_their_intervals() {
        assert_eq!([unit(0), unit(1 << 11), unit(u64::MAX)], [0.0, HALF_STEP, 1f64.next_down()]);
        assert_eq!([open_unit(0), open_unit(u64::MAX)], [HALF_STEP, 1f64.next_down()]);
    }
}
