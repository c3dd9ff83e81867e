//! The methods of ufuncs.

use ndfuse_core::{DType, Dims, Index, Op};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::Ufunc;
use crate::Object;
use crate::arguments::{self, Argument, Call};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::native::indexing::update_at;
use crate::native::reduce::{Reduction, scan};
use crate::operand::{Source, runtime_of};

#[derive(Clone, Copy)]
pub enum UfuncMethod {
    Reduce,
    Accumulate,
    Outer,
    At,
}

impl UfuncMethod {
    pub fn named(name: &str) -> Option<UfuncMethod> {
        match name {
            "reduce" => Some(UfuncMethod::Reduce),
            "accumulate" => Some(UfuncMethod::Accumulate),
            "outer" => Some(UfuncMethod::Outer),
            "at" => Some(UfuncMethod::At),
            _ => None,
        }
    }

    pub fn call<'py>(self, ufunc: Ufunc, call: Call<'_, 'py>) -> Native<Object<'py>> {
        let first_axis = || 0u8.into_pyobject(call.py).map(Bound::into_any).or_decline();
        match (self, ufunc) {
            (UfuncMethod::Reduce, Ufunc::Plain(op)) => {
                let [a, axis, dtype, out, keepdims, initial, chosen] =
                    call.bind(["array", "axis", "dtype", "out", "keepdims", "initial", "where"], 7)?;
                let (op, out, zero) = (folding(op, a, dtype, out)?, sole_output(out, call)?, first_axis()?);
                Reduction { a, axis: axis.or(Some(&zero)), dtype, out: out.as_ref(), keepdims, initial, chosen }.by(op)
            }
            (UfuncMethod::Accumulate, Ufunc::Plain(op)) => {
                let [a, axis, dtype, out] = call.bind(["array", "axis", "dtype", "out"], 4)?;
                require(axis.is_none_or(|axis| !axis.is_none()))?;
                let (op, out, zero) = (folding(op, a, dtype, out)?, sole_output(out, call)?, first_axis()?);
                scan(op, [a, axis.or(Some(&zero)), dtype, out.as_ref()])
            }
            (UfuncMethod::At, Ufunc::Plain(op @ (Op::Add | Op::Subtract))) => {
                let ([a, key, operand], None) = (call.positional, call.names) else { return Err(Stop::Declined) };
                update_at(op, a, key, operand).map(|()| call.py.None().into_bound(call.py))
            }
            (UfuncMethod::Outer, _) if ufunc.arity().0 == 2 && !matches!(ufunc, Ufunc::Matmul) => outer(ufunc, call),
            _ => Err(Stop::Declined),
        }
    }
}

/// The operation that folds as this ufunc does.
fn folding(op: Op, a: Argument<'_, '_>, dtype: Argument<'_, '_>, out: Argument<'_, '_>) -> Native<Op> {
    let logical = match op {
        Op::BitwiseAnd => Op::LogicalAnd,
        Op::BitwiseOr => Op::LogicalOr,
        _ => return require(op.is_associative()).map(|()| op),
    };
    let is_bool = a.and_then(Array::of).is_some_and(|a| a.dtype() == DType::Bool);
    require(is_bool && arguments::dtype(dtype)?.is_none() && out.is_none()).map(|()| logical)
}

/// An `out=` argument, which may be wrapped in a tuple if it is given by name.
fn sole_output<'py>(out: Argument<'_, 'py>, call: Call<'_, 'py>) -> Native<Option<Object<'py>>> {
    match out.map(|out| out.cast_exact::<PyTuple>()) {
        Some(Ok(tuple)) => {
            require(tuple.len() == 1 && call.positional.len() < 4).and_then(|()| Ok(Some(tuple.get_item(0)?)))
        }
        _ => Ok(out.cloned()),
    }
}

fn outer<'py>(ufunc: Ufunc, call: Call<'_, 'py>) -> Native<Object<'py>> {
    let [a, b] = call.positional else { return Err(Stop::Declined) };
    let runtime = runtime_of([a, b])?;
    let (left, right) = (Source::of(a, runtime)?, Source::of(b, runtime)?);
    let widening: Dims<Index> =
        [Index::Ellipsis].into_iter().chain(std::iter::repeat_n(Index::NewAxis, right.ndim())).collect();
    let operands =
        [Array::owning(call.py, left.slice(&widening).or_decline()?)?, Array::owning(call.py, right.clone())?];
    ufunc.call_with_options(Call { positional: &operands, ..call })
}
