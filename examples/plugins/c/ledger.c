/* The device `ledger`: it has memory of its own, and runs one instruction at a time on integers of any width.
 *
 *     cc -std=c99 -O2 -shared -fPIC -I ../../../backends/plugin/include ledger.c -o libndfuse_plugin_ledger.so
 *     NDFUSE_PLUGIN_PATH=. ndfuse conformance --device ledger
 *
 * It does ring arithmetic, sums, products, matrix products and gathers, which all wrap, and so can be computed in
 * uint64_t whatever the type. ndfuse runs the rest on the host. `ledger:64` has only 64 MiB of memory. */
#include <ndfuse_plugin.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    ndfp_device device;
    size_t room; /* the bytes that are still free */
} ledger;

/* What a handle points to. */
typedef struct {
    size_t bytes;
    unsigned char data[];
} block;

static ndfp_status fail(ndfp_reply* reply, ndfp_status status, const char* message) {
    snprintf(reply->message, sizeof reply->message, "%s", message);
    return status;
}

/* The bytes of an integer type, and 0 for any other. */
static size_t width(uint32_t dtype) {
    switch (dtype) {
    case NDFP_INT8: case NDFP_UINT8: return 1;
    case NDFP_INT16: case NDFP_UINT16: return 2;
    case NDFP_INT32: case NDFP_UINT32: return 4;
    case NDFP_INT64: case NDFP_UINT64: return 8;
    default: return 0;
    }
}

/* The value as that type holds it, with its sign extended. */
static uint64_t cast(uint64_t value, uint32_t dtype) {
    int is_signed = dtype == NDFP_INT8 || dtype == NDFP_INT16 || dtype == NDFP_INT32 || dtype == NDFP_INT64;
    uint64_t top = (uint64_t)1 << (8 * width(dtype) - 1);
    value &= 2 * top - 1;
    return is_signed ? (value ^ top) - top : value;
}

static size_t size_of(const ndfp_operand* array) {
    size_t size = 1;
    for (uint32_t axis = 0; axis < array->ndim; axis++) size *= array->shape[axis];
    return size;
}

/* The element at a position in C order. */
static unsigned char* address(const ndfp_operand* array, size_t position) {
    ptrdiff_t offset = array->offset;
    for (uint32_t axis = array->ndim; axis-- > 0; position /= array->shape[axis])
        offset += (ptrdiff_t)(position % array->shape[axis]) * array->strides[axis];
    return ((block*)array->memory)->data + offset * (ptrdiff_t)width(array->dtype);
}

/* ndfuse runs only on little-endian processors, so an integer's low bytes come first. */
static uint64_t load(const ndfp_operand* operand, size_t position) {
    uint64_t value = 0;
    memcpy(&value, operand->scalar ? operand->scalar : address(operand, position), width(operand->dtype));
    return cast(value, operand->dtype);
}

/* Returns 0 for an operation that it lacks. */
static int apply(uint32_t op, uint64_t x, uint64_t y, uint64_t* result) {
    switch (op) {
    case NDFP_OP_CAST: case NDFP_OP_POSITIVE: *result = x; return 1;
    case NDFP_OP_ADD: *result = x + y; return 1;
    case NDFP_OP_SUBTRACT: *result = x - y; return 1;
    case NDFP_OP_MULTIPLY: *result = x * y; return 1;
    case NDFP_OP_NEGATIVE: *result = 0 - x; return 1;
    case NDFP_OP_SQUARE: *result = x * x; return 1;
    case NDFP_OP_BITWISE_AND: *result = x & y; return 1;
    case NDFP_OP_BITWISE_OR: *result = x | y; return 1;
    case NDFP_OP_BITWISE_XOR: *result = x ^ y; return 1;
    case NDFP_OP_INVERT: *result = ~x; return 1;
    default: return 0;
    }
}

static ndfp_status supports(void* state, const ndfp_action* action, const uint32_t* dtypes, size_t dtype_count,
                            uint32_t* supported, ndfp_reply* reply) {
    uint64_t unused;
    (void)state, (void)reply;
    for (size_t at = 0; at < dtype_count; at++)
        if (!width(dtypes[at])) return NDFP_OK;
    switch (action->kind) {
    case NDFP_MAP: case NDFP_REDUCE: *supported = (uint32_t)apply(action->op, 0, 0, &unused); break;
    case NDFP_RANGE: case NDFP_MATMUL: case NDFP_GATHER: *supported = 1; break;
    }
    return NDFP_OK;
}

/* Combines the elements of the input that fall on one position of the output. */
static uint64_t reduce(const ndfp_action* action, const ndfp_operand* input, const ndfp_operand* out, size_t position) {
    /* They are a view of the input, with length 1 along the axes that stay. */
    size_t shape[64];
    ndfp_operand terms = *input;
    terms.shape = shape;
    for (uint32_t axis = input->ndim; axis-- > 0; position /= out->shape[axis]) {
        shape[axis] = action->axes >> axis & 1 ? input->shape[axis] : 1;
        terms.offset += (ptrdiff_t)(position % out->shape[axis]) * input->strides[axis];
    }
    uint64_t total = load(&terms, 0);
    for (size_t at = 1, count = size_of(&terms); at < count; at++) apply(action->op, total, load(&terms, at), &total);
    return cast(total, action->operand_types[0]);
}

static uint64_t dot(const ndfp_operand* left, const ndfp_operand* right, size_t position) {
    size_t last = left->ndim - 1, rows = left->shape[last - 1], inner = left->shape[last], columns = right->shape[last];
    size_t row = position / columns, matrix = row / rows;
    uint64_t total = 0;
    for (size_t k = 0; k < inner; k++)
        total += load(left, row * inner + k) * load(right, (matrix * inner + k) * columns + position % columns);
    return total;
}

/* The element of the output at a position in C order. */
static uint64_t compute(const ndfp_instruction* instruction, size_t position) {
    const ndfp_action* action = instruction->action;
    const ndfp_operand* inputs = instruction->inputs;
    uint64_t operands[2] = {0, 0}, result = 0;
    switch (action->kind) {
    case NDFP_RANGE: return position;
    case NDFP_REDUCE: return reduce(action, &inputs[0], instruction->out, position);
    case NDFP_MATMUL: return dot(&inputs[0], &inputs[1], position);
    case NDFP_GATHER: return load(&inputs[0], (size_t)load(&inputs[1], position));
    default:
        for (size_t at = 0; at < instruction->input_count; at++)
            operands[at] = cast(load(&inputs[at], position), action->operand_types[at]);
        apply(action->op, operands[0], operands[1], &result);
        return cast(result, action->result_type);
    }
}

static ndfp_status execute(void* state, const ndfp_instruction* instruction, ndfp_reply* reply) {
    const ndfp_operand* out = instruction->out;
    size_t size = size_of(out);
    /* An input may overlap the output, so nothing is stored until all is computed. */
    uint64_t* results = calloc(size, sizeof *results);
    (void)state;
    if (!results) return fail(reply, NDFP_OUT_OF_MEMORY, "there is no room for the results");
    for (size_t at = 0; at < size; at++) results[at] = compute(instruction, at);
    for (size_t at = 0; at < size; at++) memcpy(address(out, at), &results[at], width(out->dtype));
    free(results);
    return NDFP_OK;
}

static ndfp_status alloc_block(void* state, size_t bytes, uint32_t dtype, const size_t* shape, size_t ndim,
                               void** memory, ndfp_reply* reply) {
    ledger* self = state;
    block* made = bytes <= self->room ? malloc(sizeof *made + bytes) : NULL;
    (void)dtype, (void)shape, (void)ndim;
    if (!made) return fail(reply, NDFP_OUT_OF_MEMORY, "the ledger is full");
    made->bytes = bytes;
    self->room -= bytes;
    *memory = made;
    return NDFP_OK;
}

static ndfp_status free_block(void* state, void* memory, ndfp_reply* reply) {
    (void)reply;
    ((ledger*)state)->room += ((block*)memory)->bytes;
    free(memory);
    return NDFP_OK;
}

static ndfp_status write_block(void* state, void* memory, size_t offset, const void* from, size_t bytes,
                               ndfp_reply* reply) {
    (void)state, (void)reply;
    memcpy(((block*)memory)->data + offset, from, bytes);
    return NDFP_OK;
}

static ndfp_status read_block(void* state, void* memory, size_t offset, void* to, size_t bytes, ndfp_reply* reply) {
    (void)state, (void)reply;
    memcpy(to, ((block*)memory)->data + offset, bytes);
    return NDFP_OK;
}

/* All work is done when its call returns. */
static ndfp_status sync_ledger(void* state, ndfp_reply* reply) {
    (void)state, (void)reply;
    return NDFP_OK;
}

static ndfp_status open_ledger(const ndfp_request* request, const ndfp_device** device, ndfp_reply* reply) {
    size_t digits = strspn(request->options, "0123456789");
    if (request->options[digits] || digits > 7) return fail(reply, NDFP_FAILED, "the option is a number of MiB");
    ledger* self = malloc(sizeof *self);
    if (!self) return fail(reply, NDFP_OUT_OF_MEMORY, "there is no room for the device");
    self->room = digits ? (size_t)atol(request->options) << 20 : SIZE_MAX / 2;
    self->device = (ndfp_device){
        .struct_size = sizeof(ndfp_device),
        .state = self,
        .description = "integer arithmetic in plain C",
        .supports = supports,
        .execute = execute,
        .alloc = alloc_block,
        .free = free_block,
        .write = write_block,
        .read = read_block,
        .sync = sync_ledger,
    };
    *device = &self->device;
    return NDFP_OK;
}

const ndfp_plugin* ndfuse_plugin_v1(void) {
    static const ndfp_plugin plugin = {sizeof(ndfp_plugin), NDFP_VERSION, NDFP_REVISION, open_ledger};
    return &plugin;
}
