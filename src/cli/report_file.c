/* Saves the report. */
#include "cli/paths.h"
#include "cli/report.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static rowgemm_status cannot_write(rowgemm_status status, const char *path, int error) {
    return cli_fail(status, "%s: cannot write the report: %s", path, strerror(error));
}

/* A pipe or a device, which is written in place. */
static bool is_stream(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode);
}

static bool is_standard_output(const char *path) {
    struct stat file;
    struct stat output;
    return stat(path, &file) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
           file.st_dev == output.st_dev && file.st_ino == output.st_ino;
}

/* Gives `file` the owner, group and mode that `target` has or would get, as far as allowed. */
static void copy_access(const char *target, int file) {
    mode_t mask = umask(0);
    (void)umask(mask);
    struct stat old, now;
    bool exists = stat(target, &old) == 0;
    mode_t mode = exists ? old.st_mode & 0777 : 0666 & ~mask;
    /* Another group must not gain the rights of the old one. */
    if (exists && fchown(file, old.st_uid, old.st_gid) != 0 &&
        fchown(file, (uid_t)-1, old.st_gid) != 0 && fstat(file, &now) == 0 &&
        now.st_gid != old.st_gid)
        mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
    (void)fchmod(file, mode);
}

static FILE *create_beside(const char *target, char temporary[PATH_MAX]) {
    int folder = (int)(strrchr(target, '/') - target);
    (void)snprintf(temporary, PATH_MAX, "%.*s/.rowgemm-report-XXXXXX", folder, target);
    int descriptor = mkstemp(temporary);
    if (descriptor < 0)
        return NULL;
    copy_access(target, descriptor);
    return fdopen(descriptor, "w");
}

rowgemm_status cli_check_saving(const cli_request *request, const char *path) {
    if (!path || is_stream(path))
        return ROWGEMM_OK;
    if (cli_same_file(cli_text(request, "output"), path) ||
        rowgemm_name_is_file(cli_text(request, "output"), path) ||
        cli_is_input(request, request->operand_count, path))
        return cli_fail(ROWGEMM_BAD_INPUT, "%s: the report would replace another file of this job",
                        path);
    if (is_standard_output(path))
        return ROWGEMM_OK;
    CLI_TRY(cli_refuse_dash(path));
    char target[PATH_MAX];
    struct stat old;
    if (!cli_resolve(path, target) || (access(target, W_OK) != 0 && errno != ENOENT))
        return cannot_write(ROWGEMM_BAD_INPUT, path, errno);
    if (stat(target, &old) == 0 && S_ISDIR(old.st_mode))
        return cannot_write(ROWGEMM_BAD_INPUT, path, EISDIR);

    char temporary[PATH_MAX];
    FILE *file = create_beside(target, temporary);
    if (!file)
        return cannot_write(ROWGEMM_BAD_INPUT, path, errno);
    (void)fclose(file);
    (void)unlink(temporary);
    return ROWGEMM_OK;
}

/* Returns the error's number, or 0. */
static int write_and_close(FILE *file, const json_t *report, bool sync) {
    if (!file)
        return errno;
    int error = cli_dump_json(report, file) && (!sync || fsync(fileno(file)) == 0) ? 0 : errno;
    return fclose(file) != 0 && !error ? errno : error;
}

static int replace(const char *path, const json_t *report) {
    char target[PATH_MAX];
    char temporary[PATH_MAX];
    FILE *file = cli_resolve(path, target) ? create_beside(target, temporary) : NULL;
    if (!file)
        return errno;
    int error = write_and_close(file, report, true);
    if (!error && rename(temporary, target) != 0)
        error = errno;
    if (error)
        (void)unlink(temporary);
    return error;
}

rowgemm_status cli_save_report(const char *path, const json_t *report) {
    int error = 0;
    if (is_standard_output(path))
        error = cli_dump_json(report, stdout) ? 0 : errno;
    else if (is_stream(path))
        error = write_and_close(fopen(path, "w"), report, false);
    else
        error = replace(path, report);
    return error ? cannot_write(ROWGEMM_IO_FAILED, path, error) : ROWGEMM_OK;
}
