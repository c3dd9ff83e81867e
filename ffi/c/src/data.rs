//! Moving data in and out, and sharing memory in either direction.

use std::ffi::c_void;
use std::ptr::without_provenance_mut;
use std::sync::Arc;

use ndfuse_core::{DType, Dims, Layout, Loan, Recorder, View};

use crate::boundary::call;
use crate::codes;
use crate::failure::{Failure, Result, Status};
use crate::handles::{ArrayHandle, Handle, RuntimeHandle};
use crate::pointers::{Growing, List, Out};
use crate::release::{self, Keeper};

#[repr(C)]
struct Memory {
    struct_size: usize,
    pointer: *mut c_void,
    offset: usize,
    space: Space,
    flags: u32,
}

#[repr(i32)]
enum Space {
    Host = 1,
    Cuda = 2,
    OpenCl = 3,
    Other = 4,
}

/// The layout of the caller's dense elements, if they are where and as many as they should be.
fn dense(dtype: DType, shape: &[usize], data: *const u8, bytes: usize) -> Result<Layout> {
    let needed = shape.iter().fold(dtype.size(), |bytes, &extent| bytes.saturating_mul(extent));
    if needed > isize::MAX as usize {
        Err(Failure::value(format!("array is too big: shape {shape:?} of {dtype} overflows its size")))
    } else if bytes != needed {
        Err(Failure::value(format!("`bytes` is {bytes}, but shape {shape:?} of {dtype} takes {needed}")))
    } else if bytes > 0 && data.is_null() {
        Err(Failure::value("`data` is NULL"))
    } else if bytes > 0 && !data.addr().is_multiple_of(dtype.real().size()) {
        Err(Failure::value(format!("`data` is not aligned for {dtype}")))
    } else {
        Ok(Layout::dense(dtype, shape))
    }
}

/// The caller's memory as a shared array, so that nothing queued can refer to it once the call has returned.
///
/// # Safety
/// The layout's elements must be valid at `data` while the array lives.
unsafe fn visit(on: Recorder<'_>, data: *mut u8, layout: Layout, writable: bool) -> Result<View> {
    // SAFETY: the caller's promise is passed on.
    Ok(unsafe { on.wrap(data, layout, writable, true, Box::new(())) }?)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ndf_read(array: ArrayHandle, data: *mut u8, bytes: usize) -> Status {
    call("ndf_read", |call| {
        let array = array.get()?;
        let (on, layout) = (call.beside(&array), dense(array.dtype(), array.shape(), data, bytes)?);
        if array.size() == 1 {
            let element = on.read_element(&array, &Dims::from_elem(0, array.ndim()))?;
            // SAFETY: the caller gives `bytes` to write, which is one element.
            unsafe { element.write(data) };
            return Ok(());
        }
        // SAFETY: the caller gives `bytes` to write during the call, which is what the layout takes.
        Ok(on.assign(&unsafe { visit(on, data, layout, true) }?, (&*array).into())?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ndf_write(array: ArrayHandle, data: *const u8, bytes: usize) -> Status {
    call("ndf_write", |call| {
        let array = array.get()?;
        let (on, layout) = (call.beside(&array), dense(array.dtype(), array.shape(), data, bytes)?);
        // SAFETY: the caller gives `bytes` to read during the call, which is what the layout takes.
        Ok(on.assign(&array, (&unsafe { visit(on, data.cast_mut(), layout, false) }?).into())?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ndf_wrap(
    runtime: RuntimeHandle,
    dtype: i32,
    ndim: i32,
    shape: List<i64>,
    data: *mut u8,
    bytes: usize,
    flags: u32,
    release: Option<release::Function>,
    context: *mut c_void,
    result: Out<ArrayHandle>,
) -> Status {
    call("ndf_wrap", |call| {
        let keeper = Arc::new(Keeper::default());
        result.create(|| {
            let on = runtime.get()?.recorder(call);
            let [writable, exclusive] = codes::flags(flags, [codes::WRITABLE, codes::EXCLUSIVE])?;
            let layout = dense(codes::dtype(dtype)?, &shape.shape(ndim)?, data, bytes)?;
            // SAFETY: the caller gives `bytes`, which is what the layout takes, on these terms until the release.
            Ok(unsafe { on.wrap(data, layout, writable, !exclusive, Box::new(keeper.clone())) }?)
        })?;
        release.inspect(|&release| keeper.arm(release, context));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_borrow(array: ArrayHandle, flags: u32, memory: Growing<Memory>, result: Out<Handle<Loan>>) -> Status {
    call("ndf_borrow", |call| {
        memory.store("memory", || {
            let (array, [writable, on_host]) = (array.get()?, codes::flags(flags, [codes::WRITABLE, codes::ON_HOST])?);
            let (on, mut lent) = (call.beside(&array), (Space::Host, std::ptr::null_mut(), 0));
            result.create(|| {
                let loan = if on_host { on.lend_on_host(&array, writable) } else { on.lend(&array, writable) }?;
                lent = locate(&loan, array.runtime().device());
                Ok(loan)
            })?;
            let (space, pointer, offset) = lent;
            Ok(Memory { struct_size: size_of::<Memory>(), pointer, offset, space, flags: flags & codes::WRITABLE })
        })
    })
}

fn locate(loan: &Loan, device: &str) -> (Space, *mut c_void, usize) {
    let Some((raw, offset)) = loan.on_device() else {
        return (Space::Host, loan.on_host().unwrap_or_default().cast(), 0);
    };
    match device.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == ':') {
        "cuda" => (Space::Cuda, without_provenance_mut(raw + offset), 0),
        "opencl" => (Space::OpenCl, without_provenance_mut(raw), offset),
        _ => (Space::Other, without_provenance_mut(raw), offset),
    }
}

#[unsafe(no_mangle)]
extern "C" fn ndf_loan_end(loan: Handle<Loan>) -> Status {
    call("ndf_loan_end", |_| loan.end().map(drop))
}
