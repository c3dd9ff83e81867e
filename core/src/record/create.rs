//! New arrays.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ndfuse_types::{DType, Kind, Number, Op, Scalar};

use super::{Input, Recorder};
use crate::array::{Base, Dims, Layout, Stale, Storage, View, checked_bytes};
use crate::backend::Buffer;
use crate::bytecode::{Action, Instruction};
use crate::error::{Error, Result};
use crate::runtime::out_of_memory;

/// A result that may never reach memory can be larger than the machine, but past this it is refused at once.
const LARGEST_RESULT_BYTES: u64 = 1 << 40;

/// The order of a new array's axes in memory.
#[derive(Clone, Copy, Debug)]
pub enum Order<'a> {
    C,
    F,
    /// As in this layout: NumPy's `order="K"`.
    Like(&'a Layout),
}

impl Order<'_> {
    fn layout(self, dtype: DType, shape: &[usize]) -> Layout {
        match self {
            Order::Like(model) if model.ndim() == shape.len() && !model.is_c_contiguous() => {
                // Unlike a ufunc's result, a copy has any axis that repeats its elements innermost.
                let mut order: Dims<usize> = (0..shape.len()).collect();
                if model.is_f_contiguous() {
                    order.reverse();
                } else {
                    order.sort_by_key(|&axis| std::cmp::Reverse(model.strides[axis].unsigned_abs()));
                }
                Layout::dense_in(dtype, shape, order.into_iter())
            }
            Order::F => Layout::dense_in(dtype, shape, (0..shape.len()).rev()),
            Order::C | Order::Like(_) => Layout::dense(dtype, shape),
        }
    }
}

impl Recorder<'_> {
    /// A view of a new base, to be defined by the next instruction. `layout` must be dense.
    #[inline]
    pub(crate) fn result(&self, layout: Layout) -> Result<View> {
        let bytes = checked_bytes(layout.dtype, &layout.shape)?;
        if bytes as u64 > LARGEST_RESULT_BYTES {
            return Err(out_of_memory(layout.dtype, &layout.shape));
        }
        let base = Base::new(self.runtime, layout.dtype, &layout.shape, bytes, Storage::default());
        Ok(View { base: Arc::new(base), layout, writable: true })
    }

    /// As [`Recorder::result`], in C order with the shape of another layout.
    #[inline(always)]
    pub(crate) fn result_like(&self, model: &Layout, dtype: DType) -> Result<View> {
        // The model's size has been checked, but a larger type may overflow.
        let bytes = model.size().saturating_mul(dtype.size());
        if bytes == 0 || bytes as u64 > LARGEST_RESULT_BYTES {
            return self.result(Layout::dense(dtype, &model.shape));
        }
        let layout = Layout::dense(dtype, &model.shape);
        let base = Arc::new(Base::new(self.runtime, dtype, &model.shape, bytes, Storage::default()));
        Ok(View { base, layout, writable: true })
    }

    /// An array with arbitrary contents. One larger than the machine's memory is refused at once.
    #[inline]
    pub fn empty(&self, dtype: DType, shape: &[usize], order: Order<'_>) -> Result<View> {
        let view = self.unwritten(dtype, shape, order)?;
        self.runtime.clear_if_observed(&view)?;
        Ok(view)
    }

    /// As [`Recorder::empty`], for an array that the next instruction defines.
    #[inline]
    pub(crate) fn unwritten(&self, dtype: DType, shape: &[usize], order: Order<'_>) -> Result<View> {
        let view = self.result(order.layout(dtype, shape))?;
        if view.base.bytes > self.runtime.capacity() {
            return Err(out_of_memory(dtype, shape));
        }
        Ok(view)
    }

    pub fn full(&self, value: Scalar, shape: &[usize], order: Order<'_>) -> Result<View> {
        let out = self.unwritten(value.dtype(), shape, order)?;
        self.copy_into(&out, Input::Scalar(value), true)?;
        Ok(out)
    }

    /// A copy, converted to `dtype` whatever is lost, as by `astype`.
    pub fn cast(&self, source: &View, dtype: DType, order: Order<'_>) -> Result<View> {
        self.check_device(source)?;
        let out = self.result(order.layout(dtype, source.shape()))?;
        self.copy_into(&out, source.into(), true)?;
        Ok(out)
    }

    /// A view with another shape where strides allow one, else a copy. See [`View::reshape`].
    pub fn reshape(&self, source: &View, shape: &[isize]) -> Result<View> {
        match source.reshape(shape)? {
            Some(view) => Ok(view),
            None => self.reshape(&self.cast(source, source.dtype(), Order::C)?, shape),
        }
    }

    /// `length` evenly spaced values that begin with these two, which have one type, rounded as by `numpy.arange`.
    pub fn arange(&self, first: Scalar, second: Scalar, length: usize) -> Result<View> {
        let dtype = first.dtype();
        if dtype != second.dtype() || matches!(dtype.kind(), Kind::Bool | Kind::Complex) {
            return Err(Error::Type(format!("arange is not defined for {dtype} and {}", second.dtype())));
        }
        let (step, exact) = match (first.number(), second.number()) {
            (Number::Int(first), Number::Int(second)) => (Scalar::new(dtype, Number::Int(second - first)), true),
            (start, next) => {
                let step = Scalar::new(dtype, Number::Float(next.parts().0 - start.parts().0));
                (step, Scalar::new(dtype, Number::Float(start.parts().0 + step.number().parts().0)) == second)
            }
        };
        let index = self.unwritten(DType::I64, &[length], Order::C)?;
        self.record(&Instruction::new(Action::Range, &index, []), true)?;
        let mut values = if dtype == DType::I64 { index.clone() } else { self.cast(&index, dtype, Order::C)? };
        if step != Scalar::new(dtype, Number::Int(1)) {
            values = self.map(Op::Multiply, &[(&values).into(), Input::Scalar(step)], None)?;
        }
        if first != Scalar::new(dtype, Number::Int(0)) {
            values = self.map(Op::Add, &[(&values).into(), Input::Scalar(first)], None)?;
        }
        if !exact {
            let is_second = self.map(Op::Equal, &[(&index).into(), Input::Weak(Number::Int(1))], None)?;
            values = self.map(Op::Where, &[(&is_second).into(), Input::Scalar(second), (&values).into()], None)?;
        }
        Ok(values)
    }

    /// An array on host memory that belongs to someone else. `origin` is the element at index zero, and the layout's
    /// offset is ignored. If the memory is `shared`, operations on the array finish before they return.
    ///
    /// # Safety
    /// Every byte from the lowest element to the highest must stay valid, and writable if `writable`, while `keeper`
    /// lives. Nothing else may touch them during a call on the array, nor ever unless they are `shared`.
    pub unsafe fn wrap(
        &self,
        origin: *mut u8,
        mut layout: Layout,
        writable: bool,
        shared: bool,
        keeper: Box<dyn Any + Send + Sync>,
    ) -> Result<View> {
        if checked_bytes(layout.dtype, &layout.shape)? == 0 {
            return self.empty(layout.dtype, &layout.shape, Order::C);
        }
        if !origin.addr().is_multiple_of(layout.dtype.real().size()) {
            return Err(Error::Value(format!("this memory is not aligned for {}", layout.dtype)));
        }
        layout.offset = 0;
        let span = layout.byte_span();
        layout.offset = -span.start / layout.dtype.size() as isize;
        let keeper = if shared { keeper } else { self.count_adopted(&layout, keeper) };
        let host = Some(Buffer::foreign(origin.wrapping_offset(span.start), span.len(), keeper));
        let storage = Storage { host, stale: Stale::Device, ..Storage::default() };
        let base = Base::new(self.runtime, layout.dtype, &layout.shape, span.len(), storage);
        base.exports.store(usize::from(shared), Ordering::Relaxed);
        Ok(View { base: Arc::new(base), writable: writable && layout.is_injective(), layout })
    }
}
