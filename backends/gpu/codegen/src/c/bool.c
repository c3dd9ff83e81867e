// Bools. Memory may hold any byte; values are 0 or 1.

FUNCTION b8 load_b8(b8 x) { return x != 0; }
FUNCTION b8 add_b8(b8 x, b8 y) { return x | y; }
FUNCTION b8 multiply_b8(b8 x, b8 y) { return x & y; }
FUNCTION b8 absolute_b8(b8 x) { return x; }
FUNCTION b8 invert_b8(b8 x) { return x ^ 1; }
FUNCTION b8 logical_not_b8(b8 x) { return x ^ 1; }
FUNCTION b8 logical_and_b8(b8 x, b8 y) { return x & y; }
FUNCTION b8 logical_or_b8(b8 x, b8 y) { return x | y; }
FUNCTION b8 logical_xor_b8(b8 x, b8 y) { return x ^ y; }
