//! The continuous distributions on a tile.

use ndfuse_core::DType;
use ndfuse_core::bytecode::Distribution;
use ndfuse_core::bytecode::sampling::{self, Gamma, Round};

use super::tile::{TILE, Tile};

/// A parameter's value for each element of the tile.
pub struct Parameter {
    pub values: [f64; TILE],
    pub is_scalar: bool,
}

/// Sets each element of `out` from its place in the tile. The places are known to be in range, so the loop needs no
/// checks for arrays as long as a tile.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn each(out: &mut [f64], value: impl Fn(usize) -> f64) {
    for at in 0..out.len().min(TILE) {
        out[at] = value(at);
    }
}

/// `spare` is room for the variates from which the elements are made.
#[inline(always)]
pub fn fill(
    distribution: Distribution,
    dtype: DType,
    tile: &mut Tile,
    parameters: &[Parameter; 2],
    spare: &mut [[f64; TILE]; 2],
    out: &mut [f64],
) {
    let (length, [first, second], [x, y]) = (out.len(), parameters.each_ref().map(|one| &one.values), spare);
    let any_raised = |shapes: &Parameter| {
        shapes.values[..if shapes.is_scalar { 1 } else { length }].iter().any(|&shape| Gamma::is_raised(shape))
    };
    match distribution {
        Distribution::Uniform => {
            let words = &tile.words()[..length];
            each(
                out,
                #[inline(always)]
                |at| sampling::uniform(words[at], dtype, first[at], second[at]),
            );
        }
        Distribution::Exponential => {
            let words = &tile.words()[..length];
            each(
                out,
                #[inline(always)]
                |at| sampling::exponential(words[at], first[at]),
            );
        }
        Distribution::Normal | Distribution::Lognormal => {
            for (pair, &block) in x.as_chunks_mut().0.iter_mut().zip(tile.shared_blocks(u64::BITS)) {
                *pair = sampling::standard_normals(block);
            }
            if distribution == Distribution::Normal {
                each(
                    out,
                    #[inline(always)]
                    |at| sampling::normal(x[at], first[at], second[at]),
                );
            } else {
                each(
                    out,
                    #[inline(always)]
                    |at| sampling::lognormal(x[at], first[at], second[at]),
                );
            }
        }
        Distribution::Gamma => {
            candidates(tile, &parameters[0], false, &mut x[..length]);
            if any_raised(&parameters[0]) {
                let blocks = &tile.own_blocks(Round::FIRST)[..length];
                each(
                    &mut y[..length],
                    #[inline(always)]
                    |at| Gamma::shrink(x[at], blocks[at][0], first[at]),
                );
                let variate = |at: usize| if Gamma::is_raised(first[at]) { y[at] } else { x[at] };
                each(
                    out,
                    #[inline(always)]
                    |at| Gamma::scaled(variate(at), first[at], second[at]),
                );
            } else {
                each(
                    out,
                    #[inline(always)]
                    |at| Gamma::scaled(x[at], first[at], second[at]),
                );
            }
        }
        Distribution::Beta => {
            for (is_second, variates) in [(false, &mut *x), (true, &mut *y)] {
                candidates(tile, &parameters[usize::from(is_second)], is_second, &mut variates[..length]);
            }
            if parameters.iter().any(any_raised) {
                let blocks = &tile.own_blocks(Round::FIRST)[..length];
                each(
                    out,
                    #[inline(always)]
                    |at| sampling::beta([x[at], y[at]], Some(blocks[at]), first[at], second[at]),
                );
            } else {
                each(
                    out,
                    #[inline(always)]
                    |at| sampling::beta([x[at], y[at]], None, first[at], second[at]),
                );
            }
        }
        Distribution::Integers | Distribution::Binomial | Distribution::Poisson => unreachable!("these give integers"),
    }
}

#[inline(always)]
fn candidates(tile: &mut Tile, shapes: &Parameter, is_second: bool, out: &mut [f64]) {
    if shapes.is_scalar {
        let gamma = Gamma::new(shapes.values[0]);
        tile.accept(
            out,
            is_second,
            #[inline(always)]
            |_, block, thorough| gamma.attempt(block, thorough),
        );
    } else {
        tile.accept(
            out,
            is_second,
            #[inline(always)]
            |at, block, thorough| Gamma::new(shapes.values[at % TILE]).attempt(block, thorough),
        );
    }
}
