#include "io/write.h"

#include "core/memory.h"
#include "dist/matrix/stream.h"
#include "io/ending.h"
#include "io/hdf5/hdf5.h"
#include "io/name.h"
#include "io/read.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Of the layouts in docs/output.md. It rises only if a reader of the old ones could be misled. */
enum { FORMAT_VERSION = 1 };

static rg_status locate(rg_status status, const char *path) {
    return status == RG_OK ? RG_OK : rg_fail(status, "%.900s: %s", path, rg_message());
}

static rg_status begin(rg_sink *sink, const rg_result_header *header) {
    rg_writer *writer = (rg_writer *)sink;
    rg_team *team = writer->team;
    writer->shape = (rg_shape){.rows = header->rows, .cols = header->cols, .type = header->type};
    writer->first_row = header->layout->starts[team->rank];
    writer->local_rows = rg_layout_rows(header->layout, team->rank);
    writer->promised = header->local_nnz;
    writer->begun = true;
    if (writer->output.target.kind == RG_TO_NOWHERE)
        return RG_OK;
    rg_status status = rg_agree(team, RG_OK);
    if (status == RG_OK && writer->promised >= 0)
        status = rg_team_prefix(team, writer->promised, &writer->nnz_before, &writer->nnz);
    if (status == RG_OK)
        status = rg_agree(team, writer->encoder->begin(writer));
    return locate(status, writer->name);
}

static rg_status append(rg_sink *sink, const rg_chunk *chunk) {
    rg_writer *writer = (rg_writer *)sink;
    if (writer->output.target.kind != RG_TO_NOWHERE && chunk->block.rows > 0)
        RG_TRY(locate(writer->encoder->append(writer, chunk), writer->name));
    writer->rows_done += chunk->block.rows;
    writer->nnz_done += chunk->block.nnz;
    return RG_OK;
}

static rg_status keep_provenance(const rg_write_options *options, rg_writer *writer) {
    json_error_t error;
    json_t *given = json_loads(options->provenance ? options->provenance : "{}", 0, &error);
    if (!json_is_object(given)) {
        bool parsed = given;
        json_decref(given);
        return rg_fail(RG_BAD_INPUT, "the provenance must be a JSON object: %s",
                       parsed ? "it is an array" : error.text);
    }
    writer->provenance = json_pack("{s:i,s:s}", "format_version", FORMAT_VERSION, "creator",
                                   options->creator ? options->creator : "rowgemm");
    int failed = json_object_update_missing(writer->provenance, given);
    json_decref(given);
    return failed ? rg_fail(RG_NO_MEMORY, "out of memory for the provenance") : RG_OK;
}

static rg_status check_not_an_input(const rg_writer *writer) {
    struct stat target;
    if (stat(writer->name, &target) != 0 || !S_ISREG(target.st_mode))
        return RG_OK;
    const json_t *operands = json_object_get(writer->provenance, "operands");
    bool input = rg_name_is_file(json_string_value(json_object_get(writer->provenance, "mask")),
                                 writer->name);
    for (size_t i = 0; i < json_array_size(operands); i++)
        input |= rg_name_is_file(json_string_value(json_array_get(operands, i)), writer->name);
    if (input)
        return rg_fail(RG_BAD_INPUT, "the output is also an input, and writing would destroy it; "
                                     "choose another name");
    return RG_OK;
}

static rg_status check_addition(const rg_writer *writer, rg_format asked) {
    const json_t *operands = json_object_get(writer->provenance, "operands");
    if (asked != RG_FORMAT_AUTO && asked != RG_FORMAT_ANNDATA)
        return rg_fail(RG_BAD_INPUT, "a result is added to a file in the format anndata alone");
    for (size_t i = 0; i <= json_array_size(operands); i++) {
        const json_t *input = i < json_array_size(operands)
                                  ? json_array_get(operands, i)
                                  : json_object_get(writer->provenance, "mask");
        if (json_is_string(input) && rg_names_match(json_string_value(input), writer->name))
            return rg_fail(RG_BAD_INPUT, "that matrix is also an input, and writing would destroy "
                                         "it; choose another path in the file");
    }
    return rg_h5_check_addition(writer);
}

/* Collective. Rank 0 tells whether the name is FILE:/path, for an existing FILE. */
static rg_status split_name(const char *path, rg_writer *writer) {
    rg_name name;
    struct stat file;
    int64_t length = 0;
    if (writer->team->rank == 0 && strstr(path, ":/") && rg_name_parse(path, &name) == RG_OK &&
        name.path && *name.path == '/' && stat(name.file, &file) == 0 && S_ISREG(file.st_mode))
        length = (int64_t)strlen(name.file);
    if (strstr(path, ":/"))
        RG_TRY(rg_agree_max(writer->team, RG_OK, &length, 1));
    (void)snprintf(writer->file, sizeof writer->file, "%.*s", (int)length, path);
    if (length > 0 && snprintf(writer->inside, sizeof writer->inside, "%s", path + length + 1) >=
                          (int)sizeof writer->inside)
        return rg_fail(RG_BAD_INPUT, "the path in the file is over the limit of %zu bytes",
                       sizeof writer->inside - 1);
    return RG_OK;
}

static rg_status configure(const char *path, const rg_write_options *options, rg_writer *writer) {
    const char *version = options->binsparse_version ? options->binsparse_version : "0.1";
    RG_TRY(split_name(path, writer));
    bool adds = *writer->inside;
    writer->long_version = strcmp(version, "0.1.0") == 0;
    writer->threads = options->threads > 1 ? options->threads : 1;
    (void)snprintf(writer->name, sizeof writer->name, "%s", path);
    RG_TRY(rg_choose_format(adds ? RG_FORMAT_ANNDATA : options->format, writer));
    RG_TRY(keep_provenance(options, writer));
    if (writer->team->rank == 0)
        RG_TRY(adds ? check_addition(writer, options->format) : check_not_an_input(writer));
    return rg_host_alloc(RG_WRITER_BUFFER_BYTES, 1, &writer->buffer, "the output buffer");
}

rg_status rg_writer_open(rg_team *team, const char *path, const rg_write_options *options,
                         rg_writer **result) {
    rg_writer *writer = NULL;
    *result = NULL;
    rg_status status = rg_host_alloc(1, sizeof *writer, &writer, "the writer");
    if (!writer)
        return locate(rg_agree(team, status), path);
    *writer = (rg_writer){.sink = {begin, append}, .team = team};
    for (int s = 0; s < RG_SECTIONS; s++)
        writer->sections[s] = (rg_section){.extent = s, .spool = -1};
    status = configure(path, options, writer);
    status = rg_output_open(team, status, *writer->inside ? writer->file : path, options->verify,
                            &writer->output);
    if (status == RG_OK)
        *result = writer;
    else
        rg_writer_close(writer);
    return locate(status, path);
}

static bool worth_keeping(const rg_axis *axis) {
    return rg_axis_named(axis) && !axis->numbered;
}

rg_status rg_writer_required_axes(rg_writer *writer, int64_t rows, int64_t cols, rg_axes *axes) {
    /* The result is laid out for these axes, so no later change of the file may go unseen. */
    rg_team *team = writer->team;
    rg_status status =
        rg_agree(team, team->rank == 0 ? rg_output_watch_target(&writer->output) : RG_OK);
    if (status == RG_OK)
        status = rg_h5_slot_axes(writer, &(rg_shape){.rows = rows, .cols = cols}, axes);
    return locate(status, writer->name);
}

void rg_writer_set_axes(rg_writer *writer, const rg_axes *axes) {
    bool names =
        !writer->encoder->holds_names && (worth_keeping(axes->rows) || worth_keeping(axes->cols));
    bool order = !writer->encoder->holds_order &&
                 (rg_axis_ordered(axes->rows) || rg_axis_ordered(axes->cols));
    writer->axes = rg_axes_keep(axes->rows, axes->cols);
    if ((names || order) && writer->output.target.kind != RG_TO_NOWHERE)
        rg_warn(writer->team,
                "%.900s cannot hold the %s of the rows and columns; .h5 and .h5ad files can%s",
                writer->name,
                !order  ? "names"
                : names ? "names or the original order"
                        : "original order",
                order ? ", and `convert --original-order` puts a matrix back in that order" : "");
}

rg_sink *rg_writer_sink(rg_writer *writer) {
    return &writer->sink;
}

/* Unwritten bytes would read as zeros, so a short matrix must not become a file. */
static rg_status check_complete(const rg_writer *writer) {
    if (writer->begun && writer->rows_done == writer->local_rows &&
        (writer->promised < 0 || writer->promised == writer->nnz_done))
        return RG_OK;
    return rg_fail(RG_IO_FAILED,
                   "rank %d delivered %" PRId64 " of its %" PRId64 " rows, with %" PRId64
                   " entries",
                   writer->team->rank, writer->rows_done, writer->local_rows, writer->nnz_done);
}

rg_status rg_writer_commit(rg_writer *writer) {
    rg_status status = rg_agree(writer->team, check_complete(writer));
    if (status != RG_OK || writer->output.target.kind == RG_TO_NOWHERE)
        return locate(status, writer->name);
    status = rg_team_prefix(writer->team, writer->nnz_done, &writer->nnz_before, &writer->nnz);
    if (status == RG_OK)
        status = rg_output_publish(&writer->output, writer->encoder->finish(writer));
    return locate(status, writer->name);
}

void rg_writer_abandon(rg_writer *writer) {
    if (writer)
        rg_output_abandon(&writer->output);
}

void rg_writer_close(rg_writer *writer) {
    if (!writer)
        return;
    for (int s = 0; s < RG_SECTIONS; s++)
        if (writer->sections[s].spool >= 0)
            close(writer->sections[s].spool);
    rg_output_close(&writer->output);
    rg_axes_release(&writer->axes);
    json_decref(writer->provenance);
    rg_names_release(&writer->row_fields);
    rg_names_release(&writer->column_fields);
    free(writer->buffer);
    free(writer);
}

rg_status rg_write(rg_team *team, const rg_matrix *matrix, const char *path,
                   const rg_write_options *options) {
    rg_writer *writer = NULL;
    rg_status status = rg_writer_open(team, path, options, &writer);
    if (writer)
        status = rg_agree(team, rg_matrix_stream(team, matrix, &writer->sink));
    if (writer && status == RG_OK)
        status = rg_writer_commit(writer);
    rg_writer_close(writer);
    return status;
}
