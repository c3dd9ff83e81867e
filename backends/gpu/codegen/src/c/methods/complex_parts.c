FUNCTION $T number($R re, $R im) { return make_$T(re, im); }
FUNCTION $R real_part($T z) { return z.re; }
FUNCTION f64 size_of($T z) { return (f64)absolute_$R(z.re) + absolute_$R(z.im); }
FUNCTION $T less_product($T x, $T y, $T z) { return subtract_$T(x, multiply_$T(y, z)); }
