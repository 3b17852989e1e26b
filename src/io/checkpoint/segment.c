#include "io/checkpoint/segment.h"

#include "core/memory.h"
#include "io/file.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

#define PREFIX "rowgemm-rows"

enum { OFFSETS, COLUMNS, VALUES, ARRAYS };

void rg_segment_name(rg_segment segment, char name[RG_FILE_NAME_BYTES]) {
    (void)snprintf(name, RG_FILE_NAME_BYTES, PREFIX ".%" PRId64 ".%" PRId64 ".%" PRId64,
                   segment.rows.first, segment.rows.end, segment.job);
}

bool rg_segment_named(const char *name, rg_segment *segment) {
    int64_t numbers[3] = {0};
    bool named = rg_numbers_in_name(name, PREFIX, 3, numbers);
    *segment = (rg_segment){{numbers[0], numbers[1]}, numbers[2]};
    return named;
}

static int64_t array_bytes(const rg_record *record, int array) {
    return array == OFFSETS
               ? (record->rows + 1) * (int64_t)sizeof(int64_t)
               : record->nnz * (array == COLUMNS ? record->column_bytes : record->value_bytes);
}

int64_t rg_record_bytes(const rg_record *record) {
    return (int64_t)sizeof *record + array_bytes(record, OFFSETS) + array_bytes(record, COLUMNS) +
           array_bytes(record, VALUES);
}

static int64_t head_checksum(const rg_record *record) {
    return rg_checksum(0, record, offsetof(rg_record, head_checksum));
}

bool rg_record_is_sound(const rg_record *record) {
    return record->head_checksum == head_checksum(record) && record->first_row >= 0 &&
           record->first_row < INT64_MAX - INT32_MAX && record->rows > 0 &&
           record->rows <= INT32_MAX && record->nnz >= 0 && record->nnz <= INT32_MAX &&
           (record->column_bytes == 4 || record->column_bytes == 8) && record->value_bytes >= 0 &&
           record->value_bytes <= 16;
}

/* Places the arrays in the buffer, each aligned, and then room for a number for each entry. */
static rg_status lay_out(const rg_record *record, rg_record_buffer *buffer, char **arrays) {
    int64_t starts[ARRAYS + 1] = {0};
    for (int a = 0; a < ARRAYS; a++)
        starts[a + 1] = starts[a] + (array_bytes(record, a) + 15) / 16 * 16;
    int64_t bytes = starts[ARRAYS] + record->nnz * (int64_t)sizeof(int32_t);
    if (bytes > buffer->bytes) {
        RG_TRY(rg_host_resize(bytes, 1, &buffer->memory, "a checkpoint's rows"));
        buffer->bytes = bytes;
    }
    for (int a = 0; a <= ARRAYS; a++)
        arrays[a] = buffer->memory + starts[a];
    return RG_OK;
}

static int64_t body_checksum(const rg_record *record, char *const *arrays) {
    int64_t checksum = 0;
    for (int a = 0; a < ARRAYS; a++)
        if (array_bytes(record, a) > 0)
            checksum = rg_checksum(checksum, arrays[a], array_bytes(record, a));
    return checksum;
}

rg_status rg_record_write(int file, int64_t position, const rg_chunk *chunk,
                          rg_record_buffer *buffer, rg_record *record) {
    const rg_csr *block = &chunk->block;
    const int64_t first = block->offsets[0];
    char *arrays[ARRAYS + 1];
    *record = (rg_record){record->id,
                          chunk->first_row,
                          block->rows,
                          block->nnz,
                          chunk->global_columns ? 8 : 4,
                          .value_bytes = record->value_bytes};
    RG_TRY(lay_out(record, buffer, arrays));
    for (int64_t row = 0; row <= block->rows; row++)
        ((int64_t *)arrays[OFFSETS])[row] = block->offsets[row] - first;
    for (int64_t e = 0; chunk->global_columns && e < block->nnz; e++)
        ((int64_t *)arrays[COLUMNS])[e] = rg_chunk_column(chunk, first + e);
    if (!chunk->global_columns && block->nnz > 0)
        arrays[COLUMNS] = (char *)(block->columns + first);
    if (array_bytes(record, VALUES) > 0)
        arrays[VALUES] = (char *)block->values + first * record->value_bytes;
    record->body_checksum = body_checksum(record, arrays);
    record->head_checksum = head_checksum(record);

    RG_TRY(rg_write_at(file, record, sizeof *record, position));
    position += sizeof *record;
    for (int a = 0; a < ARRAYS; position += array_bytes(record, a++))
        RG_TRY(rg_write_at(file, arrays[a], array_bytes(record, a), position));
    return RG_OK;
}

static bool offsets_ascend(const rg_csr *block) {
    bool ascend = block->offsets[0] == 0 && block->offsets[block->rows] == block->nnz;
    for (int64_t row = 0; row < block->rows; row++)
        ascend &= block->offsets[row] <= block->offsets[row + 1];
    return ascend;
}

rg_status rg_record_read(int file, int64_t position, const rg_record *record, bool checks,
                         rg_record_buffer *buffer, rg_chunk *chunk) {
    char *arrays[ARRAYS + 1];
    RG_TRY(lay_out(record, buffer, arrays));
    position += sizeof *record;
    for (int a = 0; a < ARRAYS; position += array_bytes(record, a++))
        RG_TRY(rg_read_at(file, arrays[a], array_bytes(record, a), position));
    *chunk = (rg_chunk){record->first_row,
                        .block = {.rows = record->rows,
                                  .nnz = record->nnz,
                                  .offsets = (int64_t *)arrays[OFFSETS],
                                  .columns = (int32_t *)arrays[COLUMNS],
                                  .values = record->value_bytes ? arrays[VALUES] : NULL}};
    if (record->column_bytes == 8) { /* each entry gets a place of its own in the table */
        chunk->global_columns = (int64_t *)arrays[COLUMNS];
        chunk->block.columns = (int32_t *)arrays[ARRAYS];
        for (int32_t e = 0; e < record->nnz; e++)
            chunk->block.columns[e] = e;
    }
    if (!offsets_ascend(&chunk->block) ||
        (checks && body_checksum(record, arrays) != record->body_checksum))
        return rg_fail(RG_WRONG_RESULT, "rows %" PRId64 " to %" PRId64 " are damaged",
                       record->first_row, record->first_row + record->rows - 1);
    return RG_OK;
}
