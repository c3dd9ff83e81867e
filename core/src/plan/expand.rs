//! Follows a root's reads through inlined values, down to the arrays in memory.
//!
//! In `t = v * v; (t[1:] - t[:-1]).sum()`, the sum reads `t` through two views. So `t` is expanded twice, and the
//! arrays read are `v[1:]` and `v[:-1]`. A value that was written in parts, as `roll` writes its result, expands to one
//! *piece* for each part that the view reaches.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

use super::inline::{Role, inlined};
use super::reindex::{confine, reindex};
use super::{BaseId, Batch, Entry};
use crate::Op;
use crate::array::{Layout, View, memory_order};
use crate::bytecode::Action;
use crate::kernel::{Window, within};

/// A draw is made in runs, so a view of one may skip only this many elements at a step.
const WIDEST_DRAW_STEP: usize = 4;

/// The view through which a kernel reads an inlined entry's output, and where in the loop nest it does.
#[derive(Clone, Copy)]
pub(super) struct Sight<'s> {
    pub view: &'s Layout,
    pub window: &'s Window,
}

/// An entry's input, as the kernel must read it.
pub(super) enum Input<'a> {
    /// With the nest's shape.
    Strided(Cow<'a, Layout>),
    /// By the position in the entry's output, since no strides can say it: the result of `repeat` is read so. The
    /// layout has the input's axes in the output's memory order.
    ByPosition(Layout),
}

pub(super) fn whole(shape: &[usize]) -> Window {
    shape.iter().map(|&extent| 0..extent).collect()
}

pub(super) fn is_whole(window: &Window, shape: &[usize]) -> bool {
    window.iter().map(Range::len).eq(shape.iter().copied())
}

impl Sight<'_> {
    /// `None` if the kernel may as well run the entry's own loop.
    pub fn of(self, entry: &Entry) -> Option<Self> {
        let is_own = self.view.same_elements(&entry.instruction.out.layout) && is_whole(self.window, &self.view.shape);
        (!is_own).then_some(self)
    }
}

/// The entry behind a base, if that is inlined and the same at every index. Any view of it will do for any other.
pub(super) fn constant(batch: &Batch<'_>, roles: &[Role], base: BaseId) -> Option<usize> {
    batch.definition[base].filter(|&entry| roles[entry] == Role::Constant)
}

pub(super) fn input<'a>(entry: &Entry, view: &'a View, sight: Option<Sight<'_>>) -> Option<Input<'a>> {
    let (Some(sight), out, layout) = (sight, &entry.instruction.out, &view.layout) else {
        return Some(Input::Strided(Cow::Borrowed(&view.layout)));
    };
    if let Some(layout) = reindex(layout, &out.layout, sight.view, sight.window) {
        return Some(Input::Strided(Cow::Owned(layout)));
    }
    let order = memory_order(out.ndim(), [&out.layout].into_iter());
    let is_dense = out.layout.same_elements(&Layout::dense_in(out.dtype(), out.shape(), order.iter().copied()));
    let source = view.select_axes(order.into_iter()).layout;
    // A copy that transposes is faster stored, since that goes a square at a time.
    let steps = source.axes().filter(|&(extent, stride)| extent > 1 && stride != 0).map(|(_, stride)| -stride.abs());
    let is_in_order = steps.is_sorted();
    (matches!(entry.instruction.action, Action::Map(Op::Copy, _)) && is_dense && is_in_order)
        .then_some(Input::ByPosition(source))
}

/// The parts of an inlined value that a view reaches, each with its window. Later ones lie on top of earlier ones.
pub(super) fn pieces(batch: &Batch<'_>, parts: &[usize], sight: Sight<'_>) -> Option<SmallVec<[(usize, Window); 2]>> {
    let mut pieces = SmallVec::new();
    for &part in parts {
        let mut window = sight.window.clone();
        if confine(&batch.entries[part].instruction.out.layout, sight.view, &mut window)? {
            if window == *sight.window {
                pieces.clear();
            }
            pieces.push((part, window));
        }
    }
    Some(pieces)
}

/// Calls `visit` on each array in memory that a root reads, and counts the operations on the way. Its last argument
/// says whether the array is read scattered: at other indices than those of a view with the root's shape.
pub(super) fn visit_tree<'a>(
    batch: &Batch<'a>,
    roles: &[Role],
    root: usize,
    visit: &mut impl FnMut(BaseId, &'a View, bool),
) -> usize {
    let mut walk = Walk { batch, roles, visit, operations: 0, is_in_piece: false };
    walk.compute(root, None).expect("what cannot be expanded is stored");
    walk.operations
}

/// An inlined value that must be stored after all, since this entry cannot expand it.
pub(super) fn find_obstacle(batch: &Batch<'_>, roles: &[Role], at: usize) -> Option<BaseId> {
    Walk { batch, roles, visit: &mut |_, _: &View, _| (), operations: 0, is_in_piece: false }.compute(at, None).err()
}

struct Walk<'w, 'a, F> {
    batch: &'w Batch<'a>,
    roles: &'w [Role],
    visit: &'w mut F,
    operations: usize,
    is_in_piece: bool,
}

impl<'a, F: FnMut(BaseId, &'a View, bool)> Walk<'_, 'a, F> {
    fn compute(&mut self, at: usize, sight: Option<Sight<'_>>) -> Result<(), BaseId> {
        let (entry, out) = (&self.batch.entries[at], self.batch.links[at].out);
        self.operations += 1;
        if let (Action::Random { .. }, Some(Sight { view, .. })) = (entry.instruction.action, sight) {
            let is_run = |(extent, stride): (usize, isize)| {
                extent > 1 && (1..=WIDEST_DRAW_STEP).contains(&stride.unsigned_abs())
            };
            return if view.axes().any(is_run) { Ok(()) } else { Err(out) };
        }
        let has_kernel = self.roles[at] != Role::Root || entry.has_kernel();
        for (position, base, view) in self.batch.distinct_reads(at) {
            if let Some(input) = constant(self.batch, self.roles, base) {
                self.compute(input, None)?;
                continue;
            }
            let is_inlined = !inlined(self.batch, self.roles, base).is_empty();
            let is_source = entry.instruction.action == Action::Gather && position == 0;
            match if is_source { None } else { Some(input(entry, view, sight).ok_or(out)?) } {
                Some(Input::Strided(layout)) if has_kernel || !is_inlined => {
                    self.read(base, view, layout, sight.map(|sight| sight.window))?
                }
                _ if is_inlined => return Err(base),
                _ => (self.visit)(base, view, has_kernel),
            }
        }
        Ok(())
    }

    fn read(
        &mut self,
        base: BaseId,
        view: &'a View,
        layout: Cow<'_, Layout>,
        window: Option<&Window>,
    ) -> Result<(), BaseId> {
        let (batch, parts) = (self.batch, inlined(self.batch, self.roles, base));
        let window = window.map_or_else(|| Cow::Owned(whole(&layout.shape)), Cow::Borrowed);
        let sight = Sight { view: &layout, window: &window };
        match *parts {
            [] => {
                let moved = |layout| &*batch.views.alloc(view.derive(within(layout, &window)));
                let read = if let Cow::Owned(layout) = &layout { moved(layout) } else { view };
                (self.visit)(base, read, self.is_in_piece);
                Ok(())
            }
            [only] => self.compute(only, sight.of(&batch.entries[only])),
            _ => {
                let (pieces, was_in_piece) = (pieces(batch, parts, sight).ok_or(base)?, self.is_in_piece);
                self.is_in_piece |= pieces.len() > 1;
                for (part, window) in &pieces {
                    self.compute(*part, Some(Sight { window, ..sight }))?;
                }
                self.is_in_piece = was_in_piece;
                Ok(())
            }
        }
    }
}
