//! What a GPU programming interface has to provide.

use std::ffi::CStr;

use ndfuse_core::{DType, Result};

/// The name of the one kernel in every source.
pub const ENTRY_POINT: &CStr = c"run";

/// What the backend needs to know of a device.
#[derive(Clone, Debug)]
pub struct Device {
    /// The device string, such as `cuda0`.
    pub name: String,
    /// What its maker calls it.
    pub product: String,
    /// Everything but the source that a binary depends on: device, driver, compiler, options and dialect.
    pub toolchain: String,
    /// Its work-groups are threads of the host's processor.
    pub is_processor: bool,
    pub most_threads: usize,
    pub most_parameter_bytes: usize,
    /// Float32 division and square root are correctly rounded.
    pub divides_exactly: bool,
    pub has_wide_atomics: bool,
    /// After a fence, a group sees what another of the same launch has written, and one that has started keeps running
    /// while another waits for it. CUDA has this, and OpenCL 1.2 does not promise it.
    pub groups_cooperate: bool,
}

/// One device, with one queue on which everything happens in order. Calls may come from any thread.
pub trait Driver: Send + Sync + 'static {
    /// Device memory, aligned to at least 16 bytes. It may be dropped while launches that use it are pending.
    type Memory: Send + Sync + 'static;
    /// A kernel that is ready to launch. It too may be dropped while its launches are pending.
    type Function: Send + 'static;

    fn device(&self) -> &Device;

    /// Fails with `Error::Memory` if the device has no room.
    fn alloc(&self, bytes: usize) -> Result<Self::Memory>;

    /// What the programming interface itself calls the memory: its address or its handle.
    fn raw(&self, _: &Self::Memory) -> usize {
        0
    }

    /// # Safety
    /// The range lies inside the memory.
    unsafe fn write(&self, memory: &Self::Memory, offset: usize, bytes: &[u8]) -> Result<()>;

    /// # Safety
    /// The range lies inside the memory.
    unsafe fn read(&self, memory: &Self::Memory, offset: usize, bytes: &mut [u8]) -> Result<()>;

    /// Starts the launches that it has held back, as any other call would. It is told so at the end of each batch.
    fn submit(&self) {}

    /// How many launches may be pending, if the driver does not limit that itself.
    fn most_pending(&self) -> Option<usize> {
        None
    }

    /// Waits for everything in the queue.
    fn sync(&self) -> Result<()>;

    /// Compiles a rendered kernel, after the driver's [`dialect`](crate::dialect).
    fn build(&self, source: &str) -> Result<Self::Function>;

    /// What [`Driver::load`] can make the same function from.
    fn binary(&self, function: &Self::Function) -> Option<Vec<u8>>;

    /// # Safety
    /// The binary came from [`Driver::binary`] on a device with the same [`Device::toolchain`].
    unsafe fn load(&self, binary: &[u8]) -> Result<Self::Function>;

    /// Queues `groups` work-groups of `threads`. The kernel's parameters are the `arrays` and then, unless `words` is
    /// empty, one struct with those bytes.
    ///
    /// # Safety
    /// Those are the kernel's parameters and its work-group size, and with them it stays inside the arrays.
    unsafe fn launch(
        &self,
        function: &Self::Function,
        groups: usize,
        threads: usize,
        arrays: &[&Self::Memory],
        words: &[u8],
    ) -> Result<()>;

    /// Queues a product in the vendor's library. It is false if there is none, or if it does not take this one.
    ///
    /// # Safety
    /// Every matrix lies inside its memory, and the result overlaps neither factor.
    unsafe fn gemm(&self, product: &Gemm<'_, Self::Memory>) -> Result<bool>;

    /// The bytes of scratch memory that the vendor's library needs for a call, if there is one that takes it.
    fn workspace(&self, _: &Call<'_, Self::Memory>) -> Option<usize> {
        None
    }

    /// Queues a call in the vendor's library. It is false if that refuses, which may leave anything in what it writes.
    ///
    /// # Safety
    /// The call's arrays lie inside their memories and do not overlap, and the workspace is as large as was asked for.
    unsafe fn call(&self, _: &Call<'_, Self::Memory>, _workspace: &Self::Memory) -> Result<bool> {
        Ok(false)
    }
}

/// Memory from some byte on.
pub struct Region<'a, M> {
    pub memory: &'a M,
    pub start: usize,
}

impl<M> Clone for Region<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Region<'_, M> {}

/// Work for a vendor's library. A matrix is dense, in column-major order, and is overwritten. A `failure` is an int32
/// that becomes 0 unless the factorisation breaks down.
pub enum Call<'a, M> {
    /// The unscaled Fourier transforms of `count` dense complex signals, which stay as they are.
    Transform { dtype: DType, length: usize, count: usize, inverse: bool, from: Region<'a, M>, to: Region<'a, M> },
    /// The right-hand `sides` become the solutions. There is room for `side` int32 `pivots`, and for one `spare`.
    Solve {
        dtype: DType,
        side: usize,
        columns: usize,
        matrix: Region<'a, M>,
        sides: Region<'a, M>,
        pivots: Region<'a, M>,
        failure: Region<'a, M>,
        spare: Region<'a, M>,
    },
    /// The lower triangle becomes its factor.
    Cholesky { dtype: DType, side: usize, matrix: Region<'a, M>, failure: Region<'a, M> },
}

/// `out = left @ right` for each of `count` matrices of float32, float64, complex64 or complex128.
pub struct Gemm<'a, M> {
    pub dtype: DType,
    pub count: usize,
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
    pub left: Matrices<'a, M>,
    pub right: Matrices<'a, M>,
    /// It is never transposed.
    pub out: Matrices<'a, M>,
}

/// A stack of matrices as BLAS describes them, in row-major order. Distances are in elements.
pub struct Matrices<'a, M> {
    pub memory: &'a M,
    pub offset: usize,
    /// The elements of a column lie together, not those of a row.
    pub transposed: bool,
    /// From one row to the next, or from one column to the next if transposed.
    pub pitch: usize,
    /// From one matrix to the next.
    pub stride: usize,
}
