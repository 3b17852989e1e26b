/* The accumulators of one value type, TYPE, for every semiring. accumulate.c includes this once
 * for each type. */

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define TYPED(name) JOIN(name, TYPE)
#define VALUE TYPED(value)
#define HAS_VALUES (JOIN(RG, TYPE) != RG_BOOL)

RG_INLINE VALUE TYPED(load)(const void *values, int64_t place) {
    return HAS_VALUES ? ((const VALUE *)values)[place] : TYPED(identity)(PLUS);
}

RG_INLINE void TYPED(add_term)(operation add, operation multiply, void *sums, int64_t place,
                               VALUE a, VALUE b) {
    VALUE *sum = sums;
    if (HAS_VALUES)
        sum[place] = TYPED(apply)(add, sum[place], TYPED(apply)(multiply, a, b));
}

RG_INLINE void TYPED(reset)(operation add, VALUE *sums, int64_t count) {
    if (!HAS_VALUES)
        return;
    for (int64_t i = 0; i < count; i++)
        sums[i] = TYPED(identity)(add);
}

RG_INLINE void TYPED(scale)(operation multiply, const rg_terms *terms, VALUE *values) {
    if (!HAS_VALUES)
        return;
    const rg_spgemm *spgemm = terms->spgemm;
    const int64_t *row =
        spgemm->b.offsets + (spgemm->a.columns[terms->begin] - spgemm->b_first_row);
    const VALUE a = TYPED(load)(spgemm->a.values, terms->begin);
    const VALUE *b = (const VALUE *)spgemm->b.values + row[0];
    const int64_t length = row[1] - row[0];
    for (int64_t i = 0; i < length; i++)
        values[i] = TYPED(apply)(multiply, a, b[i]);
}

/* Adds entry `at` of B, times `factor`. Returns the new length of the list of words. Here and
 * below, the window's sums and flags have been moved so that a column indexes them. */
RG_INLINE int64_t TYPED(add_entry)(operation add, operation multiply, marking marks, VALUE factor,
                                   const rg_csr *b, int64_t at, const rg_window *to,
                                   int64_t listed) {
    const int32_t column = b->columns[at];
    TYPED(add_term)(add, multiply, to->sums, column, factor, TYPED(load)(b->values, at));
    if (marks == FLAGGED)
        to->flags[column] = 1;
    if (marks == UNMARKED || marks == FLAGGED)
        return 0;
    uint32_t place = (uint32_t)(column - to->base);
    uint64_t before = to->bits[place / 64];
    to->bits[place / 64] = before | UINT64_C(1) << (place % 64);
    if (marks == MARKED)
        return 0;
    to->words[listed] = (int32_t)(place / 64);
    return listed + (before == 0);
}

/* Adds a row of B that has no gaps, in vectors. */
RG_INLINE void TYPED(add_run)(operation add, operation multiply, VALUE factor, const rg_csr *b,
                              int64_t begin, int64_t end, const rg_window *to) {
    const int64_t shift = b->columns[begin] - begin;
    const void *values = b->values;
    void *sums = to->sums;
    for (int64_t at = begin; at < end; at++)
        TYPED(add_term)(add, multiply, sums, at + shift, factor, TYPED(load)(values, at));
}

/* Adds a row of B up to its last few entries, and returns where it stopped. The hardware would
 * start to prefetch anew in each row, so this runs ahead, and on into the row that begins at
 * `next`. A row's columns are distinct, so several sums are read before any is written. */
RG_INLINE int64_t TYPED(add_stream)(operation add, operation multiply, VALUE factor,
                                    const rg_csr *b, int64_t at, int64_t end, int64_t next,
                                    VALUE *sums) {
    enum { STRIDE = 16, TOGETHER = 4, AHEAD = 256, LINE_BYTES = 64 };
    const int64_t ahead = rg_least(AHEAD, end - at), last = b->offsets[b->rows] - 1;
    const int32_t *columns = b->columns;
    const VALUE *values = b->values;
    while (at + STRIDE <= end) {
        int64_t later = at + ahead < end ? at + ahead : rg_least(at + ahead - end + next, last);
        __builtin_prefetch(columns + later);
        for (size_t byte = 0; byte < STRIDE * sizeof *values; byte += LINE_BYTES)
            __builtin_prefetch((const char *)(values + later) + byte);
#pragma GCC unroll 4
        for (int group = 0; group < STRIDE / TOGETHER; group++, at += TOGETHER) {
            int32_t places[TOGETHER];
            VALUE sum[TOGETHER];
#pragma GCC unroll 4
            for (int i = 0; i < TOGETHER; i++) {
                places[i] = columns[at + i];
                sum[i] = TYPED(apply)(add, sums[places[i]],
                                      TYPED(apply)(multiply, factor, values[at + i]));
            }
#pragma GCC unroll 4
            for (int i = 0; i < TOGETHER; i++)
                sums[places[i]] = sum[i];
        }
    }
    return at;
}

/* Without `extras` it neither prefetches nor looks for long rows: short ones would pay for it. */
RG_INLINE int64_t TYPED(add_rows)(operation add, operation multiply, marking marks, bool extras,
                                  const rg_terms *terms, const rg_window *window) {
    const rg_csr a = terms->spgemm->a, b = terms->spgemm->b;
    const int64_t first_row = terms->spgemm->b_first_row, *b_offsets = b.offsets - first_row;
    const rg_terms row = *terms;
    rg_window to = *window;
    to.sums = HAS_VALUES ? (VALUE *)to.sums - to.base : NULL;
    to.flags -= to.base;
    RG_KEEP_AS_COMPUTED(b_offsets);
    RG_KEEP_AS_COMPUTED(to.sums);
    RG_KEEP_AS_COMPUTED(to.flags);
    int64_t listed = 0;
    for (int64_t entry = row.begin; entry < row.end; entry++) {
        const int64_t *offsets = b_offsets + a.columns[entry];
        const VALUE factor = TYPED(load)(a.values, entry);
        int64_t at = offsets[0], end = offsets[1];
        if (extras && entry < row.prefetch_end)
            rg_prefetch_row(a.columns + entry, first_row, &b, HAS_VALUES ? sizeof(VALUE) : 0);
        if (extras && end - at >= LONG_ROW && marks != LISTED) {
            if (marks == UNMARKED && b.columns[end - 1] - b.columns[at] == end - 1 - at) {
                TYPED(add_run)(add, multiply, factor, &b, at, end, &to);
                continue;
            }
            if (marks == UNMARKED && HAS_VALUES && end - at >= STREAMED_ROW)
                at =
                    TYPED(add_stream)(add, multiply, factor, &b, at, end,
                                      b_offsets[a.columns[entry + (entry + 1 < row.end)]], to.sums);
            for (; at + 4 <= end; at += 4)
#pragma GCC unroll 4
                for (int i = 0; i < 4; i++)
                    TYPED(add_entry)(add, multiply, marks, factor, &b, at + i, &to, 0);
        }
        for (; at < end; at++)
            listed = TYPED(add_entry)(add, multiply, marks, factor, &b, at, &to, listed);
    }
    return listed;
}

RG_INLINE int64_t TYPED(add_to_window)(operation add, operation multiply, marking marks,
                                       const rg_terms *terms, const rg_window *window) {
    if (terms->plain && marks != MARKED && marks != LISTED)
        return TYPED(add_rows)(add, multiply, marks, false, terms, window);
    return TYPED(add_rows)(add, multiply, marks, true, terms, window);
}

RG_INLINE int64_t TYPED(add_to_table)(operation add, operation multiply, const rg_terms *terms,
                                      const rg_table *table) {
    const rg_csr a = terms->spgemm->a, b = terms->spgemm->b;
    const int64_t first_row = terms->spgemm->b_first_row, end = terms->end;
    const rg_table to = *table;
    const int64_t most = INT64_C(1) << (to.log2_slots - 1);
    int64_t found = 0;
    for (int64_t entry = terms->begin; entry < end; entry++) {
        const int64_t *row = b.offsets + (a.columns[entry] - first_row);
        const VALUE factor = TYPED(load)(a.values, entry);
        if (entry < terms->prefetch_end)
            rg_prefetch_row(a.columns + entry, first_row, &b, HAS_VALUES ? sizeof(VALUE) : 0);
        int64_t at = rg_first_at_least(b.columns, row[0], row[1], to.first);
        for (int64_t stop = rg_first_at_least(b.columns, at, row[1], to.last + 1); at < stop;
             at++) {
            int32_t column = b.columns[at];
            uint32_t slot = rg_table_slot(to.keys, to.log2_slots, column);
            to.found[found] = column;
            found += to.keys[slot] == RG_NO_KEY;
            if (found > most)
                return RG_TABLE_FULL;
            to.keys[slot] = column;
            TYPED(add_term)(add, multiply, to.sums, slot, factor, TYPED(load)(b.values, at));
        }
    }
    return found;
}

RG_INLINE void TYPED(take)(operation add, VALUE *sums, int32_t base, const int32_t *places,
                           int64_t count, VALUE *values) {
    for (int64_t i = 0; HAS_VALUES && i < count; i++) {
        VALUE *sum = sums + (places[i] - base);
        values[i] = *sum;
        *sum = TYPED(identity)(add);
    }
}

RG_INLINE int64_t TYPED(add_outer)(operation add, operation multiply, const rg_spgemm *spgemm,
                                   int64_t first, int64_t end, VALUE *sums, uint8_t *flags) {
    const rg_csr a = spgemm->a, b = spgemm->b;
    int64_t products = 0;
    for (int64_t row = first; row < end; row++) {
        const int64_t begin = b.offsets[row], stop = b.offsets[row + 1], last = a.offsets[row + 1];
        const bool run =
            stop - begin >= LONG_ROW && b.columns[stop - 1] - b.columns[begin] == stop - 1 - begin;
        products += (last - a.offsets[row]) * (stop - begin);
        for (int64_t entry = a.offsets[row]; entry < last; entry++) {
            const int64_t start = a.columns[entry] * b.cols;
            const rg_window to = {.sums = HAS_VALUES ? sums + start : NULL, .flags = flags + start};
            const VALUE factor = TYPED(load)(a.values, entry);
            if (run) {
                TYPED(add_run)(add, multiply, factor, &b, begin, stop, &to);
                memset(flags + start + b.columns[begin], 1, (size_t)(stop - begin));
                continue;
            }
            for (int64_t at = begin; at < stop; at++)
                TYPED(add_entry)(add, multiply, FLAGGED, factor, &b, at, &to, 0);
        }
    }
    return products;
}

RG_INLINE void TYPED(fold)(operation add, VALUE *sums, const VALUE *others, int64_t count) {
    for (int64_t i = 0; HAS_VALUES && i < count; i++)
        sums[i] = TYPED(apply)(add, sums[i], others[i]);
}

#define DEFINE_ACCUMULATOR(id, name, add, multiply, domain)                                        \
    static void TYPED(id##_reset)(void *sums, int64_t count) {                                     \
        TYPED(reset)(add, sums, count);                                                            \
    }                                                                                              \
    static void TYPED(id##_scale)(const rg_terms *terms, void *values) {                           \
        TYPED(scale)(multiply, terms, values);                                                     \
    }                                                                                              \
    static void TYPED(id##_add)(const rg_terms *terms, const rg_window *window) {                  \
        TYPED(add_to_window)(add, multiply, UNMARKED, terms, window);                              \
    }                                                                                              \
    static void TYPED(id##_flag)(const rg_terms *terms, const rg_window *window) {                 \
        TYPED(add_to_window)(add, multiply, FLAGGED, terms, window);                               \
    }                                                                                              \
    static void TYPED(id##_mark)(const rg_terms *terms, const rg_window *window) {                 \
        TYPED(add_to_window)(add, multiply, MARKED, terms, window);                                \
    }                                                                                              \
    static int64_t TYPED(id##_list)(const rg_terms *terms, const rg_window *window) {              \
        return TYPED(add_to_window)(add, multiply, LISTED, terms, window);                         \
    }                                                                                              \
    static int64_t TYPED(id##_hash)(const rg_terms *terms, const rg_table *table) {                \
        return TYPED(add_to_table)(add, multiply, terms, table);                                   \
    }                                                                                              \
    static void TYPED(id##_take)(void *sums, int32_t base, const int32_t *places, int64_t count,   \
                                 void *values) {                                                   \
        TYPED(take)(add, sums, base, places, count, values);                                       \
    }                                                                                              \
    static int64_t TYPED(id##_outer)(const rg_spgemm *spgemm, int64_t first, int64_t end,          \
                                     void *sums, uint8_t *flags) {                                 \
        return TYPED(add_outer)(add, multiply, spgemm, first, end, sums, flags);                   \
    }                                                                                              \
    static void TYPED(id##_fold)(void *sums, const void *others, int64_t count) {                  \
        TYPED(fold)(add, sums, others, count);                                                     \
    }                                                                                              \
    static const rg_accumulator TYPED(id##_accumulator) =                                          \
        {                                                                                          \
            TYPED(id##_reset), TYPED(id##_scale), TYPED(id##_add),  TYPED(id##_flag),              \
            TYPED(id##_mark),  TYPED(id##_list),  TYPED(id##_hash), TYPED(id##_take),              \
            TYPED(id##_outer), TYPED(id##_fold),                                                   \
    };
RG_SEMIRINGS(DEFINE_ACCUMULATOR)

/* The compiler drops the accumulators that the type does not take. */
#define IN_NUMERIC HAS_VALUES
#define IN_ORDERED (HAS_VALUES && JOIN(RG, TYPE) != RG_C64 && JOIN(RG, TYPE) != RG_C128)
#define IN_BOOLEAN (!HAS_VALUES)
#define LIST_ACCUMULATOR(id, name, add, multiply, domain)                                          \
    IN_##domain ? &TYPED(id##_accumulator) : NULL,
static const rg_accumulator *const TYPED(accumulators)[] = {RG_SEMIRINGS(LIST_ACCUMULATOR)};

#undef TYPE
