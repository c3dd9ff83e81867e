//! Turns the events of a run into statements.

use std::collections::HashSet;

use ndfuse_core::bytecode::{self, Action, Instruction};
use ndfuse_core::{Export, Flags, Layout, Origin, Scalar, View};
use rustc_hash::FxHashMap;

use super::base::Traced;
use super::file::TraceFile;
use crate::check::{MOST_PATH_BYTES, is_dense};
use crate::error::Checked;
use crate::format::{self, Array, EXCEPTIONS, Expected, Operand, Operation, Statement, Type};
use crate::operation::Verb;
use crate::values::{bits, byte_count, digest, gather};

/// A larger result is recorded as a digest.
const MOST_LISTED_ELEMENTS: usize = 64;

pub(super) struct Session {
    pub file: TraceFile,
    /// The named bases, by address.
    bases: FxHashMap<usize, Traced>,
    declared: u64,
    /// The named bases that the queue may hold. They outlive their names, and the planner must learn of that in time.
    queued: FxHashMap<usize, Box<dyn Fn() -> Option<bool> + Send>>,
    /// The bases that the file has freed, and that the queue still holds.
    unnamed: HashSet<usize>,
    /// The settings that the file has made so far.
    origin: Origin,
    eager_below: Option<usize>,
    sources: HashSet<&'static str>,
}

/// What is about to be done with a view.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    /// It is an operand of an instruction.
    Operand,
    /// An instruction sets all of it.
    Replaced,
}

impl Session {
    pub fn new(file: TraceFile) -> Session {
        let origin = Origin { file: "", line: 0, watch: Flags::NONE, strict: false };
        let (bases, queued, unnamed, sources) = Default::default();
        Session { file, bases, declared: 0, queued, unnamed, origin, eager_below: None, sources }
    }

    /// Records that these bases, and any that only the queue still holds, have lost their names.
    pub fn free(&mut self, mut addresses: Vec<usize>) -> Checked<()> {
        let gone = addresses.len();
        self.queued.retain(|&address, is_named| {
            let named = is_named();
            addresses.extend((named == Some(false)).then_some(address));
            named == Some(true)
        });
        self.unnamed.extend(&addresses[gone..]);
        addresses[..gone].iter().for_each(|address| _ = self.unnamed.remove(address));
        let mut names: Vec<_> = addresses.iter().filter_map(|address| Some(self.bases.remove(address)?.name)).collect();
        // Addresses differ from run to run, and the file should not.
        names.sort_unstable();
        names.into_iter().try_for_each(|name| self.file.push(Statement::Free(name)))
    }

    pub fn flush(&mut self, origin: &Origin) -> Checked<()> {
        self.move_to(origin)?;
        self.file.push(Statement::Flush)
    }

    pub fn element(&mut self, element: &View, value: Scalar, origin: &Origin) -> Checked<()> {
        self.move_to(origin)?;
        let view = self.prepare(element, Use::Read)?;
        self.file.push(Statement::Read { view, claim: false, expected: Expected::Values(value.bytes().to_vec()) })
    }

    pub fn export(&mut self, export: &Export, for_writing: bool, origin: &Origin) -> Checked<()> {
        let base = export.view().inspect_base();
        // An empty view may still lead foreign code to the rest, and one that repeats elements may be of any size.
        let is_plain = (1..=byte_count(&base.whole)).contains(&byte_count(export.view().layout()));
        let (Some(host), 1..) = (base.host, base.whole.size()) else { return Ok(()) };
        let read = if is_plain { Ok(export.view().clone()) } else { export.view().with_layout(base.whole.clone()) };
        let read = read.map_err(|error| error.to_string())?;
        self.move_to(origin)?;
        let view = self.prepare(&read, Use::Read)?;
        // SAFETY: the export keeps the base's memory valid, and the view is not empty.
        let bytes = unsafe { gather(if is_plain { export.origin().cast_const() } else { host }, read.layout()) }?;
        let is_short = read.size() <= MOST_LISTED_ELEMENTS;
        let expected = if is_short { Expected::Values(bytes) } else { Expected::Digest(digest(read.dtype(), bytes)) };
        if let Some(traced) = self.bases.get_mut(&base.address).filter(|_| for_writing) {
            // SAFETY: as above.
            traced.start_shadow(unsafe { std::slice::from_raw_parts(host, byte_count(&base.whole)) })?;
        }
        self.file.push(Statement::Read { view, claim: for_writing, expected })
    }

    pub fn instruction(&mut self, instruction: &Instruction<&View>, origin: &Origin) -> Checked<()> {
        let (out, action) = (instruction.out, instruction.action);
        let bases = instruction.map(|view| view.inspect_base());
        if bases.arrays().any(|base| base.failed) {
            return Ok(());
        }
        self.move_to(origin)?;
        self.set(origin.watch, origin.strict || bases.arrays().any(|base| base.exposed), out.runtime().eager_below())?;
        let operation = self.operation(instruction)?;
        let is_map = matches!(action, Action::Map(..));
        let is_new = match action {
            Action::Map(..) => bases.out.host.is_none() && !self.bases.contains_key(&bases.out.address),
            _ => !action.updates(),
        };
        if is_new && byte_count(out.layout()) == byte_count(&bases.out.whole) && is_dense(out.layout()) {
            self.declare(bases.out.address, out.layout(), Some(operation))?;
        } else {
            let view = self.prepare(out, if is_map { Use::Replaced } else { Use::Operand })?;
            self.file.push(Statement::Update(view, operation))?;
            self.bases.entry(bases.out.address).and_modify(|traced| traced.overwrite(out.layout()));
        }
        for (view, base) in instruction.arrays().zip(bases.arrays()) {
            self.queued.insert(base.address, view.name_probe());
        }
        Ok(())
    }

    fn operation(&mut self, instruction: &Instruction<&View>) -> Checked<Operation> {
        let (verb, mut inputs) = (Verb::of(&instruction.action), &instruction.inputs[..]);
        let mut operation = Operation { name: verb.name(), ..Operation::default() };
        match (instruction.action, inputs) {
            (Action::Map(op, signature), _) => operation.dtype = Some(Type(op.computes_in(&signature))),
            (Action::Fold { dtype, axes, .. }, _) => {
                operation.dtype = Some(Type(dtype));
                operation.axes = Some((0..instruction.out.ndim()).filter(|&axis| axes.contains(axis)).collect());
            }
            (Action::Random { call, .. }, [bytecode::Operand::Scalar(key), parameters @ ..]) => {
                (operation.draw, inputs) = (Some((bits(key.bytes()) as u64, call)), parameters);
            }
            _ => {}
        }
        let mut types = Vec::new();
        for input in inputs {
            let (operand, dtype) = match *input {
                bytecode::Operand::Array(view) => {
                    (Operand::Array(self.prepare(view, Use::Operand)?), Some(view.dtype()))
                }
                bytecode::Operand::Scalar(number) => {
                    (Operand::Scalar(Type(number.dtype()), bits(number.bytes())), None)
                }
            };
            operation.inputs.push(operand);
            types.push(dtype);
        }
        operation.dtype.take_if(|dtype| verb.implied_type(&types, instruction.out.dtype()) == Some(dtype.0));
        Ok(operation)
    }

    /// Records whatever a replay needs in order to have the view's values, and gives the view as the file knows it.
    fn prepare(&mut self, view: &View, usage: Use) -> Checked<format::View> {
        let (base, layout) = (view.inspect_base(), view.layout());
        let bytes = byte_count(&base.whole);
        // SAFETY: the view keeps the base's memory valid, and nothing else may write it during a call on the array.
        let memory = || base.host.map(|host| unsafe { std::slice::from_raw_parts(host, bytes) });
        let is_first = !self.bases.contains_key(&base.address);
        if is_first && self.unnamed.contains(&base.address) {
            return Err("an array was used again after it had lost its name".into());
        } else if is_first {
            self.declare(base.address, &base.whole, None)?;
        }
        let traced = self.bases.get_mut(&base.address).expect("it has been declared");
        let is_replaced = usage == Use::Replaced && byte_count(layout) == bytes;
        // Memory that is about to be replaced is no input, and may never have been written.
        let memory = if is_first && is_replaced && !base.exposed { None } else { memory() };
        match memory {
            None => traced.end_shadow(),
            Some(memory) if is_first => {
                if !is_replaced {
                    traced.record_input(memory, &mut self.file)?;
                }
                if base.exposed {
                    traced.start_shadow(memory)?;
                }
            }
            Some(memory) if base.exposed || usage == Use::Read => {
                traced.record_changes(memory, layout, &mut self.file)?
            }
            Some(memory) => {
                traced.record_changes(memory, &base.whole, &mut self.file)?;
                traced.end_shadow();
            }
        }
        Ok(traced.view(layout))
    }

    fn declare(&mut self, address: usize, layout: &Layout, operation: Option<Operation>) -> Checked<()> {
        // A base that is defined anew keeps its name, which frees the old value.
        let name = self.bases.get(&address).map_or_else(|| format!("a{}", self.declared), |older| older.name.clone());
        self.declared += 1;
        let strides = (*layout != Layout::dense(layout.dtype, &layout.shape)).then(|| layout.strides.clone());
        let array = Array { name: name.clone(), dtype: Type(layout.dtype), shape: layout.shape.clone(), strides };
        self.bases.insert(address, Traced::new(name, layout.clone()));
        self.file.push(Statement::New(array, operation))
    }

    fn move_to(&mut self, origin: &Origin) -> Checked<()> {
        // Past the limits on paths, the line alone is kept.
        let fits = origin.file.len() <= MOST_PATH_BYTES
            && (self.sources.contains(origin.file) || self.file.checker.has_room_for_source());
        let file = if fits { origin.file } else { "?" };
        if (file, origin.line) == (self.origin.file, self.origin.line) {
            return Ok(());
        }
        let named = (file != self.origin.file).then(|| file.to_owned());
        self.sources.insert(file);
        (self.origin.file, self.origin.line) = (file, origin.line);
        self.file.push(Statement::At(named, origin.line))
    }

    fn set(&mut self, watch: Flags, urgent: bool, eager_below: usize) -> Checked<()> {
        if self.eager_below.replace(eager_below) != Some(eager_below) {
            self.file.push(Statement::EagerBelow(eager_below))?;
        }
        if std::mem::replace(&mut self.origin.watch, watch) != watch {
            let bits = EXCEPTIONS.iter().enumerate().map(|(bit, &(_, flag))| u8::from((watch & flag).any()) << bit);
            self.file.push(Statement::Watch(bits.sum()))?;
        }
        if std::mem::replace(&mut self.origin.strict, urgent) != urgent {
            self.file.push(Statement::Urgent(urgent))?;
        }
        Ok(())
    }
}
