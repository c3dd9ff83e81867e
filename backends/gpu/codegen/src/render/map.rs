//! Elementwise kernels.

use super::Writer;
use super::library::type_name;
use crate::grid::COALESCED;
use crate::nest::Level;

impl Writer<'_> {
    pub(super) fn map(&mut self, pack: usize) {
        self.map_then(pack, &|_| {});
    }

    /// Computes every element's values, and has `then` write what follows for each.
    pub(super) fn map_then(&mut self, pack: usize, then: &dyn Fn(&mut Self)) {
        self.open_level(Level::Outer);
        self.open_level(Level::Middle);
        self.inner_loops([pack, 1], then);
        self.close(2);
    }

    /// The box is one square. Its threads swap roles to fill the tiles, so that those loads are coalesced too.
    pub(super) fn staged_map(&mut self, arrays: &[usize]) {
        let variant = self.variant;
        for &array in arrays {
            // The spare column puts the elements of a column in different banks.
            emit!(self, "LOCAL {} tile{array}[{COALESCED}][{COALESCED} + 1];", type_name(variant.kernel.args[array]));
        }
        emit!(self, "const idx k = k_begin;");
        self.offsets(Level::Outer);
        emit!(
            self,
            "for (idx c = c_begin + m_thread, m = m_begin + c_thread; c < c_end && m < m_end; c += m_threads) {{"
        );
        self.offsets(Level::Middle);
        for &array in arrays {
            emit!(self, "tile{array}[c - c_begin][m - m_begin] = {};", variant.element(array));
        }
        self.close(1);
        emit!(self, "BARRIER;");
        self.open_level(Level::Middle);
        self.open_level(Level::Inner);
        self.values(&|array| {
            if arrays.contains(&array) {
                format!("tile{array}[c - c_begin][m - m_begin]")
            } else {
                variant.element(array)
            }
        });
        self.close(2);
    }
}
