//! Matrix products. A group computes a square of the result, from tiles of both factors in local memory.

use ndfuse_core::{Number, Scalar};

use super::Writer;
use super::library::type_name;
use super::values::{cast, constant, loaded};
use crate::nest::Level;
use crate::variant::{Word, own, product_dtype};

/// The side of the square of results that one thread keeps, and the length of a tile along the summed axis.
fn blocking(threads: usize) -> (usize, usize) {
    if threads == 1 { (32, 32) } else { (4, 8) }
}

/// The side of a group's square.
pub(crate) fn tile_side(threads: usize) -> usize {
    threads.isqrt() * blocking(threads).0
}

impl Writer<'_> {
    pub(super) fn matmul(&mut self) {
        let variant = self.variant;
        let (dtype, threads) = (variant.kernel.args[0], variant.threads);
        let ((each, step), side, across) = (blocking(threads), tile_side(threads), threads.isqrt());
        let (name, zero) =
            (type_name(product_dtype(dtype)), constant(Scalar::new(product_dtype(dtype), Number::Int(0))));
        let (local, barrier) = if self.is_alone() { ("", "") } else { ("LOCAL ", "BARRIER;") };
        let [depth, left_stride, right_stride] =
            [own::DEPTH, own::DEPTH_STRIDES, own::DEPTH_STRIDES + 1].map(Word::Own);
        let each_row = format!("for (idx i = 0; i < {each}; i++)");
        let each_col = format!("for (idx j = 0; j < {each}; j++)");

        emit!(self, "{local}{name} left[{side}][{step}], right[{step}][{side}];");
        emit!(self, "{name} sums[{each}][{each}];");
        emit!(self, "{each_row} {each_col} sums[i][j] = {zero};");
        emit!(self, "const idx k = k_begin;");
        self.offsets(Level::Outer);
        emit!(self, "for (idx start = 0; start < w.{depth}; start += {step}) {{");

        // Both tiles are padded with zeros, so the padding adds nothing.
        let fill = |writer: &mut Self, slot: &str, inside: &str, element: String| {
            let value = cast(&loaded(dtype, &element), dtype, product_dtype(dtype));
            emit!(writer, "{slot} = {inside} && start + d < w.{depth} ? {value} : {zero};");
            writer.close(2);
        };
        emit!(self, "for (idx row = thread / {step}; row < {side}; row += {}) {{", threads.div_ceil(step));
        emit!(self, "for (idx d = thread % {step}; d < {step}; d += {}) {{", threads.min(step));
        let row_stride = Word::Stride { track: 0, axis: variant.ndim - 2 };
        let element = format!("a0[k_at0 + (m_begin + row) * w.{row_stride} + (start + d) * w.{left_stride}]");
        fill(self, "left[row][d]", "m_begin + row < m_end", element);
        emit!(self, "for (idx d = thread / {side}; d < {step}; d += {}) {{", threads.div_ceil(side));
        emit!(self, "for (idx col = thread % {side}; col < {side}; col += {}) {{", threads.min(side));
        emit!(self, "const idx c = c_begin + col;");
        fill(
            self,
            "right[d][col]",
            "c < c_end",
            format!("a1[k_at1 + (start + d) * w.{right_stride}{}]", variant.along(1)),
        );
        self.line(barrier);

        // A GPU keeps the sums in registers only if every loop over them is unrolled.
        let unroll = if self.is_alone() { "" } else { "#pragma unroll" };
        self.line(unroll);
        emit!(self, "{each_row} for (idx d = 0; d < {step}; d++) {{");
        emit!(self, "const {name} factor = left[i * {across} + m_thread][d];");
        emit!(self, "#pragma unroll");
        emit!(
            self,
            "{each_col} sums[i][j] = multiply_add_{name}(factor, right[d][j * {across} + c_thread], sums[i][j]);"
        );
        self.close(1);
        self.line(barrier);
        self.close(1);

        self.line(unroll);
        emit!(self, "{each_row} {{");
        emit!(self, "const idx m = m_begin + i * {across} + m_thread;");
        self.line(unroll);
        emit!(self, "{each_col} {{");
        emit!(self, "const idx c = c_begin + j * {across} + c_thread;");
        emit!(self, "if (m < m_end && c < c_end) {{");
        self.offsets(Level::Middle);
        emit!(self, "{} = {};", variant.element(2), cast("sums[i][j]", product_dtype(dtype), dtype));
        self.close(3);
    }
}
