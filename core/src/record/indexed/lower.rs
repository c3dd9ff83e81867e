//! Writes an `Indexing` instruction as `Gather`, `Scatter` and elementwise ones, which every backend takes.
//!
//! For a table of shape `[5, 6, 3]`, `table[i, j]` becomes a gather at the positions
//! `(i * 6 + j)[..., None] * 3 + arange(3)`. Nothing is read back but the extremes of keys that are unchecked.

use ndfuse_types::{DType, Number, Op, Scalar};

use super::route::{Bounds, roles};
use super::with_trailing_axes;
use crate::array::{Index, Layout, View};
use crate::bytecode::{Action, Indexing, Instruction, Operand};
use crate::error::Result;
use crate::record::{Input, Order, Recorder};

impl Recorder<'_> {
    pub(super) fn lower(&self, instruction: &Instruction<&View>, bounds: Bounds) -> Result<()> {
        let (out, first) = (instruction.out, instruction.inputs[0]);
        let Some(roles) = roles(instruction) else {
            return instruction.reads().try_for_each(|mask| self.lower_nonzero(mask, out));
        };
        let (table, key) = (*roles.table, *roles.first_key);
        let row = &table.shape()[roles.leading..];
        let rows = match instruction.action {
            _ if key.dtype() != DType::Bool => {
                let mut rows = None;
                for (key, axes) in roles.keys() {
                    let extent = table.shape()[axes].iter().product();
                    let inner = self.positions(key, extent, bounds)?;
                    rows = Some(if let Some(outer) = rows { self.within(&outer, extent, &inner)? } else { inner });
                }
                rows.expect("there is a first key").broadcast_to(key.shape())?
            }
            Action::Index(Indexing::Take) => self.true_positions(key, out.shape()[0])?,
            _ => return self.lower_masked_put(table, first, key),
        };
        let positions = self.elements_of(&rows, row)?;
        drop(rows);
        match (instruction.action, first) {
            (Action::Index(Indexing::Put { add }), Operand::Array(values)) => {
                self.record_scatter(table, &positions, values, None, add)
            }
            (Action::Index(Indexing::Put { add }), Operand::Scalar(value)) => {
                self.record_scatter(table, &positions, &self.full(value, &[], Order::C)?, None, add)
            }
            _ if out.layout == Layout::dense(out.dtype(), out.shape()) => self.gather_into(out, table, &positions),
            _ => self.copy_into(out, (&self.record_gather(table, &positions)?).into(), true),
        }
    }

    /// The positions of all the elements of these rows.
    fn elements_of(&self, rows: &View, row: &[usize]) -> Result<View> {
        if row.is_empty() {
            return Ok(rows.clone());
        }
        let columns = self.numbered(row)?;
        self.within(&with_trailing_axes(rows, rows.ndim() + row.len()), columns.size(), &columns)
    }

    /// For each element of a mask in C order, how many true ones come before it. A false one may get one too few.
    fn ranks(&self, mask: &View) -> Result<View> {
        let before = self.with_integer(Op::Subtract, &self.scan(Op::Add, mask, None, None)?, 1)?;
        self.with_integer(Op::Maximum, &before, 0)
    }

    /// Where the `count` true elements of a mask in C order are.
    fn true_positions(&self, mask: &View, count: usize) -> Result<View> {
        if self.runtime.abilities().indexes {
            return self.locate_on_device(mask, count);
        }
        // Each true element adds its position to the slot of its rank: adding needs no tie between writers broken. The
        // clamps keep ranks and positions in range even if another thread has changed the mask since it was counted.
        let (flat, ranks) =
            (self.reshape(mask, &[-1])?, self.with_integer(Op::Minimum, &self.ranks(mask)?, count - 1)?);
        let out = self.full(Scalar::new(DType::I64, Number::Int(0)), &[count], Order::C)?;
        self.record_scatter(&out, &ranks, &self.numbered(flat.shape())?, Some(&flat), true)?;
        self.with_integer(Op::Minimum, &out, flat.size() - 1)
    }

    fn lower_nonzero(&self, mask: &View, out: &View) -> Result<()> {
        let mut rest = self.true_positions(mask, out.shape()[0])?;
        if out.ndim() == 1 {
            return self.copy_into(out, (&rest).into(), true);
        }
        for (axis, &extent) in mask.shape().iter().enumerate().rev() {
            let column = out.slice(&[Index::Ellipsis, Index::At(axis as isize)])?;
            self.assign(&column, (&self.with_integer(Op::Remainder, &rest, extent)?).into())?;
            if axis > 0 {
                rest = self.with_integer(Op::FloorDivide, &rest, extent)?;
            }
        }
        Ok(())
    }

    /// A select, in which each row of the table is offered the packed row of its rank.
    fn lower_masked_put(&self, table: &View, packed: Operand<&View>, mask: &View) -> Result<()> {
        let chosen = with_trailing_axes(mask, table.ndim());
        match packed {
            Operand::Scalar(value) => self.assign_where(table, Input::Scalar(value), &chosen),
            Operand::Array(rows) if rows.shape()[0] == 1 || rows.layout.strides[0] == 0 => {
                self.assign_where(table, (&rows.select_axes(1..rows.ndim())).into(), &chosen)
            }
            Operand::Array(rows) => {
                let ranks = self.with_integer(Op::Remainder, &self.ranks(mask)?, rows.shape()[0])?;
                let ranks = ranks.derive(Layout::dense(DType::I64, mask.shape()));
                let offered = self.record_gather(rows, &self.elements_of(&ranks, &rows.shape()[1..])?)?;
                self.assign_where(table, (&offered).into(), &chosen)
            }
        }
    }
}
