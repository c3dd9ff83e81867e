//! A user's C as tokens, which can be replaced without moving any line.

use ndfuse_codegen::ENTRY_POINT;
use ndfuse_codegen::custom::Language;
use ndfuse_core::{Error, Result};

const MOST_BYTES: usize = 1 << 20;
/// The longer come first.
const OPERATORS: [&str; 21] = [
    "<<=", ">>=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "++", "--", "==", "!=", "<=", ">=", "&&", "||", "->",
    "<<", ">>",
];
/// The functions that C has for float under these names with an `f`, and OpenCL C without.
const UNARY: &str = "acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc exp exp10 exp2 expm1 fabs \
                     floor lgamma log log10 log1p log2 rint round rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc";
const BINARY: &str = "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder";

#[derive(Clone)]
pub(crate) struct Token {
    /// The blanks and comments before it.
    space: String,
    pub word: String,
}

#[derive(Clone)]
pub(crate) struct Text {
    /// What messages call it.
    label: &'static str,
    written: String,
    pub tokens: Vec<Token>,
}

pub(crate) fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

impl Text {
    pub fn new(label: &'static str, written: &str) -> Result<Text> {
        if written.len() > MOST_BYTES || written.contains('\0') {
            return Err(Error::Value(format!("a kernel's {label} must be at most 1 MiB of text, with no zero byte")));
        }
        let (mut tokens, mut rest) = (Vec::new(), written);
        loop {
            let (space, after) = rest.split_at(space_length(rest));
            if after.is_empty() {
                return Ok(Text { label, written: written.into(), tokens });
            }
            let word;
            (word, rest) = after.split_at(token_length(after));
            tokens.push(Token { space: space.into(), word: word.into() });
        }
    }

    /// The token at a position, or nothing past either end.
    pub fn at(&self, position: usize) -> &str {
        self.tokens.get(position).map_or("", |token| &token.word)
    }

    pub fn before(&self, position: usize) -> &str {
        self.at(position.wrapping_sub(1))
    }

    pub fn has_at(&self, position: usize, words: &[&str]) -> bool {
        words.iter().zip(position..).all(|(word, position)| self.at(position) == *word)
    }

    /// Where a name stands, but for members of that name.
    pub fn uses(&self, name: &str) -> Vec<usize> {
        (0..self.tokens.len()).filter(|&at| self.at(at) == name && !matches!(self.before(at), "." | "->")).collect()
    }

    /// The bracket that closes the one at `open`.
    pub fn closing(&self, open: usize) -> Option<usize> {
        let mut depth = 0;
        (open..self.tokens.len()).find(|&at| {
            depth += i32::from(matches!(self.at(at), "(" | "[" | "{"));
            depth -= i32::from(matches!(self.at(at), ")" | "]" | "}"));
            depth == 0
        })
    }

    /// Puts a word in place of `count` tokens.
    pub fn replace(&mut self, start: usize, count: usize, word: &str) {
        self.tokens[start..start + count].iter_mut().for_each(|token| token.word.clear());
        self.tokens[start].word.push_str(word);
    }

    pub fn replace_all(&mut self, words: &[&str], word: &str) {
        for at in self.uses(words[0]) {
            if self.has_at(at, words) {
                self.replace(at, words.len(), word);
            }
        }
    }

    /// Drops the tokens that have been replaced by nothing, so that those around them are neighbours.
    pub fn close_gaps(&mut self) {
        let mut space = String::new();
        self.tokens.retain_mut(|token| {
            space.push_str(&token.space);
            if !token.word.is_empty() {
                token.space = std::mem::take(&mut space);
            }
            !token.word.is_empty()
        });
    }

    /// The same, with what the language lacks or the program has taken under other names.
    pub fn translated(&self, language: Language) -> Text {
        let mut text = self.clone();
        let entry = ENTRY_POINT.to_string_lossy();
        text.tokens.iter_mut().filter(|token| token.word == entry).for_each(|token| token.word.insert(0, '_'));
        if language == Language::OpenCl {
            text.replace_all(&["long", "long"], "long");
            // In C, an inline function that is not inlined has no definition.
            text.replace_all(&["inline"], "");
        }
        text
    }

    /// The text on lines of its own, which a compiler reports under its label.
    pub fn quoted(&self) -> String {
        let code: String = self.tokens.iter().flat_map(|token| [token.space.as_str(), &token.word]).collect();
        format!("\n#line 1 \"<{}>\"\n{code}", self.label)
    }

    /// The text as a part of a program.
    pub fn placed(&self, language: Language, ending: &str) -> String {
        format!("{}{ending}\n#line 1 \"generated\"\n", self.translated(language).quoted())
    }

    /// What OpenCL C needs to be told before this text.
    pub fn opencl_definitions(&self) -> impl Iterator<Item = String> {
        self.tokens.iter().filter_map(|Token { word, .. }| {
            let is_in = |names: &str| word.strip_suffix('f').filter(|stem| names.split(' ').any(|name| name == *stem));
            match (is_in(UNARY), is_in(BINARY)) {
                (Some(stem), _) => Some(format!("#define {word}(x) {stem}((float)(x))\n")),
                (_, Some(stem)) => Some(format!("#define {word}(x, y) {stem}((float)(x), (float)(y))\n")),
                _ if word == "fmaf" => Some("#define fmaf(x, y, z) fma((float)(x), (float)(y), (float)(z))\n".into()),
                _ => (word == "atomicAdd").then(|| include_str!("c/atomic_add.cl").into()),
            }
        })
    }

    /// The user's line that a line of a compiler's log is about, as `<label>:3:` or `<label>(3)`.
    fn blamed(&self, message: &str) -> Option<String> {
        let (_, place) = message.split_once(&format!("<{}>", self.label))?;
        let number: usize = place.get(1..)?.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()?;
        let line = self.written.lines().nth(number.checked_sub(1)?)?;
        Some(format!("{}, line {number}:\n    {}", self.label, line.trim()))
    }
}

/// A compiler's log, after the line of the user's that it first complains of, or else after all of the user's text.
pub(crate) fn compile_error(name: &str, device: &str, log: &str, texts: &[&Text]) -> Error {
    let mut errors = log.lines().filter(|line| line.contains("error"));
    let shown = errors.find_map(|line| texts.iter().find_map(|text| text.blamed(line))).unwrap_or_else(|| {
        let written = texts.iter().filter(|text| !text.tokens.is_empty());
        written.map(|text| format!("{}:\n    {}", text.label, text.written.trim())).collect::<Vec<_>>().join("\n")
    });
    Error::Value(format!("kernel '{name}' does not compile on '{device}': {shown}\n{}", log.trim_end()))
}

fn space_length(text: &str) -> usize {
    let mut rest = text.trim_start();
    while let Some(end) =
        [("//", "\n"), ("/*", "*/")].iter().find_map(|(start, end)| rest.starts_with(start).then_some(end))
    {
        rest = rest[2..].split_once(end).map_or("", |(_, after)| after.trim_start());
    }
    text.len() - rest.len()
}

fn token_length(text: &str) -> usize {
    let first = text.chars().next().unwrap_or_default();
    let run = |belongs: &dyn Fn(char) -> bool| text.find(|letter| !belongs(letter)).unwrap_or(text.len());
    match first {
        '0'..='9' => run(&|letter| letter.is_ascii_alphanumeric() || letter == '.'),
        _ if is_name(text) => run(&|letter| letter.is_ascii_alphanumeric() || letter == '_'),
        '"' | '\'' => {
            let mut is_escaped = false;
            let ends = |&(_, letter): &(usize, char)| {
                let ends = !is_escaped && (letter == first || letter == '\n');
                is_escaped = !is_escaped && letter == '\\';
                ends
            };
            text.char_indices().skip(1).find(ends).map_or(text.len(), |(at, _)| at + 1)
        }
        _ => {
            OPERATORS.iter().find(|operator| text.starts_with(**operator)).map_or(first.len_utf8(), |found| found.len())
        }
    }
}
