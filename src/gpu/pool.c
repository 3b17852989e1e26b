/* Device memory from a stream-ordered pool, and copies to and from it. */
#include "gpu/copier.h"
#include "gpu/device.h"

static rg_status allocate(rg_backend *backend, size_t bytes, void **memory) {
    rg_gpu *gpu = rg_gpu_of(backend);
    return rg_cuda(cudaMallocFromPoolAsync(memory, bytes, gpu->pool, gpu->stream),
                   "allocating device memory");
}

static void release(rg_backend *backend, void *memory, size_t bytes) {
    (void)bytes;
    (void)cudaFreeAsync(memory, rg_gpu_of(backend)->stream);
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
    uint64_t bytes = 0;
    (void)cudaMemPoolGetAttribute(((const rg_gpu *)backend)->pool, cudaMemPoolAttrUsedMemHigh,
                                  &bytes);
    return (int64_t)bytes;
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
