#include "dist/matrix/stack.h"

#include "core/block.h"
#include "core/moves.h"
#include "dist/comm/peers.h"

#include <inttypes.h>
#include <stdlib.h>

static const char WHAT[] = "rows on the move";

/* What one rank tells another of the rows that it will send. */
typedef struct notice {
    int64_t entries, first_entry;
} notice;

static rg_status cut_entries(rg_transport *transport, const rg_csr *block, rg_stack *stack) {
    rg_backend *backend = transport->backend, *host = transport->team->host;
    int64_t count = transport->team->size + 1;
    int64_t *cuts = NULL;
    rg_status status = RG_OK;
    RG_TRY(rg_alloc(backend, 2 * count, sizeof *cuts, &cuts, WHAT));
    RG_CHECK(rg_copy(backend, cuts, host, stack->rows.sent, count, sizeof *cuts));
    RG_CHECK(
        backend->rows->gather(backend, cuts + count, block->offsets, cuts, count, sizeof *cuts));
    status = rg_copy(host, stack->entries.sent, backend, cuts + count, count, sizeof *cuts);
done:
    rg_release(backend, cuts);
    return status;
}

/* Fills in notices[r] for each rank r that sends rows here. The others stay zeros. */
static rg_status swap_notices(rg_team *team, const rg_stack *stack, notice *notices) {
    enum { WIDTH = sizeof(notice) / sizeof(int64_t) };
    const rg_route *rows = &stack->rows;
    const int64_t *entries = stack->entries.sent;
    int64_t *peers = NULL;
    RG_TRY(rg_host_alloc(team->size, sizeof *peers + 2 * sizeof(notice), &peers, WHAT));
    notice *sent = (notice *)(peers + team->size), *received = sent + team->size;
    int count = 0;
    for (int rank = 0; rank < team->size; rank++) {
        if (rows->sent[rank + 1] == rows->sent[rank] &&
            rows->received[rank + 1] == rows->received[rank])
            continue;
        sent[count] = (notice){entries[rank + 1] - entries[rank], entries[rank]};
        peers[count++] = rank;
    }
    rg_status status =
        rg_swap_notes(team, peers, count, WIDTH, (int64_t *)sent, (int64_t *)received);
    for (int i = 0; i < count && status == RG_OK; i++)
        notices[peers[i]] = received[i];
    free(peers);
    return status;
}

static rg_status connect_routes(rg_team *team, rg_stack *stack, notice *notices) {
    const rg_route *rows = &stack->rows, *entries = &stack->entries;
    RG_TRY(rg_route_connect(team, RG_OK, NULL, 0, &stack->rows));
    RG_TRY(swap_notices(team, stack, notices));
    for (int rank = 0; rank < team->size; rank++)
        entries->received[rank + 1] = entries->received[rank] + notices[rank].entries;
    if (rows->received[team->size] > INT32_MAX)
        return rg_fail(RG_UNSUPPORTED,
                       "one rank would get %" PRId64 " rows, over the limit of %d; use more ranks",
                       rows->received[team->size], INT32_MAX);
    return RG_OK;
}

static rg_status list_transfers(rg_transport *transport, rg_type type, const rg_csr *block,
                                const int32_t *names, rg_stack *stack, rg_exchange *exchange) {
    const rg_route *rows = &stack->rows, *entries = &stack->entries;
    int ranks = transport->team->size;
    rg_csr *to = &stack->block;
    *to = (rg_csr){rows->received[ranks], block->cols, .nnz = entries->received[ranks]};
    RG_TRY(rg_csr_alloc(transport->backend, type, to, WHAT));
    if (names) {
        RG_TRY(rg_alloc(transport->backend, to->rows, sizeof *names, &stack->names, WHAT));
        RG_TRY(rg_route_add(transport, rows, names, sizeof *names, stack->names, exchange));
    }
    RG_TRY(rg_route_add(transport, rows, block->offsets, sizeof(int64_t), to->offsets, exchange));
    RG_TRY(
        rg_route_add(transport, entries, block->columns, sizeof(int32_t), to->columns, exchange));
    return rg_route_add(transport, entries, block->values, rg_type_bytes(type), to->values,
                        exchange);
}

/* Offsets arrive as their senders counted them, and without the last. */
static rg_status rebase_offsets(rg_transport *transport, const notice *notices, rg_stack *stack) {
    rg_backend *backend = transport->backend;
    rg_csr *block = &stack->block;
    for (int rank = 0; rank < transport->team->size; rank++) {
        const int64_t *rows = stack->rows.received + rank;
        int64_t *offsets = block->offsets + rows[0];
        RG_TRY(backend->rows->shift(backend, offsets, offsets, rows[1] - rows[0],
                                    stack->entries.received[rank] - notices[rank].first_entry));
    }
    return backend->moves->sequence(backend, block->offsets + block->rows, 1, block->nnz);
}

rg_status rg_stack_rows(rg_transport *transport, rg_type type, const rg_csr *block,
                        const int32_t *names, const int64_t *cuts, rg_stack *stack) {
    rg_team *team = transport->team;
    notice *notices = NULL;
    rg_exchange exchange = {0};
    rg_status status = RG_OK;
    RG_TRY(rg_route_open(transport, &stack->rows));
    RG_TRY(rg_route_open(transport, &stack->entries));
    memcpy(stack->rows.sent, cuts, ((size_t)team->size + 1) * sizeof *cuts);
    RG_TRY(cut_entries(transport, block, stack));
    RG_TRY(rg_host_alloc_zeroed(team->size, sizeof *notices, &notices, WHAT));
    RG_CHECK(connect_routes(team, stack, notices));
    status = list_transfers(transport, type, block, names, stack, &exchange);
    RG_CHECK(rg_exchange_with_peers(transport, status, &exchange));
    status = rebase_offsets(transport, notices, stack);
done:
    free(notices);
    return status;
}

/* The names are the columns of a pattern with one entry in each row. Row i of its transpose,
 * `named`, lists the stack's rows that are named i. */
rg_status rg_stack_join(rg_backend *backend, rg_type type, const rg_stack *stack, int64_t rows,
                        rg_csr *joined, int64_t **order) {
    const rg_csr *from = &stack->block;
    rg_csr naming = {from->rows, rows, from->rows, .columns = stack->names}, named = {0};
    rg_row_list list = {.count = from->rows};
    rg_status status = RG_OK;
    *joined = (rg_csr){rows, from->cols, .nnz = from->nnz};
    RG_CHECK(rg_alloc(backend, list.count + 1, sizeof(int64_t), &naming.offsets, WHAT));
    RG_CHECK(backend->moves->sequence(backend, naming.offsets, list.count + 1, 0));
    RG_CHECK(backend->moves->transpose(backend, RG_BOOL, &naming, 0, &named, NULL));
    list.rows = named.columns;
    RG_CHECK(rg_alloc(backend, list.count + 1, sizeof(int64_t), &list.offsets, WHAT));
    int64_t *unused_lengths = naming.offsets;
    RG_CHECK(backend->rows->measure(backend, from, &list, unused_lengths, NULL, 0));
    RG_CHECK(rg_csr_alloc(backend, type, joined, WHAT));
    if (order)
        RG_CHECK(rg_alloc(backend, from->nnz, sizeof **order, order, WHAT));
    RG_CHECK(backend->rows->gather(backend, joined->offsets, list.offsets, named.offsets, rows + 1,
                                   sizeof(int64_t)));
    status = backend->moves->arrange(backend, type, from, &list, joined, order ? *order : NULL);
done:
    rg_release(backend, list.offsets);
    rg_csr_release(backend, &named);
    rg_release(backend, naming.offsets);
    return status;
}

void rg_stack_release(rg_backend *backend, rg_stack *stack) {
    rg_csr_release(backend, &stack->block);
    rg_release(backend, stack->names);
    rg_route_release(&stack->rows);
    rg_route_release(&stack->entries);
    stack->names = NULL;
}
