//! The memory that a kernel sees. Each byte knows whether it has been written.
//!
//! An address in global memory is the host's own. The other spaces have ranges of addresses above any of those.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Result;

const SPACE_BITS: u32 = 56;
pub const SHARED: u64 = 1 << SPACE_BITS;
pub const LOCAL: u64 = 2 << SPACE_BITS;
pub const PARAMETERS: u64 = 3 << SPACE_BITS;
pub const DATA: u64 = 4 << SPACE_BITS;
/// Where the shared memory that a launch asks for begins, past any that a kernel may declare.
pub const DYNAMIC_SHARED: u64 = 48 << 10;

/// An address as the start of its space and the distance from there. The start of global memory is 0.
pub fn split(address: u64) -> (u64, usize) {
    (address >> SPACE_BITS << SPACE_BITS, (address % (1 << SPACE_BITS)) as usize)
}

fn inside(at: usize, count: usize, room: usize) -> Result<Range<usize>> {
    if at + count <= room { Ok(at..at + count) } else { Err("out of bounds".into()) }
}

fn require_written(written: &[bool]) -> Result<()> {
    if written.contains(&false) { Err("a read of memory that nothing has written".into()) } else { Ok(()) }
}

/// Memory that the interpreter owns.
#[derive(Clone, Default)]
pub struct Space {
    bytes: Vec<u8>,
    written: Vec<bool>,
}

impl Space {
    pub fn blank(length: usize) -> Space {
        Space { bytes: vec![0; length], written: vec![false; length] }
    }

    pub fn holding(bytes: Vec<u8>) -> Space {
        Space { written: vec![true; bytes.len()], bytes }
    }

    pub fn forget(&mut self) {
        self.written.fill(false);
    }

    pub fn read(&self, at: usize, count: usize) -> Result<&[u8]> {
        let range = inside(at, count, self.bytes.len())?;
        require_written(&self.written[range.clone()]).map(|()| &self.bytes[range])
    }

    pub fn write(&mut self, at: usize, count: usize) -> Result<&mut [u8]> {
        let range = inside(at, count, self.bytes.len())?;
        self.written[range.clone()].fill(true);
        Ok(&mut self.bytes[range])
    }

    pub fn copy_within(&mut self, from: Range<usize>, to: usize) {
        self.bytes.copy_within(from.clone(), to);
        self.written.copy_within(from, to);
    }
}

struct Allocation {
    length: usize,
    /// `None` where others may write unseen.
    written: Option<Vec<bool>>,
}

/// The driver's allocations, by their addresses.
#[derive(Default)]
pub struct Global(BTreeMap<usize, Allocation>);

impl Global {
    /// # Safety
    /// The memory stays valid until it is unmapped, and nothing else uses it during a launch.
    pub unsafe fn map(&mut self, start: *mut u8, length: usize, is_checked: bool) {
        self.0
            .insert(start.expose_provenance(), Allocation { length, written: is_checked.then(|| vec![false; length]) });
    }

    pub fn unmap(&mut self, start: *mut u8) {
        self.0.remove(&start.addr());
    }

    fn find(&mut self, address: u64, count: usize) -> Result<(&mut [u8], &mut [bool])> {
        let address = address as usize;
        let (start, allocation) = self.0.range_mut(..=address).next_back().ok_or("out of bounds")?;
        let range = inside(address - start, count, allocation.length)?;
        // SAFETY: the bytes lie in an allocation, for which the caller of `map` vouched.
        let bytes = unsafe { std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(address), count) };
        Ok((bytes, allocation.written.as_mut().map_or(&mut [], |written| &mut written[range])))
    }

    pub fn read(&mut self, address: u64, count: usize) -> Result<&[u8]> {
        self.find(address, count).and_then(|(bytes, written)| require_written(written).map(|()| &*bytes))
    }

    pub fn write(&mut self, address: u64, count: usize) -> Result<&mut [u8]> {
        let (bytes, written) = self.find(address, count)?;
        written.fill(true);
        Ok(bytes)
    }
}
