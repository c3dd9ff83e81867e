// What every type has, unless its own file defines it.

FUNCTION $T cast_$T($T x) { return x; }
FUNCTION $T positive_$T($T x) { return x; }
FUNCTION $T conjugate_$T($T x) { return x; }
FUNCTION $T where_$T(b8 condition, $T x, $T y) { return condition ? x : y; }
FUNCTION $T square_$T($T x) { return multiply_$T(x, x); }
FUNCTION b8 equal_$T($T x, $T y) { return x == y; }
FUNCTION b8 not_equal_$T($T x, $T y) { return !equal_$T(x, y); }
FUNCTION b8 less_$T($T x, $T y) { return x < y; }
FUNCTION b8 less_equal_$T($T x, $T y) { return x <= y; }
FUNCTION b8 greater_$T($T x, $T y) { return less_$T(y, x); }
FUNCTION b8 greater_equal_$T($T x, $T y) { return less_equal_$T(y, x); }
FUNCTION b8 isnan_$T($T x) { return not_equal_$T(x, x); }
FUNCTION $T maximum_$T($T x, $T y) { return isnan_$T(x) | less_equal_$T(y, x) ? x : y; }
FUNCTION $T minimum_$T($T x, $T y) { return isnan_$T(x) | less_equal_$T(x, y) ? x : y; }
FUNCTION $T fmax_$T($T x, $T y) { return isnan_$T(y) ? x : isnan_$T(x) ? y : maximum_$T(x, y); }
FUNCTION $T fmin_$T($T x, $T y) { return isnan_$T(y) ? x : isnan_$T(x) ? y : minimum_$T(x, y); }
FUNCTION $T multiply_add_$T($T x, $T y, $T sum) { return add_$T(sum, multiply_$T(x, y)); }

// Whether `x` displaces the best so far. Positions break ties, so elements may come in any order.
FUNCTION b8 displaces_$T(b8 better, $T x, i64 at, $T best, i64 best_at) {
    b8 tie = equal_$T(x, best) | (isnan_$T(x) & isnan_$T(best));
    return tie ? at < best_at : !isnan_$T(best) & (isnan_$T(x) | better);
}
FUNCTION b8 argmax_$T($T x, i64 at, $T best, i64 best_at) {
    return displaces_$T(less_$T(best, x), x, at, best, best_at);
}
FUNCTION b8 argmin_$T($T x, i64 at, $T best, i64 best_at) {
    return displaces_$T(less_$T(x, best), x, at, best, best_at);
}

// Types narrower than an atomic word exchange the whole word that holds them. `add_at` provides whole words.
FUNCTION void add_into_GLOBAL_$T(GLOBAL $T* base, i64 at, $T x) {
    GLOBAL u32* word = (GLOBAL u32*)base + at / (4 / sizeof($T));
    u32 shift = at % (4 / sizeof($T)) * $BITS, mask = (u32)(($U)-1) << shift, seen = 0, expected;
    do {
        expected = seen;
        u32 sum = ($U)add_$T(load_$T(($T)(expected >> shift)), x);
        seen = COMPARE_EXCHANGE_u32(word, expected, (expected & ~mask) | sum << shift);
    } while (seen != expected);
}
FUNCTION $T load_$T($T x) { return x; }
