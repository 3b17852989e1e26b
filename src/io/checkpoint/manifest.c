#include "io/checkpoint/manifest.h"

#include "io/checkpoint/folder.h"
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME "rowgemm-checkpoint.json"
#define DRAFT NAME ".part"
#define REMEDY "; remove the folder to start afresh, or name another"

/* Of the files in docs/resume.md. Every later release must read this one. */
enum { FORMAT_VERSION = 1 };

static rg_status refuse_difference(const char *key, const json_t *saved, const json_t *wanted) {
    char *was = json_dumps(saved, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    char *is = json_dumps(wanted, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    rg_status status = rg_fail(
        RG_BAD_INPUT, "it is of another product: %.100s was %.200s, and is now %.200s" REMEDY, key,
        was ? was : "not given", is ? is : "not given");
    free(was);
    free(is);
    return status;
}

static rg_status compare(const json_t *saved, const json_t *wanted) {
    const json_t *both[] = {wanted, saved}, *unused = NULL;
    const char *key = NULL;
    for (int i = 0; i < 2; i++)
        json_object_foreach((json_t *)both[i], key, unused) {
            const json_t *was = json_object_get(saved, key), *is = json_object_get(wanted, key);
            if (!json_equal(was, is))
                return refuse_difference(key, was, is);
        }
    return RG_OK;
}

static rg_status judge(const json_t *manifest, const json_t *product, int64_t *id) {
    json_int_t version = json_integer_value(json_object_get(manifest, "format_version"));
    const json_t *saved = json_object_get(manifest, "product");
    *id = json_integer_value(json_object_get(manifest, "id"));
    if (version > FORMAT_VERSION)
        return rg_fail(RG_UNSUPPORTED,
                       "it has format version %lld, and this rowgemm reads up to %d; resume with "
                       "the release that wrote it",
                       (long long)version, FORMAT_VERSION);
    if (version < 1 || *id <= 0 || !json_is_object(saved))
        return rg_fail(RG_BAD_INPUT, NAME " is damaged" REMEDY);
    return compare(saved, product);
}

rg_status rg_manifest_check(int folder, const json_t *product, int64_t *id) {
    *id = 0;
    int file = openat(folder, NAME, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT ? RG_OK
                               : rg_fail(RG_BAD_INPUT, "cannot read " NAME ": %s", strerror(errno));
    json_t *manifest = json_loadfd(file, 0, NULL);
    close(file);
    rg_status status = judge(manifest, product, id);
    json_decref(manifest);
    return status;
}

rg_status rg_manifest_write(int folder, const json_t *product, int64_t *id) {
    *id = rg_fresh_number();
    int file = openat(folder, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return rg_write_failed();
    json_t *manifest = json_pack("{si sI sO}", "format_version", FORMAT_VERSION, "id",
                                 (json_int_t)*id, "product", product);
    char *text = json_dumps(manifest, JSON_INDENT(2));
    rg_status status = text ? rg_write_at(file, text, (int64_t)strlen(text), 0)
                            : rg_fail(RG_NO_MEMORY, "out of memory for " NAME);
    if (status == RG_OK &&
        ((errno = rg_folder_sync(folder, DRAFT)) || renameat(folder, DRAFT, folder, NAME) != 0))
        status = rg_write_failed();
    close(file);
    free(text);
    json_decref(manifest);
    return status;
}

void rg_manifest_remove(int folder) {
    (void)unlinkat(folder, DRAFT, 0);
    (void)unlinkat(folder, NAME, 0);
}
