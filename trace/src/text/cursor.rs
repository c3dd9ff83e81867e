//! Words, marks and lists, with the white space and comments between them skipped.

use std::str::FromStr;

use crate::error::{LoadError, Position, cited};

pub type Parsed<T> = Result<T, LoadError>;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rest: &'a str,
    line: usize,
    /// The text from the start of this line.
    from_line: &'a str,
    /// Inside brackets, a line end is only white space.
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Cursor<'a> {
        Cursor { rest: text, line: 1, from_line: text, depth: 0 }
    }

    pub fn position(&self) -> Position {
        let before = &self.from_line[..self.from_line.len() - self.rest.len()];
        Position::Text { line: self.line, column: 1 + before.chars().count() }
    }

    pub fn error(&self, message: impl AsRef<str>) -> LoadError {
        LoadError::at(self.position(), message)
    }

    /// An error that says what should come next, and what does.
    pub fn expected(&self, wanted: &str) -> LoadError {
        let found = match (self.peek(), self.peek_word()) {
            (None, _) => "the end of the file".into(),
            (Some('\r' | '\n'), _) => "the end of the line".into(),
            (Some(mark), "") => format!("'{mark}'"),
            (_, word) => cited(word),
        };
        self.error(format!("expected {wanted}, found {found}"))
    }

    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    pub fn peek_word(&self) -> &'a str {
        let ends = |byte: u8| !byte.is_ascii_alphanumeric() && !b"_.+-".contains(&byte);
        &self.rest[..self.rest.bytes().position(ends).unwrap_or(self.rest.len())]
    }

    /// Moves past these bytes, and to the next thing that counts.
    fn advance(&mut self, bytes: usize) {
        self.rest = &self.rest[bytes..];
        self.skip(self.depth > 0);
    }

    fn skip(&mut self, line_ends: bool) {
        loop {
            self.rest = self.rest.trim_start_matches(|c: char| c.is_whitespace() && c != '\n' && c != '\r');
            match self.peek() {
                Some('#') => self.rest = self.rest.trim_start_matches(|c| c != '\n' && c != '\r'),
                Some('\r' | '\n') if line_ends => {
                    self.rest = self.rest.strip_prefix("\r\n").unwrap_or(&self.rest[1..]);
                    (self.line, self.from_line) = (self.line + 1, self.rest);
                }
                _ => return,
            }
        }
    }

    pub fn skip_blank_lines(&mut self) {
        self.skip(true);
    }

    pub fn end_line(&mut self) -> Parsed<()> {
        if !matches!(self.peek(), None | Some('\r' | '\n')) {
            return Err(self.expected("the end of the line"));
        }
        self.skip_blank_lines();
        Ok(())
    }

    /// Takes the next word, if `convert` accepts it.
    pub fn word<T>(&mut self, wanted: &str, convert: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        let word = self.peek_word();
        let value =
            Some(word).filter(|word| !word.is_empty()).and_then(convert).ok_or_else(|| self.expected(wanted))?;
        self.advance(word.len());
        Ok(value)
    }

    pub fn integer<T: FromStr>(&mut self, wanted: &str) -> Parsed<T> {
        self.word(wanted, |word| word.parse().ok())
    }

    pub fn eat(&mut self, mark: char) -> bool {
        let found = self.peek() == Some(mark);
        if found {
            self.advance(mark.len_utf8());
        }
        found
    }

    pub fn expect(&mut self, mark: char) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("'{mark}'"))) }
    }

    /// Takes `key=`, if that comes next.
    pub fn option(&mut self, key: &str) -> bool {
        let mut ahead = *self;
        let found = self.peek_word() == key && ahead.word(key, Some).is_ok() && ahead.eat('=');
        if found {
            *self = ahead;
        }
        found
    }

    /// At most `most` items with commas between them, inside these brackets.
    pub fn list(
        &mut self,
        [open, close]: [char; 2],
        most: usize,
        mut item: impl FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        self.depth += 1;
        self.expect(open)?;
        let mut count = 0;
        while self.peek() != Some(close) {
            if count == most {
                return Err(self.expected(&format!("'{close}' after at most {most} items")));
            }
            item(self)?;
            count += 1;
            if !self.eat(',') && self.peek() != Some(close) {
                return Err(self.expected(&format!("',' or '{close}'")));
            }
        }
        self.depth -= 1;
        self.expect(close)
    }

    /// Text in double quotes, with the escapes `\\`, `\"` and `\u{hex}`.
    pub fn quoted(&mut self) -> Parsed<String> {
        let mut text = String::new();
        self.rest = self.rest.strip_prefix('"').ok_or_else(|| self.expected("'\"'"))?;
        loop {
            let (character, length) = match self.peek() {
                None | Some('\r' | '\n') => return Err(self.expected("'\"'")),
                Some('"') => break,
                Some('\\') => escape(self.rest).ok_or_else(|| self.error(r#"the escapes are \\, \" and \u{hex}"#))?,
                Some(plain) => (plain, plain.len_utf8()),
            };
            text.push(character);
            self.rest = &self.rest[length..];
        }
        self.advance(1);
        Ok(text)
    }
}

/// The character that the text begins with an escape for, and the escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    if let Some(&plain @ (b'\\' | b'"')) = text.as_bytes().get(1) {
        return Some((plain.into(), 2));
    }
    let (digits, _) = text.strip_prefix("\\u{")?.split_once('}')?;
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, digits.len() + 4))
}
