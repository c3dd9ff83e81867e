// The OpenCL C 1.2 dialect.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

typedef char i8;
typedef long i64;
typedef ulong u64;

#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define FUNCTION static inline
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define RESTRICT restrict
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define THREAD get_local_id(0)
#define GROUP get_group_id(0)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define FENCE mem_fence(CLK_GLOBAL_MEM_FENCE)
#define MATH_f32(name) name
#define MATH_f64(name) name
#define LOAD_VECTOR(from) vload8(0, from)
#define STORE_VECTOR(to, vector) vstore8(vector, 0, to)
#define BITS_f32(x) as_uint(x)
#define BITS_f64(x) as_ulong(x)
#define FROM_BITS_f32(x) as_float((uint)(x))
#define FROM_BITS_f64(x) as_double((ulong)(x))
#define COUNT_ONES(x) popcount((ulong)(x))

#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#define ATOMIC_ADD_u32 atomic_add
#define ATOMIC_ADD_u64 atom_add
#define COMPARE_EXCHANGE_u32 atomic_cmpxchg
#define COMPARE_EXCHANGE_u64 atom_cmpxchg
#define TRY_ATOMIC_ADD_f32(to, x) 0
#define TRY_ATOMIC_ADD_f64(to, x) 0

// OpenCL 1.2 has no warps. Their shuffles go through `exchange`, a local array with a place for each thread.
#define WARP 32
#define SHUFFLE_DOWN(to, value, exchange, gap) \
    do { exchange[THREAD] = value; BARRIER; to = exchange[(THREAD + (gap)) % THREADS]; BARRIER; } while (0)
#define SHUFFLE_UP(to, value, exchange, gap) SHUFFLE_DOWN(to, value, exchange, THREADS - (gap))

// These two conversions are part of the core language, unlike arithmetic on `half`.
FUNCTION float widen_f16(ushort x) { return vload_half(0, (const __private half*)&x); }
FUNCTION ushort narrow_f16(float x) { ushort bits; vstore_half_rte(x, 0, (__private half*)&bits); return bits; }
