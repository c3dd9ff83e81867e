//! Loads and stores, which turn bools into masks and back.

use ndfuse_core::DType;

use super::encode::{Address, SP, Transfer};
use super::{Emitter, SCALARS, SCRATCH, VECTOR};
use crate::jit::Splat;
use crate::jit::ir::{Place, Span};

/// Loads one element into every lane. Bits 10 and 11 are the logarithm of its size.
const LD1R: u32 = 0x4d40_c000;
/// Loads one lane of 4 bytes, or with bit 10 of 8. Bits 30 and 12 say at which 4 bytes of the register it starts.
const LD1_LANE: u32 = 0x0d40_8000;
/// Sets the bytes in which both operands have a bit in common.
const CMTST: u32 = 0x4e20_8c00;
/// Doubles the width of the low lanes, with their signs. Their present width in bits goes at bit 16.
const SXTL: u32 = 0x0f00_a400;
/// Halves the width of the lanes. Bits 22 and 23 are the logarithm of the new width.
const XTN: u32 = 0x0e21_2800;
/// Shifts each byte right by seven bits.
const USHR_7: u32 = 0x6f09_0400;

impl Emitter<'_> {
    /// The elements that a register holds.
    fn lanes(&self) -> usize {
        if self.span == Span::Element { 1 } else { VECTOR / self.function.width }
    }

    /// The address of a place's first element.
    pub(super) fn address(&mut self, place: Place) -> Address {
        match place {
            Place::Stream { stream, vector } => {
                let offset = (vector * self.lanes()) as isize * self.function.streams[stream].step;
                Address { base: self.pointer(stream), offset }
            }
            Place::Scalar(scalar, _) => SCALARS.at(scalar * size_of::<Splat>()),
            Place::Spill(spill) => SP.at(spill * VECTOR),
            Place::Constant(_) => unreachable!("a constant is only loaded"),
        }
    }

    pub(super) fn load(&mut self, register: u8, place: Place) {
        if let Place::Constant(bits) = place {
            let at = self.constants.iter().position(|&known| known == bits).expect("the constant is in the pool");
            return self.assembler.load_literal(register, self.pool + at * VECTOR);
        }
        let (address, lanes) = (self.address(place), self.lanes());
        let Place::Stream { stream, .. } = place else {
            self.assembler.transfer_vector(Transfer::Load, VECTOR, register, address);
            if matches!(place, Place::Scalar(_, DType::Bool)) {
                self.assembler.emit(CMTST, register, register, register);
            }
            return;
        };
        let (stream, assembler) = (self.function.streams[stream], &mut self.assembler);
        let (size, repeats) = (stream.dtype.size(), stream.step == 0 || lanes == 1);
        if repeats {
            let pointer = assembler.resolve(address);
            assembler.emit(LD1R | size.ilog2() << 10, register, pointer.0, 0);
        } else if stream.is_contiguous() {
            assembler.transfer_vector(Transfer::Load, lanes * size, register, address);
        } else {
            // Only elements of 4 or 8 bytes have gaps between them here.
            assembler.transfer_vector(Transfer::Load, size, register, address);
            for lane in 1..lanes {
                let (pointer, word) = (assembler.resolve(address.plus(lane as isize * stream.step)), lane * size / 4);
                let which = ((word >> 1) << 30 | (word & 1) << 12 | (size / 8) << 10) as u32;
                assembler.emit(LD1_LANE | which, register, pointer.0, 0);
            }
        }
        if stream.dtype == DType::Bool {
            assembler.emit(CMTST, register, register, register);
            let doublings = if repeats { 0 } else { self.function.width.ilog2() };
            (0..doublings).for_each(|done| assembler.emit(SXTL | (8 << done) << 16, register, register, 0));
        }
    }

    pub(super) fn store(&mut self, mut register: u8, place: Place) {
        let (address, lanes) = (self.address(place), self.lanes());
        let Place::Stream { stream, .. } = place else {
            return self.assembler.transfer_vector(Transfer::Store, VECTOR, register, address);
        };
        let dtype = self.function.streams[stream].dtype;
        if dtype == DType::Bool {
            let halvings = if lanes == 1 { 0 } else { self.function.width.ilog2() };
            for opcode in (0..halvings).rev().map(|width| XTN | width << 22).chain([USHR_7]) {
                self.assembler.emit(opcode, SCRATCH[0], register, 0);
                register = SCRATCH[0];
            }
        }
        self.assembler.transfer_vector(Transfer::Store, lanes * dtype.size(), register, address);
    }
}
