//! The caller's pointers. Only a foreign call can make these types, and the header makes the caller answer for each
//! that is aligned and not null: it points to what its type says, as many as the count beside it, during the call.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

use ndfuse_core::Dims;
use ndfuse_core::array::MAX_AXES;

use crate::failure::{Failure, Result};
use crate::handles::{Handle, Object};

#[inline(always)]
fn check<T>(pointer: *const T, name: &str) -> Result {
    if !pointer.is_null() && pointer.is_aligned() {
        return Ok(());
    }
    Err(Failure::value(format!("`{name}` is {}", if pointer.is_null() { "NULL" } else { "not aligned" })))
}

/// Where a function stores a value.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// Stores what `make` gives. The pointer is checked first, so that a refused call has done nothing.
    #[inline(always)]
    pub fn store(self, name: &str, make: impl FnOnce() -> Result<T>) -> Result {
        check(self.0, name)?;
        let value = make()?;
        // SAFETY: the pointer has been checked, and the caller answers for the rest.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

impl<T: Object> Out<Handle<T>> {
    /// Stores a new handle on what `make` gives.
    #[inline(always)]
    pub fn create<Made: Into<T>>(self, make: impl FnOnce() -> Result<Made>) -> Result {
        self.store("result", || {
            let object = make()?.into();
            T::table().insert(object)
        })
    }
}

/// A struct to fill, which starts with its size as the caller knows it. None has grown yet; once one does, only as
/// much as the caller knows may be written.
#[repr(transparent)]
pub struct Growing<T>(*mut T);

impl<T> Growing<T> {
    pub fn store(self, name: &str, make: impl FnOnce() -> Result<T>) -> Result {
        check(self.0, name)?;
        // SAFETY: the pointer has been checked, and every version of the struct starts with this field.
        let (given, needed) = (unsafe { self.0.cast::<usize>().read() }, size_of::<T>());
        if given < needed {
            return Err(Failure::value(format!("`{name}->struct_size` is {given}, but must be at least {needed}")));
        }
        Out(self.0).store(name, make)
    }
}

/// The start of a list.
#[repr(transparent)]
pub struct List<T>(*const T);

impl<T> List<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// `count` must be the one that came with the list, which may be as long as an array has axes.
    #[inline(always)]
    pub fn items(&self, name: &str, count: i32) -> Result<&[T]> {
        self.up_to(MAX_AXES, name, count)
    }

    /// As [`List::items`], with another limit.
    #[inline(always)]
    pub fn up_to(&self, most: usize, name: &str, count: i32) -> Result<&[T]> {
        match usize::try_from(count) {
            Ok(0) => Ok(&[]),
            Ok(count) if count <= most => {
                check(self.0, name)?;
                // SAFETY: the pointer has been checked, and the caller answers for the rest.
                Ok(unsafe { std::slice::from_raw_parts(self.0, count) })
            }
            _ => Err(Failure::value(format!("the length of `{name}` must be from 0 to {most}, not {count}"))),
        }
    }

    pub fn signed(&self, name: &str, count: i32) -> Result<Dims<isize>>
    where
        T: Copy + Into<i64>,
    {
        Ok(self.items(name, count)?.iter().map(|&item| item.into() as isize).collect())
    }
}

impl List<i64> {
    pub fn shape(&self, ndim: i32) -> Result<Dims<usize>> {
        self.lengths("shape", ndim)
    }

    pub fn lengths(&self, name: &str, count: i32) -> Result<Dims<usize>> {
        self.items(name, count)?.iter().map(|&extent| length(extent)).collect()
    }
}

pub fn length(given: i64) -> Result<usize> {
    usize::try_from(given).map_err(|_| Failure::value(format!("a length cannot be negative, as {given} is")))
}

/// A string, or null.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Option<Cow<'_, str>> {
        // SAFETY: the pointer is not null, and the caller answers for the rest.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_string_lossy())
    }
}
