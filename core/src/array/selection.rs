//! The result of indexing by a mask, before it has been compacted.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use ndfuse_types::{DType, Scalar};

use super::{Base, Layout, View};
use crate::bytecode::Action;
use crate::record::Input;
use crate::runtime::Runtime;

/// `values[mask]`, kept at full size so that operations on it can fuse. Its length is not known.
#[derive(Clone, Debug)]
pub struct Selection {
    /// Private, and never written. The mask indexes the leading axes of the values.
    pub(crate) values: View,
    pub(crate) mask: View,
    /// The array that the mask is a copy of.
    pub(crate) key: Stamp,
    /// How that was computed, if it was still pending.
    pub(crate) formula: Option<Arc<Formula>>,
    /// The array that the values are a copy of, until an operation has been applied to them.
    pub(crate) source: Option<Stamp>,
    /// What the operations so far cost for each element, in additions.
    pub(crate) cost: u32,
    /// Roughly the value of every unselected element, if they have one.
    pub(crate) filler: Option<f64>,
    /// Roughly the share of the elements that are selected, if it has been looked at.
    pub(crate) density: Option<f64>,
}

impl Selection {
    pub fn runtime(&self) -> &'static Runtime {
        self.values.runtime()
    }

    pub fn dtype(&self) -> DType {
        self.values.dtype()
    }

    /// What it selects from, at full size.
    pub fn values(&self) -> &View {
        &self.values
    }

    /// Whether its mask was computed by this formula.
    pub(crate) fn has_formula(&self, other: Option<&Formula>) -> bool {
        self.formula.as_deref().zip(other).is_some_and(|(own, other)| own.terms == other.terms)
    }

    /// The number of axes that it has once compacted.
    pub fn ndim(&self) -> usize {
        1 + self.values.ndim() - self.mask.ndim()
    }
}

/// An operand beside selections.
#[derive(Clone, Copy, Debug)]
pub enum Selected<'a> {
    Selection(&'a Selection),
    /// One value for every element.
    Scalar(Input<'static>),
}

impl<'a> Selected<'a> {
    pub(crate) fn selection(&self) -> Option<&'a Selection> {
        if let Selected::Selection(selection) = self { Some(selection) } else { None }
    }

    /// The operand at full size.
    pub(crate) fn input(&self) -> Input<'a> {
        match *self {
            Selected::Selection(selection) => Input::Array(&selection.values),
            Selected::Scalar(scalar) => scalar,
        }
    }
}

/// An array as it was at one moment. It does not keep the array named.
#[derive(Clone, Debug)]
pub(crate) struct Stamp {
    base: Weak<Base>,
    layout: Layout,
    version: u64,
}

impl Stamp {
    /// The base must not be shared, or writes to it would go unseen.
    pub fn of(view: &View) -> Stamp {
        Stamp {
            base: Arc::downgrade(&view.base),
            layout: view.layout.clone(),
            version: view.base.version.load(Relaxed),
        }
    }

    /// The array, if it still exists and has not changed. The runtime's lock must be held, since a flush may discard
    /// the values of a base that it has found unnamed.
    pub fn unchanged(&self) -> Option<View> {
        let base = self.base.upgrade().filter(|base| base.version.load(Relaxed) == self.version)?;
        Some(View { base, layout: self.layout.clone(), writable: false })
    }
}

impl PartialEq for Stamp {
    fn eq(&self, other: &Stamp) -> bool {
        self.base.ptr_eq(&other.base) && self.version == other.version && self.layout.same_elements(&other.layout)
    }
}

/// How an array is computed from others, in prefix order. It keeps none of them named.
#[derive(Debug, Default)]
pub(crate) struct Formula {
    pub terms: Vec<Term>,
    /// The bases of the array and of the temporaries on the way to it.
    pub parts: Vec<Weak<Base>>,
    /// Computing it can give a floating-point warning.
    pub may_warn: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Term {
    /// An elementwise operation, with the layout through which its result is read and the one in which it is written.
    Apply(Action, [Layout; 2]),
    Scalar(Scalar),
    Array(Stamp),
}

impl Formula {
    /// Lets the array go uncomputed if nothing reads it, since another with the same values has taken its place. One that
    /// may warn is still computed.
    pub fn waive(&self) {
        if !self.may_warn {
            self.parts.iter().filter_map(Weak::upgrade).for_each(|base| base.make_optional());
        }
    }
}
