/* The CPU backend's arithmetic and pruning, at the values where they are easy to get wrong. */
#include "core/block.h"
#include "core/pruning.h"
#include "cpu/cpu.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { LONG_ROW = 40 };

static int open_backend(void **state) {
    return rg_cpu_open(2, (rg_backend **)state) != RG_OK;
}

static int close_backend(void **state) {
    rg_backend *backend = *state;
    bool leaked = backend->used_bytes != 0;
    backend->memory->close(backend);
    return leaked;
}

/* (a[0] a[1]) times two rows of b[0] and b[1] repeated, in `length` columns `step` apart. Every
 * entry must be `expected`, with the columns found and then with them known. */
static void check_sums(rg_backend *backend, rg_type type, rg_semiring semiring, void *a,
                       const void *b, const void *expected, int32_t length, int32_t step) {
    const size_t size = rg_type_bytes(type);
    int32_t b_columns[2 * LONG_ROW], c_columns[LONG_ROW];
    _Alignas(16) char b_values[2 * LONG_ROW * 16], c_values[LONG_ROW * 16];
    for (int32_t i = 0; i < 2 * length; i++) {
        b_columns[i] = i % length * step;
        memcpy(b_values + i * size, (const char *)b + i / length * size, size);
    }
    rg_spgemm product = {
        .a = {1, 2, 2, (int64_t[]){0, 2}, (int32_t[]){0, 1}, a},
        .b = {2, INT32_MAX, length + length, (int64_t[]){0, length, length + length}, b_columns,
              b_values},
        .type = type,
        .semiring = semiring,
        .spare_bytes = 1 << 20,
    };
    rg_csr c = {1, INT32_MAX, length, (int64_t[]){0, length}, c_columns, c_values};
    for (int known = 0; known < 2; known++) {
        memset(c_values, 0x55, sizeof c_values);
        assert_int_equal(backend->kernel->fill(backend, &product, NULL, known, &c), RG_OK);
        assert_memory_equal(c_columns, b_columns, length * sizeof *c_columns);
        for (int32_t i = 0; i < length; i++)
            assert_memory_equal(c_values + i * size, expected, size);
    }
}

static void check_every_loop(void **state, rg_type type, rg_semiring semiring, void *a,
                             const void *b, const void *expected) {
    const int32_t steps[] = {1, 3, 200, 50000000};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        check_sums(*state, type, semiring, a, b, expected, 2, steps[i]);
        check_sums(*state, type, semiring, a, b, expected, LONG_ROW, steps[i]);
    }
}

#define PAIR(type, ...) ((type[]){__VA_ARGS__})
#define CHECK(type, c_type, semiring, a0, a1, b0, b1, sum)                                         \
    check_every_loop(state, type, semiring, PAIR(c_type, a0, a1), PAIR(c_type, b0, b1),            \
                     PAIR(c_type, sum))

static void zeros_keep_their_sign(void **state) {
    CHECK(RG_F64, double, RG_PLUS_TIMES, -1, 0, 0, -1, -0.0);
    CHECK(RG_F32, float, RG_PLUS_TIMES, -1, 0, 0, -1, -0.0F);
    CHECK(RG_F64, double, RG_PLUS_TIMES, 1, 1, 3, -3, 0.0);
}

static void min_and_max_pass_on_nan_and_infinity(void **state) {
    CHECK(RG_F64, double, RG_MIN_PLUS, 1, 5, 9, 2, 7);
    CHECK(RG_F64, double, RG_MIN_PLUS, NAN, 5, 9, 2, NAN);
    CHECK(RG_F32, float, RG_MAX_TIMES, 1, NAN, 9, 2, NAN);
    CHECK(RG_F32, float, RG_MAX_TIMES, -1, -5, 9, 2, -9);
    CHECK(RG_F64, double, RG_MIN_PLUS, INFINITY, 5, 9, INFINITY, INFINITY);
    CHECK(RG_F64, double, RG_PLUS_PAIR, NAN, 0, 9, INFINITY, 2);
}

static void integers_are_exact_and_wrap(void **state) {
    CHECK(RG_I64, int64_t, RG_PLUS_TIMES, INT64_MAX, 1, 1, 1, INT64_MIN);
    CHECK(RG_U64, uint64_t, RG_PLUS_TIMES, UINT64_MAX, 1, 1, 3, 2);
    CHECK(RG_I64, int64_t, RG_MAX_TIMES, -2, -3, 5, 7, -10);
    CHECK(RG_U64, uint64_t, RG_MIN_PLUS, UINT64_MAX - 1, 4, 0, 5, 9);
}

static void complex_numbers_multiply(void **state) {
    check_every_loop(state, RG_C128, RG_PLUS_TIMES, PAIR(double, 1, 2, 0, 1),
                     PAIR(double, 3, 4, 5, 6), PAIR(double, -11, 15));
    check_every_loop(state, RG_C64, RG_PLUS_PAIR, PAIR(float, 1, 2, 0, 1), PAIR(float, 3, 4, 5, 6),
                     PAIR(float, 2, 0));
}

/* Prunes one row of six entries; `expected` lists the places that stay, as digits. */
static void check_kept(void **state, rg_type type, void *values, rg_pruning pruning,
                       const char *expected) {
    rg_backend *backend = *state;
    const size_t size = rg_type_bytes(type);
    rg_csr c = {1, 6, 6, (int64_t[]){0, 6}, (int32_t[]){0, 1, 2, 3, 4, 5}, values}, kept;
    assert_int_equal(backend->kernel->prune(backend, type, &pruning, &c, &kept), RG_OK);
    assert_int_equal(kept.nnz, strlen(expected));
    for (int64_t i = 0; i < kept.nnz; i++) {
        assert_int_equal(kept.columns[i], expected[i] - '0');
        if (values)
            assert_memory_equal((char *)kept.values + i * size,
                                (char *)values + kept.columns[i] * size, size);
    }
    rg_csr_release(backend, &kept);
}

static void pruning_ranks_magnitudes(void **state) {
    double reals[] = {2, -3, 0, NAN, 3, -2};
    check_kept(state, RG_F64, reals, (rg_pruning){.top_k = 2}, "13");
    check_kept(state, RG_F64, reals, (rg_pruning){.top_k = 4}, "0134");
    check_kept(state, RG_F64, reals, (rg_pruning){.top_k = 9}, "012345");
    check_kept(state, RG_F64, reals, (rg_pruning){.drop = true}, "01345");
    check_kept(state, RG_F64, reals, (rg_pruning){.drop = true, .tolerance = 2, .top_k = 4}, "134");
    check_kept(state, RG_F64, reals, (rg_pruning){.drop = true, .tolerance = INFINITY}, "3");

    const int64_t big = INT64_C(1) << 53;
    int64_t integers[] = {big, -big - 1, 0, INT64_MIN, INT64_MAX, 1};
    check_kept(state, RG_I64, integers, (rg_pruning){.drop = true, .tolerance = (double)big},
               "134");
    check_kept(state, RG_I64, integers, (rg_pruning){.top_k = 1}, "3");

    float pairs[] = {3, 4, 0, 5, 1, 1, 3e38F, 3e38F, 0, 0, -6, 0};
    check_kept(state, RG_C64, pairs, (rg_pruning){.top_k = 3}, "035");
    check_kept(state, RG_BOOL, NULL, (rg_pruning){.drop = true, .tolerance = 0.5, .top_k = 2},
               "01");
    check_kept(state, RG_BOOL, NULL, (rg_pruning){.drop = true, .tolerance = 1}, "");
}

static void top_k_of_a_long_row_breaks_ties_to_the_left(void **state) {
    enum { LENGTH = 6000, LEVELS = 100, TIES = LENGTH / LEVELS };
    static int32_t columns[LENGTH];
    static double values[LENGTH];
    for (int i = 0; i < LENGTH; i++) {
        columns[i] = i;
        values[i] = -(i * 37 % LEVELS); /* each magnitude once in every LEVELS columns */
    }
    rg_backend *backend = *state;
    const rg_csr c = {1, LENGTH, LENGTH, (int64_t[]){0, LENGTH}, columns, values};
    const int64_t ks[] = {1, 20, TIES, 2048, 2049, LENGTH - 1};
    for (size_t i = 0; i < sizeof ks / sizeof *ks; i++) {
        rg_pruning pruning = {.top_k = ks[i]};
        rg_csr kept;
        assert_int_equal(backend->kernel->prune(backend, RG_F64, &pruning, &c, &kept), RG_OK);
        assert_int_equal(kept.nnz, ks[i]);
        for (int64_t column = 0, at = 0; column < LENGTH; column++)
            if ((LEVELS - 1 + (int64_t)values[column]) * TIES + column / LEVELS < ks[i])
                assert_int_equal(kept.columns[at++], column);
        rg_csr_release(backend, &kept);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zeros_keep_their_sign),
        cmocka_unit_test(min_and_max_pass_on_nan_and_infinity),
        cmocka_unit_test(integers_are_exact_and_wrap),
        cmocka_unit_test(complex_numbers_multiply),
        cmocka_unit_test(pruning_ranks_magnitudes),
        cmocka_unit_test(top_k_of_a_long_row_breaks_ties_to_the_left),
    };
    return cmocka_run_group_tests(tests, open_backend, close_backend);
}
