/* The interface between ndfuse and a backend in a shared library. It is C99 and C++, and there is nothing to link.
 *
 * A library called libndfuse_plugin_NAME.so, in a folder of NDFUSE_PLUGIN_PATH, is the device NAME. It exports one
 * function, ndfuse_plugin_v1.
 *
 * Growth
 *   No number here changes its meaning, and no field moves. A later revision may add numbers, and may add fields at
 *   the end of a struct that begins with struct_size; such a field counts as zero where struct_size does not reach it.
 *   The other structs never change. ndfuse shows a plugin only the numbers of the revision that the plugin states, so
 *   whatever is added later falls back to the host.
 *
 * Ownership
 *   Whatever ndfuse passes is valid until the call returns, and no longer; a kernel alone stays, see compile. The
 *   ndfp_plugin and the ndfp_device belong to the plugin and are copied at once. A device is never closed, and its
 *   library is never unloaded.
 *
 * Threads
 *   Calls may come from any thread, but never two at once for one device, nor two of open. No function may call
 *   ndfuse, unwind, or leave the processor's floating-point modes changed. A forked child goes on calling; a plugin
 *   that cannot work there returns errors.
 *
 * Errors
 *   A function returns NDFP_OK, or another status with a message in its reply. The program gets the message, and the
 *   arrays that the call should have written lose their value. After a failure of supports, free or release, which
 *   have no arrays to blame, the device runs nothing more, though its arrays can still be read.
 */
#ifndef NDFUSE_PLUGIN_H
#define NDFUSE_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A plugin of another version is refused. One of another revision works. */
#define NDFP_VERSION 1
#define NDFP_REVISION 1

#if defined(_WIN32)
#define NDFP_EXPORT __declspec(dllexport)
#elif defined(__GNUC__)
#define NDFP_EXPORT __attribute__((visibility("default")))
#else
#define NDFP_EXPORT
#endif

typedef uint32_t ndfp_status;
enum {
    NDFP_OK = 0,
    NDFP_FAILED = 1,
    /* From alloc, this makes ndfuse free its idle buffers and try once more. */
    NDFP_OUT_OF_MEMORY = 2
};

/* Types of elements. A bool is one byte, true unless zero, and is written as 0 or 1. A complex number is its real part
 * and then its imaginary part. */
enum {
    NDFP_BOOL = 1, NDFP_UINT8 = 2, NDFP_UINT16 = 3, NDFP_UINT32 = 4, NDFP_UINT64 = 5, NDFP_INT8 = 6, NDFP_INT16 = 7,
    NDFP_INT32 = 8, NDFP_INT64 = 9, NDFP_FLOAT16 = 10, NDFP_FLOAT32 = 11, NDFP_FLOAT64 = 12, NDFP_COMPLEX64 = 13,
    NDFP_COMPLEX128 = 14
};

/* Elementwise operations. Each gives the bits of the NumPy ufunc of its name, and transcendental ones come within 4
 * ulps. CAST gives its operand, WHERE is numpy.where, and MODF_ and FREXP_ are single results of modf and frexp. */
enum {
    NDFP_OP_CAST = 1, NDFP_OP_WHERE = 2, NDFP_OP_ADD = 3, NDFP_OP_SUBTRACT = 4, NDFP_OP_MULTIPLY = 5,
    NDFP_OP_DIVIDE = 6, NDFP_OP_FLOOR_DIVIDE = 7, NDFP_OP_REMAINDER = 8, NDFP_OP_FMOD = 9, NDFP_OP_POWER = 10,
    NDFP_OP_NEGATIVE = 11, NDFP_OP_POSITIVE = 12, NDFP_OP_ABSOLUTE = 13, NDFP_OP_FABS = 14, NDFP_OP_SIGN = 15,
    NDFP_OP_CONJUGATE = 16, NDFP_OP_SQUARE = 17, NDFP_OP_RECIPROCAL = 18, NDFP_OP_SQRT = 19, NDFP_OP_CBRT = 20,
    NDFP_OP_MAXIMUM = 21, NDFP_OP_MINIMUM = 22, NDFP_OP_FMAX = 23, NDFP_OP_FMIN = 24, NDFP_OP_GCD = 25,
    NDFP_OP_LCM = 26, NDFP_OP_EQUAL = 27, NDFP_OP_NOT_EQUAL = 28, NDFP_OP_LESS = 29, NDFP_OP_LESS_EQUAL = 30,
    NDFP_OP_GREATER = 31, NDFP_OP_GREATER_EQUAL = 32, NDFP_OP_LOGICAL_AND = 33, NDFP_OP_LOGICAL_OR = 34,
    NDFP_OP_LOGICAL_XOR = 35, NDFP_OP_LOGICAL_NOT = 36, NDFP_OP_BITWISE_AND = 37, NDFP_OP_BITWISE_OR = 38,
    NDFP_OP_BITWISE_XOR = 39, NDFP_OP_INVERT = 40, NDFP_OP_LEFT_SHIFT = 41, NDFP_OP_RIGHT_SHIFT = 42,
    NDFP_OP_BITWISE_COUNT = 43, NDFP_OP_ISNAN = 44, NDFP_OP_ISINF = 45, NDFP_OP_ISFINITE = 46, NDFP_OP_SIGNBIT = 47,
    NDFP_OP_FLOOR = 48, NDFP_OP_CEIL = 49, NDFP_OP_TRUNC = 50, NDFP_OP_RINT = 51, NDFP_OP_COPYSIGN = 52,
    NDFP_OP_HEAVISIDE = 53, NDFP_OP_NEXTAFTER = 54, NDFP_OP_SPACING = 55, NDFP_OP_LDEXP = 56,
    NDFP_OP_MODF_FRACTION = 57, NDFP_OP_FREXP_MANTISSA = 58, NDFP_OP_FREXP_EXPONENT = 59, NDFP_OP_DEGREES = 60,
    NDFP_OP_RADIANS = 61, NDFP_OP_EXP = 62, NDFP_OP_EXP2 = 63, NDFP_OP_EXPM1 = 64, NDFP_OP_LOG = 65,
    NDFP_OP_LOG2 = 66, NDFP_OP_LOG10 = 67, NDFP_OP_LOG1P = 68, NDFP_OP_LOGADDEXP = 69, NDFP_OP_LOGADDEXP2 = 70,
    NDFP_OP_SIN = 71, NDFP_OP_COS = 72, NDFP_OP_TAN = 73, NDFP_OP_ARCSIN = 74, NDFP_OP_ARCCOS = 75,
    NDFP_OP_ARCTAN = 76, NDFP_OP_ARCTAN2 = 77, NDFP_OP_HYPOT = 78, NDFP_OP_SINH = 79, NDFP_OP_COSH = 80,
    NDFP_OP_TANH = 81, NDFP_OP_ARCSINH = 82, NDFP_OP_ARCCOSH = 83, NDFP_OP_ARCTANH = 84
};

/* Floating-point exceptions, as bits. Reporting them is optional; they become NumPy's warnings. */
enum { NDFP_DIVIDE_BY_ZERO = 1, NDFP_OVERFLOW = 2, NDFP_UNDERFLOW = 4, NDFP_INVALID = 8 };

/* Kinds of action. Only MAP and the scatters write to existing arrays; the others fill a new one that overlaps no
 * input. A new array has no gaps, but its axes may lie in any order. */
enum {
    /* out = op(inputs). Each input is a scalar or has the output's shape, and is cast to its operand type; the result
     * is cast to the output's type. An input may overlap the output in any way, and is read as it was before. */
    NDFP_MAP = 1,
    /* The input is cast to operand_types[0] and combined by op along axes, where the output has length 1. The op is ADD,
     * MULTIPLY, MAXIMUM, MINIMUM, LOGICAL_AND or LOGICAL_OR. Any order will do that is as accurate as pairwise sums. */
    NDFP_REDUCE = 2,
    /* Likewise into running totals along one axis. The output has the input's shape. */
    NDFP_SCAN = 3,
    /* The int64 position, in C order over axes, of the first NaN or else of the first greatest or least element. */
    NDFP_ARGMAX = 4,
    NDFP_ARGMIN = 5,
    /* The output, int64 with one axis, becomes 0, 1, 2 and so on. */
    NDFP_RANGE = 6,
    /* The matrix product over the last two axes of two inputs, which have the output's type and its other axes. */
    NDFP_MATMUL = 7,
    /* out[i] = source.flat[indices[i]], from source and indices. Positions are int64, in range, and in C order. */
    NDFP_GATHER = 8,
    /* out.flat[indices[i]] = values[i], or +=, for each i in C order, from values, indices and perhaps a bool mask
     * that says which i count. The inputs have one shape and do not overlap the output. */
    NDFP_SCATTER = 9,
    NDFP_SCATTER_ADD = 10,
    /* The input in order along its last axis: NaN last, and complex numbers by their real parts first. */
    NDFP_SORT = 11,
    /* The int64 positions along the last axis that would sort the input. Equal elements keep their order. */
    NDFP_ARGSORT = 12,
    /* numpy.searchsorted, as int64, from a sorted input with one axis and keys of the same type. */
    NDFP_SEARCH_LEFT = 13,
    NDFP_SEARCH_RIGHT = 14,
    /* The discrete Fourier transform along the last axis of a complex input. Neither direction is scaled. */
    NDFP_FFT = 15,
    NDFP_INVERSE_FFT = 16,
    /* The x for which a @ x is b, from a of shape [.., n, n] and b of shape [.., n, k]. NaN where a is singular. */
    NDFP_SOLVE = 17,
    /* The lower Cholesky factors, from the lower triangles. NaN where a matrix is not positive definite. */
    NDFP_CHOLESKY = 18,
    /* Random numbers in C order, which must be the very numbers of the ndarray device. The inputs are a uint64 scalar,
     * the key of Philox4x32-10, and then the distribution's parameters: scalars, or C-contiguous arrays of the
     * output's shape. */
    NDFP_RANDOM = 19
};

/* Distributions, with their parameters. */
enum {
    NDFP_RANDOM_UNIFORM = 1,     /* low, high */
    NDFP_RANDOM_INTEGERS = 2,    /* low, high; both are included */
    NDFP_RANDOM_NORMAL = 3,      /* mean, deviation */
    NDFP_RANDOM_LOGNORMAL = 4,   /* mean, deviation */
    NDFP_RANDOM_EXPONENTIAL = 5, /* scale */
    NDFP_RANDOM_GAMMA = 6,       /* shape, scale */
    NDFP_RANDOM_BETA = 7,        /* a, b */
    NDFP_RANDOM_BINOMIAL = 8,    /* trials, chance */
    NDFP_RANDOM_POISSON = 9      /* mean */
};

/* What an instruction does. Fields that its kind does not use are zero. */
typedef struct ndfp_action {
    size_t struct_size;
    uint32_t kind;
    uint32_t op;               /* the operation of MAP, REDUCE and SCAN, or the distribution of RANDOM */
    uint32_t operand_types[3]; /* of MAP, up to its arity; and the first of REDUCE, SCAN, ARGMAX and ARGMIN */
    uint32_t result_type;      /* of MAP */
    uint64_t axes;             /* bit k stands for axis k */
    uint64_t call;             /* of RANDOM: the upper half of the counter */
} ndfp_action;

/* An array or a scalar. The element at an index lies offset + sum(index[k] * strides[k]) elements into the memory,
 * aligned for its type. No array is empty, and none has more than 64 axes. Strides may be negative, or zero in an
 * input. Two arrays can overlap only if they have the same memory. */
typedef struct ndfp_operand {
    const void* scalar; /* the value of a scalar, on the host, of which only dtype says more; NULL for an array */
    void* memory;       /* a handle from alloc, or an address on the host if the device has no alloc */
    size_t bytes;       /* the size of that memory */
    ptrdiff_t offset;
    const size_t* shape;
    const ptrdiff_t* strides;
    uint32_t ndim;
    uint32_t dtype;
} ndfp_operand;

typedef struct ndfp_instruction {
    size_t struct_size;
    const ndfp_action* action;
    const ndfp_operand* out;
    const ndfp_operand* inputs;
    size_t input_count;
} ndfp_instruction;

/* Kinds of node. */
enum {
    NDFP_NODE_LOAD = 1,   /* the element of the launch's array inputs[0], as it was before the launch */
    NDFP_NODE_SCALAR = 2, /* the launch's scalar inputs[0] */
    NDFP_NODE_INDEX = 3,  /* the int64 position in the launch, which then has one axis */
    NDFP_NODE_CAST = 4,   /* node inputs[0], converted to dtype */
    NDFP_NODE_APPLY = 5   /* op on nodes that have its operand types; inputs past its arity repeat the first */
};

/* A value that is computed for each element of a launch. Nodes come after their inputs. */
typedef struct ndfp_node {
    uint32_t kind;
    uint32_t dtype;
    uint32_t op;
    uint32_t inputs[3];
    uint32_t watch; /* the exceptions that the program would like to hear of */
} ndfp_node;

/* A node that leaves the kernel through one of the launch's arrays. No two sinks share an array. */
typedef struct ndfp_sink {
    uint32_t kind; /* MAP stores each element; REDUCE, SCAN, ARGMAX and ARGMIN fold along the launch's axes */
    uint32_t op;   /* of REDUCE and SCAN */
    uint32_t node;
    uint32_t array;
    uint32_t watch;
} ndfp_sink;

/* Several MAP, RANGE and folding instructions, each of which the device supports, fused into one loop nest. It holds
 * structure alone, so one kernel serves any shapes, strides and scalars. */
typedef struct ndfp_kernel {
    size_t struct_size;
    const uint32_t* array_types;
    size_t array_count;
    const ndfp_node* nodes;
    size_t node_count;
    const ndfp_sink* sinks;
    size_t sink_count;
} ndfp_kernel;

/* A kernel with its arguments. Every array has the launch's shape; the result of a reduction has stride zero along
 * the folded axes. An array may be both loaded and stored, but one that is stored overlaps no other. */
typedef struct ndfp_launch {
    size_t struct_size;
    const ndfp_kernel* kernel;
    void* program; /* from compile, or NULL if there is no compile */
    const size_t* shape;
    size_t ndim;
    uint64_t axes; /* the folded axes */
    const ndfp_operand* arrays;
    const ndfp_operand* scalars;
    size_t scalar_count;
    uint8_t* raised; /* zeros, one for each node and then each sink, where the plugin may note its exceptions */
} ndfp_launch;

/* What a call may say beside its status. It arrives filled with zeros, but for struct_size. */
typedef struct ndfp_reply {
    size_t struct_size;
    size_t native;         /* from alloc: the driver's own pointer or handle, for programs that ask for it */
    uint32_t raised;       /* from execute: its exceptions */
    uint32_t compilations; /* from launch: how often it generated code */
    uint32_t machine_code; /* from launch: 1 if it ran machine code that was generated for the kernel */
    char message[1024];    /* with a failure: its cause, in UTF-8, up to a zero byte or the end */
} ndfp_reply;

/* An open device. Each function is passed state. It needs supports, and execute or launch or both. */
typedef struct ndfp_device {
    size_t struct_size;
    void* state;
    const char* description; /* for people, or NULL */

    /* Sets *supported, which arrives as 0, to 1 if the device can do this. Anything else runs on the host. The dtypes
     * are those of the inputs that are arrays, then of the output, then the operand types. */
    ndfp_status (*supports)(void* state, const ndfp_action* action, const uint32_t* dtypes, size_t dtype_count,
                            uint32_t* supported, ndfp_reply* reply);

    /* Runs one instruction that the device supports. If there is a launch, MAP, RANGE and the folds go there. */
    ndfp_status (*execute)(void* state, const ndfp_instruction* instruction, ndfp_reply* reply);

    /* Runs a fused kernel. Without it nothing is fused. */
    ndfp_status (*launch)(void* state, const ndfp_launch* launch, ndfp_reply* reply);

    /* Both or neither. A kernel is compiled once, before its first launch, and stays valid until its release. */
    ndfp_status (*compile)(void* state, const ndfp_kernel* kernel, void** program, ndfp_reply* reply);
    ndfp_status (*release)(void* state, void* program, ndfp_reply* reply);

    /* All five or none. With none, the device works on the host's memory, and its work is done when a call returns.
     * With them, work may go on after a call, but takes effect in the order of the calls, those of free and release
     * too. write and read are done with the host's bytes when they return, and sync waits for all work.
     *
     * alloc gives a handle that is not NULL. Its dtype and shape are a hint: ndfuse reuses memory for other arrays.
     * bytes may be 0. */
    ndfp_status (*alloc)(void* state, size_t bytes, uint32_t dtype, const size_t* shape, size_t ndim, void** memory,
                         ndfp_reply* reply);
    ndfp_status (*free)(void* state, void* memory, ndfp_reply* reply);
    ndfp_status (*write)(void* state, void* memory, size_t offset, const void* from, size_t bytes, ndfp_reply* reply);
    ndfp_status (*read)(void* state, void* memory, size_t offset, void* to, size_t bytes, ndfp_reply* reply);
    ndfp_status (*sync)(void* state, ndfp_reply* reply);
} ndfp_device;

typedef struct ndfp_request {
    size_t struct_size;
    const char* options; /* what follows "NAME:" in the device string, or "" */
    uint32_t revision;   /* the revision of ndfuse's side */
} ndfp_request;

typedef struct ndfp_plugin {
    size_t struct_size;
    uint32_t version;  /* NDFP_VERSION */
    uint32_t revision; /* NDFP_REVISION */
    /* Opens a device. It is called once for each string of options, and again only if it failed. */
    ndfp_status (*open)(const ndfp_request* request, const ndfp_device** device, ndfp_reply* reply);
} ndfp_plugin;

NDFP_EXPORT const ndfp_plugin* ndfuse_plugin_v1(void);

#ifdef __cplusplus
}
#endif

#endif
