//! One base of the run, and the values that reach it from outside.
//!
//! Foreign code writes to exposed memory unseen. So while it can, the base has a shadow that holds what a replay would
//! have there, and before each use whatever differs from the shadow is recorded as an input.

use std::ops::Range;

use ndfuse_core::Layout;

use super::file::TraceFile;
use crate::error::Checked;
use crate::format::{Statement, View};
use crate::values::{byte_count, with_room};

/// Memory is compared and recorded in pieces of this size, which every dtype divides.
const PIECE_BYTES: usize = 4096;

pub(super) struct Traced {
    pub name: String,
    /// As it was declared.
    pub whole: Layout,
    shadow: Option<Vec<u8>>,
    /// Where an instruction has written since the shadow was made, so that the shadow no longer tells.
    unknown: Option<Range<usize>>,
}

impl Traced {
    pub fn new(name: String, whole: Layout) -> Traced {
        Traced { name, whole, shadow: None, unknown: None }
    }

    pub fn view(&self, layout: &Layout) -> View {
        View { array: self.name.clone(), window: (*layout != self.whole).then(|| layout.clone().into()) }
    }

    /// Records the memory of an array that has just been declared as zeros.
    pub fn record_input(&self, memory: &[u8], file: &mut TraceFile) -> Checked<()> {
        for (at, piece) in memory.chunks(PIECE_BYTES).enumerate() {
            if piece != &[0; PIECE_BYTES][..piece.len()] {
                file.push(self.write(at * PIECE_BYTES, piece))?;
            }
        }
        Ok(())
    }

    /// From now on, foreign code may write. A replay has these values.
    pub fn start_shadow(&mut self, memory: &[u8]) -> Checked<()> {
        if self.shadow.is_none() {
            self.shadow.insert(with_room(memory.len())?).extend(memory);
        }
        Ok(())
    }

    pub fn end_shadow(&mut self) {
        (self.shadow, self.unknown) = (None, None);
    }

    /// An instruction is about to write these elements.
    pub fn overwrite(&mut self, layout: &Layout) {
        self.unknown = self.shadow.is_some().then(|| self.span(layout));
    }

    /// Records what foreign code has changed among these elements.
    pub fn record_changes(&mut self, memory: &[u8], layout: &Layout, file: &mut TraceFile) -> Checked<()> {
        let Some(mut shadow) = self.shadow.take() else { return Ok(()) };
        let size = self.whole.dtype.size();
        for (range, known) in
            self.unknown.take().map(|range| (range, false)).into_iter().chain([(self.span(layout), true)])
        {
            for start in range.clone().step_by(PIECE_BYTES) {
                let piece = start..range.end.min(start + PIECE_BYTES);
                if known && memory[piece.clone()] == shadow[piece.clone()] {
                    continue;
                }
                let mut changed = piece.filter(|&at| !known || memory[at] != shadow[at]);
                let Some(first) = changed.next() else { continue };
                let changed = first / size * size..(changed.next_back().unwrap_or(first) + 1).next_multiple_of(size);
                shadow[changed.clone()].copy_from_slice(&memory[changed.clone()]);
                file.push(self.write(changed.start, &shadow[changed]))?;
            }
        }
        self.shadow = Some(shadow);
        Ok(())
    }

    /// The bytes from the lowest of these elements to the highest, widened to whole elements of the array.
    fn span(&self, layout: &Layout) -> Range<usize> {
        let (span, size) = (layout.byte_span(), self.whole.dtype.size());
        span.start as usize / size * size..(span.end as usize).next_multiple_of(size)
    }

    fn write(&self, start: usize, bytes: &[u8]) -> Statement {
        let dtype = self.whole.dtype;
        let row =
            Layout { offset: (start / dtype.size()) as isize, ..Layout::dense(dtype, &[bytes.len() / dtype.size()]) };
        let is_whole = bytes.len() == byte_count(&self.whole) && self.whole.is_c_contiguous();
        Statement::Write(self.view(if is_whole { &self.whole } else { &row }), bytes.to_vec())
    }
}
