/* Settings, and the pool of memory. Include ndfuse.h, not this file.
 *
 * Each setting comes from ndf_configure, or else its NDFUSE_* variable, or else ndfuse.toml in the working folder.
 * Logs go to standard error, as the setting "log" says. */

/* Sets `key`, such as "memory_limit", to a value spelled as in its variable, such as "4GiB". NULL withdraws what an
 * earlier call set. NDF_ERROR_SETTING is for an unknown key, a bad value, or a setting such as "threads" that an open
 * device has already taken. */
ndf_status ndf_configure(const char *key, const char *value);

/* Stores a setting's present value, with sizes in bytes, or "" if it has none. It lasts as long as the process. */
ndf_status ndf_get_setting(const char *key, const char **value);

/* On a GPU these are of its own memory, not of copies on the host. */
typedef struct ndf_pool {
    size_t struct_size;
    uint64_t used_bytes;  /* what arrays hold */
    uint64_t total_bytes; /* that, and the freed blocks that wait to be reused */
    uint64_t limit;       /* the most that total_bytes may grow to, or 0 for no limit */
} ndf_pool;

ndf_status ndf_get_pool(ndf_runtime *runtime, ndf_pool *pool);

/* Sets the limit of this device alone, or lifts it with 0. An array that would pass it fails with NDF_ERROR_MEMORY. */
ndf_status ndf_set_memory_limit(ndf_runtime *runtime, uint64_t bytes);

/* Gives the idle blocks back now. Otherwise a thread of the library's does so after about two seconds. */
ndf_status ndf_free_all_blocks(ndf_runtime *runtime);
