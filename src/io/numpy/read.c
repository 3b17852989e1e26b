/* Rank 0 reads the arrays of a .npz side by side, and deals out the entries as it goes. */
#include "io/numpy/numpy.h"

#include "core/memory.h"
#include "dist/comm/blame.h"
#include "io/arrays/stored.h"
#include "io/numpy/npy.h"
#include "io/packed/archive.h"
#include "io/packed/unpack.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FORMAT, SHAPE, DATA, INDPTR, INDICES, ROW, COL, OFFSETS, MEMBERS };

static const char *const members[MEMBERS] = {"format.npy",  "shape.npy", "data.npy", "indptr.npy",
                                             "indices.npy", "row.npy",   "col.npy",  "offsets.npy"};

typedef struct reader {
    rg_stored_matrix layout; /* first, so that its `place` finds the rest */
    rg_npy files[MEMBERS];
    rg_array arrays[MEMBERS];
    int64_t *offsets, *columns; /* of BSR's blocks, or DIA's diagonals */
} reader;

static rg_status open_members(reader *self, const char *file) {
    rg_layer *archive = NULL;
    const char *member = "";
    rg_status status = rg_unpack(file, NULL, &archive);
    for (int m = 0; m < MEMBERS; m++)
        self->arrays[m] = (rg_array){.name = members[m], .type = RG_TYPE_COUNT};
    RG_CHECK(status);
    archive->ratio = RG_DEFLATE_RATIO;
    for (int count = 0; archive->is_archive && member && count < RG_MOST_MEMBERS; count++) {
        RG_CHECK(rg_archive_next(archive, &member));
        for (int m = 0; member && m < MEMBERS; m++)
            if (strcmp(member, members[m]) == 0 && !self->files[m].stream)
                RG_CHECK(rg_npy_open(file, members[m], &self->files[m], &self->arrays[m]));
    }
    for (int m = INDPTR; m < MEMBERS; m++)
        RG_CHECK(rg_array_check_indices(&self->arrays[m]));
done:
    rg_layer_close(archive);
    return status;
}

static rg_status read_shape(reader *self) {
    const rg_array *shape = &self->arrays[SHAPE];
    int64_t sizes[2] = {-1, -1};
    if (!shape->read || !self->arrays[DATA].read)
        return rg_fail(
            RG_BAD_INPUT,
            "the .npz file lacks the arrays \"shape\" and \"data\" of a sparse matrix; save "
            "one with scipy.sparse.save_npz, or a dense one with numpy.save");
    if (shape->length == 2 && rg_type_is_integer(shape->type))
        RG_TRY(rg_array_indices(shape, 0, 2, sizeof *sizes, sizes));
    if (sizes[0] < 0 || sizes[1] < 0)
        return rg_fail(RG_BAD_INPUT,
                       "shape.npy must be two whole numbers, as a matrix has two axes");
    self->layout.shape = (rg_shape){.rows = sizes[0], .cols = sizes[1]};
    return RG_OK;
}

/* Arrays that were saved by hand have no format, which only a square matrix needs. */
static rg_status read_format(reader *self, char *format) {
    rg_npy *file = &self->files[FORMAT];
    const rg_shape *shape = &self->layout.shape;
    if (!file->stream) {
        if (!self->arrays[ROW].read && shape->rows == shape->cols)
            return rg_fail(RG_BAD_INPUT,
                           "nothing says whether this square matrix is stored by rows "
                           "or by columns; save it with scipy.sparse.save_npz");
        memcpy(format,
               self->arrays[ROW].read                           ? "coo"
               : self->arrays[INDPTR].length - 1 == shape->rows ? "csr"
                                                                : "csc",
               4);
        return RG_OK;
    }
    char stored[12] = "";
    int step = file->bytes == 3 ? 1 : 4, low = step == 4 && file->raw.big_endian ? 3 : 0;
    if (file->bytes == INT64_C(3) * step)
        RG_TRY(file->raw.fetch(&file->raw, 0, file->bytes, stored));
    for (int i = 0; i < 3; i++)
        format[i] = stored[i * step + low];
    return RG_OK;
}

static void place_in_block(const rg_stored_matrix *layout, int64_t value, int64_t *row,
                           int64_t *column) {
    const reader *self = (const reader *)layout;
    const int64_t height = self->files[DATA].extents[1], width = self->files[DATA].extents[2];
    int64_t block = value / (height * width), inside = value % (height * width);
    *row = rg_count_below(self->offsets + 1, layout->shape.rows / height, block + 1) * height +
           inside / width;
    *column = self->columns[block] * width + inside % width;
}

static rg_status load_indices(const rg_array *array, int64_t **indices) {
    RG_TRY(rg_host_alloc(array->length, sizeof **indices, indices, array->name));
    return rg_array_indices(array, 0, array->length, sizeof **indices, *indices);
}

static rg_status describe_blocks(reader *self) {
    rg_stored_matrix *layout = &self->layout;
    const rg_npy *data = &self->files[DATA];
    const int64_t blocks = data->extents[0], height = data->extents[1], width = data->extents[2];
    if (data->dimensions != 3 || data->by_column || height == 0 || width == 0 ||
        layout->shape.rows % height || layout->shape.cols % width ||
        layout->pointers.length - 1 != layout->shape.rows / height ||
        layout->minors.length != blocks)
        return rg_fail(RG_BAD_INPUT,
                       "the arrays do not fit together as BSR; save the matrix as CSR");
    RG_TRY(load_indices(&layout->minors, &self->columns));
    RG_TRY(rg_host_alloc(layout->pointers.length, sizeof(int64_t), &self->offsets, "offsets"));
    layout->stored = blocks;
    RG_TRY(rg_stored_offsets(layout, 0, layout->pointers.length - 1, false, self->offsets));
    bool valid = self->offsets[0] == 0 && self->offsets[layout->pointers.length - 1] == blocks;
    for (int64_t b = 0; b < blocks; b++)
        valid &= self->columns[b] >= 0 && self->columns[b] < layout->shape.cols / width;
    layout->storage = RG_PLACED;
    layout->place = place_in_block;
    return valid ? RG_OK : rg_fail(RG_BAD_INPUT, "the offsets or indices of BSR are out of range");
}

static void place_on_diagonal(const rg_stored_matrix *layout, int64_t value, int64_t *row,
                              int64_t *column) {
    const reader *self = (const reader *)layout;
    const rg_npy *data = &self->files[DATA];
    int64_t diagonal = data->by_column ? value % data->extents[0] : value / data->extents[1];
    *column = data->by_column ? value / data->extents[0] : value % data->extents[1];
    if (__builtin_sub_overflow(*column, self->offsets[diagonal], row))
        *row = -1;
}

/* As in SciPy, the zeros that fill out a diagonal are not entries. */
static rg_status describe_diagonals(reader *self) {
    const rg_npy *data = &self->files[DATA];
    if (data->dimensions != 2 || data->extents[0] != self->arrays[OFFSETS].length)
        return rg_fail(RG_BAD_INPUT,
                       "the arrays do not fit together as DIA; save the matrix as CSR");
    self->layout.storage = RG_PLACED;
    self->layout.place = place_on_diagonal;
    self->layout.skip_zeros = true;
    return load_indices(&self->arrays[OFFSETS], &self->offsets);
}

static rg_status describe(reader *self, const char *file) {
    rg_stored_matrix *layout = &self->layout;
    char format[4] = "";
    RG_TRY(open_members(self, file));
    RG_TRY(read_shape(self));
    RG_TRY(read_format(self, format));
    layout->stored = -1;
    layout->values = self->arrays[DATA];
    layout->pointers = self->arrays[INDPTR];
    layout->minors = self->arrays[INDICES];
    layout->by_column = strcmp(format, "csc") == 0;
    if (strcmp(format, "coo") == 0) {
        layout->storage = RG_COORDINATES;
        layout->majors = self->arrays[ROW];
        layout->minors = self->arrays[COL];
    } else if (strcmp(format, "bsr") == 0) {
        RG_TRY(describe_blocks(self));
    } else if (strcmp(format, "dia") == 0) {
        RG_TRY(describe_diagonals(self));
    } else if (strcmp(format, "csr") != 0 && !layout->by_column) {
        return rg_fail(RG_BAD_INPUT, "format.npy is none of csr, csc, coo, bsr and dia");
    }
    (void)snprintf(layout->format, sizeof layout->format, "SciPy .npz %c%c%c",
                   format[0] - 'a' + 'A', format[1] - 'a' + 'A', format[2] - 'a' + 'A');
    return rg_stored_check(layout);
}

rg_status rg_npz_read(rg_team *team, const char *file, const rg_read_options *options,
                      rg_watch *watch, rg_matrix *matrix) {
    reader self = {0};
    rg_status status = team->rank == 0 ? describe(&self, file) : RG_OK;
    status = rg_stored_read_alone(team, status, &self.layout, options, matrix);
    for (int m = 0; m < MEMBERS; m++)
        rg_npy_close(&self.files[m]);
    free(self.offsets);
    free(self.columns);
    return rg_watch_finish(team, status, watch);
}

static rg_status describe_dense(const char *file, rg_npy *npy, rg_stored_matrix *layout) {
    RG_TRY(rg_npy_open(file, NULL, npy, &layout->values));
    if (npy->dimensions != 2)
        return rg_fail(RG_BAD_INPUT, "the NumPy array has %d dimensions, and a matrix needs 2",
                       npy->dimensions);
    layout->shape = (rg_shape){.rows = npy->extents[0], .cols = npy->extents[1]};
    layout->by_column = npy->by_column;
    return rg_stored_check(layout);
}

rg_status rg_npy_read(rg_team *team, const char *file, const rg_read_options *options,
                      rg_watch *watch, rg_matrix *matrix) {
    rg_npy npy = {0};
    rg_stored_matrix layout = {.format = "NumPy dense", .storage = RG_DENSE, .stored = -1};
    rg_status status = RG_OK;
    RG_CHECK(rg_watch_compare(team, rg_watch_add(watch, file), watch));
    RG_CHECK(rg_agree_blaming(team, describe_dense(file, &npy, &layout)));
    status = rg_stored_read(team, &layout, options, matrix);
done:
    rg_npy_close(&npy);
    return rg_watch_finish(team, status, watch);
}
