//! The values that cases compute with. They are the same in every run.

use ndfuse_core::{DType, Kind, Number, Scalar};

/// A distribution of values, for any dtype.
#[derive(Clone, Copy)]
pub enum Sample {
    /// Any integer, and floats over the type's whole range.
    Wide,
    /// Small integers, and floats of either sign below 4 that use every bit.
    Moderate,
    /// Like `Moderate`, without the signs.
    Positive,
    /// -1, 0 or 1, whose sums are exact in any order.
    Units,
    /// 1 or -1, whose products are exact in any order.
    Signs,
    /// Values whose long products neither vanish nor overflow: odd integers, and floats of magnitude near 1.
    Factors,
    /// Zero, but for about one in this many.
    Sparse(usize),
    /// Middling values, but about two in this many tie for the greatest, and two for the least.
    Peaks(usize),
    /// Like `Peaks`, with about one NaN in this many.
    PeaksAndNans(usize),
}

/// A Weyl sequence, scrambled by multiplying and folding.
#[derive(Default)]
pub struct Generator(u64);

impl Generator {
    fn bits(&mut self) -> u64 {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        self.0 = self.0.wrapping_add(GOLDEN_RATIO);
        (0..3).fold(self.0, |bits, _| (bits ^ bits >> 31).wrapping_mul(GOLDEN_RATIO)).rotate_left(29)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        ((u128::from(self.bits()) * limit as u128) >> 64) as usize
    }

    /// From -1 to 1.
    fn fraction(&mut self) -> f64 {
        self.bits() as i64 as f64 / i64::MAX as f64
    }

    fn sign(&mut self) -> f64 {
        1f64.copysign(self.fraction())
    }

    pub fn draw(&mut self, sample: Sample, dtype: DType) -> Scalar {
        let number = match (sample, dtype.kind()) {
            (Sample::Peaks(one_in) | Sample::PeaksAndNans(one_in), kind) => {
                let value = match self.below(one_in.max(8)) {
                    0 | 1 => 100.0,
                    2 | 3 if kind == Kind::Unsigned => 1.0,
                    2 | 3 if kind != Kind::Bool => -100.0,
                    4 if dtype.is_inexact() && matches!(sample, Sample::PeaksAndNans(_)) => f64::NAN,
                    _ if kind == Kind::Bool => 0.0,
                    _ => 50.0 + 40.0 * self.fraction(),
                };
                Number::Complex(value, value * self.below(2) as f64)
            }
            (Sample::Sparse(one_in), _) => Number::Bool(self.below(one_in) == 0),
            (Sample::Signs | Sample::Factors, Kind::Bool) => Number::Bool(self.below(128) > 0),
            (_, Kind::Bool) => Number::Bool(self.below(2) == 0),
            (Sample::Signs, _) => Number::Float(self.sign()),
            (Sample::Units, _) => Number::Complex(self.below(3) as f64 - 1.0, self.below(3) as f64 - 1.0),
            (Sample::Wide, Kind::Signed | Kind::Unsigned) => {
                Number::Int((self.bits() as i64 >> (63 - self.below(8 * dtype.size()))).into())
            }
            (Sample::Factors, Kind::Signed | Kind::Unsigned) => Number::Int((self.bits() | 1).into()),
            (Sample::Moderate, Kind::Signed) => Number::Int(self.below(41) as i128 - 20),
            (_, Kind::Signed | Kind::Unsigned) => Number::Int(self.below(41) as i128),
            (Sample::Wide, _) => {
                let mut part = || self.sign() * Format::of(dtype).largest.powf(self.fraction());
                Number::Complex(part(), part())
            }
            (Sample::Factors, _) => {
                Number::Complex(self.sign() * (self.fraction() / 32.0).exp(), self.fraction() / 32.0)
            }
            (Sample::Moderate, _) => Number::Complex(4.0 * self.fraction(), 4.0 * self.fraction()),
            (Sample::Positive, _) => Number::Complex(4.0 * self.fraction().abs(), 4.0 * self.fraction().abs()),
        };
        Scalar::new(dtype, if dtype == DType::Bool { Number::Float(number.parts().0) } else { number })
    }
}

/// The limits of a float type, or of a complex type's parts.
pub struct Format {
    pub epsilon: f64,
    pub least_normal: f64,
    pub largest: f64,
}

impl Format {
    pub fn of(dtype: DType) -> Format {
        let (epsilon, least_normal, largest) = match dtype.real() {
            DType::F16 => (1.0 / 1024.0, 1.0 / 16384.0, 65504.0),
            DType::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into(), f32::MAX.into()),
            _ => (f64::EPSILON, f64::MIN_POSITIVE, f64::MAX),
        };
        Format { epsilon, least_normal, largest }
    }
}

/// The values at which operations on a dtype most often go wrong.
pub fn corners(dtype: DType) -> Vec<Scalar> {
    let Format { epsilon, least_normal, largest } = Format::of(dtype);
    let both_signs =
        |magnitudes: &[f64]| magnitudes.iter().flat_map(|&x| [x, -x]).chain([f64::NAN]).collect::<Vec<_>>();
    let numbers: Vec<Number> = match (dtype.kind(), dtype.integer_range()) {
        (_, Some((low, high))) => {
            let bits = 8 * dtype.size() as i128;
            let small = [0, 1, -1, 2, -2, 3, 7, -7, 12, 100, bits - 1, bits, bits + 1];
            small.into_iter().chain([low, low + 1, high / 2, high / 2 + 1, high - 1, high]).map(Number::Int).collect()
        }
        (Kind::Float, _) => {
            let tiny = [0.0, least_normal * epsilon, least_normal, epsilon, 0.1, 0.5 - epsilon / 4.0, 0.5];
            let middling = [1.0 - epsilon / 2.0, 1.0, 1.5, 2.0, 2.5, 3.0, std::f64::consts::FRAC_PI_2, 88.5, 709.5];
            let huge = [0.5 / epsilon + 0.5, 1.0 / epsilon + 1.0, largest, f64::INFINITY];
            both_signs(&[&tiny[..], &middling, &huge].concat()).into_iter().map(Number::Float).collect()
        }
        (Kind::Complex, _) => {
            let parts = both_signs(&[0.0, 1.0, 2.5, f64::INFINITY]);
            let pairs = parts.iter().flat_map(|&re| parts.iter().map(move |&im| (re, im)));
            let extreme = [(largest, largest), (-largest, 1.0), (least_normal, -least_normal), (epsilon, epsilon)];
            pairs.chain(extreme).map(|(re, im)| Number::Complex(re, im)).collect()
        }
        _ => vec![Number::Bool(false), Number::Bool(true)],
    };
    numbers.into_iter().map(|number| Scalar::new(dtype, number)).collect()
}
