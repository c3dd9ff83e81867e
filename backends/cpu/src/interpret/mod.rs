//! One thread's walk over part of a stage, tile by tile.

mod columns;
mod fetch;
mod folds;
mod lanes;
mod nodes;
mod overflow;
mod repeat;
mod tile;

use std::ops::Range;

use columns::ColumnSums;
use fetch::Rectangle;
pub use folds::Accumulators;
use folds::accumulator_steps;
pub use lanes::LONGEST_SUMMED;
pub use lanes::LaneSums;
use ndfuse_core::kernel::Site;
use ndfuse_core::{Dims, Error, Flags, Result, Scalar, Stop};
use ndfuse_tiles::Source;
use repeat::Repeats;
use smallvec::{SmallVec, smallvec};

use crate::jit::{Code, Splat};
use crate::nest::Nest;
use crate::program::{Access, Home, OperandId, Program};
use crate::random::Generator;
use crate::scratch::Scratch;

/// The address of each argument's element at index zero.
pub type Origins = SmallVec<[*mut u8; 8]>;

/// The indices from `range` along one axis of a nest, and all along the others. On the first axis of a float
/// sum's row, it is a node of that row.
#[derive(Clone)]
pub struct Part {
    pub axis: usize,
    pub range: Range<usize>,
}

impl Part {
    fn extent(&self, nest: &Nest, axis: usize) -> usize {
        if axis == self.axis { self.range.len() } else { nest.axes[axis].extent }
    }
}

/// Where a tile is.
struct Cursor {
    args: Origins,
    position: isize,
    accumulator: isize,
}

pub struct Walker<'a> {
    nest: &'a Nest,
    program: &'a Program,
    code: Option<&'a Code>,
    scalars: &'a [Splat],
    /// Where each operand's part of the present tile is.
    table: SmallVec<[Source; 12]>,
    /// Where the slots begin, and the bytes in each.
    slots: (*mut u8, usize),
    /// The table has some sums' terms outside their slots.
    has_moved_terms: bool,
    /// The number of columns that the slots' pitches are set for.
    pitched_for: usize,
    /// What each gather last fetched, which an operand that is broadcast over tiles need not fetch again.
    gathered: SmallVec<[(*mut u8, usize, usize); 4]>,
    /// Reading the processor's flags stalls it. So where a part can be run again, they are read only at its end,
    /// until there is something to explain.
    checks_each_step: bool,
    /// A bit for each segment that is being interpreted because its last tile raised an exception.
    noisy: u64,
    stop: Stop,
    lane_sums: Option<LaneSums>,
    column_sums: Option<ColumnSums>,
    /// Whether one of those has taken the present tile's terms.
    has_summed: bool,
    /// The part of the present tile that lies in each window.
    rectangles: Vec<Rectangle>,
    /// For each draw that has been met, with its number among the fetches.
    generators: Vec<(usize, Box<Generator>)>,
    pub raised: Vec<(Site, Flags)>,
}

pub fn splat(scalar: &Scalar) -> Splat {
    // With a constant size each copy is a move, and no call of `memcpy`.
    fn repeat<const SIZE: usize>(bytes: &[u8]) -> Splat {
        let mut splat = Splat([0; 32]);
        splat.0.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|lane| lane.copy_from_slice(&bytes[..SIZE]));
        splat
    }
    let bytes = scalar.bytes();
    match bytes.len() {
        1 => repeat::<1>(bytes),
        2 => repeat::<2>(bytes),
        4 => repeat::<4>(bytes),
        8 => repeat::<8>(bytes),
        _ => repeat::<16>(bytes),
    }
}

/// The bytes of one slot. The extra line keeps neighbours from sharing cache sets exactly.
pub fn slot_bytes(nest: &Nest, program: &Program) -> usize {
    let slots = program.operands.iter().filter(|operand| matches!(operand.home, Home::Slot(_)));
    slots.map(|operand| (nest.tile_size() * operand.dtype.size()).next_multiple_of(64) + 64).max().unwrap_or(0)
}

impl<'a> Walker<'a> {
    /// `slots` has room for the program's slots, and is this walker's own during each walk.
    pub fn new(
        nest: &'a Nest,
        program: &'a Program,
        code: Option<&'a Code>,
        scalars: &'a [Splat],
        slots: &Scratch,
        stop: Stop,
    ) -> Self {
        let slot_bytes = slot_bytes(nest, program);
        let source = |(id, home): (OperandId, Home)| match home {
            Home::Arg(access) => Source {
                ptr: std::ptr::null(),
                pitch: nest.axes[nest.down].strides[id],
                repeated: access == Access::Repeated,
            },
            Home::Scalar(scalar) => Source { ptr: scalars[scalar].0.as_ptr(), pitch: 0, repeated: true },
            Home::Slot(slot) => Source { ptr: slots.ptr().wrapping_add(slot * slot_bytes), pitch: 0, repeated: false },
        };
        let table = program.operands.iter().map(|operand| operand.home).enumerate().map(source).collect();
        let checks_each_step = program.updates && program.watched.any();
        let (gathered, raised) = (SmallVec::new(), Vec::new());
        let sums_rows = nest.along().folded && nest.along().extent >= lanes::SHORTEST_ROW && !nest.flat;
        let entry = code.and_then(Code::summing_entry).filter(|_| sums_rows && !checks_each_step);
        let lane_sums = entry.and_then(|entry| LaneSums::new(entry, program));
        Walker {
            nest,
            program,
            code,
            scalars,
            table,
            slots: (slots.ptr(), slot_bytes),
            has_moved_terms: false,
            pitched_for: 0,
            gathered,
            checks_each_step,
            noisy: 0,
            stop,
            lane_sums,
            column_sums: code.and_then(Code::column_entry).map(ColumnSums::new),
            has_summed: false,
            rectangles: Vec::new(),
            generators: Vec::new(),
            raised,
        }
    }

    /// Runs a part whose folded axes are whole, and stores its results.
    ///
    /// # Safety
    /// The part's elements of each argument, counted from `origins`, must be this thread's to use as the kernel does.
    pub unsafe fn run(&mut self, origins: &Origins, part: &Part) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if self.program.folds.is_empty() && self.run_as_one_tile(origins, part) {
                return Ok(());
            }
            if let Some(accumulators) = self.walk(origins, part)? {
                self.finish(origins, part, &accumulators);
            }
        }
        Ok(())
    }

    /// Spares a small part the set-up of a walk. False if it needs one after all: it has several tiles, or has raised
    /// an exception that must be traced.
    #[inline]
    unsafe fn run_as_one_tile(&mut self, origins: &Origins, part: &Part) -> bool {
        let (nest, watched) = (self.nest, self.program.watched);
        let is_larger = nest.axes.iter().enumerate().any(|(number, axis)| part.extent(nest, number) > axis.tile);
        if is_larger || !nest.tracks.strips.is_empty() {
            return false;
        }
        let mut cursor = Cursor::new(nest, origins, 0);
        if part.range.start > 0 {
            cursor.advance(nest, part.axis, part.range.start as isize, 0);
        }
        self.gathered.clear();
        self.program.gathers.iter().for_each(|_| self.gathered.push((std::ptr::null_mut(), 0, 0)));
        let (rows, cols) = (part.extent(nest, nest.down), part.extent(nest, nest.axes.len() - 1));
        if watched.any() {
            Flags::take();
        }
        // SAFETY: the cursor is at the part, which is one tile.
        unsafe {
            self.compute_tile(&cursor, rows, cols, None);
            self.scatter_tile(&cursor, rows, cols);
        }
        let is_done = self.checks_each_step || !watched.any() || !(Flags::take() & watched).any();
        self.checks_each_step |= !is_done;
        is_done
    }

    /// Runs a part, and leaves its reductions unfinished.
    ///
    /// # Safety
    /// As for [`Walker::run`].
    pub unsafe fn walk(&mut self, origins: &Origins, part: &Part) -> Result<Option<Accumulators>> {
        // SAFETY: the caller's promise is passed on, and only a program that updates nothing runs twice.
        unsafe {
            let accumulators = self.walk_sections(origins, part)?;
            if self.checks_each_step || !(Flags::take() & self.program.watched).any() {
                return Ok(accumulators);
            }
            self.checks_each_step = true;
            self.walk_sections(origins, part)
        }
    }

    unsafe fn walk_sections(&mut self, origins: &Origins, part: &Part) -> Result<Option<Accumulators>> {
        let nest = self.nest;
        let (steps, count) = accumulator_steps(nest, part);
        let accumulators = self.start_folds(count)?;
        accumulators.iter().for_each(|all| self.enter_totals(all, steps[nest.down]));
        self.gathered = smallvec![(std::ptr::null_mut(), 0, 0); self.program.gathers.len()];
        Flags::take();

        let mut ranges: Dims<Range<usize>> = nest.axes.iter().map(|axis| 0..axis.extent).collect();
        ranges[part.axis] = part.range.clone();
        let walk = |walker: &mut Self, ranges: &[Range<usize>]| {
            let accumulator = -(part.range.start as isize) * steps[part.axis];
            let cursor = Cursor::new(nest, origins, accumulator);
            // SAFETY: the ranges lie in the part, and the steps lead from index zero to its accumulators.
            unsafe {
                match (nest.sums.filter(|sums| sums.node_room.is_some()), &accumulators) {
                    (Some(sums), Some(all)) => {
                        let first = nest.row_axis().expect("nodes are those of a row");
                        let node = if part.axis == first { part.range.clone() } else { 0..sums.row };
                        walker.walk_nodes(sums, cursor, (&ranges[..first], node), (all, &steps))
                    }
                    _ => walker.walk_tiles(cursor, ranges, accumulators.as_ref(), &steps),
                }
            }
        };
        if !nest.tracks.strips.is_empty() {
            let (last, columns) = (ranges.len() - 1, ranges[ranges.len() - 1].clone());
            for strip in &nest.tracks.strips {
                ranges[last] = strip.start.max(columns.start)..strip.end.min(columns.end);
                if !ranges[last].is_empty() {
                    walk(self, &ranges)?;
                }
            }
            return Ok(None);
        }
        let sections = nest.sections().filter(|&(axis, length)| ranges[axis].len() > length);
        let (Some((axis, length)), Some(running)) = (sections, &accumulators) else {
            walk(self, &ranges)?;
            return Ok(accumulators);
        };
        // The other folds run on through the sections.
        let (whole, totals) = (ranges[axis].clone(), self.start_folds(count)?.expect("a sum is a fold"));
        for start in whole.clone().step_by(length) {
            ranges[axis] = start..whole.end.min(start + length);
            walk(self, &ranges)?;
            self.move_sums(&totals, running, running);
        }
        self.move_sums(running, &totals, running);
        Ok(accumulators)
    }

    unsafe fn walk_tiles(
        &mut self,
        mut cursor: Cursor,
        ranges: &[Range<usize>],
        accumulators: Option<&Accumulators>,
        steps: &[isize],
    ) -> Result<()> {
        let (nest, program, last) = (self.nest, self.program, self.nest.axes.len() - 1);
        let extents: Dims<usize> = ranges.iter().map(Range::len).collect();
        for (axis, range) in ranges.iter().enumerate().filter(|(_, range)| range.start > 0) {
            cursor.advance(nest, axis, range.start as isize, steps[axis]);
        }
        let mut at: Dims<usize> = smallvec![0; last + 1];
        let (at, extents) = (&mut at[..], &extents[..]);
        // A narrow strip has higher tiles, which fill the same slots.
        let height = match nest.tracks.strips.is_empty() {
            true => nest.axes[nest.down].tile,
            false => nest.tile_size() / nest.along().tile.min(extents[last]),
        };
        let tile = |axis: usize| if axis == nest.down { height } else { nest.axes[axis].tile };
        let moving_axis = (0..=last).rfind(|&axis| extents[axis] > tile(axis));
        let repeated_axis = moving_axis.filter(|&axis| self.can_repeat_along(axis));
        'tiles: loop {
            if self.stop.is_asked() {
                return Err(Error::Interrupted);
            }
            let side = |axis: usize| tile(axis).min(extents[axis] - at[axis]);
            let (rows, cols) = (side(nest.down), side(last));
            // SAFETY: the cursor is at a tile of this size inside the part, and its accumulators are allocated.
            unsafe {
                self.compute_tile(&cursor, rows, cols, None);
                if let Some(all) = accumulators {
                    for (number, fold) in program.folds.iter().enumerate() {
                        let own = all.at(number, fold, &cursor, [steps[nest.down], steps[last]]);
                        self.fold_tile(number, &cursor, all, own, rows, cols);
                    }
                }
                self.scatter_tile(&cursor, rows, cols);
            }
            if let Some(axis) = repeated_axis.filter(|&axis| at[axis] == 0) {
                let tile = tile(axis);
                let run = Repeats { axis, count: extents[axis] / tile - 1, rows, cols };
                // SAFETY: these are the other whole tiles along that axis of the part.
                unsafe { self.repeat_tile(&run, &cursor, accumulators, steps) };
                at[axis] = run.count * tile;
                cursor.advance(nest, axis, at[axis] as isize, steps[axis]);
            }
            for axis in (0..=last).rev() {
                let tile = tile(axis);
                if at[axis] + tile < extents[axis] {
                    at[axis] += tile;
                    cursor.advance(nest, axis, tile as isize, steps[axis]);
                    continue 'tiles;
                } else if at[axis] > 0 {
                    cursor.advance(nest, axis, -(std::mem::take(&mut at[axis]) as isize), steps[axis]);
                }
            }
            return Ok(());
        }
    }
}

impl Cursor {
    /// At index zero.
    #[inline]
    fn new(nest: &Nest, origins: &Origins, accumulator: isize) -> Cursor {
        let mut args = Origins::new();
        origins.iter().for_each(|&origin| args.push(origin));
        nest.tracks.origins.iter().for_each(|&origin| args.push(std::ptr::without_provenance_mut(origin as usize)));
        Cursor { args, position: 0, accumulator }
    }

    #[inline]
    fn advance(&mut self, nest: &Nest, axis: usize, indices: isize, accumulator_step: isize) {
        for (arg, stride) in self.args.iter_mut().zip(&nest.axes[axis].strides) {
            *arg = arg.wrapping_offset(indices * stride);
        }
        self.position += indices * nest.axes[axis].position;
        self.accumulator += indices * accumulator_step;
    }
}
