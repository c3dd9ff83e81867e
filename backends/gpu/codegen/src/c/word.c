// Integers of the sizes that devices add atomically.

FUNCTION void add_into_$T(GLOBAL $T* base, i64 at, $T x) { ATOMIC_ADD_$U((GLOBAL $U*)base + at, ($U)x); }
