/* Times the element-wise calls on matrices in backend memory: elements MATRIX...
 * Prints the median ms of each whole call. The second operand is the first without its
 * diagonal. */
#include "../examples/example.h"

enum { RUNS = 7 };
typedef enum call { ADD, MULTIPLY, TRIANGLE, TOP_K, REDUCE, SCALE, POWER, CALLS } call;
static const char *const names[] = {"add",    "multiply", "triangle", "top-k",
                                    "2-norm", "scale",    "power"};

typedef struct operands {
    rowgemm_matrix *a, *b, *rows;
    rowgemm_options *triangle, *top_k;
} operands;

static rowgemm_status make(call which, const operands *x, rowgemm_matrix **c) {
    switch (which) {
    case ADD:
        return rowgemm_add(NULL, x->a, (double[]){-1, 0}, x->b, NULL, c);
    case MULTIPLY:
        return rowgemm_multiply_elements(x->a, x->b, NULL, c);
    case TRIANGLE:
        return rowgemm_select(x->a, x->triangle, c);
    case TOP_K:
        return rowgemm_select(x->a, x->top_k, c);
    case REDUCE:
        return rowgemm_reduce_rows(x->a, "2-norm", NULL, c);
    case SCALE:
        return rowgemm_scale(x->a, x->rows, NULL);
    default:
        return rowgemm_power(x->a, 2);
    }
}

static int ascending(const void *x, const void *y) {
    return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

static double median_ms(call which, const operands *x) {
    double seconds[RUNS];
    for (int run = 0; run < RUNS; run++) {
        rowgemm_matrix *c = NULL;
        double began = MPI_Wtime();
        check(make(which, x, &c));
        seconds[run] = MPI_Wtime() - began;
        rowgemm_matrix_destroy(c);
    }
    qsort(seconds, RUNS, sizeof *seconds, ascending);
    return 1e3 * seconds[RUNS / 2];
}

static rowgemm_options *two_options(const char *name, const char *value, const char *other_name,
                                    const char *other_value) {
    rowgemm_options *options = NULL;
    check(rowgemm_options_create(&options));
    check(rowgemm_options_set(options, name, value));
    check(rowgemm_options_set(options, other_name, other_value));
    return options;
}

int main(int argc, char **argv) {
    rowgemm_context *context = start(&argc, &argv);
    const bool prints = rowgemm_context_setup(context)->rank == 0;
    rowgemm_options *whole = two_options("type", "f64", "part", "all");
    rowgemm_options *off_diagonal = two_options("type", "f64", "no-diagonal", "true");
    operands x = {.triangle = two_options("part", "lower", "no-diagonal", "true"),
                  .top_k = two_options("top-k", "10", "keep", "largest")};
    for (int i = 1; i < argc; i++) {
        rowgemm_matrix *read = NULL;
        check(rowgemm_matrix_read(context, argv[i], &read));
        check(rowgemm_select(read, whole, &x.a));
        check(rowgemm_select(read, off_diagonal, &x.b));
        check(rowgemm_reduce_rows(x.a, "max", NULL, &x.rows));
        check(rowgemm_power(x.rows, 0));
        if (prints)
            printf("%s, %lld entries\n", argv[i], (long long)rowgemm_matrix_nnz(x.a));
        for (call which = 0; which < CALLS; which++) {
            double ms = median_ms(which, &x);
            if (prints)
                printf("  %-9s %8.3f ms\n", names[which], ms);
        }
        rowgemm_matrix *made[] = {read, x.a, x.b, x.rows};
        for (size_t j = 0; j < sizeof made / sizeof *made; j++)
            rowgemm_matrix_destroy(made[j]);
    }
    rowgemm_options *made[] = {whole, off_diagonal, x.triangle, x.top_k};
    for (size_t j = 0; j < sizeof made / sizeof *made; j++)
        rowgemm_options_destroy(made[j]);
    return finish(context);
}
