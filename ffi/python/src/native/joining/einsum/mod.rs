//! `einsum` with a string of subscripts.

mod subscripts;
mod terms;

use ndfuse_core::array::memory_order;
use ndfuse_core::{DType, Dims, Layout, Order, View};
use smallvec::SmallVec;

use super::join::{as_view, common_type};
use crate::Object;
use crate::arguments::{Call, flag, given, text};
use crate::array::Array;
use crate::boundary::{Native, OrDecline, require};
use crate::caller::record;
use crate::native::ufunc::Destination;
use subscripts::{LABELS, Label, Labels, Subscripts, among, members, set_of};
use terms::{Contraction, Term};

/// The most operands and axes that every NumPy 2 takes.
const MOST_OPERANDS: usize = 31;
const MOST_AXES: u32 = 32;

pub fn einsum<'py>(call: Call<'_, 'py>) -> Native<Object<'py>> {
    let (subscripts, operands) = call.positional.split_first().or_decline()?;
    let [out, optimize] = Call { positional: &[], ..call }.bind(["out", "optimize"], 0)?;
    // The order of the products is ours to choose in any case.
    require(flag(optimize, false).is_ok() || matches!(text(optimize.or_decline()?)?, "greedy" | "optimal"))?;
    require(operands.len() <= MOST_OPERANDS)?;
    let runtime = operands.iter().find_map(Array::of).or_decline()?.view().runtime();
    let views: SmallVec<[View; 3]> = operands.iter().map(|operand| as_view(operand, runtime)).collect::<Native<_>>()?;
    let Subscripts { inputs, output } = Subscripts::parse(text(subscripts)?, views.iter().map(View::ndim))?;
    let (dtype, used) =
        (common_type(views.iter().map(View::dtype))?, inputs.iter().fold(0, |set, own| set | set_of(own)));

    let mut extents = [1; LABELS];
    let labelled = views.into_iter().zip(&inputs).map(|(view, labels)| term(view, labels, &mut extents));
    let mut terms: Vec<Term> = labelled.collect::<Native<_>>()?;
    let summed = used & !set_of(&output);
    if terms.len() == 1 && summed == 0 && !output.is_empty() && given(out).is_none() {
        return Array::viewing(&operands[0], terms.remove(0).arranged(&output)?);
    }
    // NumPy adds products of float16 in float32, and computes in the type of `out`.
    require(dtype != DType::F16 && used.count_ones() <= MOST_AXES)?;
    require(given(out).is_none_or(|out| Array::of(out).is_some_and(|out| out.view().dtype() == dtype)))?;

    let stored = stored_order(&terms, &output, summed);
    let untouched = (terms.len() == 1).then(|| terms[0].view.clone());
    record(call.py, runtime, |recorder| {
        // NumPy's own loops report no floating-point errors.
        let result = recorder.silently(|recorder| -> Native<View> {
            for Term { view, .. } in terms.iter_mut().filter(|term| term.view.dtype() != dtype) {
                *view = recorder.cast(view, dtype, Order::Like(view.layout()))?;
            }
            let mut view = Contraction { recorder, dtype, extents: &extents }.run(terms, &stored)?.arranged(&stored)?;
            if !view.layout().is_c_contiguous() || untouched.is_some_and(|operand| operand.shares_base(&view)) {
                view = recorder.cast(&view, dtype, Order::C)?;
            }
            Term { labels: stored, view }.arranged(&output)
        })?;
        Destination::check(out, &result)?.deliver(call.py, recorder, result)
    })
}

/// An operand along its diagonals and without its axes of length 1. The lengths of the others go into `extents`.
fn term(view: View, written: &[Label], extents: &mut [usize; LABELS]) -> Native<Term> {
    let (mut labels, mut layout) =
        (Labels::new(), Layout { shape: Dims::new(), strides: Dims::new(), ..*view.layout() });
    for (&label, (extent, stride)) in written.iter().zip(view.layout().axes()) {
        let first = written.iter().position(|&other| other == label).or_decline()?;
        require(extent > 0 && extent == view.shape()[first])?;
        if let Some(axis) = labels.iter().position(|&other| other == label) {
            layout.strides[axis] += stride;
        } else if extent > 1 {
            require([1, extent].contains(&std::mem::replace(&mut extents[label as usize], extent)))?;
            labels.push(label);
            layout.shape.push(extent);
            layout.strides.push(stride);
        }
    }
    Ok(Term { view: if labels.len() == written.len() { view } else { view.with_layout(layout)? }, labels })
}

/// The result's labels, outermost first, in the order in which NumPy would walk them with the summed ones.
fn stored_order(terms: &[Term], output: &[Label], summed: u64) -> Labels {
    let live = among(output, terms.iter().fold(0, |set, term| set | set_of(&term.labels)));
    if live.len() < 2 {
        return live;
    }
    let walked: Labels = output.iter().copied().chain(members(summed)).collect();
    let layout = |term: &Term| Layout {
        shape: Dims::from_elem(2, walked.len()),
        strides: walked.iter().map(|&label| term.stride(label)).collect(),
        ..*term.view.layout()
    };
    let layouts: SmallVec<[Layout; 3]> = terms.iter().map(layout).collect();
    let order: Labels = memory_order(walked.len(), layouts.iter()).into_iter().map(|axis| walked[axis]).collect();
    among(&order, set_of(&live))
}
