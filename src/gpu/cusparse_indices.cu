#include "gpu/cusparse_indices.h"

#include "core/memory.h"
#include "gpu/launch.cuh"

#include <algorithm>

namespace {

constexpr int threads = 256;

rg::Grid striding_grid(const rg_gpu *gpu, int64_t count) {
    return {std::min<int64_t>(count / threads + 1, 8 * gpu->multiprocessors), threads};
}

__global__ void measure(rg_csr a, rg_csr b, int32_t b_first_row, rg_spgemm_extent *extent) {
    const int64_t begin = a.offsets[0], end = a.offsets[a.rows];
    const int64_t thread = int64_t(blockIdx.x) * threads + threadIdx.x;
    unsigned long long products = 0;
    for (int64_t at = begin + thread; at < end; at += int64_t(gridDim.x) * threads) {
        const int64_t *row = b.offsets + (a.columns[at] - b_first_row);
        products += row[1] - row[0];
    }
    products = rg::Warp::sum(products);
    if (rg::Warp::lane() == 0 && products > 0)
        atomicAdd(&extent->products, products);
    if (thread == 0) {
        extent->a_begin = begin;
        extent->a_end = end;
        extent->b_begin = b.offsets[0];
    }
}

template <class To, class From>
__global__ void convert(To *to, const From *from, int64_t count, int64_t shift) {
    for (int64_t i = int64_t(blockIdx.x) * threads + threadIdx.x; i < count;
         i += int64_t(gridDim.x) * threads)
        to[i] = To(from[i] + shift);
}

template <class To, class From>
rg_status launch_convert(rg_gpu *gpu, To *to, const From *from, int64_t count, int64_t shift) {
    return rg::launch(convert<To, From>, striding_grid(gpu, count), gpu->stream, to, from, count,
                      shift);
}

} // namespace

rg_status rg_measure_spgemm(rg_gpu *gpu, const rg_spgemm *spgemm, rg_spgemm_extent *extent) {
    rg_backend *backend = &gpu->backend;
    rg_status status = RG_OK;
    rg_spgemm_extent *on_device = nullptr;
    RG_TRY(rg_alloc(backend, 1, sizeof *on_device, &on_device, "a product's size"));
    RG_CHECK(backend->memory->zero(backend, on_device, sizeof *on_device));
    RG_CHECK(rg::launch(measure, striding_grid(gpu, spgemm->a.nnz), gpu->stream, spgemm->a,
                        spgemm->b, spgemm->b_first_row, on_device));
    status = backend->memory->download(backend, extent, on_device, sizeof *extent);
done:
    rg_release(backend, on_device);
    return status;
}

rg_status rg_shift_indices(rg_gpu *gpu, int32_t *to, const int32_t *from, int64_t count,
                           int64_t shift) {
    return launch_convert(gpu, to, from, count, shift);
}

rg_status rg_widen_indices(rg_gpu *gpu, int64_t *to, const int32_t *from, int64_t count,
                           int64_t shift) {
    return launch_convert(gpu, to, from, count, shift);
}
