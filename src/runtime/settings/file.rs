//! `ndfuse.toml`.

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ndfuse_core::{Error, Result};
use toml::de::{DeTable, DeValue};

use super::value::{Kind, Value, hint, quoted};

pub(super) const VARIABLE: &str = "NDFUSE_CONFIG";
const NAME: &str = "ndfuse.toml";
const MOST_BYTES: u64 = 1 << 20;

pub(super) struct Entry {
    pub key: &'static str,
    pub value: Value,
    /// The file and the line.
    pub place: String,
}

/// The file's settings. It is read once, so that a change of folder changes nothing.
pub(super) fn entries() -> Result<&'static [Entry]> {
    static ENTRIES: OnceLock<Result<Vec<Entry>, String>> = OnceLock::new();
    ENTRIES.get_or_init(load).as_deref().map_err(|message| Error::Setting(message.clone()))
}

fn load() -> Result<Vec<Entry>, String> {
    let named = std::env::var_os(VARIABLE).filter(|path| !path.is_empty());
    let is_named = named.is_some();
    let path = named.map_or(NAME.into(), PathBuf::from);
    // Opening a pipe that merely lies in the folder would hang.
    if !is_named && !path.is_file() {
        return Ok(Vec::new());
    }
    let path = std::path::absolute(&path).unwrap_or(path);
    let shown = ndfuse_trace::printable(&path.to_string_lossy());
    let text = read(&path).map_err(|error| match error.kind() {
        ErrorKind::InvalidData => format!("{shown} is not UTF-8 text, as TOML must be"),
        _ => format!("{}cannot read '{shown}': {error}", if is_named { "NDFUSE_CONFIG: " } else { "" }),
    })?;
    let place = |offset: usize| format!("{shown}:{}", 1 + text.bytes().take(offset).filter(|&b| b == b'\n').count());
    let table = DeTable::parse(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let start = text.get(..offset).and_then(|before| before.rfind('\n')).map_or(0, |end| end + 1);
        let line = text[start..].lines().next().unwrap_or_default();
        format!("{}: {} is not TOML: {}", place(offset), quoted(line), error.message())
    })?;
    let (folder, mut pairs) = (path.parent().unwrap_or(&path), Vec::from_iter(table.get_ref()));
    pairs.sort_by_key(|(key, _)| key.span().start);
    let entries = pairs.into_iter().map(|(key, given)| {
        let place = place(key.span().start);
        match setting(key.get_ref(), given.get_ref(), folder, is_named) {
            Ok((key, value)) => Ok(Entry { key, value, place }),
            Err(problem) => Err(format!("{place}: {problem}")),
        }
    });
    entries.collect()
}

fn read(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES {
        return Err(std::io::Error::other("it is larger than 1 MiB"));
    }
    String::from_utf8(bytes).map_err(|_| ErrorKind::InvalidData.into())
}

fn setting(key: &str, given: &DeValue<'_>, folder: &Path, is_named: bool) -> Result<(&'static str, Value), String> {
    if given.is_table() {
        return Err(format!("{} is a table, but settings stand at the top of the file, in none", quoted(key)));
    }
    let row = super::row(key)?;
    let value = from_toml(given).ok_or_else(|| format!("{key} must be {}", row.kind.expected()))?;
    let value = row.kind.read(&value, folder).map_err(|problem| format!("{key} {problem}"))?;
    // Whoever wrote a file that merely lies in the working folder must not choose what is loaded or overwritten.
    let unsafe_part = match row.kind {
        Kind::Path | Kind::Paths => Some(format!("set {key}")),
        Kind::Device if crate::runtime::names_plugin(&value.to_string()) => {
            let name = value.to_string();
            let hint = hint(&name, crate::runtime::USUAL_DEVICES);
            Some(format!("choose {}, which is not a built-in device{hint}", quoted(&name)))
        }
        _ => None,
    };
    match unsafe_part.filter(|_| !is_named) {
        Some(part) => Err(format!(
            "a file that is only found in the working folder may not {part}. If you trust it, name it in {VARIABLE}"
        )),
        None => Ok((row.key, value)),
    }
}

fn from_toml(given: &DeValue<'_>) -> Option<Value> {
    Some(match given {
        DeValue::String(text) => Value::Text(text.as_ref().into()),
        DeValue::Boolean(is_on) => Value::Switch(*is_on),
        DeValue::Integer(number) => usize::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| Value::Text(number.to_string().into()), Value::Number),
        DeValue::Float(number) => Value::Text(number.as_str().into()),
        DeValue::Array(items) => {
            Value::Paths(items.iter().map(|item| item.get_ref().as_str().map(PathBuf::from)).collect::<Option<_>>()?)
        }
        DeValue::Datetime(_) | DeValue::Table(_) => return None,
    })
}
