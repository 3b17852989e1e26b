/* Each rank reads its own rows. */
#include "io/petsc/petsc.h"

#include "core/memory.h"
#include "dist/comm/blame.h"
#include "dist/matrix/row_block.h"
#include "io/arrays/raw.h"
#include "io/arrays/stored.h"
#include "io/packed/layer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Given for the entries of a dense matrix, which has only its values, by rows. */
enum { DENSE = -1 };

typedef struct reader {
    rg_layer *file;
    rg_raw integers, columns, values, offsets;
    int64_t *own_offsets;
    rg_stored_matrix layout;
} reader;

/* Reads integers, as wide as the file's, from a place in it. */
static rg_status read_integers(const reader *self, int64_t position, int64_t count, int64_t *to) {
    rg_raw raw = self->integers;
    raw.position = position;
    rg_array array = rg_raw_array(&raw, "", count);
    return rg_array_indices(&array, 0, count, sizeof *to, to);
}

/* Nothing says what the values are, but the file ends after them or goes on with another object,
 * such as a right-hand side. Single-precision complex values look like doubles. */
static rg_status find_values(reader *self, int64_t position, int64_t count) {
    static const struct {
        rg_number_kind kind;
        int width, bytes;
    } choices[] = {{RG_REAL, 8, 8}, {RG_COMPLEX, 8, 16}, {RG_REAL, 4, 4}};
    const int64_t size = self->file->file_bytes;
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
        int64_t end = position + count * choices[i].bytes, mark = 0;
        if (end + self->integers.width <= size)
            RG_TRY(read_integers(self, end, 1, &mark));
        if (end != size && (mark < RG_PETSC_MATRIX_MARK - 16 || mark > RG_PETSC_MATRIX_MARK + 32))
            continue;
        self->values = (rg_raw){choices[i].kind,    choices[i].width, true,
                                rg_fetch_from_file, self->file->file, .position = position};
        self->layout.values = rg_raw_array(&self->values, "values", count);
        return RG_OK;
    }
    return rg_fail(RG_BAD_INPUT,
                   "the PETSc file has %" PRId64 " bytes where %" PRId64
                   " values should be, which fits no type that is read; it may be truncated",
                   size - position, count);
}

static rg_status describe(reader *self, const char *file) {
    rg_stored_matrix *layout = &self->layout;
    int64_t header[4] = {0}, count = 0;
    RG_TRY(rg_layer_open(file, &self->file));
    RG_TRY(rg_layer_look(self->file));
    const int width = self->file->head[1] ? 4 : 8;
    const int64_t room = self->file->file_bytes / width - 4;
    self->integers = (rg_raw){RG_SIGNED, width, true, rg_fetch_from_file, .file = self->file->file};
    if (room < 0)
        return rg_fail(RG_BAD_INPUT, "the PETSc file is truncated within its header");
    RG_TRY(read_integers(self, 0, 4, header));
    bool dense = header[3] == DENSE;
    if (header[1] < 0 || header[2] < 0 || header[3] < DENSE ||
        (dense ? __builtin_mul_overflow(header[1], header[2], &count) || count > 2 * room
               : (count = header[3]) > room - header[1]))
        return rg_fail(RG_BAD_INPUT,
                       "the PETSc file declares %" PRId64 " x %" PRId64 " with %" PRId64
                       " entries, which its %" PRId64 " bytes cannot hold; it may be truncated",
                       header[1], header[2], count, self->file->file_bytes);
    *layout = (rg_stored_matrix){.shape = {.rows = header[1], .cols = header[2]},
                                 .storage = dense ? RG_DENSE : RG_COMPRESSED,
                                 .stored = count};
    (void)snprintf(layout->format, sizeof layout->format, "PETSc %s", dense ? "dense" : "binary");
    self->columns = self->integers;
    self->columns.position = (4 + header[1]) * width;
    layout->minors = rg_raw_array(&self->columns, "columns", dense ? 0 : count);
    RG_TRY(find_values(self, dense ? INT64_C(4) * width : self->columns.position + count * width,
                       count));
    layout->shape.type = layout->values.type;
    return RG_OK;
}

/* Reads the lengths of some rows as offsets from 0. */
static rg_status sum_lengths(reader *self, int64_t first, int64_t rows) {
    RG_TRY(rg_host_alloc_zeroed(rows + 1, sizeof(int64_t), &self->own_offsets, "row offsets"));
    int64_t *offsets = self->own_offsets;
    RG_TRY(read_integers(self, (4 + first) * self->integers.width, rows, offsets + 1));
    for (int64_t row = 0; row < rows; row++) {
        if (offsets[row + 1] < 0 || offsets[row + 1] > self->layout.stored)
            return rg_fail(RG_BAD_INPUT,
                           "row %" PRId64 " (counting from 0) has the length %" PRId64
                           ", and the matrix has %" PRId64 " entries",
                           first + row, offsets[row + 1], self->layout.stored);
        offsets[row + 1] = rg_least(offsets[row + 1] + offsets[row], self->layout.stored + 1);
    }
    return RG_OK;
}

/* Collective. Makes the part of the offsets that this rank will read. */
static rg_status make_offsets(rg_team *team, reader *self) {
    rg_stored_matrix *layout = &self->layout;
    int64_t first = rg_share_start(layout->shape.rows, team->size, team->rank);
    int64_t rows = rg_share_start(layout->shape.rows, team->size, team->rank + 1) - first;
    int64_t before = 0, total = 0;
    RG_TRY(rg_agree_blaming(team, sum_lengths(self, first, rows)));
    RG_TRY(rg_team_prefix(team, self->own_offsets[rows], &before, &total));
    if (total != layout->stored)
        return rg_fail(RG_BAD_INPUT,
                       "the lengths of the rows add up to %s than the %" PRId64
                       " entries that the PETSc file declares",
                       total < layout->stored ? "less" : "more", layout->stored);
    for (int64_t row = 0; row <= rows; row++)
        self->own_offsets[row] += before;
    self->offsets = (rg_raw){RG_SIGNED,
                             8,
                             RG_NATIVE_BIG_ENDIAN,
                             rg_fetch_from_memory,
                             .memory = (char *)self->own_offsets,
                             .position = -8 * first};
    layout->pointers = rg_raw_array(&self->offsets, "offsets", layout->shape.rows + 1);
    return RG_OK;
}

rg_status rg_petsc_read(rg_team *team, const char *file, const rg_read_options *options,
                        rg_watch *watch, rg_matrix *matrix) {
    reader self = {0};
    rg_status status = RG_OK;
    RG_CHECK(rg_watch_compare(team, rg_watch_add(watch, file), watch));
    RG_CHECK(rg_agree_blaming(team, describe(&self, file)));
    RG_CHECK(rg_check_row_budget(team, self.layout.shape.rows, options->budget_bytes));
    RG_CHECK(self.layout.storage == RG_DENSE ? RG_OK : make_offsets(team, &self));
    status = rg_stored_read(team, &self.layout, options, matrix);
done:
    free(self.own_offsets);
    rg_layer_close(self.file);
    return rg_watch_finish(team, status, watch);
}
