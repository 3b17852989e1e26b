/* Letter case without the locale: to strcasecmp in Turkish, I is not the capital of i. */
#ifndef RG_IO_TEXT_ASCII_H
#define RG_IO_TEXT_ASCII_H

#include <stdbool.h>

static inline int rg_ascii_lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* In any letter case. Reads no further than the first difference. */
static inline bool rg_starts_with(const char *text, const char *start) {
    for (; *start; text++, start++)
        if (rg_ascii_lower(*text) != rg_ascii_lower(*start))
            return false;
    return true;
}

#endif
