//! The expressions that make no new array, and so can be written to.

use ndfuse_core::{DType, Index, Layout, Result, View};

use super::evaluate::{Firmness, Value};
use super::program::{Cut, Expr, Form, MOST_AXES, NAMES};
use super::run::{Run, refusal, text};

impl Run<'_> {
    pub fn view(&mut self, expr: &Expr, wanted: &[usize]) -> Result<Value> {
        match expr.form {
            Form::Window(cuts) => {
                let array = self.whole(&expr.parts[0])?;
                self.cut(array, wanted, &cuts)
            }
            Form::Row(place) if !wanted.is_empty() => {
                let array = self.whole(&expr.parts[0])?;
                self.cut(array, &wanted[1..], &[Cut { place, ..Cut::default() }; MOST_AXES])
            }
            Form::Row(_) => self.evaluate(&expr.parts[0], wanted),
            Form::Flat(place, is_dense) => {
                let array = self.whole(&expr.parts[0])?;
                let (flat, mut layout) =
                    (self.r.reshape(&array.view, &[-1])?, Layout::dense(array.view.dtype(), wanted));
                if !is_dense {
                    layout.strides.fill(1);
                }
                let span = layout.byte_span().len() / layout.dtype.size();
                let Some(room) = flat.size().checked_sub(span).filter(|_| layout.size() > 0) else {
                    return self.cut(array, wanted, &Default::default());
                };
                let (first, step) = (place.among(room + 1, self.turn), flat.layout().strides[0]);
                let text =
                    text!(self, "as_strided({}.reshape(-1)[{first}:], {wanted:?}, {:?})", array.text, layout.strides);
                layout.offset = flat.layout().offset + first as isize * step;
                layout.strides.iter_mut().for_each(|stride| *stride *= step);
                Ok(Value { view: flat.with_layout(layout)?, text, ..array })
            }
            _ => {
                let array = self.whole(expr)?;
                self.cut(array, wanted, &Default::default())
            }
        }
    }

    /// All of a named array, or a temporary of the program's shape.
    pub fn whole(&mut self, expr: &Expr) -> Result<Value> {
        let value = match expr.form {
            Form::Name(name) => self.named(name)?,
            Form::Target => self.target.clone().map_or_else(|| self.named(0), Ok)?,
            Form::Imported(number) => match self.exports[number].clone() {
                None => self.named(number)?,
                Some(held) => {
                    let (origin, layout) = (held.export.origin(), held.export.view().layout().clone());
                    // SAFETY: the export is the keeper, and the memory is declared to be shared.
                    let view = unsafe { self.r.wrap(origin, layout, held.is_writable, true, Box::new(held.export)) }?;
                    Value { view, firmness: held.firmness, text: text!(self, "asarray(e{number})") }
                }
            },
            Form::Transposed(places) => {
                let array = self.whole(&expr.parts[0])?;
                let ndim = array.view.ndim();
                let source = |axis| if places == 0 { ndim - 1 - axis } else { (axis + places) % ndim } as isize;
                let axes: Vec<isize> = (0..ndim).map(source).collect();
                let text = text!(self, "{}.transpose({axes:?})", array.text);
                Value { view: array.view.transpose(Some(&axes))?, text, ..array }
            }
            Form::Reinterpreted(dtype) => {
                let array = self.whole(&expr.parts[0])?;
                let (view, name) = match array.view.imag() {
                    Some(_) if dtype.size() < 4 => (array.view.real(), "real"),
                    Some(imag) => (imag, "imag"),
                    None => {
                        let Some(view) = as_integers(&array.view, dtype) else { return Ok(array) };
                        array.firmness.set(array.firmness.get().max(Firmness::Exact));
                        (view, dtype.name())
                    }
                };
                Value { view, text: text!(self, "{}.view({name})", array.text), ..array }
            }
            _ => self.evaluate(expr, self.shape)?,
        };
        self.note(value.firmness.get());
        Ok(value)
    }

    fn named(&self, name: usize) -> Result<Value> {
        (name..name + NAMES).find_map(|name| self.names[name % NAMES].clone()).ok_or_else(|| refusal("no array"))
    }

    /// The part of an array that broadcasts to the `wanted` shape. An axis that is too short gives one index.
    pub fn cut(&mut self, array: Value, wanted: &[usize], cuts: &[Cut; MOST_AXES]) -> Result<Value> {
        let shape = array.view.shape();
        if shape == wanted && *cuts == [Cut::default(); MOST_AXES] {
            return Ok(array);
        }
        let index = |(axis, (&extent, cut)): (usize, (&usize, &Cut))| {
            let Some(at) = (wanted.len() + axis).checked_sub(shape.len()) else {
                return Index::At(cut.place.among(extent, self.turn) as isize);
            };
            let count = if extent < wanted[at] || cut.is_thin { extent.min(1) } else { wanted[at] };
            let step = if count * (cut.gap + 1) <= extent + cut.gap { cut.gap + 1 } else { 1 };
            let span = (count * step).saturating_sub(step - 1);
            let first = cut.place.among(extent - span + 1, self.turn) as isize;
            let (end, step) = (first + span as isize, step as isize);
            match cut.is_reversed && count > 0 {
                false => Index::Range { start: Some(first), stop: Some(end), step },
                true => Index::Range { start: Some(end - 1), stop: (first > 0).then_some(first - 1), step: -step },
            }
        };
        let indices: Vec<Index> = shape.iter().zip(cuts).enumerate().map(index).collect();
        let text = text!(self, "{}[{}]", array.text, indices.iter().map(show).collect::<Vec<_>>().join(", "));
        let view = array.view.slice(&indices)?;
        self.line.is_needed &= view.size() > 0;
        Ok(Value { view, text, ..array })
    }
}

/// Only integers are reinterpreted, since no promise is made of a NaN's bits.
fn as_integers(view: &View, dtype: DType) -> Option<View> {
    let (mut layout, from, to) = (view.layout().clone(), view.dtype().size() as isize, dtype.size() as isize);
    let last = layout.ndim().checked_sub(1).filter(|&last| layout.dtype.is_integer() && layout.strides[last] == 1)?;
    for count in layout.strides[..last].iter_mut().chain([&mut layout.offset]) {
        *count = (*count * from % to == 0).then_some(*count * from / to)?;
    }
    (layout.dtype, layout.shape[last]) = (dtype, layout.shape[last] * from as usize / to as usize);
    view.with_layout(layout).ok().filter(|view| view.size() > 0)
}

fn show(index: &Index) -> String {
    match *index {
        Index::Range { start: Some(start), stop: Some(stop), step: 1 } => format!("{start}:{stop}"),
        Index::Range { start: Some(start), stop: Some(stop), step } => format!("{start}:{stop}:{step}"),
        Index::Range { start: Some(start), stop: None, step } => format!("{start}::{step}"),
        Index::At(position) => position.to_string(),
        other => format!("{other:?}"),
    }
}
