/* Verifies claimed products that are in files. The argument names a JSON list of cases (see
 * tests/test_verify.py); rank 0 prints each one's outcome as a line of JSON. */
#include "cpu/cpu.h"
#include "diagnostics/verify/verify.h"
#include "dist/matrix/stream.h"
#include "io/read.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

enum { MOST_OPERANDS = 24, MASK = MOST_OPERANDS, CLAIM, MATRICES, CHUNK_ROWS = 7 };

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static rg_semiring semiring_named(const char *name) {
    rg_semiring semiring = RG_PLUS_TIMES;
    while (name && strcmp(rg_semiring_name(semiring), name) != 0)
        semiring++;
    return semiring;
}

/* Faults that no file can hold, planted in the last rank's first row, which has two entries. */
static void damage(const rg_team *team, const char *how, rg_csr *block) {
    if (!how || team->rank != team->size - 1)
        return;
    int32_t first = block->columns[0];
    if (strcmp(how, "disorder") == 0) {
        block->columns[0] = block->columns[1];
        block->columns[1] = first;
    } else if (strcmp(how, "repeat") == 0) {
        block->columns[1] = first;
    } else if (strcmp(how, "range") == 0) {
        block->columns[1] = (int32_t)block->cols;
    } else if (strcmp(how, "offsets") == 0) {
        block->offsets[1] = -5;
    } else {
        block->rows--;
    }
}

static rg_status feed(const rg_team *team, const rg_matrix *claim, rg_sink *sink) {
    const rg_csr *block = &claim->block;
    RG_TRY(sink->begin(sink, &(rg_result_header){claim->rows, claim->cols, &claim->layout,
                                                 claim->type, block->nnz}));
    for (int64_t row = 0; row < block->rows; row += CHUNK_ROWS) {
        rg_chunk chunk = {claim->layout.starts[team->rank] + row, *block, claim->global_columns};
        chunk.block.offsets += row;
        chunk.block.rows = block->rows - row < CHUNK_ROWS ? block->rows - row : CHUNK_ROWS;
        chunk.block.nnz = chunk.block.offsets[chunk.block.rows] - chunk.block.offsets[0];
        RG_TRY(sink->append(sink, &chunk));
    }
    return RG_OK;
}

static rg_status verify(rg_team *team, const json_t *spec, rg_verify_result *result) {
    rg_status status = RG_OK;
    rg_matrix matrices[MATRICES] = {{0}};
    const rg_matrix *operands[MOST_OPERANDS] = {NULL};
    rg_verifier *verifier = NULL;
    const json_t *names = json_object_get(spec, "operands"), *drop = json_object_get(spec, "drop");
    for (size_t i = 0; i < json_array_size(names); i++) {
        RG_CHECK(rg_read(team, json_string_value(json_array_get(names, i)), (rg_read_options){0},
                         &matrices[i]));
        operands[i] = &matrices[i];
    }
    if (text_at(spec, "mask"))
        RG_CHECK(rg_read(team, text_at(spec, "mask"), (rg_read_options){0}, &matrices[MASK]));
    RG_CHECK(rg_read(team, text_at(spec, "claim"), (rg_read_options){0}, &matrices[CLAIM]));
    damage(team, text_at(spec, "damage"), &matrices[CLAIM].block);
    rg_verify_task task = {.operands = operands,
                           .operand_count = (int)json_array_size(names),
                           .transpose_first = json_is_true(json_object_get(spec, "transpose-a")),
                           .transpose_last = json_is_true(json_object_get(spec, "transpose-b")),
                           .mask = text_at(spec, "mask") ? &matrices[MASK] : NULL,
                           .complement = json_is_true(json_object_get(spec, "complement")),
                           .type = matrices[CLAIM].type,
                           .semiring = semiring_named(text_at(spec, "semiring")),
                           .pruning = {drop != NULL, json_number_value(drop),
                                       json_integer_value(json_object_get(spec, "top-k"))},
                           .threads = 2};
    RG_CHECK(rg_verify_open(team, &task, &verifier));
    RG_CHECK(feed(team, &matrices[CLAIM], rg_verify_sink(verifier)));
    status = rg_verify_finish(verifier, result);
done:
    rg_verify_close(verifier);
    for (int i = 0; i < MATRICES; i++)
        rg_matrix_release(&matrices[i]);
    return status;
}

int main(int argc, char **argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    rg_team team = {.comm = MPI_COMM_WORLD};
    MPI_Comm_rank(team.comm, &team.rank);
    MPI_Comm_size(team.comm, &team.size);
    if (rg_cpu_open_host(1, &team.host) != RG_OK)
        MPI_Abort(team.comm, 1);
    json_t *cases = json_load_file(argv[1], 0, NULL);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        rg_verify_result result = {0};
        rg_status status = verify(&team, json_array_get(cases, i), &result);
        json_t *outcome = json_pack(
            "{si ss sI sI sb}", "status", status, "message", status == RG_OK ? "" : rg_message(),
            "projected", (json_int_t)result.rows_projected, "recomputed",
            (json_int_t)result.rows_recomputed, "unchecked", result.values_unchecked);
        if (team.rank == 0 && json_dumpf(outcome, stdout, 0) == 0)
            printf("\n");
        json_decref(outcome);
    }
    json_decref(cases);
    team.host->memory->close(team.host);
    MPI_Finalize();
    return 0;
}
