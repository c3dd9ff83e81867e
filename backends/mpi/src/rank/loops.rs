//! Runs a kernel on all ranks.

use std::borrow::Cow;

use ndfuse_core::kernel::{Expr, Site};
use ndfuse_core::{Axes, Result};

use super::Rank;
use super::pieces::{Cutting, Piece, Use};
use crate::command::Loop;
use crate::formula::{integer, with_first_index};
use crate::geometry::{Share, outermost};
use crate::local::Raised;

pub(super) fn uses(work: &Loop, axis: Option<usize>) -> Vec<Use> {
    let one = |arg: usize| Use {
        array: work.args[arg].clone(),
        reads: work.kernel.loads(arg),
        writes: work.kernel.sinks.iter().any(|sink| sink.arg == arg),
        axis,
    };
    (0..work.args.len()).map(one).collect()
}

impl Rank {
    /// Gives the exceptions that this rank met. The loop is not cut along the `barred` axes.
    pub(super) fn run_loop(&mut self, work: &Loop, barred: Axes) -> Result<Raised> {
        let (elements, mut uses) = (work.shape.iter().product(), uses(work, None));
        let axis = if self.is_for_everyone(&uses, elements) { None } else { self.axis_to_cut(work, &uses, barred) };
        let Some(axis) = axis else { return self.launch(work, &uses, &[self.whole(&uses)]) };
        uses.iter_mut().for_each(|one| one.axis = Some(axis));
        let shares = self.shares(&uses, Cutting::Edges { grain: 1, elements });
        if work.folded.contains(axis) && shares.len() > 1 {
            return self.fold_across(work, axis, &shares);
        }
        // The rest of a stencil in place still needs the old values of its edges.
        let piece =
            |share: &Share| Piece { holds_back: work.shift.is_some() && share.is_edge, ..Piece::of(&uses, share) };
        self.launch(work, &uses, &shares.iter().map(piece).collect::<Vec<_>>())
    }

    /// The axis along which the largest split array is split; failing that, the outermost of a result.
    fn axis_to_cut(&self, work: &Loop, uses: &[Use], barred: Axes) -> Option<usize> {
        let allowed = |axis: usize| !barred.contains(axis);
        let bid = |one: &Use| {
            let (layout, is_split) = (&one.array.layout, self.cuts(&one.array).is_some());
            let weight = if is_split { layout.distinct_size() } else { 0 };
            Some(((weight, one.writes), outermost(layout, allowed)?))
        };
        let best = uses.iter().filter_map(bid).max_by_key(|bid| bid.0).map(|bid| bid.1);
        best.or_else(|| (0..work.shape.len()).find(|&axis| work.shape[axis] > 1 && allowed(axis)))
    }

    /// Runs the loop's kernel on each piece.
    pub(super) fn launch(&mut self, work: &Loop, uses: &[Use], pieces: &[Piece]) -> Result<Raised> {
        let (mut work, mut scalars, mut old_nodes) = (Cow::Borrowed(work), work.scalars.clone(), None);
        if pieces.len() > 1 && work.kernel.nodes.iter().any(|node| node.expr == Expr::Index) {
            let (kernel, old) = with_first_index(&work.kernel, scalars.len());
            (work.to_mut().kernel, old_nodes) = (kernel, Some(old));
        }
        let mut raised = Raised::new();
        self.run_pieces(uses, pieces, |local, piece, args| {
            scalars.truncate(work.scalars.len());
            scalars.extend(old_nodes.as_ref().map(|_| integer(piece.rows.start)));
            raised.extend(local.launch_with(&work, args, &scalars, work.shift.filter(|_| !piece.holds_back))?);
            Ok(())
        })?;
        for (site, _) in &mut raised {
            if let (Site::Node(node), Some(old)) = (site, &old_nodes) {
                *node = old[*node];
            }
        }
        Ok(raised)
    }
}
