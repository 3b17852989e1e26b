/* Which bin takes a row. The choice follows the row's statistics and the device's limits. */
#ifndef RG_GPU_SPGEMM_CHOICE_CUH
#define RG_GPU_SPGEMM_CHOICE_CUH

#include "gpu/spgemm/bins.cuh"

namespace rg {

/* Past this, a row would keep one warp busy long after the others have finished. */
__host__ __device__ inline uint32_t most_work_for_a_warp(const Geometry &geometry) {
    return WARP * geometry.products_a_thread;
}

constexpr uint32_t MOST_TO_MERGE = 16;
constexpr uint32_t MOST_REGULAR_TO_MERGE = 64;
constexpr uint32_t MOST_PRODUCTS_TO_COPY = 16384;
constexpr uint32_t MOST_WORK_FOR_A_SMALL_GROUP = 256;
constexpr uint32_t PRODUCTS_A_UNITED_WORD = 256;
constexpr uint32_t MOST_ENTRY_PIECES = 1024;
constexpr uint32_t LEAST_PRODUCTS_AN_ENTRY_PIECE = 1024;
constexpr uint32_t MOST_GLOBAL_PIECES = 4096;
constexpr uint32_t GLOBAL_WORDS_A_PRODUCT = 8;
constexpr int MOST_FOR_FILL_HASH = fill_hash_entries(GROUP_SIZES - 1);
constexpr int NO_SIZE = -1, NO_BIN = -1;
constexpr uint32_t MOST_PRODUCTS_FOR_COUNT_HASH = count_hash_slots(GROUP_SIZES - 1) / 2;
constexpr uint32_t MOST_OVERLAPPING_FOR_COUNT_HASH = count_hash_slots(GROUP_SIZES - 1) * 15 / 16;

struct RowShape {
    int entries;       /* of A */
    uint32_t products; /* saturates */
    int32_t width;     /* of a column range that holds the row */
    int most_length;   /* of the row of C */
    int mask_length;   /* INT32_MAX unless the row is within a mask */
    bool masked;
    int kept;         /* how many entries top-k leaves it, if it may be cut; else 0 */
    bool stays_whole; /* an earlier count may have cut it, as no piece can be */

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

__device__ inline bool fits_bitmap(const Geometry &geometry, const RowShape &row) {
    return suits_bitmap(row) && words_for(row.width) <= geometry.most_words(LARGEST_BLOCK);
}

/* The block whose threads can hold all the row's terms, or NO_SIZE. */
__device__ inline int holding_size(const Geometry &geometry, const RowShape &row) {
    int size = max(size_for(row.work() / HELD_TERMS + (row.work() % HELD_TERMS > 0), WARP),
                   SMALLEST_SELECTING_BLOCK);
    return size <= LARGEST_BLOCK && geometry.can_rank(size) ? size : NO_SIZE;
}

/* Few terms may share a column, and those that do are added in no fixed order. */
__device__ inline bool suits_ranking(const Geometry &geometry, uint32_t products, int length) {
    constexpr uint32_t most_terms_an_entry = 4;
    return products <= uint32_t(length) * (geometry.in_order ? 1 : most_terms_an_entry);
}

/* The block that ranks a row too sparse to fill by bitmap, or NO_SIZE. */
__device__ inline int rank_size(const Geometry &geometry, const RowShape &row, int length) {
    bool sparse = uint32_t(words_for(row.width)) > row.products || !fits_bitmap(geometry, row);
    return sparse && suits_ranking(geometry, row.products, length) ? holding_size(geometry, row)
                                                                   : NO_SIZE;
}

struct Split {
    SplitKind kind;
    int pieces; /* 1 for a row that stays whole */
};

__device__ inline uint32_t piece_products(const Geometry &geometry) {
    return block_threads(PIECE_BLOCK) * geometry.products_a_thread;
}

/* Cuts a long row so that each piece fits in shared memory, and so that no block is left with much
 * of the work. */
__device__ inline Split split_in_shared_memory(const Geometry &geometry, const RowShape &row) {
    if (row.stays_whole || holding_size(geometry, row) != NO_SIZE)
        return {SPLIT_TREE, 1};
    if (!suits_bitmap(row)) {
        int capacity = geometry.tree_shape(LARGEST_BLOCK, row.width, true).capacity;
        if (row.most_length <= capacity)
            return {SPLIT_TREE, 1};
        capacity = min(capacity, HELD_TERMS * MAX_BLOCK_THREADS);
        return {SPLIT_TREE, divide_up(int(row.products), capacity * 7 / 8)};
    }
    int words = words_for(row.width);
    int piece_words = geometry.most_words(PIECE_BLOCK);
    uint32_t even_pieces = row.work() / piece_products(geometry);
    bool unbalanced = even_pieces >= 2;

    /* A short result from many entries of A: sharing out the entries needs no searches, but it
     * fixes no order, and it needs a bitmap in global memory. */
    uint32_t entry_pieces =
        min(min(even_pieces, MOST_ENTRY_PIECES),
            min(row.products / LEAST_PRODUCTS_AN_ENTRY_PIECE, uint32_t(row.entries)));
    if (unbalanced && !geometry.in_order && entry_pieces > 1 && words <= piece_words &&
        uint32_t(words) <= row.products / PRODUCTS_A_UNITED_WORD &&
        row.most_length <= geometry.bitmap_capacity(PIECE_BLOCK, words))
        return {SPLIT_ENTRIES, int(entry_pieces)};

    /* Every range of columns searches every row of B, which only long rows of B repay. */
    constexpr uint32_t products_a_search = 256;
    constexpr int most_windows = 4;
    int for_balance =
        int(min(even_pieces, row.products / uint32_t(row.entries) / products_a_search));
    if ((!unbalanced || for_balance < 2) && words <= geometry.most_words(LARGEST_BLOCK) &&
        row.most_length / most_windows <= geometry.bitmap_capacity(LARGEST_BLOCK, words))
        return {SPLIT_BITMAP, 1};
    int for_values = row.most_length / geometry.bitmap_capacity(PIECE_BLOCK, piece_words) + 1;
    return {SPLIT_BITMAP, max(max(for_balance, for_values), divide_up(words, piece_words))};
}

/* Pieces that share out the entries of A, and the words of a bitmap in global memory. */
__device__ inline Split split_globally(const Geometry &geometry, const RowShape &row) {
    uint32_t work = max(row.work(), uint32_t(words_for(row.width)));
    return {SPLIT_GLOBAL, int(min(work / geometry.global_piece_work + 1, MOST_GLOBAL_PIECES))};
}

__device__ inline int pieces_of(const Geometry &geometry, const RowShape &row, SplitKind kind) {
    return kind == SPLIT_GLOBAL ? split_globally(geometry, row).pieces
                                : split_in_shared_memory(geometry, row).pieces;
}

/* Global memory is slower for each term, but its cost follows neither pieces times entries nor
 * windows times products, and any number of blocks can share the row. */
__device__ inline bool prefers_global(const Geometry &geometry, const RowShape &row, Split split) {
    constexpr uint32_t short_b_row = 64;
    int words = words_for(row.width);
    if (row.entries < block_threads(GLOBAL_BLOCK) || row.stays_whole ||
        split.kind == SPLIT_ENTRIES || uint32_t(words) / GLOBAL_WORDS_A_PRODUCT > row.work())
        return false;
    uint32_t b_row = row.products / uint32_t(row.entries);
    /* A search costs about as much as two products there, or as eight words. */
    uint64_t searches = uint64_t(split.pieces) * row.entries;
    if (split.pieces > 1 && searches > row.work() / 2 + uint32_t(words) / 8)
        return true;
    uint32_t even_pieces = row.work() / piece_products(geometry) / uint32_t(split.pieces);
    bool in_windows = split.pieces == 1 && fits_bitmap(geometry, row) &&
                      row.most_length / 2 > geometry.bitmap_capacity(LARGEST_BLOCK, words);
    return b_row < short_b_row ? even_pieces >= (in_windows || geometry.in_order ? 1 : 4)
                               : even_pieces >= 32;
}

/* The pieces of a split row average at least this many scalar products. The smallest are those of
 * a tree with the widest top and the most levels, and rounding up may halve them. */
inline int least_products_a_piece(const Geometry &geometry) {
    int levels = geometry.tree_shape(LARGEST_BLOCK, INT32_MAX, true).levels;
    int capacity =
        geometry.tree_capacity(LARGEST_BLOCK, levels, geometry.most_words(LARGEST_BLOCK), true);
    return min(min(capacity / 2, geometry.most_words(PIECE_BLOCK) / 4),
               int(LEAST_PRODUCTS_AN_ENTRY_PIECE));
}

/* A counting bitmap needs no values, so twice as many of its blocks share a multiprocessor. */
__host__ __device__ inline int count_bitmap_bytes(const Geometry &geometry, int size) {
    return geometry.block_bytes(size - 1);
}

/* Under top-k, one block can take a row of any length in ranges of columns, and store only its best
 * entries. A row of B with that many shows that there are enough, so nothing is counted. */
__device__ inline bool suits_ranges(const Geometry &geometry, const RowShape &row) {
    constexpr uint32_t products_a_search = 16;
    if (row.kept == 0 || row.masked || geometry.in_order || !suits_bitmap(row) ||
        (row.work() > geometry.fair_work && !row.stays_whole))
        return false;
    int words = words_for(row.width), most_words = geometry.most_words(LARGEST_BLOCK);
    int capacity = geometry.bitmap_capacity(LARGEST_BLOCK, min(words, most_words));
    uint32_t ranges = max(divide_up(words, most_words), row.most_length / capacity);
    return ranges > 1 && holding_size(geometry, row) == NO_SIZE &&
           row.products / uint32_t(row.entries) >=
               max(uint32_t(row.kept), products_a_search * ranges);
}

/* reserve_global() says whether there is room for the row's bitmap in global memory. */
template <class Reserve>
__device__ int count_bin_of_long_row(const Geometry &geometry, const RowShape &row,
                                     Reserve reserve_global) {
    if (suits_ranges(geometry, row))
        return bin_of(RANGES);
    Split split = split_in_shared_memory(geometry, row);
    if (prefers_global(geometry, row, split) && reserve_global())
        return bin_of(SPLIT, SPLIT_GLOBAL);
    if (split.pieces > 1)
        return bin_of(SPLIT, split.kind);
    int size = block_size_for_work(geometry, row);
    if (fits_bitmap(geometry, row)) {
        int bytes = (words_for(row.width) + 3) * (row.masked ? 8 : 4);
        size = max(size, 1); /* a multiprocessor holds too few blocks of one warp */
        while (size < LARGEST_BLOCK && Geometry::free_bytes(count_bitmap_bytes(geometry, size),
                                                            block_threads(size), 0) < bytes)
            size++;
        return bin_of(BITMAP, size);
    }
    if (int holding = holding_size(geometry, row); holding != NO_SIZE)
        return bin_of(RANK, holding);
    size = max(size, SMALLEST_TREE_BLOCK);
    while (size < LARGEST_BLOCK &&
           geometry.tree_shape(size, row.width, false).capacity < row.most_length)
        size++;
    return bin_of(TREE, size);
}

/* Within a mask, a row is walked once. Either each entry of the mask is sought in B's rows, or the
 * mask's row is a table in which the products are sought. The costs are in steps of a search. */
__device__ inline int bin_within_mask(const Geometry &geometry, const RowShape &row) {
    constexpr int steps_an_entry = 3, steps_a_product = 2, steps_a_table = 256;
    constexpr int least_for_a_bitmap = 1024; /* products */
    if (uint32_t(row.mask_length) / 2 > row.products)
        return NO_BIN;
    int steps = WORD_BITS - __clz(int(row.products / uint32_t(row.entries))) + steps_an_entry;
    int64_t steps_a_lane = int64_t(divide_up(row.mask_length, DOT_LANES)) * row.entries * steps;
    if (steps_a_lane * DOT_LANES <= int64_t(steps_a_product) * row.products + steps_a_table &&
        steps_a_lane <= 2 * geometry.products_a_thread)
        return bin_of(DOT);
    int size = size_for(row.mask_length, fill_hash_entries(0)), words = words_for(row.width);
    bool by_bitmap = fits_bitmap(geometry, row);
    if (size < MASK_GROUP_SIZES && row.work() <= most_work_for_a_warp(geometry) &&
        !(by_bitmap && row.products >= uint32_t(max(least_for_a_bitmap, words))))
        return bin_of(MASK_GROUP, max(size, row.work() <= MOST_WORK_FOR_A_SMALL_GROUP ? 0 : 1));
    for (size = max(block_size_for_work(geometry, row), 1); size <= LARGEST_BLOCK; size++) {
        if (row.mask_length <= (by_bitmap ? geometry.mask_bitmap_capacity(size, words)
                                          : geometry.mask_table_capacity(size)))
            return row.work() <= geometry.fair_work ? bin_of(MASK_BLOCK, size) : NO_BIN;
    }
    return NO_BIN;
}

/* A regular row takes nearly the same rows of B as its neighbour, as on a mesh. Threads that own
 * such rows share cache lines, and many of the products fall on the same column. */
template <class Reserve>
__device__ int count_bin(const Geometry &geometry, const RowShape &row, bool regular,
                         Reserve reserve_global) {
    if (row.products == 0 || row.most_length == 0)
        return bin_of(NONE);
    if (int bin = geometry.within_mask ? bin_within_mask(geometry, row) : NO_BIN; bin != NO_BIN)
        return bin;
    if (row.entries <= merge_ways(MERGE_SIZES - 1) &&
        row.products <= (regular ? MOST_REGULAR_TO_MERGE : MOST_TO_MERGE))
        return bin_of(MERGE, max(0, row.entries - merge_ways(0) + 1) / 2);
    if (row.entries == 1 && !row.masked && row.products <= MOST_PRODUCTS_TO_COPY)
        return bin_of(COPY);
    /* Many short rows of B are likely to overlap, so their table may risk being nearly full. */
    uint32_t most_products =
        row.entries > WARP ? MOST_OVERLAPPING_FOR_COUNT_HASH : MOST_PRODUCTS_FOR_COUNT_HASH;
    bool for_a_warp = row.products <= most_products && row.work() <= most_work_for_a_warp(geometry);
    /* With one term for each entry of A, a block would spend its time between barriers. */
    bool dense = row.products > MOST_WORK_FOR_A_SMALL_GROUP &&
                 row.products / 2 >= uint32_t(row.entries) &&
                 uint32_t(words_for(row.width)) <= row.products;
    if (!for_a_warp || dense)
        return count_bin_of_long_row(geometry, row, reserve_global);
    uint32_t slots = regular ? row.most_length * 5 / 4 + 1 : row.most_length * 2;
    int least_size = row.work() <= MOST_WORK_FOR_A_SMALL_GROUP ? 0 : 2;
    return bin_of(HASH,
                  min(max(size_for(slots, count_hash_slots(0)), least_size), GROUP_SIZES - 1));
}

__device__ inline int fill_bin_of_long_row(const Geometry &geometry, const RowShape &row,
                                           int length) {
    if (int holding = rank_size(geometry, row, length); holding != NO_SIZE)
        return bin_of(RANK, holding);
    int size = block_size_for_work(geometry, row);
    int words = words_for(row.width);
    if (fits_bitmap(geometry, row)) {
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

/* Or NO_SIZE. A sort key holds a column above the term's position. */
__device__ inline int sort_size(const Geometry &geometry, const RowShape &row) {
    int size = size_for(row.work(), sort_products(0));
    return size < GROUP_SIZES && uint32_t(geometry.cols) <= UINT32_MAX / sort_products(size)
               ? size
               : NO_SIZE;
}

/* `length` is the number of entries that counting found. */
__device__ inline int fill_bin(const Geometry &geometry, const RowShape &row, int length,
                               Family counted_by) {
    if (length == 0)
        return bin_of(NONE);
    int least_size = row.work() <= MOST_WORK_FOR_A_SMALL_GROUP ? 0 : 1;

    if (int size = sort_size(geometry, row);
        size != NO_SIZE && row.products <= 2 * uint32_t(length))
        return bin_of(SORT, size);

    bool dense = counted_by == BITMAP ? fills_by_bitmap(geometry, row, length)
                                      : length > fill_hash_entries(3) && suits_bitmap(row);
    if (dense || length > MOST_FOR_FILL_HASH || row.work() > most_work_for_a_warp(geometry))
        return fill_bin_of_long_row(geometry, row, length);
    return bin_of(HASH, max(size_for(length, fill_hash_entries(0)), least_size));
}

/* Sorting and ranking need no length. NO_BIN if neither can take the row. */
__device__ inline int uncounted_fill_bin(const Geometry &geometry, const RowShape &row) {
    if (int size = sort_size(geometry, row); size != NO_SIZE)
        return bin_of(SORT, size);
    int size = rank_size(geometry, row, int(row.products));
    return size != NO_SIZE ? bin_of(RANK, size) : NO_BIN;
}

/* Under top-k, a row of B with that many entries shows that there are enough. The count is then
 * skipped, if few terms are likely to share a column. */
__device__ inline bool needs_no_count(const Geometry &geometry, const RowShape &row, int longest,
                                      Family counted_by) {
    if (row.kept == 0 || longest < row.kept || row.masked || geometry.in_order ||
        (counted_by != HASH && counted_by != RANK))
        return false;
    int bin = uncounted_fill_bin(geometry, row);
    return bin != NO_BIN && (row.products <= 2 * uint32_t(longest) || counted_by == RANK ||
                             (family_of(bin) == RANK && row.entries <= WARP));
}

} // namespace rg

#endif
