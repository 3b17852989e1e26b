#include "io/hdf5/source.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A name that is too long becomes empty, and so is not found. */
static void join(const char *folder, const char *file, char *name) {
    bool alone = !*folder || *file == '/';
    if (snprintf(name, PATH_MAX, "%s%s%s", alone ? "" : folder, alone ? "" : "/", file) >= PATH_MAX)
        *name = '\0';
}

/* In the value of the variable, a leading ${ORIGIN} is the folder of the dataset's file. */
static void read_prefix(hid_t dataset, const char *variable, char *prefix) {
    static const char origin[] = "${ORIGIN}";
    const char *value = getenv(variable);
    char own[PATH_MAX] = "";
    H5Fget_name(dataset, own, sizeof own);
    if (value && strncmp(value, origin, strlen(origin)) == 0)
        (void)snprintf(prefix, PATH_MAX, "%s/%s", dirname(own), value + strlen(origin));
    else
        (void)snprintf(prefix, PATH_MAX, "%s", value ? value : "");
}

void rg_h5_external_name(hid_t dataset, const char *stored, char *name) {
    char prefix[PATH_MAX];
    read_prefix(dataset, "HDF5_EXTFILE_PREFIX", prefix);
    join(prefix, stored, name);
}

bool rg_h5_source_name(const char *pattern, int block, char *name) {
    bool numbered = false;
    char *end = name;
    for (const char *at = pattern; *at && end < name + PATH_MAX - 16; at++) {
        bool escaped = *at == '%' && at[1];
        at += escaped;
        if (escaped && *at == 'b') {
            end += sprintf(end, "%d", block);
            numbered = true;
        } else {
            *end++ = *at;
        }
    }
    *end = '\0';
    return numbered;
}

/* Returns whether there is such a file. HDF5 may yet be unable to open it. */
static bool try_folder(const char *folder, const char *file, char *name) {
    struct stat about;
    join(folder, file, name);
    return stat(name, &about) == 0;
}

static bool find_source(hid_t dataset, const char *file, char *name) {
    if (*file == '/' && try_folder("", file, name))
        return true;
    file = *file == '/' ? strrchr(file, '/') + 1 : file;
    const char *listed = getenv("HDF5_VDS_PREFIX");
    char folders[PATH_MAX], own[PATH_MAX] = "";
    (void)snprintf(folders, sizeof folders, "%s", listed ? listed : "");
    for (char *rest = folders; rest && *rest;)
        if (try_folder(strsep(&rest, ":"), file, name))
            return true;
    read_prefix(dataset, "HDF5_VDS_PREFIX", folders);
    if (*folders && try_folder(folders, file, name))
        return true;
    H5Fget_name(dataset, own, sizeof own);
    bool resolved = realpath(own, folders) != NULL;
    return try_folder(dirname(own), file, name) || try_folder("", file, name) ||
           (resolved && try_folder(dirname(folders), file, name));
}

static rg_status open_file(hid_t dataset, const char *file, hid_t *opened) {
    if (strcmp(file, ".") == 0) {
        *opened = H5Iget_file_id(dataset);
        return RG_OK;
    }
    char name[PATH_MAX];
    struct stat about;
    if (!find_source(dataset, file, name) || stat(name, &about) != 0 || !S_ISREG(about.st_mode))
        return rg_fail(RG_BAD_INPUT,
                       "the file is missing; put it back, or set HDF5_VDS_PREFIX to its folder");
    return rg_h5_open(name, opened);
}

rg_status rg_h5_source_open(hid_t dataset, const char *file, const char *path, hid_t *source) {
    hid_t opened = 0;
    RG_TRY(open_file(dataset, file, &opened));
    *source = H5Dopen2(opened, path, H5P_DEFAULT);
    rg_status status =
        *source < 0 ? rg_h5_fail(RG_BAD_INPUT, "the dataset is missing or damaged") : RG_OK;
    rg_h5_close(opened);
    return status;
}
