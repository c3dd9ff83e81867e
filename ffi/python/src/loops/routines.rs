//! The routines on numbers that machine code calls. They are those that uncompiled code runs, so the bits are the same.
//!
//! Each gives the bits of the floating-point exceptions that it has raised, or [`FAILED`].

use std::ffi::c_void;

use ndfuse_core::bytecode::Action;
use ndfuse_core::{DType, Dims, Flags, Layout, Number, Runtime, Scalar};
use ndfuse_tiles::{Folder, MapLoop, Position, Source, Strided, Target};

use super::types::array_word::{DATA, SHAPE};

/// No setting ignores this.
pub const FAILED: u64 = 1 << 8;

unsafe extern "C" {
    pub safe fn pow(base: f64, exponent: f64) -> f64;
    pub safe fn powf(base: f32, exponent: f32) -> f32;
    pub safe fn hypot(a: f64, b: f64) -> f64;
    pub safe fn hypotf(a: f32, b: f32) -> f32;
    pub safe fn atan2(a: f64, b: f64) -> f64;
}

macro_rules! math_functions {
    ($($name:ident)*) => {
        unsafe extern "C" {
            $(safe fn $name(x: f64) -> f64;)*
        }

        /// The C library's function that Python's `math` calls for finite results.
        pub fn math_function(name: &str) -> Option<*const ()> {
            match name {
                $(stringify!($name) => Some($name as *const ()),)*
                _ => None,
            }
        }
    };
}

math_functions!(sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp expm1 log log2 log10 log1p erf erfc);

#[inline(always)]
fn raised_by(work: impl FnOnce()) -> u64 {
    Flags::take();
    work();
    Flags::take().bits().into()
}

/// An elementwise operation on dense arrays of `count` elements. Bit 0 or 1 of `repeated` says that an input has only
/// one.
pub unsafe extern "C" fn map(
    run: &MapLoop,
    out: *mut u8,
    a: *const u8,
    b: *const u8,
    count: usize,
    repeated: u64,
) -> u64 {
    let source = |ptr, bit: u64| Source { ptr, pitch: 0, repeated: repeated & bit != 0 };
    // SAFETY: machine code passes arrays of the loop's types, of which the output is new.
    raised_by(|| unsafe { run(Target { ptr: out, pitch: 0 }, &[source(a, 1), source(b, 2), source(b, 2)], 1, count) })
}

/// Reduces a dense array to one value. Only a sum may have no terms.
pub unsafe extern "C" fn fold(folder: &Folder, out: *mut u8, values: *const u8, count: usize) -> u64 {
    let mut accumulator = [0u64; 8];
    let (ptr, values) = (accumulator.as_mut_ptr().cast(), Source { ptr: values, pitch: 0, repeated: false });
    let (totals, position) = (Target { ptr: out, pitch: 0 }, Position { start: 0, row: 0, col: 1 });
    // SAFETY: machine code passes an array of the folder's type, and has checked that its accumulator fits.
    raised_by(|| unsafe {
        (folder.start)(ptr, 1);
        if count > 0 {
            (folder.fold)(Strided { ptr, pitch: 0, step: 0 }, values, totals, position, 1, count);
        }
        (folder.finish)(out, ptr, 1);
    })
}

/// `out = a @ b`. The words are the address and the two strides of each, and then the rows, the terms and the columns.
pub unsafe extern "C" fn multiply(dtype: &DType, words: &[u64; 12]) -> u64 {
    let (shift, shape) = (dtype.size().ilog2(), [words[9] as usize, words[10] as usize, words[11] as usize]);
    let matrix = |at: usize| {
        (
            std::ptr::with_exposed_provenance_mut::<u8>(words[at] as usize),
            words[at + 1] as isize >> shift,
            words[at + 2] as isize >> shift,
        )
    };
    let mut is_done = true;
    // SAFETY: machine code passes matrices of matching shapes, of which the output is dense and new.
    let raised = raised_by(|| unsafe {
        match shape.contains(&0) {
            true => matrix(0).0.write_bytes(0, (shape[0] * shape[2]) << shift),
            false => is_done = ndfuse_cpu::multiply_if_small(*dtype, [matrix(0), matrix(3), matrix(6)], shape),
        }
    });
    if is_done { raised } else { FAILED }
}

/// A reduction along some axes, for the CPU backend.
pub struct AlongAxes {
    pub runtime: &'static Runtime,
    pub action: Action,
    pub input: DType,
    pub output: DType,
    pub ndim: usize,
}

/// `words` has those of the output, which keeps the folded axes, and then those of the input.
pub unsafe extern "C" fn fold_along_axes(fold: &AlongAxes, words: *const u64) -> u64 {
    let array = |at: usize, dtype: DType| {
        // SAFETY: machine code has stored these words.
        let words =
            unsafe { std::slice::from_raw_parts(words.add(at * (SHAPE + 2 * fold.ndim)), SHAPE + 2 * fold.ndim) };
        let (shape, strides) = words[SHAPE..].split_at(fold.ndim);
        let shape: Dims<usize> = shape.iter().map(|&extent| extent as usize).collect();
        let strides = strides.iter().map(|&stride| stride as isize >> dtype.size().ilog2()).collect();
        (std::ptr::with_exposed_provenance_mut::<u8>(words[DATA] as usize), Layout { dtype, offset: 0, shape, strides })
    };
    let (out, input) = (array(0, fold.output), array(1, fold.input));
    // SAFETY: the arrays have matching shapes, and the output is dense and new.
    let run = || unsafe { fold.runtime.execute_borrowed(fold.action, (out.0, &out.1), (input.0, &input.1)) };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(run))
        .ok()
        .flatten()
        .map_or(FAILED, |raised| raised.bits().into())
}

/// The inner loop of one of NumPy's generalised ufuncs, with its data.
pub struct Gufunc(pub unsafe extern "C" fn(*const u64, *const u64, *const u64, *mut c_void), pub *mut c_void);

/// Any exception counts as a failure, since that is how a singular matrix shows.
pub unsafe extern "C" fn gufunc(inner: &Gufunc, arrays: *const u64, extents: *const u64, steps: *const u64) -> u64 {
    // SAFETY: machine code passes the tables that NumPy would.
    let raised = raised_by(|| unsafe { inner.0(arrays, extents, steps, inner.1) });
    if Flags::from_bits(raised as u8).without(Flags::UNDERFLOW).any() { FAILED } else { 0 }
}

/// The bits of the nearest float16.
pub extern "C" fn half_of(value: f64) -> u64 {
    let half = Scalar::new(DType::F16, Number::Float(value));
    u16::from_le_bytes([half.bytes()[0], half.bytes()[1]]).into()
}

pub extern "C" fn value_of_half(bits: u64) -> f32 {
    // SAFETY: the word begins with the element, the low bytes first.
    unsafe { Scalar::read(DType::F16, (&raw const bits).cast()) }.number().parts().0 as f32
}

pub extern "C" fn round_to_half(value: f64) -> f32 {
    value_of_half(half_of(value))
}

/// The power, or `i64::MIN` if it is too large or no integer.
pub extern "C" fn power_of_integer(base: i64, exponent: i64) -> i64 {
    u32::try_from(exponent).ok().and_then(|exponent| base.checked_pow(exponent)).unwrap_or(i64::MIN)
}

pub unsafe extern "C" fn copy(out: *mut u8, source: *const u8, bytes: usize) -> u64 {
    // SAFETY: machine code passes two dense arrays of this size.
    unsafe { std::ptr::copy(source, out, bytes) };
    0
}
