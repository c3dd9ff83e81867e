//! Launches of instructions that have no kernel, such as a sort or a matrix product.

use super::execute::Outcome;
use super::profile::{self, Kind, Single};
use super::record::declined;
use super::{Runtime, Side, State};
use crate::array::View;
use crate::backend::Arg;
use crate::error::Result;
use crate::plan::Entry;

impl Runtime {
    /// Runs an entry whose arrays are resident.
    pub(super) fn run_library_call(&self, state: &mut State, entry: &Entry, outcome: &mut Outcome) -> Result<()> {
        let instruction = entry.instruction.map(|view| view);
        let raised = if profile::is_on() {
            profile::work_for(entry.origin);
            self.run_raw_timed(state, &instruction, (entry.side, Kind::Library), entry.fresh)?
        } else {
            self.run_raw(state, &instruction, entry.side, entry.fresh)?
        };
        outcome.warn(raised.ok_or_else(|| declined(self, &instruction.action))?, instruction.action.name(), entry);
        Ok(())
    }

    /// Makes the arrays of a library call resident, so that a failure there is known to have changed nothing.
    pub(super) fn prepare_library_call(&self, state: &mut State, entry: &Entry) -> Result<()> {
        profile::work_for(entry.origin);
        entry.instruction.reads().try_for_each(|view| self.make_resident(state, &view.base, entry.side, false))?;
        self.make_resident(state, &entry.instruction.out.base, entry.side, entry.fresh)
    }

    /// Runs two products of one matrix. If that fails each runs alone, so that a failure spoils only what it reaches.
    pub(super) fn run_pair(&self, state: &mut State, pair: [&Entry; 2], outcome: &mut Outcome) {
        if self.run_together(state, pair, outcome).is_ok() {
            return;
        }
        for entry in pair {
            if let Err(error) = self.prepare_library_call(state, entry) {
                outcome.skip(state, entry, error.at(&entry.origin));
            } else if let Err(error) = self.run_library_call(state, entry, outcome) {
                outcome.poison(state, &entry.instruction.out.base, error.at(&entry.origin));
            }
        }
    }

    fn run_together(&self, state: &mut State, pair: [&Entry; 2], outcome: &mut Outcome) -> Result<()> {
        let (side, name) = (Side::Device, pair[0].instruction.action.name());
        pair.iter().try_for_each(|entry| self.prepare_library_call(state, entry))?;
        let timer = self.start_timer(side)?;
        let bound = pair.map(|entry| {
            let key = &state.key;
            entry
                .instruction
                .map(|view| Arg { buffer: self.buffer(view.base.storage(key), side), layout: &view.layout })
        });
        // SAFETY: views lie inside their bases, whose buffers the lock keeps for this call.
        let raised = unsafe { self.device.multiply_twice(&bound) }?;
        drop(bound);
        state.stats.kernels += 1;
        let writes = pair.map(|entry| &entry.instruction.out);
        if let Some(timer) = timer {
            let reads: Vec<&View> = pair.iter().flat_map(|entry| entry.instruction.reads()).collect();
            let single =
                Single { name, kind: Kind::Library, side, reads: &reads, writes: &writes, elements: usize::MAX };
            writes[0].runtime().finish_single(timer, &single, false)?;
        }
        pair.iter().zip(raised).for_each(|(entry, raised)| outcome.warn(raised, name, entry));
        writes.iter().try_for_each(|out| self.settle(state, &out.base, side, true))
    }
}
