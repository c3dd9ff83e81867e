//! The one table of elementwise operations: name, arity, type rule and properties.

use serde::{Deserialize, Serialize};

use crate::{DType, Flags, Kind, Number};

/// The types in which an operation is computed. Operands are cast to `inputs` first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    /// One for each operand; those past the operation's arity mean nothing.
    pub inputs: [DType; 3],
    pub output: DType,
}

impl Signature {
    pub const fn uniform(dtype: DType) -> Signature {
        Signature { inputs: [dtype; 3], output: dtype }
    }
}

/// How the operands' types choose the type that an operation is computed in.
#[derive(Clone, Copy)]
enum Takes {
    /// Their common type.
    Common,
    /// Their common type, with int8 for bool.
    Numeric,
    /// The smallest inexact type that holds each.
    Inexact,
    /// Their common type, with float64 for bool and integers.
    Ratio,
    /// Each as a bool.
    Truth,
    /// A bool, then the common type of the other two.
    Choice,
    /// An inexact type and an int64.
    Scaling,
}

#[derive(Clone, Copy)]
enum Gives {
    Same,
    Bool,
    Real,
    U8,
    I32,
}

// Sets of kinds that an operation is computed in.
const BOOL: u8 = 1 << Kind::Bool as u8;
const INT: u8 = 1 << Kind::Unsigned as u8 | 1 << Kind::Signed as u8;
const FLOAT: u8 = 1 << Kind::Float as u8;
const INEXACT: u8 = FLOAT | 1 << Kind::Complex as u8;
const BITS: u8 = BOOL | INT;
const REAL: u8 = INT | FLOAT;
const NUMBER: u8 = INT | INEXACT;
const ANY: u8 = BOOL | NUMBER;
const ORDERED: u8 = BOOL | REAL;

/// Which floating-point exceptions an operation may raise.
#[derive(Clone, Copy)]
enum Raises {
    Never,
    /// Any but division by zero, and only on inexact types.
    Rounding,
    /// Any, but only on inexact types.
    Poles,
    /// Any, on integers too.
    Division,
}

struct Row {
    name: &'static str,
    arity: usize,
    takes: Takes,
    kinds: u8,
    gives: Gives,
    raises: Raises,
    cost: u32,
}

macro_rules! operations {
    ($($variant:ident $name:literal $arity:literal $takes:ident $kinds:ident $gives:ident $raises:ident $cost:literal,)*) => {
        /// An elementwise operation. It means what the NumPy ufunc of its name means.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Op {
            $($variant,)*
        }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$variant,)*];
        }

        static TABLE: &[Row] = &[$(Row {
            name: $name,
            arity: $arity,
            takes: Takes::$takes,
            kinds: $kinds,
            gives: Gives::$gives,
            raises: Raises::$raises,
            cost: $cost,
        },)*];
    };
}

// `cast`, `where` and the halves of `modf` and `frexp` are the only rows that are not ufuncs.
operations! {
    Copy          "cast"           1 Common  ANY     Same Never    0,
    Where         "where"          3 Choice  ANY     Same Never    1,
    Add           "add"            2 Common  ANY     Same Rounding 1,
    Subtract      "subtract"       2 Common  NUMBER  Same Rounding 1,
    Multiply      "multiply"       2 Common  ANY     Same Rounding 1,
    Divide        "divide"         2 Ratio   INEXACT Same Poles    4,
    FloorDivide   "floor_divide"   2 Numeric REAL    Same Division 20,
    Remainder     "remainder"      2 Numeric REAL    Same Division 20,
    Fmod          "fmod"           2 Numeric REAL    Same Division 20,
    Power         "power"          2 Numeric NUMBER  Same Poles    30,
    Negative      "negative"       1 Common  NUMBER  Same Never    1,
    Positive      "positive"       1 Common  NUMBER  Same Never    0,
    Absolute      "absolute"       1 Common  ANY     Real Never    1,
    Fabs          "fabs"           1 Inexact FLOAT   Same Never    1,
    Sign          "sign"           1 Common  NUMBER  Same Never    2,
    Conjugate     "conjugate"      1 Numeric NUMBER  Same Never    1,
    Square        "square"         1 Numeric NUMBER  Same Rounding 1,
    Reciprocal    "reciprocal"     1 Numeric NUMBER  Same Division 4,
    Sqrt          "sqrt"           1 Inexact INEXACT Same Rounding 4,
    Cbrt          "cbrt"           1 Inexact FLOAT   Same Never    20,
    Maximum       "maximum"        2 Common  ANY     Same Never    1,
    Minimum       "minimum"        2 Common  ANY     Same Never    1,
    Fmax          "fmax"           2 Common  ANY     Same Never    2,
    Fmin          "fmin"           2 Common  ANY     Same Never    2,
    Gcd           "gcd"            2 Common  INT     Same Never    40,
    Lcm           "lcm"            2 Common  INT     Same Never    40,
    Equal         "equal"          2 Common  ANY     Bool Never    1,
    NotEqual      "not_equal"      2 Common  ANY     Bool Never    1,
    Less          "less"           2 Common  ANY     Bool Never    1,
    LessEqual     "less_equal"     2 Common  ANY     Bool Never    1,
    Greater       "greater"        2 Common  ANY     Bool Never    1,
    GreaterEqual  "greater_equal"  2 Common  ANY     Bool Never    1,
    LogicalAnd    "logical_and"    2 Truth   BOOL    Same Never    1,
    LogicalOr     "logical_or"     2 Truth   BOOL    Same Never    1,
    LogicalXor    "logical_xor"    2 Truth   BOOL    Same Never    1,
    LogicalNot    "logical_not"    1 Truth   BOOL    Same Never    1,
    BitwiseAnd    "bitwise_and"    2 Common  BITS    Same Never    1,
    BitwiseOr     "bitwise_or"     2 Common  BITS    Same Never    1,
    BitwiseXor    "bitwise_xor"    2 Common  BITS    Same Never    1,
    Invert        "invert"         1 Common  BITS    Same Never    1,
    LeftShift     "left_shift"     2 Numeric INT     Same Never    1,
    RightShift    "right_shift"    2 Numeric INT     Same Never    1,
    BitwiseCount  "bitwise_count"  1 Numeric INT     U8   Never    2,
    IsNan         "isnan"          1 Common  ANY     Bool Never    1,
    IsInf         "isinf"          1 Common  ANY     Bool Never    1,
    IsFinite      "isfinite"       1 Common  ANY     Bool Never    1,
    Signbit       "signbit"        1 Inexact FLOAT   Bool Never    1,
    Floor         "floor"          1 Common  ORDERED Same Never    1,
    Ceil          "ceil"           1 Common  ORDERED Same Never    1,
    Trunc         "trunc"          1 Common  ORDERED Same Never    1,
    Rint          "rint"           1 Inexact INEXACT Same Never    1,
    Copysign      "copysign"       2 Inexact FLOAT   Same Never    1,
    Heaviside     "heaviside"      2 Inexact FLOAT   Same Never    2,
    Nextafter     "nextafter"      2 Inexact FLOAT   Same Rounding 10,
    Spacing       "spacing"        1 Inexact FLOAT   Same Rounding 10,
    Ldexp         "ldexp"          2 Scaling FLOAT   Same Rounding 10,
    ModfFraction  "modf_fraction"  1 Inexact FLOAT   Same Never    2,
    FrexpMantissa "frexp_mantissa" 1 Inexact FLOAT   Same Never    4,
    FrexpExponent "frexp_exponent" 1 Inexact FLOAT   I32  Never    4,
    Degrees       "degrees"        1 Inexact FLOAT   Same Rounding 1,
    Radians       "radians"        1 Inexact FLOAT   Same Rounding 1,
    Exp           "exp"            1 Inexact INEXACT Same Rounding 12,
    Exp2          "exp2"           1 Inexact INEXACT Same Rounding 12,
    Expm1         "expm1"          1 Inexact INEXACT Same Rounding 16,
    Log           "log"            1 Inexact INEXACT Same Poles    14,
    Log2          "log2"           1 Inexact INEXACT Same Poles    14,
    Log10         "log10"          1 Inexact INEXACT Same Poles    14,
    Log1p         "log1p"          1 Inexact INEXACT Same Poles    16,
    Logaddexp     "logaddexp"      2 Inexact FLOAT   Same Rounding 80,
    Logaddexp2    "logaddexp2"     2 Inexact FLOAT   Same Rounding 80,
    Sin           "sin"            1 Inexact INEXACT Same Rounding 16,
    Cos           "cos"            1 Inexact INEXACT Same Rounding 16,
    Tan           "tan"            1 Inexact INEXACT Same Rounding 20,
    Arcsin        "arcsin"         1 Inexact INEXACT Same Rounding 20,
    Arccos        "arccos"         1 Inexact INEXACT Same Rounding 20,
    Arctan        "arctan"         1 Inexact INEXACT Same Poles    20,
    Arctan2       "arctan2"        2 Inexact FLOAT   Same Rounding 24,
    Hypot         "hypot"          2 Inexact FLOAT   Same Rounding 12,
    Sinh          "sinh"           1 Inexact INEXACT Same Rounding 20,
    Cosh          "cosh"           1 Inexact INEXACT Same Rounding 20,
    Tanh          "tanh"           1 Inexact INEXACT Same Rounding 20,
    Arcsinh       "arcsinh"        1 Inexact INEXACT Same Rounding 24,
    Arccosh       "arccosh"        1 Inexact INEXACT Same Rounding 24,
    Arctanh       "arctanh"        1 Inexact INEXACT Same Poles    24,
}

impl Op {
    #[inline]
    fn row(self) -> &'static Row {
        &TABLE[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    #[inline]
    pub fn arity(self) -> usize {
        self.row().arity
    }

    /// Time for one element, in additions, roughly. The planner weighs recomputing a value by it.
    #[inline]
    #[doc(hidden)]
    pub fn cost(self) -> u32 {
        self.row().cost
    }

    #[inline]
    pub fn is_comparison(self) -> bool {
        matches!(self, Op::Equal | Op::NotEqual | Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual)
    }

    /// Whether the operation may be the combining step of a reduction or a scan.
    pub fn is_associative(self) -> bool {
        use Op::*;
        matches!(self, Add | Multiply | Maximum | Minimum | LogicalAnd | LogicalOr)
    }

    /// The cheaper operation that stands for a power with this one exponent, as in NumPy.
    #[inline]
    #[doc(hidden)]
    pub fn for_exponent(exponent: Number) -> Option<Op> {
        match exponent.parts() {
            (2.0, 0.0) => Some(Op::Square),
            (1.0, 0.0) => Some(Op::Positive),
            (0.5, 0.0) => Some(Op::Sqrt),
            (-1.0, 0.0) => Some(Op::Reciprocal),
            _ => None,
        }
    }

    /// The exceptions that count when the operation is computed in `dtype`. Any others are side effects of how it
    /// was computed.
    #[inline]
    pub fn raises(self, dtype: DType) -> Flags {
        match (self.row().raises, dtype.is_inexact()) {
            (Raises::Division, _) | (Raises::Poles, true) => Flags::ALL,
            (Raises::Rounding, true) => Flags::ALL.without(Flags::DIVIDE),
            _ => Flags::NONE,
        }
    }

    /// The signature that computes in `dtype`, if the operation is defined there.
    #[inline]
    pub fn signature(self, dtype: DType) -> Option<Signature> {
        let row = self.row();
        if row.kinds & (1 << dtype.kind() as u8) == 0 {
            return None;
        }
        let inputs = match row.takes {
            Takes::Choice => [DType::Bool, dtype, dtype],
            Takes::Scaling => [dtype, DType::I64, dtype],
            _ => [dtype; 3],
        };
        let output = match row.gives {
            Gives::Same => dtype,
            Gives::Bool => DType::Bool,
            Gives::Real => dtype.real(),
            Gives::U8 => DType::U8,
            Gives::I32 => DType::I32,
        };
        Some(Signature { inputs, output })
    }

    /// The type that `signature` computes in: the inverse of [`Op::signature`].
    #[inline]
    pub fn computes_in(self, signature: &Signature) -> DType {
        signature.inputs[self.promoted_operands().start]
    }

    /// The operands that take part in promotion.
    #[inline]
    pub fn promoted_operands(self) -> std::ops::Range<usize> {
        match self.row().takes {
            Takes::Choice => 1..3,
            Takes::Scaling => 0..1,
            _ => 0..self.arity(),
        }
    }

    /// The signature that NumPy picks for operands of these types, if there is one.
    #[inline]
    pub fn resolve(self, operands: &[DType]) -> Option<Signature> {
        let promoted = operands[self.promoted_operands()].iter().copied();
        let common = promoted.clone().reduce(DType::promote)?;
        self.signature(match self.row().takes {
            Takes::Numeric if common == DType::Bool => DType::I8,
            Takes::Ratio if !common.is_inexact() => DType::F64,
            Takes::Inexact => promoted.map(DType::to_inexact).reduce(DType::promote)?,
            Takes::Scaling if operands[1].promote(DType::I64) != DType::I64 => return None,
            Takes::Scaling => common.to_inexact(),
            Takes::Truth => DType::Bool,
            _ => common,
        })
    }
}

impl DType {
    /// The exceptions that count when a value is cast from this type to another.
    #[inline]
    pub fn cast_raises(self, to: DType) -> Flags {
        if self.is_inexact() && to.is_integer() {
            Flags::INVALID
        } else if to.is_inexact() && self.to_inexact().real().size() > to.real().size() {
            Flags::OVERFLOW | Flags::UNDERFLOW
        } else {
            Flags::NONE
        }
    }
}
