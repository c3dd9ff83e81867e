// The CUDA dialect. It needs no header, so NVRTC alone compiles it.
typedef signed char i8;
typedef long long i64;
typedef unsigned long long u64;

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL __shared__
#define RESTRICT __restrict__
#define ALIGNED(bytes) __align__(bytes)
#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define BARRIER __syncthreads()
#define MATH_f32(name) name##f
#define MATH_f64(name) name
#define BITS_f32(x) __float_as_uint(x)
#define BITS_f64(x) ((u64)__double_as_longlong(x))
#define FROM_BITS_f32(x) __uint_as_float((unsigned)(x))
#define FROM_BITS_f64(x) __longlong_as_double((i64)(x))
#define COUNT_ONES(x) __popcll((u64)(x))

#define ATOMIC_ADD_u32 atomicAdd
#define ATOMIC_ADD_u64 atomicAdd
#define COMPARE_EXCHANGE_u32 atomicCAS
#define COMPARE_EXCHANGE_u64 atomicCAS

FUNCTION float widen_f16(unsigned short x) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
    return wide;
}
FUNCTION unsigned short narrow_f16(float x) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}
