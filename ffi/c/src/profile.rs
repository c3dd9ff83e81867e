//! Where the time goes.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ndfuse_profile::{Cause, Format, Report, Session};

use crate::boundary::{Call, call};
use crate::failure::{Failure, Result, Status};
use crate::pointers::{Out, Text};

/// The process's profile, and the report of the last one.
struct Profiles {
    running: Option<Session>,
    latest: Option<Report>,
}

fn profiles() -> MutexGuard<'static, Profiles> {
    static PROFILES: Mutex<Profiles> = Mutex::new(Profiles { running: None, latest: None });
    PROFILES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Profiles {
    fn latest(&self) -> Result<&Report> {
        self.latest.as_ref().ok_or_else(|| Failure::value("no profile has been stopped yet"))
    }
}

fn flush_all(call: &Call) -> Result {
    let _blame = Cause::Profile.blame();
    let outcomes: Vec<_> =
        ndfuse::runtime::opened().into_iter().map(|runtime| runtime.recorder(call).flush()).collect();
    Ok(outcomes.into_iter().collect::<ndfuse_core::Result<()>>()?)
}

#[unsafe(no_mangle)]
extern "C" fn ndf_profile_start() -> Status {
    call("ndf_profile_start", |call| {
        let mut profiles = profiles();
        if profiles.running.is_some() {
            return Err(Failure::value("a profile is already running"));
        }
        flush_all(call)?;
        profiles.running = Some(Session::start());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_profile_stop() -> Status {
    call("ndf_profile_stop", |call| {
        let mut profiles = profiles();
        let session = profiles.running.take().ok_or_else(|| Failure::value("no profile is running"))?;
        let flushed = flush_all(call);
        profiles.latest = Some(session.stop());
        flushed
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ndf_profile_text(format: i32, text: *mut u8, capacity: usize, length: Out<usize>) -> Status {
    call("ndf_profile_text", |_| {
        let format = match format {
            1 => Format::Table,
            2 => Format::Json,
            3 => Format::ChromeTrace,
            4 => Format::Html,
            _ => return Err(Failure::value(format!("{format} is no ndf_profile_format"))),
        };
        if text.is_null() && capacity > 0 {
            return Err(Failure::value("`text` is NULL"));
        }
        length.store("length", || {
            let report = profiles().latest()?.render(format);
            if let Some(room) = capacity.checked_sub(1) {
                let fitting = report.len().min(room);
                // SAFETY: the caller answers for `capacity` bytes at `text`, and these are no more.
                unsafe {
                    text.copy_from_nonoverlapping(report.as_ptr(), fitting);
                    text.add(fitting).write(0);
                }
            }
            Ok(report.len())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ndf_profile_save(path: Text) -> Status {
    call("ndf_profile_save", |_| {
        let path = path.get().ok_or_else(|| Failure::value("`path` is NULL"))?;
        profiles().latest()?.save(&*path).map_err(|error| Failure::value(format!("cannot write {path:?}: {error}")))
    })
}
