//! The instructions of a function or of a top-level loop, and what running them has shown.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use rustc_hash::FxHashMap;

use super::homes::{Home, Namespace};
use super::policy::History;
use super::profiles::Profile;
use super::{Identity, Owned, address_of, ask, own, py};
use crate::boundary::{Native, Stop};
use crate::object::UnderGil;

/// Past this many units the oldest is forgotten, with its machine code.
const MOST_UNITS: usize = 256;

/// Operands are listed with the top of the stack last.
pub enum Op {
    Constant(Owned),
    Load(usize),
    Store(usize),
    Pop,
    /// Pushes the item at this depth again. The top has depth 1.
    Copy(usize),
    /// Exchanges the top with the item at this depth.
    Swap(usize),
    /// Numbered as in `crossing/operators.rs`.
    Operate(u8),
    Is {
        is_negated: bool,
    },
    Not,
    Attribute(Identity),
    /// Value, receiver.
    SetAttribute(Identity),
    Item,
    /// Value, receiver, key.
    SetItem,
    Slice,
    Tuple(usize),
    List(usize),
    /// A list that is written as an argument, or as what a loop goes over.
    Display(usize),
    /// Leaves the first item on top.
    Unpack(usize),
    /// Callee, arguments. The last arguments have the keywords. `is_iterated` says that only a loop sees the result.
    Call {
        count: usize,
        keywords: Option<Bound<'static, PyTuple>>,
        is_iterated: bool,
    },
    Iterate,
    Head(usize),
    /// Pushes the iterator's next item, or else pops the iterator and jumps.
    Next(usize),
    Jump(usize),
    /// Pops a value, and jumps if it has this truth.
    Branch(bool, usize),
    Return,
    Run(Thunk),
    /// No loop that has this is taken over.
    Refused(String),
}

impl Op {
    /// How many items it takes from the stack, if it is one that can be a step.
    pub fn operand_count(&self) -> usize {
        match *self {
            Op::Operate(operator) => 1 + usize::from(operator < crate::crossing::checked::UNARY),
            Op::Not | Op::Attribute(_) | Op::Unpack(_) | Op::Iterate | Op::Next(_) | Op::Branch(..) => 1,
            Op::Store(_) | Op::Pop => 1,
            Op::Is { .. } | Op::SetAttribute(_) | Op::Item => 2,
            Op::SetItem | Op::Slice => 3,
            Op::Tuple(count) | Op::List(count) | Op::Display(count) => count,
            Op::Call { count, .. } => count + 1,
            _ => 0,
        }
    }

    /// How many items it pushes, not counting the iterator of `Next`.
    pub fn result_count(&self) -> usize {
        match *self {
            Op::Store(_) | Op::Pop | Op::SetAttribute(_) | Op::SetItem | Op::Branch(..) => 0,
            Op::Unpack(count) => count,
            _ => 1,
        }
    }
}

/// See `ndfuse._loops.thunks`.
pub struct Thunk {
    pub maker: Owned,
    pub names: Vec<usize>,
    /// Its code, and the name that each cell of its closure is.
    pub code: OnceCell<(Owned, Vec<usize>)>,
}

/// How much machine code may assume of an instruction. It only rises.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caution {
    /// Its floats are finite, and its indices are not negative.
    #[default]
    Hopeful,
    Careful,
    /// It fails its checks so often that it is a step.
    Step,
}

#[derive(Default)]
pub struct Feedback {
    /// How often the interpreter has run it.
    pub runs: Cell<u32>,
    pub caution: Cell<Caution>,
    /// It has taken or given an array that is better left to the queue.
    pub has_large_array: Cell<bool>,
    /// It has also computed on that, as `len` does not.
    pub has_queued: Cell<bool>,
    pub results: Vec<Rc<Profile>>,
}

pub struct Instruction {
    pub op: Op,
    pub line: u32,
    /// The instruction of the frame's own code that stands for it.
    pub position: usize,
    /// If Python would run it in a comprehension's own frame: a shell for that, and its position there.
    pub inner: Option<(Owned, usize)>,
    pub feedback: Rc<Feedback>,
}

pub struct Name {
    pub text: Identity,
    pub home: Home,
    /// Its cell belongs to an outer function.
    pub is_free: bool,
}

pub struct Loop {
    /// Its line and column.
    pub place: (u32, u32),
    pub is_for: bool,
    pub head: usize,
    /// The first instruction after its body, where it goes when it is exhausted.
    pub exhausted: usize,
    pub history: RefCell<History>,
}

#[derive(Clone, Copy)]
pub struct Parameters {
    pub positional_only: usize,
    pub positional: usize,
    pub all: usize,
}

pub struct Unit {
    pub code: Owned,
    pub is_function: bool,
    pub instructions: Vec<Instruction>,
    /// A function's parameters come first.
    pub names: Vec<Name>,
    pub loops: Vec<Loop>,
    /// `None` unless it is a function that may be inlined.
    pub parameters: Option<Parameters>,
    /// The slot of the first cell of its closure.
    pub first_free: usize,
    pub shell: OnceCell<Owned>,
    pub has_been_called: Cell<bool>,
}

/// The address of some code, and the place of a loop in it unless the unit is the whole function.
type Key = (u64, Option<(u32, u32)>);

#[derive(Default)]
struct Registry {
    /// Each keeps its code alive. The error says why there is no unit.
    units: FxHashMap<Key, (Owned, Result<Rc<Unit>, String>)>,
    oldest_first: VecDeque<Key>,
}

static REGISTRY: UnderGil<Option<Registry>> = UnderGil::new(None);

/// The unit of a function, if it has been asked for.
pub fn known(code: &Owned) -> Option<Result<Rc<Unit>, String>> {
    look_up((address_of(code), None))
}

fn look_up(key: Key) -> Option<Result<Rc<Unit>, String>> {
    REGISTRY.with(py(), |registry| Some(registry.as_ref()?.units.get(&key)?.1.clone()))
}

pub fn all() -> Vec<Rc<Unit>> {
    let list = |registry: &Registry| {
        Vec::from_iter(registry.oldest_first.iter().filter_map(|key| registry.units[key].1.clone().ok()))
    };
    REGISTRY.with(py(), |registry| registry.as_ref().map(list)).unwrap_or_default()
}

/// The unit of a function, or of the outermost loop around the one at this place.
pub fn of(code: &Owned, globals: &Owned, place: Option<(u32, u32)>) -> Native<Result<Rc<Unit>, String>> {
    let key = (address_of(code), place);
    if let Some(unit) = look_up(key) {
        return Ok(unit);
    }
    let has_loop = |unit: &Rc<Unit>| unit.code.is(code) && unit.loops.iter().any(|one| Some(one.place) == place);
    if let Some(unit) = place.and_then(|_| all().into_iter().find(has_loop)) {
        return Ok(Ok(unit));
    }
    let lowered = ask("unit_of", (code, globals, place))?;
    let unit = match lowered.cast::<PyString>() {
        Ok(reason) => Err(reason.to_string()),
        Err(_) => Ok(Rc::new(Unit::read(code, &lowered)?)),
    };
    let dropped = REGISTRY.with(py(), |registry| {
        let Registry { units, oldest_first } = registry.get_or_insert_default();
        let replaced = units.insert(key, (code.clone(), unit.clone()));
        oldest_first.extend(replaced.is_none().then_some(key));
        (replaced, (units.len() > MOST_UNITS).then(|| units.remove(&oldest_first.pop_front()?)))
    });
    drop(dropped);
    Ok(unit)
}

fn interned(text: &Owned) -> Native<Identity> {
    Ok(Identity(PyString::intern(py(), &text.extract::<String>()?).into_any()))
}

impl Unit {
    fn read(code: &Owned, lowered: &Owned) -> Native<Unit> {
        type Loops = Vec<(u32, u32, bool, usize, usize)>;
        type Lowered = (
            Vec<(Owned, Owned, u32, usize, Option<(Owned, usize)>)>,
            Vec<(Owned, String, usize)>,
            Loops,
            Option<[usize; 3]>,
            usize,
        );
        let (listed, named, loops, parameters, first_free): Lowered = lowered.extract()?;
        let mut instructions = Vec::with_capacity(listed.len());
        for (name, argument, line, position, inner) in listed {
            let op = read_op(crate::arguments::text(&name)?, &argument)?;
            let results = Vec::from_iter((0..op.result_count()).map(|_| Rc::default()));
            let feedback = Rc::new(Feedback { results, ..Feedback::default() });
            instructions.push(Instruction { op, line, position, inner, feedback });
        }
        let mut names = Vec::with_capacity(named.len());
        for (text, kind, slot) in named {
            let text = interned(&text)?;
            let home = match &*kind {
                "fast" => Home::Fast(slot),
                "hidden" => Home::Hidden(names.len()),
                "cell" | "free" => Home::Cell(slot),
                _ => Home::Global(Namespace::Own, text.clone()),
            };
            names.push(Name { text, home, is_free: kind == "free" });
        }
        let loops = Vec::from_iter(loops.into_iter().map(|(line, column, is_for, head, exhausted)| Loop {
            place: (line, column),
            is_for,
            head,
            exhausted,
            history: RefCell::default(),
        }));
        let is_refused = instructions.iter().any(|instruction| matches!(instruction.op, Op::Refused(_)));
        let parameters = parameters.filter(|_| !is_refused);
        let parameters =
            parameters.map(|[positional_only, positional, all]| Parameters { positional_only, positional, all });
        Ok(Unit {
            code: code.clone(),
            is_function: super::site::is_function(code)?,
            instructions,
            names,
            loops,
            parameters,
            first_free,
            shell: OnceCell::new(),
            has_been_called: Cell::new(false),
        })
    }

    /// For each parameter, the position of its argument among `count`, of which the last have the keywords; or `None`
    /// if it takes its default. `None` in all if Python would refuse the call.
    pub fn bind(&self, count: usize, keywords: Option<&Bound<'static, PyTuple>>) -> Option<Vec<Option<usize>>> {
        let (parameters, positional) = (self.parameters?, count - keywords.map_or(0, |keywords| keywords.len()));
        let mut given = Vec::from_iter((0..parameters.all).map(|at| (at < positional).then_some(at)));
        for (at, keyword) in keywords.into_iter().flatten().enumerate() {
            let is_named = |&parameter: &usize| self.names[parameter].text.0.eq(&keyword).unwrap_or(false);
            let parameter = (parameters.positional_only..parameters.all).find(is_named)?;
            if given[parameter].replace(positional + at).is_some() {
                return None;
            }
        }
        (positional <= parameters.positional).then_some(given)
    }

    /// Where a function keeps the default of this parameter.
    pub fn default_of(&self, parameter: usize) -> super::homes::Default {
        match self.parameters.and_then(|parameters| parameters.positional.checked_sub(parameter + 1)) {
            Some(from_end) => super::homes::Default::FromEnd(from_end),
            None => super::homes::Default::Named(self.names[parameter].text.clone()),
        }
    }
}

fn read_op(name: &str, argument: &Owned) -> Native<Op> {
    let number = || argument.extract::<usize>();
    Ok(match name {
        "constant" => Op::Constant(own(argument)),
        "load" => Op::Load(number()?),
        "store" => Op::Store(number()?),
        "pop" => Op::Pop,
        "copy" => Op::Copy(number()?),
        "swap" => Op::Swap(number()?),
        "operate" => Op::Operate(argument.extract()?),
        "is" => Op::Is { is_negated: argument.extract()? },
        "not" => Op::Not,
        "attribute" => Op::Attribute(interned(argument)?),
        "set attribute" => Op::SetAttribute(interned(argument)?),
        "item" => Op::Item,
        "set item" => Op::SetItem,
        "slice" => Op::Slice,
        "tuple" => Op::Tuple(number()?),
        "list" => Op::List(number()?),
        "display" => Op::Display(number()?),
        "unpack" => Op::Unpack(number()?),
        "call" => {
            let (count, keywords, is_iterated): (usize, Bound<PyTuple>, bool) = argument.extract()?;
            Op::Call { count, keywords: Some(keywords).filter(|keywords| !keywords.is_empty()), is_iterated }
        }
        "iterate" => Op::Iterate,
        "head" => Op::Head(number()?),
        "next" => Op::Next(number()?),
        "jump" => Op::Jump(number()?),
        "if" | "unless" => Op::Branch(name == "if", number()?),
        "return" => Op::Return,
        "run" => argument.extract().map(|(maker, names)| Op::Run(Thunk { maker, names, code: OnceCell::new() }))?,
        "refused" => Op::Refused(argument.extract()?),
        _ => return Err(Stop::Declined),
    })
}
