/* Reading and writing matrices. */
#include "api/files.h"

#include "dist/matrix/stream.h"
#include "dist/order/permute.h"
#include "dist/order/places.h"
#include "io/name.h"

#include <stdio.h>

static rg_status check_name(rowgemm_context *context, const char *name, const char *what,
                            const rowgemm_options *options) {
    rg_require_same_name(context, name);
    rg_require_same_options(&context->team, options);
    return rg_agree(&context->team,
                    name && *name ? RG_OK : rg_fail(RG_BAD_INPUT, "the %s is empty", what));
}

rowgemm_status rowgemm_matrix_read_with(rowgemm_context *context, const char *name,
                                        const rowgemm_options *options, rowgemm_matrix **matrix) {
    if (matrix)
        *matrix = NULL;
    RG_ENTER_ON_HOST(context, matrix ? NULL : "the place for the matrix");
    options = rg_options_or_defaults(options);
    rg_matrix read = {0};
    rg_source source = {0};
    rg_axes axes = {0};
    rg_read_options how = {.threads = context->setup.threads,
                           .shares_cores = !context->ready,
                           .budget_bytes = options->memory == RG_AUTO ? 0 : options->memory,
                           .skip_zeros = options->skip_zeros,
                           .largest_edges = options->repeated_edges,
                           .source = &source,
                           .axes = &axes};
    rg_phase_begin(context, "read");
    rg_status status = check_name(context, name, "matrix's name", options);
    if (status == RG_OK)
        status = rg_read(&context->team, name, how, &read);
    rg_phase_end();
    status = rg_matrix_wrap(context, status, &read, matrix);
    if (*matrix) {
        rg_source *held = &(*matrix)->source_held;
        *held = source;
        (*matrix)->source = (rowgemm_source){held->format, held->path[0] ? held->path : NULL};
        (*matrix)->axes = axes;
        (void)snprintf((*matrix)->name, sizeof(*matrix)->name, "%s", name);
    } else {
        rg_axes_release(&axes);
    }
    return rg_outcome(context, status);
}

rowgemm_status rowgemm_matrix_read(rowgemm_context *context, const char *name,
                                   rowgemm_matrix **matrix) {
    return rowgemm_matrix_read_with(context, name, NULL, matrix);
}

const rowgemm_source *rowgemm_matrix_source(const rowgemm_matrix *matrix) {
    return matrix && matrix->source.format ? &matrix->source : NULL;
}

rowgemm_status rowgemm_list_contents(rowgemm_context *context, const char *name,
                                     const rowgemm_contents **contents) {
    if (contents)
        *contents = NULL;
    if (!context || !contents)
        return rowgemm_fail(ROWGEMM_BAD_INPUT,
                            "the context, or the place for the contents, is NULL");
    rg_contents *held = &context->contents_held;
    rg_contents_release(held);
    *held = (rg_contents){0};
    rg_status status = rg_contents_read(name ? name : "", held);
    context->contents = (rowgemm_contents){held->format, held->count,
                                           (const char *const *)held->paths, held->chosen};
    *contents = status == RG_OK ? &context->contents : NULL;
    return rg_public(status);
}

bool rowgemm_name_is_file(const char *name, const char *path) {
    return rg_name_is_file(name, path);
}

bool rowgemm_names_match(const char *name, const char *other) {
    return name && other && rg_names_match(name, other);
}

rg_status rg_output_begin(rowgemm_context *context, const char *path,
                          const rowgemm_options *options) {
    static const rg_format formats[] = {RG_FORMAT_BINSPARSE, RG_FORMAT_MTX, RG_FORMAT_ANNDATA,
                                        RG_FORMAT_EDGES,     RG_FORMAT_NPZ, RG_FORMAT_PETSC,
                                        RG_FORMAT_CLUSTERS};
    options = rg_options_or_defaults(options);
    rg_write_options how = {
        .format = options->format == RG_AUTO ? RG_FORMAT_AUTO : formats[options->format],
        .binsparse_version = rowgemm_options_get(options, "binsparse-version"),
        .creator = "rowgemm " ROWGEMM_VERSION,
        .provenance = rowgemm_options_get(options, "provenance"),
        .threads = context->setup.threads,
        .verify = options->verify,
    };
    RG_TRY(check_name(context, path, "output's path", options));
    rg_writer *writer = NULL;
    rg_status status = rg_writer_open(&context->team, path, &how, &writer);
    context->writer = writer;
    return status;
}

/* An edge list knows an item by its name alone. */
static rg_status warn_of_repeats(rg_team *team, const rg_axis *axis) {
    rg_axis *places = NULL;
    bool distinct = true;
    if (rg_axis_named(axis) && !axis->numbered)
        RG_TRY(rg_places_by_name(team, axis, axis, &distinct, &places));
    rg_axis_release(places);
    if (!distinct)
        rg_warn(team, "some names repeat, and an edge list cannot tell those rows or columns "
                      "apart; .h5 and .h5ad files can");
    return RG_OK;
}

rg_status rg_output_take_axes(rowgemm_context *context, const rowgemm_options *options,
                              rg_sides sides, rg_axes *places) {
    rg_writer *writer = context->writer;
    rg_writer_set_axes(writer, &(rg_axes){sides.rows.axis, sides.cols.axis});
    if (writer->format == RG_FORMAT_EDGES) {
        RG_TRY(warn_of_repeats(&context->team, sides.rows.axis));
        if (sides.cols.axis != sides.rows.axis)
            RG_TRY(warn_of_repeats(&context->team, sides.cols.axis));
    }
    if (!*writer->inside)
        return RG_OK;
    rg_axes required = {0};
    rg_status status = RG_OK;
    RG_CHECK(rg_writer_required_axes(writer, sides.rows.length, sides.cols.length, &required));
    rg_side rows = {required.rows, sides.rows.length, false, writer->name};
    rg_side cols = {required.cols, sides.cols.length, true, writer->name};
    RG_CHECK(rg_find_places(&context->team, options, sides.rows, rows, &places->rows));
    /* Without a table, nothing could record another order than the original. */
    status = rg_find_places(&context->team, options, sides.cols, cols, &places->cols);
done:
    rg_axes_release(&required);
    return status;
}

rg_status rg_output_put(rowgemm_context *context, const rg_matrix *matrix, rg_axes places) {
    rg_team *team = &context->team;
    rg_matrix moved = {0};
    if (places.rows || places.cols)
        RG_TRY(rg_permute(context->transport, matrix, places, team->host, &moved));
    rg_status status = rg_agree(team, rg_matrix_stream(team, moved.home ? &moved : matrix,
                                                       rg_writer_sink(context->writer)));
    rg_matrix_release(&moved);
    return status;
}

static void close_writer(rowgemm_context *context) {
    rg_writer *writer = context->writer;
    context->writer = NULL;
    rg_writer_close(writer);
}

rg_status rg_output_end(rowgemm_context *context, rg_status status) {
    if (status == RG_OK && context->writer) {
        rg_phase_begin(context, "finish");
        status = rg_writer_commit(context->writer);
        rg_phase_end();
    }
    close_writer(context);
    return status;
}

rowgemm_status rowgemm_check_output(rowgemm_context *context, const char *path,
                                    const rowgemm_options *options) {
    RG_ENTER_ON_HOST(context, NULL);
    rg_status status = rg_output_begin(context, path, options);
    close_writer(context);
    return rg_outcome(context, status);
}

rowgemm_status rowgemm_matrix_write(const rowgemm_matrix *matrix, const char *path,
                                    const rowgemm_options *options) {
    if (!matrix)
        return rg_refuse_call(NULL, "the matrix");
    rowgemm_context *context = matrix->context;
    RG_ENTER(context, NULL);
    rg_require_same_handle(context, matrix->number);
    rg_axes places = {0};
    rg_phase_begin(context, "write");
    rg_status status = rg_output_begin(context, path, options);
    if (status == RG_OK)
        status = rg_output_take_axes(context, options, rg_sides_of(matrix, "the matrix"), &places);
    if (status == RG_OK)
        status = rg_output_put(context, &matrix->storage->matrix, places);
    rg_axes_release(&places);
    rg_phase_end();
    return rg_outcome(context, rg_output_end(context, status));
}
