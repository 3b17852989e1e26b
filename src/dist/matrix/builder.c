#include "dist/matrix/builder.h"

#include "core/memory.h"
#include "dist/comm/blame.h"

#include <inttypes.h>
#include <stdlib.h>

static rg_status allocate(rg_builder *builder, int64_t share) {
    rg_team *team = builder->team;
    RG_TRY(rg_entries_reserve(&builder->block.entries, share));
    if (team->size == 1)
        return RG_OK;
    RG_TRY(rg_layout_even(builder->block.shape.rows, team->size, &builder->layout));
    RG_TRY(rg_host_alloc(2 * (int64_t)team->size, sizeof(int64_t), &builder->sent,
                         "the routes of entries"));
    builder->received = builder->sent + team->size;
    return rg_mpi_transport_open(team, team->host, false, &builder->transport);
}

rg_status rg_builder_open(rg_team *team, const rg_shape *shape, int64_t expected, int threads,
                          rg_builder *builder) {
    *builder = (rg_builder){.team = team, .threads = threads, .outgoing = rg_entries_for(shape)};
    int copies = shape->symmetry == RG_GENERAL ? 1 : 2;
    RG_TRY(rg_row_block_open(team, shape, (double)expected * copies, &builder->block));
    return rg_agree_blaming(team, allocate(builder, expected / team->size * copies));
}

static void copy_entries(rg_entries *to, int64_t at, const rg_entries *from, int64_t first,
                         int64_t count) {
    size_t width = to->index_bytes, bytes = to->value_bytes;
    if (count == 0)
        return;
    memcpy((char *)to->rows + at * width, (char *)from->rows + first * width, count * width);
    memcpy((char *)to->columns + at * width, (char *)from->columns + first * width, count * width);
    if (bytes > 0)
        memcpy(to->values + at * bytes, from->values + first * bytes, count * bytes);
}

static int64_t total_count(const rg_entries *batches, int count) {
    int64_t total = 0;
    for (int b = 0; b < count; b++)
        total += batches[b].count;
    return total;
}

static rg_status keep_all(rg_builder *builder, const rg_entries *batches, int count) {
    rg_entries *kept = &builder->block.entries;
    int64_t total = total_count(batches, count);
    RG_TRY(rg_entries_reserve(kept, kept->count + total));
#pragma omp parallel for num_threads(builder->threads) if (total > RG_THREADED_ENTRIES)
    for (int b = 0; b < count; b++)
        copy_entries(kept, kept->count + total_count(batches, b), &batches[b], 0, batches[b].count);
    kept->count += total;
    return RG_OK;
}

/* Neighbouring entries tend to have the same owner, so that of the last is tried first. */
static int owner_of(const rg_builder *builder, int64_t row, int guess) {
    const int64_t *starts = builder->layout.starts + guess;
    return row >= starts[0] && row < starts[1] ? guess : rg_layout_owner(&builder->layout, row);
}

/* Groups the batches' entries by owner in `outgoing`, and counts them in `sent`. */
static rg_status group_by_owner(rg_builder *builder, const rg_entries *batches, int count) {
    rg_entries *out = &builder->outgoing;
    size_t width = out->index_bytes;
    int64_t *next = builder->received;
    int owner = 0;
    RG_TRY(rg_entries_reserve(out, total_count(batches, count)));
    memset(builder->sent, 0, (size_t)builder->team->size * sizeof *builder->sent);
    for (const rg_entries *batch = batches; batch < batches + count; batch++)
        for (int64_t e = 0; e < batch->count; e++) {
            owner = owner_of(builder, rg_index_get(batch->rows, width, e), owner);
            builder->sent[owner]++;
        }
    next[0] = 0;
    for (int rank = 1; rank < builder->team->size; rank++)
        next[rank] = next[rank - 1] + builder->sent[rank - 1];
    for (const rg_entries *batch = batches; batch < batches + count; batch++)
        for (int64_t e = 0; e < batch->count; e++) {
            owner = owner_of(builder, rg_index_get(batch->rows, width, e), owner);
            int64_t at = next[owner]++;
            rg_copy_item(out->rows, at, batch->rows, e, width);
            rg_copy_item(out->columns, at, batch->columns, e, width);
            rg_copy_item(out->values, at, batch->values, e, out->value_bytes);
        }
    return RG_OK;
}

static rg_status add_transfers(rg_exchange *exchange, int peer, bool sending, rg_entries *entries,
                               int64_t first, int64_t count) {
    char *arrays[] = {entries->rows, entries->columns, entries->values};
    for (int a = 0; a < 3 && arrays[a]; a++) {
        int64_t size = (int64_t)(a < 2 ? entries->index_bytes : entries->value_bytes);
        char *data = arrays[a] + first * size;
        RG_TRY(sending ? rg_exchange_send(exchange, peer, data, count * size)
                       : rg_exchange_receive(exchange, peer, data, count * size));
    }
    return RG_OK;
}

static rg_status list_transfers(rg_builder *builder, rg_exchange *exchange) {
    rg_entries *kept = &builder->block.entries;
    int64_t arriving = 0, first = 0;
    for (int rank = 0; rank < builder->team->size; rank++)
        arriving += builder->received[rank];
    RG_TRY(rg_entries_reserve(kept, kept->count + arriving));
    for (int rank = 0; rank < builder->team->size; rank++) {
        int64_t sent = builder->sent[rank], received = builder->received[rank];
        if (rank == builder->team->rank) {
            copy_entries(kept, kept->count, &builder->outgoing, first, sent);
        } else {
            RG_TRY(add_transfers(exchange, rank, false, kept, kept->count, received));
            RG_TRY(add_transfers(exchange, rank, true, &builder->outgoing, first, sent));
        }
        first += sent;
        kept->count += received;
    }
    return RG_OK;
}

rg_status rg_builder_add(rg_builder *builder, rg_status status, rg_entries *batches, int count,
                         bool *more) {
    rg_team *team = builder->team;
    for (int b = 0; b < count && status == RG_OK; b++)
        status = rg_entries_mirror(&batches[b], &builder->block.shape, &builder->sides);
    if (status == RG_OK)
        status = team->size == 1 ? keep_all(builder, batches, count)
                                 : group_by_owner(builder, batches, count);
    for (int b = 0; b < count; b++)
        batches[b].count = 0;
    int64_t any_more = *more;
    RG_TRY(rg_agree_max_blaming(team, status, &any_more, 1));
    *more = any_more;
    if (team->size == 1)
        return RG_OK;
    RG_TRY(rg_team_alltoall(team, builder->sent, 1, builder->received));
    rg_exchange exchange = {0};
    status = list_transfers(builder, &exchange);
    return rg_exchange_run(builder->transport, rg_agree_blaming(team, status), &exchange);
}

static rg_status sort_entries(rg_builder *builder, bool both_triangles) {
    rg_row_findings findings;
    RG_TRY(rg_row_block_order(&builder->block, builder->threads));
    builder->block.mirrored_twice = both_triangles;
    RG_TRY(rg_row_block_sort(&builder->block, builder->threads, &findings));
    if (findings.conflict_row >= 0)
        return rg_fail(RG_BAD_INPUT,
                       "the matrix is declared to have a symmetry but stores both triangles, which "
                       "disagree at row "
                       "%" PRId64 ", column %" PRId64 " (counting from 1); declare "
                       "it general or store one triangle",
                       findings.conflict_row + 1, findings.conflict_column + 1);
    if (both_triangles && findings.repeated)
        rg_warn(builder->team,
                "%.900s is declared to have a symmetry but stores both triangles; they agree, so "
                "each position is read once",
                builder->source ? builder->source : "the matrix");
    return RG_OK;
}

rg_status rg_builder_finish(rg_builder *builder, rg_status status, rg_matrix *matrix) {
    if (builder->transport)
        builder->transport->close(builder->transport);
    rg_entries_release(&builder->outgoing);
    rg_layout_release(&builder->layout);
    free(builder->sent);
    int64_t sides[] = {builder->sides & RG_BELOW_DIAGONAL, builder->sides & RG_ABOVE_DIAGONAL};
    status = rg_agree_max(builder->team, status, sides, 2);
    if (status == RG_OK)
        status = rg_agree_blaming(builder->team, sort_entries(builder, sides[0] && sides[1]));
    return rg_row_block_finish(builder->team, status, &builder->block, matrix);
}
