//! The numbers that programs start from.

use std::sync::LazyLock;

use ndfuse_core::{DType, Input, Kind, Number, Scalar};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::program::Place;

/// Arrays are cut from rings of this many elements. It is prime, so that no tile or row is like another.
const RING: usize = 10_007;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spread {
    /// Whole numbers below 10.
    Small,
    /// Floats with all their digits, and any integers.
    Dense,
    /// Those, with a limit of the type here and there.
    Spiked,
    /// The type's limits, its zeros, infinities and NaN.
    Extreme,
}

impl Spread {
    const ALL: [Spread; 4] = [Spread::Small, Spread::Dense, Spread::Spiked, Spread::Extreme];
}

/// Whose memory a new array has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    Own,
    Adopted,
    /// Foreign code can still see it.
    Shared,
}

#[derive(Clone, Copy, Debug)]
pub struct Noise {
    pub dtype: DType,
    pub spread: Spread,
    pub start: usize,
    pub is_fortran: bool,
    pub home: Home,
}

impl Noise {
    pub fn fill(&self, bytes: &mut [u8], turn: usize) {
        static RINGS: LazyLock<[[Vec<u8>; 4]; DType::ALL.len()]> =
            LazyLock::new(|| DType::ALL.map(|dtype| Spread::ALL.map(|spread| ring(dtype, spread))));
        let ring = &RINGS[self.dtype as usize][self.spread as usize];
        let start = (self.start + turn) % RING * self.dtype.size();
        bytes.chunks_mut(ring.len() / 2).for_each(|chunk| chunk.copy_from_slice(&ring[start..][..chunk.len()]));
    }
}

/// The elements twice over.
fn ring(dtype: DType, spread: Spread) -> Vec<u8> {
    let (mut rng, extremes) = (SmallRng::seed_from_u64(dtype as u64), extremes(dtype));
    let mut draw = || match (spread, dtype.kind()) {
        (_, Kind::Bool) => Number::Bool(rng.random_bool([0.5, 0.9, 0.1, 0.02][spread as usize])),
        (Spread::Small, kind) => Number::Int(rng.random_range(if kind == Kind::Unsigned { 0 } else { -9 }..10)),
        _ if spread == Spread::Extreme || (spread == Spread::Spiked && rng.random_bool(0.02)) => {
            *extremes.choose(&mut rng).unwrap()
        }
        (_, Kind::Signed | Kind::Unsigned) => Number::Int((rng.random::<i64>() >> rng.random_range(0..56)).into()),
        _ => Number::Float(rng.random_range(-9.0..9.0)),
    };
    let mut bytes = Vec::new();
    while bytes.len() < RING * dtype.size() {
        bytes.extend_from_slice(Scalar::new(dtype.real(), draw()).bytes());
    }
    bytes.repeat(2)
}

fn extremes(dtype: DType) -> Vec<Number> {
    if let Some((low, high)) = dtype.integer_range() {
        let bits = 8 * dtype.size() as i128;
        return [low, low + 1, high, high - 1, high / 2 + 1, -1, 0, 1, 2, bits - 1, bits].map(Number::Int).into();
    }
    let (largest, least_normal, epsilon) = match dtype.real() {
        DType::F16 => (65504.0, 2f64.powi(-14), 2f64.powi(-10)),
        DType::F32 => (f32::MAX.into(), f32::MIN_POSITIVE.into(), f32::EPSILON.into()),
        _ => (f64::MAX, f64::MIN_POSITIVE, f64::EPSILON),
    };
    let limits = [largest, least_normal, least_normal * epsilon, 1.0 + epsilon, 1.0 / epsilon, f64::INFINITY, f64::NAN];
    let magnitudes = [0.0, 0.5, 1.0, 2.5, 255.0, 2f64.powi(31), 2f64.powi(63)].into_iter().chain(limits);
    magnitudes.flat_map(|magnitude| [magnitude, -magnitude]).map(Number::Float).collect()
}

/// A scalar, which may be another in each turn of a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Literal {
    pub place: Place,
    pub is_float: bool,
    /// Without one it is weak.
    pub dtype: Option<DType>,
}

impl Literal {
    pub fn number(self, turn: usize) -> Number {
        const INTEGERS: &[i128] = &[3, 1, 2, 0, 5, 7, 2, 1, 4, -1, 3, 100, 1, 64, 2, 1 << 31];
        const FLOATS: &[f64] =
            &[1.5, 0.0, -0.0, 0.1, 2.0, 0.5, -1.0, 1.0, -3.25, 1e-40, 0.3, 1e38, 7.0, f64::INFINITY, 0.25, f64::NAN];
        match self.is_float {
            false => Number::Int(INTEGERS[self.place.among(INTEGERS.len(), turn)]),
            true => Number::Float(FLOATS[self.place.among(FLOATS.len(), turn)]),
        }
    }

    pub fn input(self, turn: usize) -> Input<'static> {
        let number = self.number(turn);
        self.dtype.map_or(Input::Weak(number), |dtype| Input::Scalar(Scalar::new(dtype, number)))
    }

    pub fn text(self, turn: usize) -> String {
        let number = show(self.number(turn));
        self.dtype.map_or(number.clone(), |dtype| format!("{dtype}({number})"))
    }
}

pub fn show(number: Number) -> String {
    match number {
        Number::Bool(value) => value.to_string(),
        Number::Int(value) => value.to_string(),
        Number::Float(value) => format!("{value:?}"),
        Number::Complex(re, im) => format!("({re:?}{im:+?}j)"),
    }
}
