//! What two runs of a program must have in common.

use std::collections::BTreeSet;

use ndfuse_core::{Layout, Scalar};

use super::evaluate::Firmness;
use super::run::Log;
use super::values::show;

/// The first line that fails in another way, or that reads something else. Values count if they are this firm.
pub fn values(got: &Log, wanted: &Log, firmness: Firmness) -> Result<(), String> {
    for (number, (got, wanted)) in (1..).zip(got.lines.iter().zip(&wanted.lines)) {
        if got.error != wanted.error {
            return Err(format!("line {number} fails with {:?}, not {:?}", got.error, wanted.error));
        }
        let Some(((layout, got), (wanted_layout, bytes))) = got.read.as_ref().zip(wanted.read.as_ref()) else {
            continue;
        };
        if visible(layout) != visible(wanted_layout) {
            return Err(format!("line {number} reads {layout:?}, not {wanted_layout:?}"));
        }
        if wanted.firmness > firmness || got == bytes {
            continue;
        }
        let (dtype, size) = (layout.dtype, layout.dtype.size());
        // SAFETY: each chunk is one element.
        let element = |chunk: &[u8]| unsafe { Scalar::read(dtype, chunk.as_ptr()) };
        let mut pairs = got.chunks(size).map(element).zip(bytes.chunks(size).map(element)).enumerate();
        if let Some((at, (got, wanted))) = pairs.find(|(_, (got, wanted))| !agree(got, wanted)) {
            let [got, wanted] = [got, wanted].map(|scalar| show(scalar.number()));
            return Err(format!("line {number} reads {got} at element {at}, not {wanted}"));
        }
    }
    Ok(())
}

fn visible(layout: &Layout) -> impl PartialEq {
    let matters = |extent: usize| extent > 1 && layout.size() > 0;
    let axes: Vec<_> = layout.axes().map(|(extent, stride)| (extent, matters(extent).then_some(stride))).collect();
    (layout.dtype, axes)
}

/// Any NaN equals any other.
fn agree(a: &Scalar, b: &Scalar) -> bool {
    let same = |x: f64, y: f64| x.to_bits() == y.to_bits() || (x.is_nan() && y.is_nan());
    let parts = |scalar: &Scalar| scalar.number().parts();
    a == b || (a.dtype().is_inexact() && same(parts(a).0, parts(b).0) && same(parts(a).1, parts(b).1))
}

/// Each exception, with its line and its operation.
fn exceptions(log: &Log) -> BTreeSet<(usize, &'static str, &'static str)> {
    let mut all = BTreeSet::new();
    for warning in &log.warnings {
        all.extend(warning.flags.each().map(|(_, words)| (warning.origin.line as usize, words, warning.operation)));
    }
    all
}

/// For runs with the same kernels.
pub fn same_warnings(got: &Log, wanted: &Log) -> Result<(), String> {
    let (got, wanted) = (exceptions(got), exceptions(wanted));
    got.symmetric_difference(&wanted).next().map_or(Ok(()), |differing @ (line, words, operation)| {
        let verb = if got.contains(differing) { "warns" } else { "does not warn" };
        Err(format!("line {line} {verb} of {words} in {operation}"))
    })
}

/// A line warns only of what it does on the reference. An exception on the way to a value that is read is reported,
/// though perhaps at another line that computes the same.
pub fn fitting_warnings(got: &Log, reference: &Log) -> Result<(), String> {
    let line = |number: usize| &reference.lines[number - 1];
    let (got, wanted) = (exceptions(got), exceptions(reference));
    let is_firm = |(number, ..): &&(usize, _, _)| line(*number).firmness <= Firmness::InOrder;
    for (number, words, operation) in got.iter().filter(is_firm) {
        if !wanted.iter().any(|other| (other.0, other.1) == (*number, words)) {
            return Err(format!("line {number} warns of {words} in {operation}"));
        }
    }
    for (number, words, operation) in wanted.iter().filter(is_firm) {
        if line(*number).is_needed && !got.iter().any(|other| other.1 == *words) {
            return Err(format!("line {number} does not warn of {words} in {operation}"));
        }
    }
    Ok(())
}
