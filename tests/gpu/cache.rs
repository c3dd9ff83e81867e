//! The disk cache with a real driver, across processes.

use ndfuse::{Array, Device};

use crate::support::{Rerun, finish, role};

/// Runs one kernel, and tells how often it was built.
fn program() {
    let device = Device::open("opencl0:0").unwrap();
    let x = Array::from_vec(device, [5000], vec![3.0f64; 5000]).unwrap();
    assert_eq!((&x * &x + 1.0).to_vec().unwrap(), vec![10.0; 5000]);
    // The runtime counts one compilation of its own for each new kernel.
    eprintln!("builds: {}", device.stats().compilations - 1);
}

fn builds(errors: &str) -> u64 {
    errors.lines().find_map(|line| line.strip_prefix("builds: ")?.parse().ok()).unwrap()
}

#[test]
fn processes_share_entries_and_replace_a_damaged_one() {
    if role().is_some() {
        return program();
    }
    let rerun = Rerun::new();
    let drivers_own = rerun.path("pocl");
    let rerun = rerun.with("POCL_CACHE_DIR", &drivers_own);
    let racers = [(); 3].map(|()| rerun.start("racer"));
    assert!(racers.map(|racer| builds(&finish(racer))).contains(&1));
    let entries: Vec<_> = std::fs::read_dir(rerun.path("cache")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(entries.len(), 1);
    std::fs::remove_dir_all(drivers_own).unwrap();
    assert_eq!(builds(&rerun.run("reader")), 0);

    let mut bytes = std::fs::read(&entries[0]).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(&entries[0], bytes).unwrap();
    assert_eq!([builds(&rerun.run("mender")), builds(&rerun.run("reader"))], [1, 0]);
}

#[test]
fn a_folder_that_cannot_be_written_costs_only_time() {
    if role().is_some() {
        return program();
    }
    // Not even the superuser can make a file here.
    assert_eq!(builds(&Rerun::new().with("NDFUSE_CACHE_DIR", "/proc/self").run("writer")), 1);
}
