//! `roll`, `tile` and `repeat`.

use smallvec::SmallVec;

use super::too_large;
use crate::array::MAX_AXES;
use crate::bytecode::normalize_axis;
use crate::{Dims, Error, Layout, Order, Recorder, Result, View};

impl Recorder<'_> {
    /// A copy whose elements have moved along each axis by its shift, and come round from the other end. One shift or
    /// one axis goes with all of the other list. With no axes the elements move in C order.
    pub fn roll(&self, source: &View, shifts: &[isize], axes: Option<&[isize]>) -> Result<View> {
        self.check_device(source)?;
        if let Some(axes) = axes {
            let totals = total_shifts(source.shape(), shifts, axes)?;
            let rolled = self.empty(source.dtype(), source.shape(), Order::Like(source.layout()))?;
            return self.copy_rolled(source, &rolled, &totals).map(|()| rolled);
        }
        let (totals, flat) = (total_shifts(&[source.size()], shifts, &[0])?, [source.size() as isize]);
        let rolled = self.empty(source.dtype(), source.shape(), Order::C)?;
        self.copy_rolled(&self.reshape(source, &flat)?, &self.reshape(&rolled, &flat)?, &totals)?;
        Ok(rolled)
    }

    /// Each axis that moves cuts every box in two.
    fn copy_rolled(&self, source: &View, rolled: &View, shifts: &[usize]) -> Result<()> {
        if source.size() == 0 {
            return Ok(());
        }
        let mut boxes = SmallVec::<[_; 4]>::from_iter([(rolled.clone(), source.clone())]);
        for (axis, (&extent, &shift)) in source.shape().iter().zip(shifts).enumerate().filter(|(_, of)| *of.1 > 0) {
            let (wrapped, moved) = ((0, extent - shift, shift), (shift, 0, extent - shift));
            let (thin, thick) = if 2 * shift < extent { (wrapped, moved) } else { (moved, wrapped) };
            for at in 0..boxes.len() {
                let (target, value) = &mut boxes[at];
                let rest = (target.band(axis, thick.0, thick.2), value.band(axis, thick.1, thick.2));
                target.narrow(axis, thin.0, thin.2);
                value.narrow(axis, thin.1, thin.2);
                boxes.push(rest);
            }
        }
        self.assemble_views(rolled, &boxes)
    }

    /// The whole array, repeated along each axis. The shorter of its shape and `counts` gains leading ones.
    pub fn tile(&self, source: &View, counts: &[usize]) -> Result<View> {
        let ndim = source.ndim().max(counts.len());
        let own = std::iter::repeat_n((1, 0), ndim - source.ndim()).chain(source.layout().axes());
        let counts = std::iter::repeat_n(1, ndim - counts.len()).chain(counts.iter().copied());
        let (mut axes, mut shape) = (SmallVec::<[_; 8]>::new(), Dims::new());
        for (axis, count) in own.zip(counts) {
            axes.extend([(count, 0), axis]);
            shape.push(count.checked_mul(axis.0).ok_or_else(too_large)?);
        }
        self.spread(source, &axes, &shape)
    }

    /// Each element `count` times in a row, along an axis or else in C order.
    pub fn repeat(&self, source: &View, count: usize, axis: Option<isize>) -> Result<View> {
        let (mut shape, longer, after) = match axis {
            None => (Dims::from_elem(source.size(), 1), 0, source.ndim()),
            Some(axis) => {
                let axis = normalize_axis(axis, source.ndim())?;
                (Dims::from_slice(source.shape()), axis, axis + 1)
            }
        };
        shape[longer] = shape[longer].checked_mul(count).ok_or_else(too_large)?;
        let mut axes: Dims<_> = source.layout().axes().collect();
        axes.insert(after, (count, 0));
        self.spread(source, &axes, &shape)
    }

    /// A copy in C order, under `shape`, of the source's elements along these extents and strides.
    fn spread(&self, source: &View, axes: &[(usize, isize)], shape: &[usize]) -> Result<View> {
        self.check_device(source)?;
        let copy = self.empty(source.dtype(), shape, Order::C)?;
        if copy.size() > 0 {
            let (extents, strides): (Dims<_>, _) = axes.iter().copied().filter(|&(extent, _)| extent != 1).unzip();
            debug_assert!(extents.len() <= MAX_AXES, "no array has that many axes of 2 or more");
            let repeated = source.derive(Layout { shape: extents, strides, ..*source.layout() }).read_only();
            let place = copy.derive(Layout::dense(source.dtype(), repeated.shape()));
            self.assemble(&copy, &[(place, (&repeated).into())])?;
        }
        Ok(copy)
    }
}

/// How far each axis moves, from 0 to below its extent.
fn total_shifts(shape: &[usize], shifts: &[isize], axes: &[isize]) -> Result<Dims<usize>> {
    let count = if shifts.len() == 1 { axes.len() } else { shifts.len() };
    if axes.len() != count && axes.len() != 1 {
        return Err(Error::Value(format!("cannot pair {} shifts with {} axes", shifts.len(), axes.len())));
    }
    let mut totals = Dims::from_elem(0, shape.len());
    for (&shift, &axis) in shifts.iter().cycle().zip(axes.iter().cycle()).take(count) {
        let axis = normalize_axis(axis, shape.len())?;
        let extent = shape[axis].max(1);
        totals[axis] = (totals[axis] + shift.rem_euclid(extent as isize) as usize) % extent;
    }
    Ok(totals)
}
