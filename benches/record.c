/* What one instruction costs from C. Each figure is the least of many rounds. */

#define _POSIX_C_SOURCE 199309L
#include <ndfuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 100 };

static void check(ndf_status status) {
    if (status != NDF_OK) exit((fprintf(stderr, "%s\n", ndf_last_error()), EXIT_FAILURE));
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

static ndf_array *binary(ndf_array *a, ndf_operand b) {
    check(ndf_map(NDF_OP_ADD, NDF_AUTO, 2, (ndf_operand[]){ndf_of(a), b}, &a));
    return a;
}

static ndf_array *arrays(ndf_array *a, ndf_array *b) { return binary(a, ndf_of(b)); }

static ndf_array *number(ndf_array *a, ndf_array *b) { return binary(((void)b, a), ndf_real(2)); }

static ndf_array *in_place(ndf_array *a, ndf_array *b) {
    check(ndf_map_into(NDF_OP_ADD, NDF_AUTO, 2, (ndf_operand[]){ndf_of(a), ndf_of(b)}, a));
    return NULL;
}

static ndf_array *sum(ndf_array *a, ndf_array *b) {
    check(ndf_reduce(NDF_OP_ADD, NDF_AUTO, a, NDF_ALL_AXES, NULL, 0, &b));
    return b;
}

typedef struct {
    double recorded, freed;
} Cost;

static void lower(double *least, double start) {
    double each = (now() - start) / CALLS;
    if (each < *least) *least = each;
}

/* Large operations only join the queue while they are timed. They run in the flush, so they get few rounds. */
static Cost measure(ndf_runtime *runtime, int64_t side, int border, ndf_array *(*step)(ndf_array *, ndf_array *)) {
    Cost least = {1e300, 1e300};
    for (int round = 0; round < (side < 10 ? 20000 : 100); round++) {
        ndf_array *pair[2], *whole, *results[CALLS];
        for (int k = 0; k < 2; k++) {
            check(ndf_full(runtime, NDF_FLOAT64, 2, (int64_t[]){side + border, side + border}, ndf_real(1), &whole));
            check(ndf_slice(whole, 2, (ndf_index[]){{0, side, 1}, {0, side, 1}}, &pair[k]));
            check(ndf_free(whole));
        }
        double start = now();
        for (int call = 0; call < CALLS; call++) results[call] = step(pair[0], pair[1]);
        lower(&least.recorded, start);
        for (int call = 0; call < CALLS && results[call]; call++) check(ndf_free(results[call]));
        lower(&least.freed, start);
        for (int k = 0; k < 2; k++) check(ndf_free(pair[k]));
        check(ndf_flush(runtime));
    }
    return least;
}

int main(void) {
    static const struct {
        const char *name;
        int border;
        ndf_array *(*step)(ndf_array *, ndf_array *);
    } cases[] = {{"a + b", 0, arrays}, {"a + 2", 0, number}, {"a + b, strided", 1, arrays},
                 {"a += b", 0, in_place}, {"sum", 0, sum}};
    ndf_runtime *runtime;
    check(ndf_open(NDF_API_VERSION, NULL, &runtime));
    printf("%-16s %22s %10s %22s\n", "ns a call", "400 x 400: recorded", "and freed", "4 x 4: run and freed");
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        Cost large = measure(runtime, 400, cases[k].border, cases[k].step);
        Cost small = measure(runtime, 4, cases[k].border, cases[k].step);
        printf("%-16s %22.0f %10.0f %22.0f\n", cases[k].name, large.recorded, large.freed, small.freed);
    }
    check(ndf_close(runtime));
    return 0;
}
