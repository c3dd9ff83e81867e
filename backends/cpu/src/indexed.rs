//! Gather and scatter.

use std::ops::Range;

use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::Instruction;
use ndfuse_core::{Dims, Flags, Op, Scalar};
use ndfuse_tiles::{Source, Target, map_loop};

use crate::threads::Threads;

const TASK_ELEMENTS: usize = 1 << 14;

/// An array whose elements are found by their position in C order.
struct Flat {
    origin: *mut u8,
    size: usize,
    /// Extents and strides in bytes, merged where possible, the innermost first.
    axes: Dims<(usize, isize)>,
}

// SAFETY: it holds only an address; tasks write different elements.
unsafe impl Sync for Flat {}

impl Flat {
    fn new(array: &Arg<'_>) -> Flat {
        let (layout, bytes) = (array.layout, array.layout.dtype.size() as isize);
        let axes = layout.merged_axes().into_iter().rev().map(|(extent, stride)| (extent, stride * bytes)).collect();
        Flat { origin: array.host_origin(), size: layout.size(), axes }
    }

    /// The step in bytes, if the elements are evenly spaced.
    fn step(&self) -> Option<isize> {
        match self.axes[..] {
            [] => Some(0),
            [(_, step)] => Some(step),
            _ => None,
        }
    }

    #[inline]
    fn at(&self, mut position: usize) -> *mut u8 {
        assert!(position < self.size, "index {position} was not checked");
        let Some((outermost, inner)) = self.axes.split_last() else { return self.origin };
        let mut offset = 0;
        for &(extent, stride) in inner {
            offset += (position % extent) as isize * stride;
            position /= extent;
        }
        self.origin.wrapping_offset(offset + position as isize * outermost.1)
    }
}

/// # Safety
/// As for [`ndfuse_core::backend::Backend::execute`], with a `Gather` instruction.
pub unsafe fn gather(threads: &Threads, instruction: &Instruction<Arg<'_>>) -> Flags {
    let (arrays, dtype): (Vec<Flat>, _) = (instruction.arrays().map(Flat::new).collect(), instruction.out.layout.dtype);
    let [source, indices, out] = &arrays[..] else { unreachable!("a gather has two inputs") };
    let gather_part = match dtype.size() {
        1 => gather_part::<1>,
        2 => gather_part::<2>,
        4 => gather_part::<4>,
        8 => gather_part::<8>,
        _ => gather_part::<16>,
    };
    threads.run(out.size.div_ceil(TASK_ELEMENTS), out.size >= 4 * TASK_ELEMENTS, &|tasks| {
        for task in tasks {
            // SAFETY: the arrays are a gather's, and tasks have different parts of the output.
            unsafe {
                gather_part(source, indices, out, task * TASK_ELEMENTS..out.size.min((task + 1) * TASK_ELEMENTS))
            };
        }
    });
    Flags::NONE
}

/// Gathers these positions of the dense output, whose elements have `N` bytes. Every index is checked, since the
/// recorder may have left them where another thread can change them.
unsafe fn gather_part<const N: usize>(source: &Flat, indices: &Flat, out: &Flat, part: Range<usize>) {
    let (target, size) = (out.origin.cast::<[u8; N]>(), source.size);
    // SAFETY: `Flat::at` and the assertion give only elements of the arrays, and the indices are int64.
    unsafe {
        let (Some(step), Some(index_step)) = (source.step(), indices.step()) else {
            return part.for_each(|at| *target.add(at) = *source.at(*indices.at(at).cast::<i64>() as usize).cast());
        };
        let (table, listed) = (source.origin, indices.origin);
        for at in part {
            let position = *listed.offset(at as isize * index_step).cast::<i64>() as usize;
            assert!(position < size, "an index was not checked");
            *target.add(at) = *table.offset(position as isize * step).cast();
        }
    }
}

/// # Safety
/// As for [`ndfuse_core::backend::Backend::execute`], with a `Scatter` instruction.
pub unsafe fn scatter(instruction: &Instruction<Arg<'_>>, add: bool) -> Flags {
    let (arrays, dtype): (Vec<Flat>, _) = (instruction.arrays().map(Flat::new).collect(), instruction.out.layout.dtype);
    let [values, indices, mask @ .., out] = &arrays[..] else { unreachable!("a scatter has two or three inputs") };
    let sum = map_loop(Op::Add, dtype).filter(|_| add);
    Flags::take();
    for at in 0..indices.size {
        // SAFETY: `Flat::at` gives only elements of the arrays; the indices are int64 and the mask is bytes.
        unsafe {
            if mask.iter().all(|mask| *mask.at(at) != 0) {
                let (from, to) = (values.at(at), out.at(*indices.at(at).cast::<i64>() as usize));
                let terms = [to, from, from].map(|ptr| Source { ptr, pitch: 0, repeated: false });
                match sum {
                    Some(sum) => sum(Target { ptr: to, pitch: 0 }, &terms, 1, 1),
                    None => Scalar::read(dtype, from).write(to),
                }
            }
        }
    }
    Flags::take() & Op::Add.raises(dtype)
}
