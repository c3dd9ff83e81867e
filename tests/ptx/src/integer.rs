//! Arithmetic on integers, bits and predicates. The bits of a result above its type's are unspecified.

use crate::Result;
use crate::module::{Instruction, Kind, Modifier, Opcode, Type};

#[inline]
pub fn compute(instruction: &Instruction, [a, b, c, d]: [u64; 4], carry: &mut u64) -> Result<u64> {
    use Opcode::*;
    let (own, opcode) = (instruction.types[0], instruction.opcode);
    let (bits, unsigned) = (own.bits, Type { kind: Kind::Unsigned, ..own });
    // Wide enough to hold either signedness, and with wrapping, every bit of a product.
    let wide = |value: u64| {
        if own.kind == Kind::Signed { own.extend(value) as i64 as i128 } else { own.extend(value) as i128 }
    };
    let (x, y) = (wide(a), wide(b));
    let mut add = |left: u64, sign: i128, right: u64| {
        let carried = if matches!(opcode, Addc | Subc | Madc) { *carry } else { 0 };
        let sum = unsigned.extend(left) as i128 + sign * (unsigned.extend(right) as i128 + carried as i128);
        if instruction.has(Modifier::Cc) {
            *carry = (sum >> bits & 1) as u64;
        }
        sum as u64
    };
    let product = || (x.wrapping_mul(y) >> if instruction.has(Modifier::Hi) { bits } else { 0 }) as u64;
    let field = |start: u64, length: u64| ((1u128 << (length & 255).min(64)) - 1) << (start & 255).min(64);
    let pair = unsigned.extend(b) << 32 | unsigned.extend(a);
    Ok(match opcode {
        Add | Addc => add(a, 1, b),
        Sub | Subc => add(a, -1, b),
        Mul => product(),
        Mad if instruction.has(Modifier::Wide) => product().wrapping_add(c),
        Mad | Madc => add(product(), 1, c),
        // What a division by zero gives is unspecified.
        Div => x.checked_div(y).unwrap_or(-1) as u64,
        Rem => x.checked_rem(y).unwrap_or(-1) as u64,
        Abs => x.unsigned_abs() as u64,
        Neg => a.wrapping_neg(),
        Min => x.min(y) as u64,
        Max => x.max(y) as u64,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Not => !a,
        Shl => (x << (b as u32).min(bits)) as u64,
        Shr => (x >> (b as u32).min(bits)) as u64,
        Shf => {
            let count = if instruction.has(Modifier::Wrap) { c as u32 % 32 } else { (c as u32).min(32) };
            if instruction.has(Modifier::L) { pair << count >> 32 } else { pair >> count }
        }
        Popc => unsigned.extend(a).count_ones().into(),
        Clz => (unsigned.extend(a).leading_zeros() + bits - 64).into(),
        Brev => a.reverse_bits() >> (64 - bits),
        Bfind => match (x.max(!x) as u64).checked_ilog2() {
            Some(highest) if instruction.has(Modifier::Shiftamt) => (bits - 1 - highest).into(),
            found => found.unwrap_or(u32::MAX).into(),
        },
        Bfe if c & 255 == 0 => 0,
        Bfe => Type { bits: (c as u32 & 255).min(64), ..own }.extend((x >> (b & 255).min(64)) as u64),
        Bfi => (u128::from(b) & !field(c, d) | u128::from(a) << (c & 255).min(64) & field(c, d)) as u64,
        Prmt => {
            let byte = |choice: u64| match pair.to_le_bytes()[choice as usize & 7] {
                byte if choice & 8 == 0 => byte,
                byte => (byte as i8 >> 7) as u8,
            };
            u32::from_le_bytes([0, 4, 8, 12].map(|shift| byte(c >> shift))).into()
        }
        _ => return Err("this instruction is not known for integers".into()),
    })
}
