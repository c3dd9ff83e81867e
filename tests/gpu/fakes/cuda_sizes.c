// The fake CUDA driver, with launches of any size.
#define WITHOUT_LAUNCH
#include "cuda.c"

int cuLaunchKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth,
                   unsigned shared, void* stream, float*** parameters, void* extra) {
    assert(function && !stream && !extra && fake_context_is_current());
    if (shared > shared_allowed || y > 65535 || z > 65535 || depth > 64) return INVALID_VALUE;
    fprintf(stderr, "launch %ux%ux%u of %ux%ux%u with %u on %g\n", x, y, z, width, height, depth, shared,
            **parameters[0]);
    pending = 1;
    return 0;
}
