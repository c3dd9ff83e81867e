//! Gives registers to the values of a body, in one pass forward.
//!
//! `a = Subtract(x, y); b = Multiply(a, a); Store(b, out)`, where `x` and `y` have places, becomes
//!
//! ```text
//! Load(r0, x);  r0 = Subtract(r0, [y]);  r0 = Multiply(r0, r0);  Store(r0, out)
//! ```
//!
//! A register is free again after its value's last use. When none is free, the value that is next used latest is
//! evicted: one that can be loaded again if there is any, and otherwise one that is spilled to the stack.

use super::Target;
use super::ir::{Body, Function, Instruction, Place, Primitive, Register, Span, Statement, Stream, Value};

pub struct Registers {
    /// A bit for each register that a body may use. There are at least three.
    pub free: u32,
    /// Places that registers hold all along a row.
    pub residents: Vec<(Place, Register)>,
}

/// The last statement that reads each value.
fn last_uses(body: &Body) -> Vec<usize> {
    let mut last = vec![0; body.places.len()];
    for (at, statement) in body.statements.iter().enumerate() {
        statement.inputs().iter().for_each(|&input| last[input] = at);
    }
    last
}

/// The most values that are live at once, leaving out those that one instruction loads again.
pub fn pressure(body: &Body, streams: &[Stream]) -> usize {
    let is_costly = |place| matches!(place, Place::Stream { stream, .. } if streams[stream].step != 0 && !streams[stream].is_contiguous());
    let (last, mut live, mut most) = (last_uses(body), Vec::new(), 1);
    for (at, statement) in body.statements.iter().enumerate() {
        for &input in statement.inputs() {
            live.extend((body.places[input].is_some_and(is_costly) && !live.contains(&input)).then_some(input));
        }
        live.retain(|&value| last[value] > at);
        if let &Statement::Compute { out, .. } = statement {
            live.push(out);
        }
        most = most.max(live.len());
    }
    most
}

struct Allocator<'a> {
    statements: &'a [Statement],
    function: &'a mut Function,
    last_uses: Vec<usize>,
    /// Where each value is in memory, and in which register.
    places: Vec<Option<Place>>,
    held_in: Vec<Option<Register>>,
    /// The value in each register that the body may use and that is not `free`.
    holders: [Option<Value>; u32::BITS as usize],
    free: u32,
    spills: usize,
}

/// Appends the body's instructions to the function.
pub fn allocate(target: &dyn Target, body: &Body, span: Span, registers: &Registers, function: &mut Function) {
    let resident = |place: &Option<Place>| registers.residents.iter().find(|known| Some(known.0) == *place);
    let mut allocator = Allocator {
        statements: &body.statements,
        function,
        last_uses: last_uses(body),
        places: body.places.clone(),
        held_in: body.places.iter().map(|place| resident(place).map(|known| known.1)).collect(),
        holders: [None; _],
        free: registers.free,
        spills: 0,
    };
    for (at, statement) in body.statements.iter().enumerate() {
        let instruction = match *statement {
            Statement::Compute { op, out, inputs } => allocator.compute(target, span, at, op, out, inputs),
            Statement::Store(value, place) => Instruction::Store(allocator.consume(value, at), place),
            Statement::AddToTotals(value, place) => Instruction::AddToTotals(allocator.consume(value, at), place),
            Statement::AddToLanes(value, out) => {
                let inputs = [out, allocator.consume(value, at), out];
                Instruction::Compute { op: Primitive::Add, out, inputs, memory: None }
            }
            Statement::MoveRows(rows) => Instruction::MoveRows(rows),
        };
        allocator.function.instructions.push(instruction);
    }
    function.spills = allocator.spills.max(allocator.function.spills);
}

impl Allocator<'_> {
    fn compute(
        &mut self,
        target: &dyn Target,
        span: Span,
        at: usize,
        op: Primitive,
        out: Value,
        mut inputs: [Value; 3],
    ) -> Instruction {
        let last = op.arity() - 1;
        // An input that will be wanted again is better kept, while there is room.
        let in_memory = |this: &Self, value: Value| {
            let stays = this.held_in[value].is_none() && (this.last_uses[value] == at || this.free == 0);
            let is_readable =
                |&place: &Place| op == Primitive::Copy || target.reads_memory(op, place, &this.function.streams, span);
            this.places[value].filter(|place| stays && is_readable(place))
        };
        if op.commutes() && in_memory(self, inputs[1]).is_none() && in_memory(self, inputs[0]).is_some() {
            inputs.swap(0, 1);
        }
        let memory = in_memory(self, inputs[last]).filter(|_| !inputs[..last].contains(&inputs[last]));
        let (mut registers, mut in_use) = ([0; 3], 0);
        for (register, &input) in registers.iter_mut().zip(&inputs[..op.arity() - usize::from(memory.is_some())]) {
            *register = self.fetch(input, at, in_use);
            in_use |= 1 << *register;
        }
        inputs[..op.arity()].iter().for_each(|&input| self.release_if_dead(input, at));
        let register = self.take(out, at + 1, 0);
        self.release_if_dead(out, at);
        match memory {
            Some(place) if op == Primitive::Copy => Instruction::Load(register, place),
            _ => Instruction::Compute { op, out: register, inputs: registers, memory },
        }
    }

    /// The register of a statement's one input.
    fn consume(&mut self, value: Value, at: usize) -> Register {
        let register = self.fetch(value, at, 0);
        self.release_if_dead(value, at);
        register
    }

    /// Brings a value into a register, without touching those `in_use`.
    fn fetch(&mut self, value: Value, at: usize, in_use: u32) -> Register {
        self.held_in[value].unwrap_or_else(|| {
            let register = self.take(value, at, in_use);
            let place = self.places[value].expect("a value that is in no register is in memory");
            self.function.instructions.push(Instruction::Load(register, place));
            register
        })
    }

    fn release_if_dead(&mut self, value: Value, at: usize) {
        if let Some(register) = self.held_in[value].filter(|_| self.last_uses[value] <= at)
            && self.holders[register as usize].take().is_some()
        {
            self.held_in[value] = None;
            self.free |= 1 << register;
        }
    }

    /// A register for a value. Next uses are counted from the statement `from`.
    fn take(&mut self, value: Value, from: usize, in_use: u32) -> Register {
        if self.free == 0 {
            self.evict(from, in_use);
        }
        let register = self.free.trailing_zeros() as Register;
        self.free &= !(1 << register);
        (self.holders[register as usize], self.held_in[value]) = (Some(value), Some(register));
        register
    }

    fn evict(&mut self, from: usize, in_use: u32) {
        let next_use = |value| self.statements[from..].iter().position(|statement| statement.inputs().contains(&value));
        let held = (0..).zip(self.holders).filter(|(register, _)| in_use >> register & 1 == 0);
        let (register, value): (Register, _) = held
            .filter_map(|(register, value)| Some((register, value?)))
            .max_by_key(|&(_, value)| (self.places[value].is_some(), next_use(value)))
            .expect("there are registers for an instruction's inputs");
        if self.places[value].is_none() {
            let place = *self.places[value].insert(Place::Spill(self.spills));
            self.function.instructions.push(Instruction::Store(register, place));
            self.spills += 1;
        }
        (self.holders[register as usize], self.held_in[value]) = (None, None);
        self.free |= 1 << register;
    }
}
