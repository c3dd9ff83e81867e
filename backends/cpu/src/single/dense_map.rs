//! An elementwise instruction on vectors or on the rows of matrices, as one call of its tile loop for each.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::{Instruction, Operand};
use ndfuse_core::{DType, Flags, Layout, Op, Signature};
use ndfuse_tiles::{MapLoop, Source, Strided, Target, cast_loop, copy_tile, map_loop};

use crate::scratch::Scratch;
use crate::threads::{Threads, nanoseconds, turn_round};

/// Dense vectors are taken in pieces this long, the last first on every other pass.
const PIECE_ELEMENTS: usize = 512;
const FEWEST_SHARED_PIECES: usize = 8;
const MOST_TASKS: usize = 32;
/// Elements that lie apart are gathered this many at a time, and past this many a kernel's threads are better.
const GATHERED_ELEMENTS: usize = 256;
const MOST_SPACED_ELEMENTS: usize = 1 << 13;
const LARGEST_ELEMENT: usize = 16;
/// A matrix with more than a few rows, all shorter than this, is better packed into one by a kernel.
const SHORTEST_ROW: usize = 8;
const FEW_ROWS: usize = 48;
const FEW_PLANES: usize = 16;
/// From this many additions, in a large enough matrix, a kernel's threads repay its launch.
const MOST_ADDITIONS: usize = 40_000;
const SMALL_MATRIX: usize = 4096;

/// An array as one run of elements, and the bytes in each.
#[derive(Clone, Copy)]
struct Vector {
    ptr: *mut u8,
    step: isize,
    size: usize,
}

impl Vector {
    /// The array, if it has this type and length, and is dense in C order or has one axis.
    #[inline(always)]
    fn of(array: &Arg<'_>, dtype: DType, length: usize) -> Option<Vector> {
        let stride = match (&array.layout.shape[..], &array.layout.strides[..]) {
            (&[extent], &[stride]) => (extent == length).then_some(stride)?,
            _ => (dense_size(array.layout)? == length).then_some(1)?,
        };
        let size = dtype.size();
        (array.layout.dtype == dtype).then(|| Vector { ptr: array.host_origin(), step: stride * size as isize, size })
    }

    #[inline(always)]
    fn is_spaced(self) -> bool {
        self.step != 0 && self.step != self.size as isize
    }

    #[inline(always)]
    fn from(self, start: usize) -> Strided {
        Strided { ptr: self.ptr.wrapping_offset(start as isize * self.step), pitch: 0, step: self.step }
    }
}

#[inline(always)]
fn dense_size(layout: &Layout) -> Option<usize> {
    let grow = |size: usize, (extent, stride)| (stride == size as isize || extent == 1).then_some(size * extent);
    layout.axes().rev().try_fold(1, grow)
}

/// A copy of a bool is 0 or 1, whatever byte a view of another type has left in it.
#[inline(always)]
fn moves_bytes(op: Op, dtype: DType) -> bool {
    op == Op::Copy && dtype != DType::Bool
}

/// One loop with its operands. Inputs that it does not take, and scalars, have no step.
struct Pass {
    run: MapLoop,
    out: Vector,
    inputs: [Vector; 3],
    length: usize,
}

// SAFETY: it holds only addresses, and tasks write different pieces.
unsafe impl Sync for Pass {}

/// `None` if the instruction is not of this kind.
///
/// # Safety
/// As for [`crate::Cpu::run_single`].
#[inline]
pub unsafe fn run(
    threads: &Threads,
    op: Op,
    signature: &Signature,
    instruction: &Instruction<Arg<'_>>,
) -> Option<Flags> {
    // SAFETY: the caller's promises are passed on.
    unsafe { on_vectors(threads, op, signature, instruction).or_else(|| on_rows(op, signature, instruction)) }
}

/// For a matrix or a few, where each operand's rows are contiguous or one repeated element. The inputs of one small
/// matrix may also be cast, or gathered.
#[inline(never)]
unsafe fn on_rows(op: Op, signature: &Signature, instruction: &Instruction<Arg<'_>>) -> Option<Flags> {
    let (out, dtype) = (instruction.out.layout, op.computes_in(signature));
    let (along, planes, rows, cols) = match (&out.shape[..], &out.strides[..]) {
        (&[cols], _) => (2, 1, 1, cols),
        (&[rows, cols], &[_, 1]) => (2, 1, rows, cols),
        (&[cols, rows], _) => (1, 1, rows, cols),
        (&[planes @ 0..=FEW_PLANES, rows, cols], &[_, _, 1]) => (2, planes, rows, cols),
        _ => return None,
    };
    let size = planes * rows * cols;
    let is_long = size > SMALL_MATRIX && size.saturating_mul(op.cost().max(1) as usize) >= MOST_ADDITIONS;
    if is_long || (cols < SHORTEST_ROW && planes * rows > FEW_ROWS) {
        return None;
    }
    // The first matrix of an array, and the bytes to the next.
    let tile = |array: &Arg<'_>| {
        let bytes = |axis: usize| array.layout.broadcast_stride(axis, 3) * array.layout.dtype.size() as isize;
        (Strided { ptr: array.host_origin(), pitch: bytes(3 - along), step: bytes(along) }, bytes(0))
    };
    // A copy that converts is a loop of its own.
    let (run, raises, made) = match op {
        Op::Copy if dtype != out.dtype => (cast_loop(dtype, out.dtype), dtype.cast_raises(out.dtype), out.dtype),
        _ => (map_loop(op, dtype)?, op.raises(dtype), signature.output),
    };
    let (target, target_gap) = tile(&instruction.out);
    if out.dtype != made || (target.step != made.size() as isize && cols > 1) {
        return None;
    }
    let (mut sources, mut gaps) = ([Source { ptr: std::ptr::null(), pitch: 0, repeated: true }; 3], [0; 3]);
    let (mut staged, mut raised) = ([const { None::<Scratch> }; 3], Flags::NONE);
    for (at, (input, &wanted)) in instruction.inputs.iter().zip(&signature.inputs).enumerate() {
        let ((given, gap), from) = match input {
            Operand::Array(input) => (tile(input), input.layout.dtype),
            Operand::Scalar(scalar) => {
                sources[at].ptr = scalar.bytes().as_ptr();
                continue;
            }
        };
        let is_spaced = given.step != 0 && given.step != from.size() as isize;
        (sources[at], gaps[at]) = (Source { ptr: given.ptr, pitch: given.pitch, repeated: given.step == 0 }, gap);
        if from == wanted && !is_spaced {
            continue;
        } else if planes > 1 || size > SMALL_MATRIX || (from != wanted && is_spaced) {
            return None;
        } else if moves_bytes(op, from) && from == made && is_spaced && given.ptr != target.ptr {
            // SAFETY: both are tiles of this size and type, which share nothing.
            unsafe { copy_tile(from.size(), target, given, rows, cols) };
            return Some(Flags::NONE);
        }
        let (ptr, step) = (staged[at].insert(Scratch::new(size * wanted.size()).ok()?).ptr(), wanted.size() as isize);
        let pitch = cols as isize * step;
        // SAFETY: the source is the input's tile, and the scratch memory holds one of the wanted type.
        unsafe {
            if is_spaced {
                copy_tile(from.size(), Strided { ptr, pitch, step }, given, rows, cols);
            } else {
                let convert = || cast_loop(from, wanted)(Target { ptr, pitch }, &[sources[at]; 3], rows, cols);
                raised |= watch(from.cast_raises(wanted), convert);
            }
        }
        sources[at] = Source { ptr, pitch, repeated: false };
    }
    let compute = || {
        for plane in 0..planes as isize {
            let target = Target { ptr: target.ptr.wrapping_offset(plane * target_gap), pitch: target.pitch };
            // SAFETY: the sources and the target are `rows` by `cols` elements of the loop's types.
            unsafe { run(target, &sources, rows, cols) };
            sources.iter_mut().zip(gaps).for_each(|(source, gap)| source.ptr = source.ptr.wrapping_offset(gap));
        }
    };
    Some(raised | watch(raises, compute))
}

/// Which of these exceptions the work raises.
#[inline]
fn watch(raises: Flags, work: impl FnOnce()) -> Flags {
    let take = || if raises.any() { Flags::take() & raises } else { Flags::NONE };
    take();
    work();
    take()
}

#[inline]
unsafe fn on_vectors(
    threads: &Threads,
    op: Op,
    signature: &Signature,
    instruction: &Instruction<Arg<'_>>,
) -> Option<Flags> {
    let (dtype, length) = (op.computes_in(signature), instruction.out.layout.size());
    let out = Vector::of(&instruction.out, signature.output, length).filter(|out| out.step != 0 || length == 1)?;
    let mut inputs = [Vector { ptr: std::ptr::null_mut(), step: 0, size: 0 }; 3];
    let (mut updates, mut is_spaced) = (false, out.is_spaced());
    for ((vector, input), &wanted) in inputs.iter_mut().zip(&instruction.inputs).zip(&signature.inputs) {
        match input {
            Operand::Scalar(scalar) => vector.ptr = scalar.bytes().as_ptr().cast_mut(),
            Operand::Array(input) => *vector = Vector::of(input, wanted, length)?,
        }
        updates |= vector.ptr == out.ptr;
        is_spaced |= vector.is_spaced();
    }
    if is_spaced && length > MOST_SPACED_ELEMENTS {
        return None;
    }
    if is_spaced && moves_bytes(op, dtype) && !updates {
        // SAFETY: both are vectors of this length and type, which share nothing.
        unsafe { copy_tile(out.size, out.from(0), inputs[0].from(0), 1, length) };
        return Some(Flags::NONE);
    }
    let (pass, raises) = (Pass { run: map_loop(op, dtype)?, out, inputs, length }, op.raises(dtype));
    if length >= FEWEST_SHARED_PIECES * PIECE_ELEMENTS && !is_spaced {
        let cost = op.cost() as usize + instruction.arrays().count();
        if threads.would_help(nanoseconds(length, cost, dtype.size())) {
            // SAFETY: the vectors are dense.
            return Some(unsafe { pass.share(threads, raises) });
        }
    }
    let backwards = length >= 4 * PIECE_ELEMENTS && turn_round();
    // SAFETY: every array is a vector of this length, of the loop's types.
    let compute = || unsafe { if is_spaced { pass.gathering() } else { pass.dense(0, length, backwards) } };
    if !raises.any() {
        compute();
        return Some(Flags::NONE);
    }
    // Reading the flags is slow. If the work can be repeated, stale ones are ruled out only when some are set.
    if !updates {
        compute();
    }
    if !Flags::take().any() && !updates {
        return Some(Flags::NONE);
    }
    compute();
    Some(Flags::take() & raises)
}

impl Pass {
    /// The loop's operands from `start` on, as rows that lie `pitch` elements apart.
    #[inline(always)]
    fn operands(&self, start: usize, pitch: isize) -> (Target, [Source; 3]) {
        let source = |at: usize| {
            let Strided { ptr, step, .. } = self.inputs[at].from(start);
            Source { ptr, pitch: pitch * step, repeated: step == 0 }
        };
        (Target { ptr: self.out.from(start).ptr, pitch: pitch * self.out.step }, [source(0), source(1), source(2)])
    }

    /// Computes `count` elements of dense vectors, which must have them and be this thread's to write.
    #[inline(always)]
    unsafe fn dense(&self, start: usize, count: usize, backwards: bool) {
        let pieces = if backwards { count / PIECE_ELEMENTS } else { 0 };
        let rest = start + pieces * PIECE_ELEMENTS;
        // SAFETY: the rest, and the pieces as rows that run towards the start, make up the caller's elements.
        unsafe {
            let (target, sources) = self.operands(rest, 0);
            (self.run)(target, &sources, 1, start + count - rest);
            if pieces > 0 {
                let (target, sources) = self.operands(rest - PIECE_ELEMENTS, -(PIECE_ELEMENTS as isize));
                (self.run)(target, &sources, pieces, PIECE_ELEMENTS);
            }
        }
    }

    /// Computes dense vectors on all threads, and returns which of these exceptions that raised.
    #[inline(never)]
    unsafe fn share(&self, threads: &Threads, raises: Flags) -> Flags {
        let chunk = self.length.div_ceil(MOST_TASKS).next_multiple_of(2 * PIECE_ELEMENTS);
        let raised = AtomicU8::new(0);
        threads.run(self.length.div_ceil(chunk), true, &|tasks| {
            let backwards = tasks.backwards;
            Flags::take();
            // SAFETY: each task has elements of its own.
            tasks
                .for_each(|task| unsafe { self.dense(task * chunk, chunk.min(self.length - task * chunk), backwards) });
            let own = Flags::take() & raises;
            if own.any() {
                raised.fetch_or(own.bits(), Relaxed);
            }
        });
        Flags::from_bits(raised.into_inner())
    }

    /// Computes vectors of any step, a piece at a time.
    #[inline(never)]
    unsafe fn gathering(&self) {
        #[repr(align(64))]
        struct Line {
            _bytes: [u8; 64],
        }
        let mut rooms = [const { MaybeUninit::<[Line; GATHERED_ELEMENTS * LARGEST_ELEMENT / 64]>::uninit() }; 4];
        let rooms = rooms.as_mut_ptr();
        let room =
            |at: usize, size: usize| Strided { ptr: rooms.wrapping_add(at).cast(), pitch: 0, step: size as isize };
        for start in (0..self.length).step_by(GATHERED_ELEMENTS) {
            let (count, out) = (GATHERED_ELEMENTS.min(self.length - start), self.out);
            let (mut target, mut sources) = self.operands(start, 0);
            // SAFETY: each room holds a piece, and a piece's inputs are read before its output is written.
            unsafe {
                for (at, input) in self.inputs.iter().enumerate().filter(|(_, input)| input.is_spaced()) {
                    sources[at].ptr = room(at, input.size).ptr;
                    copy_tile(input.size, room(at, input.size), input.from(start), 1, count);
                }
                if out.is_spaced() {
                    target.ptr = room(3, out.size).ptr;
                }
                (self.run)(target, &sources, 1, count);
                if out.is_spaced() {
                    copy_tile(out.size, out.from(start), room(3, out.size), 1, count);
                }
            }
        }
    }
}
