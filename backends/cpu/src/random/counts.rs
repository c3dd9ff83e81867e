//! Binomials and Poissons with scalar parameters, whose set-up is done once.

use ndfuse_core::bytecode::sampling::{Count, Inversion, Rejection};

use super::tile::{TILE, Tile};

/// A search starts from the entry of the guide that this many of a word's upper bits name, and nearly always ends there.
const GUIDE_BITS: u32 = 9;

pub enum Prepared {
    /// For each count, the upper 53 bits of the least word that exceeds it, and the element that it stands for.
    Table {
        steps: Vec<(u64, i64)>,
        guide: Box<[u16; 1 << GUIDE_BITS]>,
    },
    Rejection(Count, Rejection),
}

impl Prepared {
    pub fn new(count: Count) -> Prepared {
        if !count.is_inverted() {
            return Prepared::Rejection(count, Rejection::new(count));
        }
        let sums = Inversion::new(count).chain([f64::INFINITY]);
        let limits = sums.map(|sum| (sum * (1u64 << 53) as f64).ceil() as u64);
        let steps: Vec<(u64, i64)> = limits.zip((0..).map(|counted: u16| count.finish(counted.into()))).collect();
        let mut start = 0;
        let guide = Box::new(std::array::from_fn(|upper| {
            start = search(&steps, start, (upper as u64) << (64 - GUIDE_BITS));
            start as u16
        }));
        Prepared::Table { steps, guide }
    }

    #[inline(always)]
    pub fn fill(&self, tile: &mut Tile, spare: &mut [f64; TILE], out: &mut [i64]) {
        match self {
            Prepared::Table { steps, guide } => {
                for (out, &word) in out.iter_mut().zip(tile.words()) {
                    *out = steps[search(steps, guide[(word >> (64 - GUIDE_BITS)) as usize].into(), word)].1;
                }
            }
            &Prepared::Rejection(count, method) => {
                let counted = &mut spare[..out.len()];
                if count.is_poisson() {
                    tile.accept(
                        counted,
                        false,
                        #[inline(always)]
                        |_, block, thorough| method.attempt(block, true, thorough),
                    );
                } else {
                    tile.accept(
                        counted,
                        false,
                        #[inline(always)]
                        |_, block, thorough| method.attempt(block, false, thorough),
                    );
                }
                out.iter_mut().zip(counted).for_each(|(out, counted)| *out = count.finish(*counted));
            }
        }
    }
}

#[inline(always)]
fn search(steps: &[(u64, i64)], mut counted: usize, word: u64) -> usize {
    while steps[counted].0 <= word >> 11 {
        counted += 1;
    }
    counted
}
