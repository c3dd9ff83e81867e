/* The C interface of ndfuse. It is valid as C99 and as C++.
 *
 * Array operations are checked and recorded when they are called, and run, fused into a few loops, when a value is
 * needed. Promotion, broadcasting and results are those of NumPy 2.
 *
 * Errors
 *   A function that returns ndf_status gives NDF_OK or a code, and ndf_last_error() then tells the cause. A call that
 *   is refused changes nothing: it writes through none of its pointers and takes ownership of nothing. A failure that
 *   only running reveals, such as memory running out, spoils the arrays that depend on it and no others. It is
 *   returned by the flush that meets it, and by every later use of their values.
 *   The library does not abort or exit, unless malloc refuses the few bytes of its own bookkeeping.
 *
 * Handles and ownership
 *   ndf_runtime *, ndf_array * and ndf_loan * are tokens, not addresses. One that is null, freed, of another kind or
 *   made up gives NDF_ERROR_HANDLE, and no token is ever given out twice. Arrays of two devices in one operation give
 *   NDF_ERROR_DEVICE. Each handle that a function stores is new and yours, to be ended once, in any order, by
 *   ndf_close, ndf_free or ndf_loan_end. No other function takes a handle from you.
 *   Other pointers are checked for null and alignment, and otherwise trusted. They are not kept after the call,
 *   except by ndf_wrap. Strings from the library are UTF-8 and belong to it.
 *
 * Threads
 *   Any function may be called on any thread at any time, with any handle, even one that another thread is freeing.
 *   Each device runs its operations in the order in which they were recorded. No function is safe in a signal handler.
 *   A child of fork can use "cpu" if no thread was in a call, but not a GPU that its parent had opened.
 *
 * Floating point
 *   Exceptions pass in silence, and a call may set or clear the thread's status flags. On x86-64 the thread's traps,
 *   rounding mode and flush-to-zero are set aside during a call; elsewhere they must be the defaults.
 *
 * Compatibility
 *   Within a major version no function, number or field changes or goes away. A later minor version may add
 *   functions, constants and status codes, and fields at the end of a struct that starts with struct_size. Set
 *   struct_size to sizeof the struct; the library fills the fields that it knows and stores how many bytes that was.
 *   Flags that a function does not name must be zero. */

#ifndef NDFUSE_H
#define NDFUSE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Versions and errors ---- */

#define NDF_API_MAJOR 1
#define NDF_API_MINOR 1
#define NDF_API_VERSION (NDF_API_MAJOR * 1000 + NDF_API_MINOR)

typedef int32_t ndf_status;
enum {
    NDF_OK = 0,
    NDF_ERROR_HANDLE = 1,   /* a handle that is null, freed, of another kind or made up */
    NDF_ERROR_VALUE = 2,    /* a null pointer, an unknown constant, or a shape, size or view that does not fit */
    NDF_ERROR_INDEX = 3,    /* an index or an axis outside an array */
    NDF_ERROR_TYPE = 4,     /* an operation that is not defined on these operands, or a cast that is not allowed */
    NDF_ERROR_OVERFLOW = 5, /* an integer operand that the array's type cannot hold */
    NDF_ERROR_MEMORY = 6,   /* an allocation that cannot be met */
    NDF_ERROR_DEVICE = 7,   /* a device that is misnamed, absent or failing, or arrays of two devices */
    NDF_ERROR_SETTING = 8,  /* an unknown setting, or one with a bad value */
    NDF_ERROR_VERSION = 9,  /* a library that does not offer the API of this header */
    NDF_ERROR_INTERNAL = 10 /* a fault in ndfuse */
};

/* The library's own NDF_API_VERSION. */
int32_t ndf_api_version(void);

/* The release of ndfuse, such as "0.1.0". */
const char *ndf_version(void);

/* Why the latest failed call on this thread failed, or "". The thread's next failure overwrites it. */
const char *ndf_last_error(void);

/* ---- Runtimes ---- */

typedef struct ndf_runtime ndf_runtime;

typedef struct ndf_stats {
    size_t struct_size;
    uint64_t kernels;              /* launches of any kind */
    uint64_t eager_kernels;        /* those that were one small operation, run at once */
    uint64_t machine_code_kernels; /* those that ran machine code made for the CPU */
    uint64_t compilations;
    uint64_t allocations; /* buffers given to arrays, new or reused */
    uint64_t fallbacks;   /* operations that ran on the host because the device lacks them */
    uint64_t transfers;   /* copies between the host and the device's own memory */
    uint64_t used_bytes;  /* what arrays hold now */
    uint64_t peak_bytes;  /* the most that they have held */
} ndf_stats;

/* Stores the string of the device at `index` among those present, or NULL past the last. The first call starts the
 * installed GPU drivers and fixes the list. The strings last as long as the process. */
ndf_status ndf_list_device(int32_t index, const char **device);

/* Opens a device, such as "cpu", "cuda0" or "opencl0:0". NULL means the one that NDFUSE_DEVICE names, or else
 * GPUARRAY_DEVICE, or else "cpu". Pass NDF_API_VERSION as `api_version`. All handles on one device share its arrays,
 * its queue and its statistics. */
ndf_status ndf_open(int32_t api_version, const char *device, ndf_runtime **result);

/* Ends the handle. Arrays and loans stay valid. Closing a device's last handle finishes its work, and gives back its
 * idle memory and compiled kernels. */
ndf_status ndf_close(ndf_runtime *runtime);

/* Stores the device's string, which lasts as long as the process. */
ndf_status ndf_get_device(ndf_runtime *runtime, const char **device);

/* What the device has done so far in this process. */
ndf_status ndf_get_stats(ndf_runtime *runtime, ndf_stats *stats);

/* Starts computing every array that has a handle, without waiting for a GPU. Reading needs neither this nor a sync. */
ndf_status ndf_flush(ndf_runtime *runtime);

/* Flushes, and waits until the device has finished. */
ndf_status ndf_sync(ndf_runtime *runtime);

/* ---- Arrays ----
 *
 * A base is an allocation, made when it is first needed. An array is a view of a base: element (i, j, ...) lies
 * offset + i * strides[0] + j * strides[1] + ... elements from its start. A base lives as long as any array or loan
 * of it. The value of an array that has a handle must be kept, so free temporaries before reading what they went
 * into: then they never reach memory. A list whose length is zero may be NULL. */

typedef struct ndf_array ndf_array;

#define NDF_MAX_AXES 64

typedef int32_t ndf_dtype;
enum {
    NDF_AUTO = 0, /* where a function allows it: the type that NumPy would choose */
    NDF_BOOL = 1, /* one byte, 0 or 1 */
    NDF_UINT8 = 2,
    NDF_UINT16 = 3,
    NDF_UINT32 = 4,
    NDF_UINT64 = 5,
    NDF_INT8 = 6,
    NDF_INT16 = 7,
    NDF_INT32 = 8,
    NDF_INT64 = 9,
    NDF_FLOAT16 = 10,
    NDF_FLOAT32 = 11,
    NDF_FLOAT64 = 12,
    NDF_COMPLEX64 = 13, /* the real part, then the imaginary part */
    NDF_COMPLEX128 = 14
};

typedef uint32_t ndf_flags;
enum {
    NDF_WRITABLE = 1,
    NDF_EXCLUSIVE = 2,
    NDF_ON_HOST = 4,
    NDF_KEEP_AXES = 8,
    NDF_ACCUMULATE = 16
};

typedef struct ndf_info {
    size_t struct_size;
    const char *device; /* lasts as long as the process */
    ndf_dtype dtype;
    int32_t ndim;
    ndf_flags flags;   /* NDF_WRITABLE or not */
    int32_t item_size; /* bytes in one element */
    int64_t size;      /* the number of elements */
    int64_t offset;
    int64_t shape[NDF_MAX_AXES];
    int64_t strides[NDF_MAX_AXES]; /* that of an axis of length 1, and all of an empty array, mean nothing */
} ndf_info;

/* One axis of a slice: start:stop:step as in Python. Negative positions count from the end, and those beyond the axis
 * are clamped, so NDF_END as `stop` runs to the last element, and -NDF_END backwards to the first. With NDF_AT as
 * `step` it is the one position `start`, and the axis is dropped. */
typedef struct ndf_index {
    int64_t start, stop, step;
} ndf_index;

#define NDF_END INT64_MAX
#define NDF_AT 0

/* A new base with arbitrary contents, as a dense array in C order. */
ndf_status ndf_empty(ndf_runtime *runtime, ndf_dtype dtype, int32_t ndim, const int64_t *shape, ndf_array **result);

ndf_status ndf_free(ndf_array *array);

ndf_status ndf_get_info(ndf_array *array, ndf_info *info);

/* Any view of the base of `array`, with any type. The offset and strides count elements of `dtype` from the start of
 * the base; strides may be negative or zero, and NULL means C order. The view is read-only if `array` is, or if two
 * of its elements may coincide. */
ndf_status ndf_view(ndf_array *array, ndf_dtype dtype, int64_t offset, int32_t ndim, const int64_t *shape,
                    const int64_t *strides, ndf_array **result);

/* A view by indices for the first `count` axes. With none it is a second handle on the same elements. */
ndf_status ndf_slice(ndf_array *array, int32_t count, const ndf_index *indices, ndf_array **result);

/* A view with the axes in the order given. NULL reverses them, whatever `count` is. */
ndf_status ndf_transpose(ndf_array *array, int32_t count, const int32_t *axes, ndf_array **result);

/* The elements in C order under another shape, in which one length may be -1: a view if possible, else a copy. */
ndf_status ndf_reshape(ndf_array *array, int32_t ndim, const int64_t *shape, ndf_array **result);

/* A read-only view that repeats the elements to fill the shape. */
ndf_status ndf_broadcast(ndf_array *array, int32_t ndim, const int64_t *shape, ndf_array **result);

/* ---- Operands ---- */

enum {
    NDF_OPERAND_ARRAY = 1,  /* in `array` */
    NDF_OPERAND_BOOL = 2,   /* in `integer`: true unless zero */
    NDF_OPERAND_INT = 3,    /* in `integer` */
    NDF_OPERAND_UINT = 4,   /* in `integer`, whose bits are read as uint64_t */
    NDF_OPERAND_REAL = 5,   /* in `real` */
    NDF_OPERAND_COMPLEX = 6 /* in `real` and `imag` */
};

/* An array or a number. A number is weak, like Python's: 0.5 times a float32 array is float32. Fields that `kind`
 * does not name are ignored. The functions below make one; the library does not export them. */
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

/* ---- Instructions ----
 *
 * Inputs may overlap the target in any way: they are read as they were before the instruction began. A result has a
 * base of its own, whose axes may lie in the inputs' order; ndf_get_info tells. */

/* Each means what the NumPy ufunc of its name means. CAST is the identity, and WHERE is numpy.where. MODF_FRACTION,
 * FREXP_MANTISSA and FREXP_EXPONENT are single results of modf and frexp. */
typedef int32_t ndf_op;
enum {
    NDF_OP_CAST = 1,
    NDF_OP_WHERE = 2,
    NDF_OP_ADD = 3,
    NDF_OP_SUBTRACT = 4,
    NDF_OP_MULTIPLY = 5,
    NDF_OP_DIVIDE = 6,
    NDF_OP_FLOOR_DIVIDE = 7,
    NDF_OP_REMAINDER = 8,
    NDF_OP_FMOD = 9,
    NDF_OP_POWER = 10,
    NDF_OP_NEGATIVE = 11,
    NDF_OP_POSITIVE = 12,
    NDF_OP_ABSOLUTE = 13,
    NDF_OP_FABS = 14,
    NDF_OP_SIGN = 15,
    NDF_OP_CONJUGATE = 16,
    NDF_OP_SQUARE = 17,
    NDF_OP_RECIPROCAL = 18,
    NDF_OP_SQRT = 19,
    NDF_OP_CBRT = 20,
    NDF_OP_MAXIMUM = 21,
    NDF_OP_MINIMUM = 22,
    NDF_OP_FMAX = 23,
    NDF_OP_FMIN = 24,
    NDF_OP_GCD = 25,
    NDF_OP_LCM = 26,
    NDF_OP_EQUAL = 27,
    NDF_OP_NOT_EQUAL = 28,
    NDF_OP_LESS = 29,
    NDF_OP_LESS_EQUAL = 30,
    NDF_OP_GREATER = 31,
    NDF_OP_GREATER_EQUAL = 32,
    NDF_OP_LOGICAL_AND = 33,
    NDF_OP_LOGICAL_OR = 34,
    NDF_OP_LOGICAL_XOR = 35,
    NDF_OP_LOGICAL_NOT = 36,
    NDF_OP_BITWISE_AND = 37,
    NDF_OP_BITWISE_OR = 38,
    NDF_OP_BITWISE_XOR = 39,
    NDF_OP_INVERT = 40,
    NDF_OP_LEFT_SHIFT = 41,
    NDF_OP_RIGHT_SHIFT = 42,
    NDF_OP_BITWISE_COUNT = 43,
    NDF_OP_ISNAN = 44,
    NDF_OP_ISINF = 45,
    NDF_OP_ISFINITE = 46,
    NDF_OP_SIGNBIT = 47,
    NDF_OP_FLOOR = 48,
    NDF_OP_CEIL = 49,
    NDF_OP_TRUNC = 50,
    NDF_OP_RINT = 51,
    NDF_OP_COPYSIGN = 52,
    NDF_OP_HEAVISIDE = 53,
    NDF_OP_NEXTAFTER = 54,
    NDF_OP_SPACING = 55,
    NDF_OP_LDEXP = 56,
    NDF_OP_MODF_FRACTION = 57,
    NDF_OP_FREXP_MANTISSA = 58,
    NDF_OP_FREXP_EXPONENT = 59,
    NDF_OP_DEGREES = 60,
    NDF_OP_RADIANS = 61,
    NDF_OP_EXP = 62,
    NDF_OP_EXP2 = 63,
    NDF_OP_EXPM1 = 64,
    NDF_OP_LOG = 65,
    NDF_OP_LOG2 = 66,
    NDF_OP_LOG10 = 67,
    NDF_OP_LOG1P = 68,
    NDF_OP_LOGADDEXP = 69,
    NDF_OP_LOGADDEXP2 = 70,
    NDF_OP_SIN = 71,
    NDF_OP_COS = 72,
    NDF_OP_TAN = 73,
    NDF_OP_ARCSIN = 74,
    NDF_OP_ARCCOS = 75,
    NDF_OP_ARCTAN = 76,
    NDF_OP_ARCTAN2 = 77,
    NDF_OP_HYPOT = 78,
    NDF_OP_SINH = 79,
    NDF_OP_COSH = 80,
    NDF_OP_TANH = 81,
    NDF_OP_ARCSINH = 82,
    NDF_OP_ARCCOSH = 83,
    NDF_OP_ARCTANH = 84
};

/* As a count of axes, or as an axis: all of them, taken in C order. */
#define NDF_ALL_AXES INT32_MIN

/* A new array in C order, set to `value` as by ndf_assign. */
ndf_status ndf_full(ndf_runtime *runtime, ndf_dtype dtype, int32_t ndim, const int64_t *shape, ndf_operand value,
                    ndf_array **result);

/* 0, 1, 2 and so on, in an integer or float type. */
ndf_status ndf_range(ndf_runtime *runtime, ndf_dtype dtype, int64_t length, ndf_array **result);

/* target[...] = value: a fill, or a copy that broadcasts, and casts whatever is lost. */
ndf_status ndf_assign(ndf_array *target, ndf_operand value);

/* A copy in C order, cast whatever is lost. NDF_AUTO keeps the type. */
ndf_status ndf_cast(ndf_array *array, ndf_dtype dtype, ndf_array **result);

/* A copy on `runtime` of an array of any device. */
ndf_status ndf_transfer(ndf_runtime *runtime, ndf_array *array, ndf_array **result);

/* `op` element by element, computed in `dtype`, which may be NDF_AUTO. At least one operand must be an array. */
ndf_status ndf_map(ndf_op op, ndf_dtype dtype, int32_t count, const ndf_operand *operands, ndf_array **result);

/* Likewise into an existing array, to whose type the result must cast under NumPy's "same_kind" rule. */
ndf_status ndf_map_into(ndf_op op, ndf_dtype dtype, int32_t count, const ndf_operand *operands, ndf_array *target);

/* Combines the elements along `count` axes, or NDF_ALL_AXES, in `dtype`, which may be NDF_AUTO. `op` is ADD,
 * MULTIPLY, MAXIMUM, MINIMUM, LOGICAL_AND or LOGICAL_OR. With NDF_KEEP_AXES those axes stay, with length 1. */
ndf_status ndf_reduce(ndf_op op, ndf_dtype dtype, ndf_array *array, int32_t count, const int32_t *axes,
                      ndf_flags flags, ndf_array **result);

/* The int64 position along `axis` of the first NaN, or else of the first MAXIMUM or MINIMUM, as `op` says. It takes
 * NDF_KEEP_AXES too. */
ndf_status ndf_arg_reduce(ndf_op op, ndf_array *array, int32_t axis, ndf_flags flags, ndf_array **result);

/* Running totals along `axis`. `op` and `dtype` are as for ndf_reduce. */
ndf_status ndf_scan(ndf_op op, ndf_dtype dtype, ndf_array *array, int32_t axis, ndf_array **result);

/* left @ right, for vectors, matrices and stacks of them. */
ndf_status ndf_matmul(ndf_array *left, ndf_array *right, ndf_array **result);

/* source.flat[indices]. Negative indices count from the end. Checking the indices computes them. */
ndf_status ndf_gather(ndf_array *source, ndf_array *indices, ndf_array **result);

/* target.flat[indices] = values, where `mask` is true or is NULL. Values and mask are broadcast to the indices. Of
 * repeated indices the last counts; with NDF_ACCUMULATE each adds its value. */
ndf_status ndf_scatter(ndf_array *target, ndf_array *indices, ndf_operand values, ndf_array *mask, ndf_flags flags);

/* Whole-array algorithms, each with its inputs. Those on matrices take stacks too. */
typedef int32_t ndf_method;
enum {
    NDF_METHOD_SORT = 1,               /* values; along the last axis, with NaN last */
    NDF_METHOD_ARGSORT = 2,            /* values; stable, along the last axis */
    NDF_METHOD_SEARCHSORTED_LEFT = 3,  /* a sorted vector, keys */
    NDF_METHOD_SEARCHSORTED_RIGHT = 4, /* a sorted vector, keys */
    NDF_METHOD_FFT = 5,                /* a signal; along the last axis */
    NDF_METHOD_IFFT = 6,               /* a spectrum; along the last axis, and not divided by its length */
    NDF_METHOD_SOLVE = 7,              /* a [n, n], b [n, k]; all NaN if a is singular */
    NDF_METHOD_CHOLESKY = 8            /* a [n, n]; the lower factor, or all NaN unless a is positive definite */
};

ndf_status ndf_apply(ndf_method method, int32_t count, ndf_array *const *inputs, ndf_array **result);

/* Each with its parameters. The type is float32 or float64 unless stated. */
typedef int32_t ndf_distribution;
enum {
    NDF_RANDOM_UNIFORM = 1,     /* low, high */
    NDF_RANDOM_INTEGERS = 2,    /* low, high, both included; bool or an integer type */
    NDF_RANDOM_NORMAL = 3,      /* mean, deviation */
    NDF_RANDOM_LOGNORMAL = 4,   /* the mean and deviation of the logarithm */
    NDF_RANDOM_EXPONENTIAL = 5, /* scale */
    NDF_RANDOM_GAMMA = 6,       /* shape, scale */
    NDF_RANDOM_BETA = 7,        /* a, b */
    NDF_RANDOM_BINOMIAL = 8,    /* trials, chance; int64 */
    NDF_RANDOM_POISSON = 9      /* mean; int64 */
};

/* A new array in C order, from counter-based (Philox) bits that depend only on `key`, `call` and the element's
 * position. Use your seed as the key, and count your calls. Parameters are broadcast to the shape. */
ndf_status ndf_random(ndf_runtime *runtime, ndf_distribution distribution, uint64_t key, uint64_t call,
                      ndf_dtype dtype, int32_t ndim, const int64_t *shape, int32_t count,
                      const ndf_operand *parameters, ndf_array **result);

/* ---- Data ----
 *
 * `data` holds the elements densely in C order, in the array's type and aligned for it, and `bytes` must be exactly
 * their size. A Fortran array is the same with its shape reversed. */

/* Computes the array and copies it out. If computing fails, the contents of `data` are arbitrary. */
ndf_status ndf_read(ndf_array *array, void *data, size_t bytes);

/* Copies in. `data` is yours again when the call returns. */
ndf_status ndf_write(ndf_array *array, const void *data, size_t bytes);

typedef void (*ndf_release)(void *context);

/* An array on your host memory, with no copy. It is read-only unless `flags` has NDF_WRITABLE.
 *
 * By default the memory is shared: an operation on the array finishes before it returns, so you may read and write
 * the memory whenever none is running. With NDF_EXCLUSIVE operations wait and fuse like any others. You must then
 * not write the memory until it is released, and if it is writable its contents are arbitrary even after that.
 *
 * If the call succeeds, `release(context)` is called exactly once, when the library has done with the memory: in the
 * call that ends the last array or loan of the base, or with NDF_EXCLUSIVE at the latest in the next ndf_sync or last
 * ndf_close, or in a call that another thread was making then. No lock is held, so it may call ndfuse, but it must
 * not throw or longjmp. `release` may be NULL. */
ndf_status ndf_wrap(ndf_runtime *runtime, ndf_dtype dtype, int32_t ndim, const int64_t *shape, void *data,
                    size_t bytes, ndf_flags flags, ndf_release release, void *context, ndf_array **result);

typedef struct ndf_loan ndf_loan;

enum {
    NDF_SPACE_HOST = 1,   /* a host pointer */
    NDF_SPACE_CUDA = 2,   /* a CUdeviceptr in the device's primary context, which the CUDA runtime uses too */
    NDF_SPACE_OPENCL = 3, /* a cl_mem. Make your queue in its context: clGetMemObjectInfo(CL_MEM_CONTEXT) */
    NDF_SPACE_OTHER = 4   /* whatever the device's backend documents */
};

typedef struct ndf_memory {
    size_t struct_size;
    void *pointer; /* as `space` says. On the host and on CUDA it is the element at index zero */
    size_t offset; /* bytes from `pointer` to that element; zero on the host and on CUDA */
    int32_t space;
    ndf_flags flags; /* NDF_WRITABLE or not */
} ndf_memory;

/* Lends you the array's own memory on its device, or with NDF_ON_HOST its copy on the host. The elements lie as the
 * strides of ndf_get_info say. You may write them only with NDF_WRITABLE. The memory stays valid and in place until
 * ndf_loan_end.
 *
 * When the call returns, the array is computed and the device has finished. While the loan lasts, each operation on
 * the base has finished on the device when it returns, and sees what you wrote. In turn, your own work on the memory
 * must have finished (clFinish, cudaStreamSynchronize) before you call ndfuse on the base or end the loan.
 *
 * On a device with memory of its own, a base cannot be lent there while it is lent on the host or wraps shared
 * memory, nor the other way round: that gives NDF_ERROR_VALUE. */
ndf_status ndf_borrow(ndf_array *array, ndf_flags flags, ndf_memory *memory, ndf_loan **result);

ndf_status ndf_loan_end(ndf_loan *loan);

#include "ndfuse/composed.h"
#include "ndfuse/config.h"
#include "ndfuse/kernels.h"
#include "ndfuse/profile.h"
#include "ndfuse/sharing.h"

#ifdef __cplusplus
}
#endif

#endif
