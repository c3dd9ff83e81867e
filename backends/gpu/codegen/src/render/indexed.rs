//! Gathers and scatters: elementwise kernels over the indices, which also reach one array through them.

use super::Writer;
use super::library::type_name;
use crate::variant::{Access, Word, own};

impl Writer<'_> {
    pub(super) fn indexed(&mut self, access: Access, ndim: usize, nodes: &[usize]) {
        let variant = self.variant;
        let last = variant.kernel.args.len() - 1;
        let word = |number: usize| format!("w.{}", Word::Own(number));
        let (bits, at, count) = (word(own::TABLE_BITS), variant.offset(variant.position()), word(own::INDEX_COUNT));
        let [index, value] = [0, 1].map(|at| format!("v{}", nodes.get(at).unwrap_or(&0)));
        let claim = format!("(a{}, {bits}, {index}, {at}, {count})", last - 1);
        let action = match access {
            Access::Gather => format!("{} = a{last}[target];", variant.element(last - 1)),
            Access::Add => format!("add_into_{}(a{last}, target, {value});", type_name(variant.kernel.args[last])),
            Access::Claim => format!("stake_claim{claim};"),
            Access::Store => format!("if (holds_claim{claim}) a{last}[target] = {value};"),
        };
        let mask = nodes.get(2).map_or(String::new(), |mask| format!(" && v{mask}"));
        self.map_then(1, &|writer| {
            emit!(writer, "if ((u64){index} < (u64){}{mask}) {{", word(own::INDEXED_SIZE));
            emit!(writer, "idx rest = {index}, target = w.{};", Word::Offset(last));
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
