//! Sorting, by merges where a radix sort does not suit, and binary search.

use ndfuse_core::{DType, Kind, Result};

use super::{Routine, bytes_of, last_extent};
use crate::driver::{Driver, Region};
use crate::launch::{Array, Launcher};

// The steps in `order.c`.
const MERGE: usize = 0;
const MERGE_WITH_PLACES: usize = 1;
const SEARCH: usize = 2;

fn routine(dtype: DType) -> Routine {
    let template = match dtype.kind() {
        Kind::Complex => concat!(include_str!("../c/methods/complex_order.c"), include_str!("../c/methods/order.c")),
        _ => concat!(include_str!("../c/methods/real_order.c"), include_str!("../c/methods/order.c")),
    };
    Routine::of_items(template, dtype, &["$T", "$T", "i64", "i64"], 4)
}

impl<D: Driver> Launcher<'_, D> {
    pub(super) fn sort(
        &mut self,
        values: &Array<'_, D::Memory>,
        out: &Array<'_, D::Memory>,
        places: bool,
    ) -> Result<()> {
        if self.suits_radix_sort(values) {
            return self.radix_sort(values, out, places);
        }
        let (routine, length) = (routine(values.layout.dtype), last_extent(values));
        let passes = length.next_power_of_two().ilog2().max(1) as usize;
        // Each item finds its place in a merge by bisection, and then writes this many elements.
        let run = if self.is_serial() { 1024 } else { 4 };
        let items = [values.layout.size() / length * length.div_ceil(run), run.min(length)];
        let step = if places { MERGE_WITH_PLACES } else { MERGE };
        self.in_passes(values, out, places, passes, |launcher, pass, regions| {
            launcher.items(routine, items, &regions, &[step, length, run, 1 << pass])
        })
    }

    /// Runs the passes of a sort. Each gets where the keys come from and go to, and then the same for their places.
    pub(super) fn in_passes(
        &mut self,
        values: &Array<'_, D::Memory>,
        out: &Array<'_, D::Memory>,
        places: bool,
        passes: usize,
        mut run: impl FnMut(&mut Self, usize, [Region<'_, D::Memory>; 4]) -> Result<()>,
    ) -> Result<()> {
        let sizes =
            [bytes_of(values), if places { bytes_of(values) } else { 0 }, if places { bytes_of(out) } else { 0 }];
        self.with_regions(sizes, |launcher, [odd_keys, even_keys, odd_places]| {
            // By the number of passes that remain, so that the last writes the output.
            let keys = [if places { even_keys } else { Region::of(out) }, odd_keys];
            let moved = if places { [Region::of(out), odd_places] } else { keys };
            let mut from = launcher.dense(values, keys[passes % 2])?;
            for pass in 0..passes {
                let to = (passes - pass - 1) % 2;
                run(launcher, pass, [from, keys[to], moved[1 - to], moved[to]])?;
                from = keys[to];
            }
            Ok(())
        })
    }

    pub(super) fn search(
        &mut self,
        sorted: &Array<'_, D::Memory>,
        keys: &Array<'_, D::Memory>,
        out: &Array<'_, D::Memory>,
        right: bool,
    ) -> Result<()> {
        let sizes = [sorted, keys].map(|array| if array.layout.is_c_contiguous() { 0 } else { bytes_of(array) });
        self.with_regions(sizes, |launcher, [for_sorted, for_keys]| {
            let (table, wanted) = (launcher.dense(sorted, for_sorted)?, launcher.dense(keys, for_keys)?);
            let (regions, own) =
                ([table, wanted, Region::of(out), Region::of(out)], [SEARCH, last_extent(sorted), right.into()]);
            launcher.items(routine(keys.layout.dtype), [keys.layout.size(), 1], &regions, &own)
        })
    }
}
