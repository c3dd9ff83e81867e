//! The values of settings, and how they may be spelled.

use std::ffi::OsString;
use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};

const MOST_THREADS: usize = 1024;

/// Other spellings of a word, which count where that word is among the choices.
const SYNONYMS: [(&str, &[&str]); 4] = [
    ("on", &["true", "yes", "1"]),
    ("off", &["false", "no", "0", "none"]),
    ("auto", &["on", "true", "yes", "1"]),
    ("warn", &["warning"]),
];

/// A setting as it is given, or as it is once its [`Kind`] has read it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// No limit, no path, or the count that suits the machine.
    None,
    Switch(bool),
    Number(usize),
    Text(OsString),
    Paths(Vec<PathBuf>),
}

/// As a variable would give it.
impl Display for Value {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Value::None => Ok(()),
            Value::Switch(is_on) => formatter.write_str(if *is_on { "on" } else { "off" }),
            Value::Number(number) => number.fmt(formatter),
            Value::Text(text) => text.display().fmt(formatter),
            Value::Paths(paths) => {
                let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                formatter.write_str(&paths.join(if cfg!(windows) { ";" } else { ":" }))
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Device,
    Switch,
    Choice(&'static [&'static str]),
    Threads,
    Elements,
    Bytes,
    Path,
    Paths,
    Packages,
}

impl Kind {
    pub fn expected(self) -> String {
        match self {
            Kind::Device => "a device string".into(),
            Kind::Switch => "on or off".into(),
            Kind::Choice(words) => format!("{} or {}", words[..words.len() - 1].join(", "), words[words.len() - 1]),
            Kind::Threads => format!("a number from 1 to {MOST_THREADS}, or auto"),
            Kind::Elements => "a number of elements".into(),
            Kind::Bytes => "a size such as 4GiB or 500MB, or none".into(),
            Kind::Path => "a path".into(),
            Kind::Paths => "a list of paths".into(),
            Kind::Packages => "a list of package names".into(),
        }
    }

    /// Relative paths start at `folder`. The error completes a sentence that starts with the setting's name.
    pub fn read(self, given: &Value, folder: &Path) -> Result<Value, String> {
        let shown = given.to_string();
        let text = shown.trim().to_lowercase();
        let place = |path: &Path| match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => folder.join(path),
        };
        // An empty entry must not come to mean the working folder.
        let places = |paths: &[PathBuf]| paths.iter().filter(|path| *path != Path::new("")).map(|p| place(p)).collect();
        let value = match (self, given) {
            (Kind::Path, Value::None | Value::Text(_)) if shown.is_empty() => Some(Value::None),
            (Kind::Path, Value::Text(path)) if !shown.contains('\0') => Some(Value::Text(place(path.as_ref()).into())),
            (Kind::Paths, Value::Paths(paths)) => Some(Value::Paths(places(paths))),
            (Kind::Paths, Value::Text(text)) => {
                Some(Value::Paths(places(&Vec::from_iter(std::env::split_paths(text)))))
            }
            (Kind::Packages, _) => packages(&shown),
            (Kind::Device, Value::Text(_)) if !text.is_empty() => Some(Value::Text(shown.trim().into())),
            (Kind::Path | Kind::Paths | Kind::Device, _) | (_, Value::Paths(_)) => None,
            (Kind::Switch, _) => word(&text, self.words()).map(|word| Value::Switch(word == "on")),
            (Kind::Choice(words), _) => word(&text, words).map(|word| Value::Text(word.into())),
            (Kind::Threads, _) if ["", "auto"].contains(&&*text) => Some(Value::None),
            (Kind::Threads, _) => whole(&text).filter(|count| (1..=MOST_THREADS).contains(count)).map(Value::Number),
            (Kind::Elements, _) => whole(&text).map(Value::Number),
            (Kind::Bytes, _) if ["", "none", "off"].contains(&&*text) => Some(Value::None),
            (Kind::Bytes, _) => bytes(&text).map(|bytes| if bytes == 0 { Value::None } else { Value::Number(bytes) }),
        };
        value.ok_or_else(|| {
            let shown = if matches!(given, Value::Paths(_)) { "a list".into() } else { quoted(&shown) };
            format!("must be {}, not {shown}{}", self.expected(), hint(&text, self.words()))
        })
    }

    fn words(self) -> &'static [&'static str] {
        match self {
            Kind::Switch => &["on", "off"],
            Kind::Choice(words) => words,
            Kind::Threads => &["auto"],
            Kind::Bytes => &["none"],
            _ => &[],
        }
    }
}

/// The names with commas between them, however they were separated.
fn packages(text: &str) -> Option<Value> {
    let names = Vec::from_iter(text.split([',', ':', ';', ' ']).filter(|name| !name.is_empty()));
    let is_valid = names.concat().chars().all(|letter| letter.is_alphanumeric() || "._-".contains(letter));
    is_valid.then(|| if names.is_empty() { Value::None } else { Value::Text(names.join(",").into()) })
}

fn word(text: &str, words: &[&'static str]) -> Option<&'static str> {
    let means = |word: &str| SYNONYMS.iter().any(|&(meant, others)| meant == word && others.contains(&text));
    words.iter().copied().find(|&word| word == text || means(word))
}

/// A number that is neither negative nor too large. `1e6` and `1_000` are numbers.
fn amount(text: &str, unit: f64) -> Option<f64> {
    let number: f64 = text.trim().replace('_', "").parse().ok()?;
    Some(number * unit).filter(|amount| (0.0..=usize::MAX as f64).contains(amount))
}

fn whole(text: &str) -> Option<usize> {
    // Where a point groups thousands, 4.000 is not four.
    let is_ambiguous = text.split_once('.').is_some_and(|(_, decimals)| decimals == "000");
    let from_float = || amount(text, 1.0).filter(|number| number.fract() == 0.0 && !is_ambiguous);
    text.parse().ok().or_else(|| from_float().map(|number| number as usize))
}

/// `GB` is a power of 1,000. `GiB`, and `G` as schedulers write it, are powers of 1,024.
fn bytes(text: &str) -> Option<usize> {
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let unit = &text[number.len()..];
    if ["", "b", "bytes"].contains(&unit) {
        return whole(number.trim());
    }
    let power = 1 + "kmgtp".find(&unit[..1])? as i32;
    let base: f64 = match &unit[1..] {
        "b" => 1000.0,
        "" | "i" | "ib" => 1024.0,
        _ => return None,
    };
    amount(number, base.powi(power)).map(|bytes| bytes.round() as usize)
}

/// The user's text, safe to print and not too long.
pub(super) fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(80).collect();
    format!("'{}{}'", shown.escape_debug(), if shown.len() < text.len() { "..." } else { "" })
}

/// Names the candidate that is nearest to `wrong`, if any is near.
pub fn hint(wrong: &str, candidates: impl IntoIterator<Item: AsRef<str>>) -> String {
    let bare = |name: &str| name.to_lowercase().trim_start_matches("ndfuse_").chars().take(80).collect::<String>();
    let wrong = bare(wrong);
    let likeness = |candidate: &str| {
        let candidate = bare(candidate);
        let is_part =
            wrong.len().min(candidate.len()) >= 3 && (candidate.contains(&wrong) || wrong.contains(&candidate));
        strsim::normalized_damerau_levenshtein(&wrong, &candidate) + if is_part { 0.5 } else { 0.0 }
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate.as_ref()), candidate));
    let nearest = scored.filter(|&(score, _)| score >= 0.4).max_by(|a, b| a.0.total_cmp(&b.0));
    nearest.map(|(_, candidate)| format!(" (the nearest is '{}')", candidate.as_ref())).unwrap_or_default()
}

/// The type of a setting.
pub trait Field: Sized {
    /// `None` if the value is of another kind.
    fn from_value(value: Value) -> Option<Self>;
    fn to_value(&self) -> Value;
}

macro_rules! field {
    ($($type:ty: $variant:ident, $from:expr;)+) => {$(
        impl Field for $type {
            fn from_value(value: Value) -> Option<$type> {
                if let Value::$variant(inner) = value { Some($from(inner)) } else { None }
            }

            fn to_value(&self) -> Value {
                Value::$variant(self.to_owned().into())
            }
        }
    )+};
}

field! {
    bool: Switch, bool::from;
    usize: Number, usize::from;
    String: Text, |text: OsString| text.to_string_lossy().into_owned();
    PathBuf: Text, PathBuf::from;
    Vec<PathBuf>: Paths, Vec::from;
}

impl<T: Field> Field for Option<T> {
    fn from_value(value: Value) -> Option<Option<T>> {
        if value == Value::None { Some(None) } else { T::from_value(value).map(Some) }
    }

    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::None, T::to_value)
    }
}
