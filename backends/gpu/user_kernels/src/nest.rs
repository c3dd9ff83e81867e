//! The loops around the user's code in an elementwise kernel or a reduction.
//!
//! A thread has one place on the *kept* axes, which only a reduction has, and takes steps along the *walked* ones.

use ndfuse_codegen::ENTRY_POINT;
use ndfuse_codegen::custom::Language;
use ndfuse_core::{DType, Dims, View};

use crate::arguments::Value;
use crate::parameters::{Parameter, Type};
use crate::program::{self, Target, stored_type, value_type};
use crate::text::Text;

/// How many numbers a kind of kernel has for itself, from `_w._v[0]` on.
pub(crate) const OWN: usize = 8;

#[derive(Clone)]
struct Axis {
    extent: usize,
    /// One for each argument.
    strides: Vec<isize>,
}

/// One launch's axes, as few as possible, and outermost first.
pub(crate) struct Nest {
    kept: Vec<Axis>,
    walked: Vec<Axis>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Scalar,
    Raw,
    /// With its stride along the innermost axis, if that is 0 or 1.
    Element(Option<isize>),
}

/// What the code depends on. No size, offset or scalar is among it, so a loop compiles once.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub language: Language,
    pub threads: usize,
    is_wide: bool,
    /// Each parameter's dtype, that of its argument in memory, and its role.
    arguments: Vec<(DType, DType, Role)>,
    kept: usize,
    walked: usize,
}

impl Nest {
    /// `stride` gives that of an argument along an axis of `shape`.
    pub fn new(shape: &[usize], axes: [&[usize]; 2], count: usize, stride: impl Fn(usize, usize) -> isize) -> Nest {
        let [kept, walked] = axes.map(|axes| {
            let mut merged: Vec<Axis> = Vec::new();
            for &axis in axes.iter().filter(|&&axis| shape[axis] != 1) {
                let (extent, strides) = (shape[axis], (0..count).map(|at| stride(at, axis)).collect::<Vec<_>>());
                let continues =
                    |outer: &Axis| outer.strides.iter().zip(&strides).all(|(a, b)| *a == b * extent as isize);
                let outer = merged.pop_if(|outer| continues(outer)).map_or(1, |outer| outer.extent);
                merged.push(Axis { extent: outer * extent, strides });
            }
            merged
        });
        // A single element can share the code for many.
        let lone = || vec![Axis { extent: 1, strides: vec![1; count] }];
        Nest { kept, walked: if walked.is_empty() { lone() } else { walked } }
    }

    /// Whether neighbours in memory are on the kept axes, for the first argument that tells.
    pub fn keeps_neighbours(&self) -> bool {
        let (Some(kept), Some(walked)) = (self.kept.last(), self.walked.last()) else { return false };
        let mut strides = kept.strides.iter().zip(&walked.strides).filter(|&(&a, &b)| a != 0 && b != 0);
        strides.next().is_some_and(|(kept, walked)| kept.abs() < walked.abs())
    }

    pub fn variant(
        &self,
        target: &Target<'_>,
        parameters: &[Parameter],
        dtypes: &[DType],
        values: &[Value],
    ) -> Variant {
        let inner = &self.walked[self.walked.len() - 1];
        let role = |at: usize| match values[at] {
            Value::Array(_) if parameters[at].is_raw => Role::Raw,
            Value::Array(_) => Role::Element(Some(inner.strides[at]).filter(|stride| matches!(stride, 0 | 1))),
            _ => Role::Scalar,
        };
        let views = values.iter().filter_map(Value::view).filter(|view| view.size() > 0);
        let reaches = views.map(|view| view.layout().byte_span().end as usize / view.dtype().size());
        let count = self.kept.iter().chain(&self.walked).map(|axis| axis.extent.max(1)).product();
        Variant {
            language: target.backend.language(),
            threads: target.threads(),
            is_wide: reaches.fold(count, usize::max) >= target.backend.limits().1.narrow_below,
            arguments: (0..values.len()).map(|at| (dtypes[at], values[at].dtype(), role(at))).collect(),
            kept: self.kept.len(),
            walked: self.walked.len(),
        }
    }

    /// The numbers are the kernel's own, the extents, and for each array its offset, size and strides.
    pub fn words(&self, own: &[usize], values: &[Value]) -> Vec<u8> {
        let axes = || self.kept.iter().chain(&self.walked);
        let own = (0..OWN).map(|at| own.get(at).copied().unwrap_or(0));
        let arrays = values.iter().enumerate().filter_map(|(at, value)| Some((at, value.view()?)));
        let arrays = arrays.flat_map(|(at, view)| {
            [view.layout().offset, view.size() as isize].into_iter().chain(axes().map(move |axis| axis.strides[at]))
        });
        program::words(values, own.chain(axes().map(|axis| axis.extent)).map(|number| number as isize).chain(arrays))
    }
}

/// The arrays among the arguments, each with whether it is written.
pub(crate) fn arrays<'a>(parameters: &[Parameter], values: &'a [Value]) -> Vec<(&'a View, bool)> {
    parameters.iter().zip(values).filter_map(|(parameter, value)| Some((value.view()?, parameter.is_output))).collect()
}

/// The arrays that are broadcast.
pub(crate) fn broadcast<'a>(
    parameters: &'a [Parameter],
    values: &'a [Value],
) -> impl Iterator<Item = (&'a Parameter, &'a View)> + Clone {
    parameters.iter().zip(values).filter_map(|(each, value)| Some((each, value.view().filter(|_| !each.is_raw)?)))
}

/// Writes the parts of a variant's program.
pub(crate) struct Writer<'a> {
    pub variant: &'a Variant,
    pub parameters: &'a [Parameter],
}

impl Writer<'_> {
    fn each(&self, line: impl Fn(usize, &Parameter, DType, Role) -> Option<String>) -> String {
        let arguments = self.parameters.iter().zip(&self.variant.arguments).enumerate();
        arguments.filter_map(|(at, (parameter, &(_, dtype, role)))| line(at, parameter, dtype, role)).collect()
    }

    /// Where the numbers of the array at this position start.
    fn numbers(&self, at: usize) -> usize {
        let Variant { arguments, kept, walked, .. } = self.variant;
        let earlier = arguments[..at].iter().filter(|argument| argument.2 != Role::Scalar).count();
        OWN + kept + walked + earlier * (2 + kept + walked)
    }

    fn stride(&self, at: usize, axis: usize) -> String {
        format!("(_int)_w._v[{}]", self.numbers(at) + 2 + axis)
    }

    /// The program as far as the kernel: its types, and the user's preamble.
    pub fn head(&self, preamble: &Text, texts: &[&Text]) -> String {
        let Variant { language, is_wide, arguments, .. } = self.variant;
        let mut head = program::prelude(*language, texts);
        head += &format!("typedef {} _int;\n", if *is_wide { "_i64" } else { "int" });
        head += &self.each(|at, parameter, _, _| match parameter.kind {
            Type::Generic(letter) if self.parameters[..at].iter().all(|earlier| earlier.kind != parameter.kind) => {
                Some(format!("typedef {} {letter};\n", value_type(arguments[at].0)))
            }
            _ => None,
        });
        let scalars = arguments.iter().enumerate().filter(|(_, argument)| argument.2 == Role::Scalar);
        head += &program::words_type(scalars.map(|(at, argument)| (at, argument.1)), self.numbers(arguments.len()));
        head + &preamble.placed(*language, "")
    }

    /// Opens the kernel, which has `further` parameters after the arrays, and declares what all elements share.
    pub fn open(&self, further: &str) -> String {
        let pointer = |parameter: &Parameter, dtype| {
            format!("_GLOBAL {}{}*", if parameter.is_output { "" } else { "const " }, stored_type(dtype))
        };
        let memories = self.each(|at, parameter, dtype, role| {
            (role != Role::Scalar).then(|| format!("{} _m{at}, ", pointer(parameter, dtype)))
        });
        let shared = self.each(|at, parameter, dtype, role| {
            let (name, numbers) = (&parameter.name, self.numbers(at));
            Some(match role {
                Role::Scalar => format!("const {} _value{at} = {};\n", value_type(dtype), program::scalar(at, dtype)),
                Role::Element(_) => format!("_int _base{at} = (_int)_w._v[{numbers}];\n"),
                Role::Raw => format!(
                    "{} const {name} = _m{at} + _w._v[{numbers}];\nconst _i64 _size_of_{name} = _w._v[{}];\n",
                    pointer(parameter, dtype),
                    numbers + 1
                ),
            })
        });
        let is_n_free = self.parameters.iter().all(|parameter| parameter.name != "n");
        let n = if is_n_free { "const _i64 n = _size;\n" } else { "" };
        let entry = ENTRY_POINT.to_string_lossy();
        format!("_KERNEL {entry}({memories}{further}const _Words _w) {{\nconst _i64 _size = _w._v[0];\n{n}{shared}")
    }

    /// Declares the scalars under the user's names, for one use.
    pub fn scalars(&self) -> String {
        self.each(|at, parameter, dtype, role| {
            (role == Role::Scalar).then(|| format!("{} {} = _value{at};\n", value_type(dtype), parameter.name))
        })
    }

    /// Adds to each array's `offset` the place along `axes` that `_rest` counts.
    fn advance(&self, offset: &str, axes: std::ops::Range<usize>) -> String {
        let step = |axis: usize| {
            let index =
                if axis == axes.start { "_rest".into() } else { format!("_rest % (_int)_w._v[{}]", OWN + axis) };
            let moves = self.each(|at, _, _, role| {
                matches!(role, Role::Element(_))
                    .then(|| format!("{offset}{at} += _index * {};\n", self.stride(at, axis)))
            });
            format!("{{\nconst _int _index = {index};\n{moves}_rest /= (_int)_w._v[{}];\n}}\n", OWN + axis)
        };
        axes.clone().rev().map(step).collect()
    }

    /// Moves the bases to this place on the kept axes.
    pub fn keep(&self, place: &str) -> String {
        format!("{{\n_int _rest = {place};\n{}}}\n", self.advance("_base", 0..self.variant.kept))
    }

    /// Runs `body` at every `step`th place from `_next` up to `_end`. It divides once for each row.
    pub fn walk(&self, step: &str, body: &str) -> String {
        let Variant { kept, walked, .. } = *self.variant;
        let inner = kept + walked - 1;
        let rows = self
            .each(|at, _, _, role| matches!(role, Role::Element(_)).then(|| format!("_int _row{at} = _base{at};\n")));
        let places = self.each(|at, _, _, role| {
            let Role::Element(known) = role else { return None };
            let stride = known.map_or_else(|| self.stride(at, inner), |stride| stride.to_string());
            Some(format!("const _int _at{at} = _row{at} + _column * {stride};\n"))
        });
        let (row, advance) = (if walked > 1 { "_next / _length" } else { "0" }, self.advance("_row", kept..inner));
        format!(
            "while (_next < _end) {{
const _int _length = (_int)_w._v[{}];
_int _rest = {row};
const _int _first = _rest * _length, _stop = _end - _first < _length ? _end - _first : _length;
{rows}{advance}_int _column = _next - _first;
for (; _column < _stop; _column += {step}) {{
const _i64 i = _first + _column;
{places}{body}}}
_next = _first + _column;
}}
",
            OWN + inner
        )
    }

    /// Declares the elements of the outputs, or of the inputs, at the places whose names start with `place`.
    pub fn loads(&self, outputs: bool, place: &str) -> String {
        self.each(|at, parameter, dtype, role| {
            let value = program::load(dtype, &format!("_m{at}[{place}{at}]"));
            (matches!(role, Role::Element(_)) && parameter.is_output == outputs)
                .then(|| format!("{} {} = {value};\n", value_type(dtype), parameter.name))
        })
    }

    /// The user's statements, which `continue` and `return` end, and then the stores of the outputs.
    pub fn statements(&self, code: &Text, place: &str) -> String {
        let mut code = code.clone();
        code.replace_all(&["return", ";"], "goto _done;");
        let stores = self.each(|at, Parameter { name, is_output, .. }, dtype, role| {
            let value = if dtype == DType::F16 { format!("narrow_f16({name})") } else { name.clone() };
            (matches!(role, Role::Element(_)) && *is_output).then(|| format!("_m{at}[{place}{at}] = {value};\n"))
        });
        format!("do {{{}}} while (0);\n_done:;\n{stores}", code.placed(self.variant.language, ";"))
    }
}

/// The axes of a shape, in C order.
pub(crate) fn all_axes(ndim: usize) -> Dims<usize> {
    (0..ndim).collect()
}
