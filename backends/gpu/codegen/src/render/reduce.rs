//! Reductions and arg-reductions. Each thread folds its own elements, and then a group's threads combine in a tree.

use ndfuse_core::bytecode::Fold;
use ndfuse_core::kernel::{Sink, Value};
use ndfuse_core::{DType, Kind, Number, Op, Scalar};

use super::Writer;
use super::library::type_name;
use super::values::{apply, cast, constant};
use crate::nest::{Level, locates};
use crate::variant::{Pass, Variant, Word, own, total_dtype};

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
    pub fn exchange(&self) -> String {
        format!("exchange_{}", type_name(self.dtype))
    }

    fn locates(&self) -> bool {
        locates(Some(self.fold))
    }

    /// The variables that hold the total and its position, in one lane.
    fn variables(&self, lane: &str) -> [String; 2] {
        ["total", "place"].map(|name| format!("{name}{}[{lane}]", self.array))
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
        self.declare_exchanges(&totals);
        self.open_in_step(Level::Outer);
        if self.variant.inner_is_folded {
            self.along_rows(&totals, pass, packing, lanes);
        } else {
            self.down_columns(&totals, pass, lanes);
        }
        self.close(1);
    }

    pub(super) fn declare_exchanges(&mut self, totals: &[Total]) {
        let threads = self.variant.threads;
        if self.is_alone() {
            return;
        }
        for total in DType::ALL.into_iter().filter_map(|dtype| totals.iter().find(|total| total.dtype == dtype)) {
            emit!(self, "LOCAL {} {}[{threads}];", type_name(total.dtype), total.exchange());
        }
        if totals.iter().any(Total::locates) {
            emit!(self, "LOCAL i64 exchange_places[{threads}];");
        }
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
        self.combine_threads(totals, "1");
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
        self.combine_threads(totals, "c_threads");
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

    /// Leaves each total with the first of the threads that share it, which lie `spacing` apart.
    fn combine_threads(&mut self, totals: &[Total], spacing: &str) {
        if self.is_alone() {
            return;
        }
        emit!(self, "for (idx gap = m_threads * c_threads / 2; gap >= {spacing}; gap /= 2) {{");
        for total in totals {
            let ([value, place], exchange) = (total.variables("0"), total.exchange());
            emit!(self, "{exchange}[thread] = {value};");
            if total.locates() {
                emit!(self, "exchange_places[thread] = {place};");
            }
            emit!(self, "BARRIER;");
            emit!(self, "if ((thread & (m_threads * c_threads - 1)) < gap) {{");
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
        let mut best_values = variant.kernel.args.len() - totals.iter().filter(|total| total.locates()).count();
        for total in totals {
            let [value, place] = total.variables(lane);
            let result =
                if total.locates() { place } else { cast(&value, total.dtype, variant.kernel.args[total.array]) };
            emit!(self, "{} = {result};", target(total.array));
            if total.locates() && pass == Pass::Parts {
                emit!(self, "{} = {value};", target(best_values));
                best_values += 1;
            }
        }
    }
}
