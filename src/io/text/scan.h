/* The blanks, line ends and fields of text. */
#ifndef RG_IO_TEXT_SCAN_H
#define RG_IO_TEXT_SCAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whole lines. The byte before `end` ends a line; RG_DECIMAL_PADDING zeros follow somewhere at or
 * after `end`, with only readable bytes before them. */
typedef struct rg_lines {
    const char *at, *end;
    int64_t passed; /* line ends before `at`; LF, CRLF and CR each count once */
} rg_lines;

static inline bool rg_is_line_end(char c) {
    return c == '\n' || c == '\r';
}

/* The bytes of the blank at `text`, or 0. Text pasted from a page has no-break spaces, and DOS ends
 * a file with Ctrl-Z. */
static inline int rg_blank_bytes(const char *text) {
    if ((unsigned char)(*text - '!') <= '~' - '!')
        return 0;
    if (*text == ' ' || *text == '\t' || *text == '\f' || *text == '\x1a' || *text == '\xa0')
        return 1;
    return text[0] == '\xc2' && text[1] == '\xa0' ? 2 : 0;
}

static inline const char *rg_skip_blanks(const char *text) {
    for (int bytes = 0; (bytes = rg_blank_bytes(text)) > 0;)
        text += bytes;
    return text;
}

static inline bool rg_ends_data(char c) {
    return rg_is_line_end(c) || c == '%';
}

static inline bool rg_ends_field(const char *text) {
    return *text == ' ' || rg_ends_data(*text) || rg_blank_bytes(text) > 0;
}

/* The start of the line after the one that `text` is in. */
static inline const char *rg_next_line(const char *text) {
    while (!rg_is_line_end(*text))
        text++;
    return text + (text[0] == '\r' && text[1] == '\n' ? 2 : 1);
}

/* The start of a field, made safe to print. */
typedef struct rg_quote {
    char text[48];
} rg_quote;

static inline rg_quote rg_quote_field(const char *field) {
    rg_quote quote = {""};
    for (size_t i = 0; i + 1 < sizeof quote.text && !rg_ends_field(field + i); i++)
        quote.text[i] = (char)((unsigned char)(field[i] - ' ') <= '~' - ' ' ? field[i] : '?');
    return quote;
}

#endif
