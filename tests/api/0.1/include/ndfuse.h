/* The header of release 0.1, without its comments. Never change it. */
#ifndef NDFUSE_H
#define NDFUSE_H
#include <stddef.h>
#include <stdint.h>
#ifdef __cplusplus
extern "C" {
#endif
#define NDF_API_MAJOR 1
#define NDF_API_MINOR 0
#define NDF_API_VERSION (NDF_API_MAJOR * 1000 + NDF_API_MINOR)
typedef int32_t ndf_status;
enum {
    NDF_OK=0, NDF_ERROR_HANDLE=1, NDF_ERROR_VALUE=2, NDF_ERROR_INDEX=3, NDF_ERROR_TYPE=4, NDF_ERROR_OVERFLOW=5,
    NDF_ERROR_MEMORY=6, NDF_ERROR_DEVICE=7, NDF_ERROR_SETTING=8, NDF_ERROR_VERSION=9, NDF_ERROR_INTERNAL=10
};
int32_t ndf_api_version(void);
const char *ndf_version(void);
const char *ndf_last_error(void);
typedef struct ndf_runtime ndf_runtime;
typedef struct ndf_stats {
    size_t struct_size;
    uint64_t kernels;
    uint64_t eager_kernels;
    uint64_t machine_code_kernels;
    uint64_t compilations;
    uint64_t allocations;
    uint64_t fallbacks;
    uint64_t transfers;
    uint64_t used_bytes;
    uint64_t peak_bytes;
} ndf_stats;
ndf_status ndf_list_device(int32_t index, const char **device);
ndf_status ndf_open(int32_t api_version, const char *device, ndf_runtime **result);
ndf_status ndf_close(ndf_runtime *runtime);
ndf_status ndf_get_device(ndf_runtime *runtime, const char **device);
ndf_status ndf_get_stats(ndf_runtime *runtime, ndf_stats *stats);
ndf_status ndf_flush(ndf_runtime *runtime);
ndf_status ndf_sync(ndf_runtime *runtime);
typedef struct ndf_array ndf_array;
#define NDF_MAX_AXES 64
typedef int32_t ndf_dtype;
enum {
    NDF_AUTO=0, NDF_BOOL=1, NDF_UINT8=2, NDF_UINT16=3, NDF_UINT32=4, NDF_UINT64=5, NDF_INT8=6, NDF_INT16=7, NDF_INT32=8,
    NDF_INT64=9, NDF_FLOAT16=10, NDF_FLOAT32=11, NDF_FLOAT64=12, NDF_COMPLEX64=13, NDF_COMPLEX128=14
};
typedef uint32_t ndf_flags;
enum {
    NDF_WRITABLE=1, NDF_EXCLUSIVE=2, NDF_ON_HOST=4, NDF_KEEP_AXES=8, NDF_ACCUMULATE=16
};
typedef struct ndf_info {
    size_t struct_size;
    const char *device;
    ndf_dtype dtype;
    int32_t ndim;
    ndf_flags flags;
    int32_t item_size;
    int64_t size;
    int64_t offset;
    int64_t shape[NDF_MAX_AXES];
    int64_t strides[NDF_MAX_AXES];
} ndf_info;
typedef struct ndf_index {
    int64_t start, stop, step;
} ndf_index;
#define NDF_END INT64_MAX
#define NDF_AT 0
ndf_status ndf_empty(ndf_runtime *runtime, ndf_dtype dtype, int32_t ndim, const int64_t *shape, ndf_array **result);
ndf_status ndf_free(ndf_array *array);
ndf_status ndf_get_info(ndf_array *array, ndf_info *info);
ndf_status ndf_view(ndf_array *array, ndf_dtype dtype, int64_t offset, int32_t ndim, const int64_t *shape,
                    const int64_t *strides, ndf_array **result);
ndf_status ndf_slice(ndf_array *array, int32_t count, const ndf_index *indices, ndf_array **result);
ndf_status ndf_transpose(ndf_array *array, int32_t count, const int32_t *axes, ndf_array **result);
ndf_status ndf_reshape(ndf_array *array, int32_t ndim, const int64_t *shape, ndf_array **result);
ndf_status ndf_broadcast(ndf_array *array, int32_t ndim, const int64_t *shape, ndf_array **result);
enum {
    NDF_OPERAND_ARRAY=1, NDF_OPERAND_BOOL=2, NDF_OPERAND_INT=3, NDF_OPERAND_UINT=4, NDF_OPERAND_REAL=5,
    NDF_OPERAND_COMPLEX=6
};
typedef struct ndf_operand {
    int32_t kind;
    ndf_array *array;
    int64_t integer;
    double real, imag;
} ndf_operand;
static inline ndf_operand ndf_of(ndf_array *array) {
    ndf_operand operand = {NDF_OPERAND_ARRAY, array, 0, 0, 0};
    return operand;
}
static inline ndf_operand ndf_int(int64_t value) {
    ndf_operand operand = {NDF_OPERAND_INT, NULL, value, 0, 0};
    return operand;
}
static inline ndf_operand ndf_real(double value) {
    ndf_operand operand = {NDF_OPERAND_REAL, NULL, 0, value, 0};
    return operand;
}
typedef int32_t ndf_op;
enum {
    NDF_OP_CAST=1, NDF_OP_WHERE=2, NDF_OP_ADD=3, NDF_OP_SUBTRACT=4, NDF_OP_MULTIPLY=5, NDF_OP_DIVIDE=6,
    NDF_OP_FLOOR_DIVIDE=7, NDF_OP_REMAINDER=8, NDF_OP_FMOD=9, NDF_OP_POWER=10, NDF_OP_NEGATIVE=11, NDF_OP_POSITIVE=12,
    NDF_OP_ABSOLUTE=13, NDF_OP_FABS=14, NDF_OP_SIGN=15, NDF_OP_CONJUGATE=16, NDF_OP_SQUARE=17, NDF_OP_RECIPROCAL=18,
    NDF_OP_SQRT=19, NDF_OP_CBRT=20, NDF_OP_MAXIMUM=21, NDF_OP_MINIMUM=22, NDF_OP_FMAX=23, NDF_OP_FMIN=24, NDF_OP_GCD=25,
    NDF_OP_LCM=26, NDF_OP_EQUAL=27, NDF_OP_NOT_EQUAL=28, NDF_OP_LESS=29, NDF_OP_LESS_EQUAL=30, NDF_OP_GREATER=31,
    NDF_OP_GREATER_EQUAL=32, NDF_OP_LOGICAL_AND=33, NDF_OP_LOGICAL_OR=34, NDF_OP_LOGICAL_XOR=35, NDF_OP_LOGICAL_NOT=36,
    NDF_OP_BITWISE_AND=37, NDF_OP_BITWISE_OR=38, NDF_OP_BITWISE_XOR=39, NDF_OP_INVERT=40, NDF_OP_LEFT_SHIFT=41,
    NDF_OP_RIGHT_SHIFT=42, NDF_OP_BITWISE_COUNT=43, NDF_OP_ISNAN=44, NDF_OP_ISINF=45, NDF_OP_ISFINITE=46,
    NDF_OP_SIGNBIT=47, NDF_OP_FLOOR=48, NDF_OP_CEIL=49, NDF_OP_TRUNC=50, NDF_OP_RINT=51, NDF_OP_COPYSIGN=52,
    NDF_OP_HEAVISIDE=53, NDF_OP_NEXTAFTER=54, NDF_OP_SPACING=55, NDF_OP_LDEXP=56, NDF_OP_MODF_FRACTION=57,
    NDF_OP_FREXP_MANTISSA=58, NDF_OP_FREXP_EXPONENT=59, NDF_OP_DEGREES=60, NDF_OP_RADIANS=61, NDF_OP_EXP=62,
    NDF_OP_EXP2=63, NDF_OP_EXPM1=64, NDF_OP_LOG=65, NDF_OP_LOG2=66, NDF_OP_LOG10=67, NDF_OP_LOG1P=68,
    NDF_OP_LOGADDEXP=69, NDF_OP_LOGADDEXP2=70, NDF_OP_SIN=71, NDF_OP_COS=72, NDF_OP_TAN=73, NDF_OP_ARCSIN=74,
    NDF_OP_ARCCOS=75, NDF_OP_ARCTAN=76, NDF_OP_ARCTAN2=77, NDF_OP_HYPOT=78, NDF_OP_SINH=79, NDF_OP_COSH=80,
    NDF_OP_TANH=81, NDF_OP_ARCSINH=82, NDF_OP_ARCCOSH=83, NDF_OP_ARCTANH=84
};
#define NDF_ALL_AXES INT32_MIN
ndf_status ndf_full(ndf_runtime *runtime, ndf_dtype dtype, int32_t ndim, const int64_t *shape, ndf_operand value,
                    ndf_array **result);
ndf_status ndf_range(ndf_runtime *runtime, ndf_dtype dtype, int64_t length, ndf_array **result);
ndf_status ndf_assign(ndf_array *target, ndf_operand value);
ndf_status ndf_cast(ndf_array *array, ndf_dtype dtype, ndf_array **result);
ndf_status ndf_transfer(ndf_runtime *runtime, ndf_array *array, ndf_array **result);
ndf_status ndf_map(ndf_op op, ndf_dtype dtype, int32_t count, const ndf_operand *operands, ndf_array **result);
ndf_status ndf_map_into(ndf_op op, ndf_dtype dtype, int32_t count, const ndf_operand *operands, ndf_array *target);
ndf_status ndf_reduce(ndf_op op, ndf_dtype dtype, ndf_array *array, int32_t count, const int32_t *axes,
                      ndf_flags flags, ndf_array **result);
ndf_status ndf_arg_reduce(ndf_op op, ndf_array *array, int32_t axis, ndf_flags flags, ndf_array **result);
ndf_status ndf_scan(ndf_op op, ndf_dtype dtype, ndf_array *array, int32_t axis, ndf_array **result);
ndf_status ndf_matmul(ndf_array *left, ndf_array *right, ndf_array **result);
ndf_status ndf_gather(ndf_array *source, ndf_array *indices, ndf_array **result);
ndf_status ndf_scatter(ndf_array *target, ndf_array *indices, ndf_operand values, ndf_array *mask, ndf_flags flags);
typedef int32_t ndf_method;
enum {
    NDF_METHOD_SORT=1, NDF_METHOD_ARGSORT=2, NDF_METHOD_SEARCHSORTED_LEFT=3, NDF_METHOD_SEARCHSORTED_RIGHT=4,
    NDF_METHOD_FFT=5, NDF_METHOD_IFFT=6, NDF_METHOD_SOLVE=7, NDF_METHOD_CHOLESKY=8
};
ndf_status ndf_apply(ndf_method method, int32_t count, ndf_array *const *inputs, ndf_array **result);
typedef int32_t ndf_distribution;
enum {
    NDF_RANDOM_UNIFORM=1, NDF_RANDOM_INTEGERS=2, NDF_RANDOM_NORMAL=3, NDF_RANDOM_LOGNORMAL=4, NDF_RANDOM_EXPONENTIAL=5,
    NDF_RANDOM_GAMMA=6, NDF_RANDOM_BETA=7, NDF_RANDOM_BINOMIAL=8, NDF_RANDOM_POISSON=9
};
ndf_status ndf_random(ndf_runtime *runtime, ndf_distribution distribution, uint64_t key, uint64_t call,
                      ndf_dtype dtype, int32_t ndim, const int64_t *shape, int32_t count,
                      const ndf_operand *parameters, ndf_array **result);
ndf_status ndf_read(ndf_array *array, void *data, size_t bytes);
ndf_status ndf_write(ndf_array *array, const void *data, size_t bytes);
typedef void (*ndf_release)(void *context);
ndf_status ndf_wrap(ndf_runtime *runtime, ndf_dtype dtype, int32_t ndim, const int64_t *shape, void *data,
                    size_t bytes, ndf_flags flags, ndf_release release, void *context, ndf_array **result);
typedef struct ndf_loan ndf_loan;
enum {
    NDF_SPACE_HOST=1, NDF_SPACE_CUDA=2, NDF_SPACE_OPENCL=3, NDF_SPACE_OTHER=4
};
typedef struct ndf_memory {
    size_t struct_size;
    void *pointer;
    size_t offset;
    int32_t space;
    ndf_flags flags;
} ndf_memory;
ndf_status ndf_borrow(ndf_array *array, ndf_flags flags, ndf_memory *memory, ndf_loan **result);
ndf_status ndf_loan_end(ndf_loan *loan);
ndf_status ndf_configure(const char *key, const char *value);
ndf_status ndf_get_setting(const char *key, const char **value);
typedef struct ndf_pool {
    size_t struct_size;
    uint64_t used_bytes;
    uint64_t total_bytes;
    uint64_t limit;
} ndf_pool;
ndf_status ndf_get_pool(ndf_runtime *runtime, ndf_pool *pool);
ndf_status ndf_set_memory_limit(ndf_runtime *runtime, uint64_t bytes);
ndf_status ndf_free_all_blocks(ndf_runtime *runtime);
#define NDF_BROADCAST_SIZE (-1)
ndf_status ndf_elementwise_kernel(const char *parameters, const char *expression, const char *preamble, int64_t size,
                                  int32_t count, const ndf_operand *operands);
typedef struct ndf_reduction {
    size_t struct_size;
    const char *inputs, *outputs;
    const char *map;
    const char *reduce;
    const char *post_map;
    const char *identity;
    const char *reduce_type;
    const char *preamble;
} ndf_reduction;
ndf_status ndf_reduction_kernel(const ndf_reduction *reduction, int32_t axis_count, const int32_t *axes,
                                ndf_flags flags, int32_t count, const ndf_operand *operands);
ndf_status ndf_raw_kernel(const char *source, const char *name, int32_t ndim, const int64_t *grid, const int64_t *block,
                          size_t shared_bytes, int32_t count, const ndf_operand *operands);
typedef int32_t ndf_profile_format;
enum {
    NDF_PROFILE_TABLE=1, NDF_PROFILE_JSON=2, NDF_PROFILE_CHROME_TRACE=3, NDF_PROFILE_HTML=4
};
ndf_status ndf_profile_start(void);
ndf_status ndf_profile_stop(void);
ndf_status ndf_profile_text(ndf_profile_format format, char *text, size_t capacity, size_t *length);
ndf_status ndf_profile_save(const char *path);
ndf_status ndf_wrap_device(ndf_runtime *runtime, ndf_dtype dtype, int32_t ndim, const int64_t *shape,
                           const int64_t *byte_strides, void *pointer, size_t offset, ndf_flags flags,
                           ndf_release release, void *context, ndf_array **result);
ndf_status ndf_opencl_queue(ndf_runtime *runtime, void **queue);
#ifdef __cplusplus
}
#endif
#endif
