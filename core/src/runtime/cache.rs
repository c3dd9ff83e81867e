//! Compiled kernels, by their whole structure.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::payoff::Payoff;
use super::profile::compiling;
use super::replay::Schedules;
use crate::backend::{Compiler, Program};
use crate::error::Result;
use crate::kernel::Kernel;

const KERNELS_IN_A_GENERATION: usize = 1024;

/// What a runtime keeps only for speed.
#[derive(Default)]
pub(super) struct Caches {
    /// By [`Side`](super::Side).
    pub kernels: [KernelCache; 2],
    /// A flush borrows them.
    pub schedules: Option<Box<Schedules>>,
    pub payoff: Payoff,
    /// The latest keys that a device has found to lie inside an axis, each with its extent.
    pub checked_keys: Vec<(crate::array::Stamp, usize)>,
}

/// A kernel that goes unused for a whole generation is dropped, which bounds the cache.
#[derive(Default)]
pub(super) struct KernelCache {
    recent: FxHashMap<Kernel, Arc<Program>>,
    older: FxHashMap<Kernel, Arc<Program>>,
}

impl KernelCache {
    /// The kernel's program, counting it in `compilations` if it is new.
    pub fn get(&mut self, kernel: &Kernel, compiler: &dyn Compiler, compilations: &mut u64) -> Result<Arc<Program>> {
        if let Some(program) = self.recent.get(kernel) {
            return Ok(program.clone());
        }
        let program = match self.older.remove(kernel) {
            Some(program) => program,
            None => {
                *compilations += 1;
                crate::log!(DEBUG, "compiling a kernel of {} nodes", kernel.nodes.len());
                Arc::from(compiling(|| compiler.compile(kernel))?)
            }
        };
        if self.recent.len() == KERNELS_IN_A_GENERATION {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(kernel.clone(), program.clone());
        Ok(program)
    }
}
