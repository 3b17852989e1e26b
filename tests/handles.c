/* The life of handles, and calls with wrong arguments. Run on two ranks: handles BACKEND */
#include "expect.h"

#define REFUSED(call, part) FAILS(call, ROWGEMM_BAD_INPUT, part)
#define PAIR(a, b) ((rowgemm_matrix *[]){a, b})

static rowgemm_context *context;
static rowgemm_location backends; /* where results live */
static int rank;

static rowgemm_options *option(const char *name, const char *value) {
    rowgemm_options *options = NULL;
    OK(rowgemm_options_create(&options));
    OK(rowgemm_options_set(options, name, value));
    return options;
}

/* Each rank has one row, with `count` entries. */
static rowgemm_matrix *from_row(int count, const int *columns, const double *values) {
    rowgemm_csr csr = {1, 2, (int[]){0, count}, columns, values, "f64", 4, 4, ROWGEMM_HOST};
    rowgemm_matrix *matrix = NULL;
    OK(rowgemm_matrix_from_csr(context, &csr, &matrix));
    return matrix;
}

static rowgemm_matrix *diagonal(double value) {
    return from_row(1, &rank, &value);
}

static double value_at(const rowgemm_matrix *matrix, int entry) {
    rowgemm_matrix *copy = NULL;
    OK(rowgemm_matrix_copy(matrix, ROWGEMM_HOST, &copy));
    double value = ((double *)rowgemm_matrix_block(copy).values)[entry];
    rowgemm_matrix_destroy(copy);
    return value;
}

static double multiplied(rowgemm_product *product) {
    rowgemm_matrix *c = NULL;
    OK(rowgemm_product_multiply(product, &c));
    double value = value_at(c, 0);
    rowgemm_matrix_destroy(c);
    return value;
}

static void test_changes_in_place_spare_prepared_products(void) {
    rowgemm_matrix *given = diagonal(2), *a = NULL, *vector = NULL;
    rowgemm_product *product = NULL;
    OK(rowgemm_select(given, NULL, &a)); /* in backend memory, which a product shares */
    OK(rowgemm_reduce_rows(a, "sum", NULL, &vector));
    OK(rowgemm_prepare(2, PAIR(a, a), NULL, NULL, &product));
    OK(rowgemm_power(a, 3));
    EXPECT(value_at(a, 0) == 8 && multiplied(product) == 4);
    rowgemm_product_destroy(product);

    OK(rowgemm_prepare(2, PAIR(a, a), NULL, NULL, &product));
    OK(rowgemm_scale(a, vector, vector));
    EXPECT(value_at(a, 0) == 32 && multiplied(product) == 64);
    OK(rowgemm_product_set_scaling(product, vector, NULL));
    OK(rowgemm_scale(vector, vector, NULL));
    EXPECT(value_at(vector, 0) == 4 && multiplied(product) == 128 && multiplied(product) == 128);
    REFUSED(rowgemm_product_set_scaling(product, NULL, a), "must be 2 x 1, not 2 x 2");
    EXPECT(multiplied(product) == 128);
    OK(rowgemm_product_set_scaling(product, NULL, NULL));
    EXPECT(multiplied(product) == 64);
    REFUSED(rowgemm_power(a, rank + 2), "differ");
    REFUSED(rowgemm_scale(a, rank ? vector : NULL, NULL), "differ");
    EXPECT(value_at(a, 0) == 32);
    rowgemm_product_destroy(product);
    rowgemm_matrix_destroy(vector);
    rowgemm_matrix_destroy(a);
    rowgemm_matrix_destroy(given);
}

static void test_lent_arrays(void) {
    int64_t offsets[] = {0, 1};
    int32_t column = rank;
    double value = 2;
    rowgemm_csr csr = {1, 2, offsets, &column, &value, "f64", 8, 4, ROWGEMM_HOST};
    rowgemm_matrix *lent = NULL, *c = NULL;
    rowgemm_product *product = NULL;
    OK(rowgemm_matrix_borrow_csr(context, &csr, &lent));
    rowgemm_block block = rowgemm_matrix_block(lent);
    EXPECT(block.offsets == offsets && block.columns == &column && block.values == &value);
    value = 3;
    OK(rowgemm_multiply(lent, lent, NULL, &c));
    EXPECT(value_at(c, 0) == 9);
    OK(rowgemm_matrix_set_values(lent, (double[]){4}, ROWGEMM_HOST));
    EXPECT(value == 4);

    /* A product outlasts the loan. */
    rowgemm_options *options = option("verify", "true");
    OK(rowgemm_prepare(2, PAIR(c, c), lent, options, &product));
    rowgemm_matrix_destroy(lent);
    offsets[1] = 0;
    EXPECT(multiplied(product) == 81);
    rowgemm_product_destroy(product);
    rowgemm_options_destroy(options);
    rowgemm_matrix_destroy(c);
}

static void test_order_of_new_values(void) {
    static const double orders[][4] = {
        {1e16, -1e16, 1, 7}, {1, 1e16, -1e16, 7}, {-1e16, 1, 1e16, 7}};
    for (int i = 0; i < 3; i++) {
        rowgemm_matrix *made = from_row(4, (int[]){1, 1, 1, 0}, orders[i]);
        rowgemm_matrix *other = from_row(4, (int[]){1, 1, 1, 0}, (double[]){2, 3, 4, 5});
        rowgemm_matrix *copy = NULL;
        OK(rowgemm_matrix_copy(other, backends, &copy));
        OK(rowgemm_matrix_set_values(other, orders[i], ROWGEMM_HOST));
        EXPECT(value_at(other, 0) == 7 && value_at(other, 1) == value_at(made, 1));
        rowgemm_matrix_destroy(other);
        OK(rowgemm_matrix_set_values(copy, orders[i], ROWGEMM_HOST));
        EXPECT(value_at(copy, 0) == 7 && value_at(copy, 1) == value_at(made, 1));
        rowgemm_matrix_destroy(copy);
        rowgemm_matrix_destroy(made);
    }
}

enum { SET_VALUES, ADDRESS_BEFORE, ADDRESS_AFTER, WAYS_TO_CHANGE };

static void change_after_preparing(const rowgemm_options *options, bool in_backend, int way) {
    rowgemm_matrix *one = diagonal(1), *three = diagonal(3), *result = NULL;
    OK(rowgemm_multiply(one, three, NULL, &result));
    rowgemm_matrix *a = in_backend ? result : three;
    rowgemm_product *product = NULL;
    rowgemm_block block = rowgemm_matrix_block(way == ADDRESS_BEFORE ? a : NULL);
    OK(rowgemm_prepare(2, PAIR(a, a), a, options, &product));
    if (way == ADDRESS_AFTER)
        block = rowgemm_matrix_block(a);
    if (block.values && block.location == ROWGEMM_HOST)
        *(double *)block.values = 5;
    else
        OK(rowgemm_matrix_set_values(a, &(double){5}, ROWGEMM_HOST));
    EXPECT(value_at(a, 0) == 5 && multiplied(product) == 9);
    EXPECT(!block.values || block.values == rowgemm_matrix_block(a).values);
    rowgemm_matrix_destroy(result);
    rowgemm_matrix_destroy(three);
    rowgemm_matrix_destroy(one);
    EXPECT(multiplied(product) == 9);
    rowgemm_product_destroy(product);
}

static void test_prepared_products_keep_their_values(void) {
    static const char *const cases[][2] = {
        {"type", "auto"}, {"type", "c128"}, {"transpose-a", "true"}, {"verify", "true"}};
    for (int i = 0; i < 4; i++) {
        rowgemm_options *options = option(cases[i][0], cases[i][1]);
        for (int way = 0; way < WAYS_TO_CHANGE; way++) {
            change_after_preparing(options, false, way);
            change_after_preparing(options, true, way);
        }
        rowgemm_options_destroy(options);
    }
}

/* A pruned plan makes new arrays for each result. */
static void test_a_plans_result(const char *top_k) {
    rowgemm_options *options = option("top-k", top_k), *verify = option("verify", "true");
    rowgemm_matrix *two = diagonal(2), *three = diagonal(3), *c = NULL;
    rowgemm_plan *plan = NULL, *masked = NULL;
    rowgemm_product *product = NULL;
    OK(rowgemm_plan_create(2, PAIR(two, two), NULL, options, &plan));
    OK(rowgemm_plan_multiply(plan, PAIR(two, two), &c));
    OK(rowgemm_prepare(2, PAIR(c, c), c, verify, &product));
    OK(rowgemm_plan_create(2, PAIR(c, c), c, verify, &masked));
    OK(rowgemm_plan_multiply(plan, PAIR(three, three), &c));
    EXPECT(value_at(c, 0) == 9 && multiplied(product) == 16);
    rowgemm_plan_destroy(plan);
    EXPECT(multiplied(product) == 16);
    OK(rowgemm_plan_multiply(masked, PAIR(two, three), &c));
    EXPECT(value_at(c, 0) == 6);
    rowgemm_plan_destroy(masked);
    rowgemm_product_destroy(product);
    rowgemm_matrix_destroy(two);
    rowgemm_matrix_destroy(three);
    rowgemm_options_destroy(options);
    rowgemm_options_destroy(verify);
}

static void test_ranks_that_differ(rowgemm_matrix *a, rowgemm_matrix *b, rowgemm_product *product,
                                   rowgemm_plan *plan) {
    rowgemm_matrix *c = NULL, *mine = rank ? a : b, *three[] = {a, a, a};
    rowgemm_options *options = option("drop", rank ? "1" : NULL);
    char *json = NULL;
    REFUSED(rowgemm_multiply(a, a, options, &c), "different options");
    REFUSED(rowgemm_multiply(a, mine, NULL, &c), "different operands");
    REFUSED(rowgemm_multiply_chain(2 + rank, three, NULL, NULL, &c), "different operands");
    REFUSED(rowgemm_multiply_chain(2, three, rank ? a : NULL, NULL, &c), "different operands");
    REFUSED(rowgemm_plan_multiply(plan, PAIR(a, mine), &c), "different operands");
    REFUSED(rowgemm_matrix_copy(mine, ROWGEMM_HOST, &c), "different operands");
    REFUSED(rowgemm_matrix_write(mine, "a.h5", NULL), "different operands");
    REFUSED(rowgemm_estimate(a, a, NULL, 1 + rank, 1 << 30, &json), "different options");
    REFUSED(rowgemm_matrix_read(context, rank ? "gen:dense,n=2" : "gen:dense,n=3", &c), "names");
    REFUSED(rowgemm_matrix_write(a, rank ? "a.h5" : "b.h5", NULL), "paths");
    REFUSED(rowgemm_check_output(context, rank ? "a.h5" : "b.h5", NULL), "paths");
    REFUSED(rowgemm_product_to_file(product, rank ? "a.h5" : NULL), "paths");
    REFUSED(rank ? rowgemm_product_time(product) : rowgemm_product_multiply(product, &c), "calls");

    OK(rowgemm_options_set(options, "drop", rank ? "1" : "1.0"));
    OK(rowgemm_options_set(options, "type", rank ? "auto" : NULL));
    static const char *const own[][2] = {{"device", "0"},
                                         {"threads", "2"},
                                         {"memory", "1G"},
                                         {"timeout", "99"},
                                         {"provenance", "{}"}};
    for (int i = 0; i < 5 && rank == 1; i++)
        OK(rowgemm_options_set(options, own[i][0], own[i][1]));
    OK(rowgemm_multiply_to_file(2, three, NULL, options, "c.h5"));
    rowgemm_options_destroy(options);
}

/* Rank 1 alone passes the NULL. */
#define LOST(pointer) (rank ? NULL : (pointer))

static void test_null_arguments(rowgemm_matrix *a, rowgemm_product *product, rowgemm_plan *plan) {
    rowgemm_matrix *c = NULL;
    rowgemm_context *other = NULL;
    rowgemm_product *no_product = NULL;
    rowgemm_plan *no_plan = NULL;
    char *json = NULL;
    REFUSED(rowgemm_multiply(LOST(a), a, NULL, &c), "operand 1 is NULL");
    REFUSED(rowgemm_multiply(LOST(a), LOST(a), NULL, &c), "NULL");
    REFUSED(rowgemm_multiply(a, a, NULL, LOST(&c)), "NULL");
    REFUSED(rowgemm_multiply_to_file(2, LOST(PAIR(a, a)), a, NULL, NULL), "NULL");
    REFUSED(rowgemm_prepare(2, PAIR(a, a), NULL, NULL, LOST(&no_product)), "NULL");
    REFUSED(rowgemm_plan_create(2, PAIR(a, a), NULL, NULL, LOST(&no_plan)), "NULL");
    REFUSED(rowgemm_plan_multiply(LOST(plan), PAIR(a, a), &c), "NULL");
    REFUSED(rowgemm_plan_multiply(plan, PAIR(a, a), LOST(&c)), "NULL");
    REFUSED(rowgemm_product_time(LOST(product)), "NULL");
    REFUSED(rowgemm_product_multiply(LOST(product), &c), "NULL");
    REFUSED(rowgemm_product_multiply(product, LOST(&c)), "NULL");
    REFUSED(rowgemm_product_to_file(LOST(product), NULL), "NULL");
    REFUSED(rowgemm_matrix_read(LOST(context), "gen:dense,n=2", &c), "NULL");
    REFUSED(rowgemm_matrix_read(context, "gen:dense,n=2", LOST(&c)), "NULL");
    REFUSED(rowgemm_matrix_from_csr(LOST(context), NULL, &c), "NULL");
    REFUSED(rowgemm_matrix_copy(LOST(a), ROWGEMM_HOST, &c), "NULL");
    REFUSED(rowgemm_matrix_copy(a, ROWGEMM_HOST, LOST(&c)), "NULL");
    REFUSED(rowgemm_matrix_write(LOST(a), "a.h5", NULL), "NULL");
    REFUSED(rowgemm_matrix_set_values(LOST(a), &(double){2}, ROWGEMM_HOST), "NULL");
    REFUSED(rowgemm_check_output(LOST(context), "a.h5", NULL), "NULL");
    REFUSED(rowgemm_estimate(LOST(a), a, NULL, 1, 1 << 30, &json), "NULL");
    REFUSED(rowgemm_estimate(a, a, NULL, 1, 1 << 30, LOST(&json)), "NULL");
    REFUSED(rowgemm_doctor(LOST(context), NULL, &json), "NULL");
    REFUSED(rowgemm_doctor(context, NULL, LOST(&json)), "NULL");
    REFUSED(rowgemm_context_create(MPI_COMM_WORLD, NULL, NULL, LOST(&other)), "NULL");
    EXPECT(!c && !other && !no_product && !no_plan && !json);

    REFUSED(rowgemm_options_create(NULL), "NULL");
    REFUSED(rowgemm_parse_size(NULL, &(int64_t){0}), "NULL");
    REFUSED(rowgemm_parse_size("1G", NULL), "NULL");
    REFUSED(rowgemm_list_contents(context, "gen:dense,n=2", NULL), "NULL");
    REFUSED(rowgemm_agree(MPI_COMM_NULL, ROWGEMM_OK), "NULL");
    rowgemm_context_set_progress(NULL, NULL, NULL);
    rowgemm_context_set_warning(NULL, NULL, NULL);
    EXPECT(!rowgemm_context_setup(NULL) && !rowgemm_context_statistics(NULL));
    EXPECT(!rowgemm_matrix_rows(NULL) && !rowgemm_matrix_cols(NULL) && !rowgemm_matrix_nnz(NULL));
    EXPECT(!*rowgemm_matrix_type(NULL) && !rowgemm_matrix_source(NULL));
}

int main(int argc, char **argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    EXPECT(argc == 2);
    rowgemm_options *options = option("backend", argv[1]);
    OK(rowgemm_context_create(MPI_COMM_WORLD, NULL, options, &context));
    backends = rowgemm_context_setup(context)->device >= 0 ? ROWGEMM_DEVICE : ROWGEMM_HOST;
    test_lent_arrays();
    test_changes_in_place_spare_prepared_products();
    test_order_of_new_values();
    test_prepared_products_keep_their_values();
    test_a_plans_result(NULL);
    test_a_plans_result("1");

    rowgemm_matrix *a = diagonal(2), *b = diagonal(3), *c = NULL;
    rowgemm_product *product = NULL;
    rowgemm_plan *plan = NULL;
    OK(rowgemm_multiply(a, b, NULL, &c));
    OK(rowgemm_prepare(2, PAIR(c, b), NULL, NULL, &product));
    OK(rowgemm_plan_create(2, PAIR(a, b), NULL, NULL, &plan));
    test_ranks_that_differ(a, b, product, plan);
    test_null_arguments(a, product, plan);
    EXPECT(multiplied(product) == 18);

    rowgemm_context_destroy(context);
    REFUSED(rowgemm_product_time(product), "destroyed");
    REFUSED(rowgemm_matrix_write(c, "a.h5", NULL), "destroyed");
    EXPECT(rowgemm_matrix_nnz(c) == 2 && rowgemm_matrix_block(c).first_row == rank);
    OK(rowgemm_context_create(MPI_COMM_WORLD, NULL, options, &context));
    MPI_Finalize();
    REFUSED(rowgemm_check_output(context, "a.h5", NULL), "MPI is not running");
    rowgemm_context_destroy(context);
    rowgemm_matrix_destroy(c);
    rowgemm_matrix_destroy(a);
    rowgemm_plan_destroy(plan);
    rowgemm_product_destroy(product);
    rowgemm_matrix_destroy(b);
    rowgemm_options_destroy(options);
    if (rank == 0)
        printf("passed\n");
    return 0;
}
