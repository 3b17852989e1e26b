/* Names and order through the public calls, on any number of ranks: names BACKEND TRANSPORT [FILE].
 * With a file to write, it also fails every third allocation in turn. */
#include "../expect.h"
#include "../hooks/hooks.h"

#define PAIR(a, b) ((rowgemm_matrix *[]){a, b})
#define REFUSED(call, part) FAILS(call, ROWGEMM_BAD_INPUT, part)

enum { N = 5, STRIDE = 3 };

static rowgemm_context *context;
static int rank, ranks;
static char warning[2048];

static void keep_warning(void *unused, const char *message) {
    (void)unused;
    (void)snprintf(warning, sizeof warning, "%s", message);
}

/* "" stands for none. */
static bool warned(const char *part) {
    bool found = *part ? strstr(warning, part) != NULL : !*warning;
    *warning = '\0';
    return found;
}

/* Each letter is a name. The last rank gives them all. */
static void name(rowgemm_matrix *matrix, rowgemm_axis axis, const char *letters) {
    char texts[N][2] = {0};
    const char *names[N];
    for (int i = 0; letters[i]; i++) {
        texts[i][0] = letters[i];
        names[i] = texts[i];
    }
    OK(rowgemm_matrix_set_names(matrix, axis, rank == ranks - 1 ? (int64_t)strlen(letters) : 0,
                                names));
}

static bool is_named(const rowgemm_matrix *matrix, rowgemm_axis axis, const char *letters) {
    char **names = NULL;
    int first = rank % 2;
    if (!*letters)
        return !rowgemm_matrix_has_names(matrix, axis);
    OK(rowgemm_matrix_get_names(matrix, axis, first, N - first, &names));
    bool same = names && !names[N - first];
    for (int i = first; same && i < N; i++)
        same = names[i - first][0] == letters[i] && !names[i - first][1];
    free((void *)names);
    return same;
}

/* The entry for two names, whatever their order. It is absent if it is 0. */
static double entry(char row, char column) {
    return (row + 2 * column) % 4 ? (row - 'a' + 1) * 10 + column % 8 : 0;
}

static rowgemm_matrix *make(const char *rows, const char *cols) {
    int offsets[N + 1] = {0}, columns[N * N], first = N * rank / ranks,
                    end = N * (rank + 1) / ranks;
    double values[N * N];
    for (int i = first, used = 0; i < end; offsets[++i - first] = used)
        for (int j = 0; j < N; j++) {
            columns[used] = j;
            values[used] = entry(rows[i], cols[j]);
            used += values[used] != 0;
        }
    rowgemm_csr csr = {end - first, N, offsets, columns, values, "f64", 4, 4, ROWGEMM_HOST};
    rowgemm_matrix *given = NULL, *matrix = NULL;
    OK(rowgemm_matrix_from_csr(context, &csr, &given));
    name(given, ROWGEMM_ROWS, rows);
    name(given, ROWGEMM_COLUMNS, cols);
    OK(rowgemm_repartition(given, NULL, &matrix)); /* into backend memory */
    rowgemm_matrix_destroy(given);
    return matrix;
}

static void to_dense(const rowgemm_matrix *matrix, double dense[N][N]) {
    rowgemm_matrix *copy = NULL;
    OK(rowgemm_matrix_copy(matrix, ROWGEMM_HOST, &copy));
    rowgemm_block block = rowgemm_matrix_block(copy);
    memset(dense, 0, sizeof(double[N][N]));
    for (int64_t i = 0; i < block.rows; i++)
        for (int64_t e = block.offsets[i]; e < block.offsets[i + 1]; e++)
            dense[block.first_row + i][block.columns[e]] = ((double *)block.values)[e];
    MPI_Allreduce(MPI_IN_PLACE, dense, N * N, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    rowgemm_matrix_destroy(copy);
}

static bool equal(const rowgemm_matrix *a, const rowgemm_matrix *b) {
    double one[N][N], other[N][N];
    bool same = true;
    to_dense(a, one);
    to_dense(b, other);
    for (int i = 0; i < N * N; i++)
        same &= one[i / N][i % N] == other[i / N][i % N];
    return same;
}

/* `plain` and `mixed` are one matrix in two orders. */
static rowgemm_matrix *a, *plain, *mixed;

static void expect_same(rowgemm_matrix *expected, rowgemm_matrix *found) {
    EXPECT(warned("aligned by name") && equal(expected, found));
    EXPECT(is_named(found, ROWGEMM_ROWS, "abcde"));
    rowgemm_matrix_destroy(expected);
    rowgemm_matrix_destroy(found);
}

static void test_setting_and_getting(void) {
    rowgemm_matrix *m = make("abcde", "vwxyz"), *t = NULL;
    char **names = NULL;
    int64_t places[2] = {0};
    OK(rowgemm_transpose(m, NULL, &t));
    name(m, ROWGEMM_ROWS, "");
    EXPECT(is_named(m, ROWGEMM_ROWS, "") && is_named(m, ROWGEMM_COLUMNS, "vwxyz"));
    EXPECT(is_named(t, ROWGEMM_ROWS, "vwxyz") && is_named(t, ROWGEMM_COLUMNS, "abcde"));
    OK(rowgemm_matrix_get_names(m, ROWGEMM_ROWS, 0, N, &names));
    OK(rowgemm_matrix_get_order(m, ROWGEMM_ROWS, 3, 2, places));
    EXPECT(!names && places[0] == 3 && places[1] == 4);
    OK(rowgemm_matrix_copy_axis(m, ROWGEMM_ROWS, t, ROWGEMM_ROWS));
    EXPECT(is_named(m, ROWGEMM_ROWS, "vwxyz"));
    REFUSED(rowgemm_matrix_set_names(m, ROWGEMM_ROWS, rank == 0, (const char *[]){"x"}),
            "1 names for 5 rows");
    REFUSED(rowgemm_matrix_set_names(m, ROWGEMM_ROWS, rank == 0, NULL), "name 0 is NULL");
    REFUSED(rowgemm_matrix_get_names(m, ROWGEMM_ROWS, rank == 0, N, &names), "there are 5");
    REFUSED(rowgemm_matrix_get_names(m, (rowgemm_axis)2, 0, 0, &names), "neither the rows");
    EXPECT(is_named(m, ROWGEMM_ROWS, "vwxyz"));
    rowgemm_matrix_destroy(t);
    rowgemm_matrix_destroy(m);
}

static void test_products_masks_and_plans(void) {
    rowgemm_matrix *b = make("ywzvx", "vwxyz"), *sorted = make("vwxyz", "vwxyz");
    rowgemm_matrix *expected = NULL, *found = NULL, *planned = NULL;
    rowgemm_plan *plan = NULL;
    rowgemm_product *product = NULL;
    OK(rowgemm_multiply_chain(2, PAIR(a, sorted), plain, NULL, &expected));
    EXPECT(warned("") && is_named(expected, ROWGEMM_COLUMNS, "vwxyz"));
    OK(rowgemm_plan_create(2, PAIR(a, b), mixed, NULL, &plan));
    OK(rowgemm_prepare(2, PAIR(a, b), mixed, NULL, &product));
    OK(rowgemm_power(b, 2));
    OK(rowgemm_product_multiply(product, &found));
    expect_same(expected, found);
    OK(rowgemm_power(sorted, 2));
    OK(rowgemm_multiply_chain(2, PAIR(a, sorted), plain, NULL, &expected));
    OK(rowgemm_plan_multiply(plan, PAIR(a, b), &planned));
    OK(rowgemm_matrix_copy(planned, ROWGEMM_HOST, &found));
    expect_same(expected, found);
    rowgemm_product_destroy(product);
    rowgemm_plan_destroy(plan);
    rowgemm_matrix_destroy(sorted);
    rowgemm_matrix_destroy(b);
}

static void test_element_wise_calls(void) {
    rowgemm_matrix *expected = NULL, *found = NULL, *sums[2] = {0};
    OK(rowgemm_add(NULL, a, NULL, plain, NULL, &expected));
    OK(rowgemm_add(NULL, a, NULL, mixed, NULL, &found));
    expect_same(expected, found);
    OK(rowgemm_multiply_elements(a, plain, NULL, &expected));
    OK(rowgemm_multiply_elements(a, mixed, NULL, &found));
    expect_same(expected, found);
    OK(rowgemm_reduce_rows(plain, "sum", NULL, &sums[0]));
    OK(rowgemm_reduce_rows(mixed, "sum", NULL, &sums[1]));
    OK(rowgemm_select(a, NULL, &expected));
    OK(rowgemm_select(a, NULL, &found));
    OK(rowgemm_scale(expected, sums[0], NULL));
    OK(rowgemm_scale(found, sums[1], NULL));
    expect_same(expected, found);
    rowgemm_matrix_destroy(sums[0]);
    rowgemm_matrix_destroy(sums[1]);
}

static rowgemm_status multiply_and_read_back(const char *path) {
    rowgemm_matrix *t = NULL, *read = NULL, *reordered = NULL;
    rowgemm_status status = rowgemm_transpose(mixed, NULL, &t);
    if (status == ROWGEMM_OK)
        status = rowgemm_multiply_to_file(2, PAIR(a, t), NULL, NULL, path);
    if (status == ROWGEMM_OK)
        status = rowgemm_matrix_read(context, path, &read);
    if (status == ROWGEMM_OK)
        status = rowgemm_reorder(read, NULL, &reordered);
    rowgemm_matrix_destroy(reordered);
    rowgemm_matrix_destroy(read);
    rowgemm_matrix_destroy(t);
    return status == ROWGEMM_UNSUPPORTED ? ROWGEMM_OK : status;
}

/* The ranks take turns. Returns how many runs failed. */
static int fail_allocations(const char *path) {
    int failures = 0;
    for (int which = 1, reached = 1; reached; which += STRIDE) {
        int failing_rank = which % ranks;
        hook_failing_allocation = rank == failing_rank ? which : 0;
        rowgemm_status status = multiply_and_read_back(path);
        reached = hook_failing_allocation == 0;
        hook_failing_allocation = 0;
        EXPECT(status == ROWGEMM_OK ||
               (status == ROWGEMM_NO_MEMORY && strstr(rowgemm_message(), "memory")));
        failures += status != ROWGEMM_OK;
        MPI_Bcast(&reached, 1, MPI_INT, failing_rank, MPI_COMM_WORLD);
    }
    return failures;
}

int main(int argc, char **argv) {
    int provided = 0;
    rowgemm_options *options = NULL;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    EXPECT(argc >= 3);
    OK(rowgemm_options_create(&options));
    OK(rowgemm_options_set(options, "backend", argv[1]));
    OK(rowgemm_options_set(options, "transport", argv[2]));
    OK(rowgemm_options_set(options, "timeout", "60"));
    OK(rowgemm_context_create(MPI_COMM_WORLD, NULL, options, &context));
    rowgemm_context_set_warning(context, keep_warning, NULL);
    *warning = '\0';
    a = make("abcde", "vwxyz");
    plain = make("abcde", "vwxyz");
    mixed = make("dabec", "zxvyw");
    test_setting_and_getting();
    test_products_masks_and_plans();
    test_element_wise_calls();
    EXPECT(argc == 3 || fail_allocations(argv[3]) > 50);
    rowgemm_matrix_destroy(mixed);
    rowgemm_matrix_destroy(plain);
    rowgemm_matrix_destroy(a);
    rowgemm_context_destroy(context);
    rowgemm_options_destroy(options);
    MPI_Finalize();
    return 0;
}
