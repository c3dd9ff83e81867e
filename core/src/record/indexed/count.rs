//! Counting and locating the elements that are not zero.

use ndfuse_types::{DType, Op};

use super::bounds::as_made;
use super::route::Bounds;
use crate::array::{Index, Layout, Outlook, View};
use crate::bytecode::{Action, Axes, Indexing, Instruction, Operand};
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
        let converted;
        let is_dense = array.layout.is_c_contiguous() || array.layout.is_f_contiguous();
        let truths = if array.dtype() == DType::Bool && is_dense {
            array
        } else {
            converted = self.cast(array, DType::Bool, Order::Like(&array.layout))?;
            &converted
        };
        // A mask that is only on its way to an instruction is counted as it is computed, and is not stored.
        let is_passing =
            self.is_large(size) && truths.base.outlook() != Outlook::Kept && !self.is_computed_on_host(truths);
        // SAFETY: `survey` gives the array's own buffer and layout, which is dense.
        let ask = || self.survey(truths, |surveyor, mask| unsafe { surveyor.count_true(mask) });
        if !is_passing && let Some(count) = ask()? {
            return Ok(count);
        }
        let narrowest = u32::try_from(size).is_ok().then_some(DType::U32);
        let truths = &as_made(truths);
        let count = self.reduce(Op::Add, truths, Axes::all(truths.ndim()), narrowest, false)?;
        Ok(self.read_integer(&count)? as usize)
    }

    /// The count of a mask that an instruction will then read.
    #[inline]
    pub(super) fn count_before_use(&self, mask: &View) -> Result<usize> {
        mask.base.expect_second_read();
        self.count_nonzero(mask)
    }

    /// The indices along each axis of the elements that are not zero. As in NumPy, they are the columns of one array.
    pub fn nonzero(&self, array: &View) -> Result<Vec<View>> {
        match array.ndim() {
            0 => Err(Error::Value("nonzero needs an array with at least one axis".into())),
            1 => Ok(vec![self.flat_nonzero(array)?]),
            ndim => {
                let mask = self.truths(array)?;
                let out = self.locate(&mask, &[self.count_before_use(&mask)?, ndim])?;
                (0..ndim).map(|axis| out.slice(&[Index::Ellipsis, Index::At(axis as isize)])).collect()
            }
        }
    }

    /// The positions in C order of the elements that are not zero.
    #[inline]
    pub fn flat_nonzero(&self, array: &View) -> Result<View> {
        if array.dtype() != DType::Bool || !array.layout.is_c_contiguous() {
            return self.flat_nonzero(&self.truths(array)?);
        }
        self.locate(array, &[self.count_before_use(array)?])
    }

    /// The array as bools in C order.
    pub fn truths(&self, array: &View) -> Result<View> {
        if array.dtype() == DType::Bool && array.layout.is_c_contiguous() {
            return Ok(array.clone());
        }
        self.cast(array, DType::Bool, Order::C).inspect(View::expect_drop)
    }

    #[inline]
    fn locate(&self, mask: &View, shape: &[usize]) -> Result<View> {
        let out = self.result(Layout::dense(DType::I64, shape))?;
        if out.size() > 0 {
            let instruction = Instruction::new(Action::Index(Indexing::Nonzero), &out, [Operand::Array(mask)]);
            self.index(&instruction, Bounds::Positions)?;
        }
        Ok(out)
    }
}
