//! Index arrays, masks and the functions built on them.

mod count;
mod histogram;
mod masked;
mod subscripts;
mod take;

use pyo3::prelude::*;

pub(super) use count::nonzero;
pub(super) use subscripts::update_at;
pub use subscripts::{get_picked, set_picked};

use super::Registry;
use crate::function::Routine;

const FUNCTIONS: &[(&str, Routine)] = &[
    ("take", take::take),
    ("put", take::put_function),
    ("compress", take::compress_function),
    ("extract", take::extract),
    ("nonzero", count::nonzero),
    ("flatnonzero", count::flatnonzero),
    ("argwhere", count::argwhere),
    ("count_nonzero", count::count_nonzero),
    ("bincount", count::bincount),
    ("histogram", histogram::histogram),
    ("copyto", masked::copyto),
    ("putmask", masked::putmask),
    ("place", masked::place),
];

const METHODS: &[(&str, Routine)] = &[
    ("take", take::take),
    ("put", take::put_method),
    ("compress", take::compress_method),
    ("nonzero", count::nonzero),
];

pub fn install(registry: &Registry<'_, '_>) -> PyResult<()> {
    FUNCTIONS.iter().try_for_each(|&(name, routine)| registry.function(name, routine))?;
    METHODS.iter().try_for_each(|&(name, routine)| registry.method(name, routine))
}
