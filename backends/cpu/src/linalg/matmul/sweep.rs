//! Products of one matrix with vectors, a block of its rows at a time.
//!
//! For `(A @ x) @ A`, a thread takes the dots of eight rows, and adds those rows up while they are in its cache. For
//! `(2 * A) @ x`, a producer computes each block first, and the doubled matrix is never stored. Each result is summed
//! as [`VectorProduct::run`] sums it, so neither changes a bit.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::Instruction;
use ndfuse_core::{DType, Error, Flags, Result};

use super::sums::Element;
use super::vector::{ADDED_ROWS, MOST_TASKS, Parts, VectorProduct, piece};
use super::{Product, reported};
use crate::indexed::{Origins, Produce, Producer};
use crate::threads::Threads;

/// A block has a multiple of this many rows.
pub const BLOCK_ROWS: usize = ADDED_ROWS;
/// The bytes in a block of a stored matrix, if its rows are short enough.
const BLOCK_BYTES: usize = 128 << 10;

/// Runs one product whose matrix a producer computes, or two products of one stored matrix, and returns the exceptions
/// of each. `None` if they cannot be run by rows, and then nothing has been computed.
///
/// # Safety
/// As for [`ndfuse_core::backend::Backend::execute`], with `Matmul` instructions on matrices.
pub unsafe fn sweep(
    threads: &Threads,
    instructions: &[Instruction<Arg<'_>>],
    producer: Option<&dyn Producer>,
) -> Result<Option<[Flags; 2]>> {
    let run = match instructions[0].out.layout.dtype {
        dtype if instructions.iter().any(|other| other.out.layout.dtype != dtype) => return Ok(None),
        DType::F32 => run::<f32>,
        DType::F64 => run::<f64>,
        DType::C64 => run::<gemm::c32>,
        DType::C128 => run::<gemm::c64>,
        _ => return Ok(None),
    };
    // SAFETY: the caller's promises are passed on, with the type of the elements.
    unsafe { run(threads, instructions, producer) }
}

/// The products, and the rows that they share.
struct Sweep<T> {
    products: Vec<VectorProduct<T>>,
    rows: usize,
    length: usize,
    /// Where the product that adds rows keeps each task's sums.
    parts: Option<Parts<T>>,
    tasks: usize,
    block: usize,
    raised: [AtomicU8; 2],
}

unsafe fn run<T: Element>(
    threads: &Threads,
    instructions: &[Instruction<Arg<'_>>],
    producer: Option<&dyn Producer>,
) -> Result<Option<[Flags; 2]>> {
    let Some(sweep) = Sweep::<T>::new(instructions, producer) else { return Ok(None) };
    let (next, failure) = (AtomicUsize::new(0), Mutex::new(None::<Error>));
    // The matrix is the first factor if the result is a column.
    let factor = usize::from(instructions[0].out.layout.shape[1] > 1);
    let work = |produce: &mut Produce<'_>| {
        let mut origins = Origins([sweep.products[0].matrix().cast_mut().cast(); 4]);
        let mut tasks = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&task| task < sweep.tasks);
        let done: Result<()> = tasks.try_for_each(|task| {
            let rows = piece(sweep.rows, sweep.tasks, task);
            rows.clone().step_by(sweep.block).try_for_each(|start| {
                let block = start..rows.end.min(start + sweep.block);
                produce(block.start * sweep.length..block.end * sweep.length, &mut origins)?;
                // SAFETY: the origin leads to these rows, whose dots are this task's alone, as is its part of the sums.
                unsafe { sweep.take_in(origins.0[factor].cast(), task, block, start == rows.start) };
                Ok(())
            })
        });
        done.unwrap_or_else(|error| *failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(error));
    };
    match producer {
        Some(producer) => producer.share(&work),
        None => threads.run(sweep.tasks, true, &|_| work(&mut |_, _| Ok(()))),
    }
    failure.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), Err)?;
    if next.into_inner() < sweep.tasks {
        // No thread of the producer got its working memory, which the producer reports.
        return Ok(Some([Flags::NONE; 2]));
    }
    let mut raised = [Flags::NONE; 2];
    for (at, (product, instruction)) in sweep.products.iter().zip(instructions).enumerate() {
        Flags::take();
        // SAFETY: every task has written its part and its dots, so the dense result is then whole.
        unsafe {
            if let Some(parts) = sweep.parts.as_ref().filter(|_| product.adds_rows()) {
                product.add_up(parts);
            }
            raised[at] = reported(sweep.raised[at].load(Relaxed) | Flags::take().bits(), &instruction.out);
        }
    }
    Ok(Some(raised))
}

impl<T: Element> Sweep<T> {
    fn new(instructions: &[Instruction<Arg<'_>>], producer: Option<&dyn Producer>) -> Option<Sweep<T>> {
        let products = instructions.iter().map(|instruction| VectorProduct::<T>::of(&Product::of(instruction)));
        let products: Vec<_> = products.collect::<Option<_>>()?;
        let (rows, length, pitch) = products[0].rows()?;
        if let [first, second] = &products[..] {
            let is_same = second.matrix() == first.matrix() && second.rows() == Some((rows, length, pitch));
            // The second may use the first's result only if it needs each element no sooner than the sweep has it.
            let reads_result =
                instructions[1].reads().any(|input| std::ptr::eq(input.buffer, instructions[0].out.buffer));
            let is_in_step = !reads_result || second.adds_rows() && second.scales_by(first);
            (is_same && is_in_step && first.adds_rows() != second.adds_rows()).then_some(())?;
        }
        let parts = match products.iter().find(|product| product.adds_rows()) {
            Some(product) => Some(product.parts()?),
            None => None,
        };
        let stored = || (BLOCK_BYTES / size_of::<T>()).div_ceil(length).next_multiple_of(BLOCK_ROWS);
        let block = producer.map_or_else(stored, |producer| producer.block() / length);
        let tasks = parts.as_ref().map_or(rows.div_ceil(block).min(MOST_TASKS), |parts| parts.count);
        Some(Sweep { products, rows, length, parts, tasks, block, raised: Default::default() })
    }

    /// # Safety
    /// These rows of the matrix lie where `matrix` says. A task takes its blocks in order, on one thread.
    unsafe fn take_in(&self, matrix: *const T, task: usize, rows: Range<usize>, is_first: bool) {
        Flags::take();
        for (product, raised) in self.products.iter().zip(&self.raised) {
            let product = product.with_matrix(matrix);
            // SAFETY: the caller vouches for the rows and for the task's part.
            unsafe {
                match self.parts.as_ref().filter(|_| product.adds_rows()) {
                    Some(parts) => product.add_rows(parts.of(task), 0..self.length, rows.clone(), is_first),
                    None => product.compute_outputs(rows.clone()),
                }
            }
            let own = Flags::take();
            if own.any() {
                raised.fetch_or(own.bits(), Relaxed);
            }
        }
    }
}
