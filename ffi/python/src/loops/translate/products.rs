//! Products, norms and linear systems of small arrays.

use std::ffi::c_void;

use ndfuse_core::{DType, Flags, Kind, Op};
use ndfuse_loops::{Binary, Condition, Ty};
use pyo3::prelude::*;

use super::arithmetic::Rules;
use super::numbers::Number;
use super::values::Value;
use super::views::View;
use super::{Attempt, Translator, UNKNOWN_CALL, expect};
use crate::loops::ask;
use crate::loops::machine::word;
use crate::loops::routines::{self, Gufunc};
use crate::loops::types::Num;

/// The CPU backend adds up a product of at most this many terms in turn, from zero, and so does machine code.
const TINY_PRODUCTS: i64 = 64;
const LONGEST_TINY_SUM: i64 = 8;
/// LAPACK may use threads for a larger system.
const LARGEST_SYSTEM: i64 = 32;

/// The start of `PyUFuncObject`.
#[repr(C)]
struct UfuncFields {
    header: pyo3::ffi::PyObject,
    counts: [std::ffi::c_int; 4],
    functions: *const unsafe extern "C" fn(*const u64, *const u64, *const u64, *mut c_void),
    data: *const *mut c_void,
}

impl Translator<'_> {
    /// `a @ b`, for vectors and matrices.
    pub(super) fn product(&mut self, a: &Value, b: &Value) -> Attempt<Value> {
        let factors = [self.view(a)?, self.view(b)?];
        let (dtype, [mut a, mut b]) = (factors[0].dtype.promote(factors[1].dtype), factors);
        expect(a.ndim() <= 2 && b.ndim() <= 2 && dtype != DType::F16)?;
        for factor in [&mut a, &mut b] {
            let size = self.small_size(&factor.shape)?;
            self.burn(size);
            if factor.dtype != dtype {
                *factor = self.ordered_copy(&self.formula_of_view(factor.clone()), dtype, &factor.shape)?;
            }
        }
        self.require_that(a.shape[a.ndim() - 1], Condition::Equal, b.shape[0])?;
        self.saves(50);
        let shape = [&a.shape[..a.ndim() - 1], &b.shape[1..]].concat();
        let (one, zero) = (self.code.int(1), self.code.int(0));
        if a.ndim() == 1 {
            a.push_axis(0, one, zero);
        }
        if b.ndim() == 1 {
            b.push_axis(1, one, zero);
        }
        let mark = self.mark_arena();
        let out = self.allocate(dtype, &shape)?;
        let mut matrix = out.clone();
        matrix.shape = vec![a.shape[0], b.shape[1]];
        matrix.strides = self.dense_strides(dtype, &matrix.shape);
        if !self.tiny_product(&matrix, &a, &b)? {
            let places = [&matrix, &a, &b].map(|view| [view.data, view.strides[0], view.strides[1]]);
            self.store_words(word::SCRATCH, &[places.as_flattened(), &[a.shape[0], a.shape[1], b.shape[1]]].concat());
            let arguments = [self.retain(dtype), self.address_of_word(word::SCRATCH)];
            let raised = self.call_c(routines::multiply as _, &arguments, Ty::Int);
            self.check_raised(raised, Flags::ALL)?;
        }
        if !shape.is_empty() {
            return Ok(out.into());
        }
        self.release_arena(mark);
        Ok(self.load_element(out.data, dtype).into())
    }

    /// Writes out a product of floats whose shape is known and tiny. Says whether it has.
    fn tiny_product(&mut self, out: &View, a: &View, b: &View) -> Attempt<bool> {
        let inner = self
            .code
            .constant(a.shape[1])
            .or(self.code.constant(b.shape[0]))
            .filter(|&inner| inner <= LONGEST_TINY_SUM);
        let is_tiny = |(inner, indices): &(i64, Vec<_>)| {
            inner * indices.len() as i64 <= TINY_PRODUCTS && out.dtype.kind() == Kind::Float
        };
        let Some((inner, indices)) =
            inner.zip(self.unrolled(&out.shape)).filter(|pair| is_tiny(pair) && self.is_hopeful())
        else {
            return Ok(false);
        };
        let mut load = |view: &View, rows: i64, columns: i64| {
            let indices = (0..rows).flat_map(|row| (0..columns).map(move |column| [row, column]));
            Vec::from_iter(indices.map(|index| {
                let index = index.map(|at| self.code.int(at));
                let address = self.address_in(view, &index);
                self.load_element(address, view.dtype).re
            }))
        };
        let last = |axis: usize| {
            indices.iter().map(|index| index[axis]).collect::<std::collections::HashSet<_>>().len() as i64
        };
        let (rows, columns) = (last(0), last(1));
        let (left, right) = (load(a, rows, inner), load(b, inner, columns));
        let (inner, columns, ty) = (inner as usize, columns as usize, crate::loops::types::machine_type(out.dtype));
        let mut all = self.code.zero(ty);
        for (at, index) in indices.iter().enumerate() {
            let mut sum = self.code.zero(ty);
            for term in 0..inner {
                let product = self.code.binary(
                    Binary::Multiply,
                    left[at / columns * inner + term],
                    right[term * columns + at % columns],
                );
                sum = self.code.binary(Binary::Add, sum, product);
            }
            // One test of the total serves all the sums, and fails needlessly only near overflow.
            all = if at == 0 { sum } else { self.code.binary(Binary::Add, all, sum) };
            let address = self.address_in(out, index);
            self.store_element(address, Number::real(Num::Numpy(out.dtype), sum));
        }
        self.note_rounding(all, &[all], &[], Flags::OVERFLOW).map(|()| true)
    }

    pub(super) fn outer(&mut self, a: &Value, b: &Value) -> Attempt<Value> {
        let (mut column, row) = (self.derived(a)?, self.view(b)?);
        expect(column.ndim() == 1 && row.ndim() == 1)?;
        column.push_axis(1, self.code.int(1), self.code.int(0));
        self.map(Op::Multiply, &[column.into(), row.into()])
    }

    /// The length of a dense vector of floats, which is the root of its product with itself.
    pub(super) fn norm(&mut self, vector: &Value) -> Attempt<Value> {
        let view = self.view(vector)?;
        expect(view.ndim() == 1 && view.dtype.kind() == Kind::Float && !view.is_numpys)?;
        let size = self.code.int(view.dtype.size() as i64);
        self.require_that(view.strides[0], Condition::Equal, size)?;
        let square = self.product(&view.clone().into(), &view.clone().into())?.number().ok_or(UNKNOWN_CALL)?;
        self.saves(100);
        Ok(self.compute(Op::Sqrt, view.dtype, &[square], Rules::Ufunc)?.into())
    }

    /// `det`, `inv` or `solve` of float64, by the loop of NumPy's that uncompiled code reaches.
    pub(super) fn linear_algebra(&mut self, name: &str, arguments: &[Value]) -> Attempt<Value> {
        let inputs = arguments.iter().map(|argument| self.view(argument)).collect::<Attempt<Vec<_>>>()?;
        expect(inputs.len() == 1 + usize::from(name == "solve") && inputs[0].ndim() == 2)?;
        expect(inputs.iter().all(|input| input.dtype == DType::F64 && input.ndim() <= 2))?;
        let (order, last) = (inputs[0].shape[0], &inputs[inputs.len() - 1]);
        for extent in [inputs[0].shape[1], last.shape[0]] {
            self.require_that(extent, Condition::Equal, order)?;
        }
        last.shape.iter().try_for_each(|&extent| self.require_within(extent, 1, LARGEST_SYSTEM))?;
        self.proof = None;
        let ufunc = ask("routine_of", (if last.ndim() == 1 { "solve1" } else { name },))?;
        expect(crate::object::has_type(&ufunc, &crate::numpy::numpy().ufunc))?;
        let types: Vec<String> = ufunc.getattr("types")?.extract()?;
        let at = types.iter().position(|types| types == "d->d" || types == "dd->d").ok_or(UNKNOWN_CALL)?;
        // SAFETY: the object is a ufunc, whose tables have an entry for each of its types.
        let inner = unsafe {
            let fields = &*ufunc.as_ptr().cast::<UfuncFields>();
            Gufunc(
                *fields.functions.add(at),
                if fields.data.is_null() { std::ptr::null_mut() } else { *fields.data.add(at) },
            )
        };
        let out = self.allocate(DType::F64, if name == "det" { &[] } else { &last.shape })?;
        let (arrays, one) = ([&inputs[..], std::slice::from_ref(&out)].concat(), self.code.int(1));
        let outer_steps = vec![self.code.int(0); arrays.len()];
        let tables = [
            Vec::from_iter(arrays.iter().map(|array| array.data)),
            vec![one, order, last.shape[last.ndim() - 1]],
            outer_steps.into_iter().chain(arrays.iter().flat_map(|array| array.strides.clone())).collect(),
        ];
        let mut arguments = vec![self.retain(inner)];
        for (at, table) in tables.iter().enumerate() {
            self.store_words(word::SCRATCH + 4 * at, table);
            arguments.push(self.address_of_word(word::SCRATCH + 4 * at));
        }
        let raised = self.call_c(routines::gufunc as _, &arguments, Ty::Int);
        self.check_raised(raised, Flags::NONE)?;
        self.saves(400);
        Ok(if name == "det" { self.load_element(out.data, DType::F64).into() } else { out.into() })
    }
}
