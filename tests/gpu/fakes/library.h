// What the fakes of NVIDIA's libraries ask of the fake driver.
#include <assert.h>
#include <dlfcn.h>
#include <stddef.h>

static void* of_driver(const char* name) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name); }

static int has_context(void) { return ((int (*)(void))of_driver("fake_context_is_current"))(); }

// Counts a call that does work on the device.
static void count_call(void) { ((void (*)(void))of_driver("fake_count_library_call"))(); }

// Aborts unless the bytes lie in one allocation, and start on such a boundary.
static void reads(const void* start, size_t bytes, size_t alignment) {
    assert((size_t)start % alignment == 0 && ((int (*)(const void*, size_t))of_driver("fake_holds"))(start, bytes));
}

// The same, and kernels may then read them.
static void writes(void* start, size_t bytes, size_t alignment) {
    reads(start, bytes, alignment);
    ((void (*)(void*, size_t))of_driver("ptx_written"))(start, bytes);
}
