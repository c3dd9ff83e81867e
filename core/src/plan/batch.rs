//! The queue with its bases numbered, so that the passes can keep their facts in vectors.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use typed_arena::Arena;

use super::{Entry, PlanKey};
use crate::array::{Base, View};
use crate::bytecode::Action;

/// A value that is written in more parts than this is stored. An array that is padded along three axes has as many.
pub(crate) const MOST_PARTS: usize = 27;

pub(crate) type BaseId = usize;

/// The bases that an entry writes and reads.
pub(crate) struct Links {
    pub out: BaseId,
    pub reads: SmallVec<[BaseId; 3]>,
}

pub(crate) struct Batch<'a> {
    pub entries: &'a [Entry],
    pub links: Vec<Links>,
    pub bases: Vec<&'a Arc<Base>>,
    /// Whether anything outside the queue holds the base. If not, nobody can ever ask for its value.
    pub(super) named: Vec<bool>,
    /// Whether a library holds the base, which then counts as named.
    pub(super) held: Vec<bool>,
    /// Whether the base has no value before the batch runs, like a result or an array from `empty`.
    pub(super) is_new: Vec<bool>,
    /// The entry that is the base's only writer, if it fills a new base.
    pub(super) definition: Vec<Option<usize>>,
    /// The entries that write the base, if all come before its first reader and all but the first are elementwise.
    pub(super) parts: Vec<SmallVec<[usize; 2]>>,
    /// The views that the planner derives.
    pub(super) views: &'a Arena<View>,
    ids: FxHashMap<*const Base, BaseId>,
}

impl<'a> Batch<'a> {
    pub fn new(entries: &'a [Entry], views: &'a Arena<View>) -> Batch<'a> {
        let mut ids = FxHashMap::with_capacity_and_hasher(2 * entries.len(), Default::default());
        let (mut bases, mut holds) = (Vec::with_capacity(2 * entries.len()), Vec::with_capacity(2 * entries.len()));
        let mut number = |view: &'a View| {
            let id = *ids.entry(Arc::as_ptr(&view.base)).or_insert(bases.len());
            if id == bases.len() {
                bases.push(&view.base);
                holds.push(0);
            }
            holds[id] += 1;
            id
        };
        let link = |entry: &'a Entry| Links {
            reads: entry.instruction.reads().map(&mut number).collect(),
            out: number(&entry.instruction.out),
        };
        let links: Vec<Links> = entries.iter().map(link).collect();
        let held = bases.iter().map(|base| base.is_held()).collect();
        let named = bases.iter().zip(holds).map(|(base, holds)| base.is_held() || Arc::strong_count(base) > holds);
        let named = named.collect();
        let (mut definition, mut is_new) = (vec![None; bases.len()], vec![false; bases.len()]);
        let (mut parts, mut is_closed) = (vec![SmallVec::new(); bases.len()], vec![false; bases.len()]);
        for (at, (entry, links)) in entries.iter().zip(&links).enumerate() {
            definition[links.out] = entry.fresh.then_some(at);
            is_new[links.out] |= entry.fresh;
            links.reads.iter().for_each(|&base| is_closed[base] = true);
            let is_part = entry.fresh || matches!(entry.instruction.action, Action::Map(..));
            is_closed[links.out] |= !is_part || parts[links.out].len() == MOST_PARTS;
            if is_closed[links.out] { parts[links.out].clear() } else { parts[links.out].push(at) }
        }
        Batch { entries, links, bases, named, held, is_new, definition, parts, views, ids }
    }

    /// Takes which bases were named and held from an earlier look, since other threads may drop their handles at any
    /// time.
    pub fn with_names(mut self, plan_key: &PlanKey) -> Batch<'a> {
        self.named.copy_from_slice(&plan_key.named);
        self.held.copy_from_slice(&plan_key.held);
        self.is_new.iter_mut().zip(&plan_key.unallocated).for_each(|(is_new, unallocated)| *is_new |= unallocated);
        self
    }

    pub fn id(&self, base: &Base) -> Option<BaseId> {
        self.ids.get(&std::ptr::from_ref(base)).copied()
    }

    /// An entry's array inputs, with their bases.
    pub(super) fn reads(&self, entry: usize) -> impl Iterator<Item = (BaseId, &'a View)> + Clone {
        self.links[entry].reads.iter().copied().zip(self.entries[entry].instruction.reads())
    }

    /// An entry's array inputs with their places among them, less those that repeat an earlier one.
    pub(super) fn distinct_reads(&self, entry: usize) -> impl Iterator<Item = (usize, BaseId, &'a View)> {
        let (reads, gathers) = (self.reads(entry), self.entries[entry].instruction.action == Action::Gather);
        reads.clone().enumerate().filter_map(move |(position, (base, view))| {
            let is_same =
                |(other, earlier): (BaseId, &View)| other == base && earlier.layout.same_elements(&view.layout);
            (gathers || !reads.clone().take(position).any(is_same)).then_some((position, base, view))
        })
    }

    /// Whether the entry is an elementwise formula for an array that nothing else writes.
    pub(super) fn is_formula(&self, entry: usize) -> bool {
        self.definition[self.links[entry].out] == Some(entry)
            && self.entries[entry].fuses()
            && matches!(self.entries[entry].instruction.action, Action::Map(..) | Action::Range)
    }
}
