//! Makes a shared library into an ndfuse device.
//!
//! Implement [`Backend`], and perhaps [`Compiler`] and [`DeviceMemory`], in a `cdylib` crate called
//! `ndfuse-plugin-NAME`, and [`export!`] it. With its folder in `NDFUSE_PLUGIN_PATH` it is the device `NAME`.
//!
//! This crate is all that a plugin depends on. The library speaks the C interface of `include/ndfuse_plugin.h`, so it
//! need not be built with the compiler or the release of the ndfuse that loads it. The enums here gain variants: end
//! each `match` on one with a wildcard, and have [`Backend::supports`] list what it accepts.

#![deny(missing_docs)]

#[doc(hidden)]
pub mod abi;
#[doc(hidden)]
pub mod guest;
#[doc(hidden)]
pub mod host;
mod numbers;
#[cfg(test)]
mod tests;

#[doc(hidden)]
pub use ndfuse_core::backend::Abilities;
pub use ndfuse_core::backend::{Arg, Backend, Buffer, Compiler, DeviceMemory, Place, Program, Report, Stage, StageArg};
pub use ndfuse_core::bytecode::{Action, Axes, Distribution, Fold, Instruction, Method, Operand};
pub use ndfuse_core::kernel::{Expr, Kernel, Node, Sink, Site};
pub use ndfuse_core::{DType, Error, Flags, Kind, Layout, Number, Op, Result, Scalar, Signature};

/// Exports a [`Backend`] as this library's device. It takes a function from the options, which are what follows
/// `NAME:` in the device string, to the backend. A panic there or in any method becomes an error in the program.
///
/// ```standalone_crate
/// # use ndfuse_plugin::*;
/// # struct Mine(u32);
/// # impl Backend for Mine {
/// #     fn name(&self) -> &str { "mine" }
/// #     fn compiler(&self) -> Option<&dyn Compiler> { None }
/// #     unsafe fn execute(&self, _: &Instruction<Arg<'_>>) -> Result<Option<Flags>> { Ok(None) }
/// # }
/// ndfuse_plugin::export!(|options| match options.parse() {
///     Ok(unit) => Ok(Mine(unit)),
///     Err(_) => Err(Error::Value("name a unit, as in mine:0".into())),
/// });
/// # let open = |options| unsafe { host::Plugin::open(ndfuse_plugin_v1(), "mine", options) };
/// # assert!(open("0").is_ok() && open("").is_err());
/// ```
#[macro_export]
macro_rules! export {
    ($open:expr $(,)?) => {
        #[cfg(panic = "abort")]
        compile_error!("a plugin needs panic = \"unwind\", or a panic in it would end the program that loaded it");

        /// The entry symbol of an ndfuse plugin.
        #[unsafe(no_mangle)]
        pub extern "C" fn ndfuse_plugin_v1() -> *const $crate::abi::Plugin {
            unsafe extern "C" fn ndfuse_open(
                request: &$crate::abi::Request,
                device: &mut *const $crate::abi::Device,
                reply: &mut $crate::abi::Reply,
            ) -> $crate::abi::Status {
                // SAFETY: ndfuse passes what the header says.
                $crate::guest::open(unsafe { request.options() }, device, reply, $open)
            }
            static PLUGIN: $crate::abi::Plugin = $crate::abi::Plugin::new(ndfuse_open);
            &PLUGIN
        }
    };
}
