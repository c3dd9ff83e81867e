//! Recording a run to the file that the setting `trace` names.

mod owner;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ndfuse_core::{Error, Result, Runtime, log};
use ndfuse_trace::{Tracer, beside, printable};
#[doc(hidden)]
pub use owner::claim;

/// All devices share it, so that a run is one program.
static TRACER: Mutex<Option<Tracer>> = Mutex::new(None);

/// Called once for each runtime, before it has any array.
pub(super) fn attach(runtime: &'static Runtime, path: Option<&Path>) -> Result<()> {
    #[cfg(feature = "command")]
    if crate::command::IS_RUNNING.load(std::sync::atomic::Ordering::Relaxed) {
        return Ok(());
    }
    let mut tracer = TRACER.lock().unwrap_or_else(PoisonError::into_inner);
    if let (None, Some(path)) = (&*tracer, path) {
        *tracer = Some(start(path)?);
    }
    let installed = tracer.clone().map_or(Ok(()), |tracer| runtime.observe(Box::new(tracer)));
    installed.map_err(|_| Error::Setting("NDFUSE_TRACE: the device has another observer".into()))
}

/// Records from now on: to the file of the setting `trace`, or else to `spare`. No array may exist yet.
pub fn ensure(spare: &Path) -> Result<Tracer> {
    let opened = super::opened();
    let mut tracer = TRACER.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(tracer) = &*tracer {
        return Ok(tracer.clone());
    }
    let named: Option<PathBuf> = super::settings::one("trace")?;
    let started = tracer.insert(start(named.as_deref().unwrap_or(spare))?).clone();
    drop(tracer);
    opened.into_iter().try_for_each(|runtime| attach(runtime, None)).map(|()| started)
}

fn start(path: &Path) -> Result<Tracer> {
    let shown = |path: &Path| printable(&path.to_string_lossy());
    let is_inherited = owner::is_an_ancestor(path);
    let own = if is_inherited { beside(path) } else { path.to_owned() };
    let refuse = |error| Error::Setting(format!("NDFUSE_TRACE: cannot write '{}': {error}", shown(&own)));
    let tracer = Tracer::create(&own).map_err(refuse)?;
    if tracer.path() != path {
        let (wanted, used) = (shown(path), shown(tracer.path()));
        let other = if is_inherited { "the process that started this one" } else { "another process" };
        log!(WARN, "{other} is tracing to '{wanted}', so this one uses '{used}'");
    }
    Ok(tracer)
}
