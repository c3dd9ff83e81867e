//! Gather and scatter. Each rank takes a block of the indices, and deals with the owners of the elements that they name.

use ndfuse_core::bytecode::{Action, Fold, Instruction, Operand};
use ndfuse_core::{Axes, DType, Flags, Layout, Number, Op, Result, Scalar};

use super::Rank;
use super::library::{bound, first_long_axis, stacked, uses};
use super::link::words;
use super::pieces::{Cutting, Piece, Use};
use crate::command::Array;
use crate::formula::Formula;
use crate::geometry::{Cuts, Share, span};
use crate::local::Held;

/// The owner of the element at each position in C order, and the element's number in its base.
fn find<'a>(layout: &Layout, cuts: &'a Cuts, positions: &'a [u8]) -> impl Iterator<Item = (usize, usize)> + use<'a> {
    let (axes, offset, size) = (layout.merged_axes(), layout.offset, layout.dtype.size());
    words(positions).map(move |mut position| {
        let mut element = offset;
        for &(extent, stride) in axes.iter().skip(1).rev() {
            element += (position % extent) as isize * stride;
            position /= extent;
        }
        element += axes.first().map_or(0, |&(_, stride)| position as isize * stride);
        (cuts.owner(element as usize * size), element as usize)
    })
}

impl Rank {
    /// The cuts of an array whose every element has one owner.
    fn owners_of(&self, array: &Array) -> Option<Cuts> {
        self.cuts(array).filter(|cuts| cuts.keeps_whole(array.layout.dtype.size())).cloned()
    }

    /// One share for each rank of arrays with one shape, in C order.
    fn in_order(&self, arrays: &[&Array], writes_last: bool) -> (Vec<Use>, Vec<Share>) {
        let axis = first_long_axis(&arrays[0].layout.shape);
        let mut uses: Vec<Use> = arrays.iter().map(|array| Use::input(array, axis)).collect();
        if writes_last {
            uses[arrays.len() - 1] = Use::output(arrays[arrays.len() - 1], axis);
        }
        let alone = || vec![Share { rank: 0, rows: 0..1, is_edge: false }];
        let shares = axis.map_or_else(alone, |_| self.shares(&uses, Cutting::Blocks));
        (uses, shares)
    }

    /// This rank's block with one axis, and the indices in it of these elements of the base.
    fn own_elements(&self, array: &Array, elements: &[u8]) -> Result<(Held, Held)> {
        let (base, dtype) = (&self.bases[&array.id], array.layout.dtype);
        let (first, end) = (base.window.start / dtype.size(), base.block(self.me).end / dtype.size());
        let indices: Vec<u8> = words(elements).flat_map(|element| ((element - first) as u64).to_le_bytes()).collect();
        Ok((
            Held::new(base.window.memory.clone(), Layout::dense(dtype, &[end - first])),
            self.list(DType::I64, &indices)?,
        ))
    }

    fn list(&self, dtype: DType, bytes: &[u8]) -> Result<Held> {
        Ok(Held::new(self.local.copy_of(bytes)?, Layout::dense(dtype, &[bytes.len() / dtype.size()])))
    }

    pub(super) fn gather(&mut self, instruction: &Instruction<Array>) -> Result<Flags> {
        let [source, indices, out] = instruction.arrays().collect::<Vec<_>>()[..] else {
            unreachable!("it has two inputs")
        };
        let Some(cuts) = self.owners_of(source) else { return self.look_up(instruction) };
        let ((uses, shares), dtype) = (self.in_order(&[indices, out], true), out.layout.dtype);
        let pieces = Piece::each(&uses, &shares);
        let ready = self.bring(&uses, &pieces)?;

        let (mut requests, mut owners) = (vec![Vec::new(); self.ranks], Vec::new());
        for mine in &ready {
            for (owner, element) in find(&source.layout, &cuts, &self.local.elements(&mine.args[0])?) {
                requests[owner].extend((element as u64).to_le_bytes());
                owners.push(owner as u32);
            }
        }
        let mut answers = self.link.trade(requests)?;
        for request in answers.iter_mut().filter(|request| !request.is_empty()) {
            let (block, indices) = self.own_elements(source, request)?;
            let found = self.local.empty(&Layout { dtype, ..indices.layout().clone() })?;
            self.local.execute(&Instruction::new(Action::Gather, &found, [&block, &indices].map(Operand::Array)))?;
            *request = self.local.elements(&found)?.to_vec();
        }
        let answers = self.link.trade(answers)?;
        let mut answers: Vec<_> = answers.iter().map(|answer| answer.chunks_exact(dtype.size())).collect();
        for out in ready.iter().map(|mine| &mine.args[1]) {
            self.local.overwrite(&out.window(), &span(out.layout()), |room| {
                for (place, &owner) in room.chunks_exact_mut(dtype.size()).zip(&owners) {
                    place.copy_from_slice(answers[owner as usize].next().expect("each request is answered"));
                }
                Ok(())
            })?;
        }
        self.deliver(&uses, &pieces, &ready).map(|()| Flags::NONE)
    }

    pub(super) fn scatter(&mut self, instruction: &Instruction<Array>, add: bool) -> Result<Flags> {
        let (out, dtype) = (&instruction.out, instruction.out.layout.dtype);
        let (inputs, shares) = self.in_order(&instruction.reads().collect::<Vec<_>>(), false);
        let Some(cuts) = self.owners_of(out) else {
            let axis = inputs[0].axis;
            let uses = uses(instruction, |at| axis.filter(|_| at < inputs.len()));
            if add && dtype.is_integer() {
                return self.count_apart(instruction, uses, &shares).map(|()| Flags::NONE);
            }
            // The ranks take turns, since the order decides which value stays and how a sum rounds.
            let turn =
                |raised, share| Ok(raised | self.execute_pieces(instruction, &uses, &[Piece::of(&uses, share)])?);
            return shares.iter().try_fold(Flags::NONE, turn);
        };

        let (mut elements, mut values) = (vec![Vec::new(); self.ranks], vec![Vec::new(); self.ranks]);
        for mine in self.bring(&inputs, &Piece::each(&inputs, &shares))? {
            let lists = mine.args.iter().map(|arg| self.local.elements(arg)).collect::<Result<Vec<_>>>()?;
            let updates = find(&out.layout, &cuts, &lists[1]).zip(lists[0].chunks_exact(dtype.size())).enumerate();
            for (_, ((owner, element), value)) in
                updates.filter(|(at, _)| lists.get(2).is_none_or(|mask| mask[*at] != 0))
            {
                elements[owner].extend((element as u64).to_le_bytes());
                values[owner].extend_from_slice(value);
            }
        }
        let (elements, values, mut raised) = (self.link.trade(elements)?, self.link.trade(values)?, Flags::NONE);
        for sender in shares.iter().map(|share| share.rank).filter(|&sender| !elements[sender].is_empty()) {
            let ((block, indices), values) =
                (self.own_elements(out, &elements[sender])?, self.list(dtype, &values[sender])?);
            let inputs = [&values, &indices].map(Operand::Array);
            raised |= self.local.execute(&Instruction::new(instruction.action, &block, inputs))?;
        }
        Ok(raised)
    }

    /// Adds integers into a small array, as a histogram does: each rank into zeros of its own, and then all of those.
    fn count_apart(&mut self, instruction: &Instruction<Array>, mut uses: Vec<Use>, shares: &[Share]) -> Result<()> {
        let (out, mut pieces, last) = (&instruction.out, Piece::each(&uses, shares), uses.len() - 1);
        let partials = self.stack_of(&out.layout, shares, &mut uses[last], &mut pieces)?;
        let mut formula = Formula::new(&out.layout.shape, Flags::NONE);
        let zero = formula.scalar(Scalar::new(out.layout.dtype, Number::Int(0)));
        let clear = formula.store(out, zero);
        self.run_pieces(&uses, &pieces, |local, _, args| {
            local.launch(&clear, &args[last..])?;
            local.execute(&bound(instruction, args)).map(drop)
        })?;
        let total = self.temporary(Layout::dense(out.layout.dtype, &out.layout.shape))?;
        self.combine(&partials, Fold::Reduce(Op::Add), 0, &total.with(stacked(&total.layout)), Flags::NONE)?;
        self.run_loop(&Formula::update(Op::Add, &total, out, Flags::NONE), Axes::NONE).map(drop)
    }
}
