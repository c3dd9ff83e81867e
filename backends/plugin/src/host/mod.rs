//! ndfuse's side: finding plugins, and a [`Backend`] that calls one.

mod calls;
mod connection;
mod library;
mod search;
mod unplanned;

use std::ffi::{CStr, CString};
use std::path::Path;
use std::sync::Arc;

use ndfuse_core::backend::Backend;
use ndfuse_core::{Error, Result, Runtime};

use crate::abi::{self, Reply};
use connection::Connection;
pub use search::{file_name, installed};
use unplanned::Unplanned;

/// An open device of a plugin.
pub struct Plugin {
    connection: Arc<Connection>,
    description: String,
}

impl Plugin {
    /// Loads a library for good, and opens its device under the device string `name`.
    ///
    /// # Safety
    /// The library's code is run, and must keep to `ndfuse_plugin.h`.
    pub unsafe fn load(path: &Path, name: &str, options: &str) -> Result<Plugin> {
        // SAFETY: the caller vouches for the library.
        let opened = unsafe { library::entry(path).and_then(|table| Plugin::open(table, name, options)) };
        opened.map_err(|error| match error {
            Error::Memory(cause) | Error::Device(cause) => Error::Device(format!("{} {cause}", path.display())),
            other => other,
        })
    }

    /// Opens the device of what an entry symbol returned. An error completes a sentence about the library.
    ///
    /// # Safety
    /// The table is null, or keeps to `ndfuse_plugin.h` in all that cannot be checked.
    pub unsafe fn open(table: *const abi::Plugin, name: &str, options: &str) -> Result<Plugin> {
        if table.is_null() {
            return refuse(format!("returns NULL from {}", library::symbol(abi::VERSION)));
        }
        // SAFETY: the caller vouches for the table.
        let plugin = unsafe { abi::read_table(table) };
        let open = match plugin {
            _ if plugin.struct_size < size_of::<abi::Plugin>() => {
                return refuse(format!("has an ndfp_plugin whose struct_size, {}, is too small", plugin.struct_size));
            }
            _ if plugin.version != abi::VERSION => return refuse(library::wrong_version(plugin.version)),
            abi::Plugin { revision: 0, .. } => return refuse("states no revision in its ndfp_plugin".into()),
            abi::Plugin { open: None, .. } => return refuse("has NULL for open".into()),
            abi::Plugin { open: Some(open), .. } => open,
        };
        let Ok(options) = CString::new(options) else { return refuse("cannot take options with a zero byte".into()) };
        let request =
            abi::Request { struct_size: size_of::<abi::Request>(), options: options.as_ptr(), revision: abi::REVISION };
        let (mut device, mut reply) = (std::ptr::null(), Reply::new());
        // SAFETY: the arguments are as the header says.
        let status = unsafe { open(&request, &mut device, &mut reply) };
        reply.checked(status, |cause| format!("failed in open: {cause}"))?;
        if device.is_null() {
            return refuse("gave no device from open".into());
        }
        // SAFETY: the caller vouches for what `open` gives.
        let device = unsafe { abi::read_table(device) };
        check_functions(&device)?;
        // SAFETY: a description is a C string.
        let described = (!device.description.is_null()).then(|| unsafe { CStr::from_ptr(device.description) });
        let description = described.map_or("a plugin".into(), |text| text.to_string_lossy().into_owned());
        Ok(Plugin { connection: Arc::new(Connection::new(name, device)), description })
    }

    /// What the plugin calls its device.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// A runtime on this device. `host` runs the rest, and must have a compiler.
    pub fn into_runtime(self, host: impl Backend + 'static) -> &'static Runtime {
        let host: Box<dyn Backend> =
            if self.compiler().is_some() { Box::new(host) } else { Box::new(Unplanned::new(host)) };
        Runtime::with_host(Box::new(self), host)
    }
}

fn refuse<T>(problem: String) -> Result<T> {
    Err(Error::Device(problem))
}

fn check_functions(device: &abi::Device) -> Result<()> {
    macro_rules! given {
        ($($function:ident),*) => { &[$((stringify!($function), device.$function.is_some())),*] };
    }
    let lacks = |missing: &str| match device.struct_size {
        size if size < size_of::<abi::Device>() => refuse(format!("lacks {missing} within its struct_size of {size}")),
        _ => refuse(format!("has NULL for {missing}")),
    };
    if device.supports.is_none() {
        return lacks("supports");
    }
    if device.execute.is_none() && device.launch.is_none() {
        return lacks("both execute and launch");
    }
    let together: [&[(&str, bool)]; 2] = [given!(compile, release), given!(alloc, free, write, read, sync)];
    for functions in together {
        let [present, absent] = [true, false].map(|wanted| functions.iter().find(|(_, given)| *given == wanted));
        if let (Some((present, _)), Some((absent, _))) = (present, absent) {
            return lacks(&format!("{absent}, which goes with {present}"));
        }
    }
    Ok(())
}
