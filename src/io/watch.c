/* Notices that a file has changed. */
#include "io/watch.h"

#include "core/memory.h"
#include "dist/comm/blame.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NFS answers stat from its cache, and asks the server when a file is opened. A pipe is left
 * unopened, as its writer would notice. Sets errno on failure. */
static bool look_at(const char *name, struct stat *about) {
    if (stat(name, about) != 0)
        return false;
    if (!S_ISREG(about->st_mode))
        return true;
    int file = open(name, O_RDONLY | O_CLOEXEC);
    bool seen = file >= 0 && fstat(file, about) == 0;
    if (file >= 0)
        close(file);
    return seen;
}

rg_status rg_watch_add(rg_watch *watch, const char *name) {
    for (int i = watch->count - 1; i >= 0; i--)
        if (strcmp(watch->files[i].name, name) == 0)
            return RG_OK;
    rg_watched file = {0};
    if (!look_at(name, &file.about))
        return rg_fail(RG_BAD_INPUT, "cannot open the file: %s", strerror(errno));
    if (!S_ISREG(file.about.st_mode))
        return RG_OK;
    size_t bytes = strlen(name) + 1;
    RG_TRY(rg_host_resize(watch->count + 1, sizeof file, &watch->files, "a list of files"));
    RG_TRY(rg_host_alloc((int64_t)bytes, 1, &file.name, "a file's name"));
    memcpy(file.name, name, bytes);
    watch->files[watch->count++] = file;
    return RG_OK;
}

static bool same_time(struct timespec a, struct timespec b) {
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* A writer can set the time of modification back, but not that of the last change. That also moves
 * with a new link, mode or owner, which do no harm. */
static bool was_written(const struct stat *then, const struct stat *now) {
    bool explained = now->st_nlink != then->st_nlink || now->st_mode != then->st_mode ||
                     now->st_uid != then->st_uid || now->st_gid != then->st_gid;
    return now->st_size != then->st_size || !same_time(now->st_mtim, then->st_mtim) ||
           (!same_time(now->st_ctim, then->st_ctim) && !explained);
}

static rg_status check_unchanged(const rg_watched *file) {
    const struct stat *then = &file->about;
    struct stat now;
    bool seen = look_at(file->name, &now);
    if (!seen && errno != ENOENT && errno != ESTALE)
        return rg_fail(RG_BAD_INPUT, "the file could not be opened throughout the reading: %s%s",
                       strerror(errno), errno == EMFILE ? "; raise ulimit -n" : "");
    const char *change = !seen                                                      ? "removed"
                         : now.st_ino != then->st_ino || now.st_dev != then->st_dev ? "replaced"
                         : now.st_size < then->st_size                              ? "truncated"
                         : was_written(then, &now)                                  ? "changed"
                                                                                    : NULL;
    if (!change)
        return RG_OK;
    return rg_fail(RG_BAD_INPUT,
                   "the file was %s while it was being read; run again when nothing is writing it",
                   change);
}

rg_status rg_watch_finish(rg_team *team, rg_status status, const rg_watch *watch) {
    if (team->broken)
        return status;
    rg_status unchanged = RG_OK;
    for (int i = 0; i < watch->count && unchanged == RG_OK; i++)
        unchanged = rg_watch_locate(check_unchanged(&watch->files[i]), watch, i);
    RG_TRY(rg_agree_blaming(team, unchanged));
    return rg_agree(team, status);
}

rg_status rg_watch_locate(rg_status status, const rg_watch *watch, int index) {
    if (status == RG_OK || index == 0)
        return status;
    return rg_fail(status, "its source %.600s: %s", watch->files[index].name, rg_message());
}

static bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

bool rg_watch_within(const rg_watch *some, const rg_watch *all) {
    for (int i = 0; i < some->count; i++) {
        int k = 0;
        while (k < all->count && !same_file(&some->files[i].about, &all->files[k].about))
            k++;
        if (k == all->count)
            return false;
    }
    return true;
}

void rg_watch_release(rg_watch *watch) {
    for (int i = 0; i < watch->count; i++)
        free(watch->files[i].name);
    free(watch->files);
    *watch = (rg_watch){0};
}
