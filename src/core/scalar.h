/* Arithmetic on one value of any type, shared by the backends' element-wise work. That work waits
 * for memory, so it computes in double precision and rounds once, as it stores. */
#ifndef RG_CORE_SCALAR_H
#define RG_CORE_SCALAR_H

#include "core/rows.h"

#include <math.h>

/* Inlined, so that the tests of a constant type vanish. */
#define RG_SCALAR_FUNCTION RG_ANYWHERE static inline __attribute__((always_inline))

/* Integers and bool use `integer`, and the other types the two parts. */
typedef struct rg_scalar {
    double real, imaginary;
    uint64_t integer;
} rg_scalar;

/* The names that RG_SEMIRINGS uses. */
typedef enum rg_operator { RG_PLUS, RG_TIMES, RG_MIN, RG_MAX, RG_PAIR } rg_operator;

#define RG_ADDITION(identifier, name, add, multiply, domain) RG_##add,
#define RG_MULTIPLICATION(identifier, name, add, multiply, domain) RG_##multiply,
static inline rg_operator rg_operator_of(rg_semiring semiring, bool multiplies) {
    static const rg_operator operators[2][RG_SEMIRING_COUNT] = {{RG_SEMIRINGS(RG_ADDITION)},
                                                                {RG_SEMIRINGS(RG_MULTIPLICATION)}};
    return operators[multiplies][semiring];
}
#undef RG_ADDITION
#undef RG_MULTIPLICATION

RG_SCALAR_FUNCTION bool rg_is_whole(rg_type type) {
    return type == RG_I64 || type == RG_U64 || type == RG_BOOL;
}

RG_SCALAR_FUNCTION bool rg_has_two_parts(rg_type type) {
    return type == RG_C64 || type == RG_C128;
}

RG_SCALAR_FUNCTION rg_scalar rg_floating(double real, double imaginary) {
    rg_scalar x = {real, imaginary, 0};
    return x;
}

RG_SCALAR_FUNCTION rg_scalar rg_whole(uint64_t integer) {
    rg_scalar x = {0, 0, integer};
    return x;
}

RG_SCALAR_FUNCTION rg_scalar rg_one(rg_type type) {
    return rg_is_whole(type) ? rg_whole(1) : rg_floating(1, 0);
}

RG_SCALAR_FUNCTION rg_scalar rg_load(rg_type type, const void *values, int64_t at) {
    const float *singles = (const float *)values;
    const double *doubles = (const double *)values;
    switch (type) {
    case RG_F32:
        return rg_floating(singles[at], 0);
    case RG_F64:
        return rg_floating(doubles[at], 0);
    case RG_C64:
        return rg_floating(singles[2 * at], singles[2 * at + 1]);
    case RG_C128:
        return rg_floating(doubles[2 * at], doubles[2 * at + 1]);
    case RG_BOOL:
        return rg_whole(1);
    default:
        return rg_whole(((const uint64_t *)values)[at]);
    }
}

/* Every NaN is stored as the positive quiet one, as --reproducible promises. */
RG_SCALAR_FUNCTION void rg_store_part(bool single, void *values, int64_t at, double part) {
    if (single)
        ((float *)values)[at] = isnan(part) ? NAN : (float)part;
    else
        ((double *)values)[at] = isnan(part) ? (double)NAN : part;
}

RG_SCALAR_FUNCTION void rg_store(rg_type type, void *values, int64_t at, rg_scalar x) {
    if (rg_has_two_parts(type)) {
        rg_store_part(type == RG_C64, values, 2 * at, x.real);
        rg_store_part(type == RG_C64, values, 2 * at + 1, x.imaginary);
    } else if (!rg_is_whole(type)) {
        rg_store_part(type == RG_F32, values, at, x.real);
    } else if (type != RG_BOOL) {
        ((uint64_t *)values)[at] = x.integer;
    }
}

RG_SCALAR_FUNCTION bool rg_is_less(rg_type type, rg_scalar x, rg_scalar y) {
    if (type == RG_I64)
        return (int64_t)x.integer < (int64_t)y.integer;
    return rg_is_whole(type) ? x.integer < y.integer : x.real < y.real;
}

RG_SCALAR_FUNCTION rg_scalar rg_times(rg_type type, rg_scalar x, rg_scalar y) {
    if (rg_has_two_parts(type))
        return rg_floating(x.real * y.real - x.imaginary * y.imaginary,
                           x.real * y.imaginary + x.imaginary * y.real);
    return rg_is_whole(type) ? rg_whole(x.integer * y.integer) : rg_floating(x.real * y.real, 0);
}

RG_SCALAR_FUNCTION rg_scalar rg_apply(rg_type type, rg_operator op, rg_scalar x, rg_scalar y) {
    if (op == RG_PLUS)
        return rg_is_whole(type) ? rg_whole(x.integer + y.integer)
                                 : rg_floating(x.real + y.real, x.imaginary + y.imaginary);
    if (op == RG_TIMES)
        return rg_times(type, x, y);
    if (op == RG_PAIR)
        return rg_one(type);
    return isnan(y.real) || (op == RG_MIN ? rg_is_less(type, y, x) : rg_is_less(type, x, y)) ? y
                                                                                             : x;
}

/* For floating types. */
RG_SCALAR_FUNCTION rg_scalar rg_divide(rg_type type, rg_scalar x, rg_scalar y) {
    if (!rg_has_two_parts(type) || y.imaginary == 0)
        return rg_floating(x.real / y.real, x.imaginary / y.real);
    double size = hypot(y.real, y.imaginary); /* its square might overflow */
    x = rg_times(type, x, rg_floating(y.real / size, -y.imaginary / size));
    return rg_floating(x.real / size, x.imaginary / size);
}

RG_SCALAR_FUNCTION rg_scalar rg_raise_by_squaring(rg_type type, rg_scalar x, uint64_t exponent) {
    if (exponent == 0)
        return rg_one(type);
    for (; exponent % 2 == 0; exponent /= 2)
        x = rg_times(type, x, x);
    rg_scalar result = x;
    while ((exponent /= 2) > 0) {
        x = rg_times(type, x, x);
        if (exponent % 2 == 1)
            result = rg_times(type, result, x);
    }
    return result;
}

/* An integer's exponent is whole and not negative. A complex number's power is the principal one.
 */
RG_SCALAR_FUNCTION rg_scalar rg_raise(rg_type type, rg_scalar x, double exponent) {
    double most_by_squaring = rg_has_two_parts(type) ? 64 : 4;
    if (rg_is_whole(type) || (fabs(exponent) <= most_by_squaring && exponent == (int)exponent)) {
        x = exponent < 0 ? rg_divide(type, rg_one(type), x) : x;
        return rg_raise_by_squaring(type, x, (uint64_t)fabs(exponent));
    }
    if (!rg_has_two_parts(type))
        return rg_floating(exponent == 0.5 ? sqrt(x.real) : pow(x.real, exponent), 0);
    double size = pow(hypot(x.real, x.imaginary), exponent);
    double angle = exponent * atan2(x.imaginary, x.real);
    return rg_floating(size * cos(angle), size * sin(angle));
}

#endif
