//! Philox on many counters at once.

use ndfuse_core::bytecode::Draw;
use ndfuse_core::bytecode::sampling::{Block, philox};

/// Counters are taken in groups of this many. More would not fit the registers.
pub const GROUP: usize = 8;

/// The blocks for these lower halves of counters, whose number is a multiple of [`GROUP`].
pub fn blocks(draw: Draw, counters: &[u64], blocks: &mut [Block]) {
    assert!(counters.len() == blocks.len() && counters.len().is_multiple_of(GROUP));
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2::blocks(draw, counters, blocks) };
    }
    blocks.iter_mut().zip(counters).for_each(|(block, &counter)| *block = philox([counter, draw.call], draw.key));
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use ndfuse_core::bytecode::sampling::{KEY_STEPS, MULTIPLIERS, ROUNDS};

    use super::{Block, Draw, GROUP};

    /// Each 32-bit word of Philox is the lower half of a 64-bit lane, as the multiplication wants it. The upper halves
    /// hold rubbish, which nothing reads.
    #[target_feature(enable = "avx2")]
    pub fn blocks(draw: Draw, counters: &[u64], blocks: &mut [Block]) {
        const SETS: usize = GROUP / 4;
        let spread = |word: u32| _mm256_set1_epi32(word as i32);
        let high = |lanes| _mm256_shuffle_epi32::<0b10_11_00_01>(lanes);
        let join = |low, high| _mm256_blend_epi32::<0b1010_1010>(low, _mm256_slli_epi64::<32>(high));
        let key = |half: usize, round: usize| {
            spread(((draw.key >> (32 * half)) as u32).wrapping_add(KEY_STEPS[half].wrapping_mul(round as u32)))
        };
        let keys: [[__m256i; 2]; ROUNDS] = std::array::from_fn(|round| [key(0, round), key(1, round)]);
        let (call, multipliers) = (_mm256_set1_epi64x(draw.call as i64), MULTIPLIERS.map(spread));
        for (counters, blocks) in counters.chunks_exact(GROUP).zip(blocks.chunks_exact_mut(GROUP)) {
            let mut sets = [[call; 4]; SETS];
            for (at, set) in sets.iter_mut().enumerate() {
                // SAFETY: the group has four counters for each set.
                let loaded = unsafe { _mm256_loadu_si256(counters.as_ptr().add(4 * at).cast()) };
                // In this order, interleaving the results within each half of a register puts them in sequence.
                let low = _mm256_permute4x64_epi64::<0b11_01_10_00>(loaded);
                *set = [low, high(low), call, high(call)];
            }
            for key in &keys {
                for [a, b, c, d] in &mut sets {
                    let (first, second) = (_mm256_mul_epu32(*a, multipliers[0]), _mm256_mul_epu32(*c, multipliers[1]));
                    *a = _mm256_xor_si256(high(second), _mm256_xor_si256(*b, key[0]));
                    *c = _mm256_xor_si256(high(first), _mm256_xor_si256(*d, key[1]));
                    (*b, *d) = (second, first);
                }
            }
            for (at, &[a, b, c, d]) in sets.iter().enumerate() {
                let (first, second) = (join(a, b), join(c, d));
                // SAFETY: the group has four blocks, which fill two registers, for each set.
                unsafe {
                    let out = blocks.as_mut_ptr().add(4 * at).cast::<__m256i>();
                    _mm256_storeu_si256(out, _mm256_unpacklo_epi64(first, second));
                    _mm256_storeu_si256(out.add(1), _mm256_unpackhi_epi64(first, second));
                }
            }
        }
    }
}
