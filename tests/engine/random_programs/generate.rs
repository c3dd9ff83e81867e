//! The program of a seed.

use ndfuse_core::bytecode::Fold;
use ndfuse_core::{DType, Flags, Op};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::program::{Act, Cut, EXPORTS, Expr, Form, Move, NAMES, Place, Program, Region, Statement};
use super::values::{Home, Literal, Noise, Spread};

/// The most elements of a program's arrays, and how many programs in a thousand have that limit.
const SIZES: &[(usize, u32)] = &[(70, 700), (560, 250), (2100, 35), (8300, 12), (33_000, 2), (132_000, 1)];
/// Only these have work enough for several threads.
const LARGE_SIZES: &[(usize, u32)] = &[(16_500, 300), (33_000, 300), (66_000, 300), (132_000, 100)];
const USUAL_DTYPES: &[DType] = &[DType::F64, DType::F64, DType::F32, DType::F32, DType::I64, DType::I32, DType::U8];
/// Mostly those that the emitter knows. Any other is drawn now and then.
#[rustfmt::skip]
const USUAL_OPS: &[Op] = &[
    Op::Add, Op::Add, Op::Add, Op::Add, Op::Subtract, Op::Subtract, Op::Subtract, Op::Multiply, Op::Multiply,
    Op::Multiply, Op::Divide, Op::Maximum, Op::Minimum, Op::Where, Op::Where, Op::Negative, Op::Absolute, Op::Square,
    Op::BitwiseXor, Op::Floor,
];
const COMPARISONS: &[Op] = &[Op::Less, Op::LessEqual, Op::Greater, Op::GreaterEqual, Op::Equal, Op::NotEqual];

struct Generator {
    rng: SmallRng,
    dtypes: Vec<DType>,
    spread: Spread,
    /// The names that have been given a value, the latest last, and the region of that value.
    names: Vec<(usize, Region)>,
    regions: [Region; 2],
    /// The present statement's.
    region: Region,
    has_target: bool,
    /// The name that all of the present statement's views are of, as in a stencil.
    pinned: Option<(usize, Region)>,
    /// How likely a write is to have one.
    aliasing: f64,
    /// How likely a window is to be other than dense and forwards.
    oddness: f64,
}

pub fn generate(seed: u64, most_statements: usize, is_large: bool) -> Program {
    let mut rng = SmallRng::seed_from_u64(seed);
    let shape = shape(&mut rng, if is_large { LARGE_SIZES } else { SIZES });
    let mut dtypes = vec![*if rng.random_bool(0.6) { USUAL_DTYPES } else { &DType::ALL }.choose(&mut rng).unwrap(); 2];
    dtypes.extend(rng.random_bool(0.5).then(|| *DType::ALL.choose(&mut rng).unwrap()));
    let spread = *[Spread::Small, Spread::Dense, Spread::Dense, Spread::Spiked].choose(&mut rng).unwrap();
    let eighths = Region::Eighths([0; 4].map(|_| *[0, 2, 4, 4, 7, 7, 7, 8, 8].choose(&mut rng).unwrap()));
    let regions = [Region::Inner(rng.random_range(1..4)), eighths];
    let oddness = *[0.0, 0.05, 0.2].choose(&mut rng).unwrap();
    let watch = *[Flags::DEFAULT, Flags::DEFAULT, Flags::ALL, Flags::NONE].choose(&mut rng).unwrap();
    // Large arrays are few, and only they are stored a slab at a time.
    let (size, region) = (shape.iter().product(), Region::Full);
    let aliasing = if size > 2100 { 0.6 } else { 0.25 };
    let mut g = Generator {
        rng,
        dtypes,
        spread,
        names: vec![],
        regions,
        region,
        has_target: false,
        pinned: None,
        aliasing,
        oddness,
    };

    let mut statements = Vec::new();
    for name in 0..g.rng.random_range(1..4) {
        let noise = g.noise();
        statements.push(g.define(name, noise));
    }
    if g.chance(0.5) {
        statements.push(g.plain(Act::Flush, vec![]));
    }
    for _ in 0..g.rng.random_range(1..=most_statements) {
        let is_loop = g.chance(0.12);
        statements.push(if is_loop { g.repeat(size) } else { g.statement() });
    }
    if g.chance(0.1) {
        statements.extend(g.late_put());
    }
    g.names.shuffle(&mut g.rng);
    for (name, _) in std::mem::take(&mut g.names) {
        let is_read = g.chance(0.75);
        statements.push(g.plain(if is_read { Act::Read } else { Act::Delete(name) }, vec![leaf(Form::Name(name))]));
    }
    Program { shape, watch, statements }
}

/// Vectors, blocks, tiles and tasks all end at powers of two, so most extents lie next to one.
fn shape(rng: &mut SmallRng, sizes: &[(usize, u32)]) -> Vec<usize> {
    let mut room = sizes.choose_weighted(rng, |size| size.1).unwrap().0;
    let ndim = *[1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4].choose(rng).unwrap();
    if ndim == 2 && rng.random_bool(0.2) {
        return vec![rng.random_range(room.isqrt() / 2..=room.isqrt()); 2];
    }
    let mut shape = Vec::new();
    for left in (1..=ndim).rev() {
        let highest = room.ilog2();
        let power = if left == 1 { highest - rng.random_range(0..=highest.min(2)) } else { highest / left };
        let power = if left > 1 { rng.random_range(power.min(1)..=power + 1) } else { power };
        let extent = match rng.random_range(0..10) {
            0..7 => (1 << power) + rng.random_range(0..4) - 1,
            7 if power == 12 => rng.random_range(3999..4003),
            _ => rng.random_range(1 << power..2 << power),
        };
        shape.push(extent.clamp(1, room + 2));
        room = (room / extent.max(1)).max(1);
    }
    shape.shuffle(rng);
    shape
}

fn leaf(form: Form) -> Expr {
    Expr { form, parts: vec![] }
}

fn on(form: Form, part: Expr) -> Expr {
    Expr { form, parts: vec![part] }
}

impl Generator {
    fn chance(&mut self, share: f64) -> bool {
        self.rng.random_bool(share)
    }

    fn any<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    fn dtype(&mut self) -> DType {
        *self.dtypes.choose(&mut self.rng).unwrap()
    }

    fn place(&mut self) -> Place {
        // One less than this is a step backwards among any few places.
        const ROUND: usize = 720_720;
        Place { start: self.rng.random_range(0..ROUND), drift: self.any(&[0, 0, 1, 1, 1, 2, ROUND - 1]) }
    }

    fn literal(&mut self) -> Literal {
        let is_float = self.chance(if self.dtypes[0].is_inexact() { 0.6 } else { 0.05 });
        Literal { place: self.place(), is_float, dtype: self.chance(0.15).then(|| self.dtype()) }
    }

    fn noise(&mut self) -> Expr {
        let spread = if self.chance(0.15) { Spread::Extreme } else { self.spread };
        let home = if self.chance(0.04) { Home::Shared } else { self.any(&[Home::Own, Home::Adopted]) };
        let (dtype, start, is_fortran) = (self.dtype(), self.rng.random_range(0..10_000), self.chance(self.oddness));
        leaf(Form::Noise(Noise { dtype, spread, start, is_fortran, home }))
    }

    fn op(&mut self) -> Op {
        if self.chance(0.15) { self.any(Op::ALL) } else { self.any(USUAL_OPS) }
    }

    /// Recent names are likelier, which makes chains, and so are those whose arrays are large enough.
    fn name(&mut self) -> (usize, Region) {
        let mut draw = || {
            let reach = if self.rng.random() { self.names.len().min(2) } else { self.names.len() };
            *self.names[self.names.len() - reach..].choose(&mut self.rng).unwrap()
        };
        let draws = [draw(), draw(), draw()];
        draws.into_iter().find(|name| [Region::Full, self.region].contains(&name.1)).unwrap_or(draws[0])
    }

    fn window(&mut self, array: Expr) -> Expr {
        let cuts = [0; 4].map(|_| Cut {
            place: self.place(),
            gap: if self.chance(2.0 * self.oddness) { self.any(&[1, 1, 2]) } else { 0 },
            is_reversed: self.chance(self.oddness),
            is_thin: self.chance(0.03),
        });
        on(Form::Window(cuts), array)
    }

    fn view(&mut self) -> Expr {
        let (name, region) = self.pinned.unwrap_or_else(|| self.name());
        let is_imported = self.chance(0.03);
        let mut array = leaf(if is_imported { Form::Imported(name % EXPORTS) } else { Form::Name(name) });
        if self.chance(self.oddness) {
            array = on(Form::Transposed(self.rng.random_range(0..3)), array);
        }
        if self.chance(0.03) {
            array = on(Form::Reinterpreted(self.any(&[DType::U8, DType::I16, DType::U32, DType::I64])), array);
        }
        match self.rng.random_range(0..40) {
            0..2 => on(Form::Flat(self.place(), self.chance(0.8)), array),
            2 => on(Form::Row(self.place()), array),
            _ if region == self.region && !self.chance(self.oddness + 0.05) => array,
            _ => self.window(array),
        }
    }

    fn mask(&mut self, depth: usize) -> Expr {
        let op = self.any(COMPARISONS);
        Expr { form: Form::Map(op), parts: self.operands(op, depth) }
    }

    fn operands(&mut self, op: Op, depth: usize) -> Vec<Expr> {
        let literal = self.chance(0.4).then(|| self.rng.random_range(op.arity().min(2) - 1..op.arity().max(2)));
        let operand = |position| match position {
            0 if op == Op::Where && self.chance(0.8) => self.mask(0),
            _ if literal == Some(position) && op.arity() > 1 => leaf(Form::Literal(self.literal())),
            _ => self.expression(depth),
        };
        let mut operands: Vec<Expr> = (0..op.arity()).map(operand).collect();
        if op.arity() == 2 && self.chance(0.25) {
            operands.reverse();
        }
        operands
    }

    fn fold(&mut self, depth: usize) -> Expr {
        let axes = if self.chance(0.6) { self.any(&[1, 1, 15]) } else { self.rng.random_range(1..16) };
        let (mut terms, float) = (self.expression(depth), self.any(&[DType::F32, DType::F64]));
        let fold = match self.rng.random_range(0..12) {
            0..4 => Fold::Reduce(Op::Add),
            4..7 => {
                let is_emitted = [DType::F32, DType::F64].contains(&self.dtypes[0]);
                terms = on(Form::Rounded(if is_emitted { self.dtypes[0] } else { float }), terms);
                Fold::Reduce(Op::Add)
            }
            7 => Fold::Reduce(self.any(&[Op::Multiply, Op::LogicalAnd, Op::LogicalOr])),
            8 | 9 => Fold::Reduce(self.any(&[Op::Maximum, Op::Minimum])),
            10 => self.any(&[Fold::ArgMax, Fold::ArgMin]),
            _ => Fold::Scan(self.any(&[Op::Add, Op::Add, Op::Multiply, Op::Maximum])),
        };
        on(Form::Fold(fold, axes), terms)
    }

    fn expression(&mut self, depth: usize) -> Expr {
        if depth == 0 || self.chance(0.25) {
            return match self.rng.random_range(0..60) {
                0 => leaf(Form::Full(self.dtype(), self.literal())),
                1 => leaf(Form::Range(self.dtype())),
                2 if self.chance(0.6) => leaf(Form::Random(self.rng.random())),
                3..15 if self.has_target => leaf(Form::Target),
                _ => self.view(),
            };
        }
        let pair = |form, g: &mut Generator| Expr { form, parts: vec![g.expression(depth - 1), g.expression(0)] };
        match self.rng.random_range(0..100) {
            0..8 => self.fold(depth - 1),
            8..12 => on(Form::Cast(self.dtype(), self.chance(self.oddness)), self.expression(depth - 1)),
            12..15 => {
                let temporary = self.expression(depth - 1);
                self.window(temporary)
            }
            15..18 => self.mask(depth - 1),
            18 => pair(Form::Gather(self.rng.random_range(0..4)), self),
            19 => pair(self.any(&[Form::Take, Form::Matmul]), self),
            21..33 => {
                use Move::*;
                let how = self.any(&[Roll, Roll, Roll, Concatenate, Concatenate, Overwrite, Repeat, Tile, Reshape]);
                let form = Form::Moved(how, self.rng.random_range(0..4), self.place());
                let count = if matches!(how, Concatenate | Overwrite) { 2 } else { 1 };
                Expr { form, parts: (0..count).map(|_| self.expression(depth - 1)).collect() }
            }
            20 if self.chance(0.3) => {
                let weights = self.chance(0.5).then(|| self.expression(depth - 1));
                Expr { form: Form::Counted, parts: [self.expression(depth - 1)].into_iter().chain(weights).collect() }
            }
            20 => Expr { form: Form::Compress, parts: vec![self.expression(depth - 1), self.mask(0)] },
            _ => {
                let op = self.op();
                Expr { form: Form::Map(op), parts: self.operands(op, depth - 1) }
            }
        }
    }

    fn plain(&self, act: Act, parts: Vec<Expr>) -> Statement {
        Statement { act, region: self.region, parts, body: vec![] }
    }

    fn define(&mut self, name: usize, value: Expr) -> Statement {
        self.names.retain(|known| known.0 != name);
        self.names.push((name, self.region));
        self.plain(Act::Let(name), vec![value])
    }

    fn write(&mut self, depth: usize) -> Statement {
        self.pinned = self.chance(self.aliasing).then(|| self.name());
        if self.pinned.is_some() && self.region == Region::Full {
            self.region = *self.regions.choose(&mut self.rng).unwrap();
        }
        let (mut parts, op) = (vec![self.view()], self.op());
        self.has_target = true;
        let (act, others) = match self.rng.random_range(0..23) {
            0..7 => (Act::Assign, vec![self.expression(depth)]),
            7 => (Act::Assign, vec![leaf(Form::Literal(self.literal()))]),
            8..15 => {
                let mut operands = self.operands(op, depth - 1);
                if self.chance(0.6) {
                    operands[usize::from(op == Op::Where)] = leaf(Form::Target);
                }
                (Act::Update(op), operands)
            }
            15 => (Act::AssignWhere, vec![self.expression(1), self.mask(0)]),
            16 | 17 => {
                let mut parts = vec![self.expression(0), self.mask(0)];
                match self.rng.random_range(0..4) {
                    0 => parts.push(parts[1].clone()),
                    // A mask that looks alike, and mostly selects other elements.
                    1 => {
                        parts.push(Expr { form: parts[1].form, parts: parts[1].parts.iter().rev().cloned().collect() })
                    }
                    _ => {}
                }
                (Act::UpdateSelected(op, self.literal()), parts)
            }
            18 | 19 => (
                Act::Scatter(self.rng.random_range(0..4), self.chance(0.5)),
                vec![self.expression(0), self.expression(1)],
            ),
            20 => (Act::Place, vec![self.mask(0), self.expression(0)]),
            _ => {
                let mask = self.chance(0.3).then(|| self.mask(0));
                (Act::Put(self.chance(0.5)), [self.view(), self.expression(1)].into_iter().chain(mask).collect())
            }
        };
        (self.has_target, self.pinned) = (false, None);
        parts.extend(others);
        self.plain(act, parts)
    }

    /// `w = f(v); v[...] = 1; put(t, keys, w); del w`, in which `w` must not be computed as late as the put.
    fn late_put(&mut self) -> [Statement; 4] {
        let (source, target, keys) = (self.name().0, self.name().0, self.name().0);
        let name = (0..NAMES).find(|name| ![source, target, keys].contains(name)).unwrap();
        let whole = |name| leaf(Form::Name(name));
        let (literal, adds) = (leaf(Form::Literal(self.literal())), self.chance(0.5));
        self.names.retain(|known| known.0 != name);
        self.region = Region::Full;
        [
            self.plain(Act::Let(name), vec![on(Form::Map(Op::Square), whole(source))]),
            self.plain(Act::Assign, vec![whole(source), literal]),
            self.plain(Act::Put(adds), vec![whole(target), whole(keys), whole(name)]),
            self.plain(Act::Delete(name), vec![]),
        ]
    }

    fn read(&mut self) -> Statement {
        let (act, value) = match self.rng.random_range(0..8) {
            0..3 => (Act::Read, leaf(Form::Name(self.name().0))),
            3 => (Act::Read, self.expression(2)),
            4 | 5 => (Act::Read, self.fold(2)),
            6 => (Act::ReadElement(self.place()), self.view()),
            _ => return self.plain(Act::Flush, vec![]),
        };
        self.plain(act, vec![value])
    }

    fn statement(&mut self) -> Statement {
        // Statements of one shape in a row are those that fuse.
        if self.chance(0.35) {
            self.region = self.any(&[Region::Full, Region::Full, self.regions[0], self.regions[0], self.regions[1]]);
            self.region = if self.chance(0.01) { Region::Empty } else { self.region };
        }
        let (name, export) = (self.rng.random_range(0..NAMES), usize::from(self.chance(0.2)));
        let depth = if self.chance(0.02) { 5 } else { self.any(&[1, 2, 2, 3]) };
        let (act, parts) = match self.rng.random_range(0..100) {
            kind @ 0..38 => {
                let value = match kind {
                    0..26 => self.expression(depth),
                    26..33 => self.fold(depth - 1),
                    33..36 => self.view(),
                    _ => self.noise(),
                };
                return self.define(name, value);
            }
            38..68 => return self.write(depth),
            68..78 => return self.read(),
            78..86 if self.names.len() > 1 => (Act::Delete(self.name().0), vec![]),
            86..88 => (Act::Swap(self.name().0, self.name().0), vec![]),
            88..90 => (Act::WriteElement(self.place(), self.literal()), vec![self.view()]),
            90..93 => (Act::Export(export, self.chance(0.8)), vec![self.view()]),
            93..96 => (Act::WriteExport(export, self.literal()), vec![]),
            96 => (Act::ReadExport(export), vec![]),
            97 | 98 => (Act::Release(export), vec![]),
            _ => return self.around(Act::Strictly),
        };
        self.plain(act, parts)
    }

    fn around(&mut self, act: Act) -> Statement {
        Statement { body: vec![self.statement()], ..self.plain(act, vec![]) }
    }

    /// A loop. If it reads, later turns replay the plans of earlier ones; if not, it may fill the queue.
    fn repeat(&mut self, size: usize) -> Statement {
        let mut body = Vec::new();
        for _ in 0..self.rng.random_range(1..4) {
            body.push(self.statement());
            let turns = Act::InTurns(self.rng.random());
            match self.rng.random_range(0..10) {
                0 => body.push(self.around(turns)),
                1 | 2 if self.names.len() > 1 => {
                    let name = self.name().0;
                    let delete = self.plain(Act::Delete(name), vec![]);
                    body.push(Statement { body: vec![delete], ..self.plain(turns, vec![]) });
                }
                _ => {}
            }
        }
        body.extend(self.chance(0.8).then(|| self.read()));
        let turns = if size < 100 && self.chance(0.0005) { 700 } else { self.rng.random_range(2..6) };
        Statement { body, ..self.plain(Act::Repeat(turns), vec![]) }
    }
}
