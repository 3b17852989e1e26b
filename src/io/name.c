#include "io/name.h"

#include "io/text/ascii.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

rg_status rg_name_parse(const char *text, rg_name *name) {
    size_t length = strlen(text);
    *name = (rg_name){0};
    if (length == 0)
        return rg_fail(RG_BAD_INPUT, "the name of a matrix is empty");
    if (length >= sizeof name->file)
        return rg_fail(RG_BAD_INPUT, "%.60s...: the name is over the limit of %d bytes", text,
                       PATH_MAX - 1);
    memcpy(name->file, text, length);
    if (strncmp(text, "gen:", 4) == 0) {
        name->generator = text + 4;
        return RG_OK;
    }
    while (access(name->file, F_OK) != 0) {
        char *colon = strrchr(name->file, ':');
        if (!colon) {
            /* Nothing exists, so the error should be about the likeliest file. */
            const char *split = strstr(text, ":/");
            memcpy(name->file, text, length);
            name->file[split && split > text ? (size_t)(split - text) : length] = '\0';
            name->path = NULL;
            break;
        }
        *colon = '\0';
        name->path = text + (colon - name->file) + 1;
    }
    if (name->path && !*name->path)
        name->path = NULL;
    return RG_OK;
}

static bool same_file(const char *one, const char *other) {
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* The name of a 10x folder stands for its three files. */
static bool is_part_of_folder(const char *folder, const char *path) {
    static const char *const parts[] = {"matrix.mtx", "features.tsv", "genes.tsv", "barcodes.tsv"};
    DIR *listing = opendir(folder);
    bool found = false;
    char file[2 * PATH_MAX];
    for (const struct dirent *entry = NULL; listing && !found && (entry = readdir(listing));) {
        (void)snprintf(file, sizeof file, "%s/%s", folder, entry->d_name);
        for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
            found |= rg_ends_packed_with(file, parts[i]) && same_file(file, path);
    }
    if (listing)
        closedir(listing);
    return found;
}

bool rg_name_is_file(const char *text, const char *path) {
    rg_name name;
    return text && path && rg_name_parse(text, &name) == RG_OK && !name.generator &&
           (same_file(name.file, path) || is_part_of_folder(name.file, path));
}

bool rg_ends_with(const char *text, const char *ending) {
    size_t length = strlen(text), tail = strlen(ending);
    return length >= tail && rg_starts_with(text + length - tail, ending);
}

bool rg_ends_packed_with(const char *text, const char *ending) {
    static const char *const packed[] = {".gz", ".bz2", ".xz", ".zst"};
    size_t length = strlen(text), tail = strlen(ending);
    for (size_t i = 0; i < sizeof packed / sizeof *packed; i++)
        length -= rg_ends_with(text, packed[i]) ? strlen(packed[i]) : 0;
    return length >= tail && rg_starts_with(text + length - tail, ending);
}
