//! The methods of NumPy's generators that can draw on the device.
//!
//! Whether a generator may do so, and with which key, is for its source in `ndfuse._random` to say.

mod checks;
mod exact;
mod request;
mod signatures;

use ndfuse_core::bytecode::Draw;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyString, PyTuple};

use super::Registry;
use crate::arguments::Call;
use crate::boundary::{Native, OrDecline, Stop, require, unless_declined, without_panic};
use crate::fallback::{self, Role};
use crate::{Object, exchange};
use request::Request;
use signatures::Signature;

/// NumPy draws fewer elements than this sooner than a device could be asked.
const LEAST_ELEMENTS: usize = 4000;

/// One method of one generator.
#[pyclass(frozen, module = "ndfuse._native")]
struct Sampler {
    signature: &'static Signature,
    /// NumPy's bound method.
    target: Py<PyAny>,
    bit_generator: Py<PyAny>,
    source: Py<PyAny>,
    /// The generator promises its own numbers at every size.
    takes_all: bool,
}

#[pymethods]
impl Sampler {
    #[new]
    fn new(name: &str, target: Py<PyAny>, bit_generator: Py<PyAny>, source: Object<'_>) -> PyResult<Sampler> {
        let signature = signatures::ALL.iter().find(|signature| signature.name == name);
        let signature = signature.ok_or_else(|| PyValueError::new_err(format!("'{name}' is not drawn natively")))?;
        let takes_all = source.getattr("takes_all")?.is_truthy()?;
        Ok(Sampler { signature, target, bit_generator, source: source.unbind(), takes_all })
    }

    #[pyo3(signature = (*positional, **keywords))]
    fn __call__<'py>(
        &self,
        positional: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let py = positional.py();
        if keywords.is_none() && !self.takes_all && self.is_scalar(positional) {
            return self.target.bind(py).call1(positional);
        }
        let result = without_panic(|| Ok(Call::unpack(positional, keywords, |call| self.call(call))?));
        exchange::release_foreign_memory(py);
        result
    }

    #[getter]
    fn __wrapped__(&self, py: Python<'_>) -> Py<PyAny> {
        self.target.clone_ref(py)
    }

    /// Whatever it lacks it takes from NumPy's method, so that `help` and `inspect` see that one.
    fn __getattribute__<'py>(this: &Bound<'py, Self>, name: &Bound<'py, PyString>) -> PyResult<Object<'py>> {
        let py = this.py();
        match name.to_str()? {
            "__wrapped__" | "__class__" | "__call__" | "__reduce__" | "__reduce_ex__" => {
                py.get_type::<PyAny>().call_method1("__getattribute__", (this, name))
            }
            "__module__" => Ok(intern!(py, "ndfuse.random").clone().into_any()),
            _ => this.get().target.bind(py).getattr(name),
        }
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        py.import("ndfuse._random._generators")?.call_method1("reduce_method", (&self.source, &self.target))
    }

    fn __repr__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        self.target.bind(py).repr()
    }
}

impl Sampler {
    /// Whether these arguments ask for one number. Loops do so often, and should pay nothing for our being here.
    #[inline]
    fn is_scalar(&self, positional: &Bound<'_, PyTuple>) -> bool {
        let is_number =
            |item: &Object<'_>| item.is_exact_instance_of::<PyFloat>() || item.is_exact_instance_of::<PyInt>();
        positional.len() <= self.signature.parameters.len() && positional.iter_borrowed().all(|item| is_number(&item))
    }

    fn call<'py>(&self, call: Call<'_, 'py>) -> Native<Object<'py>> {
        let (py, source) = (call.py, self.source.bind(call.py));
        let in_numpy = |role| fallback::call(self.target.bind(py), role, call);
        let natively = || {
            let request = Request::bind(self.signature, call)?;
            let is_seeded = source.getattr(intern!(py, "is_numpys"))?.is_truthy()?;
            if !self.takes_all && request.suits_exact_draw() {
                match request.fulfil_exactly(self.target.bind(py), self.signature, is_seeded) {
                    Err(Stop::Declined) => {}
                    drawn => return drawn,
                }
            }
            require(!is_seeded)?;
            let is_small = !self.takes_all && request.size()? < LEAST_ELEMENTS;
            // On the host all the numbers are NumPy's, so that the generator's entropy replays the run.
            if is_small || !self.takes_all && matches!(request.runtime()?.device(), "cpu" | "ndarray") {
                // An unseeded generator is meant to draw so, and it is no fallback.
                require(!source.getattr(intern!(py, "seems_seeded"))?.is_truthy()?)?;
                return in_numpy(if is_small { Role::Converts } else { Role::Library });
            }
            request.fulfil(|| {
                let next = source.call_method1(intern!(py, "next_draw"), (&self.bit_generator,))?;
                next.extract::<Option<(u64, u64)>>()?.map(|(key, call)| Draw { key, call }).or_decline()
            })
        };
        unless_declined(natively(), || in_numpy(Role::Computes))
    }
}

pub fn install(registry: &Registry<'_, '_>) -> PyResult<()> {
    registry.module.add_class::<Sampler>()?;
    exact::install(registry.module)?;
    registry.module.add("SAMPLERS", signatures::ALL.iter().map(|signature| signature.name).collect::<Vec<_>>())
}
