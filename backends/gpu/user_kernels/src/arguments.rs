//! The arguments of one call: their types, and the copies that some need.

use ndfuse_core::array::Overlap;
use ndfuse_core::{DType, Error, Input, Kind, Number, Order, Recorder, Result, Scalar, View};

use crate::parameters::{Parameter, Type};

/// An argument.
#[derive(Clone, Debug)]
pub enum Value {
    Array(View),
    Scalar(Scalar),
    Weak(Number),
}

impl From<Input<'_>> for Value {
    fn from(input: Input<'_>) -> Value {
        match input {
            Input::Array(view) => Value::Array(view.clone()),
            Input::Scalar(scalar) => Value::Scalar(scalar),
            Input::Weak(number) => Value::Weak(number),
        }
    }
}

impl Value {
    pub fn view(&self) -> Option<&View> {
        match self {
            Value::Array(view) => Some(view),
            _ => None,
        }
    }

    pub(crate) fn dtype(&self) -> DType {
        match self {
            Value::Array(view) => view.dtype(),
            Value::Scalar(scalar) => scalar.dtype(),
            Value::Weak(number) => number.default_dtype(),
        }
    }

    /// The argument for a parameter of this type. A number is converted unless that loses its kind; an array never is.
    pub(crate) fn conformed(&self, on: Recorder<'_>, name: &str, dtype: DType) -> Result<Value> {
        let own = self.dtype();
        let fits = own.casts_same_kind(dtype) || (own.kind(), dtype.kind()) == (Kind::Signed, Kind::Unsigned);
        match *self {
            _ if own == dtype && !matches!(self, Value::Weak(_)) => Ok(self.clone()),
            Value::Scalar(scalar) if fits => on.weak_scalar(scalar.number(), dtype).map(Value::Scalar),
            Value::Weak(number) if fits => on.weak_scalar(number, dtype).map(Value::Scalar),
            _ => Err(Error::Type(format!("argument '{name}' must be {dtype}, not {own}"))),
        }
    }
}

/// The dtype of each parameter. Outputs at the end may have no argument.
pub(crate) fn dtypes(kernel: &str, parameters: &[Parameter], values: &[Value]) -> Result<Vec<DType>> {
    let needed = parameters.iter().rposition(|each| !each.is_output || each.is_raw).map_or(0, |last| last + 1);
    if !(needed..=parameters.len()).contains(&values.len()) {
        let names: Vec<&str> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        let count = if needed == names.len() { needed.to_string() } else { format!("{needed} to {}", names.len()) };
        let (names, given) = (names.join(", "), values.len());
        return Err(Error::Type(format!("kernel '{kernel}' takes {count} arguments ({names}), not {given}")));
    }
    let dtype = |parameter: &Parameter| {
        let letter = match parameter.kind {
            Type::Fixed(dtype) => return Ok(dtype),
            Type::Generic(letter) => letter,
        };
        let alike =
            parameters.iter().zip(values).filter(|(other, _)| other.kind == parameter.kind).map(|(_, value)| value);
        let array = alike.clone().find_map(Value::view).map(View::dtype);
        let strong =
            alike.clone().filter(|value| !matches!(value, Value::Weak(_))).map(Value::dtype).reduce(DType::promote);
        let promote = |common: Option<DType>, value: &Value| match value {
            Value::Weak(number) => Some(number.promote(common.unwrap_or(DType::Bool))),
            _ => common,
        };
        let unknown = || format!("no argument tells what {letter} is: pass an array for '{}'", parameter.name);
        array.or_else(|| alike.fold(strong, promote)).ok_or_else(|| Error::Type(unknown()))
    };
    parameters.iter().map(dtype).collect()
}

/// The values that a launch works on.
pub(crate) struct Arguments {
    pub values: Vec<Value>,
    /// The caller's outputs, and those that were made for it.
    outputs: Vec<View>,
    /// Copies that the kernel writes, each with the array that it stands for.
    stand_ins: Vec<(View, View)>,
}

impl Arguments {
    /// Checks the arguments, and makes the missing outputs with `make`. Outputs that are not raw must have this shape.
    pub fn new(
        on: Recorder<'_>,
        parameters: &[Parameter],
        given: &[Value],
        dtypes: &[DType],
        shape: &[usize],
        make: impl Fn(DType) -> Result<View>,
    ) -> Result<Arguments> {
        let (mut values, mut outputs) = (Vec::new(), Vec::<(&str, View)>::new());
        for (at, (Parameter { name, is_raw, is_output, .. }, &dtype)) in parameters.iter().zip(dtypes).enumerate() {
            let value =
                given.get(at).map_or_else(|| make(dtype).map(Value::Array), |v| v.conformed(on, name, dtype))?;
            match value.view() {
                None if *is_output || *is_raw => {
                    let reason = if *is_output { "writes" } else { "indexes" };
                    return Err(Error::Type(format!(
                        "argument '{name}' must be an array, since the kernel {reason} it"
                    )));
                }
                Some(view) if *is_output => {
                    check_output(name, view, (!is_raw).then_some(shape), &outputs)?;
                    outputs.push((name, view.clone()));
                }
                _ => {}
            }
            values.push(value);
        }
        let outputs: Vec<View> = outputs.into_iter().map(|(_, view)| view).collect();
        let has_raw_output = parameters.iter().any(|parameter| parameter.is_raw && parameter.is_output);
        let mut stand_ins = Vec::new();
        for (parameter, value) in parameters.iter().zip(&mut values) {
            let Value::Array(view) = value else { continue };
            // An element is read before the same one is written, but a raw array is used in any order.
            let is_at_risk = |output: &View| match view.overlap(output) {
                Overlap::Disjoint => false,
                Overlap::Same => parameter.is_raw || has_raw_output,
                _ => true,
            };
            // The code gets a plain pointer, and C has no float16.
            let dtype = if parameter.is_raw && view.dtype() == DType::F16 { DType::F32 } else { view.dtype() };
            let is_unfit = parameter.is_raw && (dtype != view.dtype() || !view.layout().is_c_contiguous());
            if is_unfit || (!parameter.is_output && outputs.iter().any(is_at_risk)) {
                let copy =
                    on.cast(view, dtype, if parameter.is_raw { Order::C } else { Order::Like(view.layout()) })?;
                let original = std::mem::replace(view, copy);
                stand_ins.extend(parameter.is_output.then(|| (view.clone(), original)));
            }
        }
        Ok(Arguments { values, outputs, stand_ins })
    }

    /// The outputs, once the kernel has been queued.
    pub fn finish(self, on: Recorder<'_>) -> Result<Vec<View>> {
        self.stand_ins.iter().try_for_each(|(copy, original)| on.assign(original, copy.into()))?;
        Ok(self.outputs)
    }
}

fn check_output(name: &str, view: &View, shape: Option<&[usize]>, earlier: &[(&str, View)]) -> Result<()> {
    let problem = if !view.is_writable() {
        "is read-only".into()
    } else if let Some(shape) = shape.filter(|&shape| shape != view.shape()) {
        format!("must have the shape {shape:?}, not {:?}", view.shape())
    } else if let Some((other, _)) = earlier.iter().find(|(_, other)| overlaps(view, other)) {
        format!("overlaps output '{other}'")
    } else {
        return Ok(());
    };
    Err(Error::Value(format!("output '{name}' {problem}")))
}

pub(crate) fn overlaps(one: &View, other: &View) -> bool {
    one.size() > 0 && one.overlap(other) != Overlap::Disjoint
}
