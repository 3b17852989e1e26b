/* Follows each rank through the partition and the fetch, counting what it would allocate.
 * tests/test_estimate.py holds this to the figures of real runs. */
#include "diagnostics/estimate/forecast.h"

#include "core/block.h"
#include "dist/multiply/cutter.h"

#include <stdlib.h>

enum {
    THREAD_BYTES = 16 << 20,
    FIXED_BYTES = 128 << 10, /* the least workspace, and allocations rounded up */
};

typedef struct row_sum {
    int64_t rows, entries;
} row_sum;

typedef struct rank_fetch {
    row_sum own, fetched; /* the rows of B that the rank gathers, from itself and from others */
    row_sum served;       /* to others */
    int64_t needs_bytes;
} rank_fetch;

typedef struct model {
    const rg_forecast *f;
    rg_layout a, b;
    rank_fetch *fetches;
} model;

static int64_t between(const int64_t *totals, const rg_layout *layout, int rank) {
    return totals[layout->starts[rank + 1]] - totals[layout->starts[rank]];
}

/* The layouts start even, as the readers leave them. */
static rg_partition cut_rows(model *m) {
    const rg_forecast *f = m->f;
    bool automatic = f->partition == RG_PARTITION_AUTO;
    const int64_t *totals = f->partition == RG_PARTITION_NNZ ? f->a.offsets : f->products;
    int64_t busiest = 0;
    for (int rank = 0; rank < m->a.ranks; rank++)
        busiest = rg_most(busiest, between(totals, &m->a, rank));
    if (!rg_partition_moves(f->partition, busiest, totals[f->a.rows], m->a.ranks))
        return automatic ? RG_PARTITION_ROWS : f->partition;
    rg_cut_by_weight(totals, f->a.rows, 0, totals[f->a.rows], &m->a);
    for (int rank = 0; rank < m->a.ranks && f->a.rows == f->b.rows; rank++)
        m->b.starts[rank] = m->a.starts[rank];
    return automatic ? RG_PARTITION_FLOPS : f->partition;
}

static void add_row(row_sum *sum, int64_t entries) {
    sum->rows++;
    sum->entries += entries;
}

static rg_status follow_fetch(const model *m, int rank) {
    const rg_forecast *f = m->f;
    rank_fetch *fetch = &m->fetches[rank];
    rg_needs needs = {.in_place = m->b.starts + rank, .split = true};
    int64_t allowance = INT64_MAX, count = INT32_MAX;
    rg_status status = RG_OK;
    RG_CHECK(rg_csr_view(f->host, &f->a, m->a.starts[rank], rg_layout_rows(&m->a, rank), &needs.a,
                         &needs.first_entry));
    RG_CHECK(rg_needs_find(f->host, &needs, &allowance, &count, 1));
    fetch->needs_bytes = INT64_MAX - allowance;
    for (int64_t i = 0; i < count; i++) {
        int owner = rg_layout_owner(&m->b, needs.rows[i]);
        int64_t entries = f->b.offsets[needs.rows[i] + 1] - f->b.offsets[needs.rows[i]];
        add_row(owner == rank ? &fetch->own : &fetch->fetched, entries);
        if (owner != rank)
            add_row(&m->fetches[owner].served, entries);
    }
done:
    rg_needs_release(f->host, &needs);
    return status;
}

static rg_rank_forecast add_up(const model *m, int rank) {
    const rg_forecast *f = m->f;
    const rank_fetch *t = &m->fetches[rank];
    int64_t entry = rg_entry_bytes(f->type);
    rg_rank_forecast r = {.rows = rg_layout_rows(&m->a, rank),
                          .products = between(f->products, &m->a, rank),
                          .nnz = between(f->entries, &m->a, rank),
                          .rows_fetched = t->fetched.rows,
                          .bytes_fetched =
                              rg_csr_bytes(f->type, t->fetched.rows - 1, t->fetched.entries)};
    int64_t operands = rg_csr_bytes(f->type, r.rows, between(f->a.offsets, &m->a, rank));
    if (!f->same)
        operands +=
            rg_csr_bytes(f->type, rg_layout_rows(&m->b, rank), between(f->b.offsets, &m->b, rank));

    int64_t fetching = rg_csr_bytes(f->type, r.rows, 0) + t->needs_bytes + r.bytes_fetched +
                       rg_csr_bytes(f->type, t->own.rows, t->own.entries);
    int64_t serving =
        rg_hop_request_bytes(t->served.rows + t->own.rows) + t->served.entries * entry;
    int64_t working = fetching + serving + r.nnz * entry + r.rows * RG_KERNEL_BYTES_A_ROW;
    r.peak_bytes = operands + working + FIXED_BYTES;
    /* Room for C to be a tenth over its estimate, and for the CPU threads' accumulators. */
    working += r.nnz * entry / 10 + rg_least(r.products / 4, THREAD_BYTES);
    r.budget_bytes = operands + FIXED_BYTES +
                     rg_most(working, RG_PARTS_FOR_ONE_RANGE * rg_most(fetching, serving));
    return r;
}

rg_status rg_forecast_ranks(const rg_forecast *f, int ranks, rg_rank_forecast *per_rank,
                            rg_partition *partition) {
    rg_status status = RG_OK;
    model m = {.f = f};
    RG_CHECK(rg_layout_even(f->a.rows, ranks, &m.a));
    RG_CHECK(rg_layout_even(f->b.rows, ranks, &m.b));
    RG_CHECK(rg_host_alloc_zeroed(ranks, sizeof *m.fetches, &m.fetches, "the estimate"));
    *partition = cut_rows(&m);
    for (int rank = 0; rank < ranks; rank++)
        RG_CHECK(follow_fetch(&m, rank));
    for (int rank = 0; rank < ranks; rank++)
        per_rank[rank] = add_up(&m, rank);
done:
    rg_layout_release(&m.a);
    rg_layout_release(&m.b);
    free(m.fetches);
    return status;
}

static rg_status fits(const rg_forecast *f, int ranks, int64_t budget_bytes, bool *answer) {
    rg_rank_forecast *per_rank = NULL;
    rg_partition partition = RG_PARTITION_AUTO;
    RG_TRY(rg_host_alloc(ranks, sizeof *per_rank, &per_rank, "the estimate"));
    rg_status status = rg_forecast_ranks(f, ranks, per_rank, &partition);
    *answer = status == RG_OK;
    for (int rank = 0; rank < ranks && *answer; rank++)
        *answer = per_rank[rank].budget_bytes <= budget_bytes;
    free(per_rank);
    return status;
}

rg_status rg_forecast_fewest(const rg_forecast *f, int64_t budget_bytes, int *ranks) {
    int too_few = 0;
    *ranks = 0;
    while (*ranks ? *ranks - too_few > 1 : too_few < RG_MOST_RANKS_SOUGHT) {
        int tried = *ranks ? (too_few + *ranks) / 2 : (int)rg_most(1, 2 * (int64_t)too_few);
        bool enough = false;
        RG_TRY(fits(f, tried, budget_bytes, &enough));
        *(enough ? ranks : &too_few) = tried;
    }
    return RG_OK;
}
