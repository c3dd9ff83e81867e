//! Windows and gathers as C expressions.

use ndfuse_core::kernel::Value;

use super::Writer;
use crate::variant::Word;

fn word(number: usize) -> String {
    format!("w.{}", Word::Address(number))
}

impl Writer<'_> {
    /// Whether the present indices lie in a window. As unsigned, an index before its start is past its end.
    pub(super) fn is_inside(&self, window: usize) -> String {
        let variant = self.variant;
        let test = |&(index, start): &(usize, usize)| {
            let (index, unsigned) = (variant.offset(variant.position() + 1 + index), 8 * variant.index_bytes());
            format!("(u{unsigned})({index} - {}) < (u{unsigned}){}", word(start), word(start + 1))
        };
        let tests: Vec<String> = variant.addressing.windows[window].iter().map(test).collect();
        if tests.is_empty() { "1".into() } else { tests.join(" && ") }
    }

    /// An array's element at a position in C order. A position that foreign code has spoilt gives the first element.
    pub(super) fn gathered(&self, array: usize, position: Value) -> String {
        let sources = &self.variant.addressing.sources;
        let &[_, ndim, size] = sources.iter().find(|source| source[0] == array).expect("the array is a source");
        let mut rest = format!("(idx)v{position}");
        let term = |axis: usize| {
            let [extent, stride] = [1, 2].map(|field| word(size + 2 * axis + field));
            let index = if axis == 0 { rest.clone() } else { format!("{rest} % {extent}") };
            rest += &format!(" / {extent}");
            format!(" + {index} * {stride}")
        };
        let terms: String = (0..ndim).rev().map(term).collect();
        format!("a{array}[w.{} + ((u64)v{position} < (u64){} ? 0{terms} : 0)]", Word::Offset(array), word(size))
    }
}
