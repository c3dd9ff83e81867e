//! A launch's windows and gathers, split into what its source depends on and the words that it gets as parameters.

use ndfuse_core::kernel::{Addresses, Expr, Kernel};

use crate::nest::cut_axes;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Addressing {
    /// For each window, the nest's indices that it limits, each with the word that holds its start. Its length follows.
    pub windows: Vec<Vec<(usize, usize)>>,
    /// For each array that is gathered from: its number, its axes, and the word that holds its size. Each axis's
    /// extent and stride follow.
    pub sources: Vec<[usize; 3]>,
    pub words: usize,
}

#[derive(Clone, Default)]
pub(crate) struct BoundAddresses {
    pub addressing: Addressing,
    pub words: Vec<isize>,
    /// A bound on the positions in the sources, and on the offsets that they lead to.
    pub reach: usize,
}

impl BoundAddresses {
    pub fn new(addresses: &Addresses, shape: &[usize]) -> BoundAddresses {
        let (mut bound, cut) = (BoundAddresses::default(), cut_axes(addresses, shape));
        for window in &addresses.windows {
            let limited =
                cut.iter().zip(addresses.positions.len()..).filter(|&(&axis, _)| window[axis].len() < shape[axis]);
            let limits = limited.map(|(&axis, index)| {
                bound.words.extend([window[axis].start as isize, window[axis].len() as isize]);
                (index, bound.words.len() - 2)
            });
            bound.addressing.windows.push(limits.collect());
        }
        for (array, layout) in &addresses.sources {
            let axes = layout.merged_axes();
            bound.addressing.sources.push([*array, axes.len(), bound.words.len()]);
            bound.words.push(layout.size() as isize);
            bound.words.extend(axes.into_iter().flat_map(|(extent, stride)| [extent as isize, stride]));
            bound.reach = bound.reach.max(layout.size()).max(layout.byte_span().len() / layout.dtype.size());
        }
        bound.addressing.words = bound.words.len();
        bound
    }
}

/// For each array, whether the kernel loads it at every index of the nest.
pub(crate) fn loaded_everywhere(kernel: &Kernel) -> Vec<bool> {
    let mut loaded = vec![false; kernel.args.len()];
    for (node, window) in kernel.nodes.iter().zip(kernel.windows()) {
        if let (Expr::Load(array), None) = (node.expr, window) {
            loaded[array] = true;
        }
    }
    loaded
}
