/* rowgemm estimate: what a product would need on any number of ranks. */
#include "cli/advice.h"
#include "cli/cli.h"
#include "cli/progress.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_GPU_MEMORY "80G"

/* More ranks than this are shown by their extremes alone. */
enum { MOST_RANKS_LISTED = 16 };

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

static void print(const json_t *result, int64_t rows_to_reorder) {
    const json_t *ranks = json_object_get(result, "per_rank");
    int64_t fetched = 0;
    for (size_t rank = 0; rank < json_array_size(ranks); rank++)
        fetched += number_at(json_array_get(ranks, rank), "rows_fetched");

    printf("C          %s x %s, %s, about %s entries (%s)\n",
           cli_number(number_at(result, "rows")).text, cli_number(number_at(result, "cols")).text,
           json_string_value(json_object_get(result, "type")),
           cli_number(number_at(result, "nnz")).text,
           cli_bytes(number_at(result, "result_bytes")).text);
    printf("products   %s\n", cli_number(number_at(result, "products")).text);
    printf("ranks      %s, partition %s; the busiest has %.2f times the mean products\n",
           cli_number(number_at(result, "ranks")).text,
           json_string_value(json_object_get(result, "partition")),
           json_number_value(json_object_get(result, "imbalance")));
    cli_suggest_reordering(rows_to_reorder, fetched, number_at(result, "ranks"));
    cli_label size = cli_bytes(number_at(result, "gpu_bytes"));
    int64_t fewest = number_at(result, "fewest_gpus");
    if (fewest > 0)
        printf("GPUs       %s of %s to run in one batch\n\n", cli_number(fewest).text, size.text);
    else
        printf("GPUs       no number of %s GPUs runs it in one batch\n\n", size.text);
    print_ranks(ranks);
}

static rowgemm_status show(const cli_request *request, const char *json,
                           rowgemm_matrix *const operands[]) {
    json_t *result = json_loads(json, 0, NULL);
    if (!result || cli_switch(request, "json"))
        return cli_print_json(result);
    print(result, cli_rows_to_reorder(request, operands));
    json_decref(result);
    return ROWGEMM_OK;
}

static rowgemm_status read_settings(const cli_request *request, int *ranks, int64_t *gpu_bytes) {
    const char *size = cli_text(request, "gpu-memory");
    CLI_TRY(cli_count(request, "ranks", INT_MAX, ranks));
    if (rowgemm_parse_size(size ? size : DEFAULT_GPU_MEMORY, gpu_bytes) != ROWGEMM_OK)
        return cli_fail(ROWGEMM_BAD_INPUT, "--gpu-memory: %s", rowgemm_message());
    return ROWGEMM_OK;
}

static rowgemm_status run(const cli_request *request) {
    int ranks = 1;
    int64_t gpu_bytes = 0;
    rowgemm_context *context = NULL;
    rowgemm_matrix *a = NULL, *b = NULL;
    char *json = NULL;
    CLI_TRY(cli_agree(read_settings(request, &ranks, &gpu_bytes)));
    CLI_TRY(cli_open_cpu(request, &context));
    rowgemm_status status = rowgemm_matrix_read(context, request->operands[0], &a);
    if (status == ROWGEMM_OK && strcmp(request->operands[0], request->operands[1]) != 0)
        status = rowgemm_matrix_read(context, request->operands[1], &b);
    if (status == ROWGEMM_OK)
        status = rowgemm_estimate(a, b ? b : a, request->options, ranks, gpu_bytes, &json);
    cli_progress_clear();
    if (status == ROWGEMM_OK)
        status =
            cli_agree(request->rank == 0 ? show(request, json, (rowgemm_matrix *[]){a, b ? b : a})
                                         : ROWGEMM_OK);
    free(json);
    rowgemm_matrix_destroy(a);
    rowgemm_matrix_destroy(b);
    return status;
}

const cli_command cli_estimate = {
    .name = "estimate",
    .operands = "A B",
    .summary = "Predict a product's size, traffic and memory, without a GPU",
    .examples = "  rowgemm estimate A.h5 B.h5 --ranks 16\n"
                "  rowgemm estimate A.mtx A.mtx --transpose-b --ranks 8 --gpu-memory 40G --json\n",
    .min_operands = 2,
    .max_operands = 2,
    .library_options = (const char *const[]){"type", "semiring", "transpose-a", "transpose-b",
                                             "align", "partition", "threads", "timeout", NULL},
    .own_options =
        (const rowgemm_option[]){
            {"ranks", "N", "predict for this many ranks (default: 1)"},
            {"gpu-memory", "SIZE", "the size of one GPU (default: " DEFAULT_GPU_MEMORY ")"},
            {"json", NULL, "print JSON"},
            {"quiet", NULL, "no progress"},
            {NULL, NULL, NULL}},
    .run = run,
};
