/* Where output goes: a draft beside the target, which replaces it only when whole. */
#ifndef RG_IO_OUTPUT_OUTPUT_H
#define RG_IO_OUTPUT_OUTPUT_H

#include "dist/comm/team.h"

#include <limits.h>
#include <sys/stat.h>

typedef enum rg_target_kind {
    RG_TO_FILE,    /* replaced by renaming */
    RG_TO_STREAM,  /* a pipe, a device or standard output, to which rank 0 copies the draft */
    RG_TO_NOWHERE, /* /dev/null */
} rg_target_kind;

/* The same on every rank. */
typedef struct rg_target {
    rg_target_kind kind;
    int inherited; /* 1 or 2 if the stream is rank 0's descriptor of that number; else 0 */
    int mode;      /* of the file that is replaced; -1 if there is none */
    uid_t owner;
    gid_t group;
    char path[PATH_MAX]; /* with symbolic links followed */
    /* Begins the name of each temporary file. No name is used twice, because NFS clients go on
     * believing that a removed name is missing, or that it means the removed file. */
    char stem[PATH_MAX - 32];
} rg_target;

/* Bytes [start, end) of the draft, which one rank supplied in order. */
typedef struct rg_extent {
    int64_t start, end;
    int64_t checksum; /* CRC-32, if the output is summed or to be verified */
} rg_extent;

/* Any rank may write three extents. Rank 0 may also write or note the four gaps around them. */
enum { RG_WRITTEN_EXTENTS = 3, RG_EXTENTS = 2 * RG_WRITTEN_EXTENTS + 1 };

typedef struct rg_output {
    rg_team *team;
    rg_target target;
    bool verify;
    bool summed; /* the format needs the extents' checksums */
    char draft[PATH_MAX];
    int file;           /* the draft; -1 unless it is open */
    int original;       /* the target, if the draft began as its copy; else -1 */
    struct stat copied; /* the target as it was then */
    rg_extent extents[RG_EXTENTS];
    int64_t page_bytes; /* the largest of any rank */
    char *edges;        /* two pages for each written extent: its first and last, if partial */
} rg_output;

/* Collective. Agrees on `status`, checks that every rank could write, and leaves nothing behind.
 * Close the output even on failure. */
rg_status rg_output_open(rg_team *team, rg_status status, const char *path, bool verify,
                         rg_output *output);

/* Rank 0 makes the empty draft. */
rg_status rg_output_create(rg_output *output);
/* Rank 0 notes the target's state. From the first call on, it must not change until it is replaced.
 */
rg_status rg_output_watch_target(rg_output *output);
/* Rank 0 watches the target, and fills the draft with it. */
rg_status rg_output_copy_target(rg_output *output);
/* Collective. Agrees on `status`, then opens the draft on the other ranks. */
rg_status rg_output_join(rg_output *output, rg_status status);
/* Local. Adds to an extent. `position` is its end, unless it is still empty. */
rg_status rg_output_write(rg_output *output, int extent, const void *data, int64_t bytes,
                          int64_t position);
/* Local. Makes an extent of bytes that rank 0 wrote by other means. */
rg_status rg_output_note(rg_output *output, int extent, int64_t start, int64_t end);
/* Collective. Agrees on `status`, then puts the draft in the target's place. */
rg_status rg_output_publish(rg_output *output, rg_status status);

/* Local. A file without a name beside the draft, which vanishes however the process ends. Each of
 * a rank's spools needs its own `number`. */
rg_status rg_output_spool(const rg_output *output, int number, int *file);

/* Local, and safe in a signal handler. Removes the draft, if there is one. */
void rg_output_abandon(const rg_output *output);
/* Local. Also closes it. */
void rg_output_close(rg_output *output);

/* The steps of opening and publishing. */

/* Local, on rank 0. */
rg_status rg_find_target(const char *path, int ranks, rg_target *target);
/* Local, on rank 0. Refuses a target that has changed while it was watched. */
rg_status rg_output_check_target(const rg_output *output);
/* Collective. Agrees on `status`, then has rank 0 write the partial pages of the other ranks. The
 * ranks have yet to agree on what it returns. */
rg_status rg_output_write_edges(rg_output *output, rg_status status);
/* Collective. Reads the finished draft, of `size` bytes, and checks every extent's checksum. The
 * ranks must have agreed, and have yet to agree on what it returns. */
rg_status rg_output_read_back(const rg_output *output, int64_t size);

#endif
