/* The pruning rules for one entry, shared by the backends. Values are compared as unsigned keys,
 * which is exact for 64-bit integers too. NaN has the greatest key in every order. */
#ifndef RG_CORE_SIEVE_H
#define RG_CORE_SIEVE_H

#include "core/pruning.h"
#include "core/scalar.h"

#define RG_SIGN_BIT (UINT64_C(1) << 63)

RG_SCALAR_FUNCTION uint64_t rg_real_key(rg_keep keep, double value) {
    uint64_t bits = 0;
    value += 0.0; /* so that the two zeros tie */
    memcpy(&bits, &value, sizeof bits);
    uint64_t rising = bits ^ ((0 - (bits >> 63)) | RG_SIGN_BIT);
    uint64_t key = keep == RG_KEEP_MAGNITUDE ? bits & ~RG_SIGN_BIT
                   : keep == RG_KEEP_LARGEST ? rising
                                             : ~rising;
    return isnan(value) ? UINT64_MAX : key;
}

/* The value that ranks higher has the greater key. */
RG_SCALAR_FUNCTION uint64_t rg_rank_key(rg_type type, rg_keep keep, rg_scalar x) {
    if (!rg_is_whole(type))
        return rg_real_key(keep, rg_has_two_parts(type) ? hypot(x.real, x.imaginary) : x.real);
    if (keep == RG_KEEP_MAGNITUDE)
        return type == RG_I64 && x.integer >= RG_SIGN_BIT ? 0 - x.integer : x.integer;
    uint64_t rising = type == RG_I64 ? x.integer ^ RG_SIGN_BIT : x.integer;
    return keep == RG_KEEP_LARGEST ? rising : ~rising;
}

typedef struct rg_sieve {
    rg_pruning rules;
    uint64_t dropped; /* the greatest key of a magnitude that `drop` removes */
    uint64_t too_low; /* the greatest key of a signed value that `at_least` removes */
} rg_sieve;

static inline rg_sieve rg_sieve_for(rg_type type, const rg_pruning *pruning) {
    rg_sieve sieve = {*pruning, rg_real_key(RG_KEEP_MAGNITUDE, pruning->tolerance),
                      rg_real_key(RG_KEEP_LARGEST, pruning->least) - 1};
    if (!rg_is_whole(type))
        return sieve;
    double least = ceil(pruning->least), lowest = type == RG_I64 ? -0x1p63 : 0;
    sieve.dropped = pruning->tolerance < 0x1p64 ? (uint64_t)pruning->tolerance : UINT64_MAX;
    sieve.rules.at_least = pruning->at_least && least > lowest;
    sieve.too_low = UINT64_MAX;
    if (least > lowest && least < lowest + 0x1p64) {
        rg_scalar bound = rg_whole(least < 0 ? (uint64_t)(int64_t)least : (uint64_t)least);
        sieve.too_low = rg_rank_key(type, RG_KEEP_LARGEST, bound) - 1;
    }
    return sieve;
}

RG_SCALAR_FUNCTION bool rg_value_passes(const rg_sieve *sieve, rg_type type, rg_scalar x) {
    return (!sieve->rules.drop || rg_rank_key(type, RG_KEEP_MAGNITUDE, x) > sieve->dropped) &&
           (!sieve->rules.at_least || rg_rank_key(type, RG_KEEP_LARGEST, x) > sieve->too_low);
}

RG_SCALAR_FUNCTION int64_t rg_doubled_diagonal(const rg_pruning *rules, int64_t row) {
    return rules->doubled_diagonal ? rules->doubled_diagonal[row] : 2 * (rules->first_row + row);
}

RG_SCALAR_FUNCTION bool rg_place_passes(const rg_pruning *rules, int64_t doubled_diagonal,
                                        int32_t column) {
    int64_t right = 2 * (int64_t)column - doubled_diagonal;
    if (right == 0)
        return !rules->no_diagonal;
    return rules->part == RG_PART_ALL || rules->part == (right < 0 ? RG_PART_LOWER : RG_PART_UPPER);
}

#endif
