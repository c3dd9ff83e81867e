//! Ties the header's numbers to the tables behind them, and tests what no C program can bring about.

use std::ffi::CStr;
use std::process::Command;

use ndfuse_core::bytecode::{Distribution, Method};
use ndfuse_core::{DType, Op};

use crate::boundary::call;
use crate::codes;
use crate::failure::{Failure, Status, ndf_last_error};

const HEADER: &str = include_str!("../include/ndfuse.h");

/// Asserts that the header's enum for this type is the names, numbered from 1.
fn assert_numbered(type_name: &str, prefix: &str, names: impl IntoIterator<Item = &'static str>) {
    let (_, rest) = HEADER.split_once(&format!("typedef int32_t {type_name};\nenum {{\n")).unwrap();
    let lines = rest.lines().take_while(|&line| line != "};");
    let declared = lines.map(|line| line.split([',', '/']).next().unwrap().trim());
    let declared: Vec<_> = declared.filter(|line| !line.ends_with("= 0")).collect();
    let numbered = names.into_iter().zip(1..).map(|(name, code)| format!("{prefix}{} = {code}", name.to_uppercase()));
    assert_eq!(declared, numbered.collect::<Vec<_>>(), "released numbers never change: add to the ends of both");
}

#[test]
fn the_header_numbers_every_operation_and_type() {
    assert_numbered("ndf_op", "NDF_OP_", Op::ALL.iter().map(|op| op.name()));
    assert_numbered("ndf_dtype", "NDF_", DType::ALL.map(DType::name));
    assert_numbered("ndf_distribution", "NDF_RANDOM_", Distribution::ALL.iter().map(|each| each.name()));
    let name = |method: &Method| match method {
        Method::SearchSorted { right: false } => "searchsorted_left",
        Method::SearchSorted { right: true } => "searchsorted_right",
        other => other.name(),
    };
    assert_numbered("ndf_method", "NDF_METHOD_", Method::ALL.iter().map(name));
    // The last of API 1.0, which anything inserted before them would move.
    assert_eq!((codes::op(84).unwrap(), codes::dtype(14).unwrap()), (Op::Arctanh, DType::C128));
}

fn last_error() -> &'static str {
    // SAFETY: the message is a string that lives as long as the thread.
    unsafe { CStr::from_ptr(ndf_last_error()) }.to_str().unwrap()
}

#[test]
fn a_long_message_is_cut_between_characters() {
    assert_eq!(call("ndf_x", |_| Err(Failure::value(format!("\0.{}", "é".repeat(5000))))), Status::Value);
    assert!(last_error().starts_with("ndf_x: \\0.é") && last_error().len() == 2046);
}

#[test]
fn a_panic_becomes_a_status_and_prints_nothing() {
    const IN_CHILD: &str = "NDFUSE_TEST_PANICS";
    if std::env::var_os(IN_CHILD).is_some() {
        assert_eq!(call("ndf_x", |_| panic!("inside a call")), Status::Internal);
        assert_eq!(last_error(), "ndf_x: internal error: inside a call");
        assert!(
            std::thread::Builder::new()
                .name("ndfuse-0".into())
                .spawn(|| panic!("inside a worker"))
                .unwrap()
                .join()
                .is_err()
        );
        assert!(std::panic::catch_unwind(|| panic!("in other code")).is_err());
        return;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["a_panic_becomes", "--nocapture"]).env(IN_CHILD, "1").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && printed.contains("in other code") && !printed.contains("inside"), "{printed}");
}
