//! Functions that join, repeat, rearrange and contract arrays.

mod diagonal;
mod einsum;
mod join;
mod nested;
mod pad;
mod repeat;
mod round;
mod views;

use ndfuse_core::Index;
use pyo3::prelude::*;

pub(super) use nested::from_nested;

use super::{Registry, product};
use crate::function::Routine;
use crate::numpy::numpy;

const FUNCTIONS_AND_METHODS: &[(&str, Routine)] = &[
    ("diagonal", diagonal::diagonal),
    ("trace", diagonal::trace),
    ("repeat", repeat::repeat),
    ("round", round::round),
];

const FUNCTIONS: &[(&str, Routine)] = &[
    ("concatenate", join::concatenate),
    ("stack", join::stack),
    ("vstack", join::vstack),
    ("hstack", join::hstack),
    ("dstack", join::dstack),
    ("column_stack", join::column_stack),
    ("append", join::append),
    ("pad", pad::pad),
    ("roll", repeat::roll),
    ("tile", repeat::tile),
    ("around", round::round),
    ("diag", diagonal::diag),
    ("fill_diagonal", diagonal::fill_diagonal),
    ("tri", diagonal::tri),
    ("tril", |call| diagonal::triangle(false, call)),
    ("triu", |call| diagonal::triangle(true, call)),
    ("flip", views::flip),
    ("flipud", |call| views::flip_axis(0, call)),
    ("fliplr", |call| views::flip_axis(1, call)),
    ("atleast_3d", views::atleast_3d),
    ("matrix_transpose", views::matrix_transpose),
    ("einsum", einsum::einsum),
    ("inner", product::inner),
    ("vdot", product::vdot),
    ("outer", product::outer),
    ("vecdot", product::vecdot),
];

/// NumPy has these from 2.2 on.
const NEWER_FUNCTIONS: &[(&str, Routine)] = &[("matvec", product::matvec), ("vecmat", product::vecmat)];

pub fn install(registry: &Registry<'_, '_>) -> PyResult<()> {
    let module = registry.module;
    for &(name, routine) in FUNCTIONS.iter().chain(FUNCTIONS_AND_METHODS) {
        registry.function(name, routine)?;
    }
    for &(name, routine) in FUNCTIONS_AND_METHODS {
        registry.method(name, routine)?;
    }
    for &(name, routine) in NEWER_FUNCTIONS {
        if numpy().module.bind(module.py()).hasattr(name)? {
            registry.function(name, routine)?;
        }
    }
    module.add_function(wrap_pyfunction!(views::beside, module)?)?;
    module.add_function(wrap_pyfunction!(views::restride, module)?)
}

fn span(start: usize, length: usize) -> Index {
    Index::Range { start: Some(start as isize), stop: Some((start + length) as isize), step: 1 }
}
