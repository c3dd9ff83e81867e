FUNCTION $T number($R re, $R im) { return re; }
FUNCTION $R real_part($T x) { return x; }
FUNCTION f64 size_of($T x) { return absolute_$T(x); }
