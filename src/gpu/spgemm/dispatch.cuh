/* Helps to turn a bin into a launch. */
#ifndef RG_GPU_SPGEMM_DISPATCH_CUH
#define RG_GPU_SPGEMM_DISPATCH_CUH

#include "gpu/spgemm/within_mask.cuh"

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

/* Pieces for the tree are ranked if they can be, which is quicker. The tree takes the rest. */
inline bool uses_ranks(const Args &args, int bin) {
    return family_of(bin) == RANK ||
           (bin == bin_of(SPLIT, SPLIT_TREE) && args.geometry.can_rank(LARGEST_BLOCK));
}

inline TaskList tasks_of(const Args &args, int bin, RowList rows) {
    if (family_of(bin) != SPLIT)
        return {rows, nullptr, family_of(bin) == RANGES ? LARGEST_BLOCK : size_of(bin), false};
    auto kind = SplitKind(size_of(bin));
    return {rows, args.pieces[kind], piece_block(kind), kind >= SPLIT_ENTRIES};
}

template <class S>
rg_status launch_by_mask(const Args &args, int bin, RowList rows, cudaStream_t stream) {
    if (family_of(bin) == DOT)
        return launch_dots<S>(args, rows, stream);
    if (family_of(bin) == MASK_BLOCK)
        return launch_mask_blocks<S>(args, tasks_of(args, bin, rows), stream);
    return with_size<MASK_GROUP_SIZES>(size_of(bin), [&](auto size) {
        return launch_mask_groups<size.value, S>(args, rows, stream);
    });
}

} // namespace rg

#endif
