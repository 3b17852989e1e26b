/* Parses numbers. */
#include "io/text/decimal.h"

#include "io/text/ascii.h"
#include "io/text/powers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXACT_DIGITS = 19,     /* always fit 64 bits */
    DECISIVE_DIGITS = 780, /* later digits can only break a tie between two doubles */
};

/* A number without its sign: the digits in [first, last), less any point, times 10^power. */
typedef struct numeral {
    const char *first, *last;
    int64_t count, power;
    uint64_t digits; /* modulo 2^64 */
} numeral;

static inline const char *scan_exponent(const char *text, bool has_point, int64_t *power) {
    const char *at = text;
    int letter = *at | 0x20;
    if (letter == 'e' || letter == 'd' || letter == 'q')
        at++;
    /* Fortran drops the letter to make room for a third digit: 0.1-100. */
    else if ((*at != '+' && *at != '-') || !has_point || strspn(at + 1, "0123456789") != 3)
        return text;
    bool negative = *at == '-';
    at += negative || *at == '+';
    if (!rg_is_digit(*at))
        return text;
    int64_t exponent = 0;
    for (; rg_is_digit(*at); at++)
        if (exponent < INT32_MAX)
            exponent = exponent * 10 + (*at - '0');
    *power += negative ? -exponent : exponent;
    return at;
}

static inline const char *scan_numeral(const char *text, numeral *number) {
    *number = (numeral){.first = text};
    for (; rg_is_digit(*text); text++)
        number->digits = number->digits * 10 + (uint64_t)(*text - '0');
    number->count = text - number->first;
    bool has_point = *text == '.';
    if (has_point) {
        const char *fraction = text + 1;
        text = rg_scan_digits(fraction, &number->digits);
        number->power = fraction - text;
        number->count -= number->power;
    }
    number->last = text;
    return number->count > 0 ? scan_exponent(text, has_point, &number->power) : NULL;
}

/* Copies up to `most` significant digits, and returns how many. The power becomes that of the last
 * one copied; `inexact` says whether any digit after it is not zero. */
static int significant_digits(const numeral *number, int most, char *digits, int64_t *power,
                              bool *inexact) {
    int count = 0;
    *power = number->power;
    *inexact = false;
    for (const char *at = number->first; at < number->last; at++) {
        if (*at == '.' || (count == 0 && *at == '0'))
            continue;
        if (count < most) {
            digits[count++] = *at;
        } else {
            ++*power;
            *inexact |= *at != '0';
        }
    }
    return count;
}

static uint64_t round_long_numeral(const numeral *number) {
    char digits[DECISIVE_DIGITS + 32];
    int64_t power = 0;
    bool inexact = false;
    uint64_t leading = 0, bits = 0;
    int count = significant_digits(number, EXACT_DIGITS, digits, &power, &inexact);
    for (int i = 0; i < count; i++)
        leading = leading * 10 + (uint64_t)(digits[i] - '0');
    if (leading == 0 || rg_round_decimal(leading, power, inexact, &bits))
        return bits;
    /* Without a decimal point, the text means the same to strtod in every locale. */
    count = significant_digits(number, DECISIVE_DIGITS, digits, &power, &inexact);
    (void)snprintf(digits + count, 32, "%de%" PRId64, inexact, power - 1);
    double value = strtod(digits, NULL);
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static const char *parse_special(const char *text, uint64_t *bits) {
    const uint64_t infinity = UINT64_C(0x7ff) << 52, quiet = UINT64_C(1) << 51;
    *bits = infinity;
    if (rg_starts_with(text, "inf"))
        return text + (rg_starts_with(text, "infinity") ? 8 : 3);
    if (!rg_starts_with(text, "nan"))
        return NULL;
    *bits = infinity | quiet;
    if (text[3] != '(')
        return text + 3;
    const char *close = text + 4 + strcspn(text + 4, ") \t\r\n");
    if (*close != ')')
        return NULL;
    uint64_t fraction = strncmp(text + 4, "0x", 2) == 0 ? strtoull(text + 4, NULL, 16) : 0;
    if (fraction > 0 && fraction < 2 * quiet)
        *bits = infinity | fraction;
    return close + 1;
}

const char *rg_parse_real(const char *text, double *value) {
    bool negative = *text == '-';
    text += negative | (*text == '+');
    numeral number;
    uint64_t bits = 0;
    const char *end = scan_numeral(text, &number);
    if (!end) {
        end = parse_special(text, &bits);
    } else if (number.count > EXACT_DIGITS ||
               (number.digits && !rg_round_decimal(number.digits, number.power, false, &bits))) {
        numeral copy = number; /* lets `number` stay in registers on the usual path */
        bits = round_long_numeral(&copy);
    }
    bits |= (uint64_t)negative << 63;
    memcpy(value, &bits, sizeof bits);
    return end;
}

static bool whole_value(numeral number, uint64_t *value) {
    char digits[EXACT_DIGITS + 1];
    int64_t power = 0;
    bool inexact = false;
    int count = significant_digits(&number, EXACT_DIGITS + 1, digits, &power, &inexact);
    for (; count > 0 && digits[count - 1] == '0'; count--)
        power++;
    *value = 0;
    if (inexact || (count > 0 && power < 0))
        return false;
    for (int64_t i = 0; count > 0 && i < count + power; i++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, i < count ? digits[i] - '0' : 0, value))
            return false;
    return true;
}

const char *rg_parse_whole(const char *text, rg_whole *whole) {
    bool minus = *text == '-';
    numeral number;
    const char *end = scan_numeral(text + (minus | (*text == '+')), &number);
    whole->magnitude = number.digits;
    if (end && (number.count > EXACT_DIGITS || number.power != 0) &&
        !whole_value(number, &whole->magnitude))
        return NULL;
    whole->negative = minus && whole->magnitude > 0;
    return end;
}
