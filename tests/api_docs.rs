//! Every public item of the crate has an example that runs. Stable rustdoc has no lint for this, so the source is read.

use std::fs;
use std::path::Path;

/// The first line of each public item whose documentation has no example, and the number of those that have one.
fn without_examples(source: &str) -> (Vec<&str>, usize) {
    let (mut lacking, mut having, mut above, mut all_public) = (Vec::new(), 0, Vec::new(), false);
    for line in source.lines() {
        let text = line.trim_start();
        if text.starts_with("///") || text.starts_with("#[") {
            above.push(text);
            continue;
        }
        // The items of these blocks have no `pub` of their own.
        all_public |= text.starts_with("shared_methods!") || (text.starts_with("pub trait") && text.ends_with('{'));
        all_public &= !(line == "}" || text == "});" || above.contains(&"#[doc(hidden)]"));
        let declares = |text: &str| {
            let keywords = ["fn", "unsafe", "const", "static", "struct", "enum", "trait", "type"];
            text.split_once(' ').is_some_and(|(word, rest)| keywords.contains(&word) && !rest.starts_with('$'))
        };
        let is_public = text.strip_prefix("pub ").map_or(all_public && declares(text), declares);
        if (is_public || above.contains(&"#[macro_export]")) && !above.contains(&"#[doc(hidden)]") {
            // A fence with `ignore` or `no_run` after it is not one of these two.
            if above.iter().filter(|&&doc| doc == "/// ```").count() >= 2 { having += 1 } else { lacking.push(text) }
        }
        above.clear();
    }
    (lacking, having)
}

/// The modules that the documentation shows: all but those that are declared hidden.
fn sources(folder: &Path) -> Vec<String> {
    let parent: String =
        ["lib.rs", "mod.rs"].map(|name| fs::read_to_string(folder.join(name)).unwrap_or_default()).concat();
    let is_shown = |path: &Path| {
        let name = path.file_stem().unwrap().to_str().unwrap();
        !["", "pub "].iter().any(|visibility| parent.contains(&format!("#[doc(hidden)]\n{visibility}mod {name};")))
    };
    let shown = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| is_shown(path));
    shown
        .flat_map(|path| if path.is_dir() { sources(&path) } else { vec![fs::read_to_string(path).unwrap()] })
        .collect()
}

#[test]
fn every_public_item_has_an_example() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let source = sources(&folder).join("\n");
    let (lacking, having) = without_examples(&source);
    assert!(lacking.is_empty() && having > 100, "{having} have examples, but not {lacking:#?}");
    // One function of `runtime` is shown.
    let runtime = fs::read_to_string(folder.join("runtime/mod.rs")).unwrap();
    assert!(!without_examples(&runtime).0.iter().any(|item| item.contains("fn devices")));
}

#[test]
fn an_item_without_an_example_is_found() {
    let source = "/// ```\n/// ```\n#[track_caller]\npub fn shown() {}\n/// Words.\npub struct Bare;\n\
                  /// ```ignore\n/// ```\npub const IDLE: u8 = 0;\nfn private() {}\npub(crate) fn near() {}\n\
                  shared_methods!(impl[] bool {\n    fn method(self) {}\n});\nfn private_again() {}";
    let lacking = vec!["pub struct Bare;", "pub const IDLE: u8 = 0;", "fn method(self) {}"];
    assert_eq!(without_examples(source), (lacking, 1));
}
