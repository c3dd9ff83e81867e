//! The one way in which data reaches the rank that computes with it, and results reach the ranks that keep them.
//!
//! A piece uses an array *directly* if all that it touches lies in its rank's block. Otherwise it uses a packed copy,
//! which the owners fill before any piece runs, or take back after all have. Halos, transposes and broadcasts are all
//! cases of this.

use std::ops::Range;

use ndfuse_core::{Error, Layout, Result};

use super::pieces::{Piece, Use};
use super::{Base, CHECKED_FROM_BYTES, Rank};
use crate::geometry::{Footprint, common, span};
use crate::local::{Bytes, Held, Local};

/// One of this rank's pieces, with its arrays at hand.
pub struct Ready {
    pub piece: usize,
    pub args: Vec<Held>,
}

type Parcels = Vec<(usize, Bytes)>;

impl Rank {
    /// Runs this rank's pieces, and stores what they write.
    pub(super) fn run_pieces(
        &mut self,
        uses: &[Use],
        pieces: &[Piece],
        mut run: impl FnMut(&mut Local, &Piece, &[Held]) -> Result<()>,
    ) -> Result<()> {
        let mut ready = self.bring(uses, pieces)?;
        ready.sort_by_key(|ready| !pieces[ready.piece].holds_back);
        ready.iter().try_for_each(|ready| run(&mut self.local, &pieces[ready.piece], &ready.args))?;
        self.deliver(uses, pieces, &ready)
    }

    pub(super) fn is_direct(&self, one: &Use, piece: &Piece, layout: &Layout) -> bool {
        let Some(rank) = piece.rank else { return true };
        match self.cuts(&one.array) {
            _ if one.writes && piece.holds_back => false,
            Some(cuts) => common(&cuts.block(rank), &span(layout)) == span(layout),
            None => !one.writes,
        }
    }

    /// Each array that a piece cannot use directly: the numbers of the piece and of the use, and the piece's rank.
    fn indirect(&self, uses: &[Use], pieces: &[Piece]) -> Vec<(usize, usize, usize)> {
        let mut found = Vec::new();
        for (number, piece) in pieces.iter().enumerate() {
            let args = (0..uses.len()).filter(|&arg| !self.is_direct(&uses[arg], piece, &piece.layouts[arg]));
            found.extend(args.filter_map(|arg| Some((number, arg, piece.rank?))));
        }
        found
    }

    /// The bytes that would travel for these pieces.
    pub(super) fn traffic(&self, uses: &[Use], pieces: &[Piece]) -> usize {
        let remote = |(number, arg, rank): (usize, usize, usize)| {
            let (footprint, base) = (Footprint::of(&pieces[number].layouts[arg]).0, &self.bases[&uses[arg].array.id]);
            footprint.bytes() - base.cuts.as_ref().map_or(0, |cuts| footprint.within(&cuts.block(rank)).len())
        };
        self.indirect(uses, pieces).into_iter().map(remote).sum()
    }

    /// Says if most of a split array comes to one rank, and refuses copies that will not fit.
    fn check_copies(&mut self, uses: &[Use], pieces: &[Piece], indirect: &[(usize, usize, usize)]) -> Result<()> {
        let (mut needs, mut collected) = (vec![0; self.ranks], 0);
        for &(number, arg, rank) in indirect {
            let (bytes, base) =
                (Footprint::of(&pieces[number].layouts[arg]).0.bytes(), &self.bases[&uses[arg].array.id]);
            needs[rank] += bytes;
            if uses[arg].reads && bytes >= base.bytes - base.bytes / 4 && bytes > base.block(rank).len() {
                collected = bytes.max(collected);
            }
        }
        if needs.iter().any(|&bytes| bytes >= CHECKED_FROM_BYTES) {
            let takers = if pieces.len() == 1 { 1 } else { self.link.comm.node_size() };
            self.link.agree(self.check_room(needs[self.me], takers), Error::Memory)?;
        }
        if collected > 0 {
            self.tell_of_collecting(collected, if pieces.len() == 1 { "one rank" } else { "each rank" });
        }
        Ok(())
    }

    pub(super) fn bring(&mut self, uses: &[Use], pieces: &[Piece]) -> Result<Vec<Ready>> {
        self.has_shared |= pieces.iter().any(|piece| piece.rank.is_some());
        let indirect = self.indirect(uses, pieces);
        self.check_copies(uses, pieces, &indirect)?;
        let (mut sends, mut receives, mut copies) = (Parcels::new(), Parcels::new(), Vec::new());
        for (number, arg, rank) in indirect.into_iter().filter(|&(_, arg, _)| uses[arg].reads) {
            let (base, footprint) = (&self.bases[&uses[arg].array.id], Footprint::of(&pieces[number].layouts[arg]).0);
            if rank == self.me {
                let copy = self.local.take_on_host(footprint.bytes())?;
                for (owner, part) in parts(base, &footprint, rank) {
                    if owner == rank {
                        self.local.pack_into(&base.window, &footprint, &part, &mut copy.part(&part))?;
                    } else {
                        receives.push((owner, copy.part(&part)));
                    }
                }
                copies.push(((number, arg), copy));
            } else if let Some(part) = self.own_part(base, &footprint) {
                sends.push((rank, self.local.pack(&base.window, &footprint, &part)?));
            }
        }
        self.swap(&sends, &mut receives)?;

        let hold = |number: usize, arg: usize| {
            let (layout, window) = (&pieces[number].layouts[arg], &self.bases[&uses[arg].array.id].window);
            if self.is_direct(&uses[arg], &pieces[number], layout) {
                let offset = layout.offset - (window.start / layout.dtype.size()) as isize;
                return Ok(Held::new(window.memory.clone(), Layout { offset, ..layout.clone() }));
            }
            let (footprint, packed) = Footprint::of(layout);
            let memory = match copies.iter().find(|copy| copy.0 == (number, arg)) {
                Some((_, copy)) => self.local.upload(copy),
                None => self.local.take(footprint.bytes()),
            };
            Ok(Held::new(memory?, packed))
        };
        let ready =
            |piece| Ok(Ready { piece, args: (0..uses.len()).map(|arg| hold(piece, arg)).collect::<Result<_>>()? });
        (0..pieces.len()).filter(|&number| pieces[number].rank.is_none_or(|rank| rank == self.me)).map(ready).collect()
    }

    pub(super) fn deliver(&mut self, uses: &[Use], pieces: &[Piece], ready: &[Ready]) -> Result<()> {
        let (mut sends, mut receives, mut landings) = (Parcels::new(), Parcels::new(), Vec::new());
        // What is written to replicated arrays goes to everyone, in one collective.
        let (mut mine, mut lengths, mut for_all) = (Vec::new(), vec![0; self.ranks], Vec::new());
        for (number, arg, rank) in self.indirect(uses, pieces).into_iter().filter(|&(_, arg, _)| uses[arg].writes) {
            let (base, footprint) = (&self.bases[&uses[arg].array.id], Footprint::of(&pieces[number].layouts[arg]).0);
            let held = ready.iter().find(|ready| ready.piece == number).map(|ready| ready.args[arg].window());
            let copy = held.map(|copy| self.local.read(&copy, &(0..footprint.bytes()))).transpose()?;
            match (&base.cuts, copy) {
                (None, copy) => {
                    mine.extend_from_slice(copy.as_deref().unwrap_or_default());
                    lengths[rank] += footprint.bytes();
                    for_all.push((rank, base.window.clone(), footprint));
                }
                (Some(_), Some(copy)) => {
                    for (owner, part) in parts(base, &footprint, rank) {
                        if owner == rank {
                            self.local.unpack(&base.window, &footprint, &part, &copy[part.clone()])?;
                        } else {
                            sends.push((owner, copy.part(&part)));
                        }
                    }
                }
                (Some(_), None) => {
                    if let Some(part) = self.own_part(base, &footprint) {
                        receives.push((rank, self.local.take_on_host(part.len())?));
                        landings.push((base.window.clone(), footprint, part));
                    }
                }
            }
        }
        self.swap(&sends, &mut receives)?;
        for ((window, footprint, part), (_, bytes)) in landings.iter().zip(&receives) {
            self.local.unpack(window, footprint, part, bytes)?;
        }
        if !for_all.is_empty() {
            let (all, mut at) = (self.link.join(&mine, &lengths)?, 0);
            for_all.sort_by_key(|&(rank, ..)| rank);
            for (_, window, footprint) in for_all {
                self.local.unpack(&window, &footprint, &(0..footprint.bytes()), &all[at..][..footprint.bytes()])?;
                at += footprint.bytes();
            }
        }
        Ok(())
    }

    /// The packed bytes of a split base that this rank holds, if any.
    fn own_part(&self, base: &Base, footprint: &Footprint) -> Option<Range<usize>> {
        Some(footprint.within(&base.cuts.as_ref()?.block(self.me))).filter(|part| !part.is_empty())
    }

    fn swap(&mut self, sends: &Parcels, receives: &mut Parcels) -> Result<()> {
        let sends: Vec<_> = sends.iter().map(|(to, bytes)| (*to, &**bytes)).collect();
        self.link
            .exchange(&sends, &mut receives.iter_mut().map(|(from, room)| (*from, &mut **room)).collect::<Vec<_>>())
    }
}

/// Who has each part of a packed footprint. Of a replicated base, the `asker` has all.
fn parts(base: &Base, footprint: &Footprint, asker: usize) -> Vec<(usize, Range<usize>)> {
    let all = 0..footprint.bytes();
    let Some(cuts) = &base.cuts else { return vec![(asker, all)] };
    let parts = cuts.owners(&footprint.span(&all)).map(|owner| (owner, footprint.within(&cuts.block(owner))));
    parts.filter(|(_, part)| !part.is_empty()).collect()
}
