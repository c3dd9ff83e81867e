//! Stages that depend on each other, run in one sweep down their rows, a block of rows at a time.
//!
//! Threads take a *band* of rows each. A row that depends on two bands is left out of both, and such rows are a *seam*,
//! which runs once the bands have. These are three steps of a stencil, with rows across and time going down:
//!
//! ```text
//! step 1   a a a a a a a s s b b b b b b b
//! step 2   a a a a a a s s s s b b b b b b
//! step 3   a a a a a s s s s s s b b b b b
//! ```
//!
//! Nothing is computed twice, so a stage may update an array in place. One that overwrites what its neighbours still
//! need computes into a ring, from which a later pass stores.

use std::ops::Range;

use ndfuse_core::array::memory_order;
use ndfuse_core::backend::wavefront::{Footprint, LoopNest, Operand, Pass, Wavefront};
use ndfuse_core::backend::{Buffer, Place, Stage};
use ndfuse_core::kernel::FoldOrder;
use ndfuse_core::{Axes, Dims, Error, Layout, Result};
use smallvec::SmallVec;

use super::rings::{Memory, Rings};
use super::{Job, TASK_ELEMENTS, wanted_tasks};
use crate::interpret::{Origins, Part, Walker};
use crate::scratch::Scratch;
use crate::strided::{self, Run};

/// A block of all the arrays should stay in the second-level cache, but one of fewer elements is mostly set-up.
const BLOCK_BYTES: usize = 384 << 10;
const SMALLEST_BLOCK: usize = 1 << 13;
/// A thread gets up to this many bands, to even out the load, provided that each is this many seams wide.
const BANDS_FOR_A_THREAD: usize = 8;
const SEAMS_IN_A_BAND: usize = 8;

/// The rows whose intervals start in one range and end in another.
pub(super) struct Task {
    pub starts: Range<isize>,
    pub ends: Range<isize>,
}

impl Task {
    /// The rows of a pass that it has. The range may be reversed.
    pub fn rows(&self, pass: &Pass) -> Range<isize> {
        let start = (self.starts.start - pass.early).max(self.ends.start - pass.late).max(0);
        start..(self.starts.end - pass.early).min(self.ends.end - pass.late).min(pass.rows as isize)
    }
}

/// An argument of a pass that lies in a ring.
struct RingArg {
    arg: usize,
    ring: usize,
    /// The row of the array that row 0 of the pass touches, and the bytes from that row's start to index zero.
    row: isize,
    offset: isize,
}

/// How a stage with a shift gets from its temporary to its output.
struct Store {
    arg: usize,
    temporary: Layout,
    /// The axes of the copy, the shifted one first.
    runs: Dims<Run>,
}

pub(super) struct Sweep {
    pub wavefront: Wavefront,
    /// For each pass.
    ring_args: Vec<SmallVec<[RingArg; 4]>>,
    /// For each stage.
    stores: Vec<Option<Store>>,
    pub rings: Rings,
    /// The rows in a block, and the elements of the largest stage.
    block: usize,
    size: usize,
    /// The rows in a band, and how many bands and seams there are.
    thickness: usize,
    bands: usize,
    seams: usize,
}

impl Sweep {
    /// One that must still be [divided](Sweep::divide). With `cuts_fold` the last stage has rows though it folds them, and
    /// the caller runs it.
    pub fn new(stages: &[Stage<'_>], orders: &[Option<&FoldOrder>], cuts_fold: bool) -> Sweep {
        let mut arrays = Vec::new();
        let mut nests: Vec<_> =
            stages.iter().zip(orders).map(|(stage, order)| nest(stage, *order, &mut arrays)).collect();
        nests.last_mut().filter(|_| cuts_fold).into_iter().for_each(|fold| fold.folded = Axes::NONE);
        let (wavefront, mut rings) = (Wavefront::new(&nests), Rings::default());
        let is_local = |array: usize| !matches!(arrays.get(array), Some(Array::Buffer(_)));
        let mut ring_args = |pass: &Pass| {
            let locals = pass.footprints.iter().enumerate().filter(|(_, footprint)| is_local(footprint.array));
            let ring_arg = |(arg, footprint): (usize, &Footprint)| {
                let (ring, stage) = (rings.number(&wavefront, footprint.array), &stages[pass.nest]);
                let layout = stage.args[if pass.is_store { stage.kernel.sinks[0].arg } else { arg }].layout;
                let is_temporary = footprint.array == Wavefront::temporary(pass.nest);
                let origin = if is_temporary { 0 } else { layout.offset * layout.dtype.size() as isize };
                let (row, offset) = rings[ring].split(footprint.bytes.start, origin);
                RingArg { arg, ring, row, offset }
            };
            locals.map(ring_arg).collect()
        };
        let ring_args = wavefront.passes.iter().map(&mut ring_args).collect();
        let (block, size) = (block_rows(stages, &wavefront), stages.iter().map(|s| s.shape.iter().product()).max());
        let (stores, size) = (stages.iter().map(Store::new).collect(), size.unwrap_or(0));
        Sweep { wavefront, ring_args, stores, rings, block, size, thickness: 0, bands: 0, seams: 0 }
    }

    /// The axis of a stage's rows, and the layout of its temporary if it has a shift.
    pub fn binding(&self, stage: usize) -> (Option<usize>, Option<&Layout>) {
        let axis = self.wavefront.passes.iter().find(|pass| pass.nest == stage).and_then(|pass| pass.axis);
        (axis, self.stores[stage].as_ref().map(|store| &store.temporary))
    }

    /// Chooses the bands.
    pub fn divide(&mut self, threads: usize) {
        let (rows, spread) = (self.wavefront.positions().len(), self.wavefront.spread());
        self.thickness = if spread == 0 {
            self.block.min(rows.div_ceil(wanted_tasks(self.size)))
        } else if threads == 1 {
            rows
        } else {
            let for_each = (rows / (threads * SEAMS_IN_A_BAND * spread)).min(self.size / (threads * TASK_ELEMENTS));
            // An interval may cross only one edge of a band.
            rows.div_ceil(threads * for_each.clamp(1, BANDS_FOR_A_THREAD)).max(spread)
        };
        (self.block, self.bands) = (self.block.min(self.thickness), rows.div_ceil(self.thickness));
        self.seams = if spread == 0 { 0 } else { self.bands - 1 };
        // With no seams, nothing passes from one task to another.
        let connected = if self.seams == 0 { 0..0 } else { 0..self.bands + self.seams };
        let tasks: Vec<Task> = connected.map(|number| self.task(number, &self.wavefront.positions(), spread)).collect();
        self.rings.lay_out(&self.wavefront, &tasks, self.block);
    }

    /// A band, or past those a seam.
    fn task(&self, number: usize, all: &Range<isize>, spread: usize) -> Task {
        let edge = |band: usize| all.end.min(all.start + (band * self.thickness) as isize);
        match number.checked_sub(self.bands) {
            None => Task { starts: edge(number)..all.end, ends: edge(number)..edge(number + 1) },
            Some(seam) => {
                let edge = edge(seam + 1);
                Task { starts: all.start..edge, ends: edge..edge + spread as isize }
            }
        }
    }

    /// # Safety
    /// The job's stages are those that this was made for, and their buffers are its own to use as their kernels do.
    pub unsafe fn run(&self, job: &Job<'_>) -> Result<()> {
        let shared = (self.rings.shared_bytes > 0).then(|| Scratch::new(self.rings.shared_bytes)).transpose()?;
        let (all, spread) = (self.wavefront.positions(), self.wavefront.spread());
        for (first, count) in [(0, self.bands), (self.bands, self.seams)] {
            if count == 0 || (first > 0 && job.has_failed()) {
                break;
            }
            job.share(count, |walkers, mut tasks| {
                let (own, stop) = (Scratch::new(self.rings.own_bytes)?, tasks.stop);
                tasks.try_for_each(|number| {
                    let Task { starts, ends } = self.task(first + number, &all, spread);
                    let memory = Memory::new(&own, shared.as_ref(), ends.start);
                    for start in ends.clone().step_by(self.block) {
                        if stop.is_asked() {
                            return Err(Error::Interrupted);
                        }
                        let block =
                            Task { starts: starts.clone(), ends: start..ends.end.min(start + self.block as isize) };
                        // SAFETY: blocks run in order, and whatever else they depend on is in bands that have run.
                        unsafe { self.run_block(job, walkers, 0..self.wavefront.passes.len(), &block, &memory) }?;
                    }
                    Ok(())
                })
            });
        }
        Ok(())
    }

    /// Makes the origins of a pass's local arrays lead to their rings, from this row on. Returns the row up to which
    /// they do.
    #[inline]
    pub fn point_into_rings(&self, pass: usize, start: isize, memory: &Memory, origins: &mut Origins) -> isize {
        let mut end = isize::MAX;
        for &RingArg { arg, ring, row, offset } in &self.ring_args[pass] {
            let (address, contiguous) = self.rings[ring].locate(start + row, memory);
            origins[arg] = address.wrapping_offset(offset - start * self.rings[ring].pitch());
            end = end.min(start.saturating_add(contiguous));
        }
        end
    }

    /// # Safety
    /// All that the block's rows depend on has run, outside the block, and no other thread runs rows that conflict.
    pub unsafe fn run_block(
        &self,
        job: &Job<'_>,
        walkers: &mut [Walker<'_>],
        passes: Range<usize>,
        block: &Task,
        memory: &Memory,
    ) -> Result<()> {
        for (number, pass) in passes.clone().zip(&self.wavefront.passes[passes]) {
            let Range { mut start, end } = block.rows(pass);
            if start >= end {
                continue;
            }
            let (nest, own) = (&job.stages[pass.nest].nest, &job.arguments[pass.nest].origins);
            let store = self.stores[pass.nest].as_ref().filter(|_| pass.is_store);
            let mut origins: Origins = match store {
                Some(store) => SmallVec::from_slice(&[std::ptr::null_mut(), own[store.arg]]),
                None => SmallVec::from_slice(own),
            };
            // The rows are taken in pieces that are contiguous in every ring.
            while start < end {
                let next = end.min(self.point_into_rings(number, start, memory, &mut origins));
                let rows = std::mem::replace(&mut start, next) as usize..next as usize;
                // SAFETY: the origins lead to these rows of every argument, and the caller vouches for the order.
                unsafe {
                    match store {
                        Some(store) => store.run(origins[1], origins[0], pass.axis.map(|_| rows)),
                        None => {
                            let scale = nest.axes[nest.outer].extent / pass.rows;
                            let part = match pass.axis {
                                Some(_) => Part { axis: nest.outer, range: rows.start * scale..rows.end * scale },
                                None => Part { axis: 0, range: 0..nest.axes[0].extent },
                            };
                            walkers[pass.nest].run(&origins, &part)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

impl Store {
    fn new(stage: &Stage<'_>) -> Option<Store> {
        let (shift, arg) = (stage.shift?, stage.kernel.sinks[0].arg);
        let (out, size) = (stage.args[arg].layout, stage.args[arg].layout.dtype.size() as isize);
        let mut order = memory_order(out.ndim(), [out].into_iter());
        order.retain(|axis| *axis != shift.axis);
        order.insert(0, shift.axis);
        let temporary = Layout::dense_in(out.dtype, stage.shape, order.iter().copied());
        let run = |&axis: &usize| Run {
            extent: stage.shape[axis],
            to: out.strides[axis] * size,
            from: temporary.strides[axis] * size,
        };
        Some(Store { arg, runs: order.iter().map(run).collect(), temporary })
    }

    /// Copies these rows, or all.
    ///
    /// # Safety
    /// The addresses lead from index zero to those rows of the output and of the temporary.
    unsafe fn run(&self, to: *mut u8, from: *const u8, rows: Option<Range<usize>>) {
        let (outer, rows) = (self.runs[0], rows.unwrap_or(0..self.runs[0].extent));
        let (to, from) = (
            to.wrapping_offset(rows.start as isize * outer.to),
            from.wrapping_offset(rows.start as isize * outer.from),
        );
        let runs = [Run { extent: rows.len(), ..outer }].into_iter().chain(self.runs[1..].iter().copied());
        // SAFETY: the caller vouches for both, and a temporary overlaps nothing.
        unsafe { strided::copy(self.temporary.dtype.size(), to, from, runs) }
    }
}

#[derive(PartialEq)]
enum Array {
    Buffer(*const Buffer),
    Local(usize),
}

/// A stage as the analysis takes it. Its arrays are numbered by their places in `arrays`.
fn nest<'a>(stage: &Stage<'a>, order: Option<&'a FoldOrder>, arrays: &mut Vec<Array>) -> LoopNest<'a> {
    let operands = stage.args.iter().enumerate().map(|(number, arg)| {
        let key = match arg.place {
            Place::Buffer(buffer) => Array::Buffer(buffer),
            Place::Local(local) => Array::Local(local),
        };
        let array = arrays.iter().position(|known| *known == key).unwrap_or(arrays.len());
        arrays.extend((array == arrays.len()).then_some(key));
        let writes = stage.kernel.sinks.iter().any(|sink| sink.arg == number);
        // A load in a window touches only some of the elements that its layout names.
        Operand { array, layout: arg.layout, writes, is_affine: stage.addresses.source(number).is_none() }
    });
    LoopNest { shape: stage.shape, folded: stage.folded, order, shift: stage.shift, operands: operands.collect() }
}

fn block_rows(stages: &[Stage<'_>], wavefront: &Wavefront) -> usize {
    // The bytes that a row adds to the caches, for each array. Broadcasting adds none.
    let (mut arrays, mut longest_row) = (SmallVec::<[(usize, usize); 8]>::new(), 1);
    for pass in wavefront.passes.iter().filter(|pass| pass.axis.is_some()) {
        longest_row = longest_row.max(stages[pass.nest].shape.iter().product::<usize>() / pass.rows);
        for footprint in &pass.footprints {
            let bytes = footprint.bytes.len().max(64).min(footprint.pitch.unsigned_abs());
            match arrays.iter_mut().find(|known| known.0 == footprint.array) {
                Some(known) => known.1 = known.1.max(bytes),
                None => arrays.push((footprint.array, bytes)),
            }
        }
    }
    let row_bytes: usize = arrays.iter().map(|array| array.1).sum();
    (BLOCK_BYTES / row_bytes.max(1)).max(SMALLEST_BLOCK.div_ceil(longest_row))
}
