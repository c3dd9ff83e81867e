//! The target for AArch64: a function's frame, pointers and jumps.
//!
//! A vector load cannot add both a column and an offset to its base. So, unlike on x86-64, each stream's pointer moves
//! along its row: it is always the address of the present column.

mod arithmetic;
mod encode;
mod memory;

use std::mem::offset_of;

use encode::{Address, Assembler, Condition, Gpr, SP, Transfer, ZERO};
use ndfuse_tiles::Source;

use super::Target;
use super::ir::{Function, Instruction, Place, Primitive, Register, Span, Stream, Test};

// The arguments of `Entry`, which Linux, macOS and Windows all pass in these registers.
const TABLE: Gpr = Gpr(0);
const ROWS: Gpr = Gpr(1);
const COLS: Gpr = Gpr(2);
const SCALARS: Gpr = Gpr(3);
const BLOCK: Gpr = Gpr(4);
const COLUMN: Gpr = Gpr(5);
/// A count of columns, a pitch, or one side of a test.
const AMOUNT: Gpr = Gpr(6);
/// Holds a stream's pointer for a moment, if that lives on the stack.
const FETCHED: Gpr = Gpr(16);
/// Registers for the pointers of streams. Those from 19 on must be preserved, and 18 belongs to the system.
const POINTERS: [u8; 19] = [7, 8, 9, 10, 11, 12, 13, 14, 15, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28];
/// The vector registers that any instruction may use.
const SCRATCH: [u8; 2] = [0, 1];
/// The low halves of these vector registers must be preserved, so the allocator gets them last.
const PRESERVED: std::ops::Range<u8> = 8..16;
const VECTOR: usize = 16;

pub struct Neon;

impl Target for Neon {
    fn is_supported(&self) -> bool {
        cfg!(target_endian = "little")
    }

    fn is_preferred(&self) -> bool {
        true
    }

    fn registers(&self) -> usize {
        32 - SCRATCH.len()
    }

    fn sum_registers(&self) -> usize {
        20
    }

    fn vector_sizes(&self) -> &'static [usize] {
        &[VECTOR]
    }

    fn loads_strided(&self) -> bool {
        true
    }

    fn reads_memory(&self, _: Primitive, _: Place, _: &[Stream], _: Span) -> bool {
        false
    }

    fn assemble(&self, function: &Function, bytes: &mut Vec<u8>) -> usize {
        bytes.resize(bytes.len().next_multiple_of(VECTOR), 0);
        let (pool, mut constants) = (bytes.len(), Vec::new());
        for instruction in &function.instructions {
            if let Instruction::Load(_, Place::Constant(bits)) = instruction
                && !constants.contains(bits)
            {
                constants.push(*bits);
                bytes.extend([bits.to_le_bytes(); VECTOR / 8].as_flattened());
            }
        }
        let start = bytes.len();
        Emitter { assembler: Assembler { bytes }, function, span: Span::Element, pool, constants }.function();
        start
    }
}

fn physical(register: Register) -> u8 {
    match register + SCRATCH.len() as u8 {
        low @ ..8 => low,
        middle @ 8..24 => middle + 8,
        high => high - 16,
    }
}

struct Emitter<'a> {
    assembler: Assembler<'a>,
    function: &'a Function,
    span: Span,
    /// Where the constants begin.
    pool: usize,
    constants: Vec<u64>,
}

impl Emitter<'_> {
    fn function(&mut self) {
        let function = self.function;
        let frame = self.enter();
        let (mut labels, mut jumps) = (vec![0; function.labels], Vec::new());
        for &instruction in &function.instructions {
            match instruction {
                Instruction::Span(span) => self.span = span,
                Instruction::Load(register, place) => self.load(physical(register), place),
                Instruction::Store(register, place) => self.store(physical(register), place),
                Instruction::Compute { op, out, inputs, memory } => {
                    assert!(memory.is_none(), "NEON computes only on registers");
                    self.compute(op, physical(out), inputs.map(physical))
                }
                Instruction::AddToTotals(register, place) => self.add_to_totals(physical(register), place),
                Instruction::StoreLanes { sum, first } => self.store_lanes(sum, first),
                Instruction::NextBlock(bytes) => self.assembler.add(BLOCK, BLOCK, bytes as isize),
                Instruction::MoveRows(rows) => self.move_pointers(
                    |_| true,
                    |assembler, pointer, stream| {
                        assembler.transfer_word(Transfer::Load, AMOUNT, field(stream, offset_of!(Source, pitch)));
                        assembler.add_product(pointer, pointer, AMOUNT, rows);
                    },
                ),
                Instruction::FirstColumn => {
                    self.move_along(|assembler, pointer, step| assembler.add_product(pointer, pointer, COLUMN, -step));
                    self.assembler.set(COLUMN, 0);
                }
                Instruction::Advance(columns) => {
                    self.move_along(|assembler, pointer, step| {
                        assembler.add(pointer, pointer, columns as isize * step)
                    });
                    self.assembler.add(COLUMN, COLUMN, columns as isize);
                }
                Instruction::LastColumns(columns) => {
                    self.assembler.add_product(AMOUNT, COLS, COLUMN, -1);
                    self.assembler.add(AMOUNT, AMOUNT, -(columns as isize));
                    self.move_along(|assembler, pointer, step| assembler.add_product(pointer, pointer, AMOUNT, step));
                    self.assembler.add(COLUMN, COLS, -(columns as isize));
                }
                Instruction::Label(label) => labels[label] = self.assembler.here(),
                Instruction::Jump(test, label) => {
                    let condition = self.test(test);
                    jumps.push((self.assembler.jump(condition), label));
                }
            }
        }
        jumps.into_iter().for_each(|(jump, label)| self.assembler.aim(jump, labels[label]));
        self.preserve(Transfer::Load);
        stack_steps(frame).for_each(|bytes| self.assembler.add(SP, SP, bytes));
        self.assembler.leave();
    }

    /// Makes the frame and returns its size. From the bottom it has the spills, the pointers that got no register, and
    /// the caller's registers.
    fn enter(&mut self) -> usize {
        let preserved = self.preserved();
        let frame = (self.preserved_start() + 8 * (preserved.0.len() + preserved.1.len())).next_multiple_of(16);
        // A frame of several pages is touched as it grows, so that it cannot step over the stack's guard page.
        for bytes in stack_steps(frame) {
            self.assembler.add(SP, SP, -bytes);
            self.assembler.transfer_word(Transfer::Store, ZERO, SP.at(0));
        }
        self.preserve(Transfer::Store);
        for (number, stream) in self.function.streams.iter().enumerate() {
            let pointer = POINTERS.get(number).map_or(FETCHED, |&register| Gpr(register));
            self.assembler.transfer_word(Transfer::Load, pointer, field(stream, offset_of!(Source, ptr)));
            self.put_back(number, pointer);
        }
        self.assembler.set(COLUMN, 0);
        frame
    }

    /// The general and the vector registers that the function changes, and that its caller expects to find unchanged.
    fn preserved(&self) -> (Vec<u8>, Vec<u8>) {
        let pointers = POINTERS.into_iter().take(self.function.streams.len());
        let is_written = |register: &u8| {
            self.function.instructions.iter().any(|instruction| {
                matches!(*instruction, Instruction::Load(out, _) | Instruction::Compute { out, .. } if physical(out) == *register)
            })
        };
        (pointers.filter(|&register| register > 18).collect(), PRESERVED.filter(is_written).collect())
    }

    fn preserved_start(&self) -> usize {
        self.function.spills * VECTOR + 8 * self.function.streams.len().saturating_sub(POINTERS.len())
    }

    fn preserve(&mut self, transfer: Transfer) {
        let ((general, vector), start) = (self.preserved(), self.preserved_start());
        let mut places = (start..).step_by(8).map(|offset| SP.at(offset));
        for (register, place) in general.into_iter().zip(&mut places) {
            self.assembler.transfer_word(transfer, Gpr(register), place);
        }
        for (register, place) in vector.into_iter().zip(places) {
            self.assembler.transfer_vector(transfer, 8, register, place);
        }
    }

    fn stacked_pointer(&self, stream: usize) -> Address {
        SP.at(self.function.spills * VECTOR + 8 * (stream - POINTERS.len()))
    }

    /// A register with the address of a stream's present column.
    fn pointer(&mut self, stream: usize) -> Gpr {
        POINTERS.get(stream).map(|&register| Gpr(register)).unwrap_or_else(|| {
            self.assembler.transfer_word(Transfer::Load, FETCHED, self.stacked_pointer(stream));
            FETCHED
        })
    }

    fn put_back(&mut self, stream: usize, pointer: Gpr) {
        if pointer == FETCHED {
            self.assembler.transfer_word(Transfer::Store, FETCHED, self.stacked_pointer(stream));
        }
    }

    fn move_pointers(&mut self, moves: fn(&Stream) -> bool, change: impl Fn(&mut Assembler<'_>, Gpr, &Stream)) {
        for (number, stream) in self.function.streams.iter().enumerate().filter(|(_, stream)| moves(stream)) {
            let pointer = self.pointer(number);
            change(&mut self.assembler, pointer, stream);
            self.put_back(number, pointer);
        }
    }

    /// Changes the pointer of each stream that differs from column to column, given its step.
    fn move_along(&mut self, change: impl Fn(&mut Assembler<'_>, Gpr, isize)) {
        self.move_pointers(
            |stream| stream.step != 0,
            |assembler, pointer, stream| change(assembler, pointer, stream.step),
        );
    }

    /// Sets the processor's flags, and returns the condition under which the test holds.
    fn test(&mut self, test: Test) -> Condition {
        let assembler = &mut self.assembler;
        match test {
            Test::Always => Condition::Always,
            Test::AtLeastLeft(columns) | Test::FewerLeft(columns) => {
                assembler.add(AMOUNT, COLUMN, columns as isize);
                assembler.compare(AMOUNT, COLS);
                if matches!(test, Test::FewerLeft(_)) { Condition::Higher } else { Condition::LowerOrSame }
            }
            Test::RowShorterThan(columns) => {
                assembler.count_down(ZERO, COLS, columns);
                Condition::Lower
            }
            Test::InBlock => {
                assembler.transfer_word(Transfer::Load, AMOUNT, BLOCK.at(0));
                assembler.compare(COLUMN, AMOUNT);
                Condition::Lower
            }
            Test::RowsLeft => {
                assembler.count_down(ROWS, ROWS, 1);
                Condition::NotEqual
            }
        }
    }
}

/// A frame's size as amounts of at most half a page.
fn stack_steps(frame: usize) -> impl Iterator<Item = isize> {
    (1..=frame as isize).rev().step_by(2048).map(|left| left.min(2048))
}

/// A field of a stream's entry in the table.
fn field(stream: &Stream, offset: usize) -> Address {
    TABLE.at(stream.entry * size_of::<Source>() + offset)
}
