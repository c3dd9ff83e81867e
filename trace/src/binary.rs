//! The binary form: a signature, the version, and the statements in postcard's encoding.

use serde::de::DeserializeOwned;

use crate::error::{LoadError, Position};
use crate::format::{MOST_VALUE_BYTES, Statement, VERSION, check_version};

/// It is not text in any encoding, and shows whether line ends have been converted.
const SIGNATURE: &[u8] = b"\x89NDF\r\n\x1a\n";
const MOST_STATEMENT_BYTES: usize = MOST_VALUE_BYTES + (16 << 10);

/// Whether a file that starts so is meant to be binary.
pub fn is_binary(bytes: &[u8]) -> bool {
    !bytes.is_empty() && bytes.iter().zip(&SIGNATURE[..4]).all(|(found, wanted)| found == wanted)
}

pub fn write_header(out: &mut Vec<u8>) {
    out.extend(SIGNATURE);
    append(&VERSION, out);
}

pub fn append(value: &impl serde::Serialize, out: &mut Vec<u8>) {
    *out = postcard::to_extend(value, std::mem::take(out)).expect("a vector takes any statement");
}

pub struct Reader<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Reader<'a> {
    /// Reads the header.
    pub fn new(bytes: &'a [u8]) -> Result<Reader<'a>, LoadError> {
        if let Some(wrong) = bytes.iter().zip(SIGNATURE).position(|(found, wanted)| found != wanted) {
            return Err(LoadError::at(Position::Byte(wrong), "the signature is damaged, as by a transfer as text"));
        }
        let mut reader = Reader { bytes, offset: SIGNATURE.len().min(bytes.len()) };
        let position = Position::Byte(reader.offset);
        check_version(reader.take()?).map_err(|message| LoadError::at(position, message))?;
        Ok(reader)
    }

    pub fn statement(&mut self) -> Result<(Statement, Position), LoadError> {
        let position = Position::Byte(self.offset);
        match self.take()? {
            Statement::End if self.offset < self.bytes.len() => {
                Err(LoadError::at(Position::Byte(self.offset), "there is more after the end"))
            }
            statement => Ok((statement, position)),
        }
    }

    fn take<T: DeserializeOwned>(&mut self) -> Result<T, LoadError> {
        let rest = &self.bytes[self.offset..];
        let window = &rest[..rest.len().min(MOST_STATEMENT_BYTES)];
        let (value, left) = postcard::take_from_bytes(window).map_err(|error| {
            let message = match error {
                postcard::Error::DeserializeUnexpectedEnd if window.len() == rest.len() => "the file is cut short",
                postcard::Error::DeserializeUnexpectedEnd => "a statement may hold at most 1 MiB",
                _ => "the file is damaged: no statement begins here",
            };
            LoadError::at(Position::Byte(self.offset), message)
        })?;
        self.offset += window.len() - left.len();
        Ok(value)
    }
}
