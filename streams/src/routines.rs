//! NumPy's own samplers, from its C interface for random numbers, reading our words.

use std::ffi::c_void;

use crate::{Pcg64, Words};

/// NumPy's `bitgen_t`.
#[repr(C)]
pub struct BitGenerator {
    state: *mut c_void,
    next_uint64: unsafe extern "C" fn(*mut c_void) -> u64,
    next_uint32: unsafe extern "C" fn(*mut c_void) -> u32,
    next_double: unsafe extern "C" fn(*mut c_void) -> f64,
    next_raw: unsafe extern "C" fn(*mut c_void) -> u64,
}

impl BitGenerator {
    #[inline]
    pub fn unit(&mut self) -> f64 {
        // SAFETY: a bit generator's functions take its state.
        unsafe { (self.next_double)(self.state) }
    }
}

unsafe extern "C" fn word(words: *mut c_void) -> u64 {
    // SAFETY: `reading` has made this the address of words that nothing else uses.
    unsafe { &mut *words.cast::<Words<Pcg64>>() }.word()
}

/// No sampler of float64 or int64 numbers asks for one.
unsafe extern "C" fn half(words: *mut c_void) -> u32 {
    // SAFETY: as above.
    unsafe { word(words) as u32 }
}

unsafe extern "C" fn unit(words: *mut c_void) -> f64 {
    // SAFETY: as above.
    unsafe { &mut *words.cast::<Words<Pcg64>>() }.unit()
}

/// Calls a sampler of NumPy's with a bit generator that reads these words.
#[inline(always)]
pub fn reading<T>(words: &mut Words<Pcg64>, sampler: impl FnOnce(&mut BitGenerator) -> T) -> T {
    let state = std::ptr::from_mut(words).cast();
    sampler(&mut BitGenerator { state, next_uint64: word, next_uint32: half, next_double: unit, next_raw: word })
}

/// `random_standard_normal` or `random_standard_exponential`.
pub type Standard = extern "C" fn(&mut BitGenerator) -> f64;
/// `random_gamma` or `random_beta`.
pub type OfTwo = extern "C" fn(&mut BitGenerator, f64, f64) -> f64;
pub type Poisson = extern "C" fn(&mut BitGenerator, f64) -> i64;
/// It takes the chance, the trials, and zeroed room in which it keeps what it works out from those.
pub type Binomial = extern "C" fn(&mut BitGenerator, f64, i64, &mut [u64; 64]) -> i64;
