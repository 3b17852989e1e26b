/* The number parser and printer, against the C library. */
#include "io/text/decimal.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { TEXT_BYTES = 1200 };

/* ROWGEMM_TRIALS makes a longer run. */
static long trials(void) {
    const char *given = getenv("ROWGEMM_TRIALS");
    return given ? strtol(given, NULL, 10) : 100000;
}

static uint64_t random_bits(void) {
    static unsigned short state[3] = {1, 2, 3};
    uint64_t high = (uint32_t)jrand48(state);
    return high << 32 | (uint32_t)jrand48(state);
}

static uint64_t bits_of(double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static double double_of(uint64_t bits) {
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void expect_parsed(const char *text, double expected) {
    char padded[TEXT_BYTES + RG_DECIMAL_PADDING] = "";
    (void)snprintf(padded, TEXT_BYTES, "%s", text);
    double found = 0;
    const char *end = rg_parse_real(padded, &found);
    if (!end || *end || bits_of(found) != bits_of(expected))
        fail_msg("%s gave %a, not %a", text, found, expected);
}

static void parses_random_digits_as_strtod(void **state) {
    (void)state;
    char text[TEXT_BYTES];
    for (long trial = 0; trial < trials(); trial++) {
        int count = 1 + (int)(random_bits() % 26), point = (int)(random_bits() % 28), used = 0;
        for (int i = 0; i < count; i++) {
            if (i == point)
                text[used++] = '.';
            text[used++] = (char)('0' + random_bits() % 10);
        }
        int range = trial % 2 ? 700 : 40;
        (void)sprintf(text + used, "e%d", (int)(random_bits() % range) - range / 2);
        expect_parsed(text, strtod(text, NULL));
    }
}

static void rounds_ties_and_near_ties_as_strtod(void **state) {
    (void)state;
    char text[TEXT_BYTES];
    for (long trial = 0; trial < trials() / 4; trial++) {
        double low = double_of(random_bits() >> 1);
        if (!isfinite(nextafter(low, INFINITY)))
            continue;
        long double tie = ((long double)low + nextafter(low, INFINITY)) / 2;
        (void)snprintf(text, sizeof text, "%.*Le", trial % 50 ? 15 + (int)(trial % 9) : 1000, tie);
        expect_parsed(text, strtod(text, NULL));
    }
}

static void parses_the_edges(void **state) {
    (void)state;
    static const char edges[] =
        "0 -0.0 0e999999999999 9007199254740993 9007199254740992.99999999999999999999 1e23 "
        "1.7976931348623157e308 1.7976931348623158e308 1.7976931348623159e308 1e309 "
        "2.2250738585072014e-308 2.2250738585072011e-308 2.4703282292062327e-324 "
        "2.4703282292062328e-324 1e-99999999999999999999 18446744073709551616 .5 5. "
        "0.000000000000000000000000000001 00000000000000000000000001 -inf Infinity nan";
    char copy[TEXT_BYTES], *rest = copy;
    (void)snprintf(copy, sizeof copy, "%s", edges);
    for (const char *text = NULL; (text = strsep(&rest, " "));)
        expect_parsed(text, strtod(text, NULL));
}

static void expect_round_trip(double value) {
    char text[2 * RG_DECIMAL_BYTES] = "";
    assert_in_range(rg_print_real(text, value) - text, 1, RG_DECIMAL_BYTES);
    expect_parsed(text, value);
    if (!isnan(value) && bits_of(strtod(text, NULL)) != bits_of(value))
        fail_msg("%a was printed as %s", value, text);
}

static void printing_keeps_every_bit(void **state) {
    (void)state;
    for (long trial = 0; trial < trials(); trial++) {
        expect_round_trip(double_of(random_bits()));
        expect_round_trip((double)(random_bits() % 100000) * pow(10, (double)(trial % 40 - 20)));
    }
    for (uint64_t exponent = 0; exponent < 2048; exponent++)
        for (uint64_t step = 0; step < 3; step++)
            expect_round_trip(double_of((exponent << 52) + step - 1));
    for (int power = -323; power <= 308; power++)
        for (uint64_t step = 0; step < 3; step++)
            expect_round_trip(double_of(bits_of(pow(10, power)) + step - 1));
}

static void prints_short_numbers_briefly(void **state) {
    (void)state;
    static const char *const texts[] = {"0",      "-0",   "42",    "0.1",     "-2.5",
                                        "0.0001", "1e-5", "1e+22", "1234.56", "1.5e-300"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        char text[2 * RG_DECIMAL_BYTES] = "";
        rg_print_real(text, strtod(texts[i], NULL));
        assert_string_equal(text, texts[i]);
    }
}

static void takes_whole_numbers_exactly(void **state) {
    (void)state;
    static const struct {
        char text[48];
        bool valid;
        uint64_t magnitude;
    } cases[] = {{"18446744073709551615", true, UINT64_MAX},
                 {"1.8446744073709551615e19", true, UINT64_MAX},
                 {"1200.000000000000000000000", true, 1200},
                 {"120000e-2", true, 1200},
                 {"0e999999999", true, 0},
                 {"18446744073709551616", false, 0},
                 {"1.00000000000000000000001", false, 0},
                 {"1e20", false, 0},
                 {"0.5", false, 0},
                 {"inf", false, 0}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        rg_whole whole;
        assert_int_equal(rg_parse_whole(cases[i].text, &whole) != NULL, cases[i].valid);
        assert_true(!cases[i].valid || whole.magnitude == cases[i].magnitude);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parses_random_digits_as_strtod),
        cmocka_unit_test(rounds_ties_and_near_ties_as_strtod),
        cmocka_unit_test(parses_the_edges),
        cmocka_unit_test(printing_keeps_every_bit),
        cmocka_unit_test(prints_short_numbers_briefly),
        cmocka_unit_test(takes_whole_numbers_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
