/* rowgemm doctor: shows what each rank has, what works, and what is wrong. */
#include "cli/paths.h"
#include "cli/report.h"

#include <stdlib.h>
#include <string.h>

/* Short, because the doctor is run when something hangs. */
#define DEFAULT_TIMEOUT "60"

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static int64_t number_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static int widest(const json_t *rows, const char *key) {
    size_t width = strlen(key);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        size_t length = strlen(text_at(json_array_get(rows, i), key));
        width = length > width ? length : width;
    }
    return (int)width;
}

static void print_ranks(const json_t *ranks) {
    int host = widest(ranks, "host"), cores = widest(ranks, "cores");
    printf("rank  %-*s  %-*s  threads      memory  GPU\n", host, "host", cores, "cores");
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        const json_t *rank = json_array_get(ranks, i), *gpu = json_object_get(rank, "gpu");
        printf("%4zu  %-*s  %-*s  %7d  %10s  ", i, host, text_at(rank, "host"), cores,
               text_at(rank, "cores"), (int)number_at(rank, "threads"),
               cli_bytes(number_at(rank, "budget_bytes")).text);
        if (json_is_null(gpu))
            printf("none\n");
        else
            printf("%s, %.12s (device %d, %d visible)\n", text_at(gpu, "name"),
                   text_at(gpu, "uuid"), (int)number_at(gpu, "device"),
                   (int)number_at(rank, "visible_gpus"));
    }
}

static void print_trial(const char *name, const json_t *trial, const char *rate_is) {
    const char *outcome = text_at(trial, "outcome");
    double rate = json_number_value(json_object_get(trial, "bytes_per_second"));
    if (strcmp(outcome, "works") == 0)
        printf("%-9s works, %s/s %s\n", name, cli_bytes((int64_t)rate).text, rate_is);
    else if (strcmp(outcome, "fails") == 0)
        printf("%-9s FAILS\n", name);
    else
        printf("%-9s not tried: %s\n", name, text_at(trial, "reason"));
}

static void print_findings(const json_t *findings) {
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        printf("\n%s: %s", text_at(finding, "severity"), text_at(finding, "message"));
        if (number_at(finding, "count") > 1)
            printf(" This is so on %d hosts.", (int)number_at(finding, "count"));
        printf("\n  remedy: %s\n", text_at(finding, "remedy"));
    }
    if (json_array_size(findings) == 0)
        printf("\nNothing is wrong.\n");
}

static void print(const json_t *result) {
    print_ranks(json_object_get(result, "per_rank"));
    printf("\nbackend   %s\ntransport %s\n\n", text_at(result, "backend"),
           text_at(result, "transport"));
    const char *name = NULL;
    json_t *trial = NULL;
    json_object_foreach(json_object_get(result, "transports"), name, trial) {
        print_trial(name, trial, "from each rank");
    }
    print_trial("write", json_object_get(result, "write"), "in all");
    print_findings(json_object_get(result, "findings"));
}

static rowgemm_status show(const cli_request *request, const char *json) {
    json_t *result = json_loads(json, 0, NULL);
    if (!result)
        return cli_fail(ROWGEMM_NO_MEMORY, "out of memory for the doctor's findings");
    rowgemm_status status = ROWGEMM_OK;
    if (cli_switch(request, "json"))
        status = cli_print_json(json_incref(result));
    else
        print(result);
    /* Errors come first. */
    const json_t *worst = json_array_get(json_object_get(result, "findings"), 0);
    if (status == ROWGEMM_OK && worst && strcmp(text_at(worst, "severity"), "error") == 0)
        status = cli_fail(ROWGEMM_IO_FAILED, "jobs will not work here: %s", text_at(worst, "id"));
    json_decref(result);
    return status;
}

static rowgemm_status save_machine(const cli_request *request, rowgemm_context *context,
                                   const char *path) {
    char *json = NULL;
    CLI_TRY(rowgemm_measure_machine(context, &json));
    json_t *machine = json_loads(json, 0, NULL);
    rowgemm_status status =
        machine ? ROWGEMM_OK : cli_fail(ROWGEMM_NO_MEMORY, "out of memory for %s", path);
    if (machine && request->rank == 0)
        status = cli_save_report(path, machine);
    json_decref(machine);
    free(json);
    return cli_agree(status);
}

static rowgemm_status run(const cli_request *request) {
    if (!rowgemm_options_get(request->options, "timeout"))
        CLI_TRY(cli_agree(rowgemm_options_set(request->options, "timeout", DEFAULT_TIMEOUT)));
    const char *machine = cli_text(request, "machine");
    CLI_TRY(cli_agree(request->rank == 0 ? cli_check_saving(request, machine) : ROWGEMM_OK));
    rowgemm_context *context = NULL;
    char *json = NULL;
    CLI_TRY(cli_open(request, &context));
    CLI_TRY(rowgemm_doctor(context, cli_text(request, "directory"), &json));
    rowgemm_status status = request->rank == 0 ? show(request, json) : ROWGEMM_OK;
    free(json);
    CLI_TRY(cli_agree(status));
    return machine ? save_machine(request, context, machine) : ROWGEMM_OK;
}

const cli_command cli_doctor = {
    .name = "doctor",
    .operands = "",
    .summary = "Check the ranks' cores, GPUs, transports and file system",
    .examples = "  mpirun -n 4 rowgemm doctor\n"
                "  srun rowgemm doctor --directory /scratch/run1\n",
    .library_options =
        (const char *const[]){"backend", "transport", "device", "threads", "timeout", NULL},
    .own_options =
        (const rowgemm_option[]){
            {"directory", "DIR", "where to try a parallel write (default: .)"},
            {"machine", "FILE", "also measure the rates for estimate, and write them here"},
            {"json", NULL, "print JSON"},
            {NULL, NULL, NULL}},
    .run = run,
};
