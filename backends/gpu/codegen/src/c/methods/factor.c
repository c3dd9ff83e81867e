
// Applies a panel's row exchanges to one column on its right, and eliminates within the panel's rows.
FUNCTION void exchange(GLOBAL $T* a, GLOBAL i32* pivots, i64 width, i64 at, i64 end, i64 column) {
    for (i64 row = at; row < end; row++) {
        const $T held = a[row * width + column];
        a[row * width + column] = a[pivots[row] * width + column];
        a[pivots[row] * width + column] = held;
    }
    for (i64 row = at + 1; row < end; row++) {
        $T x = a[row * width + column];
        for (i64 above = at; above < row; above++) x = less_product(x, a[row * width + above], a[above * width + column]);
        a[row * width + column] = x;
    }
}

// Solves the triangle of the rows from `at` to `end` for one right-hand side.
FUNCTION void substitute(GLOBAL $T* a, i64 width, i64 at, i64 end, i64 column) {
    for (i64 row = end - 1; row >= at; row--) {
        $T x = a[row * width + column];
        for (i64 below = end - 1; below > row; below--) x = less_product(x, a[row * width + below], a[below * width + column]);
        a[row * width + column] = divide_$T(x, a[row * width + row]);
    }
}

// Subtracts the product of the columns and the rows from `at` to `end`, in four rows and four columns. The terms go one
// at a time, as in a panel, so that two equal rows still cancel exactly and the matrix is found singular.
FUNCTION void update(GLOBAL $T* a, i64 width, i64 at, i64 end, i64 top, i64 bottom, i64 left, i64 apart) {
    GLOBAL $T* rows[4];
    i64 columns[4];
    $T x[4][4], factors[4];
    #pragma unroll
    for (u32 i = 0; i < 4; i++) {
        rows[i] = a + (top + i < bottom ? top + i : top) * width;
        columns[i] = left + i * apart < width ? left + i * apart : left;
    }
    #pragma unroll
    for (u32 i = 0; i < 16; i++) x[i / 4][i % 4] = rows[i / 4][columns[i % 4]];
    for (i64 term = at; term < end; term++) {
        #pragma unroll
        for (u32 i = 0; i < 4; i++) factors[i] = a[term * width + columns[i]];
        #pragma unroll
        for (u32 i = 0; i < 16; i++) x[i / 4][i % 4] = less_product(x[i / 4][i % 4], rows[i / 4][term], factors[i % 4]);
    }
    #pragma unroll
    for (u32 i = 0; i < 16; i++) {
        if (top + i / 4 < bottom && left + i % 4 * apart < width) rows[i / 4][columns[i % 4]] = x[i / 4][i % 4];
    }
}

// An item is one of `rows` by `columns` in a matrix. The steps are named in `factor.rs`.
FUNCTION void work(i64 item, GLOBAL $T* a, GLOBAL $T* out, GLOBAL i32* pivots, GLOBAL i32* failed,
                   i64 step, i64 side, i64 width, i64 rows, i64 columns, i64 at, i64 end, i64 option) {
    const i64 column = item % columns, row = item / columns % rows, matrix = item / columns / rows;
    const $T nan = number(nan_$R(), nan_$R());
    a += matrix * side * width;
    if (step == 0) exchange(a, pivots + matrix * side, width, at, end, end + column);
    for (i64 above = at; step == 1 && above < end; above++) {
        a[above * width + end + column] = multiply_$T(conjugate_$T(a[(end + column) * width + above]), a[above * width + above]);
    }
    if (step == 2) substitute(a, width, at, end, side + column);
    if (step >= 3 && step <= 5) {
        const i64 top = (step == 5 ? 0 : end) + 4 * row, bottom = step == 5 ? at : side;
        const i64 left = (step == 5 ? side : end) + column / option * 4 * option + column % option;
        if (left < width && (step != 4 || left < top + 4)) update(a, width, at, end, top, bottom, left, option);
    }
    if (step == 6) out[item] = failed[matrix] ? nan : a[row * width + side + column];
    if (step == 7) {
        const $T root = number(sqrt_$R(real_part(a[column * side + column])), 0);
        const $T x = column < row ? multiply_$T(a[row * side + column], root) : column == row ? root : number(0, 0);
        out[item] = failed[matrix] ? nan : x;
    }
    // The rest go with a library, whose matrices are in column-major order.
    if (step == 8) a[column * side + column] = number(real_part(a[column * side + column]), 0);
    if (step == 9) out[item] = failed[matrix] ? nan : a[(side + column) * side + row];
    // A NaN anywhere in the triangle reaches its last element, and the library need not report it.
    if (step == 10) {
        const b8 has_failed = failed[matrix] || !(real_part(a[side * side - 1]) > 0);
        out[item] = has_failed ? nan : column <= row ? a[column * side + row] : number(0, 0);
    }
}
