//! A C function that is called once for each item of work, and the kernel around it.

use ndfuse_core::{DType, Result};

use crate::driver::{Device, Driver, ENTRY_POINT};
use crate::functions::Source;
use crate::launch::{Array, Launcher};
use crate::render::{fill, with_library};

const ARRAYS: usize = 4;
const WORDS: usize = 6;
/// How many small items a processor's work-group takes, to repay starting it.
const PROCESSOR_SHARE: usize = 2048;

/// Memory from some byte on.
pub(super) struct Region<'a, M> {
    pub memory: &'a M,
    pub start: usize,
}

impl<M> Clone for Region<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Region<'_, M> {}

impl<'a, M> Region<'a, M> {
    pub fn of(array: &Array<'a, M>) -> Region<'a, M> {
        Region { memory: array.memory, start: array.layout.offset as usize * array.layout.dtype.size() }
    }
}

/// A template that defines `work(item, four arrays, six words)`. The first word chooses among a method's steps, so that
/// a method is compiled once for each type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Routine {
    pub(super) template: &'static str,
    pub(super) dtype: DType,
    pub(super) array_types: [&'static str; ARRAYS],
}

impl Routine {
    pub fn render(&self, threads: usize, device: &Device) -> String {
        let listed = |count: usize, each: &dyn Fn(usize) -> String| (0..count).map(each).collect::<String>();
        let parameters = listed(ARRAYS, &|at| format!("GLOBAL u8* m{at}, "));
        let arrays = listed(ARRAYS, &|at| format!(", (GLOBAL {}*)(m{at} + w.starts[{at}])", self.array_types[at]));
        let words = listed(WORDS, &|at| format!(", w.own[{at}]"));
        let (template, name) = (self.template, ENTRY_POINT.to_string_lossy());
        let text = format!(
            "{template}
typedef struct ALIGNED(8) {{ i64 count, share, starts[{ARRAYS}], own[{WORDS}]; }} Words;
KERNEL({threads}) {name}({parameters}const Words w) {{
    const i64 first = ((i64)GROUP * {threads} + THREAD) * w.share;
    for (i64 item = first; item < first + w.share && item < w.count; item++) work(item{arrays}{words});
}}
"
        );
        with_library(&fill(&text, self.dtype), device)
    }
}

impl<D: Driver> Launcher<'_, D> {
    /// Whether a work-group is one thread of a processor, which wants long runs of work.
    pub(super) fn is_serial(&self) -> bool {
        self.tuning.threads == 1
    }

    /// Queues `count` items, each of which touches about `weight` elements. The caller's routine must keep within the
    /// regions with these words.
    pub(super) fn items(
        &mut self,
        routine: Routine,
        [count, weight]: [usize; 2],
        regions: [Region<'_, D::Memory>; ARRAYS],
        own: &[usize],
    ) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let (threads, share) =
            (self.tuning.threads, if self.is_serial() { PROCESSOR_SHARE.div_ceil(weight) } else { 1 });
        let own = own.iter().copied().chain(std::iter::repeat(0)).take(WORDS);
        let words = [count, share].into_iter().chain(regions.map(|region| region.start)).chain(own);
        let words: Vec<u8> = words.flat_map(|word| (word as i64).to_le_bytes()).collect();
        let (source, groups) = (Source::Routine(routine, threads), count.div_ceil(threads * share));
        // SAFETY: these are the parameters that `render` declares, and the caller vouches for the routine.
        unsafe { self.queue(&source, groups, &regions.map(|region| region.memory), &words) }
    }
}
