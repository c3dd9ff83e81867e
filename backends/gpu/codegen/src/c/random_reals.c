// The continuous distributions.

FUNCTION f64 random_nan_unless(b8 is_valid, f64 value) { return is_valid ? value : FROM_BITS_f64(0x7ff8000000000000UL); }

FUNCTION f64 random_uniform(u64 word, f64 low, f64 high) { return low + (high - low) * random_unit(word); }

FUNCTION f64 random_exponential(u64 word, f64 scale) {
    return random_nan_unless(scale >= 0.0, scale * -random_log(random_open_unit(word)));
}

// Returns the first of the two.
FUNCTION f64 random_standard_normals(u64 first, u64 second, f64* other) {
    const f64 radius = sqrt(-2.0 * random_log(random_open_unit(first)));
    const f64 sine = random_sin((random_open_unit(second) - 0.5) * 1.5707963267948966);
    const f64 cosine = FROM_BITS_f64(BITS_f64(sqrt(1.0 - sine * sine)) | first << 63);
    *other = radius * (first & 2 ? cosine : sine);
    return radius * (first & 2 ? sine : cosine);
}

FUNCTION f64 random_standard_at(u64 key, u64 call, u64 at) {
    u64 second;
    f64 other;
    const u64 first = random_block(key, call, 0, at >> 1, &second);
    const f64 own = random_standard_normals(first, second, &other);
    return at & 1 ? other : own;
}

FUNCTION f64 random_normal(f64 standard, f64 mean, f64 deviation) {
    return random_nan_unless(deviation >= 0.0, mean + deviation * standard);
}

FUNCTION b8 random_is_shape(f64 shape) { return shape >= 0.0 && shape <= 1.7976931348623157e308; }

FUNCTION f64 random_gamma_candidate(u64 key, u64 call, u32 round, u64 at, f64 shape) {
    const f64 d = (!random_is_shape(shape) ? 1.0 : shape < 1.0 ? shape + 1.0 : shape) - 1.0 / 3.0;
    const f64 c = 1.0 / 3.0 / sqrt(d);
    for (; random_has_round(round); round += 2) {
        u64 second;
        f64 unused;
        const u64 first = random_block(key, call, round, at, &second);
        const f64 x = random_standard_normals(first, second >> 32 << 32 | 0x80000000UL, &unused);
        const f64 u = random_open_unit(second << 32 | 0x80000000UL), t = c * x, root = 1.0 + t, v = root * root * root;
        if (0.75 * d * (t * t) * (t * t) < (1.0 - u) * (t < 0.0 ? root : 1.0)) return d * v;
        if (root > 0.0 && random_log(u) < 0.5 * x * x + d * (1.0 - v + random_log(v))) return d * v;
    }
    return 0.0;
}

FUNCTION f64 random_shrinkage(u64 word, f64 shape) { return shape < 1.0 ? random_log(random_open_unit(word)) : 0.0; }

FUNCTION f64 random_gamma(u64 key, u64 call, u64 at, f64 shape, f64 scale) {
    f64 variate = random_gamma_candidate(key, call, 1, at, shape);
    if (shape < 1.0) variate *= random_exp(random_shrinkage(random_word(key, call, 0, 2 * at), shape) / fabs(shape));
    return random_nan_unless(random_is_shape(shape) && scale >= 0.0, variate * scale);
}

FUNCTION f64 random_beta(u64 key, u64 call, u64 at, f64 a, f64 b) {
    f64 ratio = random_gamma_candidate(key, call, 2, at, b) / random_gamma_candidate(key, call, 1, at, a);
    if (a < 1.0 || b < 1.0) {
        u64 second;
        const u64 first = random_block(key, call, 0, at, &second);
        const f64 least = a < b ? a : b;
        ratio *= random_exp((random_shrinkage(second, b) * (least / b) - random_shrinkage(first, a) * (least / a)) / least);
    }
    return random_nan_unless(a > 0.0 && b > 0.0 && random_is_shape(a) && random_is_shape(b), 1.0 / (1.0 + ratio));
}
