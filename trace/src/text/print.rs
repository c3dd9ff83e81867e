//! Writing statements as text.

use std::fmt::Write;

use ndfuse_core::{DType, Index, Layout};

use super::write_number;
use crate::check::Scope;
use crate::error::printable;
use crate::format::{EXCEPTIONS, Expected, Operand, Operation, Statement, VERSION, View};

/// A list of values goes on to another line from this many characters.
const WIDTH: usize = 100;

pub fn write_header(out: &mut Vec<u8>) {
    out.extend(format!("ndfuse {VERSION}\n").bytes());
}

/// Appends a statement, with its line end. The scope is as it was before the statement.
pub fn append(statement: &Statement, scope: &Scope, out: &mut Vec<u8>) {
    let line = match statement {
        Statement::End => "end".into(),
        Statement::New(array, operation) => {
            let strides = array.strides.as_ref().map(|strides| format!(" strides={strides:?}"));
            let value = operation.as_ref().map(|operation| format!(" = {}", call(operation, scope)));
            let [strides, value] = [strides, value].map(Option::unwrap_or_default);
            format!("new {} {}{:?}{strides}{value}", array.name, array.dtype.0, array.shape)
        }
        Statement::Update(out, operation) => format!("{} = {}", view(out, scope), call(operation, scope)),
        Statement::Write(out, bytes) => with_values(format!("write {}", view(out, scope)), out, bytes, scope),
        Statement::Read { view: read, claim, expected } => {
            let line = format!("{} {}", if *claim { "claim" } else { "read" }, view(read, scope));
            match expected {
                Expected::Unknown => line,
                Expected::Values(bytes) => with_values(line, read, bytes, scope),
                Expected::Digest(digest) => format!("{line} digest={digest:#018x}"),
            }
        }
        Statement::Free(name) => format!("free {name}"),
        Statement::Flush => "flush".into(),
        Statement::At(None, line) => format!("at {line}"),
        Statement::At(Some(file), line) => {
            format!("at \"{}\" {line}", printable(&file.replace('\\', "\\\\").replace('"', "\\\"")))
        }
        Statement::Watch(bits) => {
            let watched = EXCEPTIONS.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 != 0);
            format!("set watch=[{}]", watched.map(|(_, &(name, _))| name).collect::<Vec<_>>().join(", "))
        }
        Statement::Urgent(urgent) => format!("set urgent={urgent}"),
        Statement::EagerBelow(elements) => format!("set eager_below={elements}"),
    };
    out.extend(line.as_bytes());
    out.push(b'\n');
}

pub fn type_and_shape(layout: &Layout) -> String {
    format!("{}{:?}", layout.dtype, layout.shape)
}

fn call(operation: &Operation, scope: &Scope) -> String {
    let inputs = operation.inputs.iter().map(|input| match input {
        Operand::Array(array) => view(array, scope),
        Operand::Scalar(dtype, bits) => {
            let mut word = String::new();
            write_number(&mut word, dtype.0, &bits.to_le_bytes()[..dtype.0.size()]);
            word
        }
    });
    let options = [
        operation.axes.as_ref().map(|axes| format!("axes={axes:?}")),
        operation.dtype.map(|dtype| format!("dtype={}", dtype.0)),
        operation.draw.map(|(key, call)| format!("key={key}, call={call}")),
    ];
    format!("{}({})", operation.name, inputs.chain(options.into_iter().flatten()).collect::<Vec<_>>().join(", "))
}

fn with_values(mut line: String, view: &View, bytes: &[u8], scope: &Scope) -> String {
    let (dtype, mut line_start) = (scope.place(view).map_or(DType::U8, |place| place.layout.dtype), 0);
    line.push_str(" = [");
    for (at, element) in bytes.chunks_exact(dtype.size()).enumerate() {
        if at > 0 && line.len() - line_start > WIDTH {
            line_start = line.len();
            line.push_str(",\n    ");
        } else if at > 0 {
            line.push_str(", ");
        }
        write_number(&mut line, dtype, element);
    }
    line + "]"
}

fn view(view: &View, scope: &Scope) -> String {
    let Some(window) = &view.window else { return view.array.clone() };
    let (layout, mut text) = (Layout::from(window), view.array.clone());
    let whole = scope.array(&view.array).ok().filter(|_| scope.place(view).is_ok_and(|place| place.layout == layout));
    if let Some(indices) = whole.and_then(|whole| slices(&whole.layout, &layout)) {
        return format!("{text}[{}]", indices.iter().map(index).collect::<Vec<_>>().join(", "));
    }
    _ = write!(text, "{{{}", type_and_shape(&layout));
    if layout.offset != 0 {
        _ = write!(text, ", offset={}", layout.offset);
    }
    if layout.strides != Layout::dense(layout.dtype, &layout.shape).strides {
        _ = write!(text, ", strides={:?}", layout.strides);
    }
    text + "}"
}

/// NumPy's indices for exactly this view of an array, if a simple search finds them. The view lies inside the array.
fn slices(whole: &Layout, view: &Layout) -> Option<Vec<Index>> {
    let (mut axes, mut indices) = (view.axes().peekable(), Vec::new());
    for (length, unit) in whole.axes() {
        while axes.next_if_eq(&(1, 0)).is_some() {
            indices.push(Index::NewAxis);
        }
        let (length, unit) = (length as isize, unit.max(1));
        let first = view.offset / unit % length;
        let fits = |&(extent, stride): &(usize, isize)| {
            stride != 0
                && stride % unit == 0
                && (0..length).contains(&(first + (extent as isize - 1) * (stride / unit)))
        };
        indices.push(axes.next_if(fits).map_or(Index::At(first), |(extent, stride)| {
            let step = stride / unit;
            let last = first + (extent as isize - 1) * step;
            let stop = (0..length).contains(&(last + step)).then_some(last + step.signum());
            Index::Range { start: Some(first).filter(|&at| at != if step > 0 { 0 } else { length - 1 }), stop, step }
        }));
    }
    indices.extend(axes.map(|_| Index::NewAxis));
    whole.indexed_by(&indices).is_ok_and(|sliced| sliced == *view).then_some(indices)
}

fn index(index: &Index) -> String {
    let bound = |at: Option<isize>| at.map(|at| at.to_string()).unwrap_or_default();
    match *index {
        Index::At(at) => at.to_string(),
        Index::Range { start, stop, step: 1 } => format!("{}:{}", bound(start), bound(stop)),
        Index::Range { start, stop, step } => format!("{}:{}:{step}", bound(start), bound(stop)),
        Index::NewAxis => "None".into(),
        Index::Ellipsis => "...".into(),
    }
}
