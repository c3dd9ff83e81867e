//! POSIX shared memory that leaves nothing behind.
//!
//! A segment's name is removed as soon as it is made, so the system frees it with its last holder, however that one
//! ends. Another process opens it through a holder's descriptor in `/proc`, and knows it by the name that it had.

use std::ffi::CString;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;

/// How to reach a segment through one of its holders.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub process: u32,
    pub descriptor: i32,
    /// Random, and the same for every holder.
    pub token: u128,
}

/// A segment, mapped into this process.
pub struct Segment {
    file: File,
    token: u128,
    start: *mut u8,
    bytes: usize,
}

// SAFETY: a segment only names memory. Whoever reads or writes through the address answers for doing so in turn.
unsafe impl Send for Segment {}
// SAFETY: as for `Send`.
unsafe impl Sync for Segment {}

fn name(token: u128) -> String {
    format!("/ndfuse-{token:032x}")
}

impl Segment {
    /// A new segment of zeros, which only this user can open.
    pub fn create(bytes: usize) -> io::Result<Segment> {
        let mut random = [0; 16];
        File::open("/dev/urandom")?.read_exact(&mut random)?;
        let token = u128::from_ne_bytes(random);
        let name = CString::new(name(token))?;
        // SAFETY: the name is a string, and the descriptor is new.
        let file = unsafe {
            let descriptor = libc::shm_open(name.as_ptr(), libc::O_RDWR | libc::O_CREAT | libc::O_EXCL, 0o600);
            if descriptor < 0 {
                return Err(io::Error::last_os_error());
            }
            libc::shm_unlink(name.as_ptr());
            File::from_raw_fd(descriptor)
        };
        // Pages that were only promised would end the process with SIGBUS once the folder is full.
        loop {
            // SAFETY: the descriptor is open.
            match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, bytes as libc::off_t) } {
                0 => return Segment::map(file, token),
                libc::EINTR => {}
                code => return Err(io::Error::from_raw_os_error(code)),
            }
        }
    }

    /// Fails with `NotFound` if that process has ended, or no longer holds the segment.
    pub fn open(address: Address) -> io::Result<Segment> {
        let Address { process, descriptor, token } = address;
        // The number may by now stand for any file, so that is only named until it proves to be the segment.
        let theirs = format!("/proc/{process}/fd/{descriptor}");
        let named = OpenOptions::new().read(true).custom_flags(libc::O_PATH).open(theirs)?;
        let ours = format!("/proc/self/fd/{}", named.as_raw_fd());
        if !std::fs::read_link(&ours)?.to_string_lossy().ends_with(&format!("{} (deleted)", name(token))) {
            return Err(ErrorKind::NotFound.into());
        }
        Segment::map(OpenOptions::new().read(true).write(true).open(ours)?, token)
    }

    fn map(file: File, token: u128) -> io::Result<Segment> {
        let (bytes, access) = (file.metadata()?.len() as usize, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: this maps the whole file, at an address of the system's choice.
        match unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, libc::MAP_SHARED, file.as_raw_fd(), 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Segment { file, token, start: start.cast(), bytes }),
        }
    }

    /// How to reach it through this process.
    pub fn address(&self) -> Address {
        Address { process: std::process::id(), descriptor: self.file.as_raw_fd(), token: self.token }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Each opening has a file of its own, and so a lock of its own.
    pub fn file(&self) -> &File {
        &self.file
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and whatever uses it holds the segment.
        unsafe { libc::munmap(self.start.cast(), self.bytes) };
    }
}
