//! A disk that fills up under the cache of kernels. The limit on files is the process's, so the test has its own.
#![cfg(all(unix, feature = "command"))]

use ndfuse_codegen::DiskCache;

fn limit_files(bytes: libc::rlim_t) -> libc::rlim_t {
    // SAFETY: the struct is plain integers, and ignoring the signal only makes a write past the limit fail.
    unsafe {
        let mut limit: libc::rlimit = std::mem::zeroed();
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        assert_eq!(libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit), 0);
        assert_eq!(libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: bytes, ..limit }), 0);
        limit.rlim_cur
    }
}

#[test]
fn an_entry_that_does_not_fit_leaves_no_file_and_harms_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let (mut cache, binary) = (DiskCache::new(folder.path().into(), 1 << 20), vec![7; 100]);
    cache.store(&["old"], || Some(binary.clone()));
    // An entry is a checksum of 32 bytes and the binary.
    for room in 0..132 {
        let usual = limit_files(room);
        [["old"], ["new"]].iter().for_each(|key| cache.store(key, || Some(vec![8; 100])));
        limit_files(usual);
        assert_eq!((cache.load(&["old"]), cache.load(&["new"])), (Some(binary.clone()), None));
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
    cache.store(&["new"], || Some(binary.clone()));
    assert_eq!(cache.load(&["new"]), Some(binary));
}
