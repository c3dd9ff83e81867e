//! Elementwise operations and casts.

use ndfuse_core::{DType, Flags, Op, Result, Signature};
use ndfuse_types::element::{Element, Visitor, visit_cast, visit_op};

use crate::dense::Dense;
use crate::watch;

pub fn cast(values: Dense, to: DType, raised: &mut Flags) -> Result<Dense> {
    let from = values.dtype;
    if from == to {
        return Ok(values);
    }
    let mut out = Dense::zeros(to, values.count())?;
    watch(from.cast_raises(to), raised, || visit_cast(from, to, Apply { out: &mut out, inputs: &[values] }));
    Ok(out)
}

/// The inputs have the signature's types and one length.
pub fn apply(op: Op, signature: &Signature, inputs: &[Dense], raised: &mut Flags) -> Result<Dense> {
    let dtype = op.computes_in(signature);
    let mut out = Dense::zeros(signature.output, inputs[0].count())?;
    watch(op.raises(dtype), raised, || visit_op(op, dtype, Apply { out: &mut out, inputs }))
        .expect("instructions are checked when they are built");
    Ok(out)
}

/// Calls functions through `dyn`, so there is one loop for each set of types, and nothing is ever vectorised.
struct Apply<'a> {
    out: &'a mut Dense,
    inputs: &'a [Dense],
}

impl Apply<'_> {
    #[inline(never)]
    fn one<X: Element, R: Element>(self, function: &dyn Fn(X) -> R) {
        let x = self.inputs[0].elements();
        for (index, out) in self.out.elements_mut().iter_mut().enumerate() {
            *out = function(x[index]);
        }
    }

    #[inline(never)]
    fn two<X: Element, Y: Element, R: Element>(self, function: &dyn Fn(X, Y) -> R) {
        let (x, y) = (self.inputs[0].elements(), self.inputs[1].elements());
        for (index, out) in self.out.elements_mut().iter_mut().enumerate() {
            *out = function(x[index], y[index]);
        }
    }
}

impl Visitor for Apply<'_> {
    type Output = ();

    fn unary<X: Element, R: Element>(self, function: impl Fn(X) -> R + Copy) {
        self.one(&function);
    }

    fn binary<X: Element, Y: Element, R: Element>(self, function: impl Fn(X, Y) -> R + Copy) {
        self.two(&function);
    }

    fn ternary<X: Element, Y: Element>(self, function: impl Fn(X, Y, Y) -> Y + Copy) {
        let (x, y, z) = (self.inputs[0].elements(), self.inputs[1].elements(), self.inputs[2].elements());
        for (index, out) in self.out.elements_mut().iter_mut().enumerate() {
            *out = function(x[index], y[index], z[index]);
        }
    }
}
