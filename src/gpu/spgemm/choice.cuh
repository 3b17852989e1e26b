/* Which bin takes a row. The choice follows the row's statistics and the device's limits. */
#ifndef RG_GPU_SPGEMM_CHOICE_CUH
#define RG_GPU_SPGEMM_CHOICE_CUH

#include "gpu/spgemm/bins.cuh"

namespace rg {

/* Past this, a row would keep one warp busy long after the others have finished. */
__device__ inline uint32_t most_work_for_a_warp(const Geometry &geometry) {
    return WARP * geometry.products_a_thread;
}

constexpr uint32_t MOST_TO_MERGE = 16;
constexpr uint32_t MOST_REGULAR_TO_MERGE = 64;
constexpr uint32_t MOST_PRODUCTS_TO_COPY = 16384;
constexpr uint32_t MOST_WORK_FOR_A_SMALL_GROUP = 256;
constexpr uint32_t PRODUCTS_A_UNITED_WORD = 256;
constexpr uint32_t MOST_ENTRY_PIECES = 1024;
constexpr uint32_t LEAST_PRODUCTS_AN_ENTRY_PIECE = 1024;
constexpr uint32_t MOST_PRODUCTS_FOR_COUNT_HASH = count_hash_slots(GROUP_SIZES - 1) / 2;
constexpr uint32_t MOST_OVERLAPPING_FOR_COUNT_HASH = count_hash_slots(GROUP_SIZES - 1) * 15 / 16;

struct RowShape {
    int entries;       /* of A */
    uint32_t products; /* saturates */
    int32_t width;     /* of a column range that holds the row */
    int most_length;   /* of the row of C */
    bool masked;

    __device__ uint32_t work() const { return max(products, uint32_t(entries)); }
};

/* The least size whose `smallest << size` is at least `amount`. */
__device__ inline int size_for(uint32_t amount, uint32_t smallest) {
    return amount <= smallest ? 0 : WORD_BITS - __clz(int((amount - 1) / smallest));
}

/* Enough threads that no thread has a long queue of products. */
__device__ inline int block_size_for_work(const Geometry &geometry, const RowShape &row) {
    return min(size_for(row.work(), WARP * geometry.products_a_thread), LARGEST_BLOCK);
}

/* Clearing and scanning a bitmap must not cost more than walking the products. */
__device__ inline bool suits_bitmap(const RowShape &row) {
    return uint32_t(words_for(row.width) / 2) <= row.products;
}

struct Split {
    SplitKind kind;
    int pieces; /* 1 for a row that stays whole */
};

/* Cuts a long row so that each piece fits in shared memory, and so that no block is left with much
 * of the work. */
__device__ inline Split choose_split(const Geometry &geometry, const RowShape &row) {
    if (!suits_bitmap(row)) {
        if (int(row.products) <= geometry.tree_shape(LARGEST_BLOCK, row.width, true).capacity)
            return {SPLIT_TREE, 1};
        int capacity = geometry.tree_shape(PIECE_BLOCK, row.width, true).capacity;
        return {SPLIT_TREE, max(2, divide_up(int(row.products), capacity * 3 / 4))};
    }
    int words = words_for(row.width);
    int piece_words = geometry.most_words(PIECE_BLOCK);
    uint32_t piece_products = block_threads(PIECE_BLOCK) * geometry.products_a_thread;
    bool unbalanced = row.work() / 4 >= piece_products;

    /* A short result from many entries of A: sharing out the entries needs no searches, but it
     * fixes no order, and it needs a bitmap in global memory. */
    uint32_t entry_pieces =
        min(min(row.work() / piece_products, MOST_ENTRY_PIECES),
            min(row.products / LEAST_PRODUCTS_AN_ENTRY_PIECE, uint32_t(row.entries)));
    if (unbalanced && !geometry.in_order && entry_pieces > 1 && words <= piece_words &&
        uint32_t(words) <= row.products / PRODUCTS_A_UNITED_WORD &&
        row.most_length <= geometry.bitmap_capacity(PIECE_BLOCK, words))
        return {SPLIT_ENTRIES, int(entry_pieces)};

    /* Every range of columns searches every row of B, which only long rows of B repay. */
    constexpr uint32_t products_a_search = 256;
    constexpr int most_windows = 4;
    int for_balance = int(min(row.products / piece_products,
                              row.products / uint32_t(row.entries) / products_a_search));
    if ((!unbalanced || for_balance < 2) && words <= geometry.most_words(LARGEST_BLOCK) &&
        row.most_length / most_windows <= geometry.bitmap_capacity(LARGEST_BLOCK, words))
        return {SPLIT_BITMAP, 1};
    int for_values = row.most_length / geometry.bitmap_capacity(PIECE_BLOCK, piece_words) + 1;
    return {SPLIT_BITMAP, max(max(for_balance, for_values), divide_up(words, piece_words))};
}

/* The pieces of a split row average at least this many scalar products. The smallest are those of
 * a tree with the widest top and the most levels, and rounding up may halve them. */
inline int least_products_a_piece(const Geometry &geometry) {
    int levels = geometry.tree_shape(PIECE_BLOCK, INT32_MAX, true).levels;
    int capacity =
        geometry.tree_capacity(PIECE_BLOCK, levels, geometry.most_words(PIECE_BLOCK), true);
    return min(capacity / 2, int(LEAST_PRODUCTS_AN_ENTRY_PIECE));
}

/* A counting bitmap needs no values, so twice as many of its blocks share a multiprocessor. */
__host__ __device__ inline int count_bitmap_bytes(const Geometry &geometry, int size) {
    return geometry.block_bytes(size - 1);
}

__device__ inline int count_bin_of_long_row(const Geometry &geometry, const RowShape &row) {
    bool bitmap = suits_bitmap(row);
    Split split = choose_split(geometry, row);
    if (split.pieces > 1)
        return bin_of(SPLIT, split.kind);
    int size = block_size_for_work(geometry, row);
    if (bitmap) {
        int bytes = (words_for(row.width) + 3) * (row.masked && !geometry.within_mask ? 8 : 4);
        size = max(size, 1); /* a multiprocessor holds too few blocks of one warp */
        while (size < LARGEST_BLOCK && Geometry::free_bytes(count_bitmap_bytes(geometry, size),
                                                            block_threads(size), 0) < bytes)
            size++;
        return bin_of(BITMAP, size);
    }
    size = max(size, SMALLEST_TREE_BLOCK);
    while (size < LARGEST_BLOCK &&
           geometry.tree_shape(size, row.width, false).capacity < row.most_length)
        size++;
    return bin_of(TREE, size);
}

/* A regular row takes nearly the same rows of B as its neighbour, as on a mesh. Threads that own
 * such rows share cache lines, and many of the products fall on the same column. */
__device__ inline int count_bin(const Geometry &geometry, const RowShape &row, bool regular) {
    if (row.products == 0 || row.most_length == 0)
        return bin_of(NONE);
    if (row.entries <= merge_ways(MERGE_SIZES - 1) &&
        row.products <= (regular ? MOST_REGULAR_TO_MERGE : MOST_TO_MERGE))
        return bin_of(MERGE, max(0, row.entries - merge_ways(0) + 1) / 2);
    if (row.entries == 1 && !row.masked && row.products <= MOST_PRODUCTS_TO_COPY)
        return bin_of(COPY);
    /* Many short rows of B are likely to overlap, so their table may risk being nearly full. */
    uint32_t most_products =
        row.entries > WARP ? MOST_OVERLAPPING_FOR_COUNT_HASH : MOST_PRODUCTS_FOR_COUNT_HASH;
    bool for_a_warp = row.products <= most_products && row.work() <= most_work_for_a_warp(geometry);
    bool dense = row.products > MOST_WORK_FOR_A_SMALL_GROUP &&
                 uint32_t(words_for(row.width)) <= row.products;
    if (!for_a_warp || dense)
        return count_bin_of_long_row(geometry, row);
    uint32_t slots = regular ? row.most_length * 5 / 4 + 1 : row.most_length * 2;
    int least_size = row.work() <= MOST_WORK_FOR_A_SMALL_GROUP ? 0 : 2;
    return bin_of(HASH,
                  min(max(size_for(slots, count_hash_slots(0)), least_size), GROUP_SIZES - 1));
}

__device__ inline int fill_bin_of_long_row(const Geometry &geometry, const RowShape &row,
                                           int length) {
    int size = block_size_for_work(geometry, row);
    int words = words_for(row.width);
    if (suits_bitmap(row) && words <= geometry.most_words(LARGEST_BLOCK)) {
        while (size < LARGEST_BLOCK && geometry.bitmap_capacity(size, words) < length)
            size++;
        return bin_of(BITMAP, size);
    }
    size = max(size, SMALLEST_TREE_BLOCK);
    while (size < LARGEST_BLOCK && geometry.tree_shape(size, row.width, true).capacity < length)
        size++;
    return bin_of(TREE, size);
}

/* For a row that was counted in a bitmap. Small tables beat it unless B's rows are long. */
__device__ inline bool fills_by_bitmap(const Geometry &geometry, const RowShape &row, int length) {
    bool long_segments = row.products / WARP >= uint32_t(row.entries) &&
                         uint32_t(words_for(row.width)) <= row.products / 4;
    return row.masked || length > fill_hash_entries(2) || long_segments ||
           row.work() > most_work_for_a_warp(geometry);
}

/* `length` is the number of entries that counting found. */
__device__ inline int fill_bin(const Geometry &geometry, const RowShape &row, int counted_in,
                               int length) {
    Family counted_by = family_of(counted_in);
    if (counted_by == SPLIT)
        return counted_in;
    if (length == 0)
        return bin_of(NONE);
    if (counted_by == COPY || counted_by == MERGE)
        return counted_in;

    /* A sort key holds a column above the term's position. */
    constexpr uint32_t most_sorted = sort_products(GROUP_SIZES - 1);
    int sort_size = size_for(row.work(), sort_products(0));
    if (row.work() <= most_sorted && row.products <= 2 * uint32_t(length) &&
        uint32_t(geometry.cols) <= UINT32_MAX / sort_products(sort_size))
        return bin_of(SORT, sort_size);

    bool dense = counted_by == BITMAP ? fills_by_bitmap(geometry, row, length)
                                      : length > fill_hash_entries(3) && suits_bitmap(row);
    if (dense || length > fill_hash_entries(GROUP_SIZES - 1) ||
        row.work() > most_work_for_a_warp(geometry))
        return fill_bin_of_long_row(geometry, row, length);
    int least_size = row.work() <= MOST_WORK_FOR_A_SMALL_GROUP ? 0 : 1;
    return bin_of(HASH, max(size_for(length, fill_hash_entries(0)), least_size));
}

} // namespace rg

#endif
