//! Translates a function to Cranelift's IR, compiles that, and puts the code in executable memory.

use std::sync::LazyLock;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, AbiParam, BlockArg, InstBuilder, MemFlags, Signature, types};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use ndfuse_os::executable::Executable;

use crate::ir::{Binary, Block, Condition, Definition, Function, Statement, Terminator, Ty, Unary, Value, Width};
use crate::{Builder, prune};

static PROCESSOR: LazyLock<Result<OwnedTargetIsa, String>> = LazyLock::new(|| {
    let mut flags = settings::builder();
    let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
    // The builder has optimised. Cranelift's own passes would take a third longer, and move values back into loops.
    let passes = [("opt_level", "none"), ("enable_verifier", verifies), ("unwind_info", "false")];
    // Windows grows a stack only if a frame of several pages touches them in turn.
    let probes = [("enable_probestack", "true"), ("probestack_strategy", "inline")];
    for (name, value) in passes.into_iter().chain(probes) {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
});

pub fn has_fused_multiply_add() -> bool {
    PROCESSOR.as_ref().is_ok_and(|processor| processor.has_native_fma())
}

/// A function in executable memory.
pub struct Code(Executable);

impl Code {
    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    /// # Safety
    /// Given this argument, each load, store and call that the function makes must be valid.
    pub unsafe fn run(&self, argument: *mut u64) -> i64 {
        // SAFETY: the memory holds a function of this signature, and the caller vouches for what it does.
        unsafe { std::mem::transmute::<*const u8, unsafe extern "C" fn(*mut u64) -> i64>(self.0.as_ptr())(argument) }
    }
}

impl Builder {
    /// The error says why there is no code: an unknown processor, say, or a system that refuses executable memory.
    pub fn compile(&mut self) -> Result<Code, String> {
        self.convert_branches();
        let processor = PROCESSOR.as_ref().map_err(String::clone)?;
        let mut context = Context::new();
        context.func.signature = signature(processor.default_call_conv(), [Ty::Int].into_iter(), Ty::Int);
        translate(&self.function, &mut context.func)?;
        let compiled = context.compile(&**processor, &mut ControlPlane::default());
        let compiled = compiled.map_err(|error| format!("{:?}", error.inner))?;
        if !compiled.buffer.relocs().is_empty() {
            return Err("the processor lacks an instruction".into());
        }
        Executable::new(compiled.code_buffer())
            .map(Code)
            .map_err(|error| format!("executable memory was refused: {error}"))
    }
}

fn clif_type(ty: Ty) -> clif::Type {
    match ty {
        Ty::Flag => types::I8,
        Ty::Int => types::I64,
        Ty::F32 => types::F32,
        Ty::F64 => types::F64,
        Ty::F32x4 => types::F32X4,
        Ty::F64x2 => types::F64X2,
    }
}

fn stored_type(width: Width) -> clif::Type {
    match width {
        Width::Whole(ty) => clif_type(ty),
        Width::Signed(bytes) | Width::Unsigned(bytes) => {
            clif::Type::int_with_byte_size(bytes.into()).expect("an integer has 1, 2 or 4 bytes")
        }
    }
}

fn signature(call_conv: CallConv, parameters: impl Iterator<Item = Ty>, result: Ty) -> Signature {
    let params = parameters.map(|ty| AbiParam::new(clif_type(ty))).collect();
    Signature { params, returns: vec![AbiParam::new(clif_type(result))], call_conv }
}

struct Translation<'a> {
    function: &'a Function,
    cursor: FuncCursor<'a>,
    values: Vec<Option<clif::Value>>,
    /// The overflow flag of each `Checked` value.
    overflows: Vec<Option<clif::Value>>,
}

fn translate(function: &Function, target: &mut clif::Function) -> Result<(), String> {
    let order = prune::reachable(function);
    let (needed, values) = (prune::needed(function, &order), vec![None; function.nodes.len()]);
    let mut this = Translation { function, cursor: FuncCursor::new(target), overflows: values.clone(), values };
    let mut blocks = vec![None; function.blocks.len()];
    for &block in &order {
        let made = this.cursor.func.dfg.make_block();
        for &value in function[block].parameters.iter().filter(|value| needed[value.0 as usize]) {
            let ty = clif_type(function[value].ty);
            this.values[value.0 as usize] = Some(this.cursor.func.dfg.append_block_param(made, ty));
        }
        blocks[block.0 as usize] = Some(made);
    }
    let made = |block: Block| blocks[block.0 as usize].expect("a block that is jumped to can run");
    for &block in &order {
        let body = &function[block];
        this.begin(made(block), body.is_cold);
        for statement in &body.statements {
            match *statement {
                Statement::Define(value) if needed[value.0 as usize] => {
                    this.values[value.0 as usize] = Some(this.define(value))
                }
                Statement::Define(_) => {}
                Statement::Store { width, address, offset, value } => {
                    let (address, mut value) = (this.get(address), this.get(value));
                    if !matches!(width, Width::Whole(_)) {
                        value = this.cursor.ins().ireduce(stored_type(width), value);
                    }
                    this.cursor.ins().store(MemFlags::new().with_notrap(), value, address, offset);
                }
                Statement::Guard { flag, expected, exit, number } => {
                    // Without a block of its own, the number would be loaded on the path that goes on.
                    let [next, leaving] = [(); 2].map(|()| this.cursor.func.dfg.make_block());
                    this.branch(flag, !expected, leaving, next);
                    this.begin(leaving, true);
                    let number = this.cursor.ins().iconst(types::I64, i64::from(number));
                    this.cursor.ins().jump(made(exit), &[BlockArg::Value(number)]);
                    this.begin(next, body.is_cold);
                }
            }
        }
        match body.terminator {
            Terminator::Open => return Err("a block has no end".into()),
            Terminator::Jump(target, ref arguments) => {
                let pairs = arguments.iter().zip(&function[target].parameters);
                let pairs = pairs.filter(|(_, parameter)| needed[parameter.0 as usize]);
                let arguments: Vec<_> = pairs.map(|(&value, _)| BlockArg::Value(this.get(value))).collect();
                this.cursor.ins().jump(made(target), &arguments)
            }
            Terminator::Branch { flag, truth, later, sooner } => this.branch(flag, truth, made(later), made(sooner)),
            Terminator::Return(value) => {
                let value = this.get(value);
                this.cursor.ins().return_(&[value])
            }
        };
    }
    Ok(())
}

impl Translation<'_> {
    fn begin(&mut self, block: clif::Block, is_cold: bool) {
        self.cursor.func.layout.append_block(block);
        if is_cold {
            self.cursor.func.layout.set_cold(block);
        }
        self.cursor.goto_bottom(block);
    }

    /// Cranelift puts a branch's first target after all that its second leads to, and takes whatever lies before a back
    /// edge for part of the loop. So the way out must be the first, or registers go to values that the loop never uses.
    fn branch(&mut self, flag: Value, truth: bool, later: clif::Block, sooner: clif::Block) -> clif::Inst {
        let taken = match self.function[flag].definition {
            Definition::Compare(condition, a, b) => {
                let (is_float, a, b) = (self.function[a].ty.is_float(), self.get(a), self.get(b));
                self.compare(condition, truth, a, b, is_float)
            }
            _ if truth => self.get(flag),
            _ => {
                let flag = self.get(flag);
                self.cursor.ins().icmp_imm(IntCC::Equal, flag, 0)
            }
        };
        self.cursor.ins().brif(taken, later, &[], sooner, &[])
    }

    fn compare(
        &mut self,
        condition: Condition,
        truth: bool,
        a: clif::Value,
        b: clif::Value,
        is_float: bool,
    ) -> clif::Value {
        let (on_integers, on_floats) = match condition {
            Condition::Equal => (IntCC::Equal, FloatCC::Equal),
            Condition::NotEqual => (IntCC::NotEqual, FloatCC::NotEqual),
            Condition::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
            Condition::LessEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            Condition::Below => (IntCC::UnsignedLessThan, FloatCC::LessThan),
            Condition::BelowEqual => (IntCC::UnsignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            Condition::Unordered => (IntCC::NotEqual, FloatCC::Unordered),
        };
        match (is_float, truth) {
            (false, _) => self.cursor.ins().icmp(if truth { on_integers } else { on_integers.complement() }, a, b),
            (true, true) => self.cursor.ins().fcmp(on_floats, a, b),
            // For AArch64, Cranelift lacks the complements of `<` and `<=`, which hold for NaN.
            (true, false) if cfg!(target_arch = "aarch64") => {
                let holds = self.cursor.ins().fcmp(on_floats, a, b);
                self.cursor.ins().icmp_imm(IntCC::Equal, holds, 0)
            }
            (true, false) => self.cursor.ins().fcmp(on_floats.complement(), a, b),
        }
    }

    /// A constant is made anew at each use, since it belongs to no block.
    fn get(&mut self, value: Value) -> clif::Value {
        let Definition::Constant(ty, bits) = self.function[value].definition else {
            return self.values[value.0 as usize].expect("a value is defined before it is used");
        };
        let lanes: Vec<u8> = match ty {
            Ty::F32x4 => (f64::from_bits(bits) as f32).to_le_bytes().repeat(4),
            Ty::F64x2 => bits.to_le_bytes().repeat(2),
            _ => Vec::new(),
        };
        match ty {
            Ty::Flag | Ty::Int => self.cursor.ins().iconst(clif_type(ty), bits as i64),
            Ty::F32 => self.cursor.ins().f32const(f64::from_bits(bits) as f32),
            Ty::F64 => self.cursor.ins().f64const(f64::from_bits(bits)),
            Ty::F32x4 | Ty::F64x2 => {
                let lanes = self.cursor.func.dfg.constants.insert(lanes.into());
                self.cursor.ins().vconst(clif_type(ty), lanes)
            }
        }
    }

    fn define(&mut self, value: Value) -> clif::Value {
        let (function, node) = (self.function, &self.function[value]);
        let sources = node.definition.operands();
        let operands: Vec<_> = sources.iter().map(|&operand| self.get(operand)).collect();
        let (from, a, b) = (function[sources[0]].ty, operands[0], operands[operands.len().min(2) - 1]);
        let power_of_two = |value: Value| match function[value].definition {
            Definition::Constant(Ty::Int, bits) if bits.is_power_of_two() => Some(i64::from(bits.ilog2())),
            _ => None,
        };
        match node.definition {
            Definition::Constant(..) | Definition::Parameter(..) => unreachable!("no statement defines these"),
            Definition::Unary(op, _) => self.unary(op, a, from),
            // A shift can become part of an address.
            Definition::Binary(Binary::Multiply, _, factor) if power_of_two(factor).is_some() => {
                let count = self.cursor.ins().iconst(types::I8, power_of_two(factor).unwrap_or(0));
                self.cursor.ins().ishl(a, count)
            }
            Definition::Binary(op, ..) => self.binary(op, a, b, from.is_float()),
            Definition::Checked(checked, ..) => {
                let ins = self.cursor.ins();
                let (result, overflow) = match (checked.op, checked.is_signed) {
                    (Binary::Add, true) => ins.sadd_overflow(a, b),
                    (Binary::Add, false) => ins.uadd_overflow(a, b),
                    (Binary::Subtract, true) => ins.ssub_overflow(a, b),
                    (Binary::Subtract, false) => ins.usub_overflow(a, b),
                    (_, true) => ins.smul_overflow(a, b),
                    (_, false) => ins.umul_overflow(a, b),
                };
                self.overflows[value.0 as usize] = Some(overflow);
                result
            }
            Definition::Overflowed(result) => self.overflows[result.0 as usize].expect("the result comes first"),
            Definition::Compare(condition, ..) => self.compare(condition, true, a, b, from.is_float()),
            Definition::Select(..) => self.cursor.ins().select(a, b, operands[2]),
            Definition::MultiplyAdd(..) => self.cursor.ins().fma(a, b, operands[2]),
            Definition::Load(width, _, offset) => {
                let loaded = self.cursor.ins().load(stored_type(width), MemFlags::new().with_notrap(), a, offset);
                self.extended(width, loaded)
            }
            Definition::Call(_) => {
                let parameters = sources[1..].iter().map(|&argument| function[argument].ty);
                let signature = signature(self.cursor.func.signature.call_conv, parameters, node.ty);
                let signature = self.cursor.func.import_signature(signature);
                let call = self.cursor.ins().call_indirect(signature, a, &operands[1..]);
                self.cursor.func.dfg.first_result(call)
            }
        }
    }

    fn extended(&mut self, width: Width, narrow: clif::Value) -> clif::Value {
        match width {
            Width::Whole(_) => narrow,
            Width::Signed(_) => self.cursor.ins().sextend(types::I64, narrow),
            Width::Unsigned(_) => self.cursor.ins().uextend(types::I64, narrow),
        }
    }

    fn unary(&mut self, op: Unary, a: clif::Value, from: Ty) -> clif::Value {
        let ins = self.cursor.ins();
        match op {
            Unary::Negate if from.is_float() => ins.fneg(a),
            Unary::Negate => ins.ineg(a),
            Unary::Abs if from.is_float() => ins.fabs(a),
            Unary::Abs => ins.iabs(a),
            Unary::Sqrt => ins.sqrt(a),
            Unary::Floor => ins.floor(a),
            Unary::Ceil => ins.ceil(a),
            Unary::Trunc => ins.trunc(a),
            Unary::Round => ins.nearest(a),
            Unary::Convert(to) => match (from, to) {
                (Ty::Flag, _) => ins.uextend(types::I64, a),
                (Ty::Int, _) => ins.fcvt_from_sint(clif_type(to), a),
                (_, Ty::Flag | Ty::Int) => ins.fcvt_to_sint_sat(types::I64, a),
                (_, Ty::F32) => ins.fdemote(types::F32, a),
                (_, Ty::F64) => ins.fpromote(types::F64, a),
                (_, Ty::F32x4 | Ty::F64x2) => ins.splat(clif_type(to), a),
            },
            Unary::ConvertUnsigned(to) => ins.fcvt_from_uint(clif_type(to), a),
            Unary::Wrap(width) => {
                let narrow = ins.ireduce(stored_type(width), a);
                self.extended(width, narrow)
            }
            Unary::AnyBit => {
                let bits = ins.bitcast(clif_type(from).as_int(), MemFlags::new(), a);
                self.cursor.ins().vany_true(bits)
            }
        }
    }

    fn binary(&mut self, op: Binary, a: clif::Value, b: clif::Value, is_float: bool) -> clif::Value {
        let ins = self.cursor.ins();
        match op {
            Binary::Add if is_float => ins.fadd(a, b),
            Binary::Subtract if is_float => ins.fsub(a, b),
            Binary::Multiply if is_float => ins.fmul(a, b),
            Binary::Divide if is_float => ins.fdiv(a, b),
            Binary::Add => ins.iadd(a, b),
            Binary::Subtract => ins.isub(a, b),
            Binary::Multiply => ins.imul(a, b),
            Binary::Divide => ins.sdiv(a, b),
            Binary::DivideUnsigned => ins.udiv(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::ShiftLeft => ins.ishl(a, b),
            Binary::ShiftRight => ins.sshr(a, b),
            Binary::ShiftRightUnsigned => ins.ushr(a, b),
            Binary::Min => ins.smin(a, b),
            Binary::Max => ins.smax(a, b),
            Binary::CopySign => ins.fcopysign(a, b),
        }
    }
}
