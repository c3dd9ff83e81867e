//! The command as a user meets it.

use std::process::Stdio;

use tempfile::TempDir;

use crate::support::*;

const SOFTMAX: &str = "new i int64[10000] = arange()
new x float64[100, 100] = multiply(i{int64[100, 100]}, 0.0, dtype=float64)
free i
flush
new e float64[100, 100] = exp(x)
new s float64[100, 1] = add.reduce(e, axes=[1])
new p float64[100, 100] = divide(e, s)
free e
free s
read p[0, :2] = [0.01, 0.01]";

/// A folder with `a.ndt`.
fn with_file(statements: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.ndt"), framed(statements)).unwrap();
    folder
}

/// The standard output, or for status 2 the standard error.
#[track_caller]
fn ndfuse(folder: &TempDir, arguments: &str, status: i32) -> String {
    let output = command(folder.path(), arguments).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!((output.status.code(), errors.is_empty()), (Some(status), status != 2), "{out}{errors}");
    if status == 2 { errors } else { out }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no '{part}' in:\n{text}"));
}

#[test]
fn it_describes_itself_and_the_machine() {
    let folder = with_file("");
    assert_eq!(ndfuse(&folder, "--version", 0), format!("ndfuse {}\n", env!("CARGO_PKG_VERSION")));
    assert_has(&ndfuse(&folder, "--help", 0), &["explain", "NDFUSE_TRACE", "Exit status"]);
    assert!(ndfuse(&folder, "devices", 0).starts_with("cpu\nndarray\n"));
    assert_has(&ndfuse(&folder, "conformance --device cpu --only casts/int8", 0), &["cpu: 1 of 1 cases passed"]);
    assert_has(&ndfuse(&folder, "conformance --ulps 0 --only functions/float64/random", 1), &["FAILED"]);
}

#[test]
fn mistakes_are_errors_that_name_their_cause() {
    let folder = with_file("new x int8[2]\nread y");
    for (arguments, cause) in [
        ("", "Usage"),
        ("run a.ndt", "ndfuse: a.ndt: line 3, column 6: no array is named 'y'"),
        ("run b.ndt", "b.ndt: No such file"),
        ("run /dev/zero", "line 1, column 1: expected 'ndfuse 1'"),
        ("run a.ndt --max-memory 10", "larger than the limit of 10 bytes"),
        ("run a.ndt --max-work 1", "line 2, column 1: the work"),
        ("diff a.ndt --devices cpu", "takes two devices"),
        ("explain a.ndt --device ndarray", "cpu, cuda and opencl"),
        ("bench hot", "neither a file nor one of heat"),
        ("conformance --device abacus", "'abacus' is not"),
        ("conformance --only nothing", "no case matches"),
    ] {
        assert_has(&ndfuse(&folder, arguments, 2), &[cause]);
    }
}

#[test]
fn run_prints_results_and_checks_them() {
    let folder = with_file(SOFTMAX);
    let expected = "a.ndt:11: p float64[2] = [0.01, 0.01]\nndarray: 5 kernels, 1 of 1 results as recorded\n";
    assert_eq!(ndfuse(&folder, "run a.ndt --device ndarray", 0), expected);
    assert_has(&ndfuse(&folder, "diff a.ndt --devices cpu,ndarray", 0), &["agree on 5 instructions"]);

    let folder = with_file("at \"\\u{1b}[2J\\u{a}.py\" 3\nnew x int64[20] = arange()\nread x\nread x[1] = [5]");
    let (long, wrong) =
        (r"\u{1b}[2J\u{a}.py:3: x int64[20] = [0, 1, 2, 3, ..., 16, 17, 18, 19]", "[1], but the file has [5]");
    assert_has(&ndfuse(&folder, "run a.ndt", 0), &[long, wrong, "0 of 1 results"]);
    assert_has(&ndfuse(&folder, "run a.ndt --full", 0), &["3, 4, 5"]);
    assert_has(&ndfuse(&folder, "run a.ndt --check", 1), &[wrong]);
    assert_has(&ndfuse(&with_file("new x int8[]\nread x"), "run a.ndt --check", 1), &["records no results"]);
}

#[test]
fn explain_shows_kernels_and_source_with_no_device() {
    let folder = with_file(SOFTMAX);
    let parts = [
        "asked for a flush",
        "read an array",
        "a.ndt:8",
        "= exp(v0)",
        "folding axes [1]",
        "cpu: 5 instructions in 2 kernels",
    ];
    assert_has(&ndfuse(&folder, "explain a.ndt", 0), &parts);
    assert_has(&ndfuse(&folder, "run a.ndt", 0), &["cpu: 2 kernels"]);
    let parts = ["__global__", "runs source 2", "only between stages"];
    assert_has(&ndfuse(&folder, "explain a.ndt --device cuda7", 0), &parts);
    assert_has(&ndfuse(&folder, "explain a.ndt --device opencl0:0", 0), &["__kernel", "// Source 2"]);
    // Positions that only a computation could tell are no obstacle.
    std::fs::write(folder.path().join("all.ndt"), TEXT).unwrap();
    assert_has(&ndfuse(&folder, "explain all.ndt", 0), &["too small to plan"]);
    assert_has(&ndfuse(&folder, "explain all.ndt --device cuda --eager-below 0", 0), &["take into float64[3]"]);
}

#[test]
fn convert_chooses_the_form_by_name_and_reads_it_by_content() {
    let folder = with_file(SOFTMAX);
    let read = |name| std::fs::read(folder.path().join(name)).unwrap();
    let text = ndfuse(&folder, "convert a.ndt", 0);
    ndfuse(&folder, "convert a.ndt b", 0);
    assert!(read("b").starts_with(b"\x89NDF"));
    std::fs::rename(folder.path().join("b"), folder.path().join("b.txt")).unwrap();
    ndfuse(&folder, "convert b.txt b.txt", 0);
    assert_eq!(read("b.txt"), text.as_bytes());
    assert_has(&ndfuse(&folder, "convert a.ndt missing/b.ndb", 2), &["missing/b.ndb"]);
    std::fs::write(folder.path().join("notes.txt"), "mine").unwrap();
    assert_has(&ndfuse(&folder, "convert a.ndt notes.txt", 2), &["notes.txt", "is not a bytecode file"]);
    assert_eq!(read("notes.txt"), b"mine");
}

#[test]
fn bench_times_each_program_on_each_device() {
    let folder = with_file(SOFTMAX);
    let table = ndfuse(&folder, "bench --size 5000 --repeat 1 --devices cpu,ndarray", 0);
    let rows: Vec<Vec<&str>> = table.lines().skip(1).map(|row| row.split_whitespace().collect()).collect();
    // How many steps share a wavefront depends on the number of processors.
    assert_eq!((rows.len(), rows[0][4].parse::<u32>().unwrap() <= 10, rows[1][4]), (12, true, "40"), "{table}");
    assert!(rows.iter().all(|row| row[2].parse::<f64>().unwrap() > 0.0));
    assert_has(&ndfuse(&folder, "bench a.ndt --repeat 1", 0), &["a.ndt    cpu"]);
}

#[test]
fn the_command_does_not_trace_over_its_input() {
    let folder = with_file(SOFTMAX);
    assert!(command(folder.path(), "run a.ndt").env("NDFUSE_TRACE", "a.ndt").output().unwrap().status.success());
    assert_eq!(std::fs::read_to_string(folder.path().join("a.ndt")).unwrap(), framed(SOFTMAX));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let folder = with_file("new x int64[500000] = arange()\nread x");
    let mut command = command(folder.path(), "run a.ndt --full");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(141), vec![]));
}
