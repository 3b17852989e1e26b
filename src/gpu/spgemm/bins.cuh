/* The classes of rows. Each has its own kernel and launch. */
#ifndef RG_GPU_SPGEMM_BINS_CUH
#define RG_GPU_SPGEMM_BINS_CUH

#include "gpu/spgemm/geometry.cuh"

namespace rg {

enum Family {
    NONE,
    ONE_PASS, /* filled ahead already */
    DENSE,
    STENCIL,
    UNCOUNTED, /* until it gets a filling bin: needs_no_count */
    COPY,
    MERGE,
    SORT,
    HASH,
    RANK,
    BITMAP,
    TREE,
    RANGES,
    DOT,
    MASK_GROUP,
    MASK_BLOCK,
    SPLIT,
    FAMILIES
};
enum SplitKind { SPLIT_BITMAP, SPLIT_TREE, SPLIT_ENTRIES, SPLIT_GLOBAL, SPLIT_KINDS };

/* A bin is a family and a size. Outside SPLIT, a size can take the rows of any smaller one. */
constexpr int SIZES = BLOCK_SIZES;
constexpr int BINS = FAMILIES * SIZES;

__host__ __device__ constexpr int bin_of(Family family, int size = 0) {
    return family * SIZES + size;
}
__host__ __device__ constexpr Family family_of(int bin) {
    return Family(bin / SIZES);
}
__host__ __device__ constexpr int size_of(int bin) {
    return bin % SIZES;
}

/* These go by the mask's row, so they can fill a row whose length is unknown. */
__host__ __device__ constexpr bool follows_mask(Family family) {
    return family >= DOT && family <= MASK_BLOCK;
}

/* The size of the blocks that take the pieces. */
__host__ __device__ constexpr int piece_block(SplitKind kind) {
    return kind == SPLIT_TREE ? LARGEST_BLOCK : kind == SPLIT_GLOBAL ? GLOBAL_BLOCK : PIECE_BLOCK;
}

/* The sizes of the families that give a row to a thread or a group of lanes. */
constexpr int MERGE_SIZES = 3;
constexpr int GROUP_SIZES = 5;
constexpr int MASK_GROUP_SIZES = 3;
constexpr int DOT_LANES = 8;
__host__ __device__ constexpr int merge_ways(int size) {
    return 4 + 2 * size;
}
__host__ __device__ constexpr int sort_products(int size) {
    return 32 << size;
}
__host__ __device__ constexpr int sort_lanes(int size) {
    return size < 2 ? 8 << size : WARP;
}
__host__ __device__ constexpr int count_hash_slots(int size) {
    return 128 << size;
}
__host__ __device__ constexpr int count_hash_lanes(int size) {
    return size < 2 ? 8 : WARP;
}
__host__ __device__ constexpr int fill_hash_entries(int size) {
    return 32 << size;
}
__host__ __device__ constexpr int fill_hash_lanes(int size) {
    return size < 1 ? 8 : WARP;
}

} // namespace rg

#endif
