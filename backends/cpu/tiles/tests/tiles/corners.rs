//! Corner cases, with the results and warnings that NumPy 2.4 gives on x86-64.

use std::f64::consts::PI;

use ndfuse_tiles::{MapLoop, Source};
use ndfuse_types::DType::{self, *};
use ndfuse_types::Number::{self, Bool as Truth, Complex, Float, Int};
use ndfuse_types::{Flags, Op, Scalar};

use super::support::{Tile, agree, seeded, tables};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;
const NONE: Flags = Flags::NONE;
const DIVIDE: Flags = Flags::DIVIDE;
const OVERFLOW: Flags = Flags::OVERFLOW;
const UNDERFLOW: Flags = Flags::UNDERFLOW;
const INVALID: Flags = Flags::INVALID;

/// Whether the loop gives `expected` and, of the `counted` exceptions, `raised`, both in its tail and in its chunks.
fn gives(map: MapLoop, inputs: &[Scalar], expected: Scalar, counted: Flags, raised: Flags) -> bool {
    let repeated =
        |index: usize| Source { ptr: inputs[index % inputs.len()].bytes().as_ptr(), pitch: 0, repeated: true };
    [1, 64].into_iter().all(|cols| {
        let mut out = Tile::blank(&mut seeded(), expected.dtype(), 1, cols);
        Flags::take();
        // SAFETY: each input is one repeated element, and the output has room for the row.
        unsafe { map(out.target(), &[0, 1, 2].map(repeated), 1, cols) };
        Flags::take() & counted == raised && (0..cols).all(|col| agree(out.get(0, col), expected, 0.0))
    })
}

#[test]
fn operations() {
    let cases: &[(Op, DType, &[Number], Number, Flags)] = &[
        (Op::Add, I8, &[Int(127), Int(1)], Int(-128), NONE),
        (Op::Add, F16, &[Float(65504.0), Float(16.0)], Float(INF), OVERFLOW),
        (Op::Add, F64, &[Float(INF), Float(-INF)], Float(NAN), INVALID),
        (Op::Multiply, F16, &[Float(6.103515625e-5), Float(0.000732421875)], Float(5.960464477539063e-8), UNDERFLOW),
        (Op::Negative, U8, &[Int(1)], Int(255), NONE),
        (Op::Absolute, I8, &[Int(-128)], Int(-128), NONE),
        (Op::Absolute, C128, &[Complex(NAN, -INF)], Float(INF), NONE),
        (Op::Absolute, C128, &[Complex(1e300, 1e300)], Float(1.4142135623730952e300), NONE),
        (Op::FloorDivide, I32, &[Int(7), Int(0)], Int(0), DIVIDE),
        (Op::FloorDivide, I32, &[Int(-7), Int(2)], Int(-4), NONE),
        (Op::FloorDivide, I8, &[Int(-128), Int(-1)], Int(-128), OVERFLOW),
        (Op::FloorDivide, I64, &[Int(-9223372036854775808), Int(-1)], Int(-9223372036854775808), OVERFLOW),
        (Op::Remainder, I64, &[Int(-9223372036854775808), Int(-1)], Int(0), NONE),
        (Op::Remainder, I16, &[Int(-7), Int(2)], Int(1), NONE),
        (Op::Remainder, I16, &[Int(7), Int(-2)], Int(-1), NONE),
        (Op::Remainder, U8, &[Int(7), Int(0)], Int(0), DIVIDE),
        (Op::Fmod, I32, &[Int(-7), Int(2)], Int(-1), NONE),
        (Op::Reciprocal, I32, &[Int(0)], Int(-2147483648), DIVIDE | INVALID),
        (Op::Reciprocal, I32, &[Int(-1)], Int(-1), NONE),
        (Op::Power, I8, &[Int(3), Int(5)], Int(-13), NONE),
        (Op::Power, I64, &[Int(-2), Int(63)], Int(-9223372036854775808), NONE),
        (Op::Gcd, I8, &[Int(-128), Int(0)], Int(-128), NONE),
        (Op::Lcm, I32, &[Int(-4), Int(6)], Int(12), NONE),
        (Op::LeftShift, I32, &[Int(1), Int(32)], Int(0), NONE),
        (Op::LeftShift, I8, &[Int(1), Int(-1)], Int(0), NONE),
        (Op::RightShift, I64, &[Int(-8), Int(64)], Int(-1), NONE),
        (Op::RightShift, I16, &[Int(-8), Int(-1)], Int(-1), NONE),
        (Op::RightShift, U8, &[Int(255), Int(8)], Int(0), NONE),
        (Op::BitwiseCount, I8, &[Int(-3)], Int(2), NONE),
        (Op::FloorDivide, F64, &[Float(1.0), Float(0.1)], Float(9.0), NONE),
        (Op::Remainder, F64, &[Float(1.0), Float(0.1)], Float(0.09999999999999995), NONE),
        (Op::FloorDivide, F64, &[Float(-1.0), Float(INF)], Float(-1.0), NONE),
        (Op::Remainder, F64, &[Float(-1.0), Float(INF)], Float(INF), NONE),
        (Op::FloorDivide, F64, &[Float(0.0), Float(-3.0)], Float(-0.0), NONE),
        (Op::Remainder, F64, &[Float(6.0), Float(-3.0)], Float(-0.0), NONE),
        (Op::Remainder, F64, &[Float(-1e-20), Float(1.0)], Float(1.0), NONE),
        (Op::FloorDivide, F32, &[Float(1.0), Float(0.0)], Float(INF), DIVIDE),
        (Op::FloorDivide, F64, &[Float(INF), Float(2.0)], Float(NAN), INVALID),
        (Op::FloorDivide, F64, &[Float(NAN), Float(2.0)], Float(NAN), NONE),
        (Op::Remainder, F32, &[Float(1.0), Float(0.0)], Float(NAN), INVALID),
        (Op::Remainder, F64, &[Float(NAN), Float(1.0)], Float(NAN), NONE),
        (Op::Fmod, F64, &[Float(-6.0), Float(3.0)], Float(-0.0), NONE),
        (Op::Maximum, F64, &[Float(0.0), Float(-0.0)], Float(-0.0), NONE),
        (Op::Maximum, F32, &[Float(-0.0), Float(0.0)], Float(0.0), NONE),
        (Op::Minimum, F64, &[Float(-0.0), Float(0.0)], Float(0.0), NONE),
        (Op::Maximum, F16, &[Float(0.0), Float(-0.0)], Float(0.0), NONE),
        (Op::Maximum, F64, &[Float(1.0), Float(NAN)], Float(NAN), NONE),
        (Op::Minimum, F32, &[Float(NAN), Float(1.0)], Float(NAN), NONE),
        (Op::Fmax, F64, &[Float(NAN), Float(1.0)], Float(1.0), NONE),
        (Op::Fmin, F32, &[Float(1.0), Float(NAN)], Float(1.0), NONE),
        (Op::Sign, F64, &[Float(-0.0)], Float(0.0), NONE),
        (Op::Sign, F32, &[Float(NAN)], Float(NAN), NONE),
        (Op::Heaviside, F64, &[Float(-0.0), Float(0.5)], Float(0.5), NONE),
        (Op::Rint, F64, &[Float(-0.5)], Float(-0.0), NONE),
        (Op::Rint, F16, &[Float(2.5)], Float(2.0), NONE),
        (Op::Spacing, F16, &[Float(-2.0)], Float(0.0009765625), NONE),
        (Op::Spacing, F16, &[Float(65504.0)], Float(INF), OVERFLOW),
        (Op::Spacing, F16, &[Float(INF)], Float(NAN), INVALID),
        (Op::Spacing, F64, &[Float(-2.0)], Float(-4.440892098500626e-16), NONE),
        (Op::Spacing, F64, &[Float(INF)], Float(NAN), NONE),
        (Op::Nextafter, F16, &[Float(0.0), Float(-1.0)], Float(-5.960464477539063e-8), NONE),
        (Op::Nextafter, F16, &[Float(65504.0), Float(INF)], Float(INF), OVERFLOW),
        (Op::Logaddexp, F64, &[Float(-INF), Float(-INF)], Float(-INF), NONE),
        (Op::Logaddexp, F64, &[Float(NAN), Float(0.0)], Float(NAN), INVALID),
        (Op::Log, F64, &[Float(0.0)], Float(-INF), DIVIDE),
        (Op::Sqrt, F32, &[Float(-1.0)], Float(NAN), INVALID),
        (Op::Arctanh, F64, &[Float(1.0)], Float(INF), DIVIDE),
        (Op::Arcsinh, F64, &[Float(1e-300)], Float(1e-300), NONE),
        (Op::Arccosh, F64, &[Float(0.5)], Float(NAN), INVALID),
        (Op::Less, C128, &[Complex(1.0, 2.0), Complex(1.0, 3.0)], Truth(true), NONE),
        (Op::Maximum, C128, &[Complex(1.0, 5.0), Complex(2.0, 0.0)], Complex(2.0, 0.0), NONE),
        (Op::Maximum, C64, &[Complex(9.0, 9.0), Complex(0.0, NAN)], Complex(0.0, NAN), NONE),
        (Op::Divide, C128, &[Complex(1e300, 1e300), Complex(1e300, -1e300)], Complex(0.0, 1.0), NONE),
        (Op::Divide, C64, &[Complex(1.0, 0.0), Complex(0.0, 0.0)], Complex(INF, NAN), DIVIDE | INVALID),
        (Op::Multiply, C64, &[Complex(INF, INF), Complex(1.0, 0.0)], Complex(NAN, NAN), INVALID),
        (Op::Power, C128, &[Complex(1.0, 1.0), Complex(8.0, 0.0)], Complex(16.0, 0.0), NONE),
        (Op::Power, C128, &[Complex(0.0, 0.0), Complex(-1.0, 0.0)], Complex(NAN, NAN), INVALID),
        (Op::Sqrt, C128, &[Complex(-4.0, -0.0)], Complex(0.0, -2.0), NONE),
        (Op::Sqrt, C64, &[Complex(NAN, INF)], Complex(INF, INF), NONE),
        (Op::Log, C128, &[Complex(-1.0, -0.0)], Complex(0.0, -PI), NONE),
        (Op::Log, C64, &[Complex(0.0, 0.0)], Complex(-INF, 0.0), DIVIDE),
        (Op::Tanh, C128, &[Complex(INF, 0.0)], Complex(1.0, 0.0), NONE),
        (Op::Sign, C128, &[Complex(3.0, -INF)], Complex(0.0, -1.0), NONE),
    ];
    for (&(op, dtype, operands, answer, raised), table) in
        cases.iter().flat_map(|case| tables().map(|table| (case, table)))
    {
        let inputs: Vec<Scalar> = operands.iter().map(|&number| Scalar::new(dtype, number)).collect();
        let expected = Scalar::new(op.signature(dtype).unwrap().output, answer);
        let map = table.maps[op as usize][dtype as usize].unwrap();
        assert!(gives(map, &inputs, expected, op.raises(dtype), raised), "{op:?} in {dtype} of {operands:?}");
    }
}

#[test]
fn casts() {
    let cases = [
        (F64, I32, Float(NAN), Int(-2147483648), INVALID),
        (F64, I32, Float(3000000000.0), Int(-2147483648), INVALID),
        (F64, U8, Float(300.7), Int(44), NONE),
        (F32, I8, Float(-1.899999976158142), Int(-1), NONE),
        (F32, I16, Float(INF), Int(0), INVALID),
        (F64, I64, Float(-INF), Int(-9223372036854775808), INVALID),
        (F64, I64, Float(4.611686018427388e18), Int(4611686018427387904), NONE),
        (F64, U64, Float(1e19), Int(10000000000000000000), NONE),
        (F64, U64, Float(-1.0), Int(18446744073709551615), NONE),
        (F64, U64, Float(INF), Int(0), INVALID),
        (F64, U32, Float(3000000000.0), Int(3000000000), NONE),
        (F64, U32, Float(5000000000.0), Int(0), INVALID),
        (I64, F32, Int(1152921573326323713), Float(1.1529216420458004e18), NONE),
        (I64, F64, Int(9007199254740993), Float(9007199254740992.0), NONE),
        (I64, F64, Int(-9223372036854775808), Float(-9.223372036854776e18), NONE),
        (U64, F64, Int(18446744073709551615), Float(1.8446744073709552e19), NONE),
        (I32, F16, Int(65520), Float(INF), OVERFLOW),
        (I32, F16, Int(65519), Float(65504.0), NONE),
        (F64, F16, Float(1.0004882812509095), Float(1.0009765625), NONE),
        (F64, F16, Float(2.9802322387695312e-8), Float(0.0), UNDERFLOW),
        (F64, F16, Float(6.1027705669403076e-5), Float(6.103515625e-5), UNDERFLOW),
        (F64, F32, Float(1e300), Float(INF), OVERFLOW),
        (F64, Bool, Float(NAN), Truth(true), NONE),
        (C128, Bool, Complex(0.0, 2.0), Truth(true), NONE),
        (C128, I32, Complex(-2.5, 7.0), Int(-2), NONE),
        (I8, U64, Int(-1), Int(18446744073709551615), NONE),
    ];
    for ((from, to, value, answer, raised), table) in
        cases.into_iter().flat_map(|case| tables().map(|table| (case, table)))
    {
        let (map, input) = (table.casts[from as usize][to as usize], Scalar::new(from, value));
        assert!(
            gives(map, &[input], Scalar::new(to, answer), from.cast_raises(to), raised),
            "{value:?} from {from} to {to}"
        );
    }
}
