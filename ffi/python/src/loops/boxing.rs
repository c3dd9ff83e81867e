//! Words as objects.

use ndfuse_core::{DType, Dims, Input, Layout, Number, Order, Scalar};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyRange, PySlice, PyString, PyTuple};
use smallvec::SmallVec;

use super::routines::half_of;
use super::turns::{Iter, Turns};
use super::types::array_word::{DATA, OWNER, SERIAL, SHAPE, UNNAMED, WHOLE};
use super::types::{ArrayType, Num, Type};
use super::unboxing::pin;
use super::{Owned, object_at, py};
use crate::array::Array;
use crate::boundary::{Native, OrDecline};
use crate::caller::record;
use crate::device;
use crate::numpy::{array_on, make_scalar};

#[inline]
fn number_from(kind: Num, [re, im]: [u64; 2]) -> Native<Owned> {
    Ok(match kind {
        Num::None => py().None().into_bound(py()),
        Num::Bool => PyBool::new(py(), re != 0).to_owned().into_any(),
        Num::Int => PyInt::new(py(), re as i64).into_any(),
        Num::Float => PyFloat::new(py(), f64::from_bits(re)).into_any(),
        Num::Complex => PyComplex::from_doubles(py(), f64::from_bits(re), f64::from_bits(im)).into_any(),
        Num::Numpy(dtype) => make_scalar(py(), scalar_from(dtype, [re, im]))?,
    })
}

fn scalar_from(dtype: DType, [re, im]: [u64; 2]) -> Scalar {
    let element = match dtype {
        DType::C64 => [re & 0xffff_ffff | im << 32, 0],
        DType::F16 => [half_of(f32::from_bits(re as u32).into()), 0],
        _ => [re, im],
    };
    // SAFETY: the words begin with an element of this type, the low bytes first.
    unsafe { Scalar::read(dtype, element.as_ptr().cast()) }
}

/// The kind and the parts of the number that has these words.
#[inline]
fn number_in(ty: &Type, words: &[u64]) -> Option<(Num, [u64; 2])> {
    Some(match (ty, words) {
        (&Type::Number(kind), _) => (kind, [0, 1].map(|at| words.get(at).copied().unwrap_or(0))),
        (Type::Mixed(_), &[tag, whole, re, im]) => {
            let kind = Num::of_tag(tag as u32);
            match kind.dtype().real() {
                DType::F64 => (kind, [re, im]),
                DType::F16 | DType::F32 => (kind, [re, im].map(|part| (f64::from_bits(part) as f32).to_bits().into())),
                _ => (kind, [whole, 0]),
            }
        }
        _ => return None,
    })
}

/// A number as the recorder takes it.
pub fn input_from(ty: &Type, words: &[u64]) -> Option<Input<'static>> {
    let (kind, [re, im]) = number_in(ty, words)?;
    Some(Input::Weak(match kind {
        Num::None => return None,
        Num::Bool => Number::Bool(re != 0),
        Num::Int => Number::Int((re as i64).into()),
        Num::Float => Number::Float(f64::from_bits(re)),
        Num::Complex => Number::Complex(f64::from_bits(re), f64::from_bits(im)),
        Num::Numpy(dtype) => return Some(Input::Scalar(scalar_from(dtype, [re, im]))),
    }))
}

/// Makes objects of values that exist at one time. Those that are one array get one object.
#[derive(Default)]
pub struct Boxer {
    /// By owner and serial number.
    arrays: Vec<((u64, u64), Owned)>,
}

impl Boxer {
    /// Takes the value's words from the front of the list.
    ///
    /// # Safety
    /// They must be true words of this type.
    #[inline]
    pub unsafe fn take(&mut self, ty: &Type, words: &mut &[u64]) -> Native<Owned> {
        if let Type::Number(_) | Type::Mixed(_) = ty {
            let (kind, parts) = number_in(ty, words.split_off(..ty.own_size()).or_decline()?).or_decline()?;
            return number_from(kind, parts);
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { if ty.is_iterator() { Turns::holding(self.iterator(ty, words)?) } else { self.other(ty, words) } }
    }

    unsafe fn other(&mut self, ty: &Type, words: &mut &[u64]) -> Native<Owned> {
        let own = words.split_off(..ty.own_size()).or_decline()?;
        // SAFETY: each address among true words is a live object's.
        unsafe {
            let mut parts = ty.parts().iter().map(|part| self.take(part, words));
            let mut all = || parts.by_ref().collect::<Native<SmallVec<[_; 4]>>>();
            Ok(match ty {
                Type::Constant(constant) => constant.0.clone(),
                Type::Tuple(_) => PyTuple::new(py(), all()?)?.into_any(),
                Type::Display(_) => PyList::new(py(), all()?)?.into_any(),
                Type::Slice(_) => py().get_type::<PySlice>().call1(PyTuple::new(py(), all()?)?)?,
                Type::Range => {
                    PyRange::new_with_step(py(), own[0] as isize, own[1] as isize, own[2] as isize)?.into_any()
                }
                Type::Method(name, _) => all()?[0].getattr(name.0.cast_unchecked::<PyString>())?,
                &Type::Array(array) => self.array(array, own)?,
                Type::Unbound => py().None().into_bound(py()),
                _ => object_at(own[0]),
            })
        }
    }

    unsafe fn iterator(&mut self, ty: &Type, words: &mut &[u64]) -> Native<Iter> {
        let own = words.split_off(..ty.own_size()).or_decline()?;
        // SAFETY: the caller vouches for the words.
        unsafe {
            Ok(match ty {
                &Type::Items { ref of, is_reversed } => {
                    Iter::Items { of: self.take(of, words)?, index: own[0] as i64, is_reversed }
                }
                Type::Enumerate(inner) => Iter::Enumerate(own[0] as i64, Box::new(self.iterator(inner, words)?)),
                Type::Zip(parts) => {
                    Iter::Zip(parts.iter().map(|part| self.iterator(part, words)).collect::<Native<_>>()?)
                }
                _ => Iter::Counter([own[0], own[1], own[2]].map(|word| word as i64)),
            })
        }
    }

    fn remembered(&mut self, key: (u64, u64), make: impl FnOnce(&mut Boxer) -> Native<Owned>) -> Native<Owned> {
        if let Some((_, array)) = self.arrays.iter().find(|(known, _)| *known == key && key.1 != UNNAMED as u64) {
            return Ok(array.clone());
        }
        make(self).inspect(|array| self.arrays.push((key, array.clone())))
    }

    unsafe fn array(&mut self, array: ArrayType, words: &[u64]) -> Native<Owned> {
        let (dtype, size, is_temporary) = (array.dtype, array.dtype.size(), words[OWNER] & 1 == 1);
        let header = std::ptr::with_exposed_provenance::<usize>(words[OWNER] as usize & !1);
        // SAFETY: an owner is an object, or else a header: the number of axes, the extents, and then the dense
        // elements.
        let (owner, elements) = unsafe {
            if is_temporary {
                let (shape, elements) = (std::slice::from_raw_parts(header.add(1), *header), header.add(1 + *header));
                let copy = |_: &mut Boxer| {
                    let view =
                        record(py(), device::current()?, |recorder| Ok(recorder.empty(dtype, shape, Order::C)?))?;
                    let origin = std::ptr::with_exposed_provenance_mut::<u8>(pin(&view)? as usize);
                    std::ptr::copy_nonoverlapping(elements.cast(), origin, view.size() * size);
                    Array::owning(py(), view)
                };
                (self.remembered((words[OWNER], WHOLE as u64), copy)?, Some(elements.addr() as u64))
            } else {
                (object_at(words[OWNER]), None)
            }
        };
        if words[SERIAL] == WHOLE as u64 {
            return Ok(owner);
        }
        self.remembered((words[OWNER], words[SERIAL]), |_| {
            let shape: Dims<usize> = words[SHAPE..][..array.ndim].iter().map(|&extent| extent as usize).collect();
            let strides = words[SHAPE + array.ndim..].iter().map(|&stride| stride as isize / size as isize).collect();
            let mut layout = Layout { dtype, offset: 0, shape, strides };
            let Some(whole) = Array::of(&owner).map(Array::view) else {
                let data = std::ptr::with_exposed_provenance_mut(words[DATA] as usize);
                // SAFETY: the view's elements are some of its owner's.
                return Ok(unsafe { array_on(data, &layout, array.is_writable, owner.clone()) }?);
            };
            let skipped = if layout.size() == 0 {
                0
            } else {
                words[DATA].wrapping_sub(elements.map_or_else(|| pin(&whole), Ok)?)
            };
            layout.offset = whole.layout().offset + skipped as isize / size as isize;
            Array::viewing(&owner, whole.with_layout(layout)?)
        })
    }
}
