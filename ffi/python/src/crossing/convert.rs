//! Arrays on their way out to foreign code, and on their way in from it.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::held::{finish_held_work, held_view};
use super::kinds::{Kind, kind_of};
use super::{UnderGil, adopts_all, ask};
use crate::array::Array;
use crate::boundary::{Native, unless_declined};
use crate::fallback::{is_named_tuple, lists_numbers, replace_items};
use crate::numpy::NumpyArray;
use crate::object::reference_count;
use crate::{Object, device, exchange};

/// Containers are searched for arrays to this depth, and the program's own objects at the first two levels.
const DEEPEST_NESTING: usize = 16;
const DEEPEST_OBJECT: usize = 1;
/// A search of this many items that finds no array is not repeated at once.
const LONG_SEARCH: usize = 512;

/// A large container that had no array. Without this, `library.look_up(table, key)` in a loop would be quadratic.
#[derive(Clone, Copy, Default)]
struct Clean {
    address: usize,
    length: usize,
    arrays_made: u64,
    /// How many more searches may be skipped.
    credit: usize,
}

static CLEAN: UnderGil<[Clean; 8]> = UnderGil::new([Clean { address: 0, length: 0, arrays_made: 0, credit: 0 }; 8]);

/// The arrays that go out in one crossing.
#[derive(Default)]
pub struct Outward<'py> {
    /// The receiver may keep a bare address.
    is_lasting: bool,
    /// Each object of ours, with what went out in its place.
    replaced: SmallVec<[[Object<'py>; 2]; 2]>,
    /// The lists, dictionaries and objects that have such a replacement in them, each with its count of references.
    changed: Vec<(Object<'py>, isize)>,
    visited: FxHashSet<usize>,
    items: usize,
}

impl<'py> Outward<'py> {
    pub fn new(is_lasting: bool) -> Outward<'py> {
        Outward { is_lasting, ..Outward::default() }
    }

    /// The object as foreign code gets it. A list or a dictionary keeps its identity, and has its items replaced.
    #[inline]
    pub fn convert(&mut self, object: &Object<'py>) -> Native<Object<'py>> {
        match kind_of(object)? {
            Kind::Container | Kind::Program => self.search(object),
            Kind::Ours | Kind::StandIn => Ok(self.replace(object.clone(), 0)?.unwrap_or_else(|| object.clone())),
            _ => Ok(object.clone()),
        }
    }

    fn search(&mut self, container: &Object<'py>) -> Native<Object<'py>> {
        let (py, address, arrays_made) = (container.py(), container.as_ptr().addr(), Array::count_made());
        let (slot, length) = (address / 64 % 8, length_of(container));
        let is_clean = |clean: &mut [Clean; 8]| {
            let clean = &mut clean[slot];
            clean.credit = clean.credit.saturating_sub(1);
            (clean.address, clean.length, clean.arrays_made) == (address, length, arrays_made) && clean.credit > 0
        };
        if arrays_made == 0 || CLEAN.with(py, is_clean) {
            return Ok(container.clone());
        }
        let (items, found) = (self.items, self.replaced.len());
        let replacement = self.replace(container.clone(), 0)?;
        if self.items - items >= LONG_SEARCH && self.replaced.len() == found {
            CLEAN.with(py, |clean| {
                clean[slot] = Clean { address, length, arrays_made, credit: (self.items - items) / 64 }
            });
        }
        Ok(replacement.unwrap_or_else(|| container.clone()))
    }

    fn replace(&mut self, object: Object<'py>, depth: usize) -> Native<Option<Object<'py>>> {
        self.items += 1;
        let replacement = match kind_of(&object)? {
            Kind::Ours if self.is_lasting && stays_on_gpu(&object) => return Ok(None),
            Kind::Ours => exchange::hand_over(&object, self.is_lasting)?,
            Kind::StandIn => ask(intern!(object.py(), "numpys"), &object)?,
            Kind::Container | Kind::Program if depth < DEEPEST_NESTING => return self.replace_inside(object, depth),
            _ => return Ok(None),
        };
        self.replaced.push([object, replacement.clone()]);
        Ok(Some(replacement))
    }

    fn replace_inside(&mut self, container: Object<'py>, depth: usize) -> Native<Option<Object<'py>>> {
        if container.is_instance_of::<PyTuple>() {
            let can_be_rebuilt = container.is_exact_instance_of::<PyTuple>() || is_named_tuple(&container)?;
            return if can_be_rebuilt {
                replace_items(&container, |item| self.replace(item.clone(), depth + 1))
            } else {
                Ok(None)
            };
        }
        // Only an object with several references can be met twice.
        let is_shared = depth > 0 && reference_count(&container) > 2;
        if is_shared && !self.visited.insert(container.as_ptr().addr()) {
            return Ok(None);
        }
        let (found, references) = (self.replaced.len(), reference_count(&container));
        change_items(&container, depth <= DEEPEST_OBJECT, |item| self.replace(item, depth + 1))?;
        if self.replaced.len() > found {
            self.changed.push((container, references));
        }
        Ok(None)
    }

    /// Puts our arrays back into the containers, unless the receiver has kept one, and follows what it did to the
    /// shape or the flags of an export. The converted objects must have been dropped.
    pub fn end(self) -> Native<()> {
        for [ours, theirs] in &self.replaced {
            if exchange::has_changed(theirs) {
                ask(intern!(ours.py(), "follow_export"), PyTuple::new(ours.py(), [ours, theirs])?.as_any())?;
            }
        }
        if self.changed.is_empty()
            || self.changed.iter().any(|(container, references)| reference_count(container) > *references)
        {
            return Ok(());
        }
        let originals: FxHashMap<_, _> = self.replaced.iter().map(|[ours, theirs]| (theirs.as_ptr(), ours)).collect();
        fn restore<'py>(
            item: &Object<'py>,
            originals: &FxHashMap<*mut pyo3::ffi::PyObject, &Object<'py>>,
            depth: usize,
        ) -> Native<Option<Object<'py>>> {
            if depth < DEEPEST_NESTING && (item.is_exact_instance_of::<PyTuple>() || is_named_tuple(item)?) {
                return replace_items(item, |item| restore(item, originals, depth + 1));
            }
            Ok(originals.get(&item.as_ptr()).map(|&ours| ours.clone()))
        }
        self.changed
            .iter()
            .try_for_each(|(container, _)| change_items(container, true, |item| restore(&item, &originals, 0)))
    }
}

/// A program that is written for ndfuse hands a GPU's array to a library for its device memory, as to CuPy or MPI.
fn stays_on_gpu(object: &Object<'_>) -> bool {
    let is_on_gpu = |array: &Array| ["cuda", "opencl"].iter().any(|kind| array.runtime().device().starts_with(kind));
    !super::stands_for_numpy() && Array::of(object).is_some_and(is_on_gpu)
}

fn length_of(container: &Object<'_>) -> usize {
    let length =
        container.cast::<PyList>().map(|list| list.len()).or(container.cast::<PyTuple>().map(|tuple| tuple.len()));
    length.or(container.cast::<PyDict>().map(|dictionary| dictionary.len())).unwrap_or(0)
}

/// Replaces some items of a list, values of a dictionary, or `attributes` of an object, in place.
fn change_items<'py>(
    container: &Object<'py>,
    attributes: bool,
    mut replace: impl FnMut(Object<'py>) -> Native<Option<Object<'py>>>,
) -> Native<()> {
    if let Ok(list) = container.cast::<PyList>() {
        for (at, item) in list.iter().enumerate() {
            replace(item)?.map(|new| list.set_item(at, new)).transpose()?;
        }
    } else if let Ok(dictionary) = container.cast::<PyDict>() {
        // Another thread may change the dictionary while an array is being computed.
        for key in dictionary.keys() {
            let new = dictionary.get_item(&key)?.map(&mut replace).transpose()?.flatten();
            new.map(|new| dictionary.set_item(key, new)).transpose()?;
        }
    } else if attributes && let Some(dictionary) = attributes_of(container) {
        return change_items(&dictionary, false, replace);
    }
    Ok(())
}

/// An object's own dictionary, found without running its class's code.
fn attributes_of<'py>(object: &Object<'py>) -> Option<Object<'py>> {
    // SAFETY: the object is alive. The result is a new reference, or null with an error set.
    unsafe {
        Bound::from_owned_ptr_or_err(
            object.py(),
            pyo3::ffi::PyObject_GenericGetDict(object.as_ptr(), std::ptr::null_mut()),
        )
    }
    .ok()
}

/// A value that the program returns to a library, which keeps it.
pub fn export_result<'py>(value: &Object<'py>) -> Native<Object<'py>> {
    let is_own_object = kind_of(value)? == Kind::Program && !value.is_instance_of::<PyTuple>();
    let converted = if is_own_object { value.clone() } else { Outward::new(false).convert(value)? };
    finish_held_work(value.py()).map(|()| converted)
}

/// A result of foreign code as the program gets it. A small array stays NumPy's. So does one that the library still has, which is
/// [adopted](adopt_for_use) at each use. With `adopts` false, so does a new one.
#[inline]
pub fn inward(result: Object<'_>, adopts: bool) -> Native<Object<'_>> {
    Ok(take_in(&result, adopts, 1, 0)?.unwrap_or(result))
}

/// An object is new if it has only the `references` that this search accounts for.
fn take_in<'py>(result: &Object<'py>, adopts: bool, references: usize, depth: usize) -> Native<Option<Object<'py>>> {
    if let Some(array) = NumpyArray::of(result) {
        if let Some(ours) = exchange::exported_from(result) {
            return Ok(Some(ours));
        }
        if !adopts || !array.has_references(references) || !exchange::gains(array, device::current()?) {
            return Ok(None);
        }
        if !array.is_unshared(references) {
            return exchange::view_of_export(array);
        }
        // SAFETY: every reference to the array is dropped when its replacement takes its place.
        let adopted = unsafe { exchange::adopt(array, device::current()?) };
        return unless_declined(adopted.and_then(|view| Array::owning(result.py(), view)).map(Some), || Ok(None));
    }
    let is_sequence = result.is_exact_instance_of::<PyList>() || result.is_exact_instance_of::<PyTuple>();
    if !is_sequence || depth == 2 || reference_count(result) != references as isize || lists_numbers(result) {
        return Ok(None);
    }
    // An item is held by its container and by the loop over it.
    replace_items(result, |item| take_in(item, adopts, 2, depth + 1))
}

/// One of NumPy's arrays as ours for one operation, if it is `needed` whatever its size or is large enough to gain.
pub fn adopt_for_use<'py>(object: &Object<'py>, needed: bool) -> Native<Option<Object<'py>>> {
    let Some(array) = NumpyArray::of(object).filter(|_| adopts_all()) else { return Ok(None) };
    if let Some(ours) = exchange::exported_from(object) {
        return Ok(Some(ours));
    }
    let runtime = device::current()?;
    if !needed && !exchange::gains(array, runtime) {
        return Ok(None);
    }
    held_view(array, runtime)?.map(|view| Array::viewing(object, view)).transpose()
}
