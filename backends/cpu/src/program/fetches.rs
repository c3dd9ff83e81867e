//! The nodes that no tile loop computes: pieces, positions, gathers and draws. Each is fetched into a slot.
//!
//! For `np.roll(x, 1) * 2`, two fetches copy the pieces of `x` into one slot, and then one step doubles it.

use ndfuse_core::bytecode::Distribution;
use ndfuse_core::kernel::{Expr, Value};

use super::{Access, Given, Home, OperandId, Program, TO_THE_END, UNPLACED};

pub struct Fetch {
    /// The step that it runs before.
    pub before: usize,
    /// It fills only the part of a tile that lies in this window.
    pub window: Option<usize>,
    pub to: OperandId,
    pub from: Fetched,
}

pub enum Fetched {
    /// A scalar, a slot, or an argument where it lies.
    Operand(OperandId),
    /// The same, for a piece of this one of [`Program::joins`]. The windows are those of the pieces on top of it.
    Piece {
        operand: OperandId,
        join: usize,
        above: Vec<usize>,
    },
    Position(usize),
    /// From an argument, at the positions in an operand.
    Gather {
        arg: usize,
        positions: OperandId,
    },
    /// From an argument, at one of the kernel's own positions. Those come in runs.
    Runs {
        arg: usize,
        position: usize,
    },
    /// The scalars are the call, the key and two parameters.
    Draw {
        distribution: Distribution,
        position: usize,
        scalars: [OperandId; 4],
    },
}

impl Fetch {
    /// Time for one element, in additions, roughly.
    pub(super) fn cost(&self) -> usize {
        match self.from {
            Fetched::Operand(_) | Fetched::Piece { .. } | Fetched::Position(_) => 1,
            Fetched::Runs { .. } => 2,
            Fetched::Gather { .. } => 8,
            Fetched::Draw { .. } => 24,
        }
    }
}

/// The piece whose nodes are being added, and the slot of the whole.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub window: usize,
    pub value: Value,
    pub slot: OperandId,
}

impl Program {
    /// Whether a tile that lies in one piece of each value has nothing to fetch.
    pub fn reads_pieces_in_place(&self) -> bool {
        let is_direct = |operand: OperandId| self.operands[operand].home == Home::Arg(Access::Direct);
        self.fetches.iter().all(|fetch| matches!(fetch.from, Fetched::Piece { operand, .. } if is_direct(operand)))
    }

    /// Adds the fetch of a node, if it needs one that it does not have, and its inputs are there.
    pub(super) fn add_fetch(&mut self, given: Given<'_>, value: Value, piece: Option<Piece>, places: &mut [OperandId]) {
        let (kernel, _, windows) = given;
        let is_input = |takes: fn(&Expr) -> bool| {
            kernel.nodes.iter().any(|node| takes(&node.expr) && node.expr.inputs().contains(&value))
        };
        let own_position = |value: Value| match kernel.nodes[value].expr {
            Expr::Position(position) => Some(position),
            _ => None,
        };
        let from = match kernel.nodes[value].expr {
            _ if places[value] != UNPLACED => return,
            // A chain of pieces is added from its last.
            Expr::Piece(..) if kernel.nodes.iter().any(|node| lies_on(&node.expr) == Some(value)) => return,
            Expr::Piece(..) => return self.add_pieces(given, value, places),
            Expr::Position(_) if is_input(|expr| matches!(expr, Expr::Draw { .. })) => return,
            Expr::Position(_)
                if is_input(|expr| matches!(expr, Expr::Gather(..)))
                    && !is_input(|expr| !matches!(expr, Expr::Gather(..)))
                    && kernel.sinks.iter().all(|sink| sink.value != value) =>
            {
                return;
            }
            Expr::Load(arg) => Fetched::Operand(arg),
            Expr::Position(position) => Fetched::Position(position),
            Expr::Gather(arg, positions) => match own_position(positions) {
                Some(position) => Fetched::Runs { arg, position },
                None if places[positions] == UNPLACED => return,
                None => {
                    self.operands[places[positions]].last_use = TO_THE_END;
                    Fetched::Gather { arg, positions: places[positions] }
                }
            },
            Expr::Draw { distribution, position, scalars } => {
                let position = own_position(position).expect("a draw is at a position of the kernel's own");
                Fetched::Draw { distribution, position, scalars: std::array::from_fn(|at| places[scalars + at]) }
            }
            _ => return,
        };
        let whole = piece.filter(|piece| piece.value == value).map(|piece| piece.slot);
        places[value] = whole.unwrap_or_else(|| self.own_slot(kernel.nodes[value].dtype));
        self.fetches.push(Fetch { before: self.steps.len(), window: windows[value], to: places[value], from });
    }

    fn add_pieces(&mut self, given: Given<'_>, last: Value, places: &mut [OperandId]) {
        let nodes = &given.0.nodes;
        let (slot, join) = (self.own_slot(nodes[last].dtype), self.joins.len());
        places[last] = self.add_operand(self.operands[slot].home, nodes[last].dtype, TO_THE_END);
        self.joins.push([slot, places[last]]);
        let chain = std::iter::successors(Some(last), |&piece| lies_on(&nodes[piece].expr));
        let piece = |node: Value| match nodes[node].expr {
            Expr::Piece(window, [value, _]) => Piece { window, value, slot },
            _ => unreachable!("a piece lies on a piece"),
        };
        let mut pieces: Vec<Piece> = chain.map(piece).collect();
        while let Some(piece) = pieces.pop() {
            self.add_nodes(given, Some(piece), places);
            if places[piece.value] != slot {
                let above = pieces.iter().map(|piece| piece.window).collect();
                let from = Fetched::Piece { operand: places[piece.value], join, above };
                self.fetches.push(Fetch { before: self.steps.len(), window: Some(piece.window), to: slot, from });
            }
        }
    }
}

/// The earlier piece that a piece lies on.
fn lies_on(expr: &Expr) -> Option<Value> {
    match *expr {
        Expr::Piece(_, [value, earlier]) if earlier != value => Some(earlier),
        _ => None,
    }
}
