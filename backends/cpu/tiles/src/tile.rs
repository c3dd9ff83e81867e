//! Where the elements of a tile lie.

/// An input. Each row is contiguous, or is one element repeated.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub ptr: *const u8,
    pub pitch: isize,
    pub repeated: bool,
}

/// An output, with contiguous rows.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub ptr: *mut u8,
    pub pitch: isize,
}

/// A tile with any distance between rows (`pitch`) and between columns (`step`).
#[derive(Clone, Copy, Debug)]
pub struct Strided {
    pub ptr: *mut u8,
    pub pitch: isize,
    pub step: isize,
}

/// The element in row `r` and column `c` has the index `start + r * row + c * col`. Neither factor is negative.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub start: i64,
    pub row: i64,
    pub col: i64,
}

// Unused operands may hold anything, so addresses wrap.
#[inline(always)]
fn offset(count: usize, distance: isize) -> isize {
    (count as isize).wrapping_mul(distance)
}

impl Source {
    #[inline(always)]
    pub fn row<T>(&self, row: usize) -> *const T {
        self.ptr.wrapping_offset(offset(row, self.pitch)).cast()
    }
}

impl Target {
    #[inline(always)]
    pub fn row<T>(&self, row: usize) -> *mut T {
        self.ptr.wrapping_offset(offset(row, self.pitch)).cast()
    }
}

impl Strided {
    #[inline(always)]
    pub(crate) fn at<T>(&self, row: usize, col: usize) -> *mut T {
        self.ptr.wrapping_offset(offset(row, self.pitch)).wrapping_offset(offset(col, self.step)).cast()
    }

    #[inline(always)]
    pub(crate) fn transposed(self) -> Strided {
        Strided { ptr: self.ptr, pitch: self.step, step: self.pitch }
    }
}

impl Position {
    #[inline(always)]
    pub(crate) fn at(&self, row: usize, col: usize) -> i64 {
        self.start + row as i64 * self.row + col as i64 * self.col
    }
}

/// Stops the compiler from vectorising or unrolling the enclosing loop. Such a loop is a short tail, or has a body
/// that is a vector already, and would only grow.
#[inline(always)]
pub(crate) fn keep_rolled() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: no instruction is emitted.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}
