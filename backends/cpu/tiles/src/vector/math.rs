//! The functions of `ndfuse-math` as loops on tiles.

use std::sync::LazyLock;

use ndfuse_math::{Loop, Width};
use ndfuse_types::element::Element;
use ndfuse_types::{DType, Op, Signature};

use super::staged::{AnyOp, bind, in_dense_blocks};
use crate::{MapLoop, Source, Target};

type MathTable<T> = [Option<Loop<T>>; Op::ALL.len()];

fn math_table<T>(lookup: fn(Width, &str) -> Option<Loop<T>>) -> MathTable<T> {
    std::array::from_fn(|op| Width::WIDEST_FIRST.into_iter().find_map(|width| lookup(width, Op::ALL[op].name())))
}

pub static SINGLE_MATH: LazyLock<MathTable<f32>> = LazyLock::new(|| math_table(ndfuse_math::single));
pub static DOUBLE_MATH: LazyLock<MathTable<f64>> = LazyLock::new(|| math_table(ndfuse_math::double));

/// The loop for `op` in float32 or float64, if `ndfuse-math` has that function.
pub fn lookup(op: Op, dtype: DType) -> Option<MapLoop> {
    match dtype {
        DType::F32 => SINGLE_MATH[op as usize].map(|_| bind::<f32>(op)),
        _ => DOUBLE_MATH[op as usize].map(|_| bind::<f64>(op)),
    }
}

impl AnyOp for f32 {
    #[inline(never)]
    unsafe fn run(op: Op, out: Target, inputs: &[Source; 3], rows: usize, cols: usize) {
        // SAFETY: the caller's promises are passed on.
        unsafe { run_math(SINGLE_MATH[op as usize], out, inputs, rows, cols) }
    }
}

impl AnyOp for f64 {
    #[inline(never)]
    unsafe fn run(op: Op, out: Target, inputs: &[Source; 3], rows: usize, cols: usize) {
        // SAFETY: the caller's promises are passed on.
        unsafe { run_math(DOUBLE_MATH[op as usize], out, inputs, rows, cols) }
    }
}

#[inline(always)]
unsafe fn run_math<T: Element>(function: Option<Loop<T>>, out: Target, inputs: &[Source; 3], rows: usize, cols: usize) {
    let signatures = (Signature::uniform(T::DTYPE), Signature::uniform(T::DTYPE));
    // SAFETY: the tile is the caller's, and the functions get `n` contiguous elements that overlap exactly or not at all.
    unsafe {
        match function.expect("only functions that exist are bound") {
            Loop::Unary(function) => in_dense_blocks(signatures, out, &inputs[..1], (rows, cols), |out, x, _, n| {
                function(out.cast(), x.cast(), n)
            }),
            Loop::Binary(function) => in_dense_blocks(signatures, out, &inputs[..2], (rows, cols), |out, x, y, n| {
                function(out.cast(), x.cast(), y.cast(), n)
            }),
        }
    }
}
