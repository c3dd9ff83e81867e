//! Reads a thread's Python stack while the thread runs.
//!
//! Anything may change or be freed between two reads. So all that is read is a copy, no address is trusted, and a
//! stack that does not hold together is read again.

use ndfuse_os::sampling::read;
use pyo3::prelude::*;

use super::positions::{Position, position_of};

const WORD: usize = size_of::<usize>();
/// Every object starts with a count and a type. One that has a length has it next.
const TYPE: usize = WORD;
const LENGTH: usize = 2 * WORD;
/// In a string, after the hash. Its flags have the bytes of a character in bits 2 to 4, and "ASCII" in bit 6.
const STRING_FLAGS: usize = 4 * WORD;
const BYTES_START: usize = 4 * WORD;
/// In NumPy's array, whose start is part of its ABI.
const ARRAY_AXES: usize = 3 * WORD;
const ARRAY_SHAPE: usize = 4 * WORD;

const ATTEMPTS: usize = 4;
const MOST_THREADS: usize = 1024;
const MOST_FRAMES: usize = 4096;
const MOST_BYTES: usize = 1 << 22;
const MOST_OPERANDS: usize = 16;
/// Operands are looked at for this many of the innermost files, which reaches through NumPy's own to their caller.
const FILES_WITH_OPERANDS: usize = 6;
/// Work on a smaller array is mostly the cost of the call, which ndfuse has too.
const LARGE_ARRAY: usize = 4096;

/// For each file, innermost first: its name, where its innermost frame is, and whether a large array of NumPy's is
/// among that frame's operands.
pub type Stack = Vec<(String, Position, bool)>;

/// Offsets in the interpreter's structures, and addresses of its objects, as `_sampling.layout` finds them.
#[derive(Clone, Copy, FromPyObject)]
#[pyo3(from_item_all)]
pub struct Layout {
    thread_id: usize,
    thread_frame: usize,
    /// Before Python 3.13, `thread_frame` leads to a record that has the frame at this offset.
    record_frame: Option<usize>,
    frame_code: usize,
    frame_caller: usize,
    frame_instruction: usize,
    frame_variables: usize,
    code_file: usize,
    code_table: usize,
    code_line: usize,
    code_variables: usize,
    code_operands: usize,
    code_instructions: usize,
    ascii_start: usize,
    unicode_start: usize,
    code_type: usize,
    string_type: usize,
    bytes_type: usize,
    array_type: usize,
    none: usize,
}

struct Snapshot(Vec<u8>);

impl Snapshot {
    fn of(address: usize, length: usize) -> Option<Snapshot> {
        (length <= MOST_BYTES).then(|| Snapshot(read(address, length))).filter(|copy| copy.0.len() == length)
    }

    fn word(&self, offset: usize) -> Option<usize> {
        Some(usize::from_ne_bytes(*self.0.get(offset..)?.first_chunk()?))
    }

    fn int(&self, offset: usize) -> Option<usize> {
        Some(u32::from_ne_bytes(*self.0.get(offset..)?.first_chunk()?) as usize)
    }

    /// From Python 3.14, a frame keeps flags in the lowest bits of its references.
    fn references(&self) -> impl Iterator<Item = usize> {
        self.0.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word) & !3)
    }
}

fn word_at(address: usize, offset: usize) -> Option<usize> {
    Snapshot::of(address.checked_add(offset)?, WORD)?.word(0)
}

fn object(address: usize, length: usize, class: usize) -> Option<Snapshot> {
    Snapshot::of(address, length).filter(|copy| copy.word(TYPE) == Some(class))
}

impl Layout {
    pub fn thread_id(&self, state: usize) -> Option<usize> {
        word_at(state, self.thread_id)
    }

    /// The states of the threads other than `home`, with the system's ids. Each state starts with links to its two neighbours.
    pub fn threads(&self, home: usize) -> Vec<(usize, usize)> {
        let along = |link| {
            let next = move |&state: &usize| word_at(state, link).filter(|&next| next != 0);
            std::iter::successors(next(&home), next).take(MOST_THREADS)
        };
        along(0).chain(along(WORD)).filter_map(|state| Some((state, self.thread_id(state)?))).collect()
    }

    pub fn stack(&self, state: usize) -> Option<Stack> {
        (0..ATTEMPTS).find_map(|_| self.walk(state))
    }

    fn walk(&self, state: usize) -> Option<Stack> {
        let top = word_at(state, self.thread_frame)?;
        let mut address = self.record_frame.map_or(Some(top), |offset| word_at(top, offset))?;
        let (mut stack, mut files) = (Stack::new(), Vec::new());
        for _ in 0..MOST_FRAMES {
            if address == 0 {
                break;
            }
            let frame = Snapshot::of(address, self.frame_variables)?;
            let code_address = frame.word(self.frame_code)? & !3;
            // A frame with no code marks a call from C.
            if code_address != self.none {
                let code = object(code_address, self.code_instructions, self.code_type)?;
                // Before Python 3.13, a frame that is about to start points just before its instructions.
                let start = code_address + self.code_instructions;
                let unit = (frame.word(self.frame_instruction)?.checked_sub(start - 2)? / 2).saturating_sub(1);
                let file = code.word(self.code_file).filter(|_| code.word(LENGTH).is_some_and(|units| unit < units))?;
                if !files.contains(&file) {
                    let has_array = stack.len() < FILES_WITH_OPERANDS && self.has_large_operand(address, &code);
                    let table = self.bytes(code.word(self.code_table)?)?;
                    if let Some(position) = position_of(&table.0, code.int(self.code_line)? as i64, unit) {
                        files.push(file);
                        stack.push((self.string(file)?, position, has_array));
                    }
                }
            }
            address = frame.word(self.frame_caller)?;
        }
        Some(stack).filter(|stack| !stack.is_empty())
    }

    /// An instruction's operands stay in the frame, after the variables, while it runs.
    fn has_large_operand(&self, frame: usize, code: &Snapshot) -> bool {
        let operands = || {
            let start = frame + self.frame_variables + WORD * code.int(self.code_variables)?;
            Snapshot::of(start, WORD * code.int(self.code_operands)?.min(MOST_OPERANDS))
        };
        let size = |address| {
            let array = object(address, ARRAY_SHAPE + WORD, self.array_type)?;
            let shape = Snapshot::of(array.word(ARRAY_SHAPE)?, WORD * array.int(ARRAY_AXES)?.min(64))?;
            (0..shape.0.len()).step_by(WORD).try_fold(1usize, |size, at| size.checked_mul(shape.word(at)?))
        };
        operands().is_some_and(|operands| operands.references().filter_map(size).any(|size| size >= LARGE_ARRAY))
    }

    fn bytes(&self, address: usize) -> Option<Snapshot> {
        let length = object(address, BYTES_START, self.bytes_type)?.word(LENGTH)?;
        Snapshot::of(address + BYTES_START, length)
    }

    fn string(&self, address: usize) -> Option<String> {
        let head = object(address, self.ascii_start, self.string_type)?;
        let flags = head.int(STRING_FLAGS)?;
        let width = Some(flags >> 2 & 7).filter(|width| [1, 2, 4].contains(width))?;
        let start = if flags & 64 == 0 { self.unicode_start } else { self.ascii_start };
        let text = Snapshot::of(address + start, head.word(LENGTH)?.checked_mul(width)?)?;
        let points = text.0.chunks(width).map(|unit| unit.iter().rfold(0, |point, &byte| point << 8 | u32::from(byte)));
        Some(points.map(|point| char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
    }
}
