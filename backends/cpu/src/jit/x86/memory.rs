//! Loads and stores, which turn bools into masks and back.

use ndfuse_core::DType;

use super::arithmetic::{AND, HIGH_16_BYTES, by_width};
use super::encode::{Gpr, Integer, Opcode, R11, RSP, Rm};
use super::{COLUMN, Emitter, LARGEST_VECTOR, SCALARS, SCRATCH, TRUE_BYTES, bytes_of};
use crate::jit::Splat;
use crate::jit::ir::{Place, Primitive, Span, Stream};

pub const LOAD: Opcode = Opcode::new(0, 1, 0x10);
pub const STORE: Opcode = Opcode::new(0, 1, 0x11);
const PERMUTE_DOUBLES: Opcode = Opcode::new(1, 3, 0x01).vex_w();
const BLEND_WORDS: Opcode = Opcode::new(1, 3, 0x02);
const SHUFFLE_SINGLES: Opcode = Opcode::new(0, 1, 0xc6);

fn broadcast(size: usize) -> Opcode {
    by_width(size, [(2, 0x78), (2, 0x79), (2, 0x58), (2, 0x59)])
}

impl Emitter<'_> {
    /// The elements that a register holds.
    fn lanes(&self) -> usize {
        if let Span::Vector(bytes) = self.span { bytes / self.function.width } else { 1 }
    }

    /// The address of a place's first element. It may take R11.
    pub(super) fn address(&mut self, place: Place) -> Rm {
        let (number, vector) = match place {
            Place::Stream { stream, vector } => (stream, vector),
            Place::Scalar(scalar, _) => return SCALARS.at(scalar * size_of::<Splat>()),
            Place::Spill(spill) => return RSP.at(spill * LARGEST_VECTOR),
            Place::Constant(bits) => {
                let at = self.constants.iter().position(|&known| known == bits).expect("the constant is in the pool");
                return Rm::Code(self.pool + at * LARGEST_VECTOR);
            }
        };
        let (step, pointer) = (self.function.streams[number].step, self.pointer(number));
        let (is_scale, offset) = (matches!(step, 0 | 1 | 2 | 4 | 8), ((vector * self.lanes()) as isize * step) as i32);
        if let (true, Rm::Register(base)) = (is_scale, pointer) {
            return Rm::Memory { base: Gpr(base), scale: step as usize, offset };
        }
        if self.in_r11.replace(number) != Some(number) {
            if !is_scale {
                self.assembler.multiply(R11, COLUMN.into(), step as i32);
            }
            self.assembler.integer(if is_scale { Integer::Load } else { Integer::Add }, R11, pointer);
        }
        Rm::Memory { base: R11, scale: if is_scale { step as usize } else { 0 }, offset }
    }

    pub(super) fn load(&mut self, register: u8, place: Place) {
        let (address, width) = (self.address(place), self.function.width);
        let (dtype, repeats) = match place {
            Place::Constant(_) | Place::Spill(_) => return self.vector(LOAD, register, 0, address),
            Place::Scalar(_, dtype) => (dtype, true),
            Place::Stream { stream, .. } => {
                let stream = self.function.streams[stream];
                let repeats = stream.step == 0 || self.span == Span::Element;
                if !repeats && !stream.is_contiguous() {
                    return self.load_strided(register, stream, address);
                }
                (stream.dtype, repeats)
            }
        };
        let zero = self.address(Place::Constant(0));
        if dtype == DType::Bool && width > 1 && !repeats {
            let widen_bytes = Opcode::new(1, 2, 0x2f + width.ilog2() as u8);
            self.vector(widen_bytes, register, 0, address);
            return self.compare(Primitive::IntGreater, width, register, register, zero);
        }
        self.vector(if repeats { broadcast(dtype.size()) } else { LOAD }, register, 0, address);
        if dtype == DType::Bool {
            (0..2).for_each(|_| self.compare(Primitive::IntEqual, 1, register, register, zero));
        }
    }

    /// Loads 32 bytes of elements that have four or eight. Nothing is read before the lowest or after the highest.
    fn load_strided(&mut self, register: u8, Stream { step, .. }: Stream, address: Rm) {
        let (width, lanes) = (self.function.width as isize, self.lanes() as isize);
        if step == 2 * width {
            // The second load ends at the last element, so it has its elements in the odd lanes.
            let shuffle = if width == 8 { BLEND_WORDS.with(0b1100_1100) } else { SHUFFLE_SINGLES.with(0b11_01_10_00) };
            self.vector(LOAD, register, 0, address);
            self.vector(shuffle, register, register, address.plus(32 - width));
            self.vector(PERMUTE_DOUBLES.with(0b11_01_10_00), register, 0, Rm::Register(register));
        } else if step == -width {
            self.vector(PERMUTE_DOUBLES.with(0b00_01_10_11), register, 0, address.plus(width - 32));
            if width == 4 {
                self.vector(SHUFFLE_SINGLES.with(0b10_11_00_01), register, register, Rm::Register(register));
            }
        } else {
            self.vector(broadcast(width as usize), register, 0, address);
            for lane in 1..lanes {
                let words = if width == 8 { 0b11 << (2 * lane) } else { 1 << lane };
                self.vector(broadcast(width as usize), SCRATCH, 0, address.plus(lane * step));
                self.vector(BLEND_WORDS.with(words), register, register, Rm::Register(SCRATCH));
            }
        }
    }

    pub(super) fn store(&mut self, mut register: u8, place: Place) {
        let (address, width, lanes) = (self.address(place), self.function.width, self.lanes());
        let Place::Stream { stream, .. } = place else { return self.vector(STORE, register, 0, address) };
        let dtype = self.function.streams[stream].dtype;
        if dtype == DType::Bool {
            if lanes > 1 && width > 1 {
                self.narrow_mask(register);
                register = SCRATCH;
            }
            let ones = self.address(Place::Constant(TRUE_BYTES));
            self.vector(AND, SCRATCH, register, ones);
            register = SCRATCH;
        }
        self.store_low(register, lanes * dtype.size(), address);
    }

    /// Leaves a byte for each lane of a mask at the start of the scratch register.
    fn narrow_mask(&mut self, mut register: u8) {
        let halvings = self.function.width.ilog2() as u8;
        if self.is_evex {
            return self.vector(Opcode::new(2, 2, 0x2f + halvings), register, 0, Rm::Register(SCRATCH));
        }
        debug_assert_eq!(bytes_of(self.span), 32);
        self.vector(HIGH_16_BYTES, register, 0, Rm::Register(SCRATCH));
        for _ in 0..halvings {
            // Packing bytes with saturation halves a mask of any width.
            self.sized(Opcode::new(1, 1, 0x63), 16, SCRATCH, register, Rm::Register(SCRATCH));
            register = SCRATCH;
        }
    }

    /// Stores a register's first bytes.
    pub(super) fn store_low(&mut self, register: u8, bytes: usize, address: Rm) {
        let op = match bytes {
            1 => Opcode::new(1, 3, 0x14).with(0),
            2 => Opcode::new(1, 3, 0x15).with(0),
            4 => Opcode::new(1, 1, 0x7e),
            8 => Opcode::new(1, 1, 0xd6).evex_w(true),
            _ => STORE,
        };
        self.sized(op, bytes.max(16), register, 0, address);
    }
}
