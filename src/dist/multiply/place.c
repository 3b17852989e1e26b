#include "dist/multiply/place.h"

#include "core/memory.h"
#include "dist/multiply/outer.h"
#include "dist/multiply/wide.h"

#include <inttypes.h>
#include <stdlib.h>

/* Rebalancing a borrowed operand makes a second copy of it, so "auto" does that only if the free
 * memory would hold this many. */
enum { COPIES_TO_SPARE = 4 };

rg_status rg_chain_check(const rg_backend *backend, const rg_chain_options *options) {
    const rg_matrix *mask = options->mask;
    RG_TRY(rg_check_semiring(options->semiring, options->type));
    const rg_kernel_ops *kernel = backend->kernel;
    return kernel->accepts
               ? kernel->accepts(options->type, options->semiring, mask, options->reproducible)
               : RG_OK;
}

/* Another operand that is the same matrix, and is transposed or not as given; else NULL. */
static rg_operand *find_same(rg_chain *chain, const rg_matrix *const *sources, int index,
                             bool transposed) {
    for (int i = 0; i < chain->count; i++)
        if (sources[i] == sources[index] && chain->operands[i].transposed == transposed)
            return i == index ? NULL : &chain->operands[i];
    return NULL;
}

static rg_status convert_operand(rg_chain *chain, const rg_matrix *source, int index) {
    rg_operand *operand = &chain->operands[index];
    rg_backend *work = chain->placing->backend;
    bool stays = source->home == chain->backend && !operand->transposed;
    rg_operand_borrow(operand, source);
    rg_status status = rg_operand_convert(chain->team, operand, chain->options.type,
                                          stays ? chain->backend : work);
    if (status != RG_OK)
        return rg_fail(status, "operand %d: %s", index + 1, rg_message());
    return work->on_device ? rg_operand_bring(operand, work) : RG_OK;
}

/* Each matrix is uploaded and converted once: a transposed operand starts from an untransposed one
 * that is the same matrix. `distinct` if operands that are one matrix will not stay so. */
static rg_status convert_operands(rg_chain *chain, const rg_matrix *const *sources, bool distinct) {
    for (int i = 0; i < chain->count; i++) {
        rg_operand *operand = &chain->operands[i];
        operand->twin = distinct ? NULL : find_same(chain, sources, i, operand->transposed);
        if (distinct || !(operand->twin || find_same(chain, sources, i, false)))
            RG_TRY(convert_operand(chain, sources[i], i));
    }
    for (int i = 0; i < chain->count; i++) {
        rg_operand *operand = &chain->operands[i];
        if (!operand->twin && !operand->matrix.home)
            rg_operand_borrow(operand, &find_same(chain, sources, i, false)->matrix);
    }
    return RG_OK;
}

/* Refuses a budget once, with a figure that covers every operand on every rank. `pending`, if set,
 * counts as transposed already. Work in the backend needs no check: it is refused as it allocates,
 * and then done again on the host. */
static rg_status check_budget(rg_chain *chain, const rg_operand *pending) {
    const rg_backend *backend = chain->backend;
    int64_t needed = backend->used_bytes;
    if (chain->placing == chain->transport)
        return RG_OK;
    for (int i = 0; i < chain->count + (chain->mask && !pending); i++) {
        const rg_operand *operand = &chain->operands[i];
        const rg_matrix *matrix = &operand->matrix;
        bool transposing = pending && operand == pending;
        int64_t rows = transposing ? matrix->cols / chain->team->size : matrix->block.rows;
        bool resident = matrix->home == backend && !transposing;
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

static rg_status transpose_operands(rg_chain *chain, const rg_layout *first_layout) {
    for (rg_operand *operand = chain->operands; operand < chain->operands + chain->count;
         operand++) {
        if (!operand->transposed || operand->twin)
            continue;
        /* These offsets would dwarf all that the caller holds, so they are checked first. */
        if (operand->matrix.cols / chain->team->size > operand->matrix.nnz + RG_FEW_ROWS)
            RG_TRY(check_budget(chain, operand));
        RG_TRY(rg_operand_transpose(chain->placing, operand,
                                    operand == chain->operands ? first_layout : NULL));
    }
    return RG_OK;
}

/* Whether this rank lacks the room to repartition a first operand that it borrows. */
static bool is_crowded(const rg_chain *chain) {
    const rg_operand *first = &chain->operands[0];
    const rg_matrix *a = &first->matrix;
    if (first->owned || a->home != chain->backend)
        return false;
    int64_t bytes = rg_csr_bytes(a->type, a->block.rows, a->block.nnz);
    return chain->placing != chain->transport ||
           rg_memory_available(chain->backend) / COPIES_TO_SPARE < bytes;
}

/* Operands that were cut like the first stay so, which keeps a banded matrix's fetch to its halo.
 * `layout` is the caller's, or else zeros for the one that is chosen here. */
static rg_status partition(rg_chain *chain, rg_layout *layout) {
    rg_partition *partition = &chain->options.partition;
    rg_operand *first = &chain->operands[0];
    if (*partition == RG_PARTITION_AUTO && chain->team->size == 1)
        *partition = RG_PARTITION_ROWS;
    if (*partition == RG_PARTITION_GIVEN || chain->team->size == 1)
        return RG_OK;
    if (!layout->starts)
        RG_TRY(rg_choose_layout(chain->placing, &first->matrix, rg_operand_matrix(first + 1),
                                is_crowded(chain), partition, layout));
    for (int i = chain->count - 1; i >= 0; i--)
        if (!first[i].twin && rg_layout_equal(&first[i].matrix.layout, &first->matrix.layout))
            RG_TRY(rg_operand_repartition(chain->placing, &first[i], layout));
    return RG_OK;
}

/* Transposes the operands, and gives them their row blocks. */
static rg_status distribute(rg_chain *chain) {
    rg_layout layout = {0};
    rg_status status = RG_OK;
    if (chain->options.partition == RG_PARTITION_LOCAL_ROWS)
        RG_CHECK(
            rg_layout_of_local_rows(chain->team, chain->options.local_rows, chain->rows, &layout));
    RG_CHECK(transpose_operands(chain, layout.starts ? &layout : NULL));
    status = partition(chain, &layout);
done:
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
    RG_TRY(rg_operand_convert(chain->team, chain->mask, RG_BOOL, chain->backend));
    return rg_operand_repartition(chain->placing, chain->mask, &first->matrix.layout);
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
    return chain->mask ? rg_operand_convert(chain->team, chain->mask, RG_BOOL, chain->backend)
                       : RG_OK;
}

static void release_operands(rg_chain *chain) {
    for (int i = 0; chain->operands && i <= chain->count; i++)
        rg_operand_release(&chain->operands[i]);
    for (int i = 0; chain->steps && i < chain->count - 1; i++)
        rg_column_union_release(&chain->steps[i].columns);
    free(chain->steps);
    free(chain->operands);
    chain->steps = NULL;
    chain->operands = NULL;
}

typedef struct placing {
    rg_chain *chain;
    const rg_matrix *const *sources;
    rg_partition partition; /* as it was asked for */
} placing;

static rg_status place(void *argument, rg_transport *work) {
    const placing *job = argument;
    const rg_matrix *const *sources = job->sources;
    rg_chain *chain = job->chain;
    int count = chain->count;
    release_operands(chain);
    chain->placing = work;
    chain->options.partition = job->partition;
    RG_TRY(rg_host_alloc_zeroed(count + 1, sizeof(rg_operand), &chain->operands, "a chain"));
    RG_TRY(rg_host_alloc_zeroed(count - 1, sizeof(rg_step), &chain->steps, "a chain"));
    for (int i = 0; i < count; i++)
        chain->operands[i].records_routes = chain->options.for_plan;
    chain->operands[0].transposed = chain->options.transpose_first;
    chain->operands[count - 1].transposed = chain->options.transpose_last;
    chain->mask = chain->options.mask ? &chain->operands[count] : NULL;
    RG_TRY(rg_chain_check(chain->backend, &chain->options));
    const rg_matrix *first = sources[0], *last = sources[count - 1];
    chain->rows = chain->options.transpose_first ? first->cols : first->rows;
    chain->cols = chain->options.transpose_last ? last->rows : last->cols;

    /* Partial rows are not there yet to be renumbered, and L is no other operand's transpose. */
    bool shrinks = !(chain->options.sums_partial_rows && count == 3) &&
                   rg_inner_dimension_shrinks(chain, sources);
    bool makes_l = chain->options.partial_rows != RG_NO_PARTIAL_ROWS;
    RG_TRY(convert_operands(chain, sources, shrinks || (makes_l && chain->options.transpose_last)));
    if (shrinks)
        RG_TRY(rg_shrink_inner_dimension(chain));
    RG_TRY(makes_l ? rg_outer_distribute(chain) : distribute(chain));
    if (chain->mask)
        RG_TRY(align_mask(chain, sources[0]));
    for (int i = 0; i < count - 1; i++) {
        const rg_matrix *b = rg_operand_matrix(&chain->operands[i + 1]);
        chain->steps[i] = (rg_step){&chain->operands[i + 1].matrix, .cols = b->cols,
                                    .later = count - 2 - i, .semiring = chain->options.semiring};
        if (b->global_columns)
            RG_TRY(rg_number_step_columns(chain, i));
    }
    return upload(chain);
}

rg_status rg_chain_place(rg_transport *transport, const rg_matrix *const *operands, int count,
                         const rg_chain_options *options, rg_chain **chain) {
    rg_team *team = transport->team;
    if (options->algorithm != RG_FETCH)
        return rg_outer_place(transport, operands, count, options, chain);
    if (rg_host_alloc(1, sizeof **chain, chain, "a chain") != RG_OK)
        return rg_refuse_placing(team, RG_NO_MEMORY);
    **chain = (rg_chain){team, transport->backend, transport, .options = *options, .count = count};
    placing job = {*chain, operands, options->partition};
    rg_status status = rg_place_within_budget(transport, &(*chain)->host_transport, place, &job);
    (*chain)->options.mask = NULL; /* the caller's may not last */
    if (status != RG_OK) {
        rg_chain_release(*chain);
        *chain = NULL;
    }
    return status;
}

void rg_chain_release(rg_chain *chain) {
    if (!chain)
        return;
    release_operands(chain);
    rg_outer_release(chain->outer);
    if (chain->host_transport)
        chain->host_transport->close(chain->host_transport);
    free(chain);
}
