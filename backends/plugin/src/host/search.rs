//! Which plugins a search path holds. Only the names of files are read, so no plugin's code runs.

use std::collections::BTreeMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const STEM: &str = "ndfuse_plugin_";

/// The name of the library for a device.
pub fn file_name(device: &str) -> String {
    format!("{DLL_PREFIX}{STEM}{device}{DLL_SUFFIX}")
}

/// Each plugin's library, by its name. The path lists folders or libraries, and the first of a name wins.
pub fn installed(search_path: &OsStr) -> BTreeMap<String, PathBuf> {
    let mut found = BTreeMap::new();
    // `absolute` refuses an empty entry, which would load code from wherever the program happens to run.
    for entry in std::env::split_paths(search_path).filter_map(|entry| std::path::absolute(entry).ok()) {
        let files = match std::fs::read_dir(&entry) {
            Ok(folder) => folder.filter_map(|file| Some(file.ok()?.path())).collect(),
            Err(_) => vec![entry],
        };
        for file in files {
            if let Some(name) = device_name(&file).filter(|_| file.is_file()) {
                found.entry(name.to_owned()).or_insert(file);
            }
        }
    }
    found
}

fn device_name(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.strip_prefix(DLL_PREFIX)?.strip_prefix(STEM)?.strip_suffix(DLL_SUFFIX)
}
