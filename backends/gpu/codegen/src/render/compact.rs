//! Compaction by a mask. The nest is one level in C order, of which each group takes a stretch.

use ndfuse_core::kernel::Value;

use super::Writer;
use super::library::type_name;
use crate::nest::Level;
use crate::variant::{COMPACTED_RUN, Word, own};

/// The bits of a count of up to 256 threads. The counts for a whole run fit one `u64`, and are summed as one.
const COUNT_BITS: usize = 64 / COMPACTED_RUN;

impl Writer<'_> {
    /// Returns the array of the groups' counts.
    fn open_compaction(&mut self) -> usize {
        self.declare_local("u64", "exchange", self.variant.threads);
        self.offsets(Level::Outer);
        self.offsets(Level::Middle);
        emit!(self, "u64 count = 0, all;");
        self.variant.kernel.args.len() - 2
    }

    pub(super) fn count(&mut self, mask: Value) {
        let (variant, counts) = (self.variant, self.open_compaction());
        self.open_level(Level::Inner);
        self.values(&|array| variant.element(array));
        emit!(self, "count += v{mask};");
        self.close(1);
        emit!(self, "sum_before(count, exchange, &all);");
        emit!(self, "if (thread == 0) a{counts}[group] = all;");
    }

    pub(super) fn compact(&mut self, mask: Value, value: Option<Value>) {
        let (variant, counts) = (self.variant, self.open_compaction());
        let (out, field) = (counts + 1, format!(">> {COUNT_BITS} * member & {}", (1 << COUNT_BITS) - 1));
        let open_members = |writer: &mut Self| {
            emit!(writer, "#pragma unroll");
            emit!(writer, "for (idx member = 0; member < {COMPACTED_RUN}; member++) {{");
        };
        emit!(self, "for (idx earlier = thread; earlier < group; earlier += THREADS) count += a{counts}[earlier];");
        emit!(self, "sum_before(count, exchange, &all);");
        emit!(self, "idx written = all;");
        emit!(self, "for (idx base = c_begin; base < c_end; base += THREADS * {COMPACTED_RUN}) {{");
        emit!(self, "{} kept[{COMPACTED_RUN}];", type_name(variant.kernel.args[out]));
        emit!(self, "u64 chosen = 0;");
        open_members(self);
        emit!(self, "const idx c = base + member * THREADS + thread;");
        emit!(self, "if (c < c_end) {{");
        self.values(&|array| variant.element(array));
        emit!(self, "kept[member] = {};", value.map_or("c".into(), |value| format!("v{value}")));
        emit!(self, "chosen |= (u64)v{mask} << {COUNT_BITS} * member;");
        self.close(2);
        emit!(self, "const u64 before = sum_before(chosen, exchange, &all);");
        open_members(self);
        emit!(self, "const idx rank = written + (idx)(before {field});");
        // Foreign code may have changed the mask since the output was sized.
        let (size, offset) = (Word::Own(own::COMPACTED_SIZE), Word::Offset(out));
        emit!(self, "if ((chosen {field}) && rank < w.{size}) a{out}[w.{offset} + rank] = kept[member];");
        emit!(self, "written += (idx)(all {field});");
        self.close(2);
    }
}
