//! Compiled kernels on disk. Every failure here only costs a compilation, so it is only logged.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use ndfuse_core::log;
use sha2::{Digest, Sha256};

const DEFAULT_BYTES: u64 = 256 << 20;
const EXTENSION: &str = ".kernel";
/// Starts the name of an entry that is still being written.
const UNFINISHED: &str = "unfinished-";
const CHECKSUM_BYTES: usize = 32;
/// Listing a full folder takes about as long as a compilation, so only one store in this many does it.
const STORES_BETWEEN_TRIMS: u64 = 16;

/// A folder of binaries, each in a file that is named by the hash of its key and starts with a checksum.
#[derive(Clone, Debug)]
pub struct DiskCache {
    folder: PathBuf,
    most_bytes: u64,
    stores: u64,
}

impl DiskCache {
    /// A cache in `folder`, which is made when first written and kept near `most_bytes`.
    pub fn new(folder: PathBuf, most_bytes: u64) -> DiskCache {
        DiskCache { folder, most_bytes, stores: 0 }
    }

    /// The cache in the named folder, or else in the user's cache folder if there is one.
    pub fn named_or_usual(named: Option<PathBuf>) -> Option<DiskCache> {
        let folder = named.or_else(|| Some(dirs::cache_dir()?.join("ndfuse")))?;
        Some(DiskCache::new(std::path::absolute(folder).ok()?, DEFAULT_BYTES))
    }

    /// The binary that was stored under a key, if it is there and whole.
    pub fn load(&self, key: &[&str]) -> Option<Vec<u8>> {
        let name = file_name(key);
        let file = File::open(self.folder.join(&name)).ok()?;
        let mut entry = Vec::new();
        (&file).take(self.most_bytes).read_to_end(&mut entry).ok()?;
        let (stored, binary) = entry.split_at_checked(CHECKSUM_BYTES)?;
        // Trimming removes the entries that have gone unused for longest.
        _ = file.set_modified(SystemTime::now());
        let is_whole = stored == checksum(&name, binary);
        log!(DEBUG, "{} {name} in {}", if is_whole { "found" } else { "passed over a damaged" }, self.folder.display());
        is_whole.then(|| binary.to_vec())
    }

    /// Stores a binary. It is only asked for once the folder has proved writable.
    pub fn store(&mut self, key: &[&str], binary: impl FnOnce() -> Option<Vec<u8>>) {
        let (name, folder) = (file_name(key), self.folder.display());
        if let Err(error) = self.write(&name, binary) {
            return log!(DEBUG, "compiled a kernel, but cannot keep it in {folder}: {error}");
        }
        log!(DEBUG, "compiled a kernel, and kept it as {name} in {folder}");
        if self.stores.is_multiple_of(STORES_BETWEEN_TRIMS) {
            _ = self.trim();
        }
        self.stores += 1;
    }

    /// The entry appears by a rename, so no other process sees a part of it.
    fn write(&self, name: &str, binary: impl FnOnce() -> Option<Vec<u8>>) -> io::Result<()> {
        let mut folders = DirBuilder::new();
        // Entries are code that will be run, so they are nobody else's to replace.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(&self.folder)?;
        let mut file = tempfile::Builder::new().prefix(UNFINISHED).suffix(EXTENSION).tempfile_in(&self.folder)?;
        let binary = binary().ok_or(io::ErrorKind::Unsupported)?;
        file.write_all(&checksum(name, &binary))?;
        file.write_all(&binary)?;
        file.persist(self.folder.join(name))?;
        Ok(())
    }

    fn trim(&self) -> io::Result<()> {
        let ours =
            fs::read_dir(&self.folder)?.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
        let dated = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut entries: Vec<_> = ours.filter_map(dated).collect();
        entries.sort_unstable();
        let mut newer_bytes = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            newer_bytes += bytes;
            if newer_bytes > self.most_bytes {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// The folder may hold other files, which are never removed.
fn is_ours(name: &str) -> bool {
    let is_hash = |stem: &str| stem.len() == 2 * CHECKSUM_BYTES && stem.bytes().all(|byte| byte.is_ascii_hexdigit());
    name.strip_suffix(EXTENSION).is_some_and(|stem| is_hash(stem) || stem.starts_with(UNFINISHED))
}

fn file_name(key: &[&str]) -> String {
    let hash =
        key.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part.len().to_le_bytes()).chain_update(part));
    hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect::<String>() + EXTENSION
}

/// It covers the name too, so an entry is no good under another key.
fn checksum(name: &str, binary: &[u8]) -> [u8; CHECKSUM_BYTES] {
    Sha256::new().chain_update(name).chain_update(binary).finalize().into()
}
