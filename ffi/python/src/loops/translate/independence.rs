//! Proves that the turns of the outermost loop are independent.
//!
//! In `for i in range(n): for j in range(m): out[i, j] = f(a[j], out[i, j - 1])`, turn `i` writes only the *slab*
//! `out[i]`, reads nothing else of `out`, and hands no variable to the next turn. That `a` lies apart from `out` is
//! left for [`crate::loops::parallel`] to check.

use ndfuse_loops::Value as Word;
use rustc_hash::FxHashMap;

use super::Translator;
use super::values::Value;
use super::views::View;
use crate::loops::parallel::Touched;
use crate::loops::types::Type;

/// Some of the elements of an array that the loop starts with.
#[derive(Clone, Copy, PartialEq)]
struct Region {
    /// A position in [`Proof::arrays`]. `None` for a temporary.
    array: Option<usize>,
    /// They all lie at the counter along this axis.
    axis: Option<usize>,
}

/// It is dropped as soon as the loop does anything that it cannot vouch for.
pub struct Proof {
    counter: Word,
    /// Each with its variable.
    arrays: Vec<(usize, Value)>,
    /// By the address of a view.
    regions: FxHashMap<Word, Region>,
    /// Each says whether it writes.
    accesses: Vec<(Region, bool)>,
    /// How many temporaries stay in the arena.
    pub temporaries: usize,
    /// How many ways out the loop has.
    pub endings: usize,
}

impl Proof {
    /// The arrays that the loop touches, if its turns are independent.
    pub fn conclude(self) -> Option<Vec<Touched>> {
        let mut touched = Vec::new();
        for (at, (variable, value)) in self.arrays.iter().enumerate() {
            let own = || self.accesses.iter().filter(|(region, _)| region.array == Some(at));
            let (Type::Array(array), Some((first, _))) = (&value.ty, own().next()) else { continue };
            let is_written = own().any(|&(_, writes)| writes);
            if is_written && own().any(|(region, _)| region.axis.is_none() || region != first) {
                return None;
            }
            touched.push(Touched {
                variable: *variable,
                array: *array,
                written_along: first.axis.filter(|_| is_written),
            });
        }
        (self.temporaries == 0 && self.endings == 1 && touched.iter().any(|one| one.written_along.is_some()))
            .then_some(touched)
    }
}

impl Translator<'_> {
    /// Begins the proof, at the head of a loop that carries nothing from turn to turn but its iterator.
    pub(super) fn begin_proof(&mut self) {
        let [Value { ty: Type::Counter, words, .. }] = &self.state.stack[..] else { return };
        let values =
            self.state.variables.iter().enumerate().filter_map(|(at, variable)| Some((at, variable.value()?.clone())));
        let arrays = Vec::from_iter(values.filter(|(_, value)| matches!(value.ty, Type::Array(_))));
        let whole = |(at, (_, value)): (usize, &(usize, Value))| {
            (value.words[crate::loops::types::array_word::DATA], Region { array: Some(at), axis: None })
        };
        let regions = arrays.iter().enumerate().map(whole).collect();
        self.proof =
            Some(Proof { counter: words[0], arrays, regions, accesses: Vec::new(), temporaries: 0, endings: 0 });
    }

    /// Notes a view that has been made of another, by these positions along the first axes of that.
    pub(super) fn note_view(&mut self, of: &View, positions: &[Option<Word>], view: &View) {
        let Some(proof) = &mut self.proof else { return };
        let Some(&outer) = proof.regions.get(&of.data) else {
            // Another view may have this address by another way.
            proof.regions.remove(&view.data);
            return;
        };
        let geometry = [&of.shape[..], &of.strides].concat();
        let is_whole = outer.array.is_some_and(|at| {
            let words = &proof.arrays[at].1.words[crate::loops::types::array_word::DATA..];
            words[0] == of.data && words[1..] == geometry
        });
        let axis = positions.iter().position(|&position| position == Some(proof.counter)).filter(|_| is_whole);
        let region = Region { axis: axis.or(outer.axis), ..outer };
        let known = proof.regions.entry(view.data).or_insert(region);
        known.axis = known.axis.filter(|_| *known == region);
    }

    pub(super) fn note_temporary(&mut self, view: &View) {
        if let Some(proof) = &mut self.proof {
            proof.temporaries += 1;
            proof.regions.insert(view.data, Region { array: None, axis: None });
        }
    }

    pub(super) fn note_access(&mut self, view: &View, writes: bool) {
        self.proof = self.proof.take().and_then(|mut proof| {
            proof.accesses.push((*proof.regions.get(&view.data)?, writes));
            Some(proof)
        });
    }
}
