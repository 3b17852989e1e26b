/* Builds a rank's rows of a generated matrix in place. */
#include "io/generate/generator.h"

#include "core/arrays.h"
#include "core/memory.h"
#include "dist/comm/blame.h"
#include "dist/matrix/row_block.h"

#include <stdlib.h>

enum { ENTRIES_BETWEEN_POLLS = 1 << 20, CACHE_LINE_ITEMS = 16 };

/* Sets the offsets and returns the length of the longest row. */
static int64_t measure_rows(const rg_generator *generator, int threads, rg_row_block *block) {
    int64_t longest = 0;
#pragma omp parallel for num_threads(threads) reduction(max : longest)
    for (int64_t row = 0; row < block->rows; row++) {
        int64_t length = generator->kind->length(generator, block->first_row + row);
        block->offsets[row + 1] = length;
        longest = length > longest ? length : longest;
    }
    for (int64_t row = 0; row < block->rows; row++)
        block->offsets[row + 1] += block->offsets[row];
    return longest;
}

static void fill_run(const rg_generator *generator, rg_row_block *block, int64_t first,
                     int64_t last, int64_t *columns) {
    rg_entries *entries = &block->entries;
    for (int64_t row = first; row < last; row++) {
        int64_t begin = block->offsets[row], length = block->offsets[row + 1] - begin;
        generator->kind->fill(generator, block->first_row + row, length, columns,
                              (double *)entries->values + begin);
        for (int64_t i = 0; i < length; i++)
            rg_index_set(entries->columns, entries->index_bytes, begin + i, columns[i]);
    }
}

/* The first row that starts at or after an entry. */
static int64_t row_at(const rg_row_block *block, int64_t entry) {
    return rg_count_below(block->offsets, block->rows, entry);
}

static rg_status fill_rows(rg_team *team, const rg_generator *generator, int threads,
                           rg_row_block *block) {
    int64_t stride = measure_rows(generator, threads, block) + CACHE_LINE_ITEMS;
    int64_t count = block->offsets[block->rows], *scratch = NULL;
    int64_t share = rg_least(count / threads + 1, ENTRIES_BETWEEN_POLLS);
    RG_TRY(rg_entries_alloc_compressed(&block->entries, count));
    RG_TRY(rg_host_alloc(threads * stride, sizeof *scratch, &scratch, "a generated row"));
    rg_status status = RG_OK;
    for (int64_t done = 0; done < count && status == RG_OK; done += threads * share) {
#pragma omp parallel for num_threads(threads)
        for (int64_t part = 0; part < threads; part++)
            fill_run(generator, block, row_at(block, done + part * share),
                     row_at(block, done + (part + 1) * share), scratch + part * stride);
        status = rg_team_poll(team);
    }
    free(scratch);
    rg_row_findings findings;
    return status == RG_OK ? rg_row_block_sort(block, threads, &findings) : status;
}

rg_status rg_generate(rg_team *team, const rg_generator *generator, int threads,
                      rg_matrix *matrix) {
    rg_shape shape = {.rows = generator->rows, .cols = generator->cols, .type = RG_F64};
    double entries = (double)generator->rows * generator->kind->mean_length(generator);
    rg_row_block block;
    rg_status status = rg_row_block_open(team, &shape, entries, &block);
    if (status == RG_OK)
        status = rg_agree_blaming(
            team, fill_rows(team, generator, entries > RG_THREADED_ENTRIES ? threads : 1, &block));
    return rg_row_block_finish(team, status, &block, matrix);
}
