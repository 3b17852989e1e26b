/* What a multiply did: as JSON, as a file, and as a summary for people. */
#ifndef ROWGEMM_CLI_REPORT_H
#define ROWGEMM_CLI_REPORT_H

#include "cli/cli.h"

enum { CLI_MAX_PHASES = 16 };

typedef struct cli_run {
    double seconds;                       /* of the slowest rank */
    double phase_seconds[CLI_MAX_PHASES]; /* of this rank */
} cli_run;

typedef struct cli_timings {
    int run_count;
    cli_run *runs; /* in the order that they ran */
    double start_seconds, read_seconds, prepare_seconds, write_seconds, total_seconds;
} cli_timings;

/* Collective. Rank 0 gets the report of the context's latest product. Reorders the runs. */
rowgemm_status cli_build_report(const cli_request *request, const rowgemm_context *context,
                                json_t *inputs, cli_timings *timings, json_t **report);

/* Fails if a report could not be saved at `path`, which may be NULL for none, or would replace one
 * of the job's other files. */
rowgemm_status cli_check_saving(const cli_request *request, const char *path);

static inline rowgemm_status cli_check_report(const cli_request *request) {
    return cli_check_saving(request, cli_text(request, "report"));
}

/* The file appears whole or not at all. */
rowgemm_status cli_save_report(const char *path, const json_t *report);

void cli_print_summary(const cli_request *request, const json_t *report);

#endif
