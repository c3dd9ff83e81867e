//! Programs that step grids through time, and so run as wavefronts: stencils in place, from one grid to another and
//! through temporaries, with the edges written in between. The grids have several blocks of rows for each thread.

use ndfuse_core::bytecode::Fold;
use ndfuse_core::{DType, Flags, Op};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::program::{Act, Cut, Expr, Form, MOST_AXES, Place, Program, Region, Statement};
use super::values::{Home, Literal, Noise, Spread};

/// Names below this are grids, and the two after them are smaller by 1 and by 2 along each axis.
const GRIDS: usize = 3;
const ROWS: &[&[usize]] = &[&[], &[], &[3], &[5], &[33], &[64], &[130], &[257], &[9, 7], &[20, 4], &[5, 4, 6]];

struct Generator {
    rng: SmallRng,
    shape: Vec<usize>,
    dtype: DType,
    /// The axis that is outermost in memory.
    row_axis: usize,
    /// All views run backwards along that axis.
    is_reversed: bool,
}

pub fn generate(seed: u64, most_statements: usize) -> Program {
    let mut rng = SmallRng::seed_from_u64(seed);
    let (row, size) = (*ROWS.choose(&mut rng).unwrap(), rng.random_range(20_000..100_000));
    let mut shape = [&[size / row.iter().product::<usize>()], row].concat();
    let is_fortran = rng.random_bool(0.15);
    if is_fortran {
        shape.reverse();
    }
    let dtype = *[DType::F64, DType::F64, DType::F64, DType::F32, DType::I64, DType::C128].choose(&mut rng).unwrap();
    let (row_axis, is_reversed) = (if is_fortran { shape.len() - 1 } else { 0 }, rng.random_bool(0.05));
    let mut g = Generator { rng, shape, dtype, row_axis, is_reversed };

    let spread = *[Spread::Small, Spread::Dense, Spread::Dense, Spread::Spiked].choose(&mut g.rng).unwrap();
    let noise = |name: usize| {
        let noise = Noise { dtype, spread, start: 1000 * name, is_fortran, home: Home::Adopted };
        statement(Act::Let(name), Region::Full, vec![leaf(Form::Noise(noise))])
    };
    let mut statements: Vec<Statement> = (0..GRIDS).map(noise).collect();
    let mut body: Vec<Statement> =
        (0..g.rng.random_range(1..=most_statements.div_ceil(3))).flat_map(|_| g.step()).collect();
    if g.rng.random_bool(0.3) {
        // Each turn is then a batch, which later ones replay.
        body.push(statement(Act::Flush, Region::Full, vec![]));
    }
    statements.push(Statement { body, ..statement(Act::Repeat(g.rng.random_range(1..6)), Region::Full, vec![]) });
    for name in (0..GRIDS + 2).rev() {
        let act = if name < GRIDS && (name == 0 || g.rng.random_bool(0.7)) { Act::Read } else { Act::Delete(name) };
        statements.push(statement(act, Region::Full, vec![leaf(Form::Name(name))]));
    }
    Program { shape: g.shape, watch: Flags::DEFAULT, statements }
}

fn leaf(form: Form) -> Expr {
    Expr { form, parts: vec![] }
}

fn statement(act: Act, region: Region, parts: Vec<Expr>) -> Statement {
    Statement { act, region, parts, body: vec![] }
}

fn at(start: usize) -> Place {
    Place { start, drift: 0 }
}

impl Generator {
    fn literal(&mut self) -> Literal {
        Literal { place: Place { start: self.rng.random_range(0..1000), drift: 1 }, is_float: false, dtype: None }
    }

    fn grid(&mut self) -> usize {
        *[0, 0, 0, 1, 1, 2].choose(&mut self.rng).unwrap()
    }

    /// A view of the statement's shape, wherever there is room for it.
    fn window(&mut self, name: usize) -> Expr {
        let mut cuts = [0; MOST_AXES].map(|_| Cut { place: at(self.rng.random_range(0..60)), ..Cut::default() });
        cuts[self.row_axis].is_reversed = self.is_reversed;
        Expr { form: Form::Window(cuts), parts: vec![leaf(Form::Name(name))] }
    }

    /// One index of an axis of a grid.
    fn face(&mut self, name: usize, axis: usize, index: usize) -> Expr {
        let mut cuts = [Cut::default(); MOST_AXES];
        cuts[axis] = Cut { place: at(index), is_thin: true, ..Cut::default() };
        Expr { form: Form::Window(cuts), parts: vec![leaf(Form::Name(name))] }
    }

    fn stencil(&mut self, name: usize) -> Expr {
        let mut total = self.window(name);
        for _ in 0..self.rng.random_range(1..4) {
            let op = *[Op::Add, Op::Add, Op::Subtract, Op::Subtract, Op::Multiply].choose(&mut self.rng).unwrap();
            let other = if self.rng.random_bool(0.2) { self.grid() } else { name };
            let term = if op == Op::Multiply { leaf(Form::Literal(self.literal())) } else { self.window(other) };
            total = Expr { form: Form::Map(op), parts: vec![total, term] };
        }
        total
    }

    /// A formula too costly to compute again for each slice that is taken of it.
    fn costly(&mut self, name: usize) -> Expr {
        let op = if self.dtype.is_inexact() { Op::Divide } else { Op::FloorDivide };
        let divide = |parts| Expr { form: Form::Map(op), parts };
        divide(vec![divide(vec![self.stencil(name), self.window(name)]), leaf(Form::Literal(self.literal()))])
    }

    fn step(&mut self) -> Vec<Statement> {
        let (from, mut to, inner) = (self.grid(), self.grid(), Region::Inner(self.rng.random_range(1..4)));
        let mut statements = match self.rng.random_range(0..12) {
            0 | 1 => vec![statement(Act::Assign, inner, vec![self.window(to), self.stencil(from)])],
            2 => {
                let parts = vec![self.window(to), leaf(Form::Target), self.stencil(from)];
                vec![statement(Act::Update(Op::Add), inner, parts)]
            }
            3..7 => {
                to = (from + 1) % GRIDS;
                let copy = Expr { form: Form::Map(Op::Negative), parts: vec![leaf(Form::Name(from))] };
                let start = if self.rng.random_bool(0.7) { copy } else { leaf(Form::Full(self.dtype, self.literal())) };
                vec![
                    statement(Act::Let(to), Region::Full, vec![start]),
                    statement(Act::Assign, inner, vec![self.window(to), self.stencil(from)]),
                    statement(Act::Swap(from, to), inner, vec![]),
                ]
            }
            7..10 => vec![
                statement(Act::Let(GRIDS), Region::Inner(1), vec![self.costly(from)]),
                statement(Act::Let(GRIDS + 1), Region::Inner(2), vec![self.costly(GRIDS)]),
                statement(Act::Assign, Region::Inner(3), vec![self.window(to), self.stencil(GRIDS + 1)]),
            ],
            kind => {
                let fold = *[Fold::Reduce(Op::Add), Fold::Reduce(Op::Maximum)].choose(&mut self.rng).unwrap();
                let axes = if kind == 10 { 1 } else { 15 };
                let folded = Expr { form: Form::Fold(fold, axes), parts: vec![self.stencil(GRIDS)] };
                let parts = vec![self.window(to), leaf(Form::Target), folded];
                vec![
                    statement(Act::Flush, inner, vec![]),
                    statement(Act::Let(GRIDS), Region::Inner(1), vec![self.costly(from)]),
                    statement(Act::Update(Op::Subtract), Region::Inner(2), parts),
                    statement(Act::Delete(GRIDS), inner, vec![]),
                ]
            }
        };
        let edges = *[0, 0, 1, 2, 4].choose(&mut self.rng).unwrap();
        statements.extend((0..edges).map(|_| self.edge(to)));
        statements
    }

    /// A write to a face of a grid: a constant, its neighbour, or now and then the far side.
    fn edge(&mut self, name: usize) -> Statement {
        let axis = self.rng.random_range(0..self.shape.len());
        let (last, is_far) = (self.shape[axis] - 1, self.rng.random_bool(0.1));
        let (index, neighbour) = if self.rng.random() { (0, 1) } else { (last, last - 1) };
        let (target, literal) = (self.face(name, axis, index), self.literal());
        let (act, value) = match self.rng.random_range(0..8) {
            0 => (Act::WriteElement(at(0), literal), None),
            1..4 => (Act::Assign, Some(leaf(Form::Literal(literal)))),
            _ => (Act::Assign, Some(self.face(name, axis, if is_far { last - neighbour } else { neighbour }))),
        };
        statement(act, Region::Full, [target].into_iter().chain(value).collect())
    }
}
