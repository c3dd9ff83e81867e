// A CUDA driver whose memory is the host's, and whose kernels run in the interpreter in tests/ptx. It aborts on a call
// that breaks the driver API's rules. Of its devices only the last gives a context.
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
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
// NVRTC knows no GPU of capability 8.1, so it makes PTX. For 8.0 it makes machine code, which is loaded but not run.
#ifndef MINOR
#define MINOR 1
#endif
#ifndef DEVICES
#define DEVICES 2
#endif
#ifndef MEBIBYTES
#define MEBIBYTES 8
#endif
// Whether each module and launch is written to the standard error.
#ifndef LOGS
#define LOGS false
#endif
// Whether a kernel may read only what has been written through this driver.
#ifndef CHECKS_READS
#define CHECKS_READS false
#endif
// The stage at which graphs fail: 1 to instantiate, 2 to update a node, 3 to launch, and 0 for none.
#ifndef GRAPHS_FAIL
#define GRAPHS_FAIL 0
#endif

void* ptx_load(const char* text);
void ptx_unload(void* module);
void ptx_map(void* start, size_t bytes, bool is_checked);
void ptx_unmap(void* start);
void ptx_written(void* start, size_t bytes);
size_t ptx_parameter_bytes(void* module, size_t number);
int ptx_launch(void* module, const unsigned* grid, const unsigned* block, unsigned shared, void* parameters);

enum { OUT_OF_MEMORY = 2, DEVICE_UNAVAILABLE = 46, INVALID_PTX = 218, NOT_FOUND = 500, LAUNCH_FAILED = 719 };
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, FIRST_DEVICE = 100, USABLE_DEVICE = FIRST_DEVICE + DEVICES - 1 };

static int started, retained;
static size_t used;
static __thread int depth;
// Whether this thread has waited for all launches since it entered the context, as it must before it frees anything.
static __thread bool has_waited;

// What the driver has been asked. A launch is one of a kernel or of a whole graph.
struct { uint64_t launches, graph_launches, library_calls, modules, allocations, waits, reads, read_bytes, written_bytes; } fake_calls;
// While this is set, launches fail.
int fake_refuses_launches;

int fake_context_is_current(void) { return depth > 0; }
void fake_count_library_call(void) { fake_calls.library_calls++; }

int cuDriverGetVersion(int* version) { *version = VERSION; return 0; }
int cuInit(unsigned flags) {
    assert(flags == 0);
    // Each allocation keeps a file open.
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    started = 1;
    return INIT_STATUS;
}
// NVRTC asks any driver that it finds for this, to reach the driver's cache.
int cuGetExportTable(const void** table, const void* name) { return NOT_FOUND; }
int cuDeviceGetCount(int* count) { assert(started); *count = DEVICES; return 0; }
int cuDeviceGet(int* device, int ordinal) { assert(started && ordinal < DEVICES); *device = FIRST_DEVICE + ordinal; return 0; }
int cuDeviceGetName(char* name, int room, int device) { snprintf(name, room, "Fake GPU %d", device); return 0; }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
    assert(device >= FIRST_DEVICE && (attribute == CAPABILITY_MAJOR || attribute == CAPABILITY_MINOR));
    *value = attribute == CAPABILITY_MAJOR ? MAJOR : MINOR;
    return 0;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
    if (device != USABLE_DEVICE) return DEVICE_UNAVAILABLE;
    retained++;
    *context = &retained;
    return 0;
}
int cuDevicePrimaryCtxRelease_v2(int device) { assert(device == USABLE_DEVICE && retained-- > 0); return 0; }
int cuCtxPushCurrent_v2(void* context) { assert(context == &retained && retained && depth++ == 0); has_waited = false; return 0; }
int cuCtxPopCurrent_v2(void** context) { assert(depth-- == 1); *context = &retained; return 0; }
int cuStreamSynchronize(void* stream) { assert(depth && !stream); has_waited = true, fake_calls.waits++; return 0; }

// Each allocation is a file, so that another process can map it.
enum { INVALID_VALUE = 1, INVALID_CONTEXT = 201, MOST_BLOCKS = 4096 };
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
    ptx_map(block->start, bytes, CHECKS_READS);
    return block->start;
}

static size_t unmap(char* address, int is_borrowed) {
    struct block* block = block_at(address);
    assert(depth && has_waited && block && block->start == address && block->is_borrowed == is_borrowed);
    ptx_unmap(address);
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
    late_address = NULL, has_waited = true, fake_calls.waits++;
    return 0;
}

int cuMemAlloc_v2(void** address, size_t bytes) {
    assert(depth && bytes);
    if (used + bytes > (size_t)MEBIBYTES << 20) return OUT_OF_MEMORY;
    used += bytes, fake_calls.allocations++;
    *address = fake_allocate(bytes);
    return 0;
}
int cuMemFree_v2(void* address) { used -= unmap(address, 0); return 0; }

int cuPointerGetAttribute(int* value, int attribute, char* address) {
    enum { MEMORY_TYPE = 2, IS_MANAGED = 8, DEVICE_ORDINAL = 9, DEVICE_MEMORY = 2 };
    assert(started && (attribute == MEMORY_TYPE || attribute == IS_MANAGED || attribute == DEVICE_ORDINAL));
    *value = attribute == MEMORY_TYPE ? DEVICE_MEMORY : attribute == DEVICE_ORDINAL ? DEVICES - 1 : 0;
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

int fake_holds(const void* address, size_t bytes) {
    struct block* block = block_at((char*)address);
    return depth && block && block == block_at((char*)address + bytes - 1);
}
int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) {
    assert(fake_holds(to, bytes));
    fake_calls.written_bytes += bytes;
    ptx_written(to, bytes);
    memcpy(to, from, bytes);
    return 0;
}
int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) {
    assert(fake_holds(from, bytes));
    fake_calls.reads++, fake_calls.read_bytes += bytes;
    memcpy(to, from, bytes);
    return 0;
}

static char any_cubin;

int cuModuleLoadData(void** module, const char* image) {
    assert(depth);
    fake_calls.modules++;
    bool is_cubin = memcmp(image, "\177ELF", 4) == 0;
    if (LOGS) fprintf(stderr, "load %s\n%s", is_cubin ? "cubin" : "ptx", is_cubin ? "" : image);
    *module = is_cubin ? &any_cubin : ptx_load(image);
    return *module ? 0 : INVALID_PTX;
}
int cuModuleUnload(void* module) {
    assert(depth && has_waited);
    if (module != &any_cubin) ptx_unload(module);
    return 0;
}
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

static int run(void* function, const unsigned* grid, const unsigned* block, unsigned shared, void** parameters) {
    return fake_refuses_launches || (function != &any_cubin && ptx_launch(function, grid, block, shared, parameters)) ? LAUNCH_FAILED : 0;
}

#ifndef WITHOUT_LAUNCH
int cuLaunchKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned layers,
                   unsigned shared, void* stream, void** parameters, void* extra) {
    assert(depth && function && !stream && !extra);
    if (shared > shared_allowed || y > 65535 || z > 65535 || layers > 64) return INVALID_VALUE;
    if (LOGS) fprintf(stderr, "launch %ux%ux%u of %ux%ux%u with %u\n", x, y, z, width, height, layers, shared);
    fake_calls.launches++;
    return run(function, (unsigned[]){x, y, z}, (unsigned[]){width, height, layers}, shared, parameters);
}
#endif

#include "graphs.h"
