//! Arrays that several processes map.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use ndfuse_core::backend::Buffer;
use ndfuse_core::{Error, Layout, Order, Recorder, Result, Runtime, View};
use ndfuse_sharing::segment::{self, Address, Segment};

use super::{Foreign, Space};

/// What another process needs to map an array.
pub struct Handle {
    /// An empty array has none.
    pub address: Option<Address>,
    /// The memory is a GPU's, and the segment only describes it.
    pub is_on_gpu: bool,
    /// The bytes from the start of the memory to the element at index zero.
    pub offset: usize,
    /// As [`Foreign::layout`].
    pub layout: Layout,
    pub writable: bool,
}

/// Shared memory, as this process sees it.
pub(super) struct Region {
    pub segment: Arc<Segment>,
    pub memory: Range<usize>,
    pub is_on_gpu: bool,
    /// What keeps a GPU's memory.
    pub keeper: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// Each is mapped once, so that arrays which overlap have addresses which do.
static REGIONS: Mutex<Vec<Weak<Region>>> = Mutex::new(Vec::new());

impl Region {
    /// Lists the region, unless another thread has just listed the same.
    pub fn list(self) -> Arc<Region> {
        let (new, mut regions) = (Arc::new(self), REGIONS.lock().unwrap_or_else(PoisonError::into_inner));
        regions.retain(|region| region.strong_count() > 0);
        let same =
            regions.iter().filter_map(Weak::upgrade).find(|region| region.is(new.segment.address(), new.is_on_gpu));
        same.unwrap_or_else(|| {
            regions.push(Arc::downgrade(&new));
            new
        })
    }

    fn on_host(segment: Segment) -> Arc<Region> {
        let start = segment.start().expose_provenance();
        let memory = start..start + segment.bytes();
        Region { segment: Arc::new(segment), memory, is_on_gpu: false, keeper: OnceLock::new() }.list()
    }

    fn is(&self, address: Address, is_on_gpu: bool) -> bool {
        self.segment.address().token == address.token && self.is_on_gpu == is_on_gpu
    }

    fn find(is_it: impl Fn(&Region) -> bool) -> Option<Arc<Region>> {
        REGIONS
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .filter_map(Weak::upgrade)
            .find(|region| is_it(region))
    }

    /// Whether every element is inside, if that at index zero is so many bytes from the start.
    fn holds(&self, offset: usize, layout: &Layout) -> bool {
        let span = layout.byte_span();
        offset.checked_add_signed(span.start).is_some() && offset.saturating_add_signed(span.end) <= self.memory.len()
    }
}

/// A handle on the array, whose base moves to shared memory unless it is there already. It can be opened while this
/// process holds the base.
pub fn share(on: Recorder<'_>, view: &View) -> Result<Handle> {
    let is_on_gpu = Space::of(view.runtime()) == Space::Cuda && !view.is_shared_on_host();
    let layout = Layout { offset: 0, ..view.layout().clone() };
    let handle = Handle { address: None, is_on_gpu, offset: 0, layout, writable: view.is_writable() };
    if view.size() == 0 {
        return Ok(handle);
    }
    let locate = || {
        let loan = if is_on_gpu { on.lend(view, false) } else { on.lend_on_host(view, false) }?;
        let (origin, _) = super::locate(&loan);
        let offset = |region: &Region| origin.wrapping_sub(region.memory.start);
        let region =
            Region::find(|region| region.is_on_gpu == is_on_gpu && region.holds(offset(region), &handle.layout));
        Ok::<_, Error>(region.map(|region| (region.segment.address(), offset(&region))))
    };
    if locate()?.is_none() {
        match is_on_gpu {
            #[cfg(feature = "cuda")]
            true => super::between_gpus::share(on, view)?,
            _ => on.move_to_shared(view, |bytes| {
                let region = Region::on_host(segment::create(bytes)?);
                // SAFETY: the region keeps these bytes mapped, at the start of a page.
                Ok(unsafe { Buffer::kept_by(region.segment.start(), bytes, Box::new(region)) })
            })?,
        }
    }
    let (address, offset) = locate()?.expect("the base has moved to a region");
    Ok(Handle { address: Some(address), offset, ..handle })
}

/// The array that a handle names, on a runtime, which must be CUDA's if the memory is a GPU's. `on` is that runtime's.
pub fn open(runtime: &Runtime, on: Recorder<'_>, handle: Handle) -> Result<View> {
    let Handle { address, is_on_gpu, offset, layout, writable } = handle;
    let forged = || Error::Value("this handle does not fit the memory that it names".into());
    if layout.size() == 0 {
        return on.empty(layout.dtype, &layout.shape, Order::C);
    }
    let address = address.filter(|_| !is_on_gpu || Space::of(runtime) == Space::Cuda).ok_or_else(forged)?;
    let region = match Region::find(|region| region.is(address, is_on_gpu)) {
        Some(region) => region,
        #[cfg(feature = "cuda")]
        None if is_on_gpu => super::between_gpus::open(runtime, segment::open(address)?)?,
        None => Region::on_host(segment::open(address)?),
    };
    if !region.holds(offset, &layout) {
        return Err(forged());
    }
    let foreign = Foreign { pointer: region.memory.start, offset, layout, writable, queue: 0 };
    // SAFETY: the elements lie inside the region, which keeps its memory mapped.
    unsafe {
        if is_on_gpu { foreign.wrap(runtime, on, Box::new(region)) } else { foreign.wrap_on_host(on, Box::new(region)) }
    }
}
