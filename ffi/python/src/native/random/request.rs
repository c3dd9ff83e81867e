//! One call of a method: its arguments, and its result.

use ndfuse_core::array::broadcast_shapes;
use ndfuse_core::bytecode::sampling::whole;
use ndfuse_core::bytecode::{Distribution, Draw};
use ndfuse_core::{DType, Dims, Input, Number, Order, Recorder, Runtime, View};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};

use super::checks;
use super::signatures::{Rest, Signature};
use crate::Object;
use crate::arguments::{self, Argument, Call, flag, given, integer, text};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::numpy::make_scalar;
use crate::operand::{Source, runtime_of, value, with_inputs};

/// The most arguments that a method takes.
const MOST_ARGUMENTS: usize = 5;
/// From this many elements, drawing NumPy's numbers ourselves repays moving the generator's state.
const LEAST_EXACT: usize = 12_000;
/// From this many, threads may share them.
const LEAST_SHARED: usize = 1 << 16;

pub struct Request<'a, 'py> {
    py: Python<'py>,
    distribution: Distribution,
    parameters: [Object<'py>; 2],
    shape: Option<Dims<usize>>,
    dtype: Argument<'a, 'py>,
    out: Argument<'a, 'py>,
    /// Whether `high` is among the integers.
    endpoint: bool,
    /// Exponential numbers are asked for by inversion.
    inverts: bool,
}

impl<'a, 'py> Request<'a, 'py> {
    pub fn bind(signature: &Signature, call: Call<'a, 'py>) -> Native<Self> {
        let (py, distribution, mut names) = (call.py, signature.distribution, [""; MOST_ARGUMENTS]);
        let (bound, extents) = match signature.rest {
            Rest::Named(rest) => {
                names.iter_mut().zip(signature.parameters.iter().chain(rest)).for_each(|(name, own)| *name = own);
                require(call.keywords().all(|(name, _)| text(&name).is_ok_and(|name| !name.is_empty())))?;
                (call.bind(names, signature.parameters.len() + rest.len())?, None)
            }
            Rest::Extents => {
                require(call.names.is_none())?;
                let extents = call.positional.iter().map(|extent| usize::try_from(integer(extent)?).or_decline());
                ([None; MOST_ARGUMENTS], Some(extents.collect::<Native<Dims<usize>>>()?))
            }
        };
        let named = |wanted: &str| names.iter().position(|&name| name == wanted).and_then(|at| bound[at]);
        let mut parameters = [0, 1].map(|at| match bound[at].filter(|_| at < signature.parameters.len()) {
            Some(parameter) => parameter.clone(),
            None => PyFloat::new(py, signature.defaults[at]).into_any(),
        });
        if distribution == Distribution::Integers && given(named("high")).is_none() {
            parameters = [PyInt::new(py, 0).into_any(), parameters[0].clone()];
        }
        let method = named("method").map_or(Ok("zig"), text)?;
        require(matches!(method, "zig" | "inv"))?;
        let shape = if extents.is_some() { extents } else { given(named("size")).map(arguments::shape).transpose()? };
        let (dtype, out, endpoint) = (named("dtype"), given(named("out")), flag(named("endpoint"), false)?);
        Ok(Request { py, distribution, parameters, shape, dtype, out, endpoint, inverts: method == "inv" })
    }

    /// How many elements are asked for.
    pub fn size(&self) -> Native<usize> {
        let count = |shape: &[usize]| shape.iter().try_fold(1usize, |count, &extent| count.checked_mul(extent));
        if let Some(shape) = &self.shape {
            return count(shape).or_decline();
        }
        let arrays = self.parameters.iter().filter(|&parameter| value(parameter).is_none()).chain(self.out);
        let arrays = arrays.map(Source::sole).collect::<Native<Vec<_>>>()?;
        count(&broadcast_shapes(arrays.iter().map(|array| array.shape())).or_decline()?).or_decline()
    }

    pub fn runtime(&self) -> Native<&'static Runtime> {
        runtime_of(self.out.into_iter().chain(&self.parameters))
    }

    /// Draws the result. `next_draw` is called only once the arguments have passed every check.
    pub fn fulfil(&self, next_draw: impl FnOnce() -> Native<Draw>) -> Native<Object<'py>> {
        let (distribution, dtype) = (self.distribution, self.element_type()?);
        let runtime = self.runtime()?;
        let out = self.out.map(|out| Source::target(out, runtime)).transpose()?;
        with_inputs(self.parameters.each_ref(), runtime, |parameters| {
            let shape = self.result_shape(parameters, out.as_deref(), dtype)?;
            record(self.py, runtime, |recorder| {
                let (mut parameters, mut highs) = ([parameters[0], parameters[1]], None);
                if distribution == Distribution::Integers {
                    parameters[1] = checks::last_integer(recorder, parameters, dtype, self.endpoint, &mut highs)?;
                } else {
                    checks::require_valid(recorder, distribution, parameters, dtype)?;
                }
                let parameters = &parameters[..distribution.arity()];
                let drawn = recorder.random(distribution, next_draw()?, dtype, &shape, parameters)?;
                match self.out.zip(out.as_deref()) {
                    Some((object, out)) => Ok(recorder.assign(out, (&drawn).into()).map(|()| object.clone())?),
                    None if self.shape.is_none() && drawn.ndim() == 0 => self.scalar(recorder, &drawn),
                    None => Array::owning(self.py, drawn),
                }
            })
        })
    }

    pub fn suits_exact_draw(&self) -> bool {
        let is_large =
            (self.shape.is_some() || self.out.is_some()) && self.size().is_ok_and(|size| size >= LEAST_EXACT);
        is_large && !self.inverts && self.parameters.iter().all(|parameter| value(parameter).is_some())
    }

    /// Draws the very numbers that NumPy's bound `method` would: on the host, or on any device if they are uniform and
    /// the generator `is_seeded`.
    pub fn fulfil_exactly(&self, method: &Object<'py>, signature: &Signature, is_seeded: bool) -> Native<Object<'py>> {
        use Distribution::*;
        let (py, dtype, runtime) = (self.py, self.element_type()?, self.runtime()?);
        let is_on_host = matches!(runtime.device(), "cpu" | "ndarray");
        require(is_on_host || (is_seeded && self.distribution == Uniform))?;
        let threads = if self.size()? < LEAST_SHARED { 1 } else { ndfuse::runtime::settings::threads_in_use()? };
        let given = [value(&self.parameters[0]).or_decline()?, value(&self.parameters[1]).or_decline()?];
        let out = self.out.map(|out| Source::target(out, runtime)).transpose()?;
        require(out.as_ref().is_none_or(|out| out.layout().is_c_contiguous()))?;
        let shape = self.result_shape(&given, out.as_deref(), dtype)?;
        let number = |input: Input<'_>| match input {
            Input::Weak(number) => Ok(number),
            Input::Scalar(scalar) => Ok(scalar.number()),
            Input::Array(_) => None.or_decline(),
        };
        let (parameters, new) = record(py, runtime, |recorder| {
            let [first, second] = [number(given[0])?, number(given[1])?];
            let parameters = if self.distribution == Integers {
                let last = whole(number(checks::last_integer(recorder, given, dtype, self.endpoint, &mut None)?)?);
                let (least, above) = (whole(first), last - whole(first));
                require(dtype.size() >= 4 && least.abs() < 1 << 52 && (1..u32::MAX.into()).contains(&above))?;
                (least as f64, above as f64)
            } else {
                checks::require_valid(recorder, self.distribution, given, dtype).and(require(dtype != DType::F32))?;
                (first.parts().0, second.parts().0)
            };
            Ok((parameters, recorder.empty(dtype, &shape, Order::C).or_decline()?))
        })?;
        // NumPy's own routines gain only from threads. With a parameter of zero they may take no word.
        if matches!(self.distribution, Gamma | Beta | Binomial | Poisson) {
            require(threads > 1 && parameters.0 > 0.0 && parameters.1 > 0.0)?;
        }
        let is_standard = self.distribution == Normal && signature.parameters.is_empty();
        let name = if is_standard { "standard_normal" } else { self.distribution.name() };
        let result = self.out.map_or_else(|| Array::owning(py, new), |out| Ok(out.clone()))?;
        let is_filled = if is_on_host {
            py.import("ndfuse._random._exact")?.call_method1("fill", (method, name, parameters, &result, threads))?
        } else {
            py.import("ndfuse._random._jumps")?.call_method1("fill", (method, parameters, &result))?
        };
        require(is_filled.is_truthy()?).map(|()| result)
    }

    fn element_type(&self) -> Native<DType> {
        let dtype = match self.dtype {
            Some(_) => arguments::dtype(self.dtype)?.or_decline()?,
            None if self.distribution.gives(DType::F64) => DType::F64,
            None => DType::I64,
        };
        self.distribution.gives(dtype).then_some(dtype).or_decline()
    }

    fn result_shape(&self, parameters: &[Input<'_>], out: Option<&View>, dtype: DType) -> Native<Dims<usize>> {
        let arrays = parameters.iter().filter_map(|parameter| match parameter {
            Input::Array(view) => Some(view.shape()),
            _ => None,
        });
        let wanted = self.shape.as_deref().or(out.map(View::shape));
        let shape = broadcast_shapes(arrays.chain(wanted)).or_decline()?;
        require(wanted.is_none_or(|wanted| *wanted == *shape))?;
        if let Some(out) = out {
            let may_be_fortran = self.distribution != Distribution::Gamma;
            require(out.layout().is_c_contiguous() || may_be_fortran && out.layout().is_f_contiguous())?;
            require(out.is_writable() && out.dtype() == dtype && *out.shape() == *shape)?;
        }
        Ok(shape)
    }

    /// A lone number is Python's, except that `integers` gives NumPy's unless its `dtype` is `int` or `bool`.
    fn scalar(&self, recorder: Recorder<'_>, drawn: &View) -> Native<Object<'py>> {
        let (py, element) = (self.py, recorder.read_element(drawn, &[])?);
        let is_pythons = |dtype: &Object<'_>| dtype.is(py.get_type::<PyInt>()) || dtype.is(py.get_type::<PyBool>());
        match element.number() {
            _ if self.distribution == Distribution::Integers && !self.dtype.is_some_and(is_pythons) => {
                make_scalar(py, element)
            }
            Number::Bool(truth) => Ok(PyBool::new(py, truth).to_owned().into_any()),
            Number::Int(whole) => Ok(PyInt::new(py, whole as i64).into_any()),
            number => Ok(PyFloat::new(py, number.parts().0).into_any()),
        }
    }
}
