//! The file that a run is written to.
//!
//! Each event's statements are written at once, followed by an end that the next event overwrites. So the file is
//! complete however the process stops, and a forked child inherits nothing that it could write a second time.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::check::Checker;
use crate::error::{Checked, Position};
use crate::format::Statement;
use crate::program::{Form, check_replaceable};

/// Within one event, statements wait until they come to this many bytes.
const MOST_WAITING_BYTES: usize = 1 << 20;

pub(super) struct TraceFile {
    pub path: PathBuf,
    /// Whatever is written passes the loader's own checks.
    pub checker: Checker,
    file: File,
    form: Form,
    waiting: Vec<u8>,
    /// The length of the file without its end.
    written: u64,
}

/// The path with this process's id before its extension.
pub fn beside(path: &Path) -> PathBuf {
    let extension = path.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
    path.with_extension(format!("{}{extension}", std::process::id()))
}

impl TraceFile {
    /// If another process is tracing to `path`, this one writes [`beside`] it.
    pub fn create(path: &Path) -> io::Result<TraceFile> {
        let (form, mut path) = (Form::for_path(path), path.to_owned());
        let file = loop {
            if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
                return Err(io::Error::other("it is not a regular file"));
            }
            let file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
            if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
                break file;
            }
            path = beside(&path);
        };
        check_replaceable(&file)?;
        file.set_len(0)?;
        let mut trace = TraceFile { path, checker: Checker::unlimited(), file, form, waiting: Vec::new(), written: 0 };
        form.write_header(&mut trace.waiting);
        trace.commit().map_err(io::Error::other)?;
        Ok(trace)
    }

    pub fn push(&mut self, statement: Statement) -> Checked<()> {
        self.form.append(&statement, &self.checker.scope, &mut self.waiting);
        self.checker.check(statement, Position::Byte(0))?;
        if self.waiting.len() >= MOST_WAITING_BYTES { self.commit() } else { Ok(()) }
    }

    pub fn commit(&mut self) -> Checked<()> {
        let length = self.waiting.len() as u64;
        self.form.append(&Statement::End, &self.checker.scope, &mut self.waiting);
        let wrote = self.file.seek(SeekFrom::Start(self.written)).and_then(|_| self.file.write_all(&self.waiting));
        wrote.map_err(|error| error.to_string())?;
        self.written += length;
        self.waiting.clear();
        Ok(())
    }

    /// All that has been committed, with an end.
    pub fn contents(&self) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (&self.file, Vec::new());
        bytes.try_reserve_exact(self.written as usize + 16)?;
        file.rewind()?;
        file.take(self.written).read_to_end(&mut bytes)?;
        self.form.append(&Statement::End, &self.checker.scope, &mut bytes);
        Ok(bytes)
    }

    /// Takes the end away, so that the file cannot pass for the whole run.
    pub fn abandon(&self) {
        _ = self.file.set_len(self.written);
    }
}
