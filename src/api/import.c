/* Matrices and values from the caller's arrays. */
#include "api/handles.h"
#include "core/memory.h"
#include "dist/matrix/row_block.h"

#include <inttypes.h>
#include <stdlib.h>

/* The caller's pattern, as int64_t on the host. */
typedef struct pattern {
    int64_t *offsets, *columns;
} pattern;

static rg_status check_description(const rowgemm_csr *csr, rg_type *type) {
    if (csr->rows < 0 || csr->rows > INT32_MAX || csr->cols < 0)
        return rg_fail(RG_BAD_INPUT, "%" PRId64 " x %" PRId64 " is not a block of 0 to %d rows",
                       csr->rows, csr->cols, INT32_MAX);
    if ((csr->offset_bytes != 4 && csr->offset_bytes != 8) ||
        (csr->column_bytes != 4 && csr->column_bytes != 8))
        return rg_fail(RG_BAD_INPUT, "offset_bytes and column_bytes must be 4 or 8");
    if (csr->rows > 0 && !csr->offsets)
        return rg_fail(RG_BAD_INPUT, "the offsets are NULL");
    for (*type = 0; csr->type && *type < RG_TYPE_COUNT; ++*type)
        if (strcmp(csr->type, rg_type_name(*type)) == 0)
            return RG_OK;
    return rg_fail(RG_BAD_INPUT, "unknown type \"%s\"", csr->type ? csr->type : "");
}

/* Widens in place, from the end. */
static rg_status take_indices(rg_backend *home, const void *from, int bytes, int64_t count,
                              int64_t *to) {
    RG_TRY(home->memory->download(home, to, from, (size_t)(count * bytes)));
    for (int64_t i = count - 1; bytes == 4 && i >= 0; i--) {
        int32_t index = 0;
        memcpy(&index, (char *)to + 4 * i, sizeof index);
        to[i] = index;
    }
    return RG_OK;
}

static rg_status take_pattern(const rowgemm_csr *csr, rg_backend *home, pattern *given) {
    RG_TRY(rg_host_alloc_zeroed(csr->rows + 1, sizeof(int64_t), &given->offsets, "row offsets"));
    int64_t *offsets = given->offsets;
    if (csr->offsets)
        RG_TRY(take_indices(home, csr->offsets, csr->offset_bytes, csr->rows + 1, offsets));
    if (offsets[0] != 0)
        return rg_fail(RG_BAD_INPUT, "offsets[0] is %" PRId64 ", not 0", offsets[0]);
    for (int64_t row = 0; row < csr->rows; row++)
        if (offsets[row + 1] < offsets[row])
            return rg_fail(RG_BAD_INPUT, "the offsets decrease at row %" PRId64, row);
    int64_t count = offsets[csr->rows];
    if (count > 0 && !csr->columns)
        return rg_fail(RG_BAD_INPUT, "the columns are NULL");
    RG_TRY(rg_host_alloc(count, sizeof(int64_t), &given->columns, "column indices"));
    return take_indices(home, csr->columns, csr->column_bytes, count, given->columns);
}

static rg_status fill_block(const rowgemm_csr *csr, rg_backend *home, const pattern *given,
                            rg_row_block *block, bool *in_order) {
    rg_entries *entries = &block->entries;
    int64_t count = given->offsets[csr->rows];
    if (count > 0 && entries->value_bytes > 0 && !csr->values)
        return rg_fail(RG_BAD_INPUT, "the values are NULL");
    RG_TRY(rg_host_alloc(csr->rows + 1, sizeof(int64_t), &block->offsets, "row offsets"));
    memcpy(block->offsets, given->offsets, (size_t)(csr->rows + 1) * sizeof(int64_t));
    RG_TRY(rg_entries_alloc_compressed(entries, count));
    for (int64_t row = 0; row < csr->rows; row++) {
        for (int64_t e = given->offsets[row]; e < given->offsets[row + 1]; e++) {
            int64_t column = given->columns[e];
            if (column < 0 || column >= csr->cols)
                return rg_fail(RG_BAD_INPUT,
                               "row %" PRId64 " has column %" PRId64 ", but there are %" PRId64
                               " columns, numbered from 0",
                               row, column, csr->cols);
            *in_order &= e == given->offsets[row] || column > given->columns[e - 1];
            rg_index_set(entries->columns, entries->index_bytes, e, column);
        }
    }
    return home->memory->download(home, entries->values, csr->values,
                                  (size_t)count * entries->value_bytes);
}

/* Replaces each given column by the place of its entry in the sorted block. */
static void find_slots(const rg_row_block *block, pattern *given) {
    const rg_entries *entries = &block->entries;
    for (int64_t row = 0; row < block->rows; row++) {
        for (int64_t e = given->offsets[row]; e < given->offsets[row + 1]; e++) {
            int64_t low = block->offsets[row];
            for (int64_t high = block->offsets[row + 1]; low < high;) {
                int64_t middle = low + (high - low) / 2;
                if (rg_index_get(entries->columns, entries->index_bytes, middle) <
                    given->columns[e])
                    low = middle + 1;
                else
                    high = middle;
            }
            given->columns[e] = low;
        }
    }
}

/* Leaves the slots in given->columns, or NULL if the entries came in order. */
static rg_status sort_block(rowgemm_context *context, const rowgemm_csr *csr, rg_backend **home,
                            pattern *given, rg_row_block *block) {
    if (!csr)
        return rg_fail(RG_BAD_INPUT, "it is NULL");
    rg_shape shape = {.rows = csr->rows, .cols = csr->cols};
    RG_TRY(check_description(csr, &shape.type));
    RG_TRY(rg_home_at(context, csr->location, home));
    *block = (rg_row_block){.shape = shape, .rows = csr->rows, .entries = rg_entries_for(&shape)};
    RG_TRY(take_pattern(csr, *home, given));
    bool in_order = true;
    RG_TRY(fill_block(csr, *home, given, block, &in_order));
    if (in_order) {
        free(given->columns);
        given->columns = NULL;
        return RG_OK;
    }
    rg_row_findings findings;
    RG_TRY(rg_row_block_sort(block, context->setup.threads, &findings));
    find_slots(block, given);
    return RG_OK;
}

static rg_status agree_on_shape(rg_team *team, rg_status status, const rg_shape *shape,
                                bool on_device) {
    if (status != RG_OK)
        status = rg_fail(status, "the CSR block of rank %d: %s", team->rank, rg_message());
    int64_t type = shape->type;
    int64_t most[] = {shape->cols, -shape->cols, type, -type, on_device, -on_device};
    RG_TRY(rg_agree_max(team, status, most, 6));
    if (most[0] != -most[1] || most[2] != -most[3] || most[4] != -most[5])
        return rg_fail(RG_BAD_INPUT, "the ranks' CSR blocks differ in cols, type or location");
    return RG_OK;
}

static rg_status move_to_device(rowgemm_context *context, rg_matrix *matrix) {
    rg_matrix host = *matrix;
    rg_status status = rg_matrix_copy(&host, context->backend, matrix);
    rg_matrix_release(&host);
    return status == RG_OK ? context->backend->memory->finish(context->backend) : status;
}

rowgemm_status rowgemm_matrix_from_csr(rowgemm_context *context, const rowgemm_csr *csr,
                                       rowgemm_matrix **matrix) {
    if (matrix)
        *matrix = NULL;
    RG_ENTER(context, matrix ? NULL : "the place for the matrix");
    rg_backend *home = context->team.host;
    pattern given = {0};
    rg_row_block block = {0};
    rg_matrix made = {0};
    rg_status status = sort_block(context, csr, &home, &given, &block);
    int64_t count = given.offsets ? given.offsets[block.rows] : 0;
    status = agree_on_shape(&context->team, status, &block.shape, home->on_device);
    status = rg_row_block_finish(&context->team, status, &block, &made);
    if (status == RG_OK && home->on_device)
        status = move_to_device(context, &made);
    status = rg_matrix_wrap(context, status, &made, matrix);
    if (*matrix)
        (*matrix)->caller_split = true;
    if (*matrix && given.columns) {
        (*matrix)->given = (rg_given_order){count, given.offsets, given.columns};
    } else {
        free(given.offsets);
        free(given.columns);
    }
    return rg_outcome(context, status);
}
