//! Stores that go round the caches. A large result would only pass through them, and an ordinary store first reads
//! the line that it is about to replace.

const LINE: usize = 64;

/// Copies `bytes`. The thread must call [`fence`] before anything reads them.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub unsafe fn copy(mut to: *mut u8, mut from: *const u8, bytes: usize) {
    let head = to.align_offset(LINE).min(bytes);
    let (lines, tail) = ((bytes - head) / LINE, (bytes - head) % LINE);
    // SAFETY: the head, the lines and the tail make up the caller's bytes, and the lines of `to` are aligned.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        (to, from) = (to.add(head), from.add(head));
        copy_lines(to, from, lines);
        to.add(lines * LINE).copy_from_nonoverlapping(from.add(lines * LINE), tail);
    }
}

#[cfg(target_arch = "x86_64")]
unsafe fn copy_lines(to: *mut u8, from: *const u8, lines: usize) {
    use std::arch::x86_64::{__m128i, _mm_stream_si128};
    // A build with assertions would check the pointer of `_mm_loadu_si128`, which takes longer than the store.
    let (to, from) = (to.cast::<__m128i>(), from.cast::<[u8; size_of::<__m128i>()]>());
    for at in 0..lines * LINE / size_of::<__m128i>() {
        // SAFETY: these are the caller's lines, and SSE2 is part of x86-64.
        unsafe {
            _mm_stream_si128(to.wrapping_add(at), std::mem::transmute::<[u8; 16], __m128i>(*from.wrapping_add(at)))
        };
    }
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn copy_lines(to: *mut u8, from: *const u8, lines: usize) {
    // SAFETY: these are the caller's lines.
    unsafe { to.copy_from_nonoverlapping(from, lines * LINE) }
}

pub fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_alignment_and_length_copies_exactly() {
        let from: Vec<u8> = (1..=255).collect();
        for (start, bytes) in (0..70).flat_map(|start| (0..200).map(move |bytes| (start, bytes))) {
            let (mut got, mut want) = ([0; 300], [0; 300]);
            want[start..start + bytes].copy_from_slice(&from[3..3 + bytes]);
            // SAFETY: both ranges lie inside their arrays.
            unsafe { super::copy(got.as_mut_ptr().add(start), from.as_ptr().add(3), bytes) };
            super::fence();
            assert_eq!(got, want);
        }
    }
}
