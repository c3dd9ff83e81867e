//! Turns statements into steps that are safe to run, or refuses them.

mod indexing;
mod instruction;
mod scope;

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, PoisonError};

use ndfuse_core::bytecode::Instruction;
use ndfuse_core::{Flags, Layout, Origin};
pub(crate) use scope::{Scope, is_dense, is_name};

use crate::error::{Checked, Position, printable};
use crate::format::{EXCEPTIONS, Expected, MOST_VALUE_BYTES, Statement};
use crate::values::byte_count;

const MOST_SOURCES: usize = 4096;
pub(crate) const MOST_PATH_BYTES: usize = 4096;

/// What a file may ask of the machine.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The bytes of the file, of the arrays that have names at one time, and of any view with its repeats.
    pub memory: u64,
    /// Roughly, the additions that the whole program costs.
    pub work: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { memory: 4 << 30, work: 1_000_000_000_000 }
    }
}

/// Elements that lie inside an array.
#[derive(Clone, Debug)]
pub struct Place {
    pub(crate) array: u64,
    pub(crate) layout: Layout,
}

impl Place {
    /// The number of the array, among all that the program declares.
    pub fn array(&self) -> u64 {
        self.array
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }
}

/// A statement that has been checked.
#[derive(Clone, Debug)]
pub struct Step {
    pub(crate) task: Task,
    pub(crate) origin: Origin,
    pub(crate) position: Position,
}

#[derive(Clone, Debug)]
pub(crate) enum Task {
    Nothing,
    /// `frees` is the array that had the name before.
    Zeros {
        out: Place,
        frees: Option<u64>,
    },
    Run {
        instruction: Box<Instruction<Place>>,
        fresh: bool,
        frees: Option<u64>,
    },
    Write(Place, Vec<u8>),
    Read {
        place: Place,
        name: String,
        claim: bool,
        expected: Expected,
    },
    Free(u64),
    Flush,
    EagerBelow(usize),
}

impl Step {
    pub fn instruction(&self) -> Option<&Instruction<Place>> {
        if let Task::Run { instruction, .. } = &self.task { Some(instruction) } else { None }
    }

    /// The elements that the program reads here.
    pub fn read(&self) -> Option<&Place> {
        if let Task::Read { place, .. } = &self.task { Some(place) } else { None }
    }

    pub fn is_flush(&self) -> bool {
        matches!(self.task, Task::Flush)
    }

    /// The line of the program that was traced, or else of the file itself. Its path is safe to print.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    pub fn position(&self) -> Position {
        self.position
    }
}

pub(crate) struct Checker {
    pub scope: Scope,
    work: u128,
    most_work: u128,
    origin: Origin,
    /// The files that `at` has named.
    sources: HashSet<&'static str>,
}

impl Checker {
    /// `name` is the file's own, for the steps that come before any `at`.
    pub fn new(name: &str, limits: Limits) -> Checker {
        let origin = Origin { file: intern(name), line: 0, watch: Flags::NONE, strict: false };
        let (scope, most_work) = (Scope::new(limits.memory), limits.work.into());
        Checker { scope, work: 0, most_work, origin, sources: HashSet::new() }
    }

    /// For a file that is being written from a run.
    pub fn unlimited() -> Checker {
        Checker { most_work: u128::MAX, ..Checker::new("", Limits { memory: u64::MAX, work: 0 }) }
    }

    pub fn check(&mut self, statement: Statement, position: Position) -> Checked<Step> {
        if let (true, Position::Text { line, .. }) = (self.sources.is_empty(), position) {
            self.origin.line = line.try_into().unwrap_or(u32::MAX);
        }
        let task = self.task(statement)?;
        self.work = self.work.saturating_add(match &task {
            Task::Run { instruction, .. } => instruction::work(instruction),
            Task::Zeros { out: place, .. } | Task::Write(place, _) | Task::Read { place, .. } => {
                place.layout.size() as u128
            }
            _ => 0,
        });
        if self.work > self.most_work {
            let (work, most) = (self.work as f64, self.most_work as f64);
            return Err(format!(
                "the work comes to {work:.3e} additions here, past the limit of {most:e} (--max-work)"
            ));
        }
        Ok(Step { task, origin: self.origin, position })
    }

    fn task(&mut self, statement: Statement) -> Checked<Task> {
        let scope = &mut self.scope;
        Ok(match statement {
            Statement::End => Task::Nothing,
            Statement::New(array, operation) => {
                let out = scope.next_array(&array)?;
                let instruction = operation.map(|operation| instruction::check(&operation, &out, true, scope));
                let (instruction, frees) = (instruction.transpose()?, scope.declare(array.name, out.clone())?);
                match instruction {
                    Some(instruction) => Task::Run { instruction, fresh: true, frees },
                    None => Task::Zeros { out, frees },
                }
            }
            Statement::Update(view, operation) => {
                let instruction = instruction::check(&operation, &scope.writable(&view)?, false, scope)?;
                Task::Run { instruction, fresh: false, frees: None }
            }
            Statement::Write(view, bytes) => {
                let place = scope.writable(&view)?;
                check_values(&place.layout, &bytes)?;
                Task::Write(place, bytes)
            }
            Statement::Read { view, claim, expected } => {
                let place = scope.place(&view)?;
                if let Expected::Values(bytes) = &expected {
                    check_values(&place.layout, bytes)?;
                }
                Task::Read { place, name: view.array, claim, expected }
            }
            Statement::Free(name) => Task::Free(scope.free(&name)?),
            Statement::Flush => Task::Flush,
            Statement::At(file, line) => self.move_to(file, line).map(|()| Task::Nothing)?,
            Statement::Watch(bits) if bits >> EXCEPTIONS.len() != 0 => return Err("unknown exceptions".into()),
            Statement::Watch(bits) => {
                let watched = EXCEPTIONS.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 != 0);
                self.origin.watch = watched.fold(Flags::NONE, |all, (_, &(_, flag))| all | flag);
                Task::Nothing
            }
            Statement::Urgent(urgent) => {
                self.origin.strict = urgent;
                Task::Nothing
            }
            Statement::EagerBelow(elements) => Task::EagerBelow(elements),
        })
    }

    fn move_to(&mut self, file: Option<String>, line: u32) -> Checked<()> {
        match file {
            Some(file) if file.len() > MOST_PATH_BYTES => {
                return Err(format!("a path may have at most {MOST_PATH_BYTES} bytes"));
            }
            Some(file) => self.origin.file = intern(&file),
            None => {}
        }
        self.origin.line = line;
        self.sources.insert(self.origin.file);
        if self.sources.len() > MOST_SOURCES {
            return Err(format!("a file may name at most {MOST_SOURCES} source files"));
        }
        Ok(())
    }

    /// Whether `at` may name one more file.
    pub fn has_room_for_source(&self) -> bool {
        self.sources.len() + 1 < MOST_SOURCES
    }
}

fn check_values(layout: &Layout, bytes: &[u8]) -> Checked<()> {
    if bytes.len() > MOST_VALUE_BYTES {
        return Err("a statement may hold at most 1 MiB of values".into());
    }
    if bytes.len() != byte_count(layout) {
        let given = bytes.len() as f64 / layout.dtype.size() as f64;
        return Err(format!("the view has {} elements, and {given} values are given", layout.size()));
    }
    Ok(())
}

/// The path, made safe to print, for the life of the process as an origin needs.
fn intern(path: &str) -> &'static str {
    static PATHS: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let (path, mut paths) = (printable(path), PATHS.lock().unwrap_or_else(PoisonError::into_inner));
    let kept = paths.get(path.as_str()).copied().unwrap_or_else(|| path.leak());
    paths.insert(kept);
    kept
}
