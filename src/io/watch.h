/* Makes sure that the files behind a matrix stay as they are while it is read, and are the same
 * for all ranks. Neither shows in the reading itself: HDF5 gives zeros past the end of a file that
 * has shrunk, and parts of two versions of a matrix may well make a valid third. */
#ifndef RG_IO_WATCH_H
#define RG_IO_WATCH_H

#include "dist/comm/team.h"

#include <sys/stat.h>

typedef struct rg_watched {
    char *name;
    struct stat about; /* before the first read */
} rg_watched;

/* Starts zeroed. The first file is the one that the user named; the rest are those it refers to. */
typedef struct rg_watch {
    rg_watched *files;
    int count;
    int compared; /* the leading files that the ranks are known to share */
} rg_watch;

/* Local. Call it before reading a file. It ignores pipes, and names that it has already. */
rg_status rg_watch_add(rg_watch *watch, const char *name);

/* Collective. Agrees on `status`, and refuses any file added since the last call whose bytes differ
 * between ranks. Reads nothing if they all see one file. */
rg_status rg_watch_compare(rg_team *team, rg_status status, rg_watch *watch);

/* Collective, after the last read, whose agreed outcome is `status`. Refuses a file that has
 * changed, even after a failure, of which the change is the likely cause. */
rg_status rg_watch_finish(rg_team *team, rg_status status, const rg_watch *watch);

/* Whether `all` has each file of `some`, under whatever name. */
bool rg_watch_within(const rg_watch *some, const rg_watch *all);

void rg_watch_release(rg_watch *watch);

/* Puts the name of a file before the message of a failure, unless it is the first file. */
rg_status rg_watch_locate(rg_status status, const rg_watch *watch, int index);

#endif
