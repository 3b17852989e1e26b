/* Preloaded, it is a file system without locks that tells what is done to drafts and spools.
 * FS_LOG      a file that gets the lines "HOST PID create|read|write NAME OFFSET BYTES"
 * FS_DAMAGE   "draft" or "spool": a write to one that covers byte FS_OFFSET changes it
 * FS_HOSTS    a letter for each rank, to be its host's name */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static const char *setting(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value ? value : otherwise;
}

static char host(void) {
    const char *rank = setting("OMPI_COMM_WORLD_RANK", setting("PMI_RANK", "0"));
    const char *hosts = setting("FS_HOSTS", "");
    size_t place = strtoul(rank, NULL, 10);
    return *(place < strlen(hosts) ? hosts + place : "a");
}

int MPI_Get_processor_name(char *name, int *length);
int MPI_Get_processor_name(char *name, int *length) {
    *length = snprintf(name, 2, "%c", host());
    return 0;
}

/* Logs the action if the file is temporary, and says which kind it is. */
static const char *note(int file, const char *action, off_t offset, size_t bytes) {
    char link[64], path[PATH_MAX] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    char *end = readlink(link, path, sizeof path - 1) > 0 ? strstr(path, ".part") : NULL;
    if (!end)
        return "other";
    const char *kind = strstr(end, "(deleted)") ? "spool" : "draft";
    end[strlen(".part")] = '\0';
    FILE *log = fopen(setting("FS_LOG", "/dev/null"), "a");
    if (log) {
        (void)fprintf(log, "%c %d %s %s %lld %zu\n", host(), getpid(), action,
                      strrchr(path, '/') + 1, (long long)offset, bytes);
        (void)fclose(log);
    }
    return kind;
}

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(rest, int) : 0;
    va_end(rest);
    int file = REAL(open)(path, flags, mode);
    if (file >= 0 && (flags & O_EXCL))
        note(file, "create", 0, 0);
    return file;
}

ssize_t pread(int file, void *data, size_t bytes, off_t offset) {
    if ((fcntl(file, F_GETFL) & O_ACCMODE) == O_RDONLY)
        note(file, "read", offset, bytes);
    return REAL(pread)(file, data, bytes, offset);
}

ssize_t pwrite(int file, const void *data, size_t bytes, off_t offset) {
    const char *kind = note(file, "write", offset, bytes);
    ssize_t written = REAL(pwrite)(file, data, bytes, offset);
    off_t at = strtol(setting("FS_OFFSET", "0"), NULL, 10);
    if (strcmp(kind, setting("FS_DAMAGE", "")) == 0 && at >= offset && at < offset + written)
        REAL(pwrite)(file, &(char){(char)(((const char *)data)[at - offset] ^ 1)}, 1, at);
    return written;
}

int fcntl(int file, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if ((command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK ||
         command == F_OFD_SETLKW) &&
        strcmp(note(file, "lock", 0, 0), "other") != 0) {
        errno = ENOLCK;
        return -1;
    }
    return REAL(fcntl)(file, command, argument);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
