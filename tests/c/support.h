/* Assertions, and short ways to make and read arrays. */

#include <ndfuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* It differs from the header's when these tests are built with the header of an earlier release. */
#ifndef LIBRARY_VERSION
#define LIBRARY_VERSION NDF_API_VERSION
#endif

/* The device under test, and another. */
extern ndf_runtime *runtime, *reference;

/* Large enough to be queued, and to be computed on a GPU. */
enum { LARGE = 40000 };

void test_functions(void), test_instructions(void), test_errors(void), test_memory(void), test_loans(void);
void test_threads(void), test_fuzz(void), test_config(void), test_kernels(void), test_profile(void);
void test_sharing(void), test_composed(void);

void fail(const char *file, int line, const char *what);
#define ASSERT(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define OK(call) ASSERT((call) == NDF_OK)
/* The call gives NDF_ERROR_`status`, with a message that contains `text`. */
#define REFUSED(status, text, call) ASSERT((call) == NDF_ERROR_##status && strstr(ndf_last_error(), text))

/* A count and a list, as two arguments. */
#define LIST(type, ...) (int32_t)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)), (type[]){__VA_ARGS__}
#define SHAPE(...) LIST(int64_t, __VA_ARGS__)
#define AXES(...) LIST(int32_t, __VA_ARGS__)
#define OPERANDS(...) LIST(ndf_operand, __VA_ARGS__)

/* The array that a function makes. It is freed at the end of the test. */
#define NEW(function, ...) (OK(function(__VA_ARGS__, &latest)), keep(latest))
extern ndf_array *latest;
ndf_array *keep(ndf_array *array);

/* The array has exactly these values, in C order. */
#define HOLDS(array, ...) ASSERT(holds(array, LIST(double, __VA_ARGS__)))
int holds(ndf_array *array, int32_t count, const double *values);

#define VECTOR(dtype, ...) vector(dtype, LIST(double, __VA_ARGS__))
ndf_array *vector(ndf_dtype dtype, int32_t count, const double *values);

/* 0, 1, 2 and so on as float64. */
ndf_array *counting(int32_t ndim, const int64_t *shape);

double total(ndf_array *array);
ndf_info info_of(ndf_array *array);
ndf_stats stats_now(void);
