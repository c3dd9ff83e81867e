//! Arrays as an address, extents and strides: their elements, their views, and room for new ones.

use ndfuse_core::DType;
use ndfuse_loops::{Binary, Condition, Ty, Value as Word};
use pyo3::prelude::*;

use super::arithmetic::width_of;
use super::numbers::Number;
use super::values::{INT, Value};
use super::{Attempt, LARGEST_ARRAY, Obstacle, Translator, UNKNOWN_TYPES, expect};
use crate::loops::machine::{Cause, word};
use crate::loops::types::array_word::{DATA, OWNER, SERIAL, SHAPE, UNNAMED, WHOLE};
use crate::loops::types::{ArrayType, Num, Type};
use crate::loops::unboxing::MOST_AXES;
use crate::loops::{Identity, py, routines};
use crate::numpy::descriptor;

pub const TOO_LARGE: Obstacle = Obstacle::Unknown("its arrays are large enough for the queue");
const UNKNOWN_INDEX: Obstacle = Obstacle::Unknown("of the kind of its index");

#[derive(Clone)]
pub struct View {
    pub dtype: DType,
    pub is_writable: bool,
    pub is_numpys: bool,
    owner: Word,
    serial: Word,
    pub data: Word,
    pub shape: Vec<Word>,
    /// In bytes.
    pub strides: Vec<Word>,
}

pub struct Mark {
    free: Word,
    fuel: Word,
    temporaries: usize,
}

impl From<View> for Value {
    fn from(View { dtype, is_writable, is_numpys, owner, serial, data, shape, strides }: View) -> Value {
        let ty = Type::Array(ArrayType { dtype, ndim: shape.len(), is_writable, is_numpys });
        Value::new(ty, [owner, serial, data].into_iter().chain(shape).chain(strides))
    }
}

impl View {
    pub(super) fn ndim(&self) -> usize {
        self.shape.len()
    }

    /// The item of the first axis that starts at this address.
    pub(super) fn row_at(&self, data: Word) -> View {
        View { data, shape: self.shape[1..].to_vec(), strides: self.strides[1..].to_vec(), ..self.clone() }
    }

    pub(super) fn push_axis(&mut self, at: usize, extent: Word, stride: Word) {
        self.shape.insert(at, extent);
        self.strides.insert(at, stride);
    }
}

impl Translator<'_> {
    /// The array, to be read. It is computed if it is a formula.
    pub(super) fn view(&mut self, value: &Value) -> Attempt<View> {
        self.header(value).inspect(|view| self.note_access(view, false))
    }

    fn header(&mut self, value: &Value) -> Attempt<View> {
        let Value { ty: Type::Array(ArrayType { dtype, ndim, is_writable, is_numpys }), words, .. } =
            self.computed(value.clone())?
        else {
            return Err(UNKNOWN_TYPES);
        };
        let (shape, strides) = (words[SHAPE..SHAPE + ndim].to_vec(), words[SHAPE + ndim..].to_vec());
        shape.iter().for_each(|&extent| self.code.assume(extent, 0, i64::MAX / 2));
        Ok(View {
            dtype,
            is_writable,
            is_numpys,
            owner: words[OWNER],
            serial: words[SERIAL],
            data: words[DATA],
            shape,
            strides,
        })
    }

    /// The same elements, as a new object that can be changed into another view.
    pub(super) fn derived(&mut self, value: &Value) -> Attempt<View> {
        Ok(View { serial: self.code.int(UNNAMED), ..self.header(value)? })
    }

    pub(super) fn load_element(&mut self, address: Word, dtype: DType) -> Number {
        let (kind, mut re) = (Num::Numpy(dtype), self.code.load(width_of(dtype), address, 0));
        if dtype == DType::Bool {
            // A view of other bytes may hold more than 0 and 1.
            let flag = self.code.is(re, Condition::NotEqual, 0);
            re = self.code.convert(flag, Ty::Int);
        } else if dtype == DType::F16 {
            re = self.call_c(routines::value_of_half as _, &[re], Ty::F32);
        }
        Number {
            kind,
            re,
            im: if kind.is_complex() { self.code.load(width_of(dtype), address, dtype.size() as i32 / 2) } else { re },
        }
    }

    pub(super) fn store_element(&mut self, address: Word, mut number: Number) {
        if number.dtype() == DType::F16 {
            let value = self.code.convert(number.re, Ty::F64);
            number.re = self.call_c(routines::half_of as _, &[value], Ty::Int);
        }
        self.code.store(width_of(number.dtype()), address, 0, number.re);
        if number.kind.is_complex() {
            self.code.store(width_of(number.dtype()), address, number.dtype().size() as i32 / 2, number.im);
        }
    }

    pub(super) fn advanced(&mut self, address: Word, count: Word, stride: Word) -> Word {
        let distance = self.code.binary(Binary::Multiply, count, stride);
        self.code.binary(Binary::Add, address, distance)
    }

    fn element_or_view(&mut self, view: View) -> Value {
        self.saves(if view.ndim() == 0 { 6 } else { 12 });
        if view.ndim() > 0 {
            return view.into();
        }
        self.note_access(&view, false);
        self.load_element(view.data, view.dtype).into()
    }

    /// The item at a position that is inside the first axis.
    pub(super) fn row(&mut self, array: &Value, position: Word) -> Attempt<Value> {
        let mut view = self.derived(array)?;
        let whole = view.clone();
        view.shape.remove(0);
        view.data = self.advanced(view.data, position, view.strides.remove(0));
        self.note_view(&whole, &[Some(position)], &view);
        Ok(self.element_or_view(view))
    }

    pub(super) fn subscript(&mut self, array: &Value, key: &Value) -> Attempt<Value> {
        if let Some([array, key]) = self.picking(array, key)? {
            return self.gather(&array, &key);
        }
        let view = self.indexed(array, key)?;
        Ok(self.element_or_view(view))
    }

    /// Basic indexing. The view has no axes if the key names an element.
    pub(super) fn indexed(&mut self, array: &Value, key: &Value) -> Attempt<View> {
        let (mut view, items) =
            (self.derived(array)?, if let Type::Tuple(_) = key.ty { key.parts() } else { vec![key.clone()] });
        let is_ellipsis = |item: &Value| matches!(&item.ty, Type::Constant(constant) if constant.0.is(py().Ellipsis()));
        let ellipses = items.iter().filter(|item| is_ellipsis(item)).count();
        let used = items.iter().filter(|item| !item.is_none()).count() - ellipses;
        let (spare, mut axis) = (view.ndim().checked_sub(used).filter(|_| ellipses <= 1).ok_or(UNKNOWN_INDEX)?, 0);
        let (whole, mut positions) = (view.clone(), vec![None; view.ndim()]);
        for item in &items {
            match item.ty {
                Type::Number(Num::None) => {
                    view.push_axis(axis, self.code.int(1), self.code.int(0));
                    axis += 1;
                }
                Type::Slice(_) => {
                    self.slice_axis(&mut view, axis, &item.parts())?;
                    axis += 1;
                }
                Type::Number(_) | Type::Mixed(_) => {
                    let index = self.index(item)?;
                    let position = self.position(index, view.shape.remove(axis))?;
                    positions[whole.ndim() - 1 - (view.ndim() - axis)] = Some(position);
                    view.data = self.advanced(view.data, position, view.strides.remove(axis));
                }
                _ if is_ellipsis(item) => axis += spare,
                _ => return Err(UNKNOWN_INDEX),
            }
        }
        self.note_view(&whole, &positions, &view);
        // With an ellipsis, a view of no axes is an array.
        if view.ndim() > MOST_AXES || view.ndim() == 0 && ellipses > 0 { Err(UNKNOWN_INDEX) } else { Ok(view) }
    }

    pub(super) fn slice_axis(&mut self, view: &mut View, axis: usize, parts: &[Value]) -> Attempt<()> {
        let (extent, stride) = (view.shape[axis], view.strides[axis]);
        let step = if parts[2].is_none() { self.code.int(1) } else { self.index(&parts[2])? };
        let fixed = self.code.constant(step).filter(|step| (1..1 << 31).contains(&step.unsigned_abs()));
        if fixed.is_none() {
            self.require_within(step, 1, 1 << 31)?;
        }
        let falls = fixed.is_some_and(|step| step < 0);
        let (low, high) = (self.code.int(-i64::from(falls)), self.code.with(Binary::Subtract, extent, falls.into()));
        let mut ends = if falls { [high, low] } else { [low, high] };
        for (end, given) in ends.iter_mut().zip(parts).filter(|(_, given)| !given.is_none()) {
            let index = self.index(given)?;
            let place = self.wrapped_index(index, extent);
            let place = self.code.binary(Binary::Max, place, low);
            *end = self.code.binary(Binary::Min, place, high);
        }
        let span = self.code.binary(Binary::Subtract, ends[usize::from(!falls)], ends[usize::from(falls)]);
        view.shape[axis] = match fixed {
            Some(step) => self.count_in(span, step.abs()),
            None => {
                let span = self.code.with(Binary::Max, span, 0);
                let beyond = self.code.binary(Binary::Add, span, step);
                let rounded_up = self.code.with(Binary::Subtract, beyond, 1);
                self.code.binary(Binary::Divide, rounded_up, step)
            }
        };
        view.data = self.advanced(view.data, ends[0], stride);
        let (is_short, stepped) =
            (self.code.is(view.shape[axis], Condition::LessEqual, 1), self.code.binary(Binary::Multiply, stride, step));
        view.strides[axis] = self.code.select(is_short, stride, stepped);
        Ok(())
    }

    pub(super) fn assign_to_subscript(&mut self, array: &Value, key: &Value, value: Value) -> Attempt<()> {
        if let Some([array, key]) = self.picking(array, key)? {
            return self.scatter(&array, &key, value);
        }
        let target = self.indexed(array, key)?;
        expect(target.is_writable)?;
        if target.ndim() > 0 {
            return self.assign(&target, value);
        }
        if matches!(target.dtype, DType::F16 | DType::F32 | DType::C64) {
            self.follow_numpy()?;
        }
        let element = self.cast_value(&value, target.dtype)?;
        self.begin_effect()?;
        self.note_access(&target, true);
        self.store_element(target.data, element);
        self.saves(6);
        Ok(())
    }

    pub(super) fn attribute_of_array(&mut self, array: &Value, name: &str) -> Attempt<Option<Value>> {
        if !matches!(name, "T" | "dtype" | "ndim" | "shape" | "size") {
            return Ok(None);
        }
        let mut view = self.derived(array)?;
        Ok(Some(match name {
            "T" => {
                view.shape.reverse();
                view.strides.reverse();
                view.into()
            }
            "dtype" => {
                // NumPy has two descriptors for each integer of 64 bits.
                expect(!view.is_numpys)?;
                Value::new(Type::Constant(Identity(descriptor(py(), view.dtype).clone())), [])
            }
            "ndim" => Value::int(self.code.int(view.ndim() as i64)),
            "shape" => Value::tuple(&Vec::from_iter(view.shape.into_iter().map(Value::int))),
            _ => Value::int(
                view.shape.into_iter().reduce(|a, b| self.code.binary(Binary::Multiply, a, b)).ok_or(UNKNOWN_TYPES)?,
            ),
        }))
    }

    /// The number of elements, after a guard that machine code should work on that many.
    pub(super) fn small_size(&mut self, shape: &[Word]) -> Attempt<Word> {
        if self.culprit.has_large_array.get() || self.learned.queues {
            return Err(TOO_LARGE);
        }
        shape.iter().try_fold(self.code.int(1), |size, &extent| {
            let size = self.code.binary(Binary::Multiply, size, extent);
            [extent, size]
                .into_iter()
                .try_for_each(|count| self.require_within(count, 0, LARGEST_ARRAY as i64))
                .map(|()| size)
        })
    }

    /// A new array in C order, in the arena. Its header has its number of axes and its extents.
    pub(super) fn allocate(&mut self, dtype: DType, shape: &[Word]) -> Attempt<View> {
        expect(shape.len() <= MOST_AXES)?;
        let (size, header) = (self.small_size(shape)?, 8 * (1 + shape.len() as i64));
        let bytes = self.code.with(Binary::Multiply, size, dtype.size() as i64);
        let bytes = self.code.with(Binary::Add, bytes, header + 7);
        let bytes = self.code.with(Binary::And, bytes, !7);
        let (start, end) = (self.load_word(Ty::Int, word::FREE), self.address_of_word(word::END));
        let free = self.code.binary(Binary::Add, start, bytes);
        let fits = self.code.compare(Condition::BelowEqual, free, end);
        self.guard(fits, true, Cause::ArenaFull)?;
        self.store_words(word::FREE, &[free]);
        let ndim = self.code.int(shape.len() as i64);
        [&[ndim], shape]
            .concat()
            .into_iter()
            .enumerate()
            .for_each(|(at, word)| self.code.store(INT, start, 8 * at as i32, word));
        let fuel = self.code.with(Binary::Multiply, bytes, 4);
        self.burn(fuel);
        let strides = self.dense_strides(dtype, shape);
        let [owner, data] = [1, header].map(|offset| self.code.with(Binary::Add, start, offset));
        let view = View {
            dtype,
            is_writable: true,
            is_numpys: false,
            owner,
            serial: self.code.int(WHOLE),
            data,
            shape: shape.to_vec(),
            strides,
        };
        self.note_temporary(&view);
        Ok(view)
    }

    pub(super) fn mark_arena(&mut self) -> Mark {
        let temporaries = self.proof.as_ref().map_or(0, |proof| proof.temporaries);
        Mark { free: self.load_word(Ty::Int, word::FREE), fuel: self.state.fuel, temporaries }
    }

    /// Frees all that has been allocated since the mark.
    pub(super) fn release_arena(&mut self, Mark { free, fuel, temporaries }: Mark) {
        self.store_words(word::FREE, &[free]);
        self.state.fuel = fuel;
        self.proof.iter_mut().for_each(|proof| proof.temporaries = temporaries);
    }

    pub(super) fn dense_strides(&mut self, dtype: DType, shape: &[Word]) -> Vec<Word> {
        let mut strides = vec![self.code.int(dtype.size() as i64); shape.len()];
        for axis in (1..shape.len()).rev() {
            let extent = self.code.with(Binary::Max, shape[axis], 1);
            strides[axis - 1] = self.code.binary(Binary::Multiply, strides[axis], extent);
        }
        strides
    }

    /// Whether the array is known to be dense in C order.
    pub(super) fn is_dense(&mut self, view: &View) -> bool {
        self.dense_strides(view.dtype, &view.shape) == view.strides
    }

    /// Guards that a result that follows this array's order in memory is in C order.
    pub(super) fn require_c_order(&mut self, view: &View) -> Attempt<()> {
        if self.is_dense(view) {
            return Ok(());
        }
        for (outer, inner) in (0..view.ndim()).flat_map(|inner| (0..inner).map(move |outer| (outer, inner))) {
            let [wide, narrow] = [outer, inner].map(|axis| {
                let negated = self.code.with(Binary::Multiply, view.strides[axis], -1);
                self.code.binary(Binary::Max, view.strides[axis], negated)
            });
            let mut is_fine = self.code.compare(Condition::LessEqual, narrow, wide);
            for extent in [view.shape[outer], view.shape[inner]] {
                let is_single = self.code.is(extent, Condition::Equal, 1);
                is_fine = self.code.binary(Binary::Or, is_fine, is_single);
            }
            self.require(is_fine)?;
        }
        Ok(())
    }
}
