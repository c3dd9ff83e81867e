// NumPy's order: by which parts are NaN, and then by the parts.
FUNCTION b8 before($T x, $T y) {
    i32 x_nans = 2 * (x.re != x.re) + (x.im != x.im), y_nans = 2 * (y.re != y.re) + (y.im != y.im);
    return x_nans != y_nans ? x_nans < y_nans : x.re < y.re || (!(y.re < x.re) && x.im < y.im);
}
