/* Where A is fairly full too, both operands are spread out with zeros, and the f64 tensor cores
 * make every sum. dense.cuh then picks those that the pattern has. A zero times Inf or NaN would
 * spoil a sum, so such a value sends dense.cuh back to its own walk. */
#include "gpu/rows.cuh"
#include "gpu/spgemm/dense.cuh"
#include "gpu/spgemm/launches.cuh"

#include <algorithm>

namespace rg {
namespace {

/* A warp makes a square of sums from two panels, DEPTH terms at a time, in fragments of 8 x 8. */
constexpr int PANEL = 32, DEPTH = 8, FRAGMENTS = PANEL / 8;
constexpr int BLOCK_SIDE = 2 * PANEL, BLOCK_THREADS = 4 * WARP;
constexpr int64_t ALLOWANCE_BYTES = 96 << 20; /* for B, and as much for a band of A and its sums */

/* Rows of A or columns of B, laid out so that a warp's loads are consecutive. */
struct Panels {
    double *values;
    int steps; /* of DEPTH */

    __device__ double *at(int64_t line, int term) const {
        return values + ((line / PANEL * steps + term / DEPTH) * PANEL + line % PANEL) * DEPTH +
               term % DEPTH;
    }
};

/* A warp takes a row: first those of B, of which there may be none, and then those of A. */
template <class T>
__global__ void spread(const Args args, int64_t b_rows, Panels a, Panels b, int *spoilt) {
    int64_t row = thread_index() / WARP;
    bool of_b = row < b_rows;
    row -= of_b ? 0 : b_rows;
    if (!of_b && !is_wanted(args, row))
        return;
    const int64_t *offsets = (of_b ? args.b_offsets + args.b_first_row : args.a_offsets) + row;
    const int32_t *columns = of_b ? args.b_columns : args.a_columns;
    const T *values = static_cast<const T *>(of_b ? args.b_values : args.a_values);
    bool finite = true;
#pragma unroll 4
    for (int64_t at = offsets[0] + Warp::lane(), end = offsets[1]; at < end; at += WARP) {
        int32_t column = __ldg(columns + at);
        T value = __ldg(values + at);
        finite &= isfinite(value);
        *(of_b ? b.at(column, int(row)) : a.at(row, column - args.b_first_row)) = value;
    }
    if (!finite)
        atomicOr(spoilt, 1);
}

/* Adds four terms to each sum of two fragments, one above the other. */
__device__ void multiply_add(double2 &upper, double2 &lower, double a_upper, double a_lower,
                             double b) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
        : "+d"(upper.x), "+d"(upper.y), "+d"(lower.x), "+d"(lower.y)
        : "d"(a_upper), "d"(a_lower), "d"(b));
#elif __CUDA_ARCH__ >= 800
    auto one = [&](double2 &sums, double a) {
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(sums.x), "+d"(sums.y)
            : "d"(a), "d"(b));
    };
    one(upper, a_upper);
    one(lower, a_lower);
#endif
}

__global__ void __launch_bounds__(BLOCK_THREADS, 3)
    multiply_panels(Panels a, Panels b, int row_blocks, DenseSums out, double *sums_to) {
    int warp = threadIdx.x / WARP, part = blockIdx.x % out.parts, block = blockIdx.x / out.parts;
    int64_t row = int64_t(block % row_blocks) * BLOCK_SIDE + warp / 2 * PANEL;
    int64_t column = int64_t(block / row_blocks) * BLOCK_SIDE + warp % 2 * PANEL;
    int first = int(int64_t(a.steps) * part / out.parts);
    int end = int(int64_t(a.steps) * (part + 1) / out.parts);
    const auto *from_a = reinterpret_cast<const double2 *>(a.at(row, first * DEPTH)) + Warp::lane();
    const auto *from_b =
        reinterpret_cast<const double2 *>(b.at(column, first * DEPTH)) + Warp::lane();
    double2 sums[FRAGMENTS][FRAGMENTS] = {};
#pragma unroll 2
    for (int step = first; step < end; step++) {
        double2 of_a[FRAGMENTS], of_b[FRAGMENTS];
#pragma unroll
        for (int i = 0; i < FRAGMENTS; i++, from_a += WARP, from_b += WARP) {
            of_a[i] = __ldg(from_a);
            of_b[i] = __ldg(from_b);
        }
#pragma unroll
        for (int i = 0; i < FRAGMENTS; i += 2) {
#pragma unroll
            for (int j = 0; j < FRAGMENTS; j++)
                multiply_add(sums[i][j], sums[i + 1][j], of_a[i].x, of_a[i + 1].x, of_b[j].x);
#pragma unroll
            for (int j = 0; j < FRAGMENTS; j++)
                multiply_add(sums[i][j], sums[i + 1][j], of_a[i].y, of_a[i + 1].y, of_b[j].y);
        }
    }
    double *own = sums_to + part * out.part_stride + (row + Warp::lane() / 4) * out.row_stride +
                  column + Warp::lane() % 4 * 2;
#pragma unroll
    for (int i = 0; i < FRAGMENTS; i++) {
#pragma unroll
        for (int j = 0; j < FRAGMENTS; j++)
            *reinterpret_cast<double2 *>(own + int64_t(i) * 8 * out.row_stride + j * 8) =
                sums[i][j];
    }
}

int64_t round_up(int64_t amount, int64_t multiple) {
    return divide_up(amount, multiple) * multiple;
}

/* The sizes with their padding. */
struct Sizes {
    int64_t inner, cols, band;
    int parts; /* of the terms, so that a small product fills the device */

    Sizes(const rg_gpu *gpu, const rg_spgemm *spgemm, const Args &args)
        : inner(round_up(spgemm->b.rows, DEPTH)), cols(round_up(args.geometry.cols, BLOCK_SIDE)) {
        constexpr int64_t most_parts = 8, least_terms = 128;
        int64_t fitting = ALLOWANCE_BYTES / int64_t(sizeof(double)) / (inner + cols);
        int64_t bands = divide_up<int64_t>(args.rows, max(fitting, int64_t(BLOCK_SIDE)));
        band = round_up(divide_up<int64_t>(args.rows, bands), BLOCK_SIDE);
        int64_t blocks = band * cols / (BLOCK_SIDE * BLOCK_SIDE);
        parts = int(std::clamp<int64_t>(min(3 * gpu->multiprocessors / blocks, inner / least_terms),
                                        1, most_parts));
    }

    /* B, the flag, a band of A and its sums. */
    int64_t doubles() const { return inner * cols + 2 + band * (inner + parts * cols); }
};

/* Other GPUs have few f64 units, and code for an older one has no instructions for these. */
bool has_tensor_cores(const rg_gpu *gpu) {
    int capability = gpu->info.compute_capability;
    cudaFuncAttributes code;
    return (capability == 80 || capability == 90 || capability == 100) &&
           cudaFuncGetAttributes(&code, multiply_panels) == cudaSuccess && code.ptxVersion >= 80;
}

void skip_rows(Args &args, int64_t rows) {
    args.a_offsets += rows;
    args.c_offsets += rows;
    args.bits.tile_starts += args.selection.k > 0 ? 0 : rows * args.bits.tiles;
    args.mask_offsets += args.mask_offsets ? rows : 0;
    args.row_class += args.row_class ? rows : 0;
}

} // namespace

/* The costs are in picoseconds on an H100. Only their ratio matters. */
bool suits_tensor_cores(const rg_gpu *gpu, const rg_spgemm *spgemm, const Args &args,
                        int64_t c_bytes) {
    constexpr double walking_a_tile = 100, a_term = 0.08, a_value = 8;
    if (spgemm->semiring != RG_PLUS_TIMES || spgemm->reproducible ||
        (spgemm->type != RG_F32 && spgemm->type != RG_F64))
        return false;
    Sizes sizes(gpu, spgemm, args);
    double rows = args.rows, inner = double(sizes.inner), cols = double(sizes.cols);
    double cost = a_term * rows * inner * cols + a_value * (rows * (inner + cols) + inner * cols);
    return cost < walking_a_tile * double(spgemm->a.nnz) *
                      double(divide_up<int64_t>(sizes.cols, TILE_COLUMNS)) &&
           sizes.doubles() * int64_t(sizeof(double)) <=
               min(2 * ALLOWANCE_BYTES + c_bytes, spgemm->spare_bytes) &&
           has_tensor_cores(gpu);
}

rg_status fill_by_tensor_cores(rg_gpu *gpu, const rg_spgemm *spgemm, Args args,
                               BinLauncher filler) {
    rg_backend *backend = &gpu->backend;
    Sizes sizes(gpu, spgemm, args);
    rows::Scratch<double> scratch(backend);
    RG_TRY(scratch.allocate(sizes.doubles(), "the operands with their zeros"));
    Panels b = {scratch.data, int(sizes.inner / DEPTH)};
    Panels a = {b.values + sizes.inner * sizes.cols, b.steps};
    double *sums = a.values + sizes.band * sizes.inner + 2;
    int *spoilt = reinterpret_cast<int *>(sums - 2);
    args.dense_sums = {sums, spoilt, sizes.band * sizes.cols, int(sizes.cols), sizes.parts};
    auto spread_out = spgemm->type == RG_F32 ? spread<float> : spread<double>;
    auto clear = [&](double *from, const void *to) {
        return backend->memory->zero(
            backend, from, static_cast<const char *>(to) - reinterpret_cast<char *>(from));
    };
    RG_TRY(clear(b.values, sums));
    rg_note_kernel(backend, "fill.dense", args.rows);
    rg_note_kernel(backend, "fill.dense.tensor", args.rows);
    for (int64_t left = args.rows, b_rows = spgemm->b.rows;;
         b_rows = 0, skip_rows(args, sizes.band)) {
        args.rows = int32_t(min(left, sizes.band));
        int row_blocks = divide_up(args.rows, BLOCK_SIDE);
        RG_TRY(rows::spawn(backend, (b_rows + args.rows) * WARP, spread_out, args, b_rows, a, b,
                           spoilt));
        RG_TRY(launch(multiply_panels,
                      {row_blocks * (sizes.cols / BLOCK_SIDE) * sizes.parts, BLOCK_THREADS},
                      gpu->stream, a, b, row_blocks, args.dense_sums, sums));
        RG_TRY(filler(args, bin_of(DENSE), {}, gpu->stream));
        if ((left -= args.rows) == 0)
            return RG_OK;
        RG_TRY(clear(a.values, spoilt));
    }
}

} // namespace rg
