//! Reading and writing the elements that subscripts pick.

use std::borrow::Cow;

use ndfuse_types::{DType, Flags, Op};
use smallvec::{SmallVec, smallvec};

use super::host::{self, Keys, Transfer};
use super::{may_alias, out_of_bounds, with_trailing_axes};
use crate::array::{Dims, Index, Layout, Picks, View, broadcast_shapes, checked_bytes, memory_order};
use crate::error::{Error, Result};
use crate::record::{Order, Recorder, check_writable};

/// From this many single elements, a gather is left to the backend, which has threads.
pub(super) const SHARED_GATHER: usize = 1 << 16;

/// A gather widens a longer key of small integers this many at a time, so that a table look-up on an image does not
/// take eight times the image's memory.
const WIDENED_KEYS: usize = 1 << 18;

/// The keys as one mask in C order, or else as an int64 array for each indexed axis, or one long and narrow key.
struct Block<'a> {
    keys: SmallVec<[Cow<'a, View>; 2]>,
    shape: Dims<usize>,
}

impl Block<'_> {
    #[inline]
    fn mask(&self) -> Option<&View> {
        Some(&*self.keys[0]).filter(|key| key.dtype() == DType::Bool)
    }

    #[inline]
    fn keys(&self) -> impl Iterator<Item = &View> + Clone {
        self.keys.iter().map(|key| &**key)
    }
}

impl Recorder<'_> {
    /// A copy of the picked elements, laid out in C order if `dense`, and otherwise as NumPy's indexing lays them out.
    pub fn gather(&self, picks: &Picks<'_>, dense: bool) -> Result<View> {
        let narrow_key = self.narrow_key(picks);
        let as_it_is = |key| Block { keys: smallvec![Cow::Borrowed(key)], shape: View::shape(key).into() };
        let (table, block) =
            (&picks.table, narrow_key.map_or_else(|| self.block(picks, None), |key| Ok(as_it_is(key)))?);
        let (axes, shape) = (block.shape.len(), joined(&block.shape, picks.row()));
        checked_bytes(table.dtype(), &shape)?;
        let layout = if shape.len() < 2 {
            Layout::dense(table.dtype(), &shape)
        } else if dense {
            Layout::dense_in(table.dtype(), &shape, picks.result_axes(axes))
        } else {
            let follows_keys = axes > 1 && picks.row().iter().all(|&extent| extent == 1);
            let keys = block.keys().map(View::layout);
            let outer = if follows_keys { memory_order(axes, keys) } else { (0..axes).collect() };
            let order = outer.into_iter().chain(picks.row_order().into_iter().map(|axis| axes + axis));
            Layout::dense_in(table.dtype(), &shape, order)
        };
        let out = if !self.is_direct(picks, &block, None, layout.size()) {
            self.laid_out(self.record_gather(table, &self.flat_positions(picks, &block)?)?, layout)?
        } else if let Some(key) = narrow_key {
            let out = self.result(layout)?;
            self.gather_in_pieces(picks, key, &out)?;
            out
        } else if layout.size() >= SHARED_GATHER && table.ndim() == 1 && self.are_positions(&block, table.size())? {
            self.laid_out(self.record_gather(table, &block.keys[0])?, layout)?
        } else {
            let out = self.result(layout)?;
            self.transfer(Transfer::Gather, picks, &block, &out)?;
            out
        };
        Ok(if picks.place == 0 { out } else { out.select_axes(picks.result_axes(axes)) })
    }

    /// Sets the picked elements to the values, or adds them for each time that an element is picked if `add`. The
    /// values are broadcast to the shape that [`Recorder::gather`] gives, and cast whatever is lost.
    pub fn scatter(&self, picks: &Picks<'_>, values: &View, add: bool) -> Result<()> {
        let (table, dtype) = (&picks.table, picks.table.dtype());
        check_writable(table, "assignment destination")?;
        let block = self.block(picks, Some(table))?;
        let (axes, shape) = (block.shape.len(), joined(&block.shape, picks.row()));
        let values = self.apart_from(table, values, dtype)?;
        let values = if picks.place == 0 {
            if values.shape() == &shape[..] { values } else { values.broadcast_to(&shape)? }
        } else {
            let order: Dims<usize> = picks.result_axes(axes).collect();
            let spread = values.broadcast_to(&order.iter().map(|&axis| shape[axis]).collect::<Dims<_>>())?;
            spread.select_axes((0..order.len()).filter_map(|axis| order.iter().position(|&own| own == axis)))
        };
        if self.is_direct(picks, &block, Some(&values), values.size()) && (!add || host::adds(dtype)) {
            return self.transfer(if add { Transfer::Add } else { Transfer::Scatter }, picks, &block, &values);
        }
        self.check_device(table)?;
        self.record_scatter(table, &self.flat_positions(picks, &block)?, &values, None, add)
    }

    #[inline]
    fn narrow_key<'a>(&self, picks: &Picks<'a>) -> Option<&'a View> {
        let &[key] = &picks.keys[..] else { return None };
        (key.dtype().size() < DType::I64.size() && key.dtype().is_integer() && key.size() > WIDENED_KEYS).then_some(key)
    }

    /// Cuts the key, whose axes `out` begins with, along the outermost one that gives small enough pieces.
    fn gather_in_pieces(&self, picks: &Picks<'_>, key: &View, out: &View) -> Result<()> {
        let order = memory_order(key.ndim(), [&key.layout].into_iter());
        let fits = |&axis: &usize| key.size() / key.shape()[axis] <= WIDENED_KEYS;
        let longest = || (0..key.ndim()).max_by_key(|&axis| key.shape()[axis]).unwrap_or(0);
        let axis = order.into_iter().find(fits).unwrap_or_else(longest);
        let (extent, whole) = (key.shape()[axis], Index::Range { start: None, stop: None, step: 1 });
        let length = (WIDENED_KEYS / (key.size() / extent)).max(1);
        (0..extent).step_by(length).try_for_each(|start| {
            let mut piece = Dims::from_elem(whole, axis);
            piece.push(Index::Range { start: Some(start as isize), stop: Some((start + length) as isize), step: 1 });
            let narrow = key.slice(&piece)?;
            let wide = self.cast(&narrow, DType::I64, Order::Like(&narrow.layout))?;
            let block = Block { shape: wide.shape().into(), keys: smallvec![Cow::Owned(wide)] };
            self.transfer(Transfer::Gather, picks, &block, &out.slice(&piece)?)
        })
    }

    /// Reads the masks, and copies any key that writing `written` could change.
    #[inline]
    fn block<'a>(&self, picks: &Picks<'a>, written: Option<&View>) -> Result<Block<'a>> {
        self.check_device(&picks.table)?;
        let usable = |key: &'a View, dtype: DType| -> Result<Cow<'a, View>> {
            let fits = key.dtype() == dtype && !written.is_some_and(|table| may_alias(key, table));
            Ok(if fits { Cow::Borrowed(key) } else { Cow::Owned(self.cast(key, dtype, Order::Like(&key.layout))?) })
        };
        let mut block = Block { keys: SmallVec::new(), shape: Dims::new() };
        if let Some(mask) = picks.mask() {
            let in_order = mask.layout.is_c_contiguous();
            block.keys.push(if in_order { usable(mask, DType::Bool)? } else { Cow::Owned(self.truths(mask)?) });
            block.shape.push(self.count_nonzero(&block.keys[0])?);
            return Ok(block);
        }
        for &key in &picks.keys {
            if key.dtype() == DType::Bool {
                block.keys.extend(self.nonzero(key)?.into_iter().map(Cow::Owned));
            } else {
                block.keys.push(usable(key, DType::I64)?);
            }
        }
        block.shape = broadcast_shapes(block.keys().map(View::shape))
            .map_err(|error| Error::Index(format!("shape mismatch of indexing arrays: {error}")))?;
        Ok(block)
    }

    #[inline]
    fn is_direct(&self, picks: &Picks<'_>, block: &Block<'_>, values: Option<&View>, elements: usize) -> bool {
        self.may_loop_on_host(block.keys().chain([&picks.table]).chain(values), elements)
    }

    /// Whether the one key needs no wrapping to serve a gather from `size` elements. Another thread could still
    /// change it, so it is given uncopied only to the CPU backend, which checks each position again.
    fn are_positions(&self, block: &Block<'_>, size: usize) -> Result<bool> {
        let key = &*block.keys[0];
        if block.mask().is_some() || self.runtime.device() != "cpu" {
            return Ok(false);
        }
        // SAFETY: the address is this int64 array's.
        self.loop_on_host(&[key], None, key.size(), |at| unsafe {
            host::first_outside(at(key), &key.layout, 0, size as i64).is_none()
        })
    }

    /// Moves rows between the table and `other`, which has the block's axes and then a row's.
    #[inline]
    fn transfer(&self, transfer: Transfer, picks: &Picks<'_>, block: &Block<'_>, other: &View) -> Result<()> {
        let table = &picks.table;
        let (read, written) = if transfer == Transfer::Gather { (table, other) } else { (other, table) };
        let reads: SmallVec<[&View; 4]> = block.keys().chain([read]).collect();
        let keys = block.mask().map_or(Keys::Indices(&reads[..reads.len() - 1]), Keys::Mask);
        // SAFETY: the arrays are as `host::transfer` describes them, and the written one overlaps no other.
        let outcome = self.loop_on_host(&reads, Some(written), other.size().max(reads[0].size()), |at| unsafe {
            host::transfer(transfer, at, (table, picks.indexed), keys, other)
        })?;
        let raised: Flags = outcome.map_err(|(index, extent)| out_of_bounds(index.into(), extent))?;
        self.report(raised, Op::Add.name());
        Ok(())
    }

    /// The position in the table of each picked element, with the block's axes and then a row's.
    fn flat_positions(&self, picks: &Picks<'_>, block: &Block<'_>) -> Result<View> {
        let extents = picks.table.shape();
        let within = |outer: &View, extent: usize, inner: &View| {
            self.map(Op::Add, &[(&self.with_integer(Op::Multiply, outer, extent)?).into(), inner.into()], None)
        };
        let mut rows = match block.mask() {
            Some(mask) => self.true_positions(mask, block.shape[0])?,
            None => self.positions(&block.keys[0], extents[0])?,
        };
        for (key, &extent) in block.keys().zip(extents).skip(1) {
            rows = within(&rows, extent, &self.positions(key, extent)?)?;
        }
        if picks.row().is_empty() {
            return Ok(rows);
        }
        let columns = self.numbered(picks.row())?;
        within(&with_trailing_axes(&rows, rows.ndim() + columns.ndim()), columns.size(), &columns)
    }

    /// The values in this dense layout, by a copy if they are not yet.
    fn laid_out(&self, values: View, layout: Layout) -> Result<View> {
        if values.layout.same_elements(&layout) {
            return Ok(values);
        }
        let out = self.result(layout)?;
        self.copy_into(&out, (&values).into(), true).map(|()| out)
    }
}

#[inline]
fn joined(block: &[usize], row: &[usize]) -> Dims<usize> {
    block.iter().chain(row).copied().collect()
}
