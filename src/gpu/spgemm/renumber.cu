/* Numbers B's columns without gaps, where few of very many hold an entry, as with hashed features.
 * That keeps their order, and brings wide rows within reach of a bitmap. */
#include "gpu/rows.cuh"
#include "gpu/spgemm/written.cuh"

namespace rg {
namespace {

constexpr int64_t MOST_BYTES = 192 << 20;
constexpr int64_t BYTES_A_WORD = sizeof(uint32_t) + sizeof(int64_t);

/* It looks in the L2 cache, since a stale word would let a popular column swamp the atomics. */
__global__ void mark_used(const int32_t *columns, int64_t entries, uint32_t *used) {
    if (thread_index() >= entries)
        return;
    uint32_t column = columns[thread_index()], bit = 1U << column % WORD_BITS;
    if ((__ldcg(&used[column / WORD_BITS]) & bit) == 0)
        atomicOr(&used[column / WORD_BITS], bit);
}

__global__ void count_used(const uint32_t *used, int words, int64_t *counts) {
    if (thread_index() < words)
        counts[thread_index()] = __popc(used[thread_index()]);
}

__global__ void list_used(const uint32_t *used, int words, const int64_t *before,
                          int32_t *originals) {
    int64_t word = thread_index();
    if (word >= words)
        return;
    int32_t *next = originals + before[word];
    for (uint32_t bits = used[word]; bits != 0; bits &= bits - 1)
        *next++ = int32_t(word) * WORD_BITS + __ffs(int(bits)) - 1;
}

__global__ void renumber(const int32_t *columns, int64_t entries, const uint32_t *used,
                         const int64_t *before, int32_t *renumbered) {
    if (thread_index() >= entries)
        return;
    uint32_t column = columns[thread_index()], word = column / WORD_BITS;
    renumbered[thread_index()] =
        int32_t(before[word]) + __popc(used[word] & bits_below(column % WORD_BITS));
}

struct Restore {
    int32_t *columns;
    const int32_t *originals;

    __device__ void operator()(int64_t at) const { columns[at] = originals[columns[at]]; }
};

/* A tree spends several times longer on a product than the search spends on an entry of B. A
 * mask would need the new numbers too. */
bool may_pay(const rg_spgemm *spgemm, const Tally &tally, int64_t words) {
    constexpr int64_t work_an_entry = 4, least_work = 1 << 18;
    const rg_csr &b = spgemm->b;
    int64_t work = int64_t(tally.tree_work);
    int64_t bytes = words * BYTES_A_WORD + (b.nnz + min(b.nnz, b.cols / 4)) * 4;
    return !spgemm->mask.offsets && work >= work_an_entry * b.nnz + words + least_work &&
           bytes <= min(max(MOST_BYTES, work), spgemm->spare_bytes / 4);
}

} // namespace

rg_status renumber_columns(rg_gpu *gpu, const rg_spgemm *spgemm, const Tally &tally,
                           Renumbering &renumbering) {
    const char *what = "the columns in use";
    rg_backend *backend = &gpu->backend;
    const rg_csr &b = spgemm->b;
    int words = words_for(int32_t(b.cols));
    if (!may_pay(spgemm, tally, words))
        return RG_OK;
    rows::Scratch<uint32_t> used(backend);
    rows::Scratch<int64_t> before(backend);
    int64_t first = 0, cols = 0;
    RG_TRY(backend->memory->download(backend, &first, b.offsets, sizeof first));
    RG_TRY(used.allocate(words, what));
    RG_TRY(before.allocate(words + 1, what));
    RG_TRY(backend->memory->zero(backend, used.data, words * sizeof(uint32_t)));
    RG_TRY(rows::spawn(backend, b.nnz, mark_used, b.columns + first, b.nnz, used.data));
    RG_TRY(rows::spawn(backend, words, count_used, used.data, words, before.data));
    RG_TRY(backend->rows->scan(backend, before.data, words, &cols));
    if (cols > b.cols / 4)
        return RG_OK;

    RG_TRY(rg_alloc(backend, cols + b.nnz, sizeof(int32_t), &renumbering.originals, what));
    int32_t *columns = renumbering.originals + cols;
    renumbering.columns = columns - first;
    renumbering.cols = int32_t(cols);
    RG_TRY(rows::spawn(backend, words, list_used, used.data, words, before.data,
                       renumbering.originals));
    return rows::spawn(backend, b.nnz, renumber, b.columns + first, b.nnz, used.data, before.data,
                       columns);
}

rg_status restore_columns(const rg_gpu *gpu, const Args &args, int64_t entries,
                          const Renumbering &renumbering) {
    return for_each_written(gpu, args, entries, Restore{args.c_columns, renumbering.originals});
}

} // namespace rg
