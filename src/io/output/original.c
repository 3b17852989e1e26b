/* Starts a draft as a copy of the target, and makes sure that no change to the target is lost. */
#include "io/output/output.h"

#include "core/arrays.h"
#include "core/memory.h"
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { STEP_BYTES = 16 << 20, LOCK_TRIES = 200, LOCK_PAUSE_MICROSECONDS = 10000 };

/* The file system may share the blocks, or copy them on its server. Not all can do either. */
static rg_status copy_step(const rg_output *output, char *buffer, int64_t done, int64_t bytes) {
    off_t from = done, to = done;
    if (copy_file_range(output->original, &from, output->file, &to, (size_t)bytes, 0) == bytes)
        return RG_OK;
    RG_TRY(rg_read_at(output->original, buffer, bytes, done));
    return rg_write_at(output->file, buffer, bytes, done);
}

/* HDF5 holds this lock while a file is open for writing, and may not have saved all yet. */
static rg_status refuse_if_being_written(int file) {
    if (flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return rg_fail(RG_BAD_INPUT,
                       "another program has the file open for writing, so it was left "
                       "as it was; close it there first");
    (void)flock(file, LOCK_UN);
    return RG_OK;
}

rg_status rg_output_watch_target(rg_output *output) {
    if (output->original >= 0)
        return RG_OK;
    output->original = open(output->target.path, O_RDWR | O_CLOEXEC);
    if (output->original < 0 || fstat(output->original, &output->copied) != 0)
        return rg_write_failed();
    return RG_OK;
}

rg_status rg_output_copy_target(rg_output *output) {
    RG_TRY(rg_output_watch_target(output));
    RG_TRY(refuse_if_being_written(output->original));
    char *buffer = NULL;
    rg_status status = rg_host_alloc(STEP_BYTES, 1, &buffer, "copying the file");
    for (int64_t done = 0; status == RG_OK && done < output->copied.st_size; done += STEP_BYTES) {
        status = rg_team_poll(output->team);
        if (status == RG_OK)
            status = copy_step(output, buffer, done,
                               rg_least(STEP_BYTES, output->copied.st_size - done));
    }
    free(buffer);
    return status;
}

/* Keeps another job from renaming between this one's check and its rename. It lasts until the
 * output is closed. Many mounts have no locks, and on NFS a reader's is in the way, so it is not
 * required.
 */
static void try_to_lock(int file) {
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    for (int i = 0; i < LOCK_TRIES && fcntl(file, F_OFD_SETLK, &whole) != 0 && errno == EAGAIN; i++)
        usleep(LOCK_PAUSE_MICROSECONDS);
}

rg_status rg_output_check_target(const rg_output *output) {
    const struct stat *then = &output->copied;
    struct stat now;
    RG_TRY(refuse_if_being_written(output->original));
    try_to_lock(output->original);
    /* NFS asks the server only when a file is opened. */
    int file = open(output->target.path, O_RDONLY | O_CLOEXEC);
    bool same = file >= 0 && fstat(file, &now) == 0 && now.st_ino == then->st_ino &&
                now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
                now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
    if (file >= 0)
        close(file);
    return same ? RG_OK
                : rg_fail(RG_IO_FAILED,
                          "another program changed the file while the result was being "
                          "added, so it was left as that program made it; run again");
}
