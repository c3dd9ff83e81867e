//! Counting and locating the elements that are not zero, and counting integers.

use ndfuse_types::{DType, Number, Op, Scalar};

use super::host;
use crate::array::{Dims, Index, Layout, View};
use crate::bytecode::Axes;
use crate::error::{Error, Result};
use crate::record::{Order, Recorder};

impl Recorder<'_> {
    /// How many elements are not zero. This computes them.
    #[inline]
    pub fn count_nonzero(&self, array: &View) -> Result<usize> {
        let size = array.size();
        if size == 0 {
            return self.check_device(array).map(|()| 0);
        }
        let direct = self.may_loop_on_host([array].into_iter(), size);
        if direct && array.dtype() == DType::Bool && array.layout.is_c_contiguous() {
            // SAFETY: the array is this many bytes in a row.
            return self.loop_on_host(&[array], None, size, |at| host::count(unsafe { host::bytes(at(array), size) }));
        }
        let truths = self.cast(array, DType::Bool, Order::Like(&array.layout))?;
        if direct {
            return self.count_nonzero(&truths.derive(Layout::dense(DType::Bool, &[size])));
        }
        let count = self.reduce(Op::Add, &truths, Axes::all(array.ndim()), None, false)?;
        drop(truths);
        Ok(self.read_integer(&count)? as usize)
    }

    /// The indices along each axis of the elements that are not zero. As in NumPy, they are the columns of one array.
    pub fn nonzero(&self, array: &View) -> Result<Vec<View>> {
        let (shape, ndim) = (array.shape(), array.ndim());
        if ndim == 0 {
            return Err(Error::Value("nonzero needs an array with at least one axis".into()));
        }
        if ndim == 1 {
            return Ok(vec![self.flat_nonzero(array)?]);
        }
        let mask = self.truths(array)?;
        let count = self.count_nonzero(&mask)?;
        let out = self.result(Layout::dense(DType::I64, &[count, ndim]))?;
        let column = |axis: usize| out.slice(&[Index::Ellipsis, Index::At(axis as isize)]);
        let columns = (0..ndim).map(column).collect::<Result<Vec<_>>>()?;
        if count > 0 && self.may_loop_on_host([&mask].into_iter(), count) {
            self.locate_on_host(&mask, shape, &out)?;
        } else if count > 0 {
            let mut rest = self.true_positions(&mask, count)?;
            for (column, &extent) in columns.iter().zip(shape).rev() {
                self.assign(column, (&self.with_integer(Op::Remainder, &rest, extent)?).into())?;
                rest = self.with_integer(Op::FloorDivide, &rest, extent)?;
            }
        }
        Ok(columns)
    }

    /// The positions in C order of the elements that are not zero.
    #[inline]
    pub fn flat_nonzero(&self, array: &View) -> Result<View> {
        if array.dtype() != DType::Bool || !array.layout.is_c_contiguous() {
            return self.flat_nonzero(&self.truths(array)?);
        }
        self.true_positions(array, self.count_nonzero(array)?)
    }

    /// The array as bools in C order.
    pub(super) fn truths(&self, array: &View) -> Result<View> {
        let already = array.dtype() == DType::Bool && array.layout.is_c_contiguous();
        if already { Ok(array.clone()) } else { self.cast(array, DType::Bool, Order::C) }
    }

    /// Where the `count` true elements of a mask in C order are.
    #[inline]
    pub(super) fn true_positions(&self, mask: &View, count: usize) -> Result<View> {
        if count == 0 || self.may_loop_on_host([mask].into_iter(), count) {
            let out = self.result(Layout::dense(DType::I64, &[count]))?;
            return self.locate_on_host(mask, &[mask.size()], &out).map(|()| out);
        }
        // Each true element adds its position to the slot of its rank: adding needs no tie between writers broken. The
        // clamps keep ranks and positions in range even if another thread has changed the mask since it was counted.
        let flat = self.reshape(mask, &[-1])?;
        let ranks = self.with_integer(Op::Subtract, &self.scan(Op::Add, &flat, Some(0), None)?, 1)?;
        let ranks = self.with_integer(Op::Minimum, &self.with_integer(Op::Maximum, &ranks, 0)?, count - 1)?;
        let out = self.full(Scalar::new(DType::I64, Number::Int(0)), &[count], Order::C)?;
        self.record_scatter(&out, &ranks, &self.numbered(flat.shape())?, Some(&flat), true)?;
        self.with_integer(Op::Minimum, &out, flat.size() - 1)
    }

    #[inline]
    fn locate_on_host(&self, mask: &View, shape: &[usize], out: &View) -> Result<()> {
        if out.size() == 0 {
            return Ok(());
        }
        // SAFETY: the mask is bytes in a row, and `out` is a new, dense int64 array.
        self.loop_on_host(&[mask], Some(out), mask.size(), |at| unsafe {
            host::locate(host::bytes(at(mask), mask.size()), shape, at(out).cast(), out.shape()[0]);
        })
    }

    /// How often each integer from 0 occurs in a vector, or the float64 sum of its weights, for at least `length`.
    pub fn bincount(&self, bins: &View, weights: Option<&View>, length: usize) -> Result<View> {
        if bins.ndim() != 1 || bins.size() == 0 || weights.is_some_and(|weights| weights.shape() != bins.shape()) {
            return Err(Error::Value("bincount takes a vector that is not empty, and as many weights".into()));
        }
        if bins.dtype().promote(DType::I64) != DType::I64 {
            return Err(Error::Type(format!("bincount cannot count {}", bins.dtype())));
        }
        let (size, dtype) = (bins.size(), if weights.is_some() { DType::F64 } else { DType::I64 });
        let direct = self.may_loop_on_host([bins].into_iter().chain(weights), size);
        let packed = |array: &View, dtype| {
            let usable = direct && array.dtype() == dtype && array.layout.is_c_contiguous();
            if usable { Ok(array.clone()) } else { self.cast(array, dtype, Order::C) }
        };
        let (bins, weights) = (packed(bins, DType::I64)?, weights.map(|weights| packed(weights, dtype)).transpose()?);
        let greatest = if direct {
            // SAFETY: the array is this many int64s in a row.
            self.loop_on_host(&[&bins], None, size, |at| unsafe { host::greatest_bin(at(&bins).cast(), size, length) })?
        } else {
            let (least, greatest) = self.extremes(&bins)?;
            (least >= 0).then_some(greatest as usize)
        };
        let greatest = greatest.ok_or_else(|| Error::Value("'list' argument must have no negative elements".into()))?;
        let length = length.max(greatest + 1);
        if !direct {
            let out = self.full(Scalar::new(dtype, Number::Int(0)), &[length], Order::C)?;
            let one = || self.full(Scalar::new(dtype, Number::Int(1)), &[], Order::C);
            return self.record_scatter(&out, &bins, &weights.map_or_else(one, Ok)?, None, true).map(|()| out);
        }
        let out = self.empty(dtype, &[length], Order::C)?;
        let reads: Dims<&View> = [&bins].into_iter().chain(&weights).collect();
        // SAFETY: all three are dense vectors of these lengths and of 8-byte elements, and `out` is new.
        self.loop_on_host(&reads, Some(&out), size.max(length), |at| unsafe {
            host::tally(
                (at(&bins).cast(), size),
                weights.as_ref().map(|weights| at(weights).cast()),
                (at(&out), length),
            );
        })?;
        Ok(out)
    }
}
