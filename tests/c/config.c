#include "support.h"

static int is_set(const char *key, const char *expected) {
    const char *value;
    OK(ndf_get_setting(key, &value));
    return strcmp(value, expected) == 0;
}

static ndf_pool pool_now(void) {
    ndf_pool pool = {sizeof pool, 0, 0, 0};
    OK(ndf_get_pool(runtime, &pool));
    return pool;
}

static void settings(void) {
    OK(ndf_configure("memory_limit", "4GiB"));
    ASSERT(is_set("memory_limit", "4294967296") && pool_now().limit == (uint64_t)4 << 30);
    REFUSED(SETTING, "memory_limit must be a size", ndf_configure("memory_limit", "4 GiG"));
    ASSERT(is_set("memory_limit", "4294967296"));
    OK(ndf_configure("memory_limit", NULL));
    ASSERT(is_set("memory_limit", "") && pool_now().limit == 0 && is_set("fusion", "on"));

    REFUSED(SETTING, "the nearest is 'threads'", ndf_configure("thread", "1"));
    REFUSED(SETTING, "threads cannot change now", ndf_configure("threads", "77"));
    REFUSED(VALUE, "`key` is NULL", ndf_configure(NULL, "1"));
    REFUSED(VALUE, "`value` is NULL", ndf_get_setting("log", NULL));
    REFUSED(HANDLE, "", ndf_free_all_blocks(NULL));
}

static void pool(void) {
    const uint64_t bytes = 8 * LARGE;
    ndf_array *array;
    OK(ndf_sync(runtime));
    OK(ndf_free_all_blocks(runtime));
    uint64_t before = pool_now().used_bytes;
    ASSERT(pool_now().total_bytes == before);

    OK(ndf_set_memory_limit(runtime, before + bytes));
    OK(ndf_range(runtime, NDF_INT64, LARGE, &array));
    OK(ndf_sync(runtime));
    ASSERT(pool_now().used_bytes == before + bytes);
    OK(ndf_free(array));
    ASSERT(pool_now().used_bytes == before && pool_now().total_bytes == before + bytes);
    OK(ndf_free_all_blocks(runtime));
    ASSERT(pool_now().total_bytes == before);

    OK(ndf_range(runtime, NDF_INT64, LARGE + 1, &array));
    REFUSED(MEMORY, "memory_limit is", ndf_sync(runtime));
    OK(ndf_free(array));
    OK(ndf_set_memory_limit(runtime, 0));
    ASSERT(pool_now().limit == 0);
}

static void missed_update(void) {
    ndf_array *sum = NEW(ndf_full, runtime, NDF_FLOAT64, SHAPE(LARGE), ndf_real(1));
    OK(ndf_sync(runtime));
    OK(ndf_set_memory_limit(runtime, pool_now().used_bytes + LARGE));
    ndf_array *running = NEW(ndf_scan, NDF_OP_ADD, NDF_AUTO, sum, 0);
    OK(ndf_map_into(NDF_OP_ADD, NDF_AUTO, OPERANDS(ndf_of(sum), ndf_of(running)), sum));
    REFUSED(MEMORY, "memory_limit is", ndf_sync(runtime));
    OK(ndf_set_memory_limit(runtime, 0));
    ASSERT(total(sum) == LARGE);
}

void test_config(void) {
    settings();
    pool();
    missed_update();
}
