// What generated code needs, and the constants that OpenCL C has of itself.
#define _KERNEL extern "C" __global__ void
#define _GLOBAL
#define _LOCAL __shared__
#define _THREAD threadIdx.x
#define _GROUP blockIdx.x
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#ifndef M_E
#define M_E 2.71828182845904523536
#endif
#ifndef INFINITY
#define INFINITY __uint_as_float(0x7f800000)
#endif
#ifndef NAN
#define NAN __uint_as_float(0x7fc00000)
#endif
