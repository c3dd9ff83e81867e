//! The expressions that move elements to other places in a new array, as `roll`, `concatenate` and `repeat` do.

use ndfuse_core::{Index, Input, Layout, Order, Result, View};

use super::evaluate::{Firmness, Value};
use super::program::{Expr, Move, Place};
use super::run::{Run, refusal, text};

const ALL: Index = Index::Range { start: None, stop: None, step: 1 };

fn stretch(view: &View, axis: usize, start: usize, end: usize) -> Result<View> {
    let mut indices = vec![ALL; axis];
    indices.push(Index::Range { start: Some(start as isize), stop: Some(end as isize), step: 1 });
    view.slice(&indices)
}

impl Run<'_> {
    pub fn moved(
        &mut self,
        (how, axis, place): (Move, usize, Place),
        parts: &[Expr],
        wanted: &[usize],
    ) -> Result<Value> {
        let axis = axis % wanted.len().max(1);
        let extent = *wanted.get(axis).filter(|_| !wanted.contains(&0)).ok_or_else(|| refusal("no axis"))?;
        let with_extent = |extent: usize| [&wanted[..axis], &[extent], &wanted[axis + 1..]].concat();
        let (r, at) = (self.r, place.among(extent, self.turn));
        match how {
            Move::Roll => {
                let Value { view, firmness, text } = self.spread(&parts[0], wanted)?;
                let new = r.empty(view.dtype(), wanted, Order::Like(view.layout()))?;
                let (front, back) = (stretch(&view, axis, 0, extent - at)?, stretch(&view, axis, extent - at, extent)?);
                let (to_front, to_back) = (stretch(&new, axis, 0, at)?, stretch(&new, axis, at, extent)?);
                r.assemble(&new, &[(to_front, (&back).into()), (to_back, (&front).into())])?;
                Ok(self.made(new, firmness.get(), text!(self, "roll({text}, {at}, {axis})")))
            }
            Move::Concatenate | Move::Overwrite => {
                let end = if how == Move::Overwrite { extent - at / 2 } else { extent };
                let start = if how == Move::Overwrite { at / 3 } else { at.max(1) };
                let first_end = if how == Move::Overwrite { extent } else { start };
                let first = self.spread(&parts[0], &with_extent(first_end))?;
                let second = self.spread(&parts[1], &with_extent((end - start).max(1)))?;
                let new = r.empty(first.view.dtype().promote(second.view.dtype()), wanted, Order::C)?;
                let places = [stretch(&new, axis, 0, first_end)?, stretch(&new, axis, start, end)?];
                let values: [Input<'_>; 2] = [(&first.view).into(), (&second.view).into()];
                self.line.is_needed &= how == Move::Concatenate && start < end;
                r.assemble(&new, &places.into_iter().zip(values).collect::<Vec<_>>())?;
                let text = text!(self, "{how:?}({}, {}, {start}:{end}, {axis})", first.text, second.text);
                let firmness = first.firmness.get().max(second.firmness.get());
                Ok(self.made(new, firmness.max(Firmness::Exact), text))
            }
            Move::Repeat | Move::Tile => {
                let count = (2 + at % 4..=extent).find(|count| extent % count == 0).unwrap_or(1);
                let Value { view, firmness, text } = self.spread(&parts[0], &with_extent(extent / count))?;
                let (mut layout, added) = (view.layout().clone(), axis + usize::from(how == Move::Repeat));
                layout.shape.insert(added, count);
                layout.strides.insert(added, 0);
                let new = r.empty(view.dtype(), wanted, Order::C)?;
                let place = new.with_layout(Layout::dense(view.dtype(), &layout.shape))?;
                r.assemble(&new, &[(place, (&view.with_layout(layout)?).into())])?;
                Ok(self.made(new, firmness.get(), text!(self, "{how:?}({text}, {count}, {axis})")))
            }
            Move::Reshape => {
                let mut shape = wanted.to_vec();
                shape.rotate_left(axis);
                let Value { view, firmness, text } = self.spread(&parts[0], &shape)?;
                // A reshape may be a view of a named array, whose firmness it must go on sharing.
                let view = r.reshape(&view, &wanted.iter().map(|&extent| extent as isize).collect::<Vec<_>>())?;
                Ok(Value { view, firmness, text: text!(self, "{text}.reshape({wanted:?})") })
            }
        }
    }
}
