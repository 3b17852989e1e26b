/* Scaling by powers of ten in 64-bit arithmetic, which parsing and printing share. */
#ifndef RG_IO_TEXT_POWERS_H
#define RG_IO_TEXT_POWERS_H

#include <stdbool.h>
#include <stdint.h>

enum { RG_MAX_POWER = 350 };

/* significand * 2^exponent, with the significand's top bit set. */
typedef struct rg_binary {
    uint64_t significand;
    int exponent;
} rg_binary;

/* 10^p is at [RG_MAX_POWER + p], too low by less than 1.001 units of its last place. */
extern rg_binary rg_powers_of_ten[2 * RG_MAX_POWER + 1];

/* number * 10^power, for a number above 0. The significand is at least 2^62, and too low by less
 * than 3. */
static inline rg_binary rg_scale_by_ten(uint64_t number, int power) {
    rg_binary ten = rg_powers_of_ten[RG_MAX_POWER + power];
    int shift = __builtin_clzll(number);
    unsigned __int128 product = (unsigned __int128)(number << shift) * ten.significand;
    return (rg_binary){(uint64_t)(product >> 64), ten.exponent + 64 - shift};
}

/* The bits of the double nearest to digits * 10^power, after Eisel and Lemire. `truncated` says
 * that 19 digits were kept of more. Fails if the result is not normal, or is too near a tie to
 * tell. */
static inline bool rg_round_decimal(uint64_t digits, int64_t power, bool truncated,
                                    uint64_t *bits) {
    if (power < -RG_MAX_POWER || power > RG_MAX_POWER)
        return false;
    rg_binary scaled = rg_scale_by_ten(digits, (int)power);
    int dropped = 10 + (int)(scaled.significand >> 63);
    uint64_t half = UINT64_C(1) << (dropped - 1), rest = scaled.significand & (2 * half - 1);
    int biased_exponent = scaled.exponent + dropped + 1075;
    if (half - rest <= (truncated ? 20U : 3U) || biased_exponent < 1 || biased_exponent > 2046)
        return false;
    /* The leading bit, and any carry from rounding, add to the exponent. */
    *bits =
        ((uint64_t)(biased_exponent - 1) << 52) + (scaled.significand >> dropped) + (rest > half);
    return true;
}

#endif
