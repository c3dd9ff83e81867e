/* What one instruction costs from C, with the freeing of its result. Each figure is the least of many rounds. */

#define _POSIX_C_SOURCE 199309L
#include <ndfuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 2000, CALLS = 1000 };

static void check(ndf_status status) {
    if (status != NDF_OK) exit((fprintf(stderr, "%s\n", ndf_last_error()), EXIT_FAILURE));
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

static void binary(ndf_array *a, ndf_operand b) {
    ndf_array *result;
    check(ndf_map(NDF_OP_ADD, NDF_AUTO, 2, (ndf_operand[]){ndf_of(a), b}, &result));
    check(ndf_free(result));
}

static void arrays(ndf_array *a, ndf_array *b) { binary(a, ndf_of(b)); }

static void number(ndf_array *a, ndf_array *b) { binary(((void)b, a), ndf_real(2)); }

static void in_place(ndf_array *a, ndf_array *b) {
    check(ndf_map_into(NDF_OP_ADD, NDF_AUTO, 2, (ndf_operand[]){ndf_of(a), ndf_of(b)}, a));
}

static void sum(ndf_array *a, ndf_array *b) {
    check(ndf_reduce(NDF_OP_ADD, NDF_AUTO, a, NDF_ALL_AXES, NULL, 0, &b));
    check(ndf_free(b));
}

static void slice(ndf_array *a, ndf_array *b) {
    check(ndf_slice(a, 1, &(ndf_index){1, -1, 1}, &b));
    check(ndf_free(b));
}

typedef struct {
    double calls, with_flush;
} Cost;

/* Nobody reads the results, so no queued kernel runs, and the flush only takes the instructions off the queue. */
static Cost measure(ndf_runtime *runtime, int64_t side, int border, void (*step)(ndf_array *, ndf_array *)) {
    Cost least = {1e300, 1e300};
    for (int round = 0; round < ROUNDS; round++) {
        ndf_array *pair[2], *whole;
        for (int k = 0; k < 2; k++) {
            check(ndf_full(runtime, NDF_FLOAT64, 2, (int64_t[]){side + border, side + border}, ndf_real(1), &whole));
            check(ndf_slice(whole, 2, (ndf_index[]){{0, side, 1}, {0, side, 1}}, &pair[k]));
            check(ndf_free(whole));
        }
        double start = now();
        for (int call = 0; call < CALLS; call++) step(pair[0], pair[1]);
        double calls = (now() - start) / CALLS;
        for (int k = 0; k < 2; k++) check(ndf_free(pair[k]));
        check(ndf_flush(runtime));
        double with_flush = (now() - start) / CALLS;
        if (calls < least.calls) least.calls = calls;
        if (with_flush < least.with_flush) least.with_flush = with_flush;
    }
    return least;
}

int main(void) {
    static const struct {
        const char *name;
        int border;
        void (*step)(ndf_array *, ndf_array *);
    } cases[] = {{"a + b", 0, arrays},    {"a + 2", 0, number}, {"a + b, strided", 1, arrays},
                 {"a += b", 0, in_place}, {"sum", 0, sum},      {"slice", 0, slice}};
    ndf_runtime *runtime;
    check(ndf_open(NDF_API_VERSION, NULL, &runtime));
    printf("%-16s %14s %20s %12s\n", "ns a call", "4 x 4, at once", "1000 x 1000, queued", "and flushed");
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        Cost small = measure(runtime, 4, cases[k].border, cases[k].step);
        Cost large = measure(runtime, 1000, cases[k].border, cases[k].step);
        printf("%-16s %14.0f %20.0f %12.0f\n", cases[k].name, small.calls, large.calls, large.with_flush);
    }
    check(ndf_close(runtime));
    return 0;
}
