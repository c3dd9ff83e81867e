//! CUDA's memory in several processes.
//!
//! CUDA forbids freeing memory that another process has mapped, and does not tell whether one has. So its handle
//! travels in a small segment, on which each borrower holds a shared lock. The system drops the lock of one that dies.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use ndfuse_codegen::Process;
use ndfuse_core::{Error, Recorder, Result, Runtime, View};
use ndfuse_sharing::segment::{self, Segment, stale};

use super::Cuda;
use super::processes::Region;

const IS_OFFERED: [u8; 8] = *b"ndfuse\x00\x01";

/// The contents of the segment.
#[repr(C)]
struct Offer {
    mark: [u8; 8],
    handle: [u8; 64],
    /// Where the memory lies in the allocation that the handle names.
    offset: usize,
    bytes: usize,
}

/// Memory that has been offered. It is freed once this is dropped and the last borrower has gone.
struct Offered {
    memory: Option<Box<dyn Any + Send + Sync>>,
    segment: Arc<Segment>,
    owner: Process,
}

impl Drop for Offered {
    fn drop(&mut self) {
        // A forked child has its parent's lock, and must not withdraw the offer.
        if self.owner != Process::current() {
            return;
        }
        let (memory, segment) = (std::mem::ManuallyDrop::new(self.memory.take()), self.segment.clone());
        let withdraw = move || {
            if segment.file().lock().is_ok() {
                // SAFETY: the segment holds an offer, which nobody reads without a lock.
                unsafe { (*segment.start().cast::<Offer>()).mark = [0; 8] };
                _ = segment.file().unlock();
                drop(std::mem::ManuallyDrop::into_inner(memory));
            }
        };
        if self.segment.file().try_lock().is_ok() {
            withdraw();
        } else {
            // Without a thread the memory is never freed, which is safe.
            _ = std::thread::Builder::new().name("ndfuse-lender".into()).spawn(withdraw);
        }
    }
}

fn gpu(runtime: &Runtime) -> &Cuda {
    runtime.backend_as().expect("the caller has checked the device")
}

/// Makes a region of the view's base.
pub(super) fn share(on: Recorder<'_>, view: &View) -> Result<()> {
    let (gpu, made) = (gpu(view.runtime()), OnceLock::new());
    let offer = |start: usize, bytes: usize| {
        let (handle, allocation) = gpu.shared_driver()?.share(start)?;
        let segment = Arc::new(segment::create(size_of::<Offer>())?);
        let offer = Offer { mark: IS_OFFERED, handle, offset: start - allocation.start, bytes };
        // SAFETY: the segment is new, and has room for it.
        unsafe { segment.start().cast::<Offer>().write(offer) };
        let region = Region { segment, memory: start..start + bytes, is_on_gpu: true, keeper: OnceLock::new() }.list();
        // SAFETY: this is the base's memory, which the region is about to keep.
        Ok(unsafe { gpu.adopt(start, 0..bytes as isize, 0, Box::new(made.get_or_init(|| region).clone())) }?.memory)
    };
    // SAFETY: the new buffer is the same memory, and holds the region, which holds the result.
    let memory = Some(unsafe { on.hand_over(view, offer) }?);
    let region = made.get().expect("the offer has been made");
    region
        .keeper
        .get_or_init(|| Box::new(Offered { memory, segment: region.segment.clone(), owner: Process::current() }));
    Ok(())
}

/// Maps the memory that a segment offers.
pub(super) fn open(runtime: &Runtime, segment: Segment) -> Result<Arc<Region>> {
    segment.file().lock_shared().map_err(|error| Error::Device(format!("cannot lock shared memory: {error}")))?;
    // SAFETY: the segment has the size of an offer, and any bytes are one.
    let offer = (segment.bytes() == size_of::<Offer>()).then(|| unsafe { segment.start().cast::<Offer>().read() });
    let offer = offer.filter(|offer| offer.mark == IS_OFFERED).ok_or_else(stale)?;
    let (allocation, mapping) = gpu(runtime).shared_driver()?.open_shared(offer.handle)?;
    if offer.offset.saturating_add(offer.bytes) > allocation.len() {
        return Err(stale());
    }
    let (start, segment) = (allocation.start + offer.offset, Arc::new(segment));
    // The lock must outlast the mapping.
    let keeper: Box<dyn Any + Send + Sync> = Box::new((mapping, segment.clone()));
    Ok(Region { segment, memory: start..start + offer.bytes, is_on_gpu: true, keeper: keeper.into() }.list())
}
