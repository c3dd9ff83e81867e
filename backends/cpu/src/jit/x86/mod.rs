//! The targets for x86-64: a function's frame, pointers and jumps.
//!
//! AVX2 and AVX-512 share all but their encoding, their comparisons and their selects. Under both, a mask is a vector.

mod arithmetic;
mod encode;
mod memory;

use std::mem::offset_of;

use encode::{Assembler, Condition, Gpr, Integer, Opcode, R11, RAX, RCX, RDI, RDX, RSI, RSP, Rm};
use ndfuse_core::DType;
use ndfuse_tiles::Source;

use super::ir::{Function, Instruction, Place, Primitive, Register, Span, Stream, Test};
use super::{Splat, Target};

// The arguments of `Entry`, under the System V convention.
const TABLE: Gpr = RDI;
const ROWS: Gpr = RSI;
const COLS: Gpr = RDX;
const SCALARS: Gpr = RCX;
const BLOCK: Gpr = POINTERS[0];
const COLUMN: Gpr = RAX;
/// Registers for the addresses of streams. The last six must be preserved.
const POINTERS: [Gpr; 9] = [Gpr(8), Gpr(9), Gpr(10), Gpr(3), Gpr(5), Gpr(12), Gpr(13), Gpr(14), Gpr(15)];
/// The vector register that any instruction may use. The allocator's registers follow it.
const SCRATCH: u8 = 0;
/// The bytes of a spilled value and of a constant.
const LARGEST_VECTOR: usize = 64;
/// The constant that makes bools of masks.
const TRUE_BYTES: u64 = u64::from_le_bytes([1; 8]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum X86 {
    Avx2,
    Avx512,
}

impl Target for X86 {
    fn is_supported(&self) -> bool {
        let has_avx512 = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        is_x86_feature_detected!("avx2") && (*self == X86::Avx2 || has_avx512)
    }

    /// Processors before Ice Lake, which lack VBMI2, lower their clock for arithmetic on 512 bits.
    fn is_preferred(&self) -> bool {
        *self == X86::Avx2 || is_x86_feature_detected!("avx512vbmi2")
    }

    fn registers(&self) -> usize {
        if *self == X86::Avx512 { 31 } else { 15 }
    }

    fn sum_registers(&self) -> usize {
        10
    }

    fn vector_sizes(&self) -> &'static [usize] {
        if *self == X86::Avx512 { &[64, 32] } else { &[32] }
    }

    fn loads_strided(&self) -> bool {
        *self == X86::Avx2
    }

    fn reads_memory(&self, op: Primitive, place: Place, streams: &[Stream], span: Span) -> bool {
        let is_whole_vector = match place {
            Place::Stream { stream, .. } => {
                streams[stream].is_contiguous() && streams[stream].dtype != DType::Bool && span != Span::Element
            }
            Place::Scalar(_, dtype) => dtype != DType::Bool && bytes_of(span) <= size_of::<Splat>(),
            Place::Constant(_) | Place::Spill(_) => true,
        };
        is_whole_vector && (op != Primitive::Select || *self == X86::Avx2)
    }

    fn assemble(&self, function: &Function, bytes: &mut Vec<u8>) -> usize {
        let mut assembler = Assembler { bytes };
        assembler.align(LARGEST_VECTOR);
        let (pool, mut constants) = (assembler.here(), vec![0, TRUE_BYTES]);
        for instruction in &function.instructions {
            if let Instruction::Load(_, Place::Constant(bits))
            | Instruction::Compute { memory: Some(Place::Constant(bits)), .. } = instruction
                && !constants.contains(bits)
            {
                constants.push(*bits);
            }
        }
        constants
            .iter()
            .for_each(|bits| assembler.bytes.extend([bits.to_le_bytes(); LARGEST_VECTOR / 8].as_flattened()));
        let (start, pointers) = (assembler.here(), &POINTERS[usize::from(function.has_blocks)..]);
        let (is_evex, span) = (*self == X86::Avx512, Span::Element);
        Emitter { assembler, function, is_evex, span, pool, constants, pointers, in_r11: None }.function();
        start
    }
}

/// The bytes of the registers that instructions use.
fn bytes_of(span: Span) -> usize {
    if let Span::Vector(bytes) = span { bytes } else { 16 }
}

fn physical(register: Register) -> u8 {
    SCRATCH + 1 + register
}

struct Emitter<'a> {
    assembler: Assembler<'a>,
    function: &'a Function,
    is_evex: bool,
    span: Span,
    /// Where the constants begin.
    pool: usize,
    constants: Vec<u64>,
    /// The registers of the first streams. The others have their addresses on the stack, above the spills.
    pointers: &'static [Gpr],
    /// The stream that `address` last worked out in R11, if that still holds it.
    in_r11: Option<usize>,
}

impl Emitter<'_> {
    fn function(&mut self) {
        let function = self.function;
        let used = function.streams.len() + POINTERS.len() - self.pointers.len();
        let saved = &POINTERS[3..used.clamp(3, POINTERS.len())];
        let frame = (function.spills * LARGEST_VECTOR + 8 * used.saturating_sub(POINTERS.len())) as i32;
        saved.iter().for_each(|&register| self.assembler.push(register));
        // A frame of several pages is touched as it grows, so that it cannot step over the stack's guard page.
        for left in (1..=frame).rev().step_by(2048) {
            self.assembler.add(RSP, -left.min(2048));
            self.assembler.integer(Integer::Store, R11, RSP.at(0));
        }
        for (number, stream) in function.streams.iter().enumerate() {
            self.assembler.integer(Integer::Load, R11, field(stream, offset_of!(Source, ptr)));
            self.assembler.integer(Integer::Store, R11, self.pointer(number));
        }
        let (mut labels, mut jumps) = (vec![0; function.labels], Vec::new());
        for &instruction in &function.instructions {
            match instruction {
                Instruction::Span(span) => self.span = span,
                Instruction::Load(register, place) => self.load(physical(register), place),
                Instruction::Store(register, place) => self.store(physical(register), place),
                Instruction::Compute { op, out, inputs, memory } => {
                    self.compute(op, physical(out), inputs.map(physical), memory)
                }
                Instruction::AddToTotals(register, place) => self.add_to_totals(physical(register), place),
                Instruction::StoreLanes { sum, first } => self.store_lanes(sum, physical(first)),
                Instruction::NextBlock(bytes) => self.assembler.add(BLOCK, bytes as i32),
                Instruction::MoveRows(rows) => self.move_rows(rows),
                Instruction::FirstColumn => self.assembler.integer(Integer::Xor, COLUMN, COLUMN),
                Instruction::Advance(columns) => self.assembler.add(COLUMN, columns as i32),
                Instruction::LastColumns(columns) => {
                    self.assembler.integer(
                        Integer::Address,
                        COLUMN,
                        Rm::Memory { base: COLS, scale: 0, offset: -(columns as i32) },
                    );
                }
                Instruction::Label(label) => labels[label] = self.assembler.here(),
                Instruction::Jump(test, label) => {
                    let condition = self.test(test);
                    jumps.push((self.assembler.jump(condition), label));
                }
            }
            if !matches!(instruction, Instruction::Load(..) | Instruction::Store(..) | Instruction::Compute { .. }) {
                self.in_r11 = None;
            }
        }
        jumps.into_iter().for_each(|(jump, label)| self.assembler.aim(jump, labels[label]));
        self.assembler.add(RSP, frame);
        saved.iter().rev().for_each(|&register| self.assembler.pop(register));
        self.assembler.leave();
    }

    /// Where the address of a stream's present row is.
    fn pointer(&self, stream: usize) -> Rm {
        let on_stack = || RSP.at(self.function.spills * LARGEST_VECTOR + 8 * (stream - self.pointers.len()));
        self.pointers.get(stream).map_or_else(on_stack, |&register| register.into())
    }

    fn move_rows(&mut self, rows: isize) {
        for (number, stream) in self.function.streams.iter().enumerate() {
            let (pitch, pointer) = (field(stream, offset_of!(Source, pitch)), self.pointer(number));
            if let (1, Rm::Register(register)) = (rows, pointer) {
                self.assembler.integer(Integer::Add, Gpr(register), pitch);
            } else {
                self.assembler.multiply(R11, pitch, rows as i32);
                self.assembler.integer(Integer::AddTo, R11, pointer);
            }
        }
    }

    /// Sets the processor's flags, and returns the condition under which the test holds.
    fn test(&mut self, test: Test) -> Option<Condition> {
        let assembler = &mut self.assembler;
        match test {
            Test::Always => return None,
            Test::AtLeastLeft(1) | Test::FewerLeft(1) => assembler.integer(Integer::Compare, COLUMN, COLS),
            Test::AtLeastLeft(columns) | Test::FewerLeft(columns) => {
                assembler.integer(Integer::Address, R11, COLUMN.at(columns - 1));
                assembler.integer(Integer::Compare, R11, COLS);
            }
            Test::RowShorterThan(columns) => assembler.compare(COLS, columns as i32),
            Test::InBlock => assembler.integer(Integer::Compare, COLUMN, BLOCK.at(0)),
            Test::RowsLeft => assembler.add(ROWS, -1),
        }
        Some(match test {
            Test::FewerLeft(_) => Condition::NotBelow,
            Test::RowsLeft => Condition::NotZero,
            _ => Condition::Below,
        })
    }

    /// `op register, second, rm` on the present span.
    fn vector(&mut self, op: Opcode, register: u8, second: u8, rm: Rm) {
        self.sized(op, bytes_of(self.span), register, second, rm);
    }

    fn sized(&mut self, op: Opcode, bytes: usize, register: u8, second: u8, rm: Rm) {
        if self.is_evex {
            self.assembler.evex(op, bytes, register, second, rm);
        } else {
            self.assembler.vex(op, bytes, register, second, rm);
        }
    }
}

/// A field of a stream's entry in the table.
fn field(stream: &Stream, offset: usize) -> Rm {
    TABLE.at(stream.entry * size_of::<Source>() + offset)
}
