//! Sums of several rows that overflowed, added again in NumPy's order. A section's total may leave the range where none
//! of NumPy's does.

use ndfuse_core::kernel::Kernel;
use ndfuse_core::{Flags, Result, Scalar};
use ndfuse_tiles::{MOST_TERMS, Strided, copy_tile, ordered_sum};
use smallvec::SmallVec;

use super::{Cursor, Origins, Part, Walker, slot_bytes};
use crate::nest::Nest;
use crate::program::{Access, FoldStep, Program};
use crate::scratch::Scratch;

impl Walker<'_> {
    /// Replaces each of the part's results that is not finite, and returns the exceptions of those additions.
    ///
    /// # Safety
    /// As for [`Walker::run`], and the kernel has run along the whole of the folded axes and stored its results.
    #[cold]
    pub(super) unsafe fn add_again(
        &self,
        fold: &FoldStep,
        terms: &Kernel,
        origins: &Origins,
        part: &Part,
    ) -> Result<Flags> {
        let (nest, dtype) = (self.nest, self.program.operands[fold.arg].dtype);
        let axes = |folded: bool| (0..nest.axes.len()).filter(move |&axis| nest.axes[axis].folded == folded);
        let kept: SmallVec<[_; 4]> = axes(false).map(|axis| (axis, part.extent(nest, axis))).collect();
        let folded: SmallVec<[_; 4]> = axes(true).map(|axis| (axis, nest.axes[axis].extent)).collect();
        let size = |axes: &[(usize, usize)]| axes.iter().map(|&(_, extent)| extent).product::<usize>();
        // The place of an element that is counted in C order along some axes.
        let moved = |start: &Cursor, axes: &[(usize, usize)], mut index: usize| {
            let mut cursor = Cursor { args: start.args.clone(), ..*start };
            for &(axis, extent) in axes.iter().rev() {
                cursor.advance(nest, axis, (index % extent) as isize, 0);
                index /= extent;
            }
            cursor
        };
        let mut first = Cursor::new(nest, origins, 0);
        if !nest.axes[part.axis].folded {
            first.advance(nest, part.axis, part.range.start as isize, 0);
        }
        let row = nest.sums.map_or(1, |sums| sums.row);
        let (inner, length) = folded.last().copied().unwrap_or((0, 1));
        // A second walker computes the terms, a run along that axis at a time.
        let (mut runs, last) = (Nest { down: 0, flat: false, ..nest.clone() }, nest.axes.len() - 1);
        runs.axes.swap(inner, last);
        (runs.axes[0].tile, runs.axes[last].tile) = (1, MOST_TERMS);
        let program = Program::new(terms, &vec![Access::Packed; terms.args.len()]);
        let slots = Scratch::new(program.slots * slot_bytes(&runs, &program))?;
        let (mut walker, mut raised) =
            (Walker::new(&runs, &program, None, self.scalars, &slots, self.stop), Flags::NONE);
        walker.gathered.resize(program.gathers.len(), (std::ptr::null_mut(), 0, 0));
        for result in 0..size(&kept) {
            let start = moved(&first, &kept, result);
            // SAFETY: this is one of the part's results.
            let (re, im) = unsafe { Scalar::read(dtype, start.args[fold.arg]) }.number().parts();
            if re.is_finite() && im.is_finite() {
                continue;
            }
            let mut done = 0;
            let mut next = |mut out: *mut u8, count: usize| {
                raised |= Flags::take();
                let end = done + count;
                while done < end {
                    let (at, run) = (moved(&start, &folded, done), (end - done).min(length - done % length));
                    let to = Strided { ptr: out, pitch: 0, step: dtype.size() as isize };
                    // SAFETY: the run lies along the innermost folded axis, and is a part of what was asked for.
                    unsafe {
                        walker.compute_tile(&at, 1, run, None);
                        copy_tile(dtype.size(), to, walker.strided(program.folds[0].values), 1, run);
                    }
                    (out, done) = (out.wrapping_add(run * dtype.size()), done + run);
                }
                // The exceptions of the terms themselves have been reported.
                Flags::take();
            };
            Flags::take();
            // SAFETY: the result is this thread's to write, and has the terms' type.
            unsafe { ordered_sum(dtype, start.args[fold.arg], size(&folded), row, &mut next) };
            raised |= Flags::take();
        }
        Ok(raised)
    }
}
