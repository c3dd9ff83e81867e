//! Indexing by integer arrays and masks, for a backend that [declares](crate::backend::Backend::indexes) it.
//!
//! *Keys* pick along the leading axes of a *table*, and what lies along the table's other axes is a *row*. With a table
//! of shape `[5, 6, 3]` and two keys of shape `[100]`, 100 rows of 3 elements move.

use ndfuse_types::DType;
use serde::{Deserialize, Serialize};

use super::{Action, Instruction, Operand};
use crate::array::Layout;

/// The keys are one of these:
///
/// - One or two integer arrays of one shape. A second picks along the last of the leading axes, and the first picks
///   along all the others, flattened in C order. Negative indices count from the end. One that is outside is an
///   [`Error::Index`](crate::Error::Index), and leaves the table as it was.
/// - A C-contiguous bool mask with the shape of the leading axes.
///
/// The *packed* rows have the keys' shape, or for a mask one axis, and then a row's. The array that is written overlaps
/// no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Indexing {
    /// The output, new and dense, becomes the packed rows. The inputs are the table and the keys. A mask has as many
    /// true elements as the output has rows.
    Take,
    /// The output is the table. The inputs are the packed rows, or a scalar for all their elements, and the keys, which
    /// are taken in C order. For a mask the rows repeat as often as needed, and `add` is false.
    Put { add: bool },
    /// The output, int64 in C order, gets the indices of each true element of the one input, a C-contiguous mask. Its
    /// shape is `[count, mask.ndim]`, or `[count]` for positions in the flattened mask.
    Nonzero,
}

/// The operands of a `Take`, `Put`, `Gather` or `Scatter`, by their roles.
pub struct Roles<'a, V> {
    pub table: &'a V,
    /// `None` for a scalar.
    pub packed: Option<&'a V>,
    pub first_key: &'a V,
    pub second_key: Option<&'a V>,
    /// How many axes of the table the keys pick along.
    pub leading: usize,
}

impl<V> Instruction<V> {
    /// The roles in an instruction that moves rows. A scalar goes to single elements unless a mask picks rows.
    #[inline]
    pub fn roles<'a>(&'a self, layout: impl Fn(&'a V) -> &'a Layout) -> Option<Roles<'a, V>> {
        let array = |position: usize| match self.inputs.get(position) {
            Some(Operand::Array(array)) => Some(array),
            _ => None,
        };
        let (table, packed) = match self.action {
            Action::Gather | Action::Index(Indexing::Take) => (array(0)?, Some(&self.out)),
            action if action.updates() => (&self.out, array(0)),
            _ => return None,
        };
        let (first_key, second_key) = (array(1)?, array(2).filter(|_| matches!(self.action, Action::Index(_))));
        let (key, ndim) = (layout(first_key), layout(table).ndim());
        let leading = match packed {
            _ if key.dtype == DType::Bool => key.ndim(),
            Some(packed) => (ndim + key.ndim()).checked_sub(layout(packed).ndim())?,
            None => ndim,
        };
        Some(Roles { table, packed, first_key, second_key, leading })
    }
}

impl<'a, V> Roles<'a, V> {
    /// Each key with the axes of the table that it picks along.
    #[inline]
    pub fn keys(&self) -> impl Iterator<Item = (&'a V, std::ops::Range<usize>)> + Clone + use<'a, V> {
        let split = self.leading - usize::from(self.second_key.is_some());
        std::iter::once((self.first_key, 0..split)).chain(self.second_key.map(|key| (key, split..split + 1)))
    }
}
