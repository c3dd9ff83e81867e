//! PCG64: a linear congruence of 128 bits, whose halves are folded and rotated into a word.

use crate::Stream;

const MULTIPLIER: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pcg64 {
    pub state: u128,
    pub increment: u128,
}

/// Some number of steps at once: `state * .0 + .1`.
#[derive(Clone, Copy)]
struct Leap(u128, u128);

impl Leap {
    #[inline(always)]
    fn from(self, state: u128) -> u128 {
        state.wrapping_mul(self.0).wrapping_add(self.1)
    }

    fn twice(self) -> Leap {
        Leap(self.0.wrapping_mul(self.0), self.from(self.1))
    }
}

#[inline(always)]
fn output(state: u128) -> u64 {
    ((state >> 64) as u64 ^ state as u64).rotate_right((state >> 122) as u32)
}

impl Stream for Pcg64 {
    /// Even and odd words have a state each, so that one's multiplication need not wait for the other's.
    fn fill(&mut self, words: &mut [u64]) {
        let step = Leap(MULTIPLIER, self.increment);
        let (leap, count, first) = (step.twice(), words.len(), step.from(self.state));
        let (mut states, (pairs, rest)) = ([first, step.from(first)], words.as_chunks_mut::<2>());
        for pair in pairs {
            *pair = states.map(output);
            states = states.map(|state| leap.from(state));
        }
        rest.fill(output(states[0]));
        self.skip(count as u64);
    }

    fn skip(&mut self, mut words: u64) {
        let mut leap = Leap(MULTIPLIER, self.increment);
        while words > 0 {
            self.state = if words & 1 == 1 { leap.from(self.state) } else { self.state };
            (leap, words) = (leap.twice(), words >> 1);
        }
    }

    #[inline(always)]
    fn unit(word: u64) -> f64 {
        (word >> 11) as i64 as f64 / (1u64 << 53) as f64
    }
}
