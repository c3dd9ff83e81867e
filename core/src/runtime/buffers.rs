//! Work that is no instruction, on the buffers that the device itself uses.

use super::Side;
use crate::array::View;
use crate::backend::Arg;
use crate::error::Result;
use crate::plan::{FusionBreak, Goal};
use crate::record::{Recorder, check_writable};

impl Recorder<'_> {
    /// Runs `work` under the lock and in program order, with the arrays that it `reads` and then those that it
    /// `writes`. They have their values, on the device. The work tells how many compilations it took, and profiles
    /// show it as a kernel of this name.
    pub fn on_buffers(
        &self,
        name: &str,
        reads: &[&View],
        writes: &[&View],
        work: impl Fn(&[Arg<'_>]) -> Result<u64> + Sync,
    ) -> Result<()> {
        let (runtime, arrays) = (self.runtime, reads.iter().chain(writes));
        arrays.clone().try_for_each(|view| self.check_device(view))?;
        writes.iter().try_for_each(|view| check_writable(view, "output array"))?;
        self.order_after_held_work(arrays.clone().copied())?;
        if let Some(observer) = runtime.observer.get().filter(|_| !writes.is_empty()) {
            observer.lent_on_device();
        }
        self.run_locked(|state, outcome| {
            reads.iter().for_each(|view| runtime.flush(state, Goal::Value(&view.base), FusionBreak::Read, outcome));
            writes.iter().for_each(|view| runtime.flush(state, Goal::Claim(&view.base), FusionBreak::Read, outcome));
            arrays.clone().try_for_each(|view| runtime.make_resident(state, &view.base, Side::Device, false))?;
            let args = arrays.clone().map(|view| Arg {
                buffer: runtime.buffer(view.base.storage(&state.key), Side::Device),
                layout: &view.layout,
            });
            let args: Vec<Arg<'_>> = args.collect();
            state.stats.compilations += runtime.timed_custom(name, [reads, writes], || work(&args))?;
            state.stats.kernels += 1;
            writes.iter().for_each(|view| view.base.note_write());
            reads.iter().try_for_each(|view| runtime.settle(state, &view.base, Side::Device, false))?;
            writes.iter().try_for_each(|view| runtime.settle(state, &view.base, Side::Device, true))
        })
    }
}
