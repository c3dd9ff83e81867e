//! Indexing that cannot wait in the queue, because its caller needs a count or a bounds error now.

use std::sync::Arc;

use crate::array::{Key, Stale, Stamp, View};
use crate::backend::{Arg, Surveyor};
use crate::bytecode::Instruction;
use crate::error::Result;
use crate::plan::{FusionBreak, Goal};
use crate::record::Recorder;
use crate::runtime::profile::Kind;
use crate::runtime::record::declined;
use crate::runtime::{Side, State};

/// Work on more elements than this lets the caller's other threads run.
const LONG_WORK: usize = 1 << 15;
/// How many checked keys are remembered.
const MOST_CHECKED_KEYS: usize = 32;

impl Recorder<'_> {
    /// Whether work on these arrays, and on this many elements besides, belongs in host memory. A device keeps its
    /// large arrays.
    #[inline]
    fn suits_host<'v>(&self, mut arrays: impl Iterator<Item = &'v View>, elements: usize) -> bool {
        let limit = self.runtime.eager_below();
        let is_small = |view: &View| view.base.bytes / view.dtype().size() < limit;
        self.runtime.fuses && (self.runtime.host.is_none() || (elements < limit && arrays.all(is_small)))
    }

    /// Whether a backend takes an `Indexing` instruction on these arrays as it is.
    #[inline]
    pub(crate) fn indexes<'v>(&self, arrays: impl Iterator<Item = &'v View>, elements: usize) -> bool {
        self.suits_host(arrays, elements) && self.runtime.backend(Side::Host).indexes()
    }

    /// Whether such an instruction may also be queued.
    #[inline]
    pub(crate) fn queues_indexing(&self) -> bool {
        self.runtime.host.is_none()
    }

    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        self.runtime.observer.get().is_some()
    }

    /// Runs an instruction of about this many elements on the host, after whatever it depends on. An error in its
    /// indices comes back as it is, and poisons nothing.
    #[inline]
    pub(crate) fn index_now(&self, instruction: &Instruction<&View>, fresh: bool, elements: usize) -> Result<()> {
        self.index_on(self.runtime.host_side(), instruction, fresh, elements)
    }

    /// As [`Recorder::index_now`], on the device. That may have to compile, which counts as long work.
    pub(crate) fn index_now_on_device(&self, instruction: &Instruction<&View>, fresh: bool) -> Result<()> {
        self.index_on(Side::Device, instruction, fresh, usize::MAX).inspect(|()| self.runtime.submit())
    }

    pub(crate) fn runs_on_device(&self, instruction: &Instruction<&View>) -> bool {
        self.runtime.side_for(instruction) == Side::Device
    }

    /// Whether nothing queued writes the array.
    pub(crate) fn is_stored(&self, view: &View) -> bool {
        view.base.storage(&self.runtime.lock().key).writers == 0
    }

    /// Notes that the key, as it is now, lies inside an axis of this extent.
    pub(crate) fn remember_inside(&self, key: &View, extent: usize) {
        if !key.base.is_shared() {
            let keys = &mut self.runtime.lock().caches.checked_keys;
            keys.insert(0, (Stamp::of(key), extent));
            keys.truncate(MOST_CHECKED_KEYS);
        }
    }

    /// Whether the key is known to lie inside an axis of this extent.
    pub(crate) fn recalls_inside(&self, key: &View, extent: usize) -> bool {
        let (stamp, keys) = (Stamp::of(key), &mut self.runtime.lock().caches.checked_keys);
        let found = keys.iter().position(|known| known.0 == stamp && known.1 <= extent && !key.base.is_shared());
        found.inspect(|&at| keys[..=at].rotate_right(1)).is_some()
    }

    #[inline]
    fn index_on(&self, side: Side, instruction: &Instruction<&View>, fresh: bool, elements: usize) -> Result<()> {
        let runtime = self.runtime;
        if !fresh {
            instruction.out.base.note_write();
        }
        self.order_after_held_work(instruction.arrays().copied())?;
        if let Some(observer) = runtime.observer.get() {
            observer.recorded(instruction, &self.caller.origin());
        }
        let is_timed = self.note_line();
        let raised = self.when_on_host(instruction.arrays().copied(), Some(instruction.out), elements, |state| {
            let raised = match is_timed {
                true => runtime.run_raw_timed(state, instruction, (side, Kind::Indexing), fresh),
                false => runtime.run_raw(state, instruction, side, fresh),
            };
            let raised = raised?.ok_or_else(|| declined(runtime, &instruction.action))?;
            state.stats.eager_kernels += u64::from(elements < runtime.eager_below());
            Ok(raised)
        })?;
        self.report(raised, instruction.action.name());
        Ok(())
    }

    /// Computes the array and asks the host's backend about it. `None` if that is no surveyor, or a device keeps the
    /// array.
    #[inline]
    pub(crate) fn survey<T: Send>(
        &self,
        view: &View,
        ask: impl Fn(&dyn Surveyor, Arg<'_>) -> T + Sync,
    ) -> Result<Option<T>> {
        let (runtime, size) = (self.runtime, view.size());
        self.check_device(view)?;
        let surveyor = runtime.backend(Side::Host).surveyor();
        let Some(surveyor) = surveyor.filter(|_| self.suits_host([view].into_iter(), size)) else { return Ok(None) };
        if self.is_observed() && !self.is_computed_on_host(view) {
            // A replay must compute the array here too, or it would fuse differently.
            self.read_element(view, &vec![0; view.ndim()])?;
        }
        self.order_after_held_work([view].into_iter())?;
        self.note_line();
        self.when_on_host([view].into_iter(), None, size, |state| {
            runtime.make_resident(state, &view.base, Side::Host, false)?;
            let buffer = runtime.buffer(view.base.storage(&state.key), Side::Host);
            Ok(Some(ask(surveyor, Arg { buffer, layout: &view.layout })))
        })
    }

    /// Runs `work` under the lock, once nothing queued writes the arrays or reads `out`.
    #[inline(always)]
    fn when_on_host<'v, T: Send>(
        &self,
        arrays: impl Iterator<Item = &'v View> + Clone + Sync,
        out: Option<&View>,
        elements: usize,
        work: impl Fn(&mut State) -> Result<T> + Sync,
    ) -> Result<T> {
        let runtime = self.runtime;
        let is_read = |state: &State, view: &View| view.base.storage(&state.key).readers > 0;
        if elements < LONG_WORK {
            let mut state = runtime.lock();
            if arrays.clone().all(|view| is_on_host(&state.key, view)) && !out.is_some_and(|out| is_read(&state, out)) {
                let result = work(&mut state);
                drop(state);
                return result.inspect_err(|error| self.hand_over_error(error));
            }
        }
        self.run_stoppable(|state, outcome| {
            for view in arrays.clone() {
                if view.base.storage(&state.key).writers > 0 {
                    runtime.flush(state, Goal::Value(&view.base), FusionBreak::Indexing, outcome);
                }
            }
            if let Some(out) = out.filter(|out| is_read(state, out)) {
                runtime.flush(state, Goal::Claim(&out.base), FusionBreak::Indexing, outcome);
            }
            outcome.cancellation.check()?;
            work(state)
        })
    }

    /// Whether the host could read the array with nothing run or moved first.
    pub(crate) fn is_computed_on_host(&self, view: &View) -> bool {
        self.check_device(view).is_ok() && is_on_host(&self.runtime.lock().key, view)
    }

    /// The array that was stamped, if it is still as it was.
    pub(crate) fn unchanged(&self, stamp: &Stamp) -> Option<View> {
        let state = self.runtime.lock();
        stamp.unchanged().inspect(|view| {
            let storage = view.base.storage(&state.key);
            // If the program has dropped the array, this view is its only name.
            if Arc::strong_count(&view.base) == 1 + (storage.readers + storage.writers) as usize {
                view.expect_drop();
            }
        })
    }
}

#[inline]
fn is_on_host(key: &Key, view: &View) -> bool {
    let storage = view.base.storage(key);
    storage.writers == 0 && storage.stale != Stale::Host
}
