//! Where a case's array lies in a base that is larger than it.

use ndfuse_core::{DType, Layout};

/// Elements of sentinel on either side. A multiple of any vector, so that an array is aligned unless it is shifted.
const MARGIN: isize = 64;

/// A layout for any dtype.
#[derive(Clone)]
pub struct Placement(Layout);

impl Placement {
    pub fn dense(shape: &[usize]) -> Placement {
        Placement(Layout::dense(DType::U8, shape))
    }

    /// Dense, with the axes in memory in this order, outermost first.
    pub fn ordered(shape: &[usize], order: &[usize]) -> Placement {
        Placement(Layout::dense_in(DType::U8, shape, order.iter().copied()))
    }

    pub fn strided(shape: &[usize], strides: &[isize]) -> Placement {
        Placement(Layout { strides: strides.into(), ..Layout::dense(DType::U8, shape) })
    }

    /// Moved off its alignment by some elements.
    pub fn shifted(self, offset: isize) -> Placement {
        Placement(Layout { offset, ..self.0 })
    }

    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    pub fn is_writable(&self) -> bool {
        self.0.is_injective()
    }

    /// The array's layout, and the number of elements in its base.
    pub fn in_base(&self, dtype: DType) -> (Layout, usize) {
        let span = if self.0.size() == 0 { 0..0 } else { self.0.byte_span() };
        let start = MARGIN + self.0.offset - span.start;
        (Layout { dtype, offset: start + self.0.offset, ..self.0.clone() }, (start + span.end + MARGIN) as usize)
    }
}

/// The offsets of a layout's elements, in C order.
pub fn offsets(layout: &Layout) -> Vec<isize> {
    layout.axes().fold(vec![layout.offset], |outer, (extent, stride)| {
        let mut inner = Vec::with_capacity(outer.len() * extent);
        for start in outer {
            inner.extend((0..extent as isize).map(|index| start + index * stride));
        }
        inner
    })
}
