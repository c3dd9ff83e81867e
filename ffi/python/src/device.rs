//! Which device new arrays are made on, and the functions that concern a whole device.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::ThreadId;

use ndfuse_core::{Error, Runtime, View};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::array::Array;
use crate::boundary::{Native, exception, without_panic};
use crate::caller::record;
use crate::{Object, exchange, fallback};

/// Numbers the choices of a device, so that the latest wins.
static CHOICES: AtomicU64 = AtomicU64::new(1);

/// The process's device, unless that is left to the settings, with the number of that choice.
fn default() -> MutexGuard<'static, (Option<&'static Runtime>, u64)> {
    static DEFAULT: Mutex<(Option<&Runtime>, u64)> = Mutex::new((None, 0));
    DEFAULT.lock().unwrap_or_else(PoisonError::into_inner)
}

thread_local! {
    /// The device of this thread's innermost `with` block.
    static BLOCK: Cell<Option<&'static Runtime>> = const { Cell::new(None) };
    /// The device of this thread's last call of `use`, until that proves to open a block or not.
    static UNDECIDED: Cell<Option<(&'static Runtime, u64)>> = const { Cell::new(None) };
}

/// The runtime for new arrays.
pub fn current() -> PyResult<&'static Runtime> {
    if let Some(runtime) = UNDECIDED.get().map(|(runtime, _)| runtime).or(BLOCK.get()) {
        return Ok(runtime);
    }
    if let (Some(runtime), _) = *default() {
        return Ok(runtime);
    }
    let runtime = open(ndfuse::runtime::from_environment)?;
    Ok(*default().0.get_or_insert(runtime))
}

/// The device that `use` or the first operation has chosen for the process.
pub fn chosen() -> Option<&'static Runtime> {
    UNDECIDED.get().map(|(runtime, _)| runtime).or(default().0)
}

/// Whether this thread's device is `ndarray`. It opens none.
pub fn is_reference() -> bool {
    let runtime = UNDECIDED.get().map(|(runtime, _)| runtime).or(BLOCK.get()).or_else(|| default().0);
    runtime.is_some_and(|runtime| runtime.device() == "ndarray")
}

/// Leaves the process's device to the settings again.
pub fn follow_settings() {
    UNDECIDED.set(None);
    *default() = (None, CHOICES.fetch_add(1, Relaxed));
}

/// Lets devices find their libraries in wheels anywhere on Python's path.
pub fn search_python_path(py: Python<'_>) -> PyResult<()> {
    let folders = py.import("sys")?.getattr("path")?.try_iter()?;
    // The empty entry is the working folder, from which no library should be loaded.
    let absolute = folders.filter_map(|folder| folder.ok()?.extract::<PathBuf>().ok()).filter(|f| f.is_absolute());
    absolute.for_each(ndfuse::runtime::add_package_folder);
    Ok(())
}

fn open(open: impl FnOnce() -> Result<&'static Runtime, Error>) -> PyResult<&'static Runtime> {
    Python::attach(|py| {
        search_python_path(py)?;
        without_panic(|| {
            open().map_err(|error| match error {
                Error::Device(message) => PyValueError::new_err(message),
                other => exception(&other),
            })
        })
    })
}

/// Runs `make` with the named device as this thread's, and moves the array that it gives there if need be.
pub fn make_on<'py>(device: &Object<'py>, make: impl FnOnce() -> Native<Object<'py>>) -> Native<Object<'py>> {
    let name: String = device.extract()?;
    let runtime = open(|| ndfuse::runtime::open(&name))?;
    let outer = (UNDECIDED.take(), BLOCK.replace(Some(runtime)));
    let made = make();
    UNDECIDED.set(outer.0);
    BLOCK.set(outer.1);
    let made = made?;
    let elsewhere = Array::of(&made).map(|array| array.view().clone()).filter(|v| !std::ptr::eq(v.runtime(), runtime));
    match elsewhere {
        Some(view) => Array::owning(made.py(), record(made.py(), runtime, |recorder| Ok(recorder.import(&view)?))?),
        None => Ok(made),
    }
}

#[pyfunction]
fn to_device<'py>(array: Object<'py>, device: &Object<'py>) -> PyResult<Object<'py>> {
    without_panic(|| Ok(make_on(device, || Ok(array))?))
}

/// The result of `use`. Its own thread changes device at once. The others follow when it is dropped without having
/// opened a block, so that they never see a block's device, even between the call and `__enter__`.
#[pyclass(module = "ndfuse._native")]
struct DeviceChoice {
    runtime: &'static Runtime,
    number: u64,
    thread: ThreadId,
    entered: bool,
    outer_blocks: Vec<Option<&'static Runtime>>,
}

impl DeviceChoice {
    /// Withdraws this choice if it is the thread's undecided one, and says whether it was.
    fn decide(&self) -> bool {
        let undecided = UNDECIDED.get().is_some_and(|(_, number)| number == self.number);
        if undecided {
            UNDECIDED.set(None);
        }
        undecided
    }
}

#[pymethods]
impl DeviceChoice {
    fn __enter__(&mut self) {
        self.decide();
        self.entered = true;
        self.thread = std::thread::current().id();
        self.outer_blocks.push(BLOCK.replace(Some(self.runtime)));
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&mut self, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        match self.outer_blocks.pop().filter(|_| self.thread == std::thread::current().id()) {
            Some(outer) => BLOCK.set(outer),
            None => return Err(PyRuntimeError::new_err("this thread has not entered the device's block")),
        }
        Ok(())
    }

    fn __repr__(&self) -> String {
        format!("ndfuse.use('{}')", self.runtime.device())
    }
}

impl Drop for DeviceChoice {
    fn drop(&mut self) {
        if self.entered {
            return;
        }
        let latest = self.decide();
        if BLOCK.get().is_some() && latest {
            BLOCK.set(Some(self.runtime));
        } else if default().1 < self.number {
            *default() = (Some(self.runtime), self.number);
        }
    }
}

/// Make new arrays on `device`: in the whole process as a call, or in this thread alone as a `with` block.
///
/// A call inside a block lasts until the block ends. Arrays stay on the device that they were made on, until
/// `to_device` copies one, or `ndfuse.asarray` brings it to the current device.
#[pyfunction(name = "use")]
fn use_device(device: &str) -> PyResult<DeviceChoice> {
    let runtime = open(|| ndfuse::runtime::open(device))?;
    let (number, thread) = (CHOICES.fetch_add(1, Relaxed), std::thread::current().id());
    // An earlier call whose result is still held, as by a prompt's `_`, opened no block.
    if let Some((earlier, its_number)) = UNDECIDED.replace(Some((runtime, number))) {
        *default() = (Some(earlier), its_number);
    }
    Ok(DeviceChoice { runtime, number, thread, entered: false, outer_blocks: Vec::new() })
}

/// List the device strings that this machine accepts.
#[pyfunction]
fn devices() -> PyResult<Vec<String>> {
    without_panic(|| Ok(ndfuse::devices()))
}

/// Compute every result that is still pending, on every device, and wait for them.
#[pyfunction]
pub fn flush(py: Python<'_>) -> PyResult<()> {
    without_panic(|| {
        crate::array::compact_all_but(py, 0)?;
        let runtimes = ndfuse::runtime::opened().into_iter();
        let outcomes: Vec<_> = runtimes.map(|runtime| record(py, runtime, |recorder| Ok(recorder.flush()?))).collect();
        exchange::release_foreign_memory(py);
        Ok(outcomes.into_iter().collect::<Result<(), _>>()?)
    })
}

/// Evaluates each pending operation that has not been, so that its warnings are given.
#[pyfunction]
fn evaluate(py: Python<'_>) -> PyResult<()> {
    without_panic(|| {
        let mut runtimes = ndfuse::runtime::opened().into_iter();
        Ok(runtimes.try_for_each(|runtime| record(py, runtime, |recorder| Ok(recorder.evaluate()?)))?)
    })
}

/// Waits for each device's running work. One that has failed, or that a fork has left behind, has none.
#[pyfunction]
fn wait_for_devices(py: Python<'_>) -> PyResult<()> {
    without_panic(|| {
        for runtime in ndfuse::runtime::opened() {
            _ = record(py, runtime, |recorder| Ok(recorder.wait_for_device()?));
        }
        Ok(())
    })
}

static HAS_DROPPED_LARGE_ARRAY: AtomicBool = AtomicBool::new(false);

/// Notes that the program has let go of an array, which the queue may still hold.
#[inline]
pub fn note_dropped(view: &View) {
    const LARGE_BYTES: usize = 16 << 20;
    if view.size() * view.dtype().size() >= LARGE_BYTES {
        HAS_DROPPED_LARGE_ARRAY.store(true, Relaxed);
    }
}

/// Frees the dropped arrays that queues hold, before other code allocates. Otherwise `load(file).mean(0)` in a loop
/// would have two files in memory.
#[inline]
pub fn release_inputs(py: Python<'_>) -> Native<()> {
    if !HAS_DROPPED_LARGE_ARRAY.load(Relaxed) {
        return Ok(());
    }
    HAS_DROPPED_LARGE_ARRAY.store(false, Relaxed);
    for runtime in ndfuse::runtime::opened() {
        record(py, runtime, |recorder| Ok(recorder.release_inputs()?))?;
    }
    exchange::release_foreign_memory(py);
    Ok(())
}

/// Count what the current device has done. `fallbacks` includes the calls that NumPy computed, on any device.
#[pyfunction]
fn stats(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    without_panic(|| {
        let runtime = current()?;
        let (stats, counts) = (py.detach(|| runtime.stats()), PyDict::new(py));
        counts.set_item("device", runtime.device())?;
        for (name, count) in [
            ("kernels", stats.kernels),
            ("eager_kernels", stats.eager_kernels),
            ("machine_code_kernels", stats.machine_code_kernels),
            ("compilations", stats.compilations),
            ("allocations", stats.allocations),
            ("fallbacks", stats.fallbacks + fallback::count()),
            ("library_calls", fallback::library_calls()),
            ("transfers", stats.transfers),
            ("used_bytes", stats.used_bytes as u64),
            ("peak_bytes", stats.peak_bytes as u64),
        ] {
            counts.set_item(name, count)?;
        }
        Ok(counts)
    })
}

pub fn add_functions(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<DeviceChoice>()?;
    module.add_function(wrap_pyfunction!(use_device, module)?)?;
    module.add_function(wrap_pyfunction!(devices, module)?)?;
    module.add_function(wrap_pyfunction!(to_device, module)?)?;
    module.add_function(wrap_pyfunction!(flush, module)?)?;
    module.add_function(wrap_pyfunction!(evaluate, module)?)?;
    module.add_function(wrap_pyfunction!(wait_for_devices, module)?)?;
    module.add_function(wrap_pyfunction!(stats, module)?)
}
