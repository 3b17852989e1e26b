#include "dist/multiply/scaling.h"

#include "core/memory.h"
#include "dist/matrix/vector.h"

/* The rows of a vector that a rank needs: those listed, or without a list [first, end). */
typedef struct wanted {
    int64_t first, end;
    const int64_t *list;
} wanted;

void rg_scaling_release(rg_backend *home, rg_scaling *scaling) {
    rg_release(home, scaling->cols);
    rg_release(home, scaling->rows);
    *scaling = (rg_scaling){0};
}

/* Collective. Allocates `factors` in `home`, even on failure. */
static rg_status bring(rg_transport *transport, const rg_matrix *vector, rg_type type, wanted rows,
                       rg_backend *home, void **factors) {
    if (!vector)
        return RG_OK;
    rg_backend *backend = transport->backend;
    rg_operand placed = {0};
    void *arrived = NULL;
    rg_status status = rg_operand_place(transport, vector, type, NULL, &placed);
    if (status == RG_OK)
        status = rows.list
                     ? rg_vector_entries(transport, &placed.matrix, rows.list, rows.end, &arrived)
                     : rg_vector_span(transport, &placed.matrix, rows.first, rows.end, &arrived);
    rg_operand_release(&placed);
    *factors = home == backend ? arrived : NULL;
    if (home != backend) {
        int64_t count = rows.end - rows.first;
        if (status == RG_OK)
            status = rg_alloc(home, count, rg_type_bytes(type), factors, "the scaling factors");
        if (status == RG_OK)
            status = rg_copy(home, *factors, backend, arrived, count, rg_type_bytes(type));
        rg_release(backend, arrived);
    }
    return rg_agree(transport->team, status);
}

static wanted rows_of(const rg_layout *layout, int rank) {
    return (wanted){layout->starts[rank], layout->starts[rank + 1], NULL};
}

/* Only those from its lowest column to its highest, so that a banded block needs few. */
static rg_status columns_of(const rg_matrix *matrix, wanted *columns) {
    const rg_csr *block = &matrix->block;
    *columns = (wanted){0, matrix->global_columns ? block->cols : 0, matrix->global_columns};
    if (matrix->global_columns || block->nnz == 0)
        return RG_OK;
    uint8_t *classes = NULL;
    rg_boundary all = {0};
    RG_TRY(rg_alloc(matrix->home, block->rows, 1, &classes, "the classes of rows"));
    rg_status status = matrix->home->rows->classify(matrix->home, block, 0, 0, classes, &all);
    rg_release(matrix->home, classes);
    *columns = (wanted){all.lowest, (int64_t)all.highest + 1, NULL};
    return status;
}

rg_status rg_scale_matrix(rg_transport *transport, const rg_matrix *matrix, const rg_matrix *rows,
                          const rg_matrix *cols) {
    rg_team *team = transport->team;
    rg_backend *home = matrix->home;
    rg_status status = RG_OK;
    wanted columns = {0};
    if (cols)
        RG_TRY(rg_agree(team, columns_of(matrix, &columns)));
    rg_scaling scaling = {.type = matrix->type, .first_column = columns.first};
    RG_CHECK(bring(transport, rows, scaling.type, rows_of(&matrix->layout, team->rank), home,
                   &scaling.rows));
    RG_CHECK(bring(transport, cols, scaling.type, columns, home, &scaling.cols));
    if (rows || cols)
        status = home->values->scale(home, matrix->type, &scaling, &matrix->block);
    status = rg_agree(team, status == RG_OK ? home->memory->finish(home) : status);
done:
    rg_scaling_release(home, &scaling);
    return status;
}

rg_status rg_chain_set_scaling(rg_chain *chain, const rg_matrix *rows, const rg_matrix *cols,
                               bool sizes) {
    const rg_step *last = &chain->steps[chain->count - 2];
    wanted own_rows = rows_of(&chain->operands[0].matrix.layout, chain->team->rank);
    wanted columns = {0, last->cols, last->columns.global};
    rg_scaling scaling = {.type = chain->options.type, .sizes = sizes};
    rg_status status =
        bring(chain->transport, rows, scaling.type, own_rows, chain->backend, &scaling.rows);
    if (status == RG_OK)
        status =
            bring(chain->transport, cols, scaling.type, columns, chain->backend, &scaling.cols);
    rg_scaling *held = &chain->options.finishing.scaling;
    rg_scaling_release(chain->backend, status == RG_OK ? held : &scaling);
    if (status == RG_OK)
        *held = scaling;
    return status;
}
