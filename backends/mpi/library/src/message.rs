//! Messages from one rank to another. Those with the same ranks and tag arrive in order.

use std::ffi::c_int;

use ndfuse_core::{Error, Result};

use crate::abi::{Handle, Status};
use crate::functions::call;
use crate::{Comm, Mpi, poll};

/// A receive matches only sends with its tag.
pub type Tag = u8;

/// The most bytes or elements in one of MPI's counts, which are `int`s.
pub(crate) const PIECE: usize = 1 << 30;

/// Who sent a message, and its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub source: usize,
    pub bytes: usize,
}

/// A send or receive under way, which owns its bytes. Dropped before it ends, it goes on, and they are never freed.
#[must_use]
pub struct Request {
    mpi: &'static Mpi,
    pending: Option<Handle>,
    receiving: bool,
    bytes: Vec<u8>,
}

impl Request {
    /// Whether it has ended.
    pub fn test(&mut self) -> Result<bool> {
        let Some(mut request) = self.pending.take() else { return Ok(true) };
        match self.mpi.test(&mut request)? {
            None => self.pending = Some(request),
            Some(status) if self.receiving => self.bytes.truncate(self.mpi.envelope(&status)?.bytes),
            Some(_) => {}
        }
        Ok(self.pending.is_none())
    }

    /// The bytes that were sent or received.
    pub fn wait(mut self) -> Result<Vec<u8>> {
        poll(|| Ok(self.test()?.then_some(())))?;
        Ok(std::mem::take(&mut self.bytes))
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        if !matches!(self.test(), Ok(true)) {
            std::mem::take(&mut self.bytes).leak();
        }
    }
}

impl Mpi {
    fn envelope(&self, status: &Status) -> Result<Envelope> {
        let mut bytes = 0;
        // SAFETY: the status is that of a receive or probe.
        unsafe { call!(self, MPI_Get_elements_x(status, self.handles.byte, &mut bytes))? };
        Ok(Envelope { source: status.source(self.family()) as usize, bytes: bytes as usize })
    }

    /// Gives `start` a count and a datatype that together cover so many bytes.
    fn as_count(&self, bytes: usize, start: impl FnOnce(c_int, Handle) -> Result<()>) -> Result<()> {
        if bytes <= PIECE {
            return start(bytes as c_int, self.handles.byte);
        }
        let (lengths, offsets): (Vec<c_int>, Vec<isize>) =
            (0..bytes).step_by(PIECE).map(|at| (PIECE.min(bytes - at) as c_int, at as isize)).unzip();
        let (count, mut whole) = (lengths.len() as c_int, Handle::default());
        // SAFETY: both lists have `count` entries. MPI keeps a freed datatype until its messages end.
        unsafe {
            let byte = self.handles.byte;
            call!(self, MPI_Type_create_hindexed(count, lengths.as_ptr(), offsets.as_ptr(), byte, &mut whole))?;
            let started = call!(self, MPI_Type_commit(&mut whole)).and_then(|()| start(1, whole));
            // An error here must not hide that the message is under way.
            let _ = call!(self, MPI_Type_free(&mut whole));
            started
        }
    }
}

impl Comm {
    fn source(&self, rank: Option<usize>) -> Result<c_int> {
        rank.map_or(Ok(self.mpi.constants.any_source), |rank| self.peer(rank))
    }

    /// # Safety
    /// The bytes stay alive and unchanged until the request ends.
    unsafe fn start_send(&self, to: usize, tag: c_int, bytes: &[u8]) -> Result<Handle> {
        let (to, mut request) = (self.peer(to)?, Handle::default());
        // SAFETY: the count and datatype cover the bytes, which the caller keeps.
        self.mpi.as_count(bytes.len(), |count, datatype| unsafe {
            call!(self.mpi, MPI_Isend(address(bytes), count, datatype, to, tag, self.handle, &mut request))
        })?;
        Ok(request)
    }

    /// # Safety
    /// The room stays alive and untouched until the request ends.
    unsafe fn start_recv(&self, from: Option<usize>, tag: c_int, room: &mut [u8]) -> Result<Handle> {
        let (from, mut request) = (self.source(from)?, Handle::default());
        // SAFETY: the count and datatype cover the room, which the caller keeps.
        self.mpi.as_count(room.len(), |count, datatype| unsafe {
            call!(self.mpi, MPI_Irecv(address_mut(room), count, datatype, from, tag, self.handle, &mut request))
        })?;
        Ok(request)
    }

    /// Returns once the bytes may be reused, which for a long message is when it is being received.
    pub fn send(&self, to: usize, tag: Tag, bytes: &[u8]) -> Result<()> {
        self.exchange(tag, &[(to, bytes)], &mut [])
    }

    /// Receives a message no longer than `room`, from one rank or from any.
    pub fn recv(&self, from: Option<usize>, tag: Tag, room: &mut [u8]) -> Result<Envelope> {
        // SAFETY: the room is borrowed until the request has ended.
        let mut request = unsafe { self.start_recv(from, tag.into(), room)? };
        self.mpi.envelope(&poll(|| self.mpi.test(&mut request))?)
    }

    /// Receives a message of any length, and says who sent it. One thread at a time may do so with one tag.
    pub fn recv_vec(&self, from: Option<usize>, tag: Tag) -> Result<(usize, Vec<u8>)> {
        let Envelope { source, bytes } = poll(|| self.iprobe(from, tag))?;
        let mut room = vec![0; bytes];
        self.recv(Some(source), tag, &mut room)?;
        Ok((source, room))
    }

    pub fn isend(&self, to: usize, tag: Tag, bytes: Vec<u8>) -> Result<Request> {
        // SAFETY: the request owns the bytes, and frees them only once it has ended.
        let pending = Some(unsafe { self.start_send(to, tag.into(), &bytes)? });
        Ok(Request { mpi: self.mpi, pending, receiving: false, bytes })
    }

    /// Starts to receive a message no longer than `room`.
    pub fn irecv(&self, from: Option<usize>, tag: Tag, mut room: Vec<u8>) -> Result<Request> {
        // SAFETY: the request owns the room, and frees it only once it has ended.
        let pending = Some(unsafe { self.start_recv(from, tag.into(), &mut room)? });
        Ok(Request { mpi: self.mpi, pending, receiving: true, bytes: room })
    }

    /// The next message that a receive would match, if one has come.
    pub fn iprobe(&self, from: Option<usize>, tag: Tag) -> Result<Option<Envelope>> {
        let (from, mut found, mut status) = (self.source(from)?, 0, Status::default());
        // SAFETY: the communicator and the outputs are live.
        unsafe { call!(self.mpi, MPI_Iprobe(from, tag.into(), self.handle, &mut found, &mut status))? };
        (found != 0).then(|| self.mpi.envelope(&status)).transpose()
    }

    /// Makes all these sends and receives at once, so that their order cannot deadlock. Each must fill its room.
    pub fn exchange(&self, tag: Tag, sends: &[(usize, &[u8])], receives: &mut [(usize, &mut [u8])]) -> Result<()> {
        self.exchange_tagged(tag.into(), sends, receives)
    }

    pub(crate) fn exchange_tagged(
        &self,
        tag: c_int,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
    ) -> Result<()> {
        for rank in sends.iter().map(|send| send.0).chain(receives.iter().map(|receive| receive.0)) {
            self.peer(rank)?;
        }
        let mut started = Vec::with_capacity(sends.len() + receives.len());
        // SAFETY: all stay borrowed until the loop below has waited for every request, even after an error.
        unsafe {
            for (from, room) in receives.iter_mut() {
                started.push((Some(room.len()), self.start_recv(Some(*from), tag, room)));
            }
            started.extend(sends.iter().map(|(to, bytes)| (None, self.start_send(*to, tag, bytes))));
        }
        let mut outcome = Ok(());
        for (expected, request) in started {
            let status = request.and_then(|mut request| poll(|| self.mpi.test(&mut request)));
            outcome = outcome.and(status.and_then(|status| self.check_length(&status, expected)));
        }
        outcome
    }

    fn check_length(&self, status: &Status, expected: Option<usize>) -> Result<()> {
        let Some(expected) = expected else { return Ok(()) };
        let Envelope { source, bytes } = self.mpi.envelope(status)?;
        if bytes != expected {
            return Err(Error::Device(format!("rank {source} sent {bytes} bytes where {expected} were expected")));
        }
        Ok(())
    }
}

/// Rust puts an empty slice at address 1, which is Open MPI's `MPI_IN_PLACE`.
pub(crate) fn address(bytes: &[u8]) -> *const u8 {
    if bytes.is_empty() { std::ptr::null() } else { bytes.as_ptr() }
}

pub(crate) fn address_mut(bytes: &mut [u8]) -> *mut u8 {
    if bytes.is_empty() { std::ptr::null_mut() } else { bytes.as_mut_ptr() }
}
