//! New arrays that are written in parts, as those of `roll`, `pad` and `concatenate` are.

use std::sync::atomic::Ordering::Relaxed;

use super::{Input, Recorder};
use crate::array::View;
use crate::error::Result;
use crate::plan::MOST_PARTS;

impl Recorder<'_> {
    /// Assigns a value to each of these views of `new`, an array that nothing has used. If they cover it, its readers
    /// may take the values from where they are, and it need never be stored.
    pub fn assemble(&self, new: &View, parts: &[(View, Input<'_>)]) -> Result<()> {
        let is_large = |(place, _): &(View, Input<'_>)| place.size() >= self.runtime.eager_below();
        if !self.runtime.fuses_addresses() || parts.len() > MOST_PARTS || !parts.iter().any(is_large) {
            return parts.iter().try_for_each(|(place, value)| self.assign(place, *value));
        }
        new.base.is_assembled.store(true, Relaxed);
        // On its own, a thin part would run at once, and take memory for the whole.
        for (place, value) in parts.iter().filter(|(place, _)| place.size() > 0) {
            let fits = |view: &View| view.layout.broadcasts_to(place.shape()) && !view.shares_base(place);
            if value.view().is_none_or(fits) {
                value.view().into_iter().chain([place]).try_for_each(|view| self.check_device(view))?;
                self.record_part(&self.copy_instruction(place, *value)?)?;
            } else {
                self.assign(place, *value)?;
            }
        }
        Ok(())
    }
}
