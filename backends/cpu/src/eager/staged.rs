//! Elementwise instructions on any layouts and types, as one tile.

use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::{Instruction, Operand};
use ndfuse_core::{DType, Flags, Layout, Op, Signature};
use ndfuse_tiles::{Source, Target, cast_loop, map_loop};

use super::LARGEST_ELEMENT;
use crate::scratch::Scratch;
use crate::strided::{self, Run};

/// Operands that must be gathered or cast are staged whole, so larger instructions go to a kernel.
const MOST_STAGED_ELEMENTS: usize = 4096;
/// Shorter rows are better gathered into one.
const SHORTEST_ROW: usize = 8;
/// From this many additions, in a large enough array, a kernel's threads repay its launch.
const MOST_ADDITIONS: usize = 40_000;

/// # Safety
/// As for [`super::map`].
#[inline(never)]
pub unsafe fn map(op: Op, signature: &Signature, instruction: &Instruction<Arg<'_>>) -> Option<Flags> {
    let (out, dtype) = (instruction.out.layout, op.computes_in(signature));
    let size = out.size();
    if size > MOST_STAGED_ELEMENTS && size.saturating_mul(op.cost().max(1) as usize) >= MOST_ADDITIONS {
        return None;
    }
    let is_dense = out.is_c_contiguous() || out.is_f_contiguous();
    let lines_up = |layout: &Layout| layout.axes().eq(out.axes()) || layout.size() == 1;
    let aligned = is_dense && instruction.reads().all(|input| lines_up(input.layout));
    let (rows, cols) = match out.shape[..] {
        [.., cols] if !aligned && cols >= SHORTEST_ROW => (size / cols, cols),
        _ => (1, size),
    };
    let mut staging = Staging { shape: out, rows, cols, memory: None, used: 0, raised: Flags::NONE };
    let mut sources = [Source { ptr: std::ptr::null(), pitch: 0, repeated: true }; 3];
    for ((source, input), &wanted) in sources.iter_mut().zip(&instruction.inputs).zip(&signature.inputs) {
        *source = match input {
            Operand::Scalar(scalar) => Source { ptr: scalar.bytes().as_ptr(), pitch: 0, repeated: true },
            // SAFETY: the input lies in its buffer and broadcasts to the output's shape.
            Operand::Array(input) => unsafe { staging.read(input, wanted, aligned) }?,
        };
    }
    let in_place = staging.in_place(&instruction.out, aligned).filter(|source| !source.repeated || cols == 1);
    let in_place = in_place.map(|source| Target { ptr: source.ptr.cast_mut(), pitch: source.pitch });
    let stored = match in_place {
        Some(target) => target,
        None => staging.room(out.dtype)?,
    };
    // A copy that converts is one cast, not a copy and a cast.
    let (run, computed) = match op {
        Op::Copy => (cast_loop(dtype, out.dtype), out.dtype),
        _ => (map_loop(op, dtype)?, signature.output),
    };
    let target = if computed == out.dtype { stored } else { staging.room(computed)? };
    let raises = if op == Op::Copy { dtype.cast_raises(computed) } else { op.raises(dtype) };
    // SAFETY: sources and targets describe `rows` by `cols` elements of the loops' types, in the output's order.
    unsafe {
        staging.watch(raises, || run(target, &sources, rows, cols));
        if computed != out.dtype {
            let result = Source { ptr: target.ptr, pitch: target.pitch, repeated: false };
            staging.cast(result, computed, stored, out.dtype);
        }
        if in_place.is_none() {
            let runs = staging.runs(out).map(|run| Run { to: run.from, from: run.to, ..run });
            strided::copy(out.dtype.size(), instruction.out.host_origin(), stored.ptr, runs);
        }
    }
    Some(staging.raised)
}

/// Presents operands as one tile of the output's shape.
struct Staging<'a> {
    shape: &'a Layout,
    rows: usize,
    cols: usize,
    memory: Option<Scratch>,
    used: usize,
    raised: Flags,
}

impl Staging<'_> {
    /// The array as the tile, if its strides allow. All are dense in one order, or single, if `aligned`.
    #[inline]
    fn in_place(&self, array: &Arg<'_>, aligned: bool) -> Option<Source> {
        let (layout, ndim, ptr) = (array.layout, self.shape.ndim(), array.host_origin());
        if aligned || layout.size() == 1 {
            return Some(Source { ptr, pitch: 0, repeated: layout.size() == 1 });
        }
        let size = layout.dtype.size() as isize;
        if layout.shape == self.shape.shape && layout.is_c_contiguous() {
            return Some(Source { ptr, pitch: self.cols as isize * size, repeated: false });
        }
        let step = layout.broadcast_stride(ndim - 1, ndim);
        let pitch = if ndim == 2 { layout.broadcast_stride(0, 2) * size } else { 0 };
        (ndim <= 2 && self.cols == self.shape.shape[ndim - 1] && (step == 0 || step == 1)).then_some(Source {
            ptr,
            pitch,
            repeated: step == 0,
        })
    }

    #[inline]
    unsafe fn read(&mut self, input: &Arg<'_>, wanted: DType, aligned: bool) -> Option<Source> {
        let dtype = input.layout.dtype;
        let source = match self.in_place(input, aligned) {
            Some(source) => source,
            None => {
                let room = self.room(dtype)?;
                // SAFETY: `room` holds the output's shape densely, and the caller vouches for the input.
                unsafe { strided::copy(dtype.size(), room.ptr, input.host_origin(), self.runs(input.layout)) };
                Source { ptr: room.ptr, pitch: room.pitch, repeated: false }
            }
        };
        if dtype == wanted {
            return Some(source);
        }
        let room = self.room(wanted)?;
        // SAFETY: both describe the tile.
        unsafe { self.cast(source, dtype, room, wanted) };
        Some(Source { ptr: room.ptr, pitch: room.pitch, repeated: false })
    }

    unsafe fn cast(&mut self, source: Source, from: DType, target: Target, to: DType) {
        let (rows, cols) = (self.rows, self.cols);
        // SAFETY: the caller's source and target describe the tile.
        self.watch(from.cast_raises(to), || unsafe { cast_loop(from, to)(target, &[source; 3], rows, cols) });
    }

    #[inline]
    fn watch(&mut self, raises: Flags, work: impl FnOnce()) {
        if !raises.any() {
            return work();
        }
        Flags::take();
        work();
        self.raised |= Flags::take() & raises;
    }

    /// The axes of a copy from `layout`, broadcast, to a dense tile.
    fn runs(&self, layout: &Layout) -> impl Iterator<Item = Run> {
        let (shape, size) = (&self.shape.shape, layout.dtype.size() as isize);
        let mut inner = (self.rows * self.cols) as isize;
        shape.iter().enumerate().map(move |(axis, &extent)| {
            inner /= extent as isize;
            Run { extent, to: inner * size, from: layout.broadcast_stride(axis, shape.len()) * size }
        })
    }

    /// A dense tile of scratch memory. Each of four operands may need two.
    fn room(&mut self, dtype: DType) -> Option<Target> {
        let elements = self.rows * self.cols;
        if elements > MOST_STAGED_ELEMENTS {
            return None;
        }
        if self.memory.is_none() {
            self.memory = Some(Scratch::new(8 * elements * LARGEST_ELEMENT).ok()?);
        }
        let ptr = self.memory.as_ref()?.ptr().wrapping_add(self.used);
        self.used += (elements * dtype.size()).next_multiple_of(LARGEST_ELEMENT);
        Some(Target { ptr, pitch: (self.cols * dtype.size()) as isize })
    }
}
