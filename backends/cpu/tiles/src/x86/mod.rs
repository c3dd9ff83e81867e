//! Casts, transposes and work across lanes, which need x86-64's own instructions. Nothing here may run unless
//! [`detected`] holds.

mod casts;
pub mod rows;
pub mod transpose;

use ndfuse_types::DType;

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

/// The vector loops, with this processor's casts.
pub fn table() -> Table {
    let mut table = crate::vector::table();
    for (from, to) in DType::ALL.into_iter().flat_map(|from| DType::ALL.map(|to| (from, to))) {
        let known = &mut table.casts[from as usize][to as usize];
        *known = casts::lookup(from, to).unwrap_or(*known);
    }
    table
}
