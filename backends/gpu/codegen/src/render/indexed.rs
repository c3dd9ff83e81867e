//! Gathers and scatters: elementwise kernels over the indices, which also reach one array through them.

use super::Writer;
use super::library::type_name;
use crate::variant::{Access, Word, own};

impl Writer<'_> {
    pub(super) fn indexed(&mut self, access: Access, ndim: usize) {
        let variant = self.variant;
        let last = variant.kernel.args.len() - 1;
        let word = |number: usize| format!("w.{}", Word::Own(number));
        let (bits, at, count) = (word(own::TABLE_BITS), variant.offset(variant.position()), word(own::INDEX_COUNT));
        let claim = format!("(a{}, {bits}, v0, {at}, {count})", last - 1);
        let action = match access {
            Access::Gather => format!("{} = a{last}[target];", variant.element(1)),
            Access::Add => format!("add_into_{}(a{last}, target, v1);", type_name(variant.kernel.args[last])),
            Access::Claim => format!("stake_claim{claim};"),
            Access::Store => format!("if (holds_claim{claim}) a{last}[target] = v1;"),
        };
        let mask = if variant.kernel.nodes.len() > 2 { " && v2" } else { "" };
        self.map_then(1, &|writer| {
            emit!(writer, "if ((u64)v0 < (u64){}{mask}) {{", word(own::INDEXED_SIZE));
            emit!(writer, "idx rest = v0, target = w.{};", Word::Offset(last));
            for axis in (0..ndim).rev() {
                let [extent, stride] = [0, 1].map(|field| word(own::INDEXED_AXES + 2 * axis + field));
                if axis == 0 {
                    emit!(writer, "target += rest * {stride};");
                } else {
                    emit!(writer, "target += rest % {extent} * {stride};");
                    emit!(writer, "rest /= {extent};");
                }
            }
            writer.line(&action);
            writer.close(1);
        });
    }
}
