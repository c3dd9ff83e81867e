//! Whose an object, a function or a frame is. The policy is asked once for each type, code object and function.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyCFunction, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyWeakrefReference};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cpython::{Frame, code_of_function, owner_of_builtin, parts_of_method};
use super::{UnderGil, arm_all, ask, stands_for_numpy};
use crate::Object;
use crate::array::Array;
use crate::boundary::{Native, OrDecline};
use crate::numpy::{NumpyArray, numpy};
use crate::object::{Held, has_type};

/// A table that grows past this is emptied, since some entries keep their keys alive.
const MOST_REMEMBERED: usize = 8192;

/// What an object is to a crossing.
#[pyclass(frozen, eq, ord, hash, module = "ndfuse._native", rename_all = "SCREAMING_SNAKE_CASE")]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Hash)]
pub enum Kind {
    /// A number, a string or the like, which holds no array.
    Scalar,
    Ours,
    /// A function or a generator of ours, in whose place a library gets NumPy's.
    StandIn,
    /// An instance of a class of the program's.
    Program,
    /// A function of any owner.
    Function,
    /// A module or a class of any owner.
    Namespace,
    /// A list, an iterator or the like, which only keeps what it is given.
    Container,
    /// Any other object of the standard library.
    Standard,
    /// An object of the program's code that has no crossings.
    Uncrossed,
    NumpyArray,
    /// Another object of NumPy's, which keeps no bare address.
    NumpyOther,
    Foreign,
}

/// How a call crosses.
#[pyclass(frozen, eq, ord, hash, module = "ndfuse._native", rename_all = "SCREAMING_SNAKE_CASE")]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Hash)]
pub enum Mode {
    /// It does not: the callee has crossings of its own, or looks at no array.
    Direct,
    /// The callee is ndfuse's Python code.
    Own,
    /// It runs foreign code only through its arguments, as `print` and `heappush` do.
    Container,
    /// The same, but it calls a function that it is given, as `map` does.
    HigherOrder,
    /// The standard library, which gets NumPy's arrays only beside something foreign, as in `partial(library, x)`.
    Standard,
    /// It gets our arrays, but may look at held memory.
    Uncrossed,
    /// It gets NumPy's arrays, and keeps no bare address.
    Numpy,
    Library,
    Clock,
    /// The built-in `type`.
    Type,
}

impl Kind {
    /// Whether using the object runs no code that could look at held memory.
    #[inline]
    pub fn is_harmless(self) -> bool {
        (self as u8) < Kind::Container as u8
    }

    /// Whether a statement that meets it must keep its checks.
    #[inline]
    pub fn is_outside(self) -> bool {
        self as u8 >= Kind::Uncrossed as u8
    }

    /// How the object's methods, and the object itself, are called.
    pub fn mode(self) -> Mode {
        match self {
            Kind::Ours | Kind::StandIn | Kind::Program => Mode::Direct,
            Kind::Scalar | Kind::Function | Kind::Namespace | Kind::Container => Mode::Container,
            Kind::Standard => Mode::Standard,
            Kind::Uncrossed => Mode::Uncrossed,
            Kind::NumpyArray | Kind::NumpyOther => Mode::Numpy,
            Kind::Foreign => Mode::Library,
        }
    }
}

impl Mode {
    pub fn gets_numpys_arrays(self) -> bool {
        matches!(self, Mode::Numpy | Mode::Library)
    }
}

/// What a call of an object becomes.
pub enum Callee<'py> {
    Crosses(Mode),
    /// Ours, which stands for NumPy's.
    Replaced(Object<'py>),
}

/// Answers by the address of an object. An entry goes when its object dies, or else keeps that alive.
struct Table<T>(UnderGil<FxHashMap<usize, (T, Held)>>);

static KINDS: Table<Kind> = Table::new();
static CODES: Table<Mode> = Table::new();
static CALLEES: Table<Held> = Table::new();
/// By the address of NumPy's bound methods, such as `numpy.random.rand`.
static REPLACEMENTS: Table<Held> = Table::new();

impl<T: 'static> Table<T> {
    const fn new() -> Table<T> {
        Table(UnderGil::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    #[inline]
    fn get<R>(&self, py: Python<'_>, address: usize, read: impl FnOnce(&T) -> R) -> Option<R> {
        self.0.with(py, |table| table.get(&address).map(|(value, _)| read(value)))
    }

    fn insert(&'static self, key: &Object<'_>, value: T) {
        let (py, address) = (key.py(), key.as_ptr().addr());
        if self.0.with(key.py(), |table| table.len() >= MOST_REMEMBERED) {
            self.clear(key.py());
        }
        let remove = PyCFunction::new_closure(py, None, None, move |arguments, _| {
            drop(self.0.with(arguments.py(), |table| table.remove(&address)))
        });
        let weak = remove.and_then(|remove| PyWeakrefReference::new_with(key, remove));
        let keeper = Held::new(weak.as_ref().map_or(key, |weak| weak.as_any()));
        drop(self.0.with(py, |table| table.insert(address, (value, keeper))));
    }

    fn clear(&self, py: Python<'_>) {
        drop(self.0.with(py, std::mem::take));
    }
}

pub fn forget(py: Python<'_>) {
    KINDS.clear(py);
    CODES.clear(py);
    CALLEES.clear(py);
}

#[inline(always)]
pub fn kind_of(object: &Object<'_>) -> Native<Kind> {
    if Array::of(object).is_some() {
        Ok(Kind::Ours)
    } else if object.is_exact_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyFloat>()
        || object.is_exact_instance_of::<PyString>()
        || object.is_exact_instance_of::<PyBool>()
        || object.is_none()
    {
        Ok(Kind::Scalar)
    } else {
        rarer_kind(object)
    }
}

fn rarer_kind(object: &Object<'_>) -> Native<Kind> {
    if object.is_exact_instance_of::<PyList>()
        || object.is_exact_instance_of::<PyTuple>()
        || object.is_exact_instance_of::<PyDict>()
    {
        return Ok(Kind::Container);
    }
    if NumpyArray::of(object).is_some() {
        return Ok(Kind::NumpyArray);
    }
    if let Some(kind) = KINDS.get(object.py(), object.get_type_ptr().addr(), |&kind| kind) {
        return Ok(kind);
    }
    let class = object.get_type().into_any();
    let kind = *ask(intern!(object.py(), "kind_of_type"), &class)?.cast_exact::<Kind>().or_decline()?.get();
    KINDS.insert(&class, kind);
    arm_all(object.py());
    Ok(kind)
}

#[inline]
pub fn mode_of_frame(frame: &Frame<'_>) -> Native<Mode> {
    mode_of_code(&frame.code(), &frame.0)
}

/// The mode of the code that a function or a frame runs.
#[inline]
fn mode_of_code(code: &Object<'_>, runner: &Object<'_>) -> Native<Mode> {
    if let Some(mode) = CODES.get(code.py(), code.as_ptr().addr(), |&mode| mode) {
        return Ok(mode);
    }
    let mode = *ask(intern!(code.py(), "mode_of_code"), runner)?.cast_exact::<Mode>().or_decline()?.get();
    CODES.insert(code, mode);
    Ok(mode)
}

/// Whether the innermost Python code has crossings. With `past_ours`, ndfuse's own does not count.
pub fn is_crossing_frame(py: Python<'_>, past_ours: bool) -> Native<bool> {
    let mut next = Frame::innermost(py).filter(|_| super::POLICY.get().is_some());
    while let Some(frame) = next {
        match mode_of_frame(&frame)? {
            Mode::Own if past_ours => next = frame.caller(),
            mode => return Ok(mode == Mode::Direct),
        }
    }
    Ok(false)
}

pub fn callee_of<'py>(function: &Object<'py>) -> Native<Callee<'py>> {
    if let Some(code) = code_of_function(function) {
        let mode = mode_of_code(&code, function)?;
        return if mode == Mode::Numpy { remembered(function) } else { Ok(Callee::Crosses(mode)) };
    }
    if let Some([inner, instance]) = parts_of_method(function) {
        let mode = match callee_of(&inner)? {
            Callee::Crosses(mode) if !mode.gets_numpys_arrays() => return Ok(Callee::Crosses(mode)),
            Callee::Crosses(mode) if kind_of(&instance)? != Kind::NumpyOther => mode,
            _ => Mode::Numpy,
        };
        return Ok(replacement_of(function).unwrap_or(Callee::Crosses(mode)));
    }
    match (kind_of(function)?, owner_of_builtin(function).flatten()) {
        (_, Some(owner)) => callee_of_builtin(function, &owner),
        (Kind::Function | Kind::Namespace, _) => remembered(function),
        (kind, _) => Ok(Callee::Crosses(kind.mode())),
    }
}

/// A method of a built-in type is a new object each time, so it is known by its instance.
fn callee_of_builtin<'py>(function: &Object<'py>, owner: &Object<'py>) -> Native<Callee<'py>> {
    let py = function.py();
    if has_type(owner, &numpy().ufunc) {
        return Ok(match remembered(owner)? {
            Callee::Replaced(ufunc) => Callee::Replaced(
                ufunc.getattr(function.getattr(intern!(py, "__name__"))?.cast::<PyString>().or_decline()?)?,
            ),
            crosses => crosses,
        });
    }
    match kind_of(owner)? {
        Kind::Namespace if owner.is_instance_of::<PyModule>() => remembered(function),
        Kind::Namespace => answer(ask(intern!(py, "callee_of"), function)?),
        Kind::Program => Ok(Callee::Crosses(Mode::Container)),
        kind => Ok(replacement_of(function).unwrap_or(Callee::Crosses(kind.mode()))),
    }
}

fn replacement_of<'py>(method: &Object<'py>) -> Option<Callee<'py>> {
    let py = method.py();
    stands_for_numpy()
        .then(|| REPLACEMENTS.get(py, method.as_ptr().addr(), |ours| Callee::Replaced(ours.get(py).clone())))?
}

fn remembered<'py>(function: &Object<'py>) -> Native<Callee<'py>> {
    let py = function.py();
    if let Some(known) = CALLEES.get(py, function.as_ptr().addr(), |known| known.get(py).clone()) {
        return answer(known);
    }
    let given = ask(intern!(py, "callee_of"), function)?;
    if !would_keep_objects(function)? {
        CALLEES.insert(function, Held::new(&given));
    }
    answer(given)
}

/// Whether a table's entry would keep the program's objects alive. A slot's bound method has no weak references, and
/// nor has a ufunc, of which the collector tracks those that are made of a Python function.
fn would_keep_objects(function: &Object<'_>) -> Native<bool> {
    // SAFETY: the object is alive.
    let is_tracked = unsafe { pyo3::ffi::PyObject_GC_IsTracked(function.as_ptr()) } != 0;
    Ok(is_tracked && has_type(function, &numpy().ufunc) || function.get_type().name()? == "method-wrapper")
}

#[inline]
fn answer(given: Object<'_>) -> Native<Callee<'_>> {
    let mode = given.cast_exact::<Mode>().ok().map(|mode| *mode.get());
    Ok(mode.map_or(Callee::Replaced(given), Callee::Crosses))
}

/// Has the program's calls of `theirs` go to `ours`, where its `numpy` means ndfuse.
#[pyfunction]
fn replace_callee(theirs: &Object<'_>, ours: &Object<'_>) {
    REPLACEMENTS.insert(theirs, Held::new(ours));
}

/// The mode in which the program would call this.
#[pyfunction]
fn mode_of_call(function: &Object<'_>) -> PyResult<Mode> {
    Ok(if let Callee::Crosses(mode) = callee_of(function)? { mode } else { Mode::Standard })
}

/// The code that a function runs, whatever its `__code__` says.
#[pyfunction]
fn running_code<'py>(function: &Object<'py>) -> Option<Object<'py>> {
    code_of_function(function)
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Kind>()?;
    module.add_class::<Mode>()?;
    module.add_function(wrap_pyfunction!(replace_callee, module)?)?;
    module.add_function(wrap_pyfunction!(mode_of_call, module)?)?;
    module.add_function(wrap_pyfunction!(running_code, module)?)
}
