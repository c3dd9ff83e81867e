//! A PTX module, with its names resolved.

use std::ops::Range;

/// Register 0 is always zero. The next twelve are `%tid`, `%ntid`, `%ctaid` and `%nctaid`, and then come these.
pub const DISCARDED: usize = 13;
pub const CARRY: usize = 14;
pub const FIRST_DECLARED: usize = 15;

#[derive(Default)]
pub struct Module {
    pub code: Vec<Instruction>,
    pub entry: usize,
    pub most_threads: Option<u64>,
    pub registers: usize,
    /// Where each of the kernel's parameters lies among them all.
    pub parameters: Vec<Range<usize>>,
    /// No function is recursive, so each one's local arrays and parameters have a fixed place in a thread's memory.
    pub local_bytes: usize,
    pub shared_bytes: usize,
    /// The tables that it declares in global and constant memory.
    pub data: Vec<u8>,
}

/// A register plus a number. A number alone has register 0.
#[derive(Clone, Copy, Default)]
pub struct Operand {
    pub register: usize,
    pub number: u64,
    /// For a predicate.
    pub is_negated: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    /// Plain bits and predicates too.
    #[default]
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Default)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
}

impl Type {
    pub fn named(name: &str) -> Option<Type> {
        let (kind, bits) = match name.split_at_checked(1)? {
            ("p", "red") => (Kind::Unsigned, "1"),
            ("b" | "u", bits) => (Kind::Unsigned, bits),
            ("s", bits) => (Kind::Signed, bits),
            ("f", bits) => (Kind::Float, bits),
            _ => return None,
        };
        Some(Type { kind, bits: bits.parse().ok().filter(|bits| (1..=64).contains(bits))? })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    /// A register's low bits, extended as this type is.
    #[inline]
    pub fn extend(self, value: u64) -> u64 {
        let spare = 64 - self.bits;
        if self.kind == Kind::Signed { ((value << spare) as i64 >> spare) as u64 } else { value << spare >> spare }
    }
}

/// Declares an enum whose variants are spelt in PTX as their names are in lower case.
macro_rules! words {
    ($(#[$note:meta])* $name:ident: $($word:ident)*) => {
        $(#[$note])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($word),* }

        impl $name {
            pub fn named(word: &str) -> Option<$name> {
                const ALL: &[(&str, $name)] = &[$((stringify!($word), $name::$word)),*];
                ALL.iter().find(|known| known.0.eq_ignore_ascii_case(word)).map(|known| known.1)
            }
        }
    };
}

words! {
    Opcode: Mov Ld St Atom Red Cvta Cvt Selp Setp Set Testp Bra Brx Call Ret Exit Bar Barrier Trap Shfl Membar Fence
    Add Addc Sub Subc Mul Mad Madc Div Rem Abs Neg Min Max And Or Xor Not Shl Shr Shf Popc Clz Bfind Brev Bfe Bfi Prmt
    Fma Rcp Sqrt Rsqrt Ex2 Lg2 Sin Cos Tanh Copysign
}

words! {
    /// Those from `Rn` on change nothing here.
    Modifier: Eq Ne Lt Le Gt Ge Equ Neu Ltu Leu Gtu Geu Num Nan And Or Xor Finite Infinite Number Notanumber
    Hi Wide Cc L Wrap Shiftamt Ftz Sat Approx Rz Rm Rp Rni Rzi Rmi Rpi Shared To Cas Add Up Down
    Rn Lo R Clamp Full Global Local Param Const Nc Volatile Relaxed Gpu V2 V4 Uni Sync Idx Gl Sc
}

pub struct Instruction {
    pub opcode: Opcode,
    pub guard: Option<Operand>,
    pub modifiers: u128,
    /// The first type that it names, and the second.
    pub types: [Type; 2],
    pub operands: [Operand; 5],
    /// The members of the one operand that is in braces, and which operand that is.
    pub vector: Vec<Operand>,
    pub vector_at: usize,
    /// Where it may branch to, or the function that it calls.
    pub targets: Vec<usize>,
    /// For a call: the local bytes that are copied to a place before it, and those that are copied back after it.
    pub copies: [Vec<(Range<usize>, usize)>; 2],
    pub text: String,
}

impl Instruction {
    #[inline]
    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifiers >> modifier as u32 & 1 == 1
    }
}
