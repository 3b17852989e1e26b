/* An operand's pattern, read a row at a time: from a whole matrix, or from a generator's formula.
 */
#ifndef RG_DIAGNOSTICS_ESTIMATE_PATTERN_H
#define RG_DIAGNOSTICS_ESTIMATE_PATTERN_H

#include "io/generate/generator.h"

/* These two start zeroed. */
typedef struct rg_list {
    int64_t *items; /* free() it */
    int64_t count, capacity;
} rg_list;

typedef struct rg_set {
    rg_list members, table;
} rg_set;

/* Empties the set, and makes room for `most` numbers from 0 up. */
rg_status rg_set_reset(rg_set *set, int64_t most);
/* Returns whether the number is new. */
bool rg_set_add(rg_set *set, int64_t number);
bool rg_set_has(const rg_set *set, int64_t number);
void rg_set_release(rg_set *set);

/* Runs of consecutive rows, in each of which one row stands for all. */
typedef struct rg_stretches {
    int64_t count;
    int64_t *starts; /* and the end; free() it. NULL if each row is a stretch */
} rg_stretches;

typedef struct rg_stretch {
    int64_t row;
    double rows;
} rg_stretch;

rg_stretch rg_stretch_at(const rg_stretches *stretches, int64_t index);

/* The part of a figure that lies in rows [first, end), given its running totals by stretch. */
int64_t rg_total_between(const rg_stretches *stretches, const int64_t *totals, int64_t first,
                         int64_t end);

typedef struct rg_pattern {
    int64_t rows, cols;
    double mean_length;
    rg_generator generator; /* its kind is NULL for a whole matrix, which the next two describe */
    rg_csr block;
    const int64_t *global_columns;
} rg_pattern;

/* The first borrows from a matrix that is whole on this rank's host. */
rg_pattern rg_pattern_of_matrix(const rg_matrix *matrix);
rg_pattern rg_pattern_of_generator(const rg_generator *generator);

int64_t rg_pattern_length(const rg_pattern *pattern, int64_t row);

/* Lists a row's columns. Of a row that is made of independent draws, it takes the first `most`. */
rg_status rg_pattern_row(const rg_pattern *pattern, int64_t row, int64_t most, rg_list *columns);

/* About `wanted` stretches, which are shorter where the rows are long. */
rg_status rg_pattern_stretches(const rg_pattern *pattern, double wanted, rg_stretches *stretches);

/* The union of some rows. */
typedef struct rg_union {
    rg_set columns; /* all of them or, past the limit, those found so far */
    double products, entries;
    rg_list scratch;
} rg_union;

/* Each of the listed rows stands for `scale` rows. Past `most` products the entries are
 * extrapolated. */
rg_status rg_pattern_unite(const rg_pattern *pattern, rg_list rows, double scale, int64_t most,
                           rg_union *result);
void rg_union_release(rg_union *united);

/* How many entries each of the union's listed columns stands for. */
static inline double rg_union_scale(const rg_union *united) {
    return united->entries / (double)rg_most(united->columns.members.count, 1);
}

#endif
