#include "dist/multiply/run.h"

#include "core/block.h"

#include <stdlib.h>

static const rg_layout *result_layout(const rg_run *run) {
    return &run->chain->operands[0].matrix.layout;
}

static const rg_step *last_step(const rg_run *run) {
    return &run->chain->steps[run->chain->count - 2];
}

void rg_run_open(rg_chain *chain, rg_run *run) {
    *run = (rg_run){
        .chain = chain,
        .team = chain->team,
        .backend = chain->backend,
        .stats.clock = {.phase = RG_PHASE_COUNT, .profiler = chain->options.profiler},
        .stream = {.team = chain->team, .home = chain->backend, .type = chain->options.type}};
    run->stream.global_columns = last_step(run)->columns.global;
    run->backend->peak_bytes = run->backend->used_bytes;
    run->sent_before = run->team->sent;
    run->team->failure_agreed = false;
    rg_run_enter(run, RG_PHASE_PLAN);
}

static void release_kept(rg_run *run) {
    while (run->kept_count > 0)
        rg_csr_release(run->backend, &run->kept[--run->kept_count]);
    free(run->kept);
    run->kept = NULL;
}

static rg_status conclude(const rg_run *run, rg_status status, rg_run_stats *stats) {
    rg_team *team = run->team;
    rg_sent before = run->sent_before, placing = run->chain->sent;
    int64_t sums[] = {stats->nnz,
                      placing.between_nodes + team->sent.between_nodes - before.between_nodes};
    if (status == RG_OK || !team->failure_agreed)
        status = rg_agree_sum(team, status, sums, NULL, 2);
    stats->bytes_sent = placing.bytes + team->sent.bytes - before.bytes;
    stats->total_nnz = sums[0];
    stats->bytes_between_nodes = sums[1];
    return status;
}

rg_status rg_run_close(rg_run *run, rg_status status, rg_run_stats *stats) {
    const rg_chain_options *options = &run->chain->options;
    rg_stream_close(&run->stream);
    release_kept(run);
    rg_run_enter(run, RG_PHASE_COUNT);
    *stats = run->stats;
    stats->batches = rg_most(stats->batches, 1);
    stats->peak_bytes = run->backend->peak_bytes;
    for (int phase = 0; phase < RG_PHASE_OUTPUT; phase++)
        stats->seconds += stats->clock.seconds[phase];
    status = conclude(run, status, stats);
    if (status == RG_OK && options->progress)
        options->progress(options->progress_context, 1);
    return status;
}

rg_status rg_run_advance(rg_run *run, int64_t rows) {
    const rg_chain_options *options = &run->chain->options;
    if (rows > run->rows_reported && options->progress) {
        run->rows_reported = rows;
        options->progress(options->progress_context,
                          (double)rows /
                              (double)rg_layout_rows(result_layout(run), run->team->rank));
    }
    return rg_team_poll(run->team);
}

rg_status rg_run_begin_sink(rg_run *run, int64_t local_nnz) {
    const rg_chain *chain = run->chain;
    if (!run->stream.sink || run->sink_begun)
        return RG_OK;
    run->sink_begun = true;
    rg_run_enter(run, RG_PHASE_EXCHANGE);
    RG_TRY(rg_agree(run->team, RG_OK));
    rg_run_enter(run, RG_PHASE_OUTPUT);
    rg_result_header header = {chain->rows, chain->cols, result_layout(run), chain->options.type,
                               local_nnz};
    return run->stream.sink->begin(run->stream.sink, &header);
}

rg_status rg_run_finish(rg_run *run, int64_t first_row, bool within_top_k, rg_csr *batch) {
    const rg_chain_options *options = &run->chain->options;
    rg_finishing left = options->finishing;
    if (within_top_k)
        left.pruning.top_k = 0;
    if (batch->nnz == 0 || !(rg_prunes(&left.pruning) || rg_changes_values(&left)))
        return RG_OK;
    rg_run_enter(run, RG_PHASE_PRUNE);
    rg_batch_place place = {result_layout(run)->starts[run->team->rank], first_row,
                            last_step(run)->columns.global};
    return rg_finish_batch(run->backend, options->type, &left, place, batch);
}

rg_status rg_run_deliver(rg_run *run, rg_csr *batch, int64_t first_row) {
    run->stats.batches++;
    run->stats.nnz += batch->nnz;
    if (run->keeps) {
        int64_t count = run->kept_count;
        if ((count & (count - 1)) == 0)
            RG_TRY(rg_host_resize(2 * count + 1, sizeof *batch, &run->kept, "the batches"));
        run->kept[run->kept_count++] = *batch;
        *batch = (rg_csr){0};
        return RG_OK;
    }
    if (!run->stream.sink)
        return RG_OK;
    RG_TRY(run->backend->memory->finish(run->backend));
    rg_run_enter(run, RG_PHASE_OUTPUT);
    return rg_stream_give(&run->stream, batch,
                          result_layout(run)->starts[run->team->rank] + first_row);
}

rg_status rg_run_drain(rg_run *run) {
    rg_run_enter(run, RG_PHASE_OUTPUT);
    return rg_stream_drain(&run->stream);
}

rg_status rg_run_result(rg_run *run, rg_matrix *result) {
    rg_backend *backend = run->backend;
    const rg_step *last = last_step(run);
    *result = (rg_matrix){run->chain->rows, run->chain->cols, .type = run->chain->options.type,
                          .home = backend};
    if (run->kept_count == 1) {
        result->block = run->kept[--run->kept_count];
    } else {
        RG_TRY(backend->memory->finish(backend));
        rg_run_enter(run, RG_PHASE_ASSEMBLE);
        RG_TRY(rg_csr_join(backend, result->type, run->kept, run->kept_count, &result->block));
    }
    if (!run->chain->options.leaves_running)
        RG_TRY(backend->memory->finish(backend));
    rg_run_enter(run, RG_PHASE_COUNT);
    result->block.cols = last->cols;
    if (last->columns.global)
        RG_TRY(rg_host_clone(last->cols, sizeof(int64_t), last->columns.global,
                             &result->global_columns, "the columns in use"));
    return rg_layout_copy(result_layout(run), &result->layout);
}
