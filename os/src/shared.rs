//! POSIX shared memory that leaves nothing behind.
//!
//! A segment's name is removed as soon as it is made, so the system frees it with its last holder, however that one
//! ends. Another process opens it through a holder's descriptor in `/proc`, and knows it by the name that it had. Only
//! Linux can do that, so elsewhere making or opening a segment fails with `Unsupported`.

use std::fs::File;
use std::io;

use memmap2::MmapRaw;

/// How to reach a segment through one of its holders.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub process: u32,
    pub descriptor: i32,
    /// Random, and the same for every holder.
    pub token: u128,
}

/// A segment's file, its descriptor and its token.
type Opened = (File, i32, u128);

/// A segment, mapped into this process. Whoever reads or writes it answers for doing so in turn.
pub struct Segment {
    memory: MmapRaw,
    file: File,
    descriptor: i32,
    token: u128,
}

impl Segment {
    /// A new segment of zeros, which only this user can open.
    pub fn create(bytes: usize) -> io::Result<Segment> {
        system::create(bytes).and_then(Segment::map)
    }

    /// Fails with `NotFound` if that process has ended, or no longer holds the segment.
    pub fn open(address: Address) -> io::Result<Segment> {
        system::open(address).and_then(Segment::map)
    }

    fn map((file, descriptor, token): Opened) -> io::Result<Segment> {
        Ok(Segment { memory: MmapRaw::map_raw(&file)?, file, descriptor, token })
    }

    /// How to reach it through this process.
    pub fn address(&self) -> Address {
        Address { process: std::process::id(), descriptor: self.descriptor, token: self.token }
    }

    pub fn start(&self) -> *mut u8 {
        self.memory.as_mut_ptr()
    }

    pub fn bytes(&self) -> usize {
        self.memory.len()
    }

    /// Each opening has a file of its own, and so a lock of its own.
    pub fn file(&self) -> &File {
        &self.file
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::CString;
    use std::fs::{File, OpenOptions};
    use std::io::{self, ErrorKind, Read};
    use std::os::fd::{AsRawFd, FromRawFd};
    use std::os::unix::fs::OpenOptionsExt;

    use super::{Address, Opened};

    fn name(token: u128) -> String {
        format!("/ndfuse-{token:032x}")
    }

    pub fn create(bytes: usize) -> io::Result<Opened> {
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
        let descriptor = file.as_raw_fd();
        // Pages that were only promised would end the process with SIGBUS once the folder is full.
        loop {
            // SAFETY: the descriptor is open.
            match unsafe { libc::posix_fallocate(descriptor, 0, bytes as libc::off_t) } {
                0 => return Ok((file, descriptor, token)),
                libc::EINTR => {}
                code => return Err(io::Error::from_raw_os_error(code)),
            }
        }
    }

    pub fn open(Address { process, descriptor, token }: Address) -> io::Result<Opened> {
        // The number may by now stand for any file, so that is only named until it proves to be the segment.
        let theirs = format!("/proc/{process}/fd/{descriptor}");
        let named = OpenOptions::new().read(true).custom_flags(libc::O_PATH).open(theirs)?;
        let ours = format!("/proc/self/fd/{}", named.as_raw_fd());
        if !std::fs::read_link(&ours)?.to_string_lossy().ends_with(&format!("{} (deleted)", name(token))) {
            return Err(ErrorKind::NotFound.into());
        }
        let file = OpenOptions::new().read(true).write(true).open(ours)?;
        let descriptor = file.as_raw_fd();
        Ok((file, descriptor, token))
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;

    use super::{Address, Opened};

    fn refusal() -> io::Result<Opened> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "ndfuse shares arrays between processes only on Linux"))
    }

    pub fn create(_: usize) -> io::Result<Opened> {
        refusal()
    }

    pub fn open(_: Address) -> io::Result<Opened> {
        refusal()
    }
}
