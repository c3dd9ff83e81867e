//! Host memory for the loops that stand in for several instructions.

use crate::array::{Stale, Stamp, View};
use crate::error::Result;
use crate::plan::{Ending, Goal};
use crate::record::Recorder;
use crate::runtime::profile::{Kind, Single, Timer};
use crate::runtime::{Side, State};

/// A loop over more elements than this lets the caller's other threads run.
const LONG_LOOP: usize = 1 << 15;

impl Recorder<'_> {
    /// Whether a loop on the host may replace the instructions for work on these arrays and on this many elements
    /// besides. An observer must see instructions, the reference backend must run them, and a device keeps its arrays.
    #[inline]
    pub(crate) fn may_loop_on_host<'v>(&self, mut arrays: impl Iterator<Item = &'v View>, elements: usize) -> bool {
        let (runtime, limit) = (self.runtime, self.runtime.eager_below());
        let is_small = |view: &View| view.base.bytes / view.dtype().size() < limit;
        runtime.fuses
            && runtime.observer.get().is_none()
            && (runtime.host.is_none() || (elements < limit && arrays.all(is_small)))
    }

    /// Runs `work` under the lock, once the arrays have their values on the host and nothing queued reads `out`. It is
    /// given a function from each of those arrays to the address of its element at index zero.
    #[inline]
    pub(crate) fn loop_on_host<T: Send>(
        &self,
        reads: &[&View],
        out: Option<&View>,
        elements: usize,
        work: impl Fn(&dyn Fn(&View) -> *mut u8) -> T + Sync,
    ) -> Result<T> {
        let (runtime, arrays) = (self.runtime, reads.iter().copied().chain(out));
        arrays.clone().try_for_each(|view| self.check_device(view))?;
        self.order_after_held_work(arrays.clone())?;
        let is_timed = self.note_line();
        let run = |state: &mut State| {
            arrays.clone().try_for_each(|view| runtime.make_resident(state, &view.base, Side::Host, false))?;
            let timer = is_timed.then(Timer::start).flatten();
            let result = work(&|view| {
                let start = runtime.buffer(view.base.storage(&state.key), Side::Host).host_ptr();
                start.wrapping_offset(view.layout.offset * view.dtype().size() as isize)
            });
            if let Some(timer) = timer {
                let (name, kind, writes) = ("indexing", Kind::Indexing, out.as_slice());
                runtime.finish_single(
                    timer,
                    &Single { name, kind, side: Side::Host, reads, writes, elements },
                    false,
                )?;
            }
            if let Some(out) = out {
                out.base.note_write();
                runtime.settle(state, &out.base, Side::Host, true)?;
                state.stats.kernels += 1;
                state.stats.eager_kernels += u64::from(elements < runtime.eager_below());
            }
            Ok(result)
        };
        let is_read = |state: &State, view: &View| view.base.storage(&state.key).readers > 0;
        if elements < LONG_LOOP {
            let mut state = runtime.lock();
            if arrays.clone().all(|view| is_on_host(&state, view)) && !out.is_some_and(|out| is_read(&state, out)) {
                let result = run(&mut state);
                drop(state);
                return result.inspect_err(|error| self.hand_over_error(error));
            }
        }
        self.run_stoppable(|state, outcome| {
            for view in arrays.clone() {
                if view.base.storage(&state.key).writers > 0 {
                    runtime.flush(state, Goal::Value(&view.base), Ending::Indexing, outcome);
                }
            }
            if let Some(out) = out.filter(|out| is_read(state, out)) {
                runtime.flush(state, Goal::Claim(&out.base), Ending::Indexing, outcome);
            }
            outcome.brake.check()?;
            run(state)
        })
    }

    /// Whether the host could read the array with nothing run or moved first.
    pub(crate) fn is_computed_on_host(&self, view: &View) -> bool {
        self.check_device(view).is_ok() && is_on_host(&self.runtime.lock(), view)
    }

    /// The array that was stamped, if it is still as it was.
    pub(crate) fn unchanged(&self, stamp: &Stamp) -> Option<View> {
        let _state = self.runtime.lock();
        stamp.unchanged()
    }
}

#[inline]
fn is_on_host(state: &State, view: &View) -> bool {
    let storage = view.base.storage(&state.key);
    storage.writers == 0 && storage.stale != Stale::Host
}
