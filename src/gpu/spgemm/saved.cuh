/* Patterns that counting saves, so that filling walks the products once instead of twice. */
#ifndef RG_GPU_SPGEMM_SAVED_CUH
#define RG_GPU_SPGEMM_SAVED_CUH

#include "gpu/spgemm/block_task.cuh"

namespace rg {

/* A pattern is saved as its sorted columns where they are few, and otherwise as its bitmap. */
__device__ inline bool saves_as_list(const Task &task, int length) {
    constexpr int words_a_column = 4;
    constexpr int products_a_column = 8;
    return length <= words_for(task.width()) / words_a_column &&
           uint32_t(length) <= task.products / products_a_column;
}

/* For one thread. Only a row that will be filled as a bitmap is worth saving. */
__device__ inline uint32_t reserve_saved(const Args &args, const Task &task, int length) {
    RowShape shape = {task.entries,
                      task.products,
                      task.width(),
                      length,
                      INT32_MAX,
                      args.mask_offsets != nullptr,
                      0,
                      false};
    if (!task.piece && !fills_by_bitmap(args.geometry, shape, length))
        return NOT_SAVED;
    bool as_list = saves_as_list(task, length);
    int words = as_list ? length : words_for(task.width());
    unsigned long long at = atomicAdd(&args.tally->saved_words, words);
    if (at + words > args.saved_capacity)
        return NOT_SAVED;
    atomicAdd(as_list ? &args.tally->lists_saved : &args.tally->bitmaps_saved, 1);
    return uint32_t(at);
}

/* Records the task's length, and returns where its pattern goes, or NULL. For the whole block. */
__device__ inline uint32_t *record_and_reserve(const Args &args, const Task &task, int length,
                                               BlockState &state) {
    if (threadIdx.x == 0) {
        task.record_length(args, length);
        if (args.saved)
            state.saved_at = task.saved_at(args) = reserve_saved(args, task, length);
    }
    if (!args.saved)
        return nullptr;
    __syncthreads();
    return state.saved_at == NOT_SAVED ? nullptr : args.saved + state.saved_at;
}

/* What is known of a task's columns before it is filled. */
struct KnownColumns {
    const int32_t *sorted = nullptr;
    const uint32_t *bitmap = nullptr;

    __device__ KnownColumns(const Args &args, const TaskList &list, const Task &task, int64_t begin,
                            int length) {
        uint32_t saved_at = args.saved || task.piece ? task.saved_at(args) : NOT_SAVED;
        bool sparse = length <= words_for(task.width());
        if (args.columns_known && (sparse || saved_at == NOT_SAVED))
            sorted = args.c_columns + begin;
        else if (list.shares_columns)
            bitmap = args.united + saved_at;
        else if (saved_at != NOT_SAVED && saves_as_list(task, length))
            sorted = reinterpret_cast<const int32_t *>(args.saved + saved_at);
        else if (saved_at != NOT_SAVED)
            bitmap = args.saved + saved_at;
    }
};

} // namespace rg

#endif
