//! A whole kernel of the user's, launched at a size of their choosing.
//!
//! Its parameters become variables at the start of its body, so that a pointer can start anywhere in its memory.

use std::ops::Range;

use ndfuse_codegen::ENTRY_POINT;
use ndfuse_codegen::custom::{Language, LaunchSize};
use ndfuse_core::{DType, Error, Order, Result, View};

use crate::arguments::{Value, overlaps};
use crate::parameters::{Declaration, MOST_PARAMETERS, dtype_named};
use crate::program::{self, Program, Programs, Target};
use crate::text::Text;

const MARKERS: [&str; 3] = ["__global__", "__kernel", "kernel"];

/// Where a kernel's definition lies among the tokens.
struct Definition {
    marker: usize,
    name: usize,
    /// The brace that opens it.
    body: usize,
    all: Range<usize>,
}

pub struct Raw {
    name: String,
    source: Text,
    definition: Definition,
    parameters: Vec<Declaration>,
    /// By language, the dtypes of the scalars, and the shared memory where the source must state it.
    programs: Programs<(Language, Vec<Option<DType>>, usize)>,
}

fn definitions(source: &Text) -> Vec<Definition> {
    let definition = |marker: usize| {
        let mut at = marker + 1;
        // Attributes may come before the name, with brackets of their own.
        while source.at(at + 1) != "(" || source.at(at).starts_with("__") {
            if matches!(source.at(at), "" | ";" | "{" | "=" | ")") {
                return None;
            }
            at = if source.at(at + 1) == "(" { source.closing(at + 1)? + 1 } else { at + 1 };
        }
        let body = source.closing(at + 1)? + 1;
        let start = marker - usize::from(source.before(marker) == "void");
        (source.at(body) == "{").then(|| Definition {
            marker,
            name: at,
            body,
            all: start..source.closing(body).map_or(source.tokens.len(), |close| close + 1),
        })
    };
    (0..source.tokens.len()).filter(|&at| MARKERS.contains(&source.at(at))).filter_map(definition).collect()
}

impl Raw {
    pub fn new(source: &str, name: &str) -> Result<Raw> {
        let mut source = Text::new("source", source)?;
        // Linkage is ours to give, and OpenCL C knows none.
        for at in source.uses("extern") {
            if source.at(at + 1) == "\"C\"" {
                let close = (source.at(at + 2) == "{").then(|| source.closing(at + 2)).flatten();
                close.into_iter().for_each(|close| source.replace(close, 1, ""));
                source.replace(at, if close.is_some() { 3 } else { 2 }, "");
            }
        }
        let mut found = definitions(&source);
        let Some(chosen) = found.iter().position(|definition| source.at(definition.name) == name) else {
            let names: Vec<&str> = found.iter().map(|definition| source.at(definition.name)).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            let cause = format!("the source has no `__global__` or `__kernel` function called '{name}'");
            return Err(Error::Value(format!("{cause}. It has: {names}")));
        };
        let definition = found.remove(chosen);
        for other in found.into_iter().filter(|other| source.at(other.marker) == "__global__").collect::<Vec<_>>() {
            // As OpenCL C it would lack address spaces. A template stays, for its head would be left behind.
            if source.before(other.all.start) != ">" {
                source.replace(other.all.start, other.all.len(), "");
            }
        }
        let parameters = Declaration::list(&source.tokens[definition.name + 2..definition.body - 1])?;
        if parameters.len() > MOST_PARAMETERS {
            return Err(Error::Value(format!("a kernel takes at most {MOST_PARAMETERS} arguments")));
        }
        if let Some(local) = parameters.iter().find(|parameter| parameter.has("__local") || parameter.has("local")) {
            return Err(Error::Value(format!("'{}' is local memory: declare it in the kernel's body", local.name)));
        }
        Ok(Raw { name: name.into(), source, definition, parameters, programs: Programs::default() })
    }

    /// Queues `grid` blocks of `block` threads, each given along one to three axes.
    ///
    /// # Safety
    /// The user's code stays inside its arrays.
    pub unsafe fn launch(
        &self,
        target: Target<'_>,
        [grid, block]: [&[usize]; 2],
        shared_bytes: usize,
        given: &[Value],
    ) -> Result<()> {
        let (on, language) = (target.on, target.backend.language());
        if language == Language::Cuda && self.source.at(self.definition.marker) != "__global__" {
            return Err(Error::Value(format!("kernel '{}' is OpenCL C, which CUDA does not compile", self.name)));
        }
        let size = launch_size(&target, grid, block, shared_bytes)?;
        let mut values = self.conform(&target, given)?;
        if size.groups.contains(&0) {
            return Ok(());
        }
        let is_written = |at: usize| !self.parameters[at].is_const();
        let mut stand_ins = Vec::new();
        for (at, value) in values.iter_mut().enumerate() {
            let Value::Array(view) = value else { continue };
            if !view.layout().is_c_contiguous() || (is_written(at) && !view.is_writable()) {
                let original = std::mem::replace(view, on.cast(view, view.dtype(), Order::C)?);
                if !is_written(at) || !original.is_writable() {
                    continue;
                }
                let is_in_the_way = |other: usize| {
                    other != at && is_written(other) && given[other].view().is_some_and(|v| overlaps(v, &original))
                };
                if let Some(other) = (0..given.len()).find(|&other| is_in_the_way(other)) {
                    let [one, other] = [at, other].map(|at| &self.parameters[at].name);
                    let advice = "declare the one that is only read as const";
                    return Err(Error::Value(format!("'{one}' is not contiguous and overlaps '{other}': {advice}")));
                }
                stand_ins.push((view.clone(), original));
            }
        }
        let scalars = values.iter().map(|value| value.view().is_none().then(|| value.dtype())).collect();
        let key = (language, scalars, if language == Language::OpenCl { shared_bytes } else { 0 });
        let source = self.programs.get(key, |(language, scalars, shared)| self.write(*language, scalars, *shared));
        let program = Program { name: &self.name, source, texts: &[&self.source] };
        let arrays = values.iter().enumerate().filter_map(|(at, value)| Some((value.view()?, is_written(at))));
        let start = |view: &View| view.layout().offset * view.dtype().size() as isize;
        let starts = values.iter().map(|value| value.view().map_or(0, start)).chain([0]);
        // SAFETY: the program declares these parameters, and the caller vouches for the rest.
        unsafe { target.launch(&program, size, &arrays.collect::<Vec<_>>(), &program::words(&values, starts)) }?;
        stand_ins.iter().try_for_each(|(copy, original)| on.assign(original, copy.into()))
    }

    fn conform(&self, target: &Target<'_>, given: &[Value]) -> Result<Vec<Value>> {
        if given.len() != self.parameters.len() {
            let (name, count) = (&self.name, self.parameters.len());
            return Err(Error::Type(format!("kernel '{name}' takes {count} arguments, not {}", given.len())));
        }
        let conform = |(parameter, value): (&Declaration, &Value)| {
            let (name, own) = (&parameter.name, value.dtype());
            if parameter.has("*") != value.view().is_some() {
                let wanted = if parameter.has("*") { "an array" } else { "a number" };
                return Err(Error::Type(format!("argument '{name}' must be {wanted}")));
            }
            // Arrays of integers may differ in sign, as C's pointers to them may.
            let is_alike = |dtype: &DType| !dtype.is_inexact() && !own.is_inexact() && dtype.size() == own.size();
            let declared = dtype_named(&parameter.type_name()).filter(|dtype| !parameter.has("*") || !is_alike(dtype));
            value.conformed(target.on, name, declared.unwrap_or(own))
        };
        self.parameters.iter().zip(given).map(conform).collect()
    }

    fn write(&self, language: Language, scalars: &[Option<DType>], shared_bytes: usize) -> String {
        let Definition { marker, name, body, ref all } = self.definition;
        let (mut source, mut memories, mut variables) =
            (self.source.translated(language), String::new(), String::new());
        for (at, (parameter, scalar)) in self.parameters.iter().zip(scalars).enumerate() {
            let words = parameter.words.iter().filter(|word| !matches!(word.as_str(), "global" | "__global"));
            let mut kind = words.map(String::as_str).collect::<Vec<_>>().join(" ").replace("__constant", "const");
            if language == Language::OpenCl {
                kind = kind.replace("long long", "long");
            }
            let name = if parameter.name == ENTRY_POINT.to_string_lossy() { "_run" } else { &parameter.name };
            variables += &match *scalar {
                Some(dtype) => format!(" {kind} {name} = {};", program::scalar(at, dtype)),
                None => {
                    memories += &format!("_GLOBAL char* _m{at}, ");
                    format!(" _GLOBAL {kind} {name} = (_GLOBAL {kind})(_m{at} + _w._v[{at}]);")
                }
            };
        }
        let signature = format!("{}({memories}const _Words _w) {{{variables}", ENTRY_POINT.to_string_lossy());
        source.replace(name, body + 1 - name, &signature);
        if language == Language::Cuda {
            source.tokens[all.start].word.insert_str(0, "extern \"C\" ");
        } else {
            source.replace(marker, 1, "__kernel");
            size_shared_array(&mut source, body..all.end, shared_bytes);
        }
        let scalar_types = scalars.iter().enumerate().filter_map(|(at, dtype)| Some((at, (*dtype)?)));
        let words = program::words_type(scalar_types, scalars.len() + 1);
        [program::prelude(language, &[&self.source]), words, source.quoted(), "\n".into()].concat()
    }
}

/// Makes `extern __shared__ T x[]` an array of a fixed size.
fn size_shared_array(source: &mut Text, mut body: Range<usize>, bytes: usize) {
    let Some(start) = body.find(|&at| source.has_at(at, &["extern", "__shared__"])) else { return };
    let Some(open) = body.find(|&at| source.has_at(at, &["[", "]"])) else { return };
    let element = (start + 2..open - 1).map(|at| source.at(at)).collect::<Vec<_>>().join(" ");
    source.replace(start, 1, "");
    source.replace(open, 1, &format!("[({} + sizeof({element}) - 1) / sizeof({element})", bytes.max(1)));
}

fn launch_size(target: &Target<'_>, grid: &[usize], block: &[usize], shared_bytes: usize) -> Result<LaunchSize> {
    let padded = |name: &str, extents: &[usize]| match extents.len() {
        1..=3 => Ok([0, 1, 2].map(|axis| extents.get(axis).copied().unwrap_or(1))),
        count => Err(Error::Value(format!("the {name} must have one to three axes, not {count}"))),
    };
    let (groups, threads) = (padded("grid", grid)?, padded("block", block)?);
    let (device, _) = target.backend.limits();
    if !(1..=device.most_threads).contains(&threads.into_iter().fold(1, usize::saturating_mul)) {
        let (name, most) = (&device.name, device.most_threads);
        return Err(Error::Value(format!("a block on '{name}' has from 1 to {most} threads, not {block:?}")));
    }
    Ok(LaunchSize { groups, threads, shared_bytes })
}
