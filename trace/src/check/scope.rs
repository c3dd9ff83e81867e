//! The arrays that have names, and the check of a view against its array.

use std::collections::HashMap;

use ndfuse_core::array::MAX_AXES;
use ndfuse_core::{DType, Layout};

use super::Place;
use crate::error::{Checked, cited};
use crate::format::{Array, View};
use crate::values::byte_count;

const MOST_NAMED: usize = 1 << 20;
const MOST_NAME_BYTES: usize = 64;
/// Whatever the limit, sums and products of sizes must not overflow.
const MOST_BYTES: u64 = (isize::MAX >> 7) as u64;

pub(crate) struct Scope {
    named: HashMap<String, Place>,
    declared: u64,
    bytes: u128,
    most_bytes: u64,
}

impl Scope {
    pub(super) fn new(most_bytes: u64) -> Scope {
        Scope { named: HashMap::new(), declared: 0, bytes: 0, most_bytes }
    }

    /// The whole of an array.
    pub fn array(&self, name: &str) -> Checked<&Place> {
        self.named.get(name).ok_or_else(|| format!("no array is named {} here", cited(name)))
    }

    /// The place that the next array to be declared will have.
    pub(super) fn next_array(&self, array: &Array) -> Checked<Place> {
        if !is_name(&array.name) {
            let rule = "up to 64 ASCII letters, digits and underscores that do not read as a number";
            return Err(format!("{} is not a name, which is {rule}", cited(&array.name)));
        }
        self.check_size(array.dtype.0, &array.shape)?;
        let layout = declared_layout(array);
        if !is_dense(&layout) {
            return Err("the strides of a new array must be those of some order of its axes".into());
        }
        Ok(Place { array: self.declared, layout })
    }

    /// Gives the array that had the name until now.
    pub(super) fn declare(&mut self, name: String, place: Place) -> Checked<Option<u64>> {
        self.declared += 1;
        self.bytes += byte_count(&place.layout) as u128;
        if self.bytes > self.most_bytes.into() {
            return Err(self.too_large("the named arrays come to", self.bytes as f64));
        }
        let older = self.named.insert(name, place).map(|older| self.forget(&older));
        if self.named.len() > MOST_NAMED {
            return Err(format!("at most {MOST_NAMED} arrays may have names at one time"));
        }
        Ok(older)
    }

    pub(super) fn free(&mut self, name: &str) -> Checked<u64> {
        self.array(name)?;
        let place = self.named.remove(name).expect("it has just been found");
        Ok(self.forget(&place))
    }

    fn forget(&mut self, place: &Place) -> u64 {
        self.bytes -= byte_count(&place.layout) as u128;
        place.array
    }

    pub fn place(&self, view: &View) -> Checked<Place> {
        let whole = self.array(&view.array)?;
        let Some(window) = &view.window else { return Ok(whole.clone()) };
        let mut layout = Layout::from(window);
        self.check_size(layout.dtype, &layout.shape)?;
        if layout.strides.len() != layout.ndim() {
            return Err(format!("a view with {} axes has {} strides", layout.ndim(), layout.strides.len()));
        }
        let room = byte_count(&whole.layout) / layout.dtype.size();
        let (mut low, mut high) = (layout.offset as i128, layout.offset as i128);
        for (&extent, stride) in layout.shape.iter().zip(&mut layout.strides) {
            *(if *stride < 0 { &mut low } else { &mut high }) += (extent as i128 - 1) * *stride as i128;
            // On an axis of length 1 the bounds say nothing of the stride, and a backend may still multiply it.
            if stride.unsigned_abs() > room {
                *stride = 0;
            }
        }
        if low < 0 || high >= room as i128 {
            let (name, dtype) = (&view.array, layout.dtype);
            return Err(format!(
                "a view reaches from element {low} to {high} of '{name}', which holds {room} of {dtype}"
            ));
        }
        Ok(Place { array: whole.array, layout })
    }

    pub(super) fn writable(&self, view: &View) -> Checked<Place> {
        let place = self.place(view)?;
        if !place.layout.is_injective() {
            return Err("a view whose elements may coincide cannot be written".into());
        }
        Ok(place)
    }

    fn check_size(&self, dtype: DType, shape: &[usize]) -> Checked<()> {
        if shape.len() > MAX_AXES {
            return Err(format!("an array may have at most {MAX_AXES} axes"));
        }
        if shape.contains(&0) {
            return Err("an array or view may not be empty".into());
        }
        let bytes = shape.iter().fold(dtype.size() as f64, |bytes, &extent| bytes * extent as f64);
        if bytes > self.most_bytes.min(MOST_BYTES) as f64 {
            return Err(self.too_large("an array or view has", bytes));
        }
        Ok(())
    }

    fn too_large(&self, subject: &str, bytes: f64) -> String {
        let most = self.most_bytes.min(MOST_BYTES) as f64;
        format!("{subject} {bytes:.3e} bytes, past the limit of {most:.3e} (--max-memory)")
    }
}

fn declared_layout(array: &Array) -> Layout {
    let dense = Layout::dense(array.dtype.0, &array.shape);
    Layout { strides: array.strides.clone().unwrap_or(dense.strides), ..dense }
}

/// Whether the elements fill the memory from the start, with no gap. The layout's size must fit `isize`.
pub(crate) fn is_dense(layout: &Layout) -> bool {
    let mut axes: Vec<_> = layout.axes().filter(|&(extent, _)| extent > 1).collect();
    axes.sort_unstable_by_key(|&(_, stride)| stride);
    let packed = axes.iter().try_fold(1, |step, &(extent, stride)| (stride == step).then(|| step * extent as isize));
    layout.offset == 0
        && layout.strides.len() == layout.ndim()
        && packed.is_some_and(|size| layout.strides.iter().all(|stride| (0..=size).contains(stride)))
}

pub(crate) fn is_name(word: &str) -> bool {
    const NUMBERS: [&str; 8] = ["true", "false", "nan", "nanj", "inf", "infj", "infinity", "infinityj"];
    word.len() <= MOST_NAME_BYTES
        && word.starts_with(|first: char| !first.is_ascii_digit())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !NUMBERS.iter().any(|number| word.eq_ignore_ascii_case(number))
}
