//! Where an `Indexing` instruction goes: to the backend now, into the queue, or through `lower`.

use ndfuse_types::DType;

use crate::array::View;
use crate::bytecode::{Action, Indexing, Instruction, Roles};
use crate::error::Result;
use crate::record::Recorder;

/// From this many times the eager threshold, indexing waits in the queue if it could fuse there. Its bounds must then
/// be checked in a pass of their own.
const QUEUED_FACTOR: usize = 16;

/// What is known of an instruction's integer keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bounds {
    Unchecked,
    /// Each is inside its axis, and may be negative.
    Inside,
    /// Each is inside its axis, and none is negative.
    Positions,
}

impl Recorder<'_> {
    /// Takes an instruction whose shapes and types are right. Only `Put` writes to an existing array.
    #[inline]
    pub(crate) fn index(&self, instruction: &Instruction<&View>, bounds: Bounds) -> Result<()> {
        instruction.arrays().try_for_each(|view| self.check_device(view))?;
        let (fresh, elements) = (!instruction.action.updates(), moved_elements(instruction));
        if !self.indexes(instruction.arrays().copied(), elements) {
            let is_gpu = self.runtime.abilities().indexes;
            return if is_gpu { self.index_on_device(instruction, bounds) } else { self.lower(instruction, bounds) };
        }
        let is_large = self.is_large(elements);
        if is_large && is_gather(instruction) {
            return self.lower(instruction, bounds);
        }
        let waits = is_large && self.gains_by_waiting(instruction);
        // An observer must not be shown an instruction that then fails.
        if bounds == Bounds::Unchecked && (waits || self.is_observed()) {
            self.check_keys(instruction)?;
        }
        if waits { self.record(instruction, fresh) } else { self.index_now(instruction, fresh, elements) }
    }

    /// Whether indexing of this many elements is worth queueing.
    #[inline]
    pub(super) fn is_large(&self, elements: usize) -> bool {
        elements / QUEUED_FACTOR >= self.runtime.eager_below() && self.queues_indexing()
    }

    /// A mask needs no check, so waiting costs nothing. Integer keys are worth one if something is still to be computed.
    fn gains_by_waiting(&self, instruction: &Instruction<&View>) -> bool {
        let has_pending_input = || instruction.reads().any(|view| !self.is_computed_on_host(view));
        !instruction.arrays().any(|view| view.base.is_shared())
            && (has_mask(instruction) || (instruction.action.updates() && has_pending_input()))
    }

    /// Raises the error for any key that is out of bounds.
    fn check_keys(&self, instruction: &Instruction<&View>) -> Result<()> {
        let Some(roles) = roles(instruction).filter(|_| !has_mask(instruction)) else { return Ok(()) };
        roles
            .keys()
            .try_for_each(|(key, axes)| self.check_key(key, roles.table.shape()[axes].iter().product()).map(drop))
    }

    /// Checks the keys of an instruction from a file, unless the backend will as it runs them.
    #[doc(hidden)]
    pub fn check_replayed_keys(&self, instruction: &Instruction<&View>) -> Result<()> {
        let elements = moved_elements(instruction);
        let is_lowered = !self.indexes(instruction.arrays().copied(), elements) || is_gather(instruction);
        if is_lowered { self.check_keys(instruction) } else { Ok(()) }
    }
}

#[inline]
pub(super) fn roles<'a, 'v>(instruction: &'a Instruction<&'v View>) -> Option<Roles<'a, &'v View>> {
    instruction.roles(|view| &view.layout)
}

pub(super) fn has_mask(instruction: &Instruction<&View>) -> bool {
    instruction.reads().last().is_some_and(|key| key.dtype() == DType::Bool)
}

/// The size of the packed rows or of the keys, whichever is greater.
#[inline]
pub(crate) fn moved_elements(instruction: &Instruction<&View>) -> usize {
    let key = instruction.reads().last().map_or(0, |key| key.size());
    let packed = if instruction.action.updates() { instruction.reads().next() } else { Some(&instruction.out) };
    key.max(packed.map_or(0, |packed| packed.size()))
}

/// Whether it takes single elements in a way that `Action::Gather` can, which fuses into its readers.
fn is_gather(instruction: &Instruction<&View>) -> bool {
    instruction.action == Action::Index(Indexing::Take)
        && !has_mask(instruction)
        && !instruction.arrays().any(|view| view.base.is_shared())
        && instruction.out.layout.is_c_contiguous()
        && roles(instruction).is_some_and(|Roles { table, leading, .. }| {
            leading == table.ndim() && table.layout.merged_axes().len() <= 1
        })
}
