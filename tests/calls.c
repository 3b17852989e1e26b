/* Library calls that a list of jobs cannot express. Run on two ranks: calls BACKEND [LOCALE] */
#include "expect.h"

#include <locale.h>

static rowgemm_options *options;
static int rank;

static void test_options(void) {
    FAILS(rowgemm_options_set(options, "colour", "red"), ROWGEMM_BAD_INPUT, "colour");
    OK(rowgemm_options_set(options, "top-k", "3"));
    FAILS(rowgemm_options_set(options, "top-k", "3.5"), ROWGEMM_BAD_INPUT, "whole number");
    EXPECT(strcmp(rowgemm_options_get(options, "top-k"), "3") == 0);
    OK(rowgemm_options_set(options, "top-k", NULL));
    EXPECT(rowgemm_options_get(options, "top-k") == NULL);
    FAILS(rowgemm_options_set(options, "provenance", "[]"), ROWGEMM_BAD_INPUT, "JSON object");
    OK(rowgemm_options_set(options, "drop", "0.5"));
    FAILS(rowgemm_options_set(options, "drop", "0,5"), ROWGEMM_BAD_INPUT, "a number");
    OK(rowgemm_options_set(options, "drop", NULL));

    const struct {
        const char *text;
        int64_t bytes; /* 0 if it is refused */
    } sizes[] = {{"100", 100},
                 {"512M", 512 << 20},
                 {"1.5g", 3 << 29},
                 {"2 KiB", 2048},
                 {"8GB", INT64_C(8) << 30},
                 {"", 0},
                 {"0", 0},
                 {"-1G", 0},
                 {"1,5G", 0},
                 {"8X", 0},
                 {"nan", 0},
                 {"1e30", 0}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        int64_t bytes = 0;
        EXPECT((rowgemm_parse_size(sizes[i].text, &bytes) == ROWGEMM_OK) == (sizes[i].bytes > 0));
        EXPECT(bytes == sizes[i].bytes);
    }
}

static void test_results_as_operands(rowgemm_context *context) {
    rowgemm_matrix *a = generated(context, "gen:dense,n=20");
    rowgemm_matrix *square = NULL;
    rowgemm_matrix *fourth = NULL;
    rowgemm_product *product = NULL;
    OK(rowgemm_multiply(a, a, NULL, &square));
    OK(rowgemm_options_set(options, "verify", "true"));
    OK(rowgemm_prepare(2, (rowgemm_matrix *[]){square, square}, a, options, &product));
    OK(rowgemm_options_set(options, "verify", NULL));
    rowgemm_matrix_destroy(a);
    rowgemm_matrix_destroy(square);
    OK(rowgemm_product_time(product));
    OK(rowgemm_product_multiply(product, &fourth));
    rowgemm_product_destroy(product);
    EXPECT(rowgemm_context_statistics(context)->rows_recomputed > 0);
    EXPECT(rowgemm_matrix_nnz(fourth) == 400);
    bool on_gpu = rowgemm_context_setup(context)->device >= 0;
    EXPECT(rowgemm_matrix_block(fourth).location == (on_gpu ? ROWGEMM_DEVICE : ROWGEMM_HOST));
    rowgemm_matrix_destroy(fourth);
}

static void test_multiply_in_halves(rowgemm_context *context) {
    rowgemm_matrix *a = generated(context, "gen:poisson2d,n=6");
    rowgemm_matrix *c = NULL;
    FAILS(rowgemm_multiply_begin(1, &a, NULL, NULL, &c), ROWGEMM_BAD_INPUT, "two operands");
    FAILS(rowgemm_multiply_finish(c, NULL), ROWGEMM_BAD_INPUT, "NULL");
    OK(rowgemm_multiply_begin(2, (rowgemm_matrix *[]){a, a}, NULL, NULL, &c));
    rowgemm_matrix_destroy(a);
    OK(rowgemm_multiply_finish(c, NULL));
    EXPECT(rowgemm_matrix_nnz(c) == 352);
    rowgemm_block block = rowgemm_matrix_block(c);
    if (block.location == ROWGEMM_HOST) {
        int32_t offsets[6 * 6 + 1];
        OK(rowgemm_multiply_finish(c, offsets));
        for (int64_t row = 0; row <= block.rows; row++)
            EXPECT(offsets[row] == block.offsets[row]);
    }
    rowgemm_matrix_destroy(c);
}

/* Each rank works alone, on a size of its own, while the shared context stays usable. */
static void test_own_communicator(rowgemm_context *shared) {
    rowgemm_context *alone = NULL;
    int device = rowgemm_context_setup(shared)->device;
    char number[16];
    (void)snprintf(number, sizeof number, "%d", device);
    OK(rowgemm_options_set(options, "device", device < 0 ? NULL : number));
    OK(rowgemm_context_create(MPI_COMM_SELF, NULL, options, &alone));
    rowgemm_matrix *a = generated(alone, rank == 0 ? "gen:dense,n=3" : "gen:dense,n=5");
    rowgemm_matrix *other = generated(shared, "gen:dense,n=3");
    rowgemm_matrix *c = NULL;
    FAILS(rowgemm_multiply(other, a, NULL, &c), ROWGEMM_BAD_INPUT, "another context");
    FAILS(rowgemm_multiply(other, rank ? NULL : other, NULL, &c), ROWGEMM_BAD_INPUT, "NULL");
    FAILS(rowgemm_multiply_chain(1, &other, NULL, NULL, &c), ROWGEMM_BAD_INPUT, "two operands");
    OK(rowgemm_multiply(a, a, NULL, &c));
    EXPECT(rowgemm_matrix_nnz(c) == (rank == 0 ? 9 : 25));
    rowgemm_matrix_destroy(c);
    rowgemm_matrix_destroy(other);
    rowgemm_matrix_destroy(a);
    test_multiply_in_halves(alone);
    rowgemm_context_destroy(alone);
}

static void interrupt_multiply(void *context, const char *phase, double done) {
    EXPECT(done >= 0 && done <= 1);
    if (rank == 1 && strcmp(phase, "multiply") == 0)
        rowgemm_interrupt(context);
}

static void test_interruption(rowgemm_context *context) {
    rowgemm_matrix *a = generated(context, "gen:dense,n=20");
    rowgemm_matrix *c = NULL;
    rowgemm_context_set_progress(context, interrupt_multiply, context);
    FAILS(rowgemm_multiply(a, a, NULL, &c), ROWGEMM_INTERRUPTED, "interrupted");
    EXPECT(c == NULL);
    rowgemm_matrix_destroy(a);
}

int main(int argc, char **argv) {
    /* A further argument is a locale with a decimal comma, in which all must work the same. */
    EXPECT(argc < 3 || (setlocale(LC_ALL, argv[2]) && *localeconv()->decimal_point == ','));
    rowgemm_context *context = NULL;
    rowgemm_status too_early = rowgemm_context_create(MPI_COMM_WORLD, NULL, NULL, &context);
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    FAILS(too_early, ROWGEMM_BAD_INPUT, "MPI_Init");
    EXPECT(argc >= 2);
    OK(rowgemm_options_create(&options));
    test_options();

    OK(rowgemm_options_set(options, "backend", rank == 0 ? "cpu" : "auto"));
    FAILS(rowgemm_context_create(MPI_COMM_WORLD, NULL, options, &context), ROWGEMM_BAD_INPUT,
          "different backends");
    OK(rowgemm_options_set(options, "backend", argv[1]));
    OK(rowgemm_context_create(MPI_COMM_WORLD, NULL, options, &context));
    test_results_as_operands(context);
    test_multiply_in_halves(context);
    test_own_communicator(context);
    test_interruption(context);

    rowgemm_context_destroy(context);
    rowgemm_options_destroy(options);
    if (rank == 0)
        printf("passed\n");
    return MPI_Finalize();
}
