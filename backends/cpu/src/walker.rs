//! One thread's walk over part of a stage, tile by tile.

use std::ops::Range;

use ndfuse_core::kernel::Site;
use ndfuse_core::{Dims, Flags, Result, Scalar};
use ndfuse_loops::{Position, Source, Strided, Target, copy_tile};
use smallvec::{SmallVec, smallvec};

use crate::emit::{Code, Splat};
use crate::nest::Nest;
use crate::program::{Access, Home, OperandId, Program, Segment, Step};
use crate::scratch::Scratch;
use crate::strided::{self, Run};

/// How often a thread interprets a tile again to learn which step raised an exception of one kind.
const MOST_RERUNS: u8 = 32;

/// The address of each argument's element at index zero.
pub type Origins = SmallVec<[*mut u8; 8]>;

/// The indices from `range` along one axis of a nest, and all along the others.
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

/// The unfinished results of a part's folds: for each fold, one accumulator for each index of the other axes.
pub struct Accumulators {
    memory: Scratch,
    count: usize,
    /// Where each fold's accumulators begin, and then where its finished results may go.
    starts: SmallVec<[usize; 4]>,
}

impl Accumulators {
    fn of(&self, fold: usize) -> *mut u8 {
        self.memory.ptr().wrapping_add(self.starts[fold])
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
    table: Vec<Source>,
    /// The number of columns that the slots' pitches are set for.
    pitched_for: usize,
    /// What each gather last fetched, which an operand that is broadcast over tiles need not fetch again.
    gathered: SmallVec<[(*mut u8, usize, usize); 4]>,
    reruns: [u8; 4],
    pub raised: Vec<(Site, Flags)>,
}

pub fn splat(scalar: &Scalar) -> Splat {
    let mut splat = Splat([0; 32]);
    splat.0.chunks_exact_mut(scalar.bytes().len()).for_each(|lane| lane.copy_from_slice(scalar.bytes()));
    splat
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
        let (gathered, reruns, raised) = (SmallVec::new(), [0; 4], Vec::new());
        Walker { nest, program, code, scalars, table, pitched_for: 0, gathered, reruns, raised }
    }

    /// Runs a part whose folded axes are whole, and stores its results.
    ///
    /// # Safety
    /// The part's elements of each argument, counted from `origins`, must be this thread's to use as the kernel does.
    pub unsafe fn run(&mut self, origins: &Origins, part: &Part) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if let Some(accumulators) = self.walk(origins, part)? {
                self.finish(origins, part, &accumulators);
            }
        }
        Ok(())
    }

    /// Runs a part, and leaves its reductions unfinished.
    ///
    /// # Safety
    /// As for [`Walker::run`].
    pub unsafe fn walk(&mut self, origins: &Origins, part: &Part) -> Result<Option<Accumulators>> {
        let (nest, last) = (self.nest, self.nest.axes.len() - 1);
        let extents: Dims<usize> = (0..=last).map(|axis| part.extent(nest, axis)).collect();
        let (accumulator_steps, count) = accumulator_steps(nest, part);
        let accumulators = self.start_folds(count)?;
        let mut cursor = Cursor { args: origins.clone(), position: 0, accumulator: 0 };
        cursor.advance(nest, part.axis, part.range.start as isize, 0);
        self.gathered = smallvec![(std::ptr::null_mut(), 0, 0); self.program.gathers.len()];
        Flags::take();

        let mut at: Dims<usize> = smallvec![0; last + 1];
        let (at, extents, steps) = (&mut at[..], &extents[..], &accumulator_steps[..]);
        'tiles: loop {
            let [rows, cols] = [nest.down, last].map(|axis| nest.axes[axis].tile.min(extents[axis] - at[axis]));
            // SAFETY: the cursor is at a tile of this size inside the part, and its accumulators are allocated.
            unsafe {
                self.compute_tile(&cursor, rows, cols);
                if let Some(accumulators) = &accumulators {
                    self.fold_tile(&cursor, accumulators, [steps[nest.down], steps[last]], rows, cols);
                }
                self.scatter_tile(&cursor, rows, cols);
            }
            for axis in (0..=last).rev() {
                let tile = nest.axes[axis].tile;
                if at[axis] + tile < extents[axis] {
                    at[axis] += tile;
                    cursor.advance(nest, axis, tile as isize, steps[axis]);
                    continue 'tiles;
                } else if at[axis] > 0 {
                    cursor.advance(nest, axis, -(std::mem::take(&mut at[axis]) as isize), steps[axis]);
                }
            }
            return Ok(accumulators);
        }
    }

    fn start_folds(&self, count: usize) -> Result<Option<Accumulators>> {
        if self.program.folds.is_empty() {
            return Ok(None);
        }
        let mut starts: SmallVec<[usize; 4]> = smallvec![0];
        for fold in &self.program.folds {
            starts.push(starts[starts.len() - 1] + (count * fold.folder.accumulator_size).next_multiple_of(64));
        }
        let widest = self.program.folds.iter().map(|fold| self.program.operands[fold.arg].dtype.size()).max();
        let memory = Scratch::new(starts[starts.len() - 1] + count * widest.unwrap_or(0))?;
        let accumulators = Accumulators { memory, count, starts };
        for (number, fold) in self.program.folds.iter().enumerate() {
            // SAFETY: the fold has room for `count` accumulators.
            unsafe { (fold.folder.start)(accumulators.of(number), count) };
        }
        Ok(Some(accumulators))
    }

    /// Folds in the accumulators of a later part along a folded axis.
    pub fn merge(&mut self, accumulators: &Accumulators, later: &Accumulators) {
        assert_eq!(accumulators.count, later.count);
        for (number, fold) in self.program.folds.iter().enumerate() {
            // SAFETY: `walk` made both for this program, with this many accumulators.
            unsafe { (fold.folder.merge)(accumulators.of(number), later.of(number), later.count) };
            self.check(Site::Sink(fold.sink), fold.watch);
        }
    }

    /// Stores the results of a part's reductions.
    ///
    /// # Safety
    /// As for [`Walker::run`], and `walk` made the accumulators for this part.
    pub unsafe fn finish(&mut self, origins: &Origins, part: &Part, accumulators: &Accumulators) {
        let (nest, results) = (self.nest, accumulators.of(self.program.folds.len()));
        let (steps, _) = accumulator_steps(nest, part);
        for (number, fold) in self.program.folds.iter().enumerate().filter(|(_, fold)| fold.totals.is_none()) {
            let size = self.program.operands[fold.arg].dtype.size();
            let runs = nest.axes.iter().enumerate().filter(|(_, axis)| !axis.folded).map(|(number, axis)| Run {
                extent: part.extent(nest, number),
                to: axis.strides[fold.arg],
                from: steps[number] * size as isize,
            });
            let skipped = part.range.start as isize * nest.axes[part.axis].strides[fold.arg];
            // SAFETY: `results` has room for one result for each accumulator, and the runs are the part's.
            unsafe {
                (fold.folder.finish)(results, accumulators.of(number), accumulators.count);
                strided::copy(size, origins[fold.arg].wrapping_offset(skipped), results, runs);
            }
            self.check(Site::Sink(fold.sink), fold.watch);
        }
    }

    unsafe fn compute_tile(&mut self, cursor: &Cursor, rows: usize, cols: usize) {
        let program = self.program;
        for (source, &arg) in self.table.iter_mut().zip(&cursor.args) {
            source.ptr = arg;
        }
        if rows > 1 && cols != self.pitched_for {
            self.pitched_for = cols;
            for (source, operand) in self.table.iter_mut().zip(&program.operands) {
                if matches!(operand.home, Home::Slot(_)) {
                    source.pitch = (cols * operand.dtype.size()) as isize;
                }
            }
        }
        for (number, &(arg, slot)) in program.gathers.iter().enumerate() {
            let wanted = (cursor.args[arg], rows, cols);
            if std::mem::replace(&mut self.gathered[number], wanted) != wanted {
                let size = program.operands[slot].dtype.size();
                // SAFETY: a slot has room for a tile, and the argument's tile is readable.
                unsafe { copy_tile(size, self.strided(slot), self.strided_arg(cursor, arg), rows, cols) };
            }
        }
        if let Some(index) = program.index {
            // SAFETY: a kernel with an index has one axis, so the tile is one row, for which the slot has room.
            let slot = unsafe { std::slice::from_raw_parts_mut(self.table[index].ptr as *mut i64, cols) };
            slot.iter_mut().zip(cursor.position as i64..).for_each(|(element, position)| *element = position);
        }
        let (rows, cols) = if self.nest.flat { (1, rows * cols) } else { (rows, cols) };
        for (number, segment) in program.segments.iter().enumerate() {
            // SAFETY: the table now describes a tile of this size for every operand.
            unsafe {
                match self.code.and_then(|code| code.entry(number)) {
                    Some(entry) => {
                        entry(self.table.as_ptr(), rows, cols, self.scalars.as_ptr());
                        if program.watches {
                            self.blame(segment, Flags::take(), rows, cols);
                        }
                    }
                    None => program.steps[segment.steps.clone()].iter().for_each(|step| self.step(step, rows, cols)),
                }
            }
        }
    }

    #[inline]
    unsafe fn step(&mut self, step: &Step, rows: usize, cols: usize) {
        let inputs = step.padded_inputs().map(|input| self.table[input]);
        // SAFETY: the caller has set the table for this tile, and the loop is the one for the operands' types.
        unsafe { (step.run)(self.target(step.out), &inputs, rows, cols) };
        self.check(Site::Node(step.node), step.watch);
    }

    /// Finds the step behind the exceptions that a segment's machine code raised, by interpreting the tile again.
    #[inline]
    unsafe fn blame(&mut self, segment: &Segment, raised: Flags, rows: usize, cols: usize) {
        if !raised.any() {
            return;
        }
        let steps = &self.program.steps[segment.steps.clone()];
        let mut suspects = steps.iter().filter(|step| (step.raises & raised).any());
        if let (Some(only), None) = (suspects.next(), suspects.next()) {
            return self.note(Site::Node(only.node), raised & only.watch);
        }
        let watched = steps.iter().fold(Flags::NONE, |watched, step| watched | step.watch);
        let mut worthwhile = false;
        for (flag, _) in (raised & watched).each() {
            let reruns = &mut self.reruns[flag.bits().trailing_zeros() as usize];
            worthwhile |= *reruns < MOST_RERUNS;
            *reruns = reruns.saturating_add(1);
        }
        if worthwhile {
            // SAFETY: the table is as the machine code had it. With two suspects the program has backups, so the
            // steps after those find their inputs intact and write the same values again.
            steps.iter().filter(|step| !step.is_backup).for_each(|step| unsafe { self.step(step, rows, cols) });
        }
    }

    unsafe fn fold_tile(&mut self, cursor: &Cursor, all: &Accumulators, steps: [isize; 2], rows: usize, cols: usize) {
        let (row, col) = (self.nest.axes[self.nest.down].position as i64, self.nest.along().position as i64);
        let position = Position { start: cursor.position as i64, row, col };
        for (number, fold) in self.program.folds.iter().enumerate() {
            let size = fold.folder.accumulator_size as isize;
            let ptr = all.of(number).wrapping_offset(cursor.accumulator * size);
            let accumulators = Strided { ptr, pitch: steps[0] * size, step: steps[1] * size };
            let totals = self.target(fold.totals.unwrap_or(fold.values));
            // SAFETY: the values are this tile's, and the accumulators are those of its indices.
            unsafe { (fold.folder.fold)(accumulators, self.table[fold.values], totals, position, rows, cols) };
            self.check(Site::Sink(fold.sink), fold.watch);
        }
    }

    unsafe fn scatter_tile(&self, cursor: &Cursor, rows: usize, cols: usize) {
        for &(arg, from) in &self.program.scatters {
            let size = self.program.operands[from].dtype.size();
            // SAFETY: the operand holds this tile's values, and the argument's tile is writable.
            unsafe { copy_tile(size, self.strided_arg(cursor, arg), self.strided(from), rows, cols) };
        }
    }

    /// Takes the processor's exceptions, which the work at `site` has just raised.
    #[inline]
    fn check(&mut self, site: Site, watch: Flags) {
        if self.program.watches {
            self.note(site, Flags::take() & watch);
        }
    }

    #[inline]
    fn note(&mut self, site: Site, flags: Flags) {
        if flags.any() && !self.raised.contains(&(site, flags)) {
            self.raised.push((site, flags));
        }
    }

    #[inline]
    fn target(&self, operand: OperandId) -> Target {
        Target { ptr: self.table[operand].ptr.cast_mut(), pitch: self.table[operand].pitch }
    }

    fn strided(&self, operand: OperandId) -> Strided {
        let Source { ptr, pitch, repeated } = self.table[operand];
        let step = if repeated { 0 } else { self.program.operands[operand].dtype.size() as isize };
        Strided { ptr: ptr.cast_mut(), pitch, step }
    }

    fn strided_arg(&self, cursor: &Cursor, arg: usize) -> Strided {
        let (pitch, step) = (self.nest.axes[self.nest.down].strides[arg], self.nest.along().strides[arg]);
        Strided { ptr: cursor.args[arg], pitch, step }
    }
}

impl Cursor {
    #[inline]
    fn advance(&mut self, nest: &Nest, axis: usize, indices: isize, accumulator_step: isize) {
        for (arg, stride) in self.args.iter_mut().zip(&nest.axes[axis].strides) {
            *arg = arg.wrapping_offset(indices * stride);
        }
        self.position += indices * nest.axes[axis].position;
        self.accumulator += indices * accumulator_step;
    }
}

/// The distance between a part's accumulators along each axis, and their number.
fn accumulator_steps(nest: &Nest, part: &Part) -> (Dims<isize>, usize) {
    let (mut steps, mut count): (Dims<isize>, _) = (smallvec![0; nest.axes.len()], 1);
    for axis in (0..steps.len()).rev().filter(|&axis| !nest.axes[axis].folded) {
        steps[axis] = count as isize;
        count *= part.extent(nest, axis);
    }
    (steps, count)
}
