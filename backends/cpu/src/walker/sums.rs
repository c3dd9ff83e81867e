//! Finishing the float sums that machine code begins in registers, in the order in which the interpreter adds.

use std::ops::Add;

use ndfuse_loops::{Source, Strided, first_half};

use crate::emit::{BLOCK_HEADER, SUM_LANES, SummingEntry};
use crate::nest::FOLD_TILE;
use crate::program::Program;
use crate::scratch::Scratch;

/// Shorter rows are mostly their final sum.
pub const SHORTEST_ROW: usize = 32;

/// The records of a tile's blocks, as [`SummingEntry`] describes them.
pub struct LaneSums {
    pub entry: SummingEntry,
    records: Scratch,
    /// The bytes of one sum's lanes, and of a record.
    lane_bytes: usize,
    record_bytes: usize,
    /// The tile that the records are laid out for.
    tile: (usize, usize),
}

impl LaneSums {
    pub fn new(entry: SummingEntry, program: &Program) -> Option<LaneSums> {
        let lane_bytes = SUM_LANES * program.segments.last()?.width?;
        let record_bytes = BLOCK_HEADER + program.lane_sums().count() * lane_bytes;
        let records = Scratch::new(FOLD_TILE / SHORTEST_ROW * record_bytes).ok()?;
        Some(LaneSums { entry, records, lane_bytes, record_bytes, tile: (0, 0) })
    }

    /// The records for a tile of a kernel that folds, whose rows are not shorter than [`SHORTEST_ROW`].
    pub fn records(&mut self, rows: usize, cols: usize) -> *mut u8 {
        /// Visits each block's end, and the number of pairs of halves that it completes.
        fn each_block(start: usize, length: usize, pairs: usize, visit: &mut impl FnMut([usize; 2])) {
            let Some(half) = first_half(length, SUM_LANES) else {
                return visit([start + length - length % SUM_LANES, pairs]);
            };
            each_block(start, half, 0, visit);
            each_block(start + half, length - half, pairs + 1, visit);
        }
        if std::mem::replace(&mut self.tile, (rows, cols)) != (rows, cols) {
            assert!(cols >= SHORTEST_ROW && rows * cols <= FOLD_TILE);
            let mut record = self.records.ptr();
            let mut write = |header: [usize; 2]| {
                // SAFETY: no block is shorter than `SHORTEST_ROW`, so there is room for all, and records are aligned.
                unsafe { record.cast::<[usize; 2]>().write(header) };
                record = record.wrapping_add(self.record_bytes);
            };
            (0..rows).for_each(|_| each_block(0, cols, 0, &mut write));
        }
        self.records.ptr()
    }

    /// Adds each row's sum to its float64 accumulator.
    ///
    /// # Safety
    /// The entry has just run on the latest records, and `values` and `accumulators` are those of sum `number`.
    pub unsafe fn absorb(&self, number: usize, values: Source, accumulators: Strided) {
        let (mut record, lanes) = (self.records.ptr().cast_const(), BLOCK_HEADER + number * self.lane_bytes);
        for row in 0..self.tile.0 as isize {
            // SAFETY: the row has these records, values and accumulator, of the type that has these lanes.
            unsafe {
                let start = values.ptr.offset(row * values.pitch);
                *accumulators.ptr.offset(row * accumulators.pitch).cast::<f64>() +=
                    if self.lane_bytes == size_of::<[f64; SUM_LANES]>() {
                        self.sum::<f64>(&mut record, lanes, start.cast())
                    } else {
                        self.sum::<f32>(&mut record, lanes, start.cast()).into()
                    };
            }
        }
    }

    /// The sum of the row whose first record this is, with its lanes at this offset. It moves past the row's records.
    #[inline(always)]
    unsafe fn sum<T: Copy + Default + Add<Output = T>>(
        &self,
        record: &mut *const u8,
        lanes: usize,
        row: *const T,
    ) -> T {
        let (cols, mut first_halves, mut depth) = (self.tile.1, [T::default(); 8], 0);
        loop {
            // SAFETY: the row has records until one ends near `cols`, and the values after that have been stored.
            unsafe {
                let [end, pairs] = record.cast::<[usize; 2]>().read();
                let [a, b, c, d, e, f, g, h] = record.add(lanes).cast::<[T; SUM_LANES]>().read();
                *record = record.wrapping_add(self.record_bytes);
                let (mut total, is_last) = (((a + b) + (c + d)) + ((e + f) + (g + h)), end + SUM_LANES > cols);
                if is_last {
                    total = (end..cols).fold(total, |total, at| total + row.add(at).read());
                }
                total = first_halves[depth - pairs..depth].iter().rfold(total, |second, &first| first + second);
                if is_last {
                    return total;
                }
                first_halves[depth - pairs] = total;
                depth = depth - pairs + 1;
            }
        }
    }
}
