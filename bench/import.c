/* Times taking over CSR arrays that are already in backend memory: import [MATRIX] */
#include "api/handles.h"
#include "core/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { REPEATS = 5 };

static rowgemm_context *context;

static void check(int status) {
    if (status == 0)
        return;
    (void)fprintf(stderr, "error: %s\n", rowgemm_message());
    exit(1);
}

static void *in_backend(const void *items, int64_t count, size_t size) {
    void *copy = NULL;
    check(rg_alloc(context->backend, count, size, &copy, "the caller's arrays"));
    check(rg_copy(context->backend, copy, context->team.host, items, count, size));
    check(context->backend->memory->finish(context->backend));
    return copy;
}

static void time_call(const char *name, const rowgemm_csr *csr,
                      rowgemm_status (*call)(rowgemm_context *, const rowgemm_csr *,
                                             rowgemm_matrix **)) {
    double taking = INFINITY, setting = INFINITY;
    for (int i = 0; i < REPEATS; i++) {
        rowgemm_matrix *matrix = NULL;
        double began = MPI_Wtime();
        check(call(context, csr, &matrix));
        double taken = MPI_Wtime();
        check(rowgemm_matrix_set_values(matrix, csr->values, csr->location));
        setting = fmin(setting, MPI_Wtime() - taken);
        taking = fmin(taking, taken - began);
        rowgemm_matrix_destroy(matrix);
    }
    printf("%-28s %10.3f %14.3f\n", name, 1e3 * taking, 1e3 * setting);
}

static void time_calls(rowgemm_matrix *matrix) {
    rowgemm_block block = rowgemm_matrix_block(matrix);
    int64_t cols = rowgemm_matrix_cols(matrix);
    int32_t *columns = (int32_t *)block.columns;
    rowgemm_csr csr = {block.rows,
                       cols,
                       in_backend(block.offsets, block.rows + 1, sizeof(int64_t)),
                       in_backend(columns, block.nnz, sizeof *columns),
                       in_backend(block.values, block.nnz, sizeof(double)),
                       "f64",
                       8,
                       4,
                       context->backend->on_device ? ROWGEMM_DEVICE : ROWGEMM_HOST};
    printf("%" PRId64 " entries, %s backend; best of %d, in ms\n%-28s %10s %14s\n", block.nnz,
           context->backend->name, REPEATS, "", "taking", "new values");
    time_call("sorted, copied", &csr, rowgemm_matrix_from_csr);
    time_call("sorted, lent", &csr, rowgemm_matrix_borrow_csr);
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t e = 0; e < block.nnz; e++)
            columns[e] = (int32_t)(pass == 0 ? cols - 1 - columns[e] : columns[e] / 4);
        rg_release(context->backend, (void *)csr.columns);
        csr.columns = in_backend(columns, block.nnz, sizeof *columns);
        time_call(pass == 0 ? "unsorted" : "unsorted, with duplicates", &csr,
                  rowgemm_matrix_from_csr);
    }
    rg_release(context->backend, (void *)csr.offsets);
    rg_release(context->backend, (void *)csr.columns);
    rg_release(context->backend, (void *)csr.values);
}

int main(int argc, char **argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    rowgemm_matrix *matrix = NULL;
    check(rowgemm_context_create(MPI_COMM_WORLD, NULL, NULL, &context));
    check(rowgemm_matrix_read(context, argc > 1 ? argv[1] : "gen:stencil27,n=92", &matrix));
    if (strcmp(rowgemm_matrix_type(matrix), "f64") != 0)
        check(rg_fail(RG_BAD_INPUT, "the matrix must be f64"));
    time_calls(matrix);
    rowgemm_matrix_destroy(matrix);
    rowgemm_context_destroy(context);
    return MPI_Finalize();
}
