/* Times transposes on one rank, for moves.py, and prints a line of JSON for each task:
 *
 *     moves BACKEND THREADS REPEAT [transpose M | galerkin A P]...
 *
 * A time is in ms, and is the median of REPEAT runs after a warm-up. */
#include "moves.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RUNS = 99 };

static rowgemm_context *context;
static rowgemm_options *transposing;
static int repeat;

static void check(rowgemm_status status) {
    if (status == ROWGEMM_OK)
        return;
    (void)fprintf(stderr, "moves: %s\n", rowgemm_message());
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static bool on_gpu(void) {
    return rowgemm_context_setup(context)->device >= 0;
}

/* Into backend memory. */
static rowgemm_matrix *load(const char *name) {
    rowgemm_matrix *read = NULL, *placed = NULL;
    check(rowgemm_matrix_read(context, name, &read));
    check(rowgemm_repartition(read, NULL, &placed));
    rowgemm_matrix_destroy(read);
    return placed;
}

/* Each of these runs once, and returns the seconds that count. */
typedef double timed(rowgemm_matrix *const m[]);

static double transpose(rowgemm_matrix *const m[]) {
    rowgemm_matrix *t = NULL;
    double began = MPI_Wtime();
    check(rowgemm_transpose(m[0], NULL, &t));
    double seconds = MPI_Wtime() - began;
    rowgemm_matrix_destroy(t);
    return seconds;
}

/* All that comes before the multiply of M^T * M. */
static double prepare_transposed(rowgemm_matrix *const m[]) {
    rowgemm_product *product = NULL;
    double began = MPI_Wtime();
    check(rowgemm_prepare(2, (rowgemm_matrix *[]){m[0], m[0]}, NULL, transposing, &product));
    double seconds = MPI_Wtime() - began;
    rowgemm_product_destroy(product);
    return seconds;
}

static double galerkin_call(rowgemm_matrix *const m[]) {
    rowgemm_matrix *c = NULL;
    double began = MPI_Wtime();
    check(rowgemm_multiply_chain(3, m, NULL, transposing, &c));
    double seconds = MPI_Wtime() - began;
    rowgemm_matrix_destroy(c);
    return seconds;
}

static double multiply(rowgemm_matrix *a, rowgemm_matrix *b, rowgemm_matrix **c) {
    check(rowgemm_multiply(a, b, NULL, c));
    return rowgemm_context_statistics(context)->seconds;
}

static double multiply_twice(rowgemm_matrix *const m[], bool left_first) {
    rowgemm_matrix *inner = NULL, *c = NULL;
    double seconds = left_first ? multiply(m[0], m[1], &inner) : multiply(m[1], m[2], &inner);
    seconds += left_first ? multiply(inner, m[2], &c) : multiply(m[0], inner, &c);
    rowgemm_matrix_destroy(inner);
    rowgemm_matrix_destroy(c);
    return seconds;
}

static double from_the_left(rowgemm_matrix *const m[]) {
    return multiply_twice(m, true);
}

static double from_the_right(rowgemm_matrix *const m[]) {
    return multiply_twice(m, false);
}

static int compare(const void *left, const void *right) {
    double x = *(const double *)left, y = *(const double *)right;
    return (x > y) - (x < y);
}

static void report(const char *key, timed *run, rowgemm_matrix *const m[]) {
    double seconds[MOST_RUNS];
    run(m);
    for (int i = 0; i < repeat; i++)
        seconds[i] = run(m);
    qsort(seconds, (size_t)repeat, sizeof *seconds, compare);
    if (seconds[0] < 0)
        check(rowgemm_fail(ROWGEMM_DEVICE_FAILED, "cuSPARSE's transpose failed"));
    printf(", \"%s\": %g", key, 1e3 * seconds[repeat / 2]);
}

static double cusparse(rowgemm_matrix *const m[]) {
#ifdef WITH_CUSPARSE
    return cusparse_transpose_seconds(m[0]);
#else
    (void)m;
    return -1;
#endif
}

static void time_transpose(const char *name) {
    rowgemm_matrix *m = load(name);
    printf("{\"nnz\": %lld", (long long)rowgemm_matrix_nnz(m));
    report("ms", transpose, &m);
    if (on_gpu()) {
        report("operand_ms", prepare_transposed, &m);
        report("cusparse_ms", cusparse, &m);
    }
    puts("}");
    rowgemm_matrix_destroy(m);
}

static void time_galerkin(const char *a_name, const char *p_name) {
    rowgemm_matrix *a = load(a_name), *p = load(p_name), *r = NULL;
    check(rowgemm_transpose(p, NULL, &r));
    printf("{\"nnz\": %lld", (long long)rowgemm_matrix_nnz(a));
    report("call_ms", galerkin_call, (rowgemm_matrix *[]){p, a, p});
    report("left_ms", from_the_left, (rowgemm_matrix *[]){r, a, p});
    report("right_ms", from_the_right, (rowgemm_matrix *[]){r, a, p});
    puts("}");
    rowgemm_matrix_destroy(r);
    rowgemm_matrix_destroy(p);
    rowgemm_matrix_destroy(a);
}

int main(int argc, char **argv) {
    repeat = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0;
    if (repeat < 1 || repeat > MOST_RUNS) {
        (void)fprintf(stderr, "usage: moves BACKEND THREADS REPEAT TASK..., with 1 to %d repeats\n",
                      MOST_RUNS);
        return 2;
    }
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    check(rowgemm_options_create(&transposing));
    check(rowgemm_options_set(transposing, "backend", argv[1]));
    check(rowgemm_options_set(transposing, "threads", argv[2]));
    check(rowgemm_options_set(transposing, "transpose-a", "true"));
    check(rowgemm_context_create(MPI_COMM_SELF, NULL, transposing, &context));
    for (int i = 4; i + 1 < argc; i += 2) {
        if (strcmp(argv[i], "galerkin") == 0 && i + 2 < argc) {
            time_galerkin(argv[i + 1], argv[i + 2]);
            i++;
        } else {
            time_transpose(argv[i + 1]);
        }
    }
    rowgemm_context_destroy(context);
    rowgemm_options_destroy(transposing);
    MPI_Finalize();
    return 0;
}
