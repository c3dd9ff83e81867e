// Complex numbers, whose parts are `$R`. They are ordered by real part, then by imaginary part.

FUNCTION $T make_$T($R re, $R im) { $T z; z.re = re; z.im = im; return z; }
FUNCTION $T add_$T($T x, $T y) { return make_$T(x.re + y.re, x.im + y.im); }
FUNCTION $T subtract_$T($T x, $T y) { return make_$T(x.re - y.re, x.im - y.im); }
FUNCTION $T multiply_$T($T x, $T y) { return make_$T(x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re); }
FUNCTION $T negative_$T($T z) { return make_$T(negative_$R(z.re), negative_$R(z.im)); }
FUNCTION $T conjugate_$T($T z) { return make_$T(z.re, negative_$R(z.im)); }
FUNCTION $T rint_$T($T z) { return make_$T(rint_$R(z.re), rint_$R(z.im)); }
FUNCTION b8 isinf_$T($T z) { return isinf_$R(z.re) | isinf_$R(z.im); }
FUNCTION b8 isfinite_$T($T z) { return isfinite_$R(z.re) & isfinite_$R(z.im); }
FUNCTION b8 nonzero_$T($T z) { return (z.re != 0) | (z.im != 0); }
FUNCTION b8 equal_$T($T x, $T y) { return (x.re == y.re) & (x.im == y.im); }
FUNCTION b8 less_by_real_$T($T x, $T y) { return (x.re < y.re) & (x.im == x.im) & (y.im == y.im); }
FUNCTION b8 less_$T($T x, $T y) { return less_by_real_$T(x, y) | ((x.re == y.re) & (x.im < y.im)); }
FUNCTION b8 less_equal_$T($T x, $T y) { return less_by_real_$T(x, y) | ((x.re == y.re) & (x.im <= y.im)); }

// Scaled by the larger part and with one fused step, as in NumPy.
FUNCTION $R absolute_$T($T z) {
    $R re = absolute_$R(z.re), im = absolute_$R(z.im);
    $R larger = re > im ? re : im, smaller = re > im ? im : re, ratio = divide_$R(smaller, larger);
    $R size = smaller == 0 ? larger : sqrt_$R(multiply_add_$R(ratio, ratio, 1)) * larger;
    return isinf_$T(z) ? infinity_$R() : size;
}

// Smith's division, which scales by the larger part of the divisor so that no square overflows.
FUNCTION $T divide_$T($T x, $T y) {
    if (!nonzero_$T(y)) return make_$T(divide_$R(x.re, 0), divide_$R(x.im, 0));
    if (absolute_$R(y.re) >= absolute_$R(y.im)) {
        $R ratio = divide_$R(y.im, y.re), scale = reciprocal_$R(y.re + y.im * ratio);
        return make_$T((x.re + x.im * ratio) * scale, (x.im - x.re * ratio) * scale);
    }
    $R ratio = divide_$R(y.re, y.im), scale = reciprocal_$R(y.im + y.re * ratio);
    return make_$T((x.re * ratio + x.im) * scale, (x.im * ratio - x.re) * scale);
}
FUNCTION $T reciprocal_$T($T z) {
    if (absolute_$R(z.re) >= absolute_$R(z.im)) {
        $R ratio = divide_$R(z.im, z.re), divisor = z.re + z.im * ratio;
        return make_$T(reciprocal_$R(divisor), divide_$R(-ratio, divisor));
    }
    $R ratio = divide_$R(z.re, z.im), divisor = z.re * ratio + z.im;
    return make_$T(divide_$R(ratio, divisor), divide_$R(-1, divisor));
}

// The special cases are those of C's `cexp`. A large modulus is applied in three factors, so that it overflows only
// if the part does.
FUNCTION $T exp_$T($T z) {
    if (z.im == 0) return make_$T(exp_$R(z.re), z.im);
    if (!isfinite_$R(z.im) && isinf_$R(z.re)) {
        return z.re < 0 ? make_$T(0, copysign_$R(0, z.im)) : make_$T(z.re, nan_$R());
    }
    $R step = $BITS == 64 ? 88 : 709, rest = z.re, re = cos_$R(z.im), im = sin_$R(z.im);
    for (i32 factor = 0; factor < 2 && rest > step; factor++) {
        rest -= step;
        re *= exp_$R(step);
        im *= exp_$R(step);
    }
    return make_$T(re * exp_$R(rest), im * exp_$R(rest));
}

FUNCTION void add_into_$SPACE_$T($SPACE $T* base, i64 at, $T z) {
    add_into_$SPACE_$R(($SPACE $R*)base, 2 * at, z.re);
    add_into_$SPACE_$R(($SPACE $R*)base, 2 * at + 1, z.im);
}
