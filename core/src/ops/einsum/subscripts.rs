//! The labels that a string of subscripts gives to axes.

use smallvec::SmallVec;

use crate::{Error, Result};

/// Letters count from 0 in ASCII's order, and the axes of an ellipsis follow them.
pub type Label = u8;
pub type Labels = SmallVec<[Label; 16]>;

pub const LABELS: usize = 64;
const LETTERS: Label = 52;

/// The labels as one bit for each.
pub fn set_of(labels: &[Label]) -> u64 {
    labels.iter().fold(0, |set, label| set | 1 << label)
}

/// Those of the labels that are in the set.
pub fn among(labels: &[Label], set: u64) -> Labels {
    labels.iter().copied().filter(|label| set >> label & 1 == 1).collect()
}

/// The labels of a set, in their own order.
pub fn members(mut set: u64) -> impl Iterator<Item = Label> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as Label);
        set &= set.wrapping_sub(1);
        lowest
    })
}

/// The letters of one operand or of the result, and how many of them come before its ellipsis.
struct Written {
    labels: Labels,
    ellipsis: Option<usize>,
}

impl Written {
    fn parse(mut text: &[u8]) -> Result<Written, &'static str> {
        let mut written = Written { labels: Labels::new(), ellipsis: None };
        while let [first, rest @ ..] = text {
            text = rest;
            match first {
                b'A'..=b'Z' => written.labels.push(first - b'A'),
                b'a'..=b'z' => written.labels.push(first - b'a' + LETTERS / 2),
                b' ' => {}
                b'.' if rest.starts_with(b"..") && written.ellipsis.is_none() => {
                    (text, written.ellipsis) = (&rest[2..], Some(written.labels.len()));
                }
                b'.' => return Err("a dot must be part of a term's one ellipsis"),
                _ => return Err("a label must be a letter"),
            }
        }
        Ok(written)
    }

    /// Puts the last `count` labels in the place of the ellipsis, so that operands line up from the right.
    fn expanded(mut self, count: usize) -> Result<Labels, &'static str> {
        if count > LABELS - LETTERS as usize {
            return Err("an ellipsis stands for at most 12 axes");
        } else if count > 0 {
            let place = self.ellipsis.ok_or("a term has fewer labels than axes, and no ellipsis")?;
            self.labels.insert_many(place, (LABELS - count..LABELS).map(|label| label as Label));
        }
        Ok(self.labels)
    }
}

/// The labels of the operands and of the result of an `einsum`.
pub struct Subscripts {
    pub(super) inputs: SmallVec<[Labels; 3]>,
    pub(super) output: Labels,
}

impl Subscripts {
    /// Reads NumPy's notation, such as `"ij,jk->ik"`. `ranks` has the number of axes of each operand.
    pub fn parse(text: &str, ranks: impl Iterator<Item = usize>) -> Result<Subscripts> {
        Subscripts::read(text, ranks).map_err(|problem| Error::Value(format!("in the subscripts {text:?}, {problem}")))
    }

    /// Whether the result is a view of the one operand, as for `"ij->ji"` and `"ii->i"`.
    pub fn give_a_view(&self) -> bool {
        self.inputs.len() == 1 && !self.output.is_empty() && self.summed() == 0
    }

    /// How many different labels there are.
    pub fn count(&self) -> usize {
        self.used().count_ones() as usize
    }

    pub(super) fn summed(&self) -> u64 {
        self.used() & !set_of(&self.output)
    }

    fn used(&self) -> u64 {
        self.inputs.iter().fold(0, |set, own| set | set_of(own))
    }

    fn read(text: &str, mut ranks: impl Iterator<Item = usize>) -> Result<Subscripts, &'static str> {
        let text = text.as_bytes();
        let (given, result) = text.split_at(text.iter().position(|&byte| byte == b'-').unwrap_or(text.len()));
        let (mut inputs, mut seen, mut repeated, mut stacked) = (SmallVec::new(), 0u64, 0u64, 0);
        for operand in given.split(|&byte| byte == b',') {
            let written = Written::parse(operand)?;
            for label in &written.labels {
                repeated |= seen & 1 << label;
                seen |= 1 << label;
            }
            let rank = ranks.next().ok_or("there are more terms than operands")?;
            let spare = rank.checked_sub(written.labels.len()).ok_or("a term has more labels than axes")?;
            stacked = stacked.max(spare);
            inputs.push(written.expanded(spare)?);
        }
        let output = match result {
            [] => Written { labels: members(seen & !repeated).collect(), ellipsis: Some(0) },
            _ => Written::parse(result.strip_prefix(b"->").ok_or("a dash must be part of an arrow")?)?,
        };
        let named = set_of(&output.labels);
        if ranks.next().is_some() {
            return Err("there are fewer terms than operands");
        } else if named & !seen != 0 || named.count_ones() as usize != output.labels.len() {
            return Err("each label of the result must be an operand's, and come once");
        }
        Ok(Subscripts { inputs, output: output.expanded(stacked)? })
    }
}
