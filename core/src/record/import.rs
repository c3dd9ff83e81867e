//! Copies between devices.

use super::{Order, Recorder};
use crate::array::View;
use crate::error::Result;

impl Recorder<'_> {
    /// A copy on this device of an array on any, in the same memory order. It travels through the host.
    pub fn import(&self, source: &View) -> Result<View> {
        let (there, order) = (source.runtime().recorder(self.caller), Order::Like(&source.layout));
        if std::ptr::eq(there.runtime, self.runtime) {
            return self.cast(source, source.dtype(), order);
        }
        // An export moves the whole base, so a part is copied out where it lives.
        let part = (!source.covers_base()).then(|| there.cast(source, source.dtype(), order)).transpose()?;
        let export = there.export(part.as_ref().unwrap_or(source), false)?;
        let (origin, layout) = (export.origin(), export.view().layout.clone());
        // SAFETY: the export keeps these elements valid, and they are only read.
        let borrowed = unsafe { self.wrap(origin, layout, false, true, Box::new(export)) }?;
        self.cast(&borrowed, source.dtype(), order)
    }
}
