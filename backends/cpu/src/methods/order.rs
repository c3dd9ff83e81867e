//! Sorting and searching, on unsigned keys that are ordered as NumPy orders the elements.

use ndfuse_core::backend::Arg;
use ndfuse_core::{DType, Kind, Result};

use crate::stacks::{block, share, working_memory};
use crate::threads::Threads;

/// Searches that advance together, so that their cache misses overlap.
const SEARCHES: usize = 16;

trait Key: Copy + Ord + Default + Sync {
    /// # Safety
    /// `element` points to one of this dtype.
    unsafe fn of(dtype: DType, element: *const u8) -> Self;
}

/// The key of a bool, an integer or a float. Zeros have one key, and all NaNs the greatest.
impl Key for u64 {
    #[inline(always)]
    unsafe fn of(dtype: DType, element: *const u8) -> u64 {
        // SAFETY: the caller vouches for an element of this size.
        let (bits, infinity) = unsafe {
            match dtype.size() {
                1 => (element.read().into(), 0),
                2 => (element.cast::<u16>().read_unaligned().into(), 0x7c00),
                4 => (element.cast::<u32>().read_unaligned().into(), f32::INFINITY.to_bits().into()),
                _ => (element.cast::<u64>().read_unaligned(), f64::INFINITY.to_bits()),
            }
        };
        let sign = 1 << (8 * dtype.size() - 1);
        match (dtype.kind(), bits & !sign) {
            (Kind::Bool, _) => (bits != 0).into(),
            (Kind::Unsigned, _) => bits,
            (Kind::Signed, _) => bits ^ sign,
            (_, magnitude) if magnitude > infinity => u64::MAX,
            (_, magnitude) if bits & sign == 0 => sign + magnitude,
            (_, magnitude) => sign - magnitude,
        }
    }
}

/// The key of a complex number: which parts are NaN, then the parts.
impl Key for [u64; 3] {
    unsafe fn of(dtype: DType, element: *const u8) -> [u64; 3] {
        // SAFETY: the element is two of its real type.
        let [re, im] = [0, dtype.real().size()].map(|at| unsafe { u64::of(dtype.real(), element.add(at)) });
        [2 * u64::from(re == u64::MAX) + u64::from(im == u64::MAX), re, im]
    }
}

/// The length of the last axis, and its stride in bytes.
fn lane(array: &Arg<'_>) -> (usize, isize) {
    let (length, stride) = array.layout.axes().next_back().unwrap_or((1, 0));
    (length, stride * array.layout.dtype.size() as isize)
}

/// # Safety
/// The arrays are those of a `Sort` instruction, or with `positions` of an `ArgSort`, as `Backend::execute` gets them.
pub unsafe fn sort(threads: &Threads, values: &Arg<'_>, out: &Arg<'_>, positions: bool) -> Result<()> {
    let by = if values.layout.dtype.kind() == Kind::Complex { sort_by::<[u64; 3]> } else { sort_by::<u64> };
    // SAFETY: the caller's promises are passed on, and the key suits the dtype.
    unsafe { by(threads, values, out, positions) }
}

unsafe fn sort_by<K: Key>(threads: &Threads, values: &Arg<'_>, out: &Arg<'_>, positions: bool) -> Result<()> {
    let ((length, step), dtype) = (lane(values), values.layout.dtype);
    let prepare = || working_memory::<(K, isize)>(length);
    share(threads, out.layout.size() / length, length, prepare, |pairs, rows| {
        for row in rows {
            let (from, to) = (block(values, 1, row), block(out, 1, row));
            // SAFETY: every position lies within the row, and the output's row is this task's alone.
            unsafe {
                (0..).zip(&mut *pairs).for_each(|(at, pair)| *pair = (K::of(dtype, from.offset(at * step)), at));
                pairs.sort_unstable();
                for (at, &(_, position)) in pairs.iter().enumerate() {
                    if positions {
                        to.cast::<i64>().add(at).write(position as i64);
                    } else {
                        to.add(at * dtype.size()).copy_from_nonoverlapping(from.offset(position * step), dtype.size());
                    }
                }
            }
        }
    })
}

/// # Safety
/// The arrays are a `SearchSorted` instruction's, as `Backend::execute` gets them.
pub unsafe fn search(threads: &Threads, sorted: &Arg<'_>, keys: &Arg<'_>, out: &Arg<'_>, right: bool) -> Result<()> {
    let dtype = keys.layout.dtype;
    // SAFETY: the caller's promises are passed on. Naming the commonest types lets their keys compile to little.
    unsafe {
        match dtype {
            DType::F64 => search_by(threads, [sorted, keys, out], right, |at| u64::of(DType::F64, at)),
            DType::I64 => search_by(threads, [sorted, keys, out], right, |at| u64::of(DType::I64, at)),
            DType::C64 | DType::C128 => search_by(threads, [sorted, keys, out], right, |at| <[u64; 3]>::of(dtype, at)),
            _ => search_by(threads, [sorted, keys, out], right, |at| u64::of(dtype, at)),
        }
    }
}

unsafe fn search_by<K: Key>(
    threads: &Threads,
    [sorted, keys, out]: [&Arg<'_>; 3],
    right: bool,
    key_at: impl Fn(*const u8) -> K + Sync,
) -> Result<()> {
    let ((length, step), (row_length, key_step)) = (lane(sorted), lane(keys));
    let search_all = |_: &mut (), range: std::ops::Range<usize>| {
        let (table, mut first) = (sorted.host_origin(), range.start);
        while first < range.end {
            let (row, column) = (block(keys, 1, first / row_length), first % row_length);
            let count = SEARCHES.min(range.end - first).min(row_length - column);
            let wanted: [K; SEARCHES] =
                std::array::from_fn(|at| key_at(row.wrapping_offset((column + at.min(count - 1)) as isize * key_step)));
            let precedes = |position: usize, key: K| {
                let found = key_at(table.wrapping_offset(position as isize * step));
                (found < key) | (right & (found == key))
            };
            // Each answer lies from `low` to `low + span`, and no probe passes the end even if the table is unsorted.
            let (mut low, mut span) = (0, length);
            // Keys that lie close, as sorted ones do, go the same way for as long as the least and the greatest do.
            let (least, most) = wanted.iter().fold((wanted[0], wanted[0]), |(a, b), &key| (a.min(key), b.max(key)));
            while span > 1 && precedes(low + span / 2, least) == precedes(low + span / 2, most) {
                low += if precedes(low + span / 2, least) { span / 2 } else { 0 };
                span -= span / 2;
            }
            let mut lows = [low; SEARCHES];
            while span > 1 {
                let half = span / 2;
                for (low, &key) in lows.iter_mut().zip(&wanted) {
                    *low = std::hint::select_unpredictable(precedes(*low + half, key), *low + half, *low);
                }
                span -= half;
            }
            for at in 0..count {
                let answer = lows[at] + usize::from(precedes(lows[at], wanted[at]));
                // SAFETY: this element of the dense output is this task's alone.
                unsafe { out.host_origin().cast::<i64>().add(first + at).write(answer as i64) };
            }
            first += count;
        }
    };
    share(threads, out.layout.size(), 1 + length.ilog2() as usize / 4, || Ok(()), search_all)
}
