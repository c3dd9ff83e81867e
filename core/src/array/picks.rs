//! Indexing by arrays: which axes they pick along, and where the picked elements go in the result.

use ndfuse_types::DType;
use smallvec::SmallVec;

use super::index::clamp;
use super::{Dims, Index, Layout, MAX_AXES, View, memory_order};
use crate::error::{Error, Result, show};

/// One item between the brackets of a NumPy index.
#[derive(Clone, Copy, Debug)]
pub enum Subscript<'a> {
    Basic(Index),
    /// Integers, which index one axis, or a mask, which indexes as many as it has.
    Array(&'a View),
}

/// The elements that subscripts name. Their keys have not been read yet.
///
/// The keys broadcast to one block of axes, along which they pick rows: a row is all of the axes that no key indexes.
#[derive(Clone, Debug)]
pub struct Picks<'a> {
    /// The array, sliced, with the axes that the keys index first.
    pub(crate) table: View,
    pub(crate) keys: SmallVec<[&'a View; 4]>,
    /// How many axes the keys index.
    pub(crate) indexed: usize,
    /// How many of a row's axes come before the block in the result.
    pub(crate) place: usize,
}

impl View {
    /// Indexing with at least one array, as in NumPy.
    pub fn pick<'a>(&self, subscripts: &[Subscript<'a>]) -> Result<Picks<'a>> {
        let (own, ndim) = (&self.layout, self.ndim());
        let used: usize = subscripts.iter().map(Subscript::axes_used).sum();
        let ellipses = subscripts.iter().filter(|item| matches!(item, Subscript::Basic(Index::Ellipsis))).count();
        if used > ndim || ellipses > 1 {
            return Err(Error::Index(format!("too many indices or ellipses for a {ndim}-dimensional array")));
        }
        let mut table = Layout { shape: Dims::new(), strides: Dims::new(), ..*own };
        let (mut row, mut keys, mut axis) = (Dims::<(usize, isize)>::new(), SmallVec::new(), 0);
        // The block stands where its subscripts do if they are neighbours, and otherwise first. Integers count too.
        let (mut place, mut last_picking) = (0, None);
        for (at, subscript) in subscripts.iter().enumerate() {
            match *subscript {
                Subscript::Array(key) => {
                    let extents = &own.shape[axis..axis + subscript.axes_used()];
                    check_key(key, extents)?;
                    (axis..axis + extents.len()).for_each(|axis| table.push(own.shape[axis], own.strides[axis]));
                    keys.push(key);
                }
                Subscript::Basic(Index::At(position)) => table.offset += own.step_to(axis, position)?,
                Subscript::Basic(Index::Range { start, stop, step }) => {
                    let (first, count) = clamp(start, stop, step, own.shape[axis] as isize)?;
                    table.offset += first * own.strides[axis];
                    row.push((count, own.strides[axis] * if count > 1 { step } else { 1 }));
                }
                Subscript::Basic(Index::NewAxis) => row.push((1, 0)),
                Subscript::Basic(Index::Ellipsis) => {
                    row.extend(own.axes().skip(axis).take(ndim - used));
                    axis += ndim - used;
                }
            }
            axis += subscript.axes_used();
            if matches!(subscript, Subscript::Array(_) | Subscript::Basic(Index::At(_))) {
                match last_picking.replace(at) {
                    None => place = row.len(),
                    Some(last) if last + 1 != at => place = 0,
                    Some(_) => {}
                }
            }
        }
        let indexed = table.ndim();
        row.into_iter().chain(own.axes().skip(axis)).for_each(|(extent, stride)| table.push(extent, stride));
        if keys.is_empty() || table.ndim() > MAX_AXES {
            return Err(Error::Index(format!("these subscripts must have an array, and give at most {MAX_AXES} axes")));
        }
        Ok(Picks { table: self.derive(table), keys, indexed, place })
    }
}

impl Subscript<'_> {
    #[inline]
    fn axes_used(&self) -> usize {
        match self {
            Subscript::Array(key) if key.dtype() == DType::Bool => key.ndim(),
            Subscript::Basic(Index::NewAxis | Index::Ellipsis) => 0,
            _ => 1,
        }
    }
}

#[inline]
fn check_key(key: &View, extents: &[usize]) -> Result<()> {
    match key.dtype() {
        DType::Bool if key.ndim() > 0 && key.shape() == extents => Ok(()),
        DType::Bool => {
            let (mask, axes) = (show(key.shape()), show(extents));
            Err(Error::Index(format!("a boolean index of shape {mask} does not match axes of shape {axes}")))
        }
        dtype if dtype.is_integer() => Ok(()),
        dtype => Err(Error::Index(format!("arrays used as indices must be of integer or boolean type, not {dtype}"))),
    }
}

impl<'a> Picks<'a> {
    /// The mask, if it is the only key.
    #[inline]
    pub fn mask(&self) -> Option<&'a View> {
        match self.keys[..] {
            [key] if key.dtype() == DType::Bool => Some(key),
            _ => None,
        }
    }

    /// The extents of a row.
    #[inline]
    pub fn row(&self) -> &[usize] {
        &self.table.shape()[self.indexed..]
    }

    /// Whether NumPy is sure to visit the keys in C order, which decides the value that a repeated index is left with.
    pub fn is_in_c_order(&self) -> bool {
        let listed = self.keys.iter().filter(|key| key.dtype() != DType::Bool).map(|key| &key.layout);
        let ndim = listed.clone().map(Layout::ndim).max().unwrap_or(0);
        let forwards = listed.clone().all(|key| key.strides.iter().all(|&stride| stride >= 0));
        (ndim < 2 && (forwards || self.keys.len() == 1)) || (forwards && memory_order(ndim, listed).is_sorted())
    }

    /// For each axis of the result, its number among the block's axes followed by a row's.
    pub(crate) fn result_axes(&self, block: usize) -> impl DoubleEndedIterator<Item = usize> {
        (block..block + self.place).chain(0..block).chain(block + self.place..block + self.row().len())
    }

    /// A row's axes from the one with the longest steps to the one with the shortest.
    pub(crate) fn row_order(&self) -> Dims<usize> {
        let strides = &self.table.layout.strides[self.indexed..];
        let mut order: Dims<usize> = (0..strides.len()).collect();
        order.sort_by_key(|&axis| std::cmp::Reverse(strides[axis].unsigned_abs()));
        order
    }
}
