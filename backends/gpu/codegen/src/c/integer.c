// Integers. `$U` is the unsigned type of the same size. Arithmetic wraps, so it is done in `$W`, an unsigned type that
// C does not promote to `int`.

FUNCTION $T add_$T($T x, $T y) { return ($W)x + ($W)y; }
FUNCTION $T subtract_$T($T x, $T y) { return ($W)x - ($W)y; }
FUNCTION $T multiply_$T($T x, $T y) { return ($W)x * ($W)y; }
FUNCTION $T negative_$T($T x) { return 0 - ($W)x; }
FUNCTION $T absolute_$T($T x) { return x < 0 ? negative_$T(x) : x; }
FUNCTION $T sign_$T($T x) { return (x > 0) - (x < 0); }
FUNCTION $T floor_$T($T x) { return x; }
FUNCTION $T ceil_$T($T x) { return x; }
FUNCTION $T trunc_$T($T x) { return x; }
FUNCTION b8 isinf_$T($T x) { return 0; }
FUNCTION b8 isfinite_$T($T x) { return 1; }
FUNCTION $T bitwise_and_$T($T x, $T y) { return x & y; }
FUNCTION $T bitwise_or_$T($T x, $T y) { return x | y; }
FUNCTION $T bitwise_xor_$T($T x, $T y) { return x ^ y; }
FUNCTION $T invert_$T($T x) { return ~x; }
FUNCTION u8 bitwise_count_$T($T x) { return COUNT_ONES(($U)absolute_$T(x)); }
FUNCTION $T left_shift_$T($T x, $T count) { return ($U)count < $BITS ? ($W)x << count : 0; }
FUNCTION $T right_shift_$T($T x, $T count) { return ($U)count < $BITS ? x >> count : ($T)-(x < 0); }

// Dividing by 0, or the least integer by -1, would trap.
FUNCTION b8 is_minus_one_$T($T x) { return x < 0 && x == ($T)-1; }
FUNCTION $T fmod_$T($T x, $T y) { return y == 0 || is_minus_one_$T(y) ? 0 : x % y; }
FUNCTION $T remainder_$T($T x, $T y) {
    $T rest = fmod_$T(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}
FUNCTION $T floor_divide_$T($T x, $T y) {
    if (y == 0) return 0;
    if (is_minus_one_$T(y)) return negative_$T(x);
    return x / y - (x % y != 0 && (x < 0) != (y < 0));
}

// NumPy divides as floats and casts back, so zero gives whatever infinity casts to.
FUNCTION $T reciprocal_$T($T x) {
    return x == 0 ? ($T)truncate_$TRUNCATED_f64(infinity_f64()) : absolute_$T(x) == 1 ? x : 0;
}

FUNCTION $T power_$T($T x, $T exponent) {
    $W result = 1, square = x;
    for ($U bits = exponent; bits != 0; bits >>= 1) {
        if (bits & 1) result *= square;
        square *= square;
    }
    return result;
}

FUNCTION $T gcd_$T($T x, $T y) {
    $U a = absolute_$T(x), b = absolute_$T(y);
    while (a != 0) {
        $U rest = b % a;
        b = a;
        a = rest;
    }
    return b;
}
FUNCTION $T lcm_$T($T x, $T y) {
    $U divisor = absolute_$T(gcd_$T(x, y));
    return divisor == 0 ? 0 : ($W)(($U)absolute_$T(x) / divisor) * ($U)absolute_$T(y);
}
