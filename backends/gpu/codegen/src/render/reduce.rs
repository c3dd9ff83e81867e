//! Reductions and arg-reductions. Each thread folds its own elements, the threads of a warp combine by
//! shuffles, and the warps through local memory.

use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::{Sink, Value};
use ndfuse_core::{DType, Kind, Number, Op, Scalar};

use super::Writer;
use super::library::type_name;
use super::values::{apply, cast, constant, loaded};
use crate::nest::{Level, locates};
use crate::variant::{Form, Pass, Variant, Word, own, total_dtype};

/// A sink that folds.
pub(super) struct Total {
    pub array: usize,
    pub value: Value,
    pub fold: Fold,
    pub dtype: DType,
}

impl Total {
    pub fn all(variant: &Variant) -> Vec<Total> {
        let total = |&Sink { arg, value, fold, .. }: &Sink| {
            let dtype = total_dtype(fold?, variant.kernel.nodes[value].dtype);
            Some(Total { array: arg, value, fold: fold?, dtype })
        };
        variant.kernel.sinks.iter().filter_map(total).collect()
    }

    /// The present element, in the total's type.
    pub fn term(&self, variant: &Variant) -> String {
        cast(&format!("v{}", self.value), variant.kernel.nodes[self.value].dtype, self.dtype)
    }

    /// The local array through which the threads pass totals of this type.
    fn exchange(&self) -> String {
        format!("exchange_{}", type_name(self.dtype))
    }

    fn locates(&self) -> bool {
        locates(Some(self.fold))
    }

    /// The variables that hold the total and its position, in one lane.
    fn variables(&self, lane: &str) -> [String; 2] {
        ["total", "place"].map(|name| format!("{name}{}[{lane}]", self.array))
    }

    /// What a lane has to store in an array of this type.
    fn result(&self, lane: &str, dtype: DType) -> String {
        let [value, place] = self.variables(lane);
        if self.locates() { place } else { cast(&value, self.dtype, dtype) }
    }

    /// The total of no elements. A finished sum starts from positive zero, as NumPy's does, and a part from negative
    /// zero, which changes nothing.
    fn empty(&self, pass: Pass) -> Scalar {
        let (lowest, highest) = match (self.dtype.kind(), self.dtype.integer_range()) {
            (_, Some((lowest, highest))) => (Number::Int(lowest), Number::Int(highest)),
            (Kind::Bool, _) => (Number::Bool(false), Number::Bool(true)),
            _ => (Number::Complex(f64::NEG_INFINITY, f64::NEG_INFINITY), Number::Complex(f64::INFINITY, f64::INFINITY)),
        };
        let number = match self.fold {
            Fold::ArgMax | Fold::Reduce(Op::Maximum) => lowest,
            Fold::ArgMin | Fold::Reduce(Op::Minimum) => highest,
            Fold::Reduce(Op::Multiply | Op::LogicalAnd) => Number::Int(1),
            _ if pass == Pass::Parts => Number::Complex(-0.0, -0.0),
            _ => Number::Int(0),
        };
        Scalar::new(self.dtype, number)
    }
}

impl Writer<'_> {
    pub(super) fn reduce(&mut self, pass: Pass, packing: [usize; 2], lanes: usize) {
        let totals = Total::all(self.variant);
        let (merges, pass) = if pass == Pass::PartsAndMerge { (true, Pass::Parts) } else { (false, pass) };
        self.open_in_step(Level::Outer);
        if self.variant.inner_is_folded {
            self.along_rows(&totals, pass, packing, lanes);
        } else {
            self.down_columns(&totals, pass, lanes);
        }
        self.close(1);
        if merges {
            self.merge_if_last(&totals);
        }
    }

    /// The array that takes the first arg-reduction's best values.
    fn first_best_values(&self, totals: &[Total]) -> usize {
        let merges = matches!(self.variant.form, Form::Reduce { pass: Pass::PartsAndMerge, .. });
        let later = totals.iter().filter(|total| total.locates()).count() + if merges { totals.len() + 1 } else { 0 };
        self.variant.kernel.args.len() - later
    }

    /// The group that finishes last merges the parts' totals, in the order that a launch for that would. Its first thread
    /// has stored the totals, and the fences order those stores before the count, and the count before the loads.
    fn merge_if_last(&mut self, totals: &[Total]) {
        let (variant, finished) = (self.variant, self.variant.kernel.args.len() - 1);
        let first = |array: usize| format!("a{array}[w.{}", Word::Offset(array));
        let (threads, stride) = (format!("w.{}", Word::Own(own::MERGING_THREADS)), Word::Own(own::PART_STRIDE));
        self.declare_local("u32", "earlier", 1);
        emit!(self, "const idx parts = w.m_groups * w.c_groups;");
        emit!(self, "if (thread == 0) {{");
        emit!(self, "FENCE;");
        emit!(self, "earlier[0] = ATOMIC_ADD_u32(&{}], 1u);", first(finished));
        emit!(self, "FENCE;");
        self.close(1);
        emit!(self, "GLOBAL_BARRIER;");
        emit!(self, "if (earlier[0] == parts - 1) {{");
        emit!(self, "FENCE;");
        self.start_totals(totals, Pass::Merge, 1, "1");
        emit!(self, "for (idx part = thread; part < parts; part += {threads}) {{");
        let (mut best_values, of_part) =
            (self.first_best_values(totals), |array| format!("{} + part * w.{stride}]", first(array)));
        for total in totals {
            let values = if total.locates() { best_values } else { total.array };
            self.combine(total, "0", [loaded(total.dtype, &of_part(values)), of_part(total.array)]);
            best_values += usize::from(total.locates());
        }
        self.close(1);
        self.combine_threads(totals, &threads, "1");
        emit!(self, "if (thread == 0) {{");
        for (total, array) in totals.iter().zip(finished - totals.len()..) {
            emit!(self, "{}] = {};", first(array), total.result("0", variant.kernel.args[array]));
        }
        emit!(self, "{}] = 0;", first(finished));
        self.close(2);
    }

    /// The number of the group's part of the folded axes.
    pub(super) fn part(&self) -> &'static str {
        if self.variant.inner_is_folded { "(m_group * w.c_groups + c_group)" } else { "m_group" }
    }

    fn along_rows(&mut self, totals: &[Total], pass: Pass, packing: [usize; 2], lanes: usize) {
        self.start_totals(totals, pass, lanes, &lanes.to_string());
        emit!(self, "if (k < k_end) {{");
        self.offsets(Level::Outer);
        self.open_level(Level::Middle);
        if lanes == 1 {
            self.inner_loops(packing, &|writer| writer.take_in(totals, pass, "0"));
        } else {
            self.open_blocks(lanes);
            self.lane_loops(lanes, &|writer| writer.take_in(totals, pass, "lane"));
            self.close(1);
        }
        self.close(2);
        for half in (0..lanes.ilog2()).rev().map(|power| 1 << power) {
            emit!(self, "for (idx lane = 0; lane < {half}; lane++) {{");
            totals.iter().for_each(|total| self.combine(total, "lane", total.variables(&format!("lane + {half}"))));
            self.close(1);
        }
        self.combine_threads(totals, "m_threads * c_threads", "1");
        emit!(self, "if (k < k_end && m_thread == 0 && c_thread == 0) {{");
        self.offsets(Level::Outer);
        self.store_totals(totals, pass, "0");
        self.close(1);
    }

    fn down_columns(&mut self, totals: &[Total], pass: Pass, lanes: usize) {
        self.open_blocks(lanes);
        self.start_totals(totals, pass, lanes, "width");
        emit!(self, "if (k < k_end && first < c_end) {{");
        self.offsets(Level::Outer);
        self.open_level(Level::Middle);
        self.lane_loops(lanes, &|writer| writer.take_in(totals, pass, "lane"));
        self.close(2);
        self.combine_threads(totals, "m_threads * c_threads", "c_threads");
        emit!(self, "if (k < k_end && first < c_end && m_thread == 0) {{");
        self.offsets(Level::Outer);
        self.open_lanes();
        self.store_totals(totals, pass, "lane");
        self.close(3);
    }

    fn start_totals(&mut self, totals: &[Total], pass: Pass, lanes: usize, used: &str) {
        for total in totals {
            let ([values, places], [value, place]) = (total.variables(&lanes.to_string()), total.variables("lane"));
            emit!(self, "{} {values};", type_name(total.dtype));
            emit!(self, "for (idx lane = 0; lane < {used}; lane++) {value} = {};", constant(total.empty(pass)));
            if total.locates() {
                emit!(self, "i64 {places};");
                emit!(self, "for (idx lane = 0; lane < {used}; lane++) {place} = (u64)-1 >> 1;");
            }
        }
    }

    /// Folds the present element into a lane.
    fn take_in(&mut self, totals: &[Total], pass: Pass, lane: &str) {
        let variant = self.variant;
        for total in totals {
            let place =
                if pass == Pass::Merge { format!("v{}", total.value + 1) } else { variant.offset(variant.position()) };
            self.combine(total, lane, [total.term(variant), place]);
        }
    }

    fn combine(&mut self, total: &Total, lane: &str, [value, place]: [String; 2]) {
        let [own_value, own_place] = total.variables(lane);
        let name = match total.fold {
            Fold::Reduce(op) | Fold::Scan(op) => {
                return emit!(self, "{own_value} = {};", apply(op, total.dtype, &[&own_value, &value]));
            }
            Fold::ArgMax => "argmax",
            Fold::ArgMin => "argmin",
        };
        emit!(self, "if ({name}_{}({value}, {place}, {own_value}, {own_place})) {{", type_name(total.dtype));
        emit!(self, "{own_value} = {value};");
        emit!(self, "{own_place} = {place};");
        self.close(1);
    }

    /// Leaves each total with the first of the threads that share it, which lie `spacing` apart among `span`.
    fn combine_threads(&mut self, totals: &[Total], span: &str, spacing: &str) {
        if self.is_alone() {
            return;
        }
        emit!(self, "for (idx gap = ({span} < WARP ? {span} : WARP) / 2; gap >= {spacing}; gap /= 2) {{");
        for total in totals {
            let ([value, place], exchange, array) = (total.variables("0"), total.exchange(), total.array);
            self.declare_local(&type_name(total.dtype), &exchange, self.variant.threads);
            emit!(self, "{} other{array};", type_name(total.dtype));
            emit!(self, "SHUFFLE_DOWN(other{array}, {value}, {exchange}, gap);");
            if total.locates() {
                self.declare_local("i64", "exchange_places", self.variant.threads);
                emit!(self, "i64 other_place{array};");
                emit!(self, "SHUFFLE_DOWN(other_place{array}, {place}, exchange_places, gap);");
            }
            self.combine(total, "0", [format!("other{array}"), format!("other_place{array}")]);
        }
        self.close(1);
        emit!(self, "const idx stretch = {spacing} > WARP ? {spacing} : WARP;");
        emit!(self, "if ({span} > stretch) {{");
        for total in totals {
            let ([value, place], exchange) = (total.variables("0"), total.exchange());
            emit!(self, "{exchange}[thread] = {value};");
            if total.locates() {
                emit!(self, "exchange_places[thread] = {place};");
            }
            emit!(self, "BARRIER;");
            emit!(
                self,
                "for (idx gap = stretch; gap < {span} && (thread & ({span} - 1)) < {spacing}; gap += stretch) {{"
            );
            self.combine(total, "0", [format!("{exchange}[thread + gap]"), "exchange_places[thread + gap]".into()]);
            self.close(1);
            emit!(self, "BARRIER;");
        }
        self.close(1);
    }

    fn store_totals(&mut self, totals: &[Total], pass: Pass, lane: &str) {
        let variant = self.variant;
        let part = format!(" + {} * w.{}", self.part(), Word::Own(own::PART_STRIDE));
        let target = |array: usize| {
            let along = if variant.inner_is_folded { String::new() } else { variant.along(array) };
            format!("a{array}[k_at{array}{along}{}]", if pass == Pass::Parts { &part } else { "" })
        };
        let mut best_values = self.first_best_values(totals);
        for total in totals {
            let [value, _] = total.variables(lane);
            emit!(self, "{} = {};", target(total.array), total.result(lane, variant.kernel.args[total.array]));
            if total.locates() && pass == Pass::Parts {
                emit!(self, "{} = {value};", target(best_values));
                best_values += 1;
            }
        }
    }
}
