//! Scans. A group goes along the axis a step at a time, and carries the total on.
//!
//! In a step each thread scans a run of neighbouring elements by itself. The runs' totals are scanned within each warp by
//! shuffles, and across the warps through local memory.

use ndfuse_core::bytecode::Fold;
use ndfuse_core::{Number, Scalar};

use super::Writer;
use super::library::type_name;
use super::reduce::Total;
use super::values::{apply, cast, constant};
use crate::nest::Level;
use crate::variant::{Word, own, scan_run};

impl Total {
    /// Earlier elements stay on the left, where ties and NaNs are decided.
    fn joined(&self, earlier: &str, later: &str) -> String {
        let Fold::Scan(op) = self.fold else { unreachable!("reductions run apart from scans") };
        apply(op, self.dtype, &[earlier, later])
    }
}

impl Writer<'_> {
    pub(super) fn scan(&mut self, carried: bool) {
        let (variant, totals, run) = (self.variant, Total::all(self.variant), scan_run(self.variant.threads));
        let (along, across) =
            if variant.inner_is_folded { (Level::Inner, Level::Middle) } else { (Level::Middle, Level::Inner) };
        self.open_in_step(Level::Outer);
        self.open_in_step(across);
        emit!(self, "const b8 is_inside = k < k_end && {across} < {across}_end;");
        self.offsets(Level::Outer);
        self.start_carries(&totals, carried);

        emit!(self, "for (idx base = {along}_begin; base < {along}_end; base += {along}_threads * {run}) {{");
        for Total { array, dtype, .. } in &totals {
            emit!(self, "{} running{array}[{run}];", type_name(*dtype));
            self.for_members(&format!("running{array}[member] = carry{array};"));
        }
        self.open_members(along);
        self.values(&|array| variant.element(array));
        totals.iter().for_each(|total| emit!(self, "running{}[member] = {};", total.array, total.term(variant)));
        self.close(2);
        for total in &totals {
            let (carry, only) = (format!("carry{}", total.array), format!("running{}[0]", total.array));
            if self.is_alone() {
                emit!(self, "{carry} = {only} = base > 0 ? {} : {only};", total.joined(&carry, &only));
            } else {
                self.scan_step(total, &totals);
            }
        }
        self.open_members(along);
        for &Total { array, dtype, .. } in &totals {
            let result = cast(&format!("running{array}[member]"), dtype, variant.kernel.args[array]);
            emit!(self, "{} = {result};", variant.element(array));
        }
        self.close(5);
    }

    /// Runs a statement for each `member` of a thread's run.
    fn for_members(&mut self, statement: &str) {
        emit!(self, "#pragma unroll");
        emit!(self, "for (idx member = 0; member < {}; member++) {statement}", scan_run(self.variant.threads));
    }

    /// Opens the loop over the elements that this thread loads and stores. Neighbouring threads have those that are
    /// neighbours in memory, so along the inner axis these are not the thread's run.
    fn open_members(&mut self, along: Level) {
        self.for_members("{");
        match along {
            Level::Inner => emit!(self, "const idx c = base + member * c_threads + c_thread;"),
            _ => emit!(self, "const idx m = base + m_thread * {} + member;", scan_run(self.variant.threads)),
        }
        emit!(self, "if (is_inside && {along} < {along}_end) {{");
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
            for (total, source) in totals.iter().zip(variant.kernel.args.len() - totals.len()..) {
                let along = if variant.inner_is_folded { String::new() } else { variant.along(source) };
                emit!(self, "carry{} = a{source}[k_at{source}{along} + ({part} - 1) * w.{stride}];", total.array);
            }
            self.close(1);
        }
    }

    /// Turns the threads' elements into running totals. All the `totals` take turns at one local array.
    fn scan_step(&mut self, total: &Total, totals: &[Total]) {
        let (variant, name, run) = (self.variant, type_name(total.dtype), scan_run(self.variant.threads));
        let widest = totals.iter().map(|total| total.dtype).max_by_key(|dtype| dtype.size()).unwrap_or(total.dtype);
        self.declare_local(
            &type_name(widest),
            "staging",
            variant.threads * if variant.inner_is_folded { run } else { 1 },
        );
        let (running, own) = (format!("running{}", total.array), format!("running{}[member]", total.array));
        let (in_memory, in_run) = (
            format!("(thread - c_thread) * {run} + member * c_threads + c_thread"),
            format!("thread * {run} + member"),
        );
        let transpose = |writer: &mut Self, from: &str, to: &str| {
            for statement in [format!("exchange[{from}] = {own};"), format!("{own} = exchange[{to}];")] {
                writer.for_members(&statement);
                writer.line("BARRIER;");
            }
        };
        emit!(self, "{{");
        emit!(self, "SHARED {name}* exchange = (SHARED {name}*)staging;");
        if variant.inner_is_folded {
            transpose(self, &in_memory, &in_run);
        }
        self.for_members(&format!(
            "if (member > 0) {own} = {};",
            total.joined(&format!("{running}[member - 1]"), &own)
        ));
        emit!(self, "{name} through = {running}[{}], before = through, other;", run - 1);
        self.total_before(total);
        self.for_members(&format!("if (has_before) {own} = {};", total.joined("before", &own)));
        if variant.inner_is_folded {
            transpose(self, &in_run, &in_memory);
        }
        self.close(1);
    }

    /// From each run's total in `through`, defines the total `before` the run, if there is one, and moves the carry on.
    ///
    /// The `span` threads of a row lie together, and neighbours along the axis are `spacing` apart. A `stretch` of them can
    /// reach each other by shuffles.
    fn total_before(&mut self, total: &Total) {
        let (carry, spacing) =
            (format!("carry{}", total.array), if self.variant.inner_is_folded { "1" } else { "c_threads" });
        emit!(self, "const idx span = m_threads * c_threads, spacing = {spacing}, place = thread & (span - 1);");
        emit!(
            self,
            "const idx stretch = span < WARP ? span : spacing > WARP ? spacing : WARP, lane = place & (stretch - 1);"
        );
        emit!(self, "for (idx gap = spacing; gap < stretch; gap *= 2) {{");
        emit!(self, "SHUFFLE_UP(other, through, exchange, gap);");
        emit!(self, "if (lane >= gap) through = {};", total.joined("other", "through"));
        self.close(1);
        emit!(self, "exchange[thread] = through;");
        emit!(self, "BARRIER;");
        emit!(self, "b8 has_before = base > 0 || place >= stretch;");
        emit!(self, "for (idx first = 0; first < span; first += stretch) {{");
        emit!(self, "if (first == place - lane) before = {carry};");
        emit!(self, "other = exchange[thread - place + first + stretch - spacing + (place & (spacing - 1))];");
        emit!(self, "{carry} = base > 0 || first > 0 ? {} : other;", total.joined(&carry, "other"));
        self.close(1);
        emit!(self, "if (lane >= spacing) {{");
        emit!(self, "other = exchange[thread - spacing];");
        emit!(self, "before = has_before ? {} : other;", total.joined("before", "other"));
        emit!(self, "has_before = 1;");
        self.close(1);
        emit!(self, "BARRIER;");
    }
}
