//! Histograms. Each value's bin is an elementwise formula, which the counting takes in, so nothing is stored for it.

use ndfuse_types::{DType, Number, Op, Scalar};

use crate::array::{Index, View};
use crate::error::{Error, Result};
use crate::record::{Input, Order, Recorder};

/// Even bins must be this many representable numbers wide, for arithmetic to find the edge that is nearest to a value.
const NARROWEST_BIN: f64 = 64.0;
/// NumPy adds up the weights of each block of this many values, and then the blocks.
const BLOCK: usize = 1 << 16;
/// The totals of several blocks are kept at a time, up to this many in all.
const MOST_TOTALS: usize = 1 << 20;

/// How the edges of a histogram's bins lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edges {
    /// They are float32 or float64, and as `linspace` gives them.
    Even,
    /// They never decrease.
    Rising,
}

/// The bins, with their edges in the type in which values are compared to them.
struct Bins {
    edges: View,
    count: usize,
    outer: [Scalar; 2],
    /// For even bins, how many there are in a unit.
    scale: Option<f64>,
}

impl Recorder<'_> {
    /// How many of the real values lie in each bin, as int64, or the float64 sum of their weights. A bin includes its
    /// lower edge, and the last one its upper edge too.
    pub fn histogram(&self, values: &View, edges: &View, spacing: Edges, weights: Option<&View>) -> Result<View> {
        if edges.ndim() != 1 || edges.size() < 2 || weights.is_some_and(|weights| weights.shape() != values.shape()) {
            return Err(Error::Value(
                "a histogram needs a vector of two or more edges, and a weight for each value".into(),
            ));
        }
        let bins = self.bins(edges, values.dtype().promote(edges.dtype()), spacing)?;
        let totals = match weights {
            _ if values.size() == 0 => {
                let zero = Scalar::new(if weights.is_some() { DType::F64 } else { DType::I64 }, Number::Int(0));
                return self.full(zero, &[bins.count], Order::C);
            }
            // A GPU adds in any order, and is quicker with one short table.
            Some(weights) if !self.runtime.abilities().indexes => {
                self.weigh(&self.reshape(values, &[-1])?, &self.reshape(weights, &[-1])?, &bins)?
            }
            _ => self.tally(&self.silently(|on| on.bin_of(values, &bins))?, weights, bins.count + 1)?,
        };
        self.cast(&part(&totals, 0, bins.count)?, totals.dtype(), Order::C)
    }

    /// As [`Recorder::histogram`], for edges that are not known to rise. They are computed at once, to be checked.
    pub fn checked_histogram(&self, values: &View, edges: &View, weights: Option<&View>) -> Result<View> {
        // Any other shape is refused below.
        if edges.ndim() == 1 && edges.size() > 1 {
            let (lower, upper) = (part(edges, 0, edges.size() - 1)?, part(edges, 1, edges.size() - 1)?);
            let rises = self.map(Op::LessEqual, &[(&lower).into(), (&upper).into()], None)?;
            if self.count_nonzero(&rises)? < rises.size() {
                return Err(Error::Value("the edges of a histogram must not decrease, or be NaN".into()));
            }
        }
        self.histogram(values, edges, Edges::Rising, weights)
    }

    fn bins(&self, edges: &View, dtype: DType, spacing: Edges) -> Result<Bins> {
        if dtype != dtype.real() {
            return Err(Error::Type(format!("a histogram cannot order {dtype}")));
        }
        let (edges, count) = (self.cast(edges, dtype, Order::C)?, edges.size() - 1);
        let outer = [self.read_element(&edges, &[0])?, self.read_element(&edges, &[-1])?];
        let [low, high] = outer.map(|edge| edge.number().parts().0);
        let epsilon = if dtype == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        let narrowest = NARROWEST_BIN * (epsilon * low.abs().max(high.abs())).max(1e-30);
        let is_regular = (narrowest * count as f64..1e30).contains(&(high - low));
        if spacing == Edges::Even && !(is_regular && matches!(dtype, DType::F32 | DType::F64)) {
            return Err(Error::Value(format!("{dtype} cannot tell apart {count} even bins from {low} to {high}")));
        }
        Ok(Bins { edges, count, outer, scale: (spacing == Edges::Even).then(|| count as f64 / (high - low)) })
    }

    /// The bin of each value, or one past the last for a value that is in none.
    fn bin_of(&self, values: &View, bins: &Bins) -> Result<View> {
        let [low, high] = bins.outer.map(Input::Scalar);
        let whole = |number: usize| Input::Weak(Number::Int(number as i128));
        let real = |number: f64| Input::Weak(Number::Float(number));
        let apply = |op, left: &View, right: Input<'_>| self.map(op, &[left.into(), right], None);
        let choose = |condition: &View, yes: &View, no: Input<'_>| {
            self.map(Op::Where, &[condition.into(), yes.into(), no], None)
        };
        let x = self.cast(values, bins.edges.dtype(), Order::C)?;
        let inside =
            apply(Op::LogicalAnd, &apply(Op::GreaterEqual, &x, low)?, (&apply(Op::LessEqual, &x, high)?).into())?;
        let edge = |number: &View| self.record_gather(&bins.edges, number);
        let bin = match bins.scale {
            Some(scale) => {
                // A value lies in the bin that starts at its nearest edge, or in the one before.
                let x = choose(&inside, &x, low)?;
                let scaled = apply(Op::Multiply, &apply(Op::Subtract, &x, low)?, real(scale))?;
                let nearest = self.cast(&apply(Op::Add, &scaled, real(0.5))?, DType::I64, Order::C)?;
                let nearest = apply(Op::Minimum, &nearest, whole(bins.count - 1))?;
                apply(Op::Subtract, &nearest, (&apply(Op::Less, &x, (&edge(&nearest)?).into())?).into())?
            }
            None => {
                // A binary search, unrolled.
                let mut bin = self.full(Scalar::new(DType::I64, Number::Int(0)), x.shape(), Order::C)?;
                for level in (0..bins.count.next_power_of_two().ilog2()).rev() {
                    let further = apply(Op::Minimum, &apply(Op::Add, &bin, whole(1 << level))?, whole(bins.count - 1))?;
                    bin = choose(&apply(Op::GreaterEqual, &x, (&edge(&further)?).into())?, &further, (&bin).into())?;
                }
                bin
            }
        };
        choose(&inside, &bin, whole(bins.count))
    }

    /// The totals of the weights, rounded as NumPy rounds them for even bins. Each block has a row of totals of its own.
    fn weigh(&self, values: &View, weights: &View, bins: &Bins) -> Result<View> {
        let width = bins.count + 1;
        let (length, mut totals) = (BLOCK * (MOST_TOTALS / width).max(1), None::<View>);
        for start in (0..values.size()).step_by(length) {
            let (values, weights) = (part(values, start, length)?, part(weights, start, length)?);
            let rows = values.size().div_ceil(BLOCK);
            let row = self.with_integer(Op::RightShift, &self.numbered(values.shape())?, BLOCK.ilog2() as usize)?;
            let slots = self.within(&row, width, &self.silently(|on| on.bin_of(&values, bins))?)?;
            let table = self.tally(&slots, Some(&weights), rows * width)?;
            let table = self.reshape(&table, &[rows as isize, width as isize])?;
            // The totals of values outside the bins must raise no warning.
            let table = table.slice(&[Index::Ellipsis, range(0, bins.count)])?;
            if let Some(earlier) = totals {
                let first = table.slice(&[Index::At(0)])?;
                self.map_into(Op::Add, &[(&earlier).into(), (&first).into()], None, &first)?;
            }
            totals = Some(self.scan(Op::Add, &table, Some(0), None)?.slice(&[Index::At(-1)])?);
        }
        Ok(totals.expect("there are values"))
    }
}

fn range(start: usize, length: usize) -> Index {
    Index::Range { start: Some(start as isize), stop: Some((start + length) as isize), step: 1 }
}

fn part(vector: &View, start: usize, length: usize) -> Result<View> {
    vector.slice(&[range(start, length)])
}
