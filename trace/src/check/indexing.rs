//! The rules of `take.rows`, `put.rows`, `add.at.rows` and `nonzero`.

use ndfuse_core::bytecode::{Indexing, Instruction, Roles};
use ndfuse_core::{DType, Layout};

use super::Place;
use super::instruction::Rules;

pub(super) fn rules(indexing: Indexing, instruction: &Instruction<Place>, fresh: bool) -> Rules {
    let out = &instruction.out.layout;
    let is_mask = |key: &Layout| key.dtype == DType::Bool && key.ndim() > 0 && key.is_c_contiguous();
    if indexing == Indexing::Nonzero {
        let mask = &instruction.reads().next().expect("it has one input, which is no number").layout;
        return vec![
            (fresh && *out == Layout::dense(DType::I64, &out.shape), "its output must be new, int64 in C order"),
            (mask.dtype == DType::Bool && mask.is_c_contiguous(), "the mask must be bool, in C order"),
            (out.ndim() == 1 || out.shape.get(1..) == Some(&[mask.ndim()]), "it gives [count] or [count, axes]"),
        ];
    }
    let has_room = |roles: &Roles<'_, Place>| {
        (usize::from(roles.second_key.is_some())..=roles.table.layout.ndim()).contains(&roles.leading)
    };
    let Some(roles) = instruction.roles(|place| &place.layout).filter(has_room) else {
        return vec![(false, "the keys pick along more axes than the table has, or fewer than none")];
    };
    let (table, key) = (&roles.table.layout, &roles.first_key.layout);
    let (leading, row) = table.shape.split_at(roles.leading);
    let is_listed = |other: &Layout| other.dtype.is_integer() && other.dtype != DType::U64 && other.shape == key.shape;
    let keys_fit = match is_mask(key) {
        true => roles.second_key.is_none() && key.shape[..] == *leading && indexing != Indexing::Put { add: true },
        false => roles.keys().all(|(key, _)| is_listed(&key.layout)),
    };
    let rows_fit = roles.packed.is_none_or(|Place { layout: packed, .. }| {
        let block = if is_mask(key) { packed.shape.get(..1) } else { Some(&key.shape[..]) };
        packed.dtype == table.dtype && block.is_some_and(|block| packed.shape[..] == [block, row].concat())
    });
    vec![
        (fresh == (indexing == Indexing::Take), "only a take makes a new array, and it must"),
        (keys_fit, "the keys must be integers of one shape, not uint64, or a mask of the leading axes in C order"),
        (rows_fit, "the rows must have the table's type, and the keys' shape followed by a row's"),
        (
            fresh || instruction.reads().all(|input| input.array != instruction.out.array),
            "it cannot read what it writes",
        ),
    ]
}

/// Roughly the additions that a checked instruction costs.
pub(super) fn work(instruction: &Instruction<Place>) -> u128 {
    instruction.arrays().map(|place| place.layout.size() as u128).sum()
}
