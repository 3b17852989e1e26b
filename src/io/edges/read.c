/* Reads an edge list. Each rank keeps its edges under its own numbers for the names, until all the
 * names are known and have their places. */
#include "io/edges/edges.h"

#include "core/memory.h"
#include "dist/comm/blame.h"
#include "dist/matrix/builder.h"
#include "io/edges/dialect.h"
#include "io/edges/dictionary.h"
#include "io/name.h"
#include "io/text/ascii.h"
#include "io/text/decimal.h"

#include <inttypes.h>
#include <stdlib.h>

/* One thread's part of a buffer. A name that the dictionary lacked is in the edges as the
 * complement of its place in `missing`. */
typedef struct piece {
    rg_entries edges; /* without values until one has a weight */
    int64_t weights;
    rg_lookup *missing;
    int64_t missing_count, missing_capacity;
} piece;

typedef struct reader {
    rg_text_share *text;
    rg_edge_preamble preamble;
    rg_dictionary dictionary;
    piece *pieces;
    rg_entries *kept; /* the pieces' edges so far; those without any weight have no values */
    int64_t kept_count;
    int64_t edges, weights; /* of this rank, and then of all */
} reader;

/* Undoes the escapes of a name where it lies, which is in the reader's own buffer. */
static inline void unescape(const rg_field *field, char separator, rg_lookup *name) {
    char *text = (char *)field->text;
    int length = field->escaped ? 0 : field->length;
    for (int i = 0; field->escaped && i < field->length; i += text[length++] == '"' ? 2 : 1)
        text[length] = text[i];
    bool guarded = *text == '\'' && separator == ',' && rg_is_formula(text, length);
    name->text = text + guarded;
    name->length = length - guarded;
}

/* Numbers the names of some of a piece's edges: two for each of `edges`. */
static rg_status look_up(const reader *self, rg_lookup *names, const int64_t *edges, int count,
                         piece *part) {
    if (part->missing_count + count > part->missing_capacity) {
        int64_t capacity = 2 * (part->missing_count + count);
        RG_TRY(rg_host_resize(capacity, sizeof *names, &part->missing, "new names"));
        part->missing_capacity = capacity;
    }
    rg_dictionary_find(&self->dictionary, names, count);
    int32_t *ends[] = {part->edges.rows, part->edges.columns};
    for (int i = 0; i < count; i++) {
        int32_t number = names[i].number;
        if (number < 0) {
            number = ~(int32_t)part->missing_count;
            part->missing[part->missing_count++] = names[i];
        }
        ends[i % 2][edges[i / 2]] = number;
    }
    return RG_OK;
}

/* A short cut for a line of just two numerals, as in SNAP. Returns its end, or NULL for any other
 * line. Sets the names of the next edge, without counting it. */
static inline const char *take_numerals(const char *at, const rg_dialect *dialect,
                                        const rg_dictionary *dictionary, rg_entries *edges) {
    int32_t source = 0, target = 0;
    if (dialect->places[RG_SOURCE] != 0 || dialect->places[RG_TARGET] != 1 ||
        !(at = rg_scan_numeral(at, &source)) || *at != dialect->separator ||
        !(at = rg_scan_numeral(at + 1, &target)) || !rg_is_line_end(*at))
        return NULL;
    rg_dictionary_meet(dictionary, source);
    rg_dictionary_meet(dictionary, target);
    ((int32_t *)edges->rows)[edges->count] = source;
    ((int32_t *)edges->columns)[edges->count] = target;
    return at;
}

/* Gives a piece's edges values, which are 1 for those so far. */
static rg_status start_weights(rg_entries *edges) {
    RG_TRY(rg_host_alloc(edges->capacity, sizeof(double), &edges->values, "the weights"));
    edges->value_bytes = sizeof(double);
    for (int64_t e = 0; e < edges->count; e++)
        ((double *)edges->values)[e] = 1;
    return RG_OK;
}

static inline void count_edge(rg_entries *edges, double weight) {
    if (edges->values)
        ((double *)edges->values)[edges->count] = weight;
    edges->count++;
}

static rg_status parse_piece(void *context, int which, rg_lines *lines) {
    const reader *self = context;
    const rg_dialect dialect = self->preamble.dialect;
    /* Copies, since those of other threads share their cache lines. */
    piece part = self->pieces[which];
    rg_lines rest = *lines;
    rg_lookup names[RG_LOOKUPS_AT_ONCE];
    int64_t waiting[RG_LOOKUPS_AT_ONCE / 2]; /* the edges of `names` */
    int count = 0;
    rg_status status = RG_OK;
    for (; rest.at < rest.end; rest.passed++) {
        if (part.edges.count == part.edges.capacity)
            RG_CHECK(
                rg_entries_reserve(&part.edges, part.edges.count + (rest.end - rest.at) / 32 + 1));
        const char *at = take_numerals(rest.at, &dialect, &self->dictionary, &part.edges);
        if (at) {
            count_edge(&part.edges, 1);
        } else if (!rg_is_idle_line(at = rest.at)) {
            rg_edge edge;
            RG_CHECK((at = rg_take_edge(at, &dialect, &edge)) ? RG_OK : RG_BAD_INPUT);
            waiting[count / 2] = part.edges.count;
            if (edge.fields[RG_WEIGHT].length > 0 && part.weights++ == 0)
                RG_CHECK(start_weights(&part.edges));
            count_edge(&part.edges, edge.weight);
            unescape(&edge.fields[RG_SOURCE], dialect.separator, &names[count++]);
            unescape(&edge.fields[RG_TARGET], dialect.separator, &names[count++]);
        }
        rest.at = rg_next_line(at);
        if (count == RG_LOOKUPS_AT_ONCE || rest.at == rest.end) {
            RG_CHECK(look_up(self, names, waiting, count, &part));
            count = 0;
        }
    }
done:
    *lines = rest;
    self->pieces[which] = part;
    return status;
}

/* Adds a piece's new names, and moves its edges to the kept ones. */
static rg_status keep_piece(reader *self, piece *part) {
    rg_entries *edges = &part->edges;
    RG_TRY(rg_dictionary_add(&self->dictionary, part->missing, part->missing_count));
    int32_t *ends[] = {edges->rows, edges->columns};
    for (int side = 0; side < 2 && part->missing_count > 0; side++)
        for (int32_t *number = ends[side]; number < ends[side] + edges->count; number++)
            if (*number < 0)
                *number = part->missing[~*number].number;
    RG_TRY(rg_host_resize(self->kept_count + 1, sizeof *edges, &self->kept, "the edges"));
    self->kept[self->kept_count++] = *edges;
    self->edges += edges->count;
    self->weights += part->weights;
    *edges = (rg_entries){.index_bytes = sizeof(int32_t)};
    part->weights = part->missing_count = 0;
    return RG_OK;
}

static rg_status parse_share(reader *self) {
    rg_text_share *text = self->text;
    RG_TRY(rg_dictionary_open(&self->dictionary));
    RG_TRY(rg_host_alloc(text->threads, sizeof *self->pieces, &self->pieces, "the parsers"));
    for (int t = 0; t < text->threads; t++)
        self->pieces[t] = (piece){.edges = {.index_bytes = sizeof(int32_t)}};
    do {
        RG_TRY(rg_team_poll(text->team));
        RG_TRY(rg_text_share_parse(text, parse_piece, self));
        for (int t = 0; t < text->threads; t++)
            if (self->pieces[t].edges.count > 0)
                RG_TRY(keep_piece(self, &self->pieces[t]));
    } while (!text->input.finished);
    return RG_OK;
}

static rg_status check_counts(const reader *self) {
    const rg_text_share *text = self->text;
    if (self->preamble.declared >= 0 && self->preamble.declared == self->edges - 1)
        return rg_refuse_sizes(&self->preamble);
    if (self->preamble.declared >= 0)
        rg_warn(text->team,
                "%.900s: line %" PRId64 " is read as an edge, though it could be the sizes of a "
                "damaged Matrix Market file",
                text->file, self->preamble.first_line);
    if (self->weights > 0 && self->weights < self->edges)
        rg_warn(text->team, "%.900s: %" PRId64 " of its %" PRId64 " edges lack a weight, and get 1",
                text->file, self->edges - self->weights, self->edges);
    return RG_OK;
}

/* Collective. */
static rg_status read_lines(reader *self) {
    rg_text_share *text = self->text;
    rg_team *team = text->team;
    rg_status status = team->rank == 0 ? rg_edges_read_preamble(text, &self->preamble) : RG_OK;
    RG_TRY(rg_team_share(team, status, &self->preamble, sizeof self->preamble));
    RG_TRY(rg_text_share_divide(text));
    RG_TRY(rg_agree_blaming(team, parse_share(self)));
    RG_TRY(rg_team_sum(team, &self->edges, 1));
    RG_TRY(rg_team_sum(team, &self->weights, 1));
    return check_counts(self);
}

/* pandas writes a column of whole numbers so once any of them is missing. */
static void warn_of_decimal_names(const rg_text_share *text, const rg_names *names) {
    for (int64_t i = 0; i < names->count; i++) {
        const char *name = rg_name_at(names, i), *end = name;
        while (rg_is_digit(*end))
            end++;
        if (end > name && strcmp(end, ".0") == 0) {
            rg_warn(text->team, "%.900s has names like 3.0; names are text, so that is not 3",
                    text->file);
            return;
        }
    }
}

static void renumber(const rg_entries *edges, const int64_t *places, rg_entries *batch) {
    const int32_t *sources = edges->rows, *targets = edges->columns;
    for (int64_t e = 0; e < edges->count; e++) {
        rg_index_set(batch->rows, batch->index_bytes, e, places[sources[e]]);
        rg_index_set(batch->columns, batch->index_bytes, e, places[targets[e]]);
    }
    for (int64_t e = 0; batch->values && e < edges->count; e++)
        ((double *)batch->values)[e] = edges->values ? ((const double *)edges->values)[e] : 1;
    batch->count = edges->count;
}

/* Moves `count` of the kept lists into batches. */
static rg_status fill_batches(const rg_dictionary *dictionary, rg_entries *kept, int count,
                              const int64_t *places, rg_entries *batches) {
    for (int b = 0; b < count; b++)
        RG_TRY(rg_entries_reserve(&batches[b], kept[b].count));
#pragma omp parallel for num_threads(count > 0 ? count : 1)
    for (int b = 0; b < count; b++) {
        rg_dictionary_locate(dictionary, kept[b].rows, kept[b].count);
        rg_dictionary_locate(dictionary, kept[b].columns, kept[b].count);
        renumber(&kept[b], places, &batches[b]);
        rg_entries_release(&kept[b]);
    }
    return RG_OK;
}

/* Collective. */
static rg_status hand_to_builder(reader *self, const int64_t *places, rg_builder *builder) {
    const int threads = builder->threads;
    rg_entries *batches = NULL;
    rg_status status = rg_host_alloc(threads, sizeof *batches, &batches, "the edges");
    for (int b = 0; batches && b < threads; b++)
        batches[b] = rg_entries_for(&builder->block.shape);
    status = rg_agree_blaming(builder->team, status);
    int64_t next = 0;
    for (bool more = true; more && batches && status == RG_OK;) {
        int count = (int)rg_least(threads, self->kept_count - next);
        status = count > 0
                     ? fill_batches(&self->dictionary, self->kept + next, count, places, batches)
                     : RG_OK;
        more = (next += count) < self->kept_count;
        status = rg_builder_add(builder, status, batches, count, &more);
    }
    for (int b = 0; batches && b < threads; b++)
        rg_entries_release(&batches[b]);
    free(batches);
    return status;
}

rg_status rg_edges_read(rg_text_share *text, const rg_read_options *options, rg_matrix *matrix) {
    rg_team *team = text->team;
    reader self = {.text = text};
    rg_builder builder = {.team = team};
    rg_axes *axes = options->axes;
    rg_names names = {0};
    int64_t *places = NULL;
    rg_status status = rg_text_share_finish(text, read_lines(&self));
    for (int t = 0; self.pieces && t < text->threads; t++) {
        rg_entries_release(&self.pieces[t].edges);
        free(self.pieces[t].missing);
    }
    RG_CHECK(status);
    status = rg_dictionary_list(&self.dictionary, &names);
    warn_of_decimal_names(text, &names);
    RG_CHECK(rg_unite_names(team, status, text->threads, &names, &places, &axes->rows));
    axes->cols = rg_axis_keep(axes->rows);
    int64_t size = axes->rows ? axes->rows->length : 0;
    rg_shape shape = {size, size, self.weights > 0 ? RG_F64 : RG_BOOL, RG_GENERAL};
    RG_CHECK(rg_check_row_budget(team, shape.rows, options->budget_bytes));
    RG_CHECK(rg_builder_open(team, &shape, self.edges, text->threads, &builder));
    builder.block.keeps_largest = options->largest_edges;
    status = hand_to_builder(&self, places, &builder);
done:
    for (int64_t i = 0; i < self.kept_count; i++)
        rg_entries_release(&self.kept[i]);
    free(self.kept);
    free(self.pieces);
    free(places);
    rg_dictionary_release(&self.dictionary);
    return rg_builder_finish(&builder, status, matrix);
}

bool rg_has_edge_list_ending(const char *name) {
    static const char *const endings[] = {".abc", ".tsv", ".csv",      ".txt", ".edges",
                                          ".tab", ".el",  ".edgelist", ".ncol"};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (rg_ends_packed_with(name, endings[i]))
            return true;
    return false;
}

/* A banner, even a damaged one, leaves the text to the Matrix Market reader. */
bool rg_is_edge_list(const rg_text_share *text, const char *name) {
    const char *line = text->lines.at, *end = text->lines.end;
    if (line < end && strncmp(line, "\xef\xbb\xbf", 3) == 0)
        line += 3;
    for (; line < end && line - text->lines.at < RG_SAMPLE_BYTES && rg_is_idle_line(line);
         line = rg_next_line(line)) {
        const char *at = rg_skip_blanks(line);
        if (strncmp(at, "%%", 2) == 0 ||
            rg_starts_with(rg_skip_blanks(at + strspn(at, "%#")), "MatrixMarket"))
            return false;
    }
    return rg_has_edge_list_ending(name) ||
           (text->input.size < 0 && !rg_ends_packed_with(name, ".mtx"));
}
