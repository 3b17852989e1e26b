#include "cli/inputs.h"

#include <stdlib.h>

static const char *name_at(const cli_request *request, int place) {
    return place < request->operand_count ? request->operands[place] : cli_text(request, "mask");
}

/* Collective. A name that is a link on some hosts alone is read by itself. */
static rowgemm_status find_first(const cli_request *request, int place, int *firsts) {
    int first = 0;
    while (first < place &&
           (firsts[first] != first ||
            !rowgemm_names_match(name_at(request, first), name_at(request, place))))
        first++;
    int most[] = {first, -first};
    CLI_TRY(cli_combine(most, 2, MPI_INT, MPI_MAX));
    firsts[place] = most[0] == -most[1] ? first : place;
    return ROWGEMM_OK;
}

/* A matrix that is only used transposed may have more rows than the budget could hold. */
static bool is_used_untransposed(const cli_request *request, const cli_inputs *inputs, int first) {
    for (int i = first; i < inputs->count; i++) {
        bool transposed = (i == 0 && cli_switch(request, "transpose-a")) ||
                          (i == request->operand_count - 1 && cli_switch(request, "transpose-b"));
        if (!transposed && inputs->firsts[i] == first)
            return true;
    }
    return false;
}

static json_t *describe(const cli_request *request, int place, const rowgemm_matrix *matrix) {
    const rowgemm_source *source = rowgemm_matrix_source(matrix);
    return json_pack("{so ss so so}", "name", cli_json_text(name_at(request, place)), "role",
                     place < request->operand_count ? "operand" : "mask", "format",
                     cli_json_text(source->format), "path", cli_json_text(source->path));
}

rowgemm_status cli_read_inputs(const cli_request *request, rowgemm_context *context,
                               json_t *described, cli_inputs *inputs) {
    size_t places = (size_t)request->operand_count + 1;
    rowgemm_matrix **matrices = calloc(places, sizeof *matrices);
    int *firsts = calloc(places, sizeof *firsts);
    *inputs = (cli_inputs){.matrices = matrices, .firsts = firsts};
    rowgemm_status status = cli_agree_allocated(matrices && firsts, "the operands");
    if (status != ROWGEMM_OK || !matrices || !firsts)
        return status;
    inputs->count = request->operand_count + (cli_text(request, "mask") != NULL);
    for (int i = 0; i < inputs->count; i++)
        CLI_TRY(find_first(request, i, firsts));
    for (int i = 0; i < inputs->count; i++) {
        matrices[i] = matrices[firsts[i]];
        if (!matrices[i])
            CLI_TRY(rowgemm_matrix_read_with(
                context, name_at(request, i),
                is_used_untransposed(request, inputs, i) ? request->options : NULL, &matrices[i]));
        (void)json_array_append_new(described, describe(request, i, matrices[i]));
    }
    return ROWGEMM_OK;
}

void cli_release_inputs(cli_inputs *inputs) {
    for (int i = 0; i < inputs->count; i++)
        if (inputs->firsts[i] == i)
            rowgemm_matrix_destroy(inputs->matrices[i]);
    free((void *)inputs->matrices);
    free(inputs->firsts);
}
