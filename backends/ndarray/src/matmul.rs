//! Matrix products.

use ndfuse_core::{Flags, Op, Result};
use ndfuse_types::element::Element;
use ndfuse_types::with_element;

use crate::dense::Dense;
use crate::fold::{pairwise_sum, summed_in};
use crate::map::cast;
use crate::watch;

/// Multiplies stacks of matrices: `left` of `rows` by `inner`, and `right`, already transposed, of `cols` by `inner`.
pub fn multiply(left: Dense, right: Dense, [rows, cols, inner]: [usize; 3], raised: &mut Flags) -> Result<Dense> {
    let (dtype, working) = (left.dtype, summed_in(left.dtype));
    let (left, right) = (cast(left, working, raised)?, cast(right, working, raised)?);
    let mut out = Dense::zeros(working, left.count() / inner * cols)?;
    watch(
        Op::Multiply.raises(dtype),
        raised,
        || with_element!(working, T => typed::<T>(out.elements_mut(), left.elements(), right.elements(), [rows, cols, inner])),
    );
    cast(out, dtype, raised)
}

#[inline(never)]
fn typed<T: Element>(out: &mut [T], left: &[T], right: &[T], [rows, cols, inner]: [usize; 3]) {
    for (index, out) in out.iter_mut().enumerate() {
        let (stacked_row, col) = (index / cols, index % cols);
        let row = &left[stacked_row * inner..][..inner];
        let column = &right[(stacked_row / rows * cols + col) * inner..][..inner];
        *out = pairwise_sum(0..inner, &|index| row[index].times(column[index]));
    }
}
