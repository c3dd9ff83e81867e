// The fake driver's graphs. It takes only chains of kernels, and copies their parameters as the real one does.

typedef struct { void* function; unsigned grid[3], block[3], shared; void **parameters, **extra, *kernel, *context; } given_node;

enum { MOST_NODES = 128, MOST_PARAMETERS = 512, PARAMETER_BYTES = 4096 };
struct node { given_node given; size_t starts[MOST_PARAMETERS], count; char bytes[PARAMETER_BYTES]; };
// One that can be launched is a copy of its source.
struct graph { struct graph* source; size_t count; struct node nodes[MOST_NODES]; };

static void set_node(struct node* node, const given_node* given) {
    assert(depth && given->function && !given->extra && !given->kernel && !given->shared);
    node->given = *given, node->count = 0;
    for (size_t end = 0, bytes; given->function != &any_cubin && (bytes = ptx_parameter_bytes(given->function, node->count)); end += bytes) {
        assert(end + bytes <= PARAMETER_BYTES);
        memcpy(node->bytes + end, given->parameters[node->count], bytes);
        node->starts[node->count++] = end;
    }
}

int cuGraphCreate(struct graph** graph, unsigned flags) { assert(flags == 0); *graph = calloc(1, sizeof **graph); return 0; }
int cuGraphDestroy(struct graph* graph) { assert(!graph->source); free(graph); return 0; }
int cuGraphExecDestroy(struct graph* graph) { assert(depth && graph->source); free(graph); return 0; }

int cuGraphAddKernelNode_v2(struct node** node, struct graph* graph, struct node** before, size_t count, const given_node* given) {
    assert(!graph->source && graph->count < MOST_NODES && count == (graph->count > 0));
    assert(count ? *before == graph->nodes + graph->count - 1 : !before);
    set_node(*node = graph->nodes + graph->count++, given);
    return 0;
}

int cuGraphInstantiateWithFlags(struct graph** made, struct graph* graph, unsigned long long flags) {
    assert(depth && !graph->source && flags == 0);
    if (GRAPHS_FAIL == 1) return OUT_OF_MEMORY;
    *(*made = malloc(sizeof *graph)) = *graph;
    (*made)->source = graph;
    return 0;
}

int cuGraphExecKernelNodeSetParams_v2(struct graph* graph, struct node* node, const given_node* given) {
    const size_t number = node - graph->source->nodes;
    assert(number < graph->count && node->given.function == given->function);
    set_node(graph->nodes + number, given);
    return GRAPHS_FAIL == 2 ? INVALID_VALUE : 0;
}

int cuGraphLaunch(struct graph* graph, void* stream) {
    assert(depth && graph->source && !stream);
    if (GRAPHS_FAIL == 3) return OUT_OF_MEMORY;
    fake_calls.launches++, fake_calls.graph_launches++;
    for (struct node* node = graph->nodes; node < graph->nodes + graph->count; node++) {
        void* parameters[MOST_PARAMETERS];
        for (size_t at = 0; at < node->count; at++) parameters[at] = node->bytes + node->starts[at];
        const int status = run(node->given.function, node->given.grid, node->given.block, 0, parameters);
        if (status) return status;
    }
    return 0;
}
