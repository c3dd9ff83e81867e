/* The header of release 0.1, without its comments. Never change it. */
#ifndef NDFUSE_PLUGIN_H
#define NDFUSE_PLUGIN_H
#include <stddef.h>
#include <stdint.h>
#ifdef __cplusplus
extern "C" {
#endif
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
    NDFP_OK=0, NDFP_FAILED=1, NDFP_OUT_OF_MEMORY=2
};
enum {
    NDFP_BOOL=1, NDFP_UINT8=2, NDFP_UINT16=3, NDFP_UINT32=4, NDFP_UINT64=5, NDFP_INT8=6, NDFP_INT16=7, NDFP_INT32=8,
    NDFP_INT64=9, NDFP_FLOAT16=10, NDFP_FLOAT32=11, NDFP_FLOAT64=12, NDFP_COMPLEX64=13, NDFP_COMPLEX128=14
};
enum {
    NDFP_OP_CAST=1, NDFP_OP_WHERE=2, NDFP_OP_ADD=3, NDFP_OP_SUBTRACT=4, NDFP_OP_MULTIPLY=5, NDFP_OP_DIVIDE=6,
    NDFP_OP_FLOOR_DIVIDE=7, NDFP_OP_REMAINDER=8, NDFP_OP_FMOD=9, NDFP_OP_POWER=10, NDFP_OP_NEGATIVE=11,
    NDFP_OP_POSITIVE=12, NDFP_OP_ABSOLUTE=13, NDFP_OP_FABS=14, NDFP_OP_SIGN=15, NDFP_OP_CONJUGATE=16, NDFP_OP_SQUARE=17,
    NDFP_OP_RECIPROCAL=18, NDFP_OP_SQRT=19, NDFP_OP_CBRT=20, NDFP_OP_MAXIMUM=21, NDFP_OP_MINIMUM=22, NDFP_OP_FMAX=23,
    NDFP_OP_FMIN=24, NDFP_OP_GCD=25, NDFP_OP_LCM=26, NDFP_OP_EQUAL=27, NDFP_OP_NOT_EQUAL=28, NDFP_OP_LESS=29,
    NDFP_OP_LESS_EQUAL=30, NDFP_OP_GREATER=31, NDFP_OP_GREATER_EQUAL=32, NDFP_OP_LOGICAL_AND=33, NDFP_OP_LOGICAL_OR=34,
    NDFP_OP_LOGICAL_XOR=35, NDFP_OP_LOGICAL_NOT=36, NDFP_OP_BITWISE_AND=37, NDFP_OP_BITWISE_OR=38,
    NDFP_OP_BITWISE_XOR=39, NDFP_OP_INVERT=40, NDFP_OP_LEFT_SHIFT=41, NDFP_OP_RIGHT_SHIFT=42, NDFP_OP_BITWISE_COUNT=43,
    NDFP_OP_ISNAN=44, NDFP_OP_ISINF=45, NDFP_OP_ISFINITE=46, NDFP_OP_SIGNBIT=47, NDFP_OP_FLOOR=48, NDFP_OP_CEIL=49,
    NDFP_OP_TRUNC=50, NDFP_OP_RINT=51, NDFP_OP_COPYSIGN=52, NDFP_OP_HEAVISIDE=53, NDFP_OP_NEXTAFTER=54,
    NDFP_OP_SPACING=55, NDFP_OP_LDEXP=56, NDFP_OP_MODF_FRACTION=57, NDFP_OP_FREXP_MANTISSA=58,
    NDFP_OP_FREXP_EXPONENT=59, NDFP_OP_DEGREES=60, NDFP_OP_RADIANS=61, NDFP_OP_EXP=62, NDFP_OP_EXP2=63,
    NDFP_OP_EXPM1=64, NDFP_OP_LOG=65, NDFP_OP_LOG2=66, NDFP_OP_LOG10=67, NDFP_OP_LOG1P=68, NDFP_OP_LOGADDEXP=69,
    NDFP_OP_LOGADDEXP2=70, NDFP_OP_SIN=71, NDFP_OP_COS=72, NDFP_OP_TAN=73, NDFP_OP_ARCSIN=74, NDFP_OP_ARCCOS=75,
    NDFP_OP_ARCTAN=76, NDFP_OP_ARCTAN2=77, NDFP_OP_HYPOT=78, NDFP_OP_SINH=79, NDFP_OP_COSH=80, NDFP_OP_TANH=81,
    NDFP_OP_ARCSINH=82, NDFP_OP_ARCCOSH=83, NDFP_OP_ARCTANH=84
};
enum { NDFP_DIVIDE_BY_ZERO = 1, NDFP_OVERFLOW = 2, NDFP_UNDERFLOW = 4, NDFP_INVALID = 8 };
enum {
    NDFP_MAP=1, NDFP_REDUCE=2, NDFP_SCAN=3, NDFP_ARGMAX=4, NDFP_ARGMIN=5, NDFP_RANGE=6, NDFP_MATMUL=7, NDFP_GATHER=8,
    NDFP_SCATTER=9, NDFP_SCATTER_ADD=10, NDFP_SORT=11, NDFP_ARGSORT=12, NDFP_SEARCH_LEFT=13, NDFP_SEARCH_RIGHT=14,
    NDFP_FFT=15, NDFP_INVERSE_FFT=16, NDFP_SOLVE=17, NDFP_CHOLESKY=18, NDFP_RANDOM=19
};
enum {
    NDFP_RANDOM_UNIFORM=1, NDFP_RANDOM_INTEGERS=2, NDFP_RANDOM_NORMAL=3, NDFP_RANDOM_LOGNORMAL=4,
    NDFP_RANDOM_EXPONENTIAL=5, NDFP_RANDOM_GAMMA=6, NDFP_RANDOM_BETA=7, NDFP_RANDOM_BINOMIAL=8, NDFP_RANDOM_POISSON=9
};
typedef struct ndfp_action {
    size_t struct_size;
    uint32_t kind;
    uint32_t op;
    uint32_t operand_types[3];
    uint32_t result_type;
    uint64_t axes;
    uint64_t call;
} ndfp_action;
typedef struct ndfp_operand {
    const void* scalar;
    void* memory;
    size_t bytes;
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
enum {
    NDFP_NODE_LOAD=1, NDFP_NODE_SCALAR=2, NDFP_NODE_INDEX=3, NDFP_NODE_CAST=4, NDFP_NODE_APPLY=5
};
typedef struct ndfp_node {
    uint32_t kind;
    uint32_t dtype;
    uint32_t op;
    uint32_t inputs[3];
    uint32_t watch;
} ndfp_node;
typedef struct ndfp_sink {
    uint32_t kind;
    uint32_t op;
    uint32_t node;
    uint32_t array;
    uint32_t watch;
} ndfp_sink;
typedef struct ndfp_kernel {
    size_t struct_size;
    const uint32_t* array_types;
    size_t array_count;
    const ndfp_node* nodes;
    size_t node_count;
    const ndfp_sink* sinks;
    size_t sink_count;
} ndfp_kernel;
typedef struct ndfp_launch {
    size_t struct_size;
    const ndfp_kernel* kernel;
    void* program;
    const size_t* shape;
    size_t ndim;
    uint64_t axes;
    const ndfp_operand* arrays;
    const ndfp_operand* scalars;
    size_t scalar_count;
    uint8_t* raised;
} ndfp_launch;
typedef struct ndfp_reply {
    size_t struct_size;
    size_t native;
    uint32_t raised;
    uint32_t compilations;
    uint32_t machine_code;
    char message[1024];
} ndfp_reply;
typedef struct ndfp_device {
    size_t struct_size;
    void* state;
    const char* description;
    ndfp_status (*supports)(void* state, const ndfp_action* action, const uint32_t* dtypes, size_t dtype_count,
                            uint32_t* supported, ndfp_reply* reply);
    ndfp_status (*execute)(void* state, const ndfp_instruction* instruction, ndfp_reply* reply);
    ndfp_status (*launch)(void* state, const ndfp_launch* launch, ndfp_reply* reply);
    ndfp_status (*compile)(void* state, const ndfp_kernel* kernel, void** program, ndfp_reply* reply);
    ndfp_status (*release)(void* state, void* program, ndfp_reply* reply);
    ndfp_status (*alloc)(void* state, size_t bytes, uint32_t dtype, const size_t* shape, size_t ndim, void** memory,
                         ndfp_reply* reply);
    ndfp_status (*free)(void* state, void* memory, ndfp_reply* reply);
    ndfp_status (*write)(void* state, void* memory, size_t offset, const void* from, size_t bytes, ndfp_reply* reply);
    ndfp_status (*read)(void* state, void* memory, size_t offset, void* to, size_t bytes, ndfp_reply* reply);
    ndfp_status (*sync)(void* state, ndfp_reply* reply);
} ndfp_device;
typedef struct ndfp_request {
    size_t struct_size;
    const char* options;
    uint32_t revision;
} ndfp_request;
typedef struct ndfp_plugin {
    size_t struct_size;
    uint32_t version;
    uint32_t revision;
    ndfp_status (*open)(const ndfp_request* request, const ndfp_device** device, ndfp_reply* reply);
} ndfp_plugin;
NDFP_EXPORT const ndfp_plugin* ndfuse_plugin_v1(void);
#ifdef __cplusplus
}
#endif
#endif
