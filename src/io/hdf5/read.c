/* Reads a matrix from HDF5. Each rank reads its own rows of CSR straight into place, and an even
 * share of any other layout in batches for the builder. */
#include "io/hdf5/hdf5.h"

#include "core/limits.h"
#include "core/memory.h"
#include "dist/comm/blame.h"
#include "dist/matrix/builder.h"
#include "io/hdf5/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char *axis_name(bool column) {
    return column ? "column" : "row";
}

static int64_t axis_length(const rg_h5_layout *layout, bool column) {
    return column ? layout->shape.cols : layout->shape.rows;
}

static rg_status refuse_index(const rg_h5_layout *layout, const rg_h5_array *array, int64_t at,
                              bool column) {
    int64_t index = 0;
    RG_TRY(rg_h5_read_indices(array, at, 1, sizeof index, &index));
    return rg_fail(RG_BAD_INPUT,
                   "%s[%" PRId64 "] is %" PRId64 "%s, out of range for %" PRId64
                   " %ss counted from 0",
                   array->name, at, index, index == INT64_MAX ? " or more" : "",
                   axis_length(layout, column), axis_name(column));
}

static rg_status read_valid_indices(const rg_h5_layout *layout, const rg_h5_array *array,
                                    bool column, int64_t first, int64_t count, size_t bytes,
                                    void *indices) {
    RG_TRY(rg_h5_read_indices(array, first, count, bytes, indices));
    for (int64_t i = 0; i < count; i++)
        if ((uint64_t)rg_index_get(indices, bytes, i) >= (uint64_t)axis_length(layout, column))
            return refuse_index(layout, array, first + i, column);
    return RG_OK;
}

/* Reads the count + 1 offsets of some ranges. */
static rg_status read_valid_offsets(const rg_h5_layout *layout, int64_t first, int64_t count,
                                    int64_t *offsets) {
    const char *name = layout->pointers.name;
    RG_TRY(rg_h5_read_indices(&layout->pointers, first, count + 1, sizeof *offsets, offsets));
    for (int64_t i = 0; i <= count; i++) {
        if (offsets[i] < 0 || offsets[i] > layout->stored)
            return rg_fail(RG_BAD_INPUT,
                           "%s[%" PRId64 "] is %" PRId64 ", out of range for %" PRId64
                           " entries; offsets must not decrease",
                           name, first + i, offsets[i], layout->stored);
        if (i > 0 && offsets[i] < offsets[i - 1])
            return rg_fail(RG_BAD_INPUT,
                           "%s[%" PRId64 "] is %" PRId64 " after %" PRId64
                           "; offsets must not decrease",
                           name, first + i, offsets[i], offsets[i - 1]);
    }
    return RG_OK;
}

static rg_status read_own_rows(rg_team *team, const rg_h5_layout *layout, int threads,
                               rg_row_block *block) {
    const int64_t slab = 1 << 23;
    rg_entries *entries = &block->entries;
    if (layout->pointers.length > 0)
        RG_TRY(read_valid_offsets(layout, block->first_row, block->rows, block->offsets));
    int64_t first = block->offsets[0];
    for (int64_t row = 0; first > 0 && row <= block->rows; row++)
        block->offsets[row] -= first;
    RG_TRY(rg_entries_alloc_compressed(entries, block->offsets[block->rows]));
    for (int64_t done = 0; done < entries->count; done += slab) {
        int64_t count = rg_least(slab, entries->count - done);
        RG_TRY(rg_team_poll(team));
        RG_TRY(rg_h5_read_indices(&layout->minors, first + done, count, entries->index_bytes,
                                  (char *)entries->columns + done * entries->index_bytes));
        if (entries->values)
            RG_TRY(rg_h5_read_values(layout, first + done, count,
                                     entries->values + done * entries->value_bytes));
    }
    rg_row_findings findings;
    RG_TRY(rg_row_block_sort(block, threads, &findings));
    return findings.stray < 0 ? RG_OK
                              : refuse_index(layout, &layout->minors, first + findings.stray, true);
}

/* A rank's place in its share of the file. A compressed layout is shared by ranges, and read
 * through a window of them; the others are shared by entries. */
typedef struct cursor {
    int64_t entry, last_entry; /* of the window, or of the share */
    int64_t range, last_range; /* after the window, and after the share */
    int64_t batch;             /* the most entries or ranges at a time */
    int64_t *offsets, *majors; /* the window */
    int64_t at;                /* the range of the window that `entry` is in */
} cursor;

static rg_status open_cursor(const rg_team *team, const rg_h5_layout *layout, cursor *place) {
    *place = (cursor){.batch = rg_least(1 << 19, rg_limits.io_bytes / 8 + 1)};
    if (layout->storage != RG_COMPRESSED) {
        place->entry = rg_share_start(layout->stored, team->size, team->rank);
        place->last_entry = rg_share_start(layout->stored, team->size, team->rank + 1);
        return RG_OK;
    }
    int64_t ranges = layout->pointers.length - (layout->pointers.length > 0);
    place->range = rg_share_start(ranges, team->size, team->rank);
    place->last_range = rg_share_start(ranges, team->size, team->rank + 1);
    RG_TRY(rg_host_alloc(2 * place->batch + 1, sizeof(int64_t), &place->offsets, "offsets"));
    place->majors = place->offsets + place->batch + 1;
    return RG_OK;
}

static rg_status advance_window(const rg_h5_layout *layout, cursor *place) {
    int64_t count = rg_least(place->batch, place->last_range - place->range);
    RG_TRY(read_valid_offsets(layout, place->range, count, place->offsets));
    for (int64_t i = 0; i < count; i++)
        place->majors[i] = place->range + i;
    if (layout->listed)
        RG_TRY(read_valid_indices(layout, &layout->majors, layout->by_column, place->range, count,
                                  sizeof *place->majors, place->majors));
    place->range += count;
    place->entry = place->offsets[0];
    place->last_entry = place->offsets[count];
    place->at = 0;
    return RG_OK;
}

static rg_status read_positions(const rg_h5_layout *layout, cursor *place, rg_entries *batch) {
    void *majors = layout->by_column ? batch->columns : batch->rows;
    void *minors = layout->by_column ? batch->rows : batch->columns;
    size_t width = batch->index_bytes;
    int64_t first = place->entry, across = axis_length(layout, !layout->by_column);
    for (int64_t i = 0; layout->storage == RG_DENSE && i < batch->count; i++) {
        rg_index_set(majors, width, i, (first + i) / across);
        rg_index_set(minors, width, i, (first + i) % across);
    }
    for (int64_t i = 0; place->offsets && i < batch->count; i++) {
        while (place->offsets[place->at + 1] <= first + i)
            place->at++;
        rg_index_set(majors, width, i, place->majors[place->at]);
    }
    if (layout->storage == RG_COORDINATES)
        RG_TRY(read_valid_indices(layout, &layout->majors, layout->by_column, first, batch->count,
                                  width, majors));
    if (layout->vector)
        memset(minors, 0, (size_t)batch->count * width);
    else if (layout->storage != RG_DENSE)
        RG_TRY(read_valid_indices(layout, &layout->minors, !layout->by_column, first, batch->count,
                                  width, minors));
    return RG_OK;
}

static rg_status read_batch(const rg_h5_layout *layout, cursor *place, rg_entries *batch) {
    if (place->entry == place->last_entry && place->range < place->last_range)
        RG_TRY(advance_window(layout, place));
    int64_t count = rg_least(place->batch, place->last_entry - place->entry);
    RG_TRY(rg_entries_reserve(batch, count));
    batch->count = count;
    RG_TRY(read_positions(layout, place, batch));
    RG_TRY(rg_h5_read_values(layout, place->entry, count, batch->values));
    place->entry += count;
    return RG_OK;
}

static rg_status read_in_batches(rg_team *team, const rg_h5_layout *layout, int threads,
                                 rg_matrix *matrix) {
    rg_builder builder;
    rg_entries batch = rg_entries_for(&layout->shape);
    cursor place = {0};
    rg_status status = rg_builder_open(team, &layout->shape, layout->stored, threads, &builder);
    if (status == RG_OK)
        status = rg_agree_blaming(team, open_cursor(team, layout, &place));
    for (bool more = true; more && status == RG_OK;) {
        status = read_batch(layout, &place, &batch);
        more = place.entry < place.last_entry || place.range < place.last_range;
        status = rg_builder_add(&builder, status, &batch, 1, &more);
    }
    free(place.offsets);
    rg_entries_release(&batch);
    return rg_builder_finish(&builder, status, matrix);
}

/* Every stored entry of a bool matrix is true, so one with a stored false stays as 0 and 1. */
static rg_status settle_booleans(rg_team *team, rg_matrix *matrix) {
    int64_t *values = matrix->block.values, any_false = 0;
    for (int64_t e = 0; e < matrix->block.nnz; e++) {
        values[e] = values[e] != 0;
        any_false |= !values[e];
    }
    rg_status status = rg_agree_max(team, RG_OK, &any_false, 1);
    if (status != RG_OK) {
        rg_matrix_release(matrix);
    } else if (!any_false) {
        free(values);
        matrix->block.values = NULL;
        matrix->type = RG_BOOL;
    }
    return status;
}

static rg_status read_layout(rg_team *team, const rg_h5_layout *layout, int threads,
                             rg_matrix *matrix) {
    if (layout->storage != RG_COMPRESSED || layout->by_column || layout->listed ||
        layout->shape.symmetry != RG_GENERAL) {
        RG_TRY(read_in_batches(team, layout, threads, matrix));
    } else {
        rg_row_block block;
        rg_status status = rg_row_block_open(team, &layout->shape, (double)layout->stored, &block);
        if (status == RG_OK)
            status = rg_agree_blaming(team, read_own_rows(team, layout, threads, &block));
        RG_TRY(rg_row_block_finish(team, status, &block, matrix));
    }
    return layout->boolean ? settle_booleans(team, matrix) : RG_OK;
}

static rg_status choose(hid_t file, const char *wanted, char *path) {
    rg_contents contents = {0};
    rg_status status = rg_h5_find(file, wanted, true, &contents);
    if (status == RG_OK && !contents.chosen)
        status = rg_h5_refuse_choice(&contents);
    else if (status == RG_OK &&
             snprintf(path, RG_H5_PATH_BYTES, "%s", contents.chosen) >= RG_H5_PATH_BYTES)
        status = rg_fail(RG_BAD_INPUT, "the matrix's path is over the limit of %d bytes",
                         RG_H5_PATH_BYTES - 1);
    rg_contents_release(&contents);
    return status;
}

/* Only opening a matrix shows which other files it lies in. It is then opened again, so that
 * nothing is used that was read before its file was watched. */
static rg_status open_watched(hid_t file, const char *path, rg_watch *watch, rg_h5_layout *layout) {
    int known = watch->count;
    RG_TRY(rg_h5_layout_open(file, path, watch, layout));
    if (watch->count == known)
        return RG_OK;
    rg_h5_layout_close(layout);
    return rg_h5_layout_open(file, path, watch, layout);
}

static rg_status read_path(rg_team *team, hid_t file, const rg_read_options *options,
                           rg_watch *watch, rg_h5_layout *layout, rg_matrix *matrix) {
    RG_TRY(rg_watch_compare(team, open_watched(file, options->source->path, watch, layout), watch));
    memcpy(options->source->format, layout->format, sizeof layout->format);
    RG_TRY(rg_check_row_budget(team, layout->shape.rows, options->budget_bytes));
    RG_TRY(rg_agree(team, team->rank == 0 ? rg_h5_layout_check_written(layout) : RG_OK));
    layout->majors.threads = layout->pointers.threads = options->threads;
    layout->minors.threads = layout->values.threads = options->threads;
    RG_TRY(read_layout(team, layout, options->threads, matrix));
    return rg_h5_read_axes(team, file, options->source->path, layout, options->axes);
}

rg_status rg_h5_origin(const char *name, const char *wanted, rg_source *source, rg_watch *files) {
    rg_h5_printer printer = rg_h5_silence();
    rg_h5_layout layout = {0};
    hid_t file = 0;
    rg_status status = RG_OK;
    RG_CHECK(rg_h5_open(name, &file));
    RG_CHECK(choose(file, wanted, source->path));
    RG_CHECK(rg_h5_layout_open(file, source->path, files, &layout));
done:
    rg_h5_layout_close(&layout);
    rg_h5_close(file);
    rg_h5_restore(printer);
    return status;
}

rg_status rg_h5_read(rg_team *team, const char *name, const char *wanted,
                     const rg_read_options *options, rg_watch *watch, rg_matrix *matrix) {
    rg_h5_printer printer = rg_h5_silence();
    rg_h5_layout layout = {0};
    char *path = options->source->path;
    _Static_assert(sizeof options->source->path == RG_H5_PATH_BYTES, "a source holds any path");
    hid_t file = 0;
    rg_status status = RG_OK;
    RG_CHECK(rg_watch_compare(team, rg_watch_add(watch, name), watch));
    RG_CHECK(rg_agree_blaming(team, rg_h5_open(name, &file)));
    status = team->rank == 0 ? choose(file, wanted, path) : RG_OK;
    RG_CHECK(rg_team_share(team, status, path, RG_H5_PATH_BYTES));
    status = rg_h5_locate(read_path(team, file, options, watch, &layout, matrix), path);
done:
    /* HDF5 also gives zeros for virtual sources once it has run out of file descriptors. It holds
     * them until the layout is closed, so the watch then fails to open its files too. */
    status = rg_watch_finish(team, status, watch);
    rg_h5_layout_close(&layout);
    rg_h5_close(file);
    rg_h5_restore(printer);
    return status;
}
