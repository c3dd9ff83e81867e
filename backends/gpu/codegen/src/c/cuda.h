// The CUDA dialect. It needs no header, so NVRTC alone compiles it.
typedef signed char i8;
typedef long long i64;
typedef unsigned long long u64;

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL __shared__
#define SHARED
#define RESTRICT __restrict__
#define ALIGNED(bytes) __align__(bytes)
#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define BARRIER __syncthreads()
#define GLOBAL_BARRIER __syncthreads()
#define FENCE __threadfence()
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
// Adds atomically and is true, if the hardware's own addition gives the right bits. That of float32 flushes subnormal
// operands and results in global memory, and beside an addend of this size neither makes a difference.
#define TRY_ATOMIC_ADD_f32(to, x) (fabsf(x) >= 0x1p-100f && (atomicAdd(to, x), true))
#if __CUDA_ARCH__ >= 600
#define TRY_ATOMIC_ADD_f64(to, x) (atomicAdd(to, x), true)
#else
#define TRY_ATOMIC_ADD_f64(to, x) false
#endif

// Sets `to` to the value of the thread that is `gap` before this one in its warp, or after it. All threads take part.
#define WARP 32
#define SHUFFLE_UP(to, value, exchange, gap) to = ndfuse_shuffled(value, gap, true)
#define SHUFFLE_DOWN(to, value, exchange, gap) to = ndfuse_shuffled(value, gap, false)
template <typename T> FUNCTION T ndfuse_shuffled(T value, unsigned gap, bool is_up) {
    union { unsigned words[(sizeof(T) + 3) / 4]; T whole; } parts = {};
    parts.whole = value;
    for (unsigned& word : parts.words) word = is_up ? __shfl_up_sync(~0u, word, gap) : __shfl_down_sync(~0u, word, gap);
    return parts.whole;
}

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
