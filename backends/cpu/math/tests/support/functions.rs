//! Every function of the crate, with its libm counterpart and a generator of arguments.

use ndfuse_math::{Loop, Width};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::f64::consts::FRAC_PI_2;
use std::fmt::Debug;
use std::hint::black_box;

pub const UNARY: [&str; 20] = [
    "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh", "arcsin",
    "arccos", "arctan", "arcsinh", "arccosh", "arctanh", "cbrt",
];
pub const BINARY: [&str; 3] = ["power", "arctan2", "hypot"];

unsafe extern "C" {
    safe fn asinhf(x: f32) -> f32;
    safe fn asinh(x: f64) -> f64;
    safe fn acoshf(x: f32) -> f32;
    safe fn acosh(x: f64) -> f64;
    safe fn atanhf(x: f32) -> f32;
    safe fn atanh(x: f64) -> f64;
}

pub trait Float: Copy + Debug + Into<f64> + 'static {
    const NAME: &str;
    const DIGITS: i32;
    const MIN_NORMAL: f64;
    const MAX: f64;
    fn nearest(value: f64) -> Self;
    fn bits(self) -> u64;
    /// The value `steps` bit patterns further from zero.
    fn step(self, steps: i32) -> Self;
    fn unary(width: Width, name: &str) -> Option<ndfuse_math::Unary<Self>>;
    fn binary(width: Width, name: &str) -> Option<ndfuse_math::Binary<Self>>;
    fn libm(name: &str) -> fn(Self, Self) -> Self;
}

macro_rules! float {
    ($type:ident, $lookup:ident, $asinh:ident, $acosh:ident, $atanh:ident) => {
        impl Float for $type {
            const NAME: &str = stringify!($type);
            const DIGITS: i32 = $type::MANTISSA_DIGITS as i32;
            const MIN_NORMAL: f64 = $type::MIN_POSITIVE as f64;
            const MAX: f64 = $type::MAX as f64;
            fn nearest(value: f64) -> Self {
                value as $type
            }
            fn bits(self) -> u64 {
                self.to_bits().into()
            }
            fn step(self, steps: i32) -> Self {
                $type::from_bits(self.to_bits().wrapping_add_signed(steps.into()))
            }
            fn unary(width: Width, name: &str) -> Option<ndfuse_math::Unary<Self>> {
                if let Some(Loop::Unary(unary)) = ndfuse_math::$lookup(width, name) { Some(unary) } else { None }
            }
            fn binary(width: Width, name: &str) -> Option<ndfuse_math::Binary<Self>> {
                if let Some(Loop::Binary(binary)) = ndfuse_math::$lookup(width, name) { Some(binary) } else { None }
            }
            fn libm(name: &str) -> fn(Self, Self) -> Self {
                match name {
                    "exp" => |x, _| x.exp(),
                    "exp2" => |x, _| x.exp2(),
                    "expm1" => |x, _| x.exp_m1(),
                    "log" => |x, _| x.ln(),
                    "log2" => |x, _| x.log2(),
                    "log10" => |x, _| x.log10(),
                    "log1p" => |x, _| x.ln_1p(),
                    "sin" => |x, _| x.sin(),
                    "cos" => |x, _| x.cos(),
                    "tan" => |x, _| x.tan(),
                    "sinh" => |x, _| x.sinh(),
                    "cosh" => |x, _| x.cosh(),
                    "tanh" => |x, _| x.tanh(),
                    "arcsin" => |x, _| x.asin(),
                    "arccos" => |x, _| x.acos(),
                    "arctan" => |x, _| x.atan(),
                    "arcsinh" => |x, _| $asinh(x),
                    "arccosh" => |x, _| $acosh(x),
                    "arctanh" => |x, _| $atanh(x),
                    "cbrt" => |x, _| x.cbrt(),
                    "power" => $type::powf,
                    "arctan2" => $type::atan2,
                    "hypot" => $type::hypot,
                    _ => panic!("unknown function {name}"),
                }
            }
        }
    };
}

float!(f32, single, asinhf, acoshf, atanhf);
float!(f64, double, asinh, acosh, atanh);

/// A function's loop and its libm counterpart. Unary functions ignore `y`, so that one test serves both arities.
pub struct Function<T> {
    pub name: &'static str,
    pub width: Width,
    pub libm: fn(T, T) -> T,
    unary: Option<ndfuse_math::Unary<T>>,
    binary: Option<ndfuse_math::Binary<T>>,
}

impl<T: Float> Function<T> {
    fn of_width(width: Width, name: &'static str) -> Option<Self> {
        let (unary, binary, libm) = (T::unary(width, name), T::binary(width, name), black_box(T::libm(name)));
        (unary.is_some() || binary.is_some()).then_some(Self { name, width, libm, unary, binary })
    }

    /// The widest loop, or `None` on a processor without vector loops.
    pub fn named(name: &'static str) -> Option<Self> {
        Width::WIDEST_FIRST.into_iter().find_map(|width| Self::of_width(width, name))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        UNARY.into_iter().chain(BINARY).filter_map(Self::named)
    }

    /// Every function at each width that the processor has.
    pub fn at_all_widths() -> impl Iterator<Item = Self> {
        Self::all().flat_map(|widest| Width::WIDEST_FIRST.map(|width| Self::of_width(width, widest.name))).flatten()
    }

    pub fn label(&self) -> String {
        format!("{:?} {} {}", self.width, T::NAME, self.name)
    }

    pub fn is_binary(&self) -> bool {
        self.binary.is_some()
    }

    /// # Safety
    ///
    /// As for [`ndfuse_math::Binary`].
    pub unsafe fn call(&self, out: *mut T, x: *const T, y: *const T, n: usize) {
        // SAFETY: the caller meets the terms of both kinds of loop.
        unsafe {
            match self.binary {
                Some(binary) => binary(out, x, y, n),
                None => self.unary.unwrap()(out, x, n),
            }
        }
    }

    pub fn apply(&self, x: &[T], y: &[T]) -> Vec<T> {
        assert_eq!(x.len(), y.len());
        let mut out = x.to_vec();
        // SAFETY: three slices of one length, of which `out` is separate.
        unsafe { self.call(out.as_mut_ptr(), x.as_ptr(), y.as_ptr(), x.len()) };
        out
    }

    /// Seeded arguments: all magnitudes, everyday ranges, and the places where this function is hardest.
    pub fn arguments(&self, count: usize) -> (Vec<T>, Vec<T>) {
        let mut rng = StdRng::seed_from_u64(1);
        (0..count).map(|_| draw::<T>(self.name, &mut rng)).map(|(x, y)| (T::nearest(x), T::nearest(y))).unzip()
    }
}

fn draw<T: Float>(name: &str, rng: &mut StdRng) -> (f64, f64) {
    let (min_exponent, max_exponent) = (T::MIN_NORMAL.log2() - f64::from(T::DIGITS), T::MAX.log2());
    let mut signed = |low: f64, high: f64| {
        let magnitude = rng.random_range(low..high).floor().exp2() * rng.random_range(1.0..2.0);
        if rng.random() { magnitude } else { -magnitude }
    };
    let any = (signed(min_exponent, max_exponent), signed(min_exponent, max_exponent));
    let moderate = (signed(-8.0, 8.0), signed(-8.0, 8.0));
    let (small, large) = (signed(-f64::from(T::DIGITS), 0.0), signed(0.0, 33.0));
    let unit = rng.random_range(-1.0..1.0);
    // The base-2 logarithm of a result anywhere in the type's range, or just outside it.
    let exponent = rng.random_range(min_exponent - 2.0..max_exponent + 2.0);
    let reaching_exponent = |x: f64| (x, exponent / x.log2());
    match (name, rng.random_range(0..6)) {
        (_, 0) => any,
        ("power", 1) => (moderate.0, (unit * 20.0_f64).round()),
        ("power", 2) => reaching_exponent(any.0.abs()),
        ("power", 3) => reaching_exponent(1.0 + small),
        ("power", 4) => reaching_exponent(f64::exp2(unit)),
        ("power", _) => (moderate.0.abs(), unit * 8.0),
        ("exp" | "expm1" | "sinh" | "cosh", 1) => (exponent * std::f64::consts::LN_2, 1.0),
        ("exp2", 1) => (exponent, 1.0),
        ("log" | "log2" | "log10" | "arcsin" | "arccos" | "arctanh", 1) => (1.0 + small, 1.0),
        ("log" | "log2" | "log10", 2) => (any.0.abs(), 1.0),
        ("log" | "log2" | "log10", 3) => (moderate.0.abs(), 1.0),
        ("log" | "log2" | "log10", _) => (f64::exp2(unit * 2.0), 1.0),
        ("log1p" | "arcsin" | "arccos", 2) => (small - 1.0, 1.0),
        ("arccosh", 1 | 2) => (1.0 + small.abs(), 1.0),
        ("arccosh", _) => (1.0 + moderate.0.abs(), 1.0),
        ("arctanh", 3) => (unit, 1.0),
        ("sin" | "cos" | "tan", 1) => (large.round() * FRAC_PI_2, 1.0),
        ("sin" | "cos" | "tan" | "log1p" | "arctan", 3) => (large, 1.0),
        (_, 2) => (small, moderate.1),
        (_, 4) => (unit, moderate.1.signum() * rng.random_range(0.5..1.0)),
        _ => moderate,
    }
}
