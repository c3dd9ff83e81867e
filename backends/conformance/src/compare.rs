//! What it means for a result to agree with the reference's.

use ndfuse_core::{DType, Kind, Number, Result, Scalar};

use crate::sample::Format;

/// How far an inexact result may be from the reference's. Any NaN always equals any other.
pub enum Tolerance<Array> {
    /// The same bits.
    Exact,
    /// The same number: zeros of either sign are equal.
    Equal,
    /// Units in the last place of the result's magnitude, or of `floor` if that is larger.
    Ulps { ulps: f64, floor: f64 },
    /// A multiple of the type's epsilon, relative to the result's magnitude.
    Relative { epsilons: f64 },
    /// A multiple of the type's epsilon, relative to the sum of the magnitudes of the terms.
    Sum { epsilons: f64, magnitudes: Array },
}

impl<Array> Tolerance<Array> {
    pub fn try_map<Other>(self, convert: impl FnOnce(Array) -> Result<Other>) -> Result<Tolerance<Other>> {
        Ok(match self {
            Tolerance::Exact => Tolerance::Exact,
            Tolerance::Equal => Tolerance::Equal,
            Tolerance::Ulps { ulps, floor } => Tolerance::Ulps { ulps, floor },
            Tolerance::Relative { epsilons } => Tolerance::Relative { epsilons },
            Tolerance::Sum { epsilons, magnitudes } => Tolerance::Sum { epsilons, magnitudes: convert(magnitudes)? },
        })
    }
}

/// An array's elements, in C order.
pub struct Values {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Values {
    fn bytes_at(&self, index: usize) -> &[u8] {
        &self.bytes[index * self.dtype.size()..][..self.dtype.size()]
    }

    fn number(&self, index: usize) -> Number {
        // SAFETY: the slice holds one whole element.
        unsafe { Scalar::read(self.dtype, self.bytes_at(index).as_ptr()) }.number()
    }

    /// The largest magnitude among the finite parts of the elements.
    pub fn largest(&self) -> f64 {
        let parts = (0..self.shape.iter().product()).flat_map(|index| <[f64; 2]>::from(self.number(index).parts()));
        parts.filter(|part| part.is_finite()).fold(0.0, |largest, part| part.abs().max(largest))
    }

    fn show(&self, index: usize) -> String {
        let float = |x: f64| if self.dtype.real() == DType::F64 { format!("{x:?}") } else { format!("{:?}", x as f32) };
        match self.number(index) {
            Number::Bool(value) if self.bytes[index] <= 1 => value.to_string(),
            Number::Bool(_) => format!("the byte {:#x}", self.bytes[index]),
            Number::Int(value) => value.to_string(),
            Number::Float(value) => float(value),
            Number::Complex(re, im) => format!("({}, {}i)", float(re), float(im)),
        }
    }

    fn position(&self, index: usize) -> Vec<usize> {
        let inner = |axis: usize| self.shape[axis + 1..].iter().product::<usize>();
        (0..self.shape.len()).map(|axis| index / inner(axis) % self.shape[axis]).collect()
    }
}

pub struct Observed {
    pub label: String,
    pub values: Values,
    pub tolerance: Tolerance<Values>,
    pub operands: Vec<Values>,
}

/// The first element that is outside a tolerance.
pub struct Difference {
    /// How many are.
    pub count: usize,
    /// In C order.
    pub index: usize,
    pub position: Vec<usize>,
    pub found: String,
    pub wanted: String,
    pub allowed: f64,
}

/// Compares two arrays of one type and shape.
pub fn difference(found: &Values, wanted: &Values, tolerance: &Tolerance<Values>) -> Option<Difference> {
    if found.bytes == wanted.bytes {
        return None;
    }
    let mut wrong = (0..wanted.shape.iter().product()).filter(|&index| !agrees(found, wanted, tolerance, index));
    let index = wrong.next()?;
    Some(Difference {
        count: 1 + wrong.count(),
        index,
        position: wanted.position(index),
        found: found.show(index),
        wanted: wanted.show(index),
        allowed: allowed_error(wanted, tolerance, index),
    })
}

/// Describes how `found` is wrong, if it is.
pub fn mismatch(found: &Observed, expected: &Observed) -> Option<String> {
    let Observed { label, values, tolerance, operands } = expected;
    let Difference { count, index: first, position, found, wanted, allowed } =
        difference(&found.values, values, tolerance)?;
    let size: usize = values.shape.iter().product();
    let mut text = format!("{label}: {count} of {size} wrong; at {position:?} found {found}, expected {wanted}");
    if allowed > 0.0 {
        text += &format!(" within {allowed:.1e}");
    }
    if !operands.is_empty() {
        text += &format!(", given {}", operands.iter().map(|x| x.show(first)).collect::<Vec<_>>().join(" and "));
    }
    Some(text)
}

fn agrees(found: &Values, wanted: &Values, tolerance: &Tolerance<Values>, index: usize) -> bool {
    let same_bits = found.bytes_at(index) == wanted.bytes_at(index);
    if same_bits || !wanted.dtype.is_inexact() {
        return same_bits;
    }
    let (x, y) = (found.number(index).parts(), wanted.number(index).parts());
    let (allowed, is_real) = (allowed_error(wanted, tolerance, index), wanted.dtype.kind() == Kind::Float);
    let is_function = matches!(tolerance, Tolerance::Ulps { .. });
    let zeros_have_signs = matches!(tolerance, Tolerance::Exact) || (is_function && is_real);
    // C leaves the sign of a complex function's other part open when one part is NaN.
    let sign_is_open = is_function && (y.0.is_nan() || y.1.is_nan());
    [(x.0, y.0), (x.1, y.1)].into_iter().all(|(x, y)| {
        let (x, y) = if sign_is_open { (x.abs(), y.abs()) } else { (x, y) };
        if x == y {
            !zeros_have_signs || x.is_sign_negative() == y.is_sign_negative()
        } else {
            (x.is_nan() && y.is_nan()) || (x - y).abs() <= allowed
        }
    })
}

/// A finite bound on the error in each part of an element.
pub fn allowed_error(wanted: &Values, tolerance: &Tolerance<Values>, index: usize) -> f64 {
    let (format, (re, im)) = (Format::of(wanted.dtype), wanted.number(index).parts());
    let finite = |x: f64| if x.is_finite() { x.abs() } else { 0.0 };
    let magnitude = finite(re).max(finite(im)).max(format.least_normal);
    match tolerance {
        Tolerance::Exact | Tolerance::Equal => 0.0,
        Tolerance::Ulps { ulps, floor } => {
            let power_of_two = f64::from_bits(magnitude.max(*floor).to_bits() & f64::INFINITY.to_bits());
            ulps * (format.epsilon * power_of_two)
        }
        Tolerance::Relative { epsilons } => epsilons * format.epsilon * magnitude,
        Tolerance::Sum { epsilons, magnitudes } => {
            epsilons * format.epsilon * finite(magnitudes.number(index).parts().0)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(found: f32, expected: f32, tolerance: Tolerance<Values>) -> bool {
        let values = |x: f32| Values { dtype: DType::F32, shape: vec![], bytes: x.to_le_bytes().to_vec() };
        agrees(&values(found), &values(expected), &tolerance, 0)
    }

    #[test]
    fn exact_results_tell_zeros_apart_but_not_nans() {
        assert!(accepts(-f32::NAN, f32::NAN, Tolerance::Exact));
        assert!(!accepts(-0.0, 0.0, Tolerance::Exact));
        assert!(accepts(-0.0, 0.0, Tolerance::Equal));
        assert!(!accepts(1f32.next_up(), 1.0, Tolerance::Exact));
    }

    #[test]
    fn ulps_count_steps_between_floats() {
        let four = || Tolerance::Ulps { ulps: 4.0, floor: 0.0 };
        for expected in [0.0, 1.0, -1.9, 3e30f32] {
            assert!(accepts(f32::from_bits(expected.to_bits() + 4), expected, four()));
            assert!(!accepts(f32::from_bits(expected.to_bits() + 5), expected, four()));
        }
        assert!(!accepts(f32::NAN, 1.0, four()));
        assert!(!accepts(1.0, f32::INFINITY, four()));
        assert!(!accepts(-0.0, 0.0, four()));
    }
}
