//! Folds of dense arrays that need no nest. They add in the order in which a kernel would.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::Fold;
use ndfuse_core::{Axes, DType, Flags, Stop};
use ndfuse_loops::{Folder, Position, Source, Strided, Target};

use crate::launch::{MOST_FOLDED_TASKS, folded_chunk};
use crate::nest::{FOLD_TILE, is_sequential};
use crate::program::folder;
use crate::scratch::Scratch;
use crate::threads::{Threads, nanoseconds};
use crate::truths;

/// The time to fold an element, in additions.
const FOLD_COST: usize = 2;

/// `None` if the fold is of no kind that is done here.
///
/// # Safety
/// The arrays are those of a fold over these axes that casts nothing, as [`ndfuse_core::backend::Backend::execute`]
/// gets them.
#[inline]
pub unsafe fn fold(threads: &Threads, fold: Fold, axes: Axes, input: &Arg<'_>, out: &Arg<'_>) -> Option<Flags> {
    let (dtype, size, scans) = (input.layout.dtype, input.layout.size(), matches!(fold, Fold::Scan(_)));
    if !input.layout.is_c_contiguous()
        || (size > FOLD_TILE && (scans || is_sequential(fold, dtype) && folded_chunk(size) < size))
    {
        return None;
    }
    let dense = Dense { folder: folder(fold, dtype), values: input.host_origin(), out: out.host_origin(), size, dtype };
    // SAFETY: the input is dense, and the output has an element for each index of the other axes, or is a scan's row.
    unsafe {
        if size == axes.count_in(&input.layout.shape) {
            let is_settled = dtype == DType::Bool && truths::settle(fold, dense.values, size, dense.out);
            return Some(if is_settled { Flags::NONE } else { dense.fold(threads, scans) });
        }
        let is_one_task = size > 0 && folded_chunk(size) >= size;
        if scans || !is_one_task || !out.layout.is_c_contiguous() {
            None
        } else {
            dense.fold_matrix(&input.layout.shape, axes)
        }
    }
}

/// Room for any accumulator, on a cache line of its own.
#[repr(align(64))]
struct Accumulator(UnsafeCell<MaybeUninit<[u8; 64]>>);

// SAFETY: each task has one of its own, and they are merged once all tasks have ended.
unsafe impl Sync for Accumulator {}

impl Accumulator {
    const fn new() -> Accumulator {
        Accumulator(UnsafeCell::new(MaybeUninit::uninit()))
    }

    fn ptr(&self) -> *mut u8 {
        self.0.get().cast()
    }
}

struct Dense {
    folder: Folder,
    values: *const u8,
    out: *mut u8,
    size: usize,
    dtype: DType,
}

// SAFETY: tasks only read through it.
unsafe impl Sync for Dense {}

impl Dense {
    /// Reduces the rows or the columns of what merges into a matrix of whole tiles. The result must be dense.
    unsafe fn fold_matrix(&self, shape: &[usize], axes: Axes) -> Option<Flags> {
        let mut moving = shape.iter().enumerate().filter(|(_, extent)| **extent != 1).rev().peekable();
        let along_rows = axes.contains(moving.peek()?.0);
        let mut cols = 1;
        while let Some((_, extent)) = moving.next_if(|&(axis, _)| axes.contains(axis) == along_rows) {
            cols *= extent;
        }
        if cols > FOLD_TILE || moving.peek().is_none() || moving.any(|(axis, _)| axes.contains(axis) == along_rows) {
            return None;
        }
        let (rows, size) = (self.size / cols, self.folder.accumulator_size);
        let (count, pitch, step) = if along_rows { (rows, size, 0) } else { (cols, 0, size) };
        let room = Scratch::new(count * size).ok()?;
        let accumulators = Strided { ptr: room.ptr(), pitch: pitch as isize, step: step as isize };
        let values = Source { ptr: self.values, pitch: (cols * self.dtype.size()) as isize, repeated: false };
        let position = Position { start: 0, row: i64::from(!along_rows), col: i64::from(along_rows) };
        Flags::take();
        // SAFETY: the matrix is the caller's array, which has a result for each accumulator. No totals are written.
        unsafe {
            (self.folder.start)(room.ptr(), count);
            (self.folder.fold)(accumulators, values, Target { ptr: self.out, pitch: 0 }, position, rows, cols);
            (self.folder.finish)(self.out, room.ptr(), count);
        }
        Some(Flags::take())
    }

    /// Folds the whole array. A scan must be of one tile.
    #[inline]
    unsafe fn fold(&self, threads: &Threads, scans: bool) -> Flags {
        assert!(self.folder.accumulator_size <= size_of::<Accumulator>());
        let chunk = if self.size <= FOLD_TILE { FOLD_TILE } else { folded_chunk(self.size) };
        // SAFETY: the caller vouches for the row and its result.
        unsafe {
            if chunk < self.size {
                return self.fold_in_tasks(threads, chunk);
            }
            let total = Accumulator::new();
            Flags::take();
            self.fold_part(&total, 0, self.size);
            if !scans {
                (self.folder.finish)(self.out, total.ptr(), 1);
            }
        }
        Flags::take()
    }

    #[inline(never)]
    unsafe fn fold_in_tasks(&self, threads: &Threads, chunk: usize) -> Flags {
        let (parts, raised) = ([const { Accumulator::new() }; MOST_FOLDED_TASKS], AtomicU8::new(0));
        let parts = &parts[..self.size.div_ceil(chunk)];
        let parallel = threads.would_help(nanoseconds(self.size, FOLD_COST, self.dtype.size()));
        threads.run(parts.len(), parallel, &|tasks| {
            Flags::take();
            for task in tasks {
                // SAFETY: these elements lie in the row.
                unsafe { self.fold_part(&parts[task], task * chunk, chunk.min(self.size - task * chunk)) };
            }
            raised.fetch_or(Flags::take().bits(), Relaxed);
        });
        if Stop::current().is_asked() {
            return Flags::NONE;
        }
        // SAFETY: no task was left out, so every part holds an accumulator.
        unsafe {
            parts[1..].iter().for_each(|later| (self.folder.merge)(parts[0].ptr(), later.ptr(), 1));
            (self.folder.finish)(self.out, parts[0].ptr(), 1);
        }
        Flags::from_bits(raised.into_inner()) | Flags::take()
    }

    /// Folds these elements into a new accumulator, a tile at a time.
    #[inline]
    unsafe fn fold_part(&self, accumulator: &Accumulator, start: usize, count: usize) {
        let (accumulator, size) = (Strided { ptr: accumulator.ptr(), pitch: 0, step: 0 }, self.dtype.size());
        let fold = |start: usize, rows: usize, cols: usize| {
            let values =
                Source { ptr: self.values.wrapping_add(start * size), pitch: (cols * size) as isize, repeated: false };
            let position = Position { start: start as i64, row: cols as i64, col: 1 };
            // SAFETY: these rows lie among the caller's elements, and only a scan, of one tile, writes totals.
            unsafe { (self.folder.fold)(accumulator, values, Target { ptr: self.out, pitch: 0 }, position, rows, cols) }
        };
        // SAFETY: it has room for one.
        unsafe { (self.folder.start)(accumulator.ptr, 1) };
        let (tiles, rest) = (count / FOLD_TILE, count % FOLD_TILE);
        if tiles > 0 {
            fold(start, tiles, FOLD_TILE);
        }
        if rest > 0 {
            fold(start + tiles * FOLD_TILE, 1, rest);
        }
    }
}
