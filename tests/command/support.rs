use std::path::Path;
use std::process::Command;

use ndfuse_core::{Result, Runtime};
use ndfuse_cpu::Cpu;
use ndfuse_ndarray::Reference;
use ndfuse_trace::{Form, Limits, LoadError, Program, Reading, Reads, Replay};

pub const TEXT: &str = include_str!("../fixtures/version1.ndt");
pub const BINARY: &[u8] = include_bytes!("../fixtures/version1.ndb");

pub fn cpu() -> &'static Runtime {
    Runtime::new(Box::new(Cpu::new(Default::default())))
}

pub fn reference() -> &'static Runtime {
    Runtime::new(Box::new(Reference))
}

pub fn load(bytes: impl Into<Vec<u8>>) -> Result<Program, LoadError> {
    Program::from_bytes("test", bytes.into(), Limits::default())
}

/// The statements, with a header and an end.
pub fn framed(statements: &str) -> String {
    format!("ndfuse 1\n{statements}\nend\n")
}

pub fn written(program: &Program, form: Form) -> Vec<u8> {
    let mut bytes = Vec::new();
    program.write(form, &mut bytes).unwrap();
    bytes
}

pub fn replay(program: &Program, runtime: &'static Runtime, eager_below: Option<usize>) -> Result<Vec<Reading>> {
    let mut replay = Replay::new(runtime, Reads::Returned, eager_below);
    program.steps().filter_map(|step| replay.step(&step).transpose()).collect()
}

/// The number of results that the file expects, all of which must be met.
pub fn assert_as_recorded(program: &Program, runtime: &'static Runtime, eager_below: Option<usize>) -> usize {
    let readings = replay(program, runtime, eager_below).unwrap();
    for reading in &readings {
        assert_ne!(reading.is_as_recorded(), Some(false), "{reading}, not {:?}", reading.recorded());
    }
    readings.iter().filter(|reading| reading.is_as_recorded().is_some()).count()
}

/// The command, in a folder, with no settings from the environment.
pub fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ndfuse"));
    for name in ["NDFUSE_DEVICE", "GPUARRAY_DEVICE", "NDFUSE_EAGER_BELOW", "NDFUSE_LOG"] {
        command.env_remove(name);
    }
    command.current_dir(folder).args(arguments.split_whitespace());
    command
}
