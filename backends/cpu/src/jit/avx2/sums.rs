//! Float sums in registers, so that their terms never reach memory. See [`SummingEntry`](crate::jit::SummingEntry).

use ndfuse_core::Op;

use super::operations::{Constant, HIGH_HALF, LOAD};
use super::{COLS, COLUMN, Loop, POINTERS, Pass, REGISTERS, VECTOR_BYTES};
use crate::jit::x86::{Condition, Gpr, Integer, R11, Rm, Vex};
use crate::jit::{BLOCK_HEADER, SUM_BYTES, SUM_LANES};
use crate::program::{Home, Program, Step, Work};

/// The fifth argument: the present block's record.
const BLOCK: Gpr = POINTERS[0];
const STORE: Vex = Vex::new(0, 1, 0x11);
const ADD_DOUBLES: Vex = Vex::new(1, 1, 0x58);

/// Appends the function, and returns where it begins. `None` if the sums leave too few registers for the steps.
pub fn write_summing(bytes: &mut Vec<u8>, program: &Program) -> Option<usize> {
    let segment = program.segments.last()?;
    let mut code = Loop::new(bytes, program, &segment.steps, segment.width?);
    code.pointers = &POINTERS[1..];
    code.registers = REGISTERS.checked_sub(program.lane_sums().count() * code.vectors_in_a_sum())?;
    (code.most_held <= code.registers).then(|| code.function(Loop::blocks))
}

impl Loop<'_> {
    fn vectors_in_a_sum(&self) -> usize {
        SUM_LANES * self.emitter.width / VECTOR_BYTES
    }

    /// The loop over a row's blocks. The sums take the registers that the steps leave.
    fn blocks(&mut self) {
        let (sums, in_a_sum) = (self.registers as u8..REGISTERS as u8, self.vectors_in_a_sum());
        let block = self.emitter.assembler.here();
        let negative_zero = self.emitter.constant(Constant::SignBit);
        sums.clone().for_each(|sum| self.emitter.assembler.vector(LOAD, sum, 0, negative_zero));

        let (lanes, vectors) = (self.emitter.assembler.here(), in_a_sum.min(self.registers / self.most_held));
        (0..in_a_sum).step_by(vectors).for_each(|first| self.pass(Pass::Summing { first, vectors }));
        let assembler = &mut self.emitter.assembler;
        assembler.add(COLUMN, SUM_LANES as i32);
        assembler.integer(Integer::Compare, COLUMN, BLOCK.at(0));
        assembler.jump_back(Some(Condition::Below), lanes);

        // Neighbours are added, and then pairs of those, which leaves the sum of each half of the lanes.
        for (number, sum) in sums.clone().step_by(in_a_sum).enumerate() {
            let (last, is_double) = (sum + in_a_sum as u8 - 1, in_a_sum == 2);
            let add_neighbours = Vex::new(if is_double { 1 } else { 3 }, 1, 0x7c);
            assembler.vector(add_neighbours, sum, sum, Rm::Register(last));
            if is_double {
                assembler.vector(HIGH_HALF, sum, 0, Rm::Register(last));
                assembler.vector(ADD_DOUBLES.narrow(), sum, sum, Rm::Register(last));
            } else {
                assembler.vector(add_neighbours, sum, sum, Rm::Register(sum));
            }
            assembler.vector(STORE, sum, 0, BLOCK.at(BLOCK_HEADER + number * SUM_BYTES));
        }
        assembler.add(BLOCK, (BLOCK_HEADER + sums.len() / in_a_sum * SUM_BYTES) as i32);
        assembler.integer(Integer::Address, R11, COLUMN.at(SUM_LANES - 1));
        assembler.integer(Integer::Compare, R11, COLS);
        assembler.jump_back(Some(Condition::Below), block);
    }

    /// Adds a step's value to the sums that take it. Says whether nothing else wants it after the segment.
    pub(super) fn add_to_sums(&mut self, value: u8, step: &Step, vector: usize) -> bool {
        let (program, operand) = (self.program, self.program.operands[step.out]);
        for (number, _) in program.lane_sums().enumerate().filter(|(_, sum)| sum.values == step.out) {
            let sum = (self.registers + number * self.vectors_in_a_sum() + vector) as u8;
            self.emitter.compute(Work::Apply(Op::Add, operand.dtype), sum, [sum, value, 0]);
        }
        matches!(operand.home, Home::Slot(_))
            && !step.is_backup
            && program.folds.iter().all(|fold| fold.values != step.out || fold.sums_lanes)
            && program.scatters.iter().all(|&(_, from)| from != step.out)
    }
}
