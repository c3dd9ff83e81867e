//! The CPU backend with every array flush against an inaccessible page, so that any access past one faults.

use std::ops::Range;
use std::sync::Mutex;

use ndfuse_conformance::Options;
use ndfuse_core::backend::{Abilities, Arg, Backend, Buffer, Compiler, Place, Program, Report, Stage, StageArg};
use ndfuse_core::bytecode::Instruction;
use ndfuse_core::kernel::{FoldOrder, Kernel};
use ndfuse_core::{Flags, Result, Runtime};
use ndfuse_cpu::{Cpu, MachineCode};

use crate::support::cpu_backend;

/// It is a whole number of pages on any system, and longer than the rows of most arrays.
const FENCE_BYTES: usize = 1 << 20;

/// The end of an array that touches the fence.
#[derive(Clone, Copy, Debug)]
pub enum Edge {
    Start,
    End,
}

/// Memory between two fences.
pub struct Fenced {
    start: *mut u8,
    bytes: usize,
}

// SAFETY: it only names memory.
unsafe impl Send for Fenced {}
// SAFETY: as for `Send`.
unsafe impl Sync for Fenced {}

impl Fenced {
    pub fn new(bytes: usize) -> Fenced {
        let (bytes, private) = (bytes.max(1).next_multiple_of(FENCE_BYTES), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new, and the part that is opened lies inside it.
        unsafe {
            let mapping = libc::mmap(std::ptr::null_mut(), bytes + 2 * FENCE_BYTES, libc::PROT_NONE, private, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            let start = mapping.byte_add(FENCE_BYTES);
            assert_eq!(libc::mprotect(start, bytes, libc::PROT_READ | libc::PROT_WRITE), 0);
            Fenced { start: start.cast(), bytes }
        }
    }

    /// Where this many bytes begin if they touch a fence.
    pub fn place(&self, bytes: usize, edge: Edge) -> *mut u8 {
        match edge {
            Edge::Start => self.start,
            Edge::End => self.start.wrapping_add(self.bytes - bytes),
        }
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: this is the whole of the mapping.
        unsafe { libc::munmap(self.start.sub(FENCE_BYTES).cast(), self.bytes + 2 * FENCE_BYTES) };
    }
}

/// For each call it moves just the bytes that the views span, so the fence is next to a view even inside a base.
struct Guarded {
    engine: Cpu,
    edge: Edge,
    rooms: Mutex<Vec<Fenced>>,
}

pub fn guarded(engine: Cpu, edge: Edge) -> &'static Runtime {
    Runtime::new(Box::new(Guarded { engine, edge, rooms: Mutex::default() }))
}

struct Span<'a> {
    buffer: &'a Buffer,
    bytes: Range<usize>,
    alignment: usize,
    is_written: bool,
}

/// Each buffer, and one that stands in for it.
struct Moved<'a>(Vec<(Span<'a>, Buffer)>);

impl Moved<'_> {
    fn of(&self, buffer: &Buffer) -> &Buffer {
        &self.0.iter().find(|(span, _)| std::ptr::eq(span.buffer, buffer)).unwrap().1
    }
}

impl Guarded {
    /// Calls `work` with copies of the arrays, and copies back those that are said to be written.
    ///
    /// # Safety
    /// As for [`Backend::execute`].
    unsafe fn with_copies<'a, T>(
        &self,
        args: impl Iterator<Item = (Arg<'a>, bool)>,
        work: impl Fn(&Moved<'a>) -> T,
    ) -> T {
        let mut spans: Vec<Span<'a>> = Vec::new();
        for (Arg { buffer, layout }, is_written) in args {
            let (span, alignment) =
                (if layout.size() == 0 { 0..0 } else { layout.byte_span() }, layout.dtype.real().size());
            let bytes = usize::try_from(span.start).unwrap()..usize::try_from(span.end).unwrap();
            assert!(bytes.end <= buffer.bytes(), "a view lies outside its buffer");
            match spans.iter_mut().find(|known| std::ptr::eq(known.buffer, buffer)) {
                None => spans.push(Span { buffer, bytes, alignment, is_written }),
                Some(known) => {
                    known.bytes = known.bytes.start.min(bytes.start)..known.bytes.end.max(bytes.end);
                    (known.alignment, known.is_written) =
                        (known.alignment.max(alignment), known.is_written || is_written);
                }
            }
        }
        let (mut rooms, mut moved) = (self.rooms.lock().unwrap_or_else(|error| error.into_inner()), Moved(Vec::new()));
        for (number, span) in spans.into_iter().enumerate() {
            let Range { start, end } = span.bytes;
            let aligned = start - start % span.alignment..end.next_multiple_of(span.alignment);
            if rooms.get(number).is_none_or(|room| room.bytes < aligned.len()) {
                rooms.truncate(number);
                rooms.push(Fenced::new(aligned.len()));
            }
            let origin = rooms[number].place(aligned.len(), self.edge).wrapping_sub(aligned.start);
            // SAFETY: the span lies inside the buffer, and from `origin` inside the room. No view leaves the span.
            unsafe {
                origin.wrapping_add(start).copy_from(span.buffer.host_ptr().add(start), end - start);
                moved.0.push((span, Buffer::borrowed(origin, end)));
            }
        }
        let result = work(&moved);
        for (Span { buffer, bytes, .. }, copy) in moved.0.iter().filter(|(span, _)| span.is_written) {
            // SAFETY: as above.
            unsafe {
                copy.host_ptr().wrapping_add(bytes.start).copy_to(buffer.host_ptr().add(bytes.start), bytes.len())
            };
        }
        result
    }
}

impl Backend for Guarded {
    fn name(&self) -> &str {
        "guarded"
    }

    fn indexes(&self) -> bool {
        true
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        Some(self)
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        let args = instruction.reads().map(|&arg| (arg, false)).chain([(instruction.out, true)]);
        // SAFETY: the copies have every element of the views.
        unsafe {
            self.with_copies(args, |moved| {
                self.engine.execute(&instruction.map(|arg| Arg { buffer: moved.of(arg.buffer), ..*arg }))
            })
        }
    }
}

impl Compiler for Guarded {
    fn abilities(&self) -> Abilities {
        let mut abilities = self.engine.abilities();
        abilities.feeds = false;
        abilities
    }

    fn compile(&self, kernel: &Kernel) -> Result<Box<Program>> {
        self.engine.compile(kernel)
    }

    unsafe fn launch(&self, _: &[Stage<'_>]) -> Result<Report> {
        unreachable!("the runtime gives the orders")
    }

    unsafe fn launch_in_order(&self, stages: &[Stage<'_>], orders: &[Option<&FoldOrder>]) -> Result<Report> {
        let touched = stages.iter().flat_map(|stage| {
            stage.args.iter().enumerate().filter_map(|(number, &StageArg { place, layout })| {
                let Place::Buffer(buffer) = place else { return None };
                let is_written = stage.kernel.sinks.iter().any(|sink| sink.arg == number);
                Some((buffer, stage.addresses.touched(stage.kernel, number, layout), is_written))
            })
        });
        let touched: Vec<_> = touched.collect();
        let args = touched.iter().map(|(buffer, layout, is_written)| (Arg { buffer, layout }, *is_written));
        let launch = |moved: &Moved<'_>| {
            let stages = stages.iter().map(|stage| {
                let args = stage.args.iter().map(|arg| match arg.place {
                    Place::Buffer(buffer) => StageArg { place: Place::Buffer(moved.of(buffer)), ..*arg },
                    Place::Local(_) => *arg,
                });
                Stage { args: args.collect(), ..*stage }
            });
            // SAFETY: the copies have every element of the views.
            unsafe { self.engine.launch_in_order(&stages.collect::<Vec<_>>(), orders) }
        };
        // SAFETY: the caller's promises are passed on.
        unsafe { self.with_copies(args, launch) }
    }
}

#[test]
fn the_bytes_on_either_side_cannot_be_read() {
    let (memory, (_reader, writer)) = (Fenced::new(24), std::io::pipe().unwrap());
    // SAFETY: the system checks the address, and reports what would be a fault.
    let is_readable = |at: *mut u8| unsafe { libc::write(std::os::fd::AsRawFd::as_raw_fd(&writer), at.cast(), 1) == 1 };
    for (edge, inside, outside) in [(Edge::Start, 0, -1), (Edge::End, 23, 24)] {
        let start = memory.place(24, edge);
        assert!(is_readable(start.wrapping_offset(inside)) && !is_readable(start.wrapping_offset(outside)));
    }
}

fn passes_conformance(tier: MachineCode, edge: Edge, options: Options) {
    let report = ndfuse_conformance::run(guarded(cpu_backend(tier, 2), edge), &options);
    assert!(report.passed(), "{report}");
    let emits = tier == MachineCode::Always && Cpu::emits_machine_code();
    assert_eq!(report.total(|case| case.machine_code_kernels) > 0, emits);
}

#[test]
fn a_slice_of_the_conformance_suite_stays_inside_its_arrays() {
    for edge in [Edge::Start, Edge::End] {
        passes_conformance(MachineCode::Always, edge, Options { quick: true, ..Options::default() });
    }
}

#[test]
#[ignore = "part of the soak"]
fn the_whole_conformance_suite_stays_inside_its_arrays() {
    for edge in [Edge::Start, Edge::End] {
        passes_conformance(MachineCode::Always, edge, Options::default());
        passes_conformance(MachineCode::Off, edge, Options::default());
        passes_conformance(MachineCode::Off, edge, Options { eager_below: usize::MAX, ..Options::default() });
    }
}
