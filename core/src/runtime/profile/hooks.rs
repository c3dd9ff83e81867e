//! Where a runtime's work becomes events. A device is waited for around each span, so that the span holds its time.

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndfuse_types::Flags;
use smallvec::SmallVec;

use super::{CALLER, Event, Kind, Launch, SUBJECT, Span, Step, Timer, Work, emit, is_on, name_of};
use crate::array::{Base, Layout, View};
use crate::bytecode::{Action, Instruction, Origin};
use crate::error::Result;
use crate::plan::{Entry, Lowered};
use crate::record::Recorder;
use crate::runtime::launch::{self, Ready};
use crate::runtime::observe::Summary;
use crate::runtime::{Runtime, Side, State};

/// Smaller arrays that bring their own memory are not worth the cost of counting.
const COUNT_ADOPTED_FROM: usize = 32 << 10;

/// What a runtime keeps for profiles.
#[derive(Default)]
pub(in crate::runtime) struct Profiler {
    pub(super) bandwidth: OnceLock<Option<f64>>,
    /// The memory that arrays have taken over from other code, which no pool counts.
    adopted_bytes: AtomicUsize,
}

struct Adopted(&'static Runtime, usize);

impl Drop for Adopted {
    fn drop(&mut self) {
        self.0.profiler.adopted_bytes.fetch_sub(self.1, Relaxed);
    }
}

impl Recorder<'_> {
    /// Whether anything listens. If so, what follows on this thread is put down to the caller's line.
    #[inline(always)]
    pub(in crate::runtime) fn note_line(&self) -> bool {
        is_on() && self.look_up_line()
    }

    #[cold]
    #[inline(never)]
    fn look_up_line(&self) -> bool {
        let line = self.caller.place();
        CALLER.set(line);
        SUBJECT.set(line);
        true
    }

    /// A keeper for memory that an array takes over, which counts it as held for as long as it lives.
    pub(crate) fn count_adopted(
        &self,
        layout: &Layout,
        keeper: Box<dyn Any + Send + Sync>,
    ) -> Box<dyn Any + Send + Sync> {
        let (runtime, bytes) = (self.runtime, layout.byte_span().len());
        if bytes < COUNT_ADOPTED_FROM {
            return keeper;
        }
        runtime.profiler.adopted_bytes.fetch_add(bytes, Relaxed);
        if self.note_line() {
            emit(&Event::Array { runtime, line: SUBJECT.get(), dtype: layout.dtype, shape: &layout.shape, bytes });
        }
        Box::new((keeper, Adopted(runtime, bytes)))
    }
}

/// Puts what follows down to the line that recorded it.
#[inline]
pub(in crate::runtime) fn work_for(origin: Origin) {
    if is_on() {
        SUBJECT.set(origin.into());
    }
}

#[cold]
pub(in crate::runtime) fn finish_flush(timer: Timer) {
    SUBJECT.set(CALLER.get());
    timer.finish(timer.span(), CALLER.get(), Work::Planning);
}

#[cold]
pub(in crate::runtime) fn note_array(base: &Base) {
    let Base { runtime, dtype, bytes, .. } = *base;
    emit(&Event::Array { runtime, line: SUBJECT.get(), dtype, shape: &base.shape, bytes });
}

/// The bytes that a launch reads from each base, and those that it writes. Views of one base, such as a stencil's,
/// count for no more than the base.
#[derive(Default)]
struct Traffic(SmallVec<[(*const Base, bool, usize); 8]>);

impl Traffic {
    fn add(&mut self, base: &Base, written: bool, layout: &Layout, most_elements: usize) {
        let bytes = layout.distinct_size().min(most_elements) * layout.dtype.size();
        match self.0.iter_mut().find(|known| std::ptr::eq(known.0, base) && known.1 == written) {
            Some(known) => known.2 = (known.2 + bytes).min(base.bytes),
            None => self.0.push((base, written, bytes)),
        }
    }

    fn bytes(&self) -> usize {
        self.0.iter().map(|known| known.2).sum()
    }
}

/// One operation that is a launch by itself.
pub(in crate::runtime) struct Single<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub side: Side,
    pub reads: &'a [&'a View],
    pub writes: &'a [&'a View],
    /// The most that it touches of any one array.
    pub elements: usize,
}

impl Runtime {
    /// The bytes that arrays hold, with what they have taken over from other code. It takes no lock.
    pub fn held_bytes(&self) -> usize {
        let counts = [&self.host_pool.used_bytes, &self.device_pool.used_bytes, &self.profiler.adopted_bytes];
        counts.iter().map(|bytes| bytes.load(Relaxed)).sum()
    }

    fn wait_for(&self, side: Side) -> Result<()> {
        self.memory(side).map_or(Ok(()), |memory| memory.sync())
    }

    /// A timer that starts when the device is idle, if anything listens.
    #[inline(always)]
    pub(in crate::runtime) fn start_timer(&self, side: Side) -> Result<Option<Timer>> {
        if is_on() { self.wait_for(side).map(|()| Some(Timer::now())) } else { Ok(None) }
    }

    pub(in crate::runtime) fn timed_transfer(
        &self,
        bytes: usize,
        to_device: bool,
        transfer: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Some(timer) = self.start_timer(Side::Device)? else { return transfer() };
        transfer()?;
        self.wait_for(Side::Device)?;
        timer.finish(timer.span(), SUBJECT.get(), Work::Transfer { bytes, to_device });
        Ok(())
    }

    /// Runs `work`, which is a kernel of the user's with this name.
    pub fn timed_custom<T>(
        &'static self,
        name: &str,
        [reads, writes]: [&[&View]; 2],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (kind, side) = (Kind::Custom, Side::Device);
        let timer = self.start_timer(side)?;
        let result = work()?;
        if let Some(timer) = timer {
            self.finish_single(timer, &Single { name, kind, side, reads, writes, elements: usize::MAX }, false)?;
        }
        Ok(result)
    }

    /// As [`Runtime::run_raw`], as a launch.
    #[cold]
    pub(in crate::runtime) fn run_raw_timed(
        &self,
        state: &mut State,
        instruction: &Instruction<&View>,
        (side, kind): (Side, Kind),
        fresh: bool,
    ) -> Result<Option<Flags>> {
        let timer = self.start_timer(side)?;
        let raised = self.run_raw(state, instruction, side, fresh)?;
        if let Some(timer) = timer.filter(|_| raised.is_some()) {
            let reads: SmallVec<[&View; 3]> = instruction.reads().copied().collect();
            let elements = match instruction.action {
                Action::Gather | Action::Scatter { .. } => reads[1].size(),
                Action::Index(_) => crate::record::moved_elements(instruction),
                _ => usize::MAX,
            };
            let name = name_of(instruction);
            let single = Single { name, kind, side, reads: &reads, writes: &[instruction.out], elements };
            let is_fallback = (kind == Kind::Library || !self.fuses) && self.side_for(instruction) == Side::Host;
            instruction.out.runtime().finish_single(timer, &single, is_fallback)?;
        }
        Ok(raised)
    }

    #[cold]
    pub(in crate::runtime) fn finish_single(
        &'static self,
        timer: Timer,
        single: &Single<'_>,
        is_fallback: bool,
    ) -> Result<()> {
        let Single { name, kind, side, reads, writes, elements } = *single;
        self.wait_for(side)?;
        let (span, line, mut traffic) = (timer.span(), SUBJECT.get(), Traffic::default());
        reads.iter().for_each(|view| traffic.add(&view.base, false, &view.layout, elements));
        writes.iter().for_each(|view| traffic.add(&view.base, true, &view.layout, elements));
        let largest = reads.iter().chain(writes).filter(|view| view.size() <= elements).max_by_key(|view| view.size());
        let launch = Launch {
            runtime: self,
            kind,
            on_host: side != Side::Device && self.host.is_some(),
            is_fallback,
            steps: &[Step { name, line, cost: 1 }],
            shape: largest.map_or(&[], |view| view.shape()),
            stages: &[],
            bytes: traffic.bytes(),
            ended: None,
        };
        timer.finish(span, line, Work::Launch(launch));
        Ok(())
    }

    /// Ends the timer of an array of zeros that was left to the system's zero pages, and so moved no bytes.
    #[cold]
    pub(in crate::runtime) fn finish_zeros(&self, timer: Timer, out: &View, side: Side) -> Result<()> {
        let single = Single { name: "fill", kind: Kind::Library, side, reads: &[], writes: &[], elements: 0 };
        out.runtime().finish_single(timer, &single, false)
    }

    /// Ends the timer of a planned launch. `submission` began just before the backend was called.
    #[cold]
    pub(in crate::runtime) fn finish_launch(
        &self,
        [timer, submission]: [Timer; 2],
        work: launch::Work<'_>,
        summary: &Summary,
        ready: &[Ready],
        compilations: u64,
    ) -> Result<()> {
        let root = &work.entries[summary.roots[0]];
        // A backend that has compiled, but has not said for how long, spent the call on that: its device runs later.
        let call @ Span { own, length, .. } = submission.span();
        if compilations > 0 && own == length && self.memory(root.side).is_some() {
            submission.finish(call, SUBJECT.get(), Work::Compilation);
        }
        self.wait_for(root.side)?;
        let (span, mut traffic) = (timer.span(), Traffic::default());
        for Ready { lowered, .. } in ready {
            for (at, argument) in lowered.arguments.iter().enumerate().filter(|(_, a)| !a.local) {
                for (written, _) in [(false, lowered.kernel.loads(at)), (true, argument.written)].iter().filter(|a| a.1)
                {
                    let touched = lowered.addresses.touched(&lowered.kernel, at, &argument.layout);
                    traffic.add(work.bases[argument.base], *written, &touched, usize::MAX);
                }
            }
        }
        if let Some(Entry { instruction, .. }) = summary.consumer.map(|at| &work.entries[at]) {
            let Lowered { arguments, shape, .. } = &ready[0].lowered;
            let is_local = |view: &View| {
                arguments.iter().any(|a| a.local && std::sync::Arc::ptr_eq(work.bases[a.base], &view.base))
            };
            let stored = instruction.reads().filter(|view| !is_local(view));
            stored.for_each(|view| traffic.add(&view.base, false, &view.layout, usize::MAX));
            traffic.add(&instruction.out.base, true, &instruction.out.layout, shape.iter().product());
        }
        let steps: Vec<_> = summary.entries.iter().map(|&at| step_of(&work.entries[at])).collect();
        let launch = Launch {
            runtime: root.instruction.out.runtime(),
            kind: Kind::Fused,
            on_host: root.side == Side::Host,
            is_fallback: root.side == Side::Host
                && (root.origin.strict || self.side_for(&root.instruction.map(|view| view)) == Side::Host),
            steps: &steps,
            shape: &ready[0].lowered.shape,
            stages: &ready.iter().map(|stage| &stage.lowered.kernel).collect::<Vec<_>>(),
            bytes: traffic.bytes(),
            ended: Some(summary.ended(work.entries, work.cause, CALLER.get())),
        };
        timer.finish(span, root.origin.into(), Work::Launch(launch));
        Ok(())
    }
}

fn step_of(entry: &Entry) -> Step<'static> {
    let action = &entry.instruction.action;
    let cost = if let Action::Map(op, _) = action { op.cost().max(1) } else { 1 };
    Step { name: name_of(&entry.instruction), line: entry.origin.into(), cost }
}
