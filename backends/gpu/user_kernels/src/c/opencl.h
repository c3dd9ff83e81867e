// What generated code needs, and CUDA's words for what OpenCL C has too.
#define _KERNEL __kernel void
#define _GLOBAL __global
#define _LOCAL __local
#define _THREAD get_local_id(0)
#define _GROUP get_group_id(0)
#define _AXES(get) ((uint3)((uint)get(0), (uint)get(1), (uint)get(2)))
#define threadIdx _AXES(get_local_id)
#define blockIdx _AXES(get_group_id)
#define blockDim _AXES(get_local_size)
#define gridDim _AXES(get_num_groups)
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define __shared__ __local
#define __device__
#define __host__
#define __forceinline__
#define __launch_bounds__(threads)
#define atomicSub atomic_sub
#define atomicMin atomic_min
#define atomicMax atomic_max
#define atomicAnd atomic_and
#define atomicOr atomic_or
#define atomicXor atomic_xor
#define atomicExch atomic_xchg
#define atomicCAS atomic_cmpxchg
