//! Queued instructions as people read them.

use std::collections::HashMap;
use std::fmt::{Display, Formatter, Result};

use ndfuse_core::bytecode::{Action, Instruction, Operand};
use ndfuse_core::profile::name_of;
use ndfuse_core::{Number, Origin, Previewed};
use ndfuse_trace::printable;

/// A longer statement pushes only its own remarks to the right.
const MOST_WIDTH: usize = 60;

#[derive(Default)]
pub(super) struct Listing {
    /// Bases are numbered as they first appear.
    numbers: HashMap<usize, usize>,
    /// A statement, and its result's type and line.
    rows: Vec<(String, String)>,
}

impl Listing {
    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn add(&mut self, instruction: &Instruction<Previewed<'_>>, origin: &Origin, is_stored: bool) {
        let inputs = instruction.inputs.iter().map(|input| match input {
            Operand::Array(array) => self.name(array),
            Operand::Scalar(scalar) => match scalar.number() {
                Number::Int(value) => value.to_string(),
                Number::Float(value) => format!("{value:?}"),
                Number::Bool(value) => value.to_string(),
                Number::Complex(real, imaginary) => format!("{real:?}{imaginary:+?}j"),
            },
        });
        let mut inputs: Vec<_> = inputs.collect();
        let (action, out) = (&instruction.action, instruction.out.layout);
        if let Action::Fold { axes, .. } = action {
            inputs.push(format!("axes={:?}", (0..out.ndim()).filter(|&axis| axes.contains(axis)).collect::<Vec<_>>()));
        }
        let statement = format!("{} = {}({})", self.name(&instruction.out), name_of(instruction), inputs.join(", "));
        let (file, fate) = (
            printable(origin.file.rsplit(['/', '\\']).next().unwrap_or_default()),
            if is_stored { "" } else { ", not stored" },
        );
        self.rows.push((statement, format!("{}{:?}{fate}  {file}:{}", out.dtype, out.shape, origin.line)));
    }

    /// Any view but the whole base in C order has its place in braces, counted in elements.
    fn name(&mut self, &Previewed { base, whole, layout }: &Previewed<'_>) -> String {
        let known = self.numbers.len();
        let number = *self.numbers.entry(base).or_insert(known);
        if layout.is_c_contiguous() && layout.size() == whole.iter().product::<usize>() {
            return format!("a{number}");
        }
        let offset = if layout.offset == 0 { String::new() } else { format!("offset={}, ", layout.offset) };
        format!("a{number}{{{offset}strides={:?}}}", layout.strides)
    }
}

impl Display for Listing {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let width = self.rows.iter().map(|row| row.0.len()).max().unwrap_or(0).min(MOST_WIDTH);
        writeln!(out, "bytecode")?;
        self.rows.iter().try_for_each(|(statement, remarks)| writeln!(out, "  {statement:<width$}  # {remarks}"))
    }
}
