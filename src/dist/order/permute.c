#include "dist/order/permute.h"

#include "dist/multiply/operand.h"

#include <stdlib.h>

typedef struct permuting {
    const rg_matrix *source;
    rg_axes places;
    rg_backend *home;
    rg_operand operand;
} permuting;

static rg_status move_rows(rg_transport *work, rg_operand *operand, const rg_axis *places) {
    const rg_matrix *matrix = &operand->matrix;
    int64_t *mine = NULL;
    rg_matrix moved = {0};
    rg_status status =
        rg_axis_get(work->team, rg_operand_bring(operand, work->backend), places, NULL,
                    matrix->layout.starts[work->team->rank], matrix->block.rows, NULL, &mine);
    if (status == RG_OK)
        status = rg_move_rows(work, matrix, mine, &moved);
    free(mine);
    rg_operand_borrow(operand, &moved);
    operand->owned = true;
    return status;
}

/* Columns move as the rows of the transpose, which also leaves each row sorted. */
static rg_status permute(void *argument, rg_transport *work) {
    permuting *job = argument;
    rg_operand *operand = &job->operand;
    rg_operand_borrow(operand, job->source);
    if (job->places.rows)
        RG_TRY(move_rows(work, operand, job->places.rows));
    if (job->places.cols) {
        RG_TRY(rg_operand_transpose(work, operand, NULL));
        RG_TRY(move_rows(work, operand, job->places.cols));
        RG_TRY(rg_operand_transpose(work, operand, &job->source->layout));
    }
    return operand->owned ? rg_operand_upload(operand, job->home)
                          : rg_operand_copy(operand, job->home);
}

rg_status rg_permute(rg_transport *transport, const rg_matrix *source, rg_axes places,
                     rg_backend *home, rg_matrix *result) {
    permuting job = {source, places, .home = home};
    rg_transport *host = NULL;
    rg_status status = rg_place_within_budget(transport, &host, permute, &job);
    if (host)
        host->close(host);
    if (status == RG_OK)
        *result = job.operand.matrix;
    else
        rg_operand_release(&job.operand);
    return status;
}
