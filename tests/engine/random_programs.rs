//! Seeded random programs, which must give the reference's bits however they are planned and run.
//!
//! Sums are taken in integers, so that their order cannot show. `NDFUSE_TEST_PROGRAMS` sets how many programs run.

use ndfuse_core::{
    Axes, DType, Index, Input, Kind, Layout, Number, Op, Order, Recorder, Result, Runtime, Scalar, View,
};
use ndfuse_cpu::{Cpu, MachineCode};
use ndfuse_ndarray::Reference;
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use crate::distant::distant;
use crate::exported::plugin;
use crate::support::{Script, Shorthand, cpu_backend};

const SHAPES: &[&[usize]] = &[
    &[7],
    &[67],
    &[2500],
    &[40_000],
    &[9, 9],
    &[40, 33],
    &[130, 130],
    &[700, 3],
    &[3, 1100],
    &[20, 6, 17],
    &[5, 4, 3, 6],
];
const DTYPES: &[DType] = &[DType::F64, DType::F32, DType::I64, DType::I32, DType::I16, DType::U8, DType::Bool];
#[rustfmt::skip]
const OPS: &[Op] = &[
    Op::Add, Op::Add, Op::Subtract, Op::Subtract, Op::Multiply, Op::Divide, Op::Maximum, Op::Minimum, Op::Less,
    Op::GreaterEqual, Op::NotEqual, Op::Where, Op::Negative, Op::Absolute, Op::Square, Op::Sqrt, Op::Floor,
    Op::Remainder, Op::BitwiseXor, Op::LogicalAnd, Op::Invert,
];

struct Program<'a> {
    r: Recorder<'a>,
    rng: SmallRng,
    dtypes: Vec<DType>,
    arrays: Vec<View>,
    /// What each step read, or the error that it got.
    seen: Vec<(String, Vec<Scalar>)>,
}

impl Program<'_> {
    fn noise(&mut self, shape: &[usize]) -> Result<View> {
        let layout = Layout::dense(DType::I8, shape);
        let mut values: Vec<i8> = (0..layout.size()).map(|_| self.rng.random_range(-9..10)).collect();
        // SAFETY: the vector is the keeper, and moving it leaves its elements in place.
        let small = unsafe { self.r.wrap(values.as_mut_ptr().cast(), layout, true, false, Box::new(values)) }?;
        let order = if self.rng.random_bool(0.8) { Order::C } else { Order::F };
        self.r.cast(&small, *self.dtypes.choose(&mut self.rng).unwrap(), order)
    }

    /// Recent arrays are likelier, which makes chains.
    fn pick(&mut self) -> View {
        let reach = if self.rng.random_bool(0.5) { 2 } else { self.arrays.len() };
        self.arrays[self.arrays.len() - 1 - self.rng.random_range(0..reach.min(self.arrays.len()))].clone()
    }

    /// A view that broadcasts to `shape`: the whole of an array, or shifted, strided, reversed or transposed.
    fn view(&mut self, shape: &[usize]) -> Result<View> {
        let mut array = self.pick();
        if array.shape() == shape && self.rng.random_bool(0.8) {
            return Ok(array);
        }
        if self.rng.random_bool(0.1) {
            let mut axes: Vec<isize> = (0..array.ndim() as isize).collect();
            axes.shuffle(&mut self.rng);
            array = array.transpose(Some(&axes))?;
        }
        let mut indices = Vec::new();
        for (&extent, &wanted) in array.shape().iter().zip(shape) {
            let count = if extent < wanted || self.rng.random_bool(0.04) { 1 } else { wanted };
            let step = if 2 * count <= extent + 1 && self.rng.random_bool(0.4) { 2 } else { 1 };
            let span = (count - 1) * step + 1;
            let first = self.rng.random_range(0..=extent - span) as isize;
            indices.push(match self.rng.random_bool(0.08) {
                false => Index::Range { start: Some(first), stop: Some(first + span as isize), step: step as isize },
                true => Index::Range {
                    start: Some(first + span as isize - 1),
                    stop: (first > 0).then_some(first - 1),
                    step: -(step as isize),
                },
            });
        }
        array.slice(&indices)
    }

    /// A new array, or with `out` an update, from an expression whose parts have no names.
    fn expression(&mut self, shape: &[usize], depth: usize, out: Option<&View>) -> Result<View> {
        let op = *OPS.choose(&mut self.rng).unwrap();
        let mut views = Vec::new();
        for position in 0..op.arity() {
            views.push(match out {
                Some(out) if position == 0 && self.rng.random_bool(0.6) => Some(out.clone()),
                _ if position > 0 && self.rng.random_bool(0.25) => None,
                _ if depth > 0 && self.rng.random_bool(0.6) => Some(self.expression(shape, depth - 1, None)?),
                _ => Some(self.view(shape)?),
            });
        }
        let scalar = Input::Weak(Number::Int(self.rng.random_range(0..5)));
        let inputs: Vec<Input<'_>> = views.iter().map(|view| view.as_ref().map_or(scalar, Input::Array)).collect();
        match out {
            Some(out) => self.r.map_into(op, &inputs, None, out).map(|()| out.clone()),
            None => self.r.map(op, &inputs, None),
        }
    }

    fn fold(&mut self, input: &View) -> Result<View> {
        let last = input.ndim() as isize - 1;
        let axis = if self.rng.random_bool(0.5) { last } else { self.rng.random_range(0..=last as i64) as isize };
        let listed: Vec<isize> = (0..=last).filter(|&other| other == axis || self.rng.random_bool(0.2)).collect();
        let axes = Axes::parse(Some(&listed), input.ndim())?;
        match self.rng.random_range(0..5) {
            0 => self.r.scan(Op::Add, input, Some(axis), None),
            1 => self.r.arg_reduce(self.rng.random(), input, (listed.len() == 1).then_some(axis), true),
            2 => {
                // Which of two zeros is the greatest depends on the order, so their sign is taken off.
                let greatest = self.r.reduce(Op::Maximum, input, axes, None, true)?;
                self.r.map(Op::Add, &[(&greatest).into(), Input::Weak(Number::Bool(false))], None)
            }
            _ => self.r.reduce(Op::Add, input, axes, Some(DType::I32), true),
        }
    }

    fn step(&mut self, full: &[usize]) -> Result<Vec<Scalar>> {
        let shape: Vec<usize> = match self.rng.random_range(0..10) {
            0..4 => full.to_vec(),
            4..7 => self.pick().shape().to_vec(),
            7..9 => full.iter().map(|extent| extent - 2).collect(),
            _ => full.iter().map(|&extent| self.rng.random_range(1..=extent)).collect(),
        };
        let made = match self.rng.random_range(0..32) {
            0..9 => self.expression(&shape, 2, None)?,
            9..13 => {
                let out = self.view(&shape)?;
                return self.expression(out.shape(), 2, Some(&out)).map(|_| vec![]);
            }
            13..17 => {
                let out = self.view(&shape)?;
                let value =
                    if self.rng.random() { self.view(out.shape()) } else { self.expression(out.shape(), 1, None) };
                return self.r.assign(&out, (&value?).into()).map(|()| vec![]);
            }
            17..21 => {
                let input = if self.rng.random() { self.view(&shape) } else { self.expression(&shape, 1, None) }?;
                self.fold(&input)?
            }
            21 => self.noise(full)?,
            22 => self.r.full(Scalar::new(self.dtypes[0], Number::Int(3)), full, Order::C)?,
            23 => self.view(&shape)?,
            24..28 if self.arrays.len() > 2 => {
                self.arrays.remove(self.rng.random_range(0..self.arrays.len()));
                return Ok(vec![]);
            }
            28 => {
                let (out, count) = (self.view(&shape)?, vec![3; full.len()]);
                let (indices, values) = (self.noise(&count)?, self.noise(&count)?);
                let indices = self.r.cast(&indices, DType::I8, Order::C)?;
                self.r.put(&out, &indices, &values, None, self.rng.random())?;
                self.r.take(&out, &indices)?
            }
            29 => {
                let (array, position) = (self.pick(), vec![-1; full.len()]);
                let old = self.r.read_element(&array, &position)?;
                self.r.write_element(&array, &position, Scalar::new(array.dtype(), Number::Int(1)))?;
                return Ok(vec![old]);
            }
            30 => {
                let array = self.pick();
                return Ok(self.r.scalars(&array));
            }
            _ => self.expression(&shape, 4, None)?,
        };
        self.arrays.push(made);
        Ok(vec![])
    }
}

fn run(runtime: &'static Runtime, seed: u64) -> Vec<(String, Vec<Scalar>)> {
    let (script, mut rng) = (Script::default(), SmallRng::seed_from_u64(seed));
    let shape = *SHAPES.choose(&mut rng).unwrap();
    let mut dtypes: Vec<DType> = (0..rng.random_range(1..3)).map(|_| *DTYPES.choose(&mut rng).unwrap()).collect();
    dtypes.extend(rng.random_bool(0.3).then(|| *DType::ALL.choose(&mut rng).unwrap()));
    let mut program = Program { r: runtime.recorder(&script), rng, dtypes, arrays: vec![], seen: vec![] };
    program.arrays = (0..3).map(|_| program.noise(shape).unwrap()).collect();
    for step in 0..program.rng.random_range(3..40) {
        let seen =
            program.step(shape).map_or_else(|error| (error.to_string(), vec![]), |seen| (format!("step {step}"), seen));
        program.seen.push(seen);
    }
    program.arrays.retain(|_| program.rng.random_bool(0.6));
    for array in std::mem::take(&mut program.arrays) {
        program.seen.push((format!("{:?}", array.layout()), program.r.scalars(&array)));
    }
    program.r.flush().unwrap();
    program.seen
}

fn agree(a: &Scalar, b: &Scalar) -> bool {
    let same = |x: f64, y: f64| x.to_bits() == y.to_bits() || (x.is_nan() && y.is_nan());
    let (x, y) = (a.number().parts(), b.number().parts());
    a == b || (a.dtype().kind() >= Kind::Float && same(x.0, y.0) && same(x.1, y.1))
}

#[test]
fn every_way_of_running_gives_the_reference_bits() {
    let cpu = |tier, threads| Runtime::new(Box::new(cpu_backend(tier, threads)));
    let lazy = |runtime: &'static Runtime| {
        runtime.set_eager_below(0);
        runtime
    };
    let runtimes = [
        ("interpreter", lazy(cpu(MachineCode::Off, 1))),
        ("machine code", lazy(cpu(MachineCode::Always, 3))),
        ("defaults", cpu(MachineCode::Auto, 2)),
        ("distant", distant(usize::MAX)),
        ("a plugin with kernels", plugin("distant").unwrap()),
        ("a plugin with no kernels", plugin("range").unwrap()),
    ];
    let reference = Runtime::new(Box::new(Reference));
    let programs = std::env::var("NDFUSE_TEST_PROGRAMS").map_or(1000, |count| count.parse().unwrap());
    for seed in 0..programs {
        let wanted = run(reference, seed);
        // The plugins add only a layer to backends that are tested here, so they take every fourth program.
        for (name, runtime) in runtimes.into_iter().filter(|(name, _)| seed % 4 == 0 || !name.contains("plugin")) {
            for (got, want) in run(runtime, seed).iter().zip(&wanted) {
                assert_eq!((&got.0, got.1.len()), (&want.0, want.1.len()), "seed {seed} on {name}");
                if let Some(at) = got.1.iter().zip(&want.1).position(|(a, b)| !agree(a, b)) {
                    let (got, wanted) = (got.1[at].number(), want.1[at].number());
                    panic!("seed {seed} on {name}, {}, element {at}: {got:?}, not {wanted:?}", want.0);
                }
            }
        }
    }
    let [interpreter, machine_code, defaults, distant, ..] = runtimes.map(|(_, runtime)| runtime.stats());
    assert_eq!((interpreter.machine_code_kernels, interpreter.eager_kernels), (0, 0));
    assert!(interpreter.kernels * 2 < reference.stats().kernels, "little was fused");
    assert_eq!(machine_code.machine_code_kernels * 2 > machine_code.kernels, Cpu::emits_machine_code());
    assert!(defaults.eager_kernels > 0 && distant.transfers > 0 && distant.fallbacks > 0);
    assert_eq!([interpreter, machine_code, defaults].map(|stats| stats.fallbacks + stats.transfers), [0; 3]);
    assert_eq!([interpreter, machine_code, defaults, distant].map(|stats| stats.used_bytes), [0; 4]);
}
