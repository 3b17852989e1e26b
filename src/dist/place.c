/* Placing a job's operands: convert, transpose, repartition, label and upload. */
#include "dist/job.h"

#include "core/memory.h"
#include "dist/partition.h"
#include "dist/sorted.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The offsets of this many rows are too small to be worth avoiding. */
enum { FEW_ROWS = 1 << 16 };

static const rg_matrix *matrix_of(const rg_job *job, int index) {
    const rg_operand *operand = &job->operands[index];
    return &(operand->twin ? operand->twin : operand)->matrix;
}

/* In A * B^T, B^T has a row for each column, used or not. Leaving out the unused ones costs every
 * rank a list of all that are used, so it pays only when those are few or cannot be numbered. */
static bool shrinks_inner_dimension(const rg_job *job, const rg_matrix *const *sources) {
    enum { ROWS_AN_ENTRY = 4 };
    const rg_matrix *left = sources[job->count - 2], *right = sources[job->count - 1];
    if (!job->options.transpose_last || (job->count == 2 && job->options.transpose_first))
        return false;
    return right->labels ||
           (right->cols / job->team->size - FEW_ROWS) / ROWS_AN_ENTRY > left->nnz + right->nnz;
}

static rg_status convert_operands(rg_job *job, const rg_matrix *const *sources) {
    bool distinct = shrinks_inner_dimension(job, sources);
    for (int i = 0; i < job->count; i++) {
        rg_operand *operand = &job->operands[i];
        for (int earlier = i - 1; earlier >= 0 && !distinct; earlier--)
            if (sources[earlier] == sources[i] &&
                job->operands[earlier].transposed == operand->transposed)
                operand->twin = &job->operands[earlier];
        if (operand->twin)
            continue;
        rg_operand_borrow(operand, sources[i]);
        rg_status status = rg_operand_convert(job->team, operand, job->info.type);
        if (status != RG_OK)
            return rg_fail(status, "operand %d: %s", i + 1, rg_message());
    }
    return RG_OK;
}

static rg_status relabel(rg_job *job, rg_operand *operand, const rg_label_set *labels) {
    RG_TRY(rg_operand_copy(job->team, operand, NULL));
    rg_adopt_labels(&operand->matrix, labels);
    operand->relabelled = true;
    return RG_OK;
}

static rg_status shrink_inner_dimension(rg_job *job) {
    rg_operand *left = &job->operands[job->count - 2];
    rg_operand *right = left + 1;
    rg_label_set of_left = {0};
    rg_label_set of_both = {0};
    rg_status status = RG_OK;
    for (rg_operand *operand = left; operand <= right; operand++) {
        RG_TRY(rg_operand_copy(job->team, operand, NULL));
        if (!operand->matrix.labels)
            RG_TRY(rg_matrix_label(&operand->matrix, NULL));
    }
    RG_CHECK(rg_gather_labels(job->host, &left->matrix, NULL, NULL, 0, &of_left));
    RG_CHECK(
        rg_gather_labels(job->host, &right->matrix, NULL, of_left.labels, of_left.count, &of_both));
    RG_CHECK(relabel(job, left, &of_both));
    RG_CHECK(relabel(job, right, &of_both));
done:
    rg_label_set_release(&of_both);
    rg_label_set_release(&of_left);
    return status;
}

/* Operands that were cut like the first stay so, which keeps a banded product's fetch a halo. */
static rg_status repartition(rg_job *job, const int64_t *row_starts) {
    const int64_t *old_starts = job->operands[0].matrix.row_starts;
    size_t bytes = (size_t)(job->team->size + 1) * sizeof *old_starts;
    for (int i = job->count - 1; i >= 0; i--) {
        rg_operand *operand = &job->operands[i];
        if (!operand->twin && memcmp(operand->matrix.row_starts, old_starts, bytes) == 0)
            RG_TRY(rg_operand_repartition(job->host, operand, row_starts));
    }
    return RG_OK;
}

static rg_status partition(rg_job *job, bool resident_here) {
    rg_partition *partition = &job->info.partition;
    rg_operand *first = &job->operands[0];
    int64_t resident = resident_here;
    *partition = job->options.partition;
    RG_TRY(rg_agree_max(job->team, RG_OK, &resident, 1));
    if (*partition == RG_PARTITION_AUTO && (resident || job->team->size == 1))
        *partition = RG_PARTITION_GIVEN;
    if (*partition == RG_PARTITION_GIVEN || job->team->size == 1)
        return RG_OK;
    if (*partition != RG_PARTITION_ROWS)
        RG_TRY(rg_operand_to_host(job->team, first));
    int64_t *starts = NULL;
    RG_TRY(rg_host_alloc(job->team->size + 1, sizeof *starts, &starts, "row blocks"));
    rg_status status =
        rg_choose_row_starts(job->host, &first->matrix, matrix_of(job, 1), partition, starts);
    if (status == RG_OK)
        status = repartition(job, starts);
    free(starts);
    return status;
}

/* Marks the ranks whose rows a stage may fetch: all of them, where its left operand is unknown. */
static void mark_owners(const rg_job *job, int stage, int64_t *wanted) {
    const rg_matrix *a = matrix_of(job, 0);
    const int64_t *starts = matrix_of(job, stage + 1)->row_starts;
    const int64_t *labels = stage == 0 ? a->labels : job->stages[stage - 1].labels.labels;
    int64_t count = stage == 0 ? a->block.cols : job->stages[stage - 1].labels.count;
    int ranks = job->team->size;
    bool readable = stage == 0 && rg_matrix_on_host(a);
    for (int rank = 0; rank < ranks; rank++)
        wanted[rank] = labels ? rg_count_below(labels, count, starts[rank + 1]) >
                                    rg_count_below(labels, count, starts[rank])
                              : !readable;
    for (int64_t e = 0; !labels && readable && e < a->block.nnz; e++)
        wanted[rg_owner_of(starts, ranks, a->block.columns[e])] = true;
}

static rg_status label_stage(rg_job *job, int index) {
    rg_stage *stage = &job->stages[index];
    const rg_matrix *mask = job->masked && index == job->count - 2 ? &job->mask.matrix : NULL;
    int64_t *wanted = NULL;
    RG_TRY(rg_host_alloc(job->team->size, sizeof *wanted, &wanted, "column labels"));
    mark_owners(job, index, wanted);
    rg_status status =
        rg_gather_labels(job->host, matrix_of(job, index + 1), wanted, mask ? mask->labels : NULL,
                         mask ? mask->block.cols : 0, &stage->labels);
    free(wanted);
    return status == RG_OK && mask ? relabel(job, &job->mask, &stage->labels) : status;
}

static rg_status align_mask(rg_job *job, const rg_matrix *mask, const rg_matrix *first_source) {
    const rg_operand *first = &job->operands[0];
    if (mask == first_source && !first->transposed && !first->relabelled && !mask->labels) {
        job->mask.twin = first;
        return RG_OK;
    }
    rg_operand_borrow(&job->mask, mask);
    RG_TRY(rg_operand_convert(job->team, &job->mask, RG_BOOL));
    RG_TRY(rg_operand_repartition(job->host, &job->mask, first->matrix.row_starts));
    rg_operand_drop_routes(&job->mask);
    return RG_OK;
}

static rg_operand *operand_or_mask(rg_job *job, int index) {
    return index < job->count ? &job->operands[index] : &job->mask;
}

/* Refuses a budget once, with a figure that covers every rank. */
static rg_status check_budget(rg_job *job, int64_t bytes) {
    const rg_backend *backend = job->backend;
    int64_t needed = backend->used_bytes + bytes;
    int64_t most = needed;
    RG_TRY(rg_agree_max(job->team, RG_OK, &most, 1));
    if (needed <= backend->budget_bytes)
        return RG_OK;
    return rg_fail(
        RG_NO_MEMORY,
        "out of memory for a rank's blocks of the operands: a budget of at least %" PRId64
        " bytes is needed, and it is %" PRId64 "; use more ranks, or try %" PRId64
        "M, which leaves room to work",
        most, backend->budget_bytes, (2 * most >> 20) + 2);
}

/* What the operands add to backend memory. `pending`, if set, has yet to be transposed. */
static int64_t operand_bytes(rg_job *job, const rg_operand *pending) {
    int64_t bytes = 0;
    for (int i = 0; i < job->count + (job->masked && !pending); i++) {
        const rg_operand *operand = operand_or_mask(job, i);
        const rg_matrix *matrix = &operand->matrix;
        int64_t rows = operand == pending ? matrix->cols / job->team->size : matrix->block.rows;
        bool resident = matrix->home == job->backend && operand != pending;
        if (!operand->twin && !resident && rows < INT32_MAX) /* more are refused as such */
            bytes += (rows + 1) * (int64_t)sizeof(int64_t) +
                     matrix->block.nnz * (int64_t)(sizeof(int32_t) + rg_type_bytes(matrix->type));
    }
    return bytes;
}

static rg_status upload(rg_job *job) {
    rg_backend *backend = job->backend;
    int count = job->count + job->masked;
    RG_TRY(check_budget(job, operand_bytes(job, NULL)));
    for (int i = 0; i < count; i++) {
        rg_operand *operand = operand_or_mask(job, i);
        if (operand->twin)
            rg_operand_borrow(operand, &operand->twin->matrix);
        else
            RG_TRY(rg_operand_upload(job->team, operand, backend));
    }
    return job->masked ? rg_operand_convert(job->team, &job->mask, RG_BOOL) : RG_OK;
}

rg_status rg_job_place(rg_job *job, const rg_matrix *const *operands, const rg_matrix *mask) {
    job->operands[0].transposed = job->options.transpose_first;
    job->operands[job->count - 1].transposed = job->options.transpose_last;
    RG_TRY(convert_operands(job, operands));
    if (shrinks_inner_dimension(job, operands))
        RG_TRY(shrink_inner_dimension(job));
    for (rg_operand *operand = job->operands; operand < job->operands + job->count; operand++) {
        if (!operand->transposed || operand->twin)
            continue;
        /* These offsets would dwarf all that the caller holds, so they are checked first. */
        if (operand->matrix.cols / job->team->size > operand->matrix.nnz + FEW_ROWS)
            RG_TRY(check_budget(job, operand_bytes(job, operand)));
        RG_TRY(rg_operand_transpose(job->host, operand));
    }
    RG_TRY(partition(job, operands[0]->home && !job->options.transpose_first));
    if (mask)
        RG_TRY(align_mask(job, mask, operands[0]));
    for (int stage = 0; stage < job->count - 1; stage++)
        if (matrix_of(job, stage + 1)->labels)
            RG_TRY(label_stage(job, stage));
    return upload(job);
}
