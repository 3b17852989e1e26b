#include "api/options.h"

#include "core/c_locale.h"
#include "core/memory.h"

#include <ctype.h>
#include <jansson.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry entry;
typedef rg_status parser(const entry *option, const char *text, void *field);
struct entry {
    rowgemm_option described;
    parser *parse;
    size_t offset, bytes; /* of its field */
};

static rg_status refuse(const entry *option, const char *wanted, const char *text) {
    return rg_fail(RG_BAD_INPUT, "%s must be %s, not \"%s\"", option->described.name, wanted, text);
}

static rg_status parse_switch(const entry *option, const char *text, void *field) {
    if (strcmp(text, "true") != 0 && strcmp(text, "false") != 0)
        return refuse(option, "true or false", text);
    *(bool *)field = *text == 't';
    return RG_OK;
}

static rg_status parse_choice(const entry *option, const char *text, void *field) {
    const char *choice = option->described.argument;
    for (int index = strncmp(choice, "auto|", 5) == 0 ? RG_AUTO : 0; *choice; index++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && strncmp(choice, text, length) == 0) {
            *(int *)field = index;
            return RG_OK;
        }
        choice += length + (choice[length] == '|');
    }
    return refuse(option, option->described.argument, text);
}

static rg_status parse_whole(const entry *option, const char *text, int least, int most,
                             int *field) {
    char *end = NULL;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || number < least || number > most)
        return rg_fail(RG_BAD_INPUT, "%s must be a whole number from %d to %d, not \"%s\"",
                       option->described.name, least, most, text);
    *field = (int)number;
    return RG_OK;
}

static rg_status parse_count(const entry *option, const char *text, void *field) {
    return parse_whole(option, text, 1, INT_MAX, field);
}

static rg_status parse_threads(const entry *option, const char *text, void *field) {
    return parse_whole(option, text, 1, 4096, field);
}

static rg_status parse_index(const entry *option, const char *text, void *field) {
    return parse_whole(option, text, 0, INT_MAX, field);
}

static rg_status parse_percent(const entry *option, const char *text, void *field) {
    return parse_whole(option, text, 0, 100, field);
}

static bool read_number(const char *text, double least, double *field) {
    char *end = NULL;
    double number = strtod(text, &end);
    if (end == text || *end || !isfinite(number) || number < least)
        return false;
    *field = number;
    return true;
}

static rg_status parse_number(const entry *option, const char *text, void *field) {
    return read_number(text, -INFINITY, field) ? RG_OK : refuse(option, "a finite number", text);
}

static rg_status parse_amount(const entry *option, const char *text, void *field) {
    return read_number(text, 0, field) ? RG_OK : refuse(option, "a number that is 0 or more", text);
}

static rg_status parse_over_one(const entry *option, const char *text, void *field) {
    return read_number(text, nextafter(1, 2), field) ? RG_OK
                                                     : refuse(option, "a number over 1", text);
}

static rg_status parse_size(const entry *option, const char *text, void *field) {
    if (rowgemm_parse_size(text, field) != ROWGEMM_OK)
        return refuse(option, "a size like 512M or 8G", text);
    return RG_OK;
}

static rg_status parse_folder(const entry *option, const char *text, void *field) {
    if (!*text)
        return refuse(option, "the name of a folder", text);
    *(bool *)field = true;
    return RG_OK;
}

/* Its text is all that is kept. */
static rg_status parse_json(const entry *option, const char *text, void *field) {
    (void)field;
    json_t *value = json_loads(text, 0, NULL);
    bool valid = json_is_object(value);
    json_decref(value);
    return valid ? RG_OK : refuse(option, "a JSON object", text);
}

#define CHOICE(identifier, name, ...) "|" name
#define FIELD(name) offsetof(rowgemm_options, name), sizeof((rowgemm_options *)0)->name
// clang-format off
static const entry table[] = {
    {{"backend", "auto|gpu|cusparse|cpu", "where to multiply; auto takes a GPU if there is one"},
     parse_choice, FIELD(backend)},
    {{"transport", "auto|nccl|mpi|mpi-cuda", "how rows move between ranks"},
     parse_choice, FIELD(transport)},
    {{"device", "N", "the GPU; default: local rank modulo visible GPUs"},
     parse_index, FIELD(device)},
    {{"threads", "N", "threads a rank; default: its share of its cores"},
     parse_threads, FIELD(threads)},
    {{"memory", "SIZE", "backend memory a rank, like 512M or 8G; default: what is free"},
     parse_size, FIELD(memory)},
    {{"timeout", "SECONDS", "the longest wait for other ranks; default 3600, 0 for none"},
     parse_amount, FIELD(timeout)},
    {{"partition", "auto|rows|nnz|flops", "what the ranks get equal shares of"},
     parse_choice, FIELD(partition)},
    {{"algorithm", "auto|fetch|outer", "for transpose-a: outer sends partial results, not the operands"},
     parse_choice, FIELD(algorithm)},
    {{"local-rows", "N", "the rows of the result that this rank gets"},
     parse_index, FIELD(local_rows)},
    {{"type", "auto" RG_TYPES(CHOICE), "the type of the values; auto follows the operands"},
     parse_choice, FIELD(type)},
    {{"semiring", &(RG_SEMIRINGS(CHOICE))[1], "the addition and the multiplication"},
     parse_choice, FIELD(semiring)},
    {{"transpose-a", NULL, "transpose the first operand"},
     parse_switch, FIELD(transpose_a)},
    {{"transpose-b", NULL, "transpose the last operand"},
     parse_switch, FIELD(transpose_b)},
    {{"align", "auto|position", "auto pairs rows and columns by their names or original order"},
     parse_choice, FIELD(align)},
    {{"complement", NULL, "keep the entries outside the mask"},
     parse_switch, FIELD(complement)},
    {{"drop", "TOL", "remove entries with |x| <= TOL"},
     parse_amount, FIELD(drop)},
    {{"top-k", "K", "keep K entries of each row, by default the largest magnitudes"},
     parse_count, FIELD(top_k)},
    {{"keep", "magnitude|largest|smallest", "what top-k ranks by"},
     parse_choice, FIELD(keep)},
    {{"at-least", "X", "keep the entries >= X, by signed value"},
     parse_number, FIELD(at_least)},
    {{"part", "all|lower|upper|diagonal", "keep a triangle, with the diagonal, or that alone"},
     parse_choice, FIELD(part)},
    {{"no-diagonal", NULL, "leave out the entries (i, i)"},
     parse_switch, FIELD(no_diagonal)},
    {{"power", "P", "raise each kept value to this power"},
     parse_number, FIELD(power)},
    {{"normalize", "none|sum|max|1-norm|2-norm", "then divide each row by this"},
     parse_choice, FIELD(normalize)},
    {{"reproducible", NULL, "the same bits for any rank count, partition and budget"},
     parse_switch, FIELD(reproducible)},
    {{"verify", NULL, "check the result by an independent method"},
     parse_switch, FIELD(verify)},
    {{"skip-zeros", NULL, "leave out the zeros of a dense matrix as it is read"},
     parse_switch, FIELD(skip_zeros)},
    {{"repeated-edges", "sum|max", "the weight of an edge that an edge list has more than once"},
     parse_choice, FIELD(repeated_edges)},
    {{"metric", "cosine|dot|jaccard", "the similarity of two rows; default cosine"},
     parse_choice, FIELD(metric)},
    {{"inflation", "P", "higher gives smaller clusters; default 2"},
     parse_over_one, FIELD(inflation)},
    {{"cutoff", "X", "each step prunes the chances below X; default 0.0001"},
     parse_amount, FIELD(cutoff)},
    {{"select", "N", "and all but a row's N largest; default 1100"},
     parse_count, FIELD(select)},
    {{"recover", "N", "a row that loses too much keeps its N largest; default 1400"},
     parse_count, FIELD(recover)},
    {{"recover-percent", "N", "too much is when under N% is left; default 90"},
     parse_percent, FIELD(recover_percent)},
    {{"negligible", "X", "inflation removes the chances up to X; default 1e-5, and in mcl 0"},
     parse_amount, FIELD(negligible)},
    {{"format", "auto|binsparse|mtx|anndata|edges|npz|petsc|clusters", "of the output; auto follows the file's name"},
     parse_choice, FIELD(format)},
    {{"binsparse-version", "0.1|0.1.0", "the version string of Binsparse output"},
     parse_choice, FIELD(binsparse_version)},
    {{"checkpoint", "DIR", "keep finished rows there, and go on from those that it has"},
     parse_folder, FIELD(checkpoint)},
    {{"checkpoint-every", "SECONDS", "how often they are synced; default 300, 0 for every batch"},
     parse_amount, FIELD(checkpoint_every)},
    {{"provenance", "JSON", "an object to store in the output, saying how it was made"},
     parse_json, 0, 0},
};
// clang-format on
enum { OPTION_COUNT = sizeof table / sizeof *table };
_Static_assert(sizeof table / sizeof *table <= RG_MAX_OPTIONS, "each option's text needs a place");

static const rowgemm_options defaults = {
    .backend = RG_AUTO,
    .transport = RG_AUTO,
    .device = RG_AUTO,
    .threads = RG_AUTO,
    .memory = RG_AUTO,
    .timeout = 3600,
    .partition = RG_AUTO,
    .algorithm = RG_AUTO,
    .type = RG_AUTO,
    .semiring = RG_PLUS_TIMES,
    .drop = -1,
    .local_rows = RG_AUTO,
    .at_least = -INFINITY,
    .power = 1,
    .align = RG_AUTO,
    .format = RG_AUTO,
    .checkpoint_every = 300,
};

const rowgemm_options *rg_options_or_defaults(const rowgemm_options *options) {
    return options ? options : &defaults;
}

const rowgemm_option *rowgemm_option_at(int index) {
    return index >= 0 && index < OPTION_COUNT ? &table[index].described : NULL;
}

static int index_of(const char *name) {
    for (int i = 0; name && i < OPTION_COUNT; i++)
        if (strcmp(table[i].described.name, name) == 0)
            return i;
    return -1;
}

/* By parsed value, so that a default equals its spelling. */
void rg_require_same_options(rg_team *team, const rowgemm_options *options) {
    const char *fields = (const char *)rg_options_or_defaults(options);
    for (const entry *option = table; option < table + OPTION_COUNT; option++)
        if (option->offset >= offsetof(rowgemm_options, partition))
            rg_require_alike(team, RG_ARGUMENT_OPTIONS, fields + option->offset, option->bytes);
    bool given = rg_options_or_defaults(options)->local_rows != RG_AUTO;
    rg_require_alike(team, RG_ARGUMENT_LOCAL_ROWS, &given, sizeof given);
}

rowgemm_status rowgemm_options_create(rowgemm_options **options) {
    if (!options)
        return rowgemm_fail(ROWGEMM_BAD_INPUT, "the place for the options is NULL");
    rg_status status = rg_host_alloc(1, sizeof **options, options, "options");
    if (status == RG_OK)
        **options = defaults;
    return rg_public(status);
}

static rg_status set(rowgemm_options *options, int index, const char *value) {
    const entry *option = &table[index];
    char *field = (char *)options + option->offset;
    char *text = NULL;
    if (value) {
        size_t bytes = strlen(value) + 1;
        RG_TRY(rg_host_alloc((int64_t)bytes, 1, &text, "an option"));
        memcpy(text, value, bytes);
        locale_t callers = rg_enter_c_locale();
        rg_status status = option->parse(option, text, field);
        rg_leave_c_locale(callers);
        if (status != RG_OK) {
            free(text);
            return status;
        }
    } else {
        memcpy(field, (const char *)&defaults + option->offset, option->bytes);
    }
    free(options->texts[index]);
    options->texts[index] = text;
    return RG_OK;
}

rowgemm_status rowgemm_options_set(rowgemm_options *options, const char *name, const char *value) {
    int index = index_of(name);
    if (!options)
        return rowgemm_fail(ROWGEMM_BAD_INPUT, "the options are NULL");
    if (index < 0)
        return rg_public(rg_fail(RG_BAD_INPUT, "unknown option \"%s\"", name ? name : ""));
    return rg_public(set(options, index, value));
}

const char *rowgemm_options_get(const rowgemm_options *options, const char *name) {
    int index = index_of(name);
    return options && index >= 0 ? options->texts[index] : NULL;
}

rg_status rg_options_copy(const rowgemm_options *options, rowgemm_options **copy) {
    RG_TRY((rg_status)rowgemm_options_create(copy));
    for (int i = 0; options && i < OPTION_COUNT; i++)
        RG_TRY(set(*copy, i, options->texts[i]));
    return RG_OK;
}

void rowgemm_options_destroy(rowgemm_options *options) {
    for (int i = 0; options && i < OPTION_COUNT; i++)
        free(options->texts[i]);
    free(options);
}

rowgemm_status rowgemm_parse_size(const char *text, int64_t *bytes) {
    static const char units[] = "KMGTP";
    if (!text || !bytes)
        return rowgemm_fail(ROWGEMM_BAD_INPUT, "the size, or the place for it, is NULL");
    char *end = NULL;
    locale_t callers = rg_enter_c_locale();
    double size = strtod(text, &end);
    rg_leave_c_locale(callers);
    end += *end == ' ';
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        size = ldexp(size, 10 * (int)(unit - units + 1));
        end += 1 + (end[1] == 'i');
    }
    end += toupper((unsigned char)*end) == 'B';
    if (*end || !(size >= 1 && size < 0x1p62))
        return rg_public(rg_fail(RG_BAD_INPUT, "\"%s\" is not a size like 512M or 8G", text));
    *bytes = (int64_t)size;
    return ROWGEMM_OK;
}
