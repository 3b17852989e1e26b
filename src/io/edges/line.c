#include "io/edges/line.h"

#include "io/text/decimal.h"

#include <math.h>

/* The bytes of a blank around a field, or 0. */
static inline int padding(const char *at, char separator) {
    if (*at == ' ' || (*at == '\t' && separator != '\t') || *at == '\x1a')
        return 1;
    return at[0] == '\xc2' && at[1] == '\xa0' ? 2 : 0;
}

static inline const char *skip_padding(const char *at, char separator) {
    for (int bytes = 0; (bytes = padding(at, separator)) > 0;)
        at += bytes;
    return at;
}

bool rg_is_idle_line(const char *line) {
    if (rg_is_digit(*line) || (*line >= 'A' && *line <= 'z'))
        return false;
    line = skip_padding(line, ' ');
    if (*line == '#' || *line == '%')
        return true;
    while (*line == ',' || *line == ';')
        line = skip_padding(line + 1, ' ');
    return rg_is_line_end(*line);
}

/* The first byte that is `stop` or is not visible ASCII, found eight at a time. */
static inline const char *skip_plain(const char *at, char stop) {
    const uint64_t ones = 0x0101010101010101U, highs = 0x80 * ones;
    for (;; at += 8) {
        uint64_t word = 0;
        memcpy(&word, at, sizeof word);
        word = le64toh(word);
        uint64_t other = word ^ ones * (unsigned char)stop;
        uint64_t found = ((word - ones * '!') | word | (other - ones)) & highs;
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
}

/* Passes a character that may be in a name. */
static const char *take_character(const char *text) {
    const unsigned char *at = (const unsigned char *)text;
    int bytes = *at < 0x80 ? 1 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
    bool valid =
        bytes == 1 ? *at >= ' ' || *at == '\t' || *at == '\x1a' : *at >= 0xc2 && *at <= 0xf4;
    for (int i = 1; i < bytes && valid; i++)
        valid = at[i] >= (i > 1         ? 0x80
                          : *at == 0xe0 ? 0xa0
                          : *at == 0xf0 ? 0x90
                                        : 0x80) &&
                at[i] <= (i > 1         ? 0xbf
                          : *at == 0xed ? 0x9f
                          : *at == 0xf4 ? 0x8f
                                        : 0xbf);
    if (valid)
        return text + bytes;
    rg_fail(RG_BAD_INPUT,
            bytes == 1 ? "it has the control character 0x%02X, so the file may be binary or damaged"
                       : "the byte 0x%02X is not UTF-8; save the file as UTF-8, as with "
                         "iconv -f WINDOWS-1252 -t UTF-8",
            *at);
    return NULL;
}

static const char *take_quoted(const char *at, char separator, rg_field *field) {
    field->text = ++at;
    while (*(at = skip_plain(at, '"')) != '"' || at[1] == '"') {
        if (rg_is_line_end(*at)) {
            rg_fail(RG_BAD_INPUT, "a quote is not closed; a name cannot span lines");
            return NULL;
        }
        field->escaped |= *at == '"';
        if (!(at = *at == '"' ? at + 2 : take_character(at)))
            return NULL;
    }
    field->length = (int)(at - field->text);
    const char *next = skip_padding(++at, separator);
    if (separator == ' ' && next > at)
        return at;
    if (*next == separator || rg_is_line_end(*next))
        return next;
    rg_fail(RG_BAD_INPUT, "\"%s\" follows a closing quote; double a quote that is part of a name",
            rg_quote_field(next).text);
    return NULL;
}

static inline const char *take_bare(const char *at, char separator, rg_field *field) {
    const char *end = field->text = at;
    for (;;) {
        const char *stop = skip_plain(at, separator);
        end = stop > at ? stop : end;
        int blank = 0;
        if (*stop == separator || rg_is_line_end(*stop) ||
            ((blank = padding(stop, separator)) > 0 && separator == ' ')) {
            field->length = (int)(end - field->text);
            return stop;
        }
        if (blank > 0)
            at = stop + blank;
        else if (!(at = end = take_character(stop)))
            return NULL;
    }
}

static inline __attribute__((always_inline)) const char *take_field(const char *at, char separator,
                                                                    rg_field *field) {
    at = skip_padding(at, separator);
    field->escaped = false;
    at = *at == '"' ? take_quoted(at, separator, field) : take_bare(at, separator, field);
    if (!at)
        return NULL;
    return separator == ' ' ? skip_padding(at, separator) : at + (*at == separator);
}

const char *rg_take_field(const char *at, char separator, rg_field *field) {
    return take_field(at, separator, field);
}

bool rg_field_is_number(rg_field field, double *value) {
    return rg_parse_real(field.text, value) == field.text + field.length;
}

static __attribute__((cold)) const char *refuse(const char *format, rg_field field) {
    rg_quote quote = {""};
    for (int i = 0; i < field.length && i + 1 < (int)sizeof quote.text; i++)
        quote.text[i] = (char)(field.text[i] >= ' ' && field.text[i] <= '~' ? field.text[i] : '?');
    rg_fail(RG_BAD_INPUT, format, quote.text);
    return NULL;
}

static inline const char *check_edge(const char *at, rg_edge *edge) {
    const rg_field *fields = edge->fields, weight = fields[RG_WEIGHT];
    if (fields[RG_SOURCE].length == 0 || fields[RG_TARGET].length == 0)
        return refuse(
            "an edge needs two names, and this has only \"%s\"; separate all lines alike, "
            "and start a title or comment with #",
            fields[fields[RG_SOURCE].length == 0]);
    for (int role = RG_SOURCE; role <= RG_TARGET; role++)
        if (fields[role].length > RG_LONGEST_NAME)
            return refuse("the name \"%s...\" is over the limit of 4096 bytes", fields[role]);
    edge->weight = 1;
    if (weight.length == 0)
        return at;
    if (!rg_field_is_number(weight, &edge->weight))
        return refuse(memchr(weight.text, ',', (size_t)weight.length)
                          ? "the weight \"%s\" has a comma; write numbers with a decimal point and "
                            "no grouping"
                          : "the weight \"%s\" is not a number; quote a name that has a separator "
                            "in it, and start a title or comment with #",
                      weight);
    if (isinf(edge->weight) && rg_is_digit(weight.text[strspn(weight.text, "+-.")]))
        return refuse(
            "the weight \"%s\" overflows a 64-bit float; write inf if that is what it means",
            weight);
    return at;
}

const char *rg_take_edge(const char *line, const rg_dialect *dialect, rg_edge *edge) {
    const char *at = line;
    const int *places = dialect->places;
    for (int role = 0; role < RG_ROLES; role++)
        edge->fields[role] = (rg_field){.text = line};
    for (int column = 0; !rg_is_line_end(*at); column++) {
        rg_field spare, *field = column == places[RG_SOURCE]   ? &edge->fields[RG_SOURCE]
                                 : column == places[RG_TARGET] ? &edge->fields[RG_TARGET]
                                 : column == places[RG_WEIGHT] ? &edge->fields[RG_WEIGHT]
                                                               : &spare;
        if (*at == '#' && column > places[RG_SOURCE] && column > places[RG_TARGET] &&
            (column >= dialect->columns || field != &spare) &&
            (dialect->separator == ' ' || at[1] == ' '))
            break;
        if (!(at = take_field(at, dialect->separator, field)))
            return NULL;
        if (column >= dialect->columns && field->length > 0)
            return refuse(
                "there is an extra field \"%s\"; keep two names and a weight, as with cut, "
                "or give every column a header, among them source and target",
                *field);
    }
    return check_edge(at, edge);
}
