// Integers of the sizes that devices add atomically. `$SPACE` is `GLOBAL` or `SHARED`.

FUNCTION void add_into_$SPACE_$T($SPACE $T* base, i64 at, $T x) {
    if (x != 0) ATOMIC_ADD_$U(($SPACE $U*)base + at, ($U)x);
}
