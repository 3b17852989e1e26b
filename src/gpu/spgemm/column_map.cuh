/* The columns of a task as a bitmap in shared memory. */
#ifndef RG_GPU_SPGEMM_COLUMN_MAP_CUH
#define RG_GPU_SPGEMM_COLUMN_MAP_CUH

#include "gpu/spgemm/block_sums.cuh"

namespace rg {

/* Each cell of 32 bits marks COLUMNS columns. With 16, its upper half is free: it holds the mask
 * while marking and the rank afterwards, so that one load finds a column's sorted place.
 * The whole block calls every method, and barriers between them are the caller's. */
template <int COLUMNS>
class ColumnMap {
  public:
    static constexpr int HALF = WORD_BITS / 2;
    static constexpr uint32_t LOWER_HALF = (1U << HALF) - 1;
    const int words; /* of 32 columns */

    __device__ ColumnMap(const Task &task, SharedArena &arena)
        : words(words_for(task.width())), span(task.span),
          cells(arena.take<uint32_t>(4 * quads())) {}

    __device__ uint32_t word(int at) const {
        if constexpr (COLUMNS == WORD_BITS)
            return cells[at];
        uint2 pair = pairs()[at];
        return (pair.x & LOWER_HALF) | pair.y << HALF;
    }

    __device__ void clear() const { fill_shared(quad_array(), quads(), make_uint4(0, 0, 0, 0)); }

    __device__ void load(const uint32_t *saved) const {
        static_assert(COLUMNS == HALF);
#pragma unroll 4
        for (int at = threadIdx.x; at < 2 * quads(); at += blockDim.x) {
            uint32_t bits = at < words ? saved[at] : 0;
            pairs()[at] = make_uint2(bits & LOWER_HALF, bits >> HALF);
        }
    }

    /* Marks and ranks `count` sorted columns, in a clear map. */
    __device__ void rank_list(const int32_t *sorted, int count) const {
        static_assert(COLUMNS == HALF);
        for (int at = threadIdx.x; at < count; at += blockDim.x) {
            uint32_t position = sorted[at] - span.low;
            bool opens_cell =
                at == 0 || uint32_t(sorted[at - 1] - span.low) / HALF != position / HALF;
            atomicOr(&cells[position / HALF],
                     1U << position % HALF | (opens_cell ? uint32_t(at) << HALF : 0));
        }
    }

    /* Clears the map and marks what the walk finds and the mask allows. */
    template <class S>
    __device__ void mark_products(const Args &args, const Task &task, BlockWalk<S> &walk) const {
        clear();
        __syncthreads();
        walk.each_column([&](const Bundle<S> &bundle) { mark(bundle); });
        if (COLUMNS == WORD_BITS || !args.mask_offsets)
            return;
        MaskRow mask(args, task.row);
        for (uint32_t at = threadIdx.x; at < uint32_t(mask.length); at += blockDim.x) {
            uint32_t position = mask.columns[at] - span.low;
            if (position < uint32_t(task.width()))
                atomicOr(&cells[position / HALF], 1U << (HALF + position % HALF));
        }
        __syncthreads();
        for (int at = threadIdx.x; at < 2 * words; at += blockDim.x)
            cells[at] &= (args.complement ? ~cells[at] : cells[at]) >> HALF;
    }

    /* The columns before this thread's own run of cells, and in all. Has a barrier. */
    struct Count {
        int before, total;
    };

    __device__ Count count(BlockState &state) const {
        Run run = own_run(quads());
        uint32_t own = 0;
#pragma unroll 1
        for (int at = run.begin; at < run.end; at++) {
            uint4 quad = quad_array()[at];
            own += COLUMNS == WORD_BITS
                       ? __popc(quad.x) + __popc(quad.y) + __popc(quad.z) + __popc(quad.w)
                       : __popc(quad.x | quad.y << HALF) + __popc(quad.z | quad.w << HALF);
        }
        BlockSum sum = block_sum(own, state.rank_sums());
        return {int(sum.inclusive - own), int(sum.total)};
    }

    /* Lists the columns of this thread's run. Its stores do not coalesce, so it suits few columns.
     */
    __device__ void list_own_run(int32_t *next) const {
        Run run = own_run(quads());
#pragma unroll 1
        for (int at = 4 * run.begin; at < 4 * run.end; at += 4) {
            uint4 quad = quad_array()[at / 4];
            const uint32_t four[] = {quad.x, quad.y, quad.z, quad.w};
#pragma unroll
            for (int i = 0; i < 4; i++) {
#pragma unroll 1
                for (uint32_t bits = four[i]; bits != 0; bits &= bits - 1)
                    *next++ = span.low + (at + i) * COLUMNS + __ffs(int(bits)) - 1;
            }
        }
    }

    /* Unmarks all but the columns that rank in [first, first + length). */
    __device__ void keep_window(int first, int length, BlockState &state) const {
        Run run = own_run(quads());
        uint32_t next = count(state).before - first;
#pragma unroll 1
        for (int at = 4 * run.begin; at < 4 * run.end; at++) {
            uint32_t kept = 0;
#pragma unroll 1
            for (uint32_t bits = cells[at]; bits != 0; bits &= bits - 1, next++)
                kept |= next < uint32_t(length) ? bits & -bits : 0;
            cells[at] = kept;
        }
    }

    /* For at most MOST_RANKED marked columns. */
    __device__ void rank(BlockState &state) const {
        static_assert(COLUMNS == HALF);
        Run run = own_run(quads());
        uint32_t next = count(state).before;
        auto ranked = [&](uint32_t cell) {
            uint32_t result = cell + (next << HALF);
            next += __popc(cell);
            return result;
        };
#pragma unroll 1
        for (int at = run.begin; at < run.end; at++) {
            uint4 quad = quad_array()[at];
            quad_array()[at] = {ranked(quad.x), ranked(quad.y), ranked(quad.z), ranked(quad.w)};
        }
    }

    template <class S>
    __device__ Ranks ranks_of(const Bundle<S> &bundle) const {
        Ranks ranks;
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            uint32_t position = bundle.columns[i] - span.low;
            uint32_t cell = bundle.has(i) ? cells[position / COLUMNS] : 0;
            /* The column's own bit becomes the sign, above those of the earlier columns. */
            int32_t up_to_own = int32_t(cell << (WORD_BITS - 1 - position % COLUMNS));
            ranks.of[i] = up_to_own < 0 ? int(cell >> HALF) + __popc(up_to_own) - 1 : NO_RANK;
        }
        return ranks;
    }

    /* After `rank`. */
    __device__ int32_t column_of(int rank) const {
        int cell = 0;
        for (int left = 2 * words; left > 1; left -= left / 2)
            cell += int(cells[cell + left / 2] >> HALF) <= rank ? left / 2 : 0;
        uint32_t bits = cells[cell];
        for (int earlier = int(bits >> HALF); earlier < rank; earlier++)
            bits &= bits - 1;
        return span.low + cell * HALF + __ffs(int(bits)) - 1;
    }

    /* After `rank`. */
    __device__ void list_columns(int32_t *sorted) const {
#pragma unroll 1
        for (int at = threadIdx.x; at < words; at += blockDim.x) {
            uint32_t bits = word(at);
            int32_t *next = sorted + (cells[2 * at] >> HALF) + __popc(bits);
#pragma unroll 1
            while (bits != 0) {
                int highest = WORD_BITS - 1 - __clz(int(bits));
                *--next = span.low + at * WORD_BITS + highest;
                bits ^= 1U << highest;
            }
        }
    }

  private:
    Span span;
    uint32_t *cells;

    __device__ int quads() const {
        return divide_up(words * (WORD_BITS / COLUMNS), 4);
    }
    __device__ uint4 *quad_array() const {
        return reinterpret_cast<uint4 *>(cells);
    }
    __device__ uint2 *pairs() const {
        return reinterpret_cast<uint2 *>(cells);
    }

    /* Looking first spares an atomic for every term that finds its column marked. */
    template <class S>
    __device__ void mark(const Bundle<S> &bundle) const {
        uint32_t missing[BUNDLE];
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            uint32_t position = bundle.columns[i] - span.low;
            missing[i] =
                ~(bundle.has(i) ? cells[position / COLUMNS] : ALL_LANES) & 1U << position % COLUMNS;
        }
        if ((missing[0] | missing[1] | missing[2] | missing[3]) == 0)
            return;
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            if (missing[i] != 0)
                atomicOr(&cells[uint32_t(bundle.columns[i] - span.low) / COLUMNS], missing[i]);
        }
    }
};

} // namespace rg

#endif
