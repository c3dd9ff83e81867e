// Float32 and float64. `$U` is the unsigned integer of the same size.

FUNCTION $T add_$T($T x, $T y) { return x + y; }
FUNCTION $T subtract_$T($T x, $T y) { return x - y; }
FUNCTION $T multiply_$T($T x, $T y) { return x * y; }
FUNCTION $T multiply_add_$T($T x, $T y, $T sum) { return MATH_$T(fma)(x, y, sum); }
FUNCTION $T reciprocal_$T($T x) { return divide_$T(1, x); }

// Where float32's own are not correctly rounded, `EXACT` is float64, whose result rounds to the right float32.
FUNCTION $T divide_$T($T x, $T y) { return (EXACT_$T)x / (EXACT_$T)y; }
FUNCTION $T sqrt_$T($T x) { return sizeof(EXACT_$T) == sizeof($T) ? MATH_$T(sqrt)(x) : ($T)sqrt((f64)x); }

// On the bits, because a GPU's own negation and absolute value may change the sign of a NaN.
FUNCTION $T negative_$T($T x) { return FROM_BITS_$T(BITS_$T(x) ^ ($U)1 << ($BITS - 1)); }
FUNCTION $T absolute_$T($T x) { return FROM_BITS_$T(BITS_$T(x) & ($U)-1 >> 1); }
FUNCTION $T fabs_$T($T x) { return absolute_$T(x); }
FUNCTION b8 signbit_$T($T x) { return BITS_$T(x) >> ($BITS - 1); }

FUNCTION $T floor_$T($T x) { return MATH_$T(floor)(x); }
FUNCTION $T ceil_$T($T x) { return MATH_$T(ceil)(x); }
FUNCTION $T trunc_$T($T x) { return MATH_$T(trunc)(x); }
FUNCTION $T rint_$T($T x) { return MATH_$T(rint)(x); }
FUNCTION $T cbrt_$T($T x) { return MATH_$T(cbrt)(x); }
FUNCTION $T exp_$T($T x) { return MATH_$T(exp)(x); }
FUNCTION $T exp2_$T($T x) { return MATH_$T(exp2)(x); }
FUNCTION $T expm1_$T($T x) { return MATH_$T(expm1)(x); }
FUNCTION $T log_$T($T x) { return MATH_$T(log)(x); }
FUNCTION $T log2_$T($T x) { return MATH_$T(log2)(x); }
FUNCTION $T log10_$T($T x) { return MATH_$T(log10)(x); }
FUNCTION $T log1p_$T($T x) { return MATH_$T(log1p)(x); }
FUNCTION $T sin_$T($T x) { return MATH_$T(sin)(x); }
FUNCTION $T cos_$T($T x) { return MATH_$T(cos)(x); }
FUNCTION $T tan_$T($T x) { return MATH_$T(tan)(x); }
FUNCTION $T sinh_$T($T x) { return MATH_$T(sinh)(x); }
FUNCTION $T cosh_$T($T x) { return MATH_$T(cosh)(x); }
FUNCTION $T tanh_$T($T x) { return MATH_$T(tanh)(x); }
FUNCTION $T arcsin_$T($T x) { return MATH_$T(asin)(x); }
FUNCTION $T arccos_$T($T x) { return MATH_$T(acos)(x); }
FUNCTION $T arctan_$T($T x) { return MATH_$T(atan)(x); }
FUNCTION $T arcsinh_$T($T x) { return MATH_$T(asinh)(x); }
FUNCTION $T arccosh_$T($T x) { return MATH_$T(acosh)(x); }
FUNCTION $T arctanh_$T($T x) { return MATH_$T(atanh)(x); }
FUNCTION $T copysign_$T($T x, $T y) { return MATH_$T(copysign)(x, y); }
FUNCTION $T fmod_$T($T x, $T y) { return MATH_$T(fmod)(x, y); }
FUNCTION $T arctan2_$T($T x, $T y) { return MATH_$T(atan2)(x, y); }
FUNCTION $T nextafter_$T($T x, $T y) { return MATH_$T(nextafter)(x, y); }

// PoCL's `pow` for AVX-512 is far out for a subnormal float64, so that is scaled by 2^64 first.
FUNCTION $T power_$T($T x, $T y) {
    if (sizeof($T) == 4 || x == 0 || !(MATH_$T(fabs)(x) < ($T)2.2250738585072014e-308)) return MATH_$T(pow)(x, y);
    return MATH_$T(pow)(x * ($T)18446744073709551616.0, y) * MATH_$T(exp2)(-64 * y);
}

FUNCTION $T infinity_$T() { return FROM_BITS_f32(0x7f800000); }
FUNCTION $T nan_$T() { return FROM_BITS_f32(0x7fc00000); }
FUNCTION b8 isinf_$T($T x) { return absolute_$T(x) == infinity_$T(); }
FUNCTION b8 isfinite_$T($T x) { return absolute_$T(x) < infinity_$T(); }
FUNCTION $T maximum_$T($T x, $T y) { return (x != x) | (x > y) ? x : y; }
FUNCTION $T minimum_$T($T x, $T y) { return (x != x) | (x < y) ? x : y; }
FUNCTION $T sign_$T($T x) { return x != x ? x : ($T)((x > 0) - (x < 0)); }
FUNCTION $T heaviside_$T($T x, $T at_zero) { return x != x ? nan_$T() : x == 0 ? at_zero : ($T)(x > 0); }
FUNCTION $T degrees_$T($T x) { return x * ($T)(180.0 / ($T)3.141592653589793); }
FUNCTION $T radians_$T($T x) { return x * ($T)(($T)3.141592653589793 / 180.0); }
FUNCTION $T modf_fraction_$T($T x) { return copysign_$T(isinf_$T(x) ? 0 : x - trunc_$T(x), x); }
FUNCTION $T ldexp_$T($T x, i64 n) { return MATH_$T(ldexp)(x, (i32)(n < -4096 ? -4096 : n > 4096 ? 4096 : n)); }
FUNCTION $T frexp_mantissa_$T($T x) { i32 n; return isfinite_$T(x) ? MATH_$T(frexp)(x, &n) : x; }
FUNCTION i32 frexp_exponent_$T($T x) { i32 n = 0; if (isfinite_$T(x)) MATH_$T(frexp)(x, &n); return n; }

// CUDA's own may round the largest number up to infinity. Here the scaling is exact, and the root of a rounded square
// is the number itself, so a negligible side changes nothing.
FUNCTION $T hypot_$T($T x, $T y) {
    $T wide = absolute_$T(x), high = absolute_$T(y);
    $T larger = wide > high ? wide : high, smaller = wide > high ? high : wide;
    $T bound = ($T)($BITS == 32 ? 0x1p40 : 0x1p400), step = ($T)($BITS == 32 ? 0x1p90 : 0x1p700);
    $T step_down = ($T)($BITS == 32 ? 0x1p-90 : 0x1p-700);
    b8 is_huge = larger > bound, is_tiny = larger * bound < 1;
    $T scale = is_huge ? step_down : is_tiny ? step : 1, unscale = is_huge ? step : is_tiny ? step_down : 1;
    larger *= scale;
    smaller *= scale;
    $T length = sqrt_$T(multiply_add_$T(larger, larger, smaller * smaller)) * unscale;
    return isinf_$T(x) | isinf_$T(y) ? infinity_$T() : length;
}

// The step away from zero; from either zero it is upward.
FUNCTION $T spacing_$T($T x) {
    $T start = x == 0 ? 0 : x;
    return isfinite_$T(x) ? FROM_BITS_$T(BITS_$T(start) + 1) - start : nan_$T();
}

FUNCTION $T remainder_$T($T x, $T y) {
    $T rest = fmod_$T(x, y);
    return rest == 0 ? copysign_$T(0, y) : signbit_$T(rest) != signbit_$T(y) ? rest + y : rest;
}
FUNCTION $T floor_divide_$T($T x, $T y) {
    if (y == 0) return divide_$T(x, y);
    $T rest = fmod_$T(x, y), quotient = divide_$T(x - rest, y);
    if (rest != 0 && signbit_$T(rest) != signbit_$T(y)) quotient -= 1;
    if (quotient == 0) return copysign_$T(0, divide_$T(x, y));
    $T below = floor_$T(quotient);
    return quotient - below > ($T)0.5 ? below + 1 : below;
}

FUNCTION $T logaddexp_$T($T x, $T y) {
    if (x == y) return x + ($T)0.6931471805599453;
    return (x > y ? x : y) + log1p_$T(exp_$T(-absolute_$T(x - y)));
}
FUNCTION $T logaddexp2_$T($T x, $T y) {
    if (x == y) return x + 1;
    return (x > y ? x : y) + ($T)1.4426950408889634 * log1p_$T(exp2_$T(-absolute_$T(x - y)));
}

// As x86-64 converts: NaN and values out of range give the least signed integer.
FUNCTION i32 truncate_i32_$T($T x) { return absolute_$T(x) < ($T)2147483648.0 ? (i32)x : (i32)((u32)1 << 31); }
FUNCTION i64 truncate_i64_$T($T x) { return absolute_$T(x) < ($T)9223372036854775808.0 ? (i64)x : (i64)((u64)1 << 63); }
FUNCTION u32 truncate_u32_$T($T x) {
    $T middle = 2147483648.0;
    return (u32)truncate_i32_$T(x >= middle ? x - middle : x) ^ (u32)(x >= middle) << 31;
}
FUNCTION u64 truncate_u64_$T($T x) {
    $T middle = 9223372036854775808.0;
    return (u64)truncate_i64_$T(x >= middle ? x - middle : x) ^ (u64)(x >= middle) << 63;
}

// `$SPACE` is `GLOBAL` or `SHARED`. Negative zero, which an empty bin holds, changes nothing.
FUNCTION void add_into_$SPACE_$T($SPACE $T* base, i64 at, $T x) {
    if (BITS_$T(x) == ($U)1 << ($BITS - 1) || TRY_ATOMIC_ADD_$T(base + at, x)) return;
    $U seen = 0, expected;
    do {
        expected = seen;
        seen = COMPARE_EXCHANGE_$U(($SPACE $U*)base + at, expected, BITS_$T(FROM_BITS_$T(expected) + x));
    } while (seen != expected);
}
