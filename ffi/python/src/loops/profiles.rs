//! The types that the interpreter has seen.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Owned;
use super::types::{MOST_WORDS, Type};
use super::unboxing::{self, Words};

/// A profile whose type has changed this often gives up on it.
const MOST_CHANGES: u8 = 4;

/// A type, with the value of each word that is a constant.
#[derive(Clone, PartialEq)]
pub struct Seen {
    pub ty: Type,
    pub fixed: Vec<Option<i64>>,
}

impl Seen {
    pub fn any(ty: Type) -> Seen {
        Seen { fixed: vec![None; ty.size()], ty }
    }

    pub fn of(object: &Owned) -> Seen {
        let (ty, mut words, mut fixed) = (unboxing::type_of(object), Words::new(), Vec::new());
        if ty.size() > MOST_WORDS || unboxing::unbox(&ty, object, false, &mut words).is_err() {
            return Seen::any(Type::Object);
        }
        ty.fixed_words(&words, &mut fixed);
        Seen { ty, fixed }
    }

    /// Appends the object's words, if it is as was seen. With `pins`, arrays are computed so that their words are true.
    #[inline]
    pub fn unbox(&self, object: &Owned, pins: bool, words: &mut Words) -> crate::boundary::Native<()> {
        unboxing::unbox(&self.ty, object, pins, words)?;
        let is_same =
            self.fixed.iter().zip(&*words).all(|(fixed, &word)| fixed.is_none_or(|fixed| fixed == word as i64));
        crate::boundary::require(is_same)
    }

    pub fn join(&self, other: &Seen) -> Option<Seen> {
        if self.ty != other.ty {
            return self.ty.join(&other.ty).map(Seen::any);
        }
        let fixed = self.fixed.iter().zip(&other.fixed).map(|(&a, &b)| a.filter(|_| a == b)).collect();
        Some(Seen { ty: self.ty.clone(), fixed })
    }
}

/// What has been seen at one place: the join of it all, or else the latest.
#[derive(Default)]
pub struct Profile {
    seen: RefCell<Option<Seen>>,
    changes: Cell<u8>,
}

impl Profile {
    pub fn of(seen: Seen) -> Rc<Profile> {
        Rc::new(Profile { seen: RefCell::new(Some(seen)), changes: Cell::new(0) })
    }

    pub fn seen(&self) -> Option<Seen> {
        self.seen.borrow().clone()
    }

    pub fn observe(&self, object: &Owned) {
        let is_known = |seen: &Seen| seen.ty != Type::Object && seen.unbox(object, false, &mut Words::new()).is_ok();
        if self.changes.get() < MOST_CHANGES && !self.seen().as_ref().is_some_and(is_known) {
            self.note(Seen::of(object));
        }
    }

    pub fn replace(&self, seen: Seen) {
        drop(self.seen.replace(Some(seen)));
    }

    fn note(&self, new: Seen) {
        let joined = self.seen().map_or(Some(new.clone()), |old| old.join(&new));
        self.changes.update(|changes| changes.saturating_add(joined.is_none().into()));
        let seen = if self.changes.get() < MOST_CHANGES { joined.unwrap_or(new) } else { Seen::any(Type::Object) };
        self.replace(seen);
    }
}
