// The one float32 product of cuBLAS that ndfuse calls, as its manual defines it, for the fake driver's memory.
#include "library.h"

int cublasCreate_v2(void** handle) { assert(has_context()); *handle = handle; return 0; }

int cublasSgemmStridedBatched(void* handle, int transpose_a, int transpose_b, int m, int n, int k, const float* alpha,
                              const float* a, int lda, long long stride_a, const float* b, int ldb, long long stride_b,
                              const float* beta, float* c, int ldc, long long stride_c, int count) {
    assert(has_context() && *beta == 0 && lda >= (transpose_a ? k : m) && ldb >= (transpose_b ? n : k) && ldc >= m);
    for (; count > 0; count--, a += stride_a, b += stride_b, c += stride_c) {
        for (int row = 0; row < m; row++) {
            for (int col = 0; col < n; col++) {
                double sum = 0;
                for (int at = 0; at < k; at++) {
                    float left = a[transpose_a ? at + row * lda : row + at * lda];
                    sum += left * b[transpose_b ? col + at * ldb : at + col * ldb];
                }
                c[row + col * ldc] = *alpha * sum;
            }
        }
    }
    return 0;
}
