//! Powers of single numbers.

use ndfuse_core::{DType, Op};
use ndfuse_loops::{Binary, Condition, Ty, Unary, Value as Word, has_fused_multiply_add};

use super::arithmetic::Rules;
use super::numbers::Number;
use super::{Attempt, Translator, expect};
use crate::loops::routines;
use crate::loops::types::Num;
use crate::loops::unit::Caution;

/// An integer's power is multiplied out up to this exponent.
pub const MOST_FACTORS: i64 = 8;

impl Translator<'_> {
    pub(super) fn power_of_integer(&mut self, base: Number, exponent: Number, dtype: DType) -> Attempt<Number> {
        let Some(count) = self.code.constant(exponent.re).filter(|count| (0..=MOST_FACTORS).contains(count)) else {
            expect(self.is_hopeful())?;
            let mut operand = |number| self.cast(number, dtype).and_then(|number| self.cast(number, DType::I64));
            let operands = [operand(base)?.re, operand(exponent)?.re];
            let power = self.call_c(routines::power_of_integer as _, &operands, Ty::Int);
            let has_failed = self.code.is(power, Condition::Equal, i64::MIN);
            self.guard(has_failed, false, self.blame(Caution::Careful))?;
            return self.cast(Number::real(Num::Int, power), dtype);
        };
        let (base, one) = (self.cast(base, dtype)?, Number::real(Num::Numpy(dtype), self.code.int(1)));
        (0..count).try_fold(one, |product, _| self.compute(Op::Multiply, dtype, &[product, base], Rules::Python))
    }

    /// The C library's `pow`, which is what `**` on a lone float is in both Python and NumPy.
    pub(super) fn power_of_float(&mut self, base: Number, exponent: Number, dtype: DType) -> Attempt<Word> {
        let (x, y) = (self.cast(base, dtype)?.re, self.cast(exponent, dtype)?.re);
        let (ty, function) =
            (self.code.ty(x), if dtype == DType::F32 { routines::powf as _ } else { routines::pow as _ });
        if dtype == DType::F32
            || self.code.float_constant(y) != Some(2.0)
            || !has_fused_multiply_add()
            || !cfg!(target_os = "linux")
        {
            let result = self.call_c(function, &[x, y], ty);
            return self.finite(result);
        }
        // The `pow` of glibc and musl rounds correctly unless the true value is within a few hundredths of a unit of
        // halfway. The rounding error of the product tells how near that is, unless it underflows.
        let square = self.code.binary(Binary::Multiply, x, x);
        let negated = self.code.unary(Unary::Negate, square);
        let error = self.code.multiply_add(x, x, negated);
        let (margin, least) = (self.code.float(ty, 1.0 + 1.0 / 16.0), self.code.float(ty, 1e-200));
        let nudged = self.code.multiply_add(error, margin, square);
        let (is_clear, is_normal) =
            (self.code.compare(Condition::Equal, nudged, square), self.code.compare(Condition::Less, least, square));
        let is_sure = self.code.binary(Binary::And, is_clear, is_normal);
        let ([sure, unsure], after) = (self.code.branch(is_sure, false), self.code.block());
        self.code.switch_to(sure);
        self.code.jump(after, &[square]);
        self.code.switch_to(unsure);
        self.code.mark_cold();
        let result = self.call_c(function, &[x, y], ty);
        self.finite(result)?;
        self.code.jump(after, &[result]);
        self.code.switch_to(after);
        Ok(self.code.parameter(after, ty))
    }
}
