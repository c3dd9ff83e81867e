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
        fn each_end(start: usize, length: usize, visit: &mut impl FnMut(usize)) {
            let Some(half) = first_half(length, SUM_LANES) else { return visit(start + length - length % SUM_LANES) };
            each_end(start, half, visit);
            each_end(start + half, length - half, visit);
        }
        if std::mem::replace(&mut self.tile, (rows, cols)) != (rows, cols) {
            assert!(cols >= SHORTEST_ROW && rows * cols <= FOLD_TILE);
            let mut record = self.records.ptr();
            let mut write = |end: usize| {
                // SAFETY: no block is shorter than `SHORTEST_ROW`, so there is room for all, and records are aligned.
                unsafe { record.cast::<usize>().write(end) };
                record = record.wrapping_add(self.record_bytes);
            };
            (0..rows).for_each(|_| each_end(0, cols, &mut write));
        }
        self.records.ptr()
    }

    /// Adds each row's sum to its float64 accumulator.
    ///
    /// # Safety
    /// The entry has just run on the latest records, and `values` and `accumulators` are those of sum `number`.
    pub unsafe fn absorb(&self, number: usize, values: Source, accumulators: Strided) {
        let mut lanes = self.records.ptr().wrapping_add(BLOCK_HEADER + number * self.lane_bytes).cast_const();
        for row in 0..self.tile.0 as isize {
            // SAFETY: the row has these records, values and accumulator, of the type that has these lanes.
            unsafe {
                let start = values.ptr.offset(row * values.pitch);
                *accumulators.ptr.offset(row * accumulators.pitch).cast::<f64>() +=
                    if self.lane_bytes == size_of::<[f64; SUM_LANES]>() {
                        self.sum::<f64>(&mut lanes, start.cast(), self.tile.1)
                    } else {
                        self.sum::<f32>(&mut lanes, start.cast(), self.tile.1).into()
                    };
            }
        }
    }

    /// The sum of `length` values from `start`, whose blocks' lanes begin at `lanes`, which moves past them.
    unsafe fn sum<T: Copy + Add<Output = T>>(&self, lanes: &mut *const u8, start: *const T, length: usize) -> T {
        // SAFETY: the records follow these same halves, and the values after the last block have been stored.
        unsafe {
            if let Some(half) = first_half(length, SUM_LANES) {
                return self.sum(lanes, start, half) + self.sum(lanes, start.add(half), length - half);
            }
            let [a, b, c, d, e, f, g, h] = lanes.cast::<[T; SUM_LANES]>().read();
            *lanes = lanes.wrapping_add(self.record_bytes);
            let whole = ((a + b) + (c + d)) + ((e + f) + (g + h));
            (length - length % SUM_LANES..length).fold(whole, |total, at| total + start.add(at).read())
        }
    }
}
