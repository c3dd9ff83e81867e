//! The walk for sums whose rows are not a tile's. It follows each row's pairwise tree, down to nodes that fit.
//!
//! Elements are counted through the row's axes and the one before them, as if those were merged. In a sum over
//! `(30, 100)` that cannot be merged, the first node is elements 0 to 1,496: 14 whole lines, and 96 of the next.
//! Terms are collected ahead in whole lines, so that tiles keep their shape wherever the nodes end.

use std::ops::Range;

use ndfuse_core::{Dims, Error, Result};
use ndfuse_tiles::{Position, Source, Strided, Target, copy_tile};
use smallvec::{SmallVec, smallvec};

use super::{Accumulators, Cursor, Walker};
use crate::nest::FOLD_TILE;
use crate::program::{Access, FoldStep, Home};
use crate::scratch::Scratch;
use crate::sums::Sums;

/// No row is halved more often.
const DEEPEST: usize = 48;
/// At most one part in this many of the collected terms has to move, when more are collected.
const LEFT_OVER: usize = 8;
const LARGEST_TERM: usize = 16;
const NO_TOTALS: Target = Target { ptr: std::ptr::null_mut(), pitch: 0 };
const NO_POSITION: Position = Position { start: 0, row: 0, col: 0 };

/// Room for each sum's terms, and the place in it of a tile's.
#[derive(Clone, Copy)]
pub(super) struct Collected {
    start: *mut u8,
    room: usize,
    /// Both in elements.
    offset: usize,
    pub pitch: usize,
}

impl Collected {
    /// Where a tile's terms go, for this one of the program's sums.
    #[inline]
    pub fn of(&self, sum: usize, size: usize) -> Target {
        let ptr = self.start.wrapping_add(sum * self.room * LARGEST_TERM + self.offset * size);
        Target { ptr, pitch: (self.pitch * size) as isize }
    }
}

struct Descent<'w, 'a> {
    walker: &'w mut Walker<'a>,
    sums: Sums,
    all: &'w Accumulators,
    steps: &'w [isize],
    /// The sums of the nodes that wait for their second halves, by depth.
    pending: Accumulators,
    terms: Collected,
    /// The elements whose terms have been collected, and the one before which collecting ahead must stop.
    collected: Range<usize>,
    end: usize,
    /// For each sum whose terms lie end to end in an argument, where the collected ones begin. Those are not copied.
    in_arguments: SmallVec<[Option<Source>; 2]>,
    cursor: Cursor,
    /// The cursor's indices.
    at: Dims<usize>,
    /// The axis before the row's.
    before_row: usize,
    /// The elements from one of a tile's rows to the next.
    pitch: usize,
}

impl Walker<'_> {
    /// Walks these `ranges` of the axes before the row, and this node of each row.
    ///
    /// # Safety
    /// As for [`Walker::run`]. The cursor is at index zero, and `steps` lead from there to the accumulators.
    pub(super) unsafe fn walk_nodes(
        &mut self,
        sums: Sums,
        cursor: Cursor,
        (ranges, node): (&[Range<usize>], Range<usize>),
        (all, steps): (&Accumulators, &[isize]),
    ) -> Result<()> {
        let room = sums.node_room.expect("the rows are taken by nodes");
        let (nest, memory) = (self.nest, Scratch::new(self.program.sums().count() * room * LARGEST_TERM)?);
        let (before_row, pitch) = (ranges.len() - 1, nest.elements_within(nest.down));
        let pending = self.start_folds(DEEPEST)?.expect("a sum is a fold");
        let terms = Collected { start: memory.ptr(), room, offset: 0, pitch };
        let at = smallvec![0; nest.axes.len()];
        let in_argument = |(_, &FoldStep { values, .. }): (usize, &FoldStep)| {
            let operand = self.program.operands[values];
            let is_dense = |axis: usize| {
                nest.axes[axis].strides[values] == (nest.elements_within(axis) * operand.dtype.size()) as isize
            };
            (operand.home == Home::Arg(Access::Direct) && (before_row + 1..nest.axes.len()).all(is_dense)).then(|| {
                Source { ptr: std::ptr::null(), pitch: nest.axes[before_row].strides[values], repeated: false }
            })
        };
        let in_arguments = self.program.sums().map(in_argument).collect();
        let mut descent = Descent {
            walker: self,
            sums,
            all,
            steps,
            pending,
            terms,
            collected: 0..0,
            end: 0,
            in_arguments,
            cursor,
            at,
            before_row,
            pitch,
        };
        let (outer, rows) = (&ranges[..before_row], ranges[before_row].clone());
        for mut index in 0..outer.iter().map(Range::len).product() {
            for (axis, range) in outer.iter().enumerate().rev() {
                descent.move_to(axis, range.start + index % range.len());
                index /= range.len();
            }
            // SAFETY: these rows lie in the caller's ranges.
            unsafe { descent.add_rows(rows.clone(), node.clone()) }?;
        }
        Ok(())
    }
}

impl Descent<'_, '_> {
    unsafe fn add_rows(&mut self, rows: Range<usize>, node: Range<usize>) -> Result<()> {
        let (length, nest) = (self.sums.row, self.walker.nest);
        // Lines of a whole tile or more are summed where they are.
        let is_collected = node.len() == length && nest.along().tile < FOLD_TILE;
        let together = if is_collected { self.terms.room / length } else { 0 };
        for first in rows.clone().step_by(together.max(1)) {
            let (start, count) = (first * length, together.min(rows.end - first));
            self.move_to(self.before_row, first);
            let (place, pitch) = (self.cursor.accumulator, self.steps[self.before_row]);
            let all = self.all;
            let totals = |number: usize, fold: &FoldStep| {
                let size = fold.folder.accumulator_size as isize;
                Strided { ptr: all.of(number).wrapping_offset(place * size), pitch: pitch * size, step: 0 }
            };
            // SAFETY: the caller vouches for the rows, and these are their accumulators.
            unsafe {
                if together > 0 {
                    self.collect(start..start + count * length, 0)?;
                    self.add_collected(totals, 0, count, length);
                } else {
                    (self.collected, self.end) = (0..0, start + node.end);
                    self.add_node(start + node.start..start + node.end, 0)?;
                    self.each_sum(|number, fold, pending| (fold.folder.merge)(totals(number, fold).ptr, pending, 1));
                }
            }
        }
        Ok(())
    }

    /// Leaves the node's sums pending at this depth.
    unsafe fn add_node(&mut self, node: Range<usize>, depth: usize) -> Result<()> {
        let (along, is_collected) = (self.walker.nest.along(), node.end <= self.collected.end);
        let is_in_line = node.start >= self.collected.end && {
            self.seek(node.start);
            self.at[self.at.len() - 1] + node.len() <= along.extent
        };
        let (is_one_tile, has_long_lines) = (is_in_line && node.len() <= along.tile, along.tile >= FOLD_TILE);
        // Halves that will each be a tile need not be collected. Otherwise little should be left over from collecting.
        let is_too_long = if has_long_lines {
            is_in_line || node.len() > self.terms.room
        } else {
            node.len() > self.terms.room / LEFT_OVER
        };
        let at = |pending: *mut u8, fold: &FoldStep, depth: usize| {
            pending.wrapping_add(depth * fold.folder.accumulator_size)
        };
        // SAFETY: the caller vouches for the node, and each sum has an accumulator for every depth.
        unsafe {
            if !is_collected && !is_one_tile && is_too_long {
                let [first, second] = self.sums.halves(node);
                self.add_node(first, depth)?;
                self.add_node(second, depth + 1)?;
                self.each_sum(|_, fold, all| (fold.folder.join)(at(all, fold, depth), at(all, fold, depth + 1), 1));
                return Ok(());
            }
            self.each_sum(|_, fold, pending| (fold.folder.start)(at(pending, fold, depth), 1));
            if is_one_tile {
                return self.tile(1, node.len(), None, Some(depth));
            }
            if !is_collected {
                self.collect_from(node.start, if has_long_lines { node.end } else { self.end_of_lines(node.start) })?;
            }
            let pending = &self.pending;
            let totals =
                |number, fold: &FoldStep| Strided { ptr: at(pending.of(number), fold, depth), pitch: 0, step: 0 };
            self.add_collected(totals, node.start - self.collected.start, 1, node.len());
        }
        Ok(())
    }

    /// How far to collect from an element: to the end of the last whole tiles, or else lines, for which there is room.
    fn end_of_lines(&self, start: usize) -> usize {
        let (nest, room) = (self.walker.nest, self.terms.room);
        let unit = (nest.axes[nest.down].tile.min((room - room / LEFT_OVER) / self.pitch) * self.pitch).max(1);
        self.end.min((start + room) / unit * unit)
    }

    /// Makes these the collected elements. Those that already are keep their terms, which move to the front.
    unsafe fn collect_from(&mut self, start: usize, end: usize) -> Result<()> {
        let (program, kept) = (self.walker.program, self.collected.end.saturating_sub(start));
        for (sum, (_, fold)) in
            program.sums().enumerate().filter(|&(sum, _)| kept > 0 && self.in_arguments[sum].is_none())
        {
            let size = program.operands[fold.values].dtype.size();
            let front = self.terms.of(sum, size).ptr;
            // SAFETY: both ranges lie among the sum's collected terms.
            unsafe { front.copy_from(front.add((start - self.collected.start) * size), kept * size) };
        }
        self.collected = start..end;
        // SAFETY: the caller vouches for the elements, and for room for their terms.
        unsafe { self.collect(start + kept..end, kept) }
    }

    /// Runs the tiles of these elements, and lays their terms end to end, after this many `kept` ones.
    unsafe fn collect(&mut self, elements: Range<usize>, kept: usize) -> Result<()> {
        let (nest, last) = (self.walker.nest, self.at.len() - 1);
        let (down, along, mut next) = (&nest.axes[nest.down], nest.along(), elements.start);
        self.seek(next);
        for ((_, fold), terms) in self.walker.program.sums().zip(&mut self.in_arguments) {
            let kept_bytes = kept * self.walker.program.operands[fold.values].dtype.size();
            terms.iter_mut().for_each(|terms| terms.ptr = self.cursor.args[fold.values].wrapping_sub(kept_bytes));
        }
        while next < elements.end {
            self.seek(next);
            let is_aligned = self.at[nest.down + 1..].iter().all(|&index| index == 0);
            let whole = if is_aligned { (elements.end - next) / self.pitch } else { 0 };
            let rows = whole.min(down.tile).min(down.extent - self.at[nest.down]).max(1);
            let end = if rows > 1 { next + self.pitch } else { elements.end.min(next + along.extent - self.at[last]) };
            loop {
                let cols = (end - next).min(along.tile).min(along.extent - self.at[last]);
                let terms = Collected { offset: kept + next - elements.start, ..self.terms };
                // SAFETY: the tile lies among the caller's elements, for whose terms there is room.
                unsafe { self.tile(rows, cols, Some(terms), None) }?;
                next += cols;
                if next == end {
                    break;
                }
                self.seek(next);
            }
            next += (rows - 1) * self.pitch;
        }
        Ok(())
    }

    /// Runs the tile at the cursor. Its sums' terms are collected, or else added to what is pending at a depth.
    #[inline]
    unsafe fn tile(&mut self, rows: usize, cols: usize, terms: Option<Collected>, depth: Option<usize>) -> Result<()> {
        let (walker, cursor) = (&mut *self.walker, &self.cursor);
        if walker.stop.is_asked() {
            return Err(Error::Interrupted);
        }
        let (program, steps) = (walker.program, [self.steps[walker.nest.down], 0]);
        // SAFETY: the caller vouches for the tile, its accumulators and the room for its terms.
        unsafe {
            walker.compute_tile(cursor, rows, cols, terms);
            let mut sum = 0;
            for (number, fold) in program.folds.iter().enumerate() {
                if !fold.is_sum {
                    walker.fold_tile(number, cursor, self.all, self.all.at(number, fold, cursor, steps), rows, cols);
                } else if let Some(depth) = depth {
                    let ptr = self.pending.of(number).add(depth * fold.folder.accumulator_size);
                    walker.fold_tile(number, cursor, self.all, Strided { ptr, pitch: 0, step: 0 }, rows, cols);
                } else if let Some(terms) = terms {
                    let (from, size) = (walker.strided(fold.values), program.operands[fold.values].dtype.size());
                    let Target { ptr, pitch } = terms.of(sum, size);
                    if from.ptr != ptr && self.in_arguments[sum].is_none() {
                        copy_tile(size, Strided { ptr, pitch, step: size as isize }, from, rows, cols);
                    }
                    sum += 1;
                }
            }
            walker.scatter_tile(cursor, rows, cols);
        }
        Ok(())
    }

    /// Adds each of the rows that have been collected to its total. They begin with the term numbered `first`.
    unsafe fn add_collected(
        &self,
        totals: impl Fn(usize, &FoldStep) -> Strided,
        first: usize,
        rows: usize,
        length: usize,
    ) {
        let mut sum = 0;
        self.each_sum(|number, fold, _| {
            let size = self.walker.program.operands[fold.values].dtype.size();
            let values = Source { ptr: self.terms.of(sum, size).ptr, pitch: (length * size) as isize, repeated: false };
            let values = self.in_arguments[sum].unwrap_or(values);
            let values = Source { ptr: values.ptr.wrapping_add(first * size), ..values };
            // SAFETY: the caller has collected these terms, and vouches for the totals.
            unsafe { (fold.folder.fold)(totals(number, fold), values, NO_TOTALS, NO_POSITION, rows, length) };
            sum += 1;
        });
    }

    /// Does something for each sum, given its number among the folds and its pending sums, and notes its exceptions.
    #[inline]
    fn each_sum(&self, mut work: impl FnMut(usize, &FoldStep, *mut u8)) {
        for (number, fold) in self.walker.program.sums() {
            work(number, fold, self.pending.of(number));
            if self.walker.checks_each_step {
                self.all.take_exceptions(number);
            }
        }
    }

    /// Moves the cursor to an element.
    #[inline]
    fn seek(&mut self, mut element: usize) {
        for axis in (self.before_row + 1..self.at.len()).rev() {
            let extent = self.walker.nest.axes[axis].extent;
            let (outer, index) = if element < extent { (0, element) } else { (element / extent, element % extent) };
            self.move_to(axis, index);
            element = outer;
        }
        self.move_to(self.before_row, element);
    }

    #[inline]
    fn move_to(&mut self, axis: usize, index: usize) {
        let distance = index as isize - std::mem::replace(&mut self.at[axis], index) as isize;
        if distance != 0 {
            self.cursor.advance(self.walker.nest, axis, distance, self.steps[axis]);
        }
    }
}
