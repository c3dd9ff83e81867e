// The point at this many half turns, clockwise unless `inverse`.
FUNCTION $T turned(f64 half_turns, i64 inverse) {
    return make_$T(cospi(half_turns), inverse ? sinpi(half_turns) : -sinpi(half_turns));
}

FUNCTION $T chirp(i64 at, i64 length, i64 inverse) {
    return turned((f64)((u64)at * (u64)at % (u64)(2 * length)) / length, inverse);
}

// One point of the transforms of length `done * radix`, from `radix` of those of length `done`.
FUNCTION $T combined(i64 item, GLOBAL $T* from, GLOBAL $T* roots, i64 length, i64 radix, i64 done) {
    i64 at = item % length, span = done * radix, frequency = at % span;
    i64 apart = length / radix, turn = frequency * (length / span), power = 0;
    from += item - at + at / span * done + frequency % done;
    $T sum = from[0];
    for (i64 part = 1; part < radix; part++) {
        power += power + turn < length ? turn : turn - length;
        sum = add_$T(sum, multiply_$T(from[part * apart], roots[power]));
    }
    return sum;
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
FUNCTION void work(i64 item, GLOBAL $T* from, GLOBAL $T* to, GLOBAL $T* roots, GLOBAL $T* unused,
                   i64 step, i64 length, i64 option, i64 size, i64 rows, i64 spare) {
    if (step == 0) to[item] = turned((f64)(2 * item) / length, option);
    if (step == 1) to[item] = combined(item, from, roots, length, option, size);
    if (step == 2) to[item] = spread(item, from, length, option, size, rows);
    if (step == 3) to[item] = conjugate_$T(multiply_$T(from[item], from[rows * size + item % size]));
    if (step == 4) {
        $T z = multiply_$T(conjugate_$T(from[item / length * size + item % length]), chirp(item % length, length, option));
        to[item] = make_$T(z.re / size, z.im / size);
    }
}
