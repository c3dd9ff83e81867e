#include "support.h"

static ndf_status add_scaled(ndf_array *x, ndf_array *y) {
    return ndf_elementwise_kernel("T a, T x, T y", "y += a * x", NULL, NDF_BROADCAST_SIZE,
                                  OPERANDS(ndf_int(10), ndf_of(x), ndf_of(y)));
}

void test_kernels(void) {
    ndf_reduction squares = {sizeof squares, "T x", "T y", "x * x", "a + b", "y = a", "0", NULL, NULL};
    const char *negate = "__global__ void negate(double *x) { x[threadIdx.x] *= -1; }";
    const char *device = getenv("NDFUSE_DEVICE");
    const int64_t grid = 1, block = 2;
    ndf_array *x = VECTOR(NDF_FLOAT64, 1, 2), *y = VECTOR(NDF_FLOAT64, 3, 4), *sum = VECTOR(NDF_FLOAT64, 0);

    REFUSED(VALUE, "`expression` is NULL", ndf_elementwise_kernel("T x", NULL, NULL, 1, OPERANDS(ndf_of(x))));
    REFUSED(TYPE, "must be an array", ndf_elementwise_kernel("T x", "x = 1", NULL, 1, OPERANDS(ndf_int(1))));
    REFUSED(TYPE, "the outputs too", ndf_reduction_kernel(&squares, AXES(0), 0, OPERANDS(ndf_of(x))));
    REFUSED(VALUE, "It has: negate", ndf_raw_kernel(negate, "other", 1, &grid, &block, 0, OPERANDS(ndf_of(x))));
    if (!device || strcmp(device, "cpu") == 0) {
        REFUSED(DEVICE, "has no C compiler", add_scaled(x, y));
        return;
    }
    OK(add_scaled(x, y));
    HOLDS(y, 13, 24);
    OK(ndf_reduction_kernel(&squares, AXES(0), NDF_KEEP_AXES, OPERANDS(ndf_of(y), ndf_of(sum))));
    HOLDS(sum, 745);
    OK(ndf_raw_kernel(negate, "negate", 1, &grid, &block, 0, OPERANDS(ndf_of(x))));
    HOLDS(x, -1, -2);
}
