//! Processes and libraries for tests that need a world of their own: drivers start once in a process.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use ndfuse::{Device, ErrorKind};
use ndfuse_codegen::{Driver, Gpu, Options, Tuning};
use ndfuse_core::{DType, Layout, Number, Order, Runtime, Scalar};
use ndfuse_cpu::Cpu;

const ROLE: &str = "NDFUSE_TEST_ROLE";

/// The part that this process plays, if [`Rerun`] started it.
pub fn role() -> Option<String> {
    std::env::var(ROLE).ok()
}

/// Runs the present test again in other processes, with a scratch folder.
pub struct Rerun {
    folder: tempfile::TempDir,
    variables: Vec<(&'static str, PathBuf)>,
}

impl Rerun {
    pub fn new() -> Rerun {
        let folder = tempfile::tempdir().unwrap();
        let variables =
            vec![("NDFUSE_CACHE_DIR", folder.path().join("cache")), ("LD_LIBRARY_PATH", folder.path().into())];
        Rerun { folder, variables }
    }

    /// A path in the scratch folder, where the processes look for libraries first.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn with(mut self, variable: &'static str, value: impl Into<PathBuf>) -> Rerun {
        self.variables.push((variable, value.into()));
        self
    }

    /// Compiles one of the files in `fakes` to a library in the scratch folder.
    pub fn with_fake(self, source: &str, library: &str, flags: &[&str]) -> Rerun {
        let (source, library) =
            (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/gpu/fakes").join(source), self.path(library));
        std::fs::create_dir_all(library.parent().unwrap()).unwrap();
        let status = Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(library).arg(source).args(flags).status();
        assert!(status.expect("a C compiler is installed").success());
        self
    }

    /// Builds the fake CUDA driver under this name, on the interpreter that cargo has put beside the test.
    pub fn with_cuda(self, library: &str, flags: &[&str]) -> Rerun {
        let interpreter = std::env::current_exe().unwrap().with_file_name("libndfuse_ptx.so");
        self.with_fake("cuda.c", library, &[flags, &[interpreter.to_str().unwrap()]].concat())
    }

    /// Hides the system's libraries of these names behind files that do not load.
    pub fn without(self, libraries: &[&str]) -> Rerun {
        libraries.iter().for_each(|library| std::fs::write(self.path(library), "").unwrap());
        self
    }

    pub fn start(&self, role: &str) -> Child {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
        command.env(ROLE, role).envs(self.variables.iter().cloned());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Requires the test to pass in a process with this role, and returns its standard error.
    pub fn run(&self, role: &str) -> String {
        finish(self.start(role))
    }
}

pub fn finish(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success() && out.contains(" 1 passed;"), "{}\n{out}\n{errors}", output.status);
    errors
}

/// Runs `body` in a process that `prepare` describes.
pub fn apart(prepare: impl FnOnce(Rerun) -> Rerun, body: impl FnOnce()) {
    if role().is_some() { body() } else { drop(prepare(Rerun::new()).run("apart")) }
}

/// A runtime of its own, with no disk cache.
pub fn runtime(driver: impl Driver, tuning: Option<Tuning>) -> &'static Runtime {
    let gpu = Gpu::new(driver, Options { tuning, disk_cache: None });
    Runtime::with_host(Box::new(gpu), Box::new(Cpu::new(Default::default())))
}

#[track_caller]
pub fn assert_refused(device: &str, cause: &str) {
    let error = Device::open(device).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Device);
    let message = error.to_string();
    assert!(
        message.contains(device) && message.contains(cause) && message.contains("Present: cpu, ndarray"),
        "{message}"
    );
}

/// Checks six products that BLAS can do as they lie: windows of a stack, either way round, and a repeated matrix.
pub fn assert_strided_products(runtime: &'static Runtime) {
    let products = |runtime: &'static Runtime| {
        runtime.set_eager_below(0);
        let caller = std::panic::Location::caller();
        let on = runtime.recorder(&caller);
        // Elements go in and out one at a time, which needs no kernel.
        let base = on.empty(DType::F32, &[4800], Order::C).unwrap();
        for at in 0..4800 {
            on.write_element(&base, &[at], Scalar::new(DType::F32, Number::Int((at * at % 23) as i128))).unwrap();
        }
        let view = |offset, shape: [usize; 3], strides: [isize; 3]| {
            base.with_layout(Layout { dtype: DType::F32, offset, shape: shape[..].into(), strides: strides[..].into() })
                .unwrap()
        };
        let mut elements = Vec::new();
        for left in [[1600, 40, 1], [1600, 1, 40]] {
            for right in [[1500, 30, 1], [1500, 1, 30], [0, 30, 1]] {
                let product = on.matmul(&view(42, [3, 9, 11], left), &view(5, [3, 11, 13], right)).unwrap();
                elements.extend(
                    (0..3 * 9 * 13).map(|at| on.read_element(&product, &[at / 117, at / 13 % 9, at % 13]).unwrap()),
                );
            }
        }
        elements
    };
    assert!(products(runtime) == products(ndfuse::runtime::open("ndarray").unwrap()));
}
