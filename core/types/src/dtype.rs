//! The fourteen element types and NumPy 2's promotion between them.

use serde::{Deserialize, Serialize};

/// A family of element types, in the order in which one may be cast to the next under `same_kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
    Complex,
}

macro_rules! dtypes {
    ($($variant:ident $name:literal $kind:ident $size:literal,)*) => {
        /// The type of an array's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum DType {
            $($variant,)*
        }

        impl DType {
            pub const ALL: [DType; 14] = [$(DType::$variant,)*];

            /// NumPy's name for the type.
            pub const fn name(self) -> &'static str {
                match self { $(DType::$variant => $name,)* }
            }

            #[inline]
            pub const fn kind(self) -> Kind {
                match self { $(DType::$variant => Kind::$kind,)* }
            }

            /// Bytes in one element.
            #[inline]
            pub const fn size(self) -> usize {
                match self { $(DType::$variant => $size,)* }
            }
        }
    };
}

dtypes! {
    Bool "bool" Bool 1,
    U8 "uint8" Unsigned 1,
    U16 "uint16" Unsigned 2,
    U32 "uint32" Unsigned 4,
    U64 "uint64" Unsigned 8,
    I8 "int8" Signed 1,
    I16 "int16" Signed 2,
    I32 "int32" Signed 4,
    I64 "int64" Signed 8,
    F16 "float16" Float 2,
    F32 "float32" Float 4,
    F64 "float64" Float 8,
    C64 "complex64" Complex 8,
    C128 "complex128" Complex 16,
}

impl DType {
    /// The type of this kind with elements of `size` bytes, if there is one.
    pub fn of(kind: Kind, size: usize) -> Option<DType> {
        DType::ALL.into_iter().find(|dtype| dtype.kind() == kind && dtype.size() == size)
    }

    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Unsigned | Kind::Signed)
    }

    /// Whether this is a float or complex type.
    #[inline]
    pub const fn is_inexact(self) -> bool {
        matches!(self.kind(), Kind::Float | Kind::Complex)
    }

    /// The type of a complex number's parts; any other type is its own.
    #[inline]
    pub const fn real(self) -> DType {
        match self {
            DType::C64 => DType::F32,
            DType::C128 => DType::F64,
            other => other,
        }
    }

    /// The smallest float or complex type to which this one casts safely.
    pub const fn to_inexact(self) -> DType {
        match self {
            DType::Bool | DType::U8 | DType::I8 => DType::F16,
            DType::U16 | DType::I16 => DType::F32,
            DType::U32 | DType::I32 | DType::U64 | DType::I64 => DType::F64,
            other => other,
        }
    }

    /// The least and greatest value of an integer type.
    pub const fn integer_range(self) -> Option<(i128, i128)> {
        let bits = 8 * self.size() as u32;
        match self.kind() {
            Kind::Unsigned => Some((0, (1 << bits) - 1)),
            Kind::Signed => Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1)),
            _ => None,
        }
    }

    /// `numpy.promote_types`.
    #[inline]
    pub fn promote(self, other: DType) -> DType {
        if self == other {
            return self;
        }
        let (low, high) = if self.kind() <= other.kind() { (self, other) } else { (other, self) };
        let needed = match (low.kind(), high.kind()) {
            (Kind::Bool, _) => return high,
            (a, b) if a == b => low.size(),
            (_, Kind::Signed) => 2 * low.size(),
            (_, Kind::Float) => low.to_inexact().size(),
            _ => 2 * low.to_inexact().size(),
        };
        DType::of(high.kind(), needed.max(high.size())).unwrap_or(DType::F64)
    }

    /// `numpy.can_cast(self, to, "same_kind")`.
    #[inline]
    pub fn casts_same_kind(self, to: DType) -> bool {
        self.kind() <= to.kind()
    }
}

impl std::fmt::Display for DType {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}
