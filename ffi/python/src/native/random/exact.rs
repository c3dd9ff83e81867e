//! Large draws with NumPy's exact numbers. `ndfuse._random._exact` takes a generator's state out and puts it back.

use std::mem::{MaybeUninit, transmute};
use std::sync::OnceLock;

use ndfuse_core::DType;
use ndfuse_streams::routines::{self, reading};
use ndfuse_streams::ziggurat::{EXPONENTIAL, NORMAL, Ziggurat};
use ndfuse_streams::{Mt19937, Pcg64, Stream, Words, integers, legacy, parallel};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::Object;
use crate::boundary::{OrDecline, unless_declined, without_panic};
use crate::caller::record;
use crate::operand::{Source, runtime_of};

/// A dense array that is being filled.
struct Out {
    start: *mut u8,
    count: usize,
    dtype: DType,
}

// SAFETY: it stands for a unique borrow of plain numbers.
unsafe impl Send for Out {}

impl Out {
    fn elements<T: Copy>(&mut self) -> &mut [MaybeUninit<T>] {
        assert_eq!(size_of::<T>(), self.dtype.size());
        // SAFETY: the array is dense, exported for writing, and has elements of this size.
        unsafe { std::slice::from_raw_parts_mut(self.start.cast(), self.count) }
    }
}

/// Runs `fill` on an array's memory, without the GIL.
fn filling(out: &Object<'_>, fill: impl FnOnce(Out) + Send) -> PyResult<()> {
    let py = out.py();
    let exported = || {
        let out = Source::target(out, runtime_of([out])?)?;
        out.layout().is_c_contiguous().then_some(()).or_decline()?;
        record(py, out.runtime(), |recorder| Ok(recorder.export(&out, true)?))
    };
    without_panic(|| {
        let export = unless_declined(exported(), || Err(PyValueError::new_err("a draw needs a dense array").into()))?;
        let out = Out { start: export.origin(), count: export.view().size(), dtype: export.view().dtype() };
        py.detach(|| fill(out));
        Ok(())
    })
}

/// For integers, the parameters are the least and the number of those above it.
macro_rules! with_integers {
    ($draw:path, $state:expr, $out:expr, $least:expr, $last:expr) => {
        match $out.dtype.size() {
            4 => $draw($state, $out.elements(), $last as u32, |above| ($least as i64 as u32).wrapping_add(above)),
            _ => $draw($state, $out.elements(), $last as u32, |above| $least as i64 + i64::from(above)),
        }
    };
}

/// Draws as a `RandomState` on MT19937 does. The state is the key's bytes, how much of it is used, and the spare normal.
#[pyfunction]
fn draw_as_random_state(
    name: &str,
    parameters: (f64, f64),
    out: &Object<'_>,
    threads: usize,
    state: (&[u8], usize, Option<f64>),
) -> PyResult<(Vec<u8>, usize, Option<f64>)> {
    let ((a, b), (key, used, mut spare)) = (parameters, state);
    let words: Vec<u32> = key.as_chunks().0.iter().map(|&bytes| u32::from_ne_bytes(bytes)).collect();
    let key = words.try_into().map_err(|_| PyValueError::new_err("this is no key of MT19937"))?;
    let mut stream = Mt19937 { key, used };
    filling(out, |mut out| {
        let (stream, spare) = (&mut stream, &mut spare);
        match name {
            "integers" => with_integers!(integers::masked, stream, out, a, b),
            "uniform" => parallel::map(stream, out.elements(), threads, |word| a + (b - a) * Mt19937::unit(word)),
            "exponential" => {
                parallel::map(stream, out.elements(), threads, |word| a * -(1.0 - Mt19937::unit(word)).ln())
            }
            "standard_normal" => legacy::normal((stream, spare), out.elements(), threads, |x| x),
            "normal" => legacy::normal((stream, spare), out.elements(), threads, |x| a + b * x),
            "lognormal" => legacy::normal((stream, spare), out.elements(), threads, |x| (a + b * x).exp()),
            _ => unreachable!("{name} is not drawn here"),
        }
    })?;
    Ok((stream.key.iter().flat_map(|word| word.to_ne_bytes()).collect(), stream.used, spare))
}

/// Draws as a `Generator` on PCG64 does. `routine` is the address of NumPy's sampler, where one is needed.
#[pyfunction]
fn draw_as_generator(
    name: &str,
    routine: usize,
    parameters: (f64, f64),
    out: &Object<'_>,
    threads: usize,
    state: (u128, u128, (u32, bool)),
) -> PyResult<(u128, (u32, bool))> {
    static ZIGGURATS: [OnceLock<Ziggurat>; 2] = [const { OnceLock::new() }; 2];
    let ((a, b), (state, increment, mut upper)) = (parameters, state);
    let mut stream = Pcg64 { state, increment };
    filling(out, |mut out| {
        let stream = &mut stream;
        macro_rules! sample {
            (|$words:ident| $element:expr) => {
                parallel::sample(stream, out.elements(), threads, || |$words: &mut Words<Pcg64>| $element)
            };
        }
        // SAFETY: the caller has found the routine for this name, which has the type that NumPy's header gives it.
        unsafe {
            let learnt = |at: usize, fields| {
                ZIGGURATS[at].get_or_init(|| Ziggurat::learn(transmute::<usize, routines::Standard>(routine), fields))
            };
            match name {
                "integers" => with_integers!(integers::scaled, (stream, &mut upper), out, a, b),
                "uniform" => parallel::map(stream, out.elements(), threads, |word| a + (b - a) * Pcg64::unit(word)),
                "standard_normal" | "normal" | "lognormal" => match (name, learnt(0, NORMAL)) {
                    ("normal", normal) => sample!(|words| a + b * normal.sample(NORMAL, words)),
                    ("lognormal", normal) => sample!(|words| (a + b * normal.sample(NORMAL, words)).exp()),
                    (_, normal) => sample!(|words| normal.sample(NORMAL, words)),
                },
                "exponential" => {
                    let exponential = learnt(1, EXPONENTIAL);
                    sample!(|words| a * exponential.sample(EXPONENTIAL, words))
                }
                "gamma" | "beta" => {
                    let routine = transmute::<usize, routines::OfTwo>(routine);
                    sample!(|words| reading(words, |generator| routine(generator, a, b)))
                }
                "poisson" => {
                    let routine = transmute::<usize, routines::Poisson>(routine);
                    sample!(|words| reading(words, |generator| routine(generator, a)))
                }
                "binomial" => parallel::sample(stream, out.elements(), threads, || {
                    let (routine, mut room) = (transmute::<usize, routines::Binomial>(routine), [0; 64]);
                    move |words: &mut Words<Pcg64>| {
                        reading(words, |generator| routine(generator, b, a as i64, &mut room))
                    }
                }),
                _ => unreachable!("{name} is not drawn here"),
            }
        }
    })?;
    Ok((stream.state, upper))
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(draw_as_random_state, module)?)?;
    module.add_function(wrap_pyfunction!(draw_as_generator, module)?)
}
