//! Running a call in NumPy: our arrays go out with no copy, and its results come back as ours where they can.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ndfuse_core::{Layout, Order, View};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PySequence, PyString, PyTuple};
use smallvec::SmallVec;

use crate::arguments::Call;
use crate::array::{self, Array};
use crate::boundary::{Native, OrDecline, unless_declined};
use crate::caller::{record, report};
use crate::function::Function;
use crate::numpy::{NumpyArray, numpy};
use crate::object::reference_count;
use crate::operand::{is_sequence, runtime_of};
use crate::profile::TimedCall;
use crate::{Object, exchange};

/// Lists and tuples are searched for arrays to this depth, which also ends the search of one that contains itself.
const DEEPEST_NESTING: usize = 8;
const SHORT_LIST: usize = 8;
/// A view is a small part of a base that has this many times its elements, and this many at least.
const PARTS_IN_A_BASE: usize = 16;
const FEWEST_IN_A_BASE: usize = 4096;

/// What a NumPy function does with its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Computes,
    /// It only converts, prints or inspects arrays, which does not count as a fallback.
    Converts,
    /// It rearranges a list that it is given, which must therefore not be replaced by a list of exports.
    Shuffles,
    /// It is the host's tuned library for an extension method, which is counted apart from the fallbacks.
    Library,
    /// It is an installed library's, or called by one. It is not counted, and its results stay NumPy's.
    Lends,
}

static COUNT: AtomicU64 = AtomicU64::new(0);
static LIBRARY_CALLS: AtomicU64 = AtomicU64::new(0);

/// How many calls NumPy has computed on arrays.
pub fn count() -> u64 {
    COUNT.load(Relaxed)
}

/// How many extension methods have run in NumPy's libraries.
pub fn library_calls() -> u64 {
    LIBRARY_CALLS.load(Relaxed)
}

/// Calls one of NumPy's functions.
pub fn call<'py>(target: &Object<'py>, role: Role, call: Call<'_, 'py>) -> Native<Object<'py>> {
    run(target, role, call, Route::Direct)
}

/// Calls `numpy.ndarray`'s method of this name.
pub fn call_method<'py>(name: &Bound<'py, PyString>, role: Role, arguments: &[Object<'py>]) -> Native<Object<'py>> {
    let py = arguments[0].py();
    call(&numpy().ndarray.bind(py).getattr(name)?, role, Call::positional(py, arguments))
}

/// Calls a function that dispatched to `__array_function__`.
pub fn call_dispatched<'py>(function: &Object<'py>, role: Role, call: Call<'_, 'py>) -> Native<Object<'py>> {
    run(function, role, call, Route::Dispatched)
}

/// How a call reached us.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Direct,
    Dispatched,
}

fn run<'py>(target: &Object<'py>, role: Role, call: Call<'_, 'py>, route: Route) -> Native<Object<'py>> {
    // Attaching tells PyO3 that the GIL is held, so that it releases the references that it has put off.
    Python::attach(|_| {
        crate::held::finish_held_work(call.py)?;
        crate::device::release_inputs(call.py)?;
        let depth = if role == Role::Shuffles { 0 } else { DEEPEST_NESTING };
        let mut crossing = Crossing { lent: SmallVec::new(), saw_array: false };
        let is_reported = report::is_on() && matches!(role, Role::Computes | Role::Shuffles);
        let given_array;
        let mut timed = TimedCall::begin(target, role);
        let result = {
            let mut outward = |object: &Object<'py>| -> Native<Object<'py>> {
                Ok(crossing.outward(object, depth)?.unwrap_or_else(|| object.clone()))
            };
            let positional: SmallVec<[_; 4]> = (call.positional.iter().enumerate())
                .map(|(at, object)| outward(copy_of_part(target, at, object)?.as_ref().unwrap_or(object)))
                .collect::<Native<_>>()?;
            let keywords = call.names.map(|_| PyDict::new(call.py));
            for ((name, value), keywords) in call.keywords().zip(keywords.iter().cycle()) {
                keywords.set_item(name, outward(value)?)?;
            }
            given_array = crossing.saw_array;
            if is_reported && given_array {
                report::fallback(target)?;
            }
            // With nothing exported, our arrays are in some other container, and dispatching again would never end.
            let is_stuck = route == Route::Dispatched && crossing.lent.is_empty();
            let undispatched = if is_stuck { target.getattr_opt("_implementation")? } else { None };
            let (function, positional) = (undispatched.as_ref().unwrap_or(target), PyTuple::new(call.py, positional)?);
            TimedCall::time(&mut timed, || function.call(positional, keywords.as_ref()))?
        };
        let replaced = if role == Role::Lends { None } else { crossing.inward(&result, 1, DEEPEST_NESTING)? };
        if crossing.saw_array && !matches!(role, Role::Converts | Role::Lends) {
            (if role == Role::Library { &LIBRARY_CALLS } else { &COUNT }).fetch_add(1, Relaxed);
            timed.map_or(Ok(()), |timed| timed.finish(call.py, crossing.lent.first().map(|lent| &lent.view)))?;
        }
        // Only its result shows that a call with no array among its arguments makes one.
        if is_reported && crossing.saw_array && !given_array {
            report::fallback(target)?;
        }
        Ok(replaced.unwrap_or(result))
    })
}

/// A copy of an argument that is a small part of an array on a GPU, if the function only reads it. The view itself would
/// bring the whole array to the host, and since NumPy may write it, take it back again.
fn copy_of_part<'py>(target: &Object<'py>, position: usize, object: &Object<'py>) -> Native<Option<Object<'py>>> {
    let is_on_gpu =
        |view: &View| view.runtime().device_backend().compiler().is_some_and(|gpu| gpu.abilities().is_asynchronous);
    let Some(view) = Array::of(object).filter(|array| is_on_gpu(&array.view())).map(|array| array.view().clone())
    else {
        return Ok(None);
    };
    let (py, least) = (object.py(), view.size().saturating_mul(PARTS_IN_A_BASE).max(FEWEST_IN_A_BASE));
    let is_part = !view.is_shared_on_host() && view.with_layout(Layout::dense(view.dtype(), &[least])).is_ok();
    if !is_part || position >= py.import("ndfuse._functions")?.call_method1("read_arguments", (target,))?.extract()? {
        return Ok(None);
    }
    let copy =
        record(py, view.runtime(), |recorder| Ok(recorder.cast(&view, view.dtype(), Order::Like(view.layout()))?))?;
    Array::owning(py, copy).map(Some)
}

/// One of our arrays, and NumPy's array on the same elements.
struct Lent<'py> {
    ours: Object<'py>,
    theirs: Object<'py>,
    /// Where both lay when it was lent, since the call may reshape either.
    view: View,
    origin: *mut u8,
}

/// The arrays that cross to NumPy and back in one call. Its methods give an object's replacement, if it has one.
struct Crossing<'py> {
    lent: SmallVec<[Lent<'py>; 2]>,
    saw_array: bool,
}

impl<'py> Crossing<'py> {
    fn outward(&mut self, object: &Object<'py>, depth: usize) -> Native<Option<Object<'py>>> {
        let py = object.py();
        if let Some(array) = Array::of(object) {
            self.saw_array = true;
            // An array given twice is still one object to NumPy. Looking through all of a long list would be quadratic.
            if let Some(lent) = self.lent.iter().take(8).find(|lent| lent.ours.is(object)) {
                return Ok(Some(lent.theirs.clone()));
            }
            let theirs = if depth < DEEPEST_NESTING {
                exchange::export_item(object, &array.view())?
            } else {
                exchange::export(py, &array.view())?
            };
            self.lend(object.clone(), NumpyArray::of(&theirs).or_decline()?);
            Ok(Some(theirs))
        } else if is_sequence(object) && depth > 0 {
            replace_items(object, |item| self.outward(item, depth - 1))
        } else if let Some(function) = Function::of(object) {
            Ok(Some(function.target(py).clone()))
        } else if object.is(array::class()) {
            Ok(Some(numpy().ndarray.bind(py).clone()))
        } else {
            self.saw_array |= NumpyArray::of(object).is_some();
            Ok(None)
        }
    }

    fn lend(&mut self, ours: Object<'py>, theirs: NumpyArray<'_, 'py>) {
        if let Some(view) = Array::of(&ours).map(|array| array.view().clone()) {
            self.lent.push(Lent { ours, theirs: theirs.object().clone(), view, origin: theirs.data() });
        }
    }

    /// A result is new if it has only the `references` that this search accounts for.
    fn inward(&mut self, result: &Object<'py>, references: usize, depth: usize) -> Native<Option<Object<'py>>> {
        if let Some(array) = NumpyArray::of(result) {
            self.saw_array = true;
            return unless_declined(self.take_back(array, references).map(Some), || Ok(None));
        }
        let is_container = is_sequence(result) || is_named_tuple(result)?;
        if !is_container || depth == 0 || reference_count(result) != references as isize || lists_numbers(result) {
            return Ok(None);
        }
        self.adopt_common_base(result)?;
        // An item is held by its container and by the loop over it.
        replace_items(result, |item| self.inward(item, 2, depth - 1))
    }

    fn take_back(&self, array: NumpyArray<'_, 'py>, references: usize) -> Native<Object<'py>> {
        let object = array.object();
        if array.is_unshared(references) {
            let runtime = runtime_of(self.lent.first().map(|lent| &lent.ours))?;
            // SAFETY: every reference to the array is dropped when its replacement takes its place.
            return Array::owning(object.py(), unsafe { exchange::adopt(array, runtime) }?);
        }
        if let Some(lent) = self.lent.iter().find(|lent| lent.theirs.is(object)) {
            return Ok(lent.ours.clone());
        }
        let layout = array.layout().or_decline()?;
        let (lent, view) = self.lent.iter().find_map(|lent| Some((lent, lent.locate(array, &layout)?))).or_decline()?;
        Array::viewing(&lent.ours, if array.is_writable() { view } else { view.read_only() })
    }

    /// Adopts a new array of which the items are all the views, as are those of `nonzero`.
    fn adopt_common_base(&mut self, container: &Object<'py>) -> Native<()> {
        let Ok(tuple) = container.cast::<PyTuple>() else { return Ok(()) };
        let Some(first) = tuple.iter_borrowed().next() else { return Ok(()) };
        let Some(base) = NumpyArray::of(&first).and_then(NumpyArray::base) else { return Ok(()) };
        let is_its_view = |item: &Object<'py>| {
            NumpyArray::of(item).is_some_and(|item| {
                let same_base = item.base().is_some_and(|own| own.object().is(base.object()));
                let dtypes = [item, base].map(|array| array.layout().map(|layout| layout.dtype));
                same_base && item.has_references(1) && dtypes[0].is_some() && dtypes[0] == dtypes[1]
            })
        };
        if base.owns_data() && base.has_references(tuple.len()) && tuple.iter_borrowed().all(|item| is_its_view(&item))
        {
            let runtime = runtime_of(self.lent.first().map(|lent| &lent.ours))?;
            // SAFETY: the items are the only ways to the base, and each is about to be replaced by a view of it.
            let ours = Array::owning(container.py(), unsafe { exchange::adopt(base, runtime) }?)?;
            self.lend(ours, base);
        }
        Ok(())
    }
}

impl Lent<'_> {
    /// The array as a view of this one's base, if it lies there.
    fn locate(&self, array: NumpyArray<'_, '_>, layout: &Layout) -> Option<View> {
        if layout.size() == 0 {
            // It lies nowhere, so only its base can tell.
            array.base().filter(|base| base.object().is(&self.theirs))?;
            return self.view.with_layout(layout.clone()).ok();
        }
        exchange::locate(array, layout, &self.view, self.origin)
    }
}

/// Whether this looks like the result of `tolist`, which is not worth searching for arrays.
pub fn lists_numbers(object: &Object<'_>) -> bool {
    let first = object
        .cast_exact::<PyList>()
        .ok()
        .filter(|list| list.len() > SHORT_LIST)
        .and_then(|list| list.get_item(0).ok());
    first.is_some_and(|first| first.is_exact_instance_of::<PyFloat>() || first.is_exact_instance_of::<PyInt>())
}

pub fn is_named_tuple(object: &Object<'_>) -> PyResult<bool> {
    Ok(object.is_instance_of::<PyTuple>() && object.hasattr("_make")?)
}

/// A list, tuple or named tuple like this one with some items replaced, or `None` if none is.
pub fn replace_items<'py>(
    container: &Object<'py>,
    mut replace: impl FnMut(&Object<'py>) -> Native<Option<Object<'py>>>,
) -> Native<Option<Object<'py>>> {
    let mut replacements = Vec::new();
    let mut visit = |at, item: &Object<'py>| replace(item).map(|new| replacements.extend(new.map(|new| (at, new))));
    match container.cast::<PyList>() {
        Ok(list) => list.iter().enumerate().try_for_each(|(at, item)| visit(at, &item))?,
        Err(_) => {
            let tuple = container.cast::<PyTuple>().or_decline()?;
            tuple.iter().enumerate().try_for_each(|(at, item)| visit(at, &item))?;
        }
    }
    if replacements.is_empty() {
        return Ok(None);
    }
    let items = container.cast::<PySequence>().or_decline()?.to_list()?;
    replacements.into_iter().try_for_each(|(at, new)| items.set_item(at, new))?;
    Ok(Some(if container.is_instance_of::<PyList>() {
        items.into_any()
    } else if container.is_exact_instance_of::<PyTuple>() {
        items.to_tuple().into_any()
    } else {
        container.call_method1("_make", (items,))?
    }))
}
