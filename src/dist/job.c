/* Preparing and running a job. */
#include "dist/job.h"

#include "core/memory.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct shape {
    int64_t rows, cols;
    const char *note;
} shape;

static shape shape_of(const rg_job *job, const rg_matrix *const *operands, int index) {
    const rg_matrix *matrix = operands[index];
    if ((index == 0 && job->options.transpose_first) ||
        (index == job->count - 1 && job->options.transpose_last))
        return (shape){matrix->cols, matrix->rows, " once transposed"};
    return (shape){matrix->rows, matrix->cols, ""};
}

static rg_status check_shapes(rg_job *job, const rg_matrix *const *operands,
                              const rg_matrix *mask) {
    for (int i = 1; i < job->count; i++) {
        shape left = shape_of(job, operands, i - 1);
        shape right = shape_of(job, operands, i);
        if (left.cols != right.rows)
            return rg_fail(RG_BAD_INPUT,
                           "the shapes do not match: operand %d is %" PRId64 " x %" PRId64
                           "%s and operand %d is %" PRId64 " x %" PRId64 "%s",
                           i, left.rows, left.cols, left.note, i + 1, right.rows, right.cols,
                           right.note);
    }
    job->info.rows = shape_of(job, operands, 0).rows;
    job->info.cols = shape_of(job, operands, job->count - 1).cols;
    if (mask && (mask->rows != job->info.rows || mask->cols != job->info.cols))
        return rg_fail(RG_BAD_INPUT,
                       "the shapes do not match: the mask is %" PRId64 " x %" PRId64
                       " and the product is %" PRId64 " x %" PRId64,
                       mask->rows, mask->cols, job->info.rows, job->info.cols);
    return RG_OK;
}

static rg_status check_algebra(rg_job *job, const rg_matrix *const *operands) {
    const rg_job_options *options = &job->options;
    const rg_kernel_ops *kernel = job->backend->kernel;
    rg_type type = options->type;
    if (type == RG_TYPE_COUNT)
        type = rg_choose_type(operands, job->count, options->semiring);
    job->info.type = type;
    RG_TRY(rg_check_semiring(options->semiring, type));
    return kernel->accepts
               ? kernel->accepts(type, options->semiring, job->masked, options->reproducible)
               : RG_OK;
}

static rg_status prepare(rg_job *job, const rg_matrix *const *operands, const rg_matrix *mask) {
    RG_TRY(check_shapes(job, operands, mask));
    RG_TRY(check_algebra(job, operands));
    RG_TRY(rg_host_alloc_zeroed(job->count, sizeof(rg_operand), &job->operands, "a job"));
    RG_TRY(rg_host_alloc_zeroed(job->count - 1, sizeof(rg_stage), &job->stages, "a job"));
    RG_TRY(rg_mpi_transport_open(job->team, NULL, false, &job->host));
    return rg_job_place(job, operands, mask);
}

rg_status rg_job_prepare(rg_team *team, rg_backend *backend, rg_transport *transport,
                         const rg_matrix *const *operands, int count, const rg_job_options *options,
                         rg_job **job) {
    team->failure_agreed = false;
    rg_status status = rg_host_alloc(1, sizeof **job, job, "a job");
    if (status == RG_OK) {
        **job = (rg_job){.team = team,
                         .backend = backend,
                         .transport = transport,
                         .options = *options,
                         .count = count,
                         .masked = options->mask};
        (*job)->options.mask = NULL;
        status = prepare(*job, operands, options->mask);
    }
    status = rg_conclude(team, status);
    if (status != RG_OK) {
        rg_job_release(*job);
        *job = NULL;
    }
    return status;
}

const rg_job_info *rg_job_describe(const rg_job *job) {
    return &job->info;
}

void rg_job_release(rg_job *job) {
    if (!job)
        return;
    rg_plan_release(job);
    rg_operand_release(&job->mask);
    for (int i = 0; job->operands && i < job->count; i++)
        rg_operand_release(&job->operands[i]);
    for (int i = 0; job->stages && i < job->count - 1; i++)
        rg_label_set_release(&job->stages[i].labels);
    if (job->host)
        job->host->close(job->host);
    free(job->stages);
    free(job->operands);
    free(job);
}

rg_status rg_job_begin(rg_job *job, rg_run *run) {
    *run =
        (rg_run){.team = job->team,
                 .backend = job->backend,
                 .transport = job->transport,
                 .options = &job->options,
                 .layout = {.rows = job->info.rows, .cols = job->info.cols, .type = job->info.type},
                 .phase = RG_PHASE_COUNT,
                 .earlier_peak_bytes = job->backend->peak_bytes};
    job->backend->peak_bytes = job->backend->used_bytes;
    RG_TRY(rg_agree(job->team, RG_OK));
    rg_run_enter(run, RG_PHASE_PLAN);
    return RG_OK;
}

void rg_job_bind(rg_job *job, rg_run *run) {
    run->layout.row_starts = job->operands[0].matrix.row_starts;
    for (int i = 0; i < job->count - 1; i++) {
        rg_stage *stage = &job->stages[i];
        stage->b = &job->operands[i + 1].matrix;
        stage->a_labels = i == 0 ? job->operands[0].matrix.labels : stage[-1].labels.labels;
        stage->cols = stage->b->labels ? stage->labels.count : stage->b->cols;
        stage->later = job->count - 2 - i;
        stage->last = i == job->count - 2;
        stage->mask = stage->last && job->masked ? &job->mask.matrix.block : NULL;
    }
}

rg_status rg_job_describe_result(rg_job *job, rg_run *run, rg_matrix *result) {
    const rg_stage *last = &job->stages[job->count - 2];
    RG_TRY(job->backend->memory->finish(job->backend));
    rg_run_enter(run, RG_PHASE_COUNT);
    result->cols = job->info.cols;
    result->type = job->info.type;
    result->block.cols = last->cols;
    if (last->labels.labels) {
        RG_TRY(rg_host_alloc(last->cols, sizeof(int64_t), &result->labels, "column labels"));
        RG_TRY(rg_move_bytes(NULL, result->labels, NULL, last->labels.labels,
                             last->cols * (int64_t)sizeof(int64_t)));
    }
    return rg_matrix_tally(job->team, RG_OK, result);
}

rg_status rg_job_multiply(rg_job *job, rg_run *run, rg_sink *sink, rg_matrix *result) {
    rg_status status = RG_OK;
    run->keeps = result;
    run->stream.team = job->team;
    run->stream.home = job->backend;
    run->stream.sink = result ? NULL : sink;
    run->stream.type = job->info.type;
    run->stream.labels = job->stages[job->count - 2].labels.labels;
    RG_CHECK(rg_stage_run(run, job->stages, &job->operands[0].matrix.block, false, 0));
    if (result) {
        result->home = job->backend;
        RG_CHECK(rg_join_pieces(run, &result->block));
        RG_CHECK(rg_job_describe_result(job, run, result));
    } else if (sink) {
        rg_run_enter(run, RG_PHASE_OUTPUT);
        RG_CHECK(rg_stream_drain(&run->stream));
    }
done:
    rg_stream_close(&run->stream);
    rg_release_pieces(run);
    return status;
}

rg_status rg_job_end(rg_run *run, rg_status status, rg_run_stats *stats) {
    rg_backend *backend = run->backend;
    rg_run_enter(run, RG_PHASE_COUNT);
    *stats = run->stats;
    stats->batches = stats->batches > 0 ? stats->batches : 1;
    stats->peak_bytes = backend->peak_bytes;
    if (run->earlier_peak_bytes > backend->peak_bytes)
        backend->peak_bytes = run->earlier_peak_bytes;
    status = rg_conclude(run->team, status);
    if (status == RG_OK && run->options->progress)
        run->options->progress(run->options->progress_context, 1);
    return status;
}

rg_status rg_job_run(rg_job *job, rg_sink *sink, rg_matrix *result, rg_run_stats *stats) {
    for (int i = 0; i < job->count; i++)
        rg_operand_drop_routes(&job->operands[i]);
    if (result)
        *result = (rg_matrix){0};
    rg_run run;
    rg_status status = rg_job_begin(job, &run);
    rg_job_bind(job, &run);
    if (status == RG_OK)
        status = rg_job_multiply(job, &run, sink, result);
    status = rg_job_end(&run, status, stats);
    if (status != RG_OK && result)
        rg_matrix_release(result);
    return status;
}
