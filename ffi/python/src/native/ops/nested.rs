//! `array` of nested lists and tuples that hold only numbers, or only our arrays.

use ndfuse_core::array::MAX_AXES;
use ndfuse_core::ops::common_type;
use ndfuse_core::{DType, Dims, Input, Layout, Number, Order, Runtime, View};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyList, PyTuple};
use smallvec::SmallVec;

use crate::Object;
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::operand::{discards_imaginary, element, is_sequence, own_dtype, value};

/// Calls `visit` on each item at the depth of `shape`, and declines a nest of any other shape.
#[inline]
fn each_leaf(nest: &Object<'_>, shape: &[usize], visit: &mut impl FnMut(&Object<'_>) -> Native<()>) -> Native<()> {
    let (&length, inner) = shape.split_first().or_decline()?;
    let mut descend = |item: &Object<'_>| if inner.is_empty() { visit(item) } else { each_leaf(item, inner, visit) };
    if let Ok(list) = nest.cast_exact::<PyList>() {
        // Another thread may shorten the list while an assignment waits.
        require(list.len() == length)?;
        (0..length).try_for_each(|at| descend(&list.get_item(at).or_decline()?))
    } else {
        let tuple = nest.cast_exact::<PyTuple>().or_decline()?;
        require(tuple.len() == length)?;
        tuple.iter_borrowed().try_for_each(|item| descend(&item))
    }
}

/// A new array in C order, of `dtype` or else of the type that holds every item.
pub fn from_nested<'py>(nest: &Object<'py>, dtype: Option<DType>, runtime: &'static Runtime) -> Native<Object<'py>> {
    let (mut shape, mut first) = (Dims::new(), nest.clone());
    while is_sequence(&first) {
        let length = first.len()?;
        require(length > 0 && shape.len() < MAX_AXES)?;
        shape.push(length);
        first = first.get_item(0)?;
    }
    match Array::of(&first).map(|array| Dims::from_slice(array.view().shape())) {
        Some(inner) => of_arrays(nest, &shape, &inner, dtype, runtime),
        None => of_numbers(nest, &shape, dtype, runtime),
    }
}

/// The types that have been seen, one bit for each.
#[derive(Default)]
struct Seen(u32);

impl Seen {
    #[inline]
    fn add(&mut self, dtype: DType) {
        self.0 |= 1 << dtype as u32;
    }

    #[inline]
    fn common(&self) -> Native<DType> {
        if self.0.is_power_of_two() {
            return Ok(DType::ALL[self.0.ilog2() as usize]);
        }
        common_type(DType::ALL.into_iter().filter(|&dtype| self.0 >> dtype as u32 & 1 == 1)).or_decline()
    }
}

fn of_arrays<'py>(
    nest: &Object<'py>,
    outer: &[usize],
    inner: &[usize],
    dtype: Option<DType>,
    runtime: &'static Runtime,
) -> Native<Object<'py>> {
    let (mut seen, mut views) = (Seen::default(), SmallVec::<[View; 4]>::new());
    each_leaf(nest, outer, &mut |item| {
        let view = Array::of(item).or_decline()?.view();
        seen.add(view.dtype());
        views.push(view.clone());
        let is_cast = dtype.is_none_or(|dtype| !discards_imaginary(view.dtype(), dtype));
        require(view.shape() == inner && std::ptr::eq(view.runtime(), runtime) && is_cast)
    })?;
    let dtype = dtype.map_or_else(|| seen.common(), Ok)?;
    let shape: Dims<usize> = outer.iter().chain(inner).copied().collect();
    let stacked = record(nest.py(), runtime, |recorder| {
        let stacked = recorder.empty(dtype, &shape, Order::C).or_decline()?;
        let (mut place, mut parts) = (Layout::dense(dtype, inner), SmallVec::<[_; 4]>::new());
        for view in &views {
            parts.push((stacked.with_layout(place.clone())?, Input::Array(view)));
            place.offset += place.size() as isize;
        }
        recorder.assemble(&stacked, &parts)?;
        Ok(stacked)
    })?;
    Array::owning(nest.py(), stacked)
}

fn of_numbers<'py>(
    nest: &Object<'py>,
    shape: &[usize],
    dtype: Option<DType>,
    runtime: &'static Runtime,
) -> Native<Object<'py>> {
    let mut seen = Seen::default();
    each_leaf(nest, shape, &mut |item| {
        let value = value(item).or_decline()?;
        seen.add(own_dtype(value));
        require(!matches!(value, Input::Weak(Number::Int(whole)) if i64::try_from(whole).is_err()))
    })?;
    let dtype = dtype.map_or_else(|| seen.common(), Ok)?;
    let filled = record(nest.py(), runtime, |recorder| {
        let filled = recorder.empty(dtype, shape, Order::C)?;
        let memory = recorder.export(&filled, true)?;
        let mut next = memory.origin();
        each_leaf(nest, shape, &mut |item| {
            // SAFETY: the array is new, dense and aligned, and has one element of `dtype` for each leaf.
            unsafe {
                match item.cast_exact::<PyFloat>() {
                    Ok(float) if dtype == DType::F64 => next.cast::<f64>().write(float.value()),
                    _ => element(value(item).or_decline()?, dtype)?.write(next),
                }
            }
            next = next.wrapping_add(dtype.size());
            Ok(())
        })?;
        Ok(filled)
    })?;
    Array::owning(nest.py(), filled)
}
