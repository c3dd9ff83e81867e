//! Handles: tokens that look like pointers to C, and that are only ever compared with a table.
//!
//! From its highest bits down, a token has the kind, a mark of this copy of the library, its slot's generation and the
//! slot. No address has such high bits. A slot that has run out of generations is not used again.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ndfuse_core::{Loan, Runtime, View};

use crate::failure::{Failure, Result, Status};

const _: () = assert!(usize::BITS == 64, "the C interface needs 64-bit pointers");

const SLOT_BITS: u32 = 26;
const MARK_SHIFT: u32 = 50;
const KIND_SHIFT: u32 = 60;
const GENERATION: usize = 1 << SLOT_BITS;
const FIRST_KIND: usize = 0b1001;
const KINDS: [&str; 3] = ["a runtime", "an array", "a loan"];

/// What a handle can stand for.
pub trait Object: Sized + 'static {
    /// Its place in [`KINDS`].
    const KIND: usize;

    fn table() -> MutexGuard<'static, Table<Self>>;
}

macro_rules! objects {
    ($($kind:literal $object:ty),*) => {$(
        impl Object for $object {
            const KIND: usize = $kind;

            #[inline]
            fn table() -> MutexGuard<'static, Table<Self>> {
                static TABLE: Mutex<Table<$object>> = Mutex::new(Table { slots: Vec::new(), vacant: Vec::new() });
                TABLE.lock().unwrap_or_else(PoisonError::into_inner)
            }
        }
    )*};
}

objects!(0 &'static Runtime, 1 Arc<View>, 2 Loan);

pub type RuntimeHandle = Handle<&'static Runtime>;
/// A view is 112 bytes, and copying it in and out of the table costs more than an allocation of its own.
pub type ArrayHandle = Handle<Arc<View>>;

#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<T>);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T: Object> Handle<T> {
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    /// A copy of the object, which stays good if another thread ends the handle.
    #[inline(always)]
    pub fn get(self) -> Result<T>
    where
        T: Clone,
    {
        T::table().get(self).cloned()
    }

    /// Ends the handle. The object is dropped outside the table's lock.
    #[inline(always)]
    pub fn end(self) -> Result<T> {
        T::table().remove(self)
    }

    fn slot(self) -> usize {
        self.0 % GENERATION
    }

    /// The bits above the generation, which all good handles of this kind have.
    fn prefix() -> usize {
        static SOMEWHERE: u8 = 0;
        let mark = (&raw const SOMEWHERE).addr().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - KIND_SHIFT + MARK_SHIFT);
        (FIRST_KIND + T::KIND) << (KIND_SHIFT - MARK_SHIFT) | mark
    }

    #[cold]
    fn refusal(self) -> Failure {
        let (wanted, found) = (KINDS[T::KIND], KINDS.get((self.0 >> KIND_SHIFT).wrapping_sub(FIRST_KIND)));
        let found = match found {
            _ if self.is_null() => "NULL".into(),
            _ if self.0 >> MARK_SHIFT == Self::prefix() => "one that has been freed".into(),
            Some(&other) if other != wanted => other.into(),
            _ => format!("{:#x}, which is no handle of this library", self.0),
        };
        Failure::new(Status::Handle, format!("expected {wanted}, but got {found}"))
    }
}

pub struct Table<T> {
    slots: Vec<Slot<T>>,
    vacant: Vec<u32>,
}

struct Slot<T> {
    /// That of the object, or of the next one.
    token: usize,
    object: Option<T>,
}

impl<T: Object> Table<T> {
    #[inline(always)]
    pub fn insert(&mut self, object: T) -> Result<Handle<T>> {
        let at = match self.vacant.pop() {
            Some(at) => at as usize,
            None => self.grow()?,
        };
        let slot = &mut self.slots[at];
        slot.object = Some(object);
        Ok(Handle(slot.token, PhantomData))
    }

    #[inline(always)]
    pub fn get(&self, handle: Handle<T>) -> Result<&T> {
        let slot = self.slots.get(handle.slot()).filter(|slot| slot.token == handle.0);
        slot.and_then(|slot| slot.object.as_ref()).ok_or_else(|| handle.refusal())
    }

    #[inline(always)]
    pub fn remove(&mut self, handle: Handle<T>) -> Result<T> {
        let slot = self.slots.get_mut(handle.slot()).filter(|slot| slot.token == handle.0);
        let object = slot.and_then(|slot| slot.object.take()).ok_or_else(|| handle.refusal())?;
        let next = handle.0 + GENERATION;
        if next >> MARK_SHIFT == handle.0 >> MARK_SHIFT {
            self.slots[handle.slot()].token = next;
            self.vacant.push(handle.slot() as u32);
        }
        Ok(object)
    }

    pub fn objects(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().filter_map(|slot| slot.object.as_ref())
    }

    #[cold]
    fn grow(&mut self) -> Result<usize> {
        let at = self.slots.len();
        if at == GENERATION || self.slots.try_reserve(1).is_err() || self.vacant.try_reserve(at + 1).is_err() {
            return Err(Failure::new(Status::Memory, format!("there is no room for more than {at} handles")));
        }
        self.slots.push(Slot { token: Handle::<T>::prefix() << MARK_SHIFT | at, object: None });
        Ok(at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_that_runs_out_of_generations_is_retired() {
        let runtime = ndfuse::runtime::open("cpu").unwrap();
        let mut table = Table { slots: Vec::new(), vacant: Vec::new() };
        let first = table.insert(runtime).unwrap();
        table.remove(first).unwrap();
        table.slots[0].token |= (1 << MARK_SHIFT) - GENERATION;
        let last = table.insert(runtime).unwrap();
        table.remove(last).unwrap();
        let next = table.insert(runtime).unwrap();
        assert_eq!([first, last, next].map(Handle::slot), [0, 0, 1]);
        assert_eq!([first, last, next].map(|handle| table.get(handle).is_ok()), [false, false, true]);
    }
}
