//! A driver that tests can look into.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndfuse_codegen::{Device, Driver, Gemm};
use ndfuse_core::Result;
use ndfuse_opencl::OpenCl;

/// An OpenCL device that may claim less than it can do, and shows what goes through it.
pub struct Watched {
    pub inner: OpenCl,
    pub device: Device,
    pub on_source: Box<dyn Fn(&str) + Send + Sync>,
    pub library_products: Arc<AtomicUsize>,
    pub allocations: Arc<AtomicUsize>,
    /// Without this, kernels are only shown, and results mean nothing.
    pub runs: bool,
}

impl Watched {
    pub fn new() -> Watched {
        let inner = OpenCl::open(0, 0).unwrap();
        let device = inner.device().clone();
        let (library_products, allocations) = Default::default();
        Watched { device, inner, on_source: Box::new(|_| {}), library_products, allocations, runs: true }
    }
}

type Memory = <OpenCl as Driver>::Memory;
type Function = Option<<OpenCl as Driver>::Function>;

impl Driver for Watched {
    type Memory = Memory;
    type Function = Function;

    fn device(&self) -> &Device {
        &self.device
    }

    fn alloc(&self, bytes: usize) -> Result<Memory> {
        self.allocations.fetch_add(1, Relaxed);
        self.inner.alloc(bytes)
    }

    unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.inner.write(memory, offset, bytes) }
    }

    unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.inner.read(memory, offset, bytes) }
    }

    fn most_pending(&self) -> Option<usize> {
        self.inner.most_pending()
    }

    fn sync(&self) -> Result<()> {
        self.inner.sync()
    }

    fn build(&self, source: &str) -> Result<Function> {
        (self.on_source)(source);
        self.runs.then(|| self.inner.build(source)).transpose()
    }

    fn binary(&self, function: &Function) -> Option<Vec<u8>> {
        self.inner.binary(function.as_ref()?)
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Function> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.inner.load(binary) }.map(Some)
    }

    unsafe fn launch(
        &self,
        function: &Function,
        groups: usize,
        threads: usize,
        arrays: &[&Memory],
        words: &[u8],
    ) -> Result<()> {
        let Some(function) = function else { return Ok(()) };
        // SAFETY: the caller's promises are passed on.
        unsafe { self.inner.launch(function, groups, threads, arrays, words) }
    }

    unsafe fn gemm(&self, product: &Gemm<'_, Memory>) -> Result<bool> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.inner.gemm(product) }.inspect(|&done| _ = self.library_products.fetch_add(done.into(), Relaxed))
    }
}
