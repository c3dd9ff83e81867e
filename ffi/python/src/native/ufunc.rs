//! Ufuncs: those of the operation table, and the few that are composed from it.

mod methods;
mod options;

use ndfuse_core::{DType, Input, Kind, Op, Recorder, View};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

pub use methods::UfuncMethod;
use options::Options;

use super::product;
use crate::Object;
use crate::arguments::{self, Argument, Call, Casting, given};
use crate::array::{Array, map_deferred};
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record;
use crate::numpy::{is_scalar, numpy, with_our_loops};
use crate::operand::{Source, array_or_scalar, own_dtype, runtime_of, value, with_inputs};

#[derive(Clone, Copy)]
pub enum Ufunc {
    Plain(Op),
    /// `floor`, `ceil` or `trunc` as NumPy 2.0 has it, which converts integers to floats.
    RoundsToFloat(Op),
    FloatPower,
    Divmod,
    Modf,
    Frexp,
    Matmul,
}

/// The `out=` arguments of a ufunc.
type Outputs<'a, 'py> = [Argument<'a, 'py>; 2];

impl Ufunc {
    /// Each under NumPy's name. NumPy's other aliases are the same objects as these.
    pub fn all() -> impl Iterator<Item = (&'static str, Ufunc)> {
        let internal = [Op::Copy, Op::Where, Op::ModfFraction, Op::FrexpMantissa, Op::FrexpExponent];
        let plain = Op::ALL.iter().filter(move |op| !internal.contains(op));
        plain.map(|&op| (op.name(), Ufunc::of(op))).chain([
            ("deg2rad", Ufunc::Plain(Op::Radians)),
            ("rad2deg", Ufunc::Plain(Op::Degrees)),
            ("float_power", Ufunc::FloatPower),
            ("divmod", Ufunc::Divmod),
            ("modf", Ufunc::Modf),
            ("frexp", Ufunc::Frexp),
            ("matmul", Ufunc::Matmul),
        ])
    }

    fn of(op: Op) -> Ufunc {
        let converts = matches!(op, Op::Floor | Op::Ceil | Op::Trunc) && numpy().version.starts_with("2.0.");
        if converts { Ufunc::RoundsToFloat(op) } else { Ufunc::Plain(op) }
    }

    /// The number of inputs and of outputs.
    #[inline]
    fn arity(self) -> (usize, usize) {
        match self {
            Ufunc::Plain(op) | Ufunc::RoundsToFloat(op) => (op.arity(), 1),
            Ufunc::FloatPower | Ufunc::Matmul => (2, 1),
            Ufunc::Divmod => (2, 2),
            Ufunc::Modf | Ufunc::Frexp => (1, 2),
        }
    }

    /// A call as Python makes it. `theirs` is NumPy's ufunc.
    #[inline]
    pub fn call<'py>(self, theirs: &Object<'py>, call: Call<'_, 'py>) -> Native<Object<'py>> {
        match (self, call.positional, call.names) {
            (_, [a], None) if is_lone_value(a) => call_on_values(theirs, a, None),
            (_, [a, b], None) if is_lone_value(a) && is_lone_value(b) => call_on_values(theirs, a, Some(b)),
            (Ufunc::Plain(op), [a], None) if op.arity() == 1 => elementwise(op, [a], None, None),
            (Ufunc::Plain(op), [a, b], None) if op.arity() == 2 => elementwise(op, [a, b], None, None),
            _ => self.call_with_options(call),
        }
    }

    fn call_with_options<'py>(self, call: Call<'_, 'py>) -> Native<Object<'py>> {
        let (inputs, outputs) = self.arity();
        let (inputs, positional_outputs) = call.positional.split_at_checked(inputs).or_decline()?;
        let options = Call { positional: &[], ..call };
        let [out, dtype, casting, order, chosen] = options.bind(["out", "dtype", "casting", "order", "where"], 0)?;
        let (dtype, casting, order) = (arguments::dtype(dtype)?, Casting::of(casting)?, arguments::order(order, b'K')?);
        let listed: SmallVec<[Object; 2]> = match out.map(|out| (out, out.cast_exact::<PyTuple>())) {
            None if positional_outputs.len() <= outputs => positional_outputs.iter().cloned().collect(),
            _ if !positional_outputs.is_empty() => return Err(Stop::Declined),
            Some((_, Ok(tuple))) if tuple.len() == outputs => tuple.iter().collect(),
            Some((out, Err(_))) if outputs == 1 => [out.clone()].into_iter().collect(),
            _ => return Err(Stop::Declined),
        };
        require(!listed.is_empty() || !inputs.iter().all(is_lone_value))?;
        let inputs: SmallVec<[&Object; 2]> = inputs.iter().collect();
        let out = [0, 1].map(|at| given(listed.get(at)));
        let options = Options { dtype, out: out[0], chosen, casting, order };
        match (self, &inputs[..]) {
            _ if chosen.is_none() && casting == Casting::SameKind && order == b'K' => self.apply(&inputs, dtype, out),
            (Ufunc::Plain(op), &[a]) => options.apply(op, [a]),
            (Ufunc::Plain(op), &[a, b]) => options.apply(op, [a, b]),
            _ => Err(Stop::Declined),
        }
    }

    /// `dtype` is the type of the result, as in NumPy.
    pub fn apply<'py>(
        self,
        inputs: &[&Object<'py>],
        dtype: Option<DType>,
        out: Outputs<'_, 'py>,
    ) -> Native<Object<'py>> {
        match (self, inputs) {
            (Ufunc::Plain(op), &[a]) => elementwise(op, [a], computing_type(op, dtype)?, out[0]),
            (Ufunc::Plain(op), &[a, b]) => elementwise(op, [a, b], computing_type(op, dtype)?, out[0]),
            (Ufunc::RoundsToFloat(op), &[a]) if dtype.is_none_or(DType::is_inexact) => {
                elementwise(op, [a], dtype.or(Some(Source::sole(a)?.dtype().to_inexact())), out[0])
            }
            (Ufunc::FloatPower, &[a, b]) => float_power(a, b, dtype, out[0]),
            (Ufunc::Matmul, &[a, b]) => product::matmul(a, b, dtype, out[0]),
            (Ufunc::Divmod, &[a, b]) => pair([a, b], out, |recorder, inputs| {
                Ok([recorder.map(Op::FloorDivide, inputs, dtype)?, recorder.map(Op::Remainder, inputs, dtype)?])
            }),
            (Ufunc::Modf, &[a]) => pair([a], out, |recorder, inputs| {
                let fraction = recorder.map(Op::ModfFraction, inputs, dtype)?;
                let whole = recorder.map(Op::Trunc, inputs, Some(fraction.dtype()))?;
                Ok([fraction, whole])
            }),
            (Ufunc::Frexp, &[a]) if dtype.is_none() => pair([a], out, |recorder, inputs| {
                Ok([recorder.map(Op::FrexpMantissa, inputs, None)?, recorder.map(Op::FrexpExponent, inputs, None)?])
            }),
            _ => Err(Stop::Declined),
        }
    }
}

#[inline]
fn is_lone_value(object: &Object<'_>) -> bool {
    Array::of(object).is_none() && (value(object).is_some() || is_scalar(object))
}

/// There is nothing to fuse in scalars alone, nor anything to convert on the way to NumPy and back.
#[inline]
fn call_on_values<'py>(ufunc: &Object<'py>, first: &Object<'py>, second: Argument<'_, 'py>) -> Native<Object<'py>> {
    let end = std::ptr::null_mut::<ffi::PyObject>();
    // SAFETY: the arguments are live objects, and the list of them ends at the first null.
    with_our_loops(|| unsafe {
        let result =
            ffi::PyObject_CallFunctionObjArgs(ufunc.as_ptr(), first.as_ptr(), second.map_or(end, Bound::as_ptr), end);
        Ok(Bound::from_owned_ptr_or_err(ufunc.py(), result)?)
    })
}

/// The type to compute in so that the result has the type asked for.
fn computing_type(op: Op, result: Option<DType>) -> Native<Option<DType>> {
    let Some(result) = result else { return Ok(None) };
    if op.signature(DType::F64).is_some_and(|signature| signature.output == DType::Bool) {
        // A test gives bool whatever it computes in.
        return require(result == DType::Bool).map(|()| None);
    }
    // These two have operands of another type than their result's.
    require(!matches!(op, Op::BitwiseCount | Op::Ldexp))?;
    require(op.signature(result).is_some_and(|signature| signature.output == result))?;
    Ok(Some(result))
}

/// One operation of the table, computed in `dtype` if there is one. The result is `out` if there is one.
#[inline]
pub fn elementwise<'py, const N: usize>(
    op: Op,
    inputs: [&Object<'py>; N],
    dtype: Option<DType>,
    out: Argument<'_, 'py>,
) -> Native<Object<'py>> {
    if inputs.iter().any(|input| Array::of(input).is_some_and(Array::is_deferred)) && dtype.is_none() {
        match map_deferred(op, &inputs, out) {
            Err(Stop::Declined) => {}
            settled => return settled,
        }
    }
    let (py, runtime) = (inputs[0].py(), runtime_of(inputs.into_iter().chain(out))?);
    with_inputs(inputs, runtime, |inputs| {
        record(py, runtime, |recorder| match out {
            None => array_or_scalar(py, recorder, recorder.map(op, inputs, dtype)?),
            Some(out) => {
                recorder.map_into(op, inputs, dtype, &*Source::target(out, runtime)?)?;
                Ok(out.clone())
            }
        })
    })
}

fn float_power<'py>(
    a: &Object<'py>,
    b: &Object<'py>,
    dtype: Option<DType>,
    out: Argument<'_, 'py>,
) -> Native<Object<'py>> {
    let is_complex = |input: &Input<'_>| own_dtype(*input).kind() == Kind::Complex;
    let any_complex = with_inputs([a, b], runtime_of([a, b])?, |inputs| Ok(inputs.iter().any(is_complex)))?;
    let widest = if any_complex { DType::C128 } else { DType::F64 };
    require(dtype.is_none_or(|dtype| dtype == widest))?;
    elementwise(Op::Power, [a, b], Some(widest), out)
}

/// A ufunc with two results. Both are computed, and both outputs checked, before either is written.
fn pair<'py, const N: usize>(
    inputs: [&Object<'py>; N],
    out: Outputs<'_, 'py>,
    compute: impl FnOnce(Recorder<'_>, &[Input<'_>]) -> Native<[View; 2]>,
) -> Native<Object<'py>> {
    let (py, runtime) = (inputs[0].py(), runtime_of(inputs.into_iter().chain(out.into_iter().flatten()))?);
    record(py, runtime, |recorder| {
        let results = with_inputs(inputs, runtime, |inputs| compute(recorder, inputs))?;
        let [first, second] = [0, 1].map(|at| Destination::check(out[at], &results[at]));
        let ([a, b], first, second) = (results, first?, second?);
        Ok(PyTuple::new(py, [first.deliver(py, recorder, a)?, second.deliver(py, recorder, b)?])?.into_any())
    })
}

/// Where a result goes that has been computed as a new array: to `out`, or to the caller.
pub(super) struct Destination<'a, 'py>(Option<(&'a Object<'py>, Source<'a>)>);

impl<'a, 'py> Destination<'a, 'py> {
    /// Declines an `out` that cannot simply take the result, under `same_kind` casting.
    #[inline]
    pub fn check(out: Argument<'a, 'py>, result: &View) -> Native<Self> {
        let Some(out) = given(out) else { return Ok(Destination(None)) };
        let target = Source::target(out, result.runtime())?;
        require(
            target.is_writable() && target.shape() == result.shape() && result.dtype().casts_same_kind(target.dtype()),
        )?;
        Ok(Destination(Some((out, target))))
    }

    #[inline]
    pub fn deliver(self, py: Python<'py>, recorder: Recorder<'_>, result: View) -> Native<Object<'py>> {
        let Some((out, target)) = self.0 else { return array_or_scalar(py, recorder, result) };
        recorder.assign(&target, Input::Array(&result))?;
        Ok(out.clone())
    }
}

/// `a.conj()`, which unlike the ufunc leaves a real array as it is.
pub fn conjugate_method<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let array = call.bind([""], 1)?[0].or_decline()?;
    let is_complex = Array::of(array).or_decline()?.dtype().kind() == Kind::Complex;
    if is_complex { elementwise(Op::Conjugate, [array], None, None) } else { Ok(array.clone()) }
}
