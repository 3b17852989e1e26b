/* Spreads a task's products evenly over a block, whatever the lengths of B's rows. */
#ifndef RG_GPU_SPGEMM_BLOCK_WALK_CUH
#define RG_GPU_SPGEMM_BLOCK_WALK_CUH

#include "gpu/spgemm/block_task.cuh"
#include "gpu/spgemm/bundle.cuh"

namespace rg {

/* The mean length of B's rows from which padding them beats searching for each term's row. */
constexpr uint32_t LEAST_TO_PAD_FOR_BITMAP = 32;
constexpr uint32_t LEAST_TO_PAD_FOR_MARKS = 64;
constexpr uint32_t LEAST_TO_PAD_FOR_TREE = 96;
constexpr uint32_t NEVER_PAD = UINT32_MAX;

/* Takes A's row in chunks of one entry a thread, and numbers each chunk's products. A warp takes a
 * stretch of them at a time. Where B's rows are long, each is padded to whole stretches, so that no
 * lane has to search for its row; short rows are packed.
 *
 * A row of one chunk is loaded once, however often it is walked. The whole block calls every walk,
 * and a barrier must follow it. */
template <class S>
class BlockWalk {
  public:
    static constexpr uint32_t STRETCH = BUNDLE * WARP;

    struct Stretch : Bundle<S> {
        int segments[BUNDLE]; /* equal, and uniform in the warp, if the walk is padded */
    };

    const bool padded;

    __device__ BlockWalk(const Args &args, const Task &task, SharedArena &arena,
                         uint32_t least_to_pad)
        : padded(task.products / least_to_pad >= uint32_t(task.entries)), args(args), task(task),
          span(task.span), clipped(task.clipped), warp_sums(arena.state().walk_sums()),
          segments(arena.take<Segment<S>>(blockDim.x)), ends(arena.take<uint32_t>(blockDim.x)),
          limits(arena.take<uint32_t>(blockDim.x)) {}

    /* From now on, walks only the products in these columns. */
    __device__ void clip(Span columns) {
        span = columns;
        clipped = true;
        unload();
    }

    /* For when the walk's shared memory has been put to another use. */
    __device__ void unload() { loaded_chunk = -1; }

    /* Together these load the first chunk, so that other loads can go between them. The second has
     * barriers. */
    __device__ Entry<S> first_entry() const { return entry_in_chunk(0); }
    __device__ void start_with(const Entry<S> &entry) { load_chunk(0, entry); }

    /* Of a packed walk, once the chunk is loaded. */
    __device__ uint32_t products_in_chunk() const { return total; }

    /* The warp's stretch in one turn of a packed walk of one chunk. The first turn has barriers. */
    __device__ Stretch stretch(int turn) {
        if (turn == 0)
            start_with(first_entry());
        uint32_t base = (turn * block_warps() + warp()) * STRETCH;
        if (base < total)
            return load_packed<S::has_values>(base);
        Stretch empty = {};
#pragma unroll
        for (int i = 0; i < BUNDLE; i++)
            empty.columns[i] = NO_COLUMN;
        return empty;
    }

    /* The first `warps` warps call visit(stretch), in no fixed order. */
    template <bool WITH_VALUES, class Visit>
    __device__ void in_any_order(int warps, Visit visit) {
        each_chunk([&] {
            if (warp() >= warps)
                return;
            if (padded) {
                for (uint32_t base = warp() * STRETCH; base < total; base += warps * STRETCH)
                    visit_padded<WITH_VALUES>(base, visit);
            } else {
                for (uint32_t base = warp() * STRETCH; base < total; base += warps * STRETCH)
                    visit(load_packed<WITH_VALUES>(base));
            }
        });
    }

    template <class Visit>
    __device__ void each_column(Visit visit) {
        in_any_order<false>(block_warps(), visit);
    }

    /* For a walk that is never padded, in less code. Calls visit(stretch, number of the lane's
     * first term), and returns the number of products. */
    template <class Visit>
    __device__ uint32_t each_packed(Visit visit) {
        uint32_t walked = 0;
        each_chunk([&] {
            for (uint32_t base = warp() * STRETCH; base < total; base += block_warps() * STRETCH)
                visit(load_packed<S::has_values>(base), walked + base + Warp::lane());
            walked += total;
        });
        return walked;
    }

    /* Warps call prepare(stretch) at once, then commit(stretch, prepared) in the order of A's row,
     * with a barrier between any two that may share a column. */
    template <class Prepare, class Commit>
    __device__ void in_order(Prepare prepare, Commit commit) {
        each_chunk([&] {
            for (uint32_t round = 0; round < total; round += block_warps() * STRETCH) {
                uint32_t base = round + warp() * STRETCH;
                uint32_t last = min(total, round + block_warps() * STRETCH) - 1;
                Stretch stretch = {};
                decltype(prepare(stretch)) prepared = {};
                if (base < total) {
                    stretch = padded ? load_padded<true, BUNDLE>(base, segment_of(base))
                                     : load_packed<true>(base);
                    prepared = prepare(stretch);
                }
                /* Warps on the same row of B can share a turn. */
                int first_segment = segment_of(round);
                int segment_turns = segment_of(last) - first_segment;
                int warp_turns = int((last - round) / STRETCH);
                bool by_segment = padded && segment_turns < warp_turns;
                int own_turn = by_segment ? stretch.segments[0] - first_segment : warp();
#pragma unroll 1
                for (int turn = 0; turn <= (by_segment ? segment_turns : warp_turns); turn++) {
                    if (turn == own_turn && base < total)
                        commit(stretch, prepared);
                    __syncthreads();
                }
            }
        });
    }

  private:
    const Args &args;
    const Task &task;
    Span span;
    bool clipped;
    uint32_t *warp_sums;
    Segment<S> *segments;
    uint32_t *ends;   /* one past each segment's last number */
    uint32_t *limits; /* the same without the padding */
    int loaded_chunk = -1;
    uint32_t total = 0;
    uint32_t warp_end = 0; /* in lane w, where the segments that warp w loaded end */

    static __device__ int warp() {
        return threadIdx.x / WARP;
    }

    template <class Body>
    __device__ void each_chunk(Body body) {
        for (uint32_t first = 0; first < uint32_t(task.entries); first += blockDim.x) {
            if (int(first) != loaded_chunk)
                load_chunk(first, entry_in_chunk(first));
            body();
        }
    }

    __device__ Entry<S> entry_in_chunk(uint32_t first) const {
        uint32_t at = first + threadIdx.x;
        return Entry<S>(args, task.a_begin + at, at < uint32_t(task.entries));
    }

    __device__ void load_chunk(uint32_t first, Entry<S> entry) {
        if (clipped && entry.length > 0)
            clip_entry(entry);
        uint32_t numbers =
            padded ? divide_up<uint32_t>(entry.length, STRETCH) * STRETCH : entry.length;
        /* Its barrier also waits for the readers of the previous chunk. */
        BlockSum sum = block_sum(numbers, warp_sums);
        segments[threadIdx.x] = entry.segment(sum.inclusive - numbers);
        ends[threadIdx.x] = sum.inclusive;
        limits[threadIdx.x] = sum.inclusive - numbers + entry.length;
        total = sum.total;
        warp_end = sum.through_warp;
        loaded_chunk = int(first);
        __syncthreads();
    }

    /* Two binary searches in one loop, so that their loads overlap. */
    __device__ void clip_entry(Entry<S> &entry) const {
        int low = 0;
        int high = 0;
        for (int left = entry.length; left > 1; left -= left / 2) {
            low += entry.columns[low + left / 2 - 1] < span.low ? left / 2 : 0;
            high += entry.columns[high + left / 2 - 1] < span.high ? left / 2 : 0;
        }
        low += entry.columns[low] < span.low ? 1 : 0;
        high += entry.columns[high] < span.high ? 1 : 0;
        entry.columns += low;
        entry.length = high - low;
    }

    /* For a number below `total` that the whole warp asks about. */
    __device__ int segment_of(uint32_t number) const {
        int first = __popc(Warp::ballot(warp_end <= number)) * WARP;
        return first + __popc(Warp::ballot(ends[first + Warp::lane()] <= number));
    }

    /* The last stretch of a row of B gets code for fewer steps. */
    template <bool WITH_VALUES, class Visit>
    __device__ void visit_padded(uint32_t base, Visit visit) const {
        int index = segment_of(base);
        uint32_t left = limits[index] - base;
        if (left > 3 * WARP)
            visit(load_padded<WITH_VALUES, BUNDLE>(base, index));
        else if (left > 2 * WARP)
            visit(load_padded<WITH_VALUES, 3>(base, index));
        else
            visit(load_padded<WITH_VALUES, 2>(base, index));
    }

    template <bool WITH_VALUES, int STEPS>
    __device__ Stretch load_padded(uint32_t base, int index) const {
        Segment<S> segment = segments[index];
        uint32_t own = base + Warp::lane();
        int left = int(limits[index] - own);
        Stretch stretch;
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            stretch.template load<WITH_VALUES>(args, i, segment.columns + own + i * WARP,
                                               segment.scale(), i < STEPS && i * WARP < left);
            stretch.segments[i] = index;
        }
        return stretch;
    }

    template <bool WITH_VALUES>
    __device__ Stretch load_packed(uint32_t base) const {
        int first = segment_of(base);
        int last = segment_of(min(total, base + STRETCH) - 1);
        uint32_t own = base + Warp::lane();
        Stretch stretch;
#pragma unroll
        for (int i = 0; i < BUNDLE; i++)
            stretch.segments[i] = first;
#pragma unroll 1
        for (uint32_t left = last - first + 1; left > 1; left -= left / 2) {
#pragma unroll
            for (int i = 0; i < BUNDLE; i++) {
                if (ends[stretch.segments[i] + left / 2 - 1] <= own + i * WARP)
                    stretch.segments[i] += left / 2;
            }
        }
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            Segment<S> segment = segments[stretch.segments[i]];
            stretch.template load<WITH_VALUES>(args, i, segment.columns + (own + i * WARP),
                                               segment.scale(), own + i * WARP < total);
        }
        return stretch;
    }
};

} // namespace rg

#endif
