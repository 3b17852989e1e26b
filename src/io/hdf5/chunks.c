/* Reads only the chunks of a dense matrix that were written. A loom of billions of zeros may have a
 * handful. */
#include "io/hdf5/layout.h"

#include "core/memory.h"

#include <stdlib.h>

#if H5_VERSION_GE(1, 10, 5)

/* Finding the nth chunk takes n steps, and looking for one at a given place about this many. */
enum { STEPS_TO_LOOK = 100 };

/* The values are the items of the written chunks, end to end. */
typedef struct chunks {
    rg_array matrix;
    hsize_t size[2];
    int64_t items;       /* of a chunk */
    int64_t count, held; /* `held` is the chunk in `buffer`, or -1 */
    char *buffer;        /* follows the corners */
    hsize_t corners[][2];
} chunks;

static rg_status hold(chunks *self, int64_t chunk) {
    const hsize_t *corner = self->corners[chunk];
    const size_t bytes = rg_type_bytes(self->matrix.type), line = self->size[1] * bytes;
    hsize_t extent[] = {
        rg_least((int64_t)self->size[0], self->matrix.rows - (int64_t)corner[0]),
        rg_least((int64_t)self->size[1], self->matrix.row_length - (int64_t)corner[1])};
    if (self->held == chunk)
        return RG_OK;
    RG_TRY(rg_h5_read_box(&self->matrix, corner, extent, self->matrix.memory_type, self->buffer));
    /* A chunk at the right edge arrives narrower than the rest. */
    for (hsize_t row = extent[0] - 1; row > 0 && extent[1] < self->size[1]; row--)
        memmove(self->buffer + row * line, self->buffer + row * extent[1] * bytes,
                extent[1] * bytes);
    self->held = chunk;
    return RG_OK;
}

static rg_status read_chunks(const rg_array *array, int64_t first, int64_t count,
                             size_t index_bytes, void *items) {
    (void)index_bytes;
    chunks *self = array->source;
    const size_t bytes = rg_type_bytes(array->type);
    for (int64_t done = 0, step = 0; done < count; done += step) {
        int64_t inside = (first + done) % self->items;
        step = rg_least(count - done, self->items - inside);
        RG_TRY(hold(self, (first + done) / self->items));
        memcpy((char *)items + done * bytes, self->buffer + inside * bytes, step * bytes);
    }
    return RG_OK;
}

static void place(const rg_stored_matrix *layout, int64_t value, int64_t *major, int64_t *minor) {
    const chunks *self = layout->values.source;
    hsize_t inside = value % self->items;
    *major = (int64_t)(self->corners[value / self->items][0] + inside / self->size[1]);
    *minor = (int64_t)(self->corners[value / self->items][1] + inside % self->size[1]);
}

static rg_status list_corners(chunks *self, hid_t space, hsize_t across, hsize_t all) {
    const hid_t dataset = self->matrix.dataset;
    bool by_number = (double)self->count * (double)self->count < 2.0 * STEPS_TO_LOOK * (double)all;
    int64_t found = 0;
    for (hsize_t c = 0; c < all && found < self->count; c++) {
        hsize_t *corner = self->corners[found], bytes = 0;
        corner[0] = c / across * self->size[0];
        corner[1] = c % across * self->size[1];
        if (!by_number)
            found += H5Dget_chunk_storage_size(dataset, corner, &bytes) >= 0 && bytes > 0;
        else if (H5Dget_chunk_info(dataset, space, c, corner, NULL, NULL, NULL) >= 0 &&
                 corner[0] < (hsize_t)self->matrix.rows &&
                 corner[1] < (hsize_t)self->matrix.row_length)
            found++;
        else
            break;
    }
    return found == self->count ? RG_OK
                                : rg_fail(RG_BAD_INPUT, "the index of its chunks is damaged");
}

static bool has_chunks_and_zero_fill(hid_t dataset, hsize_t *size) {
    hid_t creation = H5Dget_create_plist(dataset);
    double fill = 1;
    bool has = H5Pget_chunk(creation, 2, size) == 2 &&
               H5Pget_fill_value(creation, H5T_NATIVE_DOUBLE, &fill) >= 0 && fill == 0;
    rg_h5_close(creation);
    return has;
}

static rg_status use_chunks(rg_stored_matrix *layout, hid_t space, const hsize_t *size) {
    rg_array *values = &layout->values;
    hsize_t across = (values->row_length + size[1] - 1) / size[1], written = 0;
    hsize_t all = (values->rows + size[0] - 1) / size[0] * across;
    if (H5Dget_num_chunks(values->dataset, space, &written) < 0 || written >= all / 2)
        return RG_OK;
    chunks *self = NULL;
    int64_t items = (int64_t)(size[0] * size[1]);
    size_t bytes = sizeof *self + written * sizeof *self->corners;
    RG_TRY(rg_host_alloc_zeroed(1, bytes + items * rg_type_bytes(values->type), &self, "a chunk"));
    *self =
        (chunks){*values, {size[0], size[1]}, items, (int64_t)written, -1, (char *)self + bytes};
    values->source = self;
    values->read = read_chunks;
    layout->stored = values->length = self->count * items;
    layout->storage = RG_PLACED;
    layout->place = place;
    return list_corners(self, space, across, all);
}

rg_status rg_h5_skip_unwritten(rg_stored_matrix *layout) {
    hsize_t size[2];
    if (layout->storage != RG_DENSE || !layout->skip_zeros || layout->iso || layout->interleaved ||
        layout->values.dimensions != 2 ||
        layout->values.rows != (layout->by_column ? layout->shape.cols : layout->shape.rows) ||
        !has_chunks_and_zero_fill(layout->values.dataset, size))
        return RG_OK;
    hid_t space = H5Dget_space(layout->values.dataset);
    rg_status status = use_chunks(layout, space, size);
    rg_h5_close(space);
    return status;
}

#else

rg_status rg_h5_skip_unwritten(rg_stored_matrix *layout) {
    (void)layout;
    return RG_OK;
}

#endif
