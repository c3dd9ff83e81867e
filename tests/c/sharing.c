/* Arrays on device memory that someone else owns. Here that is a loan of another array. */

#include "support.h"

static int releases;

static void end_loan(void *loan) {
    releases++;
    OK(ndf_loan_end(loan));
}

static void pitched_rows(void) {
    ndf_array *whole = counting(SHAPE(3, 5)), *rows;
    ndf_memory memory = {.struct_size = sizeof memory};
    ndf_loan *loan;
    OK(ndf_borrow(whole, NDF_WRITABLE, &memory, &loan));
    OK(ndf_wrap_device(runtime, NDF_FLOAT64, SHAPE(3, 2), (int64_t[]){40, 8}, memory.pointer, memory.offset + 8,
                       NDF_WRITABLE, end_loan, loan, &rows));
    HOLDS(rows, 1, 2, 6, 7, 11, 12);
    OK(ndf_write(rows, (double[]){-1, -2, -3, -4, -5, -6}, 48));
    HOLDS(whole, 0, -1, -2, 3, 4, 5, -3, -4, 8, 9, 10, -5, -6, 13, 14);
    OK(ndf_write(whole, (double[15]){[6] = 9}, 120));
    HOLDS(rows, 0, 0, 9, 0, 0, 0);
    ASSERT(releases == 0);
    OK(ndf_free(rows));
    ASSERT(releases == 1);
}

static void refusals(void) {
    ndf_memory memory = {.struct_size = sizeof memory};
    ndf_loan *loan;
    ndf_array *array;
    OK(ndf_borrow(counting(SHAPE(4)), 0, &memory, &loan));
#define WRAP(length, stride, pointer, offset, flags) \
    ndf_wrap_device(runtime, NDF_FLOAT64, SHAPE(length), (int64_t[]){stride}, pointer, offset, flags, end_loan, loan, &array)
    REFUSED(VALUE, "not multiples of the 8 bytes", WRAP(2, 12, memory.pointer, 0, 0));
    REFUSED(VALUE, "not aligned", WRAP(2, 8, memory.pointer, 4, 0));
    REFUSED(VALUE, "negative", WRAP(-2, 8, memory.pointer, 0, 0));
    REFUSED(VALUE, "null", WRAP(2, 8, NULL, 0, 0));
    REFUSED(VALUE, "no memory", WRAP(2, 8, memory.pointer, SIZE_MAX, 0));
    REFUSED(VALUE, "flags", WRAP(2, 8, memory.pointer, 0, NDF_EXCLUSIVE));
    if (memory.space == NDF_SPACE_OPENCL) REFUSED(VALUE, "reaches from 0 to 800", WRAP(100, 8, memory.pointer, 0, 0));

    int before = releases;
    OK(WRAP(2, -16, memory.pointer, 24, 0));
    HOLDS(array, 3, 1);
    REFUSED(VALUE, "read-only", ndf_write(array, (double[2]){0}, 16));
    OK(ndf_free(array));
    ASSERT(releases == before + 1);

    void *queue = NULL;
    ASSERT((ndf_opencl_queue(runtime, &queue) == NDF_OK && queue) == (memory.space == NDF_SPACE_OPENCL));
    REFUSED(VALUE, "not an OpenCL device", ndf_opencl_queue(reference, &queue));
}

void test_sharing(void) {
    releases = 0;
    pitched_rows();
    refusals();
}
