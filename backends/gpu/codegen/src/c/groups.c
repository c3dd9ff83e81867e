// What the threads of a work-group work out together. All of them must make the call.

// The sum of the earlier threads' numbers. `all` gets that of every thread's, and `exchange` has a place for each.
FUNCTION u64 sum_before(u64 own, SHARED u64* exchange, u64* all) {
#if THREADS == 1
    *all = own;
    return 0;
#else
    u64 through = own, other, before = 0;
    for (u32 gap = 1; gap < WARP; gap *= 2) {
        SHUFFLE_UP(other, through, exchange, gap);
        if (THREAD % WARP >= gap) through += other;
    }
    if (THREAD % WARP == WARP - 1) exchange[THREAD / WARP] = through;
    BARRIER;
    *all = 0;
    for (u32 warp = 0; warp < THREADS / WARP; warp++) {
        if (warp == THREAD / WARP) before = *all;
        *all += exchange[warp];
    }
    BARRIER;
    return before + through - own;
#endif
}
