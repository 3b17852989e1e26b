#include "io/checkpoint/folder.h"

#include "io/file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Returns 0 or an errno. */
static int make_folders(const char *path) {
    char parent[PATH_MAX];
    (void)snprintf(parent, sizeof parent, "%s", path);
    for (char *slash = strchr(parent + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(parent, 0777);
        *slash = '/';
    }
    return mkdir(path, 0777) == 0 || errno == EEXIST ? 0 : errno;
}

rg_status rg_folder_open(const char *path, bool makes, int *folder) {
    int error = makes ? make_folders(path) : 0;
    if ((*folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0)
        return RG_OK;
    errno = error ? error : errno;
    if (errno == ENOSPC || errno == EDQUOT)
        return rg_write_failed();
    return rg_fail(RG_BAD_INPUT, "cannot %s the folder: %s%s", error ? "make" : "open",
                   strerror(errno), makes ? "" : "; all nodes must share it");
}

rg_status rg_folder_visit(int folder, rg_file_visitor *visit, void *context) {
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    if (count < 0)
        return rg_fail(RG_IO_FAILED, "cannot list the folder: %s", strerror(errno));
    rg_status status = RG_OK;
    for (int i = 0; i < count; i++) {
        if (status == RG_OK)
            status = visit(context, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return status;
}

bool rg_numbers_in_name(const char *name, const char *prefix, int count, int64_t *numbers) {
    if (strncmp(name, prefix, strlen(prefix)) != 0 || strlen(name) >= RG_FILE_NAME_BYTES)
        return false;
    char *rest = (char *)name + strlen(prefix);
    for (int i = 0; i < count; i++)
        if (rest[0] != '.' || !isdigit((unsigned char)rest[1]) ||
            (numbers[i] = strtoll(rest + 1, &rest, 10)) == LLONG_MAX)
            return false;
    return !*rest;
}

int rg_folder_sync(int folder, const char *name) {
    int file = openat(folder, name, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return errno;
    int error = fdatasync(file) == 0 || errno == EINVAL ? 0 : errno;
    close(file);
    (void)fsync(folder);
    return error;
}

int64_t rg_fresh_number(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
