//! Checking integer keys before an instruction that relies on them is queued.

use ndfuse_types::{DType, Kind, Op};

use super::route::Bounds;
use crate::array::{Layout, View};
use crate::bytecode::Axes;
use crate::error::{Error, Result};
use crate::record::{Order, Recorder};

impl Recorder<'_> {
    /// Raises the error for an index that is outside an axis of this extent. This computes the key.
    pub(super) fn check_key(&self, key: &View, extent: usize) -> Result<Bounds> {
        let inside = -(extent as i128)..extent as i128;
        let (least, greatest) = match key.dtype().integer_range() {
            _ if key.size() == 0 => return Ok(Bounds::Positions),
            // A table with an entry for every byte needs no look at the bytes.
            Some((0, greatest)) if inside.contains(&greatest) => return Ok(Bounds::Positions),
            _ if self.runtime.abilities().indexes && self.is_inside_on_device(key, extent)? => {
                return Ok(Bounds::Inside);
            }
            _ => self.extremes(&without_repeats(key))?,
        };
        match [least, greatest].into_iter().find(|index| !inside.contains(index)) {
            Some(index) => Err(Error::Index(format!("index {index} is out of bounds for size {extent}"))),
            None => Ok(if least < 0 { Bounds::Inside } else { Bounds::Positions }),
        }
    }

    /// The key as int64 positions from 0 to below `extent`, with length 1 along any axis that only repeats it.
    pub(super) fn positions(&self, key: &View, extent: usize, mut bounds: Bounds) -> Result<View> {
        let mut key = without_repeats(key);
        if bounds == Bounds::Unchecked {
            key = self.safe_to_check(&key)?;
            bounds = self.check_key(&key, extent)?;
        }
        let mut positions = self.converted(&key, DType::I64)?;
        if bounds == Bounds::Inside && key.dtype().kind() == Kind::Signed {
            let negative = self.with_integer(Op::Less, &positions, 0)?;
            let wrapped = self.with_integer(Op::Add, &positions, extent)?;
            positions = self.map(Op::Where, &[(&negative).into(), (&wrapped).into(), (&positions).into()], None)?;
        }
        Ok(positions)
    }

    /// Another thread could write a key after it has been checked. A backend that indexes checks each position again,
    /// and any other gets a private copy.
    pub(crate) fn safe_to_check(&self, key: &View) -> Result<View> {
        if !key.base.is_shared() && (self.indexes([key].into_iter(), usize::MAX) || self.runtime.abilities().indexes) {
            return Ok(key.clone());
        }
        let copy = self.cast(&as_made(key), key.dtype(), Order::C).inspect(View::expect_drop)?;
        Ok(copy.derive(Layout::dense(key.dtype(), key.shape())))
    }

    /// The position among `extent` times as many: `outer * extent + inner`.
    pub(crate) fn within(&self, outer: &View, extent: usize, inner: &View) -> Result<View> {
        self.map(Op::Add, &[(&self.with_integer(Op::Multiply, outer, extent)?).into(), inner.into()], None)
    }

    /// The least and the greatest of some integers. For unsigned ones, 0 may stand for the least.
    pub(crate) fn extremes(&self, integers: &View) -> Result<(i128, i128)> {
        // SAFETY: `survey` gives the array's own buffer and layout.
        let ask = || self.survey(integers, |surveyor, integers| unsafe { surveyor.extremes(integers) });
        if integers.dtype() != DType::U64
            && (!self.is_large(integers.size()) || self.is_computed_on_host(integers))
            && let Some((least, greatest)) = ask()?
        {
            return Ok((least.into(), greatest.into()));
        }
        integers.base.expect_second_read();
        let integers = &as_made(integers);
        let fold = |op| self.reduce(op, integers, Axes::all(integers.ndim()), None, false);
        let least = (integers.dtype().kind() == Kind::Signed).then(|| fold(Op::Minimum)).transpose()?;
        let greatest = fold(Op::Maximum)?;
        Ok((least.map_or(Ok(0), |least| self.read_integer(&least))?, self.read_integer(&greatest)?))
    }
}

/// The same elements in C order, in the shape that their base was made for if they are all of it. Work on `x.ravel()`
/// can then share a loop with the formula of `x`.
pub(super) fn as_made(view: &View) -> View {
    let is_whole = view.covers_base() && view.layout.is_c_contiguous();
    let fits = is_whole && view.base.shape.iter().product::<usize>() == view.size();
    if fits { view.derive(Layout::dense(view.dtype(), &view.base.shape)) } else { view.clone() }
}

/// The view with length 1 along each axis that only repeats its elements.
pub(super) fn without_repeats(view: &View) -> View {
    let shape = view.layout.axes().map(|(extent, stride)| if stride == 0 { extent.min(1) } else { extent }).collect();
    view.derive(Layout { shape, ..view.layout.clone() })
}
