//! Counting integers.

/// The greatest bin, or one that stands for it if all are below `length`. `None` if any is negative.
///
/// # Safety
/// `bins` must be readable for `size` elements.
pub unsafe fn greatest_bin(bins: *const i64, size: usize, length: usize) -> Option<usize> {
    // SAFETY: the caller vouches for the elements.
    let bins = unsafe { std::slice::from_raw_parts(bins, size) };
    // A stretch with nothing new is told by sign bits, which is quicker than comparing.
    let mut greatest = length.saturating_sub(1) as i64;
    for stretch in bins.chunks(256) {
        if stretch.iter().fold(0, |signs, &bin| signs | bin | greatest.wrapping_sub(bin)) < 0 {
            let top = stretch.iter().fold(0, |top, &bin| top.max(bin as u64));
            greatest = i64::try_from(top).ok()?;
        }
    }
    Some(greatest as usize)
}

/// Sets each total to the int64 count of its bin, or to the float64 sum of its weights, taken in order.
///
/// # Safety
/// `bins` and `weights` must be readable for `size` elements, and `totals` writable for `length`.
pub unsafe fn tally((bins, size): (*const i64, usize), weights: Option<*mut f64>, (totals, length): (*mut u8, usize)) {
    // SAFETY: the caller vouches for the elements, and only bins below `length` are used.
    unsafe {
        totals.write_bytes(0, length * size_of::<i64>());
        let inside = (0..size).map(|at| (at, *bins.add(at) as usize)).filter(|&(_, bin)| bin < length);
        match weights {
            Some(weights) => inside.for_each(|(at, bin)| *totals.cast::<f64>().add(bin) += *weights.add(at)),
            None => inside.for_each(|(_, bin)| *totals.cast::<i64>().add(bin) += 1),
        }
    }
}
