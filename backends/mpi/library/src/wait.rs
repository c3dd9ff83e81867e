//! Waiting without holding a core. MPI's own waits spin, which starves the other ranks and threads of a busy machine.

use std::time::{Duration, Instant};

use ndfuse_core::Result;

use crate::Mpi;
use crate::abi::{Handle, Status};
use crate::functions::call;

const SPIN_FOR: Duration = Duration::from_micros(20);
const YIELD_FOR: Duration = Duration::from_millis(1);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// MPI moves data only while it is polled. Polls that take this long are doing so.
const BUSY_POLLS: Duration = Duration::from_micros(30);
const POLLS_AT_A_TIME: usize = 4;

/// Calls `ready` until it gives a value: at first without pause, and then between sleeps of a sixteenth of the wait.
pub fn poll<T>(mut ready: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        let before = Instant::now();
        for _ in 0..POLLS_AT_A_TIME {
            if let Some(value) = ready()? {
                return Ok(value);
            }
        }
        let waited = before - start;
        if waited > YIELD_FOR && before.elapsed() < BUSY_POLLS {
            std::thread::sleep(LONGEST_SLEEP.min(waited / 16));
        } else if waited > SPIN_FOR {
            std::thread::yield_now();
        }
    }
}

impl Mpi {
    /// The request's status if it has ended. After that, or an error, it is not tested again.
    pub(crate) fn test(&self, request: &mut Handle) -> Result<Option<Status>> {
        let (mut done, mut status) = (0, Status::default());
        // SAFETY: the request is live, and so are the outputs.
        unsafe { call!(self, MPI_Test(request, &mut done, &mut status))? };
        Ok((done != 0).then_some(status))
    }

    /// Waits for the request that `start` makes.
    pub(crate) fn complete(&self, start: impl FnOnce(&mut Handle) -> Result<()>) -> Result<Status> {
        let mut request = Handle::default();
        start(&mut request)?;
        poll(|| self.test(&mut request))
    }
}
