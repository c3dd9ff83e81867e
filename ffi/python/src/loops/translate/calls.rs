//! Calls: of the program's own functions, which are inlined, and of those that machine code stands in for.

use std::rc::Rc;

use ndfuse_core::{DType, Op};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::flow::Scope;
use super::values::Value;
use super::{Attempt, Obstacle, Translator, UNKNOWN_CALL};
use crate::loops::homes::{Home, Namespace};
use crate::loops::interpret::DEEPEST_CALL;
use crate::loops::machine::Inlined;
use crate::loops::types::Type;
use crate::loops::{Identity, address_of, ask, members, py, unit};

pub const ARRAY_METHODS: [&str; 14] = [
    "all",
    "any",
    "argmax",
    "argmin",
    "astype",
    "copy",
    "dot",
    "fill",
    "max",
    "mean",
    "min",
    "prod",
    "sum",
    "transpose",
];

const NOT_INLINED: Obstacle = Obstacle::Unknown("it calls a function that cannot be inlined");

#[derive(Clone)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(String, Value)>,
}

impl Arguments {
    /// The arguments of these parameters. `None` counts as not given.
    pub(super) fn bind<const N: usize>(&self, parameters: [&str; N]) -> Attempt<[Option<Value>; N]> {
        let mut bound: [Option<Value>; N] = std::array::from_fn(|at| self.positional.get(at).cloned());
        for (keyword, value) in &self.keywords {
            let at = parameters.iter().position(|parameter| parameter == keyword).ok_or(UNKNOWN_CALL)?;
            if bound[at].replace(value.clone()).is_some() {
                return Err(UNKNOWN_CALL);
            }
        }
        if self.positional.len() > N {
            Err(UNKNOWN_CALL)
        } else {
            Ok(bound.map(|value| value.filter(|value| !value.is_none())))
        }
    }

    /// The arguments, if there are this many and none has a keyword.
    pub(super) fn exactly<const N: usize>(&self) -> Attempt<[Value; N]> {
        self.plain()?.to_vec().try_into().map_err(|_| UNKNOWN_CALL)
    }

    pub(super) fn plain(&self) -> Attempt<&[Value]> {
        if self.keywords.is_empty() { Ok(&self.positional) } else { Err(UNKNOWN_CALL) }
    }
}

impl Translator<'_> {
    /// Gives the result, unless that is already on the stack.
    pub(super) fn call(
        &mut self,
        count: usize,
        keywords: Option<&Bound<'static, PyTuple>>,
        is_iterated: bool,
    ) -> Attempt<Option<Value>> {
        let callee = self.state.stack.remove(self.state.stack.len() - count - 1);
        let callee = self.open(callee)?;
        if matches!(callee.ty, Type::Object) {
            return Err(Obstacle::Unknown("it calls a function that is not compiled"));
        }
        let mut positional = self.pop_all(count)?;
        self.saves(5);
        if let Type::Function { .. } = callee.ty {
            return self.inline(callee, positional, keywords).map(|()| None);
        }
        let names: Vec<String> = keywords.map_or(Ok(Vec::new()), |keywords| keywords.extract())?;
        let values = positional.split_off(count - names.len());
        let mut arguments = Arguments { positional, keywords: names.into_iter().zip(values).collect() };
        Ok(Some(match &callee.ty {
            Type::Draw(name) => self.draw(&callee, name, &arguments)?,
            Type::Method(name, _) => {
                let (receiver, name) = (callee.parts().remove(0), name.0.to_string());
                match receiver.ty {
                    Type::Sequence { .. } => {
                        self.put(members::append as _, &arguments.exactly::<1>()?[0], &receiver.words)?;
                        Value::new(Type::NONE, [])
                    }
                    Type::Array(array) if !array.is_numpys => {
                        arguments.positional.insert(0, receiver);
                        self.call_numpy(&name, &arguments, true)?
                    }
                    Type::Array(_) => return Err(UNKNOWN_CALL),
                    _ => arguments.exactly::<0>().and_then(|_| self.method_of_number(&receiver, &name))?,
                }
            }
            Type::Constant(function) => match self.intrinsic(function)?.ok_or(UNKNOWN_CALL)?.split_once('.') {
                Some(("numpy", name)) => self.call_numpy(name, &arguments, false)?,
                Some(("builtins", name)) => self.call_builtin(name, &arguments, is_iterated)?,
                Some((module, name)) => self.call_mathematics(function, module, name, arguments.plain()?)?,
                None => return Err(UNKNOWN_CALL),
            },
            _ => return Err(UNKNOWN_CALL),
        }))
    }

    pub(super) fn intrinsic(&mut self, function: &Identity) -> Attempt<Option<Rc<str>>> {
        if !self.learned.intrinsics.contains_key(function) {
            let name: Option<String> = ask("intrinsic_of", (&function.0,))?.extract()?;
            self.learned.intrinsics.insert(function.clone(), name.map(Rc::from));
        }
        Ok(self.learned.intrinsics[function].clone())
    }

    fn call_numpy(&mut self, name: &str, arguments: &Arguments, is_method: bool) -> Attempt<Value> {
        self.follow_numpy()?;
        self.saves(20);
        let is_ufunc = |op: &&Op| op.name() == name && !matches!(op, Op::Copy | Op::Ldexp) && !is_method;
        if let Some(&op) = Op::ALL.iter().find(is_ufunc) {
            return self.ufunc(op, arguments.plain()?);
        }
        if let Some(dtype) = DType::ALL.into_iter().find(|dtype| dtype.name() == name) {
            let [value] = arguments.exactly()?;
            return Ok(self.cast_value(&value, dtype)?.into());
        }
        match name {
            "all" | "any" | "argmax" | "argmin" | "amax" | "amin" | "max" | "mean" | "min" | "prod" | "sum" => {
                self.reduction(name, arguments)
            }
            "dot" | "matmul" => arguments.exactly().and_then(|[a, b]| self.product(&a, &b)),
            "outer" => arguments.exactly().and_then(|[a, b]| self.outer(&a, &b)),
            "linalg.norm" => arguments.exactly().and_then(|[x]| self.norm(&x)),
            "linalg.det" | "linalg.inv" | "linalg.solve" => {
                self.linear_algebra(&name["linalg.".len()..], arguments.plain()?)
            }
            _ => self.make_array(name, arguments, is_method),
        }
    }

    /// The namespace of a function whose globals are at this address.
    fn namespace_at(&self, globals: u64) -> Attempt<Namespace> {
        if globals == address_of(&self.activation.frame.globals) {
            return Ok(Namespace::Own);
        }
        let modules = py().import("sys")?.getattr("modules")?.cast_into::<PyDict>().map_err(|_| NOT_INLINED)?.values();
        let mut namespaces = modules
            .iter()
            .filter(|module| module.is_instance_of::<PyModule>())
            .map(|module| Namespace::Module(Identity(module)));
        namespaces
            .find(|namespace| address_of(&namespace.dictionary(&self.activation.frame)) == globals)
            .ok_or(NOT_INLINED)
    }

    fn inline(
        &mut self,
        callee: Value,
        mut arguments: Vec<Value>,
        keywords: Option<&Bound<'static, PyTuple>>,
    ) -> Attempt<()> {
        let Type::Function { ref code, globals, is_bound } = callee.ty else { return Err(NOT_INLINED) };
        let unit = unit::known(&code.0).and_then(Result::ok).ok_or(NOT_INLINED)?;
        if self.scopes.len() > DEEPEST_CALL || self.scopes.iter().any(|scope| Rc::ptr_eq(&scope.unit, &unit)) {
            return Err(NOT_INLINED);
        }
        if is_bound {
            let receiver = match callee.origin.clone() {
                Some(origin) => self.read(Home::Receiver(origin))?,
                None => Value::new(Type::Object, [callee.words[1]]),
            };
            arguments.insert(0, receiver);
        }
        let mut variables = Vec::new();
        for (at, given) in unit.bind(arguments.len(), keywords).ok_or(NOT_INLINED)?.into_iter().enumerate() {
            variables.push(match given {
                Some(given) => self.settle(arguments[given].clone())?,
                None => self.read(Home::Default(callee.origin.clone().ok_or(NOT_INLINED)?, unit.default_of(at)))?,
            });
        }
        variables.resize(unit.names.len(), Value::new(Type::Unbound, []));
        let inlined = Inlined { unit: unit.clone(), base: self.state.stack.len(), call: self.scope().at };
        self.state.stack.extend([callee].into_iter().chain(variables));
        let range = 0..unit.instructions.len();
        self.inline_scope(Scope::new(unit, range, Some(inlined), self.namespace_at(globals)?))
    }
}
