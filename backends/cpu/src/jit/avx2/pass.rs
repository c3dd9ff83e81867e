//! One pass through a segment's steps: its registers, loads and stores. Bools are held as masks as wide as the lanes.

use ndfuse_core::DType;

use super::operations::{self, Constant, HIGH_HALF, LOAD, PAND, PXOR, compare_equal, compare_greater};
use super::{Loop, REGISTERS, SCALARS, VECTOR_BYTES};
use crate::jit::x86::{Integer, R11, RSP, Rm, Vex};
use crate::program::{Access, Home, OperandId, Step, Work};

/// How much of a row one pass through the steps takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    Vectors(usize),
    /// This many vectors from the one numbered `first`, whose values go to the lane sums.
    Summing {
        first: usize,
        vectors: usize,
    },
    Element,
}

impl Loop<'_> {
    /// The steps, each for all of the pass's vectors before the next, so that independent work lies side by side.
    pub(super) fn pass(&mut self, pass: Pass) {
        let (first, vectors) = match pass {
            Pass::Vectors(vectors) => (0, vectors),
            Pass::Summing { first, vectors } => (first, vectors),
            Pass::Element => (0, 1),
        };
        // The step whose value each group of `vectors` registers holds.
        let mut groups: Vec<Option<usize>> = vec![None; self.registers / vectors];
        for at in self.steps.clone() {
            let step = &self.program.steps[at];
            let held = |input: OperandId| self.maker(input, at).and_then(|m| groups.iter().position(|&g| g == Some(m)));
            let sources: Vec<Option<usize>> = step.inputs().iter().map(|&input| held(input)).collect();
            groups.iter_mut().for_each(|group| *group = group.filter(|&maker| self.is_held_after(maker, at)));
            let group = groups.iter().position(Option::is_none).expect("the segment's values fit in the registers");
            groups[group] = Some(at);
            for vector in 0..vectors {
                let out = (group * vectors + vector) as u8;
                let held = sources.iter().map(|source| source.map(|group| (group * vectors + vector) as u8));
                self.step(step, out, held, pass, first + vector, vector == 0);
                let is_spent = matches!(pass, Pass::Summing { .. }) && self.add_to_sums(out, step, first + vector);
                if self.is_stored(step) && !is_spent {
                    self.store(out, step.out, pass, first + vector);
                }
            }
        }
    }

    /// Computes a step for one vector, with those of its inputs that are `held` in registers. What is the same along
    /// the row is loaded only for the pass's first.
    fn step(
        &mut self,
        step: &Step,
        out: u8,
        held: impl Iterator<Item = Option<u8>>,
        pass: Pass,
        vector: usize,
        is_first: bool,
    ) {
        let resident = |input: OperandId| self.residents.iter().find(|known| known.0 == input).map(|known| known.1);
        let mut inputs: Vec<(OperandId, Option<u8>)> =
            step.inputs().iter().zip(held).map(|(&input, held)| (input, held.or(resident(input)))).collect();
        if let (Work::Cast(from, to), &[(input, None)]) = (step.work, &inputs[..])
            && from == to
        {
            return self.load(out, input, pass, vector);
        }
        let is_in_memory = |&(input, register): &(OperandId, Option<u8>)| {
            let is_splat = matches!(self.program.operands[input].home, Home::Scalar(_));
            register.is_none() && (is_splat || (pass != Pass::Element && !self.is_steady(input)))
        };
        let mut from_memory = None;
        if let Some((instruction, commutes)) = self.emitter.single_instruction(step.work) {
            if commutes && !is_in_memory(&inputs[1]) && is_in_memory(&inputs[0]) {
                inputs.swap(0, 1);
            }
            from_memory = inputs.pop_if(|last| is_in_memory(last)).map(|(operand, _)| (instruction, operand));
        }
        let (mut registers, mut next) = ([0; 3], REGISTERS as u8);
        for (register, (input, held)) in registers.iter_mut().zip(inputs) {
            *register = held.unwrap_or(next);
            next += u8::from(held.is_none());
            if held.is_none() && (is_first || !self.is_steady(input)) {
                self.load(*register, input, pass, vector);
            }
        }
        match from_memory {
            Some((instruction, operand)) => {
                let address = self.address(operand, vector);
                self.emitter.assembler.vector(instruction, out, registers[0], address);
            }
            None => self.emitter.compute(step.work, out, registers),
        }
    }

    /// The address of an operand's elements in one vector of the pass.
    fn address(&mut self, operand: OperandId, vector: usize) -> Rm {
        let (home, size) = (self.program.operands[operand].home, self.program.operands[operand].dtype.size());
        if let Home::Scalar(scalar) = home {
            return SCALARS.at(scalar * VECTOR_BYTES);
        }
        let stream = self.streams.binary_search(&operand).expect("the operand is a stream");
        let base = self.pointers.get(stream).copied().unwrap_or_else(|| {
            self.emitter.assembler.integer(Integer::Load, R11, RSP.at(8 * (stream - self.pointers.len())));
            R11
        });
        if home == Home::Arg(Access::Repeated) {
            return base.at(0);
        }
        Rm::Memory { base, scale: size, offset: (vector * VECTOR_BYTES / self.emitter.width * size) as i32 }
    }

    pub(super) fn load(&mut self, register: u8, operand: OperandId, pass: Pass, vector: usize) {
        let (address, operand) = (self.address(operand, vector), self.program.operands[operand]);
        let is_splat = matches!(operand.home, Home::Scalar(_));
        let repeats = !is_splat && (pass == Pass::Element || operand.home == Home::Arg(Access::Repeated));
        let (emitter, is_bool) = (&mut self.emitter, operand.dtype == DType::Bool);
        let zero = emitter.constant(Constant::Zero);
        if is_bool && emitter.width > 1 && !is_splat && !repeats {
            let widen_bytes = Vex::new(1, 2, 0x2f + emitter.width.ilog2() as u8);
            emitter.assembler.vector(widen_bytes, register, 0, address);
            emitter.assembler.vector(compare_greater(emitter.width), register, register, zero);
            return;
        }
        let broadcast = Vex::new(1, 2, [0x78, 0x79, 0x58, 0x59][operand.dtype.size().ilog2() as usize]);
        emitter.assembler.vector(if repeats { broadcast } else { LOAD }, register, 0, address);
        if is_bool {
            emitter.assembler.vector(compare_equal(1), register, register, zero);
            emitter.assembler.vector(PXOR, register, register, emitter.constant(Constant::Ones));
        }
    }

    fn store(&mut self, mut register: u8, operand: OperandId, pass: Pass, vector: usize) {
        let (address, dtype) = (self.address(operand, vector), self.program.operands[operand].dtype);
        let (emitter, spare) = (&mut self.emitter, operations::SPARE);
        let elements = if pass == Pass::Element { 1 } else { VECTOR_BYTES / emitter.width };
        if dtype == DType::Bool {
            if elements > 1 && emitter.width > 1 {
                // Packing bytes with saturation halves a mask of any width.
                let pack = Vex::new(1, 1, 0x63).narrow();
                emitter.assembler.vector(HIGH_HALF, register, 0, Rm::Register(spare));
                for _ in 0..emitter.width.ilog2() {
                    emitter.assembler.vector(pack, spare, register, Rm::Register(spare));
                    register = spare;
                }
            }
            emitter.assembler.vector(PAND, spare, register, emitter.constant(Constant::TrueBytes));
            register = spare;
        }
        let store = match elements * dtype.size() {
            1 => Vex::new(1, 3, 0x14).narrow().with(0),
            2 => Vex::new(1, 3, 0x15).narrow().with(0),
            4 => Vex::new(1, 1, 0x7e).narrow(),
            8 => Vex::new(1, 1, 0xd6).narrow(),
            16 => Vex::new(0, 1, 0x11).narrow(),
            _ => Vex::new(0, 1, 0x11),
        };
        emitter.assembler.vector(store, register, 0, address);
    }
}
