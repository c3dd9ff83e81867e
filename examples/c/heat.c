/* Heat spreads over a square plate from one hot edge: heat [SIDE [STEPS]].
 *
 *     cc -O2 heat.c $(pkg-config --cflags --libs ndfuse) -o heat */

#include <inttypes.h>
#include <ndfuse.h>
#include <stdio.h>
#include <stdlib.h>

static void check(ndf_status status) {
    if (status != NDF_OK) {
        fprintf(stderr, "%s\n", ndf_last_error());
        exit(EXIT_FAILURE);
    }
}

/* The plate without its edges, moved by so many rows and columns. */
static ndf_array *interior(ndf_array *plate, int64_t side, int down, int right) {
    ndf_index indices[] = {{1 + down, side - 1 + down, 1}, {1 + right, side - 1 + right, 1}};
    ndf_array *view;
    check(ndf_slice(plate, 2, indices, &view));
    return view;
}

/* It frees its arrays: a value with no handle need never reach memory. */
static ndf_array *combine(ndf_op op, ndf_array *left, ndf_operand right) {
    ndf_operand operands[] = {ndf_of(left), right};
    ndf_array *result;
    check(ndf_map(op, NDF_AUTO, 2, operands, &result));
    check(ndf_free(left));
    if (right.kind == NDF_OPERAND_ARRAY) check(ndf_free(right.array));
    return result;
}

int main(int argc, char **argv) {
    int64_t side = argc > 1 ? atoll(argv[1]) : 1000, steps = argc > 2 ? atoll(argv[2]) : 200;
    ndf_runtime *runtime;
    ndf_array *plate, *edge, *total;

    check(ndf_open(NDF_API_VERSION, NULL, &runtime));
    check(ndf_full(runtime, NDF_FLOAT64, 2, (int64_t[]){side, side}, ndf_real(0), &plate));
    check(ndf_slice(plate, 1, &(ndf_index){0, 0, NDF_AT}, &edge));
    check(ndf_assign(edge, ndf_real(100)));

    for (int64_t step = 0; step < steps; step++) {
        ndf_array *sum = combine(NDF_OP_ADD, interior(plate, side, -1, 0), ndf_of(interior(plate, side, 1, 0)));
        sum = combine(NDF_OP_ADD, sum, ndf_of(interior(plate, side, 0, -1)));
        sum = combine(NDF_OP_ADD, sum, ndf_of(interior(plate, side, 0, 1)));
        ndf_array *mean = combine(NDF_OP_MULTIPLY, sum, ndf_real(0.25)), *middle = interior(plate, side, 0, 0);
        check(ndf_assign(middle, ndf_of(mean)));
        check(ndf_free(mean));
        check(ndf_free(middle));
    }

    double heat;
    check(ndf_reduce(NDF_OP_ADD, NDF_AUTO, plate, NDF_ALL_AXES, NULL, 0, &total));
    check(ndf_read(total, &heat, sizeof heat));
    printf("mean temperature after %" PRId64 " steps: %.4f\n", steps, heat / (double)(side * side));

    const char *device;
    ndf_stats stats = {.struct_size = sizeof stats};
    check(ndf_get_device(runtime, &device));
    check(ndf_get_stats(runtime, &stats));
    printf("%s ran %" PRIu64 " kernels in %" PRIu64 " MB\n", device, stats.kernels, stats.peak_bytes / 1000000);

    check(ndf_free(total));
    check(ndf_free(edge));
    check(ndf_free(plate));
    check(ndf_close(runtime));
    return 0;
}
