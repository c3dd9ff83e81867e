//! Runs a program's statements on a runtime, and keeps all that it could see.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use ndfuse_core::array::{Selected, Subscript};
use ndfuse_core::{
    Caller, Error, Export, Index, Input, Layout, Op, Origin, Recorder, Result, Runtime, Scalar, View, Warning,
};

use super::evaluate::{Firmness, Value, along};
use super::program::{Act, EXPORTS, Expr, Form, NAMES, Place, Program, Statement};
use super::values::Literal;
use crate::guarded::Edge;

/// What a run saw.
#[derive(Default)]
pub struct Log {
    /// One for each statement that ran, from line 1 on.
    pub lines: Vec<Line>,
    pub warnings: Vec<Warning>,
}

#[derive(Default)]
pub struct Line {
    /// It is empty unless the run was narrated.
    pub text: String,
    pub error: Option<String>,
    /// An array, and its elements in C order.
    pub read: Option<(Layout, Vec<u8>)>,
    /// That of the least firm value in it.
    pub firmness: Firmness,
    /// All that it records goes into what it reads.
    pub is_needed: bool,
}

struct Cursor {
    origin: Cell<Origin>,
    warnings: RefCell<Vec<Warning>>,
}

impl Caller for Cursor {
    fn origin(&self) -> Origin {
        self.origin.get()
    }

    fn warn(&self, warning: Warning) {
        self.warnings.borrow_mut().push(warning);
    }
}

#[derive(Clone)]
pub struct Held {
    pub export: Arc<Export>,
    pub is_writable: bool,
    pub firmness: Rc<Cell<Firmness>>,
}

pub struct Run<'a> {
    pub r: Recorder<'a>,
    pub shape: &'a [usize],
    pub fence: Option<Edge>,
    pub narrates: bool,
    pub turn: usize,
    pub names: [Option<Value>; NAMES],
    pub exports: [Option<Held>; EXPORTS],
    pub target: Option<Value>,
    pub line: Line,
    cursor: &'a Cursor,
    lines: Vec<Line>,
}

/// As `format!` if the run is narrated, and otherwise free.
macro_rules! text {
    ($run:expr, $($format:tt)*) => {
        if $run.narrates { format!($($format)*) } else { String::new() }
    };
}
pub(super) use text;

/// With a `fence`, the program's data lies flush against an inaccessible page.
pub fn run(program: &Program, runtime: &'static Runtime, fence: Option<Edge>, narrates: bool) -> Log {
    let origin = Cell::new(Origin { file: "program", line: 0, watch: program.watch, strict: false });
    let cursor = Cursor { origin, warnings: RefCell::default() };
    let (r, shape, (turn, names, exports, target, line, lines)) =
        (runtime.recorder(&cursor), &program.shape, Default::default());
    let mut run = Run { r, shape, fence, narrates, turn, names, exports, target, line, cursor: &cursor, lines };
    run.block(&program.statements);
    let lines = std::mem::take(&mut run.lines);
    drop(run);
    runtime.recorder(&cursor).flush().unwrap();
    Log { lines, warnings: cursor.warnings.take() }
}

pub fn refusal(reason: &str) -> Error {
    Error::Value(reason.into())
}

/// Visits the address of each element in C order.
fn each_element(origin: *mut u8, layout: &Layout, axis: usize, visit: &mut impl FnMut(*mut u8)) {
    let Some((extent, stride)) = layout.axes().nth(axis) else { return visit(origin) };
    let addresses = (0..extent as isize).map(|at| origin.wrapping_offset(at * stride * layout.dtype.size() as isize));
    if axis + 1 == layout.ndim() {
        addresses.for_each(visit);
    } else {
        addresses.for_each(|address| each_element(address, layout, axis + 1, visit));
    }
}

fn contents(export: &Export) -> (Layout, Vec<u8>) {
    let layout = export.view().layout();
    let mut bytes = Vec::with_capacity(layout.size() * layout.dtype.size());
    // SAFETY: these are the view's elements, which the export keeps.
    let mut copy = |from: *mut u8, count| bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(from, count) });
    if layout.size() > 0 && layout.is_c_contiguous() {
        copy(export.origin(), layout.size() * layout.dtype.size());
    } else {
        each_element(export.origin(), layout, 0, &mut |element| copy(element, layout.dtype.size()));
    }
    (layout.clone(), bytes)
}

impl Run<'_> {
    fn block(&mut self, statements: &[Statement]) {
        for statement in statements {
            let origin = self.cursor.origin.get();
            match statement.act {
                Act::Repeat(turns) => {
                    for turn in 0..turns {
                        self.turn = turn;
                        self.block(&statement.body);
                    }
                }
                Act::InTurns(turns) if turns >> (self.turn % 8) & 1 == 0 => {}
                Act::InTurns(_) => self.block(&statement.body),
                Act::Strictly => {
                    self.cursor.origin.set(Origin { strict: true, ..origin });
                    self.block(&statement.body);
                    self.cursor.origin.set(origin);
                }
                _ => {
                    self.cursor.origin.set(Origin { line: self.lines.len() as u32 + 1, ..origin });
                    match self.perform(statement) {
                        Ok(text) => {
                            self.line.text = text!(self, "{}{text}", if origin.strict { "strict: " } else { "" })
                        }
                        Err(error) => {
                            self.line.text = text!(self, "{:?}", statement.act);
                            (self.line.error, self.line.is_needed) = (Some(error.to_string()), false);
                        }
                    }
                    self.target = None;
                    self.lines.push(std::mem::take(&mut self.line));
                }
            }
        }
    }

    /// Returns the statement as text.
    fn perform(&mut self, Statement { act, region, parts, .. }: &Statement) -> Result<String> {
        let wanted = region.of(self.shape);
        Ok(match *act {
            Act::Let(name) => {
                let value = self.evaluate(&parts[0], &wanted)?;
                let text = text!(self, "v{name} = {}", value.text);
                self.names[name] = Some(Value { text: text!(self, "v{name}"), ..value });
                text
            }
            Act::Delete(name) => {
                // The last name stays, so that the rest of the program has something to work on.
                let others = self.names.iter().flatten().count() > 1;
                self.names[name].take_if(|_| others).ok_or_else(|| refusal("nothing to delete"))?;
                text!(self, "del v{name}")
            }
            Act::Swap(a, b) => {
                self.names.swap(a, b);
                for name in [a, b] {
                    let text = text!(self, "v{name}");
                    self.names[name].iter_mut().for_each(|value| value.text.clone_from(&text));
                }
                text!(self, "v{a}, v{b} = v{b}, v{a}")
            }
            Act::Read => {
                self.line.is_needed = true;
                let is_name = matches!(parts[0].form, Form::Name(_));
                let value = if is_name { self.whole(&parts[0]) } else { self.evaluate(&parts[0], &wanted) }?;
                self.line.read = Some(contents(&self.r.export(&value.view, false)?));
                text!(self, "read({})", value.text)
            }
            Act::ReadElement(place) => {
                let value = self.evaluate(&parts[0], &wanted)?;
                let position = self.position(&value.view, place);
                let element = self.r.read_element(&value.view, &position)?;
                self.line.read = Some((Layout::dense(element.dtype(), &[]), element.bytes().into()));
                text!(self, "read({}{position:?})", value.text)
            }
            Act::Flush => self.r.flush().map(|()| text!(self, "flush()"))?,
            Act::Export(number, is_writable) => {
                let Value { view, firmness, text } = self.evaluate(&parts[0], &wanted)?;
                let is_writable = is_writable && view.is_writable();
                let export = Arc::new(self.r.export(&view, is_writable)?);
                self.exports[number] = Some(Held { export, is_writable, firmness });
                text!(self, "e{number} = export({text}, for_writing={is_writable})")
            }
            Act::WriteExport(number, literal) => {
                let held = self.exports[number].as_ref().filter(|held| held.is_writable);
                let Held { export, firmness, .. } = held.ok_or_else(|| refusal("no export to write"))?;
                let (layout, mut count) = (export.view().layout(), 0);
                let scalar = Scalar::new(layout.dtype, literal.number(self.turn));
                each_element(export.origin(), layout, 0, &mut |element| {
                    if count % 3 == 0 {
                        // SAFETY: this is an element of a view that was exported for writing.
                        unsafe { scalar.write(element) };
                    }
                    count += 1;
                });
                firmness.set(firmness.get().max(Firmness::Exact));
                text!(self, "e{number}.flat[::3] = {}", literal.text(self.turn))
            }
            Act::ReadExport(number) => {
                let held = self.exports[number].as_ref().ok_or_else(|| refusal("no export to read"))?;
                (self.line.read, self.line.firmness) = (Some(contents(&held.export)), held.firmness.get());
                text!(self, "read(e{number})")
            }
            Act::Release(number) => {
                self.exports[number] = None;
                text!(self, "del e{number}")
            }
            _ => {
                let target = self.evaluate(&parts[0], &wanted)?;
                self.target = Some(target.clone());
                let text = self.write(*act, &target, &parts[1..])?;
                target.firmness.set(self.line.firmness.max(Firmness::Exact));
                text
            }
        })
    }

    fn position(&self, view: &View, place: Place) -> Vec<isize> {
        view.shape().iter().map(|&extent| place.among(extent, self.turn) as isize).collect()
    }

    fn write(&mut self, act: Act, target: &Value, parts: &[Expr]) -> Result<String> {
        let (out, name, shape) = (&target.view, &target.text, target.view.shape());
        if let Act::Scatter(_, true) | Act::Put(true) = act
            && out.dtype().is_inexact()
        {
            self.note(Firmness::InOrder);
        }
        Ok(match act {
            Act::Assign => {
                let value = self.operand(&parts[0], shape)?;
                self.r.assign(out, value.input())?;
                text!(self, "{name}[...] = {}", value.text())
            }
            Act::Update(op) => self.map(op, parts, shape, Some(target))?.text,
            Act::AssignWhere => {
                let (value, mask) = (self.operand(&parts[0], shape)?, self.mask(&parts[1], shape)?);
                self.r.assign_where(out, value.input(), &mask.view)?;
                text!(self, "copyto({name}, {}, where={})", value.text(), mask.text)
            }
            Act::UpdateSelected(op, literal) => {
                let (source, mask) = (self.spread(&parts[0], shape)?, self.mask(&parts[1], shape)?);
                let again = parts.get(2).map_or(Ok(mask.clone()), |again| self.mask(again, shape))?;
                let op = self.update_selected(op, out, &source.view, [&mask.view, &again.view], literal)?;
                let (op, literal, source, mask) = (op.name(), literal.text(self.turn), source.text, mask.text);
                let again = if parts.len() > 2 { &again.text } else { "m" };
                text!(self, "m = {mask}; {name}[{again}] = {op}({source}[m], {literal})")
            }
            Act::Place => {
                let (mask, values) =
                    (self.mask(&parts[0], shape)?, self.evaluate(&parts[1], &shape[shape.len() / 2..])?);
                self.r.place(out, &mask.view, &values.view)?;
                text!(self, "place({name}, {}, {})", mask.text, values.text)
            }
            Act::Scatter(axis, add) => {
                let axis = axis % shape.len().max(1);
                let extent = *shape.get(axis).ok_or_else(|| refusal("no axis"))?;
                let (indices, values) = (self.indices(&parts[0], &[extent], extent)?, self.evaluate(&parts[1], shape)?);
                self.r.scatter(&out.pick(&along(axis, &indices.view))?, &values.view, add)?;
                text!(self, "scatter({name}, {}, {}, axis={axis}, add={add})", indices.text, values.text)
            }
            Act::Put(add) => {
                let (indices, values) = (self.indices(&parts[0], shape, out.size())?, self.evaluate(&parts[1], shape)?);
                let mask = parts.get(2).map(|mask| self.mask(mask, shape)).transpose()?;
                self.r.put(out, &indices.view, &values.view, mask.as_ref().map(|mask| &mask.view), add)?;
                let mask = mask.as_ref().map_or("None", |mask| &mask.text);
                text!(self, "put({name}, {}, {}, where={mask}, add={add})", indices.text, values.text)
            }
            Act::WriteElement(place, literal) => {
                let position = self.position(out, place);
                self.r.write_element(out, &position, Scalar::new(out.dtype(), literal.number(self.turn)))?;
                text!(self, "{name}{position:?} = {}", literal.text(self.turn))
            }
            _ => unreachable!("{act:?} has no target"),
        })
    }

    /// As a front end does it: by selects where the runtime offers them, and otherwise by compacting.
    fn update_selected(
        &mut self,
        op: Op,
        out: &View,
        source: &View,
        masks: [&View; 2],
        literal: Literal,
    ) -> Result<Op> {
        let keys = masks.map(|mask| [Subscript::Array(mask), Subscript::Basic(Index::Ellipsis)]);
        let scalar = literal.input(self.turn);
        let signature = Recorder::signature(op, &[source.into(), scalar], None).ok();
        let op = if op.arity() == 2 && signature.is_some() && op != Op::Copysign { op } else { Op::Add };
        let dtype = op.computes_in(&Recorder::signature(op, &[source.into(), scalar], None)?);
        self.note_op(op, dtype)?;
        let (from, to) = (source.pick(&keys[0])?, out.pick(&keys[1])?);
        let chosen = match self.r.select(&from)? {
            None => self.r.gather(&from, true)?,
            Some(chosen) => {
                match self.r.map_selections(op, &[Selected::Selection(&chosen), Selected::Scalar(scalar)], None)? {
                    None => self.r.compact(&chosen)?,
                    Some(result) if self.r.assign_selected(&to, Selected::Selection(&result))? => return Ok(op),
                    Some(result) => return self.r.scatter(&to, &self.r.compact(&result)?, false).map(|()| op),
                }
            }
        };
        self.r.scatter(&to, &self.r.map(op, &[Input::Array(&chosen), scalar], None)?, false).map(|()| op)
    }
}
