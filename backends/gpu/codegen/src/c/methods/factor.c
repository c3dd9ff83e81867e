
// The largest element of a column within one block of 32 rows.
typedef struct { f64 size; i64 row; } Nominee;

// An item is every `lanes`-th element, from `lane` on, of one row of one matrix. `at` is the column being eliminated,
// or the row being substituted. Nothing is scaled until the last step, so no item writes what another reads.
FUNCTION void work(i64 item, GLOBAL $T* a, GLOBAL $T* out, GLOBAL Nominee* nominees, GLOBAL i64* failed,
                   i64 step, i64 side, i64 width, i64 at, i64 rows, i64 lanes) {
    i64 lane = item % lanes, row = item / lanes % rows, matrix = item / lanes / rows, blocks = (side + 31) / 32;
    a += matrix * side * width;
    GLOBAL $T* pivots = a + at * width;
    if (step == 0) {
        i64 best = at + 32 * row;
        for (i64 next = best + 1; next < side && next < at + 32 * (row + 1); next++) {
            if (size_of(a[next * width + at]) > size_of(a[best * width + at])) best = next;
        }
        nominees[matrix * blocks + row].size = size_of(a[best * width + at]);
        nominees[matrix * blocks + row].row = best;
    } else if (step == 1) {
        GLOBAL Nominee* best = nominees + matrix * blocks;
        for (i64 block = 1; at + 32 * block < side; block++) {
            if (nominees[matrix * blocks + block].size > best->size) best = nominees + matrix * blocks + block;
        }
        if (lane == 0) failed[matrix] = best->size == 0 || (at > 0 && failed[matrix]);
        for (i64 column = at + lane; column < width; column += lanes) {
            $T held = pivots[column];
            pivots[column] = a[best->row * width + column];
            a[best->row * width + column] = held;
        }
    } else if (step == 2 || step == 3) {
        GLOBAL $T* changed = a + (step == 2 ? at + 1 + row : row) * width;
        $T factor = divide_$T(changed[at], pivots[at]);
        for (i64 column = (step == 2 ? at + 1 : side) + lane; column < width; column += lanes) {
            changed[column] = subtract_$T(changed[column], multiply_$T(factor, pivots[column]));
        }
    } else if (step == 4) {
        for (i64 column = lane, columns = width - side; column < columns; column += lanes) {
            $T x = divide_$T(a[row * width + side + column], a[row * width + row]);
            out[(matrix * side + row) * columns + column] = failed[matrix] ? number(nan_$R(), nan_$R()) : x;
        }
    } else if (step == 5) {
        failed[matrix] = 0;
        for (i64 next = 0; next < side; next++) failed[matrix] |= !(real_part(a[next * side + next]) > 0);
    } else if (step == 6) {
        GLOBAL $T* changed = a + (at + 1 + row) * side;
        $T factor = divide_$T(changed[at], number(real_part(pivots[at]), 0));
        for (i64 column = at + 1 + lane; column <= at + 1 + row; column += lanes) {
            changed[column] = subtract_$T(changed[column], multiply_$T(factor, conjugate_$T(a[column * side + at])));
        }
    } else {
        for (i64 column = lane; column < side; column += lanes) {
            $T root = number(sqrt_$R(real_part(a[column * side + column])), 0);
            $T x = column < row ? divide_$T(a[row * side + column], root) : column == row ? root : number(0, 0);
            out[(matrix * side + row) * side + column] = failed[matrix] ? number(nan_$R(), nan_$R()) : x;
        }
    }
}
