//! Scans. A group goes along the axis a step at a time, scans each step across its threads, and carries the total on.

use ndfuse_core::bytecode::Fold;
use ndfuse_core::{Number, Scalar};

use super::Writer;
use super::library::type_name;
use super::reduce::Total;
use super::values::{apply, cast, constant};
use crate::nest::Level;
use crate::variant::{Word, own};

impl Total {
    /// Earlier elements stay on the left, where ties and NaNs are decided.
    fn follow(&self, earlier: &str) -> String {
        let (Fold::Scan(op), running) = (self.fold, format!("running{}", self.array)) else {
            unreachable!("reductions run apart from scans");
        };
        format!("{running} = {};", apply(op, self.dtype, &[earlier, &running]))
    }
}

impl Writer<'_> {
    pub(super) fn scan(&mut self, carried: bool) {
        let (variant, totals) = (self.variant, Total::all(self.variant));
        let (along, across, spacing) = match variant.inner_is_folded {
            true => (Level::Inner, Level::Middle, "1"),
            false => (Level::Middle, Level::Inner, "c_threads"),
        };
        self.declare_exchanges(&totals);
        self.open_in_step(Level::Outer);
        self.open_in_step(across);
        emit!(self, "const b8 is_inside = k < k_end && {across} < {across}_end;");
        self.start_carries(&totals, carried);

        self.open_in_step(along);
        for Total { array, dtype, .. } in &totals {
            emit!(self, "{} running{array} = carry{array};", type_name(*dtype));
        }
        self.open_element(along);
        self.values(&|array| variant.element(array));
        totals.iter().for_each(|total| emit!(self, "running{} = {};", total.array, total.term(variant)));
        self.close(1);
        totals.iter().for_each(|total| self.scan_step(total, along, spacing));
        self.open_element(along);
        for &Total { array, dtype, .. } in &totals {
            let result = cast(&format!("running{array}"), dtype, variant.kernel.args[array]);
            emit!(self, "{} = {result};", variant.element(array));
        }
        self.close(4);
    }

    fn open_element(&mut self, along: Level) {
        emit!(self, "if (is_inside && {along} < {along}_end) {{");
        self.offsets(Level::Outer);
        self.offsets(Level::Middle);
    }

    /// A carry is not used before the axis has begun, so no operation needs a neutral element.
    fn start_carries(&mut self, totals: &[Total], carried: bool) {
        let variant = self.variant;
        for &Total { array, dtype, .. } in totals {
            emit!(self, "{} carry{array} = {};", type_name(dtype), constant(Scalar::new(dtype, Number::Int(0))));
        }
        if carried {
            let (part, stride) = (self.part(), Word::Own(own::PART_STRIDE));
            emit!(self, "if (is_inside && {part} > 0) {{");
            self.offsets(Level::Outer);
            for (total, source) in totals.iter().zip(variant.kernel.args.len() - totals.len()..) {
                let along = variant.along(source);
                emit!(self, "carry{} = a{source}[k_at{source}{along} + ({part} - 1) * w.{stride}];", total.array);
            }
            self.close(1);
        }
    }

    /// Turns each thread's element into its running total. Neighbours along the axis are `spacing` threads apart.
    fn scan_step(&mut self, total: &Total, along: Level, spacing: &str) {
        let (array, exchange) = (total.array, total.exchange());
        if !self.is_alone() {
            emit!(self, "for (idx gap = 1; gap < {along}_threads; gap *= 2) {{");
            let earlier = total.follow(&format!("{exchange}[thread - gap * {spacing}]"));
            self.pass_on(total, &format!("if ({along}_thread >= gap) {earlier}"));
            self.close(1);
        }
        emit!(self, "if ({along}_base > 0) {}", total.follow(&format!("carry{array}")));
        if self.is_alone() {
            emit!(self, "carry{array} = running{array};");
        } else {
            let last = format!("thread + ({along}_threads - 1 - {along}_thread) * {spacing}");
            self.pass_on(total, &format!("carry{array} = {exchange}[{last}];"));
        }
    }

    /// Runs a statement that reads other threads' running totals.
    fn pass_on(&mut self, total: &Total, statement: &str) {
        emit!(self, "{}[thread] = running{};", total.exchange(), total.array);
        for line in ["BARRIER;", statement, "BARRIER;"] {
            self.line(line);
        }
    }
}
