/* Giant rows under --reproducible. Only the terms of one entry of C must be added in order, so the
 * pieces write their terms out, a stable sort brings each entry's together, and the entries are
 * then added up side by side. That goes in rounds, to bound the memory. A long run of additions
 * leaves the device nearly idle, so each round is added while the next is written and sorted. */
#ifndef RG_GPU_SPGEMM_ORDERED_CUH
#define RG_GPU_SPGEMM_ORDERED_CUH

#include "gpu/spgemm/global_map.cuh"
#include "gpu/spgemm/long_sum.cuh"

namespace rg {

constexpr int64_t LEAST_SPARE_TO_ORDER = 16 << 20;

/* A round's terms, each with its place in C. A term that the mask rejects has the place past C's.
 */
struct Terms {
    uint64_t *places;
    void *values;
    int count;
};

/* The terms of all the giant rows are numbered so that the rows advance together. Each round then
 * has a short run of each entry's terms, and not a long run of a few. */
struct TermNumbers {
    int64_t *before_stage; /* a piece's stage is how far along its row it is */
    int64_t *in_stage;     /* by piece */

    static __device__ int stage_of(const Piece &piece, int index) {
        return (index - piece.first_piece) * int(MOST_GLOBAL_PIECES) / piece.pieces;
    }
    __device__ int64_t first_of(const Piece &piece, int index) const {
        return before_stage[stage_of(piece, index)] + in_stage[index];
    }
};

/* On the host. It must outlast the launches. */
class Ordering {
  public:
    TermNumbers numbers = {};
    int64_t products = 0, entries = 0; /* of the giant rows, and of C */
    cudaStream_t adding = nullptr;     /* if there are several rounds; joined at the end */

    explicit Ordering(rg_gpu *owner) : gpu(owner) {}
    Ordering(const Ordering &) = delete;
    Ordering &operator=(const Ordering &) = delete;
    ~Ordering();

    rg_status prepare(const Args &args, int pieces, int64_t of_rows, int64_t of_c,
                      int64_t spare_bytes);

    /* The room for the round that starts at that number, which spares the round before. */
    Terms round_from(int64_t first, const Terms &before) const {
        return in_room(room_of(before) + 1, int(min(capacity, products - first)));
    }

    /* Afterwards `adding` waits for the sort, and `stream` for what `adding` has been given. */
    rg_status sort(Terms &terms, cudaStream_t stream) const;

  private:
    static constexpr int ROOMS = 3; /* a sort needs two */

    rg_status sort(void *with, size_t &bytes, Terms &terms, cudaStream_t stream) const;
    Terms in_room(int64_t room, int count) const {
        int64_t first = room % ROOMS * capacity;
        return {places + first, values + first * value_bytes, count};
    }
    int64_t room_of(const Terms &terms) const {
        return terms.places ? (terms.places - places) / capacity : -1;
    }

    rg_gpu *gpu;
    int64_t capacity = 0;
    int value_bytes = 0;
    uint64_t *places = nullptr;
    char *values = nullptr, *storage = nullptr;
    size_t storage_bytes = 0;
};

template <class S>
__global__ void __launch_bounds__(GLOBAL_THREADS)
    write_terms(const Args args, TaskList list, TermNumbers numbers, int64_t first, Terms terms,
                int64_t entries) {
    int64_t start = numbers.first_of(list.pieces[blockIdx.x], blockIdx.x) - first;
    if (start >= terms.count || start + list.pieces[blockIdx.x].products <= 0)
        return;
    Task task(args, list);
    SharedArena arena;
    BlockWalk<S> walk(args, task, arena, NEVER_PAD);
    GlobalMap map(args, task);
    int64_t row_start = args.c_offsets[task.row] - args.c_offsets[0];
    walk.each_packed([&](const Bundle<S> &bundle, uint32_t number) {
        uint2 words[BUNDLE] = {};
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            if (bundle.has(i))
                words[i] = map.word_of(bundle.columns[i]);
        }
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            int64_t at = start + number + i * WARP;
            if (!bundle.has(i) || at < 0 || at >= terms.count)
                continue;
            int rank = map.rank_of(bundle.columns[i], words[i]);
            terms.places[at] = rank == NO_RANK ? entries : row_start + rank;
            S::store(terms.values, at, bundle.term(i));
        }
    });
}

constexpr int RUN_THREADS = 4 * WARP;

/* For a warp. How many terms from `at` on have its place. */
__device__ inline int length_of_run(Terms terms, int at, uint64_t place) {
    int last = at, stride = 1;
    auto strides_in_run = [&] {
        int64_t probe = last + int64_t(Warp::lane() + 1) * stride;
        return __popc(Warp::ballot(probe < terms.count && terms.places[probe] == place));
    };
    int strides = strides_in_run();
    for (; strides == WARP; strides = strides_in_run())
        stride *= WARP;
    for (last += strides * stride; stride > 1; last += strides * stride) {
        stride /= WARP;
        strides = strides_in_run();
    }
    return last + 1 - at;
}

/* A warp takes the runs that start among its 32 sorted terms. */
template <class S>
__global__ void __launch_bounds__(RUN_THREADS, 8)
    add_runs(const Args args, Terms terms, int64_t entries) {
    using Value = typename S::Value;
    const auto *values = static_cast<const Value *>(terms.values);
    int at = int(thread_index()), end = at - Warp::lane() + WARP;
    uint64_t place = at < terms.count ? terms.places[at] : entries;
    bool starts = at == 0 || at >= terms.count || terms.places[at - 1] != place;
    bool adds = starts && place < uint64_t(entries);
    unsigned starting = Warp::ballot(starts);
    if (!__any_sync(ALL_LANES, adds))
        return;
    Value *total = static_cast<Value *>(args.c_values) + args.c_offsets[0] + place;
    Value sum = adds ? *total : Value{};
    unsigned later = starting >> Warp::lane() >> 1;
    int length = !adds ? 0 : later != 0 ? __ffs(int(later)) : WARP - Warp::lane();
#pragma unroll 4
    for (int i = 0; i < length; i++)
        sum = S::add(sum, values[at + i]);

    int last = WARP - 1 - __clz(int(starting));
    uint64_t last_place = Warp::from_lane(place, last);
    if (end < terms.count && last_place < uint64_t(entries) && terms.places[end] == last_place) {
        Value rest = add_long_run<S>(value_from_lane(sum, last), values + end,
                                     length_of_run(terms, end, last_place));
        sum = Warp::lane() == last ? rest : sum;
    }
    if (adds)
        *total = sum;
}

template <class S>
rg_status launch_add_in_order(const Args &args, const TaskList &tasks, cudaStream_t stream) {
    const Ordering &ordering = *args.ordering;
    Terms terms = {};
    for (int64_t first = 0; first < ordering.products; first += terms.count) {
        terms = ordering.round_from(first, terms);
        RG_TRY(launch(write_terms<S>, tasks.grid(GLOBAL_WALK_BYTES), stream, args, tasks,
                      ordering.numbers, first, terms, ordering.entries));
        RG_TRY(ordering.sort(terms, stream));
        RG_TRY(launch(add_runs<S>, {divide_up(terms.count, RUN_THREADS), RUN_THREADS},
                      ordering.adding ? ordering.adding : stream, args, terms, ordering.entries));
    }
    return RG_OK;
}

} // namespace rg

#endif
