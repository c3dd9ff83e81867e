//! Loops for float16.

use ndfuse_types::element::{Element, f16};
use ndfuse_types::{DType, Op};

use super::staged::{AnyOp, bind, in_dense_blocks};
use crate::map::kernel::{Kernel, vector_loop};
use crate::{MapLoop, Source, Target, map_loop};

pub fn lookup(op: Op) -> Option<MapLoop> {
    match op {
        Op::Maximum => Some(vector_loop::<HalfExtreme<true>>),
        Op::Minimum => Some(vector_loop::<HalfExtreme<false>>),
        _ => through_single(op),
    }
}

/// The loop for `op` in float16, if that is the float32 loop with its result rounded.
fn through_single(op: Op) -> Option<MapLoop> {
    use Op::*;
    let on_bits = matches!(op, Copy | Positive | Conjugate | Where | Nextafter | Spacing | Fmax | Fmin);
    (!on_bits).then(|| bind::<ThroughSingle>(op))
}

struct ThroughSingle;

impl AnyOp for ThroughSingle {
    #[inline(never)]
    unsafe fn run(op: Op, out: Target, inputs: &[Source; 3], rows: usize, cols: usize) {
        let (Some(half), Some(single), Some(single_loop)) =
            (op.signature(DType::F16), op.signature(DType::F32), map_loop(op, DType::F32))
        else {
            unreachable!("only operations on floats are bound")
        };
        let row = |ptr| Source { ptr, pitch: 0, repeated: false };
        // SAFETY: the tile is the caller's, and `single_loop` gets rows of `n` elements of its types.
        unsafe {
            in_dense_blocks((half, single), out, &inputs[..op.arity()], (rows, cols), |out, x, y, n| {
                single_loop(Target { ptr: out, pitch: 0 }, &[row(x), row(y), row(y)], 1, n)
            });
        }
    }
}

/// Float16's maximum or minimum, which breaks ties differently from float32's and needs no rounding.
struct HalfExtreme<const GREATEST: bool>;

impl<const GREATEST: bool> Kernel for HalfExtreme<GREATEST> {
    type X = f16;
    type Y = f16;
    type Z = ();
    type Out = f16;

    #[inline(always)]
    fn element(x: f16, y: f16, (): ()) -> f16 {
        if GREATEST { x.greatest(y) } else { x.least(y) }
    }
}
