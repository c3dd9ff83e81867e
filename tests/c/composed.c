/* The operations of ndfuse/composed.h, with NumPy's values, and what each refuses. */

#include <math.h>

#include "support.h"

#if NDF_API_MINOR >= 1

#define ARRAYS(...) LIST(ndf_array *, __VA_ARGS__)
#define WIDTHS(...) (int64_t[]){__VA_ARGS__}

static void joining(void) {
    ndf_array *a = VECTOR(NDF_INT8, 1, 2, 3), *half = VECTOR(NDF_FLOAT32, 0.5), *m = counting(SHAPE(2, 2)), *many[100];
    HOLDS(NEW(ndf_concatenate, ARRAYS(a, half), 0), 1, 2, 3, 0.5);
    ASSERT(info_of(NEW(ndf_concatenate, ARRAYS(a, half), 0)).dtype == NDF_FLOAT32);
    HOLDS(NEW(ndf_concatenate, ARRAYS(m, a), NDF_ALL_AXES), 0, 1, 2, 3, 1, 2, 3);
    HOLDS(NEW(ndf_stack, ARRAYS(a, a), -1), 1, 1, 2, 2, 3, 3);
    for (int k = 0; k < 100; k++) many[k] = a;
    ASSERT(total(NEW(ndf_stack, 100, many, 0)) == 600);
    HOLDS(NEW(ndf_roll, m, 1, 1), 1, 0, 3, 2);
    HOLDS(NEW(ndf_roll, m, -1, NDF_ALL_AXES), 1, 2, 3, 0);
    HOLDS(NEW(ndf_roll, a, INT64_MIN, 0), 3, 1, 2);
    HOLDS(NEW(ndf_tile, a, SHAPE(2)), 1, 2, 3, 1, 2, 3);
    HOLDS(NEW(ndf_repeat, m, 2, 0), 0, 1, 0, 1, 2, 3, 2, 3);
    HOLDS(NEW(ndf_take, m, VECTOR(NDF_INT32, -1, 0, 1), 1), 1, 0, 1, 3, 2, 3);

    HOLDS(NEW(ndf_pad, m, 2, WIDTHS(1, 0), WIDTHS(0, 1), NDF_PAD_CONSTANT, ndf_int(9)), 9, 9, 9, 0, 1, 9, 2, 3, 9);
    HOLDS(NEW(ndf_pad, a, 1, WIDTHS(2), WIDTHS(0), NDF_PAD_EDGE, ndf_int(0)), 1, 1, 1, 2, 3);
    HOLDS(NEW(ndf_pad, a, 1, WIDTHS(2), WIDTHS(0), NDF_PAD_WRAP, ndf_int(0)), 2, 3, 1, 2, 3);
    HOLDS(NEW(ndf_pad, a, 1, WIDTHS(2), WIDTHS(5), NDF_PAD_REFLECT, ndf_int(0)), 3, 2, 1, 2, 3, 2, 1, 2, 3, 2);
    HOLDS(NEW(ndf_pad, a, 1, WIDTHS(2), WIDTHS(0), NDF_PAD_SYMMETRIC, ndf_int(0)), 2, 1, 1, 2, 3);
}

static void formulas(void) {
    ndf_array *squares = VECTOR(NDF_FLOAT64, 0, 1, 4, 9), *places = VECTOR(NDF_INT32, 0, 1, 2, 4);
    HOLDS(NEW(ndf_clip, squares, ndf_real(0.5), ndf_of(places)), 0, 1, 2, 4);
    HOLDS(NEW(ndf_round, VECTOR(NDF_FLOAT64, 1.26, 2.5), 1), 1.3, 2.5);
    HOLDS(NEW(ndf_nan_to_num, VECTOR(NDF_FLOAT16, NAN, -INFINITY, 2), 7), 7, -65504, 2);
    HOLDS(NEW(ndf_isclose, squares, ndf_int(1), 0.5, 0.5), 1, 1, 0, 0);
    HOLDS(NEW(ndf_polyval, VECTOR(NDF_INT8, 1, 0, -1), places), -1, 0, 3, 15);
    HOLDS(NEW(ndf_linspace, runtime, 1, 2, 3), 1, 1.5, 2);
    HOLDS(NEW(ndf_diff, squares, 2, 0), 2, 2);
    HOLDS(NEW(ndf_gradient, squares, ndf_real(0.5), 0, 2), 0, 4, 8, 12);
    HOLDS(NEW(ndf_gradient, squares, ndf_of(VECTOR(NDF_INT8, 0, 2, 4, 6)), 0, 1), 0.5, 1, 2, 2.5);
    HOLDS(NEW(ndf_trapezoid, squares, ndf_of(places), 0), 16);
}

static void matrices(void) {
    ndf_array *m = counting(SHAPE(2, 2)), *a = VECTOR(NDF_INT8, 1, 2, 3);
    HOLDS(NEW(ndf_eye, runtime, NDF_UINT8, 2, 3, 1), 0, 1, 0, 0, 0, 1);
    HOLDS(NEW(ndf_eye, runtime, NDF_UINT8, 1, 2, INT64_MIN), 0, 0);
    HOLDS(NEW(ndf_tril, m, 0), 0, 0, 2, 3);
    HOLDS(NEW(ndf_triu, m, 0), 0, 1, 0, 3);
    HOLDS(NEW(ndf_einsum, "ij,jk", ARRAYS(m, m)), 2, 3, 6, 11);
    HOLDS(NEW(ndf_kron, a, VECTOR(NDF_INT8, 1, 10)), 1, 10, 2, 20, 3, 30);
    HOLDS(NEW(ndf_cross, a, VECTOR(NDF_INT8, 0, 0, 1)), 2, -1, 0);
    HOLDS(NEW(ndf_diag, VECTOR(NDF_INT8, 5), 1), 0, 5, 0, 0);
    HOLDS(NEW(ndf_trace, m, 0), 3);
    HOLDS(NEW(ndf_flip, m, 0), 2, 3, 0, 1);
    HOLDS(NEW(ndf_flip, m, NDF_ALL_AXES), 3, 2, 1, 0);
    HOLDS(NEW(ndf_tensordot, m, m, 1, (int32_t[]){0}, (int32_t[]){-1}), 2, 6, 3, 11);
    OK(ndf_assign(NEW(ndf_diagonal, m, 0), ndf_int(7)));
    HOLDS(m, 7, 1, 2, 7);
}

static void counts(void) {
    ndf_array *a = VECTOR(NDF_INT8, 2, 0, 2), *weights = VECTOR(NDF_FLOAT32, 0.5, 4, 1), *out = NULL;
    ndf_array *edges = VECTOR(NDF_FLOAT64, 0, 1.5, 2);
    HOLDS(NEW(ndf_bincount, a, NULL, 4), 1, 0, 2, 0);
    HOLDS(NEW(ndf_bincount, a, weights, 0), 4, 0, 1.5);
    HOLDS(NEW(ndf_histogram, a, edges, NULL), 1, 2);
    HOLDS(NEW(ndf_histogram, a, edges, weights), 4, 1.5);
    REFUSED(VALUE, "negative", ndf_bincount(VECTOR(NDF_INT8, -1), NULL, 0, &out));
    REFUSED(TYPE, "float32", ndf_bincount(weights, NULL, 0, &out));
    REFUSED(TYPE, "real", ndf_bincount(a, NEW(ndf_cast, weights, NDF_COMPLEX64), 0, &out));
    REFUSED(VALUE, "must not decrease", ndf_histogram(a, weights, NULL, &out));
    REFUSED(VALUE, "two or more edges", ndf_histogram(a, VECTOR(NDF_INT8, 1), NULL, &out));
    ASSERT(out == NULL);
}

static void refusals(void) {
    ndf_array *a = VECTOR(NDF_INT8, 1, 2, 3), *m = counting(SHAPE(2, 2)), *out = NULL;
    ndf_array *elsewhere = NEW(ndf_transfer, reference, a);
    REFUSED(VALUE, "`arrays` is empty", ndf_concatenate(0, NULL, 0, &out));
    REFUSED(VALUE, "array 0 has shape (3,), and array 1 (2,2)", ndf_concatenate(ARRAYS(a, m), 0, &out));
    REFUSED(HANDLE, "NULL", ndf_stack(ARRAYS(a, NULL), 0, &out));
    REFUSED(DEVICE, "ndarray", ndf_stack(ARRAYS(a, elsewhere), 0, &out));
    REFUSED(DEVICE, "ndarray", ndf_take(a, elsewhere, 0, &out));
    REFUSED(INDEX, "axis 2", ndf_stack(ARRAYS(a, a), 2, &out));
    REFUSED(INDEX, "axis 1", ndf_roll(a, 1, 1, &out));
    REFUSED(VALUE, "negative", ndf_tile(a, SHAPE(-1), &out));
    REFUSED(VALUE, "too big", ndf_repeat(a, INT64_MAX, 0, &out));
    REFUSED(VALUE, "each of 2 axes", ndf_pad(m, 1, WIDTHS(1), WIDTHS(1), NDF_PAD_EDGE, ndf_int(0), &out));
    REFUSED(VALUE, "too big", ndf_pad(a, 1, WIDTHS(INT64_MAX), WIDTHS(INT64_MAX), NDF_PAD_EDGE, ndf_int(0), &out));
    REFUSED(VALUE, "`padding`", ndf_pad(a, 1, WIDTHS(1), WIDTHS(1), 0, ndf_int(0), &out));
    REFUSED(OVERFLOW, "300", ndf_pad(a, 1, WIDTHS(1), WIDTHS(1), NDF_PAD_CONSTANT, ndf_int(300), &out));
    REFUSED(INDEX, "3", ndf_take(a, a, 0, &out));
    REFUSED(TYPE, "integers", ndf_take(a, m, 0, &out));
    REFUSED(TYPE, "int8", ndf_round(a, 1, &out));
    REFUSED(VALUE, "negative", ndf_diff(a, -1, 0, &out));
    REFUSED(VALUE, "more than 2 elements", ndf_gradient(m, ndf_int(1), 0, 2, &out));
    REFUSED(VALUE, "2 real coordinates", ndf_gradient(m, ndf_of(a), 0, 1, &out));
    REFUSED(VALUE, "two axes", ndf_diagonal(a, 0, &out));
    REFUSED(VALUE, "`subscripts` is NULL", ndf_einsum(NULL, ARRAYS(a), &out));
    REFUSED(VALUE, "lengths 2 and 3", ndf_einsum("ij,j", ARRAYS(m, a), &out));
    REFUSED(VALUE, "must be a letter", ndf_einsum("1", ARRAYS(a), &out));
    REFUSED(VALUE, "not of 2", ndf_cross(m, m, &out));
    ASSERT(out == NULL);
}

void test_composed(void) {
    joining();
    formulas();
    matrices();
    counts();
    refusals();
}

#else

void test_composed(void) { fail(__FILE__, __LINE__, "the header has no composed operations"); }

#endif
