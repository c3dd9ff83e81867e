//! Objects as words, and words as objects.

use std::rc::Rc;

use ndfuse_core::{DType, Dims, Layout, Order, Runtime, Scalar, View};
use pyo3::ffi;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyRange, PySlice, PyString, PyTuple, PyType};
use smallvec::SmallVec;

use super::homes::Function;
use super::turns::{Iter, Turns, bounds_of_range};
use super::types::array_word::{DATA, OWNER, SERIAL, SHAPE, UNNAMED, WHOLE};
use super::types::{ArrayType, Num, Type};
use super::{Identity, Owned, address_of, ask, object_at, py};
use crate::arguments::small_int;
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record;
use crate::crossing::checked::{Calling, calling, owner_of_builtin, parts_of_method};
use crate::numpy::{NumpyArray, array_on, dtype_of_descriptor, make_scalar, read_scalar};
use crate::object::UnderGil;
use crate::{device, held};

pub type Words = SmallVec<[u64; 16]>;

/// A longer tuple stays an object.
const LONGEST_TUPLE: usize = 9;
const DEEPEST_TUPLE: usize = 2;
pub const MOST_AXES: usize = 8;

/// Whether machine code may work on this device's arrays itself. An observer must see each instruction.
pub fn is_host(runtime: &Runtime) -> bool {
    runtime.lets_libraries_hold() && runtime.device() == "cpu"
}

/// Whether it is `math.nan` or `numpy.nan`. Programs find those by identity, as `in` does, so they stay objects.
#[cold]
pub fn is_named_nan(object: &Owned) -> bool {
    let is_in = |module: &str| py().import(module).and_then(|module| module.getattr(intern!(py(), "nan")));
    static NAMED: UnderGil<Option<Vec<Owned>>> = UnderGil::new(None);
    if NAMED.with(py(), |named| named.is_none()) {
        let found = Vec::from_iter(["math", "numpy"].into_iter().filter_map(|module| is_in(module).ok()));
        NAMED.with(py(), |named| *named = Some(found));
    }
    NAMED.with(py(), |named| named.iter().flatten().any(|nan| nan.is(object)))
}

/// The kind of a number, and the words of its two parts.
#[inline]
fn number_of(object: &Owned) -> Option<(Num, [u64; 2])> {
    Some(if let Ok(float) = object.cast_exact::<PyFloat>() {
        if float.value().is_nan() && is_named_nan(object) {
            return None;
        }
        (Num::Float, [float.value().to_bits(), 0])
    } else if let Some(int) = small_int(object) {
        (Num::Int, [int as u64, 0])
    } else if let Ok(truth) = object.cast_exact::<PyBool>() {
        (Num::Bool, [truth.is_true().into(), 0])
    } else if object.is_none() {
        (Num::None, [0; 2])
    } else if let Ok(complex) = object.cast_exact::<PyComplex>() {
        (Num::Complex, [complex.real().to_bits(), complex.imag().to_bits()])
    } else {
        let scalar = read_scalar(object).filter(|scalar| scalar.dtype() != DType::F16)?;
        let (dtype, mut parts) = (scalar.dtype(), [0; 2]);
        for (part, bytes) in parts.iter_mut().zip(scalar.bytes().chunks(dtype.real().size())) {
            let is_negative = dtype.kind() == ndfuse_core::Kind::Signed && bytes[bytes.len() - 1] >= 0x80;
            let mut word = [if is_negative { 0xff } else { 0 }; 8];
            word[..bytes.len()].copy_from_slice(bytes);
            *part = u64::from_le_bytes(word);
        }
        (Num::Numpy(dtype), parts)
    })
}

fn number_from(kind: Num, [re, im]: [u64; 2]) -> Native<Owned> {
    Ok(match kind {
        Num::None => py().None().into_bound(py()),
        Num::Bool => PyBool::new(py(), re != 0).to_owned().into_any(),
        Num::Int => PyInt::new(py(), re as i64).into_any(),
        Num::Float => PyFloat::new(py(), f64::from_bits(re)).into_any(),
        Num::Complex => PyComplex::from_doubles(py(), f64::from_bits(re), f64::from_bits(im)).into_any(),
        Num::Numpy(dtype) => {
            let element = if dtype == DType::C64 { [re & 0xffff_ffff | im << 32, 0] } else { [re, im] };
            // SAFETY: the words begin with an element of this type, the low bytes first.
            make_scalar(py(), unsafe { Scalar::read(dtype, element.as_ptr().cast()) })?
        }
    })
}

/// Its layout, and whether it is writable and NumPy's, if machine code can work on the array.
fn array_of(object: &Owned) -> Option<(Layout, ArrayType)> {
    let (layout, is_writable, is_numpys) = match Array::of(object) {
        Some(array) if array.is_deferred() || !is_host(array.runtime()) => return None,
        Some(array) => (array.view().layout().clone(), array.view().is_writable(), false),
        None => NumpyArray::of(object).and_then(|array| Some((array.layout()?, array.is_writable(), true)))?,
    };
    let (dtype, ndim) = (layout.dtype, layout.ndim());
    (dtype != DType::F16 && (1..=MOST_AXES).contains(&ndim))
        .then_some((layout, ArrayType { dtype, ndim, is_writable, is_numpys }))
}

/// The address of the element at index zero, once nothing queued writes the array or reads it.
fn pin(view: &View) -> Native<u64> {
    let export = record(py(), view.runtime(), |recorder| Ok(recorder.export(view, view.is_writable())?))?;
    Ok(export.origin().expose_provenance() as u64)
}

/// A generator's method, as `ndfuse._loops.callees` describes it.
#[derive(Clone)]
struct Draw {
    callee: Owned,
    name: Rc<str>,
    state: u64,
    method: Owned,
    bit_generator: Owned,
}

fn draw_of(callee: &Owned) -> Native<Draw> {
    const MOST_REMEMBERED: usize = 16;
    static RECENT: UnderGil<Vec<Draw>> = UnderGil::new(Vec::new());
    if let Some(draw) = RECENT.with(py(), |recent| recent.iter().rfind(|draw| draw.callee.is(callee)).cloned())
        && draw
            .method
            .getattr(intern!(py(), "__self__"))?
            .getattr(intern!(py(), "_bit_generator"))?
            .is(&draw.bit_generator)
    {
        return Ok(draw);
    }
    let described: Option<(String, u64, Owned, Owned)> = ask("draw_of", (callee,))?.extract()?;
    let (name, state, method, bit_generator) = described.or_decline()?;
    let draw = Draw { callee: callee.clone(), name: name.into(), state, method, bit_generator };
    drop(RECENT.with(py(), |recent| {
        recent.push(draw.clone());
        (recent.len() > MOST_REMEMBERED).then(|| recent.remove(0))
    }));
    Ok(draw)
}

pub fn type_of(object: &Owned) -> Type {
    nested_type_of(object, 0).unwrap_or(Type::Object)
}

fn nested_type_of(object: &Owned, depth: usize) -> Option<Type> {
    Some(if let Some((kind, _)) = number_of(object) {
        Type::Number(kind)
    } else if let Some((_, array)) = array_of(object) {
        Type::Array(array)
    } else if object.is_exact_instance_of::<PyList>() {
        Type::Sequence { is_list: true }
    } else if let Ok(tuple) = object.cast_exact::<PyTuple>() {
        if tuple.len() > LONGEST_TUPLE || depth == DEEPEST_TUPLE {
            return Some(Type::Sequence { is_list: false });
        }
        let items =
            Type::Tuple(tuple.iter().map(|item| nested_type_of(&item, depth + 1).unwrap_or(Type::Object)).collect());
        if items.size() <= super::types::MOST_WORDS / 2 { items } else { Type::Sequence { is_list: false } }
    } else if bounds_of_range(object).is_some() {
        Type::Range
    } else if let Some(turns) = Turns::of(object) {
        type_of_iterator(&turns.iter.borrow())?
    } else if is_lasting(object) {
        Type::Constant(Identity(object.clone()))
    } else if object.is_callable() {
        type_of_callee(object)?
    } else {
        return None;
    })
}

/// Whether it is worth comparing by identity, and keeping it keeps none of the program's data alive.
fn is_lasting(object: &Owned) -> bool {
    const LONGEST_TEXT: usize = 64;
    // SAFETY: the object is a class.
    let is_static =
        |class: &Bound<PyType>| unsafe { ffi::PyType_GetFlags(class.as_type_ptr()) } & ffi::Py_TPFLAGS_HEAPTYPE == 0;
    object.is_exact_instance_of::<PyModule>()
        || object.is(py().Ellipsis())
        || object.is_exact_instance_of::<PyFloat>() && is_named_nan(object)
        || object.is_exact_instance_of::<PyString>() && object.len().is_ok_and(|length| length <= LONGEST_TEXT)
        || object.cast::<PyType>().is_ok_and(is_static)
        || dtype_of_descriptor(object).is_some()
}

fn type_of_callee(callee: &Owned) -> Option<Type> {
    let (owner, constant) = (owner_of_builtin(callee).flatten(), || Type::Constant(Identity(callee.clone())));
    let is_random = |owner: &Owned| owner.get_type().fully_qualified_name().is_ok_and(|name| name == "random.Random");
    if owner.as_ref().is_some_and(|owner| owner.is_exact_instance_of::<PyModule>() || is_random(owner)) {
        return Some(constant());
    }
    match calling(callee).ok()? {
        Calling::Direct => {
            let function = Function::of(callee)?;
            let (globals, is_bound) = (address_of(&function.globals()), function.receiver.is_some());
            Some(Type::Function { code: Identity(function.code), globals, is_bound })
        }
        Calling::Numpys => match draw_of(callee) {
            Ok(draw) => Some(Type::Draw(draw.name)),
            Err(_) => (owner.is_none()
                && parts_of_method(callee).is_none()
                && !ask("intrinsic_of", (callee,)).ok()?.is_none())
            .then(constant),
        },
        Calling::Other => None,
    }
}

fn type_of_iterator(iter: &Iter) -> Option<Type> {
    Some(match iter {
        Iter::Counter(_) => Type::Counter,
        &Iter::Items { ref of, is_reversed, .. } => Type::Items { of: nested_type_of(of, 0)?.into(), is_reversed },
        Iter::Enumerate(_, inner) => Type::Enumerate(type_of_iterator(inner)?.into()),
        Iter::Zip(inner) => Type::Zip(inner.iter().map(type_of_iterator).collect::<Option<_>>()?),
        Iter::Foreign(_) => return None,
    })
}

/// Appends the object's words, or declines if it has another type. They are true while the object lives and no Python
/// code runs. Without `pins`, only its type and shape are looked at.
pub fn unbox(ty: &Type, object: &Owned, pins: bool, words: &mut Words) -> Native<()> {
    match ty {
        &Type::Number(wanted) => {
            let (_, parts) = number_of(object).filter(|&(kind, _)| kind == wanted).or_decline()?;
            words.extend_from_slice(&parts[..ty.own_size()]);
        }
        Type::Mixed(kinds) => {
            let (kind, parts) = number_of(object).filter(|&(kind, _)| kinds.contains(kind)).or_decline()?;
            let widened = parts.map(|part| match kind.dtype().real() {
                DType::F64 => f64::from_bits(part),
                DType::F32 => f32::from_bits(part as u32).into(),
                DType::U64 => part as f64,
                _ => part as i64 as f64,
            });
            words.extend([kind.tag().into(), parts[0], widened[0].to_bits(), widened[1].to_bits()]);
        }
        Type::Constant(constant) => require(object.is(&constant.0))?,
        Type::Object | Type::Boxed(_) => words.push(address_of(object)),
        &Type::Sequence { is_list } => {
            require(if is_list {
                object.is_exact_instance_of::<PyList>()
            } else {
                object.is_exact_instance_of::<PyTuple>()
            })?;
            words.push(address_of(object));
        }
        Type::Tuple(parts) => {
            let tuple = object.cast_exact::<PyTuple>().ok().filter(|tuple| tuple.len() == parts.len()).or_decline()?;
            parts.iter().zip(tuple).try_for_each(|(part, item)| unbox(part, &item, pins, words))?;
        }
        Type::Range => words.extend(bounds_of_range(object).or_decline()?.map(|bound| bound as u64)),
        Type::Array(wanted) => {
            let (layout, _) = array_of(object).filter(|(_, array)| array == wanted).or_decline()?;
            if pins {
                held::finish_held_work(py())?;
            }
            let data = match (Array::of(object), NumpyArray::of(object)) {
                (Some(array), _) if pins => pin(&array.view())?,
                (_, array) => array.map_or(0, |array| array.data().expose_provenance() as u64),
            };
            words.extend([address_of(object), WHOLE as u64, data]);
            words.extend(layout.shape.iter().map(|&extent| extent as u64));
            words.extend(layout.strides.iter().map(|&stride| stride.wrapping_mul(wanted.dtype.size() as isize) as u64));
        }
        Type::Function { code, globals, is_bound } => {
            let function = Function::of(object).filter(|function| function.code.is(&code.0)).or_decline()?;
            require(address_of(&function.globals()) == *globals && function.receiver.is_some() == *is_bound)?;
            words.extend([address_of(object), function.receiver.as_ref().map_or(0, address_of)]);
        }
        Type::Draw(name) => {
            let draw = draw_of(object)?;
            require(draw.name == *name)?;
            if pins {
                // Another thread may be filling an array. None can begin while this one has the GIL.
                let lock = draw.bit_generator.getattr(intern!(py(), "lock"))?;
                require(lock.call_method1(intern!(py(), "acquire"), (false,))?.is_truthy()?)?;
                lock.call_method0(intern!(py(), "release"))?;
            }
            words.extend([address_of(object), draw.state, address_of(&draw.method)]);
        }
        _ if ty.is_iterator() => unbox_iterator(ty, &Turns::of(object).or_decline()?.iter.borrow(), pins, words)?,
        _ => return Err(Stop::Declined),
    }
    Ok(())
}

fn unbox_iterator(ty: &Type, iter: &Iter, pins: bool, words: &mut Words) -> Native<()> {
    match (ty, iter) {
        (Type::Counter, Iter::Counter(bounds)) => words.extend(bounds.map(|bound| bound as u64)),
        (Type::Items { of: part, is_reversed: wanted }, Iter::Items { of, index, is_reversed })
            if wanted == is_reversed =>
        {
            words.push(*index as u64);
            unbox(part, of, pins, words)?;
        }
        (Type::Enumerate(part), Iter::Enumerate(count, inner)) => {
            words.push(*count as u64);
            unbox_iterator(part, inner, pins, words)?;
        }
        (Type::Zip(parts), Iter::Zip(inner)) if parts.len() == inner.len() => {
            parts.iter().zip(inner).try_for_each(|(part, inner)| unbox_iterator(part, inner, pins, words))?
        }
        _ => return Err(Stop::Declined),
    }
    Ok(())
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
    pub unsafe fn take(&mut self, ty: &Type, words: &mut &[u64]) -> Native<Owned> {
        if ty.is_iterator() {
            // SAFETY: the caller's promise is passed on.
            return Turns::holding(unsafe { self.iterator(ty, words) }?);
        }
        let own = words.split_off(..ty.own_size()).or_decline()?;
        let word = |at: usize| own.get(at).copied().unwrap_or(0);
        // SAFETY: each address among true words is a live object's.
        unsafe {
            let mut parts = ty.parts().iter().map(|part| self.take(part, words));
            let mut all = || parts.by_ref().collect::<Native<SmallVec<[_; 4]>>>();
            Ok(match ty {
                &Type::Number(kind) => number_from(kind, [word(0), word(1)])?,
                Type::Mixed(_) => {
                    let kind = Num::of_tag(own[0] as u32);
                    number_from(
                        kind,
                        match kind.dtype().real() {
                            DType::F64 => [own[2], own[3]],
                            DType::F32 => [own[2], own[3]].map(|part| (f64::from_bits(part) as f32).to_bits().into()),
                            _ => [own[1], 0],
                        },
                    )?
                }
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
