//! Memory that both the program and a library have. Work on it may fuse, but finishes before foreign code runs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ndfuse_core::{DType, HeldMemory, Layout, Runtime, View};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::Object;
use crate::boundary::Native;
use crate::caller::record;
use crate::exchange::{self, Keeper};
use crate::numpy::NumpyArray;
use crate::object::UnderGil;
use crate::program::{arm_guards, is_crossing_frame, is_harmless};

static HAS_HELD_WORK: AtomicBool = AtomicBool::new(false);

/// The held bases by their first address, so that all arrays on the same memory become views of one base.
struct Registry {
    bases: BTreeMap<usize, HeldMemory>,
    /// The dead entries are removed at this length.
    prune_at: usize,
}

static REGISTRY: UnderGil<Registry> = UnderGil::new(Registry { bases: BTreeMap::new(), prune_at: 64 });

impl Registry {
    /// The last live base that overlaps these addresses.
    fn find(&mut self, addresses: &Range<usize>) -> Option<HeldMemory> {
        loop {
            let (&start, memory) = self.bases.range(..addresses.end).next_back()?;
            if memory.is_alive() {
                return (memory.addresses.end > addresses.start).then(|| memory.clone());
            }
            self.bases.remove(&start);
        }
    }
}

/// Lists a base that stays held for as long as it lives, unless its memory is listed.
pub fn register(py: Python<'_>, memory: HeldMemory) {
    REGISTRY.with(py, |registry| {
        if registry.bases.len() >= registry.prune_at {
            registry.bases.retain(|_, memory| memory.is_alive());
            registry.prune_at = 64.max(2 * registry.bases.len());
        }
        if !memory.addresses.is_empty() && registry.find(&memory.addresses).is_none() {
            registry.bases.insert(memory.addresses.start, memory);
        }
    });
}

#[inline]
pub fn has_held_work() -> bool {
    HAS_HELD_WORK.load(Relaxed)
}

/// Says whether work on held memory may wait, which it may if the code that asks for it has crossings.
pub fn defer_held_work(py: Python<'_>) -> bool {
    let defers = is_crossing_frame(py, true).unwrap_or(false);
    if defers && !HAS_HELD_WORK.swap(true, Relaxed) {
        arm_guards(py);
    }
    defers
}

#[inline]
pub fn finish_held_work(py: Python<'_>) -> Native<()> {
    #[cold]
    fn finish(py: Python<'_>) -> Native<()> {
        let mut runtimes = ndfuse::runtime::opened().into_iter();
        runtimes.clone().try_for_each(|runtime| record(py, runtime, |recorder| Ok(recorder.finish_held_work()?)))?;
        // Another thread may have queued more while this one waited without the GIL.
        if !runtimes.any(Runtime::has_held_work) {
            HAS_HELD_WORK.store(false, Relaxed);
        }
        Ok(())
    }
    if has_held_work() { finish(py) } else { Ok(()) }
}

/// Finishes the held work if code that is given these objects could look at held memory through them.
#[inline]
pub fn finish_held_work_for<'a, 'py: 'a>(
    py: Python<'py>,
    objects: impl IntoIterator<Item = &'a Object<'py>>,
) -> Native<()> {
    for object in objects.into_iter().take_while(|_| has_held_work()) {
        if !is_harmless(object)? {
            finish_held_work(py)?;
        }
    }
    Ok(())
}

/// A view of a NumPy array that others have too, if its memory can be held.
pub fn held_view(array: NumpyArray<'_, '_>, runtime: &'static Runtime) -> Native<Option<View>> {
    let Some(layout) = array.layout().filter(|layout| layout.size() > 0 && runtime.lets_libraries_hold()) else {
        return Ok(None);
    };
    let (py, root) = (array.object().py(), array.root());
    let known = exchange::held_memory(root).or_else(|| REGISTRY.with(py, |registry| registry.find(&root.addresses())));
    let adopted = if known.is_none() && is_private(root) { adopt(root, runtime)? } else { None };
    let memory = known.as_ref().or(adopted.as_ref().map(|(memory, _)| memory));
    // SAFETY: NumPy says whether the elements may be written.
    let view = memory.and_then(|memory| unsafe { memory.view(array.data().addr(), layout, array.is_writable()) });
    Ok(view.filter(|view| std::ptr::eq(view.runtime(), runtime)))
}

/// Whether only calls in this process reach the array's memory. A mapped file or a buffer may change at any time.
fn is_private(root: NumpyArray<'_, '_>) -> bool {
    // SAFETY: the owner is a live object.
    let has_buffer = |owner: &Object<'_>| unsafe { ffi::PyObject_CheckBuffer(owner.as_ptr()) } != 0;
    root.owns_data() || root.owner().is_none_or(|owner| owner.is_instance_of::<PyBytes>() || !has_buffer(owner))
}

/// Makes a base of all of the array's memory. The view keeps it alive.
fn adopt(root: NumpyArray<'_, '_>, runtime: &'static Runtime) -> Native<Option<(HeldMemory, View)>> {
    let (py, addresses) = (root.object().py(), root.addresses());
    let fits = |dtype: &DType| (addresses.start | addresses.len()).is_multiple_of(dtype.size());
    let Some(dtype) = [DType::U64, DType::U32, DType::U16, DType::U8].into_iter().find(fits) else { return Ok(None) };
    let (start, layout) =
        (root.data().with_addr(addresses.start), Layout::dense(dtype, &[addresses.len() / dtype.size()]));
    let keeper = Keeper::of(root.object());
    // SAFETY: the array keeps its memory. Others touch that only once `finish_held_work` has run.
    let whole = record(py, runtime, |recorder| Ok(unsafe { recorder.wrap(start, layout, false, false, keeper) }?))?;
    let memory = HeldMemory::adopted(&whole, addresses.start);
    register(py, memory.clone());
    Ok(Some((memory, whole)))
}
