//! Reading and writing the elements that subscripts pick.

use std::borrow::Cow;

use ndfuse_types::DType;
use smallvec::SmallVec;

use super::may_alias;
use super::route::Bounds;
use crate::array::{Dims, Layout, Picks, View, broadcast_shapes, checked_bytes, memory_order};
use crate::bytecode::{Action, Indexing, Instruction, Operand};
use crate::error::{Error, Result};
use crate::record::{Order, Recorder, check_writable};

/// A table whose rows are not contiguous is copied into one whose rows are, if each is picked this often on average.
const PICKS_FOR_A_COPY: usize = 2;

/// The keys as one mask in C order, or else as an integer array for each indexed axis.
struct Block<'a> {
    keys: SmallVec<[Cow<'a, View>; 2]>,
    shape: Dims<usize>,
}

impl Block<'_> {
    #[inline]
    fn is_mask(&self) -> bool {
        self.keys[0].dtype() == DType::Bool
    }
}

impl Recorder<'_> {
    /// A copy of the picked elements, laid out in C order if `dense`, and otherwise as NumPy's indexing lays them out.
    pub fn gather(&self, picks: &Picks<'_>, dense: bool) -> Result<View> {
        let (table, block) = (&picks.table, self.block(picks, None, true)?);
        let (axes, shape) = (block.shape.len(), joined(&block.shape, picks.row()));
        checked_bytes(table.dtype(), &shape)?;
        let layout = if shape.len() < 2 {
            Layout::dense(table.dtype(), &shape)
        } else if dense {
            Layout::dense_in(table.dtype(), &shape, picks.result_axes(axes))
        } else {
            let follows_keys = axes > 1 && picks.row().iter().all(|&extent| extent == 1);
            let keys = block.keys.iter().map(|key| &key.layout);
            let outer = if follows_keys { memory_order(axes, keys) } else { (0..axes).collect() };
            let order = outer.into_iter().chain(picks.row_order().into_iter().map(|axis| axes + axis));
            Layout::dense_in(table.dtype(), &shape, order)
        };
        let out = self.result(layout)?;
        let copy = self.with_dense_rows(picks, &out)?;
        self.move_rows(Indexing::Take, picks, block, [copy.as_ref().unwrap_or(table), &out])?;
        Ok(if picks.place == 0 { out } else { out.select_axes(picks.result_axes(axes)) })
    }

    /// Sets the picked elements to the values, or adds them for each time that an element is picked if `add`. The
    /// values are broadcast to the shape that [`Recorder::gather`] gives, and cast whatever is lost.
    pub fn scatter(&self, picks: &Picks<'_>, values: &View, add: bool) -> Result<()> {
        let (table, dtype) = (&picks.table, picks.table.dtype());
        check_writable(table, "assignment destination")?;
        let block = self.block(picks, Some(table), !add)?;
        let (axes, shape) = (block.shape.len(), joined(&block.shape, picks.row()));
        let values = self.apart_from(table, values, dtype)?;
        let values = if picks.place == 0 {
            if values.shape() == &shape[..] { values } else { values.broadcast_to(&shape)? }
        } else {
            let order: Dims<usize> = picks.result_axes(axes).collect();
            let spread = values.broadcast_to(&order.iter().map(|&axis| shape[axis]).collect::<Dims<_>>())?;
            spread.select_axes((0..order.len()).filter_map(|axis| order.iter().position(|&own| own == axis)))
        };
        let copy = self.with_dense_rows(picks, &values)?;
        self.move_rows(Indexing::Put { add }, picks, block, [&values, copy.as_ref().unwrap_or(table)])?;
        copy.map_or(Ok(()), |copy| self.assign(table, (&copy).into()))
    }

    /// Gives the elements of `target` where `mask` is true the values in turn, in C order, from the start again when
    /// they run out. The mask has the target's shape, and the values are cast whatever is lost.
    pub fn place(&self, target: &View, mask: &View, values: &View) -> Result<()> {
        check_writable(target, "assignment destination")?;
        if mask.shape() != target.shape() || target.ndim() == 0 || values.size() == 0 {
            return Err(Error::Value("place takes an array with axes, a mask of its shape, and some values".into()));
        }
        if target.size() == 0 {
            return Ok(());
        }
        let mask = self.apart_from(target, &self.truths(mask)?, DType::Bool)?;
        let values = self.reshape(&self.apart_from(target, values, target.dtype())?, &[-1])?;
        let action = Action::Index(Indexing::Put { add: false });
        // One value that repeats need not be gone through again for each element.
        let repeated = || values.derive(Layout { strides: Dims::from_elem(0, 1), ..values.layout.clone() });
        let values = if values.size() == 1 { repeated() } else { values.clone() };
        self.index(&Instruction::new(action, target, [&values, &mask].map(Operand::Array)), Bounds::Positions)
    }

    /// Reads the masks, and copies any key that writing `written` could change. A lone mask stays one if it `may`.
    #[inline]
    fn block<'a>(&self, picks: &Picks<'a>, written: Option<&View>, may_mask: bool) -> Result<Block<'a>> {
        self.check_device(&picks.table)?;
        let usable = |key: &'a View| -> Result<Cow<'a, View>> {
            // NumPy reads uint64 indices as int64.
            let dtype = if key.dtype() == DType::U64 { DType::I64 } else { key.dtype() };
            let fits = key.dtype() == dtype && !written.is_some_and(|table| may_alias(key, table));
            let copy = || self.cast(key, dtype, Order::Like(&key.layout)).inspect(View::expect_drop);
            Ok(if fits { Cow::Borrowed(key) } else { Cow::Owned(copy()?) })
        };
        let mut block = Block { keys: SmallVec::new(), shape: Dims::new() };
        if let Some(mask) = picks.mask().filter(|_| may_mask) {
            block.keys.push(if mask.layout.is_c_contiguous() { usable(mask)? } else { Cow::Owned(self.truths(mask)?) });
            block.shape.push(self.count_before_use(&block.keys[0])?);
            return Ok(block);
        }
        for &key in &picks.keys {
            if key.dtype() == DType::Bool {
                block.keys.extend(self.nonzero(key)?.into_iter().map(Cow::Owned));
            } else {
                block.keys.push(usable(key)?);
            }
        }
        block.shape = broadcast_shapes(block.keys.iter().map(|key| key.shape()))
            .map_err(|error| Error::Index(format!("shape mismatch of indexing arrays: {error}")))?;
        Ok(block)
    }

    /// Records the instruction. An instruction has room for two keys, so any before the last are merged into one.
    #[inline]
    fn move_rows(&self, action: Indexing, picks: &Picks<'_>, block: Block<'_>, [from, to]: [&View; 2]) -> Result<()> {
        let (is_mask, extents) = (block.is_mask(), picks.table.shape());
        let Block { mut keys, shape } = block;
        if from.size() == 0 || to.size() == 0 {
            let mut listed = keys.iter().zip(extents).filter(|_| !is_mask);
            return listed.try_for_each(|(key, &extent)| self.check_key(key, extent).map(drop));
        }
        if keys.len() > 2 {
            let mut merged = self.positions(&keys[0], extents[0], Bounds::Unchecked)?;
            for (key, &extent) in keys.drain(1..keys.len() - 1).zip(&extents[1..]) {
                merged = self.within(&merged, extent, &self.positions(&key, extent, Bounds::Unchecked)?)?;
            }
            merged.expect_drop();
            keys[0] = Cow::Owned(merged);
        }
        for key in keys.iter_mut().filter(|key| !is_mask && !key.layout.has_shape(&shape)) {
            *key = Cow::Owned(key.broadcast_to(&shape)?);
        }
        let inputs = [from].into_iter().chain(keys.iter().map(|key| &**key)).map(Operand::Array);
        self.index(&Instruction::new(Action::Index(action), to, inputs), Bounds::Unchecked)
    }

    /// A copy of the table whose rows lie as the packed rows do, if that is quicker than striding across the table for
    /// each pick, as `x[:, i]` does with many more indices than `x` has columns.
    #[inline]
    fn with_dense_rows(&self, picks: &Picks<'_>, packed: &View) -> Result<Option<View>> {
        let table = &picks.table;
        let is_reused = self.is_large(packed.size()) && packed.size() / PICKS_FOR_A_COPY >= table.size();
        if !is_reused || table.base.is_shared() {
            return Ok(None);
        }
        let order = picks.row_order();
        let Some(&inner) = order.iter().rfind(|&&axis| picks.row()[axis] > 1) else { return Ok(None) };
        let step = |view: &View| view.layout.strides[view.ndim() - picks.row().len() + inner];
        if step(table) == 1 || step(packed) != 1 {
            return Ok(None);
        }
        let axes = (0..picks.indexed).chain(order.iter().map(|axis| picks.indexed + axis));
        let copy = self.result(Layout::dense_in(table.dtype(), table.shape(), axes))?;
        self.copy_into(&copy, table.into(), true).map(|()| Some(copy))
    }
}

#[inline]
fn joined(block: &[usize], row: &[usize]) -> Dims<usize> {
    block.iter().chain(row).copied().collect()
}
