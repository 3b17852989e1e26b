/* rowgemm estimate: what a product would need on any numbers of ranks. */
#include "cli/advice.h"
#include "cli/cli.h"
#include "cli/progress.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_GPU_MEMORY "80G"

/* More ranks than this are shown by their extremes alone. */
enum { MOST_RANKS_LISTED = 16, MOST_RANK_COUNTS = 100 };

static const char *const columns[] = {"rows",          "products",   "nnz",
                                      "bytes_fetched", "peak_bytes", "budget_bytes"};
enum { COLUMNS = sizeof columns / sizeof *columns };

static int64_t number_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static void print_row(const char *label, const int64_t *figures) {
    printf("%5s", label);
    for (int c = 0; c < COLUMNS; c++) {
        if (strstr(columns[c], "bytes"))
            printf(" %11s", cli_bytes(figures[c]).text);
        else
            printf(" %17s", cli_number(figures[c]).text);
    }
    printf("\n");
}

static void print_ranks(const json_t *ranks) {
    int64_t least[COLUMNS] = {0}, most[COLUMNS] = {0}, figures[COLUMNS] = {0};
    size_t count = json_array_size(ranks);
    printf("%5s %17s %17s %17s %11s %11s %11s\n", "rank", "rows", "products", "entries", "fetched",
           "peak", "--memory");
    for (size_t rank = 0; rank < count; rank++) {
        for (int c = 0; c < COLUMNS; c++) {
            figures[c] = number_at(json_array_get(ranks, rank), columns[c]);
            least[c] = rank == 0 || figures[c] < least[c] ? figures[c] : least[c];
            most[c] = figures[c] > most[c] ? figures[c] : most[c];
        }
        if (count <= MOST_RANKS_LISTED)
            print_row(cli_number((int64_t)rank).text, figures);
    }
    if (count > MOST_RANKS_LISTED) {
        print_row("least", least);
        print_row("most", most);
    }
}

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static void print_run(const json_t *run) {
    printf("%9s  %-9s  %-9s  %9.2f  %10s  %13s  %7s  %10s",
           cli_number(number_at(run, "ranks")).text, text_at(run, "algorithm"),
           text_at(run, "partition"), json_number_value(json_object_get(run, "imbalance")),
           cli_bytes(number_at(run, "bytes_sent")).text,
           cli_bytes(number_at(run, "bytes_between_hosts")).text,
           cli_number(number_at(run, "peers")).text, cli_bytes(number_at(run, "peak_bytes")).text);
    if (text_at(run, "limit"))
        printf("  %9s  %s", cli_seconds(json_number_value(json_object_get(run, "seconds"))).text,
               text_at(run, "limit"));
    printf("%s\n", json_is_true(json_object_get(run, "one_batch")) ? "" : " (exceeds a GPU)");
}

static void print_machine(const cli_request *request, json_t *machine) {
    const char *name = NULL, *separator = "; assumed: ";
    json_t *value = NULL;
    if (json_is_null(machine)) {
        printf("machine    none; give --machine for predicted times\n");
        return;
    }
    printf("machine    %s", cli_text(request, "machine"));
    json_object_foreach(json_object_get(machine, "assumed"), name, value) {
        printf("%s%s", separator, name);
        separator = ", ";
    }
    printf("\n");
}

static void print_product(const cli_request *request, const json_t *result) {
    bool exact = !json_is_true(json_object_get(result, "sampled")) && request->operand_count == 2;
    printf("C          %s x %s, %s, about %s entries (%s)\n",
           cli_number(number_at(result, "rows")).text, cli_number(number_at(result, "cols")).text,
           text_at(result, "type"), cli_number(number_at(result, "nnz")).text,
           cli_bytes(number_at(result, "result_bytes")).text);
    printf("products   %s%s\n", exact ? "" : "about ",
           cli_number(number_at(result, "products")).text);
    cli_label size = cli_bytes(number_at(result, "gpu_bytes"));
    int64_t fewest = number_at(result, "fewest_gpus");
    if (fewest > 0)
        printf("GPUs       %s of %s to run in one batch\n", cli_number(fewest).text, size.text);
    else
        printf("GPUs       no number of %s GPUs runs it in one batch\n", size.text);
    printf("hosts      of %s rank(s)\n", cli_number(number_at(result, "ranks_per_host")).text);
}

static void print(const cli_request *request, const json_t *result) {
    const json_t *runs = json_object_get(result, "runs");
    const json_t *last = json_array_get(runs, json_array_size(runs) - 1);
    print_product(request, result);
    print_machine(request, json_object_get(result, "machine"));
    if (!json_is_true(json_object_get(result, "reordered")) &&
        strcmp(text_at(last, "algorithm"), "fetch") == 0)
        cli_suggest_reordering(number_at(result, "right_rows"), number_at(last, "rows_fetched"),
                               number_at(last, "ranks"));
    printf("\n%9s  %-9s  %-9s  %9s  %10s  %13s  %7s  %10s%s\n", "ranks", "algorithm", "partition",
           "imbalance", "sent", "between hosts", "peers", "peak",
           text_at(last, "limit") ? "  predicted  limit" : "");
    for (size_t i = 0; i < json_array_size(runs); i++)
        print_run(json_array_get(runs, i));
    if (json_array_size(runs) == 1) {
        printf("\n");
        print_ranks(json_object_get(result, "per_rank"));
    }
}

static rowgemm_status show(const cli_request *request, const char *json) {
    json_t *result = json_loads(json, 0, NULL);
    if (!result || cli_switch(request, "json"))
        return cli_print_json(result);
    print(request, result);
    json_decref(result);
    return ROWGEMM_OK;
}

static rowgemm_status read_ranks(const char *list, int *ranks, int *count) {
    char *end = NULL;
    for (const char *text = list; !end || *end; text = end + 1) {
        long long number = strtoll(text, &end, 10);
        if ((*end && *end != ',') || number < 1 || number > INT_MAX || *count == MOST_RANK_COUNTS)
            return cli_fail(
                ROWGEMM_BAD_INPUT,
                "ranks must be up to %d whole numbers from 1, like 8,64,1024, not \"%.200s\"",
                MOST_RANK_COUNTS, list);
        ranks[(*count)++] = (int)number;
    }
    return ROWGEMM_OK;
}

static rowgemm_status read_machine(const char *path, char **text) {
    json_t *machine = NULL;
    rowgemm_status status = cli_load_json(path, "a machine file", &machine);
    *text = status == ROWGEMM_OK ? json_dumps(machine, 0) : NULL;
    json_decref(machine);
    if (status != ROWGEMM_OK)
        return cli_fail(status, "%s: %s", path, rowgemm_message());
    return *text ? ROWGEMM_OK : cli_fail(ROWGEMM_NO_MEMORY, "out of memory for %s", path);
}

static rowgemm_status read_question(const cli_request *request, int *ranks, char **machine,
                                    rowgemm_question *question) {
    const char *size = cli_text(request, "gpu-memory"), *list = cli_text(request, "ranks");
    *question = (rowgemm_question){.ranks = ranks, .machine_name = cli_text(request, "machine")};
    CLI_TRY(read_ranks(list ? list : "1", ranks, &question->count));
    CLI_TRY(cli_count(request, "ranks-per-host", INT_MAX, &question->ranks_per_host));
    if (rowgemm_parse_size(size ? size : DEFAULT_GPU_MEMORY, &question->gpu_bytes) != ROWGEMM_OK)
        return cli_fail(ROWGEMM_BAD_INPUT, "--gpu-memory: %s", rowgemm_message());
    if (question->machine_name)
        CLI_TRY(read_machine(question->machine_name, machine));
    question->machine = *machine;
    return ROWGEMM_OK;
}

static rowgemm_status run(const cli_request *request) {
    int ranks[MOST_RANK_COUNTS];
    rowgemm_question question;
    rowgemm_context *context = NULL;
    char *machine = NULL, *json = NULL;
    rowgemm_status status = cli_agree(read_question(request, ranks, &machine, &question));
    if (status == ROWGEMM_OK)
        status = cli_open_cpu(request, &context);
    if (status == ROWGEMM_OK)
        status =
            rowgemm_estimate_chain(context, request->operand_count, request->operands,
                                   cli_text(request, "mask"), request->options, &question, &json);
    cli_progress_clear();
    if (status == ROWGEMM_OK)
        status = cli_agree(request->rank == 0 ? show(request, json) : ROWGEMM_OK);
    free(json);
    free(machine);
    return status;
}

const cli_command cli_estimate = {
    .name = "estimate",
    .operands = "A B [more ...]",
    .summary = "Predict a product's size, traffic, memory and time, without a GPU",
    .examples =
        "  rowgemm estimate A.h5 B.h5 --ranks 8,64,1024 --machine configs/machines/h100.json\n"
        "  rowgemm estimate A.mtx A.mtx --transpose-b --ranks 8 --gpu-memory 40G --json\n",
    .min_operands = 2,
    .max_operands = INT_MAX,
    .library_options =
        (const char *const[]){"complement", "transpose-a", "transpose-b", "type", "semiring",
                              "top-k", "keep", "part", "no-diagonal", "reproducible", "align",
                              "algorithm", "partition", "threads", "timeout", NULL},
    .own_options =
        (const rowgemm_option[]){
            {"ranks", "N,N,...", "predict for each of these rank counts (default: 1)"},
            {"ranks-per-host", "N", "default: the machine's, or else 1"},
            {"machine", "FILE", "the rates for a predicted time, as doctor --machine writes them"},
            {"gpu-memory", "SIZE", "the size of one GPU (default: " DEFAULT_GPU_MEMORY ")"},
            {"mask", "MATRIX", "count only the entries that it stores"},
            {"json", NULL, "print JSON"},
            {"quiet", NULL, "no progress"},
            {NULL, NULL, NULL}},
    .run = run,
};
