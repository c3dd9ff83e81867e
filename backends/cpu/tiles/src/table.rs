//! Every loop, chosen once for this processor.

use std::sync::LazyLock;

use ndfuse_types::{DType, Op};

use crate::fold::{self, Combine, Folder};
use crate::map::{self, MapLoop};

type ByDType<T> = [T; DType::ALL.len()];

pub struct Table {
    pub maps: [ByDType<Option<MapLoop>>; Op::ALL.len()],
    pub casts: ByDType<ByDType<MapLoop>>,
    pub reductions: [ByDType<Folder>; Combine::ALL.len()],
    pub scans: [ByDType<Folder>; Combine::ALL.len()],
    /// Argmin, then argmax.
    pub args: [ByDType<Folder>; 2],
}

pub static TABLE: LazyLock<Table> = LazyLock::new(|| {
    #[cfg(target_arch = "x86_64")]
    {
        if crate::x86::detected() { crate::x86::table() } else { Table::portable() }
    }
    #[cfg(target_arch = "aarch64")]
    {
        crate::vector::table()
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    Table::new::<true>()
});

impl Table {
    /// The loops that need no vector instructions.
    pub fn portable() -> Table {
        Table::new::<false>()
    }

    /// With `VECTOR` the loops are shaped for vector registers; on x86-64 they then need AVX2.
    pub(crate) fn new<const VECTOR: bool>() -> Table {
        Table {
            maps: std::array::from_fn(|op| DType::ALL.map(|dtype| map::for_op::<VECTOR>(Op::ALL[op], dtype))),
            casts: DType::ALL.map(|from| DType::ALL.map(|to| map::for_cast::<VECTOR>(from, to))),
            reductions: Combine::ALL.map(|combine| DType::ALL.map(|dtype| fold::reduction::<VECTOR>(combine, dtype))),
            scans: Combine::ALL.map(|combine| DType::ALL.map(|dtype| fold::scan::<VECTOR>(combine, dtype))),
            args: [DType::ALL.map(fold::arg::<false, VECTOR>), DType::ALL.map(fold::arg::<true, VECTOR>)],
        }
    }
}
