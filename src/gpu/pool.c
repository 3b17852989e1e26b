/* Device memory from a stream-ordered pool, and copies to and from it. */
#include "core/arrays.h"
#include "core/limits.h"
#include "core/memory.h"
#include "gpu/copier.h"
#include "gpu/device.h"

/* Under a tighter budget all arrays come from the pool, which then measures them exactly. */
static const int64_t LEAST_AVAILABLE_TO_BYPASS = INT64_C(1) << 30;

static uint64_t slots_for(size_t bytes) {
    return (UINT64_C(2) << (bytes - 1) / RG_GPU_SLOT_BYTES) - 1;
}

/* The pool takes microseconds over an allocation, which a small multiply feels. So small arrays
 * take consecutive slots of one block. As in the pool, a released array can be handed out at once,
 * since all work is ordered on one stream. */
static void *take_slots(rg_gpu *gpu, size_t bytes) {
    if (bytes > (size_t)rg_limits.slotted_bytes)
        return NULL;
    uint64_t wanted = slots_for(bytes);
    for (int first = 0; first <= __builtin_clzll(wanted); first++) {
        if ((gpu->taken_slots & wanted << first) == 0) {
            gpu->taken_slots |= wanted << first;
            return gpu->slots + (size_t)first * RG_GPU_SLOT_BYTES;
        }
    }
    return NULL;
}

/* Where an array is listed as early, or NULL. A free place lists NULL. */
static void **find_early(rg_gpu *gpu, const void *memory) {
    for (void **place = gpu->early; place < gpu->early + RG_GPU_EARLY_ARRAYS; place++)
        if (*place == memory)
            return place;
    return NULL;
}

static rg_status allocate(rg_backend *backend, size_t bytes, void **memory) {
    const char *doing = "allocating device memory";
    rg_gpu *gpu = rg_gpu_of(backend);
    bool may_bypass = rg_memory_available(backend) >= LEAST_AVAILABLE_TO_BYPASS;
    *memory = may_bypass ? take_slots(gpu, bytes) : NULL;
    /* The operands can then be uploaded while the pool warms. cudaFreeAsync takes these too. */
    bool cold = __atomic_load_n(&gpu->pool_is_cold, __ATOMIC_RELAXED);
    void **early = !*memory && may_bypass && cold ? find_early(gpu, NULL) : NULL;
    if (early) {
        RG_TRY(rg_cuda(cudaMalloc(memory, bytes), doing));
        *early = *memory;
    }
    if (!*memory)
        return rg_cuda(cudaMallocFromPoolAsync(memory, bytes, gpu->pool, gpu->stream), doing);
    gpu->unpooled_bytes += (int64_t)bytes;
    gpu->most_unpooled_bytes = rg_most(gpu->most_unpooled_bytes, gpu->unpooled_bytes);
    return RG_OK;
}

static void release(rg_backend *backend, void *memory, size_t bytes) {
    rg_gpu *gpu = rg_gpu_of(backend);
    uintptr_t first = ((uintptr_t)memory - (uintptr_t)gpu->slots) / RG_GPU_SLOT_BYTES;
    void **early = find_early(gpu, memory);
    if (first < RG_GPU_SLOTS || early)
        gpu->unpooled_bytes -= (int64_t)bytes;
    if (early)
        *early = NULL;
    if (first < RG_GPU_SLOTS)
        gpu->taken_slots &= ~(slots_for(bytes) << first);
    else
        (void)cudaFreeAsync(memory, gpu->stream);
}

void rg_gpu_warm_pool(rg_gpu *gpu) {
    void *memory = NULL;
    if (cudaMallocFromPoolAsync(&memory, 1, gpu->pool, gpu->aside_stream) == cudaSuccess)
        (void)cudaFreeAsync(memory, gpu->aside_stream);
    __atomic_store_n(&gpu->pool_is_cold, false, __ATOMIC_RELAXED);
}

static rg_status allocate_staging(rg_backend *backend, size_t bytes, void **memory) {
    (void)backend;
    return rg_cuda(cudaMallocHost(memory, bytes), "allocating pinned host memory");
}

static void release_staging(rg_backend *backend, void *memory) {
    (void)backend;
    if (memory)
        (void)cudaFreeHost(memory);
}

/* CUDA IPC, which CUDA-aware MPIs use inside a node, cannot export memory from the pool. */
static rg_status allocate_exportable(rg_backend *backend, size_t bytes, void **memory) {
    RG_TRY(rg_cuda(cudaSetDevice(rg_gpu_of(backend)->info.device), "selecting the GPU"));
    return rg_cuda(cudaMalloc(memory, bytes), "allocating mpi-cuda's buffer beside the budget");
}

static void release_exportable(rg_backend *backend, void *memory) {
    (void)backend;
    (void)cudaFree(memory);
}

static rg_status copy_on(cudaStream_t stream, void *to, const void *from, size_t bytes) {
    if (bytes == 0)
        return RG_OK;
    return rg_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copying memory");
}

static rg_status finish(rg_backend *backend) {
    return rg_cuda(cudaStreamSynchronize(rg_gpu_of(backend)->stream), "running on the GPU");
}

static rg_status copy(rg_backend *backend, void *to, const void *from, size_t bytes) {
    return copy_on(rg_gpu_of(backend)->stream, to, from, bytes);
}

static rg_status copy_and_wait(rg_backend *backend, void *to, const void *from, size_t bytes) {
    RG_TRY(copy(backend, to, from, bytes));
    return finish(backend);
}

static rg_status upload(rg_backend *backend, void *to, const void *host, size_t bytes) {
    rg_copier *copier = rg_gpu_copier(backend);
    if (!rg_copier_takes(copier, host, bytes))
        return copy_and_wait(backend, to, host, bytes);
    RG_TRY(finish(backend));
    return rg_cuda(rg_copier_upload(copier, to, host, bytes), "copying memory");
}

static rg_status download(rg_backend *backend, void *host, const void *from, size_t bytes) {
    rg_copier *copier = rg_gpu_copier(backend);
    if (!rg_copier_takes(copier, host, bytes))
        return copy_and_wait(backend, host, from, bytes);
    RG_TRY(finish(backend));
    return rg_cuda(rg_copier_download(copier, host, from, bytes), "copying memory");
}

static rg_status zero(rg_backend *backend, void *memory, size_t bytes) {
    if (bytes == 0)
        return RG_OK;
    return rg_cuda(cudaMemsetAsync(memory, 0, bytes, rg_gpu_of(backend)->stream),
                   "clearing memory");
}

static rg_status copy_aside(rg_backend *backend, void *to, const void *from, size_t bytes) {
    rg_gpu *gpu = rg_gpu_of(backend);
    /* The current device belongs to the thread, and this may be a new one. */
    RG_TRY(rg_cuda(cudaSetDevice(gpu->info.device), "selecting the GPU"));
    RG_TRY(copy_on(gpu->aside_stream, to, from, bytes));
    return rg_cuda(cudaStreamSynchronize(gpu->aside_stream), "copying memory");
}

int64_t rg_gpu_pool_peak_bytes(const rg_backend *backend) {
    const rg_gpu *gpu = (const rg_gpu *)backend;
    uint64_t bytes = 0;
    (void)cudaMemPoolGetAttribute(gpu->pool, cudaMemPoolAttrUsedMemHigh, &bytes);
    return (int64_t)bytes + gpu->most_unpooled_bytes;
}

const rg_memory_ops rg_gpu_memory_ops = {
    .allocate = allocate,
    .release = release,
    .allocate_staging = allocate_staging,
    .release_staging = release_staging,
    .allocate_exportable = allocate_exportable,
    .release_exportable = release_exportable,
    .upload = upload,
    .download = download,
    .copy = copy,
    .zero = zero,
    .copy_aside = copy_aside,
    .finish = finish,
    .close = rg_gpu_close,
};
