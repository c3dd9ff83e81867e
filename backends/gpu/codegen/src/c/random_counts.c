// The discrete distributions.

// The upper half of a 128-bit product.
FUNCTION u64 random_high_product(u64 x, u64 y) {
    const u64 middle = (x >> 32) * (u32)y + ((u64)(u32)x * (u32)y >> 32);
    return (x >> 32) * (y >> 32) + (middle >> 32) + (((u32)x * (y >> 32) + (u32)middle) >> 32);
}

FUNCTION u64 random_integer(u64 word, u32 bits, u64 key, u64 call, u64 at, u64 low, u64 high) {
    const u64 span = high - low + 1;
    if (span == 0) return low + word;
    u32 unused = 64 - bits;
    if (bits < 64) word = random_word(key, call, 0, at / (64 / bits)) >> (at % (64 / bits) * bits) << unused;
    for (u32 round = 1; word * span >> unused < span && random_has_round(round); round += 2) {
        if (word * span >> unused >= ((~(u64)0 >> unused) - span + 1) % span) break;
        word = random_word(key, call, round, at);
        unused = 0;
    }
    return low + random_high_product(word, span);
}

FUNCTION f64 random_by_inversion(u64 word, b8 is_poisson, f64 trials, f64 chance, f64 mean) {
    const f64 u = random_unit(word), odds = chance / (1.0 - chance);
    f64 k = 0.0, term = random_exp(is_poisson ? -mean : trials * random_log1p(-chance)), sum = term;
    while (sum <= u) {
        term *= (is_poisson ? mean : (trials - k) * odds) / (k + 1.0);
        if (!(sum + term > sum)) break;
        sum += term;
        k += 1.0;
    }
    return k;
}

FUNCTION f64 random_log_factorial_part(f64 k, f64 offset) {
    const f64 inverse = 1.0 / (k + 1.0), square = inverse * inverse;
    const f64 tail = inverse * (1.0 / 12.0 - square * (1.0 / 360.0 - square * (1.0 / 1260.0 - square * (1.0 / 1680.0))));
    return (k + 0.5) * random_log1p(offset) + tail;
}

FUNCTION f64 random_log_chance(f64 k, b8 is_poisson, f64 trials, f64 centre) {
    const f64 excess = k + 1.0 - centre, successes = random_log_factorial_part(k, excess / centre);
    if (is_poisson) return excess - successes;
    return -successes - random_log_factorial_part(trials - k, -excess / (trials + 2.0 - centre));
}

FUNCTION f64 random_count(u64 key, u64 call, u64 at, b8 is_poisson, f64 trials, f64 chance, f64 mean) {
    if (mean < 16.0) return random_by_inversion(random_word(key, call, 0, at), is_poisson, trials, chance, mean);
    const f64 deviation = sqrt(mean * (1.0 - chance)), whole = floor(mean);
    const f64 b = (is_poisson ? 0.931 : 1.15) + 2.53 * deviation;
    const f64 a = is_poisson ? 0.02483 * b - 0.059 : 0.0248 * b - 0.0873 + 0.01 * chance;
    const f64 height =
        is_poisson ? (1.1239 + 1.1328 / (b - 3.4)) * sqrt(6.283185307179586 * mean) : (2.83 + 5.1 / b) * deviation;
    const f64 fraction = mean - whole + (is_poisson ? 0.43 : 0.5), centre = is_poisson ? mean : (trials + 2.0) * chance;
    const f64 sure = is_poisson ? 0.9277 - 3.6224 / (b - 2.0) : 0.92 - 4.2 / b;
    const f64 level = is_poisson ? 0.0 : random_log_chance(floor((trials + 1.0) * chance), 0, trials, centre);
    for (u32 round = 1; random_has_round(round); round += 2) {
        u64 second;
        const f64 u = random_open_unit(random_block(key, call, round, at, &second)) - 0.5;
        const f64 inverse = 1.0 / (0.5 - fabs(u)), k = whole + floor((2.0 * a * inverse + b) * u + fraction);
        const f64 v = random_open_unit(second);
        if (fabs(u) <= 0.43 && v <= sure) return k;
        const f64 under_hat = v * height / (a * inverse * inverse + b);
        if (k < 0.0 || (!is_poisson && k > trials)) continue;
        if (random_log(under_hat) <= random_log_chance(k, is_poisson, trials, centre) - level) return k;
    }
    return 0.0;
}

FUNCTION i64 random_binomial(u64 key, u64 call, u64 at, i64 trials, f64 chance) {
    if (!(trials >= 0 && trials <= (i64)1 << 52 && chance >= 0.0 && chance <= 1.0)) return 0;
    const f64 least = chance > 0.5 ? 1.0 - chance : chance;
    const i64 counted = (i64)random_count(key, call, at, 0, (f64)trials, least, (f64)trials * least);
    return chance > 0.5 ? trials - counted : counted;
}

FUNCTION i64 random_poisson(u64 key, u64 call, u64 at, f64 mean) {
    return mean >= 0.0 && mean <= 4503599627370496.0 ? (i64)random_count(key, call, at, 1, 0.0, 0.0, mean) : 0;
}
