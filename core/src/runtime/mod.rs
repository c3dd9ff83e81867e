//! A device's runtime: one queue and one lock, and the running of what the planner decides.

mod access;
mod adopt;
mod borrowed;
mod buffers;
mod cache;
mod execute;
mod feed;
mod held;
mod launch;
mod library;
mod loan;
mod missed;
mod observe;
mod payoff;
mod preview;
pub mod profile;
mod queue;
mod record;
mod replay;
mod residence;
mod stop;
mod upkeep;

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, Weak};

pub use access::Export;
#[doc(hidden)]
pub use held::{HeldMemory, Hold};
pub use loan::Loan;
pub use observe::{Observer, Stats};
pub use preview::{Audience, Previewed};
pub(crate) use residence::out_of_memory;
pub use stop::Stop;

use crate::array::{Base, Key};
use crate::backend::Backend;
use crate::backend::pool::Pool;
use cache::Caches;
use profile::Profiler;
use queue::Queue;

/// Operations on fewer elements than this run at once: planning would cost more than it saves.
pub const DEFAULT_EAGER_BELOW: usize = 4000;

/// Up to this many times that size, the operations of a line that gains nothing by waiting run at once too.
const EAGER_LINE_FACTOR: usize = 32;

/// The system's allocator reuses smaller blocks well by itself.
const POOL_HOST_BUFFERS_FROM: usize = 32 << 10;

/// Records and runs the operations on one device's arrays. It lives as long as the process.
pub struct Runtime {
    device: Box<dyn Backend>,
    /// Runs small operations, and those that the device does not support, on host memory.
    host: Option<Box<dyn Backend>>,
    fuses: bool,
    eager_below: AtomicUsize,
    /// Every operation is planned alone, as soon as it is recorded.
    fusion_is_off: AtomicBool,
    /// A copy of [`payoff::Payoff::has_eager_lines`], to be read without the lock.
    has_eager_lines: AtomicBool,
    /// The queue may have work on held memory. It changes under the lock.
    has_held_work: AtomicBool,
    /// How many instructions have been queued. It changes under the lock.
    pub(crate) queued: AtomicU64,
    observer: OnceLock<Box<dyn Observer>>,
    profiler: Profiler,
    pub(crate) host_pool: Pool,
    pub(crate) device_pool: std::sync::Arc<Pool>,
    state: Mutex<State>,
}

/// What the lock guards.
struct State {
    key: Key,
    queue: Queue,
    caches: Caches,
    stats: Stats,
    /// The bases whose failure is only a missed update.
    missed: Vec<Weak<Base>>,
}

/// Which of a runtime's backends does a piece of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Device,
    Host,
}

impl Runtime {
    /// A runtime on a backend that works on host memory and supports everything.
    pub fn new(device: Box<dyn Backend>) -> &'static Runtime {
        assert!(device.memory().is_none(), "a backend with memory of its own needs `Runtime::with_host`");
        Runtime::start(device, None)
    }

    /// A runtime on any backend, helped by one that [`Runtime::new`] would take.
    pub fn with_host(device: Box<dyn Backend>, host: Box<dyn Backend>) -> &'static Runtime {
        assert!(host.memory().is_none(), "the host's backend must work on host memory");
        assert!(device.compiler().is_none() || host.compiler().is_some(), "the host's backend must run kernels too");
        Runtime::start(device, Some(host))
    }

    fn start(device: Box<dyn Backend>, host: Option<Box<dyn Backend>>) -> &'static Runtime {
        // SAFETY: this is the runtime's only key, and it goes under the lock.
        let key = unsafe { Key::new() };
        let (queue, caches, stats) = Default::default();
        let state = State { key, queue, caches, stats, missed: Vec::new() };
        let is_pooled = device.memory().is_none_or(|memory| memory.is_pooled());
        let shared_pool = device.memory().and_then(|memory| memory.pool());
        Box::leak(Box::new(Runtime {
            fuses: device.compiler().is_some(),
            device,
            host,
            eager_below: AtomicUsize::new(DEFAULT_EAGER_BELOW),
            fusion_is_off: AtomicBool::new(false),
            has_eager_lines: AtomicBool::new(false),
            has_held_work: AtomicBool::new(false),
            queued: AtomicU64::new(0),
            observer: OnceLock::new(),
            profiler: Profiler::default(),
            host_pool: Pool::new(POOL_HOST_BUFFERS_FROM),
            device_pool: shared_pool.unwrap_or_else(|| Pool::new(if is_pooled { 0 } else { usize::MAX }).into()),
            state: Mutex::new(state),
        }))
    }

    /// The device string.
    pub fn device(&self) -> &str {
        self.device.name()
    }

    /// The device's backend, for a backend that runs inside another.
    pub fn device_backend(&self) -> &dyn Backend {
        &*self.device
    }

    /// The device's backend, if it has this type.
    pub fn backend_as<T: Backend>(&self) -> Option<&T> {
        (&*self.device as &dyn Any).downcast_ref()
    }

    /// With fusion off, each operation is a kernel of its own and has run when its call returns.
    pub fn set_fusion(&self, is_on: bool) {
        self.fusion_is_off.store(!is_on, Relaxed);
    }

    /// The size from which operations are queued.
    pub fn eager_below(&self) -> usize {
        self.eager_below.load(Relaxed)
    }

    /// Sets the size from which operations are queued. At 0 all are.
    pub fn set_eager_below(&self, elements: usize) {
        self.eager_below.store(elements, Relaxed);
        self.lock().caches.payoff = Default::default();
    }

    /// The largest array worth trying to allocate, in bytes.
    pub(crate) fn capacity(&self) -> usize {
        if self.device.memory().is_some() { usize::MAX } else { ndfuse_os::physical_memory() }
    }

    pub(crate) fn is_foreign(&self, base: &Base) -> bool {
        base.storage(&self.lock().key).host.as_ref().is_some_and(|buffer| buffer.is_foreign())
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn backend(&self, side: Side) -> &dyn Backend {
        match (side, &self.host) {
            (Side::Host, Some(host)) => &**host,
            _ => &*self.device,
        }
    }

    /// The side for work on host memory.
    #[inline]
    fn host_side(&self) -> Side {
        if self.host.is_some() { Side::Host } else { Side::Device }
    }
}
