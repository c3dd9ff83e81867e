//! A new crate that depends on ndfuse by its git URL, with one backend.

use std::process::Command;

use crate::support::{GIT_URL, cargo_build, source, succeed};

#[test]
fn a_new_crate_builds_against_a_git_url_and_is_told_which_features_it_lacks() {
    let manifest = format!(
        "[package]\nname = 'embedder'\nedition = '2021'\n[workspace]\n[dependencies]\n\
         ndfuse = {{ git = {:?}, default-features = false, features = ['ndarray'] }}\n",
        *GIT_URL
    );
    let built = cargo_build("embedder", &manifest, "main.rs", &source("tests/outside/fixtures/embedder.rs"));
    let devices = [("cpu", "cpu"), ("cuda", "cuda"), ("cuda0", "cuda"), ("opencl0:0", "opencl"), ("blocks", "plugin")];
    let output = succeed(Command::new(built.join("embedder")).args(devices.map(|(device, _)| device)));
    let lines: Vec<&str> = output.lines().collect();
    assert_eq!(lines[..2], [r#"["ndarray"]"#, "[5, 50]"]);
    assert_eq!(lines.len(), 2 + devices.len());
    for (line, (device, feature)) in lines[2..].iter().zip(devices) {
        let cause = format!("built without its cargo feature '{feature}'. Present: ndarray");
        assert!(line.starts_with(&format!("'{device}' is not")) && line.contains(&cause), "{line}");
    }
}
