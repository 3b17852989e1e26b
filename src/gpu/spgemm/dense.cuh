/* Where B is fairly full, it is held as a matrix of bits, and each lane owns columns of C. The sums
 * stay in registers, no column of B is read, and terms are added in the order of A's row. */
#ifndef RG_GPU_SPGEMM_DENSE_CUH
#define RG_GPU_SPGEMM_DENSE_CUH

#include "gpu/spgemm/best.cuh"

namespace rg {

constexpr int TILE_WORDS = 4;
constexpr int TILE_COLUMNS = TILE_WORDS * WORD_BITS;

/* A tile of a row of B. Each word has 32 columns in x, and in y the number of B's entries before
 * them. The matrix is stored tile by tile, so warps on the same tile share its cache lines. */
struct alignas(16) TileOfRow {
    uint2 words[TILE_WORDS];

    __device__ static const TileOfRow &at(const Args &args, int tile, int32_t b_row) {
        return reinterpret_cast<const TileOfRow *>(
            args.bits.cells)[int64_t(tile) * args.bits.rows + (b_row - args.b_first_row)];
    }
};

__device__ inline int32_t own_column(int tile, int word) {
    return tile * TILE_COLUMNS + word * WORD_BITS + Warp::lane();
}

/* For a warp. Clears the bits of a tile's columns that the row's mask rejects. */
__device__ inline void apply_mask(const Args &args, int32_t row, int tile,
                                  uint32_t (&words)[TILE_WORDS]) {
    if (!args.mask_offsets)
        return;
    MaskRow mask(args, row);
    int32_t first = tile * TILE_COLUMNS;
    int64_t low = 0; /* the lanes narrow down where the tile starts to within a step */
    for (int64_t left = mask.length; left > WARP; left = divide_up<int64_t>(left, WARP)) {
        int64_t step = divide_up<int64_t>(left, WARP), at = low + (Warp::lane() + 1) * step - 1;
        low += step * __popc(Warp::ballot(at < mask.length && mask.columns[at] < first));
    }
    uint32_t listed[TILE_WORDS] = {};
#pragma unroll
    for (int step = 0; step <= TILE_WORDS; step++) {
        int64_t at = low + step * WARP + Warp::lane();
        uint32_t position = at < mask.length ? mask.columns[at] - first : UINT32_MAX;
#pragma unroll
        for (int word = 0; word < TILE_WORDS; word++)
            listed[word] |= position / WORD_BITS == word ? 1U << position % WORD_BITS : 0;
    }
#pragma unroll
    for (int word = 0; word < TILE_WORDS; word++)
        words[word] &= Warp::united(listed[word]) ^ (args.complement ? ALL_LANES : 0);
}

/* The columns of a tile that a row's products reach. A warp finds them, and stops once it has all.
 */
struct Reach {
    uint32_t words[TILE_WORDS] = {};
    int length = 0;

    __device__ Reach(const Args &args, int32_t row, int tile) {
        int columns = min(TILE_COLUMNS, args.geometry.cols - tile * TILE_COLUMNS);
        int64_t end = args.a_offsets[row + 1];
        auto tile_at = [&](int64_t at) {
            return at < end ? TileOfRow::at(args, tile, args.a_columns[at]) : TileOfRow{};
        };
        for (int64_t at = args.a_offsets[row] + Warp::lane();
             at - Warp::lane() < end && length < columns; at += 2 * WARP) {
            TileOfRow one = tile_at(at), two = tile_at(at + WARP);
            length = 0;
#pragma unroll
            for (int word = 0; word < TILE_WORDS; word++) {
                words[word] |= Warp::united(one.words[word].x | two.words[word].x);
                length += __popc(words[word]);
            }
        }
    }
};

/* A warp's shared memory: up to WARP entries of A whose rows of B reach the tile. */
template <class S>
struct DenseState {
    static constexpr int AHEAD = sizeof(typename S::Value) > 8 ? 2 : 4;
    TileOfRow tiles[WARP];
    typename S::Value scales[WARP];
};

template <class S>
class TileSums {
  public:
    using Value = typename S::Value;
    Value sums[TILE_WORDS];
    bool kept[TILE_WORDS];

    __device__ TileSums(const Args &args, int32_t row, int tile, DenseState<S> &state) {
        if (std::is_floating_point_v<Value> && args.dense_sums.values && !*args.dense_sums.spoilt)
            look_up(args, row, tile);
        else
            walk(args, row, tile, state);
        apply_mask(args, row, tile, reached);
#pragma unroll
        for (int word = 0; word < TILE_WORDS; word++)
            kept[word] = (Warp::united(reached[word]) >> Warp::lane() & 1) != 0;
    }

  private:
    uint32_t reached[TILE_WORDS] = {}; /* by the entries that this lane has staged */

    __device__ void look_up(const Args &args, int32_t row, int tile) {
        if constexpr (std::is_floating_point_v<Value>) {
            const DenseSums &dense = args.dense_sums;
            const double *own =
                dense.values + int64_t(row) * dense.row_stride + own_column(tile, 0);
            double totals[TILE_WORDS] = {};
            for (int part = 0; part < dense.parts; part++, own += dense.part_stride) {
#pragma unroll
                for (int word = 0; word < TILE_WORDS; word++)
                    totals[word] +=
                        own_column(tile, word) < args.geometry.cols ? own[word * WARP] : 0;
            }
            Reach reach(args, row, tile);
#pragma unroll
            for (int word = 0; word < TILE_WORDS; word++) {
                sums[word] = Value(totals[word]);
                reached[word] = reach.words[word];
            }
        }
    }

    __device__ void walk(const Args &args, int32_t row, int tile, DenseState<S> &state) {
        /* The shuffle keeps the compiler from working the address out again for each load. */
        const Value *b_values =
            static_cast<const Value *>(args.b_values) + args.b_offsets[args.b_first_row] - 1;
        b_values = reinterpret_cast<const Value *>(Warp::from_lane(uintptr_t(b_values), 0));
#pragma unroll
        for (int word = 0; word < TILE_WORDS; word++)
            sums[word] = S::zero();
        int64_t end = args.a_offsets[row + 1];
        for (int64_t at = args.a_offsets[row]; at < end; at += WARP) {
            int count = stage(args, at + Warp::lane(), end, tile, state);
#pragma unroll 1
            for (int first = 0; S::has_values && first < count; first += state.AHEAD)
                add(b_values, state, first);
        }
    }

    /* Puts the entries that reach the tile first, and returns how many they are. */
    __device__ int stage(const Args &args, int64_t at, int64_t end, int tile,
                         DenseState<S> &state) {
        TileOfRow own = at < end ? TileOfRow::at(args, tile, args.a_columns[at]) : TileOfRow{};
        Value scale = at < end ? S::load(args.a_values, at) : Value{};
        uint32_t any = 0;
#pragma unroll
        for (int word = 0; word < TILE_WORDS; word++) {
            reached[word] |= own.words[word].x;
            any |= own.words[word].x;
        }
        unsigned reaching = Warp::ballot(any != 0);
        int before = Warp::votes_before(reaching);
        int place = any != 0 ? before : __popc(reaching) + Warp::lane() - before;
        __syncwarp();
        state.tiles[place] = own;
        state.scales[place] = scale;
        __syncwarp();
        return __popc(reaching);
    }

    __device__ void add(const Value *b_values, const DenseState<S> &state, int first) {
        constexpr int AHEAD = DenseState<S>::AHEAD;
        Value values[AHEAD][TILE_WORDS];
        int32_t up_to_own[AHEAD][TILE_WORDS]; /* the lane's own bit is the sign */
#pragma unroll
        for (int i = 0; i < AHEAD; i++) {
            TileOfRow tile = state.tiles[first + i];
#pragma unroll
            for (int word = 0; word < TILE_WORDS; word++) {
                int32_t bits = int32_t(tile.words[word].x << (WORD_BITS - 1 - Warp::lane()));
                up_to_own[i][word] = bits;
                const Value *value = b_values + (tile.words[word].y + __popc(bits));
                __builtin_assume(__isGlobal(value));
                if (bits < 0)
                    values[i][word] = S::load(value, 0);
            }
        }
        __syncwarp(); /* so that all the loads start before the first is awaited */
#pragma unroll
        for (int i = 0; i < AHEAD; i++) {
            Value scale = state.scales[first + i];
#pragma unroll
            for (int word = 0; word < TILE_WORDS; word++) {
                if (up_to_own[i][word] < 0)
                    sums[word] = S::add(sums[word], S::multiply(scale, values[i][word]));
            }
        }
    }
};

constexpr int DENSE_WARPS = 4;
constexpr int DENSE_OUTBOX = 2 * TILE_COLUMNS;

/* A warp takes one tile of a row. Under top-k it takes them all, and keeps the best so far. */
template <class S>
__global__ void __launch_bounds__(DENSE_WARPS *WARP, blocks_for_registers<S>(DENSE_WARPS *WARP, 96))
    fill_dense(const Args args) {
    using Value = typename S::Value;
    __shared__ DenseState<S> states[DENSE_WARPS];
    int warp = threadIdx.x / WARP;
    bool selects = S::has_values && args.selection.k > 0;
    uint32_t row_blocks = divide_up<uint32_t>(args.rows, DENSE_WARPS);
    int tile = int(blockIdx.x / row_blocks);
    int64_t row = int64_t(blockIdx.x % row_blocks) * DENSE_WARPS + warp;
    if (!is_wanted(args, row))
        return;
    Entries<Value> in_c = entries_of_c<Value>(args, args.c_offsets[row]);
    int length = int(args.c_offsets[row + 1] - args.c_offsets[row]);
    const int32_t *starts = args.bits.tile_starts + row * args.bits.tiles;
    int count = selects ? 0 : starts[tile];
    if (count == (selects || tile + 1 == args.bits.tiles ? length : starts[tile + 1]))
        return;

    bool cut = selects && length == args.selection.k, barred = false;
    prune::Key bar = 0;
    Entries<Value> entries =
        cut ? Entries<Value>::in(dynamic_shared() + warp * in_c.bytes(DENSE_OUTBOX), DENSE_OUTBOX)
            : in_c;
#pragma unroll 1
    do {
        TileSums<S> sums(args, int32_t(row), tile, states[warp]);
#pragma unroll
        for (int word = 0; word < TILE_WORDS; word++) {
            bool enters = sums.kept[word];
            if constexpr (S::has_values)
                enters = enters && (!barred || key_of(args.selection, sums.sums[word]) > bar);
            unsigned entering = Warp::ballot(enters);
            if (enters)
                entries.put(count + Warp::votes_before(entering), own_column(tile, word),
                            sums.sums[word]);
            count += __popc(entering);
        }
        tile++;
        if constexpr (S::has_values) {
            bool last = tile == args.bits.tiles;
            if (cut && (last || count > prune::held - WARP)) {
                bar = write_best(args.selection, entries, count, last ? in_c : entries);
                barred = true;
                count = length;
            }
        }
    } while (selects && tile < args.bits.tiles);
}

template <class S>
rg_status launch_fill_dense(const Args &args, cudaStream_t stream) {
    bool selects = args.selection.k > 0;
    int64_t blocks = divide_up<int64_t>(args.rows, DENSE_WARPS) * (selects ? 1 : args.bits.tiles);
    size_t bytes = selects ? DENSE_WARPS * Entries<typename S::Value>::bytes(DENSE_OUTBOX) : 0;
    return launch(fill_dense<S>, {blocks, DENSE_WARPS * WARP, bytes}, stream, args);
}

} // namespace rg

#endif
