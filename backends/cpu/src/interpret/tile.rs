//! The steps on one tile, and the exceptions that they raise.

use ndfuse_core::Flags;
use ndfuse_core::kernel::Site;
use ndfuse_tiles::{Source, Strided, Target, copy_tile};

use super::lanes::SHORTEST_ROW;
use super::nodes::Collected;
use super::{Cursor, Walker};
use crate::program::{Access, Home, Operand, OperandId, Segment, Step};
use crate::stream;

impl Walker<'_> {
    /// Runs the steps. Sums whose terms are to be collected have them computed in that place, where they can.
    pub(super) unsafe fn compute_tile(&mut self, cursor: &Cursor, rows: usize, cols: usize, terms: Option<Collected>) {
        let program = self.program;
        assert!(!self.nest.flat || rows == 1 || cols == self.nest.along().extent, "a flat tile has whole rows");
        for (source, &arg) in self.table.iter_mut().zip(&cursor.args[..self.nest.tracks.first]) {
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
        if terms.is_some() || self.has_moved_terms {
            self.move_terms(terms.filter(|terms| !self.nest.flat || rows == 1 || terms.pitch == cols), cols);
        }
        for (number, &(arg, slot)) in program.gathers.iter().enumerate() {
            let wanted = (cursor.args[arg], rows, cols);
            if !self.is_bypassed(slot) && std::mem::replace(&mut self.gathered[number], wanted) != wanted {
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
        let (tile, (rows, cols)) = ((rows, cols), if self.nest.flat { (1, rows * cols) } else { (rows, cols) });
        let sums_rows = self.lane_sums.is_some() && terms.is_none() && cols >= SHORTEST_ROW;
        let sums_columns = self.column_sums.as_ref().is_some_and(|sums| sums.takes(tile.0));
        self.has_summed = (sums_rows || sums_columns) && !self.checks_each_step;
        let ordinary = program.segments.len() - usize::from(self.has_summed);
        // SAFETY: the table now describes a tile of this size for every operand.
        unsafe {
            if program.has_addresses() {
                self.run_with_fetches(cursor, tile, ordinary);
            } else {
                (0..ordinary).for_each(|number| self.run_segment(number, rows, cols));
            }
        }
        if let Some(sums) = self.lane_sums.as_mut().filter(|_| self.has_summed) {
            // SAFETY: as above, and the records are this tile's.
            unsafe { (sums.entry)(self.table.as_ptr(), rows, cols, self.scalars.as_ptr(), sums.records(rows, cols)) };
        } else if self.has_summed {
            // SAFETY: as above, and the walk has entered the totals.
            unsafe { self.sum_columns(cursor, tile.0, tile.1) };
        }
    }

    /// Whether machine code does without the gather into this slot.
    #[inline]
    pub(super) fn is_bypassed(&self, slot: OperandId) -> bool {
        self.code.is_some_and(|code| code.bypasses(slot))
    }

    /// Makes up for those gathers, when a segment that has machine code is interpreted.
    #[cold]
    unsafe fn gather_bypassed(&self, rows: usize, cols: usize) {
        for &(arg, slot) in self.program.gathers.iter().filter(|&&(_, slot)| self.is_bypassed(slot)) {
            let from = Strided { step: self.nest.along().strides[arg], ..self.strided(arg) };
            // SAFETY: the table describes the tile, which is not flat, and no step writes a packed argument.
            unsafe { copy_tile(self.program.operands[slot].dtype.size(), self.strided(slot), from, rows, cols) };
        }
    }

    /// # Safety
    /// The table describes a tile of this size for every operand of the segment.
    #[inline(always)]
    pub(super) unsafe fn run_segment(&mut self, number: usize, rows: usize, cols: usize) {
        let (segment, bit) = (&self.program.segments[number], 1 << (number % 64));
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match self.code.and_then(|code| code.entry(number)).filter(|_| self.noisy & bit == 0) {
                Some(entry) => {
                    entry(self.table.as_ptr(), rows, cols, self.scalars.as_ptr());
                    if self.checks_each_step && self.blame(segment, Flags::take(), rows, cols) {
                        self.noisy |= bit;
                    }
                }
                None => {
                    if self.noisy & bit != 0 {
                        self.gather_bypassed(rows, cols);
                    }
                    let steps = self.program.steps[segment.steps.clone()].iter();
                    if !steps.fold(false, |raised, step| raised | self.step(step, rows, cols)) {
                        self.noisy &= !bit;
                    }
                }
            }
        }
    }

    /// Has the sums' terms computed where they are collected, or else in their slots again.
    fn move_terms(&mut self, terms: Option<Collected>, cols: usize) {
        self.has_moved_terms = terms.is_some();
        for (sum, (_, fold)) in self.program.sums().enumerate().filter(|(_, (_, fold))| fold.is_computed) {
            let Operand { home: Home::Slot(slot), dtype, .. } = self.program.operands[fold.values] else { continue };
            let own =
                Target { ptr: self.slots.0.wrapping_add(slot * self.slots.1), pitch: (cols * dtype.size()) as isize };
            let Target { ptr, pitch } = terms.map_or(own, |terms| terms.of(sum, dtype.size()));
            self.table[fold.values] = Source { ptr, pitch, repeated: false };
        }
        if terms.is_none() {
            self.pitched_for = 0;
        }
    }

    /// Says whether the step was seen to raise an exception.
    #[inline]
    unsafe fn step(&mut self, step: &Step, rows: usize, cols: usize) -> bool {
        // SAFETY: the caller has set the table for this tile.
        unsafe { run_step(step, &self.table, rows, cols) };
        self.check(Site::Node(step.node), step.watch)
    }

    /// Finds the step behind the exceptions that a segment's machine code raised. Says whether that took
    /// interpreting the tile again.
    #[inline]
    unsafe fn blame(&mut self, segment: &Segment, raised: Flags, rows: usize, cols: usize) -> bool {
        if !raised.any() {
            return false;
        }
        let steps = &self.program.steps[segment.steps.clone()];
        let mut suspects = steps.iter().filter(|step| (step.raises & raised).any());
        if let (Some(only), None) = (suspects.next(), suspects.next()) {
            self.note(Site::Node(only.node), raised & only.watch);
            return false;
        }
        let watched = steps.iter().fold(Flags::NONE, |watched, step| watched | step.watch);
        if !(raised & watched).any() {
            return false;
        }
        // SAFETY: the caller vouches for the tile.
        unsafe { self.gather_bypassed(rows, cols) };
        // SAFETY: the table is as the machine code had it. With two suspects the program has backups, so the steps
        // after those find their inputs intact and write the same values again.
        steps.iter().filter(|step| !step.is_backup).for_each(|step| _ = unsafe { self.step(step, rows, cols) });
        true
    }

    pub(super) unsafe fn scatter_tile(&self, cursor: &Cursor, rows: usize, cols: usize) {
        for &(arg, from) in &self.program.scatters {
            let size = self.program.operands[from].dtype.size();
            let (to, from, row_bytes) = (self.strided_arg(cursor, arg), self.strided(from), cols * size);
            // SAFETY: the operand holds this tile's values, and the argument's tile is writable. If it is streamed,
            // both have contiguous rows.
            unsafe {
                if self.program.operands[arg].home != Home::Arg(Access::Streamed) {
                    copy_tile(size, to, from, rows, cols);
                } else if [to.pitch, from.pitch] == [row_bytes as isize; 2] {
                    stream::copy(to.ptr, from.ptr, rows * row_bytes);
                } else {
                    for row in 0..rows as isize {
                        stream::copy(to.ptr.offset(row * to.pitch), from.ptr.offset(row * from.pitch), row_bytes);
                    }
                }
            }
        }
    }

    /// Takes the processor's exceptions, which the work at `site` has just raised. Says whether any is watched.
    #[inline]
    pub(super) fn check(&mut self, site: Site, watch: Flags) -> bool {
        self.checks_each_step && {
            let raised = Flags::take() & watch;
            self.note(site, raised);
            raised.any()
        }
    }

    #[inline]
    pub(super) fn note(&mut self, site: Site, flags: Flags) {
        if flags.any() && !self.raised.contains(&(site, flags)) {
            self.raised.push((site, flags));
        }
    }

    #[inline]
    pub(super) fn target(&self, operand: OperandId) -> Target {
        Target { ptr: self.table[operand].ptr.cast_mut(), pitch: self.table[operand].pitch }
    }

    pub(super) fn strided(&self, operand: OperandId) -> Strided {
        let Source { ptr, pitch, repeated } = self.table[operand];
        let step = if repeated { 0 } else { self.program.operands[operand].dtype.size() as isize };
        Strided { ptr: ptr.cast_mut(), pitch, step }
    }

    pub(super) fn strided_arg(&self, cursor: &Cursor, arg: usize) -> Strided {
        let (pitch, step) = (self.nest.axes[self.nest.down].strides[arg], self.nest.along().strides[arg]);
        Strided { ptr: cursor.args[arg], pitch, step }
    }
}

/// # Safety
/// The table describes a tile of this size for each of the step's operands.
#[inline(always)]
pub(super) unsafe fn run_step(step: &Step, table: &[Source], rows: usize, cols: usize) {
    // An address has just been stored. Loading it together with its pitch would wait for all of the last tile's stores.
    let source = |operand: OperandId| {
        // SAFETY: the pointer is a reference.
        Source { ptr: unsafe { std::ptr::read_volatile(&table[operand].ptr) }, ..table[operand] }
    };
    let ([a, b, c], out) = (step.padded_inputs(), &table[step.out]);
    let target = Target { ptr: out.ptr.cast_mut(), pitch: out.pitch };
    // SAFETY: the caller vouches for the tile, and the loop is the one for the operands' types.
    unsafe { (step.run)(target, &[source(a), source(b), source(c)], rows, cols) };
}
