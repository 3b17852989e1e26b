/* Keeps a checkpoint to one job, without file locks: NFS and Lustre may lack them, keep them to one
 * host, or keep those of a lost node for ever.
 *
 * The job that made the lock file with the highest number has the checkpoint, and touches that file
 * to show that it lives. Only one job can make the next, which it does once the holder is gone. */
#ifndef RG_IO_CHECKPOINT_LOCK_H
#define RG_IO_CHECKPOINT_LOCK_H

#include "dist/comm/team.h"
#include "io/checkpoint/ticker.h"

#include <stdatomic.h>

/* Starts zeroed. */
typedef struct rg_lock {
    int64_t number; /* 0 unless it is held */
    int folder, file;
    rg_ticker heart;
    atomic_bool lost;
} rg_lock;

/* Local, but polls the team while it watches another job's lock. `stem` begins the names of this
 * job's temporary files; the draft that a dead holder left of the same output is removed. */
rg_status rg_lock_take(rg_team *team, int folder, const char *stem, rg_lock *lock);

/* For any thread. Fails if this job stood still for so long that another took over. */
rg_status rg_lock_check(const rg_lock *lock);

/* The lock need not be held. `removes` every lock file, as for a checkpoint that has ended. */
void rg_lock_release(rg_lock *lock, bool removes);

#endif
