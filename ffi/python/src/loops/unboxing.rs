//! The types of objects, and their words.

use std::rc::Rc;

use ndfuse_core::{DType, Layout, Runtime, View};
use ndfuse_loops::Ty;
use pyo3::ffi;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyList, PyString, PyTuple, PyType};
use smallvec::SmallVec;

use super::homes::Function;
use super::routines::value_of_half;
use super::turns::{Iter, Turns, bounds_of_range};
use super::types::array_word::{DATA, WHOLE};
use super::types::{ArrayType, Num, Type};
use super::{Identity, Owned, address_of, ask, py};
use crate::arguments::small_int;
use crate::array::Array;
use crate::boundary::{Native, OrDecline, Stop, require};
use crate::caller::record;
use crate::crossing::checked::{Calling, calling, owner_of_builtin, parts_of_method};
use crate::held;
use crate::numpy::{NumpyArray, dtype_of_descriptor, read_scalar};
use crate::object::UnderGil;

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
        let scalar = read_scalar(object)?;
        let (dtype, mut parts) = (scalar.dtype(), [0; 2]);
        for (part, bytes) in parts.iter_mut().zip(scalar.bytes().chunks(dtype.real().size())) {
            let is_negative = dtype.kind() == ndfuse_core::Kind::Signed && bytes[bytes.len() - 1] >= 0x80;
            let mut word = [if is_negative { 0xff } else { 0 }; 8];
            word[..bytes.len()].copy_from_slice(bytes);
            *part = u64::from_le_bytes(word);
        }
        if dtype == DType::F16 {
            parts[0] = value_of_half(parts[0]).to_bits().into();
        }
        (Num::Numpy(dtype), parts)
    })
}

/// Whether an object is what a value of a plain type would be made into, given words that begin with its own.
pub fn has_words(object: &Owned, ty: &Type, words: &[u64]) -> bool {
    if matches!(ty, Type::Number(Num::Float | Num::Numpy(DType::F64))) {
        return number_of(object).is_some_and(|(kind, parts)| *ty == Type::Number(kind) && parts[0] == words[0]);
    }
    let mut own = Words::new();
    // The high half of a float32's word is undefined.
    let mask = |ty: Ty| if ty == Ty::F32 { u32::MAX.into() } else { u64::MAX };
    unbox(ty, object, false, &mut own).is_ok()
        && ty.word_types().into_iter().zip(own).zip(words).all(|((ty, own), word)| (own ^ word) & mask(ty) == 0)
}

/// Calls `work` with its layout and its type, if machine code can work on the array.
#[inline]
fn with_array<T>(object: &Owned, work: impl FnOnce(&Layout, ArrayType) -> Option<T>) -> Option<T> {
    let described = |layout: &Layout, is_writable: bool, is_numpys: bool| {
        let (dtype, ndim) = (layout.dtype, layout.ndim());
        (1..=MOST_AXES).contains(&ndim).then(|| work(layout, ArrayType { dtype, ndim, is_writable, is_numpys }))?
    };
    match Array::of(object) {
        Some(array) if array.is_deferred() || !is_host(array.runtime()) => None,
        Some(array) => described(array.view().layout(), array.view().is_writable(), false),
        None => NumpyArray::of(object).and_then(|array| described(&array.layout()?, array.is_writable(), true)),
    }
}

/// The address of the element at index zero, once nothing queued writes the array or reads it.
pub fn pin(view: &View) -> Native<u64> {
    let export = record(py(), view.runtime(), |recorder| Ok(recorder.export(view, view.is_writable())?))?;
    Ok(export.origin().expose_provenance() as u64)
}

/// A generator's method, as `ndfuse._loops.callees` describes it.
#[derive(Clone)]
struct Draw {
    callee: Owned,
    name: Rc<str>,
    state: u64,
    spare: u64,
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
    let described: Option<(String, u64, u64, Owned, Owned)> = ask("draw_of", (callee,))?.extract()?;
    let (name, state, spare, method, bit_generator) = described.or_decline()?;
    let draw = Draw { callee: callee.clone(), name: name.into(), state, spare, method, bit_generator };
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
    } else if let Some(array) = with_array(object, |_, array| Some(array)) {
        Type::Array(array)
    } else if Array::of(object).is_some_and(|array| !array.is_deferred() && !is_host(array.runtime())) {
        Type::Queued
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
                DType::F16 | DType::F32 => f32::from_bits(part as u32).into(),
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
            let (start, size) = (words.len(), wanted.dtype.size() as isize);
            let describe = |layout: &Layout, array: ArrayType| {
                words.extend([address_of(object), WHOLE as u64, 0]);
                words.extend(layout.shape.iter().map(|&extent| extent as u64));
                words.extend(layout.strides.iter().map(|&stride| stride.wrapping_mul(size) as u64));
                (array == *wanted).then_some(())
            };
            with_array(object, describe).or_decline()?;
            if pins {
                held::finish_held_work(py())?;
            }
            words[start + DATA] = match (Array::of(object), NumpyArray::of(object)) {
                (Some(array), _) if pins => pin(&array.view())?,
                (_, array) => array.map_or(0, |array| array.data().expose_provenance() as u64),
            };
        }
        Type::Queued => {
            require(Array::of(object).is_some() || NumpyArray::of(object).and_then(NumpyArray::layout).is_some())?;
            words.push(address_of(object));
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
            words.extend([address_of(object), draw.state, address_of(&draw.method), draw.spare]);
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
