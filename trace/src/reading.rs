//! The values that a replay has read, beside those that its file expects.

use std::fmt::{self, Formatter};

use ndfuse_core::Layout;

use crate::check::Place;
use crate::format::Expected;
use crate::text::{type_and_shape, write_number};
use crate::values::{digest, scalar, unify_nans};

/// Values that a program has read. They display with their name and type, and with `{:#}` in full however many.
pub struct Reading {
    pub(crate) name: String,
    pub(crate) place: Place,
    pub(crate) bytes: Vec<u8>,
    pub(crate) expected: Expected,
}

impl Reading {
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The elements in C order.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether they have the bits that the file expects, if it expects any. One NaN is as good as another.
    pub fn is_as_recorded(&self) -> Option<bool> {
        let dtype = self.place.layout.dtype;
        let unified = |bytes: &[u8]| {
            let mut bytes = bytes.to_vec();
            unify_nans(dtype, &mut bytes);
            bytes
        };
        match &self.expected {
            Expected::Unknown => None,
            Expected::Values(bytes) => Some(unified(bytes) == unified(&self.bytes)),
            Expected::Digest(expected) => Some(digest(dtype, self.bytes.clone()) == *expected),
        }
    }

    /// The elements that the file expects, if it lists them.
    pub fn recorded_bytes(&self) -> Option<&[u8]> {
        if let Expected::Values(bytes) = &self.expected { Some(bytes) } else { None }
    }

    /// Those, as text.
    pub fn recorded(&self) -> Option<String> {
        self.recorded_bytes().map(|bytes| list(&self.place.layout, bytes, false))
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let layout = &self.place.layout;
        let values = list(layout, &self.bytes, formatter.alternate());
        write!(formatter, "{} {} = {values}", self.name, type_and_shape(layout))
    }
}

fn list(layout: &Layout, bytes: &[u8], in_full: bool) -> String {
    const MOST_SHOWN: usize = 16;
    const AT_EACH_END: usize = 4;
    let (dtype, count, mut text) = (layout.dtype, layout.size(), String::from("["));
    let hidden = if in_full || count <= MOST_SHOWN { count..count } else { AT_EACH_END..count - AT_EACH_END };
    for at in (0..hidden.start).chain(hidden.end..count) {
        text.push_str(if at == hidden.end {
            ", ..., "
        } else if at > 0 {
            ", "
        } else {
            ""
        });
        write_number(&mut text, dtype, scalar(dtype, &bytes[at * dtype.size()..]).bytes());
    }
    text + "]"
}
