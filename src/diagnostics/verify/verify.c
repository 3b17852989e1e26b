#include "diagnostics/verify/verify.h"

#include "core/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Fewer entries than this are not worth waking threads for. */
enum { PARALLEL_ENTRIES = 1 << 15 };

struct rg_verifier {
    rg_sink sink;
    rg_team *team;
    rg_verify_task task;
    rg_expectation expectation;

    int64_t next_row, end_row, next_sample, next_entry;
    int64_t entries_seen, entries_promised;
    int64_t entries_judged;  /* in the rows that either check judged; only 0 or not matters */
    rg_verify_result result; /* of this rank */
    char difference[RG_MESSAGE_BYTES];
};

static rg_status begin(rg_sink *sink, const rg_result_header *header) {
    rg_verifier *v = (rg_verifier *)sink;
    v->next_row = header->layout->starts[v->team->rank];
    v->end_row = header->layout->starts[v->team->rank + 1];
    v->entries_promised = header->local_nnz;
    return rg_expect(v->team, &v->task, header, &v->expectation);
}

static int64_t row_length(const rg_chunk *chunk, int64_t row) {
    return chunk->block.offsets[row + 1] - chunk->block.offsets[row];
}

static rg_status check_every_row(rg_verifier *v, const rg_chunk *chunk) {
    int64_t rows = chunk->block.rows, first_wrong = rows, rows_judged = 0, entries_judged = 0;
#pragma omp parallel for num_threads(v->task.threads) if (chunk->block.nnz >= PARALLEL_ENTRIES) schedule(dynamic, 1 + rows / v->task.threads / 16)                             \
    reduction(min : first_wrong) reduction(+ : rows_judged, entries_judged)
    for (int64_t row = 0; row < rows; row++) {
        bool judged = false;
        if (row < first_wrong && rg_check_row(&v->expectation, chunk, row, &judged) != RG_OK)
            first_wrong = row;
        rows_judged += judged;
        entries_judged += judged ? row_length(chunk, row) : 0;
    }
    v->result.rows_projected += rows_judged;
    v->entries_judged += entries_judged;
    /* Messages are thread-local, so check the wrong row again on this thread. */
    bool unused = false;
    return first_wrong < rows ? rg_check_row(&v->expectation, chunk, first_wrong, &unused) : RG_OK;
}

static rg_status compare_sampled_rows(rg_verifier *v, const rg_chunk *chunk) {
    const rg_table *sampled = &v->expectation.sampled, *entries = &v->expectation.entries;
    for (; v->next_sample < sampled->count; v->next_sample++) {
        int64_t row = sampled->cells[v->next_sample].row, first = v->next_entry;
        if (row >= chunk->first_row + chunk->block.rows)
            break;
        while (v->next_entry < entries->count && entries->cells[v->next_entry].row == row)
            v->next_entry++;
        int64_t count = v->next_entry - first;
        bool judged = false;
        RG_TRY(rg_compare_row(&v->expectation, chunk, row - chunk->first_row,
                              count ? &entries->cells[first] : NULL, count, &judged));
        v->result.rows_recomputed += judged;
        v->entries_judged += judged ? row_length(chunk, row - chunk->first_row) : 0;
    }
    return RG_OK;
}

static rg_status check_chunk(rg_verifier *v, const rg_chunk *chunk) {
    if (chunk->first_row != v->next_row || chunk->block.rows > v->end_row - v->next_row)
        return rg_fail(RG_WRONG_RESULT, "%" PRId64 " rows from row %" PRId64 " came out of turn",
                       chunk->block.rows, chunk->first_row);
    v->next_row += chunk->block.rows;
    v->entries_seen += chunk->block.nnz;
    RG_TRY(check_every_row(v, chunk));
    return compare_sampled_rows(v, chunk);
}

static rg_status append(rg_sink *sink, const rg_chunk *chunk) {
    rg_verifier *v = (rg_verifier *)sink;
    if (!v->difference[0] && chunk->block.rows > 0 && check_chunk(v, chunk) != RG_OK)
        (void)snprintf(v->difference, sizeof v->difference, "%s", rg_message());
    return RG_OK;
}

rg_status rg_verify_open(rg_team *team, const rg_verify_task *task, rg_verifier **verifier) {
    RG_TRY(rg_host_alloc_zeroed(1, sizeof **verifier, verifier, "the verifier"));
    rg_verifier *v = *verifier;
    v->sink = (rg_sink){.begin = begin, .append = append};
    v->team = team;
    v->task = *task;
    v->task.threads = task->threads > 1 ? task->threads : 1;
    return RG_OK;
}

rg_sink *rg_verify_sink(rg_verifier *verifier) {
    return &verifier->sink;
}

static rg_status verdict(const rg_verifier *v) {
    if (v->difference[0])
        return rg_fail(RG_WRONG_RESULT, "%s", v->difference);
    if (v->next_row != v->end_row)
        return rg_fail(RG_WRONG_RESULT, "row %" PRId64 " never came", v->next_row);
    if (v->entries_promised >= 0 && v->entries_promised != v->entries_seen)
        return rg_fail(RG_WRONG_RESULT, "%" PRId64 " entries were counted and %" PRId64 " came",
                       v->entries_promised, v->entries_seen);
    return RG_OK;
}

rg_status rg_verify_finish(rg_verifier *v, rg_verify_result *result) {
    rg_status status = verdict(v);
    if (status != RG_OK)
        status = rg_fail(status, "the product is wrong: %s (rows and columns count from 0)",
                         rg_message());
    RG_TRY(rg_agree(v->team, status));
    int64_t sums[] = {v->result.rows_projected, v->result.rows_recomputed, v->entries_seen,
                      v->entries_judged};
    RG_TRY(rg_team_sum(v->team, sums, 4));
    *result = (rg_verify_result){.rows_projected = sums[0],
                                 .rows_recomputed = sums[1],
                                 .values_unchecked =
                                     v->task.type != RG_BOOL && sums[2] > 0 && sums[3] == 0};
    return RG_OK;
}

void rg_verify_close(rg_verifier *verifier) {
    if (!verifier)
        return;
    rg_expectation_clear(&verifier->expectation);
    free(verifier);
}
