// The complex transforms of cuFFT that ndfuse calls, as its manual defines them, for the fake driver's memory. With
// WITH_HEADERS, the compiler checks each function and constant against NVIDIA's own header.
#define _GNU_SOURCE
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "library.h"

#ifdef WITH_HEADERS
#include <cufft.h>
_Static_assert(CUFFT_C2C == 0x29 && CUFFT_Z2Z == 0x69 && CUFFT_FORWARD == -1 && CUFFT_INVERSE == 1, "the constants");
_Static_assert(sizeof(cufftResult) == sizeof(int) && sizeof(cufftType) == sizeof(int), "the enums");
#else
typedef int cufftHandle, cufftResult, cufftType;
typedef struct { float x, y; } cufftComplex;
typedef struct { double x, y; } cufftDoubleComplex;
enum { CUFFT_INTERNAL_ERROR = 5, CUFFT_C2C = 0x29, CUFFT_Z2Z = 0x69 };
#endif
// A length for which there is no plan, and one whose transform fails.
enum { UNPLANNED = 101, FAILING = 77, MOST_PLANS = 18 };

static struct plan { int exists, allocates; cufftType type; long long length, count; size_t bytes; void* area; } plans[MOST_PLANS];

static struct plan* plan_of(cufftHandle handle) {
    assert(has_context() && handle >= 0 && handle < MOST_PLANS && plans[handle].exists);
    return plans + handle;
}

cufftResult cufftCreate(cufftHandle* handle) {
    for (*handle = 0; plans[*handle].exists;) assert(++*handle < MOST_PLANS);
    plans[*handle] = (struct plan){.exists = 1, .allocates = 1};
    return 0;
}
cufftResult cufftDestroy(cufftHandle handle) { plan_of(handle)->exists = 0; return 0; }
cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) { plan_of(handle)->allocates = allocates; return 0; }
cufftResult cufftSetWorkArea(cufftHandle handle, void* area) { plan_of(handle)->area = area; return 0; }

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* n, long long* in_embedding, long long in_stride,
                                long long in_distance, long long* out_embedding, long long out_stride,
                                long long out_distance, cufftType type, long long count, size_t* bytes) {
    struct plan* plan = plan_of(handle);
    assert(!plan->length && !plan->allocates && rank == 1 && !in_embedding && !out_embedding && *n > 0 && count > 0);
    assert(type == CUFFT_C2C || type == CUFFT_Z2Z);
    if (*n == UNPLANNED) return CUFFT_INTERNAL_ERROR;
    plan->type = type, plan->length = *n, plan->count = count, *bytes = plan->bytes = 24 * *n;
    return 0;
}

// Splits a signal by the least factor of its length.
static void transform(const _Complex double* from, long long step, _Complex double* to, long long length, int sign) {
    if (length == 1) { *to = *from; return; }
    long long factor = 2;
    while (length % factor) factor++;
    const long long part = length / factor;
    _Complex double* parts = malloc(length * sizeof *parts);
    for (long long at = 0; at < factor; at++) transform(from + at * step, step * factor, parts + at * part, part, sign);
    for (long long frequency = 0; frequency < length; frequency++) {
        to[frequency] = 0;
        for (long long at = 0; at < factor; at++) {
            const double angle = sign * 2 * M_PI * (at * frequency % length) / length;
            to[frequency] += parts[at * part + frequency % part] * __builtin_complex(cos(angle), sin(angle));
        }
    }
    free(parts);
}

#define EXECUTE(name, Element, kind) \
    cufftResult name(cufftHandle handle, Element* from, Element* to, int sign) { \
        const struct plan* plan = plan_of(handle); \
        const long long length = plan->length, points = length * plan->count; \
        assert(plan->type == kind && abs(sign) == 1 && (from + points <= to || to + points <= from)); \
        reads(from, points * sizeof *from, sizeof *from); \
        writes(to, points * sizeof *to, sizeof *to); \
        writes(plan->area, plan->bytes, 256); \
        memset(plan->area, -1, plan->bytes); \
        if (length == FAILING) return CUFFT_INTERNAL_ERROR; \
        count_call(); \
        _Complex double* wide = malloc(2 * length * sizeof *wide); \
        for (long long first = 0; first < points; first += length) { \
            for (long long at = 0; at < length; at++) wide[at] = __builtin_complex((double)from[first + at].x, (double)from[first + at].y); \
            transform(wide, 1, wide + length, length, sign); \
            for (long long at = 0; at < length; at++) to[first + at] = (Element){__real__ wide[length + at], __imag__ wide[length + at]}; \
        } \
        free(wide); \
        return 0; \
    }

EXECUTE(cufftExecC2C, cufftComplex, CUFFT_C2C)
EXECUTE(cufftExecZ2Z, cufftDoubleComplex, CUFFT_Z2Z)
