/* Launches the counting kernel of a bin. */
#include "gpu/spgemm/bitmap.cuh"
#include "gpu/spgemm/dispatch.cuh"
#include "gpu/spgemm/global_map.cuh"
#include "gpu/spgemm/hash.cuh"
#include "gpu/spgemm/launches.cuh"
#include "gpu/spgemm/merge.cuh"
#include "gpu/spgemm/rank.cuh"
#include "gpu/spgemm/semiring.cuh"
#include "gpu/spgemm/tree.cuh"

namespace rg {

rg_status count_rows(const Args &args, int bin, RowList rows, cudaStream_t stream) {
    if (family_of(bin) == MERGE)
        return with_size<MERGE_SIZES>(size_of(bin), [&](auto size) {
            return launch(count_by_merge<merge_ways(size.value), Pattern>, merge_grid(rows), stream,
                          args, rows);
        });
    if (family_of(bin) == HASH)
        return with_size<GROUP_SIZES>(size_of(bin), [&](auto size) {
            return launch_count_by_hash<size.value, Pattern>(args, rows, stream);
        });
    if (follows_mask(family_of(bin)))
        return launch_by_mask<Pattern>(args, bin, rows, stream);
    TaskList tasks = tasks_of(args, bin, rows);
    if (uses_ranks(args, bin))
        RG_TRY(launch(count_by_rank<Pattern>, tasks.grid(Geometry::rank_bytes(tasks.size, 0)),
                      stream, args, tasks));
    if (family_of(bin) == RANK)
        return RG_OK;
    if (bin == bin_of(SPLIT, SPLIT_GLOBAL))
        return launch_count_globally<Pattern>(args, tasks, stream);
    Grid whole = tasks.grid(args.geometry.block_bytes(tasks.size));
    if (!uses_bitmap(bin))
        return launch(count_by_tree<Pattern>, whole, stream, args, tasks);
    Grid half = tasks.grid(count_bitmap_bytes(args.geometry, tasks.size));
    if (!args.mask_offsets)
        return launch(count_by_bitmap<Pattern, WORD_BITS>, half, stream, args, tasks);
    /* A mask doubles the map. Only a row with a larger block to move to is sure to fit in half. */
    bool fits_in_half = !tasks.pieces && tasks.size < LARGEST_BLOCK;
    return launch(count_by_bitmap<Pattern, WORD_BITS / 2>, fits_in_half ? half : whole, stream,
                  args, tasks);
}

} // namespace rg
