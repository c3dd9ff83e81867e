/* Operations that are composed of instructions, since API 1.1. Include ndfuse.h, not this file.
 *
 * Each means what NumPy's function of its name means, and makes a new array unless it says otherwise. Like
 * instructions, they wait and fuse. A negative axis counts from the last. */

/* ---- Joining, repeating and padding ---- */

/* The arrays end to end along `axis`, or with NDF_ALL_AXES as one vector, in the type that holds them all. */
ndf_status ndf_concatenate(int32_t count, ndf_array *const *arrays, int32_t axis, ndf_array **result);

/* Arrays of one shape, side by side along a new axis. */
ndf_status ndf_stack(int32_t count, ndf_array *const *arrays, int32_t axis, ndf_array **result);

/* Moves the elements `shift` places along `axis`, or NDF_ALL_AXES. Those that leave one end enter at the other. */
ndf_status ndf_roll(ndf_array *array, int64_t shift, int32_t axis, ndf_array **result);

/* A view of the elements in reverse order along `axis`, or NDF_ALL_AXES. */
ndf_status ndf_flip(ndf_array *array, int32_t axis, ndf_array **result);

/* The whole array, `counts[k]` times along axis k. The shorter of its shape and `counts` gains leading ones. */
ndf_status ndf_tile(ndf_array *array, int32_t ndim, const int64_t *counts, ndf_array **result);

/* Each element `count` times in a row, along `axis` or NDF_ALL_AXES. */
ndf_status ndf_repeat(ndf_array *array, int64_t count, int32_t axis, ndf_array **result);

/* What goes before {1, 2, 3} in a margin of two. */
typedef int32_t ndf_padding;
enum {
    NDF_PAD_CONSTANT = 1, /* value, value */
    NDF_PAD_EDGE = 2,     /* 1, 1 */
    NDF_PAD_WRAP = 3,     /* 2, 3 */
    NDF_PAD_REFLECT = 4,  /* 3, 2 */
    NDF_PAD_SYMMETRIC = 5 /* 2, 1 */
};

/* Adds `before[k]` and `after[k]` elements to each of the `ndim` axes. Only NDF_PAD_CONSTANT reads `value`, a number. */
ndf_status ndf_pad(ndf_array *array, int32_t ndim, const int64_t *before, const int64_t *after, ndf_padding padding,
                   ndf_operand value, ndf_array **result);

/* The positions along `axis` that `indices` names, whose axes take that one's place. Checking the indices computes
 * them. */
ndf_status ndf_take(ndf_array *array, ndf_array *indices, int32_t axis, ndf_array **result);

/* ---- Functions of each element ---- */

/* The elements brought between two bounds. If the bounds cross, the upper wins. */
ndf_status ndf_clip(ndf_array *array, ndf_operand low, ndf_operand high, ndf_array **result);

/* Floats or complex numbers, rounded to from -22 to 22 decimals. Ties go to even. */
ndf_status ndf_round(ndf_array *array, int32_t decimals, ndf_array **result);

/* `nan` for each NaN, and the greatest finite number of its sign for each infinity. */
ndf_status ndf_nan_to_num(ndf_array *array, double nan, ndf_array **result);

/* Whether |array - other| <= absolute + relative * |other|. An infinity is close to itself, and NaN to nothing. */
ndf_status ndf_isclose(ndf_array *array, ndf_operand other, double relative, double absolute, ndf_array **result);

/* The polynomial at each of `x`. Its coefficients start with the highest power's, and are computed at once. */
ndf_status ndf_polyval(ndf_array *coefficients, ndf_array *x, ndf_array **result);

/* ---- Calculus ----
 *
 * A `spacing` is a real number, the distance between samples, or a vector of their coordinates. */

/* `count` evenly spaced float64 values, of which the first is `start` and the last is `stop`. */
ndf_status ndf_linspace(ndf_runtime *runtime, double start, double stop, int64_t count, ndf_array **result);

/* The differences of neighbours along `axis`, taken `order` times. Order 0 gives a view. */
ndf_status ndf_diff(ndf_array *array, int32_t order, int32_t axis, ndf_array **result);

/* The derivative along `axis`: central differences inside, and at the ends one-sided ones of `edge_order` 1 or 2. */
ndf_status ndf_gradient(ndf_array *array, ndf_operand spacing, int32_t axis, int32_t edge_order, ndf_array **result);

/* The integral along `axis`, by the trapezoid rule. */
ndf_status ndf_trapezoid(ndf_array *array, ndf_operand spacing, int32_t axis, ndf_array **result);

/* ---- Matrices and products ----
 *
 * A matrix is an array's last two axes. Its diagonal of `offset` 0 is the main one, and that of 1 lies above it. */

/* Ones on a diagonal, and zeros elsewhere. */
ndf_status ndf_eye(ndf_runtime *runtime, ndf_dtype dtype, int64_t rows, int64_t columns, int64_t offset,
                   ndf_array **result);

/* A view of a diagonal, through which it can be written. */
ndf_status ndf_diagonal(ndf_array *array, int64_t offset, ndf_array **result);

/* A square matrix with the vector on a diagonal, and zeros elsewhere. */
ndf_status ndf_diag(ndf_array *vector, int64_t offset, ndf_array **result);

/* The sum of a diagonal. */
ndf_status ndf_trace(ndf_array *array, int64_t offset, ndf_array **result);

/* Zeros above a diagonal, or below it. */
ndf_status ndf_tril(ndf_array *array, int64_t offset, ndf_array **result);
ndf_status ndf_triu(ndf_array *array, int64_t offset, ndf_array **result);

/* Sums of products, by subscripts such as "ij,jk->ik". With one operand and no sum, the result is a view. */
ndf_status ndf_einsum(const char *subscripts, int32_t count, ndf_array *const *operands, ndf_array **result);

/* The Kronecker product. */
ndf_status ndf_kron(ndf_array *left, ndf_array *right, ndf_array **result);

/* The cross products of vectors of three, which lie along the last axis. */
ndf_status ndf_cross(ndf_array *left, ndf_array *right, ndf_array **result);

/* Sums of products over `count` axes of each array, taken in pairs. The result has the other axes of each in turn. */
ndf_status ndf_tensordot(ndf_array *left, ndf_array *right, int32_t count, const int32_t *left_axes,
                         const int32_t *right_axes, ndf_array **result);

/* ---- Counting ----
 *
 * `weights` may be NULL, and the result then has int64 counts. Otherwise it has float64 sums of the weights. */

/* How often each integer from 0 on occurs in a vector, for at least `least` integers. The vector is computed at once. */
ndf_status ndf_bincount(ndf_array *bins, ndf_array *weights, int64_t least, ndf_array **result);

/* How many values lie between each two neighbours of `edges`, which must not decrease and are computed at once. A bin
 * includes its lower edge, and the last bin its upper edge too. */
ndf_status ndf_histogram(ndf_array *values, ndf_array *edges, ndf_array *weights, ndf_array **result);
