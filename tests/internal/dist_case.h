/* Seeded random jobs, with their answers. Every rank makes the same small dense matrices, whose
 * values are small integers, so that results are exact in any order of summation. */
#ifndef RG_TESTS_DIST_CASE_H
#define RG_TESTS_DIST_CASE_H

#include "dist/multiply/multiply.h"
#include "rig.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SIDE = 120, MOST_OPERANDS = 4 };

/* Stored values are positive, and 0 is no entry. */
typedef struct dense {
    int rows, cols;
    double at[MOST_SIDE][MOST_SIDE];
} dense;

typedef enum ending { KEEP, SINK, DROP, PLAN, ENDINGS } ending;

typedef struct test_case {
    int count;
    dense operands[MOST_OPERANDS], mask;
    int same_as[MOST_OPERANDS]; /* the first operand that is the same matrix */
    bool masked, mask_is_first, resident, uneven, wide, tall, short_messages;
    rg_type stored; /* f32 or f64; the product is f64 */
    rg_chain_options options;
    ending ending;
    int64_t spare_budget; /* beyond the placed operands; 0 for no limit */
    bool placed_tightly;  /* the operands are placed in little more than they take */
} test_case;

static void randomise_values(dense *m) {
    for (int i = 0; i < m->rows; i++)
        for (int j = 0; j < m->cols; j++)
            m->at[i][j] = m->at[i][j] > 0 ? 1 + below(9) : 0;
}

/* RIG_ALGORITHM=outer or auto makes every job one with a transposed first operand. */
static rg_algorithm algorithm_to_test(void) {
    const char *name = getenv("RIG_ALGORITHM");
    return !name ? RG_FETCH : strcmp(name, "outer") == 0 ? RG_OUTER : RG_EITHER;
}

/* Scattered, banded, or heavy in its first rows. */
static void randomise(dense *m, int rows, int cols) {
    int percent = (int[]){0, 1, 3, 10, 10, 25, 25, 60}[below(8)];
    int band = one_in(3) ? 1 + below(12) : MOST_SIDE;
    int heavy = one_in(4) ? rows / 5 : 0;
    if (algorithm_to_test() == RG_EITHER) /* with fewer entries there is no choice to make */
        heavy = rows;
    m->rows = rows;
    m->cols = cols;
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < cols; j++)
            m->at[i][j] = i < heavy || (abs(i * cols / rows - j) <= band && below(100) < percent);
    randomise_values(m);
}

static void transpose(dense *m) {
    static dense old;
    old = *m;
    m->rows = old.cols;
    m->cols = old.rows;
    for (int i = 0; i < m->rows; i++)
        for (int j = 0; j < m->cols; j++)
            m->at[i][j] = old.at[j][i];
}

static void make_operands(test_case *c) {
    int sides[MOST_OPERANDS + 1] = {0};
    bool square = one_in(3);
    for (int i = 0; i <= c->count; i++)
        sides[i] = square && i > 0 ? sides[0] : one_in(8) ? below(4) : 20 + below(MOST_SIDE - 20);
    if (c->options.algorithm == RG_EITHER && !square) {
        sides[0] = one_in(2) ? 4 + below(8) : sides[0];
        sides[1] = sides[2] = MOST_SIDE;
    }
    if (c->options.algorithm == RG_OUTER && c->count == 3 && one_in(2)) /* like P^T * A * P */
        sides[2] = sides[1];
    for (int i = 0; i < c->count; i++) {
        c->same_as[i] = square && one_in(2) ? 0 : i;
        randomise(&c->operands[i], sides[i], sides[i + 1]);
    }
    if (c->options.transpose_first)
        transpose(&c->operands[0]);
    if (c->options.transpose_last)
        transpose(&c->operands[c->count - 1]);
    randomise(&c->mask, sides[0], sides[c->count]);
    c->mask_is_first = square && one_in(2);
}

static void make_case(test_case *c, int seed, bool takes_masks) {
    random_state = (uint64_t)seed;
    below(2);
    c->count = (int[]){2, 2, 2, 3, 3, 4}[below(6)];
    c->masked = one_in(4) && takes_masks;
    c->resident = one_in(2);
    c->uneven = one_in(2);
    c->wide = one_in(5);
    c->tall = seed % 2;
    c->short_messages = one_in(4);
    c->stored = one_in(4) ? RG_F32 : RG_F64;
    c->ending = (ending)below(ENDINGS);
    c->spare_budget = one_in(3) ? 0 : (INT64_C(24) << 10 << below(4)) + below(20000);
    c->options = (rg_chain_options){.type = RG_F64};
    c->options.partition = (rg_partition)below(RG_PARTITION_LOCAL_ROWS + 1);
    c->options.for_plan = c->ending == PLAN;
    c->options.algorithm = algorithm_to_test();
    c->options.transpose_first = one_in(4) || c->options.algorithm != RG_FETCH;
    c->options.transpose_last = one_in(4);
    c->options.complement = c->masked && one_in(2);
    c->options.finishing.pruning.drop = one_in(6);
    c->options.finishing.pruning.tolerance = 40;
    c->options.finishing.pruning.top_k = one_in(6) ? 1 + below(9) : 0;
    if (c->options.algorithm == RG_EITHER) { /* which leave it open, and keep full matrices quick */
        c->count = 2;
        c->uneven = c->options.transpose_last = false;
        c->options.partition = one_in(2) ? RG_PARTITION_AUTO : RG_PARTITION_GIVEN;
        c->spare_budget *= 4;
    }
    make_operands(c);
    c->placed_tightly = c->spare_budget > 0 && one_in(3);
}

static void multiply_into(dense *left, const dense *right) {
    for (int i = 0; i < left->rows; i++) {
        double row[MOST_SIDE] = {0};
        for (int k = 0; k < left->cols; k++)
            for (int j = 0; j < right->cols && left->at[i][k] > 0; j++)
                row[j] += left->at[i][k] * right->at[k][j];
        memcpy(left->at[i], row, sizeof row);
    }
    left->cols = right->cols;
}

static void prune_row(double *row, int cols, const rg_pruning *pruning) {
    double old[MOST_SIDE];
    memcpy(old, row, sizeof old);
    for (int j = 0; j < cols; j++) {
        int better = 0;
        for (int k = 0; k < cols && pruning->top_k > 0; k++)
            better += old[k] > old[j] || (old[k] == old[j] && k < j);
        if ((pruning->top_k > 0 && better >= pruning->top_k) ||
            (pruning->drop && old[j] <= pruning->tolerance))
            row[j] = 0;
    }
}

static void find_answer(const test_case *c, dense *answer) {
    static dense right;
    *answer = c->operands[0];
    if (c->options.transpose_first)
        transpose(answer);
    for (int i = 1; i < c->count; i++) {
        right = c->operands[c->same_as[i]];
        if (i == c->count - 1 && c->options.transpose_last)
            transpose(&right);
        multiply_into(answer, &right);
    }
    const dense *mask = c->mask_is_first ? &c->operands[0] : &c->mask;
    for (int i = 0; i < answer->rows; i++) {
        for (int j = 0; j < answer->cols && c->masked; j++)
            if ((mask->at[i][j] > 0) == c->options.complement)
                answer->at[i][j] = 0;
        prune_row(answer->at[i], answer->cols, &c->options.finishing.pruning);
    }
}

#endif
