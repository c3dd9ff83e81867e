//! A program run in several ways side by side, so that rounding can be told from a fault.
//!
//! One lane is fused as the run was. In another, each instruction runs alone, is held to the reference, and passes
//! the device's own result on. So those two lanes can part only where fusion changes a result.

use std::collections::HashMap;

use ndfuse_conformance::{Difference, Tolerance, Values, difference};
use ndfuse_trace::{Place, Reading, Reads, Replay, Step};

use super::nudge::{explained, nudge};
use super::tolerance::{REFERENCE, is_exact, loose, tolerance};
use super::{Alone, Comparison, USUAL_ULPS, values};
use crate::command::file::failed;
use crate::command::output::Failure;

/// Why an array may rightly differ between lanes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Doubt {
    /// It depends on a rounding that devices are free in.
    Rounded,
    /// It depends on a choice that such a rounding may have tipped, or the rounding has grown without bound.
    Unbounded,
}

pub(super) enum Judgement {
    Agrees,
    /// It differs, and rounding may explain any difference.
    Undecided,
    /// Only nudged lanes can tell.
    NeedsNudges,
    DiffersAlone(Difference),
    DiffersFused(Difference),
    /// The run itself read what is wrong, and the fused lane does not.
    Unrepeatable(Option<Difference>),
}

pub(super) struct Lanes<'a> {
    comparison: &'a Comparison<'a>,
    fused: Replay,
    /// The device, and the reference.
    alone: [Replay; 2],
    /// Two lanes whose roundings are made worse in opposite ways, if they were asked for. They go if one fails.
    nudged: Option<Vec<Replay>>,
    doubts: HashMap<u64, Doubt>,
}

impl<'a> Lanes<'a> {
    pub fn new(comparison: &'a Comparison<'a>, with_nudges: bool) -> Lanes<'a> {
        let replay = |runtime| Replay::new(runtime, Reads::Dropped, None);
        Lanes {
            comparison,
            fused: Replay::new(comparison.runtimes[0], Reads::Returned, None),
            alone: comparison.runtimes.map(replay),
            nudged: with_nudges.then(|| vec![replay(*REFERENCE), replay(*REFERENCE)]),
            doubts: HashMap::new(),
        }
    }

    /// Takes the step with this index, and judges it if it is an instruction or a read.
    pub fn step(&mut self, index: usize, step: &Step) -> Result<Option<Judgement>, Failure> {
        let alone = self.comparison.step_alone(&mut self.alone, step, USUAL_ULPS.into())?;
        let reading =
            self.fused.step(step).map_err(|error| failed(step, self.comparison.runtimes[0].device(), error))?;
        if self.step_nudged(index, step, alone.as_ref()).is_err() {
            self.nudged = Some(Vec::new());
        }
        let (Some(instruction), Some(alone)) = (step.instruction(), alone) else {
            return reading.map(|reading| self.judge_reading(&reading, step)).transpose();
        };
        let (out, dtype) = (instruction.out.array(), alone.result.dtype);
        let inherited = instruction.reads().filter_map(|input| self.doubts.get(&input.array()).copied()).max();
        let inherited = inherited.map(|doubt| if dtype.is_inexact() { doubt } else { Doubt::Unbounded });
        let own = (!is_exact(&instruction.action, dtype)).then_some(Doubt::Rounded);
        let is_replaced = || !instruction.action.updates() && self.is_whole(&instruction.out);
        let kept = self.doubts.get(&out).copied().filter(|_| !is_replaced());
        match inherited.max(own).max(kept) {
            Some(doubt) => self.doubts.insert(out, doubt),
            None => self.doubts.remove(&out),
        };
        Ok(Some(alone.difference.map_or(Judgement::Agrees, Judgement::DiffersAlone)))
    }

    fn step_nudged(&mut self, index: usize, step: &Step, alone: Option<&Alone>) -> ndfuse_core::Result<()> {
        let Some(lanes @ [_, ..]) = self.nudged.as_deref_mut() else { return Ok(()) };
        lanes.iter_mut().try_for_each(|lane| lane.step(step).map(drop))?;
        let (Some(instruction), Some(Alone { inputs, result, .. })) = (step.instruction(), alone) else {
            return Ok(());
        };
        if is_exact(&instruction.action, result.dtype) || !result.dtype.is_inexact() {
            return Ok(());
        }
        let (allowed, place) = (tolerance(&instruction.action, inputs, result, USUAL_ULPS.into())?, &instruction.out);
        lanes.iter().zip([1.0, -1.0]).try_for_each(|(lane, sign)| {
            lane.store(place, &nudge(&lane.fetch(place, step)?, result, &allowed, index, sign), step)
        })
    }

    /// Judges what the step that has just been taken wrote, as if the program had read it there.
    pub fn probe(&mut self, place: &Place, step: &Step) -> Result<Judgement, Failure> {
        self.judge(place, &values(place, self.fused.fetch(place, step)?), step)
    }

    fn judge_reading(&mut self, reading: &Reading, step: &Step) -> Result<Judgement, Failure> {
        let place = reading.place();
        let repeated = values(place, reading.bytes().to_vec());
        let judgement = self.judge(place, &repeated, step)?;
        if !matches!(judgement, Judgement::Agrees | Judgement::Undecided) {
            return Ok(judgement);
        }
        if reading.is_as_recorded() != Some(false) {
            return self.bring_in_step(place, &repeated, step).map(|()| judgement);
        }
        Ok(match reading.recorded_bytes() {
            Some(bytes) => match self.judge(place, &values(place, bytes.to_vec()), step)? {
                Judgement::DiffersFused(found) => Judgement::Unrepeatable(Some(found)),
                other => other,
            },
            None if self.doubts.contains_key(&place.array()) => Judgement::Undecided,
            None => Judgement::Unrepeatable(None),
        })
    }

    fn judge(&mut self, place: &Place, found: &Values, step: &Step) -> Result<Judgement, Failure> {
        let wanted = values(place, self.alone[1].fetch(place, step)?);
        let Some(doubt) = self.doubts.get(&place.array()).copied() else {
            return Ok(difference(found, &wanted, &Tolerance::Exact).map_or(Judgement::Agrees, Judgement::DiffersFused));
        };
        if found.bytes == wanted.bytes || difference(found, &wanted, &loose(&wanted)).is_none() {
            return Ok(Judgement::Agrees);
        }
        let lanes = match self.nudged.as_deref() {
            _ if doubt == Doubt::Unbounded || !wanted.dtype.is_inexact() => return Ok(Judgement::Undecided),
            Some([]) => return Ok(Judgement::Undecided),
            Some(lanes) => lanes,
            None => return Ok(Judgement::NeedsNudges),
        };
        let nudged = lanes.iter().map(|lane| lane.fetch(place, step)).collect::<Result<Vec<_>, _>>()?;
        let Some(allowed) = explained(&wanted, &nudged) else {
            // In chaos the lanes may meet again by chance, and must not be believed then.
            self.doubts.values_mut().for_each(|doubt| *doubt = Doubt::Unbounded);
            return Ok(Judgement::Undecided);
        };
        Ok(difference(found, &wanted, &allowed).map_or(Judgement::Agrees, Judgement::DiffersFused))
    }

    /// Gives every lane the values that the run read, so that a difference which has been allowed does not grow.
    fn bring_in_step(&mut self, place: &Place, read: &Values, step: &Step) -> Result<(), Failure> {
        if self.doubts.contains_key(&place.array()) {
            let mut lanes = self.alone.iter().chain(self.nudged.iter().flatten());
            lanes.try_for_each(|lane| lane.store(place, &read.bytes, step))?;
            if self.is_whole(place) {
                self.doubts.remove(&place.array());
            }
        }
        Ok(())
    }

    fn is_whole(&self, place: &Place) -> bool {
        let bytes = |layout: &ndfuse_core::Layout| layout.size() * layout.dtype.size();
        let whole = self.alone[1].view(place).map(|view| bytes(&view.inspect_base().whole));
        place.layout().is_injective() && whole == Ok(bytes(place.layout()))
    }
}
