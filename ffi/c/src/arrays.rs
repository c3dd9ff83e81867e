//! Bases, and views of them.

use std::ffi::c_char;
use std::sync::Arc;

use arrayvec::ArrayVec;
use ndfuse_core::array::MAX_AXES;
use ndfuse_core::{Dims, Index, Layout, Order};

use crate::boundary::{call, call_without_arithmetic};
use crate::codes;
use crate::failure::Status;
use crate::handles::{ArrayHandle, RuntimeHandle};
use crate::pointers::{Growing, List, Out};
use crate::runtimes::lasting;

#[repr(C)]
struct Info {
    struct_size: usize,
    device: *const c_char,
    dtype: i32,
    ndim: i32,
    flags: u32,
    item_size: i32,
    size: i64,
    offset: i64,
    shape: [i64; MAX_AXES],
    strides: [i64; MAX_AXES],
}

#[repr(C)]
struct AxisIndex {
    start: isize,
    stop: isize,
    step: isize,
}

#[unsafe(no_mangle)]
extern "C" fn ndf_empty(
    runtime: RuntimeHandle,
    dtype: i32,
    ndim: i32,
    shape: List<i64>,
    result: Out<ArrayHandle>,
) -> Status {
    call("ndf_empty", |call| {
        result
            .create(|| Ok(runtime.get()?.recorder(call).empty(codes::dtype(dtype)?, &shape.shape(ndim)?, Order::C)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_free(array: ArrayHandle) -> Status {
    call_without_arithmetic("ndf_free", || array.end().map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn ndf_get_info(array: ArrayHandle, info: Growing<Info>) -> Status {
    call_without_arithmetic("ndf_get_info", || {
        info.store("info", || {
            let array = array.get()?;
            let layout = array.layout();
            Ok(Info {
                struct_size: size_of::<Info>(),
                device: lasting(array.runtime().device()),
                dtype: codes::of_dtype(layout.dtype),
                ndim: layout.ndim() as i32,
                flags: if array.is_writable() { codes::WRITABLE } else { 0 },
                item_size: layout.dtype.size() as i32,
                size: layout.size() as i64,
                offset: layout.offset as i64,
                shape: std::array::from_fn(|axis| layout.shape.get(axis).map_or(0, |&extent| extent as i64)),
                strides: std::array::from_fn(|axis| layout.strides.get(axis).map_or(0, |&stride| stride as i64)),
            })
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_view(
    array: ArrayHandle,
    dtype: i32,
    offset: isize,
    ndim: i32,
    shape: List<i64>,
    strides: List<i64>,
    result: Out<ArrayHandle>,
) -> Status {
    call_without_arithmetic("ndf_view", || {
        result.create(|| {
            let (array, mut layout) = (array.get()?, Layout::dense(codes::dtype(dtype)?, &shape.shape(ndim)?));
            let given = if strides.is_null() { Dims::new() } else { strides.signed("strides", ndim)? };
            // Numbers that place no element are not checked against the base, so they must not reach any arithmetic.
            if !layout.shape.contains(&0) {
                layout.offset = offset;
                for (axis, stride) in given.into_iter().enumerate().filter(|&(axis, _)| layout.shape[axis] > 1) {
                    layout.strides[axis] = stride;
                }
            }
            Ok(array.with_layout(layout)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_slice(array: ArrayHandle, count: i32, indices: List<AxisIndex>, result: Out<ArrayHandle>) -> Status {
    let convert = |&AxisIndex { start, stop, step }: &AxisIndex| match step {
        0 => Index::At(start),
        _ => Index::Range { start: Some(start), stop: Some(stop), step },
    };
    call_without_arithmetic("ndf_slice", || {
        result.create(|| {
            let mut converted = ArrayVec::<Index, MAX_AXES>::new();
            indices.items("indices", count)?.iter().for_each(|index| converted.push(convert(index)));
            Ok(array.get()?.slice(&converted).map(Arc::new)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_transpose(array: ArrayHandle, count: i32, axes: List<i32>, result: Out<ArrayHandle>) -> Status {
    call_without_arithmetic("ndf_transpose", || {
        result.create(|| {
            let axes = (!axes.is_null()).then(|| axes.signed("axes", count)).transpose()?;
            Ok(array.get()?.transpose(axes.as_deref())?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_reshape(array: ArrayHandle, ndim: i32, shape: List<i64>, result: Out<ArrayHandle>) -> Status {
    call("ndf_reshape", |call| {
        result.create(|| {
            let array = array.get()?;
            Ok(call.beside(&array).reshape(&array, &shape.signed("shape", ndim)?)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_broadcast(array: ArrayHandle, ndim: i32, shape: List<i64>, result: Out<ArrayHandle>) -> Status {
    call_without_arithmetic("ndf_broadcast", || result.create(|| Ok(array.get()?.broadcast_to(&shape.shape(ndim)?)?)))
}
