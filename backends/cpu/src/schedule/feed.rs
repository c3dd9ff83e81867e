//! A stage that feeds a scatter, a compaction or a product with a vector. Each thread holds one block of rows of every
//! array between the two.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ndfuse_core::backend::{Arg, Buffer, Place, Report, Stage, StageArg};
use ndfuse_core::bytecode::{Action, Instruction, Operand};
use ndfuse_core::{Flags, Result};
use smallvec::SmallVec;

use super::bind::{Arguments, Bound};
use super::{Job, Outcome, TASK_ELEMENTS};
use crate::indexed::{self, Origins, Produce, Producer};
use crate::interpret::Part;
use crate::scratch::Scratch;
use crate::threads::Threads;
use crate::{MachineCode, linalg};

const CACHE_LINE: usize = 64;

/// An array that passes from the stage to the consumer.
struct Local {
    arg: usize,
    /// Which of the consumer's inputs it is.
    inputs: SmallVec<[usize; 2]>,
    /// The bytes of a row, and where its block starts in a thread's memory.
    pitch: usize,
    start: usize,
}

struct Feed<'a> {
    job: Job<'a>,
    locals: SmallVec<[Local; 3]>,
    bytes: usize,
    /// The stage's rows, how many are in a block, and the consumer's picks for each.
    rows: usize,
    block: usize,
    picks_in_row: usize,
}

/// # Safety
/// As for [`ndfuse_core::backend::Compiler::launch_into`].
pub unsafe fn launch_into(
    threads: &Threads,
    mode: MachineCode,
    stage: &Stage<'_>,
    consumer: &Instruction<StageArg<'_>>,
) -> Result<(Report, Flags)> {
    let axis = stage.shape.iter().position(|&extent| extent > 1).expect("a producer has rows");
    let (rows, size, mut report) = (stage.shape[axis], stage.shape.iter().product::<usize>(), Report::default());
    let is_product = consumer.action == Action::Matmul;
    let picks = if is_product { size } else { consumer.reads().last().expect("a consumer has a key").layout.size() };
    let block =
        (TASK_ELEMENTS / (size / rows)).max(1).next_multiple_of(if is_product { linalg::BLOCK_ROWS } else { 1 });
    let block = block.min(rows);
    let (mut locals, mut bytes) = (SmallVec::new(), 0);
    for (arg, StageArg { place, layout }) in stage.args.iter().enumerate() {
        let Place::Local(number) = *place else { continue };
        let is_it = |input: &usize| matches!(consumer.inputs[*input], Operand::Array(StageArg { place: Place::Local(own), .. }) if own == number);
        let pitch = size / rows * layout.dtype.size();
        locals.push(Local { arg, inputs: (0..consumer.inputs.len()).filter(is_it).collect(), pitch, start: bytes });
        bytes += (block * pitch).next_multiple_of(CACHE_LINE) + CACHE_LINE;
    }
    let bound = [Bound::new(std::slice::from_ref(stage), 0, None, (Some(axis), None), mode, &mut report)];
    let is_parallel = rows > block && threads.would_help(bound[0].nanoseconds.saturating_add(picks));
    let (arguments, outcome) = (&[Arguments::of(stage)], Mutex::new(Outcome { report, failure: None }));
    let job = Job { threads, is_parallel, stages: &bound, arguments, outcome };
    let feed = Feed { job, locals, bytes, rows, block, picks_in_row: picks / rows };
    // SAFETY: nothing is read through this buffer, since each block sets the origins of the local arrays.
    let nowhere = unsafe { Buffer::borrowed(std::ptr::null_mut(), 0) };
    let bound = bind(consumer, &nowhere);
    // SAFETY: the caller's promises are passed on.
    let raised = unsafe {
        match is_product {
            true => linalg::sweep(threads, &[bound], Some(&feed))?.map(|[raised, _]| raised),
            false => Some(indexed::execute(threads, &bound, Some(&feed))?),
        }
    };
    // SAFETY: as above.
    let raised = raised.map_or_else(|| unsafe { feed.store_and_multiply(consumer) }, Ok)?;
    let Outcome { report, failure } = feed.job.outcome.into_inner().unwrap_or_else(PoisonError::into_inner);
    failure.map_or(Ok((report, raised)), Err)
}

/// The instruction, with this buffer for its local arrays.
fn bind<'a>(instruction: &'a Instruction<StageArg<'a>>, local: &'a Buffer) -> Instruction<Arg<'a>> {
    instruction.map(|&StageArg { place, layout }| match place {
        Place::Buffer(buffer) => Arg { buffer, layout },
        Place::Local(_) => Arg { buffer: local, layout },
    })
}

impl Feed<'_> {
    /// Runs the stage into memory, for a product that cannot take its matrix by rows.
    ///
    /// # Safety
    /// As for [`launch_into`].
    unsafe fn store_and_multiply(&self, product: &Instruction<StageArg<'_>>) -> Result<Flags> {
        let (Local { arg, pitch, .. }, nest) = (&self.locals[0], &self.job.stages[0].nest);
        let (matrix, scale) = (Scratch::new(self.rows * pitch)?, nest.axes[nest.outer].extent / self.rows);
        self.job.share(self.rows.div_ceil(self.block), |walkers, mut blocks| {
            let mut origins = self.job.arguments[0].origins.clone();
            origins[*arg] = matrix.ptr();
            blocks.try_for_each(|block| {
                let range = block * self.block * scale..self.rows.min((block + 1) * self.block) * scale;
                // SAFETY: the stage writes only the matrix, and each block has rows of its own.
                unsafe { walkers[0].run(&origins, &Part { axis: nest.outer, range }) }
            })
        });
        if self.job.has_failed() {
            return Ok(Flags::NONE);
        }
        // SAFETY: the scratch memory holds the whole matrix, and outlives the product.
        unsafe { linalg::matmul(self.job.threads, &bind(product, &Buffer::borrowed(matrix.ptr(), self.rows * pitch))) }
    }
}

impl Producer for Feed<'_> {
    fn block(&self) -> usize {
        self.block * self.picks_in_row
    }

    fn share(&self, work: &(dyn Fn(&mut Produce<'_>) + Sync)) {
        let nest = &self.job.stages[0].nest;
        let scale = nest.axes[nest.outer].extent / self.rows;
        self.job.share(self.rows.div_ceil(self.block), |walkers, _| {
            let (memory, mut origins) = (Scratch::new(self.bytes)?, self.job.arguments[0].origins.clone());
            work(&mut |picks: Range<usize>, consumed: &mut Origins| {
                let (first, end) = (picks.start / self.picks_in_row, picks.end / self.picks_in_row);
                for Local { arg, inputs, pitch, start } in &self.locals {
                    origins[*arg] = memory.ptr().wrapping_add(*start).wrapping_sub(first * pitch);
                    inputs.iter().for_each(|&input| consumed.0[input] = origins[*arg]);
                }
                // SAFETY: the stage writes only the local arrays, and these rows of them lie in this thread's memory.
                unsafe { walkers[0].run(&origins, &Part { axis: nest.outer, range: first * scale..end * scale }) }
            });
            Ok(())
        });
    }
}
