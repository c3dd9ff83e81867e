// An OpenCL library that only describes three devices: one too old, one without float64, and one that cannot start.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { DEVICE_NAME = 0x102B, DRIVER_VERSION = 0x102D, DEVICE_VERSION = 0x102F, DEVICE_EXTENSIONS = 0x1030 };

static int answer(const char* text, size_t room, void* value, size_t* size) {
    if (value) strncpy(value, text, room);
    if (size) *size = strlen(text) + 1;
    return 0;
}

static int list(uint32_t count, intptr_t* handles, uint32_t* found) {
    for (uint32_t at = 0; handles && at < count; at++) handles[at] = at + 1;
    if (found) *found = count;
    return 0;
}

int clGetPlatformIDs(uint32_t room, intptr_t* platforms, uint32_t* found) { return list(1, platforms, found); }

int clGetDeviceIDs(intptr_t platform, uint64_t type, uint32_t room, intptr_t* devices, uint32_t* found) {
    return list(3, devices, found);
}

int clGetPlatformInfo(intptr_t platform, uint32_t what, size_t room, void* value, size_t* size) {
    return answer("Fake", room, value, size);
}

int clGetDeviceInfo(intptr_t device, uint32_t what, size_t room, void* value, size_t* size) {
    switch (what) {
        case DEVICE_VERSION: return answer(device == 1 ? "OpenCL 1.1 fake" : "OpenCL 3.0 fake", room, value, size);
        case DEVICE_EXTENSIONS: return answer(device == 2 ? "cl_khr_fp16" : "cl_khr_fp64", room, value, size);
        case DEVICE_NAME: case DRIVER_VERSION: return answer("Fake", room, value, size);
        default: return answer("", room, value, size);
    }
}
