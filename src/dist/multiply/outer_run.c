/* Makes the partial rows and sums them, in as many rounds as the budget needs, usually one.
 *
 * A round takes the same stretch of every rank's rows of C, so all ranks have rows to sum in it. */
#include "dist/multiply/outer.h"

#include "core/block.h"
#include "dist/multiply/multiply.h"

#include <stdlib.h>

static const char WHAT[] = "a round of outer products";

/* A round's partial rows may take one part in this many of the free memory. Their sum needs the
 * rest. `FULL` stands for all of that part. */
enum { PARTS_FOR_A_ROUND = 3, FULL = 1024 };

/* Rows [first, first + rows) of each rank's rows of C, as far as it has them. */
typedef struct stretch {
    int64_t first, rows;
    bool all;
} stretch;

static const rg_layout *result_layout(const rg_chain *chain) {
    return &chain->operands[0].matrix.layout;
}

/* How many of this rank's partial rows come before that one of an owner's rows of C. */
static int64_t partial_rows_before(const rg_chain *chain, int owner, int64_t row) {
    const rg_layout *layout = result_layout(chain);
    const rg_outer *outer = chain->outer;
    return rg_count_below(outer->names, outer->partial->operands[0].matrix.block.rows,
                          layout->starts[owner] + rg_least(row, rg_layout_rows(layout, owner)));
}

/* Sets the offsets that L has once its rows outside the stretch are empty. */
static void empty_other_rows(const rg_chain *chain, stretch round, const int64_t *offsets,
                             int64_t rows, int64_t *kept) {
    for (int owner = 0; owner < chain->team->size; owner++) {
        int64_t end = partial_rows_before(chain, owner, round.first + round.rows);
        for (int64_t q = partial_rows_before(chain, owner, round.first); q < end; q++)
            kept[q + 1] = offsets[q + 1] - offsets[q];
    }
    for (int64_t q = 0; q < rows; q++)
        kept[q + 1] += kept[q];
}

/* Allocates `part`, even on failure. It keeps all of L's rows, so that S still names Q's rightly.
 */
static rg_status take_stretch(const rg_chain *chain, stretch round, const rg_csr *l, rg_csr *part) {
    rg_backend *backend = chain->backend, *host = chain->team->host;
    size_t size = rg_type_bytes(chain->options.type);
    int64_t *offsets = NULL;
    rg_status status = RG_OK;
    RG_TRY(rg_host_alloc_zeroed(2 * (l->rows + 1), sizeof *offsets, &offsets, WHAT));
    int64_t *kept = offsets + l->rows + 1;
    RG_CHECK(rg_copy(host, offsets, backend, l->offsets, l->rows + 1, sizeof *offsets));
    empty_other_rows(chain, round, offsets, l->rows, kept);
    *part = (rg_csr){l->rows, l->cols, .nnz = kept[l->rows]};
    RG_CHECK(rg_csr_alloc(backend, chain->options.type, part, WHAT));
    RG_CHECK(rg_copy(backend, part->offsets, host, kept, l->rows + 1, sizeof *kept));
    for (int owner = 0; owner < chain->team->size; owner++) {
        int64_t q = partial_rows_before(chain, owner, round.first);
        int64_t count = kept[partial_rows_before(chain, owner, round.first + round.rows)] - kept[q];
        RG_CHECK(rg_copy(backend, part->columns + kept[q], backend, l->columns + offsets[q], count,
                         sizeof(int32_t)));
        RG_CHECK(rg_copy(backend, rg_item(part->values, kept[q], size), backend,
                         rg_item(l->values, offsets[q], size), count, size));
    }
done:
    free(offsets);
    return status;
}

/* Collective, and the ranks have agreed on what it returns. A run of the first chain, inside `run`.
 * Release `q` even on failure. */
static rg_status make_partial_rows(rg_run *run, stretch round, rg_matrix *q, rg_run_stats *stats) {
    rg_backend *backend = run->backend;
    rg_chain *partial = run->chain->outer->partial;
    rg_csr *l = &partial->operands[0].matrix.block, part = {0};
    int64_t peak_bytes = backend->peak_bytes;
    rg_run inner;
    rg_run_enter(run, RG_PHASE_COUNT);
    rg_run_open(partial, &inner);
    inner.keeps = true;
    rg_status status = round.all ? RG_OK : take_stretch(run->chain, round, l, &part);
    if (status == RG_OK)
        status = rg_multiply_rows(&inner, round.all ? l : &part, 0);
    rg_csr_release(backend, &part);
    if (status == RG_OK)
        status = rg_run_result(&inner, q);
    status = rg_run_close(&inner, status, stats);
    backend->peak_bytes = rg_most(backend->peak_bytes, peak_bytes);
    for (int phase = 0; phase < RG_PHASE_COUNT; phase++)
        run->stats.clock.seconds[phase] += stats->clock.seconds[phase];
    return status;
}

/* Collective. Sets `fill` to how much of their part the partial rows take on the fullest rank. */
static rg_status try_round(rg_run *run, stretch round, rg_matrix *q, int64_t *fill) {
    RG_TRY(rg_run_drain(run));
    /* So that a rank that failed earlier is not taken for one that asks for a smaller round. */
    rg_run_enter(run, RG_PHASE_EXCHANGE);
    RG_TRY(rg_agree(run->team, RG_OK));
    int64_t allowance = rg_memory_available(run->backend) / PARTS_FOR_A_ROUND;
    rg_run_stats stats;
    rg_status status = make_partial_rows(run, round, q, &stats);
    if (status == RG_OVER_BUDGET && round.rows > 1) {
        run->team->failure_agreed = false;
        *fill = 2 * (int64_t)FULL;
        return RG_OK;
    }
    RG_TRY(status);
    *fill = q->block.nnz * rg_entry_bytes(q->type) / (allowance / FULL + 1);
    rg_run_enter(run, RG_PHASE_EXCHANGE);
    RG_TRY(rg_agree_max(run->team, RG_OK, fill, 1));
    if (round.rows <= 1)
        *fill = rg_least(*fill, FULL);
    if (*fill <= FULL) {
        run->stats.products += stats.products;
        run->stats.fetched.rows += stats.fetched.rows;
        run->stats.fetched.bytes += stats.fetched.bytes;
    }
    return RG_OK;
}

void rg_outer_lend(rg_chain *chain, const rg_csr *partial_rows) {
    rg_matrix *q = &chain->operands[1].matrix;
    q->block = *partial_rows;
    q->nnz = partial_rows->nnz * chain->team->size; /* only to guess how long a count takes */
}

static rg_status sum_round(rg_run *run, stretch round, const rg_matrix *q) {
    rg_chain *chain = run->chain;
    rg_csr *s = &chain->operands[0].matrix.block, part = {0};
    rg_outer_lend(chain, &q->block);
    if (round.all)
        return rg_multiply_rows(run, s, 0);
    run->split_earlier = true;
    int64_t first = rg_least(round.first, s->rows);
    rg_status status = rg_csr_copy_rows(run->backend, chain->options.type, run->backend, s, first,
                                        rg_least(round.rows, s->rows - first), &part);
    if (status == RG_OK)
        status = rg_multiply_rows(run, &part, first);
    rg_csr_release(run->backend, &part);
    return status;
}

static rg_status sum_densely(rg_run *run) {
    rg_matrix q = {.home = run->backend};
    rg_status status = rg_outer_sum_densely(run, &q.block);
    if (status == RG_OK)
        status = sum_round(run, (stretch){.all = true}, &q);
    rg_matrix_release(&q);
    return status;
}

// NOLINTNEXTLINE(misc-no-recursion): the first chain is fetched
rg_status rg_outer_steps(rg_run *run) {
    if (run->chain->outer->partial->options.partial_rows == RG_SUMMED_DENSELY)
        return sum_densely(run);
    int64_t most_rows = 1;
    for (int rank = 0; rank < run->team->size; rank++)
        most_rows = rg_most(most_rows, rg_layout_rows(result_layout(run->chain), rank));
    for (stretch round = {0, most_rows, true}; round.first < most_rows; round.all = false) {
        rg_matrix q = {0};
        int64_t fill = 0;
        rg_status status = try_round(run, round, &q, &fill);
        if (status == RG_OK && fill <= FULL)
            status = sum_round(run, round, &q);
        rg_matrix_release(&q);
        RG_TRY(status);
        if (fill <= FULL)
            round.first += round.rows;
        /* The next try aims at three quarters of the part, and grows at most twofold. */
        int64_t rows = round.rows * (FULL * 3 / 4) / rg_most(fill, FULL * 3 / 8);
        round.rows = rg_most(1, rg_least(rows, most_rows - round.first));
    }
    return RG_OK;
}
