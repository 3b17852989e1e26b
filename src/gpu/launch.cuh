/* The one place where kernels are launched. */
#ifndef RG_GPU_LAUNCH_CUH
#define RG_GPU_LAUNCH_CUH

#include "gpu/device.h"
#include "gpu/warp.cuh"

namespace rg {

struct Grid {
    int64_t blocks;
    int threads;
    size_t shared_bytes = 0;
};

/* The limit belongs to the kernel, which all contexts share, so it is only ever set to the device's
 * maximum. That leaves no room for static shared memory in such a kernel. */
inline rg_status allow_all_shared(const void *kernel) {
    const char *doing = "reserving shared memory";
    int device = 0, most = 0;
    RG_TRY(rg_cuda(cudaGetDevice(&device), doing));
    RG_TRY(rg_cuda(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
                   doing));
    return rg_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
                   doing);
}

/* An empty grid launches nothing. Without a stream either, it has CUDA load the kernel. */
template <class... Parameters, class... Arguments>
rg_status launch(void (*kernel)(Parameters...), Grid grid, cudaStream_t stream,
                 Arguments... arguments) {
    constexpr size_t shared_bytes_without_asking = 48 << 10;
    if (cudaFuncAttributes unused; grid.blocks == 0)
        return stream ? RG_OK : rg_cuda(cudaFuncGetAttributes(&unused, kernel), "loading a kernel");
    if (grid.shared_bytes > shared_bytes_without_asking)
        RG_TRY(allow_all_shared(reinterpret_cast<const void *>(kernel)));
    kernel<<<(unsigned)grid.blocks, grid.threads, grid.shared_bytes, stream>>>(arguments...);
    return rg_cuda(cudaGetLastError(), "launching a kernel");
}

__device__ inline int64_t thread_index() {
    return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

/* The block's Grid::shared_bytes, aligned to 16. */
__device__ inline char *dynamic_shared() {
    extern __shared__ __align__(16) char bytes[];
    return bytes;
}

} // namespace rg

#endif
