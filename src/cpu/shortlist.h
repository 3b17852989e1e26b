/* The entries of a row so far that pass a sieve and may be among its best k. They are offered in
 * column order, so once k have reached a bar, a later one must beat it, and few get in. */
#ifndef RG_CPU_SHORTLIST_H
#define RG_CPU_SHORTLIST_H

#include "core/sieve.h"
#include "cpu/tuning.h"

enum { RG_MOST_SHORTLISTED = 2048, RG_SHORTLIST_ROOM = 2 * RG_MOST_SHORTLISTED };

typedef struct rg_shortlist {
    rg_type type;
    const rg_sieve *sieve;
    int64_t k, doubled_diagonal;

    int64_t count;
    bool barred;
    uint64_t bar;   /* the key of the k-th best at the latest trim */
    double weakest; /* its value, for a real type */
    int32_t columns[RG_SHORTLIST_ROOM];
    uint64_t keys[RG_SHORTLIST_ROOM];
    double values[2 * RG_SHORTLIST_ROOM]; /* room for any type */
} rg_shortlist;

/* `k` is from 1 to RG_MOST_SHORTLISTED. */
static inline void rg_shortlist_start(rg_shortlist *list, rg_type type, const rg_sieve *sieve,
                                      int64_t k, int64_t row) {
    list->type = type;
    list->sieve = sieve;
    list->k = k;
    list->doubled_diagonal = rg_doubled_diagonal(&sieve->rules, row);
    list->count = 0;
    list->barred = false;
}

void rg_shortlist_offer(rg_shortlist *list, const int32_t *columns, const void *values,
                        int64_t count);

/* Writes the best k, or all if there are fewer, in column order. Returns their number. */
int64_t rg_shortlist_finish(rg_shortlist *list, int32_t *columns, void *values);

/* A row keeps the keys above `key`, and the first `ties` that equal it. */
typedef struct rg_bar {
    uint64_t key;
    int64_t ties;
} rg_bar;

RG_INLINE bool rg_clears(rg_bar *bar, uint64_t key) {
    bool tied = key == bar->key;
    bar->ties -= tied;
    return (key > bar->key) | (tied & (bar->ties >= 0));
}

RG_INLINE bool rg_entry_passes(rg_type type, const rg_sieve *sieve, int64_t doubled_diagonal,
                               int32_t column, rg_scalar value) {
    return rg_value_passes(sieve, type, value) &&
           (!rg_pruning_tests_places(&sieve->rules) ||
            rg_place_passes(&sieve->rules, doubled_diagonal, column));
}

#define RG_BYTES_OF(identifier, name, bytes) type == RG_##identifier ? (bytes):
/* As rg_type_bytes, but a constant if the type is. */
RG_INLINE size_t rg_value_bytes(rg_type type) {
    return RG_TYPES(RG_BYTES_OF) 0;
}
#undef RG_BYTES_OF

#endif
