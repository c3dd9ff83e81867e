//! What reading an array would run, worked out with nothing run or changed.

use super::Side;
use super::feed::launch_into;
use super::launch::{Ready, stages};
use super::observe::Summary;
use super::profile::Ended;
use crate::array::{Layout, View};
use crate::backend::{Arg, Backend, Buffer};
use crate::bytecode::{Instruction, Origin};
use crate::error::Result;
use crate::plan::{Batch, Entry, FusionBreak, Goal, Plan};
use crate::record::Recorder;

/// An array of a queued instruction.
pub struct Previewed<'a> {
    /// It tells the bases of one preview apart.
    pub base: usize,
    /// The shape of the array that the base was made for.
    pub whole: &'a [usize],
    pub layout: &'a Layout,
}

/// Is shown a plan, under the runtime's lock.
pub trait Audience {
    /// Each instruction that the read would compute, in program order. Its value may never reach memory.
    fn pending(&mut self, instruction: &Instruction<Previewed<'_>>, origin: &Origin, is_stored: bool);

    /// A stand-in has just been given the launch of these instructions.
    fn launched(&mut self, origins: &[Origin], ended: Ended);
}

impl Recorder<'_> {
    /// Plans a read of the array as the runtime's device would, and gives the launches to stand-ins for the device and
    /// the host. Returns how many queued instructions the read would leave alone.
    ///
    /// # Safety
    /// The stand-ins must touch no memory of an instruction or a kernel.
    pub unsafe fn preview(
        &self,
        view: &View,
        [device, host]: [&dyn Backend; 2],
        audience: &mut dyn Audience,
    ) -> Result<usize> {
        self.check_device(view)?;
        let (caller, state) = (self.caller.place(), self.runtime.lock());
        if let Some(failure) = &view.base.storage(&state.key).failure {
            return Err((**failure).clone());
        }
        let Some(compiler) = self.runtime.device.compiler() else { return Ok(0) };
        let entries = &state.queue.entries;
        let views = typed_arena::Arena::new();
        let plan =
            Plan::new(Batch::new(entries, &views), Goal::Value(&view.base), FusionBreak::Read, compiler.abilities());
        let number = |view: &View| plan.batch.id(&view.base).expect("the batch has numbered every base");
        let computed = plan.entries_of(0..plan.groups.len());
        for &at in &computed {
            let instruction = entries[at].instruction.map(|view| Previewed {
                base: number(view),
                whole: &view.base.shape,
                layout: &view.layout,
            });
            audience.pending(&instruction, &entries[at].origin, plan.stores(at));
        }
        for groups in &plan.launches {
            let first = &plan.groups[groups.start];
            let backend = if first.side == Side::Host { host } else { device };
            let bases = plan.groups[groups.clone()].iter().flat_map(|group| group.bases());
            let buffers = bases.map(|id| {
                let base = plan.batch.bases[id];
                let allocated = backend.memory().map(|memory| memory.alloc(base.bytes, base.dtype, &base.shape));
                Ok((id, allocated.transpose()?.unwrap_or_else(|| Buffer::device((), base.bytes))))
            });
            let buffers = buffers.collect::<Result<rustc_hash::FxHashMap<_, _>>>()?;
            let entry = &entries[first.roots[0]];
            match backend.compiler().filter(|_| entry.has_kernel()) {
                Some(compiler) => {
                    let lower = |group| Ready::new(plan.lower(group, &plan.groups[group].roots));
                    let consumer =
                        plan.consumer(groups).map(|at| entries[at].instruction.map(|view| (number(view), view)));
                    let with_kernels = groups.start..groups.end - usize::from(consumer.is_some());
                    let mut ready: Vec<_> = with_kernels.map(lower).filter(Ready::has_work).collect();
                    for stage in &mut ready {
                        stage.program = Some(compiler.compile(&stage.lowered.kernel)?.into());
                    }
                    if ready.is_empty() {
                        continue;
                    }
                    // SAFETY: a stand-in touches no memory.
                    super::profile::unheard(|| unsafe {
                        match &consumer {
                            Some(consumer) => launch_into(compiler, &ready, consumer, |id| &buffers[&id]).map(drop),
                            None => compiler.launch(&stages(&ready, |id| &buffers[&id])).map(drop),
                        }
                    })?;
                }
                None => {
                    for Entry { instruction, .. } in groups.clone().map(|at| &entries[plan.groups[at].roots[0]]) {
                        let bound =
                            instruction.map(|view| Arg { buffer: &buffers[&number(view)], layout: &view.layout });
                        // SAFETY: as above.
                        super::profile::unheard(|| unsafe { backend.execute(&bound) })?;
                    }
                }
            }
            let origins: Vec<_> = plan.entries_of(groups.clone()).iter().map(|&at| entries[at].origin).collect();
            audience.launched(&origins, Summary::of(&plan, groups.clone()).ended(entries, FusionBreak::Read, caller));
        }
        Ok((0..entries.len()).filter(|&at| plan.stays[at] && !plan.recomputes(at)).count())
    }
}
