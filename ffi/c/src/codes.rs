//! The header's constants. Each is a place in a table, counted from 1, so the tables may grow only at their ends.

use ndfuse_core::{DType, Op};

use crate::failure::{Failure, Result};

pub const API_VERSION: i32 = 1001;

pub const WRITABLE: u32 = 1;
pub const EXCLUSIVE: u32 = 2;
pub const ON_HOST: u32 = 4;
pub const KEEP_AXES: u32 = 8;
pub const ACCUMULATE: u32 = 16;

pub const ALL_AXES: i32 = i32::MIN;

#[inline(always)]
pub fn decode<T: Copy>(table: &[T], code: i32, name: &str) -> Result<T> {
    let found = table.get((code as usize).wrapping_sub(1)).copied();
    found.ok_or_else(|| Failure::value(format!("`{name}` must be from 1 to {}, not {code}", table.len())))
}

#[inline(always)]
pub fn op(code: i32) -> Result<Op> {
    decode(Op::ALL, code, "op")
}

#[inline(always)]
pub fn dtype(code: i32) -> Result<DType> {
    decode(&DType::ALL, code, "dtype")
}

#[inline(always)]
pub fn dtype_or_auto(code: i32) -> Result<Option<DType>> {
    (code != 0).then(|| dtype(code)).transpose()
}

pub fn of_dtype(dtype: DType) -> i32 {
    dtype as i32 + 1
}

pub fn axis(code: i32) -> Option<isize> {
    (code != ALL_AXES).then_some(code as isize)
}

/// Whether each of the flags that a function takes is set. Any other is refused.
pub fn flags<const N: usize>(given: u32, taken: [u32; N]) -> Result<[bool; N]> {
    match taken.iter().fold(given, |rest, flag| rest & !flag) {
        0 => Ok(taken.map(|flag| given & flag != 0)),
        rest => Err(Failure::value(format!("this function does not take the flags {rest:#x}"))),
    }
}
