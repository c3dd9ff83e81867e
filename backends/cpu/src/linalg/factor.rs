//! LU and Cholesky factorisations. They halve their columns recursively, which leaves most of the work to gemm.

use std::ops::Range;

use ndfuse_core::Result;
use ndfuse_core::backend::Arg;
use num_complex::{Complex, ComplexFloat};

use crate::stacks::{block, copy_matrix, share, working_memory};
use crate::threads::Threads;

/// Up to this many columns are eliminated by plain loops.
const NARROW: usize = 8;

pub trait Field: ComplexFloat + Default + 'static {
    const ONE: Self;
    const NAN: Self;

    fn real(value: f64) -> Self;
    fn real_part(self) -> f64;
    /// What pivots are chosen by.
    fn size(self) -> f64;
    /// A division in which no square overflows.
    fn over(self, divisor: Self) -> Self;
}

macro_rules! fields {
    ($($real:ty),*) => {$(
        impl Field for $real {
            const ONE: Self = 1.0;
            const NAN: Self = <$real>::NAN;

            fn real(value: f64) -> Self {
                value as $real
            }
            fn real_part(self) -> f64 {
                self.into()
            }
            fn size(self) -> f64 {
                self.abs().into()
            }
            fn over(self, divisor: Self) -> Self {
                self / divisor
            }
        }

        impl Field for Complex<$real> {
            const ONE: Self = Complex::new(1.0, 0.0);
            const NAN: Self = Complex::new(<$real>::NAN, <$real>::NAN);

            fn real(value: f64) -> Self {
                (value as $real).into()
            }
            fn real_part(self) -> f64 {
                self.re.into()
            }
            fn size(self) -> f64 {
                self.re.size() + self.im.size()
            }
            fn over(self, divisor: Self) -> Self {
                let scale = divisor.re.abs().max(divisor.im.abs());
                self.unscale(scale) / divisor.unscale(scale)
            }
        }
    )*};
}

fields!(f32, f64);

/// Solves with two inputs, and factors with one.
///
/// # Safety
/// The arrays are a `Solve` or `Cholesky` instruction's, of `T`, as `Backend::execute` gets them.
pub unsafe fn run<T: Field>(threads: &Threads, inputs: &[&Arg<'_>], out: &Arg<'_>) -> Result<()> {
    let &[side, columns] = out.layout.shape.last_chunk().expect("the result is a stack of matrices");
    let width = if inputs.len() == 2 { side + columns } else { side };
    let prepare = || Ok(Matrix { values: working_memory::<T>(side * width)?, side, width });
    share(threads, out.layout.size() / (side * columns), side * side * width, prepare, |matrix, numbers| {
        for number in numbers {
            // SAFETY: the inputs fit side by side in the matrix, and this matrix of the dense output is this task's.
            let result = unsafe {
                for (input, column) in inputs.iter().zip([0, side]) {
                    copy_matrix(matrix.values.as_mut_ptr().add(column), width, input, number);
                }
                std::slice::from_raw_parts_mut(block(out, 2, number).cast::<T>(), side * columns)
            };
            if if inputs.len() == 2 { matrix.solve() } else { matrix.cholesky(0..side) } {
                let rows = result.chunks_mut(columns).zip(matrix.values.chunks(width));
                rows.for_each(|(result, row)| result.copy_from_slice(&row[width - columns..]));
            } else {
                result.fill(T::NAN);
            }
        }
    })
}

/// A square matrix by rows, with any right-hand sides as further columns.
struct Matrix<T> {
    values: Vec<T>,
    side: usize,
    width: usize,
}

fn halves(range: Range<usize>) -> [Range<usize>; 2] {
    let middle = range.start + (range.len() / 2).next_multiple_of(NARROW);
    [range.start..middle, middle..range.end]
}

impl<T: Field> Matrix<T> {
    fn at(&mut self, row: usize, column: usize) -> &mut T {
        &mut self.values[row * self.width + column]
    }

    /// Turns the right-hand sides into solutions, unless the matrix is singular.
    fn solve(&mut self) -> bool {
        let (all, sides) = (0..self.side, self.side..self.width);
        let is_regular = self.lu(all.clone());
        if is_regular {
            self.forward(all.clone(), sides.clone());
            self.backward(all, sides);
        }
        is_regular
    }

    /// Factors these columns with partial pivoting, exchanging whole rows.
    fn lu(&mut self, columns: Range<usize>) -> bool {
        if columns.len() > NARROW {
            let [left, right] = halves(columns);
            if !self.lu(left.clone()) {
                return false;
            }
            self.forward(left.clone(), right.clone());
            self.subtract_product(left.end..self.side, right.clone(), left, false);
            return self.lu(right);
        }
        for column in columns.clone() {
            let mut best = column;
            for row in column + 1..self.side {
                best = if self.at(row, column).size() > self.at(best, column).size() { row } else { best };
            }
            if best != column {
                let (above, below) = self.values.split_at_mut(best * self.width);
                above[column * self.width..][..self.width].swap_with_slice(&mut below[..self.width]);
            }
            let pivot = *self.at(column, column);
            if pivot == T::default() {
                return false;
            }
            for row in column + 1..self.side {
                *self.at(row, column) = self.at(row, column).over(pivot);
                self.subtract_row(row, column, column + 1..columns.end);
            }
        }
        true
    }

    /// Solves with the unit lower triangle of these rows, in these columns.
    fn forward(&mut self, rows: Range<usize>, columns: Range<usize>) {
        if rows.len() > NARROW {
            let [upper, lower] = halves(rows);
            self.forward(upper.clone(), columns.clone());
            self.subtract_product(lower.clone(), columns.clone(), upper, false);
            return self.forward(lower, columns);
        }
        for row in rows.clone() {
            (rows.start..row).for_each(|known| self.subtract_row(row, known, columns.clone()));
        }
    }

    /// Likewise with their upper triangle.
    fn backward(&mut self, rows: Range<usize>, columns: Range<usize>) {
        if rows.len() > NARROW {
            let [upper, lower] = halves(rows);
            self.backward(lower.clone(), columns.clone());
            self.subtract_product(upper.clone(), columns.clone(), lower, false);
            return self.backward(upper, columns);
        }
        for row in rows.clone().rev() {
            (row + 1..rows.end).for_each(|known| self.subtract_row(row, known, columns.clone()));
            let pivot = *self.at(row, row);
            self.values[row * self.width..][columns.clone()].iter_mut().for_each(|value| *value = value.over(pivot));
        }
    }

    /// Factors these columns and clears what lies above their diagonal, if the matrix is positive definite.
    fn cholesky(&mut self, columns: Range<usize>) -> bool {
        if columns.len() > NARROW {
            let [left, right] = halves(columns);
            if !self.cholesky(left.clone()) {
                return false;
            }
            self.subtract_product(left.end..self.side, right.clone(), left, true);
            return self.cholesky(right);
        }
        for column in columns.clone() {
            let square = self.at(column, column).real_part();
            if square.is_nan() || square <= 0.0 {
                return false;
            }
            let root = T::real(square.sqrt());
            *self.at(column, column) = root;
            self.values[column * self.width..][column + 1..self.side].fill(T::default());
            for row in column + 1..self.side {
                let factor = self.at(row, column).over(root);
                *self.at(row, column) = factor;
                for later in column + 1..columns.end.min(row + 1) {
                    *self.at(row, later) = *self.at(row, later) - factor * self.at(later, column).conj();
                }
            }
        }
        true
    }

    /// Takes from a row the multiple of another that its element in that other's column says.
    fn subtract_row(&mut self, row: usize, other: usize, columns: Range<usize>) {
        let (factor, width) = (*self.at(row, other), self.width);
        let spans = [row, other].map(|row| row * width + columns.start..row * width + columns.end);
        let [row, other] = self.values.get_disjoint_mut(spans).expect("the rows differ");
        row.iter_mut().zip(other).for_each(|(value, other)| *value = *value - factor * *other);
    }

    /// `self[rows, columns] -= self[rows, inner] @ self[inner, columns]`, or with `adjoint` by the conjugate transpose
    /// of `self[columns, inner]`. `inner` meets neither `rows` nor `columns`.
    fn subtract_product(&mut self, rows: Range<usize>, columns: Range<usize>, inner: Range<usize>, adjoint: bool) {
        assert!(rows.end.max(inner.end) <= self.side && columns.end <= self.width);
        let (origin, pitch) = (self.values.as_mut_ptr(), self.width as isize);
        let corner =
            |rows: &Range<usize>, columns: &Range<usize>| origin.wrapping_add(rows.start * self.width + columns.start);
        let (right, along, down) =
            if adjoint { (corner(&columns, &inner), pitch, 1) } else { (corner(&inner, &columns), 1, pitch) };
        // SAFETY: the three blocks lie inside the matrix, and the one that is written overlaps neither factor.
        #[rustfmt::skip]
        unsafe {
            gemm::gemm(
                rows.len(), columns.len(), inner.len(),
                corner(&rows, &columns), 1, pitch, true,
                corner(&rows, &inner), 1, pitch,
                right, along, down,
                T::ONE, -T::ONE, false, false, adjoint, gemm::Parallelism::None,
            )
        };
    }
}
