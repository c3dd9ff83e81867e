// A table in which the elements of a scatter claim their targets, so that the last one wins.
//
// The claim of element `at` of `count` on a target is `target * count + at + 1`, and 0 is a free slot. With
// `bits` of 0 each target has its own slot; otherwise there are `1 << bits`, probed in turn from a hash.

FUNCTION u64 first_slot(u64 target, u32 bits) {
    return bits == 0 ? target : target * 0x9e3779b97f4a7c15UL >> (64 - bits);
}
FUNCTION u64 next_slot(u64 slot, u32 bits) { return (slot + 1) & (((u64)1 << bits) - 1); }

FUNCTION void stake_claim(GLOBAL u64* table, u32 bits, u64 target, u64 at, u64 count) {
    u64 least = target * count + 1, slot = first_slot(target, bits), expected = 0;
    for (;;) {
        u64 seen = COMPARE_EXCHANGE_u64(table + slot, expected, least + at);
        if (seen == expected) return;
        if (seen - least >= count) slot = next_slot(slot, bits);
        else if (seen > least + at) return;
        else expected = seen;
    }
}

FUNCTION b8 holds_claim(GLOBAL const u64* table, u32 bits, u64 target, u64 at, u64 count) {
    u64 least = target * count + 1, slot = first_slot(target, bits);
    while (table[slot] - least >= count) slot = next_slot(slot, bits);
    return table[slot] == least + at;
}
