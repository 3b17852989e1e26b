/* Reads a matrix from its arrays. Each rank reads its own rows of CSR straight into place, and an
 * even share of any other layout in batches for the builder. */
#include "io/arrays/stored.h"

#include "core/limits.h"
#include "core/memory.h"
#include "dist/comm/blame.h"
#include "dist/matrix/builder.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *axis_name(bool column) {
    return column ? "column" : "row";
}

static int64_t axis_length(const rg_stored_matrix *layout, bool column) {
    return column ? layout->shape.cols : layout->shape.rows;
}

static rg_status refuse_index(const rg_stored_matrix *layout, const rg_array *array, int64_t at,
                              bool column) {
    int64_t index = 0;
    RG_TRY(rg_array_indices(array, at, 1, sizeof index, &index));
    return rg_fail(RG_BAD_INPUT,
                   "%s[%" PRId64 "] is %" PRId64 "%s, out of range for %" PRId64
                   " %ss counted from 0",
                   array->name, at, index, index == INT64_MAX ? " or more" : "",
                   axis_length(layout, column), axis_name(column));
}

static rg_status read_valid_indices(const rg_stored_matrix *layout, const rg_array *array,
                                    bool column, int64_t first, int64_t count, size_t bytes,
                                    void *indices) {
    RG_TRY(rg_array_indices(array, first, count, bytes, indices));
    for (int64_t i = 0; i < count; i++)
        if ((uint64_t)rg_index_get(indices, bytes, i) >= (uint64_t)axis_length(layout, column))
            return refuse_index(layout, array, first + i, column);
    return RG_OK;
}

static rg_status read_own_rows(rg_team *team, const rg_stored_matrix *layout, int threads,
                               rg_row_block *block) {
    const int64_t slab = 1 << 23;
    rg_entries *entries = &block->entries;
    if (layout->pointers.length > 0)
        RG_TRY(rg_stored_offsets(layout, block->first_row, block->rows, false, block->offsets));
    int64_t first = block->offsets[0];
    for (int64_t row = 0; first > 0 && row <= block->rows; row++)
        block->offsets[row] -= first;
    RG_TRY(rg_entries_alloc_compressed(entries, block->offsets[block->rows]));
    for (int64_t done = 0; done < entries->count; done += slab) {
        int64_t count = rg_least(slab, entries->count - done);
        RG_TRY(rg_team_poll(team));
        RG_TRY(rg_array_indices(&layout->minors, first + done, count, entries->index_bytes,
                                (char *)entries->columns + done * entries->index_bytes));
        if (entries->values)
            RG_TRY(rg_stored_values(layout, first + done, count,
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
    bool continued;            /* there has been a window */
} cursor;

static rg_status open_cursor(const rg_team *team, const rg_stored_matrix *layout, cursor *place) {
    *place = (cursor){.batch = rg_least(1 << 19, rg_limits.io_bytes / 8 + 1)};
    int readers = layout->alone ? 1 : team->size;
    if (team->rank >= readers)
        return RG_OK;
    if (layout->storage != RG_COMPRESSED) {
        place->entry = rg_share_start(layout->stored, readers, team->rank);
        place->last_entry = rg_share_start(layout->stored, readers, team->rank + 1);
        return RG_OK;
    }
    int64_t ranges = layout->pointers.length - (layout->pointers.length > 0);
    place->range = rg_share_start(ranges, readers, team->rank);
    place->last_range = rg_share_start(ranges, readers, team->rank + 1);
    RG_TRY(rg_host_alloc(2 * place->batch + 1, sizeof(int64_t), &place->offsets, "offsets"));
    place->majors = place->offsets + place->batch + 1;
    return RG_OK;
}

static rg_status advance_window(const rg_stored_matrix *layout, cursor *place) {
    int64_t count = rg_least(place->batch, place->last_range - place->range);
    place->offsets[0] = place->last_entry;
    RG_TRY(rg_stored_offsets(layout, place->range, count, place->continued, place->offsets));
    place->continued = true;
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

static rg_status read_positions(const rg_stored_matrix *layout, cursor *place, rg_entries *batch) {
    void *majors = layout->by_column ? batch->columns : batch->rows;
    void *minors = layout->by_column ? batch->rows : batch->columns;
    size_t width = batch->index_bytes;
    int64_t first = place->entry;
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
    else
        RG_TRY(read_valid_indices(layout, &layout->minors, !layout->by_column, first, batch->count,
                                  width, minors));
    return RG_OK;
}

/* Gives positions to a batch of values alone, and removes those that are not entries. */
static void place_values(const rg_stored_matrix *layout, int64_t first, rg_entries *batch) {
    const int64_t along = axis_length(layout, layout->by_column);
    const int64_t across = axis_length(layout, !layout->by_column);
    const size_t width = batch->index_bytes, bytes = batch->value_bytes;
    int64_t kept = 0;
    for (int64_t i = 0; i < batch->count; i++) {
        if (layout->skip_zeros && rg_value_is_zero(layout->shape.type, batch->values + i * bytes))
            continue;
        int64_t major = (first + i) / rg_most(across, 1), minor = (first + i) % rg_most(across, 1);
        if (layout->storage == RG_PLACED)
            layout->place(layout, first + i, &major, &minor);
        if (major < 0 || major >= along || minor < 0 || minor >= across)
            continue;
        rg_index_set(batch->rows, width, kept, layout->by_column ? minor : major);
        rg_index_set(batch->columns, width, kept, layout->by_column ? major : minor);
        rg_copy_item(batch->values, kept++, batch->values, i, bytes);
    }
    batch->count = kept;
}

static rg_status read_batch(const rg_stored_matrix *layout, cursor *place, rg_entries *batch) {
    if (place->entry == place->last_entry && place->range < place->last_range)
        RG_TRY(advance_window(layout, place));
    int64_t count = rg_least(place->batch, place->last_entry - place->entry);
    RG_TRY(rg_entries_reserve(batch, count));
    batch->count = count;
    RG_TRY(rg_stored_values(layout, place->entry, count, batch->values));
    if (layout->storage >= RG_DENSE)
        place_values(layout, place->entry, batch);
    else
        RG_TRY(read_positions(layout, place, batch));
    place->entry += count;
    return RG_OK;
}

static rg_status read_in_batches(rg_team *team, const rg_stored_matrix *layout, int threads,
                                 rg_matrix *matrix) {
    rg_builder builder;
    rg_entries batch = rg_entries_for(&layout->shape);
    cursor place = {0};
    int64_t expected = layout->skip_zeros ? 0 : layout->stored;
    rg_status status = rg_builder_open(team, &layout->shape, expected, threads, &builder);
    if (status == RG_BAD_INPUT && layout->storage == RG_DENSE && expected > 0)
        rg_fail(status, "%s; or leave out its zeros with rowgemm convert --drop 0", rg_message());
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

static rg_status read_layout(rg_team *team, const rg_stored_matrix *layout, int threads,
                             rg_matrix *matrix) {
    if (layout->storage != RG_COMPRESSED || layout->by_column || layout->listed ||
        layout->shape.symmetry != RG_GENERAL || (layout->alone && team->size > 1)) {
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

rg_status rg_stored_read(rg_team *team, rg_stored_matrix *layout, const rg_read_options *options,
                         rg_matrix *matrix) {
    memcpy(options->source->format, layout->format, sizeof layout->format);
    RG_TRY(rg_check_row_budget(team, layout->shape.rows, options->budget_bytes));
    layout->skip_zeros |= options->skip_zeros && layout->storage == RG_DENSE;
    layout->majors.threads = layout->pointers.threads = layout->minors.threads =
        layout->values.threads = layout->alone ? 1 : options->threads;
    return read_layout(team, layout, options->threads, matrix);
}

rg_status rg_stored_read_alone(rg_team *team, rg_status status, rg_stored_matrix *layout,
                               const rg_read_options *options, rg_matrix *matrix) {
    rg_stored_matrix outline = *layout;
    outline.majors = outline.pointers = outline.minors = outline.values = (rg_array){0};
    outline.place = NULL;
    RG_TRY(rg_team_share(team, status, &outline, sizeof outline));
    if (team->rank > 0)
        *layout = outline;
    layout->alone = true;
    return rg_stored_read(team, layout, options, matrix);
}
