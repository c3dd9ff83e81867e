/* Reading, writing and wrapping the caller's memory. */

#include "support.h"

static double data[LARGE];

/* It calls the library, which would hang under a lock. */
static void count_release(void *count) {
    ++*(int *)count;
    ndf_runtime *again;
    ndf_array *made;
    OK(ndf_open(NDF_API_VERSION, NULL, &again));
    OK(ndf_range(again, NDF_INT8, 3, &made));
    OK(ndf_free(made));
    OK(ndf_close(again));
}

static void fill_data(double value) {
    for (int at = 0; at < LARGE; at++) data[at] = value;
}

static ndf_array *wrap_data(ndf_flags flags, int *releases) {
    ndf_array *wrapped;
    OK(ndf_wrap(runtime, NDF_FLOAT64, SHAPE(LARGE), data, sizeof data, flags, count_release, releases, &wrapped));
    return wrapped;
}

static void copies_are_done_when_they_return(void) {
    ndf_array *a = NEW(ndf_empty, runtime, NDF_FLOAT64, SHAPE(LARGE));
    fill_data(2);
    OK(ndf_write(a, data, sizeof data));
    fill_data(5);
    ndf_array *squares = NEW(ndf_map, NDF_OP_SQUARE, NDF_AUTO, OPERANDS(ndf_of(a)));
    OK(ndf_write(a, data, sizeof data));
    OK(ndf_read(squares, data, sizeof data));
    ASSERT(data[0] == 4 && data[LARGE - 1] == 4 && total(a) == 5 * LARGE);

    ndf_array *small = counting(SHAPE(2, 2));
    OK(ndf_write(NEW(ndf_transpose, small, 0, NULL), (double[]){1, 2, 3, 4}, 32));
    HOLDS(small, 1, 3, 2, 4);
}

static void shared_memory_is_always_current(void) {
    int releases = 0;
    ndf_array *a = wrap_data(NDF_WRITABLE, &releases), *view;
    fill_data(3);
    ndf_array *squares = NEW(ndf_map, NDF_OP_SQUARE, NDF_AUTO, OPERANDS(ndf_of(a)));
    fill_data(4);
    OK(ndf_map_into(NDF_OP_SQUARE, NDF_AUTO, OPERANDS(ndf_of(a)), a));
    ASSERT(data[LARGE - 1] == 16 && total(squares) == 9 * LARGE);
    OK(ndf_slice(a, 0, NULL, &view));
    OK(ndf_free(a));
    ASSERT(releases == 0);
    OK(ndf_free(view));
    ASSERT(releases == 1);
}

static void exclusive_memory_is_held_while_queued_work_needs_it(void) {
    int releases = 0;
    fill_data(3);
    ndf_array *a = wrap_data(NDF_EXCLUSIVE, &releases);
    ndf_array *squares = NEW(ndf_map, NDF_OP_SQUARE, NDF_AUTO, OPERANDS(ndf_of(a)));
    REFUSED(VALUE, "read-only", ndf_assign(a, ndf_int(0)));
    OK(ndf_free(a));
    ASSERT(releases == 0);
    OK(ndf_sync(runtime));
    ASSERT(releases == 1);
    fill_data(0);
    ASSERT(total(squares) == 9 * LARGE);

    a = wrap_data(NDF_EXCLUSIVE, &releases);
    NEW(ndf_map, NDF_OP_SQUARE, NDF_AUTO, OPERANDS(ndf_of(a)));
    OK(ndf_free(a));
    OK(ndf_close(runtime));
    ASSERT(releases == 2);
    OK(ndf_open(NDF_API_VERSION, NULL, &runtime));
}

static void a_refused_wrap_keeps_nothing(void) {
    int releases = 0;
    ndf_array *a;
    REFUSED(VALUE, "`bytes`", ndf_wrap(runtime, NDF_INT8, SHAPE(3), data, 2, 0, count_release, &releases, &a));
    REFUSED(VALUE, "`result`", ndf_wrap(runtime, NDF_INT8, SHAPE(2), data, 2, 0, count_release, &releases, NULL));
    REFUSED(VALUE, "overflows",
            ndf_wrap(runtime, NDF_INT8, SHAPE(0, 1LL << 62, 4), NULL, 0, 0, count_release, &releases, &a));
    ASSERT(releases == 0);
    OK(ndf_wrap(runtime, NDF_INT8, SHAPE(0), NULL, 0, 0, count_release, &releases, &a));
    OK(ndf_free(a));
    ASSERT(releases == 1);

    a = NEW(ndf_wrap, runtime, NDF_INT8, SHAPE(16), (char *)data + 1, 16, 0, NULL, NULL);
    REFUSED(VALUE, "aligned", ndf_view(a, NDF_FLOAT64, 0, SHAPE(2), NULL, &a));
}

void test_memory(void) {
    copies_are_done_when_they_return();
    shared_memory_is_always_current();
    exclusive_memory_is_held_while_queued_work_needs_it();
    a_refused_wrap_keeps_nothing();
}
