#define _POSIX_C_SOURCE 200809L

#include <unistd.h>

#include "support.h"

static int report_has(ndf_profile_format format, const char *part) {
    size_t length, again;
    OK(ndf_profile_text(format, NULL, 0, &length));
    char *text = malloc(length + 1);
    OK(ndf_profile_text(format, text, length + 1, &again));
    ASSERT(again == length && strlen(text) == length);
    int found = strstr(text, part) != NULL;
    free(text);
    return found;
}

static void saves(void) {
    char folder[] = "/tmp/ndfuse-XXXXXX", path[64], start[16] = "";
    ASSERT(mkdtemp(folder));
    sprintf(path, "%s/profile.html", folder);
    OK(ndf_profile_save(path));
    FILE *file = fopen(path, "r");
    ASSERT(file && fgets(start, sizeof start, file) && strcmp(start, "<!doctype html>") == 0);
    ASSERT(fclose(file) == 0 && remove(path) == 0 && rmdir(folder) == 0);
    REFUSED(VALUE, "No such file", ndf_profile_save(path));
    REFUSED(VALUE, "must end in", ndf_profile_save("profile.pdf"));
    REFUSED(VALUE, "`path` is NULL", ndf_profile_save(NULL));
}

void test_profile(void) {
    size_t length;
    char small[7];
    REFUSED(VALUE, "no profile is running", ndf_profile_stop());
    REFUSED(VALUE, "no profile has been stopped", ndf_profile_text(NDF_PROFILE_TABLE, NULL, 0, &length));

    ndf_array *numbers = counting(SHAPE(LARGE));
    OK(ndf_profile_start());
    REFUSED(VALUE, "already running", ndf_profile_start());
    ASSERT(total(numbers) == LARGE * (LARGE - 1.0) / 2);
    OK(ndf_profile_stop());

    ASSERT(report_has(NDF_PROFILE_TABLE, "sum [40000]") && !report_has(NDF_PROFILE_TABLE, "arange"));
    ASSERT(report_has(NDF_PROFILE_JSON, "\"name\":\"sum\",\"file\":\"ndf_reduce\",\"line\":0,\"count\":1"));
    ASSERT(report_has(NDF_PROFILE_CHROME_TRACE, "traceEvents") && report_has(NDF_PROFILE_HTML, "<canvas"));
    OK(ndf_profile_text(NDF_PROFILE_TABLE, small, sizeof small, &length));
    ASSERT(strcmp(small, "ndfuse") == 0 && length > sizeof small);
    REFUSED(VALUE, "5 is no ndf_profile_format", ndf_profile_text(5, NULL, 0, &length));
    REFUSED(VALUE, "`text` is NULL", ndf_profile_text(NDF_PROFILE_JSON, NULL, 1, &length));
    REFUSED(VALUE, "`length` is NULL", ndf_profile_text(NDF_PROFILE_JSON, NULL, 0, NULL));
    saves();
}
