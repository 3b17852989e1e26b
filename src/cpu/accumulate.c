#include "cpu/accumulate.h"

#include <math.h>

/* The names that RG_SEMIRINGS uses. */
typedef enum operation { PLUS, TIMES, MIN, MAX, PAIR } operation;

typedef enum marking { UNMARKED, FLAGGED, MARKED, LISTED } marking;

/* From these lengths on, a row of B repays an unrolled loop, and one that prefetches. */
enum { LONG_ROW = 24, STREAMED_ROW = 96 };

/* Each type has `apply`, and the `identity` of each addition. That of PLUS is -0.0, which alone
 * leaves both zeros as they are. Integers wrap by computing in an unsigned type. */
#define ORDERED_ALGEBRA(suffix, type, arithmetic, is_nan, zero, lowest, highest)                   \
    typedef type value_##suffix;                                                                   \
    RG_INLINE type identity_##suffix(operation add) {                                              \
        return add == PLUS ? (zero) : add == MIN ? (highest) : (lowest);                           \
    }                                                                                              \
    RG_INLINE type apply_##suffix(operation op, type x, type y) {                                  \
        if (op == MIN || op == MAX)                                                                \
            return is_nan(y) || (op == MIN ? y < x : y > x) ? y : x;                               \
        if (op == PLUS)                                                                            \
            return (type)((arithmetic)x + (arithmetic)y);                                          \
        return op == TIMES ? (type)((arithmetic)x * (arithmetic)y) : 1;                            \
    }

#define COMPLEX_ALGEBRA(suffix, part)                                                              \
    typedef struct {                                                                               \
        part re, im;                                                                               \
    } value_##suffix;                                                                              \
    RG_INLINE value_##suffix identity_##suffix(operation add) {                                    \
        (void)add;                                                                                 \
        return (value_##suffix){-0.0F, -0.0F};                                                     \
    }                                                                                              \
    RG_INLINE value_##suffix apply_##suffix(operation op, value_##suffix x, value_##suffix y) {    \
        if (op == PLUS)                                                                            \
            return (value_##suffix){x.re + y.re, x.im + y.im};                                     \
        if (op == TIMES)                                                                           \
            return (value_##suffix){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};         \
        return (value_##suffix){1, 0};                                                             \
    }

#define NEVER(value) false
ORDERED_ALGEBRA(F32, float, float, isnan, -0.0F, -INFINITY, INFINITY)
ORDERED_ALGEBRA(F64, double, double, isnan, -0.0, -HUGE_VAL, HUGE_VAL)
ORDERED_ALGEBRA(I64, int64_t, uint64_t, NEVER, 0, INT64_MIN, INT64_MAX)
ORDERED_ALGEBRA(U64, uint64_t, uint64_t, NEVER, 0, 0, UINT64_MAX)
ORDERED_ALGEBRA(BOOL, uint8_t, unsigned, NEVER, 0, 0, 1)
COMPLEX_ALGEBRA(C64, float)
COMPLEX_ALGEBRA(C128, double)

#define TYPE F32
#include "cpu/accumulate_type.inc"
#define TYPE F64
#include "cpu/accumulate_type.inc"
#define TYPE C64
#include "cpu/accumulate_type.inc"
#define TYPE C128
#include "cpu/accumulate_type.inc"
#define TYPE I64
#include "cpu/accumulate_type.inc"
#define TYPE U64
#include "cpu/accumulate_type.inc"
#define TYPE BOOL
#include "cpu/accumulate_type.inc"

#define ACCUMULATORS_OF(identifier, ...) accumulators_##identifier,

const rg_accumulator *rg_accumulator_for(rg_type type, rg_semiring semiring) {
    static const rg_accumulator *const *const of_type[] = {RG_TYPES(ACCUMULATORS_OF)};
    return of_type[type][semiring];
}

const rg_accumulator *const rg_pattern_accumulator = &OR_AND_accumulator_BOOL;
