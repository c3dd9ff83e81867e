//! Which copy of a base is current, and the allocations and transfers that make one so.

use ndfuse_types::DType;

use super::loan::Exposure;
use super::{Runtime, Side, State, profile};
use crate::array::{Base, Stale, Storage};
use crate::backend::{Buffer, DeviceMemory};
use crate::error::{Error, Result, show};

#[cold]
pub(crate) fn out_of_memory(dtype: DType, shape: &[usize]) -> Error {
    let bytes = shape.iter().fold(dtype.size() as f64, |bytes, &extent| bytes * extent as f64);
    let power = (bytes.log2() / 10.0).clamp(0.0, 6.0) as usize;
    let unit = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power];
    let (amount, shape) = (bytes / 1024f64.powi(power as i32), show(shape));
    Error::Memory(format!(
        "Unable to allocate {amount:.2} {unit} for an array with shape {shape} and data type {dtype}"
    ))
}

impl Runtime {
    /// The memory that `side` works on, if it is not the host's.
    #[inline]
    pub(super) fn memory(&self, side: Side) -> Option<&dyn DeviceMemory> {
        // Only a runtime with two backends can have two kinds of memory.
        if side == Side::Device && self.host.is_some() { self.device.memory() } else { None }
    }

    /// Gives `side` a buffer for the base, with the current contents unless all will be `overwritten`.
    #[inline]
    pub(super) fn make_resident(&self, state: &mut State, base: &Base, side: Side, overwritten: bool) -> Result<()> {
        let storage = base.storage_mut(&mut state.key);
        if let Some(failure) = &storage.failure {
            return Err((**failure).clone());
        }
        let memory = self.memory(side);
        match memory {
            Some(memory) if storage.device.is_none() => {
                let buffer = self.device_pool.take(base.bytes, |bytes| memory.alloc(bytes, base.dtype, &base.shape))?;
                storage.device = Some(Box::new(buffer));
                if profile::is_on() {
                    profile::note_array(base);
                }
            }
            None if storage.host.is_none() => {
                let allocate = |bytes| Buffer::host(bytes).ok_or_else(|| out_of_memory(base.dtype, &base.shape));
                let buffer = storage.host.insert(self.host_pool.take(base.bytes, allocate)?);
                if !overwritten && storage.device.is_none() {
                    buffer.expect_sparse_use();
                }
                if profile::is_on() {
                    profile::note_array(base);
                }
            }
            _ => {}
        }
        if !overwritten && storage.stale == if memory.is_some() { Stale::Device } else { Stale::Host } {
            state.stats.transfers += 1;
            self.transfer(base, storage)?;
        }
        Ok(())
    }

    /// Brings the stale copy up to date. Both must be allocated.
    fn transfer(&self, base: &Base, storage: &mut Storage) -> Result<()> {
        let (Some(memory), Some(host), Some(device)) = (self.device.memory(), &storage.host, &storage.device) else {
            unreachable!("a copy is stale only beside another");
        };
        let to_device = storage.stale != Stale::Host;
        self.timed_transfer(base.bytes, to_device, || {
            if to_device {
                // SAFETY: the buffer holds the base's bytes, and the lock keeps everyone else from them.
                memory.write(device, 0, unsafe { std::slice::from_raw_parts(host.host_ptr(), base.bytes) })
            } else {
                // SAFETY: as above.
                memory.read(device, 0, unsafe { std::slice::from_raw_parts_mut(host.host_ptr(), base.bytes) })
            }
        })?;
        // Foreign code that may write the device's copy can outdate the host's at any time.
        storage.stale = if Exposure::of(base).is_written_on_device() { Stale::Host } else { Stale::Neither };
        Ok(())
    }

    /// The buffer that [`Runtime::make_resident`] provided.
    #[inline]
    pub(super) fn buffer<'a>(&self, storage: &'a Storage, side: Side) -> &'a Buffer {
        let buffer = if self.memory(side).is_some() { storage.device.as_deref() } else { storage.host.as_ref() };
        buffer.expect("the base was made resident")
    }

    /// Notes that `side` has used the base. The copy that foreign code can see stays the one that counts.
    #[inline]
    pub(super) fn settle(&self, state: &mut State, base: &Base, side: Side, written: bool) -> Result<()> {
        let on_device = self.memory(side).is_some();
        if written {
            base.storage_mut(&mut state.key).stale = if on_device { Stale::Host } else { Stale::Device };
        }
        if on_device {
            base.storage_mut(&mut state.key).element_transfers = 0;
        }
        if self.host.is_some() && base.is_exposed() { self.settle_exposed(state, base, on_device) } else { Ok(()) }
    }

    fn settle_exposed(&self, state: &mut State, base: &Base, on_device: bool) -> Result<()> {
        if let Some(memory) = self.memory(Side::Device).filter(|_| Exposure::of(base).is_on_device()) {
            self.make_resident(state, base, Side::Device, false)?;
            memory.sync()?;
        } else if on_device {
            self.make_resident(state, base, Side::Host, false)?;
            base.storage_mut(&mut state.key).stale = Stale::Device;
        }
        Ok(())
    }
}
