//! A tile of a kernel that has addresses. Fetches run between its segments, and both keep to their windows.
//!
//! In a tile of rows 0 to 3 of `np.roll(u, 1, axis=0)`, one piece is copied to row 0 of a slot, and the other to rows 1
//! to 3. Every later tile lies in the second piece alone, and is read from `u` where it lies. Along the other axis the
//! nest's strips keep each tile in one piece.

use ndfuse_core::{Flags, Scalar};
use ndfuse_tiles::{Strided, copy_tile};

use super::{Cursor, Walker};
use crate::program::{Access, Fetch, Fetched, Home, OperandId};
use crate::random::Generator;

/// A part of a tile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Rectangle {
    row: usize,
    col: usize,
    rows: usize,
    cols: usize,
}

impl Rectangle {
    fn is_empty(&self) -> bool {
        self.rows == 0 || self.cols == 0
    }

    fn of(&self, tile: Strided) -> Strided {
        let skipped = self.row as isize * tile.pitch + self.col as isize * tile.step;
        Strided { ptr: tile.ptr.wrapping_offset(skipped), ..tile }
    }
}

/// The positions of a rectangle's elements.
#[derive(Clone, Copy)]
struct Positions {
    first: isize,
    pitch: isize,
    step: isize,
}

impl Walker<'_> {
    /// Runs all the fetches, and the segments before this one.
    ///
    /// # Safety
    /// The table describes the cursor's tile, which has this size.
    pub(super) unsafe fn run_with_fetches(&mut self, cursor: &Cursor, (rows, cols): (usize, usize), segments: usize) {
        let (program, whole) = (self.program, Rectangle { row: 0, col: 0, rows, cols });
        self.find_rectangles(cursor, whole);
        program.joins.iter().for_each(|&[written, read]| self.table[read] = self.table[written]);
        let mut fetches = program.fetches.iter().enumerate().peekable();
        for number in 0..=segments {
            let first = program.segments[..segments].get(number).map(|segment| segment.steps.start);
            while let Some((at, fetch)) = fetches.next_if(|(_, fetch)| first.is_none_or(|first| fetch.before <= first))
            {
                let part = fetch.window.map_or(whole, |window| self.rectangles[window]);
                if !part.is_empty() {
                    // SAFETY: the fetch's arguments are readable inside its window.
                    unsafe { self.fetch(cursor, (at, fetch), part, whole) };
                }
            }
            let Some(first) = first else { break };
            let part = program.steps[first].window.map_or(whole, |window| self.rectangles[window]);
            if !part.is_empty() {
                let is_flat = self.nest.flat && part.cols == cols;
                let (rows, cols) = if is_flat { (1, part.rows * cols) } else { (part.rows, part.cols) };
                self.move_table(part, 1);
                // SAFETY: the table now describes that part of the tile, in which the segment's arguments are valid.
                unsafe { self.run_segment(number, rows, cols) };
                self.move_table(part, -1);
            }
        }
    }

    fn find_rectangles(&mut self, cursor: &Cursor, whole: Rectangle) {
        let (down, along) = (&self.nest.axes[self.nest.down].strides, &self.nest.along().strides);
        self.rectangles.clear();
        for limits in &self.nest.tracks.windows {
            let mut part = whole;
            for (track, range) in limits {
                let at = cursor.args[*track].addr() as isize;
                let clip = |length: usize| {
                    let [start, end] =
                        [range.start, range.end].map(|end| (end - at).clamp(0, length as isize) as usize);
                    (start, end - start)
                };
                if along[*track] != 0 {
                    (part.col, part.cols) = clip(part.cols);
                } else if down[*track] != 0 {
                    (part.row, part.rows) = clip(part.rows);
                } else if !range.contains(&at) {
                    part.rows = 0;
                }
            }
            self.rectangles.push(part);
        }
    }

    /// Moves every operand to the corner of a part of the tile, or with a `sign` of -1 back again.
    #[inline]
    fn move_table(&mut self, part: Rectangle, sign: isize) {
        if part.row > 0 || part.col > 0 {
            for (source, operand) in self.table.iter_mut().zip(&self.program.operands) {
                let step = if source.repeated { 0 } else { operand.dtype.size() as isize };
                source.ptr =
                    source.ptr.wrapping_offset(sign * (part.row as isize * source.pitch + part.col as isize * step));
            }
        }
    }

    fn operand(&self, cursor: &Cursor, operand: OperandId) -> Strided {
        if operand < self.nest.tracks.first { self.strided_arg(cursor, operand) } else { self.strided(operand) }
    }

    fn positions(&self, cursor: &Cursor, position: usize, part: Rectangle) -> Positions {
        let Strided { ptr, pitch, step } = part.of(self.strided_arg(cursor, self.nest.tracks.first + position));
        let [first, pitch, step] = [ptr.addr() as isize, pitch, step].map(|bytes| bytes / size_of::<i64>() as isize);
        Positions { first, pitch, step }
    }

    unsafe fn fetch(&mut self, cursor: &Cursor, (number, fetch): (usize, &Fetch), part: Rectangle, whole: Rectangle) {
        let (operands, Rectangle { rows, cols, .. }) = (&self.program.operands, part);
        let (to, dtype) = (part.of(self.strided(fetch.to)), operands[fetch.to].dtype);
        let source = |arg: usize| {
            let axes = self.nest.tracks.sources.iter().find(|source| source.0 == arg).expect("it is a source");
            Flat { origin: cursor.args[arg], axes: &axes.1, size: dtype.size() }
        };
        // SAFETY: `to` is a part of a slot, and the caller vouches for the arguments.
        unsafe {
            match fetch.from {
                Fetched::Piece { operand, join, ref above }
                    if part == whole
                        && matches!(operands[operand].home, Home::Arg(Access::Direct) | Home::Slot(_))
                        && above.iter().all(|&window| self.rectangles[window].is_empty()) =>
                {
                    self.table[self.program.joins[join][1]] = self.table[operand]
                }
                Fetched::Operand(operand) | Fetched::Piece { operand, .. } => {
                    copy_tile(dtype.size(), to, part.of(self.operand(cursor, operand)), rows, cols)
                }
                Fetched::Position(position) => {
                    let Positions { first, pitch, step } = self.positions(cursor, position, part);
                    for row in 0..rows as isize {
                        let line = std::slice::from_raw_parts_mut(to.ptr.offset(row * to.pitch).cast::<i64>(), cols);
                        line.iter_mut()
                            .zip(0..)
                            .for_each(|(out, col)| *out = (first + row * pitch + col * step) as i64);
                    }
                }
                Fetched::Gather { arg, positions } => {
                    let (from, source) = (part.of(self.operand(cursor, positions)), source(arg));
                    for row in 0..rows as isize {
                        source.gather(
                            to.ptr.offset(row * to.pitch),
                            (from.ptr.offset(row * from.pitch), from.step),
                            cols,
                        );
                    }
                }
                Fetched::Runs { arg, position } => {
                    let (positions, source) = (self.positions(cursor, position, part), source(arg));
                    positions.each_run(to, part, |to, first, step, count| source.copy_run(to, first, step, count));
                }
                Fetched::Draw { distribution, position, scalars } => {
                    // A draw never warns, so whatever its arithmetic raises must not be blamed on the next step.
                    let (positions, earlier) = (self.positions(cursor, position, part), Flags::take());
                    let known = self.generators.iter().position(|(own, _)| *own == number).unwrap_or_else(|| {
                        let scalars =
                            scalars.map(|scalar| Scalar::read(operands[scalar].dtype, self.table[scalar].ptr));
                        self.generators.push((number, Generator::new(distribution, dtype, scalars)));
                        self.generators.len() - 1
                    });
                    let generator = &mut self.generators[known].1;
                    positions.each_run(to, part, |to, first, step, count| generator.fill(to, first, step, count));
                    Flags::take();
                    if earlier.any() {
                        earlier.raise();
                    }
                }
            }
        }
    }
}

impl Positions {
    /// Goes through a rectangle in as few and as dense runs as it can. `visit` gets the place of a run's first element
    /// with the step to the next, the position of that element with the step to the next, and their number.
    fn each_run(self, to: Strided, part: Rectangle, mut visit: impl FnMut((*mut u8, isize), isize, isize, usize)) {
        let (mut outer, mut inner) = ((part.rows, to.pitch, self.pitch), (part.cols, to.step, self.step));
        if outer.0 > 1 && outer.2 != 0 && (inner.0 == 1 || inner.2 == 0 || outer.2.abs() < inner.2.abs()) {
            std::mem::swap(&mut outer, &mut inner);
        }
        if (outer.1, outer.2) == (inner.1 * inner.0 as isize, inner.2 * inner.0 as isize) {
            (outer.0, inner.0) = (1, outer.0 * inner.0);
        }
        for run in 0..outer.0 as isize {
            visit((to.ptr.wrapping_offset(run * outer.1), inner.1), self.first + run * outer.2, inner.2, inner.0);
        }
    }
}

/// An array whose elements, of `size` bytes, are found by their positions in C order.
struct Flat<'a> {
    origin: *mut u8,
    axes: &'a [(usize, isize)],
    size: usize,
}

impl Flat<'_> {
    /// Every position is checked, since the recorder may have left them where another thread can change them.
    #[inline(always)]
    fn at(&self, position: isize) -> *mut u8 {
        let (outermost, inner) = self.axes.split_first().unwrap_or((&(1, 0), &[]));
        let (mut rest, mut offset) = (position as usize, 0);
        for &(extent, stride) in inner.iter().rev() {
            (rest, offset) = (rest / extent, offset + (rest % extent) as isize * stride);
        }
        assert!(rest < outermost.0, "an index was not checked");
        self.origin.wrapping_offset(offset + rest as isize * outermost.1)
    }

    /// # Safety
    /// `to` has room for `count` elements, and there are as many int64 positions, this many bytes apart.
    unsafe fn gather(&self, to: *mut u8, positions: (*mut u8, isize), count: usize) {
        unsafe fn gather<const N: usize>(flat: &Flat, to: *mut u8, (from, step): (*mut u8, isize), count: usize) {
            // SAFETY: the caller vouches for both runs, and `at` gives only elements of the array.
            let copy = |flat: Flat| unsafe {
                for at in 0..count {
                    *to.cast::<[u8; N]>().add(at) =
                        *flat.at(*from.offset(at as isize * step).cast::<i64>() as isize).cast();
                }
            };
            // With one axis, the compiler sees that nothing needs dividing.
            if let &[only] = flat.axes { copy(Flat { axes: &[only], ..*flat }) } else { copy(Flat { ..*flat }) }
        }
        let gather = match self.size {
            1 => gather::<1>,
            2 => gather::<2>,
            4 => gather::<4>,
            8 => gather::<8>,
            _ => gather::<16>,
        };
        // SAFETY: the caller's promises are passed on.
        unsafe { gather(self, to, positions, count) }
    }

    /// # Safety
    /// There is room for `count` elements from `to` on, and all the positions lie in the array.
    unsafe fn copy_run(&self, (mut to, to_step): (*mut u8, isize), mut first: isize, step: isize, mut count: usize) {
        let axis = |back: usize| self.axes.len().checked_sub(back).map_or((1, 0), |axis| self.axes[axis]);
        let ((height, pitch), (width, from_step)) = (axis(2), axis(1));
        while count > 0 {
            let (row, col) = (first as usize / width % height, first as usize % width);
            let (rows, cols) = match step {
                1 if col == 0 && count >= width => ((count / width).min(height - row), width),
                1.. => (1, count.min((width - col).div_ceil(step as usize))),
                0 => (1, count),
                _ => (1, count.min(col / step.unsigned_abs() + 1)),
            };
            let from = Strided { ptr: self.at(first), pitch, step: from_step * step };
            // SAFETY: these elements lie in whole rows of the array's last two axes, or in a part of one.
            unsafe {
                copy_tile(
                    self.size,
                    Strided { ptr: to, pitch: cols as isize * to_step, step: to_step },
                    from,
                    rows,
                    cols,
                )
            };
            let done = (rows * cols) as isize;
            (to, first, count) = (to.wrapping_offset(done * to_step), first + done * step, count - rows * cols);
        }
    }
}
