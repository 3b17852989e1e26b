/* A row that top-k will cut is never stored: its sums go from the window to a shortlist. */
#include "cpu/row.h"
#include "cpu/sort.h"

enum { WORD = 64, LEAST_PRODUCTS_A_WORD = 4 };

/* The real values that cannot get into a shortlist as it stands. */
typedef struct interval {
    double low, high;
} interval;

static interval hopeless_for(const rg_shortlist *list) {
    const rg_pruning *rules = &list->sieve->rules;
    if (list->barred && rules->keep == RG_KEEP_MAGNITUDE)
        return (interval){-fabs(list->weakest), fabs(list->weakest)};
    if (list->barred)
        return rules->keep == RG_KEEP_LARGEST ? (interval){-INFINITY, list->weakest}
                                              : (interval){list->weakest, INFINITY};
    if (rules->at_least && (rules->least > 0 || !rules->drop))
        return (interval){-INFINITY, nextafter(rules->least, -INFINITY)};
    return rules->drop ? (interval){-rules->tolerance, rules->tolerance} : (interval){1, 0};
}

/* Rounds inwards. */
static interval in_single_precision(interval range) {
    float low = (float)range.low, high = (float)range.high;
    return (interval){low < range.low ? nextafterf(low, INFINITY) : low,
                      high > range.high ? nextafterf(high, -INFINITY) : high};
}

/* Resets words of sums, in vectors, up to the first with a sum that is not hopeless, which it
 * returns. `hopeful` gets a bit for each such sum there. */
#define DEFINE_SCREEN(name, real, flag)                                                            \
    RG_CLONED static int64_t name(void *window, int64_t word, int64_t words, interval hopeless,    \
                                  double identity, uint64_t *hopeful) {                            \
        const real low = (real)hopeless.low, high = (real)hopeless.high;                           \
        for (; word < words; word++) {                                                             \
            real *sums = (real *)window + word * WORD; /* NOLINT(bugprone-macro-parentheses) */    \
            flag all = -1;                                                                         \
            _Pragma("omp simd reduction(& : all)") for (int i = 0; i < WORD; i++) all &=           \
                (sums[i] >= low) & (sums[i] <= high) ? (flag)-1 : 0;                               \
            if (!all) {                                                                            \
                uint8_t flags[WORD];                                                               \
                for (int i = 0; i < WORD; i++)                                                     \
                    flags[i] = !((sums[i] >= low) & (sums[i] <= high));                            \
                *hopeful = rg_bits_of_flags(flags);                                                \
                break;                                                                             \
            }                                                                                      \
            for (int i = 0; i < WORD; i++)                                                         \
                sums[i] = (real)identity;                                                          \
        }                                                                                          \
        return word;                                                                               \
    }
DEFINE_SCREEN(screen_singles, float, int32_t)
DEFINE_SCREEN(screen_doubles, double, int64_t)

RG_INLINE int64_t list_columns(uint64_t bits, int64_t first, int32_t *columns) {
    int64_t count = 0;
    for (; bits; bits &= bits - 1)
        columns[count++] = (int32_t)(first + __builtin_ctzll(bits));
    return count;
}

static void offer(const rg_row *row, const rg_window *window, const int32_t *columns, int64_t count,
                  rg_shortlist *list) {
    double values[2 * RG_OFFERED_AT_ONCE];
    row->accumulator->take(window->sums, window->base, columns, count, values);
    rg_shortlist_offer(list, columns, values, count);
}

/* For a row of real values that fills much of its window. Unless `marked`, the rules remove zeros,
 * so it does not matter which sums had terms. */
static void screen(const rg_row *row, const rg_window *window, bool marked, rg_shortlist *list) {
    const bool single = list->type == RG_F32;
    const int64_t words = rg_extent_width(row->extent) / WORD;
    double first_sum[1];
    row->accumulator->reset(first_sum, 1);
    const double identity = rg_load(list->type, first_sum, 0).real;
    for (int64_t word = 0;; word++) {
        uint64_t hopeful = 0;
        interval hopeless = hopeless_for(list);
        word = single ? screen_singles(window->sums, word, words, in_single_precision(hopeless),
                                       identity, &hopeful)
                      : screen_doubles(window->sums, word, words, hopeless, identity, &hopeful);
        if (word == words)
            break;
        int32_t columns[WORD];
        hopeful &= marked ? window->bits[word] : UINT64_MAX;
        offer(row, window, columns, list_columns(hopeful, window->base + word * WORD, columns),
              list);
        row->accumulator->reset(rg_item(window->sums, word * WORD, (size_t)row->value_bytes), WORD);
    }
    if (marked)
        memset(window->bits, 0, (size_t)words * sizeof *window->bits);
}

static void offer_marked(const rg_row *row, const rg_window *window, const int32_t *words,
                         int64_t word_count, rg_shortlist *list) {
    int32_t columns[RG_OFFERED_AT_ONCE];
    int64_t count = 0;
    for (int64_t i = 0; i < word_count; i++) {
        uint64_t *bits = &window->bits[words[i]];
        count += list_columns(*bits, window->base + (int64_t)words[i] * WORD, columns + count);
        *bits = 0;
        if (count > RG_OFFERED_AT_ONCE - WORD || i + 1 == word_count) {
            offer(row, window, columns, count, list);
            count = 0;
        }
    }
}

rg_path rg_window_shortlist(const rg_row *row, rg_scratch *scratch, rg_shortlist *list) {
    rg_window *window = &scratch->window;
    const int64_t words = rg_extent_width(row->extent) / WORD;
    window->base = row->extent.first & ~(WORD - 1);
    if ((list->type == RG_F32 || list->type == RG_F64) &&
        row->extent.products >= LEAST_PRODUCTS_A_WORD * words) {
        bool marked = rg_operator_of(row->terms.spgemm->semiring, false) != RG_PLUS ||
                      list->sieve->rules.keep == RG_KEEP_SMALLEST ||
                      rg_value_passes(list->sieve, RG_F64, rg_floating(0, 0));
        (marked ? row->accumulator->add_and_mark : row->accumulator->add)(&row->terms, window);
        screen(row, window, marked, list);
        return RG_PATH_BEST_SCREEN;
    }
    if (row->extent.products >= words / 2) {
        row->accumulator->add_and_mark(&row->terms, window);
        offer_marked(row, window, window->words, rg_list_words(window->bits, words, window->words),
                     list);
    } else {
        int64_t listed = row->accumulator->add_and_list(&row->terms, window);
        offer_marked(row, window,
                     rg_put_in_order(window->words, listed, 0, words - 1, scratch->spare), listed,
                     list);
    }
    return RG_PATH_BEST_WINDOW;
}
