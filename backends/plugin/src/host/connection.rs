//! The one way into a plugin's device: a call at a time, with failures turned into errors.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ndfuse_core::{Error, Result};

use crate::abi::{self, Handle, Reply, Status};

pub struct Connection {
    /// The device string.
    pub name: String,
    pub device: abi::Device,
    /// The runtime's lock does not cover `supports`, nor the freeing of arrays.
    turn: Mutex<()>,
    /// The first failure of a call that has nobody to report to.
    broken: OnceLock<Error>,
}

// SAFETY: the header lets calls come from any thread, and `turn` keeps them apart.
unsafe impl Send for Connection {}
// SAFETY: as for `Send`.
unsafe impl Sync for Connection {}

impl Connection {
    pub fn new(name: &str, device: abi::Device) -> Connection {
        Connection { name: name.into(), device, turn: Mutex::default(), broken: OnceLock::new() }
    }

    /// Has `work` call the device's function of this name, with the state and a reply.
    pub fn call<F>(
        &self,
        name: &str,
        function: Option<F>,
        work: impl FnOnce(F, Handle, &mut Reply) -> Status,
    ) -> Result<Reply> {
        let function = function.ok_or_else(|| Error::Device(format!("plugin '{}' has no {name}", self.name)))?;
        let (_turn, mut reply) = (self.turn.lock().unwrap_or_else(PoisonError::into_inner), Reply::new());
        let status = work(function, self.device.state, &mut reply);
        reply.checked(status, |cause| format!("plugin '{}' failed in {name}: {cause}", self.name))
    }

    /// Makes all later work fail with this error.
    pub fn break_down(&self, error: Error) {
        _ = self.broken.set(error);
    }

    pub fn check_sound(&self) -> Result<()> {
        self.broken.get().cloned().map_or(Ok(()), Err)
    }
}

/// Memory or a program of the plugin's, which is given back when dropped.
pub struct Lent {
    pub handle: Handle,
    pub connection: Arc<Connection>,
    /// The function that takes it back, with its name.
    pub dispose: (&'static str, Option<abi::Dispose>),
}

// SAFETY: the handle is only ever passed to the plugin, through the connection.
unsafe impl Send for Lent {}
// SAFETY: as for `Send`.
unsafe impl Sync for Lent {}

impl Drop for Lent {
    fn drop(&mut self) {
        let (name, function) = self.dispose;
        // SAFETY: the plugin gave this handle, and it is given back once.
        let outcome = self.connection.call(name, function, |f, state, reply| unsafe { f(state, self.handle, reply) });
        if let Err(error) = outcome {
            self.connection.break_down(error);
        }
    }
}
