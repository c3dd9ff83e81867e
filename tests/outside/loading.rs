//! Which libraries become devices, and what is said of those that cannot.

use std::fs;

use crate::support::{Plugins, replaced, source};

fn counter() -> String {
    source("tests/outside/fixtures/counter.c")
}

#[track_caller]
fn assert_counts(plugins: &Plugins, device: &str) {
    let (status, text) = plugins.ndfuse(&["conformance", "--only", "range,matmul/float32", "--device", device]);
    assert!(status == 0 && text.contains(&format!("using {device}: a plugin")), "{text}");
}

#[track_caller]
fn assert_refused(plugins: &Plugins, device: &str, cause: &str) {
    let (status, text) = plugins.ndfuse(&["conformance", "--device", device]);
    assert!(status == 2 && text.contains(cause) && text.contains("Present: cpu, ndarray"), "{device}: {text}");
}

fn listed(output: (i32, String)) -> Vec<String> {
    assert_eq!(output.0, 0, "{}", output.1);
    output.1.lines().filter(|line| !line.starts_with("opencl0:") && *line != "cuda0").map(str::to_owned).collect()
}

#[test]
fn a_broken_library_is_an_error_and_spoils_no_other() {
    let (plugins, code) = (Plugins::new(), counter());
    let entry = "const ndfp_plugin* ndfuse_plugin_v1";
    let faults = [
        ("newer", "NDFP_VERSION,", "2,", "is for version 2 of the plugin interface, and this ndfuse has version 1"),
        ("renamed", entry, "NDFP_EXPORT const ndfp_plugin* ndfuse_plugin_v3", "is for version 3 of the plugin"),
        ("nameless", entry, "const ndfp_plugin* other", "is not a plugin: it has no symbol ndfuse_plugin_v1"),
        ("null", "return &plugin;", "return plugin.version ? NULL : &plugin;", "returns NULL from ndfuse_plugin_v1"),
        ("small", "{sizeof(ndfp_plugin),", "{8,", "has an ndfp_plugin whose struct_size, 8, is too small"),
        ("undated", "NDFP_REVISION,", "0,", "states no revision"),
        ("shut", "return &plugin;", "plugin.open = NULL; return &plugin;", "has NULL for open"),
        ("unlinked", "return 77;", "{ int absent(void); return absent(); }", "cannot be loaded as a shared library"),
    ];
    for (device, old, new, _) in faults {
        plugins.compile(device, &replaced(&code, old, new));
    }
    plugins.compile("counter", &code);
    fs::write(plugins.file("text"), "This is no library. ".repeat(10)).unwrap();
    fs::write(plugins.file("empty"), "").unwrap();
    fs::write(plugins.file("cut"), &fs::read(plugins.file("counter")).unwrap()[..5000]).unwrap();
    plugins.compile("fatal", "#include <stdlib.h>\n__attribute__((constructor)) void start(void) { exit(9); }\n");

    let files = ["text", "empty", "cut"].map(|device| (device, "cannot be loaded as a shared library: "));
    for (device, cause) in faults.map(|(device, _, _, cause)| (device, cause)).into_iter().chain(files) {
        let file = plugins.file(device);
        assert_refused(&plugins, device, &format!("'{device}' does not start: {} {cause}", file.display()));
    }
    let devices = listed(plugins.ndfuse(&["devices"]));
    assert!(["counter", "fatal"].iter().all(|name| devices.iter().any(|device| device == name)), "{devices:?}");
    assert_counts(&plugins, "counter");
}

#[test]
fn a_device_is_checked_when_it_opens() {
    let plugins = Plugins::new();
    plugins.compile("counter", &counter());
    for (fault, cause) in [
        ("silent", "failed in open: status 77, with no message"),
        ("endless", &format!("failed in open: {}. Present", "x".repeat(1024))),
        ("no_device", "gave no device from open"),
        ("no_supports", "has NULL for supports"),
        ("no_work", "has NULL for both execute and launch"),
        ("only_free", "has NULL for alloc, which goes with free"),
        ("only_release", "has NULL for compile, which goes with release"),
        ("no_size", "lacks supports within its struct_size of 0"),
    ] {
        assert_refused(&plugins, &format!("counter:{fault}"), cause);
    }
}

#[test]
fn a_plugin_with_fewer_or_more_fields_works() {
    let plugins = Plugins::new();
    plugins.compile("counter", &replaced(&counter(), "NDFP_REVISION,", "NDFP_REVISION + 1,"));
    assert_counts(&plugins, "counter:short");
    assert_counts(&plugins, "counter:long");
}

#[test]
fn a_plugin_cannot_take_a_built_in_name_nor_be_named_by_its_path() {
    let plugins = Plugins::new();
    plugins.compile("counter", &counter());
    for name in ["cpu", "ndarray", "cuda", "cuda99", "cudax", "opencl", "mpi", "Upper", "a-b", "a:b", "9", ""] {
        fs::copy(plugins.file("counter"), plugins.file(name)).unwrap();
    }
    fs::create_dir(plugins.file("folder")).unwrap();
    let built_in = listed(plugins.ndfuse_with("", &["devices"]));
    assert_eq!(listed(plugins.ndfuse(&["devices"])), [built_in, vec!["counter".into()]].concat());
    let (status, text) = plugins.ndfuse(&["conformance", "--only", "range", "--device", "cpu"]);
    assert!(status == 0 && text.contains("using cpu: the host's processor"), "{text}");

    let file = plugins.file("counter");
    for device in [file.to_str().unwrap(), "./counter", "folder/../counter", "Upper", "cpu:1", "cudax", "mpi:./counter"]
    {
        assert_refused(&plugins, device, "is not a device string");
    }
    assert_refused(&plugins, "other", "there is no libndfuse_plugin_other.so in NDFUSE_PLUGIN_PATH");
}

#[test]
fn the_first_on_the_path_wins_and_an_empty_entry_is_not_the_working_folder() {
    let (good, bad) = (Plugins::new(), Plugins::new());
    good.compile("counter", &counter());
    fs::write(bad.file("counter"), "").unwrap();
    let [good_folder, bad_folder] = [&good, &bad].map(|plugins| plugins.folder().display());
    let status = |plugins: &Plugins, path: String| {
        plugins.ndfuse_with(path, &["conformance", "--only", "range", "--device", "counter"]).0
    };
    assert_eq!(status(&bad, format!(":{bad_folder}/absent::{good_folder}:{bad_folder}")), 0);
    assert_eq!(status(&bad, format!("{bad_folder}:{good_folder}")), 2);
    assert_eq!(status(&bad, good.file("counter").display().to_string()), 0);
    assert_eq!((status(&good, ".".into()), status(&good, ":".into())), (0, 2));
}
