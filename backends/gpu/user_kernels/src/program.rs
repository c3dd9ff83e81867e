//! What the three kinds of kernel share: the device, the start of a program, its parameters and its launch.
//!
//! Argument `k` is the memory `_mk` or the scalar `_w._sk`, and every other number is in `_w._v`.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use ndfuse_codegen::Gpu;
use ndfuse_codegen::custom::{CustomBackend, Language, LaunchSize};
use ndfuse_core::backend::Arg;
use ndfuse_core::{Caller, DType, Error, Recorder, Result, Runtime, View};

use crate::arguments::Value;
use crate::text::{Text, compile_error};

/// A whole source, with the name of its kernel and the user's texts in it.
pub(crate) struct Program<'a> {
    pub name: &'a str,
    pub source: Arc<str>,
    pub texts: &'a [&'a Text],
}

/// A device that compiles C, as one caller uses it.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub(crate) on: Recorder<'a>,
    pub(crate) backend: &'static dyn CustomBackend,
}

impl<'a> Target<'a> {
    pub fn new(runtime: &'static Runtime, on: Recorder<'a>) -> Result<Target<'a>> {
        let backends: [Option<&dyn CustomBackend>; _] = [
            #[cfg(feature = "opencl")]
            runtime.backend_as::<Gpu<ndfuse_opencl::OpenCl>>().map(|gpu| gpu as _),
            #[cfg(feature = "cuda")]
            runtime.backend_as::<Gpu<ndfuse_cuda::Cuda>>().map(|gpu| gpu as _),
        ];
        backends.into_iter().flatten().next().map(|backend| Target { on, backend }).ok_or_else(|| {
            Error::Device(format!(
                "device '{}' has no C compiler: kernels from C source need arrays on an OpenCL or CUDA device. \
                 Python's `ndfuse.elementwise` makes a kernel that runs on every device",
                runtime.device()
            ))
        })
    }

    /// The device of the first array.
    pub fn of(values: &[Value], caller: &'a dyn Caller) -> Result<Target<'a>> {
        let first = values.iter().find_map(Value::view);
        let runtime = first.ok_or_else(|| Error::Type("at least one argument must be an array".into()))?.runtime();
        Target::new(runtime, runtime.recorder(caller))
    }

    pub(crate) fn threads(&self) -> usize {
        self.backend.limits().1.threads()
    }

    /// Queues a program on arrays, of which it writes those marked.
    ///
    /// # Safety
    /// They and the words are its parameters, and with them it stays inside the arrays.
    pub(crate) unsafe fn launch(
        &self,
        program: &Program<'_>,
        size: LaunchSize,
        arrays: &[(&View, bool)],
        words: &[u8],
    ) -> Result<()> {
        let (needed, most) = (8 * arrays.len() + words.len(), self.backend.limits().0.most_parameter_bytes);
        if needed > most {
            let cause = format!("they take {needed} bytes to describe, and '{}' allows {most}", self.backend.name());
            return Err(Error::Value(format!("the kernel has too many arguments or axes: {cause}")));
        }
        let those = |written: bool| -> Vec<&View> {
            arrays.iter().filter(|array| array.1 == written).map(|array| array.0).collect()
        };
        let (reads, backend) = (those(false), self.backend);
        self.on.on_buffers(program.name, &reads, &those(true), |buffers| {
            let was_compiled = backend.prepare(&program.source).map_err(|error| match error {
                // Only a compiler's log has several lines.
                Error::Device(log) if log.contains('\n') => {
                    compile_error(program.name, backend.name(), &log, program.texts)
                }
                other => other,
            })?;
            let mut next = [0, reads.len()];
            let in_order = arrays.iter().map(|&(_, written)| {
                next[usize::from(written)] += 1;
                buffers[next[usize::from(written)] - 1]
            });
            // SAFETY: the caller's promises are passed on.
            unsafe { backend.launch_program(&program.source, size, &in_order.collect::<Vec<Arg<'_>>>(), words) }?;
            Ok(was_compiled.into())
        })
    }
}

/// A kernel's programs, each by what it is written from.
pub(crate) struct Programs<K>(Mutex<HashMap<K, Arc<str>>>);

impl<K> Default for Programs<K> {
    fn default() -> Self {
        Programs(Mutex::default())
    }
}

impl<K: Hash + Eq> Programs<K> {
    pub fn get(&self, key: K, write: impl FnOnce(&K) -> String) -> Arc<str> {
        let mut programs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        programs.entry(key).or_insert_with_key(|key| write(key).into()).clone()
    }
}

/// What comes before everything else in a program that has these texts.
pub(crate) fn prelude(language: Language, texts: &[&Text]) -> String {
    let common = include_str!("c/common.h");
    if language == Language::Cuda {
        return [common, include_str!("c/cuda.h")].concat();
    }
    let needed: BTreeSet<String> = texts.iter().flat_map(|text| text.opencl_definitions()).collect();
    [common, include_str!("c/opencl.h")].into_iter().chain(needed.iter().map(String::as_str)).collect()
}

/// The C type of an element in memory.
pub(crate) fn stored_type(dtype: DType) -> String {
    match dtype {
        DType::Bool => "uint8_t".into(),
        DType::F16 => "uint16_t".into(),
        DType::F32 => "float".into(),
        DType::F64 => "double".into(),
        _ => format!("{dtype}{}", if dtype.is_integer() { "_t" } else { "" }),
    }
}

/// The C type in which the user's code sees an element.
pub(crate) fn value_type(dtype: DType) -> String {
    match dtype {
        DType::Bool => "bool".into(),
        DType::F16 => "float".into(),
        _ => stored_type(dtype),
    }
}

/// The value of what is stored at `place`.
pub(crate) fn load(dtype: DType, place: &str) -> String {
    match dtype {
        DType::Bool => format!("{place} != 0"),
        DType::F16 => format!("widen_f16({place})"),
        _ => place.into(),
    }
}

/// Declares the struct of these scalars, each with its argument's position, and of `count` numbers.
pub(crate) fn words_type(scalars: impl Iterator<Item = (usize, DType)>, count: usize) -> String {
    let field = |(at, dtype): (usize, DType)| format!("union {{ {} _x; _i64 _room; }} _s{at}; ", stored_type(dtype));
    format!("typedef struct {{ {}_i64 _v[{count}]; }} _Words;\n", scalars.map(field).collect::<String>())
}

/// The value of the scalar argument at this position.
pub(crate) fn scalar(at: usize, dtype: DType) -> String {
    load(dtype, &format!("_w._s{at}._x"))
}

/// The bytes of that struct.
pub(crate) fn words(values: &[Value], numbers: impl Iterator<Item = isize>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for value in values {
        if let Value::Scalar(scalar) = value {
            bytes.extend(scalar.bytes());
            bytes.resize(bytes.len().next_multiple_of(8), 0);
        }
    }
    bytes.extend(numbers.flat_map(|number| (number as i64).to_le_bytes()));
    bytes
}
