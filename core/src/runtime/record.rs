//! The one door for instructions: each runs at once or joins the queue.

use std::sync::atomic::Ordering::Relaxed;

use ndfuse_types::{DType, Flags, Op, Signature};
use smallvec::SmallVec;

use super::execute::Outcome;
use super::held::ADDRESS_IS_OUT;
use super::profile::Kind;
use super::stop::Cancellation;
use super::{DEFAULT_EAGER_BELOW, EAGER_LINE_FACTOR, Runtime, Side, State};
use crate::array::{Base, Layout, Overlap, Stale, View, memory_order, overlap};
use crate::backend::Abilities;
use crate::bytecode::{Action, Instruction, Operand, Warning};
use crate::error::{Error, Result};
use crate::plan::{FusionBreak, Goal};
use crate::record::Recorder;

/// A base up to this size may be moved from the device for the sake of a small operation.
const CHEAP_TRANSFER_BYTES: usize = 32 << 10;

/// A matrix product, or a reduction to one value, of arrays that are ready has nothing to fuse with. It runs at once
/// up to this many times the usual size.
const UNFUSED_EAGER_FACTOR: usize = 8;

/// The small writes that may wait between two large operations: each face of a few fields.
const MOST_BOUNDARY_WRITES: usize = 32;

impl Recorder<'_> {
    /// Takes a checked instruction. It is `fresh` if its output is the whole of a base that was made for it.
    #[inline]
    pub(crate) fn record(&self, instruction: &Instruction<&View>, fresh: bool) -> Result<()> {
        if instruction.out.size() == 0 {
            return Ok(());
        }
        if !fresh {
            instruction.out.base.note_write();
        }
        self.order_after_held_work(instruction.arrays().copied())?;
        if let Some(observer) = self.runtime.observer.get() {
            observer.recorded(instruction, &self.caller.origin());
        }
        match instruction.action {
            Action::Map(_, signature) if !fresh && self.needs_temporary(instruction) => {
                self.through_temporary(instruction, signature)
            }
            _ => self.dispatch(instruction, fresh),
        }
        .inspect_err(|error| self.hand_over_error(error))
    }

    /// Queues a write to a part of a new array, however small, so that the planner sees the array's parts together.
    pub(crate) fn record_part(&self, instruction: &Instruction<&View>) -> Result<()> {
        instruction.out.base.note_write();
        self.order_after_held_work(instruction.arrays().copied())?;
        if let Some(observer) = self.runtime.observer.get() {
            observer.recorded(instruction, &self.caller.origin());
        }
        self.enqueue(instruction, false, false, false).inspect_err(|error| self.hand_over_error(error))
    }

    /// Whether writing the output could change an input before it is read.
    #[inline]
    fn needs_temporary(&self, instruction: &Instruction<&View>) -> bool {
        let out = instruction.out;
        instruction.reads().any(|input| {
            if input.shares_base(out) {
                self.runtime.fuses && !matches!(overlap(&input.layout, &out.layout), Overlap::Same | Overlap::Disjoint)
            } else {
                // Two bases may be foreign code's names for the same memory.
                out.base.is_shared() && input.base.is_shared() && self.runtime.alias(&input.base, &out.base)
            }
        })
    }

    /// Computes into a new array and copies that. The planner takes the array out again where it can.
    #[cold]
    fn through_temporary(&self, instruction: &Instruction<&View>, signature: Signature) -> Result<()> {
        let out = instruction.out;
        let order = memory_order(out.ndim(), [&out.layout].into_iter());
        let temporary = self.result(Layout::dense_in(signature.output, out.shape(), order.into_iter()))?;
        self.dispatch(&Instruction { out: &temporary, ..instruction.clone() }, true)?;
        let action = Action::Map(Op::Copy, Signature::uniform(signature.output));
        self.dispatch(&Instruction::new(action, out, [Operand::Array(&temporary)]), false)
    }

    #[inline]
    fn dispatch(&self, instruction: &Instruction<&View>, fresh: bool) -> Result<()> {
        let runtime = self.runtime;
        let size = match instruction.action {
            Action::Map(..) => instruction.out.size(),
            _ => instruction.arrays().map(|view| view.size()).max().unwrap_or(0),
        };
        if !runtime.fuses {
            return self.run_without_queue(instruction, fresh, size);
        }
        let (eager_below, on_host) = (runtime.eager_below.load(Relaxed), runtime.memory(Side::Device).is_none());
        let small = size < eager_below;
        let gains_little = || match instruction.action {
            Action::Fold { .. } => instruction.out.size() == 1,
            action => action == Action::Matmul,
        };
        let (mut declined, mut is_eager_line, mut is_boundary) = (false, false, false);
        let is_always_eager = small || (on_host && size / UNFUSED_EAGER_FACTOR < eager_below && gains_little());
        if is_always_eager || (size / EAGER_LINE_FACTOR < eager_below && runtime.has_eager_lines.load(Relaxed)) {
            let (is_timed, line) = (self.note_line(), (!is_always_eager).then(|| self.caller.place()));
            let mut state = runtime.lock();
            is_eager_line = line.is_some_and(|line| state.caches.payoff.is_eager(line, instruction.action, size));
            if (is_always_eager || is_eager_line) && runtime.is_ready_on_host(&state, instruction) {
                let raised = runtime.run_eagerly(&mut state, instruction, runtime.host_side(), fresh, is_timed)?;
                drop(state);
                match raised {
                    Some(raised) => {
                        self.report(raised, instruction.action.name());
                        return Ok(());
                    }
                    None => declined = true,
                }
            } else if small && !fresh {
                is_boundary = runtime.is_boundary_write(&state, instruction.out);
            }
        }
        // A small write or an eager line that had to wait clears the way, so that those after it in a loop need not.
        let clears_the_way = (small && !fresh && on_host && !is_boundary) || is_eager_line;
        self.enqueue(instruction, fresh, declined, declined || clears_the_way)
    }

    fn run_without_queue(&self, instruction: &Instruction<&View>, fresh: bool, size: usize) -> Result<()> {
        let runtime = self.runtime;
        let (mut outcome, is_timed) = (Ok(None), self.note_line());
        let mut work = || {
            let (mut state, side) = (runtime.lock(), runtime.side_for(instruction));
            state.stats.fallbacks += u64::from(side == Side::Host);
            outcome = runtime.run_eagerly(&mut state, instruction, side, fresh, is_timed);
        };
        if size < DEFAULT_EAGER_BELOW {
            work()
        } else {
            self.caller.wait(&mut work)
        }
        self.report(outcome?.ok_or_else(|| declined(runtime, &instruction.action))?, instruction.action.name());
        Ok(())
    }

    fn enqueue(&self, instruction: &Instruction<&View>, fresh: bool, on_host: bool, urgent: bool) -> Result<()> {
        let (runtime, out, origin) = (self.runtime, instruction.out, self.caller.origin());
        // A GPU reports no floating-point exceptions, and a caller that would raise for one must not miss it.
        let needs_exceptions = origin.strict && self.caller.raises_when_strict();
        let wanted_side = if needs_exceptions { runtime.host_side() } else { runtime.side_for(instruction) };
        let side = if on_host { runtime.host_side() } else { wanted_side };
        let defers = instruction.arrays().any(|view| view.base.is_held()) && self.caller.defers_held_work();
        // Code that cannot finish held work in time needs no care for a bare address, as it takes none for an export's.
        let must_finish =
            |base: &Base| base.is_exposed() || !defers && base.holders.load(Relaxed) & !ADDRESS_IS_OUT != 0;
        let push = |state: &mut State| {
            state.queue.push(instruction, origin, fresh, side, &mut state.key);
            let is_small = out.size() < runtime.eager_below();
            state.queue.small_writes = if is_small { state.queue.small_writes + usize::from(!fresh) } else { 0 };
            if defers {
                runtime.has_held_work.store(true, Relaxed);
            }
        };

        let mut state = runtime.lock();
        let State { queue, key, stats, .. } = &mut *state;
        if let Some(failure) = instruction.arrays().find_map(|view| view.base.storage(key).failure.as_deref()) {
            return Err(failure.clone());
        }
        stats.fallbacks += u64::from(wanted_side == Side::Host);
        // Exposure begins under the lock, so this cannot miss an export that another thread is making.
        let exposed = instruction.arrays().any(|view| must_finish(&view.base));
        let urgent = urgent || exposed || origin.strict || runtime.fusion_is_off.load(Relaxed);
        let full = !urgent && queue.is_full_before(instruction.action, origin, key);
        if !urgent && !full {
            push(&mut state);
            return Ok(());
        }
        drop(state);
        let mut is_queued = false;
        self.run_stoppable(|state, outcome| {
            if full {
                runtime.shorten_queue(state, outcome);
            }
            if !std::mem::replace(&mut is_queued, true) {
                push(state);
            }
            let exposed = instruction.arrays().any(|view| must_finish(&view.base));
            if urgent || exposed {
                let ending = match () {
                    () if runtime.fusion_is_off.load(Relaxed) => FusionBreak::FusionOff,
                    () if exposed => FusionBreak::Exposed,
                    () if origin.strict => FusionBreak::Strict,
                    () => FusionBreak::Urgent,
                };
                // What cannot be left in the queue is taken back if it makes a new array, and otherwise finished.
                let may_wait = ending == FusionBreak::Urgent;
                if !may_wait && !fresh {
                    outcome.cancellation = Cancellation::default();
                }
                runtime.flush(state, Goal::Value(&out.base), ending, outcome);
                if outcome.cancellation.has_stopped && !may_wait && out.base.storage(&state.key).writers > 0 {
                    state.queue.pop(&mut state.key);
                    is_queued = false;
                }
            }
            outcome.cancellation.check()?;
            out.base.storage(&state.key).failure.as_deref().cloned().map_or(Ok(()), Err)
        })
    }

    /// Runs work that may take long under the lock, then delivers its warnings.
    pub(super) fn run_locked<T: Send>(
        &self,
        mut work: impl FnMut(&mut State, &mut Outcome) -> Result<T> + Send,
    ) -> Result<T> {
        let (runtime, mut outcome, mut result) = (self.runtime, Outcome::default(), None);
        self.note_line();
        self.caller.wait(&mut || result = Some(work(&mut runtime.lock(), &mut outcome)));
        outcome.warnings.into_iter().for_each(|(_, warning)| self.caller.warn(warning));
        result.expect("`Caller::wait` runs the work").inspect_err(|error| self.hand_over_error(error))
    }

    /// Warns of exceptions raised at the caller's present line.
    #[inline]
    pub(crate) fn report(&self, raised: Flags, operation: &'static str) {
        if raised.any() {
            let origin = self.caller.origin();
            if (raised & origin.watch).any() {
                self.caller.warn(Warning { flags: raised & origin.watch, operation, origin });
            }
        }
    }
}

impl Runtime {
    /// Those of the device's compiler, if it has one.
    #[inline]
    pub(crate) fn abilities(&self) -> Abilities {
        self.device.compiler().map_or_else(Abilities::default, |compiler| compiler.abilities())
    }

    /// Has the device start the launches that it has held back.
    pub(super) fn submit(&self) {
        self.memory(Side::Device).inspect(|memory| memory.submit());
    }

    pub(crate) fn fuses_addresses(&self) -> bool {
        self.fuses && self.abilities().addresses
    }

    pub(super) fn side_for(&self, instruction: &Instruction<&View>) -> Side {
        if self.host.is_none() {
            return Side::Device;
        }
        let mut dtypes: SmallVec<[DType; 8]> = instruction.arrays().map(|view| view.dtype()).collect();
        match instruction.action {
            Action::Map(op, signature) => dtypes.extend_from_slice(&signature.inputs[..op.arity()]),
            Action::Fold { dtype, .. } => dtypes.push(dtype),
            _ => {}
        }
        if self.device.supports(&instruction.action, &dtypes) { Side::Device } else { Side::Host }
    }

    /// Whether a small write that cannot run yet looks like one to the edge of a grid, between two steps. It then waits,
    /// so that the steps can share a launch. A long run of small writes is a loop of its own.
    #[inline]
    pub(super) fn is_boundary_write(&self, state: &State, out: &View) -> bool {
        self.fuses
            && (self.memory(Side::Device).is_none() || self.abilities().is_asynchronous)
            && state.queue.small_writes < MOST_BOUNDARY_WRITES
            && out.base.bytes / out.dtype().size() >= self.eager_below().max(1)
    }

    /// Whether nothing queued stands in the instruction's way, and running it on the host moves no large array.
    #[inline]
    fn is_ready_on_host(&self, state: &State, instruction: &Instruction<&View>) -> bool {
        let out = instruction.out.base.storage(&state.key);
        let is_ready = |view: &&View| {
            let storage = view.base.storage(&state.key);
            storage.writers == 0 && (storage.stale != Stale::Host || view.base.bytes <= CHEAP_TRANSFER_BYTES)
        };
        out.readers == 0
            && (out.device.is_none()
                || out.stale == Stale::Device
                || instruction.out.base.bytes <= CHEAP_TRANSFER_BYTES)
            && instruction.arrays().all(is_ready)
    }

    #[inline]
    fn run_eagerly(
        &self,
        state: &mut State,
        instruction: &Instruction<&View>,
        side: Side,
        fresh: bool,
        is_timed: bool,
    ) -> Result<Option<Flags>> {
        let raised = if is_timed {
            self.run_raw_timed(state, instruction, (side, Kind::Eager), fresh)?
        } else {
            self.run_raw(state, instruction, side, fresh)?
        };
        state.stats.eager_kernels += u64::from(raised.is_some());
        Ok(raised)
    }

    fn alias(&self, a: &Base, b: &Base) -> bool {
        let state = self.lock();
        let [a, b] = [a, b].map(|base| {
            let start = base.storage(&state.key).host.as_ref().map_or(0, |buffer| buffer.host_ptr().addr());
            start..start + base.bytes
        });
        a.start < b.end && b.start < a.end
    }
}

pub(super) fn declined(runtime: &Runtime, action: &Action) -> Error {
    Error::Device(format!("device '{}' cannot run {}", runtime.device(), action.name()))
}
