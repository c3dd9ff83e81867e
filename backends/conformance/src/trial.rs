//! One run of a case on one runtime: its arrays, and the results that it asks to have compared.

use std::panic::Location;

use ndfuse_core::{Caller, DType, Flags, Input, Op, Order, Origin, Recorder, Result, Runtime, Scalar, View, Warning};

use crate::Options;
use crate::compare::{Observed, Tolerance, Values};
use crate::placement::{Placement, offsets};
use crate::sample::{Generator, Sample};

/// As any type this is a value that no case expects.
const SENTINEL: u8 = 0xd7;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Device,
    Reference,
}

struct Watching(Flags);

impl Caller for Watching {
    fn origin(&self) -> Origin {
        Origin { watch: self.0, ..Location::caller().origin() }
    }

    fn warn(&self, _: Warning) {}
}

/// A result to compare.
pub struct Expectation {
    label: String,
    view: View,
    tolerance: Tolerance<View>,
    operands: Vec<View>,
}

impl Expectation {
    pub fn within(&mut self, tolerance: Tolerance<View>) -> &mut Expectation {
        self.tolerance = tolerance;
        self
    }

    /// Names arrays of the result's shape whose elements a failure shows.
    pub fn given<'a>(&mut self, operands: impl IntoIterator<Item = &'a View>) -> &mut Expectation {
        self.operands.extend(operands.into_iter().cloned());
        self
    }
}

/// An array and the base around it.
struct Guarded {
    label: String,
    view: View,
    base: View,
}

#[derive(Default)]
pub struct Findings {
    pub results: Vec<Observed>,
    /// A line for each array whose sentinels were overwritten.
    pub damage: Vec<String>,
}

pub struct Trial {
    /// Records on the runtime under trial.
    pub on: Recorder<'static>,
    pub random: Generator,
    pub ulps: f64,
    role: Role,
    expectations: Vec<Expectation>,
    guarded: Vec<Guarded>,
    findings: Findings,
}

impl Trial {
    pub fn new(runtime: &'static Runtime, role: Role, options: &Options) -> Trial {
        let caller = if options.watch_exceptions { &Watching(Flags::ALL) } else { &Watching(Flags::NONE) };
        let (random, expectations, guarded, findings) = Default::default();
        Trial { on: runtime.recorder(caller), random, ulps: options.ulps.into(), role, expectations, guarded, findings }
    }

    /// An array of values drawn from `sample`.
    pub fn input(&mut self, dtype: DType, placement: &Placement, sample: Sample) -> Result<View> {
        let count = placement.shape().iter().product();
        let values: Vec<Scalar> = (0..count).map(|_| self.random.draw(sample, dtype)).collect();
        self.array(dtype, placement, &values)
    }

    /// An array of sentinels, for results to be written to.
    pub fn output(&mut self, dtype: DType, placement: &Placement) -> Result<View> {
        self.array(dtype, placement, &[])
    }

    /// An array that begins with these values, in C order. No kernel takes part in making it.
    pub fn array(&mut self, dtype: DType, placement: &Placement, values: &[Scalar]) -> Result<View> {
        let ((layout, length), size) = (placement.in_base(dtype), dtype.size());
        let base = self.on.empty(dtype, &[length], Order::C)?;
        let export = self.on.export(&base, true)?;
        // SAFETY: the export is of a new, dense array of `length` elements, which nothing else can reach.
        let bytes = unsafe {
            export.origin().write_bytes(SENTINEL, length * size);
            std::slice::from_raw_parts_mut(export.origin(), length * size)
        };
        for (offset, value) in offsets(&layout).into_iter().zip(values) {
            bytes[offset as usize * size..][..size].copy_from_slice(value.bytes());
        }
        let label = format!("{dtype} array of shape {:?} and strides {:?}", layout.shape, layout.strides);
        let view = base.with_layout(layout)?;
        self.guarded.push(Guarded { label, view: view.clone(), base });
        Ok(view)
    }

    /// `op` on arrays, as a new array.
    pub fn map(&self, op: Op, operands: &[&View]) -> Result<View> {
        self.on.map(op, &operands.iter().map(|&view| Input::Array(view)).collect::<Vec<_>>(), None)
    }

    /// Asks for the view to be compared, bit for bit unless told otherwise, with what it holds at the next check.
    pub fn expect(&mut self, label: impl Into<String>, view: &View) -> &mut Expectation {
        let (label, view, at) = (label.into(), view.clone(), self.expectations.len());
        self.expectations.push(Expectation { label, view, tolerance: Tolerance::Exact, operands: Vec::new() });
        &mut self.expectations[at]
    }

    /// The tolerance for sums of `count` terms. `add_up` repeats the computation on the magnitudes of `operands`.
    pub fn sum_tolerance<const N: usize>(
        &self,
        count: usize,
        operands: [&View; N],
        add_up: impl FnOnce(&[View]) -> Result<View>,
    ) -> Result<Tolerance<View>> {
        // The comparison goes by the reference's tolerance, so the device is spared these kernels.
        if self.role == Role::Device || !operands.iter().any(|view| view.dtype().is_inexact()) {
            return Ok(Tolerance::Exact);
        }
        let magnitude = |view: &&View| self.on.cast(&self.map(Op::Absolute, &[view])?, DType::F64, Order::C);
        let magnitudes = add_up(&operands.iter().map(magnitude).collect::<Result<Vec<_>>>()?)?;
        Ok(Tolerance::Sum { epsilons: 4.0 + (count.max(1) as f64).log2(), magnitudes })
    }

    /// Runs what has been recorded, reads the expected results, and inspects the sentinels of the arrays so far.
    pub fn check(&mut self) -> Result<()> {
        self.on.flush()?;
        for Expectation { label, view, tolerance, operands } in std::mem::take(&mut self.expectations) {
            let shown = operands.iter().filter(|_| self.role == Role::Reference);
            let operands = shown.map(|operand| self.read(operand)).collect::<Result<_>>()?;
            let tolerance = tolerance.try_map(|view| self.read(&view))?;
            self.findings.results.push(Observed { label, values: self.read(&view)?, tolerance, operands });
        }
        for guarded in std::mem::take(&mut self.guarded) {
            let damage = self.find_damage(&guarded)?;
            self.findings.damage.extend(damage);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Findings> {
        self.check()?;
        Ok(self.findings)
    }

    fn find_damage(&self, Guarded { label, view, base }: &Guarded) -> Result<Option<String>> {
        let (mut bytes, size) = (self.read(base)?.bytes, base.dtype().size());
        offsets(view.layout()).into_iter().for_each(|offset| bytes[offset as usize * size..][..size].fill(SENTINEL));
        Ok(bytes.iter().position(|&byte| byte != SENTINEL).map(|at| {
            let distance = (at / size) as isize - view.layout().offset;
            format!("a write outside the {label} changed the sentinel {distance} elements from its first")
        }))
    }

    /// Copies the elements out on the host, so that no kernel takes part.
    fn read(&self, view: &View) -> Result<Values> {
        let (export, size) = (self.on.export(view, false)?, view.dtype().size());
        let mut bytes = Vec::with_capacity(view.size() * size);
        let mut append = |offset: isize, count: usize| {
            let start = export.origin().wrapping_offset((offset - view.layout().offset) * size as isize);
            // SAFETY: these are elements of the view, which the export keeps on the host, and nothing writes them.
            bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(start, count * size) });
        };
        if view.size() > 0 && view.layout().is_c_contiguous() {
            append(view.layout().offset, view.size());
        } else {
            offsets(view.layout()).into_iter().for_each(|offset| append(offset, 1));
        }
        Ok(Values { dtype: view.dtype(), shape: view.shape().to_vec(), bytes })
    }
}
