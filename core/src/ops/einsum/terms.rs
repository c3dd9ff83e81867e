//! Sums of products of labelled arrays, as matrix products or as formulas that fuse.

use ndfuse_types::{DType, Op};

use super::subscripts::{LABELS, Label, Labels, among, set_of};
use crate::{Axes, Dims, Layout, Recorder, Result, View};

/// A stack of smaller matrix products than this, in multiplications, is faster as one sum of products.
const SMALLEST_STACKED_PRODUCT: usize = 256;
/// A stack of no more than this many is quicker to start as a matrix product, whatever their size.
const SHORT_STACK: usize = 16;
/// Matrices with a shorter side are better copied into one large matrix than multiplied one by one.
const SHORTEST_SIDE: usize = 16;

/// An array with one label for each axis. It has no axis of length 1, which is all that broadcasting takes.
pub struct Term {
    pub labels: Labels,
    pub view: View,
    /// It is a product that has not been summed, which a matrix product would have to store.
    is_formula: bool,
}

impl Term {
    pub fn new(labels: Labels, view: View) -> Term {
        Term { labels, view, is_formula: false }
    }

    pub fn stride(&self, label: Label) -> isize {
        self.labels.iter().position(|&own| own == label).map_or(0, |axis| self.view.layout().strides[axis])
    }

    /// A view with an axis for each of these labels, among which are its own. The others have length 1.
    pub fn arranged(self, labels: &[Label]) -> Result<View> {
        if self.labels[..] == *labels {
            return Ok(self.view);
        }
        let own = self.view.layout();
        let place = |label| self.labels.iter().position(|own| own == label);
        let shape = labels.iter().map(|label| place(label).map_or(1, |axis| own.shape[axis])).collect();
        let strides = labels.iter().map(|&label| self.stride(label)).collect();
        self.view.with_layout(Layout { shape, strides, ..*own })
    }
}

pub struct Contraction<'a> {
    pub recorder: Recorder<'a>,
    pub dtype: DType,
    /// By label.
    pub extents: &'a [usize; LABELS],
}

impl Contraction<'_> {
    fn size(&self, labels: &[Label]) -> usize {
        labels.iter().fold(1, |size, &label| size.saturating_mul(self.extents[label as usize]))
    }

    /// Multiplies the terms in pairs, each time those that give the smallest array, and sums over all other labels
    /// than those of `output`.
    pub fn run(&self, mut terms: Vec<Term>, output: &[Label]) -> Result<Term> {
        while terms.len() > 2 {
            let needed = |(first, second): (usize, usize)| {
                let others = terms.iter().enumerate().filter(|&(at, _)| at != first && at != second);
                let (mut kept, own) = (Labels::new(), set_of(&terms[first].labels) | set_of(&terms[second].labels));
                for labels in std::iter::once(output).chain(others.map(|(_, term)| &term.labels[..])) {
                    kept.extend(among(labels, own & !set_of(&kept)));
                }
                (first, second, kept)
            };
            let pairs = (0..terms.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
            let (first, second, kept) =
                pairs.map(needed).min_by_key(|pair| self.size(&pair.2)).expect("there are pairs");
            let (b, a) = (terms.remove(second), terms.remove(first));
            terms.insert(first, self.product(a, b, &kept)?);
        }
        let last = terms.pop().expect("there is an operand");
        match terms.pop() {
            Some(first) => self.product(first, last, output),
            None => self.summed(last, set_of(output)),
        }
    }

    fn summed(&self, term: Term, kept: u64) -> Result<Term> {
        if set_of(&term.labels) & !kept == 0 {
            return Ok(term);
        }
        let lost = (0..).zip(&term.labels).filter(|&(_, label)| kept >> label & 1 == 0);
        let axes = Axes::parse(Some(&lost.map(|(axis, _)| axis).collect::<Dims<isize>>()), term.view.ndim())?;
        let view = self.recorder.reduce(Op::Add, &term.view, axes, Some(self.dtype), false)?;
        Ok(Term::new(among(&term.labels, kept), view))
    }

    /// Sums the products over the labels that are not kept. Those that are come in their order, if that is free.
    fn product(&self, a: Term, b: Term, order: &[Label]) -> Result<Term> {
        let (kept, in_a, in_b) = (set_of(order), set_of(&a.labels), set_of(&b.labels));
        let (mut a, mut b) = (self.summed(a, kept | in_b)?, self.summed(b, kept | in_a)?);
        let (inner, mut stack) = (among(&a.labels, !kept), among(order, in_a & in_b));
        let (mut rows, mut columns) = (among(order, in_a & !in_b), among(order, in_b & !in_a));
        let is_worthwhile = self.size(&stack) <= SHORT_STACK
            || [&rows, &inner, &columns].iter().fold(1usize, |size, group| size.saturating_mul(self.size(group)))
                >= SMALLEST_STACKED_PRODUCT;
        // Merging several summed axes may take a copy. Only a true matrix product repays that, or storing a formula.
        let would_store = inner.len() > 1 || a.is_formula || b.is_formula;
        if inner.is_empty() || !is_worthwhile || (would_store && rows.is_empty() && columns.is_empty()) {
            let (longer, shorter) = if a.labels.len() < b.labels.len() { (&b, &a) } else { (&a, &b) };
            let mut labels = if inner.is_empty() { among(order, in_a | in_b) } else { longer.labels.clone() };
            labels.extend(among(&shorter.labels, !set_of(&labels)));
            let (a, b) = (a.arranged(&labels)?, b.arranged(&labels)?);
            let view = self.recorder.map(Op::Multiply, &[(&a).into(), (&b).into()], None)?;
            return self.summed(Term { labels, view, is_formula: true }, kept);
        }
        // Outer axes that do not merge with the rest of their side join the stack, if the matrices stay large enough.
        for (term, side) in [(&a, &mut rows), (&b, &mut columns)] {
            let merges = |pair: &[Label]| term.stride(pair[0]) == term.stride(pair[1]) * self.size(&pair[1..]) as isize;
            let outer = side.windows(2).rposition(|pair| !merges(pair)).map_or(0, |last| last + 1);
            if self.size(&side[outer..]) >= SHORTEST_SIDE && self.size(&inner) >= SHORTEST_SIDE {
                stack.extend(side.drain(..outer));
            }
        }
        let stack = among(order, set_of(&stack));
        let place = |group: &Labels| order.iter().position(|label| group.last() == Some(label));
        if place(&columns).is_some() && place(&columns) < place(&rows) {
            (a, b, rows, columns) = (b, a, columns, rows);
        }
        let (left, right) = (self.matrices(a, &stack, &rows, &inner)?, self.matrices(b, &stack, &inner, &columns)?);
        let labels: Labels = stack.iter().chain(&rows).chain(&columns).copied().collect();
        let view = self.reshaped(self.recorder.matmul(&left, &right)?, labels.chunks(1))?;
        Ok(Term::new(labels, view))
    }

    /// The term as a stack of matrices, or as one matrix or vector.
    fn matrices(&self, term: Term, stack: &[Label], down: &[Label], across: &[Label]) -> Result<View> {
        let own = set_of(&term.labels);
        let view = term.arranged(&stack.iter().chain(down).chain(across).copied().collect::<Labels>())?;
        let sides = [down, across].into_iter().filter(|side| !side.is_empty() || !stack.is_empty());
        // It is broadcast along an axis of the stack that only the other factor has.
        let stack = stack.chunks(1).map(|label| if set_of(label) & own == 0 { &[] } else { label });
        self.reshaped(view, stack.chain(sides))
    }

    /// The array with one axis for each group of labels.
    fn reshaped<'l>(&self, view: View, groups: impl Iterator<Item = &'l [Label]>) -> Result<View> {
        let shape: Dims<isize> = groups.map(|group| self.size(group) as isize).collect();
        let unchanged = view.shape().iter().map(|&extent| extent as isize).eq(shape.iter().copied());
        Ok(if unchanged { view } else { self.recorder.reshape(&view, &shape)? })
    }
}
