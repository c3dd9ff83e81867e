//! NumPy's arrays and descriptors: reading their fields, and making an array on given memory.

use std::ffi::{c_char, c_int, c_void};

use ndfuse_core::{DType, Dims, Kind, Layout};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

use super::{descriptor, numpy};
use crate::Object;
use crate::boundary::argument;
use crate::object::{Header, has_type, reference_count};

// Places in NumPy's table of functions.
const NEW_FROM_DESCR: usize = 94;
const SET_BASE_OBJECT: usize = 282;
pub(super) const TABLE_ENTRIES_USED: usize = SET_BASE_OBJECT + 1;

type NewFromDescr = unsafe extern "C" fn(
    class: *mut PyObject,
    descriptor: *mut PyObject,
    ndim: c_int,
    shape: *const usize,
    strides: *const isize,
    data: *mut c_void,
    flags: c_int,
    model: *mut PyObject,
) -> *mut PyObject;
type SetBaseObject = unsafe extern "C" fn(array: *mut PyObject, base: *mut PyObject) -> c_int;

const OWNDATA: c_int = 0x4;
const ALIGNED: c_int = 0x100;
const WRITEABLE: c_int = 0x400;
/// On the results of `broadcast_arrays`, which NumPy means to make read-only.
const WARN_ON_WRITE: c_int = 1 << 31;

/// The start of `PyArrayObject_fields`.
#[repr(C)]
struct ArrayFields {
    header: Header,
    data: *mut u8,
    ndim: c_int,
    shape: *const usize,
    strides: *const isize,
    base: *mut PyObject,
    descriptor: *mut PyObject,
    flags: c_int,
    weakrefs: *mut PyObject,
}

/// The start of `PyArray_Descr`.
#[repr(C)]
struct DescriptorFields {
    header: Header,
    scalar_type: *mut PyObject,
    kind: c_char,
    code: c_char,
    byte_order: c_char,
    unused: c_char,
    number: c_int,
    flags: u64,
    size: isize,
    alignment: isize,
    metadata: *mut PyObject,
}

/// The type that a `numpy.dtype` is, if it is one of the 14 in native byte order and with no metadata.
pub fn dtype_of_descriptor(object: &Object<'_>) -> Option<DType> {
    // SAFETY: both are live objects, and the second is a type.
    if unsafe { ffi::PyObject_TypeCheck(object.as_ptr(), numpy().dtype.as_ptr().cast()) } == 0 {
        return None;
    }
    // SAFETY: every instance of `numpy.dtype` begins with these fields.
    let fields = unsafe { &*object.as_ptr().cast::<DescriptorFields>() };
    // NumPy's type numbers, which leave out long double and its complex form.
    let kind = match fields.number {
        0 => Kind::Bool,
        1 | 3 | 5 | 7 | 9 => Kind::Signed,
        2 | 4 | 6 | 8 | 10 => Kind::Unsigned,
        11 | 12 | 23 => Kind::Float,
        14 | 15 => Kind::Complex,
        _ => return None,
    };
    let plain = fields.byte_order != b'>' as c_char && fields.metadata.is_null();
    DType::of(kind, fields.size as usize).filter(|_| plain)
}

/// An instance of `numpy.ndarray` itself, not of a subclass.
#[derive(Clone, Copy)]
pub struct NumpyArray<'a, 'py>(&'a Object<'py>);

impl<'a, 'py> NumpyArray<'a, 'py> {
    #[inline]
    pub fn of(object: &'a Object<'py>) -> Option<Self> {
        has_type(object, &numpy().ndarray).then_some(NumpyArray(object))
    }

    pub fn object(self) -> &'a Object<'py> {
        self.0
    }

    fn fields(self) -> &'a ArrayFields {
        // SAFETY: the object is an array, and callers run no Python while they hold its fields.
        unsafe { &*self.0.as_ptr().cast() }
    }

    /// The address of the element at index zero.
    pub fn data(self) -> *mut u8 {
        self.fields().data
    }

    pub fn owns_data(self) -> bool {
        self.fields().flags & OWNDATA != 0
    }

    pub fn is_writable(self) -> bool {
        self.fields().flags & (WRITEABLE | WARN_ON_WRITE) == WRITEABLE
    }

    /// The array that this one is a view of.
    pub fn base(self) -> Option<NumpyArray<'a, 'py>> {
        self.owner().and_then(NumpyArray::of)
    }

    /// What its memory belongs to, if not to itself: an array or any other object.
    pub fn owner(self) -> Option<&'a Object<'py>> {
        let base = &self.fields().base;
        // SAFETY: an array holds a reference to its base for as long as it lives.
        (!base.is_null()).then(|| unsafe { argument(base) })
    }

    /// The last array among it and its bases.
    pub fn root(self) -> NumpyArray<'a, 'py> {
        self.base().map_or(self, NumpyArray::root)
    }

    /// The extent and the stride in bytes of each axis.
    fn axes(self) -> impl Iterator<Item = (usize, isize)> {
        let fields = self.fields();
        // SAFETY: both tables have `ndim` entries.
        (0..fields.ndim as usize).map(|axis| unsafe { (*fields.shape.add(axis), *fields.strides.add(axis)) })
    }

    pub fn size(self) -> usize {
        self.axes().map(|(extent, _)| extent).product()
    }

    /// The bytes from its lowest element to the end of its highest, whatever its type.
    pub fn addresses(self) -> std::ops::Range<usize> {
        let (start, reaches) =
            (self.data().addr(), || self.axes().map(|(extent, stride)| (extent as isize - 1) * stride));
        if self.size() == 0 {
            return start..start;
        }
        // SAFETY: an array holds a reference to its descriptor.
        let size = unsafe { (*self.fields().descriptor.cast::<DescriptorFields>()).size };
        let (low, high) =
            (reaches().map(|reach| reach.min(0)).sum(), reaches().map(|reach| reach.max(0)).sum::<isize>());
        start.wrapping_add_signed(low)..start.wrapping_add_signed(high + size)
    }

    /// Whether it has exactly this many references, and no weak ones.
    pub fn has_references(self, count: usize) -> bool {
        reference_count(self.0) == count as isize && self.fields().weakrefs.is_null()
    }

    /// Whether this many references are the only ways to its memory.
    pub fn is_unshared(self, references: usize) -> bool {
        self.has_references(references) && (self.owns_data() || self.base().is_some_and(|base| base.is_unshared(1)))
    }

    /// Its layout with an offset of zero, if a view can express it.
    pub fn layout(self) -> Option<Layout> {
        let fields = self.fields();
        // SAFETY: an array holds a reference to its descriptor.
        let dtype = dtype_of_descriptor(unsafe { argument(&fields.descriptor) })?;
        let (size, mut layout) = (dtype.size() as isize, Layout::dense(dtype, &[]));
        for (extent, stride) in self.axes() {
            if stride % size != 0 && extent > 1 {
                return None;
            }
            layout.shape.push(extent);
            layout.strides.push(stride / size);
        }
        // NumPy lets overlapping elements be written, and a view does not.
        (fields.flags & ALIGNED != 0 && (!self.is_writable() || layout.is_injective())).then_some(layout)
    }
}

/// A NumPy array whose element at index zero is at `origin`.
///
/// # Safety
/// Every element must stay valid, and writable if `writable`, while `keeper` lives.
pub unsafe fn array_on<'py>(
    origin: *mut u8,
    layout: &Layout,
    writable: bool,
    keeper: Object<'py>,
) -> PyResult<Object<'py>> {
    let (py, numpy) = (keeper.py(), numpy());
    let strides: Dims<isize> = layout.strides.iter().map(|stride| stride * layout.dtype.size() as isize).collect();
    // SAFETY: the table holds these functions at these places. Each takes over the reference that `into_ptr` gives it.
    unsafe {
        let made = std::mem::transmute::<usize, NewFromDescr>(numpy.table[NEW_FROM_DESCR])(
            numpy.ndarray.as_ptr(),
            descriptor(py, layout.dtype).clone().into_ptr(),
            layout.ndim() as c_int,
            layout.shape.as_ptr(),
            strides.as_ptr(),
            origin.cast(),
            if writable { WRITEABLE } else { 0 },
            std::ptr::null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, made)?;
        let set_base = std::mem::transmute::<usize, SetBaseObject>(numpy.table[SET_BASE_OBJECT]);
        if set_base(array.as_ptr(), keeper.into_ptr()) < 0 { Err(PyErr::fetch(py)) } else { Ok(array) }
    }
}
