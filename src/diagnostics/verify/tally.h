/* The verifier's own arithmetic: sums of terms, each with what bounds its rounding error. */
#ifndef RG_DIAGNOSTICS_VERIFY_TALLY_H
#define RG_DIAGNOSTICS_VERIFY_TALLY_H

#include "core/algebra.h"

#include <stdint.h>

typedef enum rg_operation {
    RG_OP_PLUS,
    RG_OP_TIMES,
    RG_OP_MIN,
    RG_OP_MAX,
    RG_OP_PAIR
} rg_operation;

typedef struct rg_arithmetic {
    rg_type type;
    rg_operation add, multiply;
    bool integer, is_complex;
    double epsilon, tiniest, largest; /* of the type; tiniest is the least normal number */
} rg_arithmetic;

typedef union rg_number {
    struct {
        double real, imaginary;
    };
    uint64_t integer;
} rg_number;

/* A sum of terms: an entry of a product, or an element of A.(B.x). All zeros is the empty sum. */
typedef struct rg_tally {
    rg_number value;
    double magnitude; /* the sum of the terms' magnitudes */
    double error;     /* how far a kernel's terms may be from these, before it rounds their sum */
    double terms;
    /* The rest are for element i of A.(B.x). It is computed from right to left, and has to bound
     * what happens to row i when the kernels go from left to right. */
    double work; /* at least the row's scalar products */
    double peak; /* at least the magnitude of the row, after any step */
    double gain; /* the most by which later steps can multiply an error in one entry */
} rg_tally;

rg_arithmetic rg_arithmetic_of(rg_type type, rg_semiring semiring);

/* values[at] of any type but bool, in double precision. */
static inline rg_number rg_floating_load(rg_type stored, const void *values, int64_t at) {
    const float *singles = values;
    const double *doubles = values;
    switch (stored) {
    case RG_F32:
        return (rg_number){.real = singles[at]};
    case RG_C64:
        return (rg_number){.real = singles[2 * at], .imaginary = singles[2 * at + 1]};
    case RG_C128:
        return (rg_number){.real = doubles[2 * at], .imaginary = doubles[2 * at + 1]};
    case RG_I64:
        return (rg_number){.real = (double)((const int64_t *)values)[at]};
    case RG_U64:
        return (rg_number){.real = (double)((const uint64_t *)values)[at]};
    default:
        return (rg_number){.real = doubles[at]};
    }
}

/* values[at], of type `stored`, as the product's type holds it. */
rg_number rg_number_load(const rg_arithmetic *arithmetic, rg_type stored, const void *values,
                         int64_t at);
bool rg_number_is_finite(const rg_arithmetic *arithmetic, rg_number number);
/* Exact for integers. */
long double rg_number_modulus(const rg_arithmetic *arithmetic, rg_number number);

enum { RG_NUMBER_TEXT_BYTES = 64 };
const char *rg_number_text(const rg_arithmetic *arithmetic, rg_number number, char *text);

/* A sum of one exact term. */
rg_tally rg_tally_of(const rg_arithmetic *arithmetic, rg_number entry);
/* The term that is the scalar product of `tally` and `entry`. */
rg_tally rg_tally_times(const rg_arithmetic *arithmetic, const rg_tally *tally, rg_number entry);
void rg_tally_add(const rg_arithmetic *arithmetic, rg_tally *sum, const rg_tally *term);

/* Turns a finished entry into the input of a chain's next step. */
void rg_tally_carry(const rg_arithmetic *arithmetic, rg_tally *entry);
/* Sets the error of a finished element of A.(B.x), for a chain of `steps` multiplications. The
 * longest sums of the steps after the first have `later_terms` terms in all. */
void rg_tally_finish_projection(const rg_arithmetic *arithmetic, rg_tally *element, int steps,
                                double later_terms);

/* How far a correct result can be from the tally's value: infinite if it may have overflowed. */
double rg_tally_bound(const rg_arithmetic *arithmetic, const rg_tally *tally);
/* Whether the bound is tight enough for a comparison to mean something. `one_step` says that the
 * magnitude is that of a single sum, and so a fair scale for a value that cancels. */
bool rg_tally_can_judge(const rg_arithmetic *arithmetic, const rg_tally *tally, bool one_step);
bool rg_tally_allows(const rg_arithmetic *arithmetic, const rg_tally *tally, rg_number found);

/* The finaliser of SplitMix64. */
static inline uint64_t rg_scramble(uint64_t bits) {
    bits += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* Element `column` of the random vector x: odd, or in [1, 2), so that it hides no error. */
static inline uint64_t rg_probe_integer(int64_t column) {
    return rg_scramble((uint64_t)column) | 1;
}

static inline double rg_probe_real(int64_t column) {
    return 1 + (double)(int64_t)(rg_scramble((uint64_t)column) >> 12) * 0x1p-52;
}

#endif
