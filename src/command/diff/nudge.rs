//! Measures how far rounding can move a result, by rounding badly on purpose.

use std::hash::{DefaultHasher, Hash, Hasher};

use half::f16;
use ndfuse_conformance::{Tolerance, Values, allowed_error};
use ndfuse_core::DType;

use super::tolerance::epsilon;

/// A nudge is up to this many times what a device may be off by, and a result may differ by this many times what the
/// nudges did to it. Nudges that happen to cancel then raise no false alarm.
const MARGIN: f64 = 4.0;
/// Once nudges move a result by this share of its size, they have grown past telling anything.
const MOST_TELLING_SPREAD: f64 = 0.05;

/// The real and imaginary parts of inexact elements.
fn parts(dtype: DType, bytes: &[u8]) -> impl Iterator<Item = f64> {
    bytes.chunks_exact(dtype.real().size()).map(|part| match *part {
        [a, b] => f16::from_ne_bytes([a, b]).into(),
        [a, b, c, d] => f32::from_ne_bytes([a, b, c, d]).into(),
        _ => f64::from_ne_bytes(part.try_into().expect("no float has another size")),
    })
}

/// Moves each element by a random share of what `tolerance` allows in `result`. The other `sign` moves it the other way.
pub(super) fn nudge(bytes: &[u8], result: &Values, tolerance: &Tolerance<Values>, seed: usize, sign: f64) -> Vec<u8> {
    let (part, mut nudged) = (result.dtype.real(), Vec::with_capacity(bytes.len()));
    for (at, value) in parts(result.dtype, bytes).enumerate() {
        let mut hasher = DefaultHasher::new();
        (seed, at).hash(&mut hasher);
        let random = hasher.finish() as i64 as f64 / i64::MAX as f64;
        let allowed = allowed_error(result, tolerance, at * part.size() / result.dtype.size());
        let value = value + sign * MARGIN * allowed * (random + random.signum()) / 2.0;
        match part {
            DType::F16 => nudged.extend(f16::from_f64(value).to_ne_bytes()),
            DType::F32 => nudged.extend((value as f32).to_ne_bytes()),
            _ => nudged.extend(value.to_ne_bytes()),
        }
    }
    nudged
}

/// How far rounding may move a result that nudges have moved to these, if they tell.
pub(super) fn explained(result: &Values, nudged: &[Vec<u8>]) -> Option<Tolerance<Values>> {
    let pairs = nudged.iter().flat_map(|bytes| parts(result.dtype, bytes).zip(parts(result.dtype, &result.bytes)));
    let distances = pairs.filter(|&(x, y)| x != y && !(x.is_nan() && y.is_nan())).map(|(x, y)| (x - y).abs());
    let spread = distances.map(|distance| if distance.is_nan() { f64::INFINITY } else { distance }).fold(0.0, f64::max);
    let (floor, epsilon) = (result.largest(), epsilon(result.dtype));
    let share = if spread == 0.0 { 0.0 } else { spread / floor };
    // A unit in the last place may be as little as half of epsilon.
    (share < MOST_TELLING_SPREAD)
        .then(|| Tolerance::Ulps { ulps: (2.0 * MARGIN * share).max(epsilon.sqrt()) / epsilon, floor })
}
