//! The disk cache on its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ndfuse_codegen::DiskCache;

fn open(folder: &Path, most_bytes: u64) -> DiskCache {
    DiskCache::new(folder.to_owned(), most_bytes)
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn an_entry_answers_only_its_own_key() {
    let folder = tempfile::tempdir().unwrap();
    let mut cache = open(&folder.path().join("not/yet/made"), 1000);
    cache.store(&["driver", "source"], || Some(b"binary".into()));
    assert_eq!(cache.load(&["driver", "source"]).unwrap(), b"binary");
    for other in [["driver 2", "source"], ["driver", "source 2"], ["drivers", "ource"]] {
        assert_eq!(cache.load(&other), None);
    }
}

#[test]
fn any_damage_is_a_miss() {
    let folder = tempfile::tempdir().unwrap();
    let mut cache = open(folder.path(), 1000);
    cache.store(&["other"], || Some(b"another binary".into()));
    let other = files(folder.path()).remove(0);
    let misplaced = fs::read(&other).and_then(|bytes| fs::remove_file(other).map(|()| bytes)).unwrap();
    cache.store(&["key"], || Some(b"a\nbinary".into()));
    let path = files(folder.path()).remove(0);
    let whole = fs::read(&path).unwrap();

    let cut = (0..whole.len()).map(|length| whole[..length].to_vec());
    let flipped = (0..whole.len()).map(|at| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat());
    for damaged in cut.chain(flipped).chain([[&whole[..], b"\n"].concat(), misplaced]) {
        fs::write(&path, damaged).unwrap();
        assert_eq!(cache.load(&["key"]), None);
    }
    cache.store(&["key"], || Some(b"rebuilt".into()));
    assert_eq!(cache.load(&["key"]).unwrap(), b"rebuilt");
}

#[test]
fn a_reader_never_sees_part_of_an_entry() {
    let folder = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for writer in 0..3 {
            let mut cache = open(folder.path(), 1 << 30);
            scope.spawn(move || {
                for _ in 0..50 {
                    cache.store(&["key"], || Some(vec![writer; 20_000]));
                    let found = cache.load(&["key"]).unwrap();
                    assert_eq!(found, vec![found[0]; 20_000]);
                }
            });
        }
    });
    assert_eq!(files(folder.path()).len(), 1);
}

#[test]
fn the_longest_unused_go_first_and_other_files_stay() {
    let folder = tempfile::tempdir().unwrap();
    let store = |key: &str| open(folder.path(), 3500).store(&[key], || Some(vec![0; 1000]));
    fs::write(folder.path().join("notes.kernel"), [0; 9000]).unwrap();
    ["a", "b", "c"].into_iter().for_each(store);
    for path in files(folder.path()) {
        fs::File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    }
    let is_held = |key| open(folder.path(), 3500).load(&[key]).is_some();
    assert!(is_held("a") && is_held("c"));
    store("d");
    assert_eq!(["a", "b", "c", "d"].map(is_held), [true, false, true, true]);
    assert!(folder.path().join("notes.kernel").exists());
}

#[test]
fn a_folder_that_cannot_be_made_asks_for_no_binary() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut cache = open(&file.path().join("cache"), 1000);
    cache.store(&["key"], || panic!("there is nowhere to put it"));
    assert_eq!(cache.load(&["key"]), None);
}
