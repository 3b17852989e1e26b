/* The ranks of a job, and how they agree on failure. */
#ifndef RG_DIST_COMM_TEAM_H
#define RG_DIST_COMM_TEAM_H

#include "core/backend.h"

#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum { RG_MAX_AGREED_VALUES = 8, RG_MAX_AGREED_SUMS = 2, RG_MAX_WARNINGS = 16 };

/* What all ranks must give a collective call alike. */
typedef enum rg_argument {
    RG_ARGUMENT_CALL, /* which call it is */
    RG_ARGUMENT_HANDLES,
    RG_ARGUMENT_NAMES,
    RG_ARGUMENT_OPTIONS,
    RG_ARGUMENT_LOCAL_ROWS, /* whether that option is set */
    RG_ARGUMENT_COUNT
} rg_argument;

/* Distinct warnings. Every rank has the first `shared`; the rest wait for an agreement. */
typedef struct rg_warnings {
    int count, shared;
    char texts[RG_MAX_WARNINGS][RG_MESSAGE_BYTES];
} rg_warnings;

/* One round of agreement. Its fields are combined by their maximum, but for `sums`. */
typedef struct rg_ballot {
    int64_t failure; /* 0, or higher for a lower failed rank */
    int64_t warning; /* likewise for a rank with a warning to share */
    int64_t busy;    /* 0 for a vote; else a poll, and higher from a rank that is at work */
    int64_t arguments[RG_ARGUMENT_COUNT][2]; /* each hash and its negative, to get both extremes */
    int64_t values[RG_MAX_AGREED_VALUES];
    int64_t sums[RG_MAX_AGREED_SUMS];
} rg_ballot;

/* The bytes that a rank's exchanges have sent, and how many of them left its node. */
typedef struct rg_sent {
    int64_t bytes, between_nodes;
} rg_sent;

/* Zero the fields that have no other value to start with. */
typedef struct rg_team {
    MPI_Comm comm;
    bool borrowed; /* `comm` is the caller's, so what messages come on it are not ours to take */
    int rank, size;
    struct rg_nodes *nodes; /* nodes.h; NULL if all ranks share one */
    rg_sent sent;
    int64_t *sent_to; /* unless NULL, exchanges add their bytes to each rank here too */
    rg_backend *host; /* holds the matrices that are read, and all that is outside the budget */
    double timeout_seconds;            /* the longest wait for other ranks; 0 for no limit */
    volatile sig_atomic_t interrupted; /* a signal handler may set it */
    /* MPI failed or a wait timed out, so the ranks can no longer agree and this rank alone knows
     * why. Every later agreement fails at once, and the only safe MPI call is MPI_Abort. */
    bool broken;

    rg_warnings *warnings;                 /* NULL to drop them */
    uint64_t arguments[RG_ARGUMENT_COUNT]; /* hashes for the next agreement to compare */
    /* They differed, so the ranks may be on different paths. Agreements fail at once, without
     * waiting for others, until the call has ended and cleared this. */
    bool diverged;

    bool failure_agreed; /* the latest agreement failed, so every rank is on its way out */
    bool abandoned;      /* this rank is giving up only because another did */
    bool polling;
    unsigned agreements; /* so far */
    int64_t *inbox;      /* for announcements, during rg_agree_announcing */
    rg_ballot ballot;
    MPI_Request round;
} rg_team;

/* Collective. If any rank failed or was interrupted, every rank gets the status and message of the
 * lowest such rank. Call it between any step that can fail alone and the next collective. */
rg_status rg_agree(rg_team *team, rg_status status);

/* Collective. As rg_agree, and in the same message replaces each value by its maximum. */
rg_status rg_agree_max(rg_team *team, rg_status status, int64_t *values, int count);

/* Collective. Likewise by its sum. `most`, unless NULL, gets the maxima too. */
rg_status rg_agree_sum(rg_team *team, rg_status status, int64_t *values, int64_t *most, int count);

/* Collective. Ends a series of steps that began by clearing failure_agreed, and that any rank may
 * have left early: it meets the others in whichever agreement they reach next. */
rg_status rg_conclude(rg_team *team, rg_status status);

/* Local. Has the next agreement fail unless every rank has added the same bytes. */
void rg_require_alike(rg_team *team, rg_argument kind, const void *bytes, size_t count);

/* Local, but not from worker threads. Warns the library's caller. The next agreement passes the
 * text to all ranks; after a call's last agreement, all ranks must warn alike. Equal texts count
 * once, so leave out what depends on the rank. */
void rg_warn(const rg_team *team, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For long local work; never blocks. Fails if this rank was interrupted or another has failed, and
 * restarts the time-out of those that wait. The next collective must be an agreement. */
rg_status rg_team_poll(rg_team *team);

/* Local. Fails if this rank was interrupted, or knows that the others cannot go on. */
rg_status rg_team_status(const rg_team *team);

/* Local. Fails, without taking the blame in the next agreement from the rank that gave up first. */
rg_status rg_team_abandon(rg_team *team);

/* A wait for peers, which may be at work for longer than the time-out. */
typedef struct rg_peer_wait {
    double since, next_poll; /* the time-out counts from `since` */
} rg_peer_wait;

rg_peer_wait rg_peer_wait_begin(const rg_team *team);

/* Call it all through the wait. Once that drags on it is as rg_team_poll, but moves `since` only
 * while some rank is really at work. */
rg_status rg_peer_wait_poll(rg_team *team, rg_peer_wait *wait);

/* What a rank does while it waits: rg_peer_wait_poll, and rg_answer_notes. */
enum { RG_POLLING = 1, RG_ANSWERING = 2 };

/* Waits for requests, or breaks the team. `posted` is what MPI returned when they were made. */
rg_status rg_team_wait(rg_team *team, int posted, int count, MPI_Request *requests);
rg_status rg_team_wait_with(rg_team *team, int duties, int posted, int count,
                            MPI_Request *requests);

/* Collectives on `count` values a rank, within the time-out. The ranks must have agreed. */
rg_status rg_team_sum(rg_team *team, int64_t *values, int count);
rg_status rg_team_allgather(rg_team *team, const int64_t *mine, int count, int64_t *all);
rg_status rg_team_alltoall(rg_team *team, const int64_t *sent, int count, int64_t *received);

/* Agrees on `status`, then gives every rank the bytes of rank 0. */
rg_status rg_team_share(rg_team *team, rg_status status, void *data, int bytes);

/* Sums `mine` over the lower ranks and over all. The ranks must have agreed. */
rg_status rg_team_prefix(rg_team *team, int64_t mine, int64_t *before, int64_t *total);

/* Gives rank 0 the bytes of rank `from`; other ranks return at once. The ranks must have agreed. */
rg_status rg_team_hand_in(rg_team *team, int from, void *data, int bytes);

#endif
