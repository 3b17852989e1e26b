/* Every path of the CPU kernel, against a reference that sorts the scalar products. */
#include "core/block.h"
#include "cpu/cpu.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static rg_backend host = {.plain_memory = true};

enum { AMPLE = 1 << 28, FIRST_ROW = 5, SKIPPED = 3 };

/* Rows have `least` to `most` entries, in runs of `run` columns, out of `distinct` runs spread
 * evenly over the columns. */
typedef struct shape {
    int64_t rows, cols, least, most, run, distinct;
} shape;

typedef struct trial {
    const char *path;
    shape a, b;
    int64_t spare_bytes;
} trial;

static const trial trials[] = {
    {"copy", {60, 50, 0, 1, 1, 50}, {50, INT32_MAX, 0, 9, 1, 1000}, 0},
    {"window-sweep", {200, 90, 0, 30, 1, 90}, {90, 9000, 0, 30, 1, 9000}, AMPLE},
    {"window-flags", {200, 90, 0, 30, 1, 90}, {90, 600, 0, 12, 1, 600}, AMPLE},
    {"window-saved", {60, 90, 20, 60, 1, 90}, {90, 2000, 0, 30, 1, 40}, AMPLE},
    {"window-saved", {10, 900, 2, 800, 1, 900}, {900, 40, 0, 9, 1, 40}, AMPLE},
    {"window-list", {3000, 900, 2, 5, 1, 900}, {900, 30000, 0, 9, 1, 30000}, AMPLE},
    {"window-list", {900, 900, 2, 24, 1, 900}, {900, 90000, 0, 24, 1, 90000}, AMPLE},
    {"packed-sweep", {100, 40, 2, 20, 1, 40}, {40, 300, 0, 90, 1, 300}, AMPLE},
    {"packed-list", {400, 30, 2, 5, 1, 30}, {30, 30000, 0, 60, 20, 100}, AMPLE},
    {"hash", {90, 80, 0, 20, 1, 80}, {80, INT32_MAX, 0, 40, 1, 2000}, AMPLE},
    {"hash-slices", {40, 80, 0, 40, 1, 80}, {80, INT32_MAX, 0, 60, 3, 900}, 0},
    {"hash-slices", {40, 80, 0, 40, 1, 80}, {80, 400000, 0, 200, 100, 40}, 0},
};

static int64_t draw(int64_t bound) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(state >> 33) % bound;
}

static void *zeroed(int64_t count, size_t size) {
    void *memory = NULL;
    assert_int_equal(rg_host_alloc_zeroed(count, size, &memory, "a test"), RG_OK);
    return memory;
}

typedef struct term {
    int64_t column, order;
    double value;
} term;

static int compare_terms(const void *left, const void *right) {
    const term *x = left, *y = right;
    int64_t gap = x->column != y->column ? x->column - y->column : x->order - y->order;
    return (gap > 0) - (gap < 0);
}

/* A view, whose offsets do not start at 0, of values whose sums depend on their order. */
static rg_csr random_matrix(shape form, int32_t first_column) {
    int64_t room = SKIPPED + form.rows * (form.most + form.run), at = SKIPPED;
    rg_csr matrix = {.rows = form.rows,
                     .cols = form.cols,
                     .offsets = zeroed(form.rows + 1, sizeof(int64_t)),
                     .columns = zeroed(room, sizeof(int32_t)),
                     .values = zeroed(room, sizeof(double))};
    for (int64_t row = 0; row < form.rows; row++) {
        matrix.offsets[row] = at;
        int64_t runs = (form.least + draw(form.most - form.least + 1)) / form.run;
        for (int64_t place = 0; place < form.distinct && runs > 0; place++) {
            if (draw(form.distinct - place) >= runs)
                continue;
            runs--;
            for (int64_t i = 0; i < form.run; i++, at++) {
                int64_t start = form.cols - form.run -
                                (form.distinct - 1 - place) * (form.cols / form.distinct);
                matrix.columns[at] = (int32_t)(first_column + start + i);
                ((double *)matrix.values)[at] = (double)(draw(2001) - 1000) / 7;
            }
        }
    }
    matrix.offsets[form.rows] = at;
    matrix.nnz = at - SKIPPED;
    return matrix;
}

static bool passes_mask(const rg_spgemm *product, int64_t row, int64_t column) {
    if (!product->mask.offsets)
        return true;
    bool named = false;
    for (int64_t at = product->mask.offsets[row]; at < product->mask.offsets[row + 1]; at++)
        named |= product->mask.columns[at] == column;
    return named != product->complement;
}

static int64_t sorted_terms(const rg_spgemm *product, int64_t row, term *terms) {
    const rg_csr *a = &product->a, *b = &product->b;
    int64_t count = 0;
    for (int64_t entry = a->offsets[row]; entry < a->offsets[row + 1]; entry++) {
        const int64_t *b_row = b->offsets + a->columns[entry] - FIRST_ROW;
        for (int64_t at = b_row[0]; at < b_row[1]; at++)
            terms[count++] = (term){b->columns[at], entry,
                                    ((double *)a->values)[entry] * ((double *)b->values)[at]};
    }
    qsort(terms, (size_t)count, sizeof *terms, compare_terms);
    return count;
}

/* Bit for bit, so it also shows the order of summation and that -0.0 survives. */
static void check_product(const rg_spgemm *product, const rg_csr *c, int64_t products) {
    term *terms = zeroed(product->b.nnz, sizeof *terms);
    for (int64_t row = 0; row < c->rows; row++) {
        int64_t count = sorted_terms(product, row, terms), at = c->offsets[row];
        products -= count;
        for (int64_t i = 0; i < count;) {
            term sum = terms[i++];
            while (i < count && terms[i].column == sum.column)
                sum.value += terms[i++].value;
            if (!passes_mask(product, row, sum.column))
                continue;
            assert_true(at < c->offsets[row + 1]);
            assert_int_equal(c->columns[at], sum.column);
            if (c->values)
                assert_memory_equal((double *)c->values + at, &sum.value, sizeof sum.value);
            at++;
        }
        assert_int_equal(at, c->offsets[row + 1]);
    }
    assert_int_equal(products, 0);
    free(terms);
}

static bool was_used(const rg_backend *backend, const char *path) {
    for (int i = 0; i < backend->kernels_used_count; i++)
        if (strcmp(backend->kernels_used[i].name, path) == 0)
            return true;
    return false;
}

/* Multiplies in two classes of rows: one with its analysis, one without. Then again, with the
 * columns known. */
static void multiply_and_check(rg_spgemm product, int threads, const char *path) {
    const rg_kernel_ops *kernel = &rg_cpu_kernel_ops;
    rg_backend *backend = NULL;
    assert_int_equal(rg_cpu_open(threads, &backend), RG_OK);
    uint8_t *classes = zeroed(product.a.rows, 1);
    for (int64_t row = 0; row < product.a.rows; row++)
        classes[row] = draw(8) == 0;
    product.row_class = classes;
    rg_spgemm rest = product;
    rest.wanted_class = 1;

    rg_csr c = {.rows = product.a.rows, .offsets = zeroed(product.a.rows + 1, sizeof(int64_t))};
    rg_analysis *analysis = NULL;
    int64_t products = 0, more = 0;
    assert_int_equal(kernel->count(backend, &rest, c.offsets, &more, NULL), RG_OK);
    assert_int_equal(kernel->count(backend, &product, c.offsets, &products, &analysis), RG_OK);
    assert_int_equal(backend->rows->scan(backend, c.offsets, c.rows, &c.nnz), RG_OK);
    assert_int_equal(rg_csr_alloc_entries(&host, product.type, &c, "C"), RG_OK);
    for (int known = 0; known < 2; known++) {
        if (c.values)
            memset(c.values, 0x55, (size_t)c.nnz * sizeof(double));
        assert_int_equal(kernel->fill(backend, &product, analysis, known, &c), RG_OK);
        kernel->forget(backend, analysis);
        analysis = NULL;
        assert_int_equal(kernel->fill(backend, &rest, NULL, known, &c), RG_OK);
        check_product(&product, &c, products + more);
        if (!was_used(backend, path))
            fail_msg("no row took %s on %d threads", path, threads);
    }
    assert_int_equal(backend->used_bytes, 0);
    assert_in_range(backend->peak_bytes, 1,
                    product.spare_bytes +
                        kernel->workspace_bytes(backend, product.type, c.rows, products + more));
    backend->memory->close(backend);
    rg_csr_release(&host, &c);
    free(classes);
}

static void run_trials(rg_type type, bool masked, bool complement) {
    for (size_t i = 0; i < sizeof trials / sizeof *trials; i++) {
        const trial *one = &trials[i];
        rg_spgemm product = {.a = random_matrix(one->a, FIRST_ROW),
                             .b = random_matrix(one->b, 0),
                             .b_first_row = FIRST_ROW,
                             .complement = complement,
                             .type = type,
                             .semiring = type == RG_BOOL ? RG_OR_AND : RG_PLUS_TIMES,
                             .spare_bytes = one->spare_bytes};
        shape mask = one->b;
        mask.rows = one->a.rows;
        mask.most = 200;
        if (masked)
            product.mask = random_matrix(mask, 0);
        const char *path = masked && strcmp(one->path, "copy") == 0 ? "hash" : one->path;
        path = masked && strcmp(path, "window-saved") == 0 ? "window-flags" : path;
        multiply_and_check(product, 1, path);
        multiply_and_check(product, 3, path);
        rg_csr_release(&host, &product.a);
        rg_csr_release(&host, &product.b);
        rg_csr_release(&host, &product.mask);
    }
}

static void every_path_gives_the_product(void **state) {
    (void)state;
    run_trials(RG_F64, false, false);
}

static void every_path_works_without_values(void **state) {
    (void)state;
    run_trials(RG_BOOL, false, false);
}

static void every_path_applies_a_mask(void **state) {
    (void)state;
    run_trials(RG_F64, true, false);
}

static void every_path_applies_a_complement(void **state) {
    (void)state;
    run_trials(RG_F64, true, true);
}

/* Makes most rows the row before, moved right by `shift`. */
static void make_rows_follow(rg_csr *matrix, int32_t end_column, int32_t shift) {
    for (int64_t row = 1; row < matrix->rows; row++) {
        int64_t begin = matrix->offsets[row], length = matrix->offsets[row + 1] - begin;
        if (draw(16) == 0 || matrix->columns[begin - 1] >= end_column - shift)
            continue;
        for (int64_t at = begin; at < begin + length; at++)
            matrix->columns[at] = matrix->columns[at - length] + shift;
    }
}

static void rows_that_repeat_take_the_columns_before(void **state) {
    (void)state;
    const int64_t rows = 4000, widths[] = {5000, INT32_MAX};
    for (int i = 0; i < 4; i++) {
        int64_t cols = widths[i / 2];
        rg_spgemm product = {.a = random_matrix((shape){rows, rows, 4, 4, 1, 100}, FIRST_ROW),
                             .b = random_matrix((shape){rows, cols, 3, 3, 1, 20}, 0),
                             .b_first_row = FIRST_ROW,
                             .type = RG_F64,
                             .spare_bytes = AMPLE};
        make_rows_follow(&product.a, FIRST_ROW + rows, i % 2);
        make_rows_follow(&product.b, (int32_t)cols, 1);
        multiply_and_check(product, 3, "repeat");
        rg_csr_release(&host, &product.a);
        rg_csr_release(&host, &product.b);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_path_gives_the_product),
        cmocka_unit_test(every_path_works_without_values),
        cmocka_unit_test(every_path_applies_a_mask),
        cmocka_unit_test(every_path_applies_a_complement),
        cmocka_unit_test(rows_that_repeat_take_the_columns_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
