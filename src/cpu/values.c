/* The operations of core/values.h on the CPU. Threads take rows. */
#include "core/values.h"
#include "core/block.h"
#include "cpu/cpu.h"
#include "cpu/tuning.h"

static int threads_for(const rg_backend *backend, const rg_csr *block) {
    return rg_threads_for(rg_cpu_threads(backend), block->rows + block->nnz);
}

static int64_t merged_length(const rg_merge *merge, int64_t row) {
    const int64_t *a = merge->a.block.offsets + row, *b = merge->b.block.offsets + row;
    int64_t shared = 0;
    for (int64_t i = a[0], j = b[0]; i < a[1] && j < b[1];) {
        int32_t left = rg_merge_column(&merge->a, i), right = rg_merge_column(&merge->b, j);
        shared += left == right;
        i += left <= right;
        j += right <= left;
    }
    return merge->intersects ? shared : a[1] - a[0] + b[1] - b[0] - shared;
}

RG_INLINE void merge_row(rg_type type, const rg_merge *merge, int64_t row, const rg_csr *c) {
    const rg_operator multiply = rg_operator_of(merge->semiring, true);
    const rg_operator combine = rg_operator_of(merge->semiring, merge->intersects);
    const rg_merge_side *a = &merge->a, *b = &merge->b;
    const int64_t a_end = a->block.offsets[row + 1], b_end = b->block.offsets[row + 1];
    int64_t i = a->block.offsets[row], j = b->block.offsets[row];
    for (int64_t to = c->offsets[row], end = c->offsets[row + 1]; to < end;) {
        int32_t left = i < a_end ? rg_merge_column(a, i) : INT32_MAX;
        int32_t right = j < b_end ? rg_merge_column(b, j) : INT32_MAX;
        if (left == right || !merge->intersects) {
            rg_scalar x = left <= right ? rg_merge_value(type, multiply, a, i)
                                        : rg_merge_value(type, multiply, b, j);
            if (left == right)
                x = rg_apply(type, combine, x, rg_merge_value(type, multiply, b, j));
            c->columns[to] = left <= right ? left : right;
            rg_store(type, c->values, to++, x);
        }
        i += left <= right;
        j += right <= left;
    }
}

static rg_status merge_blocks(rg_backend *backend, const rg_merge *merge, rg_csr *c) {
    const int64_t rows = merge->a.block.rows;
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): the pragmas read it */
    const int threads =
        rg_threads_for(rg_cpu_threads(backend), rows + merge->a.block.nnz + merge->b.block.nnz);
    *c = (rg_csr){.rows = rows, .cols = merge->cols};
    RG_TRY(rg_alloc(backend, rows + 1, sizeof *c->offsets, &c->offsets, "the result's rows"));
#pragma omp parallel for num_threads(threads) schedule(dynamic, rg_chunk_rows(threads, rows))
    for (int64_t row = 0; row < rows; row++)
        c->offsets[row] = merged_length(merge, row);
    RG_TRY(backend->rows->scan(backend, c->offsets, rows, &c->nnz));
    RG_TRY(rg_csr_alloc_entries(backend, merge->type, c, "the result"));
#pragma omp parallel for num_threads(threads) schedule(dynamic, rg_chunk_rows(threads, rows))
    for (int64_t row = 0; row < rows; row++)
        RG_WITH_TYPE(merge->type, merge_row, merge, row, c);
    return RG_OK;
}

RG_INLINE rg_scalar reduce_row(rg_type type, rg_reduction reduction, const rg_csr *block,
                               int64_t row) {
    const int64_t begin = block->offsets[row], end = block->offsets[row + 1];
    rg_scalar partial = rg_partial_of_nothing(type, reduction);
    for (int64_t at = begin; at < end; at++) {
        rg_scalar term = rg_partial_of(type, reduction, rg_load(type, block->values, at));
        partial = rg_join_partials(type, reduction, partial, term);
    }
    return rg_reduced(reduction, partial, begin == end);
}

static rg_status reduce(rg_backend *backend, rg_type type, rg_reduction reduction,
                        const rg_csr *block, rg_type result_type, void *results) {
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores) */
    const int threads = threads_for(backend, block);
#pragma omp parallel for num_threads(threads) schedule(dynamic, rg_chunk_rows(threads, block->rows))
    for (int64_t row = 0; row < block->rows; row++)
        rg_store(result_type, results, row, RG_WITH_TYPE(type, reduce_row, reduction, block, row));
    return RG_OK;
}

RG_INLINE void scale_row(rg_type type, rg_scaling scaling, rg_csr block, int64_t row) {
    for (int64_t at = block.offsets[row], end = block.offsets[row + 1]; at < end; at++)
        rg_scale_entry(type, &scaling, &block, row, at);
}

static rg_status scale(rg_backend *backend, rg_type type, const rg_scaling *scaling,
                       const rg_csr *block) {
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores) */
    const int threads = threads_for(backend, block);
#pragma omp parallel for num_threads(threads) schedule(dynamic, rg_chunk_rows(threads, block->rows))
    for (int64_t row = 0; row < block->rows; row++)
        RG_WITH_TYPE(type, scale_row, *scaling, *block, row);
    return RG_OK;
}

RG_INLINE void raise_share(rg_type type, double exponent, void *values, int64_t begin,
                           int64_t end) {
    for (int64_t at = begin; at < end; at++)
        rg_store(type, values, at, rg_raise(type, rg_load(type, values, at), exponent));
}

static rg_status raise_values(rg_backend *backend, rg_type type, double exponent,
                              const rg_csr *block) {
    const int threads = threads_for(backend, block);
    const int64_t first = block->offsets[0];
#pragma omp parallel for num_threads(threads)
    for (int share = 0; share < threads; share++)
        RG_WITH_TYPE(type, raise_share, exponent, block->values,
                     first + rg_share_start(block->nnz, threads, share),
                     first + rg_share_start(block->nnz, threads, share + 1));
    return RG_OK;
}

static rg_status count_up(rg_backend *backend, int64_t *numbers, int64_t count) {
    (void)backend;
    for (int64_t i = 0; i < count; i++)
        numbers[i] = i;
    return RG_OK;
}

const rg_value_ops rg_cpu_value_ops = {merge_blocks, reduce, scale, raise_values, count_up};
