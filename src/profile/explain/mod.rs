//! Showing kernels instead of running them. The real planner hands its launches to backends that compute nothing.

mod backend;
mod bytecode;
#[cfg(any(feature = "cuda", feature = "opencl", feature = "command"))]
pub(crate) mod driver;
pub(crate) mod journal;

use std::sync::Arc;

use ndfuse_core::backend::Backend;
use ndfuse_core::bytecode::Instruction;
use ndfuse_core::profile::Ended;
use ndfuse_core::{Audience, Origin, Previewed, Recorder, Result, Runtime, View};
use ndfuse_profile::describe_ending;
use ndfuse_trace::printable;

pub(crate) use backend::Rehearsal;
use bytecode::Listing;
use journal::Journal;

struct Reader {
    listing: Listing,
    journal: Arc<Journal>,
}

impl Audience for Reader {
    fn pending(&mut self, instruction: &Instruction<Previewed<'_>>, origin: &Origin, is_stored: bool) {
        self.listing.add(instruction, origin, is_stored);
    }

    fn launched(&mut self, origins: &[Origin], Ended { ending, line, operation }: Ended) {
        let mut reason = describe_ending(ending, operation, None).1;
        if operation.is_some() {
            reason += &format!(", at {}:{}", printable(line.file), line.number);
        }
        self.journal.end_launch(origins, reason);
    }
}

/// What a read of the array would run.
#[doc(hidden)]
pub fn explain_view(on: Recorder<'_>, view: &View) -> Result<String> {
    let (runtime, journal) = (view.runtime(), Arc::new(Journal::default()));
    let (gpu, dialect) = stand_in(runtime, &journal).unzip();
    let (device, host) = (Rehearsal::new(gpu, "", &journal), Rehearsal::new(None, " on the host", &journal));
    let mut reader = Reader { listing: Listing::default(), journal };
    // SAFETY: a rehearsal touches no memory.
    let unrelated = unsafe { on.preview(view, [&*device, &*host], &mut reader) }?;

    let (pages, instructions) = (reader.journal.pages(), reader.listing.len() as u64);
    let mut text = format!("{}{:?} on {}: ", view.dtype(), view.shape(), runtime.device());
    if instructions == 0 {
        return Ok(text + "nothing is pending\n");
    }
    let counted = |count: u64, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    text +=
        &format!("a read would run {} in {}", counted(instructions, "instruction"), counted(pages.launches, "kernel"));
    if unrelated > 0 {
        text += &format!(", and leave {unrelated} more queued");
    }
    Ok(format!("{text}\n\n{}\n{}", reader.listing, pages.show(dialect)).trim_end().to_owned() + "\n")
}

/// If the device is a GPU, one with the same limits that only writes the source, and what comes before every source.
#[cfg_attr(not(any(feature = "cuda", feature = "opencl")), expect(unused_variables))]
fn stand_in(runtime: &Runtime, journal: &Arc<Journal>) -> Option<(Box<dyn Backend>, &'static str)> {
    #[cfg(feature = "cuda")]
    if let Some(gpu) = runtime.backend_as::<ndfuse_codegen::Gpu<ndfuse_cuda::Cuda>>() {
        return Some((driver::collector(gpu.device().clone(), journal), ndfuse_codegen::dialect::CUDA));
    }
    #[cfg(feature = "opencl")]
    if let Some(gpu) = runtime.backend_as::<ndfuse_codegen::Gpu<ndfuse_opencl::OpenCl>>() {
        return Some((driver::collector(gpu.device().clone(), journal), ndfuse_codegen::dialect::OPENCL));
    }
    None
}
