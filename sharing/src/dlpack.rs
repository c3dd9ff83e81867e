//! DLPack's tensors, in their versioned form and their legacy one.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut, with_exposed_provenance_mut};

use ndfuse_core::array::MAX_AXES;
use ndfuse_core::{DType, Error, Kind, Layout, Loan, Result};

pub const VERSION: [u32; 2] = [1, 0];

const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;
const CODES: [(Kind, u8); 5] =
    [(Kind::Signed, 0), (Kind::Unsigned, 1), (Kind::Float, 2), (Kind::Complex, 5), (Kind::Bool, 6)];

/// `DLDevice`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Device {
    pub kind: i32,
    pub id: i32,
}

impl Device {
    pub const HOST: Device = Device { kind: 1, id: 0 };
    pub const CUDA: i32 = 2;
    pub const CUDA_PINNED: i32 = 3;
    pub const OPENCL: i32 = 4;
    pub const CUDA_MANAGED: i32 = 13;
}

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: Device,
    ndim: i32,
    element: Element,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Element {
    code: u8,
    bits: u8,
    lanes: u16,
}

#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Legacy)>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Versioned)>,
    flags: u64,
    tensor: Tensor,
}

/// One of our tensors, with all that it points to.
#[repr(C)]
struct Lent<T> {
    managed: T,
    _axes: Vec<i64>,
    _loan: Loan,
}

unsafe extern "C" fn delete<T>(managed: *mut T) {
    // SAFETY: the consumer calls this once, on the start of a box that `lend` made.
    let lent = unsafe { Box::from_raw(managed.cast::<Lent<T>>()) };
    _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(lent)));
}

fn lend<T>(managed: T, axes: Vec<i64>, loan: Loan) -> NonNull<c_void> {
    NonNull::from(Box::leak(Box::new(Lent { managed, _axes: axes, _loan: loan }))).cast()
}

/// A `DLManagedTensorVersioned` or a `DLManagedTensor`, whose deleter is called when this is dropped.
pub struct Managed {
    pointer: NonNull<c_void>,
    is_versioned: bool,
}

// SAFETY: a tensor does not change, and DLPack lets any thread delete it.
unsafe impl Send for Managed {}
// SAFETY: as for `Send`.
unsafe impl Sync for Managed {}

/// Where a tensor's elements lie.
pub struct Description {
    pub device: Device,
    /// An address or a handle, and the bytes from there to the element at index zero.
    pub data: usize,
    pub offset: usize,
    pub layout: Layout,
    pub writable: bool,
}

impl Managed {
    /// A tensor on the loan's memory, which is on `device`. Only the versioned form has flags.
    pub fn lend(loan: Loan, device: Device, is_versioned: bool, is_copy: bool) -> Managed {
        let (view, dtype) = (loan.view(), loan.view().dtype());
        let (data, byte_offset) = match (loan.on_host(), loan.on_device()) {
            _ if view.size() == 0 => (null_mut(), 0),
            (_, Some((handle, offset))) if device.kind == Device::OPENCL => {
                (with_exposed_provenance_mut(handle), offset)
            }
            // Many consumers ignore the offset of an address.
            (_, Some((address, offset))) => (with_exposed_provenance_mut(address + offset), 0),
            (origin, None) => (origin.unwrap_or_default().cast(), 0),
        };
        let (shape, strides) = (view.shape().iter().map(|&extent| extent as i64), view.layout().strides.iter());
        let axes: Vec<i64> = shape.chain(strides.map(|&stride| stride as i64)).collect();
        let code = CODES.iter().find(|(kind, _)| *kind == dtype.kind()).expect("every kind has a code").1;
        let tensor = Tensor {
            data,
            device,
            ndim: view.ndim() as i32,
            element: Element { code, bits: 8 * dtype.size() as u8, lanes: 1 },
            shape: axes.as_ptr(),
            strides: axes[view.ndim()..].as_ptr(),
            byte_offset: byte_offset as u64,
        };
        let flags = if view.is_writable() { 0 } else { READ_ONLY } | if is_copy { IS_COPIED } else { 0 };
        let pointer = if is_versioned {
            lend(Versioned { version: VERSION, context: null_mut(), deleter: Some(delete), flags, tensor }, axes, loan)
        } else {
            lend(Legacy { tensor, context: null_mut(), deleter: Some(delete) }, axes, loan)
        };
        Managed { pointer, is_versioned }
    }

    /// # Safety
    /// It must point to a tensor of that form, which nobody else will delete.
    pub unsafe fn from_raw(pointer: NonNull<c_void>, is_versioned: bool) -> Managed {
        Managed { pointer, is_versioned }
    }

    pub fn as_raw(&self) -> *mut c_void {
        self.pointer.as_ptr()
    }

    pub fn describe(&self) -> Result<Description> {
        let (tensor, flags) = if self.is_versioned {
            // SAFETY: every version starts with its number.
            let [major, minor] = unsafe { self.pointer.cast::<[u32; 2]>().read() };
            if major != VERSION[0] {
                return Err(Error::Value(format!("DLPack {major}.{minor} is not supported, only {}.x", VERSION[0])));
            }
            // SAFETY: this is the struct of that major version.
            let managed = unsafe { self.pointer.cast::<Versioned>().as_ref() };
            (&managed.tensor, managed.flags)
        } else {
            // SAFETY: this is the legacy struct.
            (&unsafe { self.pointer.cast::<Legacy>().as_ref() }.tensor, 0)
        };
        let Element { code, bits, lanes } = tensor.element;
        let kind = CODES.iter().find(|known| known.1 == code && lanes == 1 && bits.is_multiple_of(8));
        let dtype = kind.and_then(|&(kind, _)| DType::of(kind, usize::from(bits / 8))).ok_or_else(|| {
            Error::Value(format!("there is no dtype for DLPack's type code {code} with {bits} bits and {lanes} lanes"))
        })?;
        let ndim = usize::try_from(tensor.ndim).ok().filter(|&ndim| ndim <= MAX_AXES);
        let ndim = ndim.filter(|&ndim| ndim == 0 || !tensor.shape.is_null());
        let ndim = ndim.ok_or_else(|| Error::Value(format!("a DLPack tensor of {} axes has no shape", tensor.ndim)))?;
        // SAFETY: a list that is not null has an entry for each axis.
        let list = |start: *const i64| (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start, ndim) });
        Ok(Description {
            device: tensor.device,
            data: tensor.data.expose_provenance(),
            offset: tensor.byte_offset as usize,
            layout: crate::from_elements(dtype, list(tensor.shape).unwrap_or_default(), list(tensor.strides))?,
            writable: flags & READ_ONLY == 0,
        })
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        let (versioned, legacy) = (self.as_raw().cast::<Versioned>(), self.as_raw().cast::<Legacy>());
        // SAFETY: the tensor is ours to delete, and every version keeps its deleter in this place.
        unsafe {
            if self.is_versioned {
                (*versioned).deleter.inspect(|delete| delete(versioned));
            } else {
                (*legacy).deleter.inspect(|delete| delete(legacy));
            }
        }
    }
}
