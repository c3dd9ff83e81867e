//! Reductions and scans, with no planning.

use std::sync::{Mutex, PoisonError};

use ndfuse_core::backend::{Arg, Place, Stage, StageArg};
use ndfuse_core::bytecode::{Fold, Instruction};
use ndfuse_core::kernel::{Expr, Kernel, Node, Sink};
use ndfuse_core::{Axes, DType, Flags, Result};
use rustc_hash::FxHashMap;

use super::dense_folds;
use crate::terms::is_regrouped;
use crate::variants::Variants;
use crate::{Cpu, MachineCode, launch};

/// The kernel of each fold, by the types of its input and its values.
#[derive(Default)]
pub struct FoldKernels(Mutex<FxHashMap<(Fold, DType, DType), FoldKernel>>);

struct FoldKernel(Kernel, Variants);

impl Cpu {
    /// Folds in the order that a planned kernel would.
    ///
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
            && let Some(raised) = unsafe { dense_folds::fold(&self.threads, fold, axes, input, out) }
            // A kernel adds again a sum that overflows.
            && !((raised & Flags::OVERFLOW).any() && is_regrouped(fold, dtype))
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
        let stage = Stage { kernel, program, shape: &spread.shape, folded: axes, args, scalars: &[], shift: None };
        // SAFETY: the stage is the instruction, and the program is its kernel's.
        let report = unsafe { launch::launch(&self.threads, MachineCode::Off, &[stage]) }?;
        Ok(report.raised.iter().fold(Flags::NONE, |all, raised| all | raised.2))
    }
}

fn fold_kernel(fold: Fold, from: DType, dtype: DType, result: DType) -> Kernel {
    let mut nodes = vec![Node { expr: Expr::Load(0), dtype: from, watch: Flags::NONE }];
    if from != dtype {
        nodes.push(Node { expr: Expr::Cast(0), dtype, watch: from.cast_raises(dtype) });
    }
    let sink = Sink { arg: 1, value: nodes.len() - 1, fold: Some(fold), watch: fold.raises(dtype) };
    Kernel { args: vec![from, result], nodes, sinks: vec![sink] }
}
