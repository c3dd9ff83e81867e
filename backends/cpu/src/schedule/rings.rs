//! The memory of the arrays that exist only inside a wavefront.
//!
//! A thread keeps such an array in a ring buffer: with blocks of 4 rows and a stencil that reads 3, row `r` lies in slot
//! `r % 6`. The few rows that a band leaves for a seam lie apart, in memory that all threads share.

use std::ops::{Index, Range};

use ndfuse_core::backend::wavefront::{Wavefront, Window};

use super::wavefront::Task;
use crate::scratch::Scratch;

const CACHE_LINE: usize = 64;

#[derive(Default)]
pub(super) struct Rings {
    rings: Vec<Ring>,
    /// The memory that each thread needs, and that all share.
    pub own_bytes: usize,
    pub shared_bytes: usize,
}

pub(super) struct Ring {
    array: usize,
    /// `None` if the passes do not go down the array row by row. Then all of it is shared.
    window: Option<Window>,
    slots: isize,
    /// Where it begins in a thread's memory, or with no window where its byte 0 would be in the shared memory.
    start: isize,
    /// The rows that several tasks touch, in order, and where they begin in the shared memory.
    shared: Vec<(Range<isize>, isize)>,
}

/// Where the rings are for one task.
pub(super) struct Memory {
    own: *mut u8,
    shared: *mut u8,
    /// The position at which the task begins. A task of one block so never comes round a ring.
    position: isize,
}

impl Memory {
    pub fn new(own: &Scratch, shared: Option<&Scratch>, position: isize) -> Memory {
        Memory { own: own.ptr(), shared: shared.map_or(std::ptr::null_mut(), Scratch::ptr), position }
    }
}

impl Rings {
    /// The number of an array's ring, which is added if it is new.
    pub fn number(&mut self, wavefront: &Wavefront, array: usize) -> usize {
        self.rings.iter().position(|ring| ring.array == array).unwrap_or_else(|| {
            self.rings.push(Ring { array, window: wavefront.window(array), slots: 0, start: 0, shared: Vec::new() });
            self.rings.len() - 1
        })
    }

    pub fn all_have_windows(&self) -> bool {
        self.rings.iter().all(|ring| ring.window.is_some())
    }

    /// Gives each ring its place, for blocks of this many rows. Values pass between none but these tasks.
    pub fn lay_out(&mut self, wavefront: &Wavefront, tasks: &[Task], block: usize) {
        // The extra line keeps neighbours from sharing cache sets exactly.
        let take = |total: &mut usize, bytes: usize| {
            std::mem::replace(total, *total + bytes.next_multiple_of(CACHE_LINE) + CACHE_LINE) as isize
        };
        for ring in &mut self.rings {
            let uses = wavefront.uses(ring.array);
            let Some(Window { pitch, rows }) = &ring.window else {
                let bytes = hull(uses.map(|(pass, footprint)| footprint.span(pass.rows))).unwrap_or(0..0);
                let first = bytes.start - bytes.start.rem_euclid(CACHE_LINE as isize);
                ring.start = take(&mut self.shared_bytes, (first..bytes.end).len()) - first;
                continue;
            };
            let slots = block + rows.len();
            (ring.slots, ring.start) = (slots as isize, take(&mut self.own_bytes, slots * pitch));
            let touched = |task: &Task| {
                hull(uses.clone().map(|(pass, footprint)| {
                    let (rows, first) = (task.rows(pass), footprint.bytes.start.div_euclid(*pitch as isize));
                    first + rows.start..first + rows.end
                }))
            };
            for rows in overlaps(tasks.iter().filter_map(touched).collect()) {
                ring.shared.push((rows.clone(), take(&mut self.shared_bytes, rows.len() * pitch)));
            }
        }
    }
}

impl Index<usize> for Rings {
    type Output = Ring;

    fn index(&self, number: usize) -> &Ring {
        &self.rings[number]
    }
}

impl Ring {
    /// The bytes between rows, or 0 if the array is kept whole.
    pub fn pitch(&self) -> isize {
        self.window.as_ref().map_or(0, |window| window.pitch as isize)
    }

    /// The row that holds the byte `first`, and the distance from that row's start to the byte `origin`.
    pub fn split(&self, first: isize, origin: isize) -> (isize, isize) {
        let row = first.checked_div_euclid(self.pitch()).unwrap_or(0);
        (row, origin - row * self.pitch())
    }

    /// The address of a row, and how many rows lie end to end from there.
    #[inline]
    pub fn locate(&self, row: isize, memory: &Memory) -> (*mut u8, isize) {
        let Some(window) = &self.window else { return (memory.shared.wrapping_offset(self.start), isize::MAX) };
        let (pitch, next) = (window.pitch as isize, self.shared.partition_point(|(rows, _)| rows.end <= row));
        match self.shared.get(next) {
            Some((rows, start)) if rows.start <= row => {
                (memory.shared.wrapping_offset(start + (row - rows.start) * pitch), rows.end - row)
            }
            next => {
                let slot = (row - memory.position - window.rows.start).rem_euclid(self.slots);
                let contiguous = next.map_or(isize::MAX, |(rows, _)| rows.start - row).min(self.slots - slot);
                (memory.own.wrapping_offset(self.start + slot * pitch), contiguous)
            }
        }
    }
}

/// The shortest range that holds all of these. `None` if all are empty.
fn hull(ranges: impl Iterator<Item = Range<isize>>) -> Option<Range<isize>> {
    ranges.filter(|range| !range.is_empty()).reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))
}

/// What lies in two or more of these ranges, in order.
fn overlaps(mut ranges: Vec<Range<isize>>) -> Vec<Range<isize>> {
    ranges.sort_unstable_by_key(|range| range.start);
    let (mut found, mut covered) = (Vec::<Range<isize>>::new(), isize::MIN);
    for Range { start, end } in ranges {
        let twice = start..end.min(covered);
        match found.last_mut() {
            _ if twice.is_empty() => {}
            Some(last) if last.end >= twice.start => last.end = last.end.max(twice.end),
            _ => found.push(twice),
        }
        covered = covered.max(end);
    }
    found
}
