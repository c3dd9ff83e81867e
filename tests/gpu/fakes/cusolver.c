// The factorisations of cuSOLVER that ndfuse calls, as its manual defines them, for the fake driver's memory. With
// WITH_HEADERS, the compiler checks each function and constant against NVIDIA's own header.
#include <math.h>
#include <string.h>

#include "library.h"

#ifdef WITH_HEADERS
#include <cusolverDn.h>
_Static_assert(CUBLAS_FILL_MODE_LOWER == 0 && CUBLAS_OP_N == 0 && sizeof(cusolverStatus_t) == sizeof(int), "the enums");
#else
typedef int cusolverStatus_t, cublasFillMode_t, cublasOperation_t;
typedef void* cusolverDnHandle_t;
typedef _Complex float cuComplex;
typedef _Complex double cuDoubleComplex;
#endif
// A side at which a factorisation fails after it has changed the matrix.
enum { FAILING = 67, INTERNAL_ERROR = 7 };

static int own;

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) { assert(has_context()); *handle = (void*)&own; return 0; }
cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) { assert(has_context() && handle == (void*)&own); return 0; }

static int room_for(int side) { return 3 * side + 1; }

// Checks the arguments of a factorisation, and spoils its workspace.
static void start(void* handle, int side, void* a, int pitch, void* workspace, int* info, size_t size) {
    assert(has_context() && handle == &own && side > 0 && pitch >= side);
    writes(a, (size_t)pitch * side * size, size);
    writes(workspace, room_for(side) * size, 256);
    writes(info, sizeof *info, sizeof *info);
    memset(workspace, -1, room_for(side) * size);
    *info = 0;
    count_call();
}

static double size_of(_Complex double z) { return fabs(__real__ z) + fabs(__imag__ z); }
static _Complex double conjugate(_Complex double z) { return __builtin_complex(__real__ z, -__imag__ z); }

// `Given` is the header's name for `T`. Pivots count from 1.
#define ROUTINES(letter, Given, T) \
    cusolverStatus_t cusolverDn##letter##getrf_bufferSize(cusolverDnHandle_t handle, int m, int n, Given* a, int lda, int* room) { \
        assert(has_context() && m == n && lda >= m); \
        *room = room_for(n); \
        return 0; \
    } \
    cusolverStatus_t cusolverDn##letter##potrf_bufferSize(cusolverDnHandle_t handle, cublasFillMode_t triangle, int n, \
                                                          Given* a, int lda, int* room) { \
        assert(triangle == 0); \
        return cusolverDn##letter##getrf_bufferSize(handle, n, n, a, lda, room); \
    } \
    cusolverStatus_t cusolverDn##letter##getrf(cusolverDnHandle_t handle, int m, int n, Given* matrix, int lda, \
                                               Given* workspace, int* pivots, int* info) { \
        T(*a)[lda] = (void*)matrix, held; \
        assert(m == n); \
        start(handle, n, a, lda, workspace, info, sizeof held); \
        writes(pivots, n * sizeof *pivots, sizeof *pivots); \
        for (int at = 0; at < n; at++) { \
            int best = at; \
            for (int row = at; row < n; row++) best = size_of(a[at][row]) > size_of(a[at][best]) ? row : best; \
            pivots[at] = best + 1; \
            for (int col = 0; col < n; col++) held = a[col][at], a[col][at] = a[col][best], a[col][best] = held; \
            if (a[at][at] == 0) *info = *info ? *info : at + 1; \
            else for (int row = at + 1; row < n; row++) a[at][row] /= a[at][at]; \
            for (int col = at + 1; col < n; col++) for (int row = at + 1; row < n; row++) a[col][row] -= a[at][row] * a[col][at]; \
        } \
        return n == FAILING ? INTERNAL_ERROR : 0; \
    } \
    cusolverStatus_t cusolverDn##letter##getrs(cusolverDnHandle_t handle, cublasOperation_t transposes, int n, int count, \
                                               const Given* matrix, int lda, const int* pivots, Given* sides, int ldb, int* info) { \
        T(*a)[lda] = (void*)matrix, *b = (void*)sides, held; \
        assert(has_context() && transposes == 0 && lda >= n && ldb >= n); \
        writes(b, (size_t)ldb * count * sizeof held, sizeof held); \
        writes(info, sizeof *info, sizeof *info); \
        for (*info = 0; count > 0; count--, b += ldb) { \
            for (int at = 0; at < n; at++) held = b[at], b[at] = b[pivots[at] - 1], b[pivots[at] - 1] = held; \
            for (int at = 0; at < n; at++) for (int row = at + 1; row < n; row++) b[row] -= a[at][row] * b[at]; \
            for (int at = n - 1; at >= 0; at--) { \
                b[at] /= a[at][at]; \
                for (int row = 0; row < at; row++) b[row] -= a[at][row] * b[at]; \
            } \
        } \
        return 0; \
    } \
    cusolverStatus_t cusolverDn##letter##potrf(cusolverDnHandle_t handle, cublasFillMode_t triangle, int n, Given* matrix, \
                                               int lda, Given* workspace, int room, int* info) { \
        T(*a)[lda] = (void*)matrix; \
        assert(triangle == 0 && room >= room_for(n)); \
        start(handle, n, a, lda, workspace, info, sizeof(T)); \
        for (int at = 0; at < n; at++) assert(__imag__ a[at][at] == 0); \
        for (int at = 0; at < n && !*info; at++) { \
            if (__real__ a[at][at] <= 0) *info = at + 1; \
            else a[at][at] = sqrt(__real__ a[at][at]); \
            for (int row = at + 1; row < n; row++) a[at][row] /= __real__ a[at][at]; \
            for (int col = at + 1; col < n; col++) for (int row = col; row < n; row++) a[col][row] -= a[at][row] * conjugate(a[at][col]); \
        } \
        return n == FAILING ? INTERNAL_ERROR : 0; \
    }

ROUTINES(S, float, float)
ROUTINES(D, double, double)
ROUTINES(C, cuComplex, _Complex float)
ROUTINES(Z, cuDoubleComplex, _Complex double)
