/* Threads share a runtime, arrays and handles. */

#include <pthread.h>

#include "support.h"

enum { THREADS = 4, STEPS = 300, HANDLES = 2000 };

static ndf_array *counter, *contested[HANDLES];
static int frees, releases;

static void count_release(void *count) { __atomic_add_fetch((int *)count, 1, __ATOMIC_RELAXED); }

static void *work(void *argument) {
    static const double one = 1;
    int number = *(int *)argument;
    char own_message[32];
    snprintf(own_message, sizeof own_message, "not %d", 100 + number);
    ASSERT(strcmp(ndf_last_error(), "") == 0);
    REFUSED(VALUE, own_message, ndf_cast(counter, 100 + number, &latest));

    for (int step = 0; step < STEPS; step++) {
        ndf_array *wrapped;
        OK(ndf_wrap(runtime, NDF_FLOAT64, 0, NULL, (void *)&one, 8, NDF_EXCLUSIVE, count_release, &releases, &wrapped));
        OK(ndf_map_into(NDF_OP_ADD, NDF_AUTO, OPERANDS(ndf_of(counter), ndf_of(wrapped)), counter));
        OK(ndf_free(wrapped));
        if (step % 50 == number) ASSERT((int64_t)total(counter) % LARGE == 0);
    }
    ASSERT(strstr(ndf_last_error(), own_message));

    /* Every thread uses and frees every handle. A use finds the array whole or gone. */
    for (int at = 0; at < HANDLES; at++) {
        int32_t values[2];
        ndf_status status = ndf_read(contested[at], values, sizeof values);
        ASSERT(status == NDF_ERROR_HANDLE || (status == NDF_OK && values[0] == at && values[1] == at));
        if (ndf_free(contested[at]) == NDF_OK) count_release(&frees);
    }
    return NULL;
}

void test_threads(void) {
    pthread_t threads[THREADS];
    int numbers[THREADS];
    counter = NEW(ndf_full, runtime, NDF_FLOAT64, SHAPE(LARGE), ndf_int(0));
    for (int at = 0; at < HANDLES; at++) OK(ndf_full(runtime, NDF_INT32, SHAPE(2), ndf_int(at), &contested[at]));
    for (int k = 0; k < THREADS; k++) numbers[k] = k, ASSERT(!pthread_create(&threads[k], NULL, work, &numbers[k]));
    for (int k = 0; k < THREADS; k++) ASSERT(!pthread_join(threads[k], NULL));
    ASSERT(total(counter) == (double)THREADS * STEPS * LARGE);
    ASSERT(frees == HANDLES && releases == THREADS * STEPS);
}
