#include "dist/comm/team.h"

#include "core/arrays.h"
#include "core/c_locale.h"
#include "dist/comm/notes.h"

#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

enum { TAG = 7101 }; /* not that of the transport */

/* A longer wait gives up the core, which the awaited rank may share: MPICH itself never does. */
static const double SPINNING_SECONDS = 5e-5;

/* A wait for peers polls at this interval, once it has lasted that long. */
static const double POLLING_SECONDS = 0.01, PATIENCE_SECONDS = 1;

enum { WAITING = 1, WORKING }; /* for a ballot's `busy` */

static rg_status break_on_error(rg_team *team, int error) {
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(error, text, &length);
    team->broken = true;
    return rg_fail(RG_COMM_FAILED, "MPI failed on rank %d: %s", team->rank, text);
}

static rg_status break_on_time_out(rg_team *team) {
    team->broken = true;
    return rg_fail(RG_COMM_FAILED, "rank %d timed out after %g seconds of waiting for other ranks",
                   team->rank, team->timeout_seconds);
}

rg_status rg_team_wait_with(rg_team *team, int duties, int posted, int count,
                            MPI_Request *requests) {
    rg_peer_wait wait = rg_peer_wait_begin(team);
    int error = posted;
    for (int next = 0; next < count && error == MPI_SUCCESS;) {
        int complete = 0;
        error = MPI_Test(&requests[next], &complete, MPI_STATUS_IGNORE);
        next += complete;
        if (complete || error != MPI_SUCCESS)
            continue;
        double waited = MPI_Wtime() - wait.since;
        if (duties & RG_ANSWERING && !team->borrowed && (team->inbox || waited > SPINNING_SECONDS))
            error = rg_answer_notes(team->comm, team->agreements, team->inbox);
        /* What a poll finds can wait: even a rank that failed answers what it was sent. */
        if (duties & RG_POLLING && rg_peer_wait_poll(team, &wait) != RG_OK && team->broken)
            return RG_COMM_FAILED;
        if (waited > SPINNING_SECONDS)
            sched_yield();
        if (team->timeout_seconds > 0 && waited > team->timeout_seconds)
            return break_on_time_out(team);
    }
    return error == MPI_SUCCESS ? RG_OK : break_on_error(team, error);
}

rg_status rg_team_wait(rg_team *team, int posted, int count, MPI_Request *requests) {
    return rg_team_wait_with(team, 0, posted, count, requests);
}

static rg_status share_failure(rg_team *team, rg_status status, int failed_rank) {
    struct {
        rg_status status;
        char message[RG_MESSAGE_BYTES];
    } failure = {.status = status};
    (void)snprintf(failure.message, sizeof failure.message, "%s", rg_message());
    MPI_Request request = MPI_REQUEST_NULL;
    int posted = MPI_Ibcast(&failure, sizeof failure, MPI_BYTE, failed_rank, team->comm, &request);
    RG_TRY(rg_team_wait(team, posted, 1, &request));
    return rg_fail(failure.status, "%s", failure.message);
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the types
static void combine_ballots(void *from, void *into, int *count, MPI_Datatype *type) {
    enum { WORDS = sizeof(rg_ballot) / sizeof(int64_t) };
    const int64_t *theirs = from;
    int64_t *ours = into;
    (void)type;
    for (size_t i = 0; i < (size_t)*count * WORDS; i++) {
        bool summed = i % WORDS * sizeof *ours >= offsetof(rg_ballot, sums);
        ours[i] = summed ? ours[i] + theirs[i] : rg_most(ours[i], theirs[i]);
    }
}

/* These last until MPI ends. */
static MPI_Datatype ballot_type;
static MPI_Op ballot_operation;

static void define_ballots(void) {
    MPI_Type_contiguous(sizeof(rg_ballot) / sizeof(int64_t), MPI_INT64_T, &ballot_type);
    MPI_Type_commit(&ballot_type);
    MPI_Op_create(combine_ballots, true, &ballot_operation);
}

static int start_round(rg_team *team) {
    static pthread_once_t defined = PTHREAD_ONCE_INIT;
    pthread_once(&defined, define_ballots);
    return MPI_Iallreduce(MPI_IN_PLACE, &team->ballot, 1, ballot_type, ballot_operation, team->comm,
                          &team->round);
}

static rg_status own_status(const rg_team *team, rg_status status) {
    if (status == RG_OK && team->broken)
        return rg_fail(RG_COMM_FAILED, "the ranks lost contact earlier");
    if (status == RG_OK && team->diverged)
        return rg_fail(RG_BAD_INPUT, "the ranks passed different arguments");
    if (status == RG_OK && team->interrupted)
        return rg_fail(RG_INTERRUPTED, "interrupted by a signal");
    return status;
}

rg_status rg_team_abandon(rg_team *team) {
    team->abandoned = true;
    return rg_fail(RG_INTERRUPTED, "another rank failed");
}

rg_status rg_team_status(const rg_team *team) {
    return team->abandoned ? rg_fail(RG_INTERRUPTED, "another rank failed")
                           : own_status(team, RG_OK);
}

/* Takes part in a round, without voting or waiting. */
static rg_status poll_round(rg_team *team, int64_t busy) {
    int error = MPI_SUCCESS;
    if (!team->polling) {
        team->ballot = (rg_ballot){.busy = busy};
        error = start_round(team);
    }
    /* A test advances a round by one step, and it has at most two for each bit of the size. */
    int complete = 0;
    for (int step = 0; step < 64 && !complete && error == MPI_SUCCESS; step++)
        error = MPI_Test(&team->round, &complete, MPI_STATUS_IGNORE);
    if (error != MPI_SUCCESS)
        return break_on_error(team, error);
    team->polling = !complete;
    return complete && team->ballot.failure > 0 ? rg_team_abandon(team) : RG_OK;
}

rg_status rg_team_poll(rg_team *team) {
    RG_TRY(own_status(team, RG_OK));
    return team->size == 1 ? RG_OK : poll_round(team, WORKING);
}

rg_peer_wait rg_peer_wait_begin(const rg_team *team) {
    double now = MPI_Wtime(), quarter = team->timeout_seconds / 4;
    return (rg_peer_wait){
        now, now + (quarter > 0 && quarter < PATIENCE_SECONDS ? quarter : PATIENCE_SECONDS)};
}

rg_status rg_peer_wait_poll(rg_team *team, rg_peer_wait *wait) {
    double now = MPI_Wtime();
    if (now < wait->next_poll)
        return RG_OK;
    wait->next_poll = now + POLLING_SECONDS;
    rg_status status = poll_round(team, WAITING);
    if (!team->polling && team->ballot.busy == WORKING)
        wait->since = now;
    return own_status(team, status);
}

/* Rounds go on while any rank answers from a poll. */
static rg_status vote(rg_team *team, const rg_ballot *mine) {
    if (team->polling)
        RG_TRY(rg_team_wait_with(team, RG_ANSWERING, MPI_SUCCESS, 1, &team->round));
    team->polling = team->abandoned = false;
    do {
        team->ballot = *mine;
        RG_TRY(rg_team_wait_with(team, RG_ANSWERING, start_round(team), 1, &team->round));
    } while (team->ballot.busy);
    team->agreements++;
    return RG_OK;
}

/* Returns the text's place, or -1 if the list is full. */
static int add_warning(rg_warnings *list, const char *text) {
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->texts[i], text) == 0)
            return i;
    if (list->count == RG_MAX_WARNINGS)
        return -1;
    (void)snprintf(list->texts[list->count], RG_MESSAGE_BYTES, "%s", text);
    return list->count++;
}

void rg_warn(const rg_team *team, const char *format, ...) {
    char text[RG_MESSAGE_BYTES];
    locale_t callers = rg_enter_c_locale();
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    rg_leave_c_locale(callers);
    if (team->warnings)
        (void)add_warning(team->warnings, text);
}

static int64_t warning_vote(const rg_team *team) {
    const rg_warnings *list = team->warnings;
    return list && list->count > list->shared ? team->size - team->rank : 0;
}

/* One text a round, from the lowest rank that has any left. */
static rg_status share_warnings(rg_team *team) {
    rg_warnings *list = team->warnings;
    while (team->ballot.warning > 0) {
        char text[RG_MESSAGE_BYTES], *next = list->texts[list->shared];
        memcpy(text, next, sizeof text);
        MPI_Request request = MPI_REQUEST_NULL;
        int posted = MPI_Ibcast(text, sizeof text, MPI_CHAR, team->size - (int)team->ballot.warning,
                                team->comm, &request);
        RG_TRY(rg_team_wait(team, posted, 1, &request));
        int place = add_warning(list, text);
        if (place > list->shared)
            memcpy(list->texts[place], next, sizeof text);
        memcpy(next, text, sizeof text);
        list->shared++;
        RG_TRY(vote(team, &(rg_ballot){.warning = warning_vote(team)}));
    }
    return RG_OK;
}

/* FNV-1a. */
void rg_require_alike(rg_team *team, rg_argument kind, const void *bytes, size_t count) {
    uint64_t hash = team->arguments[kind] ^ UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    team->arguments[kind] = hash;
}

#define DIFFERENT(what) "the ranks " what ", which must be the same on all"

/* NULL if the arguments were alike. */
static const char *difference(const rg_ballot *ballot) {
    static const char *const differences[RG_ARGUMENT_COUNT] = {
        [RG_ARGUMENT_CALL] = DIFFERENT("made different collective calls"),
        [RG_ARGUMENT_HANDLES] = DIFFERENT("passed different operands, masks, products or plans"),
        [RG_ARGUMENT_NAMES] = DIFFERENT("passed different names or paths"),
        [RG_ARGUMENT_OPTIONS] = DIFFERENT("passed different options"),
        [RG_ARGUMENT_LOCAL_ROWS] = "local-rows is set on some ranks only; set it on all or none"};
    for (int kind = 0; kind < RG_ARGUMENT_COUNT; kind++)
        if (ballot->arguments[kind][0] != -ballot->arguments[kind][1])
            return differences[kind];
    return NULL;
}

static rg_status agree(rg_team *team, rg_status status, const int64_t *values, int64_t *most,
                       int64_t *sums, int count) {
    status = own_status(team, status);
    if (team->size == 1 && team->warnings)
        team->warnings->shared = team->warnings->count;
    if (team->size == 1 || team->broken || team->diverged)
        return status;
    rg_ballot mine = {.failure = status == RG_OK || team->abandoned ? 0 : team->size - team->rank,
                      .warning = warning_vote(team)};
    for (int kind = 0; kind < RG_ARGUMENT_COUNT; kind++) {
        mine.arguments[kind][0] = (int64_t)(team->arguments[kind] >> 1);
        mine.arguments[kind][1] = -mine.arguments[kind][0];
        team->arguments[kind] = 0;
    }
    for (int i = 0; i < count; i++)
        mine.values[i] = values[i];
    for (int i = 0; sums && i < count; i++)
        mine.sums[i] = values[i];
    RG_TRY(vote(team, &mine));
    const char *differed = difference(&team->ballot);
    team->diverged = differed;
    team->failure_agreed = team->ballot.failure > 0 || differed;
    if (team->ballot.failure > 0)
        return share_failure(team, status, team->size - (int)team->ballot.failure);
    if (differed)
        return rg_fail(RG_BAD_INPUT, "%s", differed);
    for (int i = 0; most && i < count; i++)
        most[i] = team->ballot.values[i];
    for (int i = 0; sums && i < count; i++)
        sums[i] = team->ballot.sums[i];
    RG_TRY(share_warnings(team));
    return status;
}

rg_status rg_agree_max(rg_team *team, rg_status status, int64_t *values, int count) {
    return agree(team, status, values, values, NULL, count);
}

rg_status rg_agree_sum(rg_team *team, rg_status status, int64_t *values, int64_t *most, int count) {
    if (most) /* which is all there is to do on one rank */
        memcpy(most, values, (size_t)count * sizeof *most);
    return agree(team, status, values, most, values, count);
}

rg_status rg_agree(rg_team *team, rg_status status) {
    return rg_agree_max(team, status, NULL, 0);
}

rg_status rg_conclude(rg_team *team, rg_status status) {
    return status != RG_OK && team->failure_agreed ? status : rg_agree(team, status);
}

rg_status rg_team_sum(rg_team *team, int64_t *values, int count) {
    if (team->size == 1)
        return RG_OK;
    MPI_Request request = MPI_REQUEST_NULL;
    int posted =
        MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_SUM, team->comm, &request);
    return rg_team_wait(team, posted, 1, &request);
}

rg_status rg_team_allgather(rg_team *team, const int64_t *mine, int count, int64_t *all) {
    if (team->size == 1) {
        memcpy(all, mine, (size_t)count * sizeof *all);
        return RG_OK;
    }
    MPI_Request request = MPI_REQUEST_NULL;
    int posted =
        MPI_Iallgather(mine, count, MPI_INT64_T, all, count, MPI_INT64_T, team->comm, &request);
    return rg_team_wait(team, posted, 1, &request);
}

rg_status rg_team_alltoall(rg_team *team, const int64_t *sent, int count, int64_t *received) {
    if (team->size == 1)
        return rg_team_allgather(team, sent, count, received);
    MPI_Request request = MPI_REQUEST_NULL;
    int posted =
        MPI_Ialltoall(sent, count, MPI_INT64_T, received, count, MPI_INT64_T, team->comm, &request);
    return rg_team_wait(team, posted, 1, &request);
}

rg_status rg_team_share(rg_team *team, rg_status status, void *data, int bytes) {
    RG_TRY(rg_agree(team, status));
    if (team->size == 1)
        return status;
    MPI_Request request = MPI_REQUEST_NULL;
    int posted = MPI_Ibcast(data, bytes, MPI_BYTE, 0, team->comm, &request);
    return rg_team_wait(team, posted, 1, &request);
}

rg_status rg_team_prefix(rg_team *team, int64_t mine, int64_t *before, int64_t *total) {
    int64_t through_mine = *total = mine;
    if (team->size > 1) {
        MPI_Request request = MPI_REQUEST_NULL;
        int posted = MPI_Iscan(&mine, &through_mine, 1, MPI_INT64_T, MPI_SUM, team->comm, &request);
        RG_TRY(rg_team_wait(team, posted, 1, &request));
    }
    *before = through_mine - mine;
    return rg_team_sum(team, total, 1);
}

rg_status rg_team_hand_in(rg_team *team, int from, void *data, int bytes) {
    if (team->rank != 0 && team->rank != from)
        return RG_OK;
    MPI_Request request = MPI_REQUEST_NULL;
    int posted = team->rank == 0 ? MPI_Irecv(data, bytes, MPI_BYTE, from, TAG, team->comm, &request)
                                 : MPI_Isend(data, bytes, MPI_BYTE, 0, TAG, team->comm, &request);
    return rg_team_wait(team, posted, 1, &request);
}
