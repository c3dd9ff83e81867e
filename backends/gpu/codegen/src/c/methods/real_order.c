// NumPy's order, in which NaN comes last.
FUNCTION b8 before($T x, $T y) {
    x = load_$T(x), y = load_$T(y);
    return less_$T(x, y) | (isnan_$T(y) & !isnan_$T(x));
}
