#include "dist/multiply/partition.h"

#include "core/memory.h"
#include "core/moves.h"
#include "dist/comm/route.h"
#include "dist/matrix/columns.h"

#include <inttypes.h>
#include <stdlib.h>

/* AUTO moves rows once the busiest rank has more than this many times the mean weight. */
static const double TOLERATED_IMBALANCE = 1.05;

static const char WHAT[] = "balancing the rows";

/* Counting the scalar products in each row of A, in the transport's backend. */
typedef struct weighing {
    rg_transport *transport;
    rg_matrix a, b;
    void *copies[3]; /* of arrays that the backend could not read */
    rg_used_columns used;
    rg_route requests; /* for the lengths of the rows of B that A uses */
    int64_t *lengths;  /* of those, and then their offsets */
    int64_t *totals;   /* the running sums of the rows' products */
} weighing;

static rg_status copy_array(rg_backend *backend, void **copy, rg_backend *home, const void *array,
                            int64_t count, size_t size) {
    RG_TRY(rg_alloc(backend, count, size, copy, WHAT));
    return rg_copy(backend, *copy, home, array, count, size);
}

static rg_status bring_patterns(weighing *w) {
    rg_backend *backend = w->transport->backend;
    rg_csr *a = &w->a.block, *b = &w->b.block;
    if (!rg_can_read(backend, w->a.home)) {
        RG_TRY(copy_array(backend, &w->copies[0], w->a.home, a->offsets, a->rows + 1,
                          sizeof(int64_t)));
        RG_TRY(copy_array(backend, &w->copies[1], w->a.home, a->columns, a->nnz, sizeof(int32_t)));
        a->offsets = w->copies[0];
        a->columns = w->copies[1];
    }
    if (!rg_can_read(backend, w->b.home)) {
        RG_TRY(copy_array(backend, &w->copies[2], w->b.home, b->offsets, b->rows + 1,
                          sizeof(int64_t)));
        b->offsets = w->copies[2];
    }
    return RG_OK;
}

static rg_status list_requests(weighing *w) {
    size_t bytes = ((size_t)w->transport->team->size + 1) * sizeof(int64_t);
    RG_TRY(bring_patterns(w));
    RG_TRY(rg_find_used_columns(w->transport, &w->a, &w->b.layout, &w->used));
    RG_TRY(rg_route_open(w->transport, &w->requests));
    memcpy(w->requests.sent, w->used.cuts, bytes);
    return rg_alloc(w->transport->backend, w->used.block.cols + 1, sizeof(int64_t), &w->lengths,
                    WHAT);
}

/* The requests' route has been connected. */
static rg_status ask_for_lengths(weighing *w) {
    rg_team *team = w->transport->team;
    rg_backend *backend = w->transport->backend;
    const rg_route replies = {.sent = w->requests.received, .received = w->requests.sent};
    int64_t *answers = NULL;
    rg_status status = RG_OK;
    rg_row_list asked = {.count = w->requests.received[team->size]};
    RG_CHECK(rg_alloc(backend, asked.count, sizeof *asked.rows, &asked.rows, WHAT));
    RG_CHECK(rg_alloc(backend, asked.count + 1, sizeof(int64_t), &asked.offsets, WHAT));
    RG_CHECK(rg_alloc(backend, asked.count, sizeof *answers, &answers, WHAT));
    RG_CHECK(rg_route_move(w->transport, &w->requests, w->used.list, sizeof(int32_t), asked.rows));
    RG_CHECK(backend->moves->relabel(backend, asked.rows, asked.count, NULL,
                                     -w->b.layout.starts[team->rank]));
    RG_CHECK(backend->rows->measure(backend, &w->b.block, &asked, answers, NULL, 0));
    status = rg_route_move(w->transport, &replies, answers, sizeof *answers, w->lengths);
done:
    rg_release(backend, answers);
    rg_release(backend, asked.offsets);
    rg_release(backend, asked.rows);
    return status;
}

static rg_status sum_products(weighing *w, int64_t *sum) {
    rg_backend *backend = w->transport->backend;
    const rg_csr *a = &w->used.block;
    const rg_csr used_rows = {.rows = a->cols, .offsets = w->lengths};
    RG_TRY(backend->rows->scan(backend, w->lengths, used_rows.rows, NULL));
    RG_TRY(rg_alloc(backend, a->rows + 1, sizeof *w->totals, &w->totals, WHAT));
    RG_TRY(backend->rows->weigh(backend, a, &used_rows, 0, w->totals));
    return backend->rows->scan(backend, w->totals, a->rows, sum);
}

static void release_weighing(weighing *w) {
    rg_backend *backend = w->transport->backend;
    rg_release(backend, w->totals);
    rg_release(backend, w->lengths);
    rg_route_release(&w->requests);
    rg_used_columns_release(backend, &w->used);
    for (size_t i = 0; i < sizeof w->copies / sizeof *w->copies; i++)
        rg_release(backend, w->copies[i]);
}

rg_status rg_weigh_rows(rg_transport *transport, const rg_matrix *a, const rg_matrix *b,
                        int64_t **totals) {
    weighing w = {transport, *a, .b = *b};
    rg_status status = RG_OK;
    RG_CHECK(rg_route_connect(transport->team, list_requests(&w), NULL, 0, &w.requests));
    RG_CHECK(ask_for_lengths(&w));
    RG_CHECK(sum_products(&w, NULL));
    *totals = w.totals;
    w.totals = NULL;
done:
    release_weighing(&w);
    return status;
}

bool rg_partition_moves(rg_partition partition, int64_t busiest, int64_t total, int ranks) {
    double tolerated = partition == RG_PARTITION_AUTO ? TOLERATED_IMBALANCE : 1;
    return partition != RG_PARTITION_ROWS && (double)busiest * ranks > tolerated * (double)total;
}

/* A row goes to the rank whose even share of the total weight holds the row's middle. */
void rg_cut_by_weight(const int64_t *totals, int64_t rows, int64_t before, int64_t total,
                      rg_layout *layout) {
    int64_t row = 0;
    for (int rank = 1; rank < layout->ranks; rank++) {
        int64_t start = rg_share_start(total, layout->ranks, rank) - before;
        while (row < rows && totals[row] + (totals[row + 1] - totals[row]) / 2 < start)
            row++;
        layout->starts[rank] = row;
    }
}

/* Collective; the ranks must have agreed. `sums` has room for a number from each. */
static rg_status move_cuts(rg_team *team, rg_backend *home, const int64_t *totals, int64_t sum,
                           int64_t total, int64_t *sums, rg_layout *layout) {
    int64_t rows = rg_layout_rows(layout, team->rank), before = 0;
    int64_t *on_host = NULL;
    RG_TRY(rg_team_allgather(team, &sum, 1, sums));
    for (int rank = 0; rank < team->rank; rank++)
        before += sums[rank];
    rg_status status = rg_host_alloc(rows + 1, sizeof *on_host, &on_host, WHAT);
    if (status == RG_OK)
        status = rg_copy(team->host, on_host, home, totals, rows + 1, sizeof *on_host);
    if (status == RG_OK)
        rg_cut_by_weight(on_host, rows, before, total, layout);
    free(on_host);
    RG_TRY(rg_agree(team, status));
    return rg_team_sum(team, layout->starts + 1, team->size - 1);
}

/* `totals`, in `home`, has the running sums of the weights of this rank's rows, and `sum` is the
 * last of them. `layout` starts as that of those rows. */
static rg_status balance(rg_team *team, rg_backend *home, const int64_t *totals, int64_t sum,
                         rg_partition *partition, rg_layout *layout) {
    int64_t busiest = 0, total = sum;
    int64_t *sums = NULL;
    rg_status status = RG_OK;
    RG_TRY(rg_host_alloc(team->size, sizeof *sums, &sums, WHAT));
    RG_CHECK(rg_agree_sum(team, RG_OK, &total, &busiest, 1));
    bool moves = rg_partition_moves(*partition, busiest, total, team->size);
    /* Uneven blocks that stay do so because they balance the products. */
    if (*partition == RG_PARTITION_AUTO)
        *partition = moves || !rg_layout_is_even(layout) ? RG_PARTITION_FLOPS : RG_PARTITION_ROWS;
    if (moves)
        status = move_cuts(team, home, totals, sum, total, sums, layout);
done:
    free(sums);
    return status;
}

rg_status rg_choose_layout(rg_transport *transport, const rg_matrix *a, const rg_matrix *b,
                           bool crowded, rg_partition *partition, rg_layout *layout) {
    rg_team *team = transport->team;
    if (*partition == RG_PARTITION_ROWS || team->size == 1)
        return rg_layout_even(a->rows, team->size, layout);
    RG_TRY(rg_layout_copy(&a->layout, layout));
    if (*partition == RG_PARTITION_NNZ)
        return balance(team, a->home, a->block.offsets, a->block.nnz, partition, layout);
    weighing w = {transport, *a, .b = *b};
    int64_t stays = crowded && *partition == RG_PARTITION_AUTO, sum = 0;
    rg_status status = RG_OK;
    RG_CHECK(rg_route_connect(team, stays ? RG_OK : list_requests(&w), &stays, 1, &w.requests));
    if (stays) {
        *partition = RG_PARTITION_GIVEN;
        goto done;
    }
    RG_CHECK(ask_for_lengths(&w));
    RG_CHECK(sum_products(&w, &sum));
    status = balance(team, transport->backend, w.totals, sum, partition, layout);
done:
    release_weighing(&w);
    return status;
}

rg_status rg_layout_of_local_rows(rg_team *team, int64_t local_rows, int64_t rows,
                                  rg_layout *layout) {
    RG_TRY(rg_layout_even(0, team->size, layout));
    RG_TRY(rg_agree(team, RG_OK));
    RG_TRY(rg_team_allgather(team, &local_rows, 1, layout->starts + 1));
    for (int rank = 0; rank < team->size; rank++)
        layout->starts[rank + 1] += layout->starts[rank];
    if (layout->starts[team->size] == rows)
        return RG_OK;
    return rg_fail(RG_BAD_INPUT,
                   "the ranks' local-rows add up to %" PRId64 ", and the result has %" PRId64
                   " rows",
                   layout->starts[team->size], rows);
}
