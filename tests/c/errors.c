/* Every kind of refusal, none of which may store a result or change an array. */

#define _POSIX_C_SOURCE 200112L
#include <sys/resource.h>

#include "support.h"

static ndf_array *out;

/* Gives `bad` to each parameter that takes an array. */
static void no_function_takes(ndf_array *bad, const char *text) {
    ndf_array *a = VECTOR(NDF_INT64, 0, 1);
    ndf_info info = {.struct_size = sizeof info};
    ndf_memory memory = {.struct_size = sizeof memory};
    ndf_loan *loan;
    int64_t data[2];
    REFUSED(HANDLE, text, ndf_free(bad));
    REFUSED(HANDLE, text, ndf_get_info(bad, &info));
    REFUSED(HANDLE, text, ndf_view(bad, NDF_INT8, 0, SHAPE(1), NULL, &out));
    REFUSED(HANDLE, text, ndf_slice(bad, 0, NULL, &out));
    REFUSED(HANDLE, text, ndf_transpose(bad, 0, NULL, &out));
    REFUSED(HANDLE, text, ndf_reshape(bad, SHAPE(-1), &out));
    REFUSED(HANDLE, text, ndf_broadcast(bad, SHAPE(2), &out));
    REFUSED(HANDLE, text, ndf_full(runtime, NDF_INT8, SHAPE(2), ndf_of(bad), &out));
    REFUSED(HANDLE, text, ndf_assign(bad, ndf_of(a)));
    REFUSED(HANDLE, text, ndf_assign(a, ndf_of(bad)));
    REFUSED(HANDLE, text, ndf_cast(bad, NDF_AUTO, &out));
    REFUSED(HANDLE, text, ndf_transfer(runtime, bad, &out));
    REFUSED(HANDLE, text, ndf_map(NDF_OP_ADD, NDF_AUTO, OPERANDS(ndf_of(a), ndf_of(bad)), &out));
    REFUSED(HANDLE, text, ndf_map_into(NDF_OP_NEGATIVE, NDF_AUTO, OPERANDS(ndf_of(bad)), a));
    REFUSED(HANDLE, text, ndf_map_into(NDF_OP_NEGATIVE, NDF_AUTO, OPERANDS(ndf_of(a)), bad));
    REFUSED(HANDLE, text, ndf_reduce(NDF_OP_ADD, NDF_AUTO, bad, AXES(0), 0, &out));
    REFUSED(HANDLE, text, ndf_arg_reduce(NDF_OP_MAXIMUM, bad, 0, 0, &out));
    REFUSED(HANDLE, text, ndf_scan(NDF_OP_ADD, NDF_AUTO, bad, 0, &out));
    REFUSED(HANDLE, text, ndf_matmul(bad, a, &out));
    REFUSED(HANDLE, text, ndf_matmul(a, bad, &out));
    REFUSED(HANDLE, text, ndf_gather(bad, a, &out));
    REFUSED(HANDLE, text, ndf_gather(a, bad, &out));
    REFUSED(HANDLE, text, ndf_scatter(bad, a, ndf_int(5), NULL, 0));
    REFUSED(HANDLE, text, ndf_scatter(a, bad, ndf_int(5), NULL, 0));
    REFUSED(HANDLE, text, ndf_scatter(a, a, ndf_of(bad), NULL, 0));
    if (bad) REFUSED(HANDLE, text, ndf_scatter(a, a, ndf_int(5), bad, 0));
    REFUSED(HANDLE, text, ndf_apply(NDF_METHOD_SOLVE, LIST(ndf_array *, a, bad), &out));
    REFUSED(HANDLE, text, ndf_random(runtime, NDF_RANDOM_POISSON, 0, 0, NDF_INT64, 0, NULL, OPERANDS(ndf_of(bad)), &out));
    REFUSED(HANDLE, text, ndf_read(bad, data, sizeof data));
    REFUSED(HANDLE, text, ndf_write(bad, data, sizeof data));
    REFUSED(HANDLE, text, ndf_borrow(bad, 0, &memory, &loan));
    HOLDS(a, 0, 1);
}

static void no_function_takes_runtime(ndf_runtime *bad, const char *text) {
    ndf_stats stats = {.struct_size = sizeof stats};
    const char *device;
    char byte;
    REFUSED(HANDLE, text, ndf_close(bad));
    REFUSED(HANDLE, text, ndf_get_device(bad, &device));
    REFUSED(HANDLE, text, ndf_get_stats(bad, &stats));
    REFUSED(HANDLE, text, ndf_flush(bad));
    REFUSED(HANDLE, text, ndf_sync(bad));
    REFUSED(HANDLE, text, ndf_empty(bad, NDF_INT8, 0, NULL, &out));
    REFUSED(HANDLE, text, ndf_full(bad, NDF_INT8, 0, NULL, ndf_int(0), &out));
    REFUSED(HANDLE, text, ndf_range(bad, NDF_INT8, 1, &out));
    REFUSED(HANDLE, text, ndf_transfer(bad, VECTOR(NDF_INT8, 1), &out));
    REFUSED(HANDLE, text, ndf_random(bad, NDF_RANDOM_POISSON, 0, 0, NDF_INT64, 0, NULL, OPERANDS(ndf_int(1)), &out));
    REFUSED(HANDLE, text, ndf_wrap(bad, NDF_INT8, 0, NULL, &byte, 1, 0, NULL, NULL, &out));
}

static void handles(void) {
    ndf_array *freed;
    ndf_runtime *closed;
    OK(ndf_empty(runtime, NDF_INT8, 0, NULL, &freed));
    OK(ndf_free(freed));
    OK(ndf_open(NDF_API_VERSION, "cpu", &closed));
    OK(ndf_close(closed));
    no_function_takes(freed, "freed");
    no_function_takes(NULL, "expected an array, but got NULL");
    no_function_takes((ndf_array *)runtime, "expected an array, but got a runtime");
    no_function_takes((ndf_array *)&freed, "no handle of this library");
    no_function_takes((ndf_array *)1, "no handle of this library");
    no_function_takes_runtime(closed, "freed");
    no_function_takes_runtime(NULL, "NULL");
    no_function_takes_runtime((ndf_runtime *)VECTOR(NDF_INT8, 1), "expected a runtime, but got an array");
    REFUSED(HANDLE, "NULL", ndf_loan_end(NULL));
    REFUSED(HANDLE, "expected a loan, but got a runtime", ndf_loan_end((ndf_loan *)runtime));

    ndf_array *here = VECTOR(NDF_INT64, 0, 1), *there = NEW(ndf_transfer, reference, here);
    REFUSED(DEVICE, "'ndarray'", ndf_map(NDF_OP_ADD, NDF_AUTO, OPERANDS(ndf_of(here), ndf_of(there)), &out));
    REFUSED(DEVICE, "'ndarray'", ndf_map_into(NDF_OP_NEGATIVE, NDF_AUTO, OPERANDS(ndf_of(there)), here));
    REFUSED(DEVICE, "'ndarray'", ndf_assign(here, ndf_of(there)));
    REFUSED(DEVICE, "'ndarray'", ndf_full(runtime, NDF_INT8, SHAPE(2), ndf_of(there), &out));
    REFUSED(DEVICE, "'ndarray'", ndf_matmul(here, there, &out));
    REFUSED(DEVICE, "'ndarray'", ndf_gather(here, there, &out));
    REFUSED(DEVICE, "'ndarray'", ndf_scatter(here, here, ndf_int(1), there, 0));
    REFUSED(DEVICE, "'ndarray'", ndf_apply(NDF_METHOD_SEARCHSORTED_LEFT, LIST(ndf_array *, here, there), &out));
}

static void opening(void) {
    ndf_runtime *opened = NULL;
    const char *device;
    REFUSED(VERSION, "ndf_open: the program was built for API 2.0", ndf_open(2000, "cpu", &opened));
    REFUSED(VERSION, "this libndfuse offers 1.", ndf_open(ndf_api_version() + 1, "cpu", &opened));
    REFUSED(VERSION, "API 0.999", ndf_open(999, "cpu", &opened));
    REFUSED(DEVICE, "Present: cpu", ndf_open(NDF_API_VERSION, "cuda99", &opened));
    REFUSED(DEVICE, "Present: cpu", ndf_open(NDF_API_VERSION, "\xff", &opened));
    setenv("NDFUSE_THREADS", "many", 1);
    REFUSED(SETTING, "NDFUSE_THREADS", ndf_open(NDF_API_VERSION, "cuda99", &opened));
    unsetenv("NDFUSE_THREADS");
    REFUSED(VALUE, "`index`", ndf_list_device(-1, &device));
    ASSERT(opened == NULL);
}

static void pointers_and_constants(void) {
    ndf_array *a = VECTOR(NDF_FLOAT64, 1, 2);
    ndf_info info = {.struct_size = sizeof info - 1};
    double data[3] = {0};
    REFUSED(VALUE, "`result` is NULL", ndf_open(NDF_API_VERSION, "cpu", NULL));
    REFUSED(VALUE, "`result` is NULL", ndf_cast(a, NDF_AUTO, NULL));
    REFUSED(VALUE, "`result` is not aligned", ndf_cast(a, NDF_AUTO, (ndf_array **)((char *)data + 1)));
    REFUSED(VALUE, "`device` is NULL", ndf_list_device(0, NULL));
    REFUSED(VALUE, "`stats` is NULL", ndf_get_stats(runtime, NULL));
    REFUSED(VALUE, "struct_size", ndf_get_info(a, &info));
    REFUSED(VALUE, "`shape` is NULL", ndf_empty(runtime, NDF_INT8, 1, NULL, &out));
    REFUSED(VALUE, "`operands` is NULL", ndf_map(NDF_OP_ADD, NDF_AUTO, 2, NULL, &out));
    REFUSED(VALUE, "`data` is NULL", ndf_read(a, NULL, 16));
    REFUSED(VALUE, "not aligned", ndf_write(a, (char *)data + 1, 16));
    REFUSED(VALUE, "`bytes` is 24", ndf_read(a, data, 24));
    REFUSED(VALUE, "`bytes` is 8", ndf_write(a, data, 8));

    REFUSED(VALUE, "`dtype`", ndf_empty(runtime, NDF_AUTO, 0, NULL, &out));
    REFUSED(VALUE, "`dtype`", ndf_cast(a, 1000, &out));
    REFUSED(VALUE, "`op`", ndf_map(0, NDF_AUTO, OPERANDS(ndf_of(a)), &out));
    REFUSED(VALUE, "`op`", ndf_scan(INT32_MIN, NDF_AUTO, a, 0, &out));
    REFUSED(VALUE, "`method`", ndf_apply(1000, 1, &a, &out));
    REFUSED(VALUE, "`distribution`", ndf_random(runtime, -1, 0, 0, NDF_FLOAT64, 0, NULL, 0, NULL, &out));
    REFUSED(VALUE, "`kind`", ndf_assign(a, (ndf_operand){.kind = 0}));
    REFUSED(VALUE, "flags", ndf_reduce(NDF_OP_ADD, NDF_AUTO, a, AXES(0), NDF_WRITABLE, &out));
    HOLDS(a, 1, 2);
}

static void sizes_and_views(void) {
    ndf_array *a = counting(SHAPE(2, 3));
    int64_t ones[NDF_MAX_AXES + 1];
    for (int axis = 0; axis <= NDF_MAX_AXES; axis++) ones[axis] = 1;
    ASSERT(info_of(NEW(ndf_empty, runtime, NDF_INT8, NDF_MAX_AXES, ones)).shape[NDF_MAX_AXES - 1] == 1);
    REFUSED(VALUE, "not 65", ndf_empty(runtime, NDF_INT8, NDF_MAX_AXES + 1, ones, &out));
    REFUSED(VALUE, "not -1", ndf_empty(runtime, NDF_INT8, -1, ones, &out));
    REFUSED(VALUE, "negative", ndf_empty(runtime, NDF_INT8, SHAPE(2, -1), &out));
    REFUSED(VALUE, "negative", ndf_range(runtime, NDF_INT8, -1, &out));
    REFUSED(VALUE, "overflows", ndf_empty(runtime, NDF_INT8, SHAPE(1LL << 32, 1LL << 32), &out));
    REFUSED(VALUE, "overflows", ndf_range(runtime, NDF_INT64, INT64_MAX, &out));
    REFUSED(VALUE, "overflows", ndf_broadcast(a, SHAPE(1LL << 62, 2, 3), &out));
    REFUSED(VALUE, "overflows", ndf_wrap(runtime, NDF_INT64, SHAPE(1LL << 61), ones, 0, 0, NULL, NULL, &out));
    REFUSED(MEMORY, "Unable to allocate", ndf_empty(runtime, NDF_INT8, SHAPE(1LL << 50), &out));

    REFUSED(VALUE, "outside its base", ndf_view(a, NDF_FLOAT64, 1, SHAPE(6), NULL, &out));
    REFUSED(VALUE, "outside its base", ndf_view(a, NDF_FLOAT64, -1, 0, NULL, NULL, &out));
    REFUSED(VALUE, "outside its base", ndf_view(a, NDF_COMPLEX128, 0, SHAPE(4), NULL, &out));
    REFUSED(VALUE, "outside its base", ndf_view(a, NDF_FLOAT64, 0, SHAPE(2), (int64_t[]){-1}, &out));
    REFUSED(VALUE, "outside its base", ndf_view(a, NDF_FLOAT64, 0, SHAPE(5), (int64_t[]){1LL << 62}, &out));
    REFUSED(VALUE, "outside its base", ndf_view(a, NDF_INT8, INT64_MAX, SHAPE(2), (int64_t[]){INT64_MAX}, &out));
    REFUSED(INDEX, "out of bounds", ndf_slice(a, LIST(ndf_index, {2, 0, NDF_AT}), &out));
    REFUSED(INDEX, "too many", ndf_slice(a, LIST(ndf_index, {0, 1, 1}, {0, 1, 1}, {0, 1, 1}), &out));
    REFUSED(VALUE, "repeated", ndf_transpose(a, AXES(0, 0), &out));
    REFUSED(VALUE, "cannot reshape", ndf_reshape(a, SHAPE(4), &out));
    REFUSED(VALUE, "broadcast", ndf_broadcast(a, SHAPE(2, 2), &out));
}

static void instructions(void) {
    ndf_array *a = VECTOR(NDF_UINT8, 1, 2), *b = VECTOR(NDF_FLOAT32, 1, 2, 3);
    REFUSED(VALUE, "(2,) (3,)", ndf_map(NDF_OP_ADD, NDF_AUTO, OPERANDS(ndf_of(a), ndf_of(b)), &out));
    REFUSED(TYPE, "takes 2 operands", ndf_map(NDF_OP_ADD, NDF_AUTO, OPERANDS(ndf_of(a)), &out));
    REFUSED(TYPE, "4 operands", ndf_map_into(NDF_OP_ADD, 0, OPERANDS(ndf_of(a), ndf_of(a), ndf_of(a), ndf_of(a)), a));
    REFUSED(TYPE, "an array", ndf_map(NDF_OP_NEGATIVE, NDF_AUTO, OPERANDS(ndf_int(1)), &out));
    REFUSED(TYPE, "not supported", ndf_map(NDF_OP_INVERT, NDF_AUTO, OPERANDS(ndf_of(b)), &out));
    REFUSED(TYPE, "same_kind", ndf_map_into(NDF_OP_ADD, NDF_AUTO, OPERANDS(ndf_of(a), ndf_real(1)), a));
    REFUSED(OVERFLOW, "ndf_assign: integer 256 out of bounds", ndf_assign(a, ndf_int(256)));
    REFUSED(VALUE, "read-only", ndf_assign(NEW(ndf_broadcast, a, SHAPE(2)), ndf_int(0)));
    REFUSED(INDEX, "axis 1", ndf_reduce(NDF_OP_ADD, NDF_AUTO, a, AXES(1), 0, &out));
    REFUSED(TYPE, "cannot reduce", ndf_reduce(NDF_OP_SUBTRACT, NDF_AUTO, a, AXES(0), 0, &out));
    REFUSED(TYPE, "maximum or minimum", ndf_arg_reduce(NDF_OP_ADD, a, 0, 0, &out));
    REFUSED(VALUE, "mismatch", ndf_matmul(a, b, &out));
    REFUSED(INDEX, "index 2", ndf_gather(a, a, &out));
    REFUSED(INDEX, "index 2", ndf_scatter(a, a, ndf_int(0), NULL, 0));
    REFUSED(TYPE, "needs an array", ndf_apply(NDF_METHOD_SORT, 0, NULL, &out));
    REFUSED(VALUE, "square", ndf_apply(NDF_METHOD_CHOLESKY, 1, &b, &out));
    REFUSED(VALUE, "mean", ndf_random(runtime, NDF_RANDOM_POISSON, 0, 0, NDF_INT64, 0, NULL, OPERANDS(ndf_int(-1)), &out));
    HOLDS(a, 1, 2);
}

/* A result of a terabyte may be recorded, since it might fuse away. Storing it fails, and spoils nothing else. */
static void a_late_failure(void) {
    ndf_array *one = VECTOR(NDF_INT8, 1), *huge = NEW(ndf_cast, NEW(ndf_broadcast, one, SHAPE(1LL << 40)), NDF_AUTO);
    struct rlimit usual;
    int8_t first;
    /* The limit keeps a system that overcommits from granting it. */
    ASSERT(getrlimit(RLIMIT_AS, &usual) == 0);
    if (usual.rlim_cur > 1ULL << 39) ASSERT(setrlimit(RLIMIT_AS, &(struct rlimit){1ULL << 39, usual.rlim_max}) == 0);
    REFUSED(MEMORY, "recorded by ndf_cast", ndf_sync(runtime));
    ASSERT(setrlimit(RLIMIT_AS, &usual) == 0);
    REFUSED(MEMORY, "ndf_read: ", ndf_read(NEW(ndf_slice, huge, LIST(ndf_index, {0, 0, NDF_AT})), &first, 1));
    HOLDS(one, 1);
}

void test_errors(void) {
    handles();
    opening();
    pointers_and_constants();
    sizes_and_views();
    instructions();
    a_late_failure();
    ASSERT(out == NULL);
}
