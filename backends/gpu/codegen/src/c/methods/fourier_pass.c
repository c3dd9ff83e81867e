// One of Stockham's passes, whose radix is up to 1,024: it makes transforms of length `done * radix` from those of length
// `done`. A group brings a batch of `radix` points each into shared memory, and transforms them there.

#define POINTS 1024

typedef struct { $T points[2][POINTS]; } Shared;

// Division by multiplication, which is exact for numbers up to `POINTS`.
typedef struct { u32 by, inverse; } Divisor;
FUNCTION Divisor divisor(u32 by) { Divisor made = {by, ((1 << 20) + by - 1) / by}; return made; }
FUNCTION u32 quotient(u32 x, Divisor d) { return x * d.inverse >> 20; }
FUNCTION u32 modulo(u32 x, Divisor d) { return x - quotient(x, d) * d.by; }

// Makes transforms of length `4 * made`, four points at a time. `roots` has those of order `radix`.
FUNCTION void join_fours(TEAM $T* from, TEAM $T* to, GLOBAL $T* roots, u32 points, u32 radix, u32 made, b8 inverse) {
    const Divisor gap = divisor(radix / 4), shorter = divisor(made);
    const u32 turn = gap.by / made;
    for (u32 item = LANE; item < points / 4; item += LANES) {
        const u32 signal = quotient(item, gap), at = item - signal * gap.by, frequency = modulo(at, shorter);
        TEAM $T* in = from + signal * radix + at;
        TEAM $T* out = to + signal * radix + (at - frequency) * 4 + frequency;
        const $T x1 = multiply_$T(in[gap.by], roots[frequency * turn]);
        const $T x2 = multiply_$T(in[2 * gap.by], roots[2 * frequency * turn]);
        const $T x3 = multiply_$T(in[3 * gap.by], roots[3 * frequency * turn]);
        const $T even = add_$T(in[0], x2), odd = add_$T(x1, x3), half_turned = subtract_$T(in[0], x2);
        const $T across = inverse ? subtract_$T(x3, x1) : subtract_$T(x1, x3), turned = make_$T(across.im, -across.re);
        out[0] = add_$T(even, odd);
        out[made] = add_$T(half_turned, turned);
        out[2 * made] = subtract_$T(even, odd);
        out[3 * made] = subtract_$T(half_turned, turned);
    }
}

// Makes transforms of length `factor * made`, a point at a time.
FUNCTION void join_any(TEAM $T* from, TEAM $T* to, GLOBAL $T* roots, u32 points, u32 radix, u32 made, u32 factor) {
    const Divisor whole = divisor(radix), longer = divisor(made * factor), shorter = divisor(made);
    const u32 gap = radix / factor, step = radix / longer.by;
    for (u32 item = LANE; item < points; item += LANES) {
        const u32 at = modulo(item, whole), frequency = modulo(at, longer), turn = frequency * step;
        TEAM $T* in = from + (item - at) + quotient(at, longer) * made + modulo(frequency, shorter);
        $T sum = in[0];
        for (u32 part = 1, power = 0; part < factor; part++) {
            power += power + turn < radix ? turn : turn - radix;
            sum = add_$T(sum, multiply_$T(in[part * gap], roots[power]));
        }
        to[item] = sum;
    }
}

// There are `count` sets of points in all. Unless each is a whole signal, `batch` is a power of two, and neighbouring
// threads take neighbouring sets, whose points lie side by side.
FUNCTION void pass(i64 item, GLOBAL $T* from, GLOBAL $T* to, GLOBAL $T* roots,
                   i64 length, i64 radix, i64 done, i64 batch, i64 count, i64 inverse, TEAM Shared* shared) {
    const i64 first = item * batch, apart = length / radix;
    const u32 sets = count - first < batch ? count - first : batch, points = sets * radix;
    const u32 across = batch < LANES ? batch : LANES;
    TEAM $T* held = shared->points[0];
    TEAM $T* spare = shared->points[1];
    if (apart == 1) for (u32 at = LANE; at < points; at += LANES) held[at] = from[first * radix + at];
    for (u32 set = LANE % across; set < sets && apart > 1; set += across) {
        const i64 at = (first + set) % apart, frequency = at % done;
        GLOBAL $T* in = from + (first + set - at) * radix + at;
        for (u32 part = LANE / across; part < radix; part += LANES / across) {
            $T z = in[part * apart];
            const i64 power = frequency * part;
            if (done > 1) {
                z = multiply_$T(z, multiply_$T(roots[radix + (power & (POINTS - 1))], roots[radix + POINTS + (power >> 10)]));
            }
            held[set * (u32)radix + part] = z;
        }
    }
    MEET;
    for (u32 made = 1; made < radix;) {
        u32 rest = (u32)radix / made, factor = rest % 4 == 0 ? 4 : 2;
        while (rest % factor != 0) factor++;
        if (factor == 4) join_fours(held, spare, roots, points, radix, made, inverse);
        else join_any(held, spare, roots, points, radix, made, factor);
        TEAM $T* joined = spare;
        spare = held, held = joined, made *= factor;
        MEET;
    }
    if (done == 1) for (u32 at = LANE; at < points; at += LANES) to[first * radix + at] = held[at];
    for (u32 set = LANE % across; set < sets && done > 1; set += across) {
        const i64 frequency = (first + set) % done;
        GLOBAL $T* out = to + (first + set - frequency) * radix + frequency;
        for (u32 part = LANE / across; part < radix; part += LANES / across) out[part * done] = held[set * (u32)radix + part];
    }
}
