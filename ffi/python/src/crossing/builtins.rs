//! `compile`, `exec` and `eval` with hooks, through which all source and all modules pass.
//!
//! They add no Python frame, so the originals still find their caller's variables and `__future__` flags.

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::cpython::untraced;
use super::held::finish_held_work;
use crate::Object;
use crate::boundary::without_panic;

struct Hooks {
    /// In the order `compile`, `exec`, `eval`.
    originals: [Py<PyAny>; 3],
    /// Takes the new code, and the arguments and keywords that gave it.
    compiled: Py<PyAny>,
    /// Takes the arguments and whether they are `eval`'s. It gives `None`, or what to run in place of the first with
    /// what to call afterwards.
    running: Py<PyAny>,
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();

fn hooks() -> &'static Hooks {
    HOOKS.get().expect("the hooks are set before the functions are made")
}

/// Compile source into a code object that can be executed by exec() or eval().
#[pyfunction]
#[pyo3(signature = (*arguments, **keywords))]
fn compile<'py>(arguments: &Bound<'py, PyTuple>, keywords: Option<&Bound<'py, PyDict>>) -> PyResult<Object<'py>> {
    without_panic(|| {
        let py = arguments.py();
        let code = hooks().originals[0].bind(py).call(arguments, keywords)?;
        untraced(py, || hooks().compiled.bind(py).call1((&code, arguments, keywords))).map(|_| code)
    })
}

fn run<'py>(
    original: usize,
    arguments: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Object<'py>> {
    without_panic(|| {
        let (py, function) = (arguments.py(), hooks().originals[original].bind(arguments.py()));
        let change: Option<(Object, Object)> =
            untraced(py, || hooks().running.bind(py).call1((arguments, original == 2)))?.extract()?;
        let Some((code, afterwards)) = change else {
            finish_held_work(py)?;
            return function.call(arguments, keywords);
        };
        let result = function
            .call(PyTuple::new(py, Vec::from_iter([code].into_iter().chain(arguments.iter().skip(1))))?, keywords);
        let finished = finish_held_work(py);
        let result = result?;
        finished?;
        if afterwards.is_none() { Ok(result) } else { afterwards.call0().map(|_| result) }
    })
}

/// Execute the given source in the context of globals and locals.
#[pyfunction]
#[pyo3(signature = (*arguments, **keywords))]
fn exec<'py>(arguments: &Bound<'py, PyTuple>, keywords: Option<&Bound<'py, PyDict>>) -> PyResult<Object<'py>> {
    run(1, arguments, keywords)
}

/// Evaluate the given source in the context of globals and locals.
#[pyfunction]
#[pyo3(signature = (*arguments, **keywords))]
fn eval<'py>(arguments: &Bound<'py, PyTuple>, keywords: Option<&Bound<'py, PyDict>>) -> PyResult<Object<'py>> {
    run(2, arguments, keywords)
}

/// Puts the three functions in the place of Python's. It can be done once.
#[pyfunction]
fn hook_builtins(py: Python<'_>, compiled: Py<PyAny>, running: Py<PyAny>) -> PyResult<()> {
    let builtins = py.import("builtins")?;
    let original = |name| builtins.getattr(name).map(Bound::unbind);
    let originals = [original("compile")?, original("exec")?, original("eval")?];
    if HOOKS.set(Hooks { originals, compiled, running }).is_ok() {
        builtins.setattr("compile", wrap_pyfunction!(compile, &builtins)?)?;
        builtins.setattr("exec", wrap_pyfunction!(exec, &builtins)?)?;
        builtins.setattr("eval", wrap_pyfunction!(eval, &builtins)?)?;
    }
    Ok(())
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(hook_builtins, module)?)
}
