/* What a rank's rows of a product should be, worked out from the operands before they arrive. */
#ifndef RG_DIAGNOSTICS_VERIFY_EXPECT_H
#define RG_DIAGNOSTICS_VERIFY_EXPECT_H

#include "core/pruning.h"
#include "diagnostics/verify/table.h"
#include "dist/matrix/sink.h"

/* The product as the user asked for it. The matrices may have any type, home and partition. */
typedef struct rg_verify_task {
    const rg_matrix *const *operands; /* two or more, before any transpose */
    int operand_count;
    bool transpose_first, transpose_last;
    const rg_matrix *mask; /* or NULL */
    bool complement;
    rg_type type; /* of the product */
    rg_semiring semiring;
    rg_pruning pruning;
    int threads; /* that this rank may use */
} rg_verify_task;

typedef struct rg_expectation {
    rg_arithmetic arithmetic;
    rg_pruning pruning;
    int64_t cols;
    int rank;
    bool chain; /* there are more than two operands */

    bool projects;       /* whether C.x should equal A.(B.x) */
    rg_table projection; /* cell (rank, i) is element i of A.(B.x) */

    rg_table sampled; /* cell (i, i) for each recomputed row i, sorted */
    rg_table entries; /* cell (i, j) for each entry of those rows before pruning, sorted */
} rg_expectation;

/* Collective. */
rg_status rg_expect(rg_team *team, const rg_verify_task *task, const rg_result_header *header,
                    rg_expectation *expectation);
void rg_expectation_clear(rg_expectation *expectation);

/* These fail with RG_WRONG_RESULT. `row` counts from the chunk's first. They set `judged` unless
 * overflow or a loose rounding bound left every value of the row in doubt. */

/* Checks the columns' order and range and, where it applies, C.x. Thread-safe. */
rg_status rg_check_row(const rg_expectation *expectation, const rg_chunk *chunk, int64_t row,
                       bool *judged);
/* Compares a row that passed rg_check_row with its `count` recomputed entries. */
rg_status rg_compare_row(const rg_expectation *expectation, const rg_chunk *chunk, int64_t row,
                         const rg_cell *entries, int64_t count, bool *judged);

#endif
