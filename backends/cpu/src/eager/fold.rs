//! Reductions and scans, with no planning.

use std::sync::{Mutex, PoisonError};

use ndfuse_core::backend::{Arg, Place, Stage, StageArg};
use ndfuse_core::bytecode::{Fold, Instruction};
use ndfuse_core::kernel::{Addresses, Expr, FoldOrder, Kernel, Node, Sink};
use ndfuse_core::{Axes, DType, Flags, Result};
use ndfuse_tiles::{Position, Source, Strided, Target};
use rustc_hash::FxHashMap;

use crate::program::folder;
use crate::scratch::Scratch;
use crate::sums::{LONGEST_IN_TURN, is_float_sum};
use crate::variants::Variants;
use crate::{Cpu, MachineCode, schedule, short_circuit};

/// Up to this many bytes, a dense fold is over before a launch could share it between threads.
const MOST_BYTES_AS_ONE_TILE: usize = 256 << 10;

/// The kernel of each fold, by the types of its input and its values.
#[derive(Default)]
pub struct FoldKernels(Mutex<FxHashMap<(Fold, DType, DType), FoldKernel>>);

struct FoldKernel(Kernel, Variants);

impl Cpu {
    /// # Safety
    /// As for [`ndfuse_core::backend::Backend::execute`].
    pub(crate) unsafe fn fold_at_once(
        &self,
        fold: Fold,
        dtype: DType,
        axes: Axes,
        instruction: &Instruction<Arg<'_>>,
    ) -> Result<Flags> {
        let (input, out) = (instruction.reads().next().expect("a fold has an input"), &instruction.out);
        let from = input.layout.dtype;
        if from == dtype
            // SAFETY: the caller's promises are passed on.
            && let Some(raised) = unsafe { fold_as_one_tile(fold, axes, input, out) }
        {
            return Ok(raised & fold.raises(dtype));
        }
        let mut kernels = self.fold_kernels.0.lock().unwrap_or_else(PoisonError::into_inner);
        let make = || FoldKernel(fold_kernel(fold, from, dtype, out.layout.dtype), Variants::default());
        let FoldKernel(kernel, program) = &*kernels.entry((fold, from, dtype)).or_insert_with(make);
        let spread = out.layout.broadcast(&input.layout.shape);
        let args = vec![
            StageArg { place: Place::Buffer(input.buffer), layout: input.layout },
            StageArg { place: Place::Buffer(out.buffer), layout: &spread },
        ];
        let stage = Stage {
            kernel,
            program,
            shape: &spread.shape,
            folded: axes,
            args,
            scalars: &[],
            shift: None,
            addresses: Addresses::NONE,
        };
        let order = FoldOrder::new(fold, dtype, axes, &[input.layout]);
        // SAFETY: the stage is the instruction, and the program is its kernel's.
        let report =
            unsafe { schedule::launch(&self.threads, MachineCode::Off, &[stage], &[order.as_ref()], &mut None) }?;
        Ok(report.raised.iter().fold(Flags::NONE, |all, raised| all | raised.2))
    }
}

/// Folds a small dense array with one call of its loop: all of it, or the rows or the columns of what merges into a
/// matrix. `None` if that takes a launch.
///
/// # Safety
/// As for [`Cpu::fold_at_once`], and the fold casts nothing.
#[inline]
unsafe fn fold_as_one_tile(fold: Fold, axes: Axes, input: &Arg<'_>, out: &Arg<'_>) -> Option<Flags> {
    let (layout, values, result) = (input.layout, input.host_origin(), out.host_origin());
    let (dtype, size, terms) = (layout.dtype, layout.size(), axes.count_in(&layout.shape));
    if !layout.is_c_contiguous() || size == 0 {
        return None;
    }
    // SAFETY: the input is dense, and folds into one result.
    if dtype == DType::Bool && terms == size && unsafe { short_circuit::fold(fold, values, size, result) } {
        return Some(Flags::NONE);
    }
    let scans = matches!(fold, Fold::Scan(_));
    if size * dtype.size() > MOST_BYTES_AS_ONE_TILE || !out.layout.is_c_contiguous() || (scans && terms < size) {
        return None;
    }
    let folded = || (0..layout.ndim()).filter(|&axis| layout.shape[axis] != 1).map(|axis| axes.contains(axis));
    let along_rows = terms == size || folded().is_sorted();
    let down_columns = || folded().rev().is_sorted() && terms <= LONGEST_IN_TURN;
    if !along_rows && !down_columns() {
        return None;
    }
    let (folder, count) = (folder(fold, dtype), if terms == size { 1 } else { size / terms });
    let (mut one, several) =
        ([0u64; 8], if count > 1 { Some(Scratch::new(count * folder.accumulator_size).ok()?) } else { None });
    assert!(folder.accumulator_size <= size_of_val(&one));
    let (ptr, next) =
        (several.as_ref().map_or(one.as_mut_ptr().cast(), Scratch::ptr), folder.accumulator_size as isize);
    let (rows, cols, pitch, step) = if along_rows { (count, terms, next, 0) } else { (terms, count, 0, next) };
    let values = Source { ptr: values, pitch: (cols * dtype.size()) as isize, repeated: false };
    let position = Position { start: 0, row: i64::from(!along_rows), col: i64::from(along_rows) };
    Flags::take();
    // SAFETY: the tile is the input, and the output has a result for each accumulator, or is a scan's one row.
    unsafe {
        (folder.start)(ptr, count);
        (folder.fold)(Strided { ptr, pitch, step }, values, Target { ptr: result, pitch: 0 }, position, rows, cols);
        if !scans {
            (folder.finish)(result, ptr, count);
        }
    }
    // A launch adds again a sum of several rows that overflows.
    Some(Flags::take()).filter(|&raised| along_rows || !is_float_sum(fold, dtype) || !(raised & Flags::OVERFLOW).any())
}

fn fold_kernel(fold: Fold, from: DType, dtype: DType, result: DType) -> Kernel {
    let mut nodes = vec![Node { expr: Expr::Load(0), dtype: from, watch: Flags::NONE }];
    if from != dtype {
        nodes.push(Node { expr: Expr::Cast(0), dtype, watch: from.cast_raises(dtype) });
    }
    let sink = Sink { arg: 1, value: nodes.len() - 1, fold: Some(fold), watch: fold.raises(dtype) };
    Kernel { args: vec![from, result], nodes, sinks: vec![sink] }
}
