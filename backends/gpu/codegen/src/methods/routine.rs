//! A C function that is called once for each item of work, and the kernel around it.

use ndfuse_core::{DType, Result};

use crate::driver::{Device, Driver, ENTRY_POINT, Region};
use crate::functions::Source;
use crate::launch::Launcher;
use crate::render::{fill, with_library};

/// How many small items a processor's work-group takes, to repay starting it.
const PROCESSOR_SHARE: usize = 2048;

/// Who does an item.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Worker {
    Thread,
    /// All the threads of a group, each of which is `LANE` of `LANES`. They `MEET` at barriers, and the function's last
    /// parameter is their `Shared`, a struct that the template defines, in the memory `TEAM`.
    Group,
    /// One thread, as if it were a whole group.
    Loner,
}

/// A template that defines `entry(item, arrays, words)`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Routine {
    pub(super) template: &'static str,
    pub(super) entry: &'static str,
    pub(super) dtype: DType,
    /// The type of each array.
    pub(super) arrays: &'static [&'static str],
    pub(super) words: usize,
    pub(super) worker: Worker,
}

impl Routine {
    /// One whose first word chooses among a method's steps, so that those are compiled once for each type.
    pub(super) fn of_items(
        template: &'static str,
        dtype: DType,
        arrays: &'static [&'static str],
        words: usize,
    ) -> Routine {
        Routine { template, entry: "work", dtype, arrays, words, worker: Worker::Thread }
    }

    pub fn render(&self, threads: usize, device: &Device) -> String {
        let Routine { template, entry, arrays: types, words, .. } = *self;
        let listed = |count: usize, each: &dyn Fn(usize) -> String| (0..count).map(each).collect::<String>();
        let parameters = listed(types.len(), &|at| format!("GLOBAL u8* m{at}, "));
        let arrays = listed(types.len(), &|at| format!(", (GLOBAL {}*)(m{at} + w.starts[{at}])", types[at]));
        let call = format!("{entry}(item{arrays}{}", listed(words, &|at| format!(", w.own[{at}]")));
        let each = "const i64 first = ((i64)GROUP * THREADS + THREAD) * w.share;
    for (i64 item = first; item < first + w.share && item < w.count; item++)";
        let team = |[lanes, lane, meet, space]: [&str; 4]| {
            format!("#define LANES {lanes}\n#define LANE {lane}\n#define MEET {meet}\n#define TEAM {space}\n")
        };
        let (macros, body) = match self.worker {
            Worker::Thread => (String::new(), format!("{each} {call});")),
            Worker::Loner => (team(["1", "0", "", ""]), format!("Shared own;\n    {each} {call}, &own);")),
            Worker::Group => (
                team(["THREADS", "((u32)THREAD)", "GLOBAL_BARRIER", "SHARED"]),
                format!("LOCAL Shared common;\n    const i64 item = GROUP;\n    {call}, &common);"),
            ),
        };
        let (name, arrays) = (ENTRY_POINT.to_string_lossy(), types.len());
        let text = format!(
            "{macros}{template}
typedef struct ALIGNED(8) {{ i64 count, share, starts[{arrays}], own[{words}]; }} Words;
KERNEL({threads}) {name}({parameters}const Words w) {{
    {body}
}}
"
        );
        with_library(&fill(&text, self.dtype), threads, device)
    }
}

impl<D: Driver> Launcher<'_, D> {
    /// Whether a work-group is one thread of a processor, which wants long runs of work.
    pub(super) fn is_serial(&self) -> bool {
        self.tuning.threads == 1
    }

    /// Who does an item that a whole group can share.
    pub(super) fn team(&self) -> Worker {
        if self.is_serial() { Worker::Loner } else { Worker::Group }
    }

    /// Queues `count` items, each of which touches about `weight` elements. The caller's routine must keep within the
    /// regions with these words.
    pub(super) fn items(
        &mut self,
        routine: Routine,
        [count, weight]: [usize; 2],
        regions: &[Region<'_, D::Memory>],
        own: &[usize],
    ) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        assert_eq!(regions.len(), routine.arrays.len());
        let (threads, share) =
            (self.tuning.threads, if self.is_serial() { PROCESSOR_SHARE.div_ceil(weight) } else { 1 });
        let own = own.iter().copied().chain(std::iter::repeat(0)).take(routine.words);
        let words = [count, share].into_iter().chain(regions.iter().map(|region| region.start)).chain(own);
        let words: Vec<u8> = words.flat_map(|word| (word as i64).to_le_bytes()).collect();
        let groups = if routine.worker == Worker::Group { count } else { count.div_ceil(threads * share) };
        let memories: Vec<_> = regions.iter().map(|region| region.memory).collect();
        // SAFETY: these are the parameters that `render` declares, and the caller vouches for the routine.
        unsafe { self.queue(&Source::Routine(routine, threads), groups, &memories, &words) }
    }
}
