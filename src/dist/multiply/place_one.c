/* Places one operand, for the operations on matrices. */
#include "dist/multiply/operand.h"

#include "core/memory.h"

#include <inttypes.h>

typedef struct placing {
    rg_backend *backend;
    const rg_matrix *source;
    rg_placement how;
    const rg_layout *layout; /* or NULL, to follow how.partition */
    bool must_own;
    rg_operand *operand;
} placing;

/* So that the host does not fill in offsets that the budget would then refuse. */
static rg_status check_offsets(const placing *job, const rg_team *team, const rg_layout *layout) {
    int64_t rows = layout ? rg_layout_rows(layout, team->rank) : job->source->cols / team->size;
    int64_t needed = job->backend->used_bytes + rg_csr_bytes(RG_BOOL, rg_least(rows, INT32_MAX), 0);
    if (needed <= job->backend->budget_bytes || rows >= INT32_MAX) /* which are refused as such */
        return RG_OK;
    return rg_fail(RG_OVER_BUDGET,
                   "out of memory for the rows of a transpose: a budget of at least %" PRId64
                   " bytes is needed, and it is %" PRId64,
                   needed, job->backend->budget_bytes);
}

static rg_status place(void *argument, rg_transport *work) {
    const placing *job = argument;
    rg_operand *operand = job->operand;
    rg_placement how = job->how;
    const rg_layout *layout = job->layout;
    rg_layout chosen = {0};
    rg_status status = RG_OK;
    rg_operand_borrow(operand, job->source);
    if (how.partition == RG_PARTITION_LOCAL_ROWS) {
        int64_t rows = how.transposed ? job->source->cols : job->source->rows;
        RG_CHECK(rg_layout_of_local_rows(work->team, how.local_rows, rows, &chosen));
        layout = &chosen;
    }
    RG_CHECK(rg_operand_convert(work->team, operand, how.type, work->backend));
    if (how.transposed) {
        RG_CHECK(check_offsets(job, work->team, layout));
        RG_CHECK(rg_operand_transpose(work, operand, layout));
    }
    if (!layout && how.partition != RG_PARTITION_GIVEN) {
        RG_CHECK(rg_operand_bring(operand, work->backend));
        RG_CHECK(rg_choose_layout(work, &operand->matrix, &operand->matrix, false, &how.partition,
                                  &chosen));
        layout = &chosen;
    }
    if (layout)
        RG_CHECK(rg_operand_repartition(work, operand, layout));
    status = job->must_own && !operand->owned ? rg_operand_copy(operand, job->backend)
                                              : rg_operand_upload(operand, job->backend);
done:
    rg_layout_release(&chosen);
    return status;
}

static rg_status run(rg_transport *transport, placing job) {
    rg_transport *host = NULL;
    job.backend = transport->backend;
    rg_status status = rg_place_within_budget(transport, &host, place, &job);
    if (host)
        host->close(host);
    return status;
}

rg_status rg_operand_place(rg_transport *transport, const rg_matrix *source, rg_type type,
                           const rg_layout *layout, rg_operand *operand) {
    rg_placement how = {type, .partition = RG_PARTITION_GIVEN};
    return run(transport, (placing){.source = source, how, layout, .operand = operand});
}

rg_status rg_operand_place_transposed(rg_transport *transport, const rg_matrix *source,
                                      rg_type type, const rg_layout *layout, rg_operand *operand) {
    rg_placement how = {type, .transposed = true, .partition = RG_PARTITION_GIVEN};
    return run(transport, (placing){.source = source, how, layout, .operand = operand});
}

rg_status rg_place_copy(rg_transport *transport, const rg_matrix *source, rg_placement how,
                        rg_matrix *result) {
    rg_operand operand = {0};
    rg_status status =
        run(transport, (placing){.source = source, how, .must_own = true, .operand = &operand});
    if (status == RG_OK)
        *result = operand.matrix;
    else
        rg_operand_release(&operand);
    return status;
}
