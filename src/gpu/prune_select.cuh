/* Three ways to find a row's k largest keys: in registers for a short row, through a shortlist for
 * a small k, and by radix for the rest. Every lane of a warp makes each call together. */
#ifndef RG_GPU_PRUNE_SELECT_CUH
#define RG_GPU_PRUNE_SELECT_CUH

#include "gpu/prune_keys.cuh"

namespace rg::prune {

constexpr int held_per_lane = 4, held = WARP * held_per_lane;
constexpr int largest_shortlist_k = held / 2;
constexpr int loads_ahead = 8;
constexpr int radix_bits = 8, radix = 1 << radix_bits;

/* Keeps the keys above the bar, and the first `ties` that equal it. */
struct Cut {
    Key bar;
    int ties;
};

/* Numbers the survivors of a cut, given 32 consecutive keys at a time. */
struct Numbering {
    Cut cut;
    int kept = 0;

    /* -1 if this lane's key does not survive. */
    __device__ int next(Key key, bool present) {
        const bool tied = present && key == cut.bar;
        const unsigned ties = Warp::ballot(tied);
        const bool survives =
            (present && key > cut.bar) || (tied && Warp::votes_before(ties) < cut.ties);
        const unsigned survivors = Warp::ballot(survives);
        const int place = kept + Warp::votes_before(survivors);
        cut.ties -= __popc(ties);
        kept += __popc(survivors);
        return survives ? place : -1;
    }
};

/* Finds the k-th largest of the warp's words and takes the number of larger ones from k. If it
 * meets a bar that exactly k words reach, it returns that and sets k to 0. Each step halves the
 * range and then shrinks it to words that exist, so ties end the search early. */
template <int PER_LANE>
__device__ unsigned bisect(const unsigned (&words)[PER_LANE], int &k) {
    unsigned low = 0, high = 0;
    int above = 0;
    for (unsigned word : words)
        high = max(high, word);
    high = Warp::largest(high);
    while (low < high) {
        const unsigned middle = high - (high - low) / 2;
        unsigned mine = 0;
        for (unsigned word : words)
            mine += word >= middle;
        const int reaching = PER_LANE == 1 ? __popc(Warp::ballot(mine)) : int(Warp::sum(mine));
        if (reaching == k) {
            k = 0;
            return middle;
        }
        /* Differences wrap, so the extremes are the nearest words on either side of the middle. */
        unsigned extreme = 0;
        if (reaching > k) {
            for (unsigned word : words)
                extreme = max(extreme, middle - 1 - word);
            low = middle - 1 - Warp::largest(extreme);
        } else {
            for (unsigned word : words)
                extreme = max(extreme, word - middle);
            high = middle + Warp::largest(extreme);
            above = reaching;
        }
    }
    k -= above;
    return low;
}

/* keys[i] is key 32 i + lane of more than k, padded with zeros. */
template <int PER_LANE>
__device__ Cut cut_in_registers(const Key (&keys)[PER_LANE], int k) {
    unsigned words[PER_LANE];
#pragma unroll
    for (int i = 0; i < PER_LANE; i++)
        words[i] = unsigned(keys[i] >> 32);
    const unsigned upper = bisect(words, k);
    unsigned lower = 0;
    if (k > 0) {
#pragma unroll
        for (int i = 0; i < PER_LANE; i++)
            words[i] = unsigned(keys[i] >> 32) == upper ? unsigned(keys[i]) : 0;
        lower = bisect(words, k);
    }
    return {Key(upper) << 32 | lower, k > 0 ? k : held};
}

/* One warp's shared memory. */
union Scratch {
    struct {
        Key keys[held];
        int32_t places[held];
    } list;
    unsigned histogram[radix];
};

/* Cuts a list of more than k down to its best k, in the same order, and returns the bar. */
__device__ __noinline__ inline Key shorten(Scratch *scratch, int count, int k) {
    Key keys[held_per_lane];
    int32_t places[held_per_lane];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < held_per_lane; i++) {
        const int at = WARP * i + Warp::lane();
        keys[i] = at < count ? scratch->list.keys[at] : 0;
        places[i] = at < count ? scratch->list.places[at] : 0;
    }
    __syncwarp();
    Numbering numbering{cut_in_registers(keys, k)};
#pragma unroll
    for (int i = 0; i < held_per_lane; i++) {
        const int to = numbering.next(keys[i], WARP * i + Warp::lane() < count);
        if (to >= 0) {
            scratch->list.keys[to] = keys[i];
            scratch->list.places[to] = places[i];
        }
    }
    __syncwarp();
    return numbering.cut.bar;
}

/* The keys so far that may be among the best k, in column order. Once k keys have reached the bar,
 * a later one must pass it, so few get in and the row is read once. */
struct Shortlist {
    Scratch *scratch;
    int k;
    int count = 0;
    bool barred = false;
    Key bar = 0;

    __device__ void trim() {
        if (count > k) {
            bar = shorten(scratch, count, k);
            barred = true;
            count = k;
        }
    }

    __device__ void offer(Key key, int32_t place, bool present) {
        const bool enters = present && (key > bar || !barred);
        const unsigned entering = Warp::ballot(enters);
        if (entering == 0)
            return;
        if (count + __popc(entering) > held)
            trim();
        if (enters) {
            const int to = count + Warp::votes_before(entering);
            scratch->list.keys[to] = key;
            scratch->list.places[to] = place;
        }
        count += __popc(entering);
    }
};

/* Calls visit(key, place, present) for each step of `Threads` places, with several loads in flight.
 * Stops early once visit returns false, which it must do for a whole warp. */
template <int Threads, class Value, class Visit>
__device__ void for_each_key(Span<Value> span, Visit visit) {
    const int thread = int(threadIdx.x % Threads);
    bool going = true;
    for (auto rest = span; rest.length > 0 && going; rest = rest.after(Threads * loads_ahead)) {
        Value values[loads_ahead];
#pragma unroll
        for (int i = 0; i < loads_ahead; i++)
            values[i] = rest.value(Threads * i + thread);
#pragma unroll
        for (int i = 0; i < loads_ahead; i++) {
            const int at = Threads * i + thread;
            going = visit(key_of(values[i]), unsigned(span.length - rest.length) + at,
                          at < rest.length);
        }
    }
}

template <int Threads>
__device__ void synchronise() {
    if constexpr (Threads == WARP)
        __syncwarp();
    else
        __syncthreads();
}

/* The digit of the k-th largest key. Takes the number with larger digits from k. */
__device__ inline int find_digit(const unsigned *histogram, int &k) {
    constexpr int per_lane = radix / WARP;
    const int top = radix - 1 - per_lane * Warp::lane();
    int mine = 0;
    for (int i = 0; i < per_lane; i++)
        mine += int(histogram[top - i]);
    const int through = Warp::inclusive_sum(mine);
    const int owner = __ffs(int(Warp::ballot(through >= k))) - 1;
    k -= Warp::from_lane(through - mine, owner);
    int digit = radix - 1 - per_lane * owner;
    while (int(histogram[digit]) < k)
        k -= int(histogram[digit--]);
    return digit;
}

/* By a warp or a block of `Threads`, for a row of more than k. Reads the row once a digit, until
 * all keys with the digits so far are kept. */
template <int Threads, class Value>
__device__ Cut cut_by_radix(Span<Value> row, int k, unsigned *histogram) {
    Key bar = 0, known = 0;
    for (int shift = 64 - radix_bits; shift >= 0; shift -= radix_bits) {
        synchronise<Threads>();
        for (int i = int(threadIdx.x % Threads); i < radix; i += Threads)
            histogram[i] = 0;
        synchronise<Threads>();
        for_each_key<Threads>(row, [&](Key key, unsigned, bool present) {
            if (present && (key & known) == bar)
                atomicAdd(&histogram[(key >> shift) % radix], 1U);
            return true;
        });
        synchronise<Threads>();
        const int digit = find_digit(histogram, k);
        bar |= Key(digit) << shift;
        known |= Key(radix - 1) << shift;
        if (int(histogram[digit]) == k)
            break;
    }
    return {bar, k};
}

} // namespace rg::prune

#endif
