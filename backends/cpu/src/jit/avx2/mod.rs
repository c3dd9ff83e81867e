//! The AVX2 emitter: the loops round a segment.
//!
//! A row is done by an unrolled loop, then a vector at a time, then by one last vector that overlaps the one before.
//! Where that would repeat an update in place, the rest goes an element at a time, copied into every lane so that no
//! lane raises an exception of its own.

mod operations;
mod pass;
mod sums;

use std::mem::offset_of;
use std::ops::Range;

use ndfuse_core::DType;
use ndfuse_tiles::Source;
use operations::Emitter;
pub use operations::lanes;
use pass::Pass;
pub use sums::write_summing;

use super::x86::{Assembler, Condition, Gpr, Integer, R11, RAX, RCX, RDI, RDX, RSI, RSP, Rm};
use crate::program::{Access, Home, OperandId, Program, Step};

/// Vector registers that hold a segment's values. The three after them take a step's inputs, and the last is spare.
pub const REGISTERS: usize = 12;
const MOST_UNROLLED: usize = 4;
const VECTOR_BYTES: usize = 32;
/// Registers for the addresses of operands. The last six must be preserved.
const POINTERS: [Gpr; 9] = [Gpr(8), Gpr(9), Gpr(10), Gpr(3), Gpr(5), Gpr(12), Gpr(13), Gpr(14), Gpr(15)];
// The arguments of `Entry`, under the System V convention.
const TABLE: Gpr = RDI;
const ROWS: Gpr = RSI;
const COLS: Gpr = RDX;
const SCALARS: Gpr = RCX;
const COLUMN: Gpr = RAX;

pub fn is_available() -> bool {
    cfg!(unix) && is_x86_feature_detected!("avx2")
}

struct Loop<'a> {
    emitter: Emitter<'a>,
    program: &'a Program,
    steps: Range<usize>,
    /// The operands in memory. The first have registers, and the others places on the stack.
    streams: Vec<OperandId>,
    pointers: &'static [Gpr],
    /// The vector registers that are free for values, and the most values that are held at once.
    registers: usize,
    most_held: usize,
    /// Operands that are the same all along a row, and the registers that hold them.
    residents: Vec<(OperandId, u8)>,
    /// It overwrites an operand that it reads.
    in_place: bool,
}

/// Appends the function for these steps, and returns where it begins.
pub fn write(bytes: &mut Vec<u8>, program: &Program, steps: &Range<usize>, width: usize) -> usize {
    Loop::new(bytes, program, steps, width).function(|code| {
        let unrolled = (code.registers / code.most_held).min(MOST_UNROLLED);
        if unrolled > 1 {
            code.vector_loop(unrolled);
        }
    })
}

impl<'a> Loop<'a> {
    fn new(bytes: &'a mut Vec<u8>, program: &'a Program, steps: &Range<usize>, width: usize) -> Loop<'a> {
        let mut code = Loop {
            emitter: Emitter::new(Assembler::new(bytes), width),
            program,
            steps: steps.clone(),
            streams: vec![],
            pointers: &POINTERS,
            registers: REGISTERS,
            most_held: 1,
            residents: vec![],
            in_place: false,
        };
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for at in steps.clone() {
            let step = &program.steps[at];
            let from_memory = step.inputs().iter().filter(|&&input| code.maker(input, at).is_none());
            reads.extend(from_memory.filter(|&&input| !matches!(program.operands[input].home, Home::Scalar(_))));
            writes.extend(code.is_stored(step).then_some(step.out));
            let held = (steps.start..=at).filter(|&maker| code.is_held_after(maker, at)).count();
            code.most_held = code.most_held.max(held);
        }
        code.in_place = writes.iter().any(|out| reads.contains(out));
        code.streams = reads.into_iter().chain(writes).collect();
        code.streams.sort_unstable();
        code.streams.dedup();
        code
    }

    /// The step before `at` that leaves this operand in registers.
    fn maker(&self, operand: OperandId, at: usize) -> Option<usize> {
        (self.steps.start..at).find(|&maker| self.program.steps[maker].out == operand)
    }

    /// Whether a step of the segment after `at` reads the registers that `maker` filled.
    fn is_held_after(&self, maker: usize, at: usize) -> bool {
        let step = &self.program.steps[maker];
        let last_use = self.program.operands[step.out].last_use;
        let later = &self.program.steps[at + 1..self.steps.end];
        let is_read = || last_use < self.steps.end || later.iter().any(|later| later.inputs().contains(&step.out));
        maker == at || (last_use > at && is_read())
    }

    fn is_stored(&self, step: &Step) -> bool {
        step.is_backup || self.program.operands[step.out].last_use >= self.steps.end
    }

    /// Writes the function, in which `bulk` writes the loop that does most of a row. Returns where it begins.
    fn function(&mut self, bulk: impl Fn(&mut Self)) -> usize {
        let start = self.emitter.assembler.here();
        self.rows(&bulk);
        // That draft shows which registers are left over for what is the same along a row.
        let (program, used) = (self.program, self.emitter.assembler.used);
        let inputs = program.steps[self.steps.clone()].iter().flat_map(Step::inputs).copied();
        let mut steady: Vec<OperandId> = inputs.filter(|&input| self.is_steady(input)).collect();
        steady.retain(|&input| program.operands[input].dtype != DType::Bool);
        // Arguments come first, and gain most: a scalar can be an instruction's operand in memory.
        steady.sort_unstable();
        steady.dedup();
        self.residents = steady.into_iter().zip((0..16).filter(|register| used >> register & 1 == 0)).collect();
        if !self.residents.is_empty() {
            self.emitter.assembler.bytes.truncate(start);
            self.rows(&bulk);
        }
        start
    }

    /// Whether an operand is the same all along a row.
    fn is_steady(&self, operand: OperandId) -> bool {
        matches!(self.program.operands[operand].home, Home::Scalar(_) | Home::Arg(Access::Repeated))
    }

    fn rows(&mut self, bulk: &impl Fn(&mut Self)) {
        let lanes = VECTOR_BYTES / self.emitter.width;
        let used = self.streams.len() + POINTERS.len() - self.pointers.len();
        let saved = &POINTERS[3..used.clamp(3, POINTERS.len())];
        let frame = 8 * used.saturating_sub(POINTERS.len()) as i32;
        saved.iter().for_each(|&register| self.emitter.assembler.push(register));
        self.emitter.assembler.add(RSP, -frame);
        self.update_pointers(Integer::Load, offset_of!(Source, ptr));

        let row = self.emitter.assembler.here();
        self.emitter.assembler.integer(Integer::Xor, COLUMN, COLUMN);
        for (operand, register) in self.residents.clone() {
            self.load(register, operand, Pass::Vectors(1), 0);
        }
        bulk(self);
        let one_vector = self.vector_loop(1);
        let assembler = &mut self.emitter.assembler;
        assembler.integer(Integer::Compare, COLUMN, COLS);
        let row_done = assembler.jump_forward(Some(Condition::NotBelow));
        if !self.in_place {
            assembler.integer(Integer::Test, COLUMN, COLUMN);
            let too_short = assembler.jump_forward(Some(Condition::Zero));
            assembler.integer(Integer::Address, COLUMN, Rm::Memory { base: COLS, scale: 0, offset: -(lanes as i32) });
            assembler.jump_back(None, one_vector);
            assembler.land(too_short);
        }
        let one_element = assembler.here();
        self.pass(Pass::Element);
        let assembler = &mut self.emitter.assembler;
        assembler.add(COLUMN, 1);
        assembler.integer(Integer::Compare, COLUMN, COLS);
        assembler.jump_back(Some(Condition::Below), one_element);
        assembler.land(row_done);
        self.update_pointers(Integer::Add, offset_of!(Source, pitch));

        let assembler = &mut self.emitter.assembler;
        assembler.add(ROWS, -1);
        assembler.jump_back(Some(Condition::NotZero), row);
        assembler.add(RSP, frame);
        saved.iter().rev().for_each(|&register| assembler.pop(register));
        assembler.leave();
    }

    /// Loops while this many vectors remain in the row. Returns where a pass begins.
    fn vector_loop(&mut self, vectors: usize) -> usize {
        let (test, lanes) = (self.emitter.assembler.here(), VECTOR_BYTES / self.emitter.width);
        self.emitter.assembler.integer(Integer::Address, R11, COLUMN.at(vectors * lanes));
        self.emitter.assembler.integer(Integer::Compare, R11, COLS);
        let done = self.emitter.assembler.jump_forward(Some(Condition::Above));
        let pass = self.emitter.assembler.here();
        self.pass(Pass::Vectors(vectors));
        self.emitter.assembler.add(COLUMN, (vectors * lanes) as i32);
        self.emitter.assembler.jump_back(None, test);
        self.emitter.assembler.land(done);
        pass
    }

    /// Loads a field of each stream's entry in the table into its pointer, or adds it.
    fn update_pointers(&mut self, op: Integer, field: usize) {
        let assembler = &mut self.emitter.assembler;
        for (stream, operand) in self.streams.iter().enumerate() {
            let field = TABLE.at(operand * size_of::<Source>() + field);
            match self.pointers.get(stream) {
                Some(&register) => assembler.integer(op, register, field),
                None => {
                    let place = RSP.at(8 * (stream - self.pointers.len()));
                    assembler.integer(Integer::Load, R11, place);
                    assembler.integer(op, R11, field);
                    assembler.integer(Integer::Store, R11, place);
                }
            }
        }
    }
}
