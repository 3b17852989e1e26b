/* Prints numbers, and owns the table of powers of ten. */
#include "io/text/decimal.h"

#include "io/text/powers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

rg_binary rg_powers_of_ten[2 * RG_MAX_POWER + 1];

/* Works with at least 120 bits and always rounds down, so the error stays far below 64 bits. */
__attribute__((constructor)) static void tabulate_powers_of_ten(void) {
    for (int direction = -1; direction <= 1; direction += 2) {
        unsigned __int128 significand = (unsigned __int128)1 << 127;
        int exponent = -127;
        for (int power = 0; power <= RG_MAX_POWER; power++) {
            rg_powers_of_ten[RG_MAX_POWER + direction * power] =
                (rg_binary){(uint64_t)(significand >> 64), exponent + 64};
            significand = direction < 0 ? significand / 10 : (significand >> 4) * 10;
            exponent += direction < 0 ? 0 : 4;
            for (; !(significand >> 127); significand <<= 1)
                exponent--;
        }
    }
}

char *rg_print_unsigned(char *text, uint64_t value) {
    char digits[20];
    char *first = digits + sizeof digits;
    for (; value >= 100; value /= 100) {
        unsigned pair = (unsigned)(value % 100);
        *--first = (char)('0' + pair % 10);
        *--first = (char)('0' + pair / 10);
    }
    *--first = (char)('0' + value % 10);
    if (value >= 10)
        *--first = (char)('0' + value / 10);
    return mempcpy(text, first, (size_t)(digits + sizeof digits - first));
}

static char *print_special(char *text, uint64_t fraction) {
    if (fraction == 0 || fraction == UINT64_C(1) << 51)
        return mempcpy(text, fraction ? "nan" : "inf", 3);
    return text + sprintf(text, "nan(0x%" PRIx64 ")", fraction);
}

/* significand * 2^exponent * 10^power, to the nearest whole number, which is below 2^61. */
static uint64_t scale_to_digits(uint64_t significand, int exponent, int power) {
    rg_binary scaled = rg_scale_by_ten(significand, power);
    return ((scaled.significand >> (-(scaled.exponent + exponent) - 1)) + 1) >> 1;
}

/* Finds digits * 10^power that reads back as the positive double with these bits. Seventeen digits
 * always do, with room for the error of scaling; 15 or 16 are taken if they are seen to. */
static uint64_t find_digits(uint64_t bits, int *power) {
    int biased = (int)(bits >> 52), exponent = (biased ? biased : 1) - 1075;
    uint64_t significand = (bits & ((UINT64_C(1) << 52) - 1)) | (uint64_t)(biased > 0) << 52;
    int binary_log = exponent + 63 - __builtin_clzll(significand);
    *power = (int)floor(binary_log * 0.30102999566398120) - 16;
    uint64_t digits = scale_to_digits(significand, exponent, -*power);
    if (digits >= UINT64_C(100000000000000000))
        digits = scale_to_digits(significand, exponent, -++*power);
    for (int fewer = 2; fewer > 0; fewer--) {
        uint64_t shorter = fewer == 2 ? (digits + 50) / 100 : (digits + 5) / 10, read = 0;
        if (rg_round_decimal(shorter, *power + fewer, false, &read) && read == bits) {
            *power += fewer;
            return shorter;
        }
    }
    return digits;
}

static char *lay_out(char *text, const char *digits, int count, int power) {
    int whole = count + power; /* digits before the point */
    if (power >= 0 && whole <= 16)
        return mempcpy(mempcpy(text, digits, count), "0000000000000000", power);
    if (whole <= 0 && whole > -4)
        return mempcpy(mempcpy(text, "0.000", 2 - whole), digits, count);
    int before = whole > 0 && whole <= 16 ? whole : 1;
    text = mempcpy(text, digits, before);
    if (count > before) {
        *text++ = '.';
        text = mempcpy(text, digits + before, count - before);
    }
    if (before == whole)
        return text;
    *text++ = 'e';
    *text++ = whole > 0 ? '+' : '-';
    return rg_print_unsigned(text, whole > 0 ? whole - 1 : 1 - whole);
}

char *rg_print_real(char *text, double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    if (bits >> 63)
        *text++ = '-';
    bits &= UINT64_MAX >> 1;
    if (!isfinite(value))
        return print_special(text, bits & ((UINT64_C(1) << 52) - 1));
    double magnitude = fabs(value);
    if (magnitude < 1e15 && magnitude == (double)(int64_t)magnitude)
        return rg_print_unsigned(text, (uint64_t)magnitude);
    char digits[20];
    int power = 0;
    int count = (int)(rg_print_unsigned(digits, find_digits(bits, &power)) - digits);
    for (; count > 1 && digits[count - 1] == '0'; count--)
        power++;
    return lay_out(text, digits, count, power);
}
