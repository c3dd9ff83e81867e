//! A segment's steps as statements on one vector.
//!
//! For `out = abs(x - 2) * y`, the values `x`, `2`, `y` and a mask have places in memory, and the body is
//!
//! ```text
//! a = Subtract(x, 2);  b = And(a, mask);  c = Multiply(b, y);  Store(c, out)
//! ```
//!
//! A value with a place may be loaded at any of its uses. That is safe because what a segment reads stays intact to its
//! end: an argument that it overwrites is copied first.

use std::ops::Range;

use ndfuse_core::DType;

use super::SUM_LANES;
use super::ir::{Body, Place, Primitive, Register, Statement, Stream, Value};
use crate::program::{Access, Home, OperandId, Program, Step};

/// The slots of gathers that machine code can do without, each with the stream that takes its place. `steps` has the
/// arguments that may be loaded where they lie.
pub fn strided_streams(program: &Program, steps: &[(usize, isize)]) -> Vec<(OperandId, Stream)> {
    let interpreted = program.segments.iter().filter(|segment| segment.width.is_none());
    let interpreted = interpreted.flat_map(|segment| &program.steps[segment.steps.clone()]);
    let stream = |&(arg, slot): &(usize, OperandId)| {
        let &(_, step) = steps.iter().find(|known| known.0 == arg)?;
        let is_needed = program.has_addresses()
            || interpreted.clone().any(|step| step.inputs().contains(&slot))
            || program.folds.iter().any(|fold| fold.values == slot)
            || program.scatters.iter().any(|&(_, from)| from == slot);
        (!is_needed).then_some((slot, Stream { entry: arg, dtype: program.operands[slot].dtype, step }))
    };
    program.gathers.iter().filter_map(stream).collect()
}

pub struct Lowering<'a> {
    program: &'a Program,
    steps: Range<usize>,
    strided: &'a [(OperandId, Stream)],
    /// The bytes in a lane.
    pub width: usize,
    pub streams: Vec<Stream>,
    body: Body,
    /// The value of each operand in the present row, once it has been used or computed.
    values: Vec<Option<Value>>,
    /// Whether the steps overwrite an operand that they read.
    pub is_in_place: bool,
}

impl<'a> Lowering<'a> {
    pub fn new(program: &'a Program, steps: Range<usize>, width: usize, strided: &'a [(OperandId, Stream)]) -> Self {
        let (streams, body, values) = (Vec::new(), Body::default(), vec![None; program.operands.len()]);
        Lowering { program, steps, strided, width, streams, body, values, is_in_place: false }
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    pub fn sum_count(&self) -> usize {
        self.program.lane_sums().count()
    }

    /// The steps, with every value stored that is wanted after them.
    pub fn map(&mut self) -> Body {
        self.row(false, |_, _, _| {});
        std::mem::take(&mut self.body)
    }

    /// The steps, with each sum's term added to the first of the `registers` that hold its lanes.
    pub fn sum_rows(&mut self, registers: usize) -> Body {
        self.row(true, |this, sum, term| this.push(Statement::AddToLanes(term, (sum * registers) as Register)));
        std::mem::take(&mut self.body)
    }

    /// The steps for `depth` rows. A sum's terms are added as NumPy adds a short row, and then to its total: eleven as
    /// `((t0 + t1) + (t2 + t3)) + ((t4 + t5) + (t6 + t7)) + t8 + t9 + t10`, and fewer than eight in turn.
    pub fn sum_columns(&mut self, depth: usize) -> Body {
        let in_lanes = depth - depth % SUM_LANES;
        // For each sum, its lanes so far, and the nodes of the tree that wait for their second halves.
        let mut sums = vec![([0; SUM_LANES], Vec::new()); self.sum_count()];
        for row in 0..depth {
            if row > 0 {
                self.push(Statement::MoveRows(1));
            }
            self.row(true, |this, sum, mut term| {
                let ((lanes, pending), lane) = (&mut sums[sum], row % SUM_LANES);
                if (SUM_LANES..in_lanes).contains(&row) {
                    term = this.binary(Primitive::Add, lanes[lane], term);
                }
                if row + SUM_LANES < in_lanes {
                    return lanes[lane] = term;
                }
                let joins = if row < in_lanes { lane.trailing_ones() as usize } else { pending.len() };
                for first in pending.drain(pending.len() - joins..).rev() {
                    term = this.binary(Primitive::Add, first, term);
                }
                pending.push(term);
            });
        }
        if depth > 1 {
            self.push(Statement::MoveRows(1 - depth as isize));
        }
        for (sum, (_, pending)) in sums.iter().enumerate() {
            let totals = Stream { entry: self.program.operands.len() + sum, dtype: DType::F64, step: 8 };
            let place = self.place_in(totals);
            self.push(Statement::AddToTotals(pending[0], place));
        }
        self.is_in_place = true;
        std::mem::take(&mut self.body)
    }

    /// Lowers the steps once. If it `sums`, the terms of lane sums go to `add`, with their sum's number.
    fn row(&mut self, sums: bool, mut add: impl FnMut(&mut Self, usize, Value)) {
        let program = self.program;
        self.values.fill(None);
        for step in &program.steps[self.steps.clone()] {
            let inputs = step.padded_inputs().map(|input| self.read(input));
            let mut value = self.operation(step.work, inputs);
            if self.body.places[value].is_some() {
                value = self.unary(Primitive::Copy, value);
            }
            self.is_in_place |= self.values[step.out].replace(value).is_some();
            let mut is_stored = step.is_backup || program.operands[step.out].last_use >= self.steps.end;
            for (sum, _) in program.lane_sums().enumerate().filter(|(_, sum)| sums && sum.values == step.out) {
                add(self, sum, value);
                is_stored &= !self.is_only_summed(step);
            }
            if is_stored {
                let place = self.place(step.out);
                self.push(Statement::Store(value, place));
            }
        }
    }

    /// Whether nothing but lane sums wants a step's value after the last segment.
    fn is_only_summed(&self, step: &Step) -> bool {
        matches!(self.program.operands[step.out].home, Home::Slot(_))
            && !step.is_backup
            && self.program.folds.iter().all(|fold| fold.values != step.out || fold.sums_lanes)
            && self.program.scatters.iter().all(|&(_, from)| from != step.out)
    }

    fn read(&mut self, operand: OperandId) -> Value {
        if let Some(value) = self.values[operand] {
            return value;
        }
        let place = self.place(operand);
        let value = self.value(Some(place));
        *self.values[operand].insert(value)
    }

    fn place(&mut self, entry: OperandId) -> Place {
        let operand = self.program.operands[entry];
        let step = match operand.home {
            Home::Scalar(scalar) => return Place::Scalar(scalar, operand.dtype),
            Home::Arg(Access::Repeated) => 0,
            _ => operand.dtype.size() as isize,
        };
        let strided = self.strided.iter().find(|&&(slot, _)| slot == entry);
        self.place_in(strided.map_or(Stream { entry, dtype: operand.dtype, step }, |&(_, stream)| stream))
    }

    fn place_in(&mut self, stream: Stream) -> Place {
        let known = self.streams.iter().position(|&known| known == stream);
        self.streams.extend(known.is_none().then_some(stream));
        Place::Stream { stream: known.unwrap_or(self.streams.len() - 1), vector: 0 }
    }

    fn value(&mut self, place: Option<Place>) -> Value {
        self.body.places.push(place);
        self.body.places.len() - 1
    }

    fn push(&mut self, statement: Statement) {
        self.body.statements.push(statement);
    }

    /// The value that has these low bits in each lane.
    pub fn constant(&mut self, lane: u64) -> Value {
        let ones = u64::MAX >> (64 - 8 * self.width);
        let place = Some(Place::Constant((lane & ones) * (u64::MAX / ones)));
        self.body.places.iter().position(|&known| known == place).unwrap_or_else(|| self.value(place))
    }

    pub fn compute(&mut self, op: Primitive, inputs: [Value; 3]) -> Value {
        let out = self.value(None);
        self.push(Statement::Compute { op, out, inputs });
        out
    }

    pub fn unary(&mut self, op: Primitive, a: Value) -> Value {
        self.compute(op, [a; 3])
    }

    pub fn binary(&mut self, op: Primitive, a: Value, b: Value) -> Value {
        self.compute(op, [a, b, a])
    }
}
