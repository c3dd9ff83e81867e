/* Runtimes, views and statistics. */

#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>

#include "support.h"

static void versions_and_devices(void) {
    const char *own, *listed, *first;
    int found = 0, minor, patch;
    ASSERT(ndf_api_version() == LIBRARY_VERSION);
    ASSERT(sscanf(ndf_version(), "%*d.%d.%d", &minor, &patch) == 2);
    OK(ndf_get_device(runtime, &own));
    OK(ndf_list_device(0, &first));
    for (int index = 0; OK(ndf_list_device(index, &listed)), listed; index++) found += strcmp(listed, own) == 0;
    ASSERT(found == 1 && strcmp(first, "cpu") == 0);

    /* An array outlives the handle that made it, and meets those of any other handle on the device. */
    ndf_runtime *second;
    OK(ndf_open(NDF_API_VERSION, own, &second));
    ndf_array *a = NEW(ndf_range, second, NDF_INT8, 2), *b = VECTOR(NDF_INT8, 5, 5);
    OK(ndf_close(second));
    HOLDS(NEW(ndf_map, NDF_OP_ADD, NDF_AUTO, OPERANDS(ndf_of(a), ndf_of(b))), 5, 6);
    ASSERT(strcmp(info_of(a).device, own) == 0);

    ndf_array *there = NEW(ndf_transfer, reference, b);
    ASSERT(strcmp(info_of(there).device, "ndarray") == 0);
    HOLDS(NEW(ndf_transfer, runtime, there), 5, 5);
}

static void views(void) {
    ndf_array *a = counting(SHAPE(2, 3)), *turned = NEW(ndf_transpose, a, 0, NULL);
    HOLDS(turned, 0, 3, 1, 4, 2, 5);
    HOLDS(NEW(ndf_transpose, a, AXES(-1, 0)), 0, 3, 1, 4, 2, 5);
    HOLDS(NEW(ndf_reshape, turned, SHAPE(-1)), 0, 3, 1, 4, 2, 5);
    HOLDS(NEW(ndf_slice, a, 0, NULL), 0, 1, 2, 3, 4, 5);
    HOLDS(NEW(ndf_slice, a, LIST(ndf_index, {0, NDF_END, 1}, {1, NDF_END, 1})), 1, 2, 4, 5);
    HOLDS(NEW(ndf_slice, a, LIST(ndf_index, {INT64_MAX, INT64_MIN, INT64_MIN})), 3, 4, 5);

    ndf_array *row = NEW(ndf_slice, a, LIST(ndf_index, {-1, 0, NDF_AT}, {-1, -NDF_END, -2}));
    ndf_info info = info_of(row);
    ASSERT(info.dtype == NDF_FLOAT64 && info.item_size == 8 && info.flags == NDF_WRITABLE && info.size == 2);
    ASSERT(info.ndim == 1 && info.shape[0] == 2 && info.strides[0] == -2 && info.offset == 5);
    ndf_array *repeated = NEW(ndf_broadcast, row, SHAPE(2, 2));
    HOLDS(repeated, 5, 3, 5, 3);
    ASSERT(info_of(repeated).flags == 0);

    /* An offset counts from the start of the base, whichever view names it. */
    HOLDS(NEW(ndf_view, row, NDF_FLOAT64, 1, SHAPE(2, 2), NULL), 1, 2, 3, 4);
    HOLDS(NEW(ndf_view, a, NDF_FLOAT64, 2, SHAPE(2, 2), (int64_t[]){0, -2}), 2, 0, 2, 0);
    HOLDS(NEW(ndf_view, a, NDF_FLOAT64, 4, SHAPE(1), (int64_t[]){INT64_MIN}), 4);
    HOLDS(NEW(ndf_view, a, NDF_UINT8, 14, SHAPE(2), NULL), 0xf0, 0x3f);
    OK(ndf_assign(NEW(ndf_view, a, NDF_FLOAT64, 0, SHAPE(2), (int64_t[]){4}), ndf_int(9)));
    HOLDS(a, 9, 1, 2, 3, 9, 5);

    ndf_array *none = NEW(ndf_empty, runtime, NDF_COMPLEX64, SHAPE(3, 0));
    OK(ndf_read(none, NULL, 0));
    OK(ndf_write(none, NULL, 0));
    ASSERT(info_of(none).size == 0 && info_of(NEW(ndf_empty, runtime, NDF_BOOL, 0, NULL)).size == 1);
}

static void freed_temporaries_fuse(void) {
    ndf_array *x = counting(SHAPE(LARGE)), *square, *shifted;
    OK(ndf_flush(runtime));
    ndf_stats before = stats_now();
    OK(ndf_map(NDF_OP_SQUARE, NDF_AUTO, OPERANDS(ndf_of(x)), &square));
    OK(ndf_map(NDF_OP_ADD, NDF_AUTO, OPERANDS(ndf_of(square), ndf_real(1)), &shifted));
    OK(ndf_free(square));
    ASSERT(stats_now().kernels == before.kernels);
    OK(ndf_flush(runtime));
    ndf_stats after = stats_now();
    ASSERT(after.kernels == before.kernels + 1 && after.allocations == before.allocations + 1);
    ASSERT(after.eager_kernels == before.eager_kernels && after.fallbacks == before.fallbacks);
    ASSERT(after.used_bytes >= before.used_bytes + 8 * LARGE && after.peak_bytes >= after.used_bytes);
    ASSERT(total(keep(shifted)) == (LARGE - 1.0) * LARGE * (2 * LARGE - 1) / 6 + LARGE);
}

static void a_struct_from_a_later_header_is_filled_in_part(void) {
    struct {
        ndf_stats stats;
        uint64_t added;
    } later = {{.struct_size = sizeof later}, 7};
    OK(ndf_get_stats(runtime, &later.stats));
    ASSERT(later.stats.struct_size == sizeof(ndf_stats) && later.stats.allocations > 0 && later.added == 7);
}

static void the_callers_floating_point_mode_is_set_aside(void) {
#ifdef __x86_64__
    ndf_array *a = VECTOR(NDF_FLOAT64, 1, 1), *b = VECTOR(NDF_FLOAT64, 3, 0);
    fenv_t usual;
    fegetenv(&usual);
    feclearexcept(FE_ALL_EXCEPT);
    fesetround(FE_UPWARD);
    feenableexcept(FE_DIVBYZERO);
    ndf_array *ratio = NEW(ndf_map, NDF_OP_DIVIDE, NDF_AUTO, OPERANDS(ndf_of(a), ndf_of(b)));
    OK(ndf_sync(runtime));
    volatile double one = 1, third = one / 3;
    fesetenv(&usual);
    ASSERT(third > 0x1.5555555555555p-2);
    HOLDS(ratio, 0x1.5555555555555p-2, INFINITY);
#endif
}

void test_functions(void) {
    versions_and_devices();
    views();
    freed_temporaries_fuse();
    a_struct_from_a_later_header_is_filled_in_part();
    the_callers_floating_point_mode_is_set_aside();
}
