#include "io/output/output.h"

#include "core/arrays.h"
#include "core/memory.h"
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static rg_status create(const char *path, int mode, int *file) {
    *file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (*file >= 0)
        return RG_OK;
    if (errno == ENOSPC || errno == EDQUOT)
        return rg_write_failed();
    int error = errno;
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s", path);
    return rg_fail(RG_BAD_INPUT, "cannot create a file in the folder %.900s: %s%s", dirname(folder),
                   strerror(error),
                   strstr(path, ":/") ? "; FILE:/path adds to an AnnData file, which must exist"
                                      : "");
}

rg_status rg_output_create(rg_output *output) {
    /* A replacement stays private until it gets the old file's group and mode. */
    return create(output->draft, output->target.mode < 0 ? 0666 : 0600, &output->file);
}

rg_status rg_output_join(rg_output *output, rg_status status) {
    rg_team *team = output->team;
    RG_TRY(rg_agree(team, status));
    if (team->rank > 0 && (output->file = open(output->draft, O_WRONLY | O_CLOEXEC)) < 0)
        status = rg_fail(RG_BAD_INPUT,
                         "rank %d cannot open the file that rank 0 made (%s); the output must be "
                         "on a file system that all nodes share",
                         team->rank, strerror(errno));
    return rg_agree(team, status);
}

static int close_draft(rg_output *output) {
    int result = output->file >= 0 ? close(output->file) : 0;
    output->file = -1;
    return result;
}

static rg_status try_draft(rg_output *output) {
    rg_team *team = output->team;
    (void)snprintf(output->draft, PATH_MAX, "%s.trial.part", output->target.stem);
    rg_status status = rg_output_join(output, team->rank == 0 ? rg_output_create(output) : RG_OK);
    (void)close_draft(output);
    /* NFS cannot remove a file that is open, so rank 0 waits until it is closed everywhere. */
    status = rg_agree(team, status);
    if (team->rank == 0)
        rg_output_abandon(output);
    (void)snprintf(output->draft, PATH_MAX, "%s.part", output->target.stem);
    return status;
}

rg_status rg_output_open(rg_team *team, rg_status status, const char *path, bool verify,
                         rg_output *output) {
    *output = (rg_output){.team = team,
                          .target.mode = -1,
                          .verify = verify,
                          .file = -1,
                          .original = -1,
                          .page_bytes = sysconf(_SC_PAGESIZE)};
    if (status == RG_OK && team->rank == 0)
        status = rg_find_target(path, team->size, &output->target);
    RG_TRY(rg_team_share(team, status, &output->target, sizeof output->target));
    if (output->target.kind == RG_TO_NOWHERE)
        return RG_OK;
    RG_TRY(rg_agree_max(team, try_draft(output), &output->page_bytes, 1));
    return rg_agree(team, rg_host_alloc_zeroed(2 * output->page_bytes, RG_WRITTEN_EXTENTS,
                                               &output->edges, "the output's partial pages"));
}

rg_status rg_output_spool(const rg_output *output, int number, int *file) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s.%d-%d.part", output->target.stem, output->team->rank,
                   number);
    RG_TRY(create(path, 0600, file));
    unlink(path);
    return RG_OK;
}

static rg_status copy_draft(const rg_output *output, int64_t size, int stream) {
    char buffer[1 << 16];
    for (int64_t done = 0; done < size; done += sizeof buffer) {
        int64_t bytes = rg_least(sizeof buffer, size - done);
        RG_TRY(rg_team_poll(output->team));
        RG_TRY(rg_read_at(output->file, buffer, bytes, done));
        RG_TRY(rg_write_at(stream, buffer, bytes, -1));
    }
    return RG_OK;
}

static rg_status send_to_stream(rg_output *output, int64_t size) {
    const rg_target *target = &output->target;
    /* NFS shows what other hosts wrote only to a fresh open. */
    (void)close_draft(output);
    if ((output->file = open(output->draft, O_RDONLY | O_CLOEXEC)) < 0)
        return rg_write_failed();
    rg_output_abandon(output);
    if (target->inherited)
        return copy_draft(output, size, target->inherited);
    int stream = open(target->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (stream < 0)
        return rg_write_failed();
    rg_status status = copy_draft(output, size, stream);
    close(stream);
    return status;
}

/* As far as the user and the file system allow; the data matters more. */
static void keep_access(int file, const rg_target *target) {
    struct stat now;
    mode_t mode = (mode_t)target->mode;
    /* Another group must not gain the rights of the old one. */
    if (fchown(file, target->owner, target->group) != 0 &&
        fchown(file, (uid_t)-1, target->group) != 0 && fstat(file, &now) == 0 &&
        now.st_gid != target->group)
        mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
    (void)fchmod(file, mode);
}

static rg_status replace_target(const rg_output *output) {
    const rg_target *target = &output->target;
    if (target->mode >= 0)
        keep_access(output->file, target);
    if (output->original >= 0)
        RG_TRY(rg_output_check_target(output));
    if (rename(output->draft, target->path) != 0)
        return rg_write_failed();
    char path[PATH_MAX];
    memcpy(path, target->path, sizeof path);
    int folder = open(dirname(path), O_RDONLY | O_CLOEXEC);
    if (folder >= 0) {
        (void)fsync(folder);
        close(folder);
    }
    return RG_OK;
}

/* Network file systems may report a full disk no earlier than this. */
static rg_status sync_draft(rg_output *output) {
    if (fsync(output->file) != 0 && errno != EINVAL)
        return rg_write_failed();
    if (output->team->rank > 0)
        return close_draft(output) == 0 ? RG_OK : rg_write_failed();
    /* Rank 0 may have read ahead into pages that others filled later, and an NFS client does not
     * notice changes to a file that it is writing itself. */
    struct statfs system;
    if (fstatfs(output->file, &system) == 0 && system.f_type == NFS_SUPER_MAGIC)
        (void)posix_fadvise(output->file, 0, 0, POSIX_FADV_DONTNEED);
    return RG_OK;
}

rg_status rg_output_publish(rg_output *output, rg_status status) {
    rg_team *team = output->team;
    if (status == RG_OK && team->rank > 0)
        status = sync_draft(output);
    status = rg_output_write_edges(output, status);
    if (status == RG_OK && team->rank == 0)
        status = sync_draft(output);
    int64_t size = 0;
    for (int e = 0; e < RG_EXTENTS; e++)
        size = output->extents[e].end > size ? output->extents[e].end : size;
    RG_TRY(rg_agree_max(team, status, &size, 1));
    if (output->verify)
        RG_TRY(rg_agree(team, rg_output_read_back(output, size)));
    if (team->rank == 0)
        status = output->target.kind == RG_TO_FILE ? replace_target(output)
                                                   : send_to_stream(output, size);
    return rg_agree(team, status);
}

void rg_output_abandon(const rg_output *output) {
    if (*output->draft)
        unlink(output->draft);
}

void rg_output_close(rg_output *output) {
    (void)close_draft(output);
    rg_output_abandon(output);
    if (output->original >= 0)
        close(output->original);
    output->original = -1;
    free(output->edges);
    output->edges = NULL;
}
