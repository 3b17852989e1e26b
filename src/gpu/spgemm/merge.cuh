/* Tiny rows: one thread merges up to WAYS sorted rows of B, whose heads it keeps in registers. */
#ifndef RG_GPU_SPGEMM_MERGE_CUH
#define RG_GPU_SPGEMM_MERGE_CUH

#include "gpu/launch.cuh"
#include "gpu/spgemm/args.cuh"

namespace rg {

constexpr int MERGE_THREADS = 64;
constexpr int32_t EXHAUSTED = INT32_MAX;

template <int WAYS, class S>
struct Merge {
    using Value = typename S::Value;
    int64_t at[WAYS];
    uint32_t end[WAYS]; /* its low bits are enough to recognise it */
    int32_t head[WAYS];
    Value value[WAYS] = {}; /* of the head */
    Value scale[WAYS];

    __device__ Merge(const Args &args, const OwnedRow &owned) {
        int32_t b_rows[WAYS];
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            bool used = way < owned.entries;
            b_rows[way] = used ? args.a_columns[owned.a_begin + way] : 0;
            scale[way] = used ? S::load(args.a_values, owned.a_begin + way) : Value{};
        }
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            bool used = way < owned.entries;
            at[way] = used ? args.b_offsets[b_rows[way]] : 0;
            end[way] = used ? uint32_t(args.b_offsets[b_rows[way] + 1]) : 0;
        }
#pragma unroll
        for (int way = 0; way < WAYS; way++)
            load_head(args, way);
    }

    __device__ void load_head(const Args &args, int way) {
        head[way] = EXHAUSTED;
        if (uint32_t(at[way]) != end[way]) {
            head[way] = args.b_columns[at[way]];
            value[way] = S::load(args.b_values, at[way]++);
        }
    }

    __device__ int32_t least_column() const {
        int32_t least = head[0];
#pragma unroll
        for (int way = 1; way < WAYS; way++)
            least = min(least, head[way]);
        return least;
    }

    /* Consumes the least column. */
    __device__ Value take(const Args &args, int32_t column) {
        Value sum = S::zero();
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            if (head[way] == column)
                sum = S::add(sum, S::multiply(scale[way], value[way]));
        }
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            if (head[way] == column)
                load_head(args, way);
        }
        return sum;
    }
};

template <int WAYS, class S>
__global__ void __launch_bounds__(MERGE_THREADS) count_by_merge(const Args args, RowList list) {
    OwnedRow owned(args, list, 1);
    if (!owned.exists)
        return;
    Merge<WAYS, S> merge(args, owned);
    MaskRow mask(args, owned.row);
    int length = 0;
    for (int32_t column; (column = merge.least_column()) != EXHAUSTED; merge.take(args, column))
        length += mask.rejects(args, column) ? 0 : 1;
    record_length(args, owned.row, length);
}

/* A few entries of each of a warp's rows, held so that they reach C in whole sectors. */
template <class S>
struct MergeTile {
    static constexpr int ENTRIES = 16;
    typename S::Value values[WARP][ENTRIES + 1]; /* padded against bank conflicts */
    int32_t columns[WARP][ENTRIES + 1];

    /* Each lane has put min(left, ENTRIES) entries in its row, to be stored from `to` on. */
    __device__ void flush(const Args &args, int64_t to, int left) const {
        int entry = Warp::lane() % ENTRIES;
        __syncwarp();
#pragma unroll 4
        for (int first = 0; first < WARP; first += WARP / ENTRIES) {
            int owner = first + Warp::lane() / ENTRIES;
            int64_t at = Warp::from_lane(to, owner) + entry;
            if (entry < Warp::from_lane(left, owner)) {
                if (!args.columns_known)
                    stream_out(args.c_columns + at, columns[owner][entry]);
                stream_out(static_cast<typename S::Value *>(args.c_values) + at,
                           values[owner][entry]);
            }
        }
        __syncwarp();
    }
};

template <int WAYS, class S>
__global__ void __launch_bounds__(MERGE_THREADS) fill_by_merge(const Args args, RowList list) {
    __shared__ MergeTile<S> tiles[MERGE_THREADS / WARP];
    MergeTile<S> &tile = tiles[threadIdx.x / WARP];
    OwnedRow owned(args, list, 1);
    int64_t to = args.c_offsets[owned.row];
    int left = owned.exists ? int(args.c_offsets[owned.row + 1] - to) : 0;
    Merge<WAYS, S> merge(args, owned);
    MaskRow mask(args, owned.row);
    for (; __any_sync(ALL_LANES, left > 0); to += tile.ENTRIES, left -= tile.ENTRIES) {
        for (int entry = 0; entry < min(left, int(tile.ENTRIES));) {
            int32_t column = merge.least_column();
            tile.columns[Warp::lane()][entry] = column;
            tile.values[Warp::lane()][entry] = merge.take(args, column);
            entry += mask.rejects(args, column) ? 0 : 1;
        }
        tile.flush(args, to, left);
    }
}

inline Grid merge_grid(RowList list) {
    return {divide_up<int64_t>(list.count, MERGE_THREADS), MERGE_THREADS};
}

} // namespace rg

#endif
