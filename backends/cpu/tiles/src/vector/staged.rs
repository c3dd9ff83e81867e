//! Loops built from other loops that need dense operands, or another type, with a buffer between them.

use std::mem::MaybeUninit;

use ndfuse_types::element::Element;
use ndfuse_types::{DType, Op, Signature};

use crate::{MapLoop, Source, Target, cast_loop};

/// The most elements that are buffered at a time.
const BLOCK: usize = 512;
/// Rows of this many elements are worth a call each.
const LONG_ROW: usize = 64;

#[repr(align(32))]
struct Buffer(MaybeUninit<[f64; BLOCK]>);

impl Buffer {
    fn address(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// A part of a tile that fits a [`Buffer`].
#[derive(Clone, Copy)]
struct Block {
    row: usize,
    col: usize,
    rows: usize,
    cols: usize,
}

impl Block {
    #[inline(always)]
    fn for_each(rows: usize, cols: usize, mut visit: impl FnMut(Block)) {
        let height = if rows == 1 || cols >= LONG_ROW { 1 } else { BLOCK / cols.max(1) };
        let mut row = 0;
        while row < rows {
            for col in (0..cols).step_by(BLOCK) {
                visit(Block { row, col, rows: height.min(rows - row), cols: BLOCK.min(cols - col) });
            }
            row += height;
        }
    }

    fn of_source(self, source: Source, dtype: DType) -> Source {
        let skipped = if source.repeated { 0 } else { self.col * dtype.size() };
        Source { ptr: source.row::<u8>(self.row).wrapping_add(skipped), ..source }
    }

    fn of_target(self, target: Target, dtype: DType) -> Target {
        Target { ptr: target.row::<u8>(self.row).wrapping_add(self.col * dtype.size()), ..target }
    }

    fn dense_pitch(self, dtype: DType) -> isize {
        (self.cols * dtype.size()) as isize
    }

    fn is_dense(self, pitch: isize, dtype: DType) -> bool {
        self.rows == 1 || pitch == self.dense_pitch(dtype)
    }

    /// Casts this block of `source` into `buffer`.
    unsafe fn load(self, buffer: *mut u8, to: DType, source: Source, from: DType) {
        let target = Target { ptr: buffer, pitch: self.dense_pitch(to) };
        // SAFETY: the caller vouches for the tile, and a block of elements up to eight bytes fits the buffer.
        unsafe { cast_loop(from, to)(target, &[self.of_source(source, from); 3], self.rows, self.cols) }
    }

    /// Casts `buffer` into this block of `target`.
    unsafe fn store(self, target: Target, to: DType, buffer: *const u8, from: DType) {
        let source = Source { ptr: buffer, pitch: self.dense_pitch(from), repeated: false };
        // SAFETY: the caller vouches for the tile, and has filled the buffer.
        unsafe { cast_loop(from, to)(self.of_target(target, to), &[source; 3], self.rows, self.cols) }
    }
}

/// A [`MapLoop`] that casts twice.
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
pub unsafe fn cast_through<From: Element, Via: Element, To: Element>(
    out: Target,
    inputs: &[Source; 3],
    rows: usize,
    cols: usize,
) {
    #[inline(never)]
    unsafe fn run([from, via, to]: [DType; 3], out: Target, input: Source, rows: usize, cols: usize) {
        let mut buffer = Buffer(MaybeUninit::uninit());
        // SAFETY: the blocks lie in the caller's tile, and each is loaded before it is stored.
        Block::for_each(rows, cols, |block| unsafe {
            block.load(buffer.address(), via, input, from);
            block.store(out, to, buffer.address(), via);
        });
    }
    // SAFETY: the caller's promises are passed on.
    unsafe { run([From::DTYPE, Via::DTYPE, To::DTYPE], out, inputs[0], rows, cols) }
}

/// Runs `compute(out, x, y, n)`, which has the signature `inner`, on a tile that has the signature `outer`.
#[inline(always)]
pub unsafe fn in_dense_blocks(
    (outer, inner): (Signature, Signature),
    out: Target,
    inputs: &[Source],
    (rows, cols): (usize, usize),
    compute: impl Fn(*mut u8, *const u8, *const u8, usize),
) {
    let mut buffers = [const { Buffer(MaybeUninit::uninit()) }; 3];
    // SAFETY: the blocks lie in the caller's tile, and an operand is used where it lies only if it is dense there.
    Block::for_each(rows, cols, |block| unsafe {
        let mut dense = [std::ptr::null(); 2];
        for (index, &input) in inputs.iter().enumerate() {
            let (from, to) = (outer.inputs[index], inner.inputs[index]);
            dense[index] = if from == to && !input.repeated && block.is_dense(input.pitch, from) {
                block.of_source(input, from).ptr
            } else {
                block.load(buffers[index].address(), to, input, from);
                buffers[index].address()
            };
        }
        let count = block.rows * block.cols;
        if outer.output == inner.output && block.is_dense(out.pitch, outer.output) {
            compute(block.of_target(out, outer.output).ptr, dense[0], dense[1], count);
        } else {
            compute(buffers[2].address(), dense[0], dense[1], count);
            block.store(out, outer.output, buffers[2].address(), inner.output);
        }
    });
}

/// One loop for all operations, which is told at run time which to do.
pub trait AnyOp {
    unsafe fn run(op: Op, out: Target, inputs: &[Source; 3], rows: usize, cols: usize);
}

/// The [`MapLoop`] that calls `L` with `op`.
pub fn bind<L: AnyOp>(op: Op) -> MapLoop {
    unsafe fn bound<L: AnyOp, const OP: usize>(out: Target, inputs: &[Source; 3], rows: usize, cols: usize) {
        // SAFETY: the caller's promises are passed on.
        unsafe { L::run(Op::ALL[OP % Op::ALL.len()], out, inputs, rows, cols) }
    }
    macro_rules! in_eights {
        ($($high:literal)*) => { [$(in_eights!(@ $high: 0 1 2 3 4 5 6 7)),*] };
        (@ $high:literal: $($low:literal)*) => { [$(bound::<L, { 8 * $high + $low }>),*] };
    }
    let loops: &[[MapLoop; 8]; Op::ALL.len().div_ceil(8)] = const { &in_eights!(0 1 2 3 4 5 6 7 8 9 10) };
    loops.as_flattened()[op as usize]
}
