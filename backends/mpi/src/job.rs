//! Starting the ranks, serving rank 0, and ending together.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use ndfuse_core::backend::Backend;
use ndfuse_core::{Error, Result, panic_text};
use ndfuse_mpi_library::{Comm, Mpi};
use serde::{Deserialize, Serialize};

use crate::command::{Command, Message, PROTOCOL};
use crate::device::Ranks;
use crate::local::Local;
use crate::rank::{Answer, Link, Payload, Rank};
use crate::room;

/// The ranks first gather this many bytes from each: a version as text, padded with zeros. That must never change,
/// since it is how any two releases find that they differ.
const GREETING_BYTES: usize = 128;
/// How long the end of the program waits for another of its threads to finish a command.
const PATIENCE: Duration = Duration::from_secs(5);

/// Rank 0's state, until the servers have been stopped.
pub(crate) type Client = Arc<Mutex<Option<Rank>>>;

static CLIENT: OnceLock<Client> = OnceLock::new();

/// The ranks of this job, which have one version.
pub struct Job {
    comm: Comm,
}

/// What one rank brings to the job.
pub struct Member {
    /// The string of the whole device, such as `mpi:cpu`.
    pub name: String,
    pub device: Result<&'static dyn Backend>,
    pub host: Box<dyn Backend>,
    /// Arrays from this many elements are split. Rank 0's value counts.
    pub split_from: usize,
}

#[derive(Serialize, Deserialize)]
struct Introduction {
    name: String,
    failure: Option<String>,
    split_from: usize,
    /// The most that this rank could hold, in bytes.
    capacity: usize,
}

impl Job {
    /// Starts MPI. Every rank must call this, once.
    pub fn join() -> Result<Job> {
        static JOINED: AtomicBool = AtomicBool::new(false);
        let mpi = Mpi::start()?;
        if JOINED.load(Relaxed) {
            return Err(Error::Device("the ranks already serve another device, and a job can have only one".into()));
        }
        let job = Job { comm: mpi.world()? };
        JOINED.store(job.comm.size() > 1, Relaxed);
        let mut greeting = format!("ndfuse {} (protocol {PROTOCOL})", env!("CARGO_PKG_VERSION")).into_bytes();
        greeting.resize(GREETING_BYTES, 0);
        let all = job.comm.allgather(&greeting)?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end_matches('\0').escape_debug().to_string();
        if let Some((rank, other)) = all.chunks(GREETING_BYTES).enumerate().find(|(_, other)| *other != greeting) {
            let (me, mine, other) = (job.comm.rank(), text(&greeting), text(other));
            abort(
                &job.comm,
                &format!("the ranks have different versions: rank {me} has {mine}, and rank {rank} has {other}"),
            );
        }
        Ok(job)
    }

    /// This rank's place among those on its machine, and their number.
    pub fn on_machine(&self) -> (usize, usize) {
        (self.comm.node_rank(), self.comm.node_size())
    }

    /// Gives rank 0 the device. The other ranks serve it, and exit when it does.
    pub fn start(self, member: Member) -> Result<Ranks> {
        let Member { name, device, host, split_from } = member;
        let is_on_host = device.as_ref().is_ok_and(|device| device.memory().is_none());
        let capacity = if is_on_host { room::total() / self.comm.node_size() } else { usize::MAX };
        let failure = device.as_ref().err().map(Error::to_string);
        let mut link = Link::new(self.comm.clone());
        let all = link.gather(&Introduction { name: name.clone(), failure, split_from, capacity })?;
        if self.comm.size() > 1 {
            if let Err(error) = &device {
                abort(&self.comm, &format!("'{name}' does not start: {error}"));
            } else if name != all[0].name {
                abort(&self.comm, &format!("this rank was given the device '{name}', and rank 0 '{}'", all[0].name));
            } else if all.iter().any(|other| other.failure.is_some() || other.name != name) {
                // The rank at fault says why, and never joins this.
                self.comm.barrier()?;
            }
        }
        let (device, split_from) = (device?, all[0].split_from);
        let rank = Rank::new(link, Local::new(device, host), split_from);
        if self.comm.rank() > 0 {
            serve(rank);
        }
        let client = Arc::new(Mutex::new(Some(rank)));
        if CLIENT.set(client.clone()).is_ok() {
            if self.comm.size() > 1 {
                self.comm.mpi().before_finalizing(stop_servers)?;
            }
            ndfuse_os::process::at_exit(finish);
        }
        let capacity = all.iter().map(|other| other.capacity).min().unwrap_or(0).saturating_mul(all.len());
        Ok(Ranks::new(name, self.comm, device, client, split_from, capacity))
    }
}

/// Ends the whole job. The message does not go through the log, which may hold it back.
fn abort(comm: &Comm, message: &str) -> ! {
    _ = std::io::stderr().write_all(format!("ndfuse: rank {} ends the job: {message}\n", comm.rank()).as_bytes());
    comm.mpi().abort(1)
}

/// A failure that the other ranks do not know of would leave them waiting, so it ends the job.
pub(crate) fn perform(rank: &mut Rank, message: &Message, payload: Payload<'_>) -> Result<Answer> {
    let outcome = catch_unwind(AssertUnwindSafe(|| rank.perform(message, payload)));
    let outcome =
        outcome.unwrap_or_else(|panic| Err(Error::Device(format!("internal error: {}", panic_text(&*panic)))));
    match outcome {
        Err(error) if !rank.link.has_agreed_to_fail && rank.link.comm.size() > 1 => {
            abort(&rank.link.comm, &error.to_string())
        }
        outcome => outcome,
    }
}

fn serve(mut rank: Rank) -> ! {
    loop {
        match rank.link.hear() {
            Ok(Message { command: Command::Stop, .. }) => break,
            // Rank 0 reports the errors that all have.
            Ok(message) => _ = perform(&mut rank, &message, Payload::None),
            Err(error) => abort(&rank.link.comm, &error.to_string()),
        }
    }
    std::process::exit(i32::from(rank.link.comm.mpi().finalize_for_its_starter().is_err()))
}

/// Whether the servers have been told to stop, now or before.
fn try_to_stop_servers() -> bool {
    let (Some(client), start) = (CLIENT.get(), Instant::now()) else { return true };
    while start.elapsed() < PATIENCE {
        if let Ok(mut client) = client.try_lock() {
            let stop = Message { freed: Vec::new(), placed: Vec::new(), command: Command::Stop };
            // Its memory stays, since the device's driver may have shut down.
            return client.take().is_none_or(|rank| std::mem::ManuallyDrop::new(rank).link.announce(&stop).is_ok());
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    false
}

extern "C" fn stop_servers() {
    try_to_stop_servers();
}

/// The launcher passes on rank 0's status. It also ends the job if MPI is left unfinalised.
extern "C" fn finish() {
    if let Some(mpi) = Mpi::started().filter(|mpi| mpi.is_running() && try_to_stop_servers()) {
        _ = mpi.finalize();
    }
}
