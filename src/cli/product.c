#include "cli/product.h"

#include "cli/advice.h"
#include "cli/inputs.h"
#include "cli/paths.h"
#include "cli/progress.h"
#include "cli/report.h"

#include <stdlib.h>

enum { MAX_REPEAT = 1000000 };

/* The seconds since `began`, which becomes now. */
static double lap(double *began) {
    double before = *began;
    *began = MPI_Wtime();
    return *began - before;
}

/* Reads while the GPU starts, and lets go of the host's copies once the product has its own. */
static rowgemm_status load(const cli_request *request, cli_preparer *prepare,
                           rowgemm_context *context, json_t *described, cli_timings *timings,
                           int64_t *rows_to_reorder, rowgemm_product **product) {
    cli_inputs inputs;
    double began = MPI_Wtime();
    rowgemm_status status = cli_read_inputs(request, context, described, &inputs);
    timings->read_seconds = lap(&began);
    if (status == ROWGEMM_OK)
        status = cli_finish(context);
    timings->start_seconds += lap(&began);
    if (status == ROWGEMM_OK)
        status = prepare(request, inputs.matrices, rows_to_reorder, product);
    timings->prepare_seconds = lap(&began);
    cli_release_inputs(&inputs);
    return status;
}

static void record(const rowgemm_context *context, cli_run *run) {
    const rowgemm_statistics *statistics = rowgemm_context_statistics(context);
    run->seconds = statistics->seconds;
    for (int i = 0; i < statistics->phase_count && i < CLI_MAX_PHASES; i++)
        run->phase_seconds[i] = statistics->phases[i].seconds;
}

/* Only the last run is written and verified. */
static rowgemm_status multiply(const cli_request *request, const rowgemm_context *context,
                               rowgemm_product *product, cli_timings *timings) {
    int runs = timings->run_count;
    if (runs > 1)
        CLI_TRY(rowgemm_product_time(product));
    for (int i = 0; i < runs - 1; i++) {
        cli_progress_run(i + 1, runs);
        CLI_TRY(rowgemm_product_time(product));
        record(context, &timings->runs[i]);
    }
    cli_progress_run(runs, runs);
    double began = MPI_Wtime();
    CLI_TRY(rowgemm_product_to_file(product, cli_text(request, "output")));
    timings->write_seconds = MPI_Wtime() - began - rowgemm_context_statistics(context)->seconds;
    record(context, &timings->runs[runs - 1]);
    for (cli_run *run = timings->runs; run < timings->runs + runs; run++)
        CLI_TRY(cli_combine(&run->seconds, 1, MPI_DOUBLE, MPI_MAX));
    return ROWGEMM_OK;
}

static rowgemm_status tell(const cli_request *request, const rowgemm_context *context,
                           json_t *inputs, cli_timings *timings, int64_t rows_to_reorder) {
    json_t *report = NULL;
    rowgemm_status status = cli_build_report(request, context, inputs, timings, &report);
    if (status == ROWGEMM_OK && request->rank == 0) {
        cli_progress_clear();
        if (!cli_switch(request, "quiet")) {
            cli_print_summary(request, report);
            cli_suggest_reordering(rows_to_reorder,
                                   json_integer_value(json_object_get(report, "rows_fetched")),
                                   request->ranks);
        }
        if (cli_text(request, "report"))
            status = cli_save_report(cli_text(request, "report"), report);
    }
    json_decref(report);
    return cli_agree(status);
}

static rowgemm_status work(const cli_request *request, cli_preparer *prepare, json_t *inputs,
                           cli_timings *timings) {
    double began = MPI_Wtime();
    rowgemm_context *context = NULL;
    CLI_TRY(cli_set_provenance(request, request->operand_count));
    CLI_TRY(cli_begin(request, &context));
    timings->start_seconds = MPI_Wtime() - began;
    if (cli_text(request, "output"))
        CLI_TRY(cli_check_output(request, request->operand_count, context,
                                 cli_text(request, "output")));
    rowgemm_product *product = NULL;
    int64_t rows_to_reorder = 0;
    CLI_TRY(load(request, prepare, context, inputs, timings, &rows_to_reorder, &product));
    rowgemm_status status = multiply(request, context, product, timings);
    rowgemm_product_destroy(product);
    CLI_TRY(status);
    timings->total_seconds = MPI_Wtime() - began;
    return tell(request, context, inputs, timings, rows_to_reorder);
}

static rowgemm_status check(const cli_request *request, int *repeat) {
    CLI_TRY(cli_count(request, "repeat", MAX_REPEAT, repeat));
    if (cli_switch(request, "complement") && !cli_text(request, "mask"))
        return cli_fail(ROWGEMM_BAD_INPUT, "--complement needs --mask");
    CLI_TRY(cli_check_checkpoint(request, *repeat));
    return request->rank == 0 ? cli_check_report(request) : ROWGEMM_OK;
}

rowgemm_status cli_run_product(const cli_request *request, cli_preparer *prepare) {
    cli_timings timings = {.run_count = 1};
    CLI_TRY(cli_agree(check(request, &timings.run_count)));
    timings.runs = calloc((size_t)timings.run_count, sizeof *timings.runs);
    json_t *inputs = json_array();
    rowgemm_status status = cli_agree_allocated(timings.runs && inputs, "the timings");
    if (status == ROWGEMM_OK && timings.runs)
        status = work(request, prepare, inputs, &timings);
    json_decref(inputs);
    free(timings.runs);
    return status;
}
