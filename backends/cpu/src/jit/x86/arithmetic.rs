//! The instructions for each primitive, and for the ends of sums.

use super::encode::{Opcode, Rm};
use super::memory::{LOAD, STORE};
use super::{BLOCK, Emitter, SCRATCH, bytes_of};
use crate::jit::ir::{Comparison, Place, Primitive, Rounding, Span};
use crate::jit::{BLOCK_HEADER, SUM_BYTES};

pub const AND: Opcode = Opcode::new(1, 1, 0xdb);
/// The register of these is the source.
pub const HIGH_16_BYTES: Opcode = Opcode::new(1, 3, 0x39).with(1);
const HIGH_32_BYTES: Opcode = Opcode::new(1, 3, 0x3b).with(1);
const ADD_DOUBLES: Opcode = Opcode::new(1, 1, 0x58).evex_w(true);
const WIDEN_SINGLES: Opcode = Opcode::new(0, 1, 0x5a);
/// The mask register that AVX-512 compares into.
const K1: u8 = 1;

/// An integer instruction, from its map and opcode for lanes of 1, 2, 4 and 8 bytes.
pub fn by_width(width: usize, forms: [(u8, u8); 4]) -> Opcode {
    let (map, opcode) = forms[width.ilog2() as usize];
    Opcode::new(1, map, opcode).evex_w(width == 8)
}

fn opcode(op: Primitive, width: usize) -> Opcode {
    let is_double = width == 8;
    let float = |opcode| Opcode::new(u8::from(is_double), 1, opcode).evex_w(is_double);
    match op {
        Primitive::Copy => LOAD,
        Primitive::Add => float(0x58),
        Primitive::Subtract => float(0x5c),
        Primitive::Multiply => float(0x59),
        Primitive::Divide => float(0x5e),
        Primitive::Sqrt => float(0x51),
        // The 8 in the mode keeps rounding from raising an exception.
        Primitive::Round(mode) => Opcode::new(1, 3, 0x08 + u8::from(is_double)).evex_w(is_double).with(match mode {
            Rounding::Nearest => 8,
            Rounding::Down => 9,
            Rounding::Up => 10,
            Rounding::TowardZero => 11,
        }),
        Primitive::Compare(comparison) => float(0xc2).with(match comparison {
            Comparison::Equal => 0x00,
            Comparison::Unordered => 0x03,
            Comparison::NotEqual => 0x04,
            Comparison::Less => 0x11,
            Comparison::LessEqual => 0x12,
        }),
        Primitive::IntAdd => by_width(width, [(1, 0xfc), (1, 0xfd), (1, 0xfe), (1, 0xd4)]),
        Primitive::IntSubtract => by_width(width, [(1, 0xf8), (1, 0xf9), (1, 0xfa), (1, 0xfb)]),
        Primitive::IntMultiply if width == 2 => Opcode::new(1, 1, 0xd5),
        Primitive::IntMultiply => Opcode::new(1, 2, 0x40),
        Primitive::IntEqual => by_width(width, [(1, 0x74), (1, 0x75), (1, 0x76), (2, 0x29)]),
        Primitive::IntGreater => by_width(width, [(1, 0x64), (1, 0x65), (1, 0x66), (2, 0x37)]),
        Primitive::IntToFloat => Opcode::new(0, 1, 0x5b),
        Primitive::And => AND,
        Primitive::Or => Opcode::new(1, 1, 0xeb),
        Primitive::Xor => Opcode::new(1, 1, 0xef),
        // AVX2's only.
        Primitive::Select => by_width(width, [(3, 0x4c), (3, 0x4c), (3, 0x4a), (3, 0x4b)]),
    }
}

impl Emitter<'_> {
    pub(super) fn compute(&mut self, op: Primitive, out: u8, inputs: [u8; 3], memory: Option<Place>) {
        let last = memory.map_or(Rm::Register(inputs[op.arity() - 1]), |place| self.address(place));
        let width = self.function.width;
        match op {
            Primitive::Copy if out == inputs[0] => {}
            Primitive::Select if self.is_evex => self.select_by_logic(out, inputs),
            Primitive::Select => self.vector(opcode(op, width).with(inputs[0] << 4), out, inputs[1], last),
            Primitive::Compare(_) | Primitive::IntEqual | Primitive::IntGreater => {
                self.compare(op, width, out, inputs[0], last)
            }
            _ => self.vector(opcode(op, width), out, if op.arity() == 2 { inputs[0] } else { 0 }, last),
        }
    }

    /// Compares lanes of this width into a mask.
    pub(super) fn compare(&mut self, op: Primitive, width: usize, out: u8, a: u8, b: Rm) {
        if !self.is_evex {
            return self.vector(opcode(op, width), out, a, b);
        }
        self.vector(opcode(op, width), K1, a, b);
        let spread = Opcode::new(2, 2, if width < 4 { 0x28 } else { 0x38 }).evex_w(matches!(width, 2 | 8));
        self.vector(spread, out, 0, Rm::Register(K1));
    }

    /// `vpternlogd` computes any function of three operands, of which the first is also its output.
    fn select_by_logic(&mut self, out: u8, inputs: [u8; 3]) {
        let first = inputs.iter().position(|&input| input == out).unwrap_or_else(|| {
            self.vector(LOAD, out, 0, Rm::Register(inputs[0]));
            0
        });
        let mut columns: [u8; 3] = [0xf0, 0xcc, 0xaa];
        columns.rotate_right(first);
        let [mask, if_clear, if_set] = columns;
        let logic = Opcode::new(1, 3, 0x25).with(mask & if_set | !mask & if_clear);
        self.vector(logic, out, inputs[(first + 1) % 3], Rm::Register(inputs[(first + 2) % 3]));
    }

    pub(super) fn add_to_totals(&mut self, register: u8, place: Place) {
        let (bytes, is_single, totals) = (bytes_of(self.span), self.function.width == 4, self.address(place));
        if self.span == Span::Element {
            // Only the lowest lane is added, by `vaddsd`.
            self.vector(if is_single { WIDEN_SINGLES } else { LOAD }, SCRATCH, 0, Rm::Register(register));
            self.vector(Opcode::new(3, 1, 0x58).evex_w(true), SCRATCH, SCRATCH, totals);
            return self.store_low(SCRATCH, 8, totals);
        }
        if !is_single {
            self.vector(ADD_DOUBLES, SCRATCH, register, totals);
            return self.vector(STORE, SCRATCH, 0, totals);
        }
        for (half, totals) in [(register, totals), (SCRATCH, totals.plus(bytes as isize))] {
            if half == SCRATCH {
                self.vector(
                    if bytes == 64 { HIGH_32_BYTES } else { HIGH_16_BYTES },
                    register,
                    0,
                    Rm::Register(SCRATCH),
                );
            }
            self.vector(WIDEN_SINGLES, SCRATCH, 0, Rm::Register(half));
            self.vector(ADD_DOUBLES, SCRATCH, SCRATCH, totals);
            self.vector(STORE, SCRATCH, 0, totals);
        }
    }

    /// Neighbours are added, and then pairs of those, which leaves the sum of each half of the lanes. Only VEX adds
    /// neighbours, and the sums are in registers that it reaches.
    pub(super) fn store_lanes(&mut self, sum: usize, first: u8) {
        if self.function.width == 4 {
            (0..2).for_each(|_| self.assembler.vex(Opcode::new(3, 1, 0x7c), 32, first, first, Rm::Register(first)));
        } else {
            let high = if self.is_evex { SCRATCH } else { first + 1 };
            if self.is_evex {
                self.vector(HIGH_32_BYTES, first, 0, Rm::Register(high));
            }
            self.assembler.vex(Opcode::new(1, 1, 0x7c), 32, first, first, Rm::Register(high));
            self.assembler.vex(HIGH_16_BYTES, 32, first, 0, Rm::Register(SCRATCH));
            self.assembler.vex(ADD_DOUBLES, 16, first, first, Rm::Register(SCRATCH));
        }
        self.assembler.vex(STORE, 32, first, 0, BLOCK.at(BLOCK_HEADER + sum * SUM_BYTES));
    }
}
