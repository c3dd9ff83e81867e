//! Arithmetic on floats, and conversions. The processor rounds to the nearest, and software in the other directions.
//!
//! An approximate instruction gives the exact result here, but for those on float64, which keep only the upper word.

use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::Result;
use crate::module::{Instruction, Kind, Modifier, Opcode, Type};

fn direction(instruction: &Instruction) -> Option<Round> {
    use Modifier::*;
    let directions =
        [([Rz, Rzi], Round::TowardZero), ([Rm, Rmi], Round::TowardNegative), ([Rp, Rpi], Round::TowardPositive)];
    directions.into_iter().find(|(names, _)| names.iter().any(|&name| instruction.has(name))).map(|found| found.1)
}

/// A register's value. Every float is exactly a float64.
#[inline]
pub fn value(instruction: &Instruction, of: Type, bits: u64) -> f64 {
    match of.bits {
        64 => f64::from_bits(bits),
        32 => flushed(instruction, f32::from_bits(bits as u32)).into(),
        _ => f64::from_bits(narrowed::<Half, Double>(Half::from_bits((bits as u16).into()), None)),
    }
}

#[inline]
fn flushed(instruction: &Instruction, value: f32) -> f32 {
    if instruction.has(Modifier::Ftz) && value.is_subnormal() { 0f32.copysign(value) } else { value }
}

fn narrowed<From: FloatConvert<To>, To: Float>(value: From, direction: Option<Round>) -> u64 {
    value.convert_r(direction.unwrap_or(Round::NearestTiesToEven), &mut false).value.to_bits() as u64
}

/// A result's bits. A GPU has one NaN in float32 and in float16.
#[inline]
fn register(instruction: &Instruction, value: f64, direction: Option<Round>) -> u64 {
    let value = match instruction.has(Modifier::Sat) {
        true if value > 0.0 => value.min(1.0),
        true => 0.0,
        false => value,
    };
    let exact = || Double::from_bits(value.to_bits().into());
    match (instruction.types[0].bits, direction) {
        (64, _) => value.to_bits(),
        (bits, _) if value.is_nan() => (1 << (bits - 1)) - 1,
        (32, None) => flushed(instruction, value as f32).to_bits().into(),
        (32, _) => {
            flushed(instruction, f32::from_bits(narrowed::<_, Single>(exact(), direction) as u32)).to_bits().into()
        }
        _ => narrowed::<_, Half>(exact(), direction),
    }
}

fn directed<F: Float>(opcode: Opcode, inputs: [u64; 3], direction: Round) -> Result<u64> {
    let [a, b, c] = inputs.map(|bits| F::from_bits(u128::from(bits) % (1 << F::BITS)));
    let result = match opcode {
        Opcode::Add => a.add_r(b, direction),
        Opcode::Sub => a.sub_r(b, direction),
        Opcode::Mul => a.mul_r(b, direction),
        Opcode::Div => a.div_r(b, direction),
        Opcode::Fma | Opcode::Mad => a.mul_add_r(b, c, direction),
        _ => return Err("this instruction is known only with rounding to the nearest".into()),
    };
    Ok(result.value.to_bits() as u64)
}

#[inline]
pub fn compute(instruction: &Instruction, [a, b, c, _]: [u64; 4]) -> Result<u64> {
    use Opcode::*;
    let (own, opcode) = (instruction.types[0], instruction.opcode);
    if let Some(direction) = direction(instruction) {
        let round = if own.bits == 64 { directed::<Double> } else { directed::<Single> };
        return Ok(register(instruction, value(instruction, own, round(opcode, [a, b, c], direction)?), None));
    }
    let is_coarse = own.bits == 64 && instruction.has(Modifier::Approx) && instruction.has(Modifier::Ftz);
    let coarse = |x: f64| match () {
        () if !is_coarse || x.is_nan() => x,
        () if x.is_subnormal() => 0f64.copysign(x),
        () => f64::from_bits(x.to_bits() >> 32 << 32),
    };
    let [x, y, z] = [a, b, c].map(|bits| value(instruction, own, bits));
    // Rounding a float32 sum, product, quotient or root twice, through float64, changes nothing.
    let result = match opcode {
        Add => x + y,
        Sub => x - y,
        Mul => x * y,
        Div => x / y,
        Fma | Mad if own.bits == 32 => (x as f32).mul_add(y as f32, z as f32).into(),
        Fma | Mad => x.mul_add(y, z),
        Abs => x.abs(),
        Neg => -x,
        Min | Max if x.is_nan() || y.is_nan() => [x.min(y), f64::NAN][usize::from(instruction.has(Modifier::Nan))],
        Min => std::cmp::min_by(x, y, f64::total_cmp),
        Max => std::cmp::max_by(x, y, f64::total_cmp),
        Rcp => coarse(1.0 / coarse(x)),
        Rsqrt => coarse(1.0 / coarse(x).sqrt()),
        Sqrt => x.sqrt(),
        Ex2 => x.exp2(),
        Lg2 => x.log2(),
        Sin => x.sin(),
        Cos => x.cos(),
        Tanh => x.tanh(),
        Copysign => {
            let sign = 1 << (own.bits - 1);
            return Ok(a & sign | b & !sign);
        }
        Testp => {
            use Modifier::*;
            let tests =
                [(Finite, x.is_finite()), (Infinite, x.is_infinite()), (Number, !x.is_nan()), (Notanumber, x.is_nan())];
            return Ok(tests.into_iter().any(|(test, holds)| holds && instruction.has(test)).into());
        }
        _ => return Err("this instruction is not known for floats".into()),
    };
    Ok(register(instruction, result, None))
}

/// An atomic addition. In float32 it flushes subnormal numbers to zero.
pub fn sum(instruction: &Instruction, a: u64, b: u64) -> u64 {
    let own = instruction.types[0];
    let flush = |x: f64| if own.bits == 32 && (x as f32).is_subnormal() { 0f64.copysign(x) } else { x };
    let [x, y] = [a, b].map(|bits| flush(value(instruction, own, bits)));
    register(instruction, flush(x + y), None)
}

#[inline]
pub fn convert(instruction: &Instruction, bits: u64) -> Result<u64> {
    let [to, from] = instruction.types;
    let (lowest, highest) = match to.kind {
        Kind::Signed => (-(1i128 << (to.bits - 1)), (1 << (to.bits - 1)) - 1),
        _ => (0, (1i128 << to.bits) - 1),
    };
    if from.kind != Kind::Float {
        let whole =
            if from.kind == Kind::Signed { from.extend(bits) as i64 as i128 } else { from.extend(bits) as i128 };
        let (exact, direction) = (|| Quad::from_i128(whole).value, direction(instruction));
        return Ok(match (to.kind, to.bits) {
            (Kind::Float, 64) if direction.is_none() => (whole as f64).to_bits(),
            (Kind::Float, 64) => narrowed::<_, Double>(exact(), direction),
            (Kind::Float, 32) => narrowed::<_, Single>(exact(), direction),
            (Kind::Float, _) => narrowed::<_, Half>(exact(), direction),
            _ if instruction.has(Modifier::Sat) => whole.clamp(lowest, highest) as u64,
            _ => to.extend(whole as u64),
        });
    }
    let x = match value(instruction, from, bits) {
        x if instruction.has(Modifier::Rni) => x.round_ties_even(),
        x if instruction.has(Modifier::Rzi) => x.trunc(),
        x if instruction.has(Modifier::Rmi) => x.floor(),
        x if instruction.has(Modifier::Rpi) => x.ceil(),
        x => x,
    };
    Ok(match to.kind {
        Kind::Float => register(instruction, x, direction(instruction)),
        _ if x.is_nan() && (from.bits == 64 || to.bits == 64) => to.extend(1 << (to.bits - 1)),
        _ => (x as i128).clamp(lowest, highest) as u64,
    })
}
