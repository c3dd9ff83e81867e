//! Elements as words. Every pattern of bits has one that reads back the same.

use std::fmt::Write;

use ndfuse_core::{DType, Kind, Number, Scalar};

use crate::values::{bits, scalar};

/// The bits of the element that a word spells.
pub fn parse_number(word: &str, dtype: DType) -> Option<u128> {
    let width = 8 * dtype.size() as u32;
    if let Some(digits) = word.strip_prefix("0x") {
        return u128::from_str_radix(digits, 16).ok().filter(|bits| bits.unbounded_shr(width) == 0);
    }
    match dtype.kind() {
        Kind::Bool => ["false", "true"].iter().position(|name| word.eq_ignore_ascii_case(name)).map(|bit| bit as u128),
        Kind::Signed | Kind::Unsigned => {
            let (value, (low, high)) = (word.parse().ok()?, dtype.integer_range()?);
            (low..=high).contains(&value).then(|| bits(Scalar::new(dtype, Number::Int(value)).bytes()))
        }
        Kind::Float => parse_float(word, dtype),
        Kind::Complex => {
            let (re, im) = word.strip_suffix('j').map_or((word, "0"), |both| {
                let mut signs = both.rmatch_indices(['+', '-']).map(|(at, _)| at);
                signs
                    .find(|&at| at > 0 && !both[..at].ends_with(['e', 'E']))
                    .map_or(("0", both), |at| both.split_at(at))
            });
            Some(parse_float(re, dtype.real())? | parse_float(im, dtype.real())? << (width / 2))
        }
    }
}

/// A finite number that the type cannot hold is refused.
fn parse_float(word: &str, dtype: DType) -> Option<u128> {
    let value = if dtype == DType::F32 { word.parse::<f32>().ok()?.into() } else { word.parse::<f64>().ok()? };
    let (element, sign) = (Scalar::new(dtype, Number::Float(value)), 1u128 << (8 * dtype.size() - 1));
    if value.is_nan() {
        let quiet = match dtype {
            DType::F16 => 0x7e00,
            DType::F32 => 0x7fc0 << 16,
            _ => 0x7ff8 << 48,
        };
        return Some(if word.starts_with('-') { quiet | sign } else { quiet });
    }
    let overflows = element.number().parts().0.is_infinite() && word.contains(|c: char| c.is_ascii_digit());
    (!overflows).then(|| bits(element.bytes()))
}

/// Appends the element that these bytes hold.
pub fn write_number(out: &mut String, dtype: DType, bytes: &[u8]) {
    let (start, half) = (out.len(), bytes.len() / 2);
    let float = |out: &mut String, bytes: &[u8], plus: &str| {
        let value = scalar(dtype.real(), bytes).number().parts().0.abs();
        out.push_str(if bytes[bytes.len() - 1] >> 7 == 1 { "-" } else { plus });
        match dtype.real() {
            _ if value.is_nan() => write!(out, "nan"),
            DType::F64 => write!(out, "{value:?}"),
            _ => write!(out, "{:?}", value as f32),
        }
    };
    let number = scalar(dtype, bytes).number();
    _ = match number {
        Number::Bool(value) => write!(out, "{value}"),
        Number::Int(value) => write!(out, "{value}"),
        Number::Float(_) => float(out, bytes, ""),
        Number::Complex(..) => {
            float(out, &bytes[..half], "").and(float(out, &bytes[half..], "+")).and(write!(out, "j"))
        }
    };
    // Only a NaN with a payload and a bool that is neither 0 nor 1 need their bits spelled out.
    let (re, im) = number.parts();
    if (re.is_nan() || im.is_nan() || dtype == DType::Bool) && parse_number(&out[start..], dtype) != Some(bits(bytes)) {
        out.truncate(start);
        _ = write!(out, "{:#x}", bits(bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_of_bits_reads_back() {
        let scattered = |seed: u128| seed.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        let specials =
            [f64::NAN, -f64::NAN, f64::INFINITY, -0.0, 5e-324, 1e300, -1e-300].map(|x| u128::from(x.to_bits()));
        let pairs = specials.iter().flat_map(|re| specials.map(|im| re | im << 64));
        let patterns: Vec<u128> = (0..=0xffff).chain((0..20_000).map(scattered)).chain(pairs).collect();
        for dtype in DType::ALL {
            for pattern in &patterns {
                let (bytes, mut word) = (&pattern.to_le_bytes()[..dtype.size()], String::new());
                write_number(&mut word, dtype, bytes);
                assert_eq!(parse_number(&word, dtype), Some(bits(bytes)), "{word} as {dtype}");
            }
        }
    }

    #[test]
    fn what_a_type_cannot_hold_is_refused() {
        use DType::*;
        for (word, dtype) in
            [("128", I8), ("-1", U64), ("1.5", I32), ("1e39", F32), ("7e4", F16), ("0x100", U8), ("j", C64)]
        {
            assert_eq!(parse_number(word, dtype), None, "{word} as {dtype}");
        }
        assert_eq!(parse_number("-2j", C64), Some(u128::from((-2f32).to_bits()) << 32));
    }
}
