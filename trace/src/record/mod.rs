//! Writes a run to a file.

mod base;
mod file;
mod session;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ndfuse_core::bytecode::Instruction;
use ndfuse_core::{Export, FusionBreak, Observer, Origin, Scalar, View};

use crate::error::{Checked, printable};
use file::TraceFile;
pub use file::beside;
use session::Session;

/// An observer that records all that a replay needs. Its clones share a file, so that several runtimes make one program.
///
/// It holds no array. In a forked child it does nothing. If the file fails in mid-run, it says so on standard error and
/// stops, and the run goes on.
#[derive(Clone)]
pub struct Tracer(Arc<Shared>);

/// The locks are taken in the order: `session`, a runtime's, `freed`.
struct Shared {
    path: PathBuf,
    process: u32,
    stopped: AtomicBool,
    session: Mutex<Session>,
    /// The addresses of the bases that have gone since the last event.
    freed: Mutex<Vec<usize>>,
}

impl Tracer {
    /// Starts a file in the form that its name asks for, in place of an older bytecode file but of no other.
    /// Install it on runtimes that have no arrays yet.
    pub fn create(path: &Path) -> std::io::Result<Tracer> {
        let file = TraceFile::create(path)?;
        Ok(Tracer(Arc::new(Shared {
            path: file.path.clone(),
            process: std::process::id(),
            stopped: AtomicBool::new(false),
            session: Mutex::new(Session::new(file)),
            freed: Mutex::default(),
        })))
    }

    /// The path that was asked for, or one beside it if another process is tracing there.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Stops, and gives the run as far as it was recorded, and whether that is all of it.
    pub fn finish(&self) -> std::io::Result<(Vec<u8>, bool)> {
        let session = lock(&self.0.session);
        let is_whole = !self.0.stopped.swap(true, Relaxed);
        Ok((session.file.contents()?, is_whole))
    }

    fn is_active(&self) -> bool {
        !self.0.stopped.load(Relaxed) && std::process::id() == self.0.process
    }

    fn event(&self, record: impl FnOnce(&mut Session) -> Checked<()>) {
        if !self.is_active() {
            return;
        }
        let mut session = lock(&self.0.session);
        // Another thread may have stopped the trace meanwhile.
        if self.0.stopped.load(Relaxed) {
            return;
        }
        let freed = std::mem::take(&mut *lock(&self.0.freed));
        let recorded = session.free(freed).and_then(|()| record(&mut session)).and_then(|()| session.file.commit());
        if let Err(cause) = recorded {
            self.0.stopped.store(true, Relaxed);
            session.file.abandon();
            let path = printable(&self.0.path.to_string_lossy());
            _ = writeln!(std::io::stderr(), "ndfuse: the trace '{path}' is incomplete, and stops here: {cause}");
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Observer for Tracer {
    fn recorded(&self, instruction: &Instruction<&View>, origin: &Origin) {
        self.event(|session| session.instruction(instruction, origin));
    }

    fn launched(&self, _: &[Origin], _: FusionBreak) {}

    fn flushing(&self, origin: &Origin) {
        self.event(|session| session.flush(origin));
    }

    fn exported(&self, export: &Export, for_writing: bool, origin: &Origin) {
        self.event(|session| session.export(export, for_writing, origin));
    }

    fn lent_on_device(&self) {
        self.event(|_| Err("writes through a device pointer cannot be recorded".into()));
    }

    fn read(&self, element: &View, value: Scalar, origin: &Origin) {
        self.event(|session| session.element(element, value, origin));
    }

    fn freed(&self, address: usize) {
        if self.is_active() {
            lock(&self.0.freed).push(address);
        }
    }

    fn needs_cleared_memory(&self) -> bool {
        true
    }
}
