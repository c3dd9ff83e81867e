//! Moving bytes between a rank's device and its host. Where those are one, nothing is copied that need not be.

use std::ops::Range;
use std::sync::Arc;

use ndfuse_core::Result;

use super::{Bytes, Local, Memory};
use crate::geometry::Footprint;

/// The part of a base that this rank holds. Addresses count from the start of the whole base.
#[derive(Clone)]
pub struct Window {
    pub memory: Arc<Memory>,
    /// The address of the memory's first byte.
    pub start: usize,
}

impl Window {
    pub fn whole(memory: &Arc<Memory>) -> Window {
        Window { memory: memory.clone(), start: 0 }
    }

    fn own(&self, addresses: &Range<usize>) -> Range<usize> {
        addresses.start - self.start..addresses.end - self.start
    }
}

impl Local {
    pub fn take(&self, bytes: usize) -> Result<Arc<Memory>> {
        self.pool.take(bytes, self.device.memory())
    }

    pub fn take_on_host(&self, bytes: usize) -> Result<Bytes> {
        Ok(Bytes::new(self.pool.take(bytes, None)?, 0..bytes))
    }

    /// The device's memory with the contents of all that [`Local::take_on_host`] gave.
    pub fn upload(&self, bytes: &Bytes) -> Result<Arc<Memory>> {
        if self.is_on_host() { Ok(bytes.memory().clone()) } else { self.copy_of(bytes) }
    }

    pub fn copy_of(&self, bytes: &[u8]) -> Result<Arc<Memory>> {
        let memory = self.take(bytes.len())?;
        self.write(&Window::whole(&memory), 0, bytes).map(|()| memory)
    }

    pub fn read(&self, window: &Window, addresses: &Range<usize>) -> Result<Bytes> {
        let mut bytes = self.room_for(window, addresses)?;
        self.device
            .memory()
            .map_or(Ok(()), |device| device.read(&window.memory, window.own(addresses).start, &mut bytes))?;
        Ok(bytes)
    }

    pub fn write(&self, window: &Window, address: usize, bytes: &[u8]) -> Result<()> {
        match self.device.memory() {
            Some(device) => device.write(&window.memory, address - window.start, bytes),
            None => {
                self.room_for(window, &(address..address + bytes.len())).map(|mut room| room.copy_from_slice(bytes))
            }
        }
    }

    /// Has `fill` make the new contents of these addresses, on the host.
    pub fn overwrite(
        &self,
        window: &Window,
        addresses: &Range<usize>,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let mut bytes = self.room_for(window, addresses)?;
        fill(&mut bytes)?;
        if self.is_on_host() { Ok(()) } else { self.write(window, addresses.start, &bytes) }
    }

    /// The memory itself if it is the host's, and otherwise room for a copy.
    fn room_for(&self, window: &Window, addresses: &Range<usize>) -> Result<Bytes> {
        if self.is_on_host() {
            Ok(Bytes::new(window.memory.clone(), window.own(addresses)))
        } else {
            self.take_on_host(addresses.len())
        }
    }

    /// This part of the packed footprint.
    pub fn pack(&self, window: &Window, footprint: &Footprint, part: &Range<usize>) -> Result<Bytes> {
        let span = footprint.span(part);
        if span.len() == part.len() {
            return self.read(window, &span);
        }
        let mut packed = self.take_on_host(part.len())?;
        self.pack_into(window, footprint, part, &mut packed).map(|()| packed)
    }

    pub fn pack_into(&self, window: &Window, footprint: &Footprint, part: &Range<usize>, to: &mut [u8]) -> Result<()> {
        let from = &*self.read(window, &footprint.span(part))?;
        footprint.for_each_run(part, |place, at, length| copy(&mut to[at..][..length], &from[place..][..length]));
        Ok(())
    }

    pub fn unpack(&self, window: &Window, footprint: &Footprint, part: &Range<usize>, from: &[u8]) -> Result<()> {
        let span = footprint.span(part);
        if span.len() == part.len() {
            return self.write(window, span.start, from);
        }
        let to = &mut *self.read(window, &span)?;
        footprint.for_each_run(part, |place, at, length| copy(&mut to[place..][..length], &from[at..][..length]));
        if self.is_on_host() { Ok(()) } else { self.write(window, span.start, to) }
    }
}

/// A call of `memcpy` costs more than one element does.
#[inline]
fn copy(to: &mut [u8], from: &[u8]) {
    match from.len() {
        4 => to[..4].copy_from_slice(&from[..4]),
        8 => to[..8].copy_from_slice(&from[..8]),
        _ => to.copy_from_slice(from),
    }
}
