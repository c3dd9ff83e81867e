//! Launches of programs that were made from users' source.

use std::sync::Arc;

use ndfuse_core::backend::pool::making_room;
use ndfuse_core::backend::{Arg, Backend};
use ndfuse_core::{Error, Result};

use super::Gpu;
use crate::driver::{Device, Driver};
use crate::functions::Source;
use crate::launch::Launcher;
use crate::tuning::Tuning;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    OpenCl,
    Cuda,
}

/// How many work-groups a launch has along each of three axes, and how many threads each has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchSize {
    pub groups: [usize; 3],
    pub threads: [usize; 3],
    /// CUDA's dynamic shared memory.
    pub shared_bytes: usize,
}

impl LaunchSize {
    pub fn linear(groups: usize, threads: usize) -> LaunchSize {
        LaunchSize { groups: [groups, 1, 1], threads: [threads, 1, 1], shared_bytes: 0 }
    }
}

/// A driver that runs users' source.
pub trait CustomDriver: Driver {
    const LANGUAGE: Language;

    /// As [`Driver::launch`], with any size.
    ///
    /// # Safety
    /// As for [`Driver::launch`].
    unsafe fn launch_sized(
        &self,
        function: &Self::Function,
        size: LaunchSize,
        arrays: &[&Self::Memory],
        words: &[u8],
    ) -> Result<()>;
}

/// A backend that compiles C, whatever its driver.
pub trait CustomBackend: Backend {
    fn language(&self) -> Language;

    fn limits(&self) -> (&Device, &Tuning);

    /// Makes a program ready, and says whether that took a compilation. An error has the compiler's log.
    fn prepare(&self, program: &Arc<str>) -> Result<bool>;

    /// Queues a program's kernel, whose parameters are the start of each array's memory and then the `words`.
    ///
    /// # Safety
    /// As for [`Driver::launch`].
    unsafe fn launch_program(
        &self,
        program: &Arc<str>,
        size: LaunchSize,
        arrays: &[Arg<'_>],
        words: &[u8],
    ) -> Result<()>;
}

impl<D: CustomDriver> CustomBackend for Gpu<D> {
    fn language(&self) -> Language {
        D::LANGUAGE
    }

    fn limits(&self) -> (&Device, &Tuning) {
        (self.device(), &self.tuning)
    }

    fn prepare(&self, program: &Arc<str>) -> Result<bool> {
        let (driver, functions) = (self.driver.get()?, &mut self.state().functions);
        let before = functions.builds;
        let outcome = functions.get(driver, &Source::Text(program.clone())).map(drop);
        // The caller counts this one, so the next report must not.
        let was_built = std::mem::replace(&mut functions.builds, before) > before;
        outcome.map(|()| was_built)
    }

    unsafe fn launch_program(
        &self,
        program: &Arc<str>,
        size: LaunchSize,
        arrays: &[Arg<'_>],
        words: &[u8],
    ) -> Result<()> {
        if size.groups.iter().any(|&groups| i32::try_from(groups).is_err()) {
            return Err(Error::Value(format!("{:?} work-groups are too many for one launch", size.groups)));
        }
        let memories = arrays.iter().map(|array| self.memory_of(array.buffer, 0)).collect::<Result<Vec<_>>>()?;
        let work = |launcher: &mut Launcher<'_, D>| {
            let function = launcher.state.functions.get(launcher.driver, &Source::Text(program.clone()))?;
            // SAFETY: the caller's promises are passed on.
            making_room(|| unsafe { launcher.driver.launch_sized(function, size, &memories, words) })?;
            launcher.count_pending()
        };
        // SAFETY: the launcher is given no layouts.
        unsafe { self.with_launcher(work) }
    }
}

impl Tuning {
    /// The size of a work-group.
    pub fn threads(&self) -> usize {
        self.threads
    }
}
