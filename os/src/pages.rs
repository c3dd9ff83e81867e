//! Which pages of host memory are in use, and giving them up.

pub fn size() -> usize {
    // SAFETY: the call has no effect.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Whether the `bytes` from `address` are in memory, judging by three of their pages.
pub fn seem_resident(address: *mut u8, bytes: usize) -> bool {
    [bytes / 3, bytes / 3 * 2, bytes - 1].into_iter().all(|at| {
        let (page, mut answer) = (address.wrapping_add(at).map_addr(|at| at - at % size()), 0);
        // SAFETY: the call only looks, and writes one byte for the one page that it is asked about.
        unsafe { libc::mincore(page.cast(), 1, &mut answer) == 0 && answer & 1 != 0 }
    })
}

/// Sets a range to zeros, and says whether it could. Its whole pages take no memory until they are next used.
///
/// # Safety
/// The range is private anonymous memory that the caller may write.
pub unsafe fn clear(start: *mut u8, bytes: usize) -> bool {
    let head = start.align_offset(size()).min(bytes);
    let whole = (bytes - head) / size() * size();
    // SAFETY: the three parts lie in the range, and the pages of such memory come back as zeros.
    unsafe {
        start.write_bytes(0, head);
        start.add(head + whole).write_bytes(0, bytes - head - whole);
        libc::madvise(start.add(head).cast(), whole, libc::MADV_DONTNEED) == 0
    }
}
