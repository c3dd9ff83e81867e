//! One rank's messages, counted.

use ndfuse_core::{Error, Result};
use ndfuse_mpi_library::{Comm, Reduction, Tag};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::command::Counts;

const DATA: Tag = 0;
/// A command starts with this many bytes, which give its length. Most need no more.
const FIRST_BYTES: usize = 512;

pub struct Link {
    pub comm: Comm,
    pub counts: Counts,
    /// Every rank has the error that is being returned, so the job can go on.
    pub has_agreed_to_fail: bool,
}

fn garbled(error: postcard::Error) -> Error {
    Error::Device(format!("a message between ranks is garbled: {error}"))
}

impl Link {
    pub fn new(comm: Comm) -> Link {
        Link { comm, counts: Counts::default(), has_agreed_to_fail: false }
    }

    fn count_collective(&mut self, bytes: usize) {
        self.counts.collectives += 1;
        self.counts.collective_bytes += bytes as u64;
    }

    /// Gives every rank the bytes of rank 0.
    pub fn broadcast(&mut self, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.count_collective(if self.comm.rank() == 0 { bytes.len() } else { 0 });
        self.comm.bcast(0, bytes)
    }

    /// Rank 0's half of [`Link::hear`].
    pub fn announce(&mut self, message: &impl Serialize) -> Result<()> {
        let mut bytes = postcard::to_extend(message, vec![0; 8]).map_err(garbled)?;
        bytes.resize(bytes.len().max(FIRST_BYTES), 0);
        let length = bytes.len() as u64;
        bytes[..8].copy_from_slice(&length.to_le_bytes());
        let (first, rest) = bytes.split_at_mut(FIRST_BYTES);
        self.broadcast(first).and_then(|()| self.broadcast(rest))
    }

    pub fn hear<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut bytes = vec![0; FIRST_BYTES];
        self.broadcast(&mut bytes)?;
        bytes.resize(words(&bytes[..8]).sum(), 0);
        self.broadcast(&mut bytes[FIRST_BYTES..])?;
        postcard::from_bytes(&bytes[8..]).map_err(garbled)
    }

    pub fn exchange(&mut self, sends: &[(usize, &[u8])], receives: &mut [(usize, &mut [u8])]) -> Result<()> {
        self.counts.messages += sends.len() as u64;
        self.counts.bytes += sends.iter().map(|(_, bytes)| bytes.len() as u64).sum::<u64>();
        self.comm.exchange(DATA, sends, receives)
    }

    /// Sends each rank its parcel, and gives those that came from each.
    pub fn trade(&mut self, mut parcels: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let (me, lengths) = (self.comm.rank(), parcels.iter().map(|parcel| (parcel.len() as u64).to_le_bytes()));
        let (lengths, mut coming): (Vec<_>, _) = (lengths.collect(), vec![0; 8 * parcels.len()]);
        self.count_collective(coming.len());
        let sends: Vec<&[u8]> = lengths.iter().map(|length| &length[..]).collect();
        self.comm.alltoallv(&sends, &mut coming.chunks_mut(8).collect::<Vec<_>>())?;

        let own = std::mem::take(&mut parcels[me]);
        let room = |(rank, length)| vec![0; if rank == me { 0 } else { length }];
        let mut received: Vec<Vec<u8>> = words(&coming).enumerate().map(room).collect();
        let sends = parcels.iter().map(Vec::as_slice).enumerate().filter(|(_, parcel)| !parcel.is_empty());
        let receives = received.iter_mut().map(Vec::as_mut_slice).enumerate().filter(|(_, room)| !room.is_empty());
        self.exchange(&sends.collect::<Vec<_>>(), &mut receives.collect::<Vec<_>>())?;
        received[me] = own;
        Ok(received)
    }

    /// Every rank's bytes, end to end.
    pub fn join(&mut self, mine: &[u8], lengths: &[usize]) -> Result<Vec<u8>> {
        let mut all = vec![0; lengths.iter().sum()];
        self.count_collective(mine.len());
        self.comm.allgatherv(mine, lengths, &mut all).map(|()| all)
    }

    /// Every rank's value.
    pub fn gather<T: Serialize + DeserializeOwned>(&mut self, mine: &T) -> Result<Vec<T>> {
        let mine = postcard::to_allocvec(mine).map_err(garbled)?;
        let lengths = self.join(&(mine.len() as u64).to_le_bytes(), &vec![8; self.comm.size()])?;
        let all = self.join(&mine, &words(&lengths).collect::<Vec<_>>())?;
        let mut rest = &all[..];
        let next = |_| {
            let value;
            (value, rest) = postcard::take_from_bytes(rest).map_err(garbled)?;
            Ok(value)
        };
        (0..self.comm.size()).map(next).collect()
    }

    /// The news of all ranks, in their order. It is quick if there is none.
    pub fn news<T: Serialize + DeserializeOwned>(&mut self, mine: Vec<T>) -> Result<Vec<T>> {
        let mut any = [u32::from(!mine.is_empty())];
        self.count_collective(size_of_val(&any));
        self.comm.allreduce(&mut any, Reduction::Max)?;
        Ok(if any == [0] { Vec::new() } else { self.gather(&mine)?.into_iter().flatten().collect() })
    }

    /// Fails on every rank, with an error of this kind, if any has failed.
    pub fn agree(&mut self, outcome: Result<()>, kind: fn(String) -> Error) -> Result<()> {
        let mine = outcome.err().map(|error| format!("{error} (on rank {})", self.comm.rank()));
        let failure = self.news(Vec::from_iter(mine))?.into_iter().next();
        self.has_agreed_to_fail = failure.is_some();
        failure.map_or(Ok(()), |message| Err(kind(message)))
    }
}

/// Little-endian 64-bit numbers.
pub fn words(bytes: &[u8]) -> impl Iterator<Item = usize> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word) as usize)
}
