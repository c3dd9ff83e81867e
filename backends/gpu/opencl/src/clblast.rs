//! Matrix products in CLBlast, where it is installed.

use std::ffi::c_int;
use std::sync::LazyLock;

use ndfuse_codegen::{Gemm, Matrices};
use ndfuse_core::DType;
use ndfuse_os::library::{Binding, Library};
use opencl3::command_queue::CommandQueue;
use opencl3::types::{cl_command_queue, cl_event, cl_mem};

use crate::memory::Memory;

const NAMES: [&str; 4] = ["libclblast.so.1", "libclblast.so", "libclblast.dylib", "clblast.dll"];
const ROW_MAJOR: c_int = 101;
const AS_IT_IS: c_int = 111;
const TRANSPOSED: c_int = 112;

// SAFETY: loading CLBlast runs only its static initialisers.
static LIBRARY: LazyLock<Option<Library>> =
    LazyLock::new(|| NAMES.iter().find_map(|name| unsafe { Library::open(name, Binding::Lazy) }.ok()));

/// `cl_float2` and `cl_double2`, as they are passed by value.
#[derive(Clone, Copy)]
#[repr(C)]
struct Pair<T>(T, T);

/// `CLBlast?gemmStridedBatched`. Each matrix is a buffer, an offset, a pitch and a stride.
#[rustfmt::skip]
type StridedBatched<T> = unsafe extern "C" fn(
    c_int, c_int, c_int, usize, usize, usize,
    T, cl_mem, usize, usize, usize, cl_mem, usize, usize, usize,
    T, cl_mem, usize, usize, usize,
    usize, *mut cl_command_queue, *mut cl_event,
) -> c_int;

/// Queues the product. It is false if CLBlast is absent or fails, and our own kernel then does all of it.
///
/// # Safety
/// As for [`ndfuse_codegen::Driver::gemm`].
pub(crate) unsafe fn gemm(queue: &CommandQueue, product: &Gemm<'_, Memory>) -> bool {
    // SAFETY: each letter goes with its scalar type, and the caller's promises are passed on.
    unsafe {
        match product.dtype {
            DType::F32 => call('S', [0f32, 1.0], queue, product),
            DType::F64 => call('D', [0f64, 1.0], queue, product),
            DType::C64 => call('C', [Pair(0f32, 0.0), Pair(1.0, 0.0)], queue, product),
            DType::C128 => call('Z', [Pair(0f64, 0.0), Pair(1.0, 0.0)], queue, product),
            _ => false,
        }
    }
}

/// # Safety
/// As for [`gemm`], and `T` is the scalar type of the routine with this letter.
unsafe fn call<T>(letter: char, [zero, one]: [T; 2], queue: &CommandQueue, product: &Gemm<'_, Memory>) -> bool {
    let Gemm { count, rows, cols, depth, left: a, right: b, out: c, .. } = product;
    let name = format!("CLBlast{letter}gemmStridedBatched");
    // SAFETY: that is the routine's type in `clblast_c.h`.
    let Some(routine) = LIBRARY.as_ref().and_then(|library| unsafe { library.symbol::<StridedBatched<T>>(&name) })
    else {
        return false;
    };
    let order = |matrices: &Matrices<'_, Memory>| if matrices.transposed { TRANSPOSED } else { AS_IT_IS };
    #[rustfmt::skip]
    // SAFETY: the caller vouches for the matrices, and no event is asked for.
    let status = unsafe {
        routine(
            ROW_MAJOR, order(a), order(b), *rows, *cols, *depth,
            one, a.memory.handle(), a.offset, a.pitch, a.stride, b.memory.handle(), b.offset, b.pitch, b.stride,
            zero, c.memory.handle(), c.offset, c.pitch, c.stride,
            *count, &mut queue.get(), std::ptr::null_mut(),
        )
    };
    status == 0
}
