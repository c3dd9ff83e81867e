//! A stable radix sort, for long rows of real numbers. `radix.c` describes it.

use ndfuse_core::{DType, Kind, Result};

use super::{Routine, Worker, last_extent};
use crate::driver::{Driver, Region};
use crate::launch::{Array, Launcher};

// As in `radix.c`.
const DIGITS: usize = 256;
const TILE: usize = 15 * DIGITS;
/// A row's digits are first counted by this many groups at most, whose counts one group then adds up.
const MOST_SURVEYORS: usize = 256;
/// The tiles of a longer row are placed by a launch for that.
const MOST_ADDED_TILES: usize = 8;
/// A shorter row leaves most of a tile empty, and takes few merges.
const SHORTEST_ROW: usize = 1024;

/// How a tile finds its place, as in `radix.c`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    LooksBack,
    AddsUp,
    IsPlaced,
}

/// The unsigned type with a key's bits, its sign bit, and the bits above which it is NaN. All true bools are equal, as
/// NaNs are.
fn key_format(dtype: DType) -> (DType, usize, usize) {
    let bits = [DType::U8, DType::U16, DType::U32, DType::U64][dtype.size().ilog2() as usize];
    let sign = 1 << (8 * dtype.size() - 1);
    match (dtype.kind(), dtype.size()) {
        (Kind::Bool, _) => (bits, 0, 0),
        (Kind::Unsigned, _) => (bits, 0, usize::MAX),
        (Kind::Signed, _) => (bits, sign, usize::MAX),
        (_, 2) => (bits, sign, 0x7c00),
        (_, 4) => (bits, sign, f32::INFINITY.to_bits() as usize),
        _ => (bits, sign, f64::INFINITY.to_bits() as usize),
    }
}

impl<D: Driver> Launcher<'_, D> {
    pub(super) fn suits_radix_sort(&self, values: &Array<'_, D::Memory>) -> bool {
        self.tuning.threads == DIGITS
            && values.layout.dtype.kind() != Kind::Complex
            && last_extent(values) >= SHORTEST_ROW
    }

    pub(super) fn radix_sort(
        &mut self,
        values: &Array<'_, D::Memory>,
        out: &Array<'_, D::Memory>,
        places: bool,
    ) -> Result<()> {
        let ((dtype, sign, infinity), length) = (key_format(values.layout.dtype), last_extent(values));
        let (rows, tiles, passes) = (values.layout.size() / length, length.div_ceil(TILE), dtype.size());
        let surveyors = tiles.min(MOST_SURVEYORS);
        let way = match tiles {
            _ if self.driver.device().groups_cooperate => Way::LooksBack,
            ..=MOST_ADDED_TILES => Way::AddsUp,
            _ => Way::IsPlaced,
        };
        let tables = [4 * passes, rows * surveyors * passes * DIGITS * 4, rows * tiles * DIGITS * 8];
        self.with_regions(tables, |launcher, [tickets, surveys, tallies]| {
            let run =
                |launcher: &mut Self, entry, groups, [from, to, before, after]: [Region<'_, D::Memory>; 4], pass| {
                    let (template, arrays) =
                        (include_str!("../c/methods/radix.c"), &["$U", "$U", "i64", "i64", "u32", "u32", "u64"]);
                    let routine = Routine { template, entry, dtype, arrays, words: 8, worker: Worker::Group };
                    let own = [length, tiles, surveyors, pass, sign, infinity, places.into(), way as usize];
                    launcher.items(routine, [groups, TILE], &[from, to, before, after, tickets, surveys, tallies], &own)
                };
            launcher.in_passes(values, out, places, passes, |launcher, pass, regions| {
                if pass == 0 {
                    run(launcher, "survey", rows * surveyors, regions, pass)?;
                }
                if way != Way::LooksBack && tiles > 1 {
                    run(launcher, "count_tile", rows * tiles, regions, pass)?;
                }
                if way == Way::IsPlaced {
                    run(launcher, "place_tiles", rows * DIGITS, regions, pass)?;
                }
                run(launcher, "move_tile", rows * tiles, regions, pass)
            })
        })
    }
}
