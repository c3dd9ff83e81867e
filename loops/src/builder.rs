//! Builds a function. A pure value or a guard that a dominating block already has is not made again, and a pure value
//! is made before the outermost loop in which its operands do not change.

use rustc_hash::FxHashMap;

use crate::ir::{Binary, Block, Body, Checked, Condition, Definition, Function, Node, Statement, Terminator};
use crate::ir::{Ty, Unary, Value, Width};

const ENTRY: Block = Block(0);

/// A block may be filled once all its forward edges exist. Only a loop's back edge may come later.
pub struct Builder {
    pub(crate) function: Function,
    current: Block,
    /// The blocks that jump to the heads of the open loops, the outermost first.
    preheaders: Vec<Block>,
    known: FxHashMap<Definition, (Value, Block)>,
    guarded: FxHashMap<(Value, bool), Block>,
}

impl Default for Builder {
    fn default() -> Builder {
        let (function, known, guarded) = Default::default();
        let mut builder = Builder { function, current: ENTRY, preheaders: Vec::new(), known, guarded };
        let entry = builder.block();
        builder.parameter(entry, Ty::Int);
        builder
    }
}

impl Builder {
    /// The address that the function is called with.
    pub fn argument(&self) -> Value {
        self.function[ENTRY].parameters[0]
    }

    /// How many values have been made.
    pub fn size(&self) -> usize {
        self.function.nodes.len()
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.function[value].ty
    }

    pub fn range(&self, value: Value) -> (i64, i64) {
        self.function[value].range
    }

    /// The value of an integer or a flag, if it is known.
    pub fn constant(&self, value: Value) -> Option<i64> {
        let (low, high) = self.range(value);
        (low == high).then_some(low)
    }

    pub fn float_constant(&self, value: Value) -> Option<f64> {
        match self.function[value].definition {
            Definition::Constant(Ty::F32 | Ty::F64, bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// Promises that an integer is within these bounds wherever it is used from now on.
    pub fn assume(&mut self, value: Value, low: i64, high: i64) {
        let range = &mut self.function.nodes[value.0 as usize].range;
        if range.0 != range.1 {
            *range = (range.0.max(low), range.1.min(high));
        }
    }

    pub fn block(&mut self) -> Block {
        self.function.blocks.push(Body::default());
        Block(self.function.blocks.len() as u32 - 1)
    }

    /// A block that seldom runs.
    pub fn cold_block(&mut self) -> Block {
        let block = self.block();
        self.function[block].is_cold = true;
        block
    }

    pub fn parameter(&mut self, block: Block, ty: Ty) -> Value {
        let value = self.node(Definition::Parameter(block, self.function[block].parameters.len() as u32), ty, block);
        self.function[block].parameters.push(value);
        value
    }

    pub fn current(&self) -> Block {
        self.current
    }

    pub fn switch_to(&mut self, block: Block) {
        self.current = block;
    }

    pub fn int(&mut self, value: i64) -> Value {
        self.literal(Ty::Int, value as u64)
    }

    pub fn flag(&mut self, value: bool) -> Value {
        self.literal(Ty::Flag, value.into())
    }

    /// A float, rounded to the type, or a vector of it.
    pub fn float(&mut self, ty: Ty, value: f64) -> Value {
        let value = if matches!(ty, Ty::F32 | Ty::F32x4) { f64::from(value as f32) } else { value };
        self.literal(ty, value.to_bits())
    }

    pub fn zero(&mut self, ty: Ty) -> Value {
        self.literal(ty, 0)
    }

    pub(crate) fn literal(&mut self, ty: Ty, bits: u64) -> Value {
        let definition = Definition::Constant(ty, bits);
        if let Some(&(value, _)) = self.known.get(&definition) {
            return value;
        }
        let value = self.node(definition.clone(), ty, ENTRY);
        self.known.insert(definition, (value, ENTRY));
        value
    }

    fn node(&mut self, definition: Definition, ty: Ty, block: Block) -> Value {
        let range = self.range_of(&definition, ty);
        self.function.nodes.push(Node { definition, ty, block, range });
        Value(self.function.nodes.len() as u32 - 1)
    }

    fn define(&mut self, definition: Definition, ty: Ty) -> Value {
        self.define_in(self.current, definition, ty)
    }

    pub(crate) fn define_in(&mut self, block: Block, definition: Definition, ty: Ty) -> Value {
        let value = self.node(definition, ty, block);
        self.function[block].statements.push(Statement::Define(value));
        value
    }

    fn pure(&mut self, definition: Definition, ty: Ty) -> Value {
        if let Some(value) = self.simplified(&definition, ty) {
            return value;
        }
        if let Some(&(value, _)) = self.known.get(&definition).filter(|&&(_, block)| self.dominates(block)) {
            return value;
        }
        // A division may trap, unless it follows its guard.
        let may_trap = matches!(definition, Definition::Binary(op, ..) if op.divides() && ty == Ty::Int);
        let latest =
            definition.operands().iter().map(|&operand| self.function[self.function[operand].block].depth).max();
        let has_operands = |&block: &Block| Some(self.function[block].depth) >= latest && self.dominates(block);
        let block = self.preheaders.iter().copied().find(has_operands).filter(|_| !may_trap).unwrap_or(self.current);
        let value = self.define_in(block, definition.clone(), ty);
        self.known.insert(definition, (value, block));
        value
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        let ty = match op {
            Unary::Convert(ty) | Unary::ConvertUnsigned(ty) => ty,
            Unary::AnyBit => Ty::Flag,
            _ => self.ty(a),
        };
        self.pure(Definition::Unary(op, a), ty)
    }

    pub fn convert(&mut self, a: Value, ty: Ty) -> Value {
        self.unary(Unary::Convert(ty), a)
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        assert_eq!(self.ty(a), self.ty(b), "the operands of {op:?}");
        self.pure(Definition::Binary(op, a, b), self.ty(a))
    }

    /// An operation on an integer and a constant.
    pub fn with(&mut self, op: Binary, a: Value, b: i64) -> Value {
        let b = self.int(b);
        self.binary(op, a, b)
    }

    pub fn not(&mut self, flag: Value) -> Value {
        let one = self.flag(true);
        self.binary(Binary::Xor, flag, one)
    }

    /// The wrapped result, and whether it overflowed.
    pub fn checked(&mut self, checked: Checked, a: Value, b: Value) -> (Value, Value) {
        let are_natural = |range: (i64, i64)| self.range(a).0 >= 0 && self.range(b).0 >= 0 && range.0 >= 0;
        if self.exact_range(checked.op, a, b).is_some_and(|range| checked.is_signed || are_natural(range)) {
            return (self.binary(checked.op, a, b), self.flag(false));
        }
        let value = self.pure(Definition::Checked(checked, a, b), Ty::Int);
        (value, self.pure(Definition::Overflowed(value), Ty::Flag))
    }

    pub fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        assert_eq!(self.ty(a), self.ty(b), "the operands of {condition:?}");
        self.pure(Definition::Compare(condition, a, b), Ty::Flag)
    }

    /// Compares an integer with a constant.
    pub fn is(&mut self, a: Value, condition: Condition, b: i64) -> Value {
        let b = self.int(b);
        self.compare(condition, a, b)
    }

    pub fn select(&mut self, flag: Value, a: Value, b: Value) -> Value {
        assert_eq!((self.ty(flag), self.ty(a)), (Ty::Flag, self.ty(b)));
        self.pure(Definition::Select(flag, a, b), self.ty(a))
    }

    /// `a * b + c`, rounded once. It needs [`crate::has_fused_multiply_add`].
    pub fn multiply_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.pure(Definition::MultiplyAdd(a, b, c), self.ty(a))
    }

    pub fn load(&mut self, width: Width, address: Value, offset: i32) -> Value {
        let ty = if let Width::Whole(ty) = width { ty } else { Ty::Int };
        let (address, offset) = self.split_address(address, offset);
        self.define(Definition::Load(width, address, offset), ty)
    }

    pub fn store(&mut self, width: Width, address: Value, offset: i32, value: Value) {
        assert_eq!(self.ty(value), if let Width::Whole(ty) = width { ty } else { Ty::Int });
        let (address, offset) = self.split_address(address, offset);
        self.function[self.current].statements.push(Statement::Store { width, address, offset, value });
    }

    /// Calls the C function at an address.
    pub fn call(&mut self, function: Value, arguments: &[Value], result: Ty) -> Value {
        self.define(Definition::Call([function].iter().chain(arguments).copied().collect()), result)
    }

    /// Whether a guard that the flag is as expected would do nothing here.
    pub fn is_sure(&self, flag: Value, expected: bool) -> bool {
        self.constant(flag) == Some(expected.into())
            || self.guarded.get(&(flag, expected)).is_some_and(|&block| self.dominates(block))
    }

    /// Goes to `exit`, whose one parameter gets `number`, unless the flag is as expected. An exit only stores values
    /// that were made before its first guard, and returns.
    pub fn guard(&mut self, flag: Value, expected: bool, exit: Block, number: u32) {
        assert_eq!(self.ty(flag), Ty::Flag);
        self.guarded.insert((flag, expected), self.current);
        self.function[self.current].statements.push(Statement::Guard { flag, expected, exit, number });
    }

    pub fn jump(&mut self, target: Block, arguments: &[Value]) {
        self.reach(target);
        self.function[self.current].terminator = Terminator::Jump(target, arguments.to_vec());
    }

    /// Jumps to the head of a loop, and goes on there. The loop is open until [`Builder::close_loops`].
    pub fn open_loop(&mut self, head: Block, arguments: &[Value]) {
        self.jump(head, arguments);
        self.preheaders.push(std::mem::replace(&mut self.current, head));
    }

    pub fn open_loops(&self) -> usize {
        self.preheaders.len()
    }

    /// Leaves only this many loops open.
    pub fn close_loops(&mut self, left: usize) {
        self.preheaders.truncate(left);
    }

    /// Ends the block with a branch to two new ones: for when the flag is set, and for when it is not. `later` is the
    /// truth for which the path leaves a loop, or skips ahead.
    pub fn branch(&mut self, flag: Value, later: bool) -> [Block; 2] {
        assert_eq!(self.ty(flag), Ty::Flag);
        let targets = [self.block(), self.block()];
        targets.into_iter().for_each(|target| self.reach(target));
        self.function[self.current].terminator = Terminator::Branch {
            flag,
            truth: later,
            later: targets[usize::from(!later)],
            sooner: targets[usize::from(later)],
        };
        targets
    }

    /// Says that the present block seldom runs.
    pub fn mark_cold(&mut self) {
        self.function[self.current].is_cold = true;
    }

    /// Says that the branch which will end the present block often goes either way. The words at the function's argument
    /// that its arms load and store must be valid on both paths.
    pub fn mark_unpredictable(&mut self) {
        self.function[self.current].is_unpredictable = true;
    }

    pub fn return_(&mut self, value: Value) {
        self.function[self.current].terminator = Terminator::Return(value);
    }

    /// Notes an edge from the present block.
    fn reach(&mut self, target: Block) {
        let (mut a, mut b) = (self.current, self.function[target].dominator.unwrap_or(self.current));
        while a != b {
            let deeper = if self.function[a].depth > self.function[b].depth { &mut a } else { &mut b };
            *deeper = self.function[*deeper].dominator.unwrap_or(ENTRY);
        }
        let depth = self.function[a].depth + 1;
        let body = &mut self.function[target];
        (body.dominator, body.depth) = (Some(a), depth);
    }

    fn dominates(&self, block: Block) -> bool {
        let mut at = self.current;
        while self.function[at].depth > self.function[block].depth {
            at = self.function[at].dominator.unwrap_or(ENTRY);
        }
        at == block
    }
}
