/* Which entries of a block are kept: those that pass every test, and of those each row's top k.
 * A NaN passes the tests of values and ranks first, so pruning never hides one. */
#ifndef RG_CORE_PRUNING_H
#define RG_CORE_PRUNING_H

#include "core/kernel.h"

typedef enum rg_keep { RG_KEEP_MAGNITUDE, RG_KEEP_LARGEST, RG_KEEP_SMALLEST } rg_keep;
typedef enum rg_part { RG_PART_ALL, RG_PART_LOWER, RG_PART_UPPER, RG_PART_DIAGONAL } rg_part;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each switch is beside its number
struct rg_pruning {
    bool drop; /* remove entries with |x| <= tolerance */
    double tolerance;
    int64_t top_k; /* 0 keeps all; a tie goes to the lower column */
    rg_keep keep;  /* what top-k ranks by; a complex type has magnitudes alone */
    bool at_least; /* remove entries with x < least; not for a complex type */
    double least;
    rg_part part; /* a triangle includes the diagonal */
    bool no_diagonal;

    /* Row i meets the diagonal in column first_row + i. A wide block may lack that column, so it
     * has a table in backend memory: twice the column, or the odd number between its neighbours. */
    int64_t first_row;
    const int64_t *doubled_diagonal;
};

static inline bool rg_pruning_tests_places(const rg_pruning *pruning) {
    return pruning->part != RG_PART_ALL || pruning->no_diagonal;
}

static inline bool rg_pruning_tests(const rg_pruning *pruning) {
    return pruning->drop || pruning->at_least || rg_pruning_tests_places(pruning);
}

static inline bool rg_prunes(const rg_pruning *pruning) {
    return pruning->top_k > 0 || rg_pruning_tests(pruning);
}

/* How many of a row's best entries, ranked before any test, are sure to include all that survive;
 * 0 if no number is. */
static inline int64_t rg_pruning_shortlist(const rg_pruning *pruning) {
    bool tests_follow_rank = (!pruning->drop || pruning->keep == RG_KEEP_MAGNITUDE) &&
                             (!pruning->at_least || pruning->keep == RG_KEEP_LARGEST);
    if (pruning->top_k == 0 || pruning->part != RG_PART_ALL || !tests_follow_rank)
        return 0;
    return pruning->top_k + pruning->no_diagonal;
}

#endif
