/* How the block kernels divide shared memory. The kernels and the choice of bins both use this. */
#ifndef RG_GPU_SPGEMM_GEOMETRY_CUH
#define RG_GPU_SPGEMM_GEOMETRY_CUH

#include "gpu/warp.cuh"

namespace rg {

/* A block of size s has WARP << s threads and a like share of a multiprocessor's shared memory. */
constexpr int BLOCK_SIZES = 6;
constexpr int LARGEST_BLOCK = BLOCK_SIZES - 1;
constexpr int SMALLEST_TREE_BLOCK = 2;
constexpr int SMALLEST_SELECTING_BLOCK = 1;
constexpr int PIECE_BLOCK = 4;
constexpr int GLOBAL_BLOCK = 3;
constexpr int MAX_BLOCK_THREADS = WARP << LARGEST_BLOCK;

#if __CUDA_ARCH__ == 700 || __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr int MOST_RESIDENT_THREADS = 2048; /* on a multiprocessor */
#else
constexpr int MOST_RESIDENT_THREADS = 1024; /* or some more */
#endif

constexpr int WORD_BITS = 32;
constexpr int LEVEL_SHIFT = 5;
constexpr int RANKED_WORD_BYTES = 8; /* the bits, and how many are set in earlier words */
constexpr int BLOCK_STATE_BYTES = 288;
constexpr int MOST_RANKED = UINT16_MAX; /* column_map.cuh keeps ranks in 16 bits */

/* rank.cuh: what a block has for each of its threads. */
constexpr int HELD_TERMS = 8;
constexpr int LEVEL_WORDS = 16;
constexpr int LEVEL_WORD_BYTES = 6;

__host__ __device__ constexpr int block_threads(int size) {
    return WARP << size;
}

__host__ __device__ constexpr int words_for(int32_t columns) {
    return int(divide_up<uint32_t>(columns, WORD_BITS));
}

struct TreeShape {
    int levels;
    int top_words;
    int capacity; /* of words in each lower level, and of entries when filling */
};

struct Geometry {
    int32_t cols;
    int value_bytes;
    int largest_block_bytes;
    int multiprocessor_bytes;
    int products_a_thread; /* fewer in a small multiply, where latency is what counts */
    bool in_order;         /* --reproducible */
    bool within_mask;      /* there is a mask, and it is not complemented */
    uint32_t fair_work;    /* for one block, if the multiply is to keep the device busy */
    uint32_t global_piece_work;
    uint32_t global_words; /* the room for split rows' bitmaps in global memory */

    __host__ __device__ int block_bytes(int size) const {
        constexpr int reserved_by_cuda = 1024;
        int share = (multiprocessor_bytes >> (LARGEST_BLOCK - size)) - reserved_by_cuda;
        return (share < largest_block_bytes ? share : largest_block_bytes) & ~127;
    }

    /* The bytes left for a row's columns and sums.  Counting passes value_bytes 0. */
    __host__ __device__ static int free_bytes(int bytes, int threads, int value_bytes) {
        int segment_bytes = value_bytes == 0 ? 8 : value_bytes <= 8 ? 16 : 32;
        return bytes - BLOCK_STATE_BYTES - threads * (segment_bytes + 8);
    }

    __host__ __device__ int fill_bytes(int size) const {
        return free_bytes(block_bytes(size), block_threads(size), value_bytes);
    }

    /* A bitmap may take a third of the block's memory, but at most half of its free bytes. */
    __host__ __device__ int most_words(int size) const {
        return min(block_bytes(size) / 3, fill_bytes(size) / 2) / RANKED_WORD_BYTES;
    }

    /* The space for values first holds the columns. */
    __host__ __device__ int bitmap_capacity(int size, int words) const {
        int left = fill_bytes(size) - RANKED_WORD_BYTES * ((words + 1) & ~1);
        return min(left / max(value_bytes, 4), MOST_RANKED);
    }

    /* Each entry of the mask has a sum and a flag. In a table it also has a link and some heads. */
    __host__ __device__ int mask_table_capacity(int size) const {
        return fill_bytes(size) / (42 + value_bytes);
    }
    __host__ __device__ int mask_bitmap_capacity(int size, int words) const {
        return bitmap_capacity(size, words) * 15 / 16 - 8;
    }

    /* The levels give their space to the entries once the terms are ranked. */
    __host__ __device__ static int rank_bytes(int size, int value_bytes) {
        int threads = block_threads(size);
        return threads * max(LEVEL_WORDS * LEVEL_WORD_BYTES, HELD_TERMS * (4 + value_bytes)) -
               free_bytes(0, threads, value_bytes);
    }

    __host__ __device__ bool can_rank(int size) const {
        return rank_bytes(size, value_bytes) <= block_bytes(size);
    }

    __host__ __device__ int tree_capacity(int size, int levels, int top_words, bool filling) const {
        int left = free_bytes(block_bytes(size), block_threads(size), filling ? value_bytes : 0) -
                   RANKED_WORD_BYTES * top_words;
        return left / (RANKED_WORD_BYTES * (levels - 1) + (filling ? 4 + value_bytes : 0));
    }

    __host__ __device__ TreeShape tree_shape(int size, int32_t width, bool filling) const {
        int levels = 2;
        int top_words = words_for(words_for(width));
        for (; top_words > most_words(size); levels++)
            top_words = words_for(top_words);
        return {levels, top_words, tree_capacity(size, levels, top_words, filling)};
    }
};

} // namespace rg

#endif
