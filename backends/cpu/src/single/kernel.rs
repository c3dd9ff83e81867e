//! One instruction as a launch. Its kernel depends on its types alone, and its schedule on its shapes and strides too.

use std::sync::{Mutex, PoisonError};

use ndfuse_core::backend::{Arg, Place, Stage, StageArg};
use ndfuse_core::bytecode::{Action, Instruction, Operand};
use ndfuse_core::kernel::{Addresses, Expr, FoldOrder, Kernel, Node, Sink, Value};
use ndfuse_core::{Axes, DType, Flags, Layout, Op, Result, Scalar};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::MachineCode;
use crate::schedule::{self, Schedule};
use crate::threads::Threads;
use crate::variants::Variants;

/// The layouts for which a kernel keeps a schedule, and the kernels that are kept.
const MOST_SCHEDULES: usize = 4;
const MOST_KERNELS: usize = 512;

#[derive(Default)]
pub struct Kernels(Mutex<FxHashMap<Key, Compiled>>);

/// An action, what its inputs are, and the type of its output. Argument 0 is the output.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key(Action, [Option<(Input, DType)>; 3], DType);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Input {
    Scalar,
    Array,
    Output,
}

struct Compiled {
    kernel: Kernel,
    program: Variants,
    prepared: Vec<Prepared>,
    /// How many have been made. The oldest makes way.
    made: usize,
}

#[derive(Default)]
struct Prepared {
    /// For each argument, its layout as it was given, and as the loop nest sees it.
    layouts: Vec<[Layout; 2]>,
    order: Option<FoldOrder>,
    schedule: Option<Schedule>,
}

impl Kernels {
    /// # Safety
    /// As for [`crate::Cpu::run_single`].
    #[inline(never)]
    pub unsafe fn run(&self, threads: &Threads, instruction: &Instruction<Arg<'_>>) -> Result<Flags> {
        let (action, out) = (instruction.action, &instruction.out);
        let (mut arrays, mut scalars) = (SmallVec::<[&Arg<'_>; 4]>::new(), SmallVec::<[Scalar; 3]>::new());
        let mut key = Key(action, [None; 3], out.layout.dtype);
        arrays.push(out);
        for (kind, input) in key.1.iter_mut().zip(&instruction.inputs) {
            *kind = Some(match input {
                Operand::Scalar(scalar) => {
                    scalars.push(*scalar);
                    (Input::Scalar, scalar.dtype())
                }
                Operand::Array(array)
                    if matches!(action, Action::Map(..)) && array.host_origin() == out.host_origin() =>
                {
                    (Input::Output, out.layout.dtype)
                }
                Operand::Array(array) => {
                    arrays.push(array);
                    (Input::Array, array.layout.dtype)
                }
            });
        }
        let mut kernels = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if kernels.len() >= MOST_KERNELS {
            kernels.clear();
        }
        let compile = || Compiled { kernel: lower(key), program: Variants::default(), prepared: Vec::new(), made: 0 };
        let Compiled { kernel, program, prepared, made } = kernels.entry(key).or_insert_with(compile);
        let at = prepared.iter().position(|prepared| prepared.fits(&arrays)).unwrap_or_else(|| {
            let at = std::mem::replace(made, *made + 1) % MOST_SCHEDULES;
            prepared.resize_with(prepared.len().max(at + 1), Prepared::default);
            prepared[at].reset(action, &arrays);
            at
        });
        let Prepared { layouts, order, schedule } = &mut prepared[at];
        layouts.iter_mut().zip(&arrays).for_each(|([_, seen], array)| seen.offset = array.layout.offset);
        let args = layouts.iter().zip(&arrays);
        let stage = Stage {
            kernel,
            program,
            shape: &layouts[0][1].shape,
            folded: if let Action::Fold { axes, .. } = action { axes } else { Axes::NONE },
            args: args.map(|([_, layout], array)| StageArg { place: Place::Buffer(array.buffer), layout }).collect(),
            scalars: &scalars,
            shift: None,
            addresses: Addresses::NONE,
        };
        // SAFETY: the stage is the instruction, the program is its kernel's, and the schedule is for these strides.
        let report = unsafe { schedule::launch(threads, MachineCode::Off, &[stage], &[order.as_ref()], schedule) }?;
        Ok(report.raised.iter().fold(Flags::NONE, |all, raised| all | raised.2))
    }
}

impl Prepared {
    #[inline]
    fn fits(&self, arrays: &[&Arg<'_>]) -> bool {
        self.layouts.iter().zip(arrays).all(|([given, _], array)| given.axes().eq(array.layout.axes()))
    }

    fn reset(&mut self, action: Action, arrays: &[&Arg<'_>]) {
        let (model, order) = match action {
            Action::Fold { fold, dtype, axes } => (arrays[1], FoldOrder::new(fold, dtype, axes, &[arrays[1].layout])),
            _ => (arrays[0], None),
        };
        (self.order, self.schedule) = (order, None);
        self.layouts.clear();
        self.layouts
            .extend(arrays.iter().map(|array| [array.layout.clone(), array.layout.broadcast(&model.layout.shape)]));
    }
}

/// A kernel that watches for every exception.
fn lower(Key(action, inputs, out): Key) -> Kernel {
    let (mut kernel, mut values, mut scalars) = (Kernel { args: vec![out], ..Kernel::default() }, [0; 3], 0..);
    for (position, (input, dtype)) in inputs.into_iter().flatten().enumerate() {
        let expr = match input {
            Input::Scalar => Expr::Scalar(scalars.next().expect("the range has no end")),
            Input::Output => Expr::Load(0),
            Input::Array => {
                kernel.args.push(dtype);
                Expr::Load(kernel.args.len() - 1)
            }
        };
        let wanted = match action {
            Action::Map(_, signature) => signature.inputs[position],
            Action::Fold { dtype, .. } => dtype,
            _ => dtype,
        };
        let value = node(&mut kernel, expr, dtype, Flags::NONE);
        values[position..if position == 0 { 3 } else { position + 1 }].fill(cast(&mut kernel, value, wanted));
    }
    let (value, fold, watch) = match action {
        Action::Fold { fold, dtype, .. } => (values[0], Some(fold), fold.raises(dtype)),
        Action::Map(op, signature) if !matches!(op, Op::Copy | Op::Positive) => {
            let raises = op.raises(op.computes_in(&signature));
            let result = node(&mut kernel, Expr::Apply(op, values), signature.output, raises);
            (cast(&mut kernel, result, out), None, Flags::NONE)
        }
        _ => (cast(&mut kernel, values[0], out), None, Flags::NONE),
    };
    kernel.sinks.push(Sink { arg: 0, value, fold, watch });
    kernel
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
