//! The AVX2 instructions for each step. The output register may be an input's, so it is written last.

use ndfuse_core::{DType, Kind, Op};

use super::VECTOR_BYTES;
use crate::jit::Lanes;
use crate::jit::x86::{Assembler, Rm, Vex};
use crate::program::Work;

pub const SPARE: u8 = 15;
/// Free in any step with fewer than three inputs.
const SECOND_SPARE: u8 = 14;

pub const LOAD: Vex = Vex::new(0, 1, 0x10);
/// Its register is the source.
pub const HIGH_HALF: Vex = Vex::new(1, 3, 0x39).with(1);
pub const PAND: Vex = Vex::new(1, 1, 0xdb);
pub const PXOR: Vex = Vex::new(1, 1, 0xef);
const POR: Vex = Vex::new(1, 1, 0xeb);
const PANDN: Vex = Vex::new(1, 1, 0xdf);

// Quiet predicates: comparing with NaN raises nothing.
const EQUAL: u8 = 0x00;
const UNORDERED: u8 = 0x03;
const NOT_EQUAL: u8 = 0x04;
const LESS: u8 = 0x11;
const LESS_EQUAL: u8 = 0x12;
const GREATER_EQUAL: u8 = 0x1d;
const GREATER: u8 = 0x1e;

/// An integer instruction, from its map and opcode for lanes of 1, 2, 4 and 8 bytes.
fn by_width(width: usize, forms: [(u8, u8); 4]) -> Vex {
    let (map, opcode) = forms[width.ilog2() as usize];
    Vex::new(1, map, opcode)
}

pub fn compare_equal(width: usize) -> Vex {
    by_width(width, [(1, 0x74), (1, 0x75), (1, 0x76), (2, 0x29)])
}

pub fn compare_greater(width: usize) -> Vex {
    by_width(width, [(1, 0x64), (1, 0x65), (1, 0x66), (2, 0x37)])
}

fn subtract_integers(width: usize) -> Vex {
    by_width(width, [(1, 0xf8), (1, 0xf9), (1, 0xfa), (1, 0xfb)])
}

fn multiply_integers(width: usize) -> Vex {
    if width == 2 { Vex::new(1, 1, 0xd5) } else { Vex::new(1, 2, 0x40) }
}

pub fn lanes(work: Work) -> Lanes {
    use Op::*;
    let is_float = |dtype| matches!(dtype, DType::F32 | DType::F64);
    let has_lanes = |dtype: DType| dtype.is_integer() || is_float(dtype);
    let (known, dtype) = match work {
        Work::Cast(DType::Bool, DType::Bool) => return Lanes::Any,
        Work::Cast(DType::Bool, dtype) | Work::Cast(dtype, DType::Bool) => (has_lanes(dtype), dtype),
        Work::Cast(DType::I32, DType::F32) => (true, DType::F32),
        Work::Cast(from, to) => {
            (has_lanes(from) && (from == to || (from.is_integer() && to.is_integer() && from.size() == to.size())), to)
        }
        Work::Apply(op, DType::Bool) => {
            return if on_masks(op).is_some() || op == Where { Lanes::Any } else { Lanes::Unknown };
        }
        Work::Apply(_, dtype) if !has_lanes(dtype) => (false, dtype),
        Work::Apply(Where | Add | Subtract | Negative | Maximum | Minimum, dtype) => (true, dtype),
        Work::Apply(op, dtype) if op.is_comparison() => (true, dtype),
        Work::Apply(Multiply | Square, dtype) => (is_float(dtype) || matches!(dtype.size(), 2 | 4), dtype),
        Work::Apply(BitwiseAnd | BitwiseOr | BitwiseXor | Invert, dtype) => (true, dtype),
        Work::Apply(Divide | Reciprocal | Sqrt | Absolute | Fabs | Copysign | IsNan, dtype)
        | Work::Apply(Floor | Ceil | Trunc | Rint, dtype) => (is_float(dtype), dtype),
        Work::Apply(_, dtype) => (false, dtype),
    };
    if known { Lanes::Of(dtype.size()) } else { Lanes::Unknown }
}

/// The instruction for an operation on bools. With one input, the other is all ones.
fn on_masks(op: Op) -> Option<Vex> {
    match op {
        Op::LogicalAnd | Op::BitwiseAnd | Op::Multiply | Op::Minimum => Some(PAND),
        Op::LogicalOr | Op::BitwiseOr | Op::Add | Op::Maximum => Some(POR),
        Op::LogicalXor | Op::BitwiseXor | Op::NotEqual | Op::LogicalNot | Op::Invert => Some(PXOR),
        _ => None,
    }
}

/// A vector in the table before each function.
#[derive(Clone, Copy)]
pub enum Constant {
    Zero,
    Ones,
    SignBit,
    Magnitude,
    IntegerOne,
    FloatOne,
    TrueBytes,
}

pub struct Emitter<'a> {
    pub assembler: Assembler<'a>,
    /// The bytes in a lane.
    pub width: usize,
    constants: usize,
}

impl<'a> Emitter<'a> {
    /// Writes the constants.
    pub fn new(mut assembler: Assembler<'a>, width: usize) -> Emitter<'a> {
        assembler.align(VECTOR_BYTES);
        let (constants, sign) = (assembler.here(), 1u64 << (8 * width - 1));
        let float_one = if width == 8 { 1f64.to_bits() } else { 1f32.to_bits().into() };
        for lane in [0, u64::MAX, sign, sign - 1, 1, float_one, u64::from_le_bytes([1; 8])] {
            assembler.bytes.extend(lane.to_le_bytes()[..width].repeat(VECTOR_BYTES / width));
        }
        Emitter { assembler, width, constants }
    }

    pub fn constant(&self, constant: Constant) -> Rm {
        Rm::Code(self.constants + constant as usize * VECTOR_BYTES)
    }

    fn binary(&mut self, op: Vex, out: u8, a: u8, b: u8) {
        self.assembler.vector(op, out, a, Rm::Register(b));
    }

    fn with_constant(&mut self, op: Vex, out: u8, a: u8, constant: Constant) {
        self.assembler.vector(op, out, a, self.constant(constant));
    }

    fn float(&self, opcode: u8) -> Vex {
        Vex::new(u8::from(self.width == 8), 1, opcode)
    }

    fn compare_floats(&self, predicate: u8) -> Vex {
        self.float(0xc2).with(predicate)
    }

    fn select(&mut self, out: u8, mask: u8, if_set: u8, if_clear: u8) {
        let opcode = [0x4c, 0x4c, 0x4a, 0x4b][self.width.ilog2() as usize];
        self.binary(Vex::new(1, 3, opcode).with(mask << 4), out, if_clear, if_set);
    }

    /// The instruction for a step that is one, whose second input may so be in memory, and whether the inputs commute.
    pub fn single_instruction(&self, work: Work) -> Option<(Vex, bool)> {
        let Work::Apply(op, dtype) = work else { return None };
        Some(match (op, dtype.kind()) {
            (_, Kind::Bool) => return None,
            (Op::Add, Kind::Float) => (self.float(0x58), true),
            (Op::Subtract, Kind::Float) => (self.float(0x5c), false),
            (Op::Multiply, Kind::Float) => (self.float(0x59), true),
            (Op::Divide, Kind::Float) => (self.float(0x5e), false),
            (Op::Add, _) => (by_width(self.width, [(1, 0xfc), (1, 0xfd), (1, 0xfe), (1, 0xd4)]), true),
            (Op::Subtract, _) => (subtract_integers(self.width), false),
            (Op::Multiply, _) => (multiply_integers(self.width), true),
            _ => return None,
        })
    }

    /// Emits a step for which [`lanes`] is not `Unknown`.
    pub fn compute(&mut self, work: Work, out: u8, [a, b, c]: [u8; 3]) {
        if let Some((instruction, _)) = self.single_instruction(work) {
            return self.binary(instruction, out, a, b);
        }
        match work {
            Work::Cast(from, to) => self.cast(from, to, out, a),
            Work::Apply(Op::Where, _) => self.select(out, a, b, c),
            Work::Apply(op, dtype) if dtype.kind() == Kind::Float => self.on_floats(op, out, a, b),
            Work::Apply(op, dtype) => match on_masks(op).filter(|_| dtype == DType::Bool || is_bitwise(op)) {
                Some(logic) if op.arity() == 1 => self.with_constant(logic, out, a, Constant::Ones),
                Some(logic) => self.binary(logic, out, a, b),
                None => self.on_integers(op, dtype.kind() == Kind::Signed, out, a, b),
            },
        }
    }

    fn cast(&mut self, from: DType, to: DType, out: u8, a: u8) {
        match (from.kind(), to.kind()) {
            (Kind::Bool, Kind::Float) => self.with_constant(PAND, out, a, Constant::FloatOne),
            (Kind::Bool, Kind::Signed | Kind::Unsigned) => self.with_constant(PAND, out, a, Constant::IntegerOne),
            (Kind::Float, Kind::Bool) => self.with_constant(self.compare_floats(NOT_EQUAL), out, a, Constant::Zero),
            (Kind::Signed | Kind::Unsigned, Kind::Bool) => {
                self.with_constant(compare_equal(self.width), out, a, Constant::Zero);
                self.with_constant(PXOR, out, out, Constant::Ones);
            }
            (Kind::Signed, Kind::Float) => self.binary(Vex::new(0, 1, 0x5b), out, 0, a),
            _ => self.binary(LOAD, out, 0, a),
        }
    }

    fn on_floats(&mut self, op: Op, out: u8, a: u8, b: u8) {
        // The 8 in the mode keeps rounding from raising an exception.
        let round = |mode: u8| Vex::new(1, 3, 0x08 + u8::from(self.width == 8)).with(8 | mode);
        match op {
            Op::Square => self.binary(self.float(0x59), out, a, a),
            Op::Sqrt => self.binary(self.float(0x51), out, 0, a),
            Op::Reciprocal => {
                self.with_constant(LOAD, SPARE, 0, Constant::FloatOne);
                self.binary(self.float(0x5e), out, SPARE, a);
            }
            Op::Negative => self.with_constant(PXOR, out, a, Constant::SignBit),
            Op::Absolute | Op::Fabs => self.with_constant(PAND, out, a, Constant::Magnitude),
            Op::Copysign => {
                self.with_constant(PAND, SPARE, b, Constant::SignBit);
                self.with_constant(PAND, out, a, Constant::Magnitude);
                self.binary(POR, out, out, SPARE);
            }
            Op::Rint => self.binary(round(0), out, 0, a),
            Op::Floor => self.binary(round(1), out, 0, a),
            Op::Ceil => self.binary(round(2), out, 0, a),
            Op::Trunc => self.binary(round(3), out, 0, a),
            Op::IsNan => self.binary(self.compare_floats(UNORDERED), out, a, a),
            Op::Equal => self.binary(self.compare_floats(EQUAL), out, a, b),
            Op::NotEqual => self.binary(self.compare_floats(NOT_EQUAL), out, a, b),
            Op::Less => self.binary(self.compare_floats(LESS), out, a, b),
            Op::LessEqual => self.binary(self.compare_floats(LESS_EQUAL), out, a, b),
            Op::Greater => self.binary(self.compare_floats(GREATER), out, a, b),
            Op::GreaterEqual => self.binary(self.compare_floats(GREATER_EQUAL), out, a, b),
            // The processor's own maximum and minimum raise an exception on NaN, and drop it.
            Op::Maximum | Op::Minimum => {
                self.binary(self.compare_floats(if op == Op::Maximum { GREATER } else { LESS }), SPARE, a, b);
                self.binary(self.compare_floats(UNORDERED), SECOND_SPARE, a, a);
                self.binary(POR, SPARE, SPARE, SECOND_SPARE);
                self.select(out, SPARE, a, b);
            }
            _ => unreachable!("{op:?} has no lanes"),
        }
    }

    fn on_integers(&mut self, op: Op, signed: bool, out: u8, a: u8, b: u8) {
        let width = self.width;
        match op {
            Op::Square => self.binary(multiply_integers(width), out, a, a),
            Op::Negative => {
                self.binary(PXOR, SPARE, SPARE, SPARE);
                self.binary(subtract_integers(width), out, SPARE, a);
            }
            Op::Equal | Op::NotEqual => self.binary(compare_equal(width), out, a, b),
            Op::Greater | Op::LessEqual => self.greater(signed, out, a, b),
            Op::Less | Op::GreaterEqual => self.greater(signed, out, b, a),
            Op::Maximum | Op::Minimum => {
                self.greater(signed, SPARE, a, b);
                if op == Op::Maximum { self.select(out, SPARE, a, b) } else { self.select(out, SPARE, b, a) }
            }
            _ => unreachable!("{op:?} has no lanes"),
        }
        if matches!(op, Op::NotEqual | Op::LessEqual | Op::GreaterEqual) {
            self.with_constant(PANDN, out, out, Constant::Ones);
        }
    }

    /// Flipping the sign bits orders unsigned integers as signed ones.
    fn greater(&mut self, signed: bool, out: u8, mut a: u8, mut b: u8) {
        if !signed {
            self.with_constant(PXOR, SPARE, a, Constant::SignBit);
            self.with_constant(PXOR, SECOND_SPARE, b, Constant::SignBit);
            (a, b) = (SPARE, SECOND_SPARE);
        }
        self.binary(compare_greater(self.width), out, a, b);
    }
}

fn is_bitwise(op: Op) -> bool {
    matches!(op, Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor | Op::Invert)
}
