//! `concatenate` and the stacks. Each array is assigned to its place, so the formula that makes it fuses with the copy.

use ndfuse_types::DType;
use smallvec::SmallVec;

use super::{Parts, common_type, too_large};
use crate::array::MAX_AXES;
use crate::bytecode::normalize_axis;
use crate::error::show;
use crate::{Dims, Error, Layout, Order, Recorder, Result, View};

/// How arrays are joined. Each is named after NumPy's function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Joining {
    /// Along an axis that they have, or with none end to end in C order.
    Concatenate(Option<isize>),
    /// Along a new axis.
    Stack(isize),
    Vstack,
    Hstack,
    Dstack,
    ColumnStack,
}

impl Joining {
    /// The axes of the result that an array of `ndim` axes lacks, one bit for each.
    #[inline]
    fn lacks(self, ndim: usize) -> Result<u64> {
        let table: &[u64] = match self {
            Joining::Concatenate(Some(_)) if ndim == 0 => {
                return Err(Error::Value("zero-dimensional arrays cannot be concatenated".into()));
            }
            Joining::Stack(_) if ndim == MAX_AXES => {
                return Err(Error::Value(format!("an array has at most {MAX_AXES} axes")));
            }
            Joining::Stack(axis) => return Ok(1 << normalize_axis(axis, ndim + 1)?),
            Joining::Concatenate(_) => &[],
            Joining::Vstack => &[0b11, 0b01],
            Joining::Hstack => &[0b1],
            Joining::Dstack => &[0b111, 0b101, 0b100],
            Joining::ColumnStack => &[0b11, 0b10],
        };
        Ok(table.get(ndim).copied().unwrap_or(0))
    }

    fn axis(self, first: &View) -> Option<isize> {
        match self {
            Joining::Concatenate(axis) => axis,
            Joining::Stack(axis) => Some(axis),
            Joining::Vstack => Some(0),
            Joining::Hstack => Some(isize::from(first.ndim() > 1)),
            Joining::ColumnStack => Some(1),
            Joining::Dstack => Some(2),
        }
    }
}

/// An array, and the axes of the result that it lacks.
struct Member<'a> {
    view: &'a View,
    lacks: u64,
}

impl Member<'_> {
    #[inline]
    fn ndim(&self) -> usize {
        self.view.ndim() + self.lacks.count_ones() as usize
    }

    /// Its extent and stride along an axis of the result.
    #[inline]
    fn along(&self, axis: usize) -> (usize, isize) {
        if self.lacks >> axis & 1 == 1 {
            return (1, 0);
        }
        let own = axis - (self.lacks & ((1 << axis) - 1)).count_ones() as usize;
        (self.view.shape()[own], self.view.layout().strides[own])
    }
}

/// Arrays whose shapes fit together.
struct Members<'a> {
    members: SmallVec<[Member<'a>; 4]>,
    axis: Option<usize>,
    shape: Dims<usize>,
}

impl<'a> Members<'a> {
    #[inline]
    fn of(arrays: &'a [View], joining: Joining) -> Result<Members<'a>> {
        let first = arrays.first().ok_or_else(|| Error::Value("need at least one array to join".into()))?;
        let mut members = SmallVec::<[Member; 4]>::with_capacity(arrays.len());
        for view in arrays {
            members.push(Member { view, lacks: joining.lacks(view.ndim())? });
        }
        let Some(axis) = joining.axis(first) else {
            let total = arrays.iter().try_fold(0usize, |total, view| total.checked_add(view.size()));
            return Ok(Members { members, axis: None, shape: Dims::from_elem(total.ok_or_else(too_large)?, 1) });
        };
        let ndim = members[0].ndim();
        let axis = normalize_axis(axis, ndim)?;
        let mut shape: Dims<usize> = (0..ndim).map(|at| if at == axis { 0 } else { members[0].along(at).0 }).collect();
        for (at, member) in members.iter().enumerate() {
            if member.ndim() != ndim || (0..ndim).any(|other| other != axis && member.along(other).0 != shape[other]) {
                let (first, own) = (show(first.shape()), show(member.view.shape()));
                let problem = format!("cannot join along axis {axis}: array 0 has shape {first}, and array {at} {own}");
                return Err(Error::Value(problem));
            }
            shape[axis] = shape[axis].checked_add(member.along(axis).0).ok_or_else(too_large)?;
        }
        Ok(Members { members, axis: Some(axis), shape })
    }

    /// Each array with its place in `joined`. The place has the array's own shape, since a formula that is seen through
    /// another view is not inlined.
    #[inline]
    fn parts(&self, joined: &View) -> Parts<'a> {
        let (mut parts, mut start, whole) = (Parts::with_capacity(self.members.len()), 0, joined.layout());
        for member in &self.members {
            let mut place = Layout { offset: whole.offset, ..member.view.layout().clone() };
            let (axis, length) = match self.axis {
                Some(axis) => {
                    let kept = (0..whole.ndim()).filter(|at| member.lacks >> at & 1 == 0);
                    place.strides.iter_mut().zip(kept).for_each(|(stride, at)| *stride = whole.strides[at]);
                    (axis, member.along(axis).0)
                }
                None => {
                    place.strides = Layout::dense(whole.dtype, &place.shape).strides;
                    place.strides.iter_mut().for_each(|stride| *stride = stride.wrapping_mul(whole.strides[0]));
                    (0, member.view.size())
                }
            };
            place.dtype = whole.dtype;
            place.offset += if length == 0 { 0 } else { start as isize * whole.strides[axis] };
            parts.push((joined.derive(place), member.view.into()));
            start += length;
        }
        parts
    }

    /// The result's axes, outermost first. One moves outside another if every array that has both lies that way.
    fn shared_order(&self) -> Dims<usize> {
        let mut order = Dims::new();
        for axis in 0..self.shape.len() {
            let mut place = order.len();
            for (position, &earlier) in order.iter().enumerate().rev() {
                let pairs = self.members.iter().map(|member| (member.along(axis), member.along(earlier)));
                let mut votes =
                    pairs.filter(|(a, b)| a.0 != 1 && b.0 != 1).map(|(a, b)| a.1.abs() > b.1.abs()).peekable();
                if votes.peek().is_none() {
                    continue;
                }
                if !votes.all(|outside| outside) {
                    break;
                }
                place = position;
            }
            order.insert(place, axis);
        }
        order
    }
}

impl Recorder<'_> {
    /// The arrays joined in a new one, of `dtype` or else of the type that holds them all.
    pub fn join(&self, arrays: &[View], joining: Joining, dtype: Option<DType>) -> Result<View> {
        let members = Members::of(arrays, joining)?;
        let dtype = dtype.or_else(|| common_type(arrays.iter().map(View::dtype))).expect("there is an array");
        check_casts(arrays, dtype)?;
        let joined = if members.axis.is_none() || arrays.iter().all(|view| view.ndim() < 2) {
            self.empty(dtype, &members.shape, Order::C)?
        } else {
            crate::array::checked_bytes(dtype, &members.shape)?;
            let model = Layout::dense_in(dtype, &members.shape, members.shared_order().into_iter());
            self.empty(dtype, &members.shape, Order::Like(&model))?
        };
        self.assemble(&joined, &members.parts(&joined))?;
        Ok(joined)
    }

    /// As [`Recorder::join`], into an array that exists. As in NumPy, each array is written before the next is read.
    pub fn join_into(&self, arrays: &[View], joining: Joining, out: &View) -> Result<()> {
        let members = Members::of(arrays, joining)?;
        check_casts(arrays, out.dtype())?;
        arrays.iter().try_for_each(|view| self.check_device(view))?;
        if *out.shape() != *members.shape {
            let (given, needed) = (show(out.shape()), show(&members.shape));
            return Err(Error::Value(format!("the output has shape {given}, and the joined arrays {needed}")));
        }
        members.parts(out).iter().try_for_each(|(place, value)| self.assign(place, *value))
    }
}

#[inline]
fn check_casts(arrays: &[View], to: DType) -> Result<()> {
    match arrays.iter().map(View::dtype).find(|&own| own != to && !own.casts_same_kind(to)) {
        Some(own) => Err(Error::Type(format!("cannot cast {own} to {to} by the rule 'same_kind'"))),
        None => Ok(()),
    }
}
