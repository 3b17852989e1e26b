#include "dist/matrix/names.h"

#include "core/arrays.h"
#include "core/memory.h"
#include "dist/comm/transport.h"

#include <stdlib.h>

static rg_status reserve(int64_t needed, size_t size, void *array, int64_t *capacity) {
    if (needed <= *capacity)
        return RG_OK;
    int64_t wanted = needed + needed / 2 + 64;
    RG_TRY(rg_host_resize(wanted, size, array, "names"));
    *capacity = wanted;
    return RG_OK;
}

rg_status rg_names_add(rg_names *names, const char *name, size_t most) {
    int64_t length = (int64_t)strnlen(name, most);
    RG_TRY(reserve(names->count + 1, sizeof(int64_t), &names->starts, &names->count_capacity));
    RG_TRY(reserve(names->bytes + length + 1, 1, &names->text, &names->byte_capacity));
    names->starts[names->count++] = names->bytes;
    memcpy(names->text + names->bytes, name, (size_t)length);
    names->bytes += length;
    names->text[names->bytes++] = '\0';
    return RG_OK;
}

void rg_names_release(rg_names *names) {
    free(names->starts);
    free(names->text);
    *names = (rg_names){0};
}

/* FNV-1a, whose high bits are then mixed into the low ones. */
uint64_t rg_name_hash(const char *name) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * UINT64_C(0x100000001b3);
    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* Sets `received` from the ranks' `sent`. */
static rg_status tell_counts(rg_team *team, rg_status status, const int64_t *sent,
                             int64_t *received) {
    int64_t *counts = NULL;
    if (status == RG_OK)
        status = rg_host_alloc(team->size, sizeof *counts, &counts, "counts of names");
    status = rg_agree(team, status);
    if (status == RG_OK && counts) {
        for (int rank = 0; rank < team->size; rank++)
            counts[rank] = sent[rank + 1] - sent[rank];
        status = rg_team_alltoall(team, counts, 1, received + 1);
        for (int rank = 0; rank < team->size; rank++)
            received[rank + 1] += received[rank];
    }
    free(counts);
    return status;
}

static rg_status open_deal(const rg_team *team, rg_deal *deal) {
    *deal = (rg_deal){0};
    RG_TRY(rg_host_alloc_zeroed(2 * (team->size + INT64_C(1)), sizeof(int64_t), &deal->sent,
                                "counts of names"));
    deal->received = deal->sent + team->size + 1;
    return RG_OK;
}

rg_status rg_deal_plan(rg_team *team, rg_status status, const int32_t *ranks, int64_t count,
                       rg_deal *deal) {
    *deal = (rg_deal){0};
    if (status == RG_OK)
        status = open_deal(team, deal);
    if (status == RG_OK)
        status = rg_host_alloc(count, sizeof *deal->order, &deal->order, "an order of names");
    if (status == RG_OK)
        rg_bucket(ranks, count, team->size, deal->sent, deal->order);
    return tell_counts(team, status, deal->sent, deal->received);
}

void rg_deal_release(rg_deal *deal) {
    free(deal->sent);
    free(deal->order);
    *deal = (rg_deal){0};
}

static rg_status add_transfers(const rg_team *team, const char *items, const int64_t *sent,
                               char *to, const int64_t *received, int64_t size,
                               rg_exchange *exchange) {
    for (int peer = 0; peer < team->size; peer++) {
        int64_t outgoing = (sent[peer + 1] - sent[peer]) * size;
        int64_t incoming = (received[peer + 1] - received[peer]) * size;
        if (peer == team->rank && items)
            memcpy(to + received[peer] * size, items + sent[peer] * size, (size_t)incoming);
        if (peer != team->rank && incoming > 0)
            RG_TRY(rg_exchange_receive(exchange, peer, to + received[peer] * size, incoming));
        if (peer != team->rank && outgoing > 0)
            RG_TRY(rg_exchange_send(exchange, peer, items + sent[peer] * size, outgoing));
    }
    return RG_OK;
}

/* `arrived` is the address of a pointer. The ranks have yet to agree on the outcome, unless
 * team->failure_agreed says that they have. */
static rg_status swap(rg_team *team, rg_status status, const void *items, const int64_t *sent,
                      const int64_t *received, int64_t size, void *arrived) {
    rg_transport *transport = NULL;
    rg_exchange exchange = {0};
    char *to = NULL;
    if (status == RG_OK)
        status = rg_mpi_transport_open(team, team->host, false, &transport);
    if (status == RG_OK && received)
        status = rg_host_alloc(received[team->size], (size_t)size, &to, "names on the move");
    memcpy(arrived, &to, sizeof to);
    if (!transport)
        return rg_agree(team, status);
    if (status == RG_OK && to)
        status = add_transfers(team, items, sent, to, received, size, &exchange);
    status = rg_exchange_run(transport, status, &exchange);
    transport->close(transport);
    return status;
}

rg_status rg_deal_numbers(rg_team *team, rg_status status, const rg_deal *deal, bool back,
                          const int64_t *numbers, int64_t **arrived) {
    int64_t count = status == RG_OK ? deal->sent[team->size] : 0, *packed = NULL;
    *arrived = NULL;
    if (status == RG_OK)
        status = rg_host_alloc(count, sizeof *packed, back ? arrived : &packed, "an order");
    for (int64_t i = 0; status == RG_OK && packed && i < count; i++)
        packed[i] = numbers[deal->order[i]];
    status = back ? swap(team, status, numbers, deal->received, deal->sent, 8, &packed)
                  : swap(team, status, packed, deal->sent, deal->received, 8, arrived);
    for (int64_t i = 0; status == RG_OK && back && packed && *arrived && i < count; i++)
        (*arrived)[deal->order[i]] = packed[i];
    free(packed);
    return rg_conclude(team, status);
}

/* The names in `order`, or else as they are. */
static rg_status pack(const rg_names *names, const int64_t *order, int64_t count,
                      rg_names *packed) {
    for (int64_t i = 0; i < count; i++)
        RG_TRY(rg_names_add(packed, rg_name_at(names, order ? order[i] : i), SIZE_MAX));
    return RG_OK;
}

/* Finds the names in a text that has arrived. The ith belongs at places[i], or else at i. */
static rg_status index_text(int64_t count, const int64_t *places, rg_names *names) {
    RG_TRY(rg_host_alloc(count, sizeof *names->starts, &names->starts, "names"));
    for (int64_t i = 0; i < count; i++) {
        names->starts[places ? places[i] : i] = names->bytes;
        names->bytes += (int64_t)strlen(names->text + names->bytes) + 1;
    }
    names->count = names->count_capacity = count;
    names->byte_capacity = names->bytes;
    return RG_OK;
}

rg_status rg_deal_names(rg_team *team, rg_status status, const rg_deal *deal, bool back,
                        const rg_names *names, rg_names *arrived) {
    const int64_t *sent = back ? deal->received : deal->sent;
    const int64_t *received = back ? deal->sent : deal->received;
    rg_names packed = {0};
    rg_deal bytes = {0};
    *arrived = (rg_names){0};
    if (status == RG_OK)
        status = pack(names, back ? NULL : deal->order, sent[team->size], &packed);
    if (status == RG_OK)
        status = open_deal(team, &bytes);
    for (int rank = 0; status == RG_OK && rank <= team->size; rank++)
        bytes.sent[rank] =
            packed.starts && sent[rank] < packed.count ? packed.starts[sent[rank]] : packed.bytes;
    RG_CHECK(tell_counts(team, status, bytes.sent, bytes.received));
    RG_CHECK(swap(team, RG_OK, packed.text, bytes.sent, bytes.received, 1, &arrived->text));
    status = index_text(received[team->size], back ? deal->order : NULL, arrived);
done:
    rg_names_release(&packed);
    rg_deal_release(&bytes);
    return rg_conclude(team, status);
}
