//! Sorting, searching, Fourier transforms and linear systems.

use ndfuse_types::{DType, Number, Scalar};

use super::{Order, Recorder};
use crate::array::{Layout, View, broadcast_shapes};
use crate::bytecode::{Action, Instruction, Method, Operand};
use crate::error::{Error, Result};

impl Recorder<'_> {
    /// A new array, by an extension method. Inputs are converted to the type that NumPy would compute in, and stacks
    /// of matrices are broadcast.
    pub fn method(&self, method: Method, inputs: &[&View]) -> Result<View> {
        inputs.iter().try_for_each(|input| self.check_device(input))?;
        let name = method.name();
        match (method, inputs) {
            (Method::Sort | Method::ArgSort | Method::Fft { .. }, [values]) if values.ndim() == 0 => {
                Err(Error::Value(format!("{name} needs an array with at least one axis")))
            }
            (Method::Sort, [values]) => self.record_method(method, values.dtype(), values.shape(), inputs),
            (Method::ArgSort, [values]) => self.record_method(method, DType::I64, values.shape(), inputs),
            (Method::SearchSorted { .. }, [sorted, _]) if sorted.ndim() != 1 => {
                Err(Error::Value(format!("{name} searches an array with one axis, not {}", sorted.ndim())))
            }
            (Method::SearchSorted { .. }, [sorted, keys]) if sorted.size() == 0 => {
                self.full(Scalar::new(DType::I64, Number::Int(0)), keys.shape(), Order::C)
            }
            (Method::SearchSorted { .. }, [sorted, keys]) => {
                let common = sorted.dtype().promote(keys.dtype());
                let (sorted, keys) = (self.converted(sorted, common)?, self.converted(keys, common)?);
                self.record_method(method, DType::I64, keys.shape(), &[&sorted, &keys])
            }
            (Method::Fft { .. }, [signal]) => {
                let dtype = floating(signal.dtype()).promote(DType::C64);
                self.record_method(method, dtype, signal.shape(), &[&self.converted(signal, dtype)?])
            }
            (Method::Solve, [a, b]) => self.solve(a, b),
            (Method::Cholesky, [a]) => {
                let dtype = floating(a.dtype());
                side_of(a, name)?;
                self.record_method(method, dtype, a.shape(), &[&self.converted(a, dtype)?])
            }
            _ => Err(Error::Type(format!("{name} cannot take {} arrays", inputs.len()))),
        }
    }

    fn solve(&self, a: &View, b: &View) -> Result<View> {
        let side = side_of(a, "solve")?;
        let [stack_of_b @ .., rows, columns] = b.shape() else {
            return Err(Error::Value("solve needs a right-hand side with at least two axes".into()));
        };
        if *rows != side {
            return Err(Error::Value(format!("solve: the matrix has {side} rows, and the right-hand side {rows}")));
        }
        let stack = broadcast_shapes([&a.shape()[..a.ndim() - 2], stack_of_b].into_iter())?;
        let dtype = floating(a.dtype()).promote(floating(b.dtype()));
        let stacked =
            |view, columns| self.converted(view, dtype)?.broadcast_to(&[&stack[..], &[side, columns]].concat());
        let (a, b) = (stacked(a, side)?, stacked(b, *columns)?);
        self.record_method(Method::Solve, dtype, b.shape(), &[&a, &b])
    }

    fn record_method(&self, method: Method, dtype: DType, shape: &[usize], inputs: &[&View]) -> Result<View> {
        let out = self.result(Layout::dense(dtype, shape))?;
        let inputs = inputs.iter().map(|&input| Operand::Array(input));
        self.record(&Instruction::new(Action::Method(method), &out, inputs), true)?;
        Ok(out)
    }
}

/// The type of at least 32 bits in which values of this one are transformed or factored.
fn floating(dtype: DType) -> DType {
    if dtype.is_inexact() { dtype.promote(DType::F32) } else { DType::F64 }
}

fn side_of(matrices: &View, name: &str) -> Result<usize> {
    match matrices.shape() {
        [.., rows, columns] if rows == columns => Ok(*rows),
        shape => Err(Error::Value(format!("{name} needs square matrices, not an array of shape {shape:?}"))),
    }
}
