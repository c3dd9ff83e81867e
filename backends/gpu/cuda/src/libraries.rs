//! Finds NVIDIA's toolkit libraries: in its wheels first, then on the system.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ndfuse_os::library::{Binding, Library, own_file};

/// The releases of the toolkit whose functions are known to be as declared here, newest first.
const MAJORS: [i32; 2] = [13, 12];

/// A library of the toolkit.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    name: &'static str,
    /// How far the number in its file's name is behind the toolkit's release.
    lag: i32,
    /// A library that it needs.
    companion: &'static str,
}

pub(crate) const NVRTC: Part = Part { name: "nvrtc", lag: 0, companion: "nvrtc-builtins" };
pub(crate) const CUBLAS: Part = Part { name: "cublas", lag: 0, companion: "cublasLt" };
pub(crate) const CUFFT: Part = Part { name: "cufft", lag: 1, companion: "nvJitLink" };
pub(crate) const CUSOLVER: Part = Part { name: "cusolver", lag: 1, companion: "nvJitLink" };

static ADDED_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
static FIRST_FOLDERS: Mutex<Option<Vec<PathBuf>>> = Mutex::new(None);

/// Sets the folders to search first, which until then are those of `NDFUSE_NVIDIA_WHEELS`.
pub fn search_first(folders: Vec<PathBuf>) {
    *FIRST_FOLDERS.lock().unwrap_or_else(PoisonError::into_inner) = Some(folders);
}

/// Adds a folder that may hold NVIDIA's wheels, such as one of Python's `sys.path`. It is read when a device is opened.
pub fn add_package_folder(folder: PathBuf) {
    let mut folders = ADDED_FOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
    if !folders.contains(&folder) {
        folders.push(folder);
    }
}

/// The copies of a library that load, of the releases that a driver for `newest_major` can run.
pub(crate) fn candidates(
    Part { name, lag, companion }: Part,
    newest_major: i32,
) -> impl Iterator<Item = Library> + use<> {
    let majors = MAJORS.into_iter().filter(|&major| major <= newest_major);
    let files: Vec<[String; 2]> =
        majors.map(|major| [format!("lib{name}.so.{}", major - lag), format!("lib{companion}.so.{major}")]).collect();
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).chain(["/usr/local/cuda".into()]);
    let toolkits =
        toolkits.map(PathBuf::from).filter(|toolkit| toolkit.is_absolute()).map(|toolkit| toolkit.join("lib64"));
    // With no folder, the system's loader searches.
    let folders =
        package_folders().into_iter().flat_map(|folder| wheel_folders(&folder)).chain([PathBuf::new()]).chain(toolkits);
    let places: Vec<_> =
        folders.flat_map(|folder| files.iter().map(move |files| (folder.clone(), files.clone()))).collect();
    places.into_iter().filter_map(|(folder, [file, companion])| {
        if folder.join(&file).exists() {
            preload(&folder, &companion);
        }
        // SAFETY: loading one of NVIDIA's libraries runs only its static initialisers.
        unsafe { Library::open(folder.join(file), Binding::Lazy) }.ok()
    })
}

/// Loads for good the folder's files whose names start so. A library may ask for them by name alone: NVRTC's wheel for
/// CUDA 13.0 has no run path, and compiles nothing unless its builtins are loaded already.
fn preload(folder: &Path, start: &str) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(start) {
            // SAFETY: loading one of NVIDIA's libraries runs only its static initialisers.
            std::mem::forget(unsafe { Library::open(entry.path(), Binding::Lazy) });
        }
    }
}

fn package_folders() -> Vec<PathBuf> {
    let variable = || std::env::split_paths(&std::env::var_os("NDFUSE_NVIDIA_WHEELS").unwrap_or_default()).collect();
    let named = FIRST_FOLDERS.lock().unwrap_or_else(PoisonError::into_inner).clone().unwrap_or_else(variable);
    // In a wheel, this code lies in a folder called `ndfuse`, beside the other packages.
    let own = own_file()
        .and_then(|file| Some(file.parent().filter(|folder| folder.ends_with("ndfuse"))?.parent()?.to_owned()));
    let added = ADDED_FOLDERS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    // An empty path, as in `sys.path`, would load code from wherever the program happens to run.
    named.into_iter().chain(own).chain(added).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

/// The folders that match `nvidia/*/lib`.
fn wheel_folders(packages: &Path) -> Vec<PathBuf> {
    let wheels = std::fs::read_dir(packages.join("nvidia")).into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = wheels.map(|wheel| wheel.path().join("lib")).collect();
    folders.sort();
    folders
}
