//! The cases, one file for each family.
//!
//! Some devices take long to build a kernel, so a case records many results over the same inputs, which fuse, and
//! runs the same kernel again on other data and sizes.

mod casts;
mod indexed;
mod matmul;
mod methods;
mod operations;
mod overlap;
mod picks;
mod random;
mod range;
mod reductions;
mod rows;
mod scans;
mod sizes;
mod views;

use ndfuse_core::{Index, Result};

use crate::trial::Trial;

type Body = dyn Fn(&mut Trial) -> Result<()>;

pub struct Case {
    pub name: String,
    /// It belongs to the slice for slow simulators.
    pub quick: bool,
    pub body: Box<Body>,
}

impl Case {
    fn new(name: impl Into<String>, body: impl Fn(&mut Trial) -> Result<()> + 'static) -> Case {
        Case { name: name.into(), quick: false, body: Box::new(body) }
    }

    fn quick_if(self, quick: bool) -> Case {
        Case { quick, ..self }
    }
}

pub fn all() -> Vec<Case> {
    let families = [
        operations::cases,
        casts::cases,
        views::cases,
        sizes::cases,
        overlap::cases,
        reductions::cases,
        scans::cases,
        rows::cases,
        range::cases,
        matmul::cases,
        indexed::cases,
        picks::cases,
        methods::cases,
        random::cases,
    ];
    families.into_iter().flat_map(|cases| cases()).collect()
}

const REVERSED: Index = Index::Range { start: None, stop: None, step: -1 };

/// An axis without this many elements at its start and at its end.
fn trimmed(start: isize, end: isize) -> Index {
    Index::Range { start: Some(start), stop: (end > 0).then_some(-end), step: 1 }
}
