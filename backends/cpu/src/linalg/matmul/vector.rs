//! Matrix-vector and dot products. They are bound by memory, and the library neither streams nor shares them.

use std::marker::PhantomData;
use std::ops::Range;

use ndfuse_core::Stop;

use super::Product;
use super::sums::{Element, processor_fuses, sums_of, total};
use crate::scratch::Scratch;

/// The rows that are read side by side: for dot products, and to be added up.
const ROWS: usize = 4;
pub const ADDED_ROWS: usize = 8;
/// From this many dots, each is summed alike wherever it lies among the others, so that they can be cut anywhere.
const MANY_DOTS: usize = 32;
/// The sums in flight in one dot product whose elements lie apart.
const STRANDS: usize = 8;
/// Shorter dot products of dense rows are mostly their final sum, and the library does them better, but for the very
/// short.
const SHORTEST_DOT: usize = 64;
const VERY_SHORT_DOT: usize = 12;
const CACHE_LINE: usize = 64;
const TASK_BYTES: usize = 1 << 17;
pub const MOST_TASKS: usize = 32;
/// A task that takes part of the summed axis has results of its own, so it must sum at least this many terms in each.
pub const FEWEST_TERMS: usize = 64;

/// Calls its second argument once with each number below its first, perhaps on several threads.
pub type Share<'a> = dyn Fn(usize, &(dyn Fn(usize) + Sync)) + 'a;

/// `out[o] = Σ matrix[o * across + k * along] * vector[k * step]`.
#[derive(Clone, Copy)]
pub struct VectorProduct<T> {
    out: *mut T,
    matrix: *const T,
    vector: *const T,
    across: isize,
    along: isize,
    step: isize,
    outputs: usize,
    terms: usize,
}

// SAFETY: it holds only addresses; tasks write different results.
unsafe impl<T> Sync for VectorProduct<T> {}

/// Room for the results of each task that takes a part of the summed axis.
pub struct Parts<T> {
    room: Scratch,
    pub count: usize,
    pitch: usize,
    element: PhantomData<T>,
}

impl<T> Parts<T> {
    pub fn of(&self, task: usize) -> *mut T {
        self.room.ptr().cast::<T>().wrapping_add(task * self.pitch)
    }
}

/// A task's share of an axis.
pub fn piece(extent: usize, tasks: usize, task: usize) -> Range<usize> {
    task * extent / tasks..(task + 1) * extent / tasks
}

impl<T: Element> VectorProduct<T> {
    /// `None` unless one side is a vector, the library is no better, and the processor multiplies and adds in one step.
    pub fn of(&Product { out, a, b, rows, inner: terms, cols }: &Product) -> Option<VectorProduct<T>> {
        let (matrix, across, along, vector, step) = match (rows, cols) {
            (_, 1) => (a.ptr, a.row, a.col, b.ptr, b.row),
            (1, _) => (b.ptr, b.col, b.row, a.ptr, a.col),
            _ => return None,
        };
        let (out, matrix, vector) = (out.ptr.cast(), matrix.cast_const().cast(), vector.cast_const().cast());
        let product = VectorProduct { out, matrix, vector, across, along, step, outputs: rows * cols, terms };
        let suits_library = along == 1 && product.outputs > 1 && (VERY_SHORT_DOT + 1..SHORTEST_DOT).contains(&terms);
        (processor_fuses() && !suits_library).then_some(product)
    }

    pub fn adds_rows(&self) -> bool {
        self.across == 1 && self.outputs > 1 && !self.takes_dots()
    }

    fn takes_dots(&self) -> bool {
        self.along == 1 && self.step == 1 && self.terms >= SHORTEST_DOT
    }

    pub fn matrix(&self) -> *const T {
        self.matrix
    }

    pub fn with_matrix(&self, matrix: *const T) -> VectorProduct<T> {
        VectorProduct { matrix, ..*self }
    }

    /// Whether its vector is the other's result.
    pub fn scales_by(&self, other: &VectorProduct<T>) -> bool {
        self.vector == other.out.cast_const() && self.step == 1
    }

    /// The number, length and pitch of the matrix's rows, if [`VectorProduct::run`] gives each task whole ones.
    pub fn rows(&self) -> Option<(usize, usize, isize)> {
        match self.part_count() {
            1 if self.takes_dots() && self.outputs >= MANY_DOTS => Some((self.outputs, self.terms, self.across)),
            2.. if self.adds_rows() => Some((self.terms, self.outputs, self.along)),
            _ => None,
        }
    }

    fn wanted_tasks(&self) -> usize {
        (self.outputs.saturating_mul(self.terms) / (TASK_BYTES / size_of::<T>())).clamp(1, MOST_TASKS)
    }

    /// Into how many parts the summed axis is cut. A power of two is shared evenly by the usual numbers of threads.
    fn part_count(&self) -> usize {
        let wanted = self.wanted_tasks();
        let has_enough_outputs = !self.adds_rows() && self.outputs >= wanted * ROWS;
        if has_enough_outputs { 1 } else { 1 << wanted.min(self.terms / FEWEST_TERMS).max(1).ilog2() }
    }

    /// `None` if the memory is refused. Each part has cache lines of its own.
    pub fn parts(&self) -> Option<Parts<T>> {
        let (count, pitch) = (self.part_count(), self.outputs.next_multiple_of(CACHE_LINE / size_of::<T>()));
        Some(Parts { room: Scratch::new(count * pitch * size_of::<T>()).ok()?, count, pitch, element: PhantomData })
    }

    /// # Safety
    /// Every task has written its part, and the result is dense and nobody else's.
    pub unsafe fn add_up(&self, parts: &Parts<T>) {
        // SAFETY: the result and each part have an element for every output.
        unsafe {
            let out = std::slice::from_raw_parts_mut(self.out, self.outputs);
            let part = |task: usize| std::slice::from_raw_parts(parts.of(task), self.outputs);
            out.copy_from_slice(part(0));
            for task in 1..parts.count {
                out.iter_mut().zip(part(task)).for_each(|(total, &part)| *total = *total + part);
            }
        }
    }

    /// Computes these outputs over all the terms.
    ///
    /// # Safety
    /// The matrix has their elements, and they are this thread's to write.
    pub unsafe fn compute_outputs(&self, outputs: Range<usize>) {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.compute(self.out.add(outputs.start), outputs, 0..self.terms) }
    }

    /// Computes the product, unless working memory is refused. Says whether it did.
    ///
    /// # Safety
    /// The product's matrices are valid, hold `T`, and its result is dense and nobody else's.
    pub unsafe fn run(&self, share: &Share<'_>) -> bool {
        if self.along == 1 && self.step != 1 && self.terms >= SHORTEST_DOT && self.outputs > 1 {
            // SAFETY: these are the vector's elements, and their dense copy outlives the product.
            return unsafe {
                let dense: Vec<T> =
                    (0..self.terms as isize).map(|term| *self.vector.offset(term * self.step)).collect();
                VectorProduct { vector: dense.as_ptr(), step: 1, ..*self }.run(share)
            };
        }
        if self.part_count() == 1 {
            let wanted = self.wanted_tasks();
            // SAFETY: these results are this task's alone.
            share(wanted, &|task| unsafe { self.compute_outputs(piece(self.outputs, wanted, task)) });
            return true;
        }
        let Some(parts) = self.parts() else { return false };
        share(parts.count, &|task| {
            // SAFETY: the task's part has room for every result.
            unsafe { self.compute(parts.of(task), 0..self.outputs, piece(self.terms, parts.count, task)) };
        });
        if !Stop::current().is_asked() {
            // SAFETY: every task has run.
            unsafe { self.add_up(&parts) };
        }
        true
    }

    /// The row for a term, given that for the first, and its factor.
    #[inline(always)]
    unsafe fn scaled_row(&self, first: *const T, term: usize) -> (*const T, T) {
        // SAFETY: the caller's term is one of the vector's.
        (first.wrapping_offset(term as isize * self.along), unsafe { *self.vector.offset(term as isize * self.step) })
    }

    /// Writes these outputs, summed over these terms, from `out` on.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    unsafe fn compute(&self, out: *mut T, outputs: Range<usize>, terms: Range<usize>) {
        let at = |output: usize, term: usize| {
            self.matrix.wrapping_offset(output as isize * self.across + term as isize * self.along)
        };
        // SAFETY: `of` found the features, every index is in range, and the runs that are taken as slices are dense.
        unsafe {
            let out = std::slice::from_raw_parts_mut(out, outputs.len());
            if self.takes_dots() {
                let vector = std::slice::from_raw_parts(self.vector.add(terms.start), terms.len());
                let row = |output: usize| at(outputs.start + output, terms.start);
                let (groups, rest) = out.as_chunks_mut::<ROWS>();
                for (group, results) in groups.iter_mut().enumerate() {
                    *results = T::dots::<ROWS, 8>(std::array::from_fn(|k| row(group * ROWS + k)), vector);
                }
                for (k, result) in rest.iter_mut().enumerate() {
                    let row = [row(groups.len() * ROWS + k)];
                    let is_alike = self.outputs >= MANY_DOTS;
                    [*result] = if is_alike { T::dots::<1, 8>(row, vector) } else { T::dots::<1, 32>(row, vector) };
                }
                return;
            }
            if !self.adds_rows() {
                let factors = |output: usize, term: usize| {
                    let term = terms.start + term;
                    (*at(outputs.start + output, term), *self.vector.offset(term as isize * self.step))
                };
                let (groups, rest) = out.as_chunks_mut::<ROWS>();
                for (group, results) in groups.iter_mut().enumerate() {
                    *results = sums_of(terms.len(), |row, term| factors(group * ROWS + row, term));
                }
                let rounds = terms.len() / STRANDS;
                for (output, result) in (groups.len() * ROWS..).zip(rest) {
                    let strands: [T; STRANDS] = sums_of(rounds, |strand, at| factors(output, at * STRANDS + strand));
                    let [tail] = sums_of(terms.len() % STRANDS, |_, at| factors(output, rounds * STRANDS + at));
                    *result = total(strands) + tail;
                }
                return;
            }
            self.add_rows(out.as_mut_ptr(), outputs, terms, true);
        }
    }

    /// Adds these terms of these outputs in turn to the sums from `out` on, which start at zero if it `is_first`.
    ///
    /// # Safety
    /// The product [adds rows](VectorProduct::adds_rows), its matrix has these, and the sums are this thread's to
    /// write.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    pub unsafe fn add_rows(&self, out: *mut T, outputs: Range<usize>, terms: Range<usize>, is_first: bool) {
        let (first, mut rows) =
            (self.matrix.wrapping_add(outputs.start), [(std::ptr::null(), T::default()); ADDED_ROWS]);
        // SAFETY: `of` found the features, and each row has an element for every sum.
        unsafe {
            let out = std::slice::from_raw_parts_mut(out, outputs.len());
            if is_first {
                out.fill(T::default());
            }
            let whole = terms.start + terms.len() / ADDED_ROWS * ADDED_ROWS;
            for term in (terms.start..whole).step_by(ADDED_ROWS) {
                for (row, term) in rows.iter_mut().zip(term..) {
                    *row = self.scaled_row(first, term);
                }
                T::add_rows(out, rows);
            }
            for term in whole..terms.end {
                T::add_rows(out, [self.scaled_row(first, term)]);
            }
        }
    }
}
