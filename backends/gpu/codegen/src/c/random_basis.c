// Philox, and the elementary functions of the distributions. These files take exactly the steps of
// `ndfuse_core::bytecode::sampling`, which explains them, so that the bits are the same.

// Returns the block's first word.
FUNCTION u64 random_block(u64 key, u64 call, u32 round, u64 block, u64* second) {
    u32 a = (u32)block, b = (u32)(block >> 32) | round << 16, c = (u32)call, d = (u32)(call >> 32);
    u32 key0 = (u32)key, key1 = (u32)(key >> 32);
    #pragma unroll
    for (int step = 0; step < 10; step++) {
        const u64 from_a = (u64)a * 0xd2511f53U, from_c = (u64)c * 0xcd9e8d57U;
        a = (u32)(from_c >> 32) ^ b ^ key0;
        c = (u32)(from_a >> 32) ^ d ^ key1;
        b = (u32)from_c;
        d = (u32)from_a;
        key0 += 0x9e3779b9U;
        key1 += 0xbb67ae85U;
    }
    *second = c | (u64)d << 32;
    return a | (u64)b << 32;
}
FUNCTION u64 random_word(u64 key, u64 call, u32 round, u64 word) {
    u64 second;
    const u64 first = random_block(key, call, round, word >> 1, &second);
    return word & 1 ? second : first;
}
// The first attempt has round 1, or 2 for the second variate of a beta. The next has the round 2 later.
FUNCTION b8 random_has_round(u32 round) { return round <= 2 * 128; }

FUNCTION f64 random_unit(u64 word) { return (f64)(i64)(word >> 11) * (1.0 / 9007199254740992.0); }
FUNCTION f64 random_open_unit(u64 word) {
    return FROM_BITS_f64(word >> 12 | 0x3ff0000000000000UL) - (1.0 - 1.0 / 9007199254740992.0);
}

FUNCTION f64 random_terms(f64 x, f64 even, f64 odd) { return even + odd * x; }

FUNCTION f64 random_log(f64 x) {
    const u64 exponent = (BITS_f64(x) + (0x3ff0000000000000UL - 0x3fe6a09e667f3bcdUL)) >> 52;
    const f64 k = (i32)exponent - 1023;
    const f64 f = FROM_BITS_f64(BITS_f64(x) + 0x3ff0000000000000UL - (exponent << 52)) - 1.0;
    const f64 s = f / (f + 2.0), square = s * s, fourth = square * square;
    f64 rest = random_terms(square, 1.0 / 9.5, 1.0 / 10.5);
    rest = rest * fourth + random_terms(square, 1.0 / 7.5, 1.0 / 8.5);
    rest = rest * fourth + random_terms(square, 1.0 / 5.5, 1.0 / 6.5);
    rest = rest * fourth + random_terms(square, 1.0 / 3.5, 1.0 / 4.5);
    rest = rest * fourth + random_terms(square, 1.0 / 1.5, 1.0 / 2.5);
    return k * 0.6931471805599453 + (f - s * (f - square * rest));
}

FUNCTION f64 random_log1p(f64 x) {
    const f64 sum = 1.0 + x;
    return random_log(sum) + (x - (sum - 1.0)) / sum;
}

FUNCTION f64 random_nearest(f64 x) { return (x + 6755399441055744.0) - 6755399441055744.0; }
FUNCTION f64 random_power_of_two(f64 k) { return FROM_BITS_f64(BITS_f64(k + (6755399441055744.0 + 1023.0)) << 52); }

FUNCTION f64 random_exp(f64 x) {
    x = x < -750.0 ? -750.0 : x > 750.0 ? 750.0 : x;
    const f64 k = random_nearest(x * 1.4426950408889634), part = random_nearest(k * 0.5);
    const f64 r = (x - k * 0.6931471803691238) - k * 1.9082149292705877e-10, square = r * r;
    f64 rest = random_terms(r, 1.0 / 479001600.0, 1.0 / 6227020800.0);
    rest = rest * square + random_terms(r, 1.0 / 3628800.0, 1.0 / 39916800.0);
    rest = rest * square + random_terms(r, 1.0 / 40320.0, 1.0 / 362880.0);
    rest = rest * square + random_terms(r, 1.0 / 720.0, 1.0 / 5040.0);
    rest = rest * square + random_terms(r, 1.0 / 24.0, 1.0 / 120.0);
    rest = rest * square + random_terms(r, 1.0 / 2.0, 1.0 / 6.0);
    return (1.0 + (r + square * rest)) * random_power_of_two(part) * random_power_of_two(k - part);
}

FUNCTION f64 random_sin(f64 x) {
    const f64 square = x * x, fourth = square * square;
    f64 rest = random_terms(square, -1.0 / 1307674368000.0, 1.0 / 355687428096000.0);
    rest = rest * fourth + random_terms(square, -1.0 / 39916800.0, 1.0 / 6227020800.0);
    rest = rest * fourth + random_terms(square, -1.0 / 5040.0, 1.0 / 362880.0);
    rest = rest * fourth + random_terms(square, -1.0 / 6.0, 1.0 / 120.0);
    return x + x * square * rest;
}
