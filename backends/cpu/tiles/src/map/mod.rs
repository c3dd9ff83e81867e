//! Elementwise loops, made from the element functions.

pub mod kernel;

use std::marker::PhantomData;

use kernel::{Kernel, scalar_loop, vector_loop};
use ndfuse_types::element::{Element, Visitor, visit_cast, visit_op};
use ndfuse_types::{DType, Op};

use crate::{Source, Target};

/// Computes a tile. Inputs past the operation's arity are ignored.
///
/// # Safety
/// Every operand in use is valid for the whole tile, and `out` is exactly an input or overlaps none.
pub type MapLoop = unsafe fn(out: Target, inputs: &[Source; 3], rows: usize, cols: usize);

pub fn for_op<const VECTOR: bool>(op: Op, dtype: DType) -> Option<MapLoop> {
    visit_op(op, dtype, LoopMaker::<VECTOR>)
}

pub fn for_cast<const VECTOR: bool>(from: DType, to: DType) -> MapLoop {
    visit_cast(from, to, LoopMaker::<VECTOR>)
}

/// A function that captures nothing, as a type, so that a loop over it is a plain function.
struct Function<X, Y, Z, F>(PhantomData<(X, Y, Z, F)>);

impl<X: Copy, Y: Copy, Z: Copy, R: Copy, F: Fn(X, Y, Z) -> R + Copy> Kernel for Function<X, Y, Z, F> {
    type X = X;
    type Y = Y;
    type Z = Z;
    type Out = R;

    #[inline(always)]
    fn element(x: X, y: Y, z: Z) -> R {
        const { assert!(size_of::<F>() == 0) };
        // SAFETY: `F` has no bytes, and this is a copy of the value that `loop_of` was given.
        let function: F = unsafe { std::mem::zeroed() };
        function(x, y, z)
    }
}

fn loop_of<const VECTOR: bool, X: Copy, Y: Copy, Z: Copy, R: Element, F: Fn(X, Y, Z) -> R + Copy>(_: F) -> MapLoop {
    // Rounding to float16 in software has branches.
    if const { VECTOR && !matches!(R::DTYPE, DType::F16) } {
        vector_loop::<Function<X, Y, Z, F>>
    } else {
        scalar_loop::<Function<X, Y, Z, F>>
    }
}

#[inline(always)]
fn with_one_input<X, R>(function: impl Fn(X) -> R + Copy) -> impl Fn(X, (), ()) -> R + Copy {
    #[inline(always)]
    move |x, (), ()| function(x)
}

#[inline(always)]
fn with_two_inputs<X, Y, R>(function: impl Fn(X, Y) -> R + Copy) -> impl Fn(X, Y, ()) -> R + Copy {
    #[inline(always)]
    move |x, y, ()| function(x, y)
}

struct LoopMaker<const VECTOR: bool>;

impl<const VECTOR: bool> Visitor for LoopMaker<VECTOR> {
    type Output = MapLoop;

    fn unary<X: Element, R: Element>(self, function: impl Fn(X) -> R + Copy) -> MapLoop {
        loop_of::<VECTOR, _, _, _, _, _>(with_one_input(function))
    }

    fn binary<X: Element, Y: Element, R: Element>(self, function: impl Fn(X, Y) -> R + Copy) -> MapLoop {
        loop_of::<VECTOR, _, _, _, _, _>(with_two_inputs(function))
    }

    fn ternary<X: Element, Y: Element>(self, function: impl Fn(X, Y, Y) -> Y + Copy) -> MapLoop {
        loop_of::<VECTOR, _, _, _, _, _>(function)
    }

    fn costly_unary<X: Element, R: Element>(self, function: impl Fn(X) -> R + Copy) -> MapLoop {
        LoopMaker::<false>.unary(function)
    }

    fn costly_binary<X: Element, Y: Element, R: Element>(self, function: impl Fn(X, Y) -> R + Copy) -> MapLoop {
        LoopMaker::<false>.binary(function)
    }
}
