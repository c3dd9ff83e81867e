// The point at this many half turns, clockwise unless `inverse`.
FUNCTION $T turned(f64 half_turns, i64 inverse) {
    return make_$T(cospi(half_turns), inverse ? sinpi(half_turns) : -sinpi(half_turns));
}

FUNCTION $T chirp(i64 at, i64 length, i64 inverse) {
    return turned((f64)((u64)at * (u64)at % (u64)(2 * length)) / length, inverse);
}

// An entry in the tables of `fourier_pass.c`: the roots of order `radix`, then the first 1,024 of order `span`, and then
// every 1,024th of those.
FUNCTION $T root(i64 item, i64 radix, i64 inverse, i64 span) {
    const i64 power = item < radix ? item : item < radix + 1024 ? item - radix : (item - radix - 1024) * 1024;
    return turned((f64)(2 * power) / (item < radix ? radix : span), inverse);
}

// A signal times the chirp and padded with zeros, or in the last row the filter that it is to be convolved with.
FUNCTION $T spread(i64 item, GLOBAL $T* from, i64 length, i64 inverse, i64 padded, i64 rows) {
    i64 row = item / padded, at = item % padded;
    if (row == rows && at >= length) at = padded - at;
    if (at >= length) return make_$T(0, 0);
    $T factor = chirp(at, length, inverse);
    return row == rows ? conjugate_$T(factor) : multiply_$T(from[row * length + at], factor);
}

// The conjugates in the last two steps make an inverse transform of the forward one between them.
FUNCTION void work(i64 item, GLOBAL $T* from, GLOBAL $T* to, i64 step, i64 length, i64 option, i64 size, i64 rows) {
    if (step == 0) to[item] = root(item, length, option, size);
    if (step == 1) to[item] = spread(item, from, length, option, size, rows);
    if (step == 2) to[item] = conjugate_$T(multiply_$T(from[item], from[rows * size + item % size]));
    if (step == 3) {
        $T z = multiply_$T(conjugate_$T(from[item / length * size + item % length]), chirp(item % length, length, option));
        to[item] = make_$T(z.re / size, z.im / size);
    }
}
