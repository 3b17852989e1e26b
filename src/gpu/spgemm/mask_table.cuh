/* A row of the mask in shared memory: a hash table that gives each column's place in the row, and
 * which places have been seen. */
#ifndef RG_GPU_SPGEMM_MASK_TABLE_CUH
#define RG_GPU_SPGEMM_MASK_TABLE_CUH

#include "gpu/spgemm/block_sums.cuh"

namespace rg {

/* Most products miss the mask, and with chains most of those find an empty head in one load.
 * Barriers between the methods are the caller's. */
struct MaskTable {
    struct alignas(8) Link {
        int32_t column;
        uint32_t next; /* one more than a place, or 0 */
    };

    uint32_t *heads; /* aligned to 16 bytes */
    Link *links;     /* by place */
    int head_bits;   /* at least 2 */

    __device__ void clear(int thread, int threads) const {
        for (int at = thread; at < 1 << (head_bits - 2); at += threads)
            reinterpret_cast<uint4 *>(heads)[at] = make_uint4(0, 0, 0, 0);
    }

    __device__ void insert(const MaskRow &mask, int thread, int threads) const {
        for (int at = thread; at < mask.length; at += threads) {
            int32_t column = mask.columns[at];
            links[at] = {column, atomicExch(&head_of(column), at + 1)};
        }
    }

    /* The whole warp calls it, so that the loop does not diverge. */
    template <class S>
    __device__ Ranks places_of(const Bundle<S> &bundle) const {
        Ranks places;
        uint32_t next[BUNDLE];
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            places.of[i] = NO_RANK;
            next[i] = bundle.has(i) ? head_of(bundle.columns[i]) : 0;
        }
        static_assert(BUNDLE == 4);
#pragma unroll 1
        while (__any_sync(ALL_LANES, (next[0] | next[1] | next[2] | next[3]) != 0)) {
            Link found[BUNDLE];
#pragma unroll
            for (int i = 0; i < BUNDLE; i++)
                found[i] = next[i] != 0 ? links[next[i] - 1] : Link{NO_COLUMN - 1, 0};
#pragma unroll
            for (int i = 0; i < BUNDLE; i++) {
                bool matches = found[i].column == bundle.columns[i];
                places.of[i] = matches ? int(next[i]) - 1 : places.of[i];
                next[i] = matches ? 0 : found[i].next;
            }
        }
        return places;
    }

  private:
    __device__ uint32_t &head_of(int32_t column) const {
        return heads[uint32_t(column) * GOLDEN_RATIO >> (WORD_BITS - head_bits)];
    }
};

/* A bit for each place of the mask: whether a product has had its column. */
struct Seen {
    uint32_t *words;

    __device__ bool has(int place) const { return words[place >> LEVEL_SHIFT] >> (place & 31) & 1; }

    /* Looking first spares most terms an atomic. */
    __device__ Ranks mark(const Ranks &places) const {
        bool is_new[BUNDLE];
#pragma unroll
        for (int i = 0; i < BUNDLE; i++)
            is_new[i] = places.of[i] != NO_RANK && !has(places.of[i]);
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            if (is_new[i])
                atomicOr(&words[places.of[i] >> LEVEL_SHIFT], 1U << (places.of[i] & 31));
        }
        return places;
    }
};

} // namespace rg

#endif
