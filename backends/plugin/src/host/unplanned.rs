//! The host's backend beside a plugin that takes no kernels.
//!
//! Nothing is planned then, so the host gets instructions that it may not decline and whose inputs may overlap their
//! output. A backend with a compiler expects neither. This makes a kernel of each elementwise instruction.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Mutex, PoisonError};

use ndfuse_core::array::{Overlap, memory_order, overlap};
use ndfuse_core::backend::{Arg, Backend, Buffer, Compiler, Place, Program, Stage, StageArg};
use ndfuse_core::bytecode::{Action, Axes, Instruction, Operand};
use ndfuse_core::kernel::{Addresses, Expr, Kernel, Node, Sink, Value};
use ndfuse_core::{DEFAULT_EAGER_BELOW, DType, Error, Flags, Layout, Op, Result, Signature};

pub struct Unplanned<B> {
    backend: B,
    /// There is one for each operation and choice of types, so they need no limit.
    programs: Mutex<HashMap<Kernel, Box<Program>>>,
}

impl<B: Backend> Unplanned<B> {
    pub fn new(backend: B) -> Unplanned<B> {
        Unplanned { backend, programs: Mutex::default() }
    }

    /// # Safety
    /// As for [`Backend::execute`], and each input has the output's elements or none of them.
    unsafe fn map(&self, op: Op, signature: Signature, instruction: &Instruction<Arg<'_>>) -> Result<Flags> {
        let out = instruction.out;
        if out.layout.size() < DEFAULT_EAGER_BELOW
            // SAFETY: the caller's promises are passed on.
            && let Some(raised) = unsafe { self.backend.execute(instruction) }?
        {
            return Ok(raised);
        }
        let (mut kernel, mut scalars, mut values) = (Kernel::default(), Vec::new(), [0; 3]);
        let mut arrays = vec![(out.buffer, out.layout.clone())];
        for (position, input) in instruction.inputs.iter().enumerate() {
            let (expr, dtype) = match input {
                Operand::Scalar(scalar) => {
                    scalars.push(*scalar);
                    (Expr::Scalar(scalars.len() - 1), scalar.dtype())
                }
                Operand::Array(array) if relation(array, &out) == Overlap::Same => (Expr::Load(0), out.layout.dtype),
                Operand::Array(array) => {
                    arrays.push((array.buffer, array.layout.broadcast(&out.layout.shape)));
                    (Expr::Load(arrays.len() - 1), array.layout.dtype)
                }
            };
            let value = node(&mut kernel, expr, dtype, Flags::NONE);
            let value = cast(&mut kernel, value, signature.inputs[position]);
            values[position..if position == 0 { 3 } else { position + 1 }].fill(value);
        }
        let result = match op {
            Op::Copy | Op::Positive => values[0],
            _ => node(&mut kernel, Expr::Apply(op, values), signature.output, op.raises(op.computes_in(&signature))),
        };
        let value = cast(&mut kernel, result, out.layout.dtype);
        kernel.sinks.push(Sink { arg: 0, value, fold: None, watch: Flags::NONE });
        kernel.args.extend(arrays.iter().map(|(_, layout)| layout.dtype));

        let compiler = self.backend.compiler().expect("the host's backend runs kernels");
        let mut programs = self.programs.lock().unwrap_or_else(PoisonError::into_inner);
        let program = match programs.entry(kernel.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(compiler.compile(&kernel)?),
        };
        let stage = Stage {
            kernel: &kernel,
            program: &**program,
            shape: &out.layout.shape,
            folded: Axes::NONE,
            args: arrays.iter().map(|(buffer, layout)| StageArg { place: Place::Buffer(buffer), layout }).collect(),
            scalars: &scalars,
            shift: None,
            addresses: Addresses::NONE,
        };
        // SAFETY: the caller vouches for the arrays, of which the one that is written overlaps no other.
        let report = unsafe { compiler.launch(&[stage]) }?;
        Ok(report.raised.into_iter().fold(Flags::NONE, |all, (_, _, raised)| all | raised))
    }
}

impl<B: Backend> Backend for Unplanned<B> {
    fn name(&self) -> &str {
        self.backend.name()
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        None
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        let (Action::Map(op, signature), out) = (instruction.action, instruction.out) else {
            // SAFETY: the caller's promises are passed on; only a map's inputs overlap its output.
            return unsafe { self.backend.execute(instruction) };
        };
        if instruction.reads().all(|input| matches!(relation(input, &out), Overlap::Same | Overlap::Disjoint)) {
            // SAFETY: the overlap has just been checked.
            return unsafe { self.map(op, signature, instruction) }.map(Some);
        }
        let (dtype, order) = (out.layout.dtype, memory_order(out.layout.ndim(), [out.layout].into_iter()));
        let layout = Layout::dense_in(dtype, &out.layout.shape, order.into_iter());
        let bytes = layout.size() * dtype.size();
        let refused = || Error::Memory(format!("Unable to allocate {bytes} bytes for a copy of overlapping arrays"));
        let staged = Arg { buffer: &Buffer::host(bytes).ok_or_else(refused)?, layout: &layout };
        let copy = Instruction::new(Action::Map(Op::Copy, Signature::uniform(dtype)), out, [Operand::Array(staged)]);
        // SAFETY: the staged array fills a buffer of its own, so it overlaps nothing.
        unsafe {
            let raised = self.map(op, signature, &Instruction { out: staged, ..instruction.clone() })?;
            self.map(Op::Copy, Signature::uniform(dtype), &copy).and(Ok(Some(raised)))
        }
    }
}

fn relation(a: &Arg<'_>, b: &Arg<'_>) -> Overlap {
    if std::ptr::eq(a.buffer, b.buffer) { overlap(a.layout, b.layout) } else { Overlap::Disjoint }
}

fn node(kernel: &mut Kernel, expr: Expr, dtype: DType, watch: Flags) -> Value {
    let wanted = Node { expr, dtype, watch };
    kernel.nodes.iter().position(|&known| known == wanted).unwrap_or_else(|| {
        kernel.nodes.push(wanted);
        kernel.nodes.len() - 1
    })
}

fn cast(kernel: &mut Kernel, value: Value, to: DType) -> Value {
    let from = kernel.nodes[value].dtype;
    if from == to { value } else { node(kernel, Expr::Cast(value), to, from.cast_raises(to)) }
}
