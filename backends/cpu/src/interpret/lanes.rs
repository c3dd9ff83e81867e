//! Finishing the float sums that machine code begins in registers, in the order in which the interpreter adds.

use std::ops::Add;

use ndfuse_tiles::{Source, Strided, first_half};

use crate::jit::{BLOCK_HEADER, SUM_BYTES, SUM_LANES, SummingEntry};
use crate::program::Program;
use crate::scratch::Scratch;

/// Shorter rows are mostly their final sum.
pub const SHORTEST_ROW: usize = 32;
/// The most elements in a tile.
pub const LONGEST_SUMMED: usize = 8192;
/// A tile of short rows is far smaller than that, and no block of a longer row has fewer than 64 elements.
const MOST_BLOCKS: usize = LONGEST_SUMMED / 64;
const SIZES: usize = 4;

/// The records of a tile's blocks, as [`SummingEntry`] describes them.
pub struct LaneSums {
    pub entry: SummingEntry,
    _memory: Scratch,
    is_double: bool,
    record_bytes: usize,
    /// Those of the latest sizes of tile, the present one first. The nodes of a row have up to four.
    tiles: [Records; SIZES],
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
        let memory = Scratch::new(SIZES * MOST_BLOCKS * record_bytes).ok()?;
        let blank =
            |start: usize| Records { start: memory.ptr().wrapping_add(start), rows: 0, cols: 0, balanced: None };
        let tiles = std::array::from_fn(|number| blank(number * MOST_BLOCKS * record_bytes));
        Some(LaneSums { entry, _memory: memory, is_double, record_bytes, tiles })
    }

    /// The records for a tile of a kernel that folds, whose rows are not shorter than [`SHORTEST_ROW`].
    #[inline]
    pub fn records(&mut self, rows: usize, cols: usize) -> *mut u8 {
        let fits = |records: Records| (records.rows, records.cols) == (rows, cols);
        if !fits(self.tiles[0]) {
            let found = self.tiles.iter().position(|&records| fits(records));
            if let Some(found) = found {
                self.tiles.swap(0, found);
            } else {
                self.tiles.rotate_right(1);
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
        assert!(cols >= SHORTEST_ROW && rows * (cols / 64).max(1) <= MOST_BLOCKS);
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
        if let Some(blocks @ ..=2) = balanced {
            *record = at(blocks);
            return if blocks == 1 { last(0) } else { block(0) + last(1) };
        }
        if let Some(blocks) = balanced {
            *record = at(blocks);
            let four = |at: usize| (block(at) + block(at + 1)) + (block(at + 2) + block(at + 3));
            let (mut sums, mut count) = ([T::default(); MOST_BLOCKS / 4], blocks / 4);
            (0..count - 1).for_each(|number| sums[number] = four(4 * number));
            sums[count - 1] = (block(blocks - 4) + block(blocks - 3)) + (block(blocks - 2) + last(blocks - 1));
            while count > 1 {
                count /= 2;
                (0..count).for_each(|number| sums[number] = sums[2 * number] + sums[2 * number + 1]);
            }
            return sums[0];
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
