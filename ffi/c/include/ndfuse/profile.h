/* Where the time goes. Include ndfuse.h, not this file.
 *
 * A profile covers all threads and devices, and the process has one at a time. While it runs, a GPU is waited for after
 * each launch. C tells no source line, so work is put down to the function that recorded it. */

typedef int32_t ndf_profile_format;
enum {
    NDF_PROFILE_TABLE = 1,
    NDF_PROFILE_JSON = 2,         /* all the data */
    NDF_PROFILE_CHROME_TRACE = 3, /* the timeline, for Perfetto */
    NDF_PROFILE_HTML = 4          /* one page that needs nothing else */
};

/* Syncs every device, so that earlier work is left out, and starts. It is refused while a profile runs. */
ndf_status ndf_profile_start(void);

/* Syncs every device, so that all the work is counted, and keeps the report until the next stop. If the sync fails, the
 * profile has still ended and has its report. */
ndf_status ndf_profile_stop(void);

/* Stores the length of the latest report in bytes, without its final null. As snprintf does, it also writes as much of
 * the text as fits in `capacity` bytes, with a null. `text` may be NULL if `capacity` is 0. */
ndf_status ndf_profile_text(ndf_profile_format format, char *text, size_t capacity, size_t *length);

/* Writes the latest report to a file whose name, in UTF-8, ends in .txt, .json, .trace.json or .html. */
ndf_status ndf_profile_save(const char *path);
