//! Indexing on a device with memory of its own, where each answer that the host needs is a wait.
//!
//! | Work | How it runs |
//! |---|---|
//! | single elements by a mask, and a mask's positions | queued, so that the mask's formula can feed it |
//! | a take or a put by one stored key that has not been checked | at once, and the device checks the key as it goes |
//! | any other | lowered to gathers and scatters, after one reduction for each key that has not been checked |
//!
//! A key that has passed is remembered until it is written. So a loop over fixed indices never waits.

use ndfuse_types::{DType, Kind, Op};

use super::bounds::{as_made, without_repeats};
use super::route::{Bounds, has_mask, roles};
use crate::array::{Layout, View};
use crate::bytecode::{Action, Axes, Indexing, Instruction, Operand, Roles};
use crate::error::{Error, Result};
use crate::record::Recorder;

impl Recorder<'_> {
    /// As [`Recorder::index`], for a compiler with the ability `indexes`.
    pub(super) fn index_on_device(&self, instruction: &Instruction<&View>, bounds: Bounds) -> Result<()> {
        let out = instruction.out;
        let is_dense = out.layout == Layout::dense(out.dtype(), out.shape());
        let Some(Roles { table, first_key: key, second_key, leading, .. }) = roles(instruction) else {
            return if out.ndim() == 1 { self.record(instruction, true) } else { self.lower(instruction, bounds) };
        };
        let takes = instruction.action == Action::Index(Indexing::Take) && is_dense;
        if has_mask(instruction) {
            let is_compaction = takes && leading == table.ndim() && table.layout.merged_axes().len() <= 1;
            return if is_compaction { self.record(instruction, true) } else { self.lower(instruction, bounds) };
        }
        let extent = table.shape()[..leading].iter().product();
        let runs_now = (takes || instruction.action == Action::Index(Indexing::Put { add: false }))
            && bounds == Bounds::Unchecked
            && second_key.is_none()
            && key.size() >= self.runtime.eager_below()
            && !self.is_observed()
            && !self.is_known_inside(key, extent)
            && instruction.reads().skip(usize::from(takes)).all(|input| self.is_stored(input))
            && self.runs_on_device(instruction);
        if !runs_now {
            return self.lower(instruction, bounds);
        }
        match self.index_now_on_device(instruction, takes) {
            // The device does not say which index is outside.
            Err(error @ Error::Index(_)) => self.check_key(key, extent).and(Err(error)),
            outcome => outcome.inspect(|()| self.remember_inside(&without_repeats(key), extent)),
        }
    }

    fn is_known_inside(&self, key: &View, extent: usize) -> bool {
        let is_too_narrow = matches!(key.dtype().integer_range(), Some((0, greatest)) if greatest < extent as i128);
        is_too_narrow || self.recalls_inside(&without_repeats(key), extent)
    }

    /// Whether every index is inside an axis of this extent. It reads one number from the device at most.
    pub(super) fn is_inside_on_device(&self, key: &View, extent: usize) -> Result<bool> {
        if self.is_known_inside(key, extent) {
            return Ok(true);
        }
        key.base.expect_second_read();
        let distinct = without_repeats(key);
        let mut distances = as_made(&distinct);
        if key.dtype().kind() == Kind::Signed {
            // `~index` is how far a negative index lies from the last element.
            let from_end = self.map(Op::Invert, &[(&distances).into()], None)?;
            distances = self.map(Op::Maximum, &[(&distances).into(), (&from_end).into()], None)?;
            distances.expect_drop();
        }
        let furthest = self.reduce(Op::Maximum, &distances, Axes::all(distances.ndim()), None, false)?;
        let is_inside = self.read_integer(&furthest)? < extent as i128;
        if is_inside {
            self.remember_inside(&distinct, extent);
        }
        Ok(is_inside)
    }

    /// Where the `count` true elements of a mask in C order are.
    pub(super) fn locate_on_device(&self, mask: &View, count: usize) -> Result<View> {
        let out = self.result(Layout::dense(DType::I64, &[count]))?;
        self.record(&Instruction::new(Action::Index(Indexing::Nonzero), &out, [Operand::Array(mask)]), true)?;
        Ok(out)
    }
}
