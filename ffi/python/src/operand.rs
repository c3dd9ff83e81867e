//! Python objects as the operands of native operations, and results as Python objects.

use std::cell::Ref;

use ndfuse_core::{DType, Input, Kind, Number, Recorder, Runtime, Scalar, View};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyTuple};

use crate::arguments::small_int;
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop};
use crate::numpy::{NumpyArray, descriptor, make_scalar, numpy, read_scalar};
use crate::object::reference_count;
use crate::{Object, device, exchange};

/// An array operand.
pub enum Source<'a> {
    Ours(Ref<'a, View>),
    /// A NumPy array or a list, for the length of one call.
    Visiting(Box<View>),
}

impl<'a> Source<'a> {
    #[inline]
    pub fn of(object: &'a Object<'_>, runtime: &'static Runtime) -> Native<Source<'a>> {
        match Array::of(object) {
            Some(array) => Ok(Source::Ours(array.settled()?)),
            None => Source::visiting(object, runtime, None),
        }
    }

    /// The one array that a call works on.
    #[inline]
    pub fn sole(object: &'a Object<'_>) -> Native<Source<'a>> {
        match Array::of(object) {
            Some(array) => Ok(Source::Ours(array.settled()?)),
            None => Source::visiting(object, device::current()?, None),
        }
    }

    /// An array to be written.
    #[inline]
    pub fn target(object: &'a Object<'_>, runtime: &'static Runtime) -> Native<Source<'a>> {
        if is_sequence(object) { Err(Stop::Declined) } else { Source::of(object, runtime) }
    }

    /// A NumPy array as it is, or a list or tuple converted to `dtype` or else NumPy's choice.
    pub fn visiting(object: &Object<'_>, runtime: &'static Runtime, dtype: Option<DType>) -> Native<Source<'a>> {
        let (py, converted);
        let array = if is_sequence(object) {
            py = object.py();
            crate::held::finish_held_work(py)?;
            let dtype = dtype.map(|dtype| descriptor(py, dtype));
            converted = numpy().asarray.bind(py).call1((object, dtype)).or_decline()?;
            NumpyArray::of(&converted).or_decline()?
        } else {
            NumpyArray::of(object).or_decline()?
        };
        let view = if is_sequence(object) && array.is_unshared(1) {
            // SAFETY: the only other reference to the new array ends with this function.
            unsafe { exchange::adopt(array, runtime) }
        } else {
            exchange::share(array, runtime)
        };
        Ok(Source::Visiting(Box::new(view?)))
    }
}

impl std::ops::Deref for Source<'_> {
    type Target = View;

    #[inline]
    fn deref(&self) -> &View {
        match self {
            Source::Ours(view) => view,
            Source::Visiting(view) => view,
        }
    }
}

/// Tells the planner if the object is an array that nothing but the present call holds, with this many references.
#[inline]
pub fn note_temporary(object: &Object<'_>, references: isize) {
    if reference_count(object) == references
        && let Some(array) = Array::of(object).filter(|array| !array.is_deferred() && array.is_only_handle(object.py()))
    {
        array.view().expect_drop();
    }
}

pub fn is_sequence(object: &Object<'_>) -> bool {
    object.is_exact_instance_of::<PyList>() || object.is_exact_instance_of::<PyTuple>()
}

/// Runs `body` on the objects as the inputs of an elementwise operation.
#[inline(always)]
pub fn with_inputs<T, const N: usize>(
    objects: [&Object<'_>; N],
    runtime: &'static Runtime,
    body: impl FnOnce(&[Input<'_>]) -> Native<T>,
) -> Native<T> {
    // Both are filled in place: moving an input through a `Result` costs as much as adding a hundred elements.
    let mut sources: [Option<Source>; N] = [const { None }; N];
    let mut inputs = [Input::Weak(Number::Bool(false)); N];
    for ((object, source), input) in objects.into_iter().zip(&mut sources).zip(&mut inputs) {
        if let Some(array) = Array::of(object) {
            *input = Input::Array(source.insert(Source::Ours(array.settled()?)));
        } else if let Ok(float) = object.cast_exact::<PyFloat>() {
            *input = Input::Weak(Number::Float(float.value()));
        } else if let Some(value) = value(object).or_else(|| lone_element(object)) {
            *input = value;
        } else {
            *input = Input::Array(source.insert(Source::visiting(object, runtime, None)?));
        }
    }
    body(&inputs)
}

/// The element of a 0-d NumPy array. NumPy passes scalars to `__array_ufunc__` as such, and sharing one's memory would
/// make the operation run at once.
fn lone_element(object: &Object<'_>) -> Option<Input<'static>> {
    let array = NumpyArray::of(object)?;
    // Pending work may write the element, and then it is shared as any other array is.
    let layout = array.layout().filter(|layout| layout.ndim() == 0 && !crate::held::has_held_work())?;
    // SAFETY: a 0-d array has one element, at its data pointer.
    Some(Input::Scalar(unsafe { Scalar::read(layout.dtype, array.data()) }))
}

/// A Python number, which is weak, or a NumPy scalar.
#[inline(always)]
pub fn value(object: &Object<'_>) -> Option<Input<'static>> {
    let number = if let Ok(float) = object.cast_exact::<PyFloat>() {
        Number::Float(float.value())
    } else if let Some(small) = small_int(object) {
        Number::Int(small.into())
    } else if let Some(scalar) = read_scalar(object) {
        return Some(Input::Scalar(scalar));
    } else {
        rarer_number(object)?
    };
    Some(Input::Weak(number))
}

fn rarer_number(object: &Object<'_>) -> Option<Number> {
    if let Ok(truth) = object.cast_exact::<PyBool>() {
        Some(Number::Bool(truth.is_true()))
    } else if let Ok(complex) = object.cast_exact::<PyComplex>() {
        Some(Number::Complex(complex.real(), complex.imag()))
    } else if object.is_exact_instance_of::<PyInt>() {
        object.extract().ok().map(Number::Int)
    } else {
        None
    }
}

/// The type that an operand has on its own.
pub fn own_dtype(input: Input<'_>) -> DType {
    match input {
        Input::Array(view) => view.dtype(),
        Input::Scalar(scalar) => scalar.dtype(),
        Input::Weak(number) => number.default_dtype(),
    }
}

/// A value as an element of `dtype`. What does not fit is declined: NumPy wraps, warns or raises, case by case.
#[inline(always)]
pub fn element(value: Input<'_>, dtype: DType) -> Native<Scalar> {
    let number = match value {
        Input::Scalar(scalar) if scalar.dtype() == dtype => return Ok(scalar),
        Input::Weak(number @ Number::Float(_)) if dtype == DType::F64 => return Ok(Scalar::new(DType::F64, number)),
        Input::Scalar(scalar) => scalar.number(),
        Input::Weak(number) => number,
        Input::Array(_) => return Err(Stop::Declined),
    };
    let (scalar, (re, im)) = (Scalar::new(dtype, number), number.parts());
    let fits = match (number, dtype.integer_range()) {
        (Number::Complex(..), _) if dtype.kind() != Kind::Complex => false,
        (Number::Int(whole), Some((low, high))) => (low..=high).contains(&whole),
        (_, Some((low, high))) => re.is_finite() && (low..=high).contains(&(re as i128)),
        (Number::Int(whole), None) if dtype == DType::Bool => i64::try_from(whole).is_ok(),
        _ if dtype == DType::Bool || dtype.real() == DType::F64 => true,
        // This would round twice.
        (Number::Int(whole), None) if whole.unsigned_abs() > 1 << f64::MANTISSA_DIGITS => false,
        _ => {
            let rounded = scalar.number().parts();
            rounded.0.is_finite() == re.is_finite() && rounded.1.is_finite() == im.is_finite()
        }
    };
    fits.then_some(scalar).or_decline()
}

/// Whether a cast would drop imaginary parts, of which NumPy warns.
pub fn discards_imaginary(from: DType, to: DType) -> bool {
    from.kind() == Kind::Complex && !matches!(to.kind(), Kind::Complex | Kind::Bool)
}

/// The runtime of the first of our arrays among these, or else the current one.
#[inline(always)]
pub fn runtime_of<'a, 'py: 'a>(objects: impl IntoIterator<Item = &'a Object<'py>>) -> Native<&'static Runtime> {
    match objects.into_iter().find_map(Array::of) {
        Some(array) => Ok(array.runtime()),
        None => Ok(device::current()?),
    }
}

/// A new array, or a NumPy scalar if it has no axes.
#[inline(always)]
pub fn array_or_scalar<'py>(py: Python<'py>, recorder: Recorder<'_>, result: View) -> Native<Object<'py>> {
    if result.ndim() == 0 { make_scalar(py, recorder.read_element(&result, &[])?) } else { Array::owning(py, result) }
}
