#include "io/checkpoint/digest.h"

#include "core/rows.h"
#include "dist/matrix/stream.h"

#include <inttypes.h>
#include <stdio.h>

enum { PARALLEL_ENTRIES = 1 << 16 };

typedef struct digester {
    rg_sink sink;
    size_t value_bytes;
    int threads;
    uint64_t sum;
} digester;

static uint64_t mix(uint64_t hash, uint64_t word) {
    return rg_pattern_term((int64_t)hash, (int64_t)word);
}

static uint64_t row_sum(const rg_chunk *chunk, int64_t row, size_t value_bytes) {
    const rg_csr *block = &chunk->block;
    uint64_t sum = 0, of_row = mix(1, (uint64_t)(chunk->first_row + row));
    for (int64_t e = block->offsets[row]; e < block->offsets[row + 1]; e++) {
        uint64_t hash = mix(of_row, (uint64_t)rg_chunk_column(chunk, e));
        for (size_t at = 0; at < value_bytes; at += sizeof(uint32_t)) {
            uint32_t word = 0;
            memcpy(&word, (const char *)block->values + e * value_bytes + at, sizeof word);
            hash = mix(hash, word);
        }
        sum += hash;
    }
    return sum;
}

static rg_status begin(rg_sink *sink, const rg_result_header *header) {
    (void)sink;
    (void)header;
    return RG_OK;
}

static rg_status append(rg_sink *sink, const rg_chunk *chunk) {
    digester *self = (digester *)sink;
    uint64_t sum = 0;
#pragma omp parallel for num_threads(self->threads) if (chunk->block.nnz >= PARALLEL_ENTRIES) reduction(+ : sum)
    for (int64_t row = 0; row < chunk->block.rows; row++)
        sum += row_sum(chunk, row, self->value_bytes);
    self->sum += sum;
    return RG_OK;
}

rg_status rg_matrix_digest(rg_team *team, const rg_matrix *matrix, bool pattern_only, int threads,
                           rg_digest *digest) {
    rg_type type = pattern_only ? RG_BOOL : matrix->type;
    digester self = {{begin, append}, rg_type_bytes(type), threads > 1 ? threads : 1, 0};
    RG_TRY(rg_matrix_stream(team, matrix, &self.sink));
    /* In halves, so that the ranks' signed sum cannot overflow. */
    int64_t halves[] = {(int64_t)(self.sum >> 32), (int64_t)(self.sum & UINT32_MAX)};
    RG_TRY(rg_agree_sum(team, RG_OK, halves, NULL, 2));
    (void)snprintf(digest->text, sizeof digest->text,
                   "%" PRId64 " x %" PRId64 " %s, %" PRId64 " entries, hash %016" PRIx64,
                   matrix->rows, matrix->cols, rg_type_name(type), matrix->nnz,
                   ((uint64_t)halves[0] << 32) + (uint64_t)halves[1]);
    return RG_OK;
}
