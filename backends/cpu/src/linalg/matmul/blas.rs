//! Large products on an OpenBLAS that the process has loaded, as it has under NumPy.
//!
//! A large product is one call, which OpenBLAS shares among its own threads. Blocks on ours would each pack a factor
//! again, and measure a fifth slower. A matrix times its own transpose is cut into strips, each a call on one of ours.

use std::ffi::c_int;
use std::sync::{Mutex, OnceLock, PoisonError};

use ndfuse_core::{DType, Number, Scalar};

use super::{Matrix, Product};

/// A product with a shorter side than this is as fast on the gemm crate. So is one with fewer real multiplications,
/// unless it is symmetric.
const SHORTEST_SIDE: usize = 16;
const FEWEST_MULTIPLICATIONS: usize = 1 << 29;

type Letter = *const u8;
type Integer = *const i64;
type In = *const u8;
type Gemm =
    unsafe extern "C" fn(Letter, Letter, Integer, Integer, Integer, In, In, Integer, In, Integer, In, *mut u8, Integer);
type Syrk = unsafe extern "C" fn(Letter, Letter, Integer, Integer, In, In, Integer, In, *mut u8, Integer);

/// Routines with Fortran's conventions and 64-bit integers, for float32, float64, complex64 and complex128.
pub struct Blas {
    pub gemm: [Gemm; 4],
    pub syrk: [Syrk; 4],
    pub threads: unsafe extern "C" fn() -> c_int,
    pub set_threads: unsafe extern "C" fn(c_int),
}

static BLAS: OnceLock<Blas> = OnceLock::new();
/// How many products are using it, and how many threads it had before one of them lowered that.
static USERS: Mutex<(usize, Option<c_int>)> = Mutex::new((0, None));

/// Has every later large product use these routines.
///
/// # Safety
/// They are what their names say, may be called from several threads at once, and stay loaded.
pub unsafe fn use_blas(blas: Blas) {
    _ = BLAS.set(blas);
}

/// The routines for one type. While any such value lives, the number of OpenBLAS's threads is bounded.
pub struct Routines {
    blas: &'static Blas,
    dtype: DType,
    number: usize,
}

impl Routines {
    /// `None` unless there is a BLAS that takes these factors as they lie, and is the faster on their shape.
    pub fn suiting(dtype: DType, product: &Product, most_threads: usize) -> Option<Routines> {
        let &Product { a, b, rows, inner, cols, .. } = product;
        let number = [DType::F32, DType::F64, DType::C64, DType::C128].iter().position(|&known| known == dtype)?;
        let multiplications = (rows * cols).saturating_mul(if dtype == dtype.real() { inner } else { 4 * inner });
        let is_large = multiplications >= FEWEST_MULTIPLICATIONS || product.is_symmetric();
        let blas = BLAS.get().filter(|_| is_large && rows.min(inner).min(cols) >= SHORTEST_SIDE)?;
        transposed(a, rows, inner).and(transposed(b, inner, cols))?;
        let (users, lowered_from) = &mut *USERS.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: `use_blas` was promised these functions.
        unsafe {
            if (blas.threads)() as usize > most_threads {
                lowered_from.get_or_insert((blas.threads)());
                (blas.set_threads)(most_threads as c_int);
            }
        }
        *users += 1;
        Some(Routines { blas, dtype, number })
    }

    fn one_and_zero(&self) -> [Scalar; 2] {
        [1, 0].map(|whole| Scalar::new(self.dtype, Number::Int(whole)))
    }

    /// # Safety
    /// The product is a part of the one that this suits. Its matrices are valid, and its result is nobody else's.
    pub unsafe fn multiply(&self, Product { out, a, b, rows, inner, cols }: Product) {
        let factors = transposed(a, rows, inner).zip(transposed(b, inner, cols));
        let ((how_a, pitch_a), (how_b, pitch_b)) = factors.expect("a part lies as the whole does");
        let ([one, zero], [rows, inner, cols]) = (self.one_and_zero(), [rows, inner, cols].map(|side| side as i64));
        // SAFETY: in Fortran's order the result is its own transpose, which is the product of the factors' in reverse.
        #[rustfmt::skip]
        unsafe {
            (self.blas.gemm[self.number])(
                &how_b, &how_a, &cols, &rows, &inner,
                one.bytes().as_ptr(), b.ptr, &pitch_b, a.ptr, &pitch_a,
                zero.bytes().as_ptr(), out.ptr, &(out.row as i64),
            )
        };
    }

    /// Computes what is on and above the diagonal of a matrix times its own transpose.
    ///
    /// # Safety
    /// As for [`Routines::multiply`].
    pub unsafe fn multiply_by_transpose(&self, Product { out, b, inner, cols, .. }: Product) {
        let (how, pitch) = transposed(b, inner, cols).expect("a part lies as the whole does");
        let [one, zero] = self.one_and_zero();
        // SAFETY: what is below the diagonal in Fortran's order is above it in C's.
        #[rustfmt::skip]
        unsafe {
            (self.blas.syrk[self.number])(
                &b'L', &how, &(cols as i64), &(inner as i64),
                one.bytes().as_ptr(), b.ptr, &pitch,
                zero.bytes().as_ptr(), out.ptr, &(out.row as i64),
            )
        };
    }
}

impl Drop for Routines {
    fn drop(&mut self) {
        let (users, lowered_from) = &mut *USERS.lock().unwrap_or_else(PoisonError::into_inner);
        *users -= 1;
        if let Some(threads) = lowered_from.take_if(|_| *users == 0) {
            // SAFETY: `use_blas` was promised this function.
            unsafe { (self.blas.set_threads)(threads) };
        }
    }
}

/// The letter and the leading dimension with which Fortran reads the transpose of a matrix, if it can.
fn transposed(Matrix { row, col, .. }: Matrix, rows: usize, cols: usize) -> Option<(u8, i64)> {
    match () {
        () if col == 1 && row >= cols as isize => Some((b'N', row as i64)),
        () if row == 1 && col >= rows as isize => Some((b'T', col as i64)),
        () => None,
    }
}
