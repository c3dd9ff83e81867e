/* Borrowed memory, read and written through the device's own driver as another library would. */

#define _POSIX_C_SOURCE 200112L
#include <dlfcn.h>

#include "support.h"

/* Calls a driver's function that returns `type`. The drivers' headers need not be installed. */
#define DRIVER(library, type, name, ...) ((type(*)(__VA_ARGS__))symbol(library, name))
#define OPENCL(...) DRIVER("libOpenCL.so.1", __VA_ARGS__)
#define CUDA(...) DRIVER("libcuda.so.1", int, __VA_ARGS__)

typedef void (*function)(void);

static function symbol(const char *library, const char *name) {
    void *opened = dlopen(library, RTLD_NOW), *address = opened ? dlsym(opened, name) : NULL;
    function found;
    ASSERT(address);
    memcpy(&found, &address, sizeof found);
    return found;
}

static void move_by_opencl(void *buffer, size_t offset, double *value, int writes) {
    enum { MEM_CONTEXT = 0x1106, CONTEXT_DEVICES = 0x1081 };
    void *context, *device;
#define QUERY(name, object, what, answer) \
    ASSERT(!OPENCL(int, name, void *, unsigned, size_t, void *, size_t *)(object, what, sizeof answer, &answer, NULL))
    QUERY("clGetMemObjectInfo", buffer, MEM_CONTEXT, context);
    QUERY("clGetContextInfo", context, CONTEXT_DEVICES, device);
    void *queue = OPENCL(void *, "clCreateCommandQueue", void *, void *, uint64_t, int *)(context, device, 0, NULL);
    ASSERT(!OPENCL(int, writes ? "clEnqueueWriteBuffer" : "clEnqueueReadBuffer", void *, void *, unsigned, size_t,
                   size_t, void *, unsigned, void *, void *)(queue, buffer, 1, offset, 8, value, 0, NULL, NULL));
    ASSERT(!OPENCL(int, "clFinish", void *)(queue) && !OPENCL(int, "clReleaseCommandQueue", void *)(queue));
}

static void move_by_cuda(void *address, double *value, int writes) {
    void *context;
    ASSERT(!CUDA("cuPointerGetAttribute", void *, int, void *)(&context, 1, address));
    ASSERT(!CUDA("cuCtxPushCurrent_v2", void *)(context));
    if (writes) ASSERT(!CUDA("cuMemcpyHtoD_v2", void *, void *, size_t)(address, value, 8));
    if (!writes) ASSERT(!CUDA("cuMemcpyDtoH_v2", void *, void *, size_t)(value, address, 8));
    ASSERT(!CUDA("cuCtxSynchronize", void)() && !CUDA("cuCtxPopCurrent_v2", void **)(&context));
}

/* Reads or writes the element at index zero. */
static double move(ndf_memory memory, double value, int writes) {
    ASSERT(memory.space == NDF_SPACE_OPENCL || memory.offset == 0);
    if (memory.space == NDF_SPACE_OPENCL) move_by_opencl(memory.pointer, memory.offset, &value, writes);
    else if (memory.space == NDF_SPACE_CUDA) move_by_cuda(memory.pointer, &value, writes);
    else if (writes) *(double *)memory.pointer = value;
    else value = *(double *)memory.pointer;
    return value;
}

static double peek(ndf_memory memory) { return move(memory, 0, 0); }
static void poke(ndf_memory memory, double value) { move(memory, value, 1); }

static ndf_memory borrow(ndf_array *array, ndf_flags flags, ndf_loan **loan) {
    ndf_memory memory = {.struct_size = sizeof memory};
    OK(ndf_borrow(array, flags, &memory, loan));
    ASSERT(memory.flags == (flags & NDF_WRITABLE));
    const char *device = flags & NDF_ON_HOST ? "cpu" : info_of(array).device;
    int space = strstr(device, "opencl") ? NDF_SPACE_OPENCL : strstr(device, "cuda") ? NDF_SPACE_CUDA : NDF_SPACE_HOST;
    ASSERT(memory.space == space);
    return memory;
}

static ndf_array *from(ndf_array *array, int64_t start, int64_t step) {
    return NEW(ndf_slice, array, LIST(ndf_index, {start, NDF_END, step}));
}

/* Small operations run on the host and large ones on the device, and both must meet the borrower's. */
static void writes_cross_in_both_directions(int64_t size, ndf_flags where) {
    ndf_array *a = counting(SHAPE(size)), *fifth = from(a, 5, NDF_AT), *copy = NEW(ndf_cast, a, NDF_AUTO);
    double sum = size * (size - 1) / 2;
    ndf_loan *loan;
    ndf_memory memory = borrow(from(a, 5, 1), NDF_WRITABLE | where, &loan);
    ASSERT(peek(memory) == 5);
    for (int value = 6; value < 30; value++) {
        poke(memory, value);
        HOLDS(fifth, value);
    }
    poke(memory, 7);
    ASSERT(total(a) == sum + 2 && total(copy) == sum);
    OK(ndf_map_into(NDF_OP_SQUARE, NDF_AUTO, OPERANDS(ndf_of(a)), a));
    ASSERT(peek(memory) == 49);
    OK(ndf_write(fifth, &(double){11}, 8));
    ASSERT(peek(memory) == 11);
    poke(memory, 12);
    OK(ndf_loan_end(loan));
    REFUSED(HANDLE, "freed", ndf_loan_end(loan));
    HOLDS(fifth, 12);
}

static void a_reader_sees_later_writes_and_keeps_the_base(void) {
    ndf_array *a;
    ndf_loan *loan;
    OK(ndf_range(runtime, NDF_FLOAT64, LARGE, &a));
    ndf_memory memory = borrow(a, 0, &loan);
    OK(ndf_assign(a, ndf_int(3)));
    OK(ndf_free(a));
    ASSERT(peek(memory) == 3 && total(counting(SHAPE(LARGE))) > 0 && peek(memory) == 3);
    OK(ndf_loan_end(loan));
}

static void refusals(void) {
    ndf_array *a = counting(SHAPE(4));
    ndf_loan *loan, *second = NULL;
    ndf_memory memory = borrow(a, 0, &loan);
    REFUSED(VALUE, "read-only", ndf_borrow(NEW(ndf_broadcast, a, SHAPE(4)), NDF_WRITABLE, &memory, &second));
    REFUSED(VALUE, "flags", ndf_borrow(a, NDF_EXCLUSIVE, &memory, &second));
    REFUSED(VALUE, "`memory`", ndf_borrow(a, 0, NULL, &second));
    REFUSED(VALUE, "`result`", ndf_borrow(a, 0, &memory, NULL));
    if (memory.space != NDF_SPACE_HOST) {
        REFUSED(VALUE, "cannot be lent on the host", ndf_borrow(a, NDF_ON_HOST, &memory, &second));
        OK(ndf_loan_end(loan));
        borrow(a, NDF_ON_HOST, &loan);
        REFUSED(VALUE, "cannot be lent on the device", ndf_borrow(a, 0, &memory, &second));
    }
    OK(ndf_loan_end(loan));
    ASSERT(second == NULL);
}

void test_loans(void) {
    for (ndf_flags where = 0; where <= NDF_ON_HOST; where += NDF_ON_HOST) {
        writes_cross_in_both_directions(10, where);
        writes_cross_in_both_directions(LARGE, where);
    }
    a_reader_sees_later_writes_and_keeps_the_base();
    refusals();
}
