//! The planner: decides which queued instructions run now, and in which kernels.
//!
//! It works in passes over one [`Batch`]. `select` finds what must run. `inline` picks the values that are computed
//! wherever they are used, and so need no memory; `expand` follows reads through them. `group` gathers the other
//! instructions, the roots, into loop nests. `feed` and `products` move those that can share a library call's launch.
//! `chain` joins nests that can run a block of rows at a time, as `rows` does for a GPU, and `lower` writes a nest as a
//! kernel. `peak` checks the plan's memory, and may have it made again in segments.

mod batch;
mod chain;
mod duration;
mod expand;
mod feed;
mod group;
mod inline;
mod key;
mod lower;
mod peak;
mod products;
mod reindex;
mod rows;
mod select;
mod transient;
mod tree;

use std::collections::BTreeSet;
use std::ops::Range;

pub(crate) use batch::{BaseId, Batch, MOST_PARTS};
pub(crate) use group::Group;
pub(crate) use key::{Bases, PlanKey};
pub(crate) use lower::{Argument, Lowered};
use ndfuse_types::{Number, Op, Scalar};

use crate::array::{Base, View};
use crate::backend::Abilities;
use crate::bytecode::{Action, Instruction, Operand, Origin};
use crate::runtime::Side;
use inline::Role;
use peak::Segments;
use select::Demand;

const LARGEST_PLANNED_EXPONENT: u8 = 16;

/// A queued instruction. The inputs of a `Map` have been broadcast to its output's shape.
pub(crate) struct Entry {
    pub instruction: Instruction<View>,
    pub origin: Origin,
    /// The output is the whole of a base that was made for it.
    pub fresh: bool,
    pub side: Side,
    /// How many flushes have computed this value without storing it.
    pub recomputed: u8,
    /// It has not been evaluated yet, and the program has not interrupted it.
    pub is_owed: bool,
    /// How many instructions the runtime had queued before it.
    pub serial: u64,
}

impl Entry {
    /// The shape of the loop nest.
    fn shape(&self) -> &[usize] {
        match (self.instruction.action, self.instruction.reads().next()) {
            (Action::Fold { .. }, Some(input)) => input.shape(),
            _ => self.instruction.out.shape(),
        }
    }

    /// The elements in the loop nest.
    pub fn size(&self) -> usize {
        self.shape().iter().fold(1, |size, &extent| size.saturating_mul(extent))
    }

    /// About how many additions it takes on its own.
    pub fn work(&self) -> usize {
        self.size().saturating_mul(duration::own_cost(self))
    }

    /// The exponent, if this raises to a small whole power. It is part of the plan, so that a formula which repeats a
    /// power computes it once.
    fn whole_exponent(&self) -> Option<u8> {
        let (Action::Map(Op::Power, _), [_, Operand::Scalar(exponent)]) =
            (self.instruction.action, &self.instruction.inputs[..])
        else {
            return None;
        };
        let whole = exponent.number().parts().0 as u8;
        let is_exact = Scalar::new(exponent.dtype(), Number::Int(whole.into())).bytes() == exponent.bytes();
        (is_exact && whole <= LARGEST_PLANNED_EXPONENT).then_some(whole)
    }

    /// Whether the instruction can be written as a kernel.
    pub fn has_kernel(&self) -> bool {
        self.instruction.action.has_kernel()
    }

    /// Whether nothing that the output's base held before survives.
    fn overwrites_base(&self) -> bool {
        self.instruction.out.covers_base() && !self.instruction.action.updates()
    }

    /// Whether it can share that kernel with others.
    fn fuses(&self) -> bool {
        self.has_kernel() && self.side == Side::Device
    }
}

/// What a flush must achieve.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    /// The base holds its value.
    Value(&'a Base),
    /// The base holds its value and nothing queued reads it, so that it may be written.
    Claim(&'a Base),
    /// Nothing queued touches memory that a library holds.
    Held,
    /// The queue is empty, but for values that are cheaper to compute when they are needed than to store.
    Backlog,
    /// Each operation has been evaluated, and so has given its warnings. Its value need not be stored.
    Evaluated,
    /// The queue is empty.
    Everything,
}

/// Why a kernel took in no further instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FusionBreak {
    /// The program read an array.
    Read,
    /// The program asked for a flush.
    Flush,
    /// A loop on the host, over index arrays or a mask, needed its result.
    Indexing,
    /// A small operation could not wait.
    Urgent,
    /// An operation was on memory that foreign code can see.
    Exposed,
    /// An operation was under a strict error state.
    Strict,
    /// Fusion is switched off.
    FusionOff,
    /// The queue reached a limit.
    QueueFull,
    /// A later operation uses the same memory through another view.
    Overlap,
    /// A later operation needs the finished result of a reduction, a scan or a library call.
    Result,
    /// A later operation folds along other axes, or cannot be fused.
    Mismatch,
    /// The kernel reached its limit of operations or arguments.
    Limit,
}

/// What becomes of a base in this flush.
#[derive(Clone, Copy, Default)]
pub(crate) struct Life {
    /// Its value is needed after the flush.
    pub kept: bool,
    /// The first and last group that touch it.
    pub groups: Option<(usize, usize)>,
    /// The last group that reads it, or 0. It is past all groups for an unused result, which is stored.
    last_read: usize,
    /// It exists only inside one launch.
    pub local: bool,
}

impl Life {
    /// Whether its value must reach memory, whoever reads it in this flush.
    fn is_stored(&self) -> bool {
        self.kept || self.last_read == usize::MAX
    }
}

pub(crate) struct Plan<'a> {
    pub batch: Batch<'a>,
    roles: Vec<Role>,
    /// For each entry, whether a kernel of this flush computes it.
    computed: Vec<bool>,
    /// For each entry, whether it is still queued afterwards.
    pub stays: Vec<bool>,
    /// In the order in which they run.
    pub groups: Vec<Group<'a>>,
    /// The groups of each launch.
    pub launches: Vec<Range<usize>>,
    pub lives: Vec<Life>,
}

impl<'a> Plan<'a> {
    /// Whatever this reads of the batch and the goal must be in their [`PlanKey`].
    pub fn new(batch: Batch<'a>, goal: Goal<'_>, ending: FusionBreak, abilities: Abilities) -> Plan<'a> {
        let demands = select::select(&batch, goal);
        let request = (goal, ending, abilities);
        let plan = Plan::in_segments(batch, &demands, &Segments::default(), request);
        match peak::segments(&plan, &demands) {
            Some(segments) => Plan::in_segments(plan.batch, &demands, &segments, request),
            None => plan,
        }
    }

    fn in_segments(
        batch: Batch<'a>,
        demands: &[Demand],
        segments: &Segments,
        (goal, ending, abilities): (Goal<'_>, FusionBreak, Abilities),
    ) -> Plan<'a> {
        let assigned = inline::assign_roles(&batch, demands, segments, goal, abilities);
        let consumers = feed::find_consumers(&batch, demands, &assigned.roles, abilities);
        let mut groups = group::gather(&batch, demands, &assigned, segments, &consumers, ending, abilities);
        let inline::Roles { roles, stays, computed, .. } = assigned;

        let mut lives: Vec<Life> = batch.named.iter().map(|&kept| Life { kept, ..Life::default() }).collect();
        for links in batch.links.iter().zip(&stays).filter_map(|(links, &stays)| stays.then_some(links)) {
            links.reads.iter().chain([&links.out]).for_each(|&base| lives[base].kept = true);
        }
        for (links, _) in batch.links.iter().zip(demands).filter(|(_, demand)| **demand == Demand::Unused) {
            lives[links.out].last_read = usize::MAX;
        }
        feed::attach_producers(&batch, &mut groups, &mut lives, abilities);
        if abilities.products {
            products::pair(&batch, &mut groups, &lives);
        }
        for (number, group) in groups.iter().enumerate() {
            for access in &group.accesses {
                let life = &mut lives[access.base];
                life.groups = Some((life.groups.map_or(number, |(first, _)| first), number));
                if !access.writes {
                    life.last_read = life.last_read.max(number);
                }
            }
        }
        let mut launches = if abilities.stages {
            chain::chain(&batch, &groups, &mut lives)
        } else if abilities.rows {
            rows::join(&batch, &groups, &mut lives)
        } else {
            (0..groups.len()).map(|group| group..group + 1).collect()
        };
        feed::join_launches(&batch, &groups, &lives, &mut launches);
        Plan { batch, roles, computed, stays, groups, launches, lives }
    }

    /// The library call that ends the launch of these groups, if that has more: a consumer, or the second of a pair.
    pub fn consumer(&self, groups: &Range<usize>) -> Option<usize> {
        Some(self.groups[groups.end - 1].roots[0])
            .filter(|&root| groups.len() > 1 && !self.batch.entries[root].has_kernel())
    }

    /// Whether this flush computes the entry's value on the way to others, without storing it.
    pub fn recomputes(&self, entry: usize) -> bool {
        self.roles[entry].is_inlined() && self.computed[entry]
    }

    /// Whether the entry's value reaches memory, if only between the stages of a launch.
    pub fn stores(&self, entry: usize) -> bool {
        let life = self.lives[self.batch.links[entry].out];
        let is_read_later = |group: usize| life.kept || life.last_read > group;
        let group = self.groups.iter().position(|group| group.roots.contains(&entry));
        group.is_some_and(|group| !self.batch.entries[entry].has_kernel() || is_read_later(group))
    }

    /// The entries that these groups compute, in program order: their roots, and what is inlined in those.
    pub fn entries_of(&self, groups: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut unvisited: Vec<usize> = groups.flat_map(|group| self.groups[group].roots.iter().copied()).collect();
        let mut entries = BTreeSet::new();
        while let Some(entry) = unvisited.pop() {
            if entries.insert(entry) {
                let reads = self.batch.links[entry].reads.iter();
                unvisited.extend(reads.flat_map(|&base| inline::inlined(&self.batch, &self.roles, base)));
            }
        }
        entries.into_iter().collect()
    }

    /// The bases in memory that a root reads, itself or through inlined values.
    pub fn bases_read(&self, root: usize) -> Vec<BaseId> {
        let mut bases = Vec::new();
        expand::visit_tree(&self.batch, &self.roles, root, &mut |base, _, _| bases.push(base));
        bases
    }
}
