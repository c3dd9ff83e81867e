//! Elementwise loops that the compiler does not find by itself, written over the SIMD type of `ndfuse-math`. They name
//! no processor's instructions, and may run wherever its `Baseline` register has been detected.

mod complex;
mod complex_exp;
mod division;
mod half;
mod math;
mod power;
pub mod staged;

use ndfuse_types::{DType, Kind, Op};

use crate::table::Table;

type Vector<T> = ndfuse_math::simd::Vector<T, ndfuse_math::simd::Baseline>;

/// The compiler's vector loops, with those of this module in place of the ones that they beat.
pub fn table() -> Table {
    let mut table = Table::new::<true>();
    for dtype in DType::ALL {
        for &op in Op::ALL.iter().filter(|op| op.signature(dtype).is_some()) {
            let better = match (dtype.kind(), dtype) {
                (_, DType::F16) => half::lookup(op),
                (Kind::Float, _) => division::lookup(op, dtype).or_else(|| math::lookup(op, dtype)),
                (Kind::Unsigned | Kind::Signed, _) => division::lookup(op, dtype).or_else(|| power::lookup(op, dtype)),
                (Kind::Complex, _) => complex::lookup(op, dtype).or_else(|| complex_exp::lookup(op, dtype)),
                (Kind::Bool, _) => None,
            };
            if better.is_some() {
                table.maps[op as usize][dtype as usize] = better;
            }
        }
    }
    table
}
