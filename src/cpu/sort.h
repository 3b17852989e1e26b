/* Puts distinct, non-negative numbers in order, with few branches that depend on them. */
#ifndef RG_CPU_SORT_H
#define RG_CPU_SORT_H

#include <stdint.h>

/* The items of room that an array needs past its end. */
enum { RG_SORT_SLACK = 16 };

/* The numbers lie between `first` and `last`. `numbers` and `spare`, both with slack, are
 * overwritten; the one that holds the result is returned. */
int32_t *rg_put_in_order(int32_t *numbers, int64_t count, int64_t first, int64_t last,
                         int32_t *spare);

/* Writes, in order, base + the place of each set bit in the listed words of `bits`, and clears
 * them. It may write anything in the rest of `capacity`. */
void rg_drain_bits(uint64_t *bits, const int32_t *words, int64_t word_count, int32_t base,
                   int32_t *numbers, int64_t capacity);

/* Lists the words that are not zero, in an array with slack. */
int64_t rg_list_words(const uint64_t *bits, int64_t word_count, int32_t *words);

#endif
