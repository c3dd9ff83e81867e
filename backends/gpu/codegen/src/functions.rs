//! The compiled variants: in memory, else on disk, else built.

use std::num::NonZeroUsize;
use std::sync::Arc;

use lru::LruCache;
use ndfuse_core::Result;
use ndfuse_core::backend::pool::making_room;
use ndfuse_core::profile::compiling;

use crate::disk_cache::DiskCache;
use crate::driver::Driver;
use crate::methods::Routine;
use crate::process::Owned;
use crate::render::{render, render_rows};
use crate::variant::{RowStage, Variant};

const MOST_FUNCTIONS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// What a function is rendered from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Kernel(Variant),
    Rows(Vec<RowStage>),
    /// With the size of its work-groups.
    Routine(Routine, usize),
    /// A whole program, made from a user's text.
    Text(Arc<str>),
}

pub(crate) struct Functions<D: Driver> {
    loaded: LruCache<Source, Owned<D::Function>>,
    disk: Option<DiskCache>,
    /// How many have been built from source.
    pub builds: u64,
}

impl<D: Driver> Functions<D> {
    pub fn new(disk: Option<DiskCache>) -> Functions<D> {
        Functions { loaded: LruCache::new(MOST_FUNCTIONS), disk, builds: 0 }
    }

    pub fn get(&mut self, driver: &D, source: &Source) -> Result<&D::Function> {
        let Functions { loaded, disk, builds } = self;
        let function = loaded.try_get_or_insert_ref(source, || {
            let source = match source {
                Source::Kernel(variant) => render(variant, driver.device()),
                Source::Rows(stages) => render_rows(stages, driver.device()),
                Source::Routine(routine, threads) => routine.render(*threads, driver.device()),
                Source::Text(text) => text.to_string(),
            };
            let key = [driver.device().toolchain.as_str(), &source];
            // SAFETY: the entry is whole, and was stored under this toolchain.
            let load = |binary: Vec<u8>| compiling(|| making_room(|| unsafe { driver.load(&binary) }));
            let stored = disk.as_ref().and_then(|disk| disk.load(&key)).map(load);
            if let Some(Ok(function)) = stored {
                return Ok(Owned::new(function));
            }
            *builds += 1;
            let function = compiling(|| making_room(|| driver.build(&source)))?;
            if let Some(disk) = disk {
                disk.store(&key, || driver.binary(&function));
            }
            Ok(Owned::new(function))
        });
        function.map(|function| &**function)
    }
}
