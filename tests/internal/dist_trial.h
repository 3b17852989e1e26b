/* Runs one random job through src/dist, and compares what comes out with its answer. */
#ifndef RG_TESTS_DIST_TRIAL_H
#define RG_TESTS_DIST_TRIAL_H

#include "core/block.h"
#include "core/limits.h"
#include "core/memory.h"
#include "dist/multiply/place.h"
#include "dist/multiply/plan.h"
#include "dist/multiply/rounds.h"
#include "dist_case.h"
#include "rig.h"

static int64_t block_start(const test_case *c, int rows, int rank) {
    int64_t ranks = rig.team.size;
    return c->uneven ? (int64_t)rows * rank * rank * rank / (ranks * ranks * ranks)
                     : rg_share_start(rows, rig.team.size, rank);
}

static rg_status make_matrix(const test_case *c, const dense *m, rg_matrix *matrix) {
    int64_t first = block_start(c, m->rows, rig.team.rank);
    rg_csr block = {.rows = block_start(c, m->rows, rig.team.rank + 1) - first,
                    .offsets = calloc(MOST_SIDE + 1, sizeof(int64_t)),
                    .columns = malloc(sizeof m->at),
                    .values = malloc(sizeof m->at)};
    for (int64_t i = 0; i < block.rows; i++) {
        for (int j = 0; j < m->cols; j++) {
            if (m->at[first + i][j] == 0)
                continue;
            if (c->stored == RG_F32)
                ((float *)block.values)[block.nnz] = (float)m->at[first + i][j];
            else
                ((double *)block.values)[block.nnz] = m->at[first + i][j];
            block.columns[block.nnz++] = j;
        }
        block.offsets[i + 1] = block.nnz;
    }
    rg_matrix_release(matrix);
    RG_TRY(rg_matrix_adopt(&rig.team, m->cols, c->stored, &block, NULL, matrix));
    if (!c->resident)
        return RG_OK;
    rg_matrix host = *matrix;
    rg_status status = rg_matrix_copy(&host, rig.backend, matrix);
    rg_matrix_release(&host);
    return rg_agree(&rig.team, status);
}

/* Checks the rows as they come. */
typedef struct checker {
    rg_sink sink;
    dense answer;
    int64_t next_row, end_row, promised, entries;
    int appends, failing_append, interrupting_append; /* 0 for none */
} checker;

static rg_status check_header(rg_sink *sink, const rg_result_header *header) {
    checker *check = (checker *)sink;
    REQUIRE(header->rows == check->answer.rows && header->cols == check->answer.cols);
    check->next_row = header->layout->starts[rig.team.rank];
    check->end_row = header->layout->starts[rig.team.rank + 1];
    check->promised = header->local_nnz;
    check->entries = check->appends = 0;
    int64_t known[] = {check->promised >= 0, check->promised < 0};
    RG_TRY(rg_agree_max(&rig.team, RG_OK, known, 2));
    REQUIRE(known[0] != known[1]);
    return RG_OK;
}

static rg_status check_chunk(rg_sink *sink, const rg_chunk *chunk) {
    checker *check = (checker *)sink;
    const rg_csr *block = &chunk->block;
    if (++check->appends == check->failing_append)
        return rg_fail(RG_IO_FAILED, "injected write failure");
    if (check->appends == check->interrupting_append)
        rig.team.interrupted = 1;
    REQUIRE(chunk->first_row == check->next_row && block->rows > 0);
    REQUIRE(block->nnz == block->offsets[block->rows] - block->offsets[0]);
    for (int64_t i = 0; i < block->rows; i++) {
        const double *expected = check->answer.at[check->next_row++];
        int64_t e = block->offsets[i];
        for (int j = 0; j < check->answer.cols; j++) {
            if (expected[j] == 0)
                continue;
            REQUIRE(e < block->offsets[i + 1] && block->columns[e] < block->cols);
            REQUIRE((chunk->global_columns ? chunk->global_columns[block->columns[e]]
                                           : block->columns[e]) == j);
            REQUIRE(((const double *)block->values)[e++] == expected[j]);
        }
        REQUIRE(e == block->offsets[i + 1]);
    }
    check->entries += block->nnz;
    return RG_OK;
}

typedef struct trial {
    test_case *c;
    rg_matrix matrices[MOST_OPERANDS], mask, kept;
    const rg_matrix *operands[MOST_OPERANDS];
    rg_chain *chain;
    rg_plan *plan;
    checker check;
    rg_run_stats stats;
    int placed_on_host; /* how many jobs were */
    int outer;          /* and how many took outer products */
} trial;

static rg_status make_matrices(trial *t) {
    for (int i = 0; i < t->c->count; i++) {
        if (t->c->same_as[i] == i)
            RG_TRY(make_matrix(t->c, &t->c->operands[i], &t->matrices[i]));
        t->operands[i] = &t->matrices[t->c->same_as[i]];
    }
    find_answer(t->c, &t->check.answer);
    return RG_OK;
}

static rg_status check_totals(trial *t, bool streamed) {
    const checker *check = &t->check;
    int64_t missing = t->stats.nnz;
    RG_TRY(rg_agree(&rig.team, RG_OK));
    RG_TRY(rg_team_sum(&rig.team, &missing, 1));
    for (int i = 0; i < check->answer.rows; i++)
        for (int j = 0; j < check->answer.cols; j++)
            missing -= check->answer.at[i][j] > 0;
    REQUIRE(missing == 0 && t->stats.peak_bytes <= rig.backend->budget_bytes);
    REQUIRE(!streamed || (check->next_row == check->end_row && check->entries == t->stats.nnz));
    REQUIRE(!streamed || check->promised < 0 || check->promised == check->entries);
    return RG_OK;
}

/* New values, in new matrices, of which two that were the same may now differ. */
static rg_status renew_operands(trial *t) {
    test_case *c = t->c;
    int64_t budget = rig.backend->budget_bytes;
    int64_t used = rig.backend->used_bytes;
    c->resident = one_in(2);
    for (int i = c->count - 1; i >= 0; i--) {
        c->operands[i] = c->operands[c->same_as[i]];
        c->same_as[i] = one_in(3) ? i : c->same_as[i];
        randomise_values(&c->operands[i]);
    }
    rig.backend->budget_bytes = INT64_MAX;
    rg_status status = make_matrices(t);
    if (c->spare_budget > 0)
        rig.backend->budget_bytes = budget + rig.backend->used_bytes - used;
    return status;
}

static rg_status try_plan(trial *t) {
    for (int round = 0; round < 3; round++) {
        const rg_matrix *result = NULL;
        if (round > 0)
            RG_TRY(renew_operands(t));
        RG_TRY(rg_plan_multiply(t->chain, &t->plan, t->operands, &result, &t->stats));
        RG_TRY(rg_matrix_stream(&rig.team, result, &t->check.sink));
        RG_TRY(check_totals(t, true));
    }
    return RG_OK;
}

/* Gives the last ranks the fewest rows, as block_start gives them the most. */
static void choose_local_rows(test_case *c, int rows) {
    int mirrored = rig.team.size - 1 - rig.team.rank;
    c->options.local_rows = block_start(c, rows, mirrored + 1) - block_start(c, rows, mirrored);
}

static rg_status place_operands(trial *t) {
    enum { ROUNDING = 4096 };
    test_case *c = t->c;
    choose_local_rows(c, t->check.answer.rows);
    RG_TRY(rg_chain_place(rig.transport, t->operands, c->count, &c->options, &t->chain));
    if (c->placed_tightly) {
        rig.backend->budget_bytes = rig.backend->used_bytes + ROUNDING;
        rg_chain_release(t->chain);
        RG_TRY(rg_chain_place(rig.transport, t->operands, c->count, &c->options, &t->chain));
    }
    REQUIRE(t->chain);
    t->placed_on_host += t->chain->placing != rig.transport;
    t->outer += t->chain->outer != NULL;
    REQUIRE(c->options.partition != RG_PARTITION_LOCAL_ROWS ||
            t->chain->operands[0].matrix.block.rows == c->options.local_rows);
    return RG_OK;
}

/* Holds the last round to the number of entries that it is begun with. */
typedef struct last_round {
    rg_sink sink;
    rg_sink *checker;
    int64_t promised, delivered;
} last_round;

static rg_status begin_last_round(rg_sink *sink, const rg_result_header *header) {
    REQUIRE(((last_round *)sink)->promised == INT64_MIN);
    ((last_round *)sink)->promised = header->local_nnz;
    return RG_OK;
}

static rg_status append_last_round(rg_sink *sink, const rg_chunk *chunk) {
    last_round *last = (last_round *)sink;
    last->delivered += chunk->block.nnz;
    return last->checker->append(last->checker, chunk);
}

/* As for a checkpoint: in two spans, and with a sink of its own for the last round. */
static rg_status try_rounds(trial *t) {
    const rg_chain *chain = t->chain;
    checker *check = &t->check;
    rg_result_header header = {chain->rows, chain->cols, &chain->operands[0].matrix.layout,
                               chain->options.type, -1};
    RG_TRY(check_header(&check->sink, &header));
    int64_t middle = (check->next_row + check->end_row) / 2;
    rg_span spans[] = {{check->next_row, middle}, {middle, check->end_row}};
    bool one = middle == check->next_row;
    last_round last = {{begin_last_round, append_last_round}, &check->sink, INT64_MIN, 0};
    rg_rounds rounds = {spans + one, 2 - one, .seconds = 1e9, .last = &last.sink};
    RG_TRY(rg_multiply_in_rounds(t->chain, &rounds, &check->sink, &t->stats));
    REQUIRE(last.promised < 0 || last.promised == last.delivered);
    return check_totals(t, true);
}

static rg_status try_job(trial *t) {
    test_case *c = t->c;
    RG_TRY(make_matrices(t));
    if (c->masked && !c->mask_is_first)
        RG_TRY(make_matrix(c, &c->mask, &t->mask));
    c->options.mask = !c->masked ? NULL : c->mask_is_first ? t->operands[0] : &t->mask;
    RG_TRY(place_operands(t));
    if (c->spare_budget > 0)
        rig.backend->budget_bytes = rig.backend->used_bytes + c->spare_budget;
    if (c->ending == PLAN)
        return try_plan(t);
    if (c->ending == SINK && t->chain && !t->chain->outer && rig.seed % 3 == 1)
        return try_rounds(t);
    RG_TRY(rg_multiply(t->chain, c->ending == SINK ? &t->check.sink : NULL,
                       c->ending == KEEP ? &t->kept : NULL, &t->stats));
    if (c->ending == KEEP)
        RG_TRY(rg_matrix_stream(&rig.team, &t->kept, &t->check.sink));
    return check_totals(t, c->ending != DROP);
}

/* Requires that the ranks end alike and leave no backend memory behind. */
static rg_status run_trial(trial *t) {
    rg_limits.narrow_columns = t->c->wide ? 60 : INT32_MAX;
    rg_limits.tall_entries = t->c->tall ? 0 : INT64_MAX;
    rg_limits.message_bytes = t->c->short_messages ? 1000 : 1 << 30;
    t->check.sink = (rg_sink){check_header, check_chunk};
    rg_status status = try_job(t);
    rg_plan_release(t->plan);
    t->plan = NULL;
    rg_chain_release(t->chain);
    t->chain = NULL;
    for (int i = 0; i < MOST_OPERANDS; i++)
        rg_matrix_release(&t->matrices[i]);
    rg_matrix_release(&t->mask);
    rg_matrix_release(&t->kept);
    rig.backend->budget_bytes = INT64_MAX;
    rig.team.interrupted = 0;
    rig.team.diverged = false;
    REQUIRE(rig.backend->used_bytes == 0 && !rig.team.broken);

    struct {
        rg_status status;
        char message[RG_MESSAGE_BYTES];
    } first = {status, ""};
    (void)snprintf(first.message, sizeof first.message, "%s", rg_message());
    MPI_Bcast(&first, sizeof first, MPI_BYTE, 0, MPI_COMM_WORLD);
    REQUIRE(status == first.status && (status == RG_OK || !strcmp(first.message, rg_message())));
    return status;
}

#endif
