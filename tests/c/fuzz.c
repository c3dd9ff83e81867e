/* Seeded sequences of calls, with arguments that are mostly good and sometimes absurd. None may crash or meet an
 * internal error. Those on integers alone must give the statuses and values that the reference backend gives. */

#include "support.h"

enum { SEEDS = 300, CALLS = 400, SLOTS = 12, MOST_ELEMENTS = 300, KINDS = 23 };

static uint64_t state;
static int is_exact;
/* Some of these have been freed. */
static ndf_array *slots[SLOTS];
static int successes[KINDS];

static int below(int limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int)((state >> 33) % (uint64_t)limit);
}

static int64_t number(int low, int high) {
    static const int64_t absurd[] = {INT64_MIN, INT64_MAX, -1, 0, 1LL << 62, 1LL << 45, -(1LL << 45), INT32_MIN};
    return below(40) ? low + below(high - low + 1) : absurd[below(8)];
}

static int32_t code(int low, int high) { return (int32_t)number(low, high); }
static ndf_dtype any_dtype(void) { return code(NDF_BOOL, is_exact ? NDF_INT64 : NDF_COMPLEX128); }
static ndf_array *any_array(void) { return below(100) ? slots[below(SLOTS)] : (ndf_array *)(uintptr_t)number(0, 9); }

static ndf_operand any_operand(void) {
    ndf_operand operand = ndf_of(any_array());
    if (below(3) == 0) operand.kind = code(NDF_OPERAND_BOOL, NDF_OPERAND_COMPLEX);
    operand.integer = number(-2, 9);
    operand.real = (double)number(-4, 9) / 2;
    return operand;
}

static uint64_t digest(ndf_array *array, ndf_status *status) {
    static uint64_t words[2 * MOST_ELEMENTS];
    ndf_info info = {.struct_size = sizeof info};
    uint64_t hash = 0;
    if ((*status = ndf_get_info(array, &info)) != NDF_OK) return 0;
    memset(words, 0, sizeof words);
    *status = ndf_read(array, words, (size_t)(info.size * info.item_size));
    for (int at = 0; at < 2 * MOST_ELEMENTS; at++) hash = hash * 31 + words[at];
    return hash;
}

/* Makes one call, and returns a digest of what came of it. */
static uint64_t step(ndf_runtime *on) {
    static const ndf_op folds[] = {NDF_OP_ADD, NDF_OP_MAXIMUM, NDF_OP_MINIMUM, NDF_OP_MULTIPLY, NDF_OP_LOGICAL_OR};
    static const double constant[MOST_ELEMENTS] = {1, 2, 3};
    int64_t shape[3], strides[3], offset = number(0, 6);
    int32_t axes[3], ndim = code(0, 3), count = code(1, 2) + !below(9), axis = below(4) ? code(-2, 1) : NDF_ALL_AXES;
    ndf_index indices[3];
    ndf_operand operands[3];
    ndf_array *arrays[3], *made = NULL;
    for (int k = 0; k < 3; k++) {
        shape[k] = number(1, 4), strides[k] = number(-2, 3), axes[k] = code(-2, 1);
        indices[k].start = number(-2, 1), indices[k].stop = number(-1, 4), indices[k].step = number(-1, 2);
        operands[k] = any_operand(), arrays[k] = any_array();
    }
    ndf_array *a = arrays[0], *b = arrays[1];
    ndf_dtype dtype = any_dtype(), forced = below(5) ? NDF_AUTO : any_dtype();
    ndf_op op = code(1, below(2) ? NDF_OP_POWER : NDF_OP_ARCTANH), fold = below(20) ? folds[below(5)] : op;
    ndf_flags flags = below(30) ? -(ndf_flags)below(2) : 0;
    ndf_status status = NDF_OK;
    uint64_t seen = 0;
    int kind = below(KINDS);
    switch (kind) {
    case 0: case 1: status = ndf_full(on, dtype, ndim, shape, operands[0], &made); break;
    case 2: status = ndf_range(on, dtype, number(0, 30), &made); break;
    case 3: status = ndf_view(a, dtype, offset, ndim, shape, flags ? strides : NULL, &made); break;
    case 4: status = ndf_slice(a, count, indices, &made); break;
    case 5: status = ndf_transpose(a, count, flags ? axes : NULL, &made); break;
    case 6: shape[0] = -1, status = ndf_reshape(a, ndim, shape, &made); break;
    case 7: status = ndf_broadcast(a, ndim, shape, &made); break;
    case 8: status = ndf_assign(a, operands[0]); break;
    case 9: status = flags ? ndf_cast(a, forced, &made) : ndf_transfer(on, a, &made); break;
    case 10: case 11: status = ndf_map(op, forced, count, operands, &made); break;
    case 12: status = ndf_map_into(op, forced, count, operands, flags ? a : operands[0].array); break;
    case 13: status = ndf_reduce(fold, forced, a, below(3) ? count : NDF_ALL_AXES, axes, flags & NDF_KEEP_AXES, &made); break;
    case 14: status = ndf_arg_reduce(fold, a, axis, flags & NDF_KEEP_AXES, &made); break;
    case 15: status = ndf_scan(fold, forced, a, axis, &made); break;
    case 16: status = flags ? ndf_matmul(a, b, &made) : ndf_gather(a, b, &made); break;
    case 17: status = ndf_scatter(a, b, operands[0], below(2) ? arrays[2] : NULL, flags & NDF_ACCUMULATE); break;
    case 18: status = ndf_apply(code(NDF_METHOD_SORT, NDF_METHOD_CHOLESKY), count, arrays, &made); break;
    case 19: {
        ndf_distribution distribution = is_exact ? NDF_RANDOM_INTEGERS : code(NDF_RANDOM_UNIFORM, NDF_RANDOM_POISSON);
        status = ndf_random(on, distribution, 1, state, dtype, ndim, shape, count, operands, &made);
        break;
    }
    case 20: status = below(4) ? ndf_write(a, constant, (size_t)8 << below(3)) : below(2) ? ndf_free(a) : ndf_flush(on); break;
    case 21: seen = digest(a, &status); break;
    default: {
        ndf_memory memory = {.struct_size = sizeof memory};
        ndf_loan *loan;
        if ((status = ndf_borrow(a, flags & NDF_WRITABLE, &memory, &loan)) != NDF_OK) break;
        seen = (uint64_t)ndf_assign(b, operands[0]);
        OK(ndf_loan_end(loan));
    }
    }
    ASSERT(status >= NDF_OK && status < NDF_ERROR_INTERNAL && !strstr(ndf_last_error(), "internal error"));
    ASSERT(status == NDF_OK || made == NULL);
    successes[kind] += status == NDF_OK;
    if (made) {
        ndf_info info = info_of(made);
        ndf_array **slot = &slots[below(SLOTS)];
        if (info.size > MOST_ELEMENTS || (is_exact && info.dtype > NDF_INT64)) slot = &made;
        ndf_free(*slot);
        *slot = made;
    }
    return seen * 16 + (uint64_t)status;
}

/* Runs a sequence, and either notes its digests or compares them with those noted. */
static void run(ndf_runtime *on, int seed, uint64_t *digests, int compares) {
    state = (uint64_t)seed;
    for (int slot = 0; slot < SLOTS; slot++) OK(ndf_range(on, NDF_INT64, 1 + slot % 4, &slots[slot]));
    for (int call = 0; call < CALLS + SLOTS; call++) {
        ndf_status status;
        uint64_t found = call < CALLS ? step(on) : digest(slots[call - CALLS], &status);
        if (compares && found != digests[call]) fprintf(stderr, "seed %d differs at call %d\n", seed, call);
        ASSERT(!compares || found == digests[call]);
        digests[call] = found;
    }
    for (int slot = 0; slot < SLOTS; slot++) ndf_free(slots[slot]);
}

void test_fuzz(void) {
    static uint64_t digests[CALLS + SLOTS];
    int seeds = getenv("FUZZ_SEEDS") ? atoi(getenv("FUZZ_SEEDS")) : SEEDS;
    for (int seed = 0; seed < seeds; seed++) {
        is_exact = seed % 2;
        if (is_exact) run(reference, seed, digests, 0);
        run(runtime, seed, digests, is_exact);
    }
    for (int kind = 0; kind < KINDS; kind++) ASSERT(successes[kind] > seeds / 10);
}
