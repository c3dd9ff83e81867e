//! What the compiler does not find by itself on x86-64. Nothing here may run unless [`detected`] holds.

mod casts;
mod complex;
mod complex_exp;
mod division;
mod half;
mod math;
mod power;
pub mod rows;
mod staged;
pub mod transpose;

use ndfuse_types::{DType, Kind, Op};

use crate::table::Table;

#[inline]
pub fn detected() -> bool {
    static DETECTED: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && is_x86_feature_detected!("popcnt")
    });
    *DETECTED
}

/// The vector loops, with those of this module in place of the ones that they beat.
pub fn table() -> Table {
    let mut table = Table::new::<true>();
    for from in DType::ALL {
        for to in DType::ALL {
            if let Some(better) = casts::lookup(from, to) {
                table.casts[from as usize][to as usize] = better;
            }
        }
        for &op in Op::ALL.iter().filter(|op| op.signature(from).is_some()) {
            let better = match (from.kind(), from) {
                (_, DType::F16) => half::lookup(op),
                (Kind::Float, _) => division::lookup(op, from).or_else(|| math::lookup(op, from)),
                (Kind::Unsigned | Kind::Signed, _) => division::lookup(op, from).or_else(|| power::lookup(op, from)),
                (Kind::Complex, _) => complex::lookup(op, from).or_else(|| complex_exp::lookup(op, from)),
                (Kind::Bool, _) => None,
            };
            if better.is_some() {
                table.maps[op as usize][from as usize] = better;
            }
        }
    }
    table
}
