//! The part of a profile that grows with time, and so has a limit.

use std::thread::ThreadId;

use rustc_hash::FxHashMap;

use crate::report::{Span, Timeline};

const MOST_ENTRIES: usize = 20_000;
/// Pieces of work shorter than this, and no further apart, become one span. Memory is noted no more often.
const BRIEF_SECONDS: f64 = 50e-6;

#[derive(Default)]
pub(crate) struct Recording {
    pub timeline: Timeline,
    threads: FxHashMap<ThreadId, usize>,
    /// The latest span of a thread and a category, if it is of brief pieces.
    open: FxHashMap<(usize, &'static str), usize>,
}

impl Recording {
    fn has_room(&mut self, time: f64) -> bool {
        let Timeline { spans, memory, cut_at } = &mut self.timeline;
        if spans.len().max(memory.len()) >= MOST_ENTRIES {
            cut_at.get_or_insert(time);
        }
        cut_at.is_none()
    }

    /// Adds a span of the present thread, whose number it fills in.
    pub fn add(&mut self, mut span: Span) {
        if !self.has_room(span.start) {
            return;
        }
        let known = self.threads.len();
        span.thread = *self.threads.entry(std::thread::current().id()).or_insert(known);
        let (lane, spans, is_brief) =
            ((span.thread, span.category), &mut self.timeline.spans, span.seconds < BRIEF_SECONDS);
        let open =
            self.open.remove(&lane).filter(|&at| span.start - spans[at].start - spans[at].seconds < BRIEF_SECONDS);
        let at = match open.filter(|_| is_brief) {
            Some(at) => {
                let run = &mut spans[at];
                (run.seconds, run.count) = (span.start + span.seconds - run.start, run.count + 1);
                run.kernel = run.kernel.filter(|_| run.kernel == span.kernel);
                at
            }
            None => {
                spans.push(span);
                spans.len() - 1
            }
        };
        if is_brief {
            self.open.insert(lane, at);
        }
    }

    pub fn note_memory(&mut self, time: f64, bytes: u64) {
        match self.timeline.memory.last_mut() {
            // A change that no plot could show would only use up the room.
            Some(last) if last.1.abs_diff(bytes) <= (last.1 / 200).max(64 << 10) => {}
            Some(last) if time - last.0 < BRIEF_SECONDS => last.1 = last.1.max(bytes),
            _ => {
                if self.has_room(time) {
                    self.timeline.memory.push((time, bytes));
                }
            }
        }
    }
}
