//! Gathers and scatters: elementwise kernels over the indices, which also reach one array through them.

use ndfuse_core::{Number, Op, Scalar};

use super::Writer;
use super::library::type_name;
use super::values::{apply, constant};
use crate::variant::{Access, BIN_BYTES, Keys, Word, own};

fn word(number: usize) -> String {
    format!("w.{}", Word::Own(number))
}

impl Writer<'_> {
    pub(super) fn indexed(&mut self, access: Access, keys: Keys, ndim: usize, nodes: &[usize]) {
        let variant = self.variant;
        let (last, size) = (variant.kernel.args.len() - 1, word(own::INDEXED_SIZE));
        let (dtype, other) = (variant.kernel.args[last], last - 1 - usize::from(keys != Keys::Positions));
        let (bits, at, count) = (word(own::TABLE_BITS), variant.offset(variant.position()), word(own::INDEX_COUNT));
        let (name, value) = (type_name(dtype), format!("v{}", nodes.get(1).unwrap_or(&0)));
        let claim = format!("(a{other}, {bits}, picked, {at}, {count})");
        let action = match access {
            Access::Gather => format!("{} = a{last}[target];", variant.element(other)),
            Access::Add => format!("add_into_GLOBAL_{name}(a{last}, target, {value});"),
            Access::Bin if self.is_alone() => {
                format!("bins[picked] = {};", apply(Op::Add, dtype, &["bins[picked]", &value]))
            }
            Access::Bin => format!("add_into_SHARED_{name}(bins, picked, {value});"),
            Access::Claim => format!("stake_claim{claim};"),
            Access::Store => format!("if (holds_claim{claim}) a{last}[target] = {value};"),
        };
        let each_bin = format!("for (idx picked = thread; picked < {size}; picked += THREADS)");
        if access == Access::Bin {
            self.declare_local(&name, "bins", BIN_BYTES / dtype.size());
            // Adding negative zero changes nothing.
            emit!(self, "{each_bin} bins[picked] = {};", constant(Scalar::new(dtype, Number::Complex(-0.0, -0.0))));
            self.meet();
        }
        let mask = nodes.get(2).map_or(String::new(), |mask| format!(" && v{mask}"));
        self.map_then(1, &|writer| {
            writer.pick(keys, nodes[0], &at);
            emit!(writer, "if ((u64)picked < (u64){size}{mask}) {{");
            writer.find_target(ndim);
            writer.line(&action);
            writer.close(1);
        });
        if access == Access::Bin {
            self.meet();
            emit!(self, "{each_bin} {{");
            self.find_target(ndim);
            emit!(self, "add_into_GLOBAL_{name}(a{last}, target, bins[picked]);");
            self.close(1);
        }
    }

    /// Defines `picked`, a position in the indexed array. A key that is outside gives none, and raises the flag.
    fn pick(&mut self, keys: Keys, key: usize, position: &str) {
        emit!(self, "i64 picked = v{key};");
        if keys == Keys::Positions {
            return;
        }
        let (rows, row, flag) = (word(own::KEYED_ROWS), word(own::KEYED_ROW_SIZE), self.variant.kernel.args.len() - 2);
        emit!(self, "if (picked < 0) picked += {rows};");
        emit!(self, "if ((u64)picked >= (u64){rows}) {{");
        emit!(self, "COMPARE_EXCHANGE_u32(a{flag} + w.{}, 0u, 1u);", Word::Offset(flag));
        emit!(self, "picked = -1;");
        self.close(1);
        if keys == Keys::OfRows {
            emit!(self, "else picked = picked * {row} + ({position}) % {row};");
        }
    }

    /// Defines `target`, the offset of the element that is `picked`.
    fn find_target(&mut self, ndim: usize) {
        emit!(self, "idx rest = picked, target = w.{};", Word::Offset(self.variant.kernel.args.len() - 1));
        for axis in (0..ndim).rev() {
            let [extent, stride] = [0, 1].map(|field| word(own::INDEXED_AXES + 2 * axis + field));
            if axis == 0 {
                emit!(self, "target += rest * {stride};");
            } else {
                emit!(self, "target += rest % {extent} * {stride};");
                emit!(self, "rest /= {extent};");
            }
        }
    }
}
