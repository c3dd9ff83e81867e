//! Seeded tiles of elements, and comparison with the element functions.

use std::sync::LazyLock;

use ndfuse_tiles::{Source, TABLE, Table, Target};
use ndfuse_types::element::{Element, Visitor};
use ndfuse_types::{DType, Kind, Number, Scalar};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

/// What lies between and around the rows of a tile.
const SENTINEL: u8 = 0xa5;
const MARGIN: usize = 64;

pub fn tables() -> [&'static Table; 2] {
    static PORTABLE: LazyLock<Table> = LazyLock::new(Table::portable);
    [&TABLE, &PORTABLE]
}

pub fn seeded() -> SmallRng {
    SmallRng::seed_from_u64(7)
}

/// A moderate value, or with probability `wild` one of any size or a special one.
pub fn random_element(rng: &mut SmallRng, dtype: DType, wild: f64) -> Scalar {
    let wild = rng.random_bool(wild);
    let mut real = || match (wild, rng.random_range(0..3)) {
        (false, 0) => f64::from(rng.random_range(1..40)) * if rng.random() { 0.1 } else { -1.0 },
        (false, _) => rng.random_range(-4.0..4.0),
        (true, 0) => rng.random_range(-1.0..1.0) * 2f64.powi(rng.random_range(-70..70)),
        (true, _) => {
            let specials = [0.0, 1.0, f64::INFINITY, f64::NAN, 6e4, 3e38, 1e308, 6.1032e-5, 1e-7, 1e-44, 1e-320];
            specials[rng.random_range(0..specials.len())] * if rng.random() { 1.0 } else { -1.0 }
        }
    };
    let (re, im) = (real(), real());
    match (dtype.kind(), dtype.integer_range()) {
        // SAFETY: a bool is one byte.
        (Kind::Bool, _) => unsafe { Scalar::read(dtype, &[0, 0, 0, 1, 2, 128][rng.random_range(0..6)]) },
        (_, Some((least, most))) => {
            let any = i128::from(rng.random::<i64>() >> rng.random_range(0..64));
            let value = if wild { [least, most, 0, -1, any, any][rng.random_range(0..6)] } else { (re * 9.0) as i128 };
            Scalar::new(dtype, Number::Int(value))
        }
        _ => Scalar::new(dtype, Number::Complex(re, im)),
    }
}

/// Whether the bits agree, but for those of NaNs and for `ulps` of relative error.
pub fn agree(found: Scalar, expected: Scalar, ulps: f64) -> bool {
    let (epsilon, least_normal) = match expected.dtype().real() {
        DType::F16 => (2f64.powi(-10), 2f64.powi(-14)),
        DType::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        DType::F64 => (f64::EPSILON, f64::MIN_POSITIVE),
        _ => return found == expected,
    };
    let close = |a: f64, b: f64| {
        let near = a != b && b.is_finite() && (a - b).abs() <= ulps * epsilon * b.abs().max(least_normal);
        a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan() || near
    };
    let (found, expected) = (found.number().parts(), expected.number().parts());
    close(found.0, expected.0) && close(found.1, expected.1)
}

/// Rows with gaps between them, at an address that has only the alignment of the elements.
#[derive(Clone)]
pub struct Tile {
    words: Vec<u64>,
    dtype: DType,
    origin: usize,
    pitch: isize,
    rows: usize,
    cols: usize,
}

impl Tile {
    pub fn blank(rng: &mut SmallRng, dtype: DType, rows: usize, cols: usize) -> Tile {
        let stride = (cols + rng.random_range(0..3)) * dtype.size();
        let first = MARGIN + dtype.real().size();
        let words = vec![u64::from_ne_bytes([SENTINEL; 8]); (first + rows * stride + MARGIN).div_ceil(8)];
        let (origin, direction) = if rng.random() { (first, 1) } else { (first + (rows - 1) * stride, -1) };
        Tile { words, dtype, origin, pitch: direction * stride as isize, rows, cols }
    }

    pub fn random(rng: &mut SmallRng, dtype: DType, rows: usize, cols: usize, wild: f64) -> Tile {
        let mut tile = Tile::blank(rng, dtype, rows, cols);
        for (row, col) in cells(rows, cols) {
            tile.set(row, col, random_element(rng, dtype, wild));
        }
        tile
    }

    fn offset(&self, row: usize, col: usize) -> usize {
        assert!(row < self.rows && col < self.cols);
        self.origin.wrapping_add_signed(row as isize * self.pitch) + col * self.dtype.size()
    }

    pub fn get(&self, row: usize, col: usize) -> Scalar {
        // SAFETY: `offset` checks that the element lies in the tile.
        unsafe { Scalar::read(self.dtype, self.words.as_ptr().byte_add(self.offset(row, col)).cast()) }
    }

    pub fn set(&mut self, row: usize, col: usize, value: Scalar) {
        assert_eq!(value.dtype(), self.dtype);
        // SAFETY: as for `get`.
        unsafe { value.write(self.words.as_mut_ptr().byte_add(self.offset(row, col)).cast()) }
    }

    /// A tile with one column is repeated along its rows.
    pub fn source(&self, cols: usize) -> Source {
        let ptr = self.words.as_ptr().wrapping_byte_add(self.origin).cast();
        Source { ptr, pitch: if self.rows == 1 { 0 } else { self.pitch }, repeated: self.cols != cols }
    }

    /// The element that [`Tile::source`] has at this place.
    pub fn broadcast(&self, row: usize, col: usize) -> Scalar {
        self.get(row % self.rows, col % self.cols)
    }

    pub fn target(&mut self) -> Target {
        Target { ptr: self.words.as_mut_ptr().wrapping_byte_add(self.origin).cast(), pitch: self.pitch }
    }

    pub fn sentinels_intact(&self) -> bool {
        let mut bytes: Vec<u8> = self.words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        for row in 0..self.rows {
            bytes[self.offset(row, 0)..][..self.cols * self.dtype.size()].fill(SENTINEL);
        }
        bytes.iter().all(|&byte| byte == SENTINEL)
    }
}

pub fn cells(rows: usize, cols: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rows).flat_map(move |row| (0..cols).map(move |col| (row, col)))
}

/// Calls an element function once, on `inputs`.
pub struct Evaluate<'a> {
    pub inputs: &'a [Scalar],
    pub output: DType,
}

impl Evaluate<'_> {
    fn input<T: Element>(&self, index: usize) -> T {
        assert_eq!(size_of::<T>(), self.inputs[index].dtype().size());
        // SAFETY: the sizes agree, and every bit pattern is an element.
        unsafe { self.inputs[index].bytes().as_ptr().cast::<T>().read_unaligned() }
    }

    fn result<T: Element>(&self, value: T) -> Scalar {
        assert_eq!(size_of::<T>(), self.output.size());
        // SAFETY: the sizes agree.
        unsafe { Scalar::read(self.output, (&raw const value).cast()) }
    }
}

impl Visitor for Evaluate<'_> {
    type Output = Scalar;

    fn unary<X: Element, R: Element>(self, function: impl Fn(X) -> R + Copy) -> Scalar {
        self.result(function(self.input(0)))
    }

    fn binary<X: Element, Y: Element, R: Element>(self, function: impl Fn(X, Y) -> R + Copy) -> Scalar {
        self.result(function(self.input(0), self.input(1)))
    }

    fn ternary<X: Element, Y: Element>(self, function: impl Fn(X, Y, Y) -> Y + Copy) -> Scalar {
        self.result(function(self.input(0), self.input(1), self.input(2)))
    }
}
