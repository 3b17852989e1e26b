/* Works out what an output path means. */
#include "io/output/output.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static rg_status refuse(int error) {
    return rg_fail(RG_BAD_INPUT, "cannot write the file: %s", strerror(error));
}

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* Unlike realpath, this follows a link to a file that does not exist yet. */
static rg_status follow_links(char *path) {
    char link[PATH_MAX];
    for (int hops = 0; hops < 40; hops++) {
        ssize_t length = readlink(path, link, sizeof link - 1);
        if (length < 0)
            return RG_OK;
        link[length] = '\0';
        int kept = *link == '/' ? 0 : folder_length(path);
        if (kept + length >= PATH_MAX)
            return refuse(ENAMETOOLONG);
        memcpy(path + kept, link, (size_t)length + 1);
    }
    return refuse(ELOOP);
}

static rg_status classify(const struct stat *about, rg_target *target) {
    struct stat other;
    if (S_ISDIR(about->st_mode))
        return rg_fail(RG_BAD_INPUT, "this is a folder; name a file in it");
    if (S_ISCHR(about->st_mode) && stat("/dev/null", &other) == 0 &&
        other.st_rdev == about->st_rdev) {
        target->kind = RG_TO_NOWHERE;
        return RG_OK;
    }
    for (int file = STDERR_FILENO; file >= STDOUT_FILENO; file--)
        if (fstat(file, &other) == 0 && other.st_dev == about->st_dev &&
            other.st_ino == about->st_ino)
            target->inherited = file;
    if (!target->inherited && (S_ISBLK(about->st_mode) || S_ISSOCK(about->st_mode)))
        return rg_fail(RG_BAD_INPUT, "this is a block device or a socket, not a file");
    if (!target->inherited && access(target->path, W_OK) != 0)
        return refuse(errno);
    target->kind = S_ISREG(about->st_mode) && !target->inherited ? RG_TO_FILE : RG_TO_STREAM;
    target->mode = (int)(about->st_mode & 0777);
    target->owner = about->st_uid;
    target->group = about->st_gid;
    return RG_OK;
}

static rg_status name_stem(int ranks, rg_target *target) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const char *folder = target->path, *slash = "";
    int length = folder_length(target->path);
    const char *name = target->path + length;
    if (target->kind == RG_TO_STREAM) {
        /* Several ranks need a folder that they share. */
        folder = ranks > 1 ? "." : getenv("TMPDIR");
        folder = folder && *folder ? folder : P_tmpdir;
        length = (int)strlen(folder);
        slash = "/";
    }
    if (snprintf(target->stem, sizeof target->stem, "%.*s%s.%.64s.%x-%lx-%lx", length, folder,
                 slash, name, (unsigned)getpid(), (unsigned long)now.tv_sec,
                 (unsigned long)now.tv_nsec) >= (int)sizeof target->stem)
        return refuse(ENAMETOOLONG);
    return RG_OK;
}

rg_status rg_find_target(const char *path, int ranks, rg_target *target) {
    struct stat about;
    if (!*path)
        return rg_fail(RG_BAD_INPUT, "the output's name is empty");
    if (snprintf(target->path, PATH_MAX, "%s", path) >= PATH_MAX)
        return refuse(ENAMETOOLONG);
    if (stat(path, &about) == 0)
        RG_TRY(classify(&about, target));
    else if (errno != ENOENT)
        return refuse(errno);
    if (target->kind == RG_TO_FILE)
        RG_TRY(follow_links(target->path));
    return target->kind == RG_TO_NOWHERE ? RG_OK : name_stem(ranks, target);
}
