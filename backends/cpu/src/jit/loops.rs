//! The loops round a body.
//!
//! A row of 43 float64 with vectors of four is done by two turns of an unrolled loop (columns 0 to 31), two single
//! vectors (32 to 39), and a last vector that overlaps those (39 to 42). Where that would repeat an update in place,
//! or the row is shorter than a vector, the rest goes an element at a time.

use super::ir::{Body, Function, Instruction, Label, Place, Register, Span, Statement, Stream, Test, Value};
use super::lower::Lowering;
use super::regalloc::{Registers, allocate, pressure};
use super::{BLOCK_HEADER, SUM_BYTES, SUM_LANES, Target};

const MOST_UNROLLED: usize = 4;
/// Registers for the inputs that one instruction loads.
const LOADED: usize = 2;
/// The most steps in the body of a sum down columns, counted once for each row. More would be slow to emit and decode.
const MOST_UNROLLED_STEPS: usize = 256;

pub fn map(target: &dyn Target, mut lowering: Lowering<'_>) -> Function {
    let body = lowering.map();
    whole_rows(target, lowering, &body)
}

/// `None` if the body would be too long.
pub fn sum_columns(target: &dyn Target, mut lowering: Lowering<'_>, depth: usize) -> Option<Function> {
    let body =
        (depth == 1 || depth * lowering.step_count() <= MOST_UNROLLED_STEPS).then(|| lowering.sum_columns(depth))?;
    Some(whole_rows(target, lowering, &body))
}

fn whole_rows(target: &dyn Target, lowering: Lowering<'_>, body: &Body) -> Function {
    let (mut builder, copies) = Builder::new(target, lowering, body, 0, MOST_UNROLLED);
    builder.rows(body, |builder| {
        if copies > 1 {
            builder.vector_loop(body, target.vector_sizes()[0], copies);
        }
    });
    builder.function
}

/// `None` if the sums would leave too few registers for the steps.
pub fn sum_rows(target: &dyn Target, mut lowering: Lowering<'_>) -> Option<Function> {
    let (sums, lane_bytes) = (lowering.sum_count(), SUM_LANES * lowering.width);
    let bytes = *target.vector_sizes().iter().find(|&&bytes| bytes <= lane_bytes)?;
    let in_a_sum = lane_bytes / bytes;
    let reserved = Some(sums * in_a_sum).filter(|&registers| registers <= target.sum_registers())?;
    let (summing, storing) = (lowering.sum_rows(in_a_sum), lowering.map());
    let negative_zero = Place::Constant(if lowering.width == 8 { 1 << 63 } else { 1 << 63 | 1 << 31 });
    let (mut builder, copies) = Builder::new(target, lowering, &summing, reserved, in_a_sum);
    builder.function.has_blocks = true;
    builder.rows(&storing, |builder| {
        let block = builder.here();
        builder.push(Instruction::Span(Span::Vector(bytes)));
        (0..reserved).for_each(|register| builder.push(Instruction::Load(register as Register, negative_zero)));
        let lanes = builder.here();
        for first in (0..in_a_sum).step_by(copies) {
            builder.pass(&summing, Span::Vector(bytes), first..in_a_sum.min(first + copies));
        }
        builder.push(Instruction::Advance(SUM_LANES));
        builder.push(Instruction::Jump(Test::InBlock, lanes));
        (0..sums).for_each(|sum| builder.push(Instruction::StoreLanes { sum, first: (sum * in_a_sum) as Register }));
        builder.push(Instruction::NextBlock(BLOCK_HEADER + sums * SUM_BYTES));
        builder.push(Instruction::Jump(Test::AtLeastLeft(SUM_LANES), block));
    });
    Some(builder.function)
}

struct Builder<'a> {
    target: &'a dyn Target,
    function: Function,
    registers: Registers,
    is_in_place: bool,
}

impl<'a> Builder<'a> {
    /// Shares out the registers after the `reserved` ones: first to as many copies of the main loop's `body` as fit,
    /// whose number it returns, and then to what is the same all along a row.
    fn new(target: &'a dyn Target, lowering: Lowering<'_>, body: &Body, reserved: usize, most: usize) -> (Self, usize) {
        let Lowering { width, streams, is_in_place, .. } = lowering;
        let (available, held) = (target.registers() - reserved, pressure(body, &streams));
        // Short rows are often a power of two long.
        let copies = 1 << ((available - LOADED) / held).clamp(1, most).ilog2();
        let end = reserved + available.min(copies * held + LOADED);
        let stays_in_row = !body.statements.iter().any(|statement| matches!(statement, Statement::MoveRows(_)));
        let mut steady: Vec<Place> = body.places.iter().flatten().copied().collect();
        steady.retain(|&place| is_uniform(place, &streams) && (stays_in_row || !matches!(place, Place::Stream { .. })));
        // Streams gain most, since they must be broadcast. The others can be an instruction's operand in memory.
        steady.sort_by_key(|place| !matches!(place, Place::Stream { .. }));
        let mut residents: Vec<(Place, Register)> = Vec::new();
        for place in steady {
            if end + residents.len() < target.registers() && residents.iter().all(|known| known.0 != place) {
                residents.push((place, (end + residents.len()) as Register));
            }
        }
        let taken = |register: usize| register < reserved || (end..end + residents.len()).contains(&register);
        let free = (0..target.registers()).filter(|&register| !taken(register)).fold(0, |set, bit| set | 1 << bit);
        let function = Function { width, streams, instructions: Vec::new(), labels: 0, spills: 0, has_blocks: false };
        (Builder { target, function, registers: Registers { free, residents }, is_in_place }, copies)
    }

    fn push(&mut self, instruction: Instruction) {
        self.function.instructions.push(instruction);
    }

    fn label(&mut self) -> Label {
        self.function.labels += 1;
        self.function.labels - 1
    }

    fn here(&mut self) -> Label {
        let label = self.label();
        self.push(Instruction::Label(label));
        label
    }

    /// The loop over rows, in which `bulk` does most of a row and `body` the rest.
    fn rows(&mut self, body: &Body, bulk: impl FnOnce(&mut Self)) {
        let (row, row_done, sizes) = (self.here(), self.label(), self.target.vector_sizes());
        self.push(Instruction::FirstColumn);
        self.push(Instruction::Span(Span::Vector(sizes[0])));
        let loads = self.registers.residents.iter().map(|&(place, register)| Instruction::Load(register, place));
        self.function.instructions.extend(loads);
        bulk(self);
        self.push(Instruction::Jump(Test::FewerLeft(1), row_done));
        for &bytes in sizes {
            let (one_vector, lanes) = (self.vector_loop(body, bytes, 1), bytes / self.function.width);
            self.push(Instruction::Jump(Test::FewerLeft(1), row_done));
            if !self.is_in_place {
                let too_short = self.label();
                self.push(Instruction::Jump(Test::RowShorterThan(lanes), too_short));
                self.push(Instruction::LastColumns(lanes));
                self.push(Instruction::Jump(Test::Always, one_vector));
                self.push(Instruction::Label(too_short));
            }
        }
        let one_element = self.here();
        self.pass(body, Span::Element, 0..1);
        self.push(Instruction::Advance(1));
        self.push(Instruction::Jump(Test::AtLeastLeft(1), one_element));
        self.push(Instruction::Label(row_done));
        let moved: isize = body.statements.iter().map(|s| if let Statement::MoveRows(1) = s { 1 } else { 0 }).sum();
        self.push(Instruction::MoveRows(moved + 1));
        self.push(Instruction::Jump(Test::RowsLeft, row));
    }

    /// Loops while this many vectors remain in the row. Returns where a turn begins.
    fn vector_loop(&mut self, body: &Body, bytes: usize, copies: usize) -> Label {
        let (columns, done) = (copies * bytes / self.function.width, self.label());
        self.push(Instruction::Jump(Test::FewerLeft(columns), done));
        let turn = self.here();
        self.pass(body, Span::Vector(bytes), 0..copies);
        self.push(Instruction::Advance(columns));
        self.push(Instruction::Jump(Test::AtLeastLeft(columns), turn));
        self.push(Instruction::Label(done));
        turn
    }

    /// The body for these vectors, counted from the present column.
    fn pass(&mut self, body: &Body, span: Span, vectors: std::ops::Range<usize>) {
        self.push(Instruction::Span(span));
        let unrolled = (vectors != (0..1)).then(|| unroll(body, vectors, &self.function.streams));
        allocate(self.target, unrolled.as_ref().unwrap_or(body), span, &self.registers, &mut self.function);
    }
}

/// Whether a place has the same value in every column.
fn is_uniform(place: Place, streams: &[Stream]) -> bool {
    !matches!(place, Place::Stream { stream, .. } if streams[stream].step != 0)
}

/// Each statement for all of the vectors before the next, so that independent work lies side by side.
fn unroll(body: &Body, vectors: std::ops::Range<usize>, streams: &[Stream]) -> Body {
    let moved = |place: Place, vector: usize| match place {
        Place::Stream { stream, .. } if !is_uniform(place, streams) => Place::Stream { stream, vector },
        _ => place,
    };
    let places = body.places.iter().flat_map(|place| vectors.clone().map(|vector| place.map(|at| moved(at, vector))));
    let mut unrolled =
        Body { statements: Vec::with_capacity(body.statements.len() * vectors.len()), places: places.collect() };
    for &statement in &body.statements {
        for (copy, vector) in vectors.clone().enumerate() {
            let is_shared = |value: Value| body.places[value].is_some_and(|place| is_uniform(place, streams));
            let own = |value: Value| value * vectors.len() + if is_shared(value) { 0 } else { copy };
            unrolled.statements.push(match statement {
                Statement::Compute { op, out, inputs } => {
                    Statement::Compute { op, out: own(out), inputs: inputs.map(own) }
                }
                Statement::Store(value, place) => Statement::Store(own(value), moved(place, vector)),
                Statement::AddToLanes(value, first) => Statement::AddToLanes(own(value), first + vector as Register),
                Statement::AddToTotals(value, place) => Statement::AddToTotals(own(value), moved(place, vector)),
                Statement::MoveRows(_) if copy > 0 => continue,
                Statement::MoveRows(_) => statement,
            });
        }
    }
    unrolled
}
