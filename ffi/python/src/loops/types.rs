//! The types that machine code gives to values. A value is a list of *words*, whose meaning each type states.

use std::rc::Rc;

use ndfuse_core::{DType, Kind};
use ndfuse_loops::Ty;
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::Identity;
use super::profiles::Profile;

/// A value has at most this many words.
pub const MOST_WORDS: usize = 47;
/// An extent up to this is taken for a constant.
const LARGEST_FIXED_EXTENT: u64 = 4;

/// A kind of number. `None` is one, since it often stands for a number that is yet to be found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Num {
    None,
    Bool,
    /// One that fits 64 bits.
    Int,
    Float,
    Complex,
    Numpy(DType),
}

impl Num {
    const PYTHONS: [Num; 5] = [Num::None, Num::Bool, Num::Int, Num::Float, Num::Complex];

    pub fn tag(self) -> u32 {
        match self {
            Num::Numpy(dtype) => Num::PYTHONS.len() as u32 + dtype as u32,
            _ => Num::PYTHONS.iter().position(|&kind| kind == self).unwrap_or(0) as u32,
        }
    }

    pub fn of_tag(tag: u32) -> Num {
        Num::PYTHONS
            .get(tag as usize)
            .copied()
            .unwrap_or_else(|| Num::Numpy(DType::ALL[tag as usize - Num::PYTHONS.len()]))
    }

    pub fn dtype(self) -> DType {
        match self {
            Num::None | Num::Bool => DType::Bool,
            Num::Int => DType::I64,
            Num::Float => DType::F64,
            Num::Complex => DType::C128,
            Num::Numpy(dtype) => dtype,
        }
    }

    pub fn is_numpys(self) -> bool {
        matches!(self, Num::Numpy(_))
    }

    pub fn is_complex(self) -> bool {
        self.dtype().kind() == Kind::Complex
    }

    fn size(self) -> usize {
        if self == Num::None { 0 } else { 1 + usize::from(self.is_complex()) }
    }
}

/// The type of an element, or of each part of one, in machine code. An integer is extended to 64 bits, and a
/// float16 to 32.
pub fn machine_type(dtype: DType) -> Ty {
    match dtype.real() {
        DType::F16 | DType::F32 => Ty::F32,
        DType::F64 => Ty::F64,
        _ => Ty::Int,
    }
}

/// A set of kinds, by their tags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kinds(u32);

impl Kinds {
    pub fn iter(self) -> impl Iterator<Item = Num> + Clone {
        (0..u32::BITS - self.0.leading_zeros()).filter(move |tag| self.0 >> tag & 1 == 1).map(Num::of_tag)
    }

    pub fn contains(self, kind: Num) -> bool {
        self.0 >> kind.tag() & 1 == 1
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ArrayType {
    pub dtype: DType,
    pub ndim: usize,
    pub is_writable: bool,
    /// It is NumPy's own array, whose operators are NumPy's too.
    pub is_numpys: bool,
}

/// The words of an array before its extents and its strides in bytes.
pub mod array_word {
    /// The object whose memory it is on, or else the address of a temporary's header plus one.
    pub const OWNER: usize = 0;
    /// [`WHOLE`], [`UNNAMED`], or a number that tells this view from any other, as `is` would.
    pub const SERIAL: usize = 1;
    pub const DATA: usize = 2;
    pub const SHAPE: usize = 3;

    /// It is its owner, not a view of that.
    pub const WHOLE: i64 = 0;
    /// It is a view that only one place on the stack has.
    pub const UNNAMED: i64 = 1;
}

#[derive(Clone, PartialEq)]
pub enum Type {
    /// Its value, or the two parts of that.
    Number(Num),
    /// One of several kinds: its tag, its value if it is an integer, and its two parts as float64.
    Mixed(Kinds),
    /// No words.
    Constant(Identity),
    /// Its address, as for the next two.
    Object,
    Sequence {
        is_list: bool,
    },
    /// An object that is expected to have the profile's type, and is unboxed when it is first used.
    Boxed(Expected),
    /// The words of each item, as for the next two.
    Tuple(Rc<[Type]>),
    /// A list that has yet to be made.
    Display(Rc<[Type]>),
    Slice(Rc<[Type]>),
    /// Start, stop and step.
    Range,
    /// See [`array_word`].
    Array(ArrayType),
    /// An array that is left to the queue: its address.
    Queued,
    /// A function of the program: its address, and that of its receiver. `globals` is an address that is only compared.
    Function {
        code: Identity,
        globals: u64,
        is_bound: bool,
    },
    /// A generator's method: its address, and those of its `bitgen_t`, of NumPy's own method and of any spare normal number.
    Draw(Rc<str>),
    /// A method that has yet to be bound: the words of its receiver.
    Method(Identity, Rc<Type>),
    /// An iterator over a range: the next number, the stop and the step.
    Counter,
    /// An iterator over an array, a list or a tuple: the next index, and the words of that.
    Items {
        of: Rc<Type>,
        is_reversed: bool,
    },
    /// The next count, and the words of the inner iterator.
    Enumerate(Rc<Type>),
    Zip(Rc<[Type]>),
    /// A variable of an inlined function that has no value, or whose value is no longer needed.
    Unbound,
}

#[derive(Clone)]
pub struct Expected(pub Rc<Profile>);

impl PartialEq for Expected {
    fn eq(&self, other: &Expected) -> bool {
        self.0.seen() == other.0.seen()
    }
}

impl Type {
    pub const NONE: Type = Type::Number(Num::None);

    /// The types whose words follow its own first ones.
    pub fn parts(&self) -> &[Type] {
        match self {
            Type::Tuple(parts) | Type::Display(parts) | Type::Slice(parts) | Type::Zip(parts) => parts,
            Type::Method(_, part) | Type::Items { of: part, .. } | Type::Enumerate(part) => std::slice::from_ref(part),
            _ => &[],
        }
    }

    /// How many words come before those of its parts.
    pub fn own_size(&self) -> usize {
        match self {
            Type::Number(kind) => kind.size(),
            Type::Mixed(_) => 4,
            Type::Object | Type::Sequence { .. } | Type::Boxed(_) | Type::Items { .. } | Type::Enumerate(_) => 1,
            Type::Queued => 1,
            Type::Range | Type::Counter => 3,
            Type::Draw(_) => 4,
            Type::Array(array) => array_word::SHAPE + 2 * array.ndim,
            Type::Function { .. } => 2,
            _ => 0,
        }
    }

    pub fn size(&self) -> usize {
        self.own_size() + self.parts().iter().map(Type::size).sum::<usize>()
    }

    pub fn word_types(&self) -> SmallVec<[Ty; 8]> {
        let own = (0..self.own_size()).map(|at| match self {
            Type::Number(kind) => machine_type(kind.dtype()),
            Type::Mixed(_) if at >= 2 => Ty::F64,
            _ => Ty::Int,
        });
        own.chain(self.parts().iter().flat_map(Type::word_types)).collect()
    }

    pub fn kinds(&self) -> Option<Kinds> {
        match *self {
            Type::Number(kind) => Some(Kinds(1 << kind.tag())),
            Type::Mixed(kinds) => Some(kinds),
            _ => None,
        }
    }

    /// Whether its words hold no address, so that they stay true whatever Python does.
    pub fn is_plain(&self) -> bool {
        match self {
            Type::Number(_) | Type::Mixed(_) | Type::Constant(_) | Type::Range | Type::Counter | Type::Unbound => true,
            Type::Tuple(_)
            | Type::Display(_)
            | Type::Slice(_)
            | Type::Zip(_)
            | Type::Items { .. }
            | Type::Enumerate(_) => self.parts().iter().all(Type::is_plain),
            _ => false,
        }
    }

    /// Whether it is a number, or a tuple or a slice of numbers with perhaps an ellipsis.
    pub fn is_numeric(&self) -> bool {
        match self {
            Type::Number(_) | Type::Mixed(_) => true,
            Type::Constant(constant) => constant.0.is(super::py().Ellipsis()),
            Type::Tuple(parts) | Type::Slice(parts) => parts.iter().all(Type::is_numeric),
            _ => false,
        }
    }

    /// Whether it has no object, but a program may compare it with another by identity. None does so with integers.
    pub fn keeps_identity(&self) -> bool {
        self.is_numeric() && !matches!(self, Type::Number(kind) if !kind.dtype().is_inexact())
    }

    /// In units of fuel: what it costs to unbox an object as this.
    pub fn unboxing_cost(&self) -> u64 {
        let own = match self {
            Type::Array(_) => 25,
            Type::Draw(_) => 50,
            _ => 2,
        };
        own + self.parts().iter().map(Type::unboxing_cost).sum::<u64>()
    }

    pub fn has_array(&self) -> bool {
        matches!(self, Type::Array(_)) || self.parts().iter().any(Type::has_array)
    }

    pub fn is_iterator(&self) -> bool {
        matches!(self, Type::Counter | Type::Items { .. } | Type::Enumerate(_) | Type::Zip(_))
    }

    /// The same, with other parts.
    pub fn with_parts(&self, mut parts: Vec<Type>) -> Type {
        match self {
            Type::Tuple(_) => Type::Tuple(parts.into()),
            Type::Display(_) => Type::Display(parts.into()),
            Type::Slice(_) => Type::Slice(parts.into()),
            Type::Zip(_) => Type::Zip(parts.into()),
            Type::Method(name, _) => Type::Method(name.clone(), parts.remove(0).into()),
            &Type::Items { is_reversed, .. } => Type::Items { of: parts.remove(0).into(), is_reversed },
            Type::Enumerate(_) => Type::Enumerate(parts.remove(0).into()),
            _ => self.clone(),
        }
    }

    /// A type that has the values of both, if they differ only in their kinds of number.
    pub fn join(&self, other: &Type) -> Option<Type> {
        if self == other {
            return Some(self.clone());
        }
        if let (Some(a), Some(b)) = (self.kinds(), other.kinds()) {
            return Some(Type::Mixed(Kinds(a.0 | b.0)));
        }
        let (parts, others) = (self.parts(), other.parts());
        if parts.is_empty() || parts.len() != others.len() || self.with_parts(others.to_vec()) != *other {
            return None;
        }
        let joined = parts.iter().zip(others).map(|(a, b)| a.join(b)).collect::<Option<_>>()?;
        Some(self.with_parts(joined)).filter(|joined| joined.size() <= MOST_WORDS)
    }

    /// Those of a value's words that are worth taking for constants: small extents, dense strides, a range's step.
    pub fn fixed_words(&self, words: &[u64], fixed: &mut Vec<Option<i64>>) {
        let start = fixed.len();
        fixed.resize(start + self.own_size(), None);
        let mut fix = |at: usize| fixed[start + at] = Some(words[start + at] as i64);
        match self {
            Type::Counter | Type::Range => fix(2),
            Type::Array(array) => {
                let mut dense = array.dtype.size() as u64;
                for axis in (array_word::SHAPE..array_word::SHAPE + array.ndim).rev() {
                    let extent = words[start + axis];
                    if words[start + axis + array.ndim] == dense && dense != 0 {
                        fix(axis + array.ndim);
                    }
                    if extent <= LARGEST_FIXED_EXTENT {
                        fix(axis);
                    }
                    dense = if extent <= LARGEST_FIXED_EXTENT { dense * extent } else { 0 };
                }
            }
            _ => self.parts().iter().for_each(|part| part.fixed_words(words, fixed)),
        }
    }
}
