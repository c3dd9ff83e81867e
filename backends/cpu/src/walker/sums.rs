//! Finishing the float sums that machine code begins in registers, in the order in which the interpreter adds.

use std::ops::Add;

use ndfuse_loops::{Source, Strided, first_half};

use crate::emit::{BLOCK_HEADER, SUM_BYTES, SUM_LANES, SummingEntry};
use crate::nest::FOLD_TILE;
use crate::program::Program;
use crate::scratch::Scratch;

/// Shorter rows are mostly their final sum.
pub const SHORTEST_ROW: usize = 32;
/// No block is shorter than such a row.
const MOST_BLOCKS: usize = FOLD_TILE / SHORTEST_ROW;

/// The records of a tile's blocks, as [`SummingEntry`] describes them.
pub struct LaneSums {
    pub entry: SummingEntry,
    _memory: Scratch,
    is_double: bool,
    record_bytes: usize,
    /// The present tile's, and the one before: a long row's last tile is shorter than its others.
    tiles: [Records; 2],
}

#[derive(Clone, Copy)]
struct Records {
    start: *mut u8,
    rows: usize,
    cols: usize,
    /// The blocks in a row, if halving it always gives halves that have equally many.
    balanced: Option<usize>,
}

impl LaneSums {
    pub fn new(entry: SummingEntry, program: &Program) -> Option<LaneSums> {
        let is_double = program.segments.last()?.width? == size_of::<f64>();
        let record_bytes = BLOCK_HEADER + program.lane_sums().count() * SUM_BYTES;
        let memory = Scratch::new(2 * MOST_BLOCKS * record_bytes).ok()?;
        let blank =
            |start: usize| Records { start: memory.ptr().wrapping_add(start), rows: 0, cols: 0, balanced: None };
        let tiles = [blank(0), blank(MOST_BLOCKS * record_bytes)];
        Some(LaneSums { entry, _memory: memory, is_double, record_bytes, tiles })
    }

    /// The records for a tile of a kernel that folds, whose rows are not shorter than [`SHORTEST_ROW`].
    #[inline]
    pub fn records(&mut self, rows: usize, cols: usize) -> *mut u8 {
        let fits = |records: Records| (records.rows, records.cols) == (rows, cols);
        if !fits(self.tiles[0]) {
            self.tiles.swap(0, 1);
            if !fits(self.tiles[0]) {
                self.lay_out(rows, cols);
            }
        }
        self.tiles[0].start
    }

    fn lay_out(&mut self, rows: usize, cols: usize) {
        /// Visits each block's end, and the number of pairs of halves that it completes. Returns [`Records::balanced`].
        fn each_block(start: usize, length: usize, pairs: usize, visit: &mut impl FnMut([usize; 2])) -> Option<usize> {
            let Some(half) = first_half(length, SUM_LANES) else {
                visit([start + length - length % SUM_LANES, pairs]);
                return Some(1);
            };
            let (first, second) =
                (each_block(start, half, 0, visit), each_block(start + half, length - half, pairs + 1, visit));
            first.filter(|_| first == second).map(|blocks| 2 * blocks)
        }
        assert!(cols >= SHORTEST_ROW && rows * cols <= FOLD_TILE);
        let (start, mut balanced) = (self.tiles[0].start, None);
        let mut record = start;
        let mut write = |header: [usize; 2]| {
            // SAFETY: there is room for the most blocks that a tile can have, and records are aligned.
            unsafe { record.cast::<[usize; 2]>().write(header) };
            record = record.wrapping_add(self.record_bytes);
        };
        (0..rows).for_each(|_| balanced = each_block(0, cols, 0, &mut write));
        self.tiles[0] = Records { start, rows, cols, balanced };
    }

    /// Adds each row's sum to its float64 accumulator.
    ///
    /// # Safety
    /// The entry has just run on the latest records, and `values` and `accumulators` are those of sum `number`.
    pub unsafe fn absorb(&self, number: usize, values: Source, accumulators: Strided) {
        let (mut record, place) = (self.tiles[0].start.cast_const(), BLOCK_HEADER + number * SUM_BYTES);
        for row in 0..self.tiles[0].rows as isize {
            // SAFETY: the row has these records, values and accumulator, of the type that the entry sums.
            unsafe {
                let start = values.ptr.offset(row * values.pitch);
                *accumulators.ptr.offset(row * accumulators.pitch).cast::<f64>() += if self.is_double {
                    self.sum::<f64>(&mut record, place, start.cast())
                } else {
                    self.sum::<f32>(&mut record, place, start.cast()).into()
                };
            }
        }
    }

    /// The sum at this place of a row's records, of which this is the first. It moves past them.
    #[inline(always)]
    unsafe fn sum<T: Copy + Default + Add<Output = T>>(
        &self,
        record: &mut *const u8,
        place: usize,
        row: *const T,
    ) -> T {
        let Records { cols, balanced, .. } = self.tiles[0];
        let (first, whole) = (*record, cols - cols % SUM_LANES);
        let at = |block: usize| first.wrapping_add(block * self.record_bytes);
        // SAFETY: it is called only for the row's blocks.
        let block = |block: usize| unsafe {
            let halves = at(block).add(place).cast::<T>();
            halves.read() + halves.add(if size_of::<T>() == size_of::<f64>() { 1 } else { 4 }).read()
        };
        // SAFETY: the values after the last block have been stored.
        let last = |at: usize| (whole..cols).fold(block(at), |total, col| total + unsafe { row.add(col).read() });
        if let Some(blocks @ ..=8) = balanced {
            *record = at(blocks);
            let two = |at: usize| block(at) + block(at + 1);
            return match blocks {
                1 => last(0),
                2 => block(0) + last(1),
                4 => two(0) + (block(2) + last(3)),
                _ => (two(0) + two(2)) + (two(4) + (block(6) + last(7))),
            };
        }
        let (mut first_halves, mut depth, mut number) = ([T::default(); 8], 0, 0);
        loop {
            // SAFETY: the row has records until one ends at its last whole lanes.
            let [end, pairs] = unsafe { at(number).cast::<[usize; 2]>().read() };
            let total = if end == whole { last(number) } else { block(number) };
            let total = first_halves[depth - pairs..depth].iter().rfold(total, |second, &first| first + second);
            number += 1;
            if end == whole {
                *record = at(number);
                return total;
            }
            first_halves[depth - pairs] = total;
            depth = depth - pairs + 1;
        }
    }
}
