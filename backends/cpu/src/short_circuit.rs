//! Folds of bools that end at the first element that decides them.

use ndfuse_core::backend::{Arg, Place, Stage};
use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::{Expr, Node, Sink};
use ndfuse_core::{DType, Op};

/// Bools that are tested with one branch.
const BLOCK: usize = 256;
/// One thread searches this many. A longer array that they do not decide is folded whole, by all threads.
const LONGEST_SEARCH: usize = 1 << 20;

/// Stores the result of `any`, `all`, `argmax` or `argmin`, if a search finds it. Says whether it did.
///
/// # Safety
/// There are `size` bools at `values`, and `out` has room for the fold's one result.
pub unsafe fn fold(fold: Fold, values: *const u8, size: usize, out: *mut u8) -> bool {
    let decisive = match fold {
        Fold::Reduce(Op::LogicalOr) | Fold::ArgMax => true,
        Fold::Reduce(Op::LogicalAnd) | Fold::ArgMin => false,
        _ => return false,
    };
    if size == 0 {
        return false;
    }
    // SAFETY: the caller vouches for these bools.
    let searched = unsafe { std::slice::from_raw_parts(values, size.min(LONGEST_SEARCH)) };
    let found = first(searched, decisive);
    if found.is_none() && size > LONGEST_SEARCH {
        return false;
    }
    // SAFETY: the result of a reduction is a bool, and that of the others an int64.
    unsafe {
        match fold {
            Fold::Reduce(_) => out.write((found.is_some() == decisive).into()),
            _ => out.cast::<i64>().write(found.unwrap_or(0) as i64),
        }
    }
    true
}

/// As [`fold`], for a stage that does nothing but fold a dense array of bools to one value.
///
/// # Safety
/// As for [`ndfuse_core::backend::Compiler::launch`].
pub unsafe fn fold_stage(stage: &Stage<'_>) -> bool {
    let (&[Node { expr: Expr::Load(input), dtype: DType::Bool, .. }], &[Sink { arg, fold: Some(fold), .. }]) =
        (&stage.kernel.nodes[..], &stage.kernel.sinks[..])
    else {
        return false;
    };
    let (input, out) = (stage.args[input], stage.args[arg]);
    let (Place::Buffer(values), Place::Buffer(result)) = (input.place, out.place) else { return false };
    let (values, result) = (Arg { buffer: values, layout: input.layout }, Arg { buffer: result, layout: out.layout });
    let size = input.layout.size();
    input.layout.is_c_contiguous()
        && stage.folded.count_in(stage.shape) == size
        // SAFETY: the input is dense, and all of it folds into the one result.
        && unsafe { self::fold(fold, values.host_origin(), size, result.host_origin()) }
}

fn first(bools: &[u8], wanted: bool) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(bools: &[u8], wanted: bool) -> Option<usize> {
            search(bools, wanted)
        }
        // SAFETY: the feature has just been found.
        return unsafe { with_avx2(bools, wanted) };
    }
    search(bools, wanted)
}

#[inline(always)]
fn search(bools: &[u8], wanted: bool) -> Option<usize> {
    let start = skip::<BLOCK>(bools, wanted);
    let start = start + skip::<16>(&bools[start..], wanted);
    bools[start..].iter().position(|&byte| (byte != 0) == wanted).map(|at| start + at)
}

/// The length of the whole blocks at the start that lack what is wanted. Any byte but zero is true.
#[inline(always)]
fn skip<const N: usize>(bools: &[u8], wanted: bool) -> usize {
    let blocks = bools.as_chunks::<N>().0.iter();
    N * if wanted {
        blocks.take_while(|block| block.iter().fold(0, |any, &byte| any | byte) == 0).count()
    } else {
        blocks.take_while(|block| block.iter().fold(u8::MAX, |least, &byte| least.min(byte)) != 0).count()
    }
}
