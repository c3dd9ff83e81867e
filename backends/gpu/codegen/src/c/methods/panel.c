
// Each lane's candidate for the pivot.
typedef struct { f64 sizes[LANES]; i64 rows[LANES]; } Shared;

// Leaves in the first lane's place the largest element of a column in these rows. Of equal ones it is the first.
FUNCTION void find_pivot(GLOBAL $T* column, i64 width, i64 top, i64 bottom, TEAM Shared* shared) {
    f64 largest = -1;
    i64 best = top;
    for (i64 row = top + LANE; row < bottom; row += LANES) {
        const f64 size = size_of(column[row * width]);
        if (size > largest) largest = size, best = row;
    }
    shared->sizes[LANE] = largest, shared->rows[LANE] = best;
    MEET;
    for (u32 gap = LANES / 2; gap > 0; gap /= 2) {
        if (LANE < gap) {
            const f64 size = shared->sizes[LANE + gap];
            const i64 row = shared->rows[LANE + gap];
            if (size > largest || (size == largest && row < best)) {
                shared->sizes[LANE] = largest = size, shared->rows[LANE] = best = row;
            }
        }
        MEET;
    }
}

// Eliminates the columns from `at` to `end` of one matrix, within those columns, and leaves the multipliers below the
// diagonal. A Hermitian matrix needs no exchanges, and each of its pivot rows mirrors a column.
FUNCTION void panel(i64 item, GLOBAL $T* a, GLOBAL i32* pivots, GLOBAL i32* failed,
                    i64 side, i64 width, i64 at, i64 end, i64 is_hermitian, TEAM Shared* shared) {
    const u32 across = LANES < 32 ? 1 : 32;
    b8 has_failed = 0;
    a += item * side * width;
    for (i64 column = at; column < end; column++) {
        GLOBAL $T* pivot_row = a + column * width;
        find_pivot(a + column, width, column, is_hermitian ? column : side, shared);
        const i64 best = shared->rows[0];
        if (LANE == 0) {
            pivots[item * side + column] = best;
            has_failed |= is_hermitian ? !(real_part(pivot_row[column]) > 0) : shared->sizes[0] == 0;
        }
        for (i64 other = (is_hermitian ? column : at) + LANE; other < end; other += LANES) {
            const $T held = pivot_row[other];
            if (is_hermitian) {
                pivot_row[other] = other == column ? number(real_part(held), 0) : conjugate_$T(a[other * width + column]);
            } else {
                pivot_row[other] = a[best * width + other];
                a[best * width + other] = held;
            }
        }
        MEET;
        for (i64 row = column + 1 + LANE; row < side; row += LANES) {
            a[row * width + column] = divide_$T(a[row * width + column], pivot_row[column]);
        }
        MEET;
        for (i64 row = column + 1 + LANE / across; row < side; row += LANES / across) {
            for (i64 other = column + 1 + LANE % across; other < end; other += across) {
                a[row * width + other] = less_product(a[row * width + other], a[row * width + column], pivot_row[other]);
            }
        }
        MEET;
    }
    if (LANE == 0) failed[item] = has_failed || (at > 0 && failed[item]);
}
