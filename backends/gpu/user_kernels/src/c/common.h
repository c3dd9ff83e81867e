#undef KERNEL
#undef FUNCTION
#undef GLOBAL
#undef LOCAL
#undef RESTRICT
#undef ALIGNED
#undef THREAD
#undef GROUP
#undef BARRIER
#undef GLOBAL_BARRIER
#undef SHARED
#undef FENCE
#undef WARP
#undef SHUFFLE_UP
#undef SHUFFLE_DOWN
typedef i64 _i64;
typedef u64 _u64;
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef i64 int64_t;
typedef u64 uint64_t;
typedef struct { float re, im; } complex64;
typedef struct { double re, im; } complex128;
