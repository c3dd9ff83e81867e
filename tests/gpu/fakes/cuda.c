// A CUDA driver whose memory is the host's. It runs no kernel, but logs each one, and aborts on a call that breaks the
// driver API's rules. Device 0 refuses a context; device 1 works.
#include <assert.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef VERSION
#define VERSION 12040
#endif
#ifndef INIT_STATUS
#define INIT_STATUS 0
#endif
#ifndef MAJOR
#define MAJOR 8
#endif

enum { OUT_OF_MEMORY = 2, DEVICE_UNAVAILABLE = 46, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, CAPACITY = 8 << 20 };

static int started, retained, pending;
static size_t used;
static __thread int depth;

int fake_context_is_current(void) { return depth > 0; }

int cuDriverGetVersion(int* version) { *version = VERSION; return 0; }
int cuInit(unsigned flags) { assert(flags == 0); started = 1; return INIT_STATUS; }
int cuDeviceGetCount(int* count) { assert(started); *count = 2; return 0; }
int cuDeviceGet(int* device, int ordinal) { assert(started && ordinal < 2); *device = 100 + ordinal; return 0; }
int cuDeviceGetName(char* name, int room, int device) { snprintf(name, room, "Fake GPU %d", device); return 0; }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
    assert(device >= 100 && (attribute == CAPABILITY_MAJOR || attribute == CAPABILITY_MINOR));
    *value = attribute == CAPABILITY_MAJOR ? MAJOR : 0;
    return 0;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
    if (device != 101) return DEVICE_UNAVAILABLE;
    retained++;
    *context = &retained;
    return 0;
}
int cuDevicePrimaryCtxRelease_v2(int device) { assert(device == 101 && retained-- > 0); return 0; }
int cuCtxPushCurrent_v2(void* context) { assert(context == &retained && retained && depth++ == 0); return 0; }
int cuCtxPopCurrent_v2(void** context) { assert(depth-- == 1); *context = &retained; return 0; }
int cuStreamSynchronize(void* stream) { assert(depth && !stream); pending = 0; return 0; }

int cuMemAlloc_v2(void** address, size_t bytes) {
    assert(depth && bytes);
    if (used + bytes > CAPACITY) return OUT_OF_MEMORY;
    used += malloc_usable_size(*address = calloc(1, bytes));
    return 0;
}
int cuMemFree_v2(void* address) {
    assert(depth && !pending);
    used -= malloc_usable_size(address);
    free(address);
    return 0;
}
int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) { assert(depth); memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) { assert(depth); memcpy(to, from, bytes); return 0; }

int cuModuleLoadData(const void** module, const char* image) {
    assert(depth);
    int is_cubin = memcmp(image, "\177ELF", 4) == 0;
    fprintf(stderr, "load %s\n", is_cubin ? "cubin" : "ptx");
    if (!is_cubin) fputs(image, stderr);
    *module = image;
    return 0;
}
int cuModuleUnload(void* module) { assert(depth && !pending); return 0; }
int cuModuleGetFunction(void** function, void* module, const char* name) {
    assert(depth && strcmp(name, "run") == 0);
    *function = module;
    return 0;
}

#ifndef WITHOUT_LAUNCH
int cuLaunchKernel(void* function, unsigned groups, unsigned groups_y, unsigned groups_z, unsigned threads,
                   unsigned threads_y, unsigned threads_z, unsigned shared, void* stream, float*** parameters,
                   void* extra) {
    assert(depth && function && groups && groups_y * groups_z * threads_y * threads_z == 1 && !stream && !extra);
    fprintf(stderr, "launch %u threads on %g\n", threads, **parameters[0]);
    pending = 1;
    return 0;
}
#endif
