#include "io/checkpoint/lock.h"

#include "core/arrays.h"
#include "io/checkpoint/folder.h"
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "rowgemm-lock"

/* A holder touches its file at the first interval, and counts as gone after the second. */
static const double BEAT_SECONDS = 0.5, PATIENCE_SECONDS = 30;

typedef struct file_name {
    char text[RG_FILE_NAME_BYTES];
} file_name;

static file_name name_of(int64_t number) {
    file_name name;
    (void)snprintf(name.text, sizeof name.text, PREFIX ".%" PRId64, number);
    return name;
}

static rg_status note_highest(void *context, const char *name) {
    int64_t *highest = context, number = 0;
    if (rg_numbers_in_name(name, PREFIX, 1, &number))
        *highest = rg_most(*highest, number);
    return RG_OK;
}

static void read_line(const char *path, char *line, int bytes) {
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, bytes, file))
        *line = '\0';
    if (file)
        (void)fclose(file);
}

/* Names the processes whose numbers mean the same as ours; NULL if that is not known. */
static json_t *process_space(void) {
    char boot[37];
    struct stat space;
    read_line("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    if (!*boot || stat("/proc/self/ns/pid", &space) != 0)
        return NULL;
    return json_sprintf("%s %ju", boot, (uintmax_t)space.st_ino);
}

/* True only if it is certain, which it can be on the holder's own host. */
static bool has_died(const json_t *holder) {
    json_t *ours = process_space();
    bool same = json_equal(ours, json_object_get(holder, "machine"));
    json_decref(ours);
    json_int_t process = json_integer_value(json_object_get(holder, "process"));
    if (!same || process <= 0 || process > INT_MAX)
        return false;
    char path[64], line[256];
    (void)snprintf(path, sizeof path, "/proc/%d/stat", (int)process);
    read_line(path, line, sizeof line);
    return strstr(line, ") Z ") || (kill((pid_t)process, 0) != 0 && errno == ESRCH);
}

/* Opens the file afresh, since only then does an NFS client ask the server. `holder` becomes NULL
 * if the file is being written. */
static rg_status look(int folder, int64_t number, json_t **holder, struct timespec *touched) {
    struct stat about = {0};
    json_decref(*holder);
    int file = openat(folder, name_of(number).text, O_RDONLY | O_CLOEXEC);
    *holder = file < 0 ? json_object() : json_loadfd(file, 0, NULL);
    if (file < 0 && errno != ENOENT)
        return rg_fail(RG_BAD_INPUT, "cannot read %s: %s", name_of(number).text, strerror(errno));
    if (file >= 0) {
        (void)fstat(file, &about);
        close(file);
    }
    *touched = about.st_mtim;
    return RG_OK;
}

static rg_status refuse(const json_t *holder) {
    const char *host = json_string_value(json_object_get(holder, "host"));
    if (!host)
        return rg_fail(RG_BAD_INPUT, "another job is using it; give each job its own folder");
    return rg_fail(
        RG_BAD_INPUT,
        "another job is using it, as process %lld on %.100s; give each job its own folder",
        (long long)json_integer_value(json_object_get(holder, "process")), host);
}

/* Succeeds once the holder is gone. No two hosts' clocks are compared. */
static rg_status outlast(rg_team *team, int folder, int64_t number, json_t **holder) {
    struct timespec first, latest;
    double began = MPI_Wtime();
    RG_TRY(look(folder, number, holder, &first));
    for (latest = first;;) {
        double patience =
            *holder ? json_number_value(json_object_get(*holder, "patience")) : PATIENCE_SECONDS;
        if (MPI_Wtime() - began >= patience || has_died(*holder))
            return RG_OK;
        if (*holder && (latest.tv_sec != first.tv_sec || latest.tv_nsec != first.tv_nsec))
            return refuse(*holder);
        RG_TRY(rg_team_poll(team));
        (void)nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
        RG_TRY(look(folder, number, holder, &latest));
    }
}

/* A stem ends in a dot and a mark of the job. The rest of the path is ours, not the lock's. */
static void remove_draft(const json_t *holder, const char *stem) {
    const char *mark = json_string_value(json_object_get(holder, "draft"));
    const char *dot = strrchr(stem, '.');
    char draft[PATH_MAX];
    if (mark && dot && !mark[strspn(mark, "0123456789abcdef-")] &&
        snprintf(draft, sizeof draft, "%.*s.%s.part", (int)(dot - stem), stem, mark) < PATH_MAX)
        (void)unlink(draft);
}

static rg_status sign(int file, const char *stem) {
    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, HOST_NAME_MAX);
    const char *dot = strrchr(stem, '.');
    json_t *holder = json_pack("{sf so* si so* ss*}", "patience", PATIENCE_SECONDS, "host",
                               json_string(host), "process", (int)getpid(), "machine",
                               process_space(), "draft", dot ? dot + 1 : NULL);
    char text[512];
    size_t bytes = json_dumpb(holder, text, sizeof text, 0);
    json_decref(holder);
    RG_TRY(rg_write_at(file, text, rg_least((int64_t)bytes, sizeof text), 0));
    return fdatasync(file) == 0 || errno == EINVAL ? RG_OK : rg_write_failed();
}

static void beat(void *context) {
    rg_lock *lock = context;
    struct stat ours, named;
    (void)futimens(lock->file, NULL);
    /* A job that took over made the next file or, if it has finished, removed this one. */
    bool replaced = fstatat(lock->folder, name_of(lock->number).text, &named, 0) == 0
                        ? fstat(lock->file, &ours) == 0 && ours.st_ino != named.st_ino
                        : errno == ENOENT;
    if (replaced || faccessat(lock->folder, name_of(lock->number + 1).text, F_OK, 0) == 0)
        lock->lost = true;
}

static rg_status create(int folder, int64_t number, const char *stem, rg_lock *lock) {
    int file = openat(folder, name_of(number).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0 && errno == EEXIST)
        return refuse(NULL);
    if (file < 0 && errno != ENOSPC && errno != EDQUOT)
        return rg_fail(RG_BAD_INPUT, "cannot create a file in the folder: %s", strerror(errno));
    rg_status status = file < 0 ? rg_write_failed() : sign(file, stem);
    if (status == RG_OK) {
        *lock = (rg_lock){.number = number, .folder = folder, .file = file};
        return rg_ticker_start(&lock->heart, BEAT_SECONDS, beat, lock);
    }
    if (file >= 0) {
        close(file);
        (void)unlinkat(folder, name_of(number).text, 0);
    }
    return status;
}

rg_status rg_lock_take(rg_team *team, int folder, const char *stem, rg_lock *lock) {
    int64_t highest = 0;
    json_t *holder = NULL;
    rg_status status = rg_folder_visit(folder, note_highest, &highest);
    if (status == RG_OK && highest > 0)
        status = outlast(team, folder, highest, &holder);
    if (status == RG_OK)
        status = create(folder, highest + 1, stem, lock);
    if (status == RG_OK)
        remove_draft(holder, stem);
    json_decref(holder);
    return status;
}

rg_status rg_lock_check(const rg_lock *lock) {
    return lock->lost ? rg_fail(RG_IO_FAILED, "it was removed, or another job took it over while "
                                              "this one stood still")
                      : RG_OK;
}

static rg_status remove_if_earlier(void *context, const char *name) {
    const rg_lock *lock = context;
    int64_t number = 0;
    if (rg_numbers_in_name(name, PREFIX, 1, &number) && number < lock->number)
        (void)unlinkat(lock->folder, name, 0);
    return RG_OK;
}

void rg_lock_release(rg_lock *lock, bool removes) {
    if (lock->number == 0)
        return;
    rg_ticker_stop(&lock->heart);
    /* The file stays, so that its number is not used again, and asks for no patience. */
    if (!removes && pwrite(lock->file, "{}", 2, 0) == 2 && ftruncate(lock->file, 2) == 0)
        (void)fdatasync(lock->file);
    close(lock->file);
    if (removes) {
        (void)rg_folder_visit(lock->folder, remove_if_earlier, lock);
        (void)unlinkat(lock->folder, name_of(lock->number).text, 0);
    }
    lock->number = 0;
}
