/* ---- Your own kernels ----
 *
 * These run C source on the device of their first array, which must be an OpenCL or CUDA one; any other gives
 * NDF_ERROR_DEVICE. docs/kernels.md describes the source. It is compiled once and then found by its text, so a call
 * in a loop is cheap. Source that does not compile gives NDF_ERROR_VALUE, with its line in the message.
 * There is one operand for each parameter, outputs too. Code that indexes an array itself must stay inside it. */

/* As a size: that of the broadcast arrays. */
#define NDF_BROADCAST_SIZE (-1)

/* Runs `expression` for each element. The outputs are the `parameters` that it assigns to, as y in "T a, T x, T y"
 * with "y += a * x". `preamble` may be NULL. A kernel whose arrays are all raw needs a `size`. */
ndf_status ndf_elementwise_kernel(const char *parameters, const char *expression, const char *preamble, int64_t size,
                                  int32_t count, const ndf_operand *operands);

typedef struct ndf_reduction {
    size_t struct_size;
    const char *inputs, *outputs; /* "T x" and "T y" */
    const char *map;              /* "x * x" */
    const char *reduce;           /* "a + b", which may be applied in any order */
    const char *post_map;         /* "y = sqrt(a)" */
    const char *identity;         /* "0" */
    const char *reduce_type;      /* NULL for that of the first output */
    const char *preamble;         /* may be NULL */
} ndf_reduction;

/* Reduces along `axis_count` axes, or NDF_ALL_AXES. It takes NDF_KEEP_AXES. */
ndf_status ndf_reduction_kernel(const ndf_reduction *reduction, int32_t axis_count, const int32_t *axes,
                                ndf_flags flags, int32_t count, const ndf_operand *operands);

/* Launches the __global__ or __kernel function `name` as `grid` blocks of `block` threads, along `ndim` axes. */
ndf_status ndf_raw_kernel(const char *source, const char *name, int32_t ndim, const int64_t *grid, const int64_t *block,
                          size_t shared_bytes, int32_t count, const ndf_operand *operands);
