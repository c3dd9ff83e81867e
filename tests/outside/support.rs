//! Builds crates against a git URL of this tree, builds C plugins, and runs the command on them.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// It outlives the tests, so that a second run builds little.
static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside"));

/// A repository with one commit of the sources as they are now, committed or not. The same sources give the same
/// commit, so cargo knows what it has built.
pub static GIT_URL: LazyLock<String> = LazyLock::new(|| {
    let repository = SCRATCH.join("ndfuse.git");
    _ = fs::remove_dir_all(&repository);
    fs::create_dir_all(&repository).unwrap();
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            let facts = [("NAME", "test"), ("EMAIL", "test@example.org"), ("DATE", "2000-01-01T00:00:00Z")];
            git.envs(facts.map(|(fact, value)| (format!("GIT_{role}_{fact}"), value)));
        }
        succeed(git.env("GIT_DIR", &repository).env("GIT_WORK_TREE", ROOT).current_dir(ROOT).args(arguments));
    };
    git(&["init"]);
    git(&[
        "add",
        "Cargo.toml",
        "Cargo.lock",
        "src",
        "core",
        "backends",
        "ffi",
        "loops",
        "os",
        "profile",
        "sharing",
        "streams",
        "tests/ptx",
        "trace",
        "examples",
        "docs",
    ]);
    git(&["commit", "--message", "The sources"]);
    format!("file://{}", repository.display().to_string().replace('%', "%25").replace(' ', "%20").replace('#', "%23"))
});

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn source(path: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// The text with the one place that says `old` saying `new`.
#[track_caller]
pub fn replaced(text: &str, old: &str, new: &str) -> String {
    assert_eq!(text.matches(old).count(), 1, "{old}");
    text.replace(old, new)
}

/// Builds a crate of one source file with no warnings, and returns the folder of its products.
pub fn cargo_build(name: &str, manifest: &str, file: &str, code: &str) -> PathBuf {
    let (folder, target) = (SCRATCH.join(name), SCRATCH.join("target"));
    fs::create_dir_all(folder.join("src")).unwrap();
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.join("src").join(file), format!("#![deny(warnings)]\n{code}")).unwrap();
    // These are the versions that have been downloaded already.
    fs::copy(Path::new(ROOT).join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    // Only the crate itself is optimised, which is where a plugin spends its time.
    let profile = ["debug=false", "incremental=false", "opt-level=2", "package.'*'.opt-level=0"];
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--target-dir"]).arg(&target).current_dir(folder);
    succeed(cargo.args(profile.map(|setting| format!("--config=profile.dev.{setting}"))));
    target.join("debug")
}

/// A folder of plugins.
pub struct Plugins(tempfile::TempDir);

impl Plugins {
    pub fn new() -> Plugins {
        Plugins(tempfile::tempdir().unwrap())
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn file(&self, device: &str) -> PathBuf {
        self.folder().join(ndfuse_plugin::host::file_name(device))
    }

    pub fn compile(&self, device: &str, code: &str) -> &Plugins {
        self.compile_with("backends/plugin/include", device, code)
    }

    pub fn compile_with(&self, headers: &str, device: &str, code: &str) -> &Plugins {
        let source = self.folder().join(format!("{device}.c"));
        fs::write(&source, code).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-std=c99", "-O2", "-Wall", "-Wextra", "-pedantic", "-Werror", "-shared", "-fPIC"]);
        cc.args(["-fvisibility=hidden", "-I"]).arg(Path::new(ROOT).join(headers));
        succeed(cc.arg(source).arg("-o").arg(self.file(device)));
        self
    }

    /// Runs the `ndfuse` command with this folder as its search path.
    pub fn ndfuse(&self, arguments: &[&str]) -> (i32, String) {
        self.ndfuse_with(self.folder(), arguments)
    }

    /// Runs the `ndfuse` command in this folder, and returns its status and all that it wrote.
    pub fn ndfuse_with(&self, search_path: impl AsRef<OsStr>, arguments: &[&str]) -> (i32, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ndfuse"));
        command.env("NDFUSE_PLUGIN_PATH", search_path).env("NDFUSE_LOG", "info").current_dir(self.folder());
        let output = command.args(arguments).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        (output.status.code().unwrap_or_else(|| panic!("{}\n{text}", output.status)), text)
    }
}
