/* Gives each rank the same rows of A and of B, and transposes its block of A where it lies. */
#include "dist/multiply/outer.h"

#include "core/limits.h"
#include "core/memory.h"
#include "core/moves.h"

#include <stdlib.h>

static const char WHAT[] = "the columns in use";

/* Unless the caller asks for balance, the larger operand stays where it is. */
static rg_status choose_layout(rg_chain *chain, rg_layout *layout) {
    const rg_matrix *a = &chain->operands[0].matrix, *b = rg_operand_matrix(&chain->operands[1]);
    rg_partition *partition = &chain->options.partition;
    if (*partition == RG_PARTITION_NNZ)
        return rg_choose_layout(chain->placing, a, NULL, false, partition, layout);
    bool a_stays = chain->operands[1].transposed || a->nnz > b->nnz;
    return rg_layout_copy(a_stays ? &a->layout : &b->layout, layout);
}

/* A plan's values change their order, and not their rank. */
static rg_status record_route(rg_transport *transport, rg_operand *operand, int64_t ***order) {
    rg_route *route = &operand->routes[operand->route_count++];
    RG_TRY(rg_route_open(transport, route));
    for (int rank = transport->team->rank + 1; rank <= transport->team->size; rank++)
        route->sent[rank] = route->received[rank] = operand->matrix.block.nnz;
    *order = &route->before;
    return RG_OK;
}

static rg_status transpose_block(rg_transport *transport, rg_operand *operand, const rg_csr *block,
                                 rg_matrix *l) {
    rg_backend *backend = transport->backend;
    const rg_matrix *a = &operand->matrix;
    int64_t first_row = a->layout.starts[transport->team->rank];
    bool wide = a->rows > rg_limits.narrow_columns;
    int64_t **order = NULL;
    if (operand->records_routes)
        RG_TRY(record_route(transport, operand, &order));
    RG_TRY(backend->moves->transpose(backend, a->type, block, wide ? 0 : (int32_t)first_row,
                                     &l->block, order));
    l->block.cols = wide ? block->rows : a->rows;
    if (!wide)
        return RG_OK;
    RG_TRY(rg_host_alloc(block->rows, sizeof(int64_t), &l->global_columns, WHAT));
    for (int64_t i = 0; i < block->rows; i++)
        l->global_columns[i] = first_row + i;
    return RG_OK;
}

/* Row q has one entry, in the column of A that row q of L was. Takes the list of those. */
static rg_status name_rows(const rg_matrix *a, const rg_matrix *l, rg_used_columns *used,
                           rg_matrix *naming) {
    rg_backend *backend = l->home;
    int64_t count = l->block.rows;
    *naming = (rg_matrix){l->rows,         a->cols,
                          l->rows,         .type = RG_BOOL,
                          .home = backend, .block = {count, a->block.cols, .nnz = count}};
    RG_TRY(rg_layout_copy(&l->layout, &naming->layout));
    RG_TRY(rg_alloc(backend, count + 1, sizeof(int64_t), &naming->block.offsets, WHAT));
    RG_TRY(backend->moves->sequence(backend, naming->block.offsets, count + 1, 0));
    naming->block.columns = used->list;
    used->list = NULL;
    if (!a->global_columns)
        return RG_OK;
    /* A wide block's columns are all listed, so column q is the one of row q. */
    int32_t *places = NULL;
    RG_TRY(rg_host_clone(count, sizeof(int64_t), a->global_columns, &naming->global_columns, WHAT));
    RG_TRY(rg_host_alloc(count, sizeof *places, &places, WHAT));
    for (int32_t q = 0; q < count; q++)
        places[q] = q;
    rg_status status = backend->memory->upload(backend, naming->block.columns, places,
                                               (size_t)count * sizeof *places);
    free(places);
    return status;
}

/* Only the columns in use become rows, so that no array follows A's column count. */
static rg_status transpose_used(rg_transport *transport, rg_operand *operand, rg_matrix *naming,
                                rg_matrix *l) {
    const rg_matrix *a = &operand->matrix;
    rg_layout owners = {0};
    rg_used_columns used = {0};
    rg_status status = RG_OK;
    RG_CHECK(rg_layout_even(a->cols, transport->team->size, &owners));
    RG_CHECK(rg_find_used_columns(transport, a, &owners, &used));
    RG_CHECK(transpose_block(transport, operand, &used.block, l));
    RG_CHECK(rg_matrix_tally(transport->team, RG_OK, l));
    status = name_rows(a, l, &used, naming);
done:
    rg_used_columns_release(transport->backend, &used);
    rg_layout_release(&owners);
    return status;
}

static rg_status transpose_all(rg_transport *transport, rg_operand *operand, rg_matrix *l) {
    l->rows = operand->matrix.cols * transport->team->size;
    l->nnz = operand->matrix.nnz;
    RG_TRY(rg_layout_even(l->rows, transport->team->size, &l->layout));
    return transpose_block(transport, operand, &operand->matrix.block, l);
}

static rg_status transpose_in_place(const rg_chain *chain, rg_operand *operand) {
    rg_transport *transport = chain->placing;
    RG_TRY(rg_operand_bring(operand, transport->backend));
    rg_matrix l = {
        .cols = operand->matrix.rows, .type = operand->matrix.type, .home = transport->backend};
    return rg_operand_take(operand,
                           chain->options.partial_rows == RG_OF_ALL_COLUMNS
                               ? transpose_all(transport, operand, &l)
                               : transpose_used(transport, operand, chain->options.naming, &l),
                           &l);
}

/* A goes first, since it may have borrowed the arrays of a later operand. One that was cut like B
 * stays so, which keeps a banded matrix's fetch to its halo. */
static rg_status cut_alike(rg_chain *chain, const rg_layout *layout) {
    rg_transport *transport = chain->placing;
    rg_operand *a = &chain->operands[0], *b = &chain->operands[1];
    RG_TRY(rg_operand_repartition(transport, a, layout));
    if (a->transposed)
        RG_TRY(transpose_in_place(chain, a));
    if (b->transposed)
        return rg_operand_transpose(transport, b, layout);
    for (rg_operand *later = a + chain->count - 1; later >= b; later--)
        if (!later->twin && rg_layout_equal(&later->matrix.layout, &b->matrix.layout))
            RG_TRY(rg_operand_repartition(transport, later, layout));
    return RG_OK;
}

rg_status rg_outer_distribute(rg_chain *chain) {
    rg_layout layout = {0};
    rg_matrix_release(chain->options.naming); /* of a try that exceeded the budget */
    rg_status status = choose_layout(chain, &layout);
    if (status == RG_OK)
        status = cut_alike(chain, &layout);
    rg_layout_release(&layout);
    chain->rows = chain->operands[0].matrix.rows;
    return status;
}
