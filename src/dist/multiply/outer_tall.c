/* Short cuts for a tall A, as in the Gram matrix of many observations of a few variables. */
#include "dist/multiply/outer.h"

#include "core/block.h"
#include "core/limits.h"
#include "core/values.h"

static const char WHAT[] = "outer products";

/* Dense sums must stay in a core's cache, and be small beside a rank's block of A. */
enum { MOST_DENSE_SUMS = 1 << 18, DENSE_SUMS_A_COLUMN = 16 };

bool rg_outer_is_tall(int64_t cols, int64_t nnz, int ranks) {
    return cols > 0 && cols <= rg_limits.narrow_columns / ranks &&
           nnz / ranks / cols >= rg_limits.tall_entries;
}

rg_partial_rows rg_outer_method(const rg_transport *transport, const rg_matrix *const *m, int count,
                                const rg_chain_options *options) {
    const rg_matrix *a = m[0], *b = m[1];
    int ranks = transport->team->size;
    if (!rg_outer_is_tall(a->cols, a->nnz, ranks))
        return RG_OF_USED_COLUMNS;
    /* A plan keeps the kernel's analysis of L, and so needs one. */
    bool plain = !options->for_plan && !(options->transpose_last && count == 2) &&
                 !rg_outer_sums_last(m, count, options) && !b->global_columns;
    bool small = b->cols <= MOST_DENSE_SUMS / a->cols &&
                 rg_outer_is_tall(a->cols * b->cols / DENSE_SUMS_A_COLUMN + 1, a->nnz, ranks);
    return plain && small && transport->backend->kernel->sum_outer_products ? RG_SUMMED_DENSELY
                                                                            : RG_OF_ALL_COLUMNS;
}

rg_status rg_outer_select_all(const rg_team *team, const rg_layout *layout, rg_outer *outer) {
    int64_t cols = layout->starts[team->size], first = layout->starts[team->rank];
    int64_t rows = rg_layout_rows(layout, team->rank), all = cols * team->size;
    rg_matrix *s = &outer->selection.matrix;
    *s = (rg_matrix){cols, all, all, .type = RG_BOOL, .home = team->host};
    s->block = (rg_csr){rows, all, .nnz = rows * team->size};
    outer->selection.owned = true;
    RG_TRY(rg_layout_copy(layout, &s->layout));
    RG_TRY(rg_csr_alloc(team->host, RG_BOOL, &s->block, WHAT));
    for (int64_t row = 0; row <= rows; row++)
        s->block.offsets[row] = row * team->size;
    for (int64_t e = 0; e < s->block.nnz; e++)
        s->block.columns[e] = (int32_t)(e % team->size * cols + first + e / team->size);
    RG_TRY(rg_host_alloc(cols, sizeof *outer->names, &outer->names, WHAT));
    for (int64_t q = 0; q < cols; q++)
        outer->names[q] = q;
    return RG_OK;
}

/* Adds the outer products of some rows to `q`, which is zeros before the first. */
static rg_status add_rows(rg_run *run, int64_t first, int64_t rows, rg_csr *q) {
    rg_backend *backend = run->backend;
    const rg_chain *partial = run->chain->outer->partial;
    rg_spgemm spgemm = {.type = partial->options.type, .semiring = partial->options.semiring};
    rg_merge merge = {
        {.block = *q}, .cols = partial->cols, .type = spgemm.type, .semiring = spgemm.semiring};
    int64_t products = 0;
    RG_TRY(rg_csr_view(backend, &partial->operands[0].matrix.block, first, rows, &spgemm.a, NULL));
    RG_TRY(rg_csr_view(backend, &partial->operands[1].matrix.block, first, rows, &spgemm.b, NULL));
    rg_status status = backend->kernel->sum_outer_products(
        backend, &spgemm, first == 0 ? q : &merge.b.block, &products);
    if (status == RG_OK && first > 0) {
        status = backend->values->merge(backend, &merge, q);
        rg_csr_release(backend, &merge.a.block);
    }
    rg_csr_release(backend, &merge.b.block);
    run->stats.products += products;
    return status;
}

rg_status rg_outer_sum_densely(rg_run *run, rg_csr *q) {
    const rg_operand *operands = run->chain->outer->partial->operands;
    const rg_csr *a = &operands[0].matrix.block, *b = &operands[1].matrix.block;
    double products = (double)a->nnz * (double)b->nnz / (double)rg_most(a->rows, 1);
    int64_t stride = a->rows / (1 + (int64_t)(products / (double)rg_limits.polled_products)) + 1;
    rg_run_enter(run, RG_PHASE_NUMERIC);
    RG_TRY(add_rows(run, 0, rg_least(stride, a->rows), q));
    for (int64_t first = stride; first < a->rows; first += stride) {
        RG_TRY(rg_run_advance(run, 0));
        RG_TRY(add_rows(run, first, rg_least(stride, a->rows - first), q));
    }
    return RG_OK;
}
