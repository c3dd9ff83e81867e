//! The terms of a float sum, computed again after their kernel has run.

use ndfuse_core::Flags;
use ndfuse_core::kernel::{Expr, Kernel, Node, Sink};

use crate::sums::is_float_sum;

/// A kernel on the same arguments whose one sink is this sum, and which loads what the first has stored. `None` if the
/// sink is no float sum, or the kernel overwrites what its terms are made of.
pub fn terms_of(kernel: &Kernel, sink: &Sink) -> Option<Kernel> {
    is_float_sum(sink.fold?, kernel.nodes[sink.value].dtype).then_some(())?;
    let (mut nodes, mut is_needed) = (kernel.nodes.clone(), vec![false; kernel.nodes.len()]);
    is_needed[sink.value] = true;
    for (value, node) in nodes.iter_mut().enumerate().rev() {
        match (kernel.sinks.iter().find(|sink| sink.value == value && sink.fold.is_none()), node.expr) {
            (_, Expr::Scalar(_)) => is_needed[value] = true,
            _ if !is_needed[value] => {}
            (Some(store), _) => node.expr = Expr::Load(store.arg),
            (_, Expr::Load(arg)) if kernel.sinks.iter().any(|sink| sink.arg == arg) => return None,
            _ => node.expr.inputs().iter().for_each(|&input| is_needed[input] = true),
        }
    }
    let renumber = |value: usize| is_needed[..value].iter().filter(|&&is_needed| is_needed).count();
    let needed = nodes.iter().zip(&is_needed).filter(|(_, is_needed)| **is_needed);
    let nodes = needed.map(|(node, _)| Node { expr: node.expr.map_inputs(renumber), watch: Flags::NONE, ..*node });
    let sinks = vec![Sink { value: renumber(sink.value), watch: Flags::NONE, ..*sink }];
    Some(Kernel { args: kernel.args.clone(), nodes: nodes.collect(), sinks })
}
