// A stable radix sort of each row, a byte at a time from the least. A group has 256 threads: one for each digit.
//
// A group moves one tile of a row. Where its keys go depends on how many of each digit the earlier tiles have, which the
// table `tallies` says. If groups can wait for each other, each writes its count there and then looks back along the
// table, as in Merrill and Garland's single-pass scan. Otherwise `count_tile` fills it beforehand, and either each group
// adds up the few counts before its own, or `place_tiles` has done so.

// The ways in which a tile finds its place.
enum { LOOKS_BACK, ADDS_UP, IS_PLACED };

#define KEYS 15
#define TILE (KEYS * 256)
// A tally is a number above a tag. A tag from an earlier pass is lower than both of these.
#define TAG_BITS 5
#define COUNT_TAG(pass) (2 * (pass) + 1)
#define END_TAG(pass) (2 * (pass) + 2)
// The padding spreads the threads' stretches of 16 counters over the banks.
#define PADDED(counter) ((counter) + (counter) / 16 * 2)

typedef struct {
    u64 exchange[256];
    i64 shifts[256];
    // Each key's digit, above its place in the tile.
    u32 marks[TILE];
    u32 counts[256];
    u16 counters[PADDED(16 * 256)];
    u32 ticket;
} Shared;

#define PARAMETERS i64 item, GLOBAL $U* from, GLOBAL $U* to, GLOBAL i64* places, GLOBAL i64* moved, \
    GLOBAL u32* tickets, GLOBAL u32* surveys, GLOBAL u64* tallies, i64 length, i64 tiles, i64 surveyors, i64 pass, \
    i64 sign, i64 infinity, i64 has_places, i64 way, SHARED Shared* shared

// Bits that are in NumPy's order: the zeros are equal, and NaN comes last. An integer has a negative `infinity`.
FUNCTION $U in_order($U bits, $U sign, i64 infinity) {
    if (infinity < 0) return bits ^ sign;
    $U size = bits & ~sign;
    return size > (u64)infinity ? ($U)-1 : size == 0 ? sign : bits & sign ? ($U)~bits : bits | sign;
}

// Counts the digits of every pass in some tiles of a row, and clears what the passes use.
FUNCTION void survey(PARAMETERS) {
    const i64 row = item / surveyors;
    for (u32 byte = 0; byte < sizeof($U); byte++) shared->marks[byte * 256 + LANE] = 0;
    if (item == 0 && LANE < sizeof($U)) tickets[LANE] = 0;
    MEET;
    for (i64 tile = item % surveyors; tile < tiles; tile += surveyors) {
        tallies[(row * tiles + tile) * 256 + LANE] = 0;
        for (i64 at = tile * TILE + LANE; at < (tile + 1) * TILE && at < length; at += 256) {
            const u64 bits = in_order(from[row * length + at], sign, infinity);
            for (u32 byte = 0; byte < sizeof($U); byte++) {
                ATOMIC_ADD_u32(shared->marks + byte * 256 + (u32)(bits >> 8 * byte & 255), 1u);
            }
        }
    }
    MEET;
    for (u32 byte = 0; byte < sizeof($U); byte++) {
        surveys[(item * sizeof($U) + byte) * 256 + LANE] = shared->marks[byte * 256 + LANE];
    }
}

// How many keys of a row have a digit below this thread's, according to the first `surveyors` of its surveys.
FUNCTION u64 lower_keys(GLOBAL u32* surveys, i64 surveyors, i64 pass, SHARED Shared* shared) {
    u64 count = 0, all;
    for (i64 at = 0; at < surveyors; at++) count += surveys[(at * sizeof($U) + pass) * 256 + LANE];
    return sum_before(count, shared->exchange, &all);
}

// Marks a tile's keys, and returns how many have this thread's digit. The places past its end sort last.
FUNCTION u32 mark_keys(GLOBAL $U* keys, i64 count, i64 pass, $U sign, i64 infinity, SHARED Shared* shared) {
    shared->counts[LANE] = 0;
    MEET;
    for (u32 at = LANE; at < TILE; at += 256) {
        u32 digit = 255;
        if (at < count) {
            digit = (u64)in_order(keys[at], sign, infinity) >> 8 * pass & 255;
            ATOMIC_ADD_u32(shared->counts + digit, 1u);
        }
        shared->marks[at] = digit << 16 | at;
    }
    MEET;
    return shared->counts[LANE];
}

// Sorts the marks by four of their bits. Each thread counts its own marks, and the counters are summed in sorted order.
FUNCTION void sort_marks(u32 shift, SHARED Shared* shared) {
    u32 marks[KEYS], ranks[KEYS], count = 0;
    u64 all;
    for (u32 value = 0; value < 16; value++) shared->counters[PADDED(value * 256 + LANE)] = 0;
    #pragma unroll
    for (u32 key = 0; key < KEYS; key++) {
        marks[key] = shared->marks[LANE * KEYS + key];
        ranks[key] = shared->counters[PADDED((marks[key] >> shift & 15) * 256 + LANE)]++;
    }
    MEET;
    SHARED u16* stretch = shared->counters + PADDED(16 * LANE);
    for (u32 at = 0; at < 16; at++) count += stretch[at];
    u32 before = sum_before(count, shared->exchange, &all);
    for (u32 at = 0; at < 16; at++) {
        const u32 own = stretch[at];
        stretch[at] = before;
        before += own;
    }
    MEET;
    #pragma unroll
    for (u32 key = 0; key < KEYS; key++) {
        shared->marks[shared->counters[PADDED((marks[key] >> shift & 15) * 256 + LANE)] + ranks[key]] = marks[key];
    }
    MEET;
}

FUNCTION void count_tile(PARAMETERS) {
    const i64 first = item % tiles * TILE;
    from += item / tiles * length + first;
    tallies[item * 256 + LANE] = mark_keys(from, length - first, pass, sign, infinity, shared);
}

// Turns the tiles' counts of one digit in one row into the places at which their keys start.
FUNCTION void place_tiles(PARAMETERS) {
    const i64 row = item / 256, digit = item % 256;
    shared->shifts[LANE] = lower_keys(surveys + row * surveyors * sizeof($U) * 256, surveyors, pass, shared);
    MEET;
    u64 start = shared->shifts[digit], all;
    for (i64 first = 0; first < tiles; first += 256) {
        const i64 at = (row * tiles + first + LANE) * 256 + digit;
        const b8 is_inside = first + LANE < tiles;
        const u64 before = sum_before(is_inside ? tallies[at] : 0, shared->exchange, &all);
        if (is_inside) tallies[at] = start + before;
        start += all;
    }
}

// Where the keys of this thread's digit end in the earlier tiles. The first tile of a row waits for no other.
FUNCTION u64 look_back(volatile GLOBAL u64* tally, i64 pass) {
    for (u64 end = 0;;) {
        const u64 seen = tally[-256], tag = seen % (1 << TAG_BITS);
        if (tag < COUNT_TAG(pass)) continue;
        end += seen >> TAG_BITS;
        if (tag == END_TAG(pass)) return end;
        tally -= 256;
    }
}

FUNCTION void move_tile(PARAMETERS) {
    const b8 looks_back = way == LOOKS_BACK;
    // Tiles are taken in the order in which groups start, so a group waits only for those that are running.
    if (LANE == 0 && looks_back) shared->ticket = ATOMIC_ADD_u32(tickets + pass, 1u);
    MEET;
    if (looks_back) item = shared->ticket;
    const i64 row = item / tiles, first = item % tiles * TILE, count = length - first < TILE ? length - first : TILE;
    volatile GLOBAL u64* tally = tallies + item * 256 + LANE;
    const u64 own = mark_keys(from + row * length + first, count, pass, sign, infinity, shared);
    const i64 surveyed = way == ADDS_UP || (looks_back && first == 0) ? surveyors : 0;
    u64 all, start = lower_keys(surveys + row * surveyors * sizeof($U) * 256, surveyed, pass, shared);
    if (looks_back) *tally = (start + own) << TAG_BITS | (first == 0 ? END_TAG(pass) : COUNT_TAG(pass));
    const u64 start_in_tile = sum_before(own, shared->exchange, &all);
    sort_marks(16, shared);
    sort_marks(20, shared);
    if (way == IS_PLACED) {
        start = *tally;
    } else if (way == ADDS_UP) {
        for (i64 tile = row * tiles; tile < item; tile++) start += tallies[tile * 256 + LANE];
    } else if (first > 0) {
        start = look_back(tally, pass);
        *tally = (start + own) << TAG_BITS | END_TAG(pass);
    }
    shared->shifts[LANE] = start - start_in_tile;
    MEET;
    for (u32 at = LANE; at < count; at += 256) {
        const u32 mark = shared->marks[at];
        const i64 source = first + (mark & 0xffff), target = shared->shifts[mark >> 16] + at;
        // Foreign code may have changed a key since the survey.
        if (target >= length) continue;
        to[row * length + target] = from[row * length + source];
        if (has_places) moved[row * length + target] = pass == 0 ? source : places[row * length + source];
    }
}
