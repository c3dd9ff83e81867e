//! What the binding must know of the program that calls it. Only the runner can tell, so it installs the answers here.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use ndfuse::config::MachineCode;
use pyo3::prelude::*;

use crate::Object;
use crate::boundary::Native;

/// The runner's side of the functions below, which have the same names.
pub struct Runner {
    pub is_crossing_frame: fn(Python<'_>, bool) -> Native<bool>,
    pub is_called_by_library: fn(Python<'_>) -> Native<bool>,
    pub is_harmless: fn(&Object<'_>) -> Native<bool>,
    pub arm_guards: fn(Python<'_>),
}

static RUNNER: OnceLock<Runner> = OnceLock::new();
static STANDS_FOR_NUMPY: AtomicBool = AtomicBool::new(false);

/// Until this is called, no code has crossings.
pub fn set_runner(runner: Runner, stands_for_numpy: bool) {
    RUNNER.get_or_init(|| runner);
    STANDS_FOR_NUMPY.store(stands_for_numpy, Relaxed);
}

/// Whether the program's `numpy` means ndfuse, as under the runner. After a plain `import ndfuse`, it means NumPy.
#[pyfunction]
#[inline]
pub fn stands_for_numpy() -> bool {
    STANDS_FOR_NUMPY.load(Relaxed)
}

/// Whether the innermost Python code has crossings. With `past_ours`, ndfuse's own does not count.
#[inline]
pub fn is_crossing_frame(py: Python<'_>, past_ours: bool) -> Native<bool> {
    RUNNER.get().map_or(Ok(false), |runner| (runner.is_crossing_frame)(py, past_ours))
}

/// Whether the running function has no crossings, and a library has called it.
pub fn is_called_by_library(py: Python<'_>) -> Native<bool> {
    RUNNER.get().map_or(Ok(false), |runner| (runner.is_called_by_library)(py))
}

/// Whether using the object runs no foreign code, as with a number or one of our arrays.
pub fn is_harmless(object: &Object<'_>) -> Native<bool> {
    RUNNER.get().map_or(Ok(false), |runner| (runner.is_harmless)(object))
}

/// Has every statement with crossings check its operands again.
#[pyfunction]
pub fn arm_guards(py: Python<'_>) {
    if let Some(runner) = RUNNER.get() {
        (runner.arm_guards)(py);
    }
}

const CHOICES: [MachineCode; 3] = [MachineCode::Auto, MachineCode::Off, MachineCode::Always];
static COMPILE_LOOPS: AtomicU8 = AtomicU8::new(0);

/// The setting of this name, which each turn of a loop may ask for.
#[inline]
pub fn compile_loops() -> MachineCode {
    CHOICES[usize::from(COMPILE_LOOPS.load(Relaxed))]
}

pub fn read_setting() -> PyResult<()> {
    let setting = ndfuse::runtime::settings::one::<MachineCode>("compile_loops")
        .map_err(|error| crate::boundary::exception(&error))?;
    COMPILE_LOOPS.store(CHOICES.iter().position(|&choice| choice == setting).unwrap_or(0) as u8, Relaxed);
    Ok(())
}

pub fn add_functions(module: &Bound<'_, PyModule>) -> PyResult<()> {
    read_setting()?;
    module.add_function(wrap_pyfunction!(stands_for_numpy, module)?)?;
    module.add_function(wrap_pyfunction!(arm_guards, module)?)
}
