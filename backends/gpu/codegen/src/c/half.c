// Float16, held as its bits. An operation that is not here is computed in float32 and rounded.

FUNCTION f16 negative_f16(f16 x) { return x ^ 0x8000; }
FUNCTION f16 absolute_f16(f16 x) { return x & 0x7fff; }
FUNCTION f16 fabs_f16(f16 x) { return x & 0x7fff; }
FUNCTION f16 copysign_f16(f16 x, f16 y) { return (x & 0x7fff) | (y & 0x8000); }
FUNCTION b8 signbit_f16(f16 x) { return x >> 15; }
FUNCTION f16 add_f16(f16 x, f16 y) { return narrow_f16(widen_f16(x) + widen_f16(y)); }
FUNCTION f16 multiply_f16(f16 x, f16 y) { return narrow_f16(widen_f16(x) * widen_f16(y)); }
FUNCTION b8 equal_f16(f16 x, f16 y) { return widen_f16(x) == widen_f16(y); }
FUNCTION b8 less_f16(f16 x, f16 y) { return widen_f16(x) < widen_f16(y); }
FUNCTION b8 less_equal_f16(f16 x, f16 y) { return widen_f16(x) <= widen_f16(y); }

FUNCTION f16 nextafter_f16(f16 x, f16 toward) {
    if (isnan_f16(x) || isnan_f16(toward)) return 0x7e00;
    if (equal_f16(x, toward)) return x;
    if (absolute_f16(x) == 0) return (toward & 0x8000) | 1;
    return less_f16(x, toward) != signbit_f16(x) ? x + 1 : x - 1;
}

// The step upward, unlike that of the wider floats.
FUNCTION f16 spacing_f16(f16 x) {
    return absolute_f16(x) >= 0x7c00 ? 0x7e00 : narrow_f16(widen_f16(nextafter_f16(x, 0x7c00)) - widen_f16(x));
}

// Narrows so that a second rounding, to float16, gives what rounding once would: lost bits set the last bit kept.
FUNCTION f32 round_to_odd(f64 x) {
    u64 lost = ((u64)1 << 29) - 1, bits = BITS_f64(x);
    return FROM_BITS_f64((bits | ((bits & lost) + lost)) & ~lost);
}
