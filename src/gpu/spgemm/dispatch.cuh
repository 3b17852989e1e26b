/* Helps to turn a bin into a launch. */
#ifndef RG_GPU_SPGEMM_DISPATCH_CUH
#define RG_GPU_SPGEMM_DISPATCH_CUH

#include "gpu/spgemm/block_task.cuh"

#include <type_traits>

namespace rg {

/* Calls `launcher` with `size`, which is below SIZE_COUNT, as a compile-time constant. */
template <int SIZE_COUNT, class Launcher>
rg_status with_size(int size, Launcher launcher) {
    if constexpr (SIZE_COUNT > 1) {
        if (size < SIZE_COUNT - 1)
            return with_size<SIZE_COUNT - 1>(size, launcher);
    }
    return launcher(std::integral_constant<int, SIZE_COUNT - 1>());
}

inline bool uses_bitmap(int bin) {
    return family_of(bin) == BITMAP || (family_of(bin) == SPLIT && size_of(bin) != SPLIT_TREE);
}

inline TaskList tasks_of(const Args &args, int bin, RowList rows) {
    if (family_of(bin) != SPLIT)
        return {rows, nullptr, family_of(bin) == RANGES ? LARGEST_BLOCK : size_of(bin), false};
    auto kind = SplitKind(size_of(bin));
    return {rows, args.pieces[kind], piece_block(kind), kind >= SPLIT_ENTRIES};
}

} // namespace rg

#endif
