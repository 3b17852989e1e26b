/* The loops over a row's scalar products: all the code that depends on type and semiring. */
#ifndef RG_CPU_ACCUMULATE_H
#define RG_CPU_ACCUMULATE_H

#include "core/kernel.h"
#include "cpu/tuning.h"

/* The scalar products of one row of C: entries [begin, end) of A, each times its row of B. */
typedef struct rg_terms {
    const rg_spgemm *spgemm;
    int64_t begin, end;
    int64_t prefetch_end; /* entries before this one ask for later rows of B; 0 for none */
    bool plain;           /* none does, and the rows of B are short */
} rg_terms;

enum { RG_LOOKAHEAD = 6 };

/* Asks for the row that a later entry of A names, and for the offset of a still later one. `arrays`
 * is B or its packed pattern. Those entries may be in a row of another class. */
RG_INLINE void rg_prefetch_row(const int32_t *a_column, int64_t first_row, const rg_csr *arrays,
                               size_t value_bytes) {
    uint64_t near = (uint64_t)(a_column[RG_LOOKAHEAD] - first_row);
    uint64_t far = (uint64_t)(a_column[RG_LOOKAHEAD + RG_LOOKAHEAD] - first_row);
    if (near >= (uint64_t)arrays->rows || far >= (uint64_t)arrays->rows)
        return;
    __builtin_prefetch(arrays->offsets + far);
    int64_t begin = arrays->offsets[near], end = arrays->offsets[near + 1];
    int64_t later = rg_least(begin + 16, end);
    __builtin_prefetch(arrays->columns + begin);
    __builtin_prefetch(arrays->columns + later);
    if (value_bytes == 0)
        return;
    const char *values = arrays->values;
    __builtin_prefetch(values + (size_t)begin * value_bytes);
    __builtin_prefetch(values + (size_t)(begin + later) / 2 * value_bytes);
    __builtin_prefetch(values + (size_t)later * value_bytes);
}

/* A sum and a bit for each column from `base` on. Between rows the bits are clear and, unless the
 * multiply is masked, the sums hold the identity. */
typedef struct rg_window {
    int32_t base; /* a multiple of 64 */
    void *sums;
    uint64_t *bits;
    int32_t *words; /* the words of `bits` that are not zero */
    uint8_t *flags; /* a byte for each of the first RG_WIDEST_FLAGGED columns; clear between rows */
} rg_window;

/* Wider flags would not stay in the first cache. */
enum { RG_WIDEST_FLAGGED = 1 << 13 };

/* An open-addressed table, never more than half full, of the columns from `first` to `last`. */
typedef struct rg_table {
    int64_t first, last;
    int log2_slots;
    int32_t *keys; /* RG_NO_KEY in an empty slot */
    void *sums;
    int32_t *found; /* the keys in order of arrival */
} rg_table;

enum { RG_NO_KEY = -1, RG_TABLE_FULL = -1 };

/* Every loop adds an entry's terms in the order of A's row, so every result is reproducible. */
typedef struct rg_accumulator {
    /* Sets sums to the identity. */
    void (*reset)(void *sums, int64_t count);
    /* Writes the only row of B, times the only entry of A. */
    void (*scale)(const rg_terms *terms, void *values);
    void (*add)(const rg_terms *terms, const rg_window *window);
    /* Also sets the flags. */
    void (*add_and_flag)(const rg_terms *terms, const rg_window *window);
    /* Or the bits. */
    void (*add_and_mark)(const rg_terms *terms, const rg_window *window);
    /* Also lists the words, and returns their number. */
    int64_t (*add_and_list)(const rg_terms *terms, const rg_window *window);
    /* Returns the number of keys, or RG_TABLE_FULL. */
    int64_t (*add_to_table)(const rg_terms *terms, const rg_table *table);
    /* Moves sums[places[i] - base] to values[i], and leaves the identity. */
    void (*take)(void *sums, int32_t base, const int32_t *places, int64_t count, void *values);
    /* Adds the outer products of rows [first, end) of A and B to a sum and a flag for each entry
     * of A^T * B, row by row. Returns the number of scalar products. */
    int64_t (*add_outer)(const rg_spgemm *spgemm, int64_t first, int64_t end, void *sums,
                         uint8_t *flags);
    /* Adds others[i] to sums[i]. */
    void (*fold)(void *sums, const void *others, int64_t count);
} rg_accumulator;

const rg_accumulator *rg_accumulator_for(rg_type type, rg_semiring semiring);

/* Finds columns, and touches no value or sum. */
extern const rg_accumulator *const rg_pattern_accumulator;

/* The slot that holds `column`, or else the empty one where it belongs. */
RG_INLINE uint32_t rg_table_slot(const int32_t *keys, int log2_slots, int32_t column) {
    uint32_t slot = (uint32_t)column * RG_GOLDEN_RATIO >> (32 - log2_slots);
    for (;; slot = (slot + 1) & ((1U << log2_slots) - 1)) {
        /* One test for both cases, since which of them holds is hard to predict. */
        uint32_t other = (uint32_t)(keys[slot] ^ column), taken = ~(uint32_t)keys[slot];
        if ((other < taken ? other : taken) == 0)
            return slot;
    }
}

/* The first place in [begin, end) whose column is at least `column`, or `end`. */
RG_INLINE int64_t rg_first_at_least(const int32_t *columns, int64_t begin, int64_t end,
                                    int64_t column) {
    if (begin == end || columns[begin] >= column)
        return begin;
    if (columns[end - 1] < column)
        return end;
    while (begin < end) {
        int64_t middle = begin + (end - begin) / 2;
        if (columns[middle] < column)
            begin = middle + 1;
        else
            end = middle;
    }
    return begin;
}

#endif
