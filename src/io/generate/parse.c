/* Reads the name and the parameters of a generator. */
#include "io/generate/generator.h"

#include "io/text/decimal.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static rg_status find_kind(const char *name, rg_generator *generator) {
    char known[128] = "";
    for (const rg_generator_kind *kind = rg_generator_kinds; kind->name; kind++) {
        if (strcmp(name, kind->name) == 0) {
            generator->kind = kind;
            return RG_OK;
        }
        size_t used = strlen(known);
        (void)snprintf(known + used, sizeof known - used, " %s", kind->name);
    }
    return rg_fail(RG_BAD_INPUT, "unknown generator \"%.40s\"; there are:%s", name, known);
}

static rg_status set_probability(const char *key, const char *text, rg_generator *generator) {
    double *target = *key == 'a' ? &generator->a : *key == 'b' ? &generator->b : &generator->c;
    const char *end = rg_parse_real(text, target);
    if (!end || *end || !(*target > 0 && *target < 1))
        return rg_fail(RG_BAD_INPUT, "%s must be a number between 0 and 1, not \"%.40s\"", key,
                       text);
    return RG_OK;
}

static rg_status set_count(const char *key, const char *text, rg_generator *generator) {
    int64_t *target = strcmp(key, "n") == 0        ? &generator->n
                      : strcmp(key, "cols") == 0   ? &generator->cols
                      : strcmp(key, "degree") == 0 ? &generator->degree
                      : strcmp(key, "width") == 0  ? &generator->width
                      : strcmp(key, "blocks") == 0 ? &generator->blocks
                                                   : &generator->seed;
    rg_whole whole;
    const char *end = rg_parse_whole(text, &whole);
    if (!end || *end || whole.negative || whole.magnitude > INT64_MAX)
        return rg_fail(RG_BAD_INPUT, "%s must be a whole number from 0 to 2^63 - 1, not \"%.40s\"",
                       key, text);
    *target = (int64_t)whole.magnitude;
    return RG_OK;
}

static rg_status set_parameter(char *setting, unsigned *given, rg_generator *generator) {
    const char *keys = generator->kind->keys;
    char *text = setting;
    const char *key = strsep(&text, "=");
    char word[16];
    (void)snprintf(word, sizeof word, " %s ", key);
    const char *known = strchr(key, ' ') ? NULL : strstr(keys, word);
    if (!known)
        return rg_fail(RG_BAD_INPUT, "unknown key \"%.40s\"; %s takes:%.*s", key,
                       generator->kind->name, (int)strlen(keys) - 1, keys);
    if (!text)
        return rg_fail(RG_BAD_INPUT, "%s needs a value, as in %s=10", key, key);
    if (*given & 1U << (known - keys))
        return rg_fail(RG_BAD_INPUT, "%s is given twice", key);
    *given |= 1U << (known - keys);
    bool probability = !key[1] && strchr("abc", *key);
    return probability ? set_probability(key, text, generator) : set_count(key, text, generator);
}

static rg_status complete(rg_generator *generator) {
    if (generator->n < 0)
        return rg_fail(RG_BAD_INPUT, "the size is missing, as in gen:%s,n=100",
                       generator->kind->name);
    generator->rows = 1;
    for (int axis = 0; axis < generator->kind->dimensions; axis++)
        if (__builtin_mul_overflow(generator->rows, generator->n, &generator->rows))
            return rg_fail(RG_BAD_INPUT, "a grid of side %" PRId64 " has over 2^63 rows",
                           generator->n);
    if (generator->blocks < 1 || generator->blocks > INT32_MAX)
        return rg_fail(RG_BAD_INPUT, "blocks must be from 1 to %d, not %" PRId64, INT32_MAX,
                       generator->blocks);
    if (generator->cols < 0)
        generator->cols = generator->rows;
    if (generator->degree > generator->cols)
        return rg_fail(RG_BAD_INPUT, "degree %" PRId64 " is more than the %" PRId64 " columns",
                       generator->degree, generator->cols);
    if (generator->degree < 0)
        generator->degree = generator->cols < 16 ? generator->cols : 16;
    if (generator->width > generator->n)
        generator->width = generator->n;
    if (generator->a + generator->b + generator->c >= 1) {
        char terms[3][RG_DECIMAL_BYTES + 1];
        *rg_print_real(terms[0], generator->a) = '\0';
        *rg_print_real(terms[1], generator->b) = '\0';
        *rg_print_real(terms[2], generator->c) = '\0';
        return rg_fail(RG_BAD_INPUT, "a + b + c must be less than 1, and is %s + %s + %s", terms[0],
                       terms[1], terms[2]);
    }
    return RG_OK;
}

rg_status rg_generator_parse(const char *text, rg_generator *generator) {
    *generator = (rg_generator){.n = -1,
                                .cols = -1,
                                .degree = -1,
                                .width = 8,
                                .seed = 1,
                                .blocks = 1,
                                .a = 0.57,
                                .b = 0.19,
                                .c = 0.19};
    char copy[PATH_MAX + RG_DECIMAL_PADDING] = "";
    (void)snprintf(copy, PATH_MAX, "%s", text);
    char *rest = copy;
    unsigned given = 0;
    RG_TRY(find_kind(strsep(&rest, ","), generator));
    while (rest)
        RG_TRY(set_parameter(strsep(&rest, ","), &given, generator));
    return complete(generator);
}
