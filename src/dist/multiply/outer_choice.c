#include "dist/multiply/outer_choice.h"

#include "core/block.h"
#include "core/kernel.h"
#include "core/moves.h"

#include <math.h>
#include <stdlib.h>

static const char WHAT[] = "choosing the algorithm";

/* A sample is one row in SAMPLE_ONE_IN, but from LEAST_SAMPLED to MOST_SAMPLED rows. */
enum { SAMPLE_ONE_IN = 16, LEAST_SAMPLED = 32, MOST_SAMPLED = 512, SLICE_ONE_IN = 16 };

/* Beside its entries, a fetched row costs a request and a length, and a partial row also its place
 * in the transpose of its name. */
enum { FETCHED_ROW_BYTES = 12, PARTIAL_ROW_BYTES = FETCHED_ROW_BYTES + 16 };

/* A fetch is not worth avoiding if it sends under this many bytes, or this part of the operands. */
enum { FEW_BYTES = 1 << 16, SMALL_PART = 8 };

/* What outer products are charged, in bytes of a fetch: for a byte, so that they must clearly win;
 * for summing an entry; and for each product by which a rank exceeds the mean. */
enum { COST_OF_BYTE = 2, COST_OF_SUM = 4, COST_OF_IMBALANCE = 2 };

/* A slice with fewer products for each entry says that the whole block has under twice as many. */
static const double MERGING = 1.05;

static int64_t whole(double x) {
    return (int64_t)fmin(x, 0x1p56);
}

static double mean_length(const rg_matrix *matrix) {
    return (double)matrix->nnz / (double)rg_most(matrix->rows, 1);
}

typedef struct sample {
    int32_t rows[MOST_SAMPLED];
    double weight; /* how many rows each stands for */
    rg_csr block;  /* their pattern */
} sample;

/* One row from each stretch, at a place that no period of the matrix follows. Release the sample's
 * block, which is in `home`, even on failure. */
static rg_status take_sample(rg_backend *home, const rg_csr *block, int64_t first, int64_t rows,
                             sample *s) {
    int count =
        (int)rg_least(rg_least(rg_most(rows / SAMPLE_ONE_IN, LEAST_SAMPLED), MOST_SAMPLED), rows);
    for (int i = 0; i < count; i++) {
        int64_t start = rg_share_start(rows, count, i), end = rg_share_start(rows, count, i + 1);
        uint64_t place = rg_pattern_term(i, rows) % (uint64_t)(end - start);
        s->rows[i] = (int32_t)(first + start + (int64_t)place);
    }
    s->weight = (double)rows / count;
    s->block = (rg_csr){count, block->cols, .nnz = count};
    rg_row_list list = {.count = count};
    int64_t *lengths = NULL;
    rg_status status = RG_OK;
    RG_CHECK(rg_alloc(home, count, sizeof *list.rows, &list.rows, WHAT));
    RG_CHECK(rg_alloc(home, count, sizeof *lengths, &lengths, WHAT));
    RG_CHECK(rg_alloc(home, count + 1, sizeof(int64_t), &s->block.offsets, WHAT));
    list.offsets = s->block.offsets;
    RG_CHECK(home->memory->upload(home, list.rows, s->rows, (size_t)count * sizeof *list.rows));
    RG_CHECK(home->rows->measure(home, block, &list, lengths, &s->block.nnz, 1));
    RG_CHECK(rg_csr_alloc_entries(home, RG_BOOL, &s->block, WHAT));
    status = home->rows->pack(home, block, &list, s->block.columns, NULL, 0);
done:
    rg_release(home, lengths);
    rg_release(home, list.rows);
    return status;
}

/* Each entry of A goes to the owner of its column, which then fetches that row of B. `a` has the
 * sampled rows, on the host. */
static double bytes_of_fetch(const rg_outer_task *task, int rank, const rg_matrix *a) {
    const rg_csr *block = &a->block;
    int64_t entries = 0, rows = 0;
    for (int64_t i = 0; i < block->rows; i++) {
        int previous = rank;
        for (int64_t e = block->offsets[i]; e < block->offsets[i + 1]; e++) {
            int owner = rg_layout_owner(task->result, rg_matrix_column(a, e));
            entries += owner != rank;
            rows += owner != rank && owner != previous;
            previous = owner;
        }
    }
    return ((double)entries + (double)rows * mean_length(task->b)) *
               (double)rg_entry_bytes(task->type) +
           (double)rows * FETCHED_ROW_BYTES;
}

static rg_status sample_fetch(const rg_team *team, const rg_outer_task *task, int rank,
                              int64_t first, int64_t rows, rg_outlook *outlook) {
    const rg_matrix *a = task->a;
    rg_matrix on_host = {.global_columns = a->global_columns};
    sample s = {0};
    rg_status status = RG_OK;
    RG_CHECK(take_sample(a->home, &a->block, first, rows, &s));
    RG_CHECK(
        rg_csr_copy_rows(team->host, RG_BOOL, a->home, &s.block, 0, s.block.rows, &on_host.block));
    outlook->fetch_bytes = whole(s.weight * bytes_of_fetch(task, rank, &on_host));
done:
    rg_csr_release(team->host, &on_host.block);
    rg_csr_release(a->home, &s.block);
    return status;
}

/* The rows that a share has of both operands start at `first`. Returns how many they are. */
static int64_t common_rows(rg_outer_share share, int64_t *first) {
    int rank = share.rank;
    *first = rg_most(share.a->starts[rank], share.b->starts[rank]);
    return rg_most(0, rg_least(share.a->starts[rank + 1], share.b->starts[rank + 1]) - *first);
}

/* Those that the rank will multiply: the larger operand stays where it is. */
static int64_t own_rows(const rg_outer_task *task, rg_outer_share share) {
    return rg_layout_rows(task->a->nnz > task->b->nnz ? share.a : share.b, share.rank);
}

static rg_status view_share(const rg_team *team, const rg_matrix *matrix, const rg_layout *layout,
                            int rank, int64_t *first, rg_csr *view) {
    *first = layout->starts[rank] - matrix->layout.starts[team->rank];
    return rg_csr_view(matrix->home, &matrix->block, *first, rg_layout_rows(layout, rank), view,
                       NULL);
}

static rg_status look_at_shapes(const rg_team *team, const rg_outer_task *task,
                                rg_outer_share share, rg_outlook *outlook) {
    rg_csr a, b;
    int64_t first = 0;
    int64_t common = common_rows(share, &first);
    RG_TRY(view_share(team, task->b, share.b, share.rank, &first, &b));
    RG_TRY(view_share(team, task->a, share.a, share.rank, &first, &a));
    double a_length = a.rows > 0 ? (double)a.nnz / (double)a.rows : mean_length(task->a);
    double b_length = b.rows > 0 ? (double)b.nnz / (double)b.rows : mean_length(task->b);
    double rows = (double)own_rows(task, share), entry_bytes = (double)rg_entry_bytes(task->type);
    double moved = task->a->nnz > task->b->nnz ? (double)(b.rows - common) * b_length
                                               : (double)(a.rows - common) * a_length;
    double products = rows * a_length * b_length;
    double partial_rows = fmin(rows * a_length, (double)task->a->cols);
    double entries = fmin(products, partial_rows * (double)task->b->cols);
    outlook->aligning_bytes = whole(moved * entry_bytes);
    outlook->products = whole(products);
    outlook->partial_entries = whole(entries);
    outlook->outer_bytes = whole(entries * entry_bytes + partial_rows * PARTIAL_ROW_BYTES);
    return a.nnz > 0 ? sample_fetch(team, task, share.rank, first, a.rows, outlook) : RG_OK;
}

/* The patterns of the same rows of both operands, in the transport's backend. */
typedef struct slice {
    rg_matrix a;
    rg_csr b, l;
    rg_used_columns used;
    sample sampled; /* of the rows of `l` */
    int64_t *lengths;
} slice;

static rg_status count_sample(const rg_transport *transport, const rg_outer_task *task, slice *s,
                              int64_t *lengths, int64_t *products) {
    rg_backend *backend = transport->backend;
    RG_TRY(rg_find_used_columns(transport, &s->a, task->result, &s->used));
    RG_TRY(backend->moves->transpose(backend, RG_BOOL, &s->used.block, 0, &s->l, NULL));
    RG_TRY(take_sample(backend, &s->l, 0, s->l.rows, &s->sampled));
    rg_spgemm spgemm = {s->sampled.block, s->b, .type = RG_BOOL, .semiring = RG_OR_AND};
    RG_TRY(rg_alloc(backend, spgemm.a.rows + 1, sizeof *lengths, &s->lengths, WHAT));
    RG_TRY(backend->kernel->count(backend, &spgemm, s->lengths, products, NULL));
    return rg_copy(transport->team->host, lengths, backend, s->lengths, spgemm.a.rows,
                   sizeof *lengths);
}

/* `scale` is how many such slices the rank has. */
static rg_status weigh_slice(const rg_transport *transport, const rg_outer_task *task, int rank,
                             double scale, slice *s, rg_outlook *outlook) {
    int64_t lengths[MOST_SAMPLED], products = 0, entries = 0, bytes = 0;
    RG_TRY(count_sample(transport, task, s, lengths, &products));
    for (int64_t i = 0; i < s->sampled.block.rows; i++) {
        int32_t row = s->sampled.rows[i];
        int64_t length = rg_least(lengths[i], s->b.cols); /* some kernels count products */
        entries += length;
        if (row < s->used.cuts[rank] || row >= s->used.cuts[rank + 1])
            bytes += length * rg_entry_bytes(task->type) + PARTIAL_ROW_BYTES;
    }
    scale *= s->sampled.weight;
    outlook->partial_entries = whole(scale * (double)entries);
    outlook->outer_bytes = whole(scale * (double)bytes);
    outlook->merges = (double)products > MERGING * (double)entries;
    return RG_OK;
}

static rg_status copy_pattern(const rg_transport *transport, const rg_matrix *matrix, int64_t first,
                              int64_t rows, rg_csr *pattern) {
    return rg_csr_copy_rows(transport->backend, RG_BOOL, matrix->home, &matrix->block,
                            first - matrix->layout.starts[transport->team->rank], rows, pattern);
}

static rg_status look_at_rows(const rg_transport *transport, const rg_outer_task *task,
                              rg_outer_share share, int64_t one_in, rg_outlook *outlook) {
    rg_backend *backend = transport->backend;
    int64_t first = 0;
    int64_t common = common_rows(share, &first), rows = (common + one_in - 1) / one_in;
    if (rows == 0)
        return RG_OK;
    first += (common - rows) / 2;
    slice s = {.a.global_columns = task->a->global_columns};
    rg_status status = RG_OK;
    RG_CHECK(copy_pattern(transport, task->a, first, rows, &s.a.block));
    RG_CHECK(copy_pattern(transport, task->b, first, rows, &s.b));
    if (s.a.block.nnz > 0 && s.b.nnz > 0)
        status = weigh_slice(transport, task, share.rank,
                             (double)own_rows(task, share) / (double)rows, &s, outlook);
done:
    rg_release(backend, s.lengths);
    rg_csr_release(backend, &s.sampled.block);
    rg_csr_release(backend, &s.l);
    rg_used_columns_release(backend, &s.used);
    rg_csr_release(backend, &s.b);
    rg_csr_release(backend, &s.a.block);
    return status;
}

rg_status rg_look_ahead(const rg_transport *transport, const rg_outer_task *task,
                        rg_outer_share share, rg_outlook_stage stage, rg_outlook *outlook) {
    if (stage == RG_BY_SHAPES)
        return look_at_shapes(transport->team, task, share, outlook);
    return look_at_rows(transport, task, share, stage == RG_BY_SLICE ? SLICE_ONE_IN : 1, outlook);
}

rg_algorithm rg_outlook_verdict(const rg_outer_task *task, rg_outlook_stage stage,
                                const rg_outlook *most) {
    int ranks = task->result->ranks;
    int64_t operand_bytes = (task->a->nnz + task->b->nnz) / ranks * rg_entry_bytes(task->type);
    int64_t mean_products = whole((double)task->a->nnz * mean_length(task->b) / ranks);
    int64_t saved = most->fetch_bytes - most->aligning_bytes -
                    COST_OF_IMBALANCE * rg_most(0, most->products - mean_products);
    if (saved < rg_most(FEW_BYTES, operand_bytes / SMALL_PART))
        return RG_FETCH;
    if (saved >= COST_OF_BYTE * most->outer_bytes + COST_OF_SUM * most->partial_entries)
        return RG_OUTER;
    return stage == RG_BY_SHAPES || (stage == RG_BY_SLICE && most->merges) ? RG_EITHER : RG_FETCH;
}

rg_status rg_choose_algorithm(const rg_transport *transport, const rg_outer_task *task,
                              rg_algorithm *algorithm, rg_outlook *most) {
    enum { FIGURES = sizeof *most / sizeof(int64_t) };
    rg_outer_share share = {transport->team->rank, &task->a->layout, &task->b->layout};
    rg_outlook mine = {0};
    *algorithm = RG_EITHER;
    for (rg_outlook_stage stage = RG_BY_SHAPES; *algorithm == RG_EITHER; stage++) {
        rg_status status = rg_look_ahead(transport, task, share, stage, &mine);
        int64_t votes[FIGURES + 1] = {[FIGURES] = status == RG_OVER_BUDGET};
        memcpy(votes, &mine, sizeof mine);
        RG_TRY(rg_agree_max(transport->team, votes[FIGURES] ? RG_OK : status, votes, FIGURES + 1));
        memcpy(most, votes, sizeof *most);
        *algorithm = votes[FIGURES] ? RG_FETCH : rg_outlook_verdict(task, stage, most);
    }
    return RG_OK;
}
