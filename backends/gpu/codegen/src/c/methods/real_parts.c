FUNCTION $T number($R re, $R im) { return re; }
FUNCTION $R real_part($T x) { return x; }
FUNCTION f64 size_of($T x) { return absolute_$T(x); }
FUNCTION $T less_product($T x, $T y, $T z) { return subtract_$T(x, multiply_$T(y, z)); }
