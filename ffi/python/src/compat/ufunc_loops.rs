//! The loops of `cpu` inside NumPy's ufuncs, for the functions whose last bits differ between the two.
//!
//! A call of ours on a scalar, a subclass, or a misaligned or byte-swapped array goes to NumPy, but must give what an
//! array of ours would. So NumPy handles its arguments, and these loops its arithmetic. NumPy's own run at all other
//! times.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use ndfuse_core::{DType, Flags, Op, Scalar};
use ndfuse_tiles::{MapLoop, Source, Strided, Target, copy_tile, map_loop};
use pyo3::exceptions::PyImportError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

use crate::numpy::{descriptor, numpy, uses_our_loops};

/// The place of `PyUFunc_ReplaceLoopBySignature` in NumPy's table of functions for ufuncs.
const REPLACE_LOOP: usize = 30;

type Loop = unsafe extern "C" fn(operands: *const *mut u8, count: *const usize, steps: *const isize, data: *mut c_void);
type ReplaceLoop = unsafe extern "C" fn(*mut PyObject, new: Loop, types: *const c_int, old: *mut Option<Loop>) -> c_int;

const REAL: [DType; 3] = [DType::F16, DType::F32, DType::F64];
const COMPLEX: [DType; 2] = [DType::C64, DType::C128];
const INEXACT: [DType; 5] = [REAL[0], REAL[1], REAL[2], COMPLEX[0], COMPLEX[1]];
/// A ufunc is numbered as its operation is, but this one shares `power`'s.
const FLOAT_POWER: usize = Op::ALL.len();
/// Elements that lie apart are gathered this many at a time.
const PIECE: usize = 256;

static NUMPYS: [[OnceLock<Loop>; INEXACT.len()]; FLOAT_POWER + 1] =
    [const { [const { OnceLock::new() }; INEXACT.len()] }; FLOAT_POWER + 1];

pub fn wrap_loops(py: Python<'_>) -> PyResult<()> {
    let capsule = py.import("numpy._core._multiarray_umath")?.getattr("_UFUNC_API")?;
    // SAFETY: the capsule is alive. If it is not a nameless one, the result is null and an error is set.
    let table = unsafe { ffi::PyCapsule_GetPointer(capsule.as_ptr(), std::ptr::null()) };
    if table.is_null() {
        return Err(PyErr::fetch(py));
    }
    // SAFETY: every NumPy 2 has this function at this place.
    let replace = unsafe { table.cast::<ReplaceLoop>().add(REPLACE_LOOP).read() };
    macro_rules! wrap {
        ($dtypes:ident: $($op:ident)+) => { $(wrap::<{ Op::$op as usize }>(py, replace, Op::$op.name(), &$dtypes)?;)+ };
    }
    wrap!(REAL: Exp2 Expm1 Log Log2 Log10 Log1p Cbrt Hypot Sin Cos Tan Arcsin Arccos Arctan Arctan2);
    wrap!(REAL: Sinh Cosh Tanh Arcsinh Arccosh Arctanh);
    wrap!(COMPLEX: Multiply Square);
    wrap!(INEXACT: Exp Power);
    // On Windows, NumPy does not take these from the C library.
    if cfg!(windows) {
        wrap!(COMPLEX: Sqrt Exp2 Expm1 Log Log2 Log10 Log1p Sin Cos Tan Arcsin Arccos Arctan);
        wrap!(COMPLEX: Sinh Cosh Tanh Arcsinh Arccosh Arctanh);
    }
    wrap::<FLOAT_POWER>(py, replace, "float_power", &[DType::F64, DType::C128])
}

fn wrap<const UFUNC: usize>(py: Python<'_>, replace: ReplaceLoop, name: &str, dtypes: &[DType]) -> PyResult<()> {
    let ufunc = numpy().module.bind(py).getattr(name)?;
    let loops: [Loop; _] = [run::<UFUNC, 0>, run::<UFUNC, 1>, run::<UFUNC, 2>, run::<UFUNC, 3>, run::<UFUNC, 4>];
    for at in (0..INEXACT.len()).filter(|&at| dtypes.contains(&INEXACT[at])) {
        let (types, mut old): ([c_int; 3], _) = ([descriptor(py, INEXACT[at]).getattr("num")?.extract()?; 3], None);
        // SAFETY: this is a ufunc of at most three operands, and the loop is one for their type.
        unsafe { replace(ufunc.as_ptr(), loops[at], types.as_ptr(), &mut old) };
        let old = old.ok_or_else(|| PyImportError::new_err(format!("numpy.{name} has no loop for {}", INEXACT[at])))?;
        NUMPYS[UFUNC][at].get_or_init(|| old);
    }
    Ok(())
}

unsafe extern "C" fn run<const UFUNC: usize, const TYPE: usize>(
    operands: *const *mut u8,
    count: *const usize,
    steps: *const isize,
    data: *mut c_void,
) {
    let op = Op::ALL.get(UFUNC).copied().unwrap_or(Op::Power);
    // SAFETY: NumPy calls this as it would its own loop, which `wrap` kept before it gave up the GIL.
    unsafe {
        if !(uses_our_loops() && compute(op, INEXACT[TYPE], operands, *count, steps))
            && let Some(numpys) = NUMPYS[UFUNC][TYPE].get()
        {
            numpys(operands, count, steps, data);
        }
    }
}

/// Says whether it has computed the elements. It leaves reductions and running totals, whose results feed back.
///
/// # Safety
/// The operation's inputs and then its output are `count` aligned elements of `dtype`, these many bytes apart.
#[inline(never)]
unsafe fn compute(mut op: Op, dtype: DType, operands: *const *mut u8, count: usize, steps: *const isize) -> bool {
    // SAFETY: the caller vouches for the tables, and no index is past the output's.
    let operand = |at: usize| unsafe { Strided { ptr: *operands.add(at), pitch: 0, step: *steps.add(at) } };
    let (inputs, out) = ([operand(0), operand(op.arity() - 1)], operand(op.arity()));
    let feeds_back = |input: Strided| input.step == out.step && from(input, 1).ptr == out.ptr;
    if count == 0 || count > 1 && (out.step == 0 || op.arity() == 2 && feeds_back(inputs[0])) {
        return false;
    }
    if op == Op::Power && inputs[1].step == 0 {
        // SAFETY: there is at least one element.
        op = Op::for_exponent(unsafe { Scalar::read(dtype, inputs[1].ptr) }.number()).unwrap_or(op);
    }
    let Some(run) = map_loop(op, dtype) else { return false };
    let earlier = Flags::take();
    // SAFETY: these are the caller's elements, and the loop is the one for their type.
    unsafe {
        if count == 1 {
            run(Target { ptr: out.ptr, pitch: 0 }, &[row(inputs[0]), row(inputs[1]), row(inputs[1])], 1, 1);
        } else {
            in_pieces(run, dtype.size(), &inputs[..op.arity()], out, count);
        }
    }
    let raised = earlier | Flags::take() & op.raises(dtype);
    if raised.any() {
        raised.raise();
    }
    true
}

/// # Safety
/// Each array has `count` elements of this size, and of the loop's type.
#[inline(never)]
unsafe fn in_pieces(run: MapLoop, size: usize, inputs: &[Strided], out: Strided, count: usize) {
    let mut rooms = [const { MaybeUninit::<[[u64; 2]; PIECE]>::uninit() }; 3];
    let rooms = rooms.each_mut().map(|room| Strided { ptr: room.as_mut_ptr().cast(), pitch: 0, step: size as isize });
    for start in (0..count).step_by(PIECE) {
        let piece = PIECE.min(count - start);
        // SAFETY: each room holds a piece, and a piece's inputs are read before its output is written.
        unsafe {
            inputs.iter().zip(rooms).for_each(|(&input, room)| copy_tile(size, room, from(input, start), 1, piece));
            run(Target { ptr: rooms[2].ptr, pitch: 0 }, &[row(rooms[0]), row(rooms[1]), row(rooms[1])], 1, piece);
            copy_tile(size, from(out, start), rooms[2], 1, piece);
        }
    }
}

fn from(array: Strided, index: usize) -> Strided {
    Strided { ptr: array.ptr.wrapping_offset(index as isize * array.step), ..array }
}

fn row(array: Strided) -> Source {
    Source { ptr: array.ptr, pitch: 0, repeated: false }
}
