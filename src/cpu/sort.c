#include "cpu/sort.h"

#include "cpu/tuning.h"

#include <string.h>

enum {
    LANES = 8,
    STEP = 2 * LANES,
    ALWAYS_RANKED = 32,
    MOST_RANKED = 96,
    DIGIT_BITS = 8,
    MOST_BITMAP_WORDS = 1024
};

typedef int32_t lanes __attribute__((vector_size(LANES * sizeof(int32_t))));

/* A number's place is the count of smaller ones: quadratic, but all in vectors. */
RG_CLONED static void sort_by_rank(int32_t *numbers, int64_t count, int32_t *sorted) {
    for (int lane = 0; lane < STEP; lane++)
        numbers[count + lane] = INT32_MAX; /* these all land on sorted[count] */
    for (int64_t at = 0; at < count; at += STEP) {
        lanes low, high, low_ranks = {0}, high_ranks = {0};
        memcpy(&low, numbers + at, sizeof low);
        memcpy(&high, numbers + at + LANES, sizeof high);
        for (int64_t other = 0; other < count; other++) {
            low_ranks -= low > numbers[other];
            high_ranks -= high > numbers[other];
        }
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++) {
            sorted[low_ranks[lane]] = numbers[at + lane];
            sorted[high_ranks[lane]] = numbers[at + LANES + lane];
        }
    }
}

static int32_t *sort_by_digits(int32_t *from, int64_t count, int64_t first, int64_t last,
                               int32_t *to) {
    enum { DIGITS = 1 << DIGIT_BITS };
    for (int shift = 0; (last - first) >> shift; shift += DIGIT_BITS) {
        int32_t starts[DIGITS] = {0};
        for (int64_t i = 0; i < count; i++)
            starts[(from[i] - first) >> shift & (DIGITS - 1)]++;
        for (int32_t digit = 0, total = 0; digit < DIGITS; digit++) {
            int32_t size = starts[digit];
            starts[digit] = total;
            total += size;
        }
        for (int64_t i = 0; i < count; i++)
            to[starts[(from[i] - first) >> shift & (DIGITS - 1)]++] = from[i];
        int32_t *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

static void sort_by_bitmap(int32_t *numbers, int64_t count, int32_t first, int64_t word_count) {
    uint64_t bits[MOST_BITMAP_WORDS];
    int32_t words[MOST_BITMAP_WORDS + RG_SORT_SLACK];
    memset(bits, 0, (size_t)word_count * sizeof *bits);
    for (int64_t i = 0; i < count; i++) {
        uint32_t place = (uint32_t)(numbers[i] - first);
        bits[place / 64] |= UINT64_C(1) << (place % 64);
    }
    rg_drain_bits(bits, words, rg_list_words(bits, word_count, words), first, numbers,
                  count + RG_SORT_SLACK);
}

int32_t *rg_put_in_order(int32_t *numbers, int64_t count, int64_t first, int64_t last,
                         int32_t *spare) {
    int64_t word_count = (last - first) / 64 + 1;
    if (count <= MOST_RANKED && (count <= ALWAYS_RANKED || word_count > count / 2)) {
        sort_by_rank(numbers, count, spare);
        return spare;
    }
    if (word_count > MOST_BITMAP_WORDS)
        return sort_by_digits(numbers, count, first, last, spare);
    sort_by_bitmap(numbers, count, (int32_t)first, word_count);
    return numbers;
}

/* Writes `stride` numbers at a time whether or not the word has as many bits left, which makes the
 * inner loop's length predictable. */
RG_INLINE void drain(int stride, uint64_t *bits, const int32_t *words, int64_t word_count,
                     int32_t base, int32_t *numbers, int64_t capacity) {
    const uint64_t stop = UINT64_C(1) << 63; /* keeps the count of trailing zeros defined */
    const int32_t *end = numbers + capacity;
    for (int64_t i = 0; i < word_count; i++) {
        uint64_t word = bits[words[i]];
        uint32_t first = (uint32_t)base + (uint32_t)words[i] * 64;
        int32_t *to = numbers;
        bits[words[i]] = 0;
        numbers += __builtin_popcountll(word);
        if (end - numbers < stride) {
            for (; word; word &= word - 1)
                *to++ = (int32_t)(first + (uint32_t)__builtin_ctzll(word));
            continue;
        }
        do {
#pragma GCC unroll 8
            for (int j = 0; j < stride; j++, word &= word - 1)
                *to++ = (int32_t)(first + (uint32_t)__builtin_ctzll(word | stop));
        } while (word);
    }
}

RG_CLONED void rg_drain_bits(uint64_t *bits, const int32_t *words, int64_t word_count, int32_t base,
                             int32_t *numbers, int64_t capacity) {
    if (2 * capacity <= 3 * word_count)
        drain(2, bits, words, word_count, base, numbers, capacity);
    else if (capacity <= 4 * word_count)
        drain(4, bits, words, word_count, base, numbers, capacity);
    else
        drain(8, bits, words, word_count, base, numbers, capacity);
}

int64_t rg_list_words(const uint64_t *bits, int64_t word_count, int32_t *words) {
    int64_t listed = 0;
#pragma GCC unroll 4
    for (int64_t word = 0; word < word_count; word++) {
        words[listed] = (int32_t)word;
        listed += bits[word] != 0;
    }
    return listed;
}
