// A CUDA driver whose memory is the host's. It runs no kernel, but logs each one, and aborts on a call that breaks the
// driver API's rules. Device 0 refuses a context; device 1 works.
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef VERSION
#define VERSION 12040
#endif
#ifndef INIT_STATUS
#define INIT_STATUS 0
#endif
#ifndef MAJOR
#define MAJOR 8
#endif

enum { OUT_OF_MEMORY = 2, DEVICE_UNAVAILABLE = 46, NOT_FOUND = 500 };
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, CAPACITY = 8 << 20 };

static int started, retained, pending;
static size_t used;
static __thread int depth;

int fake_context_is_current(void) { return depth > 0; }

int cuDriverGetVersion(int* version) { *version = VERSION; return 0; }
int cuInit(unsigned flags) { assert(flags == 0); started = 1; return INIT_STATUS; }
// NVRTC asks any driver that it finds for this, to reach the driver's cache.
int cuGetExportTable(const void** table, const void* name) { return NOT_FOUND; }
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

// Each allocation is a file, so that another process can map it.
enum { INVALID_VALUE = 1, INVALID_CONTEXT = 201, MOST_BLOCKS = 256 };
static struct block { char* start; size_t bytes; int file, is_borrowed; } blocks[MOST_BLOCKS];
typedef union { char bytes[64]; struct { int process, file; }; } handle;

static struct block* block_at(char* address) {
    for (struct block* block = blocks; block < blocks + MOST_BLOCKS; block++)
        if (block->start && address >= block->start && address < block->start + block->bytes) return block;
    return NULL;
}

static void* map(int file, int is_borrowed) {
    struct block* block = blocks;
    while (block->start) assert(++block < blocks + MOST_BLOCKS);
    size_t bytes = lseek(file, 0, SEEK_END);
    *block = (struct block){mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), bytes, file, is_borrowed};
    return block->start;
}

static size_t unmap(char* address, int is_borrowed) {
    struct block* block = block_at(address);
    assert(depth && !pending && block && block->start == address && block->is_borrowed == is_borrowed);
    munmap(address, block->bytes);
    close(block->file);
    block->start = NULL;
    return block->bytes;
}

// Memory that another library allocates.
void* fake_allocate(size_t bytes) {
    int file = memfd_create("fake-cuda", MFD_CLOEXEC);
    assert(ftruncate(file, bytes) == 0);
    return map(file, 0);
}

// A write that another library has queued in a stream which does not synchronise with the default one.
static double *late_address, late_value;
void fake_write_later(double* address, double value) { late_address = address, late_value = value; }

int cuCtxSynchronize(void) {
    assert(depth);
    if (late_address) *late_address = late_value;
    late_address = NULL, pending = 0;
    return 0;
}

int cuMemAlloc_v2(void** address, size_t bytes) {
    assert(depth && bytes);
    if (used + bytes > CAPACITY) return OUT_OF_MEMORY;
    used += bytes;
    *address = fake_allocate(bytes);
    return 0;
}
int cuMemFree_v2(void* address) { used -= unmap(address, 0); return 0; }

int cuPointerGetAttribute(int* value, int attribute, char* address) {
    enum { MEMORY_TYPE = 2, IS_MANAGED = 8, DEVICE_ORDINAL = 9, DEVICE_MEMORY = 2 };
    assert(started && (attribute == MEMORY_TYPE || attribute == IS_MANAGED || attribute == DEVICE_ORDINAL));
    *value = attribute == MEMORY_TYPE ? DEVICE_MEMORY : attribute == DEVICE_ORDINAL;
    return block_at(address) ? 0 : INVALID_VALUE;
}
int cuMemGetAddressRange_v2(char** start, size_t* bytes, char* address) {
    struct block* block = block_at(address);
    assert(depth && block);
    *start = block->start, *bytes = block->bytes;
    return 0;
}

int cuIpcGetMemHandle(handle* made, char* address) {
    struct block* block = block_at(address);
    assert(depth && block && block->start == address && !block->is_borrowed);
    *made = (handle){.process = getpid(), .file = block->file};
    return 0;
}
int cuIpcOpenMemHandle_v2(void** address, handle given, unsigned flags) {
    assert(depth && flags == 1);
    if (given.process == getpid()) return INVALID_CONTEXT;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", given.process, given.file);
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0) return INVALID_VALUE;
    *address = map(file, 1);
    return 0;
}
int cuIpcCloseMemHandle(void* address) { unmap(address, 1); return 0; }

static int holds(const void* address, size_t bytes) {
    struct block* block = block_at((char*)address);
    return depth && block && block == block_at((char*)address + bytes - 1);
}
int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) {
    assert(holds(to, bytes));
    memcpy(to, from, bytes);
    return 0;
}
int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) {
    assert(holds(from, bytes));
    memcpy(to, from, bytes);
    return 0;
}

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

static unsigned shared_allowed = 48 << 10;
int cuFuncSetAttribute(void* function, int attribute, int value) {
    enum { MAX_DYNAMIC_SHARED_SIZE_BYTES = 8 };
    assert(depth && function && attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0);
    if (value > 163 << 10) return INVALID_VALUE;
    shared_allowed = value;
    return 0;
}

#ifndef WITHOUT_LAUNCH
int cuLaunchKernel(void* function, unsigned groups, unsigned groups_y, unsigned groups_z, unsigned threads,
                   unsigned threads_y, unsigned threads_z, unsigned shared, void* stream, float*** parameters,
                   void* extra) {
    assert(depth && function && groups && groups_y * groups_z * threads_y * threads_z == 1 && !stream && !extra);
    assert((uintptr_t)*parameters[0] % 16 == 0);
    fprintf(stderr, "launch %u threads on %g\n", threads, **parameters[0]);
    pending = 1;
    return 0;
}
#endif
