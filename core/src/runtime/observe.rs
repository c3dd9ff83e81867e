//! Counters, and the hook that sees every instruction and launch.

use std::sync::atomic::Ordering::Relaxed;

use super::Runtime;
use crate::array::View;
use crate::bytecode::{Instruction, Origin};
use crate::plan::Ending;

/// What a runtime has done since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Launches of any kind: fused kernels, library calls and operations that ran at once.
    pub kernels: u64,
    /// Those of the kernels that were single operations, run at once with no planning.
    pub eager_kernels: u64,
    /// Those of the kernels that ran generated machine code.
    pub machine_code_kernels: u64,
    /// Kernels compiled, and pieces of machine code generated for them.
    pub compilations: u64,
    /// Buffers given to arrays, new or from the pool.
    pub allocations: u64,
    /// Instructions that ran on the host because the device does not support them.
    pub fallbacks: u64,
    /// Copies between the host and the device's own memory.
    pub transfers: u64,
    /// Bytes that arrays hold now.
    pub used_bytes: usize,
    /// The most that they have held.
    pub peak_bytes: usize,
}

/// Sees a runtime's work, for traces, profiles and tests. It must not call the runtime.
pub trait Observer: Send + Sync {
    /// An instruction was recorded, whether it runs at once or later.
    fn recorded(&self, instruction: &Instruction<&View>, origin: &Origin);

    /// A planned kernel ran, which took in nothing further for this reason.
    fn launched(&self, origins: &[Origin], ending: Ending);
}

impl Runtime {
    pub fn stats(&self) -> Stats {
        let pools = [&self.host_pool, &self.device_pool];
        Stats {
            allocations: pools.iter().map(|pool| pool.allocations.load(Relaxed)).sum(),
            used_bytes: pools.iter().map(|pool| pool.used_bytes.load(Relaxed)).sum(),
            peak_bytes: pools.iter().map(|pool| pool.peak_bytes.load(Relaxed)).sum(),
            ..self.lock().stats
        }
    }

    /// Installs the runtime's one observer. It is handed back if there is one already.
    pub fn observe(&self, observer: Box<dyn Observer>) -> Result<(), Box<dyn Observer>> {
        self.observer.set(observer)
    }
}
