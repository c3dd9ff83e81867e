//! What the compiler does not find by itself on x86-64. Nothing here may run unless [`detected`] holds.

mod casts;
mod complex;
mod division;
mod power;
pub mod rows;
mod staged;
pub mod transpose;

use ndfuse_types::element::{Element, f16};
use ndfuse_types::{DType, Kind, Op};

use crate::map::kernel::{Kernel, vector_loop};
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
            let better = match (from.kind(), from, op) {
                (_, DType::F16, Op::Maximum) => Some(vector_loop::<HalfExtreme<true>> as _),
                (_, DType::F16, Op::Minimum) => Some(vector_loop::<HalfExtreme<false>> as _),
                (_, DType::F16, _) => staged::half_loop(op),
                (Kind::Float, ..) => division::lookup(op, from).or_else(|| staged::math_loop(op, from)),
                (Kind::Unsigned | Kind::Signed, ..) => division::lookup(op, from).or_else(|| power::lookup(op, from)),
                (Kind::Complex, ..) => complex::lookup(op, from),
                (Kind::Bool, ..) => None,
            };
            if better.is_some() {
                table.maps[op as usize][from as usize] = better;
            }
        }
    }
    table
}

/// Float16's maximum or minimum, which breaks ties differently from float32's and needs no rounding.
struct HalfExtreme<const GREATEST: bool>;

impl<const GREATEST: bool> Kernel for HalfExtreme<GREATEST> {
    type X = f16;
    type Y = f16;
    type Z = ();
    type Out = f16;

    #[inline(always)]
    fn element(x: f16, y: f16, (): ()) -> f16 {
        if GREATEST { x.greatest(y) } else { x.least(y) }
    }
}
