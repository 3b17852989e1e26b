/* The value types and semirings. Every backend generates its kernels from these two tables. */
#ifndef RG_CORE_ALGEBRA_H
#define RG_CORE_ALGEBRA_H

#include "core/status.h"

#include <stdbool.h>
#include <stddef.h>

RG_BEGIN_C

/* X(identifier, name, bytes). Complex values are (real, imaginary) pairs. A bool matrix stores no
 * values: every stored entry is true. */
#define RG_TYPES(X)                                                                                \
    X(F32, "f32", 4)                                                                               \
    X(F64, "f64", 8)                                                                               \
    X(C64, "c64", 8)                                                                               \
    X(C128, "c128", 16)                                                                            \
    X(I64, "i64", 8)                                                                               \
    X(U64, "u64", 8)                                                                               \
    X(BOOL, "bool", 0)

/* X(identifier, name, add, multiply, domain). A new semiring is one more line here.
 *   add:      PLUS, MIN or MAX. MIN and MAX return NaN if either argument is NaN.
 *   multiply: TIMES, PLUS, MIN, MAX, or PAIR, which is 1 whatever the arguments.
 *   domain:   NUMERIC (all but bool), ORDERED (nor complex) or BOOLEAN (the pattern alone).
 * Integers wrap modulo 2^64. */
#define RG_SEMIRINGS(X)                                                                            \
    X(PLUS_TIMES, "plus-times", PLUS, TIMES, NUMERIC)                                              \
    X(MIN_PLUS, "min-plus", MIN, PLUS, ORDERED)                                                    \
    X(MAX_TIMES, "max-times", MAX, TIMES, ORDERED)                                                 \
    X(PLUS_PAIR, "plus-pair", PLUS, PAIR, NUMERIC)                                                 \
    X(OR_AND, "or-and", MAX, PAIR, BOOLEAN)

#define RG_ENUMERATOR(identifier, ...) RG_##identifier,
typedef enum rg_type { RG_TYPES(RG_ENUMERATOR) RG_TYPE_COUNT } rg_type;
typedef enum rg_semiring { RG_SEMIRINGS(RG_ENUMERATOR) RG_SEMIRING_COUNT } rg_semiring;
#undef RG_ENUMERATOR

typedef enum rg_domain { RG_NUMERIC, RG_ORDERED, RG_BOOLEAN } rg_domain;

const char *rg_type_name(rg_type type);
size_t rg_type_bytes(rg_type type);
bool rg_type_is_complex(rg_type type);
bool rg_type_is_integer(rg_type type);

const char *rg_semiring_name(rg_semiring semiring);
bool rg_semiring_takes(rg_semiring semiring, rg_type type);
/* Fails, with the types that would do, unless the semiring takes the type. */
rg_status rg_check_semiring(rg_semiring semiring, rg_type type);

RG_END_C

#endif
