#include "io/source.h"

#include "core/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static rg_status copy_path(const char *path, char **copy) {
    path += strspn(path, "/");
    size_t length = strlen(path);
    while (length > 0 && path[length - 1] == '/')
        length--;
    RG_TRY(rg_host_alloc_zeroed((int64_t)length + 2, 1, copy, "a path"));
    **copy = '/';
    memcpy(*copy + 1, path, length);
    return RG_OK;
}

rg_status rg_contents_add(rg_contents *contents, const char *path) {
    RG_TRY(rg_host_resize(contents->count + 1, sizeof(char *), &contents->paths, "a list"));
    RG_TRY(copy_path(path, &contents->paths[contents->count]));
    contents->count++;
    return RG_OK;
}

rg_status rg_contents_choose(rg_contents *contents, const char *path) {
    return copy_path(path, &contents->chosen);
}

rg_status rg_contents_refuse_with(const rg_contents *contents, const char *problem) {
    enum { SHOWN_BYTES = 1000 };
    char list[SHOWN_BYTES + 1] = "";
    int shown = 0;
    for (size_t used = 0; shown < contents->count; shown++) {
        if (used + strlen(contents->paths[shown]) + 2 > SHOWN_BYTES)
            break;
        used += (size_t)sprintf(list + used, "%s%s", shown ? ", " : "", contents->paths[shown]);
    }
    return rg_fail(RG_BAD_INPUT, "%s; name one as FILE:/path, from: %s%s", problem, list,
                   shown < contents->count ? " and more" : "");
}

rg_status rg_contents_refuse(const rg_contents *contents, const char *wanted) {
    char problem[256] = "the file holds several matrices";
    if (wanted)
        (void)snprintf(problem, sizeof problem, "there is no matrix at %.200s", wanted);
    return rg_contents_refuse_with(contents, problem);
}

void rg_contents_release(rg_contents *contents) {
    for (int i = 0; i < contents->count; i++)
        free(contents->paths[i]);
    free(contents->paths);
    free(contents->chosen);
    *contents = (rg_contents){0};
}
