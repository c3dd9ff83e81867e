//! Arrow's arrays as ours.

use std::any::Any;
use std::ops::Range;

use ndfuse_core::array::MAX_AXES;
use ndfuse_core::{DType, Error, Layout, Order, Recorder, Result, View};

use super::{Array, FIXED_LIST, FORMATS, Schema, text};

/// Where the values of an Arrow array with no nulls lie.
pub struct Column {
    layout: Layout,
    buffer: *const u8,
    /// The values in the buffer before the first of these.
    skipped: usize,
}

fn malformed() -> Error {
    Error::Value("this Arrow array does not match its schema".into())
}

impl Schema {
    /// The type of the values, and the sizes of the lists around them from the outermost.
    fn element(&self) -> Result<(DType, Vec<i64>)> {
        let (mut level, mut sizes) = (self, Vec::new());
        loop {
            // SAFETY: a schema's format is a string.
            let format = unsafe { text(level.format) };
            if !level.dictionary.is_null() {
                return Err(Error::Type("an Arrow dictionary must be decoded first".into()));
            }
            if let Some(&(dtype, _)) = FORMATS.iter().find(|(_, known)| *known == format) {
                return Ok((dtype, sizes));
            }
            let size = format.strip_prefix(FIXED_LIST).and_then(|size| size.parse::<u32>().ok());
            let Some(size) = size.filter(|_| level.child_count == 1 && sizes.len() < MAX_AXES) else {
                let advice =
                    if format == "+s" { "take one column" } else { "numbers, bools and fixed-size lists have" };
                return Err(Error::Type(format!("Arrow's format '{format}' has no dtype: {advice}")));
            };
            sizes.push(size.into());
            // SAFETY: the schema has one child.
            level = unsafe { &**level.children };
        }
    }
}

impl Array {
    /// The positions in this level's buffers of some of its items, if none of those is null.
    fn locate(&self, items: Range<i64>, is_list: bool) -> Result<Range<i64>> {
        let fits = self.offset >= 0 && items.end <= self.length && self.offset.checked_add(self.length).is_some();
        if !fits || self.child_count != i64::from(is_list) || self.buffer_count != 2 - self.child_count {
            return Err(malformed());
        }
        let positions = self.offset + items.start..self.offset + items.end;
        // SAFETY: the first buffer is null, or has a bit for each item that is set if it is not null.
        let validity = unsafe { *self.buffers }.cast::<u8>();
        // The count may be unknown, and takes in items outside these.
        if self.null_count != 0 && !validity.is_null() {
            // SAFETY: as above.
            let nulls = positions.clone().filter(|&at| !unsafe { bit(validity, at as usize) }).count();
            if nulls > 0 {
                let (count, advice) = (items.end - items.start, "fill or drop them first");
                return Err(Error::Value(format!("{nulls} of this Arrow array's {count} items are nulls: {advice}")));
            }
        }
        Ok(positions)
    }
}

/// # Safety
/// The bitmap must have this bit.
unsafe fn bit(bitmap: *const u8, at: usize) -> bool {
    // SAFETY: the caller's promise.
    (unsafe { bitmap.add(at / 8).read() }) >> (at % 8) & 1 == 1
}

impl Column {
    /// With no array, it is an empty column of the schema's type.
    pub fn new(schema: &Schema, array: Option<&Array>) -> Result<Column> {
        let (dtype, sizes) = schema.element()?;
        let length = array.map_or(0, |array| array.length);
        let layout = crate::from_elements(dtype, &[&[length], &sizes[..]].concat(), None)?;
        let Some(mut level) = array else { return Ok(Column { layout, buffer: std::ptr::null(), skipped: 0 }) };
        let mut items = 0..length;
        for size in sizes {
            let lists = level.locate(items, true)?;
            items = lists.end.checked_mul(size).map(|end| lists.start * size..end).ok_or_else(malformed)?;
            // SAFETY: the array has one child.
            level = unsafe { &**level.children };
        }
        let skipped = level.locate(items, false)?.start as usize;
        // SAFETY: the array has two buffers.
        let buffer = unsafe { *level.buffers.add(1) }.cast::<u8>();
        if buffer.is_null() && layout.size() > 0 { Err(malformed()) } else { Ok(Column { layout, buffer, skipped }) }
    }

    /// Why an array cannot lie on these values, if it cannot.
    pub fn obstacle(&self) -> Option<&'static str> {
        match self.layout.dtype {
            _ if self.layout.size() == 0 => None,
            DType::Bool => Some("Arrow packs bools into bits"),
            dtype if !self.buffer.addr().is_multiple_of(dtype.size()) => Some("this Arrow buffer is not aligned"),
            _ => None,
        }
    }

    /// A read-only array on the values, or a writable copy of them if there is an obstacle.
    ///
    /// # Safety
    /// The Arrow array must not be released while `keeper` lives.
    pub unsafe fn into_view(self, on: Recorder<'_>, keeper: Box<dyn Any + Send + Sync>) -> Result<View> {
        let (dtype, count) = (self.layout.dtype, self.layout.size());
        let first = self.buffer.wrapping_add(self.skipped.wrapping_mul(dtype.size()));
        if self.obstacle().is_none() {
            // SAFETY: the buffer has the values, and the keeper keeps it. It may be a view of something that changes.
            return unsafe { on.wrap(first.cast_mut(), self.layout, false, true, keeper) }.map(View::read_only);
        }
        let copy = on.empty(dtype, &self.layout.shape, Order::C)?;
        let export = on.export(&copy, true)?;
        // SAFETY: the buffer has the values, and the new array has room for them.
        unsafe {
            if dtype == DType::Bool {
                (0..count).for_each(|at| export.origin().add(at).write(bit(self.buffer, self.skipped + at).into()));
            } else {
                first.copy_to_nonoverlapping(export.origin(), count * dtype.size());
            }
        }
        Ok(copy)
    }
}
