//! Calls of ufuncs with `where=`, `casting=` or `order=`.

use ndfuse_core::{DType, Input, Layout, Op, Order, Recorder, View};
use smallvec::SmallVec;

use super::computing_type;
use crate::Object;
use crate::arguments::{Argument, Casting, mask};
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::native::checked;
use crate::operand::{Source, array_or_scalar, discards_imaginary, runtime_of, with_inputs};

pub(super) struct Options<'a, 'py> {
    pub dtype: Option<DType>,
    pub out: Argument<'a, 'py>,
    pub chosen: Argument<'a, 'py>,
    pub casting: Casting,
    pub order: u8,
}

impl<'py> Options<'_, 'py> {
    pub fn apply<const N: usize>(&self, op: Op, inputs: [&Object<'py>; N]) -> Native<Object<'py>> {
        let (py, runtime) = (inputs[0].py(), runtime_of(inputs.into_iter().chain(self.out).chain(self.chosen))?);
        let mask = mask(self.chosen, runtime)?;
        let target = self.out.map(|out| Source::target(out, runtime)).transpose()?;
        // With no `out`, what `where` leaves out is arbitrary, of which NumPy may warn.
        require(mask.is_none() || target.is_some())?;
        with_inputs(inputs, runtime, |inputs| {
            record(py, runtime, |recorder| {
                let fits = |result: DType| {
                    target.as_ref().map(|target| target.dtype()).is_none_or(|stored| {
                        // With a mask NumPy also converts `out` to the result's type, and warns of that.
                        let warns = mask.is_some() && discards_imaginary(stored, result);
                        self.casting.allows(result, stored) && !discards_imaginary(result, stored) && !warns
                    })
                };
                let result = self.compute(recorder, op, inputs, mask.as_deref(), fits)?;
                let Some((out, target)) = self.out.zip(target.as_deref()) else {
                    return array_or_scalar(py, recorder, self.ordered(recorder, result, inputs)?);
                };
                require(result.layout().broadcasts_to(target.shape()))?;
                checked(match &mask {
                    Some(mask) => recorder.assign_where(target, (&result).into(), mask),
                    None => recorder.assign(target, (&result).into()),
                })?;
                Ok(out.clone())
            })
        })
    }

    /// The result as a new array, provided that its type `fits`.
    fn compute(
        &self,
        recorder: Recorder<'_>,
        op: Op,
        inputs: &[Input<'_>],
        mask: Option<&View>,
        fits: impl Fn(DType) -> bool,
    ) -> Native<View> {
        let dtype = computing_type(op, self.dtype)?;
        let mut converted = SmallVec::<[Option<View>; 2]>::new();
        for input in inputs {
            converted.push(match (input, dtype) {
                (Input::Array(view), Some(to))
                    if self.casting == Casting::Unsafe && !view.dtype().casts_same_kind(to) =>
                {
                    require(mask.is_none() && !discards_imaginary(view.dtype(), to))?;
                    Some(recorder.cast(view, to, Order::Like(view.layout()))?)
                }
                _ => None,
            });
        }
        let inputs = inputs.iter().zip(&converted).map(|(&input, new)| new.as_ref().map_or(input, Input::Array));
        let inputs: SmallVec<[Input; 2]> = inputs.collect();
        let signature = Recorder::signature(op, &inputs, dtype)?;
        let admitted = inputs.iter().zip(signature.inputs).all(|(&input, to)| self.casting.admits(input, to));
        require(fits(signature.output) && (admitted || self.casting >= Casting::SameKind))?;
        match mask {
            Some(mask) => checked(recorder.map_where(op, &inputs, dtype, mask))?.or_decline(),
            None => Ok(recorder.map(op, &inputs, dtype)?),
        }
    }

    fn ordered(&self, recorder: Recorder<'_>, result: View, inputs: &[Input<'_>]) -> Native<View> {
        let is_fortran = |input: &Input<'_>| !matches!(input, Input::Array(view) if !view.layout().is_f_contiguous());
        let (order, has_order): (_, fn(&Layout) -> bool) = match self.order {
            b'K' => return Ok(result),
            b'F' => (Order::F, Layout::is_f_contiguous),
            b'A' if inputs.iter().all(is_fortran) => (Order::F, Layout::is_f_contiguous),
            _ => (Order::C, Layout::is_c_contiguous),
        };
        if has_order(result.layout()) { Ok(result) } else { Ok(recorder.cast(&result, result.dtype(), order)?) }
    }
}
