//! A call's arguments, and the reading of the kinds that NumPy's functions share.
//!
//! Whatever is unusual or wrong is declined, which leaves NumPy to accept it or to word the error.

use ndfuse_core::{DType, Dims, Input, Number, Runtime};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use pyo3::{PyTypeInfo, ffi};
use smallvec::SmallVec;

use crate::Object;
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::numpy::{dtype_of_descriptor, dtype_of_scalar_type, numpy, read_scalar};
use crate::operand::{Source, own_dtype};

/// Arguments as the vectorcall protocol lays them out.
#[derive(Clone, Copy)]
pub struct Call<'a, 'py> {
    pub py: Python<'py>,
    pub positional: &'a [Object<'py>],
    /// One value for each of the `names`.
    pub values: &'a [Object<'py>],
    pub names: Option<&'a Bound<'py, PyTuple>>,
}

/// An argument that may have been left out.
pub type Argument<'a, 'py> = Option<&'a Object<'py>>;

impl<'a, 'py> Call<'a, 'py> {
    #[inline]
    pub fn positional(py: Python<'py>, positional: &'a [Object<'py>]) -> Self {
        Call { py, positional, values: &[], names: None }
    }

    /// Runs `body` on arguments that came as a tuple and a dictionary.
    pub fn unpack<T>(
        positional: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
        body: impl FnOnce(Call<'_, 'py>) -> Native<T>,
    ) -> Native<T> {
        let py = positional.py();
        let positional: SmallVec<[Object; 4]> = positional.iter().collect();
        let (names, values): (Vec<_>, Vec<_>) = keywords.into_iter().flatten().unzip();
        let names = (!names.is_empty()).then(|| PyTuple::new(py, names)).transpose()?;
        body(Call { py, positional: &positional, values: &values, names: names.as_ref() })
    }

    pub fn keywords(self) -> impl Iterator<Item = (Object<'py>, &'a Object<'py>)> {
        self.names.into_iter().flatten().zip(self.values)
    }

    /// The arguments for these parameters, of which the first `by_position` need no name. One that is named `""` can
    /// be given only by position.
    #[inline]
    pub fn bind<const N: usize>(self, parameters: [&str; N], by_position: usize) -> Native<[Argument<'a, 'py>; N]> {
        require(self.positional.len() <= by_position)?;
        let mut bound = std::array::from_fn(|at| self.positional.get(at));
        if self.names.is_some() {
            self.bind_keywords(&parameters, &mut bound)?;
        }
        Ok(bound)
    }

    fn bind_keywords(self, parameters: &[&str], bound: &mut [Argument<'a, 'py>]) -> Native<()> {
        for (name, value) in self.keywords() {
            let name = text(&name)?;
            let at = parameters.iter().position(|&parameter| parameter == name).or_decline()?;
            require(bound[at].replace(value).is_none())?;
        }
        Ok(())
    }
}

/// The argument, unless it is `None`.
#[inline]
pub fn given<'a, 'py>(argument: Argument<'a, 'py>) -> Argument<'a, 'py> {
    argument.filter(|object| !object.is_none())
}

pub fn text<'a>(object: &'a Object<'_>) -> Native<&'a str> {
    object.cast::<PyString>().or_decline()?.to_str().or_decline()
}

/// The value of a Python `int`, if it fits.
#[inline]
pub fn small_int(object: &Object<'_>) -> Option<i64> {
    if !object.is_exact_instance_of::<PyInt>() {
        return None;
    }
    let mut overflow = 0;
    // SAFETY: the object is an `int`, for which this sets no error.
    let value = unsafe { ffi::PyLong_AsLongLongAndOverflow(object.as_ptr(), &mut overflow) };
    (overflow == 0).then_some(value)
}

/// A Python or NumPy integer, but not a bool.
#[inline]
pub fn integer(object: &Object<'_>) -> Native<isize> {
    if let Some(value) = small_int(object) {
        return value.try_into().or_decline();
    }
    match read_scalar(object).or_decline()?.number() {
        Number::Int(value) => value.try_into().or_decline(),
        _ => Err(Stop::Declined),
    }
}

/// An integer, or a tuple or list of them.
pub fn integers(object: &Object<'_>) -> Native<Dims<isize>> {
    if let Ok(tuple) = object.cast_exact::<PyTuple>() {
        tuple.iter_borrowed().map(|item| integer(&item)).collect()
    } else if let Ok(list) = object.cast_exact::<PyList>() {
        list.iter().map(|item| integer(&item)).collect()
    } else {
        Ok(Dims::from_slice(&[integer(object)?]))
    }
}

#[inline]
pub fn shape(object: &Object<'_>) -> Native<Dims<usize>> {
    if let Some(length) = small_int(object) {
        return Ok(Dims::from_buf_and_len([length.try_into().or_decline()?; 4], 1));
    }
    integers(object)?.into_iter().map(|extent| extent.try_into().or_decline()).collect()
}

#[inline]
pub fn flag(argument: Argument<'_, '_>, default: bool) -> Native<bool> {
    argument.map_or(Ok(default), |object| Ok(object.cast_exact::<PyBool>().or_decline()?.is_true()))
}

/// A `dtype=` argument.
#[inline]
pub fn dtype(argument: Argument<'_, '_>) -> Native<Option<DType>> {
    given(argument).map(named_dtype).transpose()
}

fn named_dtype(object: &Object<'_>) -> Native<DType> {
    let py = object.py();
    if object.as_ptr() == PyFloat::type_object_raw(py).cast() {
        return Ok(DType::F64);
    }
    match dtype_of_scalar_type(object.as_ptr()) {
        Some(dtype) => Ok(dtype),
        None => dtype_of_descriptor(&numpy().dtype.bind(py).call1((object,)).or_decline()?).or_decline(),
    }
}

/// The letter of an `order=` argument.
#[inline]
pub fn order(argument: Argument<'_, '_>, default: u8) -> Native<u8> {
    match given(argument).map(text).transpose()?.map(str::as_bytes) {
        None => Ok(default),
        Some(&[letter @ (b'C' | b'F' | b'A' | b'K')]) => Ok(letter),
        Some(_) => Err(Stop::Declined),
    }
}

/// A `where=` argument, unless it chooses everything.
#[inline]
pub fn mask<'a>(argument: Argument<'a, '_>, runtime: &'static Runtime) -> Native<Option<Source<'a>>> {
    let Some(chosen) = argument.filter(|&chosen| !flag(Some(chosen), false).unwrap_or(false)) else { return Ok(None) };
    let mask = Source::of(chosen, runtime)?;
    require(mask.dtype() == DType::Bool).map(|()| Some(mask))
}

/// A `casting=` rule, from the strictest. With every type in native byte order, `equiv` is the same as `no`.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Casting {
    No,
    Safe,
    SameKind,
    Unsafe,
}

impl Casting {
    pub fn of(argument: Argument<'_, '_>) -> Native<Casting> {
        match argument.map(text).transpose()? {
            Some("no" | "equiv") => Ok(Casting::No),
            Some("safe") => Ok(Casting::Safe),
            Some("same_kind") | None => Ok(Casting::SameKind),
            Some("unsafe") => Ok(Casting::Unsafe),
            Some(_) => Err(Stop::Declined),
        }
    }

    pub fn allows(self, from: DType, to: DType) -> bool {
        match self {
            Casting::No => from == to,
            Casting::Safe => from.promote(to) == to,
            Casting::SameKind => from.casts_same_kind(to),
            Casting::Unsafe => true,
        }
    }

    /// Whether an operand may certainly become this type. A Python number may if it would adapt to it.
    pub fn admits(self, input: Input<'_>, to: DType) -> bool {
        let adapts = matches!(input, Input::Weak(number) if self != Casting::No && number.promote(to) == to);
        adapts || self.allows(own_dtype(input), to)
    }
}

/// A `device=` string is dealt with before a routine is called, so any other value is wrong.
#[inline]
pub fn no_device(argument: Argument<'_, '_>) -> Native<()> {
    require(given(argument).is_none())
}
