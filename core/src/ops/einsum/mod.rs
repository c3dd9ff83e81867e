//! `einsum`. Operands are multiplied in pairs, as matrix products where that pays, and otherwise as formulas that fuse.
//!
//! In `"ij,jk,k->i"` the pair with the smallest product goes first: `jk,k->j` and then `ij,j->i`, two products of a
//! matrix and a vector. `"ij,ij->i"` is a multiplication and a sum along `j`, which are one kernel.

mod subscripts;
mod terms;

use ndfuse_types::DType;
use smallvec::SmallVec;

use super::{common_type, whole};
use crate::array::memory_order;
use crate::{Dims, Error, Layout, Order, Recorder, Result, View};
pub use subscripts::Subscripts;
use subscripts::{LABELS, Label, Labels, among, members, set_of};
use terms::{Contraction, Term};

impl Recorder<'_> {
    /// The sums of products that the subscripts describe, which must have been parsed for these operands. As in NumPy,
    /// floating-point exceptions pass in silence.
    pub fn einsum(&self, subscripts: &Subscripts, operands: &[View]) -> Result<View> {
        let Subscripts { inputs, output } = subscripts;
        assert!(inputs.iter().map(|labels| labels.len()).eq(operands.iter().map(View::ndim)));
        operands.iter().try_for_each(|view| self.check_device(view))?;
        let (dtype, mut extents) =
            (common_type(operands.iter().map(View::dtype)).expect("a term is there"), [1; LABELS]);
        let labelled = operands.iter().zip(inputs).map(|(view, labels)| term(view, labels, &mut extents));
        let mut terms: Vec<Term> = labelled.collect::<Result<_>>()?;
        if subscripts.give_a_view() {
            return terms.remove(0).arranged(output);
        }
        if terms.iter().any(|term| term.view.size() == 0) {
            let shape: Dims<usize> = output.iter().map(|&label| extents[label as usize]).collect();
            return self.full(whole(dtype, 0), &shape, Order::C);
        }
        let stored = stored_order(&terms, output, subscripts.summed());
        // NumPy adds products of float16 in float32.
        let inner = if dtype == DType::F16 { DType::F32 } else { dtype };
        self.silently(|recorder| {
            for Term { view, .. } in terms.iter_mut().filter(|term| term.view.dtype() != inner) {
                *view = recorder.with_dtype(view, inner)?;
            }
            let contraction = Contraction { recorder, dtype: inner, extents: &extents };
            let mut view = contraction.run(terms, &stored)?.arranged(&stored)?;
            if !view.layout().is_c_contiguous() || inner != dtype || operands[0].shares_base(&view) {
                view = recorder.cast(&view, dtype, Order::C)?;
            }
            Term::new(stored, view).arranged(output)
        })
    }
}

/// An operand along its diagonals and without its axes of length 1. The lengths of the others go into `extents`.
fn term(view: &View, written: &[Label], extents: &mut [usize; LABELS]) -> Result<Term> {
    let (mut labels, mut layout) =
        (Labels::new(), Layout { shape: Dims::new(), strides: Dims::new(), ..*view.layout() });
    for (&label, (extent, stride)) in written.iter().zip(view.layout().axes()) {
        let first = view.shape()[written.iter().position(|&other| other == label).expect("the label is there")];
        let known = if extent == 1 { 1 } else { std::mem::replace(&mut extents[label as usize], extent) };
        if extent != first || (known != 1 && known != extent) {
            let other = if extent != first { first } else { known };
            return Err(Error::Value(format!("axes with one label have the lengths {other} and {extent}")));
        }
        if let Some(axis) = labels.iter().position(|&other| other == label) {
            layout.strides[axis] += stride;
        } else if extent != 1 {
            labels.push(label);
            layout.shape.push(extent);
            layout.strides.push(stride);
        }
    }
    let view = if labels.len() == written.len() { view.clone() } else { view.with_layout(layout)? };
    Ok(Term::new(labels, view))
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
