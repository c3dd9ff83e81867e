/* Every instruction, on values that can be checked by eye. */

#include <math.h>

#include "support.h"

static void fills_and_casts(void) {
    static const int sizes[] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 8, 16};
    for (ndf_dtype dtype = NDF_BOOL; dtype <= NDF_COMPLEX128; dtype++) {
        ndf_array *ones = NEW(ndf_full, runtime, dtype, SHAPE(2), ndf_int(1));
        ASSERT(info_of(ones).dtype == dtype && info_of(ones).item_size == sizes[dtype]);
        HOLDS(ones, 1, 1);
    }
    ndf_array *a = VECTOR(NDF_FLOAT32, 1.5, -2.5), *copy = NEW(ndf_cast, a, NDF_AUTO);
    HOLDS(NEW(ndf_cast, a, NDF_INT16), 1, -2);
    HOLDS(NEW(ndf_full, runtime, NDF_INT8, SHAPE(2, 2), ndf_of(a)), 1, -2, 1, -2);
    OK(ndf_assign(a, (ndf_operand){.kind = NDF_OPERAND_BOOL, .integer = 256}));
    HOLDS(a, 1, 1);
    HOLDS(copy, 1.5, -2.5);

    uint64_t widest;
    float parts[2];
    ndf_operand ones = {.kind = NDF_OPERAND_UINT, .integer = -1};
    ndf_operand pair = {.kind = NDF_OPERAND_COMPLEX, .real = 1, .imag = 2};
    OK(ndf_read(NEW(ndf_full, runtime, NDF_UINT64, 0, NULL, ones), &widest, sizeof widest));
    OK(ndf_read(NEW(ndf_full, runtime, NDF_COMPLEX64, 0, NULL, pair), parts, sizeof parts));
    ASSERT(widest == UINT64_MAX && parts[0] == 1 && parts[1] == 2);
    HOLDS(NEW(ndf_range, runtime, NDF_UINT8, 3), 0, 1, 2);
}

static void maps(void) {
    ndf_array *a = VECTOR(NDF_INT8, 7, -7), *halves = VECTOR(NDF_FLOAT32, 0.5, 1.5), *made;
    for (ndf_op op = NDF_OP_CAST; op <= NDF_OP_ARCTANH; op++) {
        ndf_operand operands[] = {ndf_of(a), ndf_int(2), ndf_int(3)};
        int arities = 0;
        for (int count = 1; count <= 3; count++) {
            if (ndf_map(op, NDF_AUTO, count, operands, &made) == NDF_OK) arities += info_of(keep(made)).size == 2;
        }
        ASSERT(arities == 1);
    }
    HOLDS(NEW(ndf_map, NDF_OP_FLOOR_DIVIDE, NDF_AUTO, OPERANDS(ndf_of(a), ndf_int(2))), 3, -4);
    HOLDS(NEW(ndf_map, NDF_OP_SUBTRACT, NDF_AUTO, OPERANDS(ndf_real(0.5), ndf_of(a))), -6.5, 7.5);
    HOLDS(NEW(ndf_map, NDF_OP_MULTIPLY, NDF_AUTO, OPERANDS(ndf_of(a), ndf_int(20))), -116, 116);
    HOLDS(NEW(ndf_map, NDF_OP_MULTIPLY, NDF_INT32, OPERANDS(ndf_of(a), ndf_int(20))), 140, -140);
    ndf_array *positive = NEW(ndf_map, NDF_OP_GREATER, NDF_AUTO, OPERANDS(ndf_of(a), ndf_int(0)));
    ndf_array *chosen = NEW(ndf_map, NDF_OP_WHERE, NDF_AUTO, OPERANDS(ndf_of(positive), ndf_of(halves), ndf_real(9)));
    HOLDS(chosen, 0.5, 9);
    ASSERT(info_of(positive).dtype == NDF_BOOL && info_of(chosen).dtype == NDF_FLOAT32);

    ndf_array *line = counting(SHAPE(4)), *head = NEW(ndf_slice, line, LIST(ndf_index, {0, -1, 1}));
    ndf_array *tail = NEW(ndf_slice, line, LIST(ndf_index, {1, NDF_END, 1}));
    OK(ndf_map_into(NDF_OP_ADD, NDF_AUTO, OPERANDS(ndf_of(head), ndf_of(tail)), tail));
    HOLDS(line, 0, 1, 3, 5);
    OK(ndf_map_into(NDF_OP_MAXIMUM, NDF_AUTO, OPERANDS(ndf_int(2), ndf_int(8)), head));
    HOLDS(line, 8, 8, 8, 5);
}

static void folds_and_products(void) {
    ndf_array *a = NEW(ndf_reshape, VECTOR(NDF_INT8, 3, 100, 1, 100, 2, 100), SHAPE(2, 3));
    ndf_array *rows = NEW(ndf_reduce, NDF_OP_ADD, NDF_AUTO, a, AXES(-1), NDF_KEEP_AXES);
    HOLDS(rows, 104, 202);
    ASSERT(info_of(rows).ndim == 2 && info_of(rows).dtype == NDF_INT64);
    HOLDS(NEW(ndf_reduce, NDF_OP_ADD, NDF_INT8, a, NDF_ALL_AXES, NULL, 0), 50);
    HOLDS(NEW(ndf_reduce, NDF_OP_MINIMUM, NDF_AUTO, a, 0, NULL, 0), 3, 100, 1, 100, 2, 100);
    HOLDS(NEW(ndf_arg_reduce, NDF_OP_MAXIMUM, a, 0, 0), 1, 0, 1);
    ndf_array *least = NEW(ndf_arg_reduce, NDF_OP_MINIMUM, a, NDF_ALL_AXES, NDF_KEEP_AXES);
    HOLDS(least, 2);
    ASSERT(info_of(least).ndim == 2);
    HOLDS(NEW(ndf_scan, NDF_OP_ADD, NDF_AUTO, a, 0), 3, 100, 1, 103, 102, 101);
    HOLDS(NEW(ndf_scan, NDF_OP_MINIMUM, NDF_AUTO, a, NDF_ALL_AXES), 3, 3, 1, 1, 1, 1);
    ndf_array *b = counting(SHAPE(3));
    HOLDS(NEW(ndf_matmul, a, b), 102, 202);
}

static void gathers_and_scatters(void) {
    ndf_array *a = counting(SHAPE(2, 2)), *at = VECTOR(NDF_INT32, -1, 0, 0), *values = VECTOR(NDF_INT8, 10, 20, 30);
    HOLDS(NEW(ndf_gather, a, at), 3, 0, 0);
    OK(ndf_scatter(a, at, ndf_of(values), NULL, 0));
    HOLDS(a, 30, 1, 2, 10);
    OK(ndf_scatter(a, at, ndf_real(0.5), NULL, NDF_ACCUMULATE));
    HOLDS(a, 31, 1, 2, 10.5);
    OK(ndf_scatter(a, at, ndf_of(values), VECTOR(NDF_BOOL, 0, 1, 0), 0));
    HOLDS(a, 20, 1, 2, 10.5);
}

static void methods(void) {
    ndf_array *values = VECTOR(NDF_FLOAT64, 3, 1, 3, 2), *keys = VECTOR(NDF_INT8, 3, 0);
    ndf_array *sorted = NEW(ndf_apply, NDF_METHOD_SORT, 1, &values);
    HOLDS(sorted, 1, 2, 3, 3);
    HOLDS(NEW(ndf_apply, NDF_METHOD_ARGSORT, 1, &values), 1, 3, 0, 2);
    HOLDS(NEW(ndf_apply, NDF_METHOD_SEARCHSORTED_LEFT, LIST(ndf_array *, sorted, keys)), 2, 0);
    HOLDS(NEW(ndf_apply, NDF_METHOD_SEARCHSORTED_RIGHT, LIST(ndf_array *, sorted, keys)), 4, 0);

    double parts[8];
    OK(ndf_read(NEW(ndf_apply, NDF_METHOD_FFT, 1, &values), parts, sizeof parts));
    ASSERT(fabs(parts[0] - 9) < 1e-12 && fabs(parts[3] - 1) < 1e-12);
    OK(ndf_read(NEW(ndf_apply, NDF_METHOD_IFFT, 1, &values), parts, sizeof parts));
    ASSERT(fabs(parts[0] - 9) < 1e-12 && fabs(parts[3] + 1) < 1e-12);

    ndf_array *a = NEW(ndf_reshape, VECTOR(NDF_FLOAT64, 4, 2, 2, 5), SHAPE(2, 2));
    ndf_array *b = NEW(ndf_reshape, VECTOR(NDF_FLOAT64, 8, 12), SHAPE(2, 1));
    HOLDS(NEW(ndf_apply, NDF_METHOD_SOLVE, LIST(ndf_array *, a, b)), 1, 2);
    HOLDS(NEW(ndf_apply, NDF_METHOD_CHOLESKY, 1, &a), 2, 0, 1, 2);
}

static void random_numbers(void) {
    enum { DRAWS = 3000 };
    static const struct {
        ndf_distribution distribution;
        ndf_dtype dtype;
        int count;
        double first, second, mean;
    } cases[] = {
        {NDF_RANDOM_UNIFORM, NDF_FLOAT32, 2, 2, 4, 3},     {NDF_RANDOM_INTEGERS, NDF_INT16, 2, 1, 2, 1.5},
        {NDF_RANDOM_NORMAL, NDF_FLOAT64, 2, 7, 2, 7},      {NDF_RANDOM_LOGNORMAL, NDF_FLOAT64, 2, 1, 0.5, 3.08},
        {NDF_RANDOM_EXPONENTIAL, NDF_FLOAT64, 1, 5, 0, 5}, {NDF_RANDOM_GAMMA, NDF_FLOAT64, 2, 3, 2, 6},
        {NDF_RANDOM_BETA, NDF_FLOAT64, 2, 1, 3, 0.25},     {NDF_RANDOM_BINOMIAL, NDF_INT64, 2, 40, 0.25, 10},
        {NDF_RANDOM_POISSON, NDF_INT64, 1, 4, 0, 4},
    };
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        ndf_operand parameters[] = {ndf_real(cases[k].first), ndf_real(cases[k].second)};
        ndf_array *drawn = NEW(ndf_random, runtime, cases[k].distribution, 1, k, cases[k].dtype, SHAPE(DRAWS),
                               cases[k].count, parameters);
        ASSERT(fabs(total(drawn) / DRAWS / cases[k].mean - 1) < 0.08);
    }
#define DRAW(on, key, call) \
    total(NEW(ndf_random, on, NDF_RANDOM_INTEGERS, key, call, NDF_INT32, SHAPE(9), OPERANDS(ndf_int(0), ndf_int(1e9))))
    double first = DRAW(runtime, 1, 2);
    ASSERT(first == DRAW(reference, 1, 2) && first != DRAW(runtime, 1, 3) && first != DRAW(runtime, 2, 2));
}

void test_instructions(void) {
    fills_and_casts();
    maps();
    folds_and_products();
    gathers_and_scatters();
    methods();
    random_numbers();
}
