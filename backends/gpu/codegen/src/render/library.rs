//! The C functions on elements. A source gets only those that it calls.
//!
//! The function for an operation has the operation's name and then the type's, as in `floor_divide_i32`. The files
//! hold templates, whose `$` names are filled in for each type.

use std::sync::LazyLock;

use ndfuse_core::{DType, Kind};
use rustc_hash::{FxHashMap, FxHashSet};

/// The files that are not templates.
const UNTYPED: [&str; 5] = [
    include_str!("../c/groups.c"),
    include_str!("../c/claims.c"),
    include_str!("../c/random_basis.c"),
    include_str!("../c/random_counts.c"),
    include_str!("../c/random_reals.c"),
];

static DEFINITIONS: LazyLock<FxHashMap<String, String>> = LazyLock::new(|| {
    let instances = DType::ALL.into_iter().flat_map(|dtype| templates(dtype).iter().map(move |text| fill(text, dtype)));
    let instances = instances.flat_map(|text| {
        let shared = text.contains("$SPACE").then(|| text.replace("$SPACE", "SHARED"));
        [text.replace("$SPACE", "GLOBAL")].into_iter().chain(shared)
    });
    let mut definitions = FxHashMap::default();
    for text in instances.chain(UNTYPED.map(str::to_owned)) {
        let code: Vec<&str> = text.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).collect();
        for lines in code.chunk_by(|_, next| !next.starts_with("FUNCTION")) {
            let name = identifiers(lines[0]).nth(2).expect("the name follows the result's type");
            definitions.entry(name.to_owned()).or_insert_with(|| lines.join("\n") + "\n");
        }
    }
    definitions
});

/// The files that define a type's functions. The first definition of a name counts.
fn templates(dtype: DType) -> &'static [&'static str] {
    const ANY: &str = include_str!("../c/any.c");
    const INTEGER: &str = include_str!("../c/integer.c");
    match (dtype.kind(), dtype.size()) {
        (Kind::Bool, _) => &[include_str!("../c/bool.c"), INTEGER, ANY],
        (Kind::Signed | Kind::Unsigned, ..4) => &[INTEGER, ANY],
        (Kind::Signed | Kind::Unsigned, _) => &[include_str!("../c/atomic_integer.c"), INTEGER, ANY],
        (Kind::Float, 2) => &[include_str!("../c/half.c"), ANY],
        (Kind::Float, _) => &[include_str!("../c/real.c"), ANY],
        (Kind::Complex, _) => &[include_str!("../c/complex.c"), ANY],
    }
}

pub(crate) fn fill(template: &str, dtype: DType) -> String {
    let bits = 8 * dtype.size();
    template
        .replace("$TRUNCATED", &type_name(truncated_through(dtype)))
        .replace("$T", &type_name(dtype))
        .replace("$R", &type_name(dtype.real()))
        .replace("$U", &format!("u{bits}"))
        .replace("$W", &format!("u{}", bits.max(32)))
        .replace("$BITS", &bits.to_string())
}

/// The integer type that a float is first converted to, on its way to `dtype`.
pub(super) fn truncated_through(dtype: DType) -> DType {
    if dtype.size() < 4 { DType::I32 } else { dtype }
}

pub(super) fn type_name(dtype: DType) -> String {
    let letter = match dtype.kind() {
        Kind::Bool => 'b',
        Kind::Unsigned => 'u',
        Kind::Signed => 'i',
        Kind::Float => 'f',
        Kind::Complex => 'c',
    };
    format!("{letter}{}", 8 * dtype.size())
}

pub(super) fn defines(name: &str) -> bool {
    DEFINITIONS.contains_key(name)
}

/// The functions that `code` needs, each before its callers.
pub(super) fn definitions_for(code: &str) -> String {
    fn add(code: &str, seen: &mut FxHashSet<&'static str>, text: &mut String) {
        for (name, definition) in identifiers(code).filter_map(|name| DEFINITIONS.get_key_value(name)) {
            if seen.insert(name) {
                add(definition, seen, text);
                text.push_str(definition);
            }
        }
    }
    let mut text = String::new();
    add(code, &mut FxHashSet::default(), &mut text);
    text
}

fn identifiers(code: &str) -> impl Iterator<Item = &str> {
    code.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}
