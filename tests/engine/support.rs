//! Private runtimes, and short ways to make and read arrays.

use std::cell::RefCell;
use std::num::NonZeroUsize;

use ndfuse_core::{
    Caller, DType, Flags, Index, Input, Number, Op, Order, Origin, Recorder, Runtime, Scalar, View, Warning,
};
use ndfuse_cpu::{Cpu, MachineCode, Options};

pub fn cpu_backend(machine_code: MachineCode, threads: usize) -> Cpu {
    Cpu::new(Options { threads: NonZeroUsize::new(threads), machine_code })
}

pub fn cpu() -> &'static Runtime {
    Runtime::new(Box::new(cpu_backend(MachineCode::Auto, 2)))
}

/// A caller whose line the test sets, and that keeps its warnings.
#[derive(Default)]
pub struct Script {
    pub line: std::cell::Cell<u32>,
    pub warnings: RefCell<Vec<Warning>>,
}

impl Caller for Script {
    fn origin(&self) -> Origin {
        Origin { file: "script", line: self.line.get(), watch: Flags::DEFAULT, strict: false }
    }

    fn warn(&self, warning: Warning) {
        self.warnings.borrow_mut().push(warning);
    }
}

pub fn float(value: f64) -> Input<'static> {
    Input::Weak(Number::Float(value))
}

pub fn range(start: isize, stop: isize) -> Index {
    Index::Range { start: Some(start), stop: Some(stop), step: 1 }
}

pub trait Shorthand {
    /// 0, 1, 2 and so on as float64 in this shape, already computed.
    fn counting(&self, shape: &[usize]) -> View;
    fn binary<'a>(&self, op: Op, a: impl Into<Input<'a>>, b: impl Into<Input<'a>>) -> View;
    /// The elements in C order.
    fn scalars(&self, view: &View) -> Vec<Scalar>;
    fn floats(&self, view: &View) -> Vec<f64> {
        self.scalars(view).into_iter().map(|scalar| scalar.number().parts().0).collect()
    }
}

impl Shorthand for Recorder<'_> {
    fn counting(&self, shape: &[usize]) -> View {
        let [zero, one] = [0, 1].map(|value| Scalar::new(DType::F64, Number::Int(value)));
        let flat = self.arange(zero, one, shape.iter().product()).unwrap();
        let shaped = self.reshape(&flat, &shape.iter().map(|&extent| extent as isize).collect::<Vec<_>>()).unwrap();
        let own = self.cast(&shaped, DType::F64, Order::C).unwrap();
        drop((flat, shaped));
        self.flush().unwrap();
        own
    }

    fn binary<'a>(&self, op: Op, a: impl Into<Input<'a>>, b: impl Into<Input<'a>>) -> View {
        self.map(op, &[a.into(), b.into()], None).unwrap()
    }

    fn scalars(&self, view: &View) -> Vec<Scalar> {
        let (export, size) = (self.export(view, false).unwrap(), view.dtype().size() as isize);
        let mut offsets = vec![0];
        for (extent, stride) in view.layout().axes() {
            offsets = offsets.iter().flat_map(|at| (0..extent as isize).map(move |i| at + i * stride * size)).collect();
        }
        // SAFETY: these are the view's elements, which the export keeps.
        offsets.iter().map(|&at| unsafe { Scalar::read(view.dtype(), export.origin().offset(at)) }).collect()
    }
}
