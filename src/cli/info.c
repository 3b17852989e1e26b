/* rowgemm info. */
#include "cli/cli.h"
#include "cli/progress.h"
#include "cli/survey.h"

#include <math.h>

static int64_t shortest_in(int length_class) {
    return (INT64_C(1) << length_class) / 2;
}

static int64_t longest_in(int length_class) {
    return (INT64_C(1) << length_class) - 1;
}

static double mean_length(const rowgemm_matrix *matrix) {
    return (double)rowgemm_matrix_nnz(matrix) / fmax(1, (double)rowgemm_matrix_rows(matrix));
}

static void print_distribution(const cli_survey *survey, int64_t rows) {
    static const char bar[] = "########################################";
    for (int k = 0; k < CLI_LENGTH_CLASSES; k++) {
        int64_t count = survey->rows_in_class[k];
        if (count == 0)
            continue;
        char lengths[80];
        (void)snprintf(lengths, sizeof lengths, "%s%s%s", cli_number(shortest_in(k)).text,
                       k > 1 ? " - " : "", k > 1 ? cli_number(longest_in(k)).text : "");
        printf("%21s %13s %.*s\n", lengths, cli_number(count).text,
               (int)ceil((double)count / (double)rows * (sizeof bar - 1)), bar);
    }
}

static void print_edge(int width) {
    static const char dashes[] = "----------------------------------------------------------------";
    _Static_assert(sizeof dashes > CLI_SPY_COLS, "the edge spans the plot");
    printf("+%.*s+\n", width, dashes);
}

static void print_spy(const cli_survey *survey) {
    static const char shades[] = " .:+*#";
    double fullest = 1;
    for (int i = 0; i < survey->spy_rows; i++)
        for (int j = 0; j < survey->spy_cols; j++)
            fullest = fmax(fullest, (double)survey->spy[i][j]);
    printf("\n");
    print_edge(survey->spy_cols);
    for (int i = 0; i < survey->spy_rows; i++) {
        char line[CLI_SPY_COLS + 1] = "";
        for (int j = 0; j < survey->spy_cols; j++)
            line[j] = shades[(int)ceil(sqrt((double)survey->spy[i][j] / fullest) * 5)];
        printf("|%s|\n", line);
    }
    print_edge(survey->spy_cols);
}

static void print_text(const char *name, const rowgemm_contents *contents,
                       const rowgemm_matrix *matrix, const cli_survey *survey) {
    printf("%s\nformat      %s\n", name, contents->format);
    for (int i = 0; i < contents->count && contents->count > 1; i++)
        printf("%-12s%s\n", i == 0 ? "matrices" : "", contents->paths[i]);
    if (!matrix) {
        printf("Name one of them, as in %s:%s\n", name, contents->paths[0]);
        return;
    }
    if (contents->chosen)
        printf("path        %s\n", contents->chosen);
    int64_t rows = rowgemm_matrix_rows(matrix);
    printf("shape       %s x %s\n", cli_number(rows).text,
           cli_number(rowgemm_matrix_cols(matrix)).text);
    printf("entries     %s\n", cli_number(rowgemm_matrix_nnz(matrix)).text);
    printf("type        %s\n", rowgemm_matrix_type(matrix));
    printf("bandwidth   %s below the diagonal, %s above\n",
           cli_number(survey->lower_bandwidth).text, cli_number(survey->upper_bandwidth).text);
    printf("row length  min %s, mean %.1f, max %s\n", cli_number(survey->shortest_row).text,
           mean_length(matrix), cli_number(survey->longest_row).text);
    print_distribution(survey, rows);
    if (survey->spy_rows > 0)
        print_spy(survey);
}

static json_t *describe_matrix(const rowgemm_matrix *matrix, const cli_survey *survey) {
    json_t *distribution = json_array();
    for (int k = 0; k < CLI_LENGTH_CLASSES; k++)
        if (survey->rows_in_class[k] > 0)
            (void)json_array_append_new(distribution,
                                        json_pack("{sIsIsI}", "min", (json_int_t)shortest_in(k),
                                                  "max", (json_int_t)longest_in(k), "rows",
                                                  (json_int_t)survey->rows_in_class[k]));
    // clang-format off
    return json_pack("{sI sI sI ss s{sIsI} s{sIsfsIso}}",
        "rows", (json_int_t)rowgemm_matrix_rows(matrix),
        "cols", (json_int_t)rowgemm_matrix_cols(matrix),
        "nnz", (json_int_t)rowgemm_matrix_nnz(matrix),
        "type", rowgemm_matrix_type(matrix),
        "bandwidth",
            "lower", (json_int_t)survey->lower_bandwidth,
            "upper", (json_int_t)survey->upper_bandwidth,
        "row_length",
            "min", (json_int_t)survey->shortest_row,
            "mean", mean_length(matrix),
            "max", (json_int_t)survey->longest_row,
            "distribution", distribution);
    // clang-format on
}

static rowgemm_status print_json(const char *name, const rowgemm_contents *contents,
                                 const rowgemm_matrix *matrix, const cli_survey *survey) {
    json_t *paths = json_array();
    for (int i = 0; i < contents->count; i++)
        (void)json_array_append_new(paths, cli_json_text(contents->paths[i]));
    json_t *info = json_pack("{si so so so so}", "schema", 1, "name", cli_json_text(name), "format",
                             cli_json_text(contents->format), "path",
                             cli_json_text(contents->chosen), "matrices", paths);
    json_t *figures = matrix ? describe_matrix(matrix, survey) : json_object();
    if (json_object_update(info, figures) != 0) {
        json_decref(info);
        info = NULL;
    }
    json_decref(figures);
    return cli_print_json(info);
}

static rowgemm_status run(const cli_request *request) {
    const char *name = request->operands[0];
    rowgemm_context *context = NULL;
    const rowgemm_contents *contents = NULL;
    CLI_TRY(cli_open_cpu(request, &context));
    CLI_TRY(cli_agree(rowgemm_list_contents(context, name, &contents)));

    rowgemm_matrix *matrix = NULL;
    cli_survey survey = {0};
    rowgemm_contents found = *contents;
    rowgemm_status status = ROWGEMM_OK;
    int readable = contents->chosen || contents->count == 0;
    /* Hosts may have different files of this name, which reading then refuses. */
    CLI_TRY(cli_combine(&readable, 1, MPI_INT, MPI_MAX));
    if (readable) {
        CLI_TRY(rowgemm_matrix_read(context, name, &matrix));
        found.format = rowgemm_matrix_source(matrix)->format;
        found.chosen = rowgemm_matrix_source(matrix)->path;
        status = cli_take_survey(matrix, &survey);
    }
    cli_progress_clear();
    bool speaks = status == ROWGEMM_OK && request->rank == 0;
    if (speaks && cli_switch(request, "json"))
        status = print_json(name, &found, matrix, &survey);
    else if (speaks)
        print_text(name, &found, matrix, &survey);
    rowgemm_matrix_destroy(matrix);
    return cli_agree(status);
}

const cli_command cli_info = {
    .name = "info",
    .operands = "MATRIX",
    .summary = "Describe a matrix, or list those in a file",
    .examples = "  rowgemm info A.mtx.gz\n"
                "  rowgemm info cells.h5ad:/obsp/distances --json\n",
    .min_operands = 1,
    .max_operands = 1,
    .library_options = (const char *const[]){"threads", "timeout", NULL},
    .own_options = (const rowgemm_option[]){{"json", NULL, "print JSON"},
                                            {"quiet", NULL, "no progress"},
                                            {NULL, NULL, NULL}},
    .run = run,
};
