//! A GPU driver that keeps the source it is given, and does nothing else.

use std::sync::Arc;

use ndfuse_codegen::{Device, Driver, Gemm, Gpu, Options};
use ndfuse_core::Result;
use ndfuse_core::backend::Backend;

use super::journal::Journal;

struct SourceCollector {
    device: Device,
    journal: Arc<Journal>,
}

/// A backend that writes the source that this device would be given.
pub(crate) fn collector(device: Device, journal: &Arc<Journal>) -> Box<dyn Backend> {
    Box::new(Gpu::new(SourceCollector { device, journal: journal.clone() }, Options::default()))
}

impl Driver for SourceCollector {
    type Memory = ();
    type Function = Arc<str>;

    fn device(&self) -> &Device {
        &self.device
    }

    fn alloc(&self, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn write(&self, (): &(), _: usize, _: &[u8]) -> Result<()> {
        Ok(())
    }

    unsafe fn read(&self, (): &(), _: usize, bytes: &mut [u8]) -> Result<()> {
        bytes.fill(0);
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }

    fn build(&self, source: &str) -> Result<Arc<str>> {
        Ok(source.into())
    }

    fn binary(&self, _: &Arc<str>) -> Option<Vec<u8>> {
        None
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Arc<str>> {
        self.build(&String::from_utf8_lossy(binary))
    }

    unsafe fn launch(&self, source: &Arc<str>, _: usize, _: usize, _: &[&()], _: &[u8]) -> Result<()> {
        self.journal.note_source(source);
        Ok(())
    }

    unsafe fn gemm(&self, _: &Gemm<'_, ()>) -> Result<bool> {
        Ok(false)
    }
}
