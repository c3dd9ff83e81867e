//! What a launch tells a kernel that computes addresses. Like extents and strides, none of it is part of the kernel.
//!
//! `np.roll(x, 1) * 2`, for an `x` of 100 elements, has two windows:
//!
//! ```text
//! v0 = array0[i]                  array0 is x, moved 99 to the left
//! v1 = v0 in window0              0..1
//! v2 = array1[i]                  array1 is x, moved 1 to the right
//! v3 = v2 in window1, else v1     1..100
//! v5 = multiply(v3, v4)
//! ```

use std::ops::Range;

use super::{Expr, Kernel};
use crate::array::{Dims, Layout};

/// A box in a loop nest: a range of indices along each axis.
pub type Window = Dims<Range<usize>>;

#[derive(Clone, Debug, Default)]
pub struct Addresses {
    /// One for each [`Expr::Piece`]. A piece's window lies inside that of any piece which it is a part of.
    pub windows: Vec<Window>,
    /// One for each [`Expr::Position`], with the nest's shape.
    pub positions: Vec<Layout>,
    /// Each argument of an [`Expr::Gather`], and its own layout, whose offset counts from the argument's.
    pub sources: Vec<(usize, Layout)>,
}

impl Addresses {
    pub const NONE: &'static Addresses = &Addresses { windows: Vec::new(), positions: Vec::new(), sources: Vec::new() };

    /// The layout of an argument that the kernel gathers from.
    pub fn source(&self, arg: usize) -> Option<&Layout> {
        self.sources.iter().find(|source| source.0 == arg).map(|source| &source.1)
    }

    /// The elements that the kernel may touch through an argument with this layout.
    pub fn touched(&self, kernel: &Kernel, arg: usize, layout: &Layout) -> Layout {
        if let Some(source) = self.source(arg) {
            return Layout { offset: layout.offset + source.offset, ..source.clone() };
        }
        let load = kernel.nodes.iter().position(|node| node.expr == Expr::Load(arg));
        let window = load.and_then(|load| kernel.windows()[load]);
        window.map_or_else(|| layout.clone(), |window| within(layout, &self.windows[window]))
    }
}

/// The part of a layout that lies in a window.
pub(crate) fn within(layout: &Layout, window: &Window) -> Layout {
    let skipped: isize = window.iter().zip(&layout.strides).map(|(range, stride)| range.start as isize * stride).sum();
    Layout { offset: layout.offset + skipped, shape: window.iter().map(Range::len).collect(), ..layout.clone() }
}

impl Kernel {
    /// For each node, the window outside which it must not be computed, if it has one. Scalars have none.
    pub fn windows(&self) -> Vec<Option<usize>> {
        let mut windows = vec![None; self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate().rev() {
            if let Expr::Scalar(_) = node.expr {
                windows[at] = None;
            }
            let own = windows[at];
            node.expr.inputs().iter().for_each(|&input| windows[input] = own);
            if let Expr::Piece(window, [value, _]) = node.expr {
                windows[value] = Some(window);
            }
        }
        windows
    }
}
