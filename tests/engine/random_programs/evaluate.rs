//! Records expressions, and follows how far each value may be trusted to be the same elsewhere.

use std::cell::Cell;
use std::rc::Rc;

use ndfuse_core::array::Subscript;
use ndfuse_core::bytecode::{Distribution, Draw, Fold};
use ndfuse_core::{Axes, DType, Index, Input, Kind, Layout, Number, Op, Order, Recorder, Result, Scalar, View};

use super::program::{Expr, Form};
use super::run::{Run, refusal, text};
use super::values::{Home, Noise, Spread};
use crate::guarded::Fenced;

/// Where a value must have the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Firmness {
    /// Everywhere, and so must its sums: it is made of small whole numbers.
    #[default]
    Whole,
    /// On every device.
    Exact,
    /// On `cpu` and the reference, which scan and scatter in one order.
    InOrder,
    /// On `cpu`, however it is fused: a transcendental function went into it.
    Approximate,
    /// On `cpu` itself, however it is fused: a float sum or product went into it. A plugin is not told their order.
    Summed,
    /// On `cpu` with the same kernels, whatever the tier and the threads: a matrix product went into it, or a choice
    /// between complex NaNs.
    Reordered,
}

#[derive(Clone)]
pub struct Value {
    pub view: View,
    /// That of the whole base.
    pub firmness: Rc<Cell<Firmness>>,
    pub text: String,
}

pub enum Operand {
    Array(Value),
    Scalar(Input<'static>, String),
}

impl Operand {
    pub fn input(&self) -> Input<'_> {
        match self {
            Operand::Array(value) => Input::Array(&value.view),
            Operand::Scalar(input, _) => *input,
        }
    }

    pub fn text(&self) -> &str {
        match self {
            Operand::Array(Value { text, .. }) | Operand::Scalar(_, text) => text,
        }
    }

    fn firmness(&self) -> Firmness {
        if let Operand::Array(value) = self { value.firmness.get() } else { Firmness::Exact }
    }
}

pub fn along(axis: usize, indices: &View) -> Vec<Subscript<'_>> {
    let all = Subscript::Basic(Index::Range { start: None, stop: None, step: 1 });
    std::iter::repeat_n(all, axis).chain([Subscript::Array(indices)]).collect()
}

fn integer(value: usize) -> Input<'static> {
    Input::Weak(Number::Int(value as i128))
}

fn is_transcendental(op: Op, dtype: DType) -> bool {
    match op {
        Op::Sqrt | Op::Sign => dtype.kind() == Kind::Complex,
        Op::Power | Op::Cbrt => dtype.is_inexact(),
        _ => op as usize >= Op::Exp as usize,
    }
}

impl Run<'_> {
    pub fn note(&mut self, firmness: Firmness) {
        self.line.firmness = self.line.firmness.max(firmness);
    }

    /// Returns the most that the operation leaves of its operands' firmness.
    pub fn note_op(&mut self, op: Op, dtype: DType) -> Result<Firmness> {
        if op == Op::Power && !dtype.is_inexact() {
            self.require_exact()?;
        }
        let firmness = if is_transcendental(op, dtype) { Firmness::Approximate } else { Firmness::Exact };
        self.note(firmness);
        Ok(firmness)
    }

    /// For values that decide a shape or an error.
    fn require_exact(&self) -> Result<()> {
        if self.line.firmness > Firmness::Exact { Err(refusal("an inexact value would steer")) } else { Ok(()) }
    }

    pub fn made(&mut self, view: View, firmness: Firmness, text: String) -> Value {
        self.note(firmness);
        self.line.is_needed &= view.size() > 0;
        Value { view, firmness: Rc::new(Cell::new(firmness)), text }
    }

    /// A value that broadcasts to the `wanted` shape.
    pub fn evaluate(&mut self, expr: &Expr, wanted: &[usize]) -> Result<Value> {
        let (r, parts, turn) = (self.r, &expr.parts[..], self.turn);
        let (view, firmness, text) = match expr.form {
            Form::Map(op) => return self.map(op, parts, wanted, None),
            Form::Fold(fold, axes) => return self.fold(fold, axes, &parts[0], wanted),
            Form::Rounded(dtype) => return self.rounded(&parts[0], dtype, wanted),
            Form::Noise(noise) => return self.noise(noise, wanted),
            Form::Literal(literal) => {
                let number = literal.number(turn);
                let view = r.full(Scalar::new(number.default_dtype(), number), &[], Order::C)?;
                (view, Firmness::Exact, text!(self, "array({})", literal.text(turn)))
            }
            Form::Full(dtype, literal) => {
                let view = r.full(Scalar::new(dtype, literal.number(turn)), wanted, Order::C)?;
                (view, Firmness::Exact, text!(self, "full({wanted:?}, {}, {dtype})", literal.text(turn)))
            }
            Form::Range(dtype) => {
                let dtype = if dtype == DType::Bool { DType::I64 } else { dtype.real() };
                let [first, second] = [turn, turn + 1].map(|value| Scalar::new(dtype, Number::Int(value as i128)));
                let length = wanted.last().copied().unwrap_or(1);
                let text = text!(self, "arange({turn}, {}, dtype={dtype})", turn + length);
                (r.arange(first, second, length)?, Firmness::Exact, text)
            }
            Form::Random(key) => {
                let (draw, limits) = (Draw { key, call: turn as u64 }, [integer(0), integer(9 + turn % 200)]);
                let distribution = match key % 6 {
                    0 => Distribution::Uniform,
                    1 => Distribution::Normal,
                    2 => Distribution::Gamma,
                    _ => Distribution::Integers,
                };
                let dtype = [DType::F32, DType::F64, DType::F64, DType::U8, DType::I32, DType::I64][key as usize % 6];
                let limits = if distribution == Distribution::Gamma { [integer(2), limits[1]] } else { limits };
                let view = r.random(distribution, draw, dtype, wanted, &limits)?;
                (
                    view,
                    Firmness::Exact,
                    text!(self, "{}({wanted:?}, {dtype}, key={key}, call={turn})", distribution.name()),
                )
            }
            Form::Cast(dtype, is_fortran) => {
                let Value { view, firmness, text } = self.evaluate(&parts[0], wanted)?;
                let (order, name) = if is_fortran { (Order::F, "F") } else { (Order::C, "C") };
                let firmness = if dtype == view.dtype() { firmness.get() } else { firmness.get().max(Firmness::Exact) };
                (r.cast(&view, dtype, order)?, firmness, text!(self, "{text}.astype({dtype}, '{name}')"))
            }
            Form::Matmul => {
                let (a, columns) = (self.rounded(&parts[0], DType::F64, wanted)?, wanted.last().copied().unwrap_or(1));
                let inner =
                    a.view.shape().last().copied().filter(|_| columns < 200).ok_or_else(|| refusal("too long"))?;
                let b = self.rounded(&parts[1], DType::F64, &[inner, columns])?;
                let product = r.matmul(&a.view, &b.view.broadcast_to(&[inner, columns])?)?;
                let firmness = sum_firmness(a.firmness.get().max(b.firmness.get()), Firmness::Reordered);
                (self.unsigned_zeros(product)?, firmness, text!(self, "({} @ {})", a.text, b.text))
            }
            Form::Gather(axis) => {
                let (table, axis) = (self.spread(&parts[0], wanted)?, axis % wanted.len().max(1));
                let extent = *wanted.get(axis).ok_or_else(|| refusal("no axis"))?;
                let indices = self.indices(&parts[1], &[extent], extent)?;
                let view = r.gather(&table.view.pick(&along(axis, &indices.view))?, false)?;
                (view, table.firmness.get(), text!(self, "take({}, {}, axis={axis})", table.text, indices.text))
            }
            Form::Take => {
                let table = self.evaluate(&parts[0], wanted)?;
                let indices = self.indices(&parts[1], wanted, table.view.size())?;
                let text = text!(self, "take({}, {})", table.text, indices.text);
                (r.take(&table.view, &indices.view)?, table.firmness.get(), text)
            }
            Form::Compress => {
                let (table, mask) = (self.spread(&parts[0], wanted)?, self.mask(&parts[1], wanted)?);
                let picks = table.view.pick(&[Subscript::Array(&mask.view)])?;
                let view = r.select(&picks)?.map_or_else(|| r.gather(&picks, true), |chosen| r.compact(&chosen))?;
                let chosen = self.made(view, table.firmness.get(), text!(self, "{}[{}]", table.text, mask.text));
                return self.cut(chosen, wanted, &Default::default());
            }
            Form::Moved(how, axis, place) => return self.moved((how, axis, place), parts, wanted),
            Form::Counted => {
                let size = wanted.iter().product();
                let bins = self.indices(&parts[0], wanted, size)?;
                let flat =
                    r.reshape(&r.map(Op::Absolute, &[(&bins.view).into()], None)?, &[-1]).inspect(View::expect_drop)?;
                let weights = parts.get(1).map(|weights| self.spread(weights, wanted)).transpose()?;
                let real = weights.as_ref().map(|weights| r.reshape(&weights.view.real(), &[-1])).transpose()?;
                let shape: Vec<isize> = wanted.iter().map(|&extent| extent as isize).collect();
                let firmness =
                    weights.as_ref().map_or(Firmness::Exact, |weights| weights.firmness.get().max(Firmness::InOrder));
                let text = text!(
                    self,
                    "bincount(abs({}), {})",
                    bins.text,
                    weights.as_ref().map_or("None", |weights| &weights.text)
                );
                (r.reshape(&r.bincount(&flat, real.as_ref(), size)?, &shape)?, firmness, text)
            }
            _ => return self.view(expr, wanted),
        };
        Ok(self.made(view, firmness, text))
    }

    /// A value with just this shape.
    pub fn spread(&mut self, expr: &Expr, shape: &[usize]) -> Result<Value> {
        let value = self.evaluate(expr, shape)?;
        if value.view.shape() == shape {
            return Ok(value);
        }
        let text = text!(self, "broadcast_to({}, {shape:?})", value.text);
        Ok(Value { view: value.view.broadcast_to(shape)?, text, ..value })
    }

    pub fn operand(&mut self, expr: &Expr, wanted: &[usize]) -> Result<Operand> {
        match expr.form {
            Form::Literal(literal) => {
                Ok(Operand::Scalar(literal.input(self.turn), text!(self, "{}", literal.text(self.turn))))
            }
            _ => self.evaluate(expr, wanted).map(Operand::Array),
        }
    }

    pub fn mask(&mut self, expr: &Expr, shape: &[usize]) -> Result<Value> {
        let mask = self.spread(expr, shape)?;
        self.require_exact()?;
        if mask.view.dtype() == DType::Bool {
            self.hint(&mask.view);
            return Ok(mask);
        }
        let text = text!(self, "{}.astype(bool)", mask.text);
        Ok(self.made(self.r.cast(&mask.view, DType::Bool, Order::C)?, Firmness::Exact, text))
    }

    /// Says that the array is a temporary, in most turns of a loop. That may be wrong, and must change nothing.
    fn hint(&self, view: &View) {
        if self.turn != 2 {
            view.expect_drop();
        }
    }

    /// Valid indices of both signs, with repeats.
    pub fn indices(&mut self, expr: &Expr, shape: &[usize], extent: usize) -> Result<Value> {
        let value = self.spread(expr, shape)?;
        self.require_exact()?;
        let integers = self.r.cast(&value.view, DType::I64, Order::C)?;
        let view = self.r.map(Op::Fmod, &[(&integers).into(), integer(extent.max(1))], None)?;
        self.hint(&view);
        Ok(self.made(view, Firmness::Exact, text!(self, "fmod({}.astype(int64), {extent})", value.text)))
    }

    /// An operation that the types do not allow is replaced by one that they do.
    pub fn map(&mut self, op: Op, parts: &[Expr], wanted: &[usize], out: Option<&Value>) -> Result<Value> {
        let mut operands = parts.iter().map(|part| self.operand(part, wanted)).collect::<Result<Vec<_>>>()?;
        if operands.iter().all(|operand| matches!(operand, Operand::Scalar(..))) {
            operands[0] = Operand::Array(self.evaluate(&parts[0], wanted)?);
        }
        if let (Op::Copysign | Op::Signbit, Some(Operand::Array(signs))) = (op, operands.last_mut()) {
            // No promise is made of a NaN's sign.
            let is_nan = self.r.map(Op::IsNan, &[(&signs.view).into()], None)?;
            signs.view = self.r.map(Op::Where, &[(&is_nan).into(), integer(1), (&signs.view).into()], None)?;
        }
        let inputs: Vec<Input<'_>> = operands.iter().map(Operand::input).collect();
        let stand_in = [Op::Absolute, Op::Add, Op::Where][op.arity() - 1];
        let op = if Recorder::signature(op, &inputs, None).is_ok() { op } else { stand_in };
        let signature = Recorder::signature(op, &inputs, None)?;
        let own = self.note_op(op, op.computes_in(&signature))?;
        let firmness = operands.iter().map(Operand::firmness).fold(own, Firmness::max);
        // Powers and comparisons with some integers do not look at the other operand.
        self.line.is_needed &= !((op == Op::Power || op.is_comparison()) && inputs.iter().any(is_scalar));
        let call = text!(self, "{}({}", op.name(), operands.iter().map(Operand::text).collect::<Vec<_>>().join(", "));
        let Some(out) = out else {
            return Ok(self.made(self.r.map(op, &inputs, None)?, firmness, text!(self, "{call})")));
        };
        if signature.output.casts_same_kind(out.view.dtype()) {
            self.r.map_into(op, &inputs, None, &out.view)?;
            return Ok(Value { text: text!(self, "{call}, out={})", out.text), ..out.clone() });
        }
        self.r.assign(&out.view, (&self.r.map(op, &inputs, None)?).into())?;
        Ok(Value { text: text!(self, "{}[...] = {call})", out.text), ..out.clone() })
    }

    fn rounded(&mut self, expr: &Expr, dtype: DType, wanted: &[usize]) -> Result<Value> {
        let (r, Value { mut view, firmness, text }) = (self.r, self.evaluate(expr, wanted)?);
        if view.dtype() != dtype {
            view = r.cast(&view, dtype, Order::Like(view.layout()))?;
        }
        let [size, whole] = [Op::Absolute, Op::Rint].map(|op| r.map(op, &[(&view).into()], None));
        let is_small = r.map(Op::Less, &[(&size?).into(), integer(16)], None)?;
        let view = r.map(Op::Where, &[(&is_small).into(), (&whole?).into(), integer(1)], None)?;
        let firmness = Some(firmness.get()).filter(|&firmness| firmness > Firmness::Exact).unwrap_or(Firmness::Whole);
        Ok(self.made(view, firmness, text!(self, "small_whole({text}, {dtype})")))
    }

    fn fold(&mut self, fold: Fold, bits: u8, expr: &Expr, wanted: &[usize]) -> Result<Value> {
        let (r, Value { view, firmness, text }) = (self.r, self.evaluate(expr, wanted)?);
        if bits.count_ones().is_multiple_of(2) {
            self.hint(&view);
        }
        let (ndim, is_inexact, firmness) = (view.ndim() as isize, view.dtype().is_inexact(), firmness.get());
        let mut listed: Vec<isize> = (0..ndim).filter(|axis| bits >> (ndim - 1 - axis) & 1 == 1).collect();
        if listed.is_empty() && ndim > 0 {
            listed.push(0);
        }
        let (axes, axis) = (Axes::parse(Some(&listed), view.ndim())?, listed.last().copied());
        let (result, firmness) = match fold {
            Fold::Reduce(op) => {
                let result = r.reduce(op, &view, axes, None, true)?;
                match op {
                    Op::Add if is_inexact => (result, sum_firmness(firmness, Firmness::Summed)),
                    Op::Multiply if is_inexact => (result, firmness.max(Firmness::Summed)),
                    // Of several complex numbers with a NaN, any may be the extreme.
                    Op::Maximum | Op::Minimum if view.dtype().kind() == Kind::Complex => (result, Firmness::Reordered),
                    Op::Maximum | Op::Minimum => (self.unsigned_zeros(result)?, firmness),
                    _ => (result, firmness),
                }
            }
            Fold::Scan(op) => {
                let own = if is_inexact { Firmness::InOrder } else { Firmness::Exact };
                (r.scan(op, &view, axis, None)?, firmness.max(own))
            }
            Fold::ArgMax | Fold::ArgMin => {
                (r.arg_reduce(fold == Fold::ArgMax, &view, axis.filter(|_| listed.len() == 1), true)?, firmness)
            }
        };
        Ok(self.made(result, firmness.max(Firmness::Exact), text!(self, "{fold:?}({text}, axes={listed:?})")))
    }

    /// For results in which either zero is right.
    fn unsigned_zeros(&self, view: View) -> Result<View> {
        if view.dtype().is_inexact() { self.r.map(Op::Add, &[(&view).into(), integer(0)], None) } else { Ok(view) }
    }

    fn noise(&mut self, noise: Noise, shape: &[usize]) -> Result<Value> {
        let Noise { dtype, spread, start, is_fortran, home } = noise;
        let order = (0..shape.len()).map(|axis| if is_fortran { shape.len() - 1 - axis } else { axis });
        let layout = Layout::dense_in(dtype, shape, order);
        let bytes = layout.size() * dtype.size();
        let (origin, keeper): (*mut u8, Box<dyn std::any::Any + Send + Sync>) = match self.fence {
            Some(edge) => {
                let memory = Fenced::new(bytes);
                (memory.place(bytes, edge), Box::new(memory))
            }
            None => {
                let mut memory = vec![0u64; bytes.div_ceil(8)];
                (memory.as_mut_ptr().cast(), Box::new(memory))
            }
        };
        // SAFETY: the keeper has these bytes, and moving it leaves them in place. Nothing else knows of them.
        let mut view = unsafe {
            noise.fill(std::slice::from_raw_parts_mut(origin, bytes), self.turn);
            self.r.wrap(origin, layout, true, home == Home::Shared, keeper)?
        };
        if home == Home::Own {
            view = self.r.cast(&view, dtype, Order::Like(view.layout()))?;
        }
        let firmness = if spread == Spread::Small { Firmness::Whole } else { Firmness::Exact };
        let (start, order) = (start + self.turn, if is_fortran { "F" } else { "C" });
        Ok(self.made(
            view,
            firmness,
            text!(self, "noise({shape:?}, {dtype}, {spread:?}, {start}, '{order}', {home:?})"),
        ))
    }
}

fn is_scalar(input: &Input<'_>) -> bool {
    !matches!(input, Input::Array(_))
}

fn sum_firmness(terms: Firmness, rounded: Firmness) -> Firmness {
    if terms == Firmness::Whole { Firmness::Exact } else { terms.max(rounded) }
}
