//! MT19937, the Mersenne Twister. Its outputs have 32 bits, so a word is two, with the first in the lower half.

use crate::Stream;

const LENGTH: usize = 624;
const FEEDBACK: usize = 397;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mt19937 {
    pub key: [u32; LENGTH],
    /// How many of the key's outputs have been used.
    pub used: usize,
}

#[inline(always)]
fn mixed(own: u32, next: u32, far: u32) -> u32 {
    let joined = own & 0x8000_0000 | next & 0x7fff_ffff;
    far ^ joined >> 1 ^ (joined & 1).wrapping_neg() & 0x9908_b0df
}

#[inline(always)]
fn tempered(mut value: u32) -> u32 {
    value ^= value >> 11;
    value ^= value << 7 & 0x9d2c_5680;
    value ^= value << 15 & 0xefc6_0000;
    value ^ value >> 18
}

impl Mt19937 {
    fn twist(&mut self) {
        let key = &mut self.key;
        for at in 0..LENGTH - FEEDBACK {
            key[at] = mixed(key[at], key[at + 1], key[at + FEEDBACK]);
        }
        for at in LENGTH - FEEDBACK..LENGTH - 1 {
            key[at] = mixed(key[at], key[at + 1], key[at + FEEDBACK - LENGTH]);
        }
        key[LENGTH - 1] = mixed(key[LENGTH - 1], key[0], key[FEEDBACK - 1]);
        self.used = 0;
    }

    /// Uses up to this many outputs, and returns them untempered. As in NumPy, a spent key is renewed only when needed.
    #[inline]
    pub(crate) fn take(&mut self, most: usize) -> &[u32] {
        if self.used >= LENGTH {
            self.twist();
        }
        let start = self.used;
        self.used = LENGTH.min(start + most);
        &self.key[start..self.used]
    }

    pub(crate) fn fill_halves(&mut self, mut halves: &mut [u32]) {
        while !halves.is_empty() {
            let taken = self.take(halves.len());
            let filled = halves.split_off_mut(..taken.len()).expect("no more are taken than are asked for");
            filled.iter_mut().zip(taken).for_each(|(half, &value)| *half = tempered(value));
        }
    }
}

impl Stream for Mt19937 {
    fn fill(&mut self, words: &mut [u64]) {
        let mut halves = [[0; 2]; 256];
        for words in words.chunks_mut(halves.len()) {
            self.fill_halves(halves[..words.len()].as_flattened_mut());
            words
                .iter_mut()
                .zip(&halves)
                .for_each(|(word, &[low, high])| *word = u64::from(high) << 32 | u64::from(low));
        }
    }

    fn skip(&mut self, words: u64) {
        let mut halves = 2 * words;
        while halves > 0 {
            halves -= self.take(halves.min(LENGTH as u64) as usize).len() as u64;
        }
    }

    #[inline(always)]
    fn unit(word: u64) -> f64 {
        let (upper, lower) = ((word as u32 >> 5) as i32, (word >> 38) as i32);
        (f64::from(upper) * f64::from(1 << 26) + f64::from(lower)) / (1u64 << 53) as f64
    }
}
