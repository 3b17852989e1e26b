#include "dist/matrix/collector.h"

#include "core/block.h"

#include <stdlib.h>

static const char WHAT[] = "the result";

static rg_status begin(rg_sink *sink, const rg_result_header *header) {
    rg_collector *collector = (rg_collector *)sink;
    rg_csr *block = &collector->block;
    int64_t rows = rg_layout_rows(header->layout, collector->team->rank);
    collector->type = header->type;
    collector->cols = header->cols;
    RG_TRY(rg_host_alloc(rows + 1, sizeof(int64_t), &block->offsets, WHAT));
    block->offsets[0] = 0;
    if (header->type != RG_BOOL)
        RG_TRY(rg_host_alloc(header->local_nnz, rg_type_bytes(header->type), &block->values, WHAT));
    return rg_host_alloc(header->local_nnz, sizeof(int64_t), &collector->global_columns, WHAT);
}

static rg_status append(rg_sink *sink, const rg_chunk *chunk) {
    rg_collector *collector = (rg_collector *)sink;
    const rg_csr *from = &chunk->block;
    rg_csr *to = &collector->block;
    int64_t first = from->offsets[0];
    size_t size = rg_type_bytes(collector->type);
    for (int64_t row = 1; row <= from->rows; row++)
        to->offsets[to->rows + row] = to->nnz + from->offsets[row] - first;
    for (int64_t e = 0; e < from->nnz; e++)
        collector->global_columns[to->nnz + e] = rg_chunk_column(chunk, first + e);
    if (size > 0 && from->nnz > 0)
        memcpy(rg_item(to->values, to->nnz, size), rg_item(from->values, first, size),
               (size_t)from->nnz * size);
    to->rows += from->rows;
    to->nnz += from->nnz;
    return RG_OK;
}

rg_collector rg_collector_for(rg_team *team) {
    return (rg_collector){{begin, append}, .team = team};
}

rg_status rg_collector_finish(rg_collector *collector, rg_status status, rg_matrix *matrix) {
    if (status == RG_OK)
        return rg_matrix_adopt(collector->team, collector->cols, collector->type, &collector->block,
                               collector->global_columns, matrix);
    rg_csr_release(collector->team->host, &collector->block);
    free(collector->global_columns);
    return status;
}
