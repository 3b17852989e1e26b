#include "cli/paths.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Resolves the folder alone. */
static bool resolve_folder(const char *path, char resolved[PATH_MAX]) {
    const char *slash = strrchr(path, '/');
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    if (!realpath(folder, resolved))
        return false;
    size_t length = strlen(resolved);
    int added = snprintf(resolved + length, PATH_MAX - length, "/%s", slash ? slash + 1 : path);
    errno = ENAMETOOLONG;
    return length + (size_t)added < PATH_MAX;
}

bool cli_resolve(const char *path, char resolved[PATH_MAX]) {
    if (realpath(path, resolved))
        return true;
    if (errno != ENOENT || !resolve_folder(path, resolved))
        return false;
    /* What is left may be links to a missing file. They end, or realpath would have said ELOOP. */
    char link[PATH_MAX], next[2 * PATH_MAX];
    for (ssize_t length = 0; (length = readlink(resolved, link, sizeof link)) > 0;) {
        int kept = *link == '/' ? 0 : (int)(strrchr(resolved, '/') + 1 - resolved);
        (void)snprintf(next, sizeof next, "%.*s%.*s", kept, resolved, (int)length, link);
        if (!resolve_folder(next, resolved))
            return false;
    }
    return true;
}

static bool same_inode(const char *one, const char *other) {
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool cli_same_file(const char *name, const char *path) {
    char a[PATH_MAX], b[PATH_MAX];
    if (name && same_inode(name, path))
        return true;
    /* A file that is yet to be made is known by its name and its folder. */
    return name && cli_resolve(name, a) && cli_resolve(path, b) &&
           strcmp(strrchr(a, '/'), strrchr(b, '/')) == 0 && same_inode(dirname(a), dirname(b));
}

bool cli_is_input(const cli_request *request, int inputs, const char *path) {
    bool input = cli_same_file(cli_text(request, "config"), path) ||
                 rowgemm_name_is_file(cli_text(request, "mask"), path);
    for (int i = 0; i < inputs; i++)
        input |= rowgemm_name_is_file(request->operands[i], path);
    return input;
}

rowgemm_status cli_refuse_dash(const char *path) {
    if (strcmp(path, "-") != 0)
        return ROWGEMM_OK;
    return cli_fail(ROWGEMM_BAD_INPUT, "-: write /dev/stdout for standard output, with --quiet, "
                                       "or ./- for a file of that name");
}

/* The library's own check sees only the provenance, which has no configuration, and in which names
 * that are not UTF-8 are escaped. */
static rowgemm_status check_output_name(const cli_request *request, int inputs, const char *path) {
    struct stat file;
    if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && cli_is_input(request, inputs, path))
        return cli_fail(ROWGEMM_BAD_INPUT,
                        "%s: the output is also an input, and writing would destroy it; choose "
                        "another name",
                        path);
    return cli_refuse_dash(path);
}

rowgemm_status cli_check_output(const cli_request *request, int inputs, rowgemm_context *context,
                                const char *path) {
    rowgemm_status status =
        request->rank == 0 ? check_output_name(request, inputs, path) : ROWGEMM_OK;
    CLI_TRY(cli_agree(status));
    return rowgemm_check_output(context, path, request->options);
}
