#include "dist/multiply/partition.h"

#include "core/memory.h"
#include "core/rows.h"
#include "dist/comm/route.h"

#include <stdlib.h>

/* AUTO moves rows once the busiest rank has more than this many times the mean weight. */
static const double TOLERATED_IMBALANCE = 1.05;

static const char WHAT[] = "balancing the rows";

/* The entries of A that name rows of B on other ranks. */
typedef struct remote_entries {
    int64_t count;
    int32_t *rows;    /* of A */
    int32_t *owners;  /* of the row of B */
    int32_t *targets; /* that row, on its owner; later, its place among the owner's requests */
    int32_t *requests;
    rg_route route; /* of the requests */
} remote_entries;

/* Sets the weights that local rows of B give, and lists the other entries. */
static rg_status weigh_locally(const rg_team *team, const rg_matrix *a, const rg_matrix *b,
                               const int64_t *b_offsets, int64_t *weights, remote_entries *remote) {
    const rg_csr *block = &a->block;
    RG_TRY(rg_host_alloc(block->nnz, sizeof(int32_t), &remote->rows, WHAT));
    RG_TRY(rg_host_alloc(block->nnz, sizeof(int32_t), &remote->owners, WHAT));
    RG_TRY(rg_host_alloc(block->nnz, sizeof(int32_t), &remote->targets, WHAT));
    int64_t first = b->layout.starts[team->rank];
    int64_t count = 0;
    for (int64_t i = 0; i < block->rows; i++) {
        weights[i] = 0;
        for (int64_t e = block->offsets[i]; e < block->offsets[i + 1]; e++) {
            int64_t k = rg_matrix_column(a, e);
            if (k >= first && k - first < b->block.rows) {
                weights[i] += b_offsets[k - first + 1] - b_offsets[k - first];
                continue;
            }
            int owner = rg_layout_owner(&b->layout, k);
            remote->rows[count] = (int32_t)i;
            remote->owners[count] = owner;
            remote->targets[count++] = (int32_t)(k - b->layout.starts[owner]);
        }
    }
    remote->count = count;
    return RG_OK;
}

/* Lists each remote row once, owner by owner, with a table only as long as one owner's block. */
static rg_status list_requests(const rg_team *team, const rg_matrix *b, remote_entries *remote) {
    int64_t *starts = remote->route.sent;
    int64_t longest = 0;
    for (int rank = 0; rank < team->size; rank++)
        longest = rg_most(longest, rg_layout_rows(&b->layout, rank));
    int64_t *order = NULL;
    int32_t *places = NULL; /* stale ones are told by not pointing back */
    rg_status status = RG_OK;
    RG_CHECK(rg_host_alloc(remote->count, sizeof *order, &order, WHAT));
    RG_CHECK(rg_host_alloc_zeroed(longest, sizeof *places, &places, WHAT));
    RG_CHECK(rg_host_alloc(remote->count, sizeof(int32_t), &remote->requests, WHAT));
    rg_bucket(remote->owners, remote->count, team->size, starts, order);
    for (int64_t owner = 0, next = 0; owner < team->size; owner++) {
        int32_t *requests = remote->requests + starts[owner];
        int32_t listed = 0;
        for (; next < starts[owner + 1]; next++) {
            int32_t *target = &remote->targets[order[next]];
            if (places[*target] >= listed || requests[places[*target]] != *target) {
                places[*target] = listed;
                requests[listed++] = *target;
            }
            *target = places[*target];
        }
        starts[owner + 1] = starts[owner] + listed;
    }
done:
    free(places);
    free(order);
    return status;
}

static rg_status weigh_remotely(rg_transport *host, const int64_t *b_offsets,
                                remote_entries *remote, int64_t *weights) {
    rg_team *team = host->team;
    const rg_route *out = &remote->route;
    const rg_route back = {.sent = out->received, .received = out->sent};
    int32_t *asked = NULL;
    int32_t *lengths = NULL;
    rg_status status = RG_OK;
    RG_CHECK(rg_route_connect(team, &remote->route));
    RG_CHECK(rg_route_move(host, out, remote->requests, sizeof *asked, &asked));
    for (int64_t i = 0; i < out->received[team->size]; i++)
        asked[i] = (int32_t)(b_offsets[asked[i] + 1] - b_offsets[asked[i]]);
    RG_CHECK(rg_route_move(host, &back, asked, sizeof *asked, &lengths));
    for (int64_t i = 0; i < remote->count; i++)
        weights[remote->rows[i]] += lengths[out->sent[remote->owners[i]] + remote->targets[i]];
done:
    free(lengths);
    free(asked);
    return status;
}

static rg_status count_products(rg_transport *host, const rg_matrix *a, const rg_matrix *b,
                                int64_t *weights) {
    const int64_t *b_offsets = b->block.offsets;
    int64_t *downloaded = NULL;
    remote_entries remote = {0};
    rg_status status = RG_OK;
    if (b->home->on_device) {
        RG_CHECK(rg_host_alloc(b->block.rows + 1, sizeof *downloaded, &downloaded, WHAT));
        RG_CHECK(rg_copy(host->backend, downloaded, b->home, b_offsets, b->block.rows + 1,
                         sizeof *downloaded));
        b_offsets = downloaded;
    }
    RG_CHECK(rg_route_open(host->team, &remote.route));
    RG_CHECK(weigh_locally(host->team, a, b, b_offsets, weights, &remote));
    RG_CHECK(list_requests(host->team, b, &remote));
    RG_CHECK(weigh_remotely(host, b_offsets, &remote, weights));
done:
    rg_route_release(&remote.route);
    free(remote.requests);
    free(remote.targets);
    free(remote.owners);
    free(remote.rows);
    free(downloaded);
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

static rg_status balance(rg_team *team, const int64_t *totals, int64_t rows,
                         rg_partition *partition, rg_layout *layout) {
    int64_t busiest = totals[rows], before = 0, total = 0;
    RG_TRY(rg_agree_max(team, RG_OK, &busiest, 1));
    RG_TRY(rg_team_prefix(team, totals[rows], &before, &total));
    bool moves = rg_partition_moves(*partition, busiest, total, team->size);
    if (*partition == RG_PARTITION_AUTO)
        *partition = moves ? RG_PARTITION_FLOPS : RG_PARTITION_GIVEN;
    if (!moves)
        return RG_OK;
    rg_cut_by_weight(totals, rows, before, total, layout);
    return rg_team_sum(team, layout->starts + 1, team->size - 1);
}

rg_status rg_choose_layout(rg_transport *host, const rg_matrix *a, const rg_matrix *b,
                           rg_partition *partition, rg_layout *layout) {
    if (*partition == RG_PARTITION_ROWS)
        return rg_layout_even(a->rows, host->team->size, layout);
    RG_TRY(rg_layout_copy(&a->layout, layout));
    if (*partition == RG_PARTITION_NNZ)
        return balance(host->team, a->block.offsets, a->block.rows, partition, layout);
    int64_t *totals = NULL;
    rg_status status = RG_OK;
    RG_TRY(rg_host_alloc(a->block.rows + 1, sizeof *totals, &totals, WHAT));
    RG_CHECK(count_products(host, a, b, totals));
    RG_CHECK(host->backend->rows->scan(host->backend, totals, a->block.rows, NULL));
    status = balance(host->team, totals, a->block.rows, partition, layout);
done:
    free(totals);
    return status;
}
