#include "diagnostics/verify/tally.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define SEMIRING_ROW(identifier, name, add, multiply, domain) {RG_OP_##add, RG_OP_##multiply},
static const struct { rg_operation add, multiply; } semirings[] = {RG_SEMIRINGS(SEMIRING_ROW)};

static bool is_single(rg_type type) {
    return type == RG_F32 || type == RG_C64;
}

rg_arithmetic rg_arithmetic_of(rg_type type, rg_semiring semiring) {
    return (rg_arithmetic){
        .type = type,
        .add = semirings[semiring].add,
        .multiply = semirings[semiring].multiply,
        .integer = rg_type_is_integer(type) || type == RG_BOOL,
        .is_complex = rg_type_is_complex(type),
        .epsilon = is_single(type) ? FLT_EPSILON : DBL_EPSILON,
        .tiniest = is_single(type) ? FLT_MIN : DBL_MIN,
        .largest = is_single(type) ? FLT_MAX : DBL_MAX,
    };
}

static rg_number one(const rg_arithmetic *arithmetic) {
    return arithmetic->integer ? (rg_number){.integer = 1} : (rg_number){.real = 1};
}

static rg_number rounded(const rg_arithmetic *arithmetic, rg_number number) {
    if (!is_single(arithmetic->type))
        return number;
    /* Without volatile, GCC 12.2 vectorises the two conversions and then drops them. */
    volatile float real = (float)number.real, imaginary = (float)number.imaginary;
    return (rg_number){.real = real, .imaginary = imaginary};
}

rg_number rg_number_load(const rg_arithmetic *arithmetic, rg_type stored, const void *values,
                         int64_t at) {
    if (stored == RG_BOOL || arithmetic->type == RG_BOOL)
        return one(arithmetic);
    if (!arithmetic->integer)
        return rounded(arithmetic, rg_floating_load(stored, values, at));
    if (rg_type_is_integer(stored))
        return (rg_number){.integer = ((const uint64_t *)values)[at]};
    double whole = rg_floating_load(stored, values, at).real;
    uint64_t size = isfinite(whole) ? (uint64_t)fmod(fabs(whole), 0x1p64) : 0;
    return (rg_number){.integer = whole < 0 ? -size : size};
}

bool rg_number_is_finite(const rg_arithmetic *arithmetic, rg_number number) {
    return arithmetic->integer || (isfinite(number.real) && isfinite(number.imaginary));
}

long double rg_number_modulus(const rg_arithmetic *arithmetic, rg_number number) {
    if (arithmetic->type == RG_I64)
        return fabsl((long double)(int64_t)number.integer);
    return arithmetic->integer ? number.integer : hypotl(number.real, number.imaginary);
}

const char *rg_number_text(const rg_arithmetic *arithmetic, rg_number number, char *text) {
    if (arithmetic->type == RG_I64)
        (void)snprintf(text, RG_NUMBER_TEXT_BYTES, "%" PRId64, (int64_t)number.integer);
    else if (arithmetic->integer)
        (void)snprintf(text, RG_NUMBER_TEXT_BYTES, "%" PRIu64, number.integer);
    else if (arithmetic->is_complex)
        (void)snprintf(text, RG_NUMBER_TEXT_BYTES, "%.17g%+.17gi", number.real, number.imaginary);
    else
        (void)snprintf(text, RG_NUMBER_TEXT_BYTES, "%.17g", number.real);
    return text;
}

static uint64_t apply_integer(rg_type type, rg_operation operation, uint64_t x, uint64_t y) {
    if (operation == RG_OP_PLUS)
        return x + y;
    if (operation == RG_OP_TIMES)
        return x * y;
    bool less = type == RG_I64 ? (int64_t)x < (int64_t)y : x < y;
    return less == (operation == RG_OP_MIN) ? x : y;
}

static rg_number apply(const rg_arithmetic *arithmetic, rg_operation operation, rg_number x,
                       rg_number y) {
    if (operation == RG_OP_PAIR)
        return one(arithmetic);
    if (arithmetic->integer)
        return (rg_number){.integer =
                               apply_integer(arithmetic->type, operation, x.integer, y.integer)};
    if (operation == RG_OP_PLUS)
        return (rg_number){.real = x.real + y.real, .imaginary = x.imaginary + y.imaginary};
    if (operation == RG_OP_TIMES && arithmetic->is_complex)
        return (rg_number){.real = x.real * y.real - x.imaginary * y.imaginary,
                           .imaginary = x.real * y.imaginary + x.imaginary * y.real};
    if (operation == RG_OP_TIMES)
        return (rg_number){.real = x.real * y.real};
    if (isnan(x.real) || isnan(y.real))
        return (rg_number){.real = NAN};
    return (x.real < y.real) == (operation == RG_OP_MIN) ? x : y;
}

static double size_of(rg_number number) {
    return number.imaginary == 0 ? fabs(number.real) : hypot(number.real, number.imaginary);
}

static double finite_size(const rg_arithmetic *arithmetic, rg_number number) {
    return !arithmetic->integer && rg_number_is_finite(arithmetic, number) ? size_of(number) : 0;
}

rg_tally rg_tally_of(const rg_arithmetic *arithmetic, rg_number entry) {
    return (rg_tally){.value = entry, .magnitude = finite_size(arithmetic, entry), .terms = 1};
}

static double larger(double x, double y) {
    return x > y ? x : y;
}

rg_tally rg_tally_times(const rg_arithmetic *arithmetic, const rg_tally *tally, rg_number entry) {
    rg_number value = apply(arithmetic, arithmetic->multiply, tally->value, entry);
    if (arithmetic->multiply != RG_OP_TIMES || arithmetic->add != RG_OP_PLUS)
        return rg_tally_of(arithmetic, rounded(arithmetic, value));
    double size = finite_size(arithmetic, entry);
    return (rg_tally){.value = value,
                      .magnitude = tally->magnitude * size,
                      .error =
                          tally->error == 0 ? 0 : tally->error * size + DBL_MIN, /* 0 means exact */
                      .terms = 1,
                      .work = tally->work + 1,
                      .peak = (1 + tally->peak) * size,
                      .gain = larger(tally->magnitude, tally->gain)};
}

void rg_tally_add(const rg_arithmetic *arithmetic, rg_tally *sum, const rg_tally *term) {
    if (sum->terms == 0) {
        *sum = *term;
        return;
    }
    sum->value = apply(arithmetic, arithmetic->add, sum->value, term->value);
    sum->magnitude += term->magnitude;
    sum->error += term->error;
    sum->terms += term->terms;
    sum->work += term->work;
    sum->peak += term->peak;
    sum->gain = larger(sum->gain, term->gain);
}

/* Spare roundings in each step, for the conversion of its operands. */
enum { MARGIN = 8 };

/* In any order, a sum of n scalar products is off by at most n epsilon / 2 of its terms'
 * magnitudes, or three times that if they are complex. It happens in the kernel, and here in
 * double. */
static double relative_error(const rg_arithmetic *arithmetic, double terms) {
    return terms * (arithmetic->is_complex ? 1.5 : 0.5) * (arithmetic->epsilon + DBL_EPSILON);
}

/* A kernel may flush subnormal results to 0, and a complex term takes eight operations. */
static double underflow(const rg_arithmetic *arithmetic, double terms) {
    return 8 * terms * arithmetic->tiniest;
}

double rg_tally_bound(const rg_arithmetic *arithmetic, const rg_tally *tally) {
    if (arithmetic->integer || arithmetic->add != RG_OP_PLUS)
        return 0;
    double bound =
        tally->error + underflow(arithmetic, tally->terms) +
        relative_error(arithmetic, tally->terms + MARGIN) * (tally->magnitude + tally->error);
    return tally->magnitude + bound < arithmetic->largest / 2 ? bound : INFINITY;
}

void rg_tally_carry(const rg_arithmetic *arithmetic, rg_tally *entry) {
    entry->error = rg_tally_bound(arithmetic, entry);
    entry->magnitude = finite_size(arithmetic, entry->value);
}

/* The first step's rounding is left to rg_tally_bound. `own` is that of A.(B.x) and C.x. */
void rg_tally_finish_projection(const rg_arithmetic *arithmetic, rg_tally *element, int steps,
                                double later_terms) {
    double terms = fmin(later_terms, element->work) + MARGIN * (steps - 1);
    double own = 2 * element->work * DBL_EPSILON;
    double growth = expm1(relative_error(arithmetic, terms) + own);
    double lost = underflow(arithmetic, element->work) * (element->gain + element->peak);
    double peak =
        (element->peak + lost) * (1 + growth) * (1 + relative_error(arithmetic, element->terms));
    element->error = peak < arithmetic->largest / 2
                         ? growth * element->magnitude + (1 + growth) * lost
                         : INFINITY;
}

/* Under a third of the value, the bound cannot let twice the value pass. */
bool rg_tally_can_judge(const rg_arithmetic *arithmetic, const rg_tally *tally, bool one_step) {
    double bound = rg_tally_bound(arithmetic, tally);
    return isfinite(bound) &&
           (bound == 0 || tally->magnitude == 0 || !(3 * bound >= size_of(tally->value)) ||
            (one_step && bound < 0x1p-16 * tally->magnitude));
}

bool rg_tally_allows(const rg_arithmetic *arithmetic, const rg_tally *tally, rg_number found) {
    rg_number expected = tally->value;
    if (arithmetic->integer)
        return found.integer == expected.integer;
    double bound = rg_tally_bound(arithmetic, tally);
    if (isinf(bound))
        return true;
    if (rg_number_is_finite(arithmetic, expected))
        return hypot(found.real - expected.real, found.imaginary - expected.imaginary) <= bound;
    /* Here rounding or the grouping of terms decides between Inf, -Inf and NaN. */
    if (arithmetic->is_complex || tally->error != 0)
        return !rg_number_is_finite(arithmetic, found);
    return isnan(expected.real) ? isnan(found.real) : found.real == expected.real;
}
