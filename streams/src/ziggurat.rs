//! The normal and exponential numbers of `Generator`.
//!
//! A word names one of 256 layers and a whole number. 99 times in 100 that is under the layer's limit, and the element
//! is the number times the layer's width. That case is done here, and NumPy's sampler does the others. The limits and
//! widths are learnt by showing that sampler chosen words.

use crate::routines::{Standard, reading};
use crate::{Pcg64, Words};

/// Where a word has its layer, its number and perhaps its sign.
#[derive(Clone, Copy)]
pub struct Fields {
    layer: u32,
    number: u32,
    number_bits: u32,
    sign: u64,
}

pub const NORMAL: Fields = Fields { layer: 0, number: 9, number_bits: 52, sign: 1 << 8 };
pub const EXPONENTIAL: Fields = Fields { layer: 3, number: 11, number_bits: 53, sign: 0 };

pub struct Ziggurat {
    /// Each layer's limit and width.
    layers: [(u64, f64); 256],
    sampler: Standard,
}

impl Ziggurat {
    pub fn learn(sampler: Standard, fields: Fields) -> Ziggurat {
        let mut words = Words::new(Pcg64 { state: 1, increment: 1 }, 0);
        let mut in_one_word = |layer: usize, number: u64| {
            words.replace_next((layer as u64) << fields.layer | number << fields.number);
            let (start, element) = (words.position(), reading(&mut words, |generator| sampler(generator)));
            (words.position() == start + 1).then_some(element)
        };
        let layer = |layer: usize| {
            let Some(width) = in_one_word(layer, 1) else { return (0, 0.0) };
            // A limit that is a little low only sends a few more words to NumPy.
            let bits = (fields.number_bits - 14..fields.number_bits).rev().map(|bit| 1 << bit);
            (
                bits.fold(0, |limit, bit| if in_one_word(layer, limit | bit).is_some() { limit | bit } else { limit }),
                width,
            )
        };
        Ziggurat { layers: std::array::from_fn(layer), sampler }
    }

    /// The fields are those that it was learnt with. As constants, they make for less work.
    #[inline(always)]
    pub fn sample(&self, fields: Fields, words: &mut Words<Pcg64>) -> f64 {
        let word = words.peek();
        let (limit, width) = self.layers[usize::from((word >> fields.layer) as u8)];
        let number = (word >> fields.number) % (1 << fields.number_bits);
        if number >= limit {
            return reading(words, |generator| (self.sampler)(generator));
        }
        words.word();
        f64::from_bits((number as i64 as f64 * width).to_bits() | u64::from(word & fields.sign != 0) << 63)
    }
}
