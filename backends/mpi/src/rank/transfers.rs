//! A base's bytes to and from rank 0's host memory, and to and from a file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use ndfuse_core::{Error, Result};

use super::{Payload, Rank};
use crate::command::{FilePart, Id};
use crate::geometry::common;

/// The most of a file that passes through the host at once, on its way to or from a device.
const FILE_CHUNK_BYTES: usize = 16 << 20;
/// The widest element. Reading no more than this collects nothing.
const ELEMENT_BYTES: usize = 16;

impl Rank {
    /// The ranks but 0 that hold some of these addresses, each with its part counted from the first.
    fn others_parts(&self, id: Id, addresses: &Range<usize>) -> Vec<(usize, Range<usize>)> {
        let parts = (1..self.ranks).map(|rank| (rank, common(&self.bases[&id].block(rank), addresses)));
        let parts = parts.filter(|(_, part)| !part.is_empty());
        parts.map(|(rank, part)| (rank, part.start - addresses.start..part.end - addresses.start)).collect()
    }

    pub(super) fn write(&mut self, id: Id, addresses: &Range<usize>, payload: Payload<'_>) -> Result<()> {
        let base = &self.bases[&id];
        let (window, own) = (base.window.clone(), common(&base.block(self.me), addresses));
        if base.cuts.is_none() {
            return self.local.overwrite(&window, addresses, |room| {
                if let Payload::From(bytes) = payload {
                    room.copy_from_slice(bytes);
                }
                self.link.broadcast(room)
            });
        }
        if let Payload::From(bytes) = payload {
            let sends = self.others_parts(id, addresses).into_iter().map(|(rank, part)| (rank, &bytes[part]));
            self.link.exchange(&sends.collect::<Vec<_>>(), &mut [])?;
            return if own.is_empty() { Ok(()) } else { self.local.write(&window, own.start, &bytes[..own.len()]) };
        }
        if own.is_empty() {
            Ok(())
        } else {
            self.local.overwrite(&window, &own, |room| self.link.exchange(&[], &mut [(0, room)]))
        }
    }

    /// Rank 0 reads these addresses from its own memory, if it has them all. Otherwise it checks that they will fit.
    pub fn read_alone(&mut self, id: Id, addresses: &Range<usize>, room: &mut [u8]) -> Result<bool> {
        let Some(base) = self.bases.get(&id) else { return Ok(true) };
        self.doing = "use on the host";
        self.check_room(addresses.len(), 1)?;
        if common(&base.block(0), addresses) == *addresses {
            return self.local.read(&base.window, addresses).map(|bytes| room.copy_from_slice(&bytes)).map(|()| true);
        }
        if addresses.len() > ELEMENT_BYTES {
            self.tell_of_collecting(addresses.len(), "rank 0");
        }
        Ok(false)
    }

    pub(super) fn read(&mut self, id: Id, addresses: &Range<usize>, payload: Payload<'_>) -> Result<()> {
        let base = &self.bases[&id];
        let own = Some(common(&base.block(self.me), addresses)).filter(|own| !own.is_empty());
        let own = own.map(|own| self.local.read(&base.window, &own)).transpose()?;
        let Payload::Into(room) = payload else {
            return own.map_or(Ok(()), |own| self.link.exchange(&[(0, &own)], &mut []));
        };
        let own = own.as_deref().unwrap_or_default();
        let (first, mut rest) = room.split_at_mut(own.len());
        first.copy_from_slice(own);
        let next =
            |(rank, part): (usize, Range<usize>)| (rank, rest.split_off_mut(..part.len()).expect("the parts add up"));
        let mut receives: Vec<_> = self.others_parts(id, addresses).into_iter().map(next).collect();
        self.link.exchange(&[], &mut receives)
    }

    pub(super) fn save(&mut self, id: Id, addresses: &Range<usize>, part: &FilePart) -> Result<()> {
        let base = &self.bases[&id];
        let own = if base.cuts.is_none() && self.me > 0 { 0..0 } else { common(&base.block(self.me), addresses) };
        let failed = failure("write", part);
        let write = || {
            let mut file = File::options().write(true).open(&part.path).map_err(&failed)?;
            for (chunk, at) in chunks(&own, addresses, part) {
                file.seek(SeekFrom::Start(at)).map_err(&failed)?;
                file.write_all(&self.local.read(&base.window, &chunk)?).map_err(&failed)?;
            }
            file.sync_all().map_err(&failed)
        };
        let outcome = if own.is_empty() { Ok(()) } else { write() };
        self.link.agree(outcome, Error::Value)
    }

    pub(super) fn load(&mut self, id: Id, addresses: &Range<usize>, part: &FilePart) -> Result<()> {
        let base = &self.bases[&id];
        let (own, failed) = (common(&base.block(self.me), addresses), failure("read", part));
        let read = || {
            let mut file = File::open(&part.path).map_err(&failed)?;
            let found = file.metadata().map_err(&failed)?;
            if !has_stamp(&found, part.stamp) {
                return Err(failed(std::io::Error::other("it is not the file whose header rank 0 has read")));
            }
            chunks(&own, addresses, part).try_for_each(|(chunk, at)| {
                file.seek(SeekFrom::Start(at)).map_err(&failed)?;
                self.local.overwrite(&base.window, &chunk, |room| file.read_exact(room).map_err(&failed))
            })
        };
        let outcome = if own.is_empty() { Ok(()) } else { read() };
        self.link.agree(outcome, Error::Value)
    }
}

/// The stamp's seconds are negative for a time before 1970.
fn has_stamp(file: &std::fs::Metadata, (length, seconds, nanoseconds): (u64, i64, i64)) -> bool {
    let whole = Duration::from_secs(seconds.unsigned_abs());
    let second = if seconds < 0 { UNIX_EPOCH.checked_sub(whole) } else { UNIX_EPOCH.checked_add(whole) };
    let stamped = second.and_then(|second| second.checked_add(Duration::from_nanos(nanoseconds.unsigned_abs())));
    file.len() == length && file.modified().is_ok_and(|modified| Some(modified) == stamped)
}

/// This rank's addresses a chunk at a time, each with its place in the file.
fn chunks(own: &Range<usize>, all: &Range<usize>, part: &FilePart) -> impl Iterator<Item = (Range<usize>, u64)> {
    let chunk = |start: usize| (start..own.end.min(start + FILE_CHUNK_BYTES), part.start + (start - all.start) as u64);
    own.clone().step_by(FILE_CHUNK_BYTES).map(chunk)
}

fn failure(verb: &str, part: &FilePart) -> impl Fn(std::io::Error) -> Error {
    move |error| {
        let hint = if error.kind() == std::io::ErrorKind::NotFound { "; all ranks must share its folder" } else { "" };
        Error::Value(format!("cannot {verb} '{}': {error}{hint}", Path::new(&part.path).display()))
    }
}
