//! What is wrong with a file, and where.

use std::fmt::{self, Display, Formatter};

/// Why a statement is refused.
pub(crate) type Checked<T> = Result<T, String>;

/// A place in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// Both count from 1, and the column counts characters.
    Text { line: usize, column: usize },
    /// From 0.
    Byte(usize),
}

impl Display for Position {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Position::Text { line, column } => write!(formatter, "line {line}, column {column}"),
            Position::Byte(offset) => write!(formatter, "byte {offset}"),
        }
    }
}

/// A file that is refused. The message is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError {
    /// `None` if the file could not be read at all.
    pub position: Option<Position>,
    pub message: String,
}

impl LoadError {
    pub(crate) fn at(position: Position, message: impl AsRef<str>) -> LoadError {
        LoadError { position: Some(position), message: printable(message.as_ref()) }
    }
}

impl From<std::io::Error> for LoadError {
    fn from(error: std::io::Error) -> LoadError {
        LoadError { position: None, message: error.to_string() }
    }
}

impl Display for LoadError {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        self.position.map_or(Ok(()), |position| write!(formatter, "{position}: "))?;
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for LoadError {}

/// The text with escapes for whatever a terminal would obey or hide.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if matches!(character, '\\' | '\'' | '"') || character.escape_debug().len() == 1 {
            shown.push(character);
        } else {
            shown.extend(character.escape_unicode());
        }
    }
    shown
}

/// A word from a file, in quotes and of bounded length.
pub(crate) fn cited(word: &str) -> String {
    match word.char_indices().nth(40) {
        Some((cut, _)) => format!("'{}...'", &word[..cut]),
        None => format!("'{word}'"),
    }
}
