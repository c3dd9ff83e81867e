//! One instruction as a launch. Its kernel depends on its types alone, and its schedule on its shapes and strides too.

use std::sync::{Mutex, PoisonError};

use ndfuse_core::backend::{Arg, Place, Stage, StageArg};
use ndfuse_core::bytecode::{Action, Instruction, Operand};
use ndfuse_core::kernel::{Addresses, Builder, Expr, FoldOrder, Kernel, Node, Sink, Value};
use ndfuse_core::{Axes, DType, Flags, Layout, Result, Scalar};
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
        let compile =
            || Compiled { kernel: kernel_of(key), program: Variants::default(), prepared: Vec::new(), made: 0 };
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
struct Watchful(Kernel);

impl Builder for Watchful {
    type Source = ();

    fn kernel(&self) -> &Kernel {
        &self.0
    }

    fn node(&mut self, expr: Expr, dtype: DType, watch: Flags, (): ()) -> Value {
        let (nodes, wanted) = (&mut self.0.nodes, Node { expr, dtype, watch });
        nodes.iter().position(|&known| known == wanted).unwrap_or_else(|| {
            nodes.push(wanted);
            nodes.len() - 1
        })
    }
}

fn kernel_of(Key(action, inputs, out): Key) -> Kernel {
    let (mut builder, mut scalars) = (Watchful(Kernel { args: vec![out], ..Kernel::default() }), 0..);
    let value = builder.instruction(action, out, (), |builder, position| {
        let (input, dtype) = inputs[position].expect("the key has every operand");
        let expr = match input {
            Input::Scalar => Expr::Scalar(scalars.next().expect("the range has no end")),
            Input::Output => Expr::Load(0),
            Input::Array => {
                builder.0.args.push(dtype);
                Expr::Load(builder.0.args.len() - 1)
            }
        };
        builder.node(expr, dtype, Flags::NONE, ())
    });
    let (fold, watch) = match action {
        Action::Fold { fold, dtype, .. } => (Some(fold), fold.raises(dtype)),
        _ => (None, Flags::NONE),
    };
    builder.0.sinks.push(Sink { arg: 0, value, fold, watch });
    builder.0
}
