#include "dist/matrix/vector.h"

#include "core/memory.h"
#include "core/rows.h"

#include <stdlib.h>

static const char WHAT[] = "the scaling factors";

/* Adds the move of the part of rows [span[0], span[1]) that `owner` has, to `asker`. */
static rg_status move_span(rg_transport *transport, const rg_matrix *vector, int owner, int asker,
                           const int64_t *span, void *values, rg_exchange *exchange) {
    const int64_t *owned = vector->layout.starts + owner;
    const size_t size = rg_type_bytes(vector->type);
    const int64_t first = rg_most(span[0], owned[0]);
    const int64_t bytes = (rg_least(span[1], owned[1]) - first) * (int64_t)size;
    if (bytes <= 0)
        return RG_OK;
    if (owner != transport->team->rank)
        return rg_exchange_receive(exchange, owner, rg_item(values, first - span[0], size), bytes);
    const void *from = rg_item(vector->block.values, first - owned[0], size);
    if (asker != owner)
        return rg_exchange_send(exchange, asker, from, bytes);
    return rg_copy(vector->home, rg_item(values, first - span[0], size), vector->home, from, bytes,
                   1);
}

rg_status rg_vector_span(rg_transport *transport, const rg_matrix *vector, int64_t first,
                         int64_t end, void **values) {
    rg_team *team = transport->team;
    rg_exchange exchange = {0};
    int64_t mine[] = {first, end}, *spans = NULL;
    rg_status status =
        rg_alloc(transport->backend, end - first, rg_type_bytes(vector->type), values, WHAT);
    if (status == RG_OK)
        status = rg_host_alloc(2 * (int64_t)team->size, sizeof *spans, &spans, WHAT);
    status = rg_agree(team, status);
    if (status != RG_OK || !spans)
        goto done;
    RG_CHECK(rg_team_allgather(team, mine, 2, spans));
    for (int64_t peer = 0; peer < team->size && status == RG_OK; peer++) {
        status = move_span(transport, vector, (int)peer, team->rank, mine, *values, &exchange);
        if (status == RG_OK && peer != team->rank)
            status = move_span(transport, vector, team->rank, (int)peer, spans + 2 * peer, NULL,
                               &exchange);
    }
    status = rg_exchange_run(transport, status, &exchange);
done:
    free(spans);
    return status;
}

/* Collective. Sends each rank its part of `from`, and puts theirs in `to`, both in rank order. */
static rg_status swap_parts(rg_transport *transport, rg_status status, const char *from,
                            const int64_t *sent, char *to, const int64_t *received, int64_t size) {
    rg_exchange exchange = {0};
    rg_backend *backend = transport->backend;
    for (int peer = 0; peer < transport->team->size && status == RG_OK; peer++) {
        if (peer == transport->team->rank) {
            status = rg_copy(backend, to, backend, from, sent[peer], (size_t)size);
        } else {
            status = rg_exchange_send(&exchange, peer, from, sent[peer] * size);
            if (status == RG_OK)
                status = rg_exchange_receive(&exchange, peer, to, received[peer] * size);
        }
        from += sent[peer] * size;
        to += received[peer] * size;
    }
    return rg_exchange_run(transport, status, &exchange);
}

typedef struct requests {
    int64_t *wanted, *asked; /* on the host: how many rows of each rank, and by each */
    int64_t asked_count;
    int64_t *own, *others; /* in the backend: those rows, each counted from its owner's first */
    void *answers;
} requests;

static rg_status list_requests(rg_transport *transport, const rg_layout *layout,
                               const int64_t *rows, int64_t count, requests *work) {
    int64_t *places = NULL;
    RG_TRY(rg_host_alloc_zeroed(2 * (int64_t)layout->ranks, sizeof(int64_t), &work->wanted, WHAT));
    work->asked = work->wanted + layout->ranks;
    RG_TRY(rg_alloc(transport->backend, count, sizeof *places, &work->own, WHAT));
    RG_TRY(rg_host_alloc(count, sizeof *places, &places, WHAT));
    for (int64_t i = 0; i < count; i++) {
        int owner = rg_layout_owner(layout, rows[i]);
        places[i] = rows[i] - layout->starts[owner];
        work->wanted[owner]++;
    }
    rg_status status = rg_copy(transport->backend, work->own, transport->team->host, places, count,
                               sizeof *places);
    free(places);
    return status;
}

static rg_status allocate_answers(rg_transport *transport, size_t size, requests *work) {
    for (int peer = 0; peer < transport->team->size; peer++)
        work->asked_count += work->asked[peer];
    RG_TRY(rg_alloc(transport->backend, work->asked_count, sizeof(int64_t), &work->others, WHAT));
    return rg_alloc(transport->backend, work->asked_count, size, &work->answers, WHAT);
}

rg_status rg_vector_entries(rg_transport *transport, const rg_matrix *vector, const int64_t *rows,
                            int64_t count, void **values) {
    rg_backend *backend = transport->backend;
    const size_t size = rg_type_bytes(vector->type);
    requests work = {0};
    rg_status status = rg_alloc(backend, count, size, values, WHAT);
    if (status == RG_OK)
        status = list_requests(transport, &vector->layout, rows, count, &work);
    status = rg_agree(transport->team, status);
    if (status != RG_OK || !work.asked)
        goto done;
    RG_CHECK(rg_team_alltoall(transport->team, work.wanted, 1, work.asked));
    status = allocate_answers(transport, size, &work);
    status = swap_parts(transport, status, (char *)work.own, work.wanted, (char *)work.others,
                        work.asked, sizeof(int64_t));
    if (status == RG_OK)
        status = backend->rows->gather(backend, work.answers, vector->block.values, work.others,
                                       work.asked_count, size);
    status = swap_parts(transport, status, work.answers, work.asked, *values, work.wanted,
                        (int64_t)size);
done:
    rg_release(backend, work.answers);
    rg_release(backend, work.others);
    rg_release(backend, work.own);
    free(work.wanted);
    return status;
}
