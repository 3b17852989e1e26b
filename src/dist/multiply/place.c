#include "dist/multiply/place.h"

#include "core/memory.h"
#include "dist/multiply/wide.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct shape {
    int64_t rows, cols;
    const char *note;
} shape;

static shape shape_of(const rg_chain *chain, const rg_matrix *const *sources, int index) {
    const rg_matrix *matrix = sources[index];
    return chain->operands[index].transposed
               ? (shape){matrix->cols, matrix->rows, " once transposed"}
               : (shape){matrix->rows, matrix->cols, ""};
}

static rg_status check_operands(rg_chain *chain, const rg_matrix *const *sources) {
    const rg_chain_options *options = &chain->options;
    const rg_matrix *mask = options->mask;
    for (int i = 1; i < chain->count; i++) {
        shape left = shape_of(chain, sources, i - 1);
        shape right = shape_of(chain, sources, i);
        if (left.cols != right.rows)
            return rg_fail(RG_BAD_INPUT,
                           "the shapes do not match: operand %d is %" PRId64 " x %" PRId64
                           "%s and operand %d is %" PRId64 " x %" PRId64 "%s",
                           i, left.rows, left.cols, left.note, i + 1, right.rows, right.cols,
                           right.note);
    }
    chain->rows = shape_of(chain, sources, 0).rows;
    chain->cols = shape_of(chain, sources, chain->count - 1).cols;
    if (mask && (mask->rows != chain->rows || mask->cols != chain->cols))
        return rg_fail(RG_BAD_INPUT,
                       "the shapes do not match: the mask is %" PRId64 " x %" PRId64
                       " and the product is %" PRId64 " x %" PRId64,
                       mask->rows, mask->cols, chain->rows, chain->cols);
    RG_TRY(rg_check_semiring(options->semiring, options->type));
    const rg_kernel_ops *kernel = chain->backend->kernel;
    return kernel->accepts
               ? kernel->accepts(options->type, options->semiring, mask, options->reproducible)
               : RG_OK;
}

/* `distinct` if operands that are one matrix will not stay so. */
static rg_status convert_operands(rg_chain *chain, const rg_matrix *const *sources, bool distinct) {
    for (int i = 0; i < chain->count; i++) {
        rg_operand *operand = &chain->operands[i];
        for (int earlier = i - 1; earlier >= 0 && !distinct; earlier--)
            if (sources[earlier] == sources[i] &&
                chain->operands[earlier].transposed == operand->transposed)
                operand->twin = &chain->operands[earlier];
        if (operand->twin)
            continue;
        rg_operand_borrow(operand, sources[i]);
        rg_status status = rg_operand_convert(chain->team, operand, chain->options.type);
        if (status != RG_OK)
            return rg_fail(status, "operand %d: %s", i + 1, rg_message());
    }
    return RG_OK;
}

/* Refuses a budget once, with a figure that covers every operand on every rank. `pending`, if set,
 * counts as transposed already. */
static rg_status check_budget(rg_chain *chain, const rg_operand *pending) {
    const rg_backend *backend = chain->backend;
    int64_t needed = backend->used_bytes;
    for (int i = 0; i < chain->count + (chain->mask && !pending); i++) {
        const rg_operand *operand = &chain->operands[i];
        const rg_matrix *matrix = &operand->matrix;
        int64_t rows = operand == pending ? matrix->cols / chain->team->size : matrix->block.rows;
        bool resident = matrix->home == backend && operand != pending;
        if (!operand->twin && !resident && rows < INT32_MAX) /* more are refused as such */
            needed += rg_csr_bytes(matrix->type, rows, matrix->block.nnz);
    }
    int64_t most = needed;
    RG_TRY(rg_agree_max(chain->team, RG_OK, &most, 1));
    if (needed <= backend->budget_bytes)
        return RG_OK;
    return rg_fail(
        RG_OVER_BUDGET,
        "out of memory for a rank's blocks of the operands: a budget of at least %" PRId64
        " bytes is needed, and it is %" PRId64 "; use more ranks, or try %" PRId64
        "M, which leaves room to work",
        most, backend->budget_bytes, (2 * most >> 20) + 2);
}

static rg_status transpose_operands(rg_chain *chain) {
    for (rg_operand *operand = chain->operands; operand < chain->operands + chain->count;
         operand++) {
        if (!operand->transposed || operand->twin)
            continue;
        /* These offsets would dwarf all that the caller holds, so they are checked first. */
        if (operand->matrix.cols / chain->team->size > operand->matrix.nnz + RG_FEW_ROWS)
            RG_TRY(check_budget(chain, operand));
        RG_TRY(rg_operand_transpose(chain->host_transport, operand));
    }
    return RG_OK;
}

/* Operands that were cut like the first stay so, which keeps a banded matrix's fetch to its halo.
 */
static rg_status partition(rg_chain *chain, bool resident_here) {
    rg_partition *partition = &chain->options.partition;
    rg_operand *first = &chain->operands[0];
    int64_t resident = resident_here;
    RG_TRY(rg_agree_max(chain->team, RG_OK, &resident, 1));
    if (*partition == RG_PARTITION_AUTO && (resident || chain->team->size == 1))
        *partition = RG_PARTITION_GIVEN;
    if (*partition == RG_PARTITION_GIVEN || chain->team->size == 1)
        return RG_OK;
    if (*partition != RG_PARTITION_ROWS)
        RG_TRY(rg_operand_to_host(chain->team, first));
    rg_layout layout = {0};
    rg_status status = rg_choose_layout(chain->host_transport, &first->matrix,
                                        rg_operand_matrix(first + 1), partition, &layout);
    for (int i = chain->count - 1; i >= 0 && status == RG_OK; i--)
        if (!first[i].twin && rg_layout_equal(&first[i].matrix.layout, &first->matrix.layout))
            status = rg_operand_repartition(chain->host_transport, &first[i], &layout);
    rg_layout_release(&layout);
    return status;
}

static rg_status align_mask(rg_chain *chain, const rg_matrix *first_source) {
    const rg_operand *first = &chain->operands[0];
    const rg_matrix *mask = chain->options.mask;
    if (mask == first_source && !first->transposed && !first->renumbered && !mask->global_columns) {
        chain->mask->twin = first;
        return RG_OK;
    }
    rg_operand_borrow(chain->mask, mask);
    RG_TRY(rg_operand_convert(chain->team, chain->mask, RG_BOOL));
    RG_TRY(rg_operand_repartition(chain->host_transport, chain->mask, &first->matrix.layout));
    rg_operand_drop_routes(chain->mask);
    return RG_OK;
}

static rg_status upload(rg_chain *chain) {
    RG_TRY(check_budget(chain, NULL));
    for (int i = 0; i < chain->count + (chain->mask != NULL); i++) {
        rg_operand *operand = &chain->operands[i];
        if (operand->twin)
            rg_operand_borrow(operand, &operand->twin->matrix);
        else
            RG_TRY(rg_operand_upload(operand, chain->backend));
    }
    return chain->mask ? rg_operand_convert(chain->team, chain->mask, RG_BOOL) : RG_OK;
}

static rg_status place(rg_chain *chain, const rg_matrix *const *sources) {
    rg_team *team = chain->team;
    int count = chain->count;
    RG_TRY(rg_host_alloc_zeroed(count + 1, sizeof(rg_operand), &chain->operands, "a chain"));
    RG_TRY(rg_host_alloc_zeroed(count - 1, sizeof(rg_step), &chain->steps, "a chain"));
    RG_TRY(rg_mpi_transport_open(team, team->host, false, &chain->host_transport));
    chain->operands[0].transposed = chain->options.transpose_first;
    chain->operands[count - 1].transposed = chain->options.transpose_last;
    chain->mask = chain->options.mask ? &chain->operands[count] : NULL;
    RG_TRY(check_operands(chain, sources));

    bool shrinks = rg_inner_dimension_shrinks(chain, sources);
    RG_TRY(convert_operands(chain, sources, shrinks));
    if (shrinks)
        RG_TRY(rg_shrink_inner_dimension(chain));
    RG_TRY(transpose_operands(chain));
    RG_TRY(partition(chain, sources[0]->home != team->host && !chain->options.transpose_first));
    if (chain->mask)
        RG_TRY(align_mask(chain, sources[0]));
    for (int i = 0; i < count - 1; i++) {
        const rg_matrix *b = rg_operand_matrix(&chain->operands[i + 1]);
        chain->steps[i] =
            (rg_step){&chain->operands[i + 1].matrix, .cols = b->cols, .later = count - 2 - i};
        if (b->global_columns)
            RG_TRY(rg_number_step_columns(chain, i));
    }
    return upload(chain);
}

rg_status rg_chain_place(rg_transport *transport, const rg_matrix *const *operands, int count,
                         const rg_chain_options *options, rg_chain **chain) {
    rg_team *team = transport->team;
    team->failure_agreed = false;
    rg_status status = rg_host_alloc(1, sizeof **chain, chain, "a chain");
    if (status == RG_OK) {
        **chain =
            (rg_chain){team, transport->backend, transport, .options = *options, .count = count};
        status = place(*chain, operands);
        (*chain)->options.mask = NULL; /* the caller's may not last */
    }
    status = rg_conclude(team, status);
    if (status != RG_OK) {
        rg_chain_release(*chain);
        *chain = NULL;
    }
    return status;
}

void rg_chain_release(rg_chain *chain) {
    if (!chain)
        return;
    for (int i = 0; chain->operands && i <= chain->count; i++)
        rg_operand_release(&chain->operands[i]);
    for (int i = 0; chain->steps && i < chain->count - 1; i++)
        rg_column_union_release(&chain->steps[i].columns);
    if (chain->host_transport)
        chain->host_transport->close(chain->host_transport);
    free(chain->steps);
    free(chain->operands);
    free(chain);
}
