/* A context that is made in halves, and large copies to and from its GPU: startup BACKEND */
#include "expect.h"

#include <unistd.h>

static rowgemm_context *begun(const rowgemm_options *options) {
    rowgemm_context *context = NULL;
    OK(rowgemm_context_begin(MPI_COMM_WORLD, NULL, options, &context));
    return context;
}

static void expect_square(rowgemm_matrix *a) {
    rowgemm_matrix *c = NULL;
    OK(rowgemm_multiply(a, a, NULL, &c));
    EXPECT(rowgemm_matrix_nnz(c) == 400);
    rowgemm_matrix_destroy(c);
}

static void test_halves(const rowgemm_options *options, const char *backend) {
    rowgemm_context *context = begun(options);
    const rowgemm_setup *setup = rowgemm_context_setup(context);
    rowgemm_matrix *a = generated(context, "gen:dense,n=20"), *c = NULL;
    OK(rowgemm_check_output(context, "c.h5", NULL));
    EXPECT((setup->backend != NULL) == (strcmp(backend, "cpu") == 0));
    if (!setup->backend) {
        FAILS(rowgemm_multiply(a, a, NULL, &c), ROWGEMM_BAD_INPUT, "rowgemm_context_finish");
        FAILS(rowgemm_matrix_copy(a, ROWGEMM_DEVICE, &c), ROWGEMM_BAD_INPUT, "needs a backend");
        usleep(500000); /* leaves time to load the kernels */
    }
    OK(rowgemm_context_finish(context));
    OK(rowgemm_context_finish(context));
    EXPECT(setup->backend && strcmp(setup->backend, backend) == 0 && setup->budget_bytes > 0);
    expect_square(a);
    rowgemm_matrix_destroy(a);
    rowgemm_context_destroy(context);
    FAILS(rowgemm_context_finish(NULL), ROWGEMM_BAD_INPUT, "NULL");
}

static void test_giving_up_between_the_halves(const rowgemm_options *options) {
    rowgemm_context *context = begun(options);
    rowgemm_matrix *a = generated(context, "gen:dense,n=20"), *missing = NULL;
    rowgemm_status status = rowgemm_matrix_read(context, "missing.h5", &missing);
    rowgemm_context_destroy(context);
    FAILS(status, ROWGEMM_BAD_INPUT, "missing.h5");
    EXPECT(rowgemm_matrix_rows(a) == 20);
    rowgemm_matrix_destroy(a);
}

static void expect_round_trip(rowgemm_context *context, const char *name) {
    rowgemm_matrix *a = generated(context, name), *there = NULL, *back = NULL;
    rowgemm_block sent = rowgemm_matrix_block(a);
    for (int64_t e = 0; e < sent.nnz; e++)
        ((double *)sent.values)[e] = (double)e;
    OK(rowgemm_matrix_copy(a, ROWGEMM_DEVICE, &there));
    OK(rowgemm_matrix_copy(there, ROWGEMM_HOST, &back));
    rowgemm_block got = rowgemm_matrix_block(back);
    EXPECT(memcmp(got.offsets, sent.offsets, (size_t)(sent.rows + 1) * sizeof(int64_t)) == 0);
    EXPECT(memcmp(got.columns, sent.columns, (size_t)sent.nnz * sizeof(int32_t)) == 0);
    EXPECT(memcmp(got.values, sent.values, (size_t)sent.nnz * sizeof(double)) == 0);
    rowgemm_matrix_destroy(a);
    rowgemm_matrix_destroy(there);
    rowgemm_matrix_destroy(back);
}

/* From under the size at which threads share a copy, to several buffers for each, in odd sizes. */
static void test_large_copies(rowgemm_options *options, const char *threads) {
    rowgemm_context *context = NULL;
    OK(rowgemm_options_set(options, "threads", threads));
    OK(rowgemm_context_create(MPI_COMM_SELF, NULL, options, &context));
    expect_round_trip(context, "gen:poisson2d,n=333");
    expect_round_trip(context, "gen:poisson2d,n=1111");
    rowgemm_context_destroy(context);
}

int main(int argc, char **argv) {
    int provided = 0, rank = 0;
    rowgemm_options *options = NULL;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    EXPECT(argc == 2);
    OK(rowgemm_options_create(&options));
    OK(rowgemm_options_set(options, "backend", argv[1]));
    test_halves(options, argv[1]);
    test_giving_up_between_the_halves(options);
    if (strcmp(argv[1], "gpu") == 0) {
        test_large_copies(options, "1");
        test_large_copies(options, "3");
        test_large_copies(options, "16");
    }
    rowgemm_options_destroy(options);
    if (rank == 0)
        printf("passed\n");
    return MPI_Finalize();
}
