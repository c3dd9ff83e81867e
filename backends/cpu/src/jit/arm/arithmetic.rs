//! The instructions for each primitive, and for the ends of sums. The opcodes have the names of Arm's manual.

use super::encode::Transfer;
use super::{BLOCK, Emitter, SCRATCH, VECTOR, physical};
use crate::jit::ir::{Comparison, Place, Primitive, Register, Rounding, Span};
use crate::jit::{BLOCK_HEADER, SUM_BYTES};

// On float32. Bit 22 makes them float64.
const FADD: u32 = 0x4e20_d400;
const FADDP: u32 = 0x6e20_d400;
const FSUB: u32 = 0x4ea0_d400;
const FMUL: u32 = 0x6e20_dc00;
const FDIV: u32 = 0x6e20_fc00;
const FSQRT: u32 = 0x6ea1_f800;
const FMAX: u32 = 0x4e20_f400;
const FCMEQ: u32 = 0x4e20_e400;
const FRINTN: u32 = 0x4e21_8800;
const FRINTM: u32 = 0x4e21_9800;
const FRINTP: u32 = 0x4ea1_8800;
const FRINTZ: u32 = 0x4ea1_9800;
const SCVTF: u32 = 0x4e21_d800;
const DOUBLE: u32 = 1 << 22;
// On bytes. Bits 22 and 23 are the logarithm of the lanes' width.
const ADD: u32 = 0x4e20_8400;
const SUB: u32 = 0x6e20_8400;
const MUL: u32 = 0x4e20_9c00;
const CMEQ: u32 = 0x6e20_8c00;
const CMGT: u32 = 0x4e20_3400;
// On bits.
const AND: u32 = 0x4e20_1c00;
const BIC: u32 = 0x4e60_1c00;
const ORR: u32 = 0x4ea0_1c00;
const EOR: u32 = 0x6e20_1c00;
const BSL: u32 = 0x6e60_1c00;
const BIT: u32 = 0x6ea0_1c00;
const BIF: u32 = 0x6ee0_1c00;
const NOT: u32 = 0x6e20_5800;
/// These widen the low and the high two float32.
const FCVTL: u32 = 0x0e61_7800;
const FCVTL2: u32 = 0x4e61_7800;
/// On the lowest float64 alone.
const FADD_SCALAR: u32 = 0x1e60_2800;

impl Emitter<'_> {
    fn on_floats(&self, opcode: u32) -> u32 {
        if self.function.width == 8 { opcode | DOUBLE } else { opcode }
    }

    pub(super) fn compute(&mut self, op: Primitive, out: u8, [a, b, c]: [u8; 3]) {
        let on_integers = |opcode: u32| opcode | self.function.width.ilog2() << 22;
        let opcode = match op {
            Primitive::Copy if out == a => return,
            Primitive::Copy => return self.assembler.emit(ORR, out, a, a),
            Primitive::Compare(comparison) => return self.compare(comparison, out, a, b),
            Primitive::Select => return self.select(out, a, b, c),
            Primitive::Add => self.on_floats(FADD),
            Primitive::Subtract => self.on_floats(FSUB),
            Primitive::Multiply => self.on_floats(FMUL),
            Primitive::Divide => self.on_floats(FDIV),
            Primitive::Sqrt => self.on_floats(FSQRT),
            Primitive::Round(Rounding::Nearest) => self.on_floats(FRINTN),
            Primitive::Round(Rounding::Down) => self.on_floats(FRINTM),
            Primitive::Round(Rounding::Up) => self.on_floats(FRINTP),
            Primitive::Round(Rounding::TowardZero) => self.on_floats(FRINTZ),
            Primitive::IntToFloat => SCVTF,
            Primitive::IntAdd => on_integers(ADD),
            Primitive::IntSubtract => on_integers(SUB),
            Primitive::IntMultiply => on_integers(MUL),
            Primitive::IntEqual => on_integers(CMEQ),
            Primitive::IntGreater => on_integers(CMGT),
            Primitive::And => AND,
            Primitive::Or => ORR,
            Primitive::Xor => EOR,
        };
        self.assembler.emit(opcode, out, a, if op.arity() == 2 { b } else { 0 });
    }

    /// NEON's ordering comparisons raise an exception for NaN. Equality does not, and nor does the maximum, which is
    /// NaN if either operand is. So `a <= b` is computed as `max(a, b) == b`.
    fn compare(&mut self, comparison: Comparison, out: u8, a: u8, b: u8) {
        let (equal, maximum, greater) = (self.on_floats(FCMEQ), self.on_floats(FMAX), SCRATCH[0]);
        let assembler = &mut self.assembler;
        if !matches!(comparison, Comparison::Equal | Comparison::NotEqual) {
            assembler.emit(maximum, greater, a, b);
        }
        match comparison {
            Comparison::Equal | Comparison::NotEqual => assembler.emit(equal, out, a, b),
            Comparison::Unordered => assembler.emit(equal, out, greater, greater),
            Comparison::LessEqual => assembler.emit(equal, out, greater, b),
            Comparison::Less => {
                assembler.emit(equal, greater, greater, b);
                assembler.emit(equal, out, a, b);
                assembler.emit(BIC, out, greater, out);
            }
        }
        if matches!(comparison, Comparison::NotEqual | Comparison::Unordered) {
            assembler.emit(NOT, out, out, 0);
        }
    }

    /// Each of the three instructions overwrites another of the operands.
    fn select(&mut self, out: u8, mask: u8, if_clear: u8, if_set: u8) {
        if out == if_clear {
            self.assembler.emit(BIT, out, if_set, mask);
        } else if out == if_set {
            self.assembler.emit(BIF, out, if_clear, mask);
        } else {
            self.compute(Primitive::Copy, out, [mask; 3]);
            self.assembler.emit(BSL, out, if_set, if_clear);
        }
    }

    pub(super) fn add_to_totals(&mut self, register: u8, place: Place) {
        let (totals, is_single, [total, widened]) = (self.address(place), self.function.width == 4, SCRATCH);
        let (add, bytes) = if self.span == Span::Element { (FADD_SCALAR, 8) } else { (FADD | DOUBLE, VECTOR) };
        let halves = if is_single && self.span != Span::Element { 2 } else { 1 };
        for (widen, totals) in [(FCVTL, totals), (FCVTL2, totals.plus(VECTOR as isize))].into_iter().take(halves) {
            if is_single {
                self.assembler.emit(widen, widened, register, 0);
            }
            self.assembler.transfer_vector(Transfer::Load, bytes, total, totals);
            self.assembler.emit(add, total, if is_single { widened } else { register }, total);
            self.assembler.transfer_vector(Transfer::Store, bytes, total, totals);
        }
    }

    /// Neighbours are added, and then pairs of those, which leaves the sum of each half of the lanes. The eight lanes
    /// fill two registers of float32, or four of float64.
    pub(super) fn store_lanes(&mut self, sum: usize, first: Register) {
        let (record, add_pairs) = (BLOCK.at(BLOCK_HEADER + sum * SUM_BYTES), self.on_floats(FADDP));
        let (assembler, lanes) = (&mut self.assembler, |number: u8| physical(first + number));
        if self.function.width == 4 {
            for (half, place) in [(lanes(0), record), (lanes(1), record.plus(VECTOR as isize))] {
                (0..2).for_each(|_| assembler.emit(add_pairs, half, half, half));
                assembler.transfer_vector(Transfer::Store, 4, half, place);
            }
        } else {
            for (left, right) in [(0, 1), (2, 3), (0, 2)] {
                assembler.emit(add_pairs, lanes(left), lanes(left), lanes(right));
            }
            assembler.transfer_vector(Transfer::Store, VECTOR, lanes(0), record);
        }
    }
}
