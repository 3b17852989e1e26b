/* A row as dense sums and a bitmap, over just the columns that its products span. The bitmap gives
 * the columns in order. */
#include "cpu/row.h"
#include "cpu/sort.h"

#include <string.h>

static int64_t word_count(const rg_row *row) {
    return rg_extent_width(row->extent) / 64;
}

/* Reading every word is cheaper than listing and sorting them once there are enough marks. */
static rg_path choose_path(const rg_row *row) {
    /* Setting a byte is cheaper than setting a bit, by enough to gather a busy window's flags. */
    const int64_t width = rg_extent_width(row->extent);
    if (!row->packed->offsets && width <= RG_WIDEST_FLAGGED && row->extent.products >= width / 4)
        return RG_PATH_FLAGS;
    if (!row->packed->offsets)
        return row->extent.products >= word_count(row) / 2 ? RG_PATH_SWEEP : RG_PATH_LIST;
    return row->extent.products >= row->packed->density * (double)word_count(row) / 2
               ? RG_PATH_PACKED_SWEEP
               : RG_PATH_PACKED_LIST;
}

static bool sweeps(rg_path path) {
    return path != RG_PATH_LIST && path != RG_PATH_PACKED_LIST;
}

/* Turns the flags into bits, and clears them. */
RG_CLONED static void gather_flags(const rg_window *window, int64_t words) {
    for (int64_t word = 0; word < words; word++) {
        uint64_t eights[8], any = 0;
        memcpy(eights, window->flags + 64 * word, sizeof eights);
        for (int i = 0; i < 8; i++)
            any |= eights[i];
        if (!any)
            continue;
        window->bits[word] |= rg_bits_of_flags(window->flags + 64 * word);
        memset(window->flags + 64 * word, 0, sizeof eights);
    }
}

/* Sets the bits. Returns the number of words listed, or for a sweep the number there are. */
RG_INLINE int64_t mark(const rg_row *row, rg_path path, const rg_accumulator *accumulator,
                       const rg_window *window) {
    if (path == RG_PATH_LIST)
        return accumulator->add_and_list(&row->terms, window);
    if (path == RG_PATH_PACKED_LIST)
        return rg_packed_list(row->packed, &row->terms, window);
    if (path == RG_PATH_FLAGS) {
        accumulator->add_and_flag(&row->terms, window);
        gather_flags(window, word_count(row));
    } else if (path == RG_PATH_SWEEP) {
        accumulator->add_and_mark(&row->terms, window);
    } else {
        rg_packed_mark(row->packed, &row->terms, window, word_count(row));
    }
    return word_count(row);
}

/* Counts the bits and clears them, unless a sweep finds at most `most_left`. */
RG_CLONED static int64_t tally(const rg_window *window, bool sweep, int64_t words,
                               int64_t most_left) {
    uint64_t *bits = window->bits;
    int64_t count = 0;
    if (sweep) {
#pragma GCC unroll 4
        for (int64_t word = 0; word < words; word++)
            count += __builtin_popcountll(bits[word]);
        if (count > most_left)
            memset(bits, 0, (size_t)words * sizeof *bits);
        return count;
    }
    for (int64_t i = 0; i < words; i++) {
        count += __builtin_popcountll(bits[window->words[i]]);
        bits[window->words[i]] = 0;
    }
    return count;
}

/* Clears the bits that the mask names, and counts those that were set. Unless `columns` is NULL,
 * it receives them. */
static int64_t extract_mask(const rg_row *row, const rg_window *window, int32_t *columns) {
    int64_t at = rg_first_at_least(row->mask, 0, row->mask_length, row->extent.first), count = 0;
    for (; at < row->mask_length && row->mask[at] <= row->extent.last; at++) {
        uint32_t place = (uint32_t)(row->mask[at] - window->base);
        uint64_t bit = window->bits[place / 64] & UINT64_C(1) << (place % 64);
        window->bits[place / 64] ^= bit;
        if (columns && count < row->length)
            columns[count] = row->mask[at];
        count += bit != 0;
    }
    return count;
}

/* As `mark`, for a sweep. A row with many products for each column that it spans is marked in
 * growing pieces, and the rest are skipped once it is full. */
static int64_t mark_until_full(const rg_row *row, rg_path path, const rg_window *window) {
    enum { PRODUCTS_A_COLUMN = 8 };
    const int64_t span = (int64_t)row->extent.last - row->extent.first + 1, end = row->terms.end;
    int64_t entries =
        PRODUCTS_A_COLUMN * span * (end - row->terms.begin) / row->extent.products + 1;
    rg_row piece = *row;
    for (; piece.terms.begin < end; piece.terms.begin = piece.terms.end, entries *= 2) {
        piece.terms.end = rg_least(piece.terms.begin + entries, end);
        if (tally(window, true, mark(&piece, path, rg_pattern_accumulator, window), span) == span)
            break;
    }
    return word_count(row);
}

int64_t rg_window_count(const rg_row *row, rg_scratch *scratch, rg_saver *saver) {
    rg_window *window = &scratch->window;
    window->base = row->extent.first & ~63;
    rg_path path = choose_path(row);
    bool may_fill_up =
        sweeps(path) && row->extent.products / 16 > row->extent.last - row->extent.first;
    int64_t words = may_fill_up ? mark_until_full(row, path, window)
                                : mark(row, path, rg_pattern_accumulator, window);
    int64_t inside = row->masked ? extract_mask(row, window, NULL) : 0;
    int64_t most_saved =
        sweeps(path) ? rg_least(rg_worth_saving(row->extent), saver->end - saver->next) : 0;
    int64_t outside = tally(window, sweeps(path), words, most_saved);
    if (outside > 0 && outside <= most_saved) {
        rg_drain_bits(window->bits, window->words,
                      rg_list_words(window->bits, words, window->words), window->base,
                      saver->columns + saver->next, outside);
        saver->next += outside;
    }
    return row->masked && !row->complement ? inside : outside;
}

RG_INLINE void write_columns(const rg_row *row, rg_scratch *scratch, bool sweep, int64_t words) {
    const rg_window *window = &scratch->window;
    if (row->masked && !row->complement) {
        extract_mask(row, window, row->columns);
        tally(window, sweep, words, 0);
        return;
    }
    if (row->masked)
        extract_mask(row, window, NULL);
    const int32_t *in_order = window->words;
    if (sweep)
        words = rg_list_words(window->bits, words, window->words);
    else
        in_order = rg_put_in_order(window->words, words, 0, word_count(row) - 1, scratch->spare);
    rg_drain_bits(window->bits, in_order, words, window->base, row->columns, row->length);
}

RG_INLINE void take_values(const rg_row *row, const rg_window *window) {
    row->accumulator->take(window->sums, window->base, row->columns, row->length, row->values);
}

rg_path rg_window_fill(const rg_row *row, rg_scratch *scratch) {
    rg_window *window = &scratch->window;
    window->base = row->extent.first & ~63;
    rg_path path = row->columns_known ? RG_PATH_VALUES : choose_path(row);
    bool in_one_pass =
        !row->masked && (path == RG_PATH_LIST || path == RG_PATH_SWEEP || path == RG_PATH_FLAGS);
    if (!row->columns_known)
        write_columns(
            row, scratch, sweeps(path),
            mark(row, path, in_one_pass ? row->accumulator : rg_pattern_accumulator, window));
    /* Masked rows leave sums outside the mask behind, so each first resets those it will read. */
    if (row->masked)
        take_values(row, window);
    if (!in_one_pass)
        row->accumulator->add(&row->terms, window);
    take_values(row, window);
    return path;
}
