//! A file that has been checked from end to end.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use crate::check::{Checker, Limits, Scope, Step};
use crate::error::{LoadError, Position};
use crate::format::Statement;
use crate::{binary, text};

/// The header must lie in the first this many bytes, so that an endless stream of something else is refused at once.
const HEAD_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Binary,
    Text,
}

impl Form {
    /// The form in which to write a file of this name: text for `.ndt` and `.txt`, and otherwise binary.
    pub fn for_path(path: &Path) -> Form {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if extension == "ndt" || extension == "txt" { Form::Text } else { Form::Binary }
    }

    pub(crate) fn write_header(self, out: &mut Vec<u8>) {
        match self {
            Form::Binary => binary::write_header(out),
            Form::Text => text::write_header(out),
        }
    }

    pub(crate) fn append(self, statement: &Statement, scope: &Scope, out: &mut Vec<u8>) {
        match self {
            Form::Binary => binary::append(statement, out),
            Form::Text => text::append(statement, scope, out),
        }
    }
}

/// It keeps only the file's contents, and decodes and checks them again for each use. So its memory is the file's size.
pub struct Program {
    name: String,
    contents: Contents,
    limits: Limits,
}

enum Contents {
    Binary(Vec<u8>),
    Text(String),
}

impl Contents {
    fn new(bytes: Vec<u8>) -> Contents {
        if binary::is_binary(&bytes) {
            return Contents::Binary(bytes);
        }
        // This obeys a byte order mark, and replaces what is not valid.
        Contents::Text(match encoding_rs::UTF_8.decode(&bytes).0 {
            Cow::Borrowed(text) if text.len() == bytes.len() => String::from_utf8(bytes).expect("it is unchanged"),
            text => text.into_owned(),
        })
    }

    fn reader(&self) -> Result<Reader<'_>, LoadError> {
        match self {
            Contents::Binary(bytes) => binary::Reader::new(bytes).map(Reader::Binary),
            Contents::Text(text) => text::Reader::new(text).map(Reader::Text),
        }
    }
}

/// Fails unless a file, read from its start, is empty or is bytecode. Anything else is not ndfuse's to replace.
pub fn check_replaceable(file: &File) -> std::io::Result<()> {
    let mut head = Vec::new();
    file.take(HEAD_BYTES).read_to_end(&mut head)?;
    if head.is_empty() || Contents::new(head).reader().is_ok() {
        return Ok(());
    }
    let cause = "it exists and is not a bytecode file, so it is not replaced; remove it or name another";
    Err(std::io::Error::new(std::io::ErrorKind::AlreadyExists, cause))
}

enum Reader<'a> {
    Binary(binary::Reader<'a>),
    Text(text::Reader<'a>),
}

/// A pass over the statements.
struct Walk<'a> {
    /// `None` after the end.
    reader: Option<Reader<'a>>,
    checker: Checker,
}

impl Walk<'_> {
    /// `see` is shown the statement, before it is checked.
    fn next(&mut self, see: impl FnOnce(&Statement, &Scope)) -> Result<Option<Step>, LoadError> {
        let (statement, position) = match &mut self.reader {
            Some(Reader::Binary(reader)) => reader.statement()?,
            Some(Reader::Text(reader)) => reader.statement(&self.checker.scope)?,
            None => return Ok(None),
        };
        see(&statement, &self.checker.scope);
        if matches!(statement, Statement::End) {
            self.reader = None;
        }
        self.checker.check(statement, position).map(Some).map_err(|message| LoadError::at(position, message))
    }

    fn next_again(&mut self, see: impl FnOnce(&Statement, &Scope)) -> Option<Step> {
        self.next(see).expect("the program has been checked")
    }
}

impl Program {
    /// Reads and checks a file in either form.
    pub fn load(path: &Path, limits: Limits) -> Result<Program, LoadError> {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        if (&file).take(HEAD_BYTES).read_to_end(&mut bytes)? as u64 == HEAD_BYTES {
            Contents::new(bytes.clone()).reader()?;
        }
        let stated = file.metadata()?.len();
        if stated <= limits.memory {
            bytes.try_reserve_exact(stated as usize).map_err(std::io::Error::from)?;
            file.take(limits.memory).read_to_end(&mut bytes)?;
        }
        if stated.max(bytes.len() as u64) > limits.memory {
            let message = format!("the file is larger than the limit of {} bytes (--max-memory)", limits.memory);
            return Err(LoadError::at(Position::Byte(limits.memory as usize), message));
        }
        Program::from_bytes(&path.to_string_lossy(), bytes, limits)
    }

    /// Checks the contents of a file in either form. Steps with no source line cite its `name`.
    pub fn from_bytes(name: &str, bytes: Vec<u8>, limits: Limits) -> Result<Program, LoadError> {
        let program = Program { name: name.into(), contents: Contents::new(bytes), limits };
        let mut walk = Walk { reader: Some(program.contents.reader()?), checker: Checker::new(name, limits) };
        while walk.next(|_, _| {})?.is_some() {}
        Ok(program)
    }

    fn walk(&self) -> Walk<'_> {
        Walk { reader: self.contents.reader().ok(), checker: Checker::new(&self.name, self.limits) }
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> {
        let mut walk = self.walk();
        std::iter::from_fn(move || walk.next_again(|_, _| {}))
    }

    /// The statement of the step with this index, as text.
    pub fn quote(&self, index: usize) -> String {
        let (mut walk, mut line) = (self.walk(), Vec::new());
        (0..index).for_each(|_| drop(walk.next_again(|_, _| {})));
        walk.next_again(|statement, scope| text::append(statement, scope, &mut line));
        String::from_utf8_lossy(&line).trim_end().into()
    }

    pub fn write(&self, form: Form, out: &mut dyn Write) -> std::io::Result<()> {
        let (mut walk, mut bytes) = (self.walk(), Vec::new());
        form.write_header(&mut bytes);
        while walk.next_again(|statement, scope| form.append(statement, scope, &mut bytes)).is_some() {
            if bytes.len() as u64 >= HEAD_BYTES {
                out.write_all(&std::mem::take(&mut bytes))?;
            }
        }
        out.write_all(&bytes).and_then(|()| out.flush())
    }
}
