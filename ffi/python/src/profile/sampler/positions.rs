//! The place in the source of an instruction, from a copy of its code's `co_linetable`.

/// The first and last line, and the first and last column.
pub type Position = (i64, i64, i64, i64);

/// A number of six bits to a byte, lowest first. The seventh bit says that more follow.
fn unsigned(bytes: &mut impl Iterator<Item = i64>) -> Option<i64> {
    let mut value = 0;
    for shift in (0..36).step_by(6) {
        let byte = bytes.next()?;
        value |= (byte & 63) << shift;
        if byte & 64 == 0 {
            return Some(value);
        }
    }
    None
}

fn signed(bytes: &mut impl Iterator<Item = i64>) -> Option<i64> {
    unsigned(bytes).map(|value| if value & 1 == 0 { value >> 1 } else { -(value >> 1) })
}

/// `unit` counts pairs of bytes in the code. An instruction with no place of its own has the last one before it.
pub fn position_of(table: &[u8], mut line: i64, unit: usize) -> Option<Position> {
    let (bytes, mut covered, mut position) = (&mut table.iter().map(|&byte| i64::from(byte)), 0, None);
    while covered <= unit {
        let head = bytes.next()?;
        covered += (head & 7) as usize + 1;
        position = match head >> 3 & 15 {
            15 => position,
            14 => {
                line += signed(bytes)?;
                Some((line, line + unsigned(bytes)?, unsigned(bytes)? - 1, unsigned(bytes)? - 1))
            }
            13 => {
                line += signed(bytes)?;
                Some((line, line, -1, -1))
            }
            form @ 10..=12 => {
                line += form - 10;
                Some((line, line, bytes.next()?, bytes.next()?))
            }
            form => {
                let byte = bytes.next()?;
                let column = form * 8 + (byte >> 4 & 7);
                Some((line, line, column, column + (byte & 15)))
            }
        };
    }
    position
}
