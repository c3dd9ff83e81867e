//! Single values, with a dtype and without.

use half::f16;
use serde::{Deserialize, Serialize};

use crate::element::round_to_odd;
use crate::{DType, Kind};

/// A value with no dtype. As an operand it is weak, like a Python scalar: it takes the type of the arrays beside it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Bool(bool),
    Int(i128),
    Float(f64),
    Complex(f64, f64),
}

impl Number {
    /// The dtype that the number has on its own.
    #[inline]
    pub fn default_dtype(self) -> DType {
        match self {
            Number::Bool(_) => DType::Bool,
            Number::Int(_) => DType::I64,
            Number::Float(_) => DType::F64,
            Number::Complex(..) => DType::C128,
        }
    }

    /// The common type of this weak number and a typed operand.
    #[inline]
    pub fn promote(self, strong: DType) -> DType {
        match (self, strong.kind()) {
            (Number::Int(_), Kind::Bool) => DType::I64,
            (Number::Float(_) | Number::Complex(..), Kind::Bool | Kind::Unsigned | Kind::Signed) => {
                self.default_dtype()
            }
            (Number::Complex(..), Kind::Float) => strong.promote(DType::C64),
            _ => strong,
        }
    }

    /// The real and imaginary parts, rounded to float64.
    #[inline]
    pub fn parts(self) -> (f64, f64) {
        match self {
            Number::Bool(value) => (f64::from(u8::from(value)), 0.0),
            Number::Int(value) => (i64::try_from(value).map_or_else(|_| value as f64, |small| small as f64), 0.0),
            Number::Float(value) => (value, 0.0),
            Number::Complex(re, im) => (re, im),
        }
    }
}

/// One element of a dtype, held as its bytes in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scalar {
    dtype: DType,
    words: [u64; 2],
}

const _: () = assert!(cfg!(target_endian = "little"), "ndfuse needs a little-endian processor");

impl Scalar {
    /// Converts a number: integers wrap, floats round, and an imaginary part with no place is dropped.
    #[inline]
    pub fn new(dtype: DType, number: Number) -> Scalar {
        let (re, im) = number.parts();
        let words = match (dtype, number) {
            (DType::Bool, _) => [u64::from(re != 0.0 || im != 0.0), 0],
            (DType::F16, _) => [u64::from(f16::from_f32(round_to_odd(re)).to_bits()), 0],
            (DType::F32, _) => [u64::from((re as f32).to_bits()), 0],
            (DType::F64, _) => [re.to_bits(), 0],
            (DType::C64, _) => [u64::from((re as f32).to_bits()) | u64::from((im as f32).to_bits()) << 32, 0],
            (DType::C128, _) => [re.to_bits(), im.to_bits()],
            (_, Number::Int(value)) => [value as u64 & (u64::MAX >> (64 - 8 * dtype.size())), 0],
            _ => return Scalar::new(dtype, Number::Int(re as i128)),
        };
        Scalar { dtype, words }
    }

    /// Reads one element.
    ///
    /// # Safety
    /// `source` must be readable for `dtype.size()` bytes.
    #[inline]
    pub unsafe fn read(dtype: DType, source: *const u8) -> Scalar {
        // SAFETY: each arm reads `dtype.size()` bytes, which the caller vouches for.
        let words = unsafe {
            match dtype.size() {
                1 => [u64::from(*source), 0],
                2 => [u64::from(source.cast::<u16>().read_unaligned()), 0],
                4 => [u64::from(source.cast::<u32>().read_unaligned()), 0],
                8 => [source.cast::<u64>().read_unaligned(), 0],
                _ => source.cast::<[u64; 2]>().read_unaligned(),
            }
        };
        Scalar { dtype, words }
    }

    /// Writes the element.
    ///
    /// # Safety
    /// `target` must be writable for `self.dtype().size()` bytes.
    #[inline]
    pub unsafe fn write(self, target: *mut u8) {
        // SAFETY: each arm writes `dtype.size()` bytes, which the caller vouches for.
        unsafe {
            match self.dtype.size() {
                1 => *target = self.words[0] as u8,
                2 => target.cast::<u16>().write_unaligned(self.words[0] as u16),
                4 => target.cast::<u32>().write_unaligned(self.words[0] as u32),
                8 => target.cast::<u64>().write_unaligned(self.words[0]),
                _ => target.cast::<[u64; 2]>().write_unaligned(self.words),
            }
        }
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The element's bytes, aligned for its type.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `words` holds 16 initialised bytes, and no dtype is larger.
        unsafe { std::slice::from_raw_parts(self.words.as_ptr().cast(), self.dtype.size()) }
    }

    /// The exact value.
    #[inline]
    pub fn number(self) -> Number {
        let [low, high] = self.words;
        let single = |bits: u64| f64::from(f32::from_bits(bits as u32));
        match self.dtype {
            DType::Bool => Number::Bool(low != 0),
            DType::U8 | DType::U16 | DType::U32 | DType::U64 => Number::Int(low.into()),
            DType::I8 | DType::I16 | DType::I32 | DType::I64 => {
                let unused = 64 - 8 * self.dtype.size();
                Number::Int((((low << unused) as i64) >> unused).into())
            }
            DType::F16 => Number::Float(f16::from_bits(low as u16).to_f64()),
            DType::F32 => Number::Float(single(low)),
            DType::F64 => Number::Float(f64::from_bits(low)),
            DType::C64 => Number::Complex(single(low), single(low >> 32)),
            DType::C128 => Number::Complex(f64::from_bits(low), f64::from_bits(high)),
        }
    }
}
