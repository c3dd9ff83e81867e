//! The example plugins pass the conformance suite by their own work, and fail it with a planted fault.

use crate::support::{GIT_URL, Plugins, cargo_build, replaced, source};

/// Requires the whole suite to pass, and these cases with no help from the host.
#[track_caller]
fn assert_passes(plugins: &Plugins, device: &str, own_cases: &str) {
    let (status, text) = plugins.ndfuse(&["conformance", "--ulps", "4", "--device", device]);
    assert!(status == 0 && text.contains("fell back to the host"), "{text}");
    let (status, text) = plugins.ndfuse(&["conformance", "--only", own_cases, "--device", device]);
    assert!(status == 0 && text.contains(" and 0 fallbacks"), "{text}");
}

#[track_caller]
fn assert_says(plugins: &Plugins, device: &str, case: &str, status: i32, words: &str) {
    let outcome = plugins.ndfuse(&["conformance", "--only", case, "--device", device]);
    assert!(outcome.0 == status && outcome.1.contains(words), "{outcome:?}");
}

#[test]
fn the_plugin_in_c() {
    let (plugins, code) = (Plugins::new(), source("examples/plugins/c/ledger.c"));
    plugins.compile("ledger", &code).compile("wrong", &replaced(&code, "x - y", "y - x"));
    assert_passes(&plugins, "ledger", "matmul/int,matmul/uint");
    assert_says(&plugins, "wrong", "arithmetic/int32", 1, "subtract");
    assert_says(&plugins, "ledger:0", "matmul/int32", 1, "plugin 'ledger:0' failed in alloc: the ledger is full");
    assert_says(&plugins, "ledger:lots", "matmul/int32", 2, "failed in open: the option is a number of MiB");
}

#[test]
fn the_plugin_in_rust() {
    let (plugins, code) = (Plugins::new(), source("examples/plugins/rust/src/lib.rs"));
    let manifest = source("examples/plugins/rust/Cargo.toml");
    let manifest = replaced(&manifest, r#"path = "../../../backends/plugin""#, &format!("git = {:?}", *GIT_URL));
    let faulty = replaced(&replaced(&code, "x - y", "y - x"), "x.tanh()", r#"panic!("no tanh of {x}")"#);
    let faulty = replaced(
        &faulty,
        "        _ => Err(Error::Value(",
        "        Ok(0) => panic!(\"no length\"),\n_ => Err(Error::Value(",
    );
    for (device, code) in [("blocks", &code), ("faulty", &faulty)] {
        let manifest = replaced(&manifest, "ndfuse-plugin-blocks", &format!("ndfuse-plugin-{device}"));
        let built = cargo_build(device, &manifest, "lib.rs", code);
        std::fs::copy(built.join(plugins.file(device).file_name().unwrap()), plugins.file(device)).unwrap();
    }
    assert_passes(&plugins, "blocks", "reduce/accuracy");
    assert_says(&plugins, "blocks:7", "arithmetic/float32", 0, "using blocks:7: an interpreter of fused kernels");
    assert_says(&plugins, "blocks:0", "range", 2, "failed in open: the length of a block is from 1 to 65536");
    assert_says(&plugins, "faulty", "arithmetic/float32", 1, "subtract");
    assert_says(&plugins, "faulty", "functions/float64", 1, "plugin 'faulty' failed in launch: it panicked: no tanh");
    assert_says(&plugins, "faulty:0", "range", 2, "failed in open: it panicked: no length");
}

#[test]
fn the_plugins_of_release_0_1() {
    let plugins = Plugins::new();
    plugins.compile_with("tests/api/0.1/include", "ledger", &source("examples/plugins/c/ledger.c"));
    assert_says(&plugins, "ledger", "matmul/int", 0, " and 0 fallbacks");

    let manifest = source("examples/plugins/rust/Cargo.toml");
    let manifest = replaced(&manifest, r#"path = "../../../backends/plugin""#, &format!("git = {:?}", *GIT_URL));
    for (device, file) in [("earlier", "blocks"), ("counter", "counter")] {
        let manifest = replaced(&manifest, "ndfuse-plugin-blocks", &format!("ndfuse-plugin-{device}"));
        let built = cargo_build(device, &manifest, "lib.rs", &source(&format!("tests/api/0.1/{file}.rs")));
        std::fs::copy(built.join(plugins.file(device).file_name().unwrap()), plugins.file(device)).unwrap();
    }
    // `blocks` refuses a kernel with a node that it does not know, so passing shows that it was given none.
    assert_passes(&plugins, "earlier", "reduce/accuracy");
    assert_says(&plugins, "counter", "range", 0, "a device that can only count");
}
