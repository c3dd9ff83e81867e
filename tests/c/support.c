/* Runs the tests named on the command line, or all, on the device that the environment names. */

#include "support.h"

ndf_runtime *runtime, *reference;
ndf_array *latest;

static ndf_array *kept[4096];
static size_t kept_count;

void fail(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, what, ndf_last_error());
    _Exit(EXIT_FAILURE);
}

ndf_array *keep(ndf_array *array) {
    ASSERT(kept_count < sizeof kept / sizeof *kept);
    return kept[kept_count++] = array;
}

int holds(ndf_array *array, int32_t count, const double *values) {
    double found[64];
    OK(ndf_read(NEW(ndf_cast, array, NDF_FLOAT64), found, count * sizeof(double)));
    return memcmp(found, values, count * sizeof(double)) == 0;
}

ndf_array *vector(ndf_dtype dtype, int32_t count, const double *values) {
    ndf_array *doubles = NEW(ndf_empty, runtime, NDF_FLOAT64, SHAPE(count));
    OK(ndf_write(doubles, values, count * sizeof(double)));
    return NEW(ndf_cast, doubles, dtype);
}

ndf_array *counting(int32_t ndim, const int64_t *shape) {
    int64_t size = 1;
    for (int axis = 0; axis < ndim; axis++) size *= shape[axis];
    return NEW(ndf_reshape, NEW(ndf_range, runtime, NDF_FLOAT64, size), ndim, shape);
}

double total(ndf_array *array) {
    ndf_array *sum;
    double value;
    OK(ndf_reduce(NDF_OP_ADD, NDF_FLOAT64, array, NDF_ALL_AXES, NULL, 0, &sum));
    OK(ndf_read(sum, &value, sizeof value));
    OK(ndf_free(sum));
    return value;
}

ndf_info info_of(ndf_array *array) {
    ndf_info info = {.struct_size = sizeof info};
    OK(ndf_get_info(array, &info));
    return info;
}

ndf_stats stats_now(void) {
    ndf_stats stats = {.struct_size = sizeof stats};
    OK(ndf_get_stats(runtime, &stats));
    return stats;
}

/* By now the thread's destructors have run, as they have for the destructor of a C++ static. */
static void use_while_exiting(void) {
    HOLDS(NEW(ndf_cast, VECTOR(NDF_INT8, 1, 2), NDF_FLOAT32), 1, 2);
    REFUSED(HANDLE, "NULL", ndf_free(NULL));
    while (kept_count > 0) OK(ndf_free(kept[--kept_count]));
    OK(ndf_close(runtime));
    OK(ndf_close(reference));
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } tests[] = {{"functions", test_functions}, {"instructions", test_instructions},
                 {"errors", test_errors},       {"memory", test_memory},
                 {"loans", test_loans},         {"threads", test_threads},
                 {"fuzz", test_fuzz},           {"config", test_config},
                 {"kernels", test_kernels},     {"profile", test_profile},
                 {"sharing", test_sharing},     {"composed", test_composed}};
    int ran = 0;
    ASSERT(strcmp(ndf_last_error(), "") == 0);
    OK(ndf_open(NDF_API_VERSION, NULL, &runtime));
    OK(ndf_open(NDF_API_VERSION, "ndarray", &reference));
    for (size_t k = 0; k < sizeof tests / sizeof *tests; k++) {
        int is_chosen = argc == 1;
        for (int at = 1; at < argc; at++) is_chosen |= strcmp(argv[at], tests[k].name) == 0;
        if (!is_chosen) continue;
        tests[k].run();
        ran++;
        while (kept_count > 0) OK(ndf_free(kept[--kept_count]));
        OK(ndf_sync(runtime));
        ASSERT(stats_now().used_bytes == 0);
    }
    ASSERT(argc == 1 || ran == argc - 1);
    ASSERT(atexit(use_while_exiting) == 0);
    return 0;
}
