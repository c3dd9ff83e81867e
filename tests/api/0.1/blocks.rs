// The example plugin of release 0.1. Never change it to suit the crates.

use ndfuse_plugin::{
    Action, Arg, Backend, Compiler, DType, Error, Expr, Flags, Fold, Instruction, Kernel, Op, Place, Program, Report,
    Result, Stage, StageArg,
};

ndfuse_plugin::export!(open);

struct Blocks {
    /// The elements in a block. The device string `blocks:64` sets it.
    length: usize,
}

fn open(options: &str) -> Result<Blocks> {
    match if options.is_empty() { Ok(256) } else { options.parse() } {
        Ok(length @ 1..=65_536) => Ok(Blocks { length }),
        _ => Err(Error::Value(format!("the length of a block is from 1 to 65536, not '{options}'"))),
    }
}

type Function = fn(f64, f64, f64) -> f64;

fn function(op: Op) -> Option<Function> {
    Some(match op {
        Op::Copy | Op::Positive => |x, _, _| x,
        Op::Where => |condition, yes, no| if condition != 0.0 { yes } else { no },
        Op::Add | Op::LogicalOr => |x, y, _| x + y,
        Op::Subtract => |x, y, _| x - y,
        Op::Multiply | Op::LogicalAnd => |x, y, _| x * y,
        Op::Divide => |x, y, _| x / y,
        Op::Negative => |x, _, _| -x,
        Op::Absolute => |x, _, _| x.abs(),
        Op::Square => |x, _, _| x * x,
        Op::Sqrt => |x, _, _| x.sqrt(),
        Op::Floor => |x, _, _| x.floor(),
        Op::Ceil => |x, _, _| x.ceil(),
        Op::Maximum => |x, y, _| if x > y || x.is_nan() { x } else { y },
        Op::Minimum => |x, y, _| if x < y || x.is_nan() { x } else { y },
        Op::Equal => |x, y, _| f64::from(x == y),
        Op::NotEqual => |x, y, _| f64::from(x != y),
        Op::Less => |x, y, _| f64::from(x < y),
        Op::LessEqual => |x, y, _| f64::from(x <= y),
        Op::Greater => |x, y, _| f64::from(x > y),
        Op::GreaterEqual => |x, y, _| f64::from(x >= y),
        Op::LogicalNot => |x, _, _| 1.0 - x,
        Op::Exp => |x, _, _| x.exp(),
        Op::Log => |x, _, _| x.ln(),
        Op::Sin => |x, _, _| x.sin(),
        Op::Cos => |x, _, _| x.cos(),
        Op::Tanh => |x, _, _| x.tanh(),
        _ => return None,
    })
}

impl Backend for Blocks {
    fn name(&self) -> &str {
        "an interpreter of fused kernels"
    }

    fn supports(&self, action: &Action, dtypes: &[DType]) -> bool {
        let is_known = match *action {
            Action::Map(op, _) => function(op).is_some(),
            Action::Fold { fold, .. } => fold == Fold::Reduce(Op::Add),
            _ => false,
        };
        is_known && dtypes.iter().all(|dtype| matches!(dtype, DType::Bool | DType::F32 | DType::F64))
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        Some(self)
    }

    /// All that this device supports comes as kernels.
    unsafe fn execute(&self, _: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        Ok(None)
    }
}

/// How to compute a node.
enum Step {
    Load(usize),
    Scalar(usize),
    Apply(Function, [usize; 3]),
}

impl Compiler for Blocks {
    fn compile(&self, kernel: &Kernel) -> Result<Box<Program>> {
        let steps = kernel.nodes.iter().map(|node| match node.expr {
            Expr::Load(array) => Some(Step::Load(array)),
            Expr::Scalar(scalar) => Some(Step::Scalar(scalar)),
            Expr::Cast(value) => Some(Step::Apply(|x, _, _| x, [value; 3])),
            Expr::Apply(op, values) => Some(Step::Apply(function(op)?, values)),
            _ => None,
        });
        let steps: Option<Vec<Step>> = steps.collect();
        Ok(Box::new(steps.ok_or_else(|| Error::Device("the kernel has a node that is not supported".into()))?))
    }

    unsafe fn launch(&self, stages: &[Stage<'_>]) -> Result<Report> {
        // SAFETY: the caller's promises are passed on.
        stages.iter().for_each(|stage| unsafe { self.run(stage) });
        Ok(Report::default())
    }
}

impl Blocks {
    /// # Safety
    /// Each array lies inside its buffer, and nothing else touches it.
    unsafe fn run(&self, stage: &Stage<'_>) {
        let (kernel, shape) = (stage.kernel, stage.shape);
        let steps: &Vec<Step> = stage.program.downcast_ref().expect("the program came from `compile`");
        // With the folded axes innermost, the terms of each sum follow one another.
        let mut axes: Vec<usize> = (0..shape.len()).collect();
        axes.sort_by_key(|&axis| stage.folded.contains(axis));
        let (size, terms) = (shape.iter().product(), stage.folded.count_in(shape));
        let mut values = vec![vec![0.0; self.length]; steps.len()];
        let mut sums = vec![Sum::default(); kernel.sinks.len()];

        for start in (0..size).step_by(self.length) {
            let block = start..size.min(start + self.length);
            for (node, step) in steps.iter().enumerate() {
                let dtype = kernel.nodes[node].dtype;
                for (lane, position) in block.clone().enumerate() {
                    let value = match *step {
                        // SAFETY: the position is within the launch's shape, which every array has.
                        Step::Load(array) => unsafe { load(dtype, address(&stage.args[array], &axes, position)) },
                        Step::Scalar(scalar) => stage.scalars[scalar].number().parts().0,
                        Step::Apply(function, [x, y, z]) => function(values[x][lane], values[y][lane], values[z][lane]),
                    };
                    values[node][lane] = rounded(dtype, value);
                }
            }
            for (sink, sum) in kernel.sinks.iter().zip(&mut sums) {
                let array = &stage.args[sink.arg];
                for (position, &value) in block.clone().zip(&values[sink.value]) {
                    let result =
                        if sink.fold.is_some() { sum.add(value, (position + 1) % terms == 0) } else { Some(value) };
                    if let Some(result) = result {
                        // SAFETY: as for the load.
                        unsafe { store(array.layout.dtype, address(array, &axes, position), result) };
                    }
                }
            }
        }
    }
}

/// A sum that keeps what each addition rounds away.
#[derive(Clone, Default)]
struct Sum {
    total: f64,
    lost: f64,
}

impl Sum {
    /// Adds a term. After the last it gives the sum, and starts again.
    fn add(&mut self, term: f64, is_last: bool) -> Option<f64> {
        let (large, small) = if self.total.abs() >= term.abs() { (self.total, term) } else { (term, self.total) };
        self.total += term;
        if self.total.is_finite() {
            self.lost += (large - self.total) + small;
        }
        is_last.then(|| std::mem::take(self)).map(|sum| sum.total + sum.lost)
    }
}

/// Where an array's element lies. Positions count through `axes`, the last fastest.
fn address(array: &StageArg<'_>, axes: &[usize], mut position: usize) -> *mut u8 {
    let (Place::Buffer(buffer), layout) = (array.place, array.layout) else { unreachable!("stages were not offered") };
    let mut offset = layout.offset;
    for &axis in axes.iter().rev() {
        offset += (position % layout.shape[axis]) as isize * layout.strides[axis];
        position /= layout.shape[axis];
    }
    buffer.host_ptr().wrapping_offset(offset * layout.dtype.size() as isize)
}

fn rounded(dtype: DType, value: f64) -> f64 {
    match dtype {
        DType::Bool => f64::from(value != 0.0),
        DType::F32 => f64::from(value as f32),
        _ => value,
    }
}

unsafe fn load(dtype: DType, from: *const u8) -> f64 {
    // SAFETY: the caller gives the address of an element of this type.
    unsafe {
        match dtype {
            DType::Bool => f64::from(*from),
            DType::F32 => f64::from(*from.cast::<f32>()),
            _ => *from.cast(),
        }
    }
}

unsafe fn store(dtype: DType, to: *mut u8, value: f64) {
    // SAFETY: the caller gives the address of an element of this type.
    unsafe {
        match dtype {
            DType::Bool => *to = u8::from(value != 0.0),
            DType::F32 => *to.cast() = value as f32,
            _ => *to.cast() = value,
        }
    }
}
