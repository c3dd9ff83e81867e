//! The labels that a string of subscripts gives to axes.

use smallvec::SmallVec;

use crate::boundary::{Native, OrDecline, require};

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
    fn parse(mut text: &[u8]) -> Native<Written> {
        let mut written = Written { labels: Labels::new(), ellipsis: None };
        while let [first, rest @ ..] = text {
            text = rest;
            match first {
                b'A'..=b'Z' => written.labels.push(first - b'A'),
                b'a'..=b'z' => written.labels.push(first - b'a' + LETTERS / 2),
                b' ' => {}
                _ => {
                    text = rest.strip_prefix(b"..").or_decline()?;
                    require(*first == b'.' && written.ellipsis.replace(written.labels.len()).is_none())?;
                }
            }
        }
        Ok(written)
    }

    /// Puts the last `count` labels in the place of the ellipsis, so that operands line up from the right.
    fn expanded(mut self, count: usize) -> Native<Labels> {
        if count > 0 {
            require(count <= LABELS - LETTERS as usize)?;
            self.labels.insert_many(self.ellipsis.or_decline()?, (LABELS - count..LABELS).map(|label| label as Label));
        }
        Ok(self.labels)
    }
}

pub struct Subscripts {
    pub inputs: SmallVec<[Labels; 3]>,
    pub output: Labels,
}

impl Subscripts {
    /// `ranks` has the number of axes of each operand.
    pub fn parse(text: &str, mut ranks: impl Iterator<Item = usize>) -> Native<Subscripts> {
        let text = text.as_bytes();
        let (given, result) = text.split_at(text.iter().position(|&byte| byte == b'-').unwrap_or(text.len()));
        let (mut inputs, mut seen, mut repeated, mut stacked) = (SmallVec::new(), 0u64, 0u64, 0);
        for operand in given.split(|&byte| byte == b',') {
            let written = Written::parse(operand)?;
            for label in &written.labels {
                repeated |= seen & 1 << label;
                seen |= 1 << label;
            }
            let spare = ranks.next().and_then(|rank| rank.checked_sub(written.labels.len())).or_decline()?;
            stacked = stacked.max(spare);
            inputs.push(written.expanded(spare)?);
        }
        let output = match result {
            [] => Written { labels: members(seen & !repeated).collect(), ellipsis: Some(0) },
            _ => Written::parse(result.strip_prefix(b"->").or_decline()?)?,
        };
        let named = set_of(&output.labels);
        require(ranks.next().is_none() && named & !seen == 0 && named.count_ones() as usize == output.labels.len())?;
        Ok(Subscripts { inputs, output: output.expanded(stacked)? })
    }
}
