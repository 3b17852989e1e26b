/* Preloaded, it stops a process part of the way through what it writes, even within one write.
 * STOP_IN      only files with this in their paths count
 * STOP_BYTES   how many bytes they get first
 * STOP_SIGNAL  the number of the signal that the process then gets; without it the disk is full
 * STOP_DELAY   microseconds more until that signal, in which the process goes on
 * SYNC_LOG     a file that gets the line "NAME SIZE" for each sync of those files */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static long setting(const char *name, long otherwise) {
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : otherwise;
}

static bool counts(int file, char path[PATH_MAX]) {
    char link[64];
    const char *part = getenv("STOP_IN");
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return part && readlink(link, path, PATH_MAX - 1) > 0 && strstr(path, part);
}

static void send_signal(int signal_number, long delay) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal_number};
    struct itimerspec when = {.it_value = {delay / 1000000, delay % 1000000 * 1000}};
    if (delay == 0)
        (void)raise(signal_number);
    else if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
        (void)timer_settime(timer, 0, &when, NULL);
}

ssize_t pwrite(int file, const void *data, size_t bytes, off_t offset) {
    static atomic_long written;
    static atomic_bool sent;
    char path[PATH_MAX] = "";
    if (sent || !counts(file, path))
        return REAL(pwrite)(file, data, bytes, offset);
    long left = setting("STOP_BYTES", LONG_MAX) - written;
    if (left > 0) {
        ssize_t put = REAL(pwrite)(file, data, bytes < (size_t)left ? bytes : (size_t)left, offset);
        written += put > 0 ? put : 0;
        return put;
    }
    if (!getenv("STOP_SIGNAL")) {
        errno = ENOSPC;
        return -1;
    }
    sent = true;
    send_signal((int)setting("STOP_SIGNAL", 0), setting("STOP_DELAY", 0));
    return REAL(pwrite)(file, data, bytes, offset);
}

int fdatasync(int file) {
    char path[PATH_MAX] = "";
    struct stat about;
    const char *name = getenv("SYNC_LOG");
    FILE *log = name && counts(file, path) && fstat(file, &about) == 0 ? fopen(name, "a") : NULL;
    if (log) {
        (void)fprintf(log, "%s %lld\n", strrchr(path, '/') + 1, (long long)about.st_size);
        (void)fclose(log);
    }
    return REAL(fdatasync)(file);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
