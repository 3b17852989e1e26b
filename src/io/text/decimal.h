/* Numbers to and from decimal text: fast, correctly rounded, and the same in every locale. */
#ifndef RG_IO_TEXT_DECIMAL_H
#define RG_IO_TEXT_DECIMAL_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    RG_DECIMAL_PADDING = 16, /* the parsers may read this far past the end of a number */
    RG_DECIMAL_BYTES = 24,   /* the longest number that is printed */
};

typedef struct rg_whole {
    uint64_t magnitude;
    bool negative;
} rg_whole;

/* The parsers return the end of the number, or NULL if `text` does not start with one. */

/* Takes C and Fortran forms, inf, nan and nan(0xSIGNIFICAND). Overflow gives an infinity. */
const char *rg_parse_real(const char *text, double *value);
/* Takes any form of a whole number below 2^64, such as 1200, 1200.0 or 1.2e3. */
const char *rg_parse_whole(const char *text, rg_whole *whole);

/* The printers return the end of the text, which is not terminated. */

/* Up to 17 digits, from which any correct parser gets the same bits. */
char *rg_print_real(char *text, double value);
char *rg_print_unsigned(char *text, uint64_t value);

static inline bool rg_is_digit(char c) {
    return (unsigned char)(c - '0') < 10;
}

/* Appends a run of digits to *number, modulo 2^64, and returns its end. It takes up to eight at a
 * time, so that the length of a run, which is hard to predict, costs few branches. */
static inline const char *rg_scan_digits(const char *text, uint64_t *number) {
    static const uint32_t scales[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    for (int count = 8; count == 8; text += count) {
        uint64_t word = 0;
        memcpy(&word, text, sizeof word);
        word = le64toh(word) ^ 0x3030303030303030U;
        uint64_t others = (word | (word + 0x0606060606060606U)) & 0xf0f0f0f0f0f0f0f0U;
        count = others ? __builtin_ctzll(others) / 8 : 8;
        word = word << (32 - 4 * count) << (32 - 4 * count);
        word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffU;
        word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffffU;
        *number = *number * scales[count] + ((word * 10000 + (word >> 32)) & 0xffffffffU);
    }
    return text;
}

#endif
