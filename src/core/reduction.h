/* Reducing a row to one value: each entry becomes a partial result, and those are joined. */
#ifndef RG_CORE_REDUCTION_H
#define RG_CORE_REDUCTION_H

#include "core/scalar.h"

/* The maximum is not for complex types, nor the 2-norm for integers. */
typedef enum rg_reduction {
    RG_REDUCE_NONE,
    RG_REDUCE_SUM,
    RG_REDUCE_MAX,
    RG_REDUCE_1_NORM,
    RG_REDUCE_2_NORM,
    RG_REDUCTION_COUNT
} rg_reduction;

/* Squares would overflow or vanish at the ends of the range. So the 2-norm's partial result has a
 * band in `integer`, and sums the squares of values times RG_BAND_STEP, 1 or its inverse. */
enum { RG_SMALL_BAND, RG_MIDDLE_BAND, RG_LARGE_BAND };
#define RG_BAND_STEP 0x1p600

RG_SCALAR_FUNCTION rg_scalar rg_banded_square(rg_scalar x) {
    double size = fabs(x.real) + fabs(x.imaginary);
    uint64_t band = size > 0x1p400    ? RG_LARGE_BAND
                    : size < 0x1p-400 ? RG_SMALL_BAND
                                      : RG_MIDDLE_BAND;
    double scale = band == RG_MIDDLE_BAND  ? 1
                   : band == RG_SMALL_BAND ? RG_BAND_STEP
                                           : 1 / RG_BAND_STEP;
    double real = x.real * scale, imaginary = x.imaginary * scale;
    rg_scalar square = {real * real + imaginary * imaginary, 0, band};
    return square;
}

RG_SCALAR_FUNCTION rg_scalar rg_join_bands(rg_scalar x, rg_scalar y) {
    for (; x.integer < y.integer; x.integer++)
        x.real = x.real / RG_BAND_STEP / RG_BAND_STEP;
    for (; y.integer < x.integer; y.integer++)
        y.real = y.real / RG_BAND_STEP / RG_BAND_STEP;
    x.real += y.real;
    return x;
}

RG_SCALAR_FUNCTION rg_scalar rg_partial_of_nothing(rg_type type, rg_reduction reduction) {
    if (reduction != RG_REDUCE_MAX)
        return rg_whole(0);
    return rg_is_whole(type) ? rg_whole(type == RG_I64 ? UINT64_C(1) << 63 : 0)
                             : rg_floating(-INFINITY, 0);
}

RG_SCALAR_FUNCTION rg_scalar rg_partial_of(rg_type type, rg_reduction reduction, rg_scalar x) {
    if (reduction == RG_REDUCE_2_NORM)
        return rg_banded_square(x);
    if (reduction != RG_REDUCE_1_NORM)
        return x;
    if (rg_is_whole(type))
        return type == RG_I64 && (int64_t)x.integer < 0 ? rg_whole(0 - x.integer) : x;
    return rg_floating(rg_has_two_parts(type) ? hypot(x.real, x.imaginary) : fabs(x.real), 0);
}

RG_SCALAR_FUNCTION rg_scalar rg_join_partials(rg_type type, rg_reduction reduction, rg_scalar x,
                                              rg_scalar y) {
    if (reduction == RG_REDUCE_2_NORM)
        return rg_join_bands(x, y);
    return rg_apply(type, reduction == RG_REDUCE_MAX ? RG_MAX : RG_PLUS, x, y);
}

RG_SCALAR_FUNCTION rg_scalar rg_reduced(rg_reduction reduction, rg_scalar partial, bool empty) {
    if (empty || reduction != RG_REDUCE_2_NORM)
        return empty ? rg_whole(0) : partial;
    double root = sqrt(partial.real);
    if (partial.integer != RG_MIDDLE_BAND)
        root *= partial.integer == RG_LARGE_BAND ? RG_BAND_STEP : 1 / RG_BAND_STEP;
    return rg_floating(root, 0);
}

#endif
