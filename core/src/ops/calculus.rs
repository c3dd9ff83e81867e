//! Evenly spaced values, differences, derivatives and integrals, in the steps that NumPy takes.

use ndfuse_types::{DType, Kind, Number, Op, Scalar};

use super::whole;
use crate::bytecode::normalize_axis;
use crate::error::show;
use crate::{Axes, Error, Input, Order, Recorder, Result, View};

/// Where an array's samples lie along an axis.
#[derive(Clone, Copy, Debug)]
pub enum Spacing<'a> {
    /// This far apart, as a real number that is weak.
    Weak(Number),
    /// This far apart, as a real number with a type.
    Scalar(Scalar),
    /// At these coordinates.
    At(&'a View),
}

impl Spacing<'_> {
    /// `formula` of an even spacing, in the type that NumPy's scalars would compute it in.
    fn of_step(self, formula: impl Fn(f64) -> f64) -> Input<'static> {
        match self {
            Spacing::Weak(step) => formula(step.parts().0).into(),
            Spacing::Scalar(step) => {
                let dtype = if step.dtype().is_inexact() { step.dtype() } else { DType::F64 };
                Scalar::new(dtype, Number::Float(formula(step.number().parts().0))).into()
            }
            Spacing::At(_) => unreachable!("coordinates have no one step"),
        }
    }

    fn step(self) -> Input<'static> {
        match self {
            Spacing::Weak(step) => Input::Weak(step),
            Spacing::Scalar(step) => step.into(),
            Spacing::At(_) => unreachable!("coordinates have no one step"),
        }
    }
}

impl Recorder<'_> {
    /// `count` evenly spaced float64 values from `start`. With `endpoint` the last is `stop`, and otherwise the next
    /// would be.
    pub fn linspace(&self, start: f64, stop: f64, count: usize, endpoint: bool) -> Result<View> {
        let intervals = count.saturating_sub(endpoint.into()).max(1) as f64;
        let (step, index) =
            ((stop - start) / intervals, self.arange(whole(DType::F64, 0), whole(DType::F64, 1), count)?);
        let offsets = if step == 0.0 && start != stop {
            self.binary(Op::Multiply, &self.binary(Op::Divide, &index, intervals)?, stop - start)?
        } else {
            self.binary(Op::Multiply, &index, step)?
        };
        let values = self.binary(Op::Add, &offsets, start)?;
        if !endpoint || count < 2 || (intervals * step + start).to_bits() == stop.to_bits() {
            return Ok(values);
        }
        // A select, unlike a store of the last element, leaves the whole a formula.
        self.either(&self.binary(Op::Equal, &index, intervals)?, stop, &values)
    }

    /// The differences of neighbours along an axis, taken `order` times. Bools differ or do not.
    pub fn diff(&self, source: &View, order: usize, axis: isize) -> Result<View> {
        let axis = normalize_axis(axis, source.ndim())?;
        let op = if source.dtype() == DType::Bool { Op::NotEqual } else { Op::Subtract };
        let mut values = source.clone();
        // Once the axis is empty, more differences change nothing.
        for _ in 0..order.min(source.shape()[axis].max(1)) {
            let length = values.shape()[axis].saturating_sub(1);
            values = self.binary(
                op,
                &values.band(axis, values.shape()[axis] - length, length),
                &values.band(axis, 0, length),
            )?;
        }
        Ok(values)
    }

    /// The derivative along an axis: central differences inside, and one-sided ones of `edge_order` 1 or 2 at the
    /// ends. Integers give float64. Coordinates are computed, to see whether they are evenly spaced.
    pub fn gradient(&self, source: &View, axis: isize, spacing: Spacing<'_>, edge_order: usize) -> Result<View> {
        let axis = normalize_axis(axis, source.ndim())?;
        let extent = source.shape()[axis];
        if !matches!(edge_order, 1 | 2) {
            return Err(Error::Value(format!("the order at the edges must be 1 or 2, not {edge_order}")));
        } else if extent <= edge_order {
            let problem = format!("a gradient of order {edge_order} needs more than {extent} elements on axis {axis}");
            return Err(Error::Value(problem));
        } else if source.dtype() == DType::Bool {
            return Err(Error::Type("bools have no gradient".into()));
        }
        let values = self.inexact(source)?;
        let samples = Samples { on: *self, values: &values, axis, extent };
        let [first, last, middle] = match spacing {
            Spacing::At(coordinates) => {
                if coordinates.shape() != [extent] || matches!(coordinates.dtype().kind(), Kind::Bool | Kind::Complex) {
                    let given = format!("{} of {}", show(coordinates.shape()), coordinates.dtype());
                    return Err(Error::Value(format!("axis {axis} needs {extent} real coordinates, not {given}")));
                }
                let gaps = self.diff(&self.inexact(coordinates)?, 1, 0)?;
                let step = self.read_element(&gaps, &[0])?;
                let is_even =
                    self.reduce(Op::LogicalAnd, &self.binary(Op::Equal, &gaps, step)?, Axes::all(1), None, false)?;
                if self.read_element(&is_even, &[])?.number() == Number::Bool(true) {
                    samples.even_slopes(Spacing::Scalar(step), edge_order)?
                } else {
                    samples.uneven_slopes(&gaps.along(axis, source.ndim()), edge_order)?
                }
            }
            even => samples.even_slopes(even, edge_order)?,
        };
        let slopes = self.empty(values.dtype(), values.shape(), Order::Like(values.layout()))?;
        let parts = [(0, 1, &first), (extent - 1, 1, &last), (1, extent - 2, &middle)];
        self.assemble(&slopes, &parts.map(|(start, length, slope)| (slopes.band(axis, start, length), slope.into())))?;
        Ok(slopes)
    }

    /// The integral along an axis, by the trapezoid rule. Coordinates are a vector, or have the array's shape.
    pub fn trapezoid(&self, source: &View, axis: isize, spacing: Spacing<'_>) -> Result<View> {
        let (ndim, at) = (source.ndim(), normalize_axis(axis, source.ndim())?);
        let extent = source.shape()[at];
        let gaps = match spacing {
            Spacing::At(places) if places.shape() == [extent] => Some(self.diff(places, 1, 0)?.along(at, ndim)),
            Spacing::At(places) if places.shape() == source.shape() => Some(self.diff(places, 1, axis)?),
            Spacing::At(places) => {
                let (given, needed) = (show(places.shape()), show(source.shape()));
                return Err(Error::Value(format!("coordinates of shape {given} do not fit axis {at} of {needed}")));
            }
            _ => None,
        };
        let length = extent.saturating_sub(1);
        let sides = self.binary(Op::Add, &source.band(at, extent - length, length), &source.band(at, 0, length))?;
        let doubled = self.binary(Op::Multiply, gaps.as_ref().map_or_else(|| spacing.step(), Input::from), &sides)?;
        self.reduce(Op::Add, &self.binary(Op::Divide, &doubled, 2.0)?, Axes::one(at), None, false)
    }
}

/// A function's values along one axis. Its slopes come as the first, the last, and those between.
struct Samples<'a> {
    on: Recorder<'a>,
    values: &'a View,
    axis: usize,
    extent: usize,
}

impl Samples<'_> {
    /// `count` differences of samples `apart` positions from each other, from `start` on, over the distance.
    fn quotients(&self, start: usize, count: usize, apart: usize, distance: Input<'_>) -> Result<View> {
        let [later, earlier] = [start + apart, start].map(|from| self.values.band(self.axis, from, count));
        self.on.binary(Op::Divide, &self.on.binary(Op::Subtract, &later, &earlier)?, distance)
    }

    /// `count` weighted sums of three neighbours, of which the first begins at `start`.
    fn weighted(&self, start: usize, count: usize, weights: [Input<'_>; 3]) -> Result<View> {
        let term =
            |at: usize| self.on.binary(Op::Multiply, weights[at], &self.values.band(self.axis, start + at, count));
        self.on.binary(Op::Add, &self.on.binary(Op::Add, &term(0)?, &term(1)?)?, &term(2)?)
    }

    fn even_slopes(&self, spacing: Spacing<'_>, edge_order: usize) -> Result<[View; 3]> {
        let over_step = |weights: [f64; 3]| weights.map(|weight| spacing.of_step(|step| weight / step));
        let [first, last] = match edge_order {
            1 => [0, self.extent - 2].map(|start| self.quotients(start, 1, 1, spacing.step())),
            _ => [(0, [-1.5, 2.0, -0.5]), (self.extent - 3, [0.5, -2.0, 1.5])]
                .map(|(start, weights)| self.weighted(start, 1, over_step(weights))),
        };
        Ok([first?, last?, self.quotients(0, self.extent - 2, 2, spacing.of_step(|step| 2.0 * step))?])
    }

    /// `gaps` has the distances between neighbours along its first axis, and broadcasts against the samples.
    fn uneven_slopes(&self, gaps: &View, edge_order: usize) -> Result<[View; 3]> {
        let (on, inner, gap) = (self.on, self.extent - 2, |at| gaps.band(0, at, 1));
        let over = |top: &View, a: &View, b: &View| on.binary(Op::Divide, top, &on.binary(Op::Multiply, a, b)?);
        let negated = |view: &View| on.unary(Op::Negative, view);
        // The weights of the first sample, its neighbour and the next. The last sample has their negatives.
        let from_end = |near: &View, far: &View| -> Result<[View; 3]> {
            let (both, twice) = (on.binary(Op::Add, near, far)?, on.binary(Op::Multiply, 2.0, near)?);
            let own = over(&negated(&on.binary(Op::Add, &twice, far)?)?, near, &both)?;
            Ok([own, over(&both, near, far)?, over(&negated(near)?, far, &both)?])
        };
        let [first, last] = if edge_order == 1 {
            [0, inner].map(|start| self.quotients(start, 1, 1, (&gap(start)).into()))
        } else {
            let (at_first, [own, next, farthest]) =
                (from_end(&gap(0), &gap(1))?, from_end(&gap(inner), &gap(inner - 1))?);
            let at_last = [negated(&farthest)?, negated(&next)?, negated(&own)?];
            [(0, at_first), (inner - 1, at_last)]
                .map(|(start, of)| self.weighted(start, 1, of.each_ref().map(Input::from)))
        };
        let (behind, ahead) = (gaps.band(0, 0, inner), gaps.band(0, 1, inner));
        let both = on.binary(Op::Add, &behind, &ahead)?;
        let weights = [
            over(&negated(&ahead)?, &behind, &both)?,
            over(&on.binary(Op::Subtract, &ahead, &behind)?, &behind, &ahead)?,
            over(&behind, &ahead, &both)?,
        ];
        Ok([first?, last?, self.weighted(0, inner, weights.each_ref().map(Input::from))?])
    }
}
