//! What every rank does for a command. All take the same decisions, since they depend on the command alone.

mod exchange;
mod folds;
mod indexed;
mod library;
mod link;
mod loops;
mod pieces;
mod transfers;

use std::ops::Range;

pub use link::Link;
use ndfuse_core::kernel::Site;
use ndfuse_core::{Axes, Error, Flags, Layout, Result, log};
use rustc_hash::FxHashMap;

use crate::command::{Array, Command, Counts, Id, Message, Placement};
use crate::geometry::{Cuts, outermost};
use crate::local::{Local, Raised, Window};
use crate::room;

/// A block's memory starts at a multiple of this, so that every element keeps its alignment.
const ALIGNMENT: usize = 64;
/// From this size on, ranks ask each other whether they have the memory. A smaller request that fails ends the job.
const CHECKED_FROM_BYTES: usize = 32 << 20;

/// A base, as one rank knows it.
struct Base {
    bytes: usize,
    /// `None` if every rank has all of it.
    cuts: Option<Cuts>,
    window: Window,
}

impl Base {
    fn block(&self, rank: usize) -> Range<usize> {
        self.cuts.as_ref().map_or(0..self.bytes, |cuts| cuts.block(rank))
    }
}

/// Rank 0's own side of a transfer.
pub enum Payload<'a> {
    None,
    From(&'a [u8]),
    Into(&'a mut [u8]),
}

#[derive(Default)]
pub struct Answer {
    pub raised: Raised,
    pub counts: Vec<Counts>,
}

pub struct Rank {
    pub link: Link,
    pub local: Local,
    me: usize,
    ranks: usize,
    split_from: usize,
    bases: FxHashMap<Id, Base>,
    /// How many bases exist only for this command. Their numbers count down from the last.
    temporaries: u64,
    /// What the command does, for messages.
    doing: &'static str,
    /// Whether ranks have done different work for this command.
    has_shared: bool,
    largest_collected: usize,
}

impl Rank {
    pub fn new(link: Link, local: Local, split_from: usize) -> Rank {
        let (me, ranks, bases) = (link.comm.rank(), link.comm.size(), FxHashMap::default());
        Rank {
            link,
            local,
            me,
            ranks,
            split_from,
            bases,
            temporaries: 0,
            doing: "",
            has_shared: false,
            largest_collected: 0,
        }
    }

    pub fn has(&self, id: Id) -> bool {
        self.bases.contains_key(&id)
    }

    pub fn perform(&mut self, message: &Message, payload: Payload<'_>) -> Result<Answer> {
        (self.link.has_agreed_to_fail, self.has_shared) = (false, false);
        message.freed.iter().for_each(|id| _ = self.bases.remove(id));
        let answer = self.place(&message.placed).and_then(|()| self.obey(&message.command, payload));
        (0..std::mem::take(&mut self.temporaries)).for_each(|number| _ = self.bases.remove(&(Id::MAX - number)));
        answer
    }

    fn obey(&mut self, command: &Command, payload: Payload<'_>) -> Result<Answer> {
        let mut answer = Answer::default();
        match command {
            Command::Launch(work) => {
                self.doing = "a broadcast operand";
                let raised = self.run_loop(work, Axes::NONE)?;
                let watched = work.kernel.nodes.iter().map(|node| node.watch);
                let watches = watched.chain(work.kernel.sinks.iter().map(|sink| sink.watch)).any(Flags::any);
                answer.raised = if watches { self.pool_exceptions(raised)? } else { raised };
            }
            Command::Execute(instruction) => {
                self.doing = instruction.action.name();
                let raised = Some(self.execute(instruction)?).filter(|flags| flags.any());
                answer.raised = Vec::from_iter(raised.map(|flags| (Site::Sink(0), flags)));
                if library::may_raise(instruction) {
                    answer.raised = self.pool_exceptions(answer.raised)?;
                }
            }
            Command::Write(id, addresses) => self.write(*id, addresses, payload)?,
            Command::Read(id, addresses) => self.read(*id, addresses, payload)?,
            Command::Save(id, addresses, file) => self.save(*id, addresses, file)?,
            Command::Load(id, addresses, file) => self.load(*id, addresses, file)?,
            Command::Sync => {
                let synced = self.local.device.memory().map_or(Ok(()), |memory| memory.sync());
                self.link.agree(synced, Error::Device)?;
            }
            Command::Count => {
                // Counting is not counted.
                let mut counts = Counts { peak_bytes: self.local.pool.peak_bytes() as u64, ..self.link.counts };
                counts.collectives -= 1;
                answer.counts = self.link.gather(&counts)?;
                self.link.counts = counts;
            }
            Command::Stop => {}
        }
        Ok(answer)
    }

    /// The floating-point exceptions of all ranks. Devices with memory of their own report none.
    fn pool_exceptions(&mut self, raised: Raised) -> Result<Raised> {
        if !self.has_shared || !self.local.is_on_host() {
            return Ok(raised);
        }
        let encode = |(site, flags)| match site {
            Site::Node(node) => (false, node, flags),
            Site::Sink(sink) => (true, sink, flags),
        };
        let decode = |(is_sink, at, flags)| (if is_sink { Site::Sink(at) } else { Site::Node(at) }, flags);
        Ok(self.link.news(raised.into_iter().map(encode).collect())?.into_iter().map(decode).collect())
    }

    fn place(&mut self, placed: &[Placement]) -> Result<()> {
        let outcome = placed.iter().try_for_each(|&Placement { id, bytes, row }| {
            self.create(id, bytes, row.map(|row| Cuts::even(bytes, row, self.ranks)))
        });
        let block = |one: &Placement| one.row.map_or(one.bytes, |row| row.max(one.bytes / self.ranks));
        if placed.iter().all(|one| block(one) < CHECKED_FROM_BYTES) {
            return outcome;
        }
        let agreed = self.link.agree(outcome, Error::Memory);
        agreed.inspect_err(|_| placed.iter().for_each(|one| _ = self.bases.remove(&one.id)))
    }

    fn create(&mut self, id: Id, bytes: usize, cuts: Option<Cuts>) -> Result<()> {
        let block = cuts.as_ref().map_or(0..bytes, |cuts| cuts.block(self.me));
        let start = block.start - block.start % ALIGNMENT;
        let window = Window { memory: self.local.take(block.end - start)?, start };
        self.bases.insert(id, Base { bytes, cuts, window });
        Ok(())
    }

    /// An array with this dense layout that lasts for the command.
    fn temporary_with(&mut self, layout: Layout, cuts: Option<Cuts>) -> Result<Array> {
        let id = Id::MAX - self.temporaries;
        self.temporaries += 1;
        self.create(id, layout.size() * layout.dtype.size(), cuts).map(|()| Array { id, layout })
    }

    /// Likewise, split if it is large.
    fn temporary(&mut self, layout: Layout) -> Result<Array> {
        let (size, axis) = (layout.dtype.size(), outermost(&layout, |_| true));
        let row = axis.filter(|_| layout.size() >= self.split_from).map(|axis| layout.strides[axis] as usize * size);
        let cuts = row.map(|row| Cuts::even(layout.size() * size, row, self.ranks));
        self.temporary_with(layout, cuts)
    }

    fn cuts(&self, array: &Array) -> Option<&Cuts> {
        self.bases[&array.id].cuts.as_ref()
    }

    /// Says that an array comes whole to `place`: as a warning if it is much the largest so far.
    fn tell_of_collecting(&mut self, bytes: usize, place: &str) {
        if self.me != 0 {
            return;
        }
        let text = format!("collecting an array of {} on {place}, for {}", room::show(bytes), self.doing);
        if bytes >= 2 * self.largest_collected {
            self.largest_collected = bytes;
            log!(WARN, "{text} (NDFUSE_LOG=info shows every such case)");
        } else {
            log!(INFO, "{text}");
        }
    }

    /// Whether this rank can take so many more bytes, if `takers` on its machine do the same.
    fn check_room(&self, bytes: usize, takers: usize) -> Result<()> {
        let free = if bytes < CHECKED_FROM_BYTES { usize::MAX } else { room::available() / takers };
        if bytes <= free {
            return Ok(());
        }
        let (doing, bytes, free) = (self.doing, room::show(bytes), room::show(free));
        Err(Error::Memory(format!("Unable to collect {bytes} on one rank for {doing}: it has {free} free")))
    }
}
