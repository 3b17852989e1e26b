/* Converting one value to another type, alike on every backend. */
#ifndef RG_CORE_CONVERT_H
#define RG_CORE_CONVERT_H

#include "core/rows.h"

#include <math.h>

RG_BEGIN_C

enum rg_flaw {
    RG_LOSES_IMAGINARY = 1,
    RG_OUT_OF_RANGE = 2,
    RG_LOSES_FRACTION = 4,
    RG_REFUSED = 7,   /* any of those */
    RG_WRAPS = 8,     /* a u64 value is negative in i64 */
    RG_OVERFLOWS = 16 /* a finite value is infinite in single precision */
};

typedef struct rg_number {
    double real, imaginary;
} rg_number;

/* A pattern's values are 1. */
RG_ANYWHERE static inline rg_number rg_load_number(rg_type type, const void *values, int64_t e) {
    rg_number x = {1, 0};
    if (type == RG_F32) {
        x.real = ((const float *)values)[e];
    } else if (type == RG_F64) {
        x.real = ((const double *)values)[e];
    } else if (type == RG_I64) {
        x.real = (double)((const int64_t *)values)[e];
    } else if (type == RG_U64) {
        x.real = (double)((const uint64_t *)values)[e];
    } else if (type == RG_C64) {
        x.real = ((const float *)values)[2 * e];
        x.imaginary = ((const float *)values)[2 * e + 1];
    } else if (type == RG_C128) {
        x.real = ((const double *)values)[2 * e];
        x.imaginary = ((const double *)values)[2 * e + 1];
    }
    return x;
}

RG_ANYWHERE static inline unsigned rg_store_single(float *value, double x) {
    *value = (float)x;
    return isinf(*value) && isfinite(x) ? RG_OVERFLOWS : 0;
}

RG_ANYWHERE static inline unsigned rg_store_integer(rg_type type, uint64_t *value, double x) {
    if (!(x >= -0x1p63 && x < (type == RG_I64 ? 0x1p63 : 0x1p64)))
        return RG_OUT_OF_RANGE;
    *value = x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x;
    return x == trunc(x) ? 0 : RG_LOSES_FRACTION;
}

/* Writes to[e] = from[e], and returns its flaws. `to_type` is not RG_BOOL. Between two integer
 * types `to` may be NULL, to learn the flaws alone. */
RG_ANYWHERE static inline unsigned rg_convert_value(rg_type to_type, void *to, rg_type from_type,
                                                    const void *from, int64_t e) {
    bool to_integer = to_type == RG_I64 || to_type == RG_U64;
    if (to_integer && (from_type == RG_I64 || from_type == RG_U64)) {
        uint64_t bits = ((const uint64_t *)from)[e];
        if (to)
            ((uint64_t *)to)[e] = bits;
        return from_type == RG_U64 && to_type == RG_I64 && bits >> 63 ? RG_WRAPS : 0;
    }
    rg_number x = rg_load_number(from_type, from, e);
    if (to_type == RG_C64)
        return rg_store_single((float *)to + 2 * e, x.real) |
               rg_store_single((float *)to + 2 * e + 1, x.imaginary);
    if (to_type == RG_C128) {
        ((double *)to)[2 * e] = x.real;
        ((double *)to)[2 * e + 1] = x.imaginary;
        return 0;
    }
    if (x.imaginary != 0)
        return RG_LOSES_IMAGINARY;
    if (to_integer)
        return rg_store_integer(to_type, (uint64_t *)to + e, x.real);
    if (to_type == RG_F32)
        return rg_store_single((float *)to + e, x.real);
    ((double *)to)[e] = x.real;
    return 0;
}

RG_END_C

#endif
