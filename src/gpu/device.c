/* Opens and closes a GPU backend: the device's limits, streams and memory pool. */
#include "gpu/device.h"

#include "core/limits.h"
#include "core/memory.h"
#include "gpu/copier.h"

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The kernels see only the first part. */
typedef struct whole_gpu {
    rg_gpu gpu;
    rg_copier copier;
    pthread_t warmer;
    bool warming;
    rg_type type;
} whole_gpu;

rg_copier *rg_gpu_copier(rg_backend *backend) {
    return &((whole_gpu *)backend)->copier;
}

rg_status rg_cuda(cudaError_t result, const char *doing) {
    if (result == cudaSuccess)
        return RG_OK;
    (void)cudaGetLastError(); /* or the next launch would report this error again */
    return rg_fail(result == cudaErrorMemoryAllocation ? RG_NO_MEMORY : RG_DEVICE_FAILED,
                   "CUDA failed while %s: %s", doing, cudaGetErrorString(result));
}

rg_status rg_gpu_count(int *devices) {
    int driver = 0;
    *devices = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
        return rg_fail(RG_UNSUPPORTED, "no NVIDIA driver was found on this machine");
    cudaError_t result = cudaGetDeviceCount(devices);
    if (result == cudaSuccess && *devices > 0)
        return RG_OK;
    (void)cudaGetLastError();
    *devices = 0;
    if (result == cudaErrorInsufficientDriver)
        return rg_fail(RG_UNSUPPORTED,
                       "the NVIDIA driver supports CUDA %d.%d, but this build needs CUDA %d; "
                       "rebuild with an older toolkit",
                       driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    return rg_fail(RG_UNSUPPORTED, "no GPU is visible to this process (%s)",
                   cudaGetErrorString(result == cudaSuccess ? cudaErrorNoDevice : result));
}

static int limit_shared(size_t bytes) {
    return (int)((int64_t)bytes < rg_limits.shared_bytes ? (int64_t)bytes : rg_limits.shared_bytes);
}

static rg_status read_properties(rg_gpu *gpu, int device) {
    const char *doing = "reading the GPU's properties";
    struct cudaDeviceProp properties;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    RG_TRY(rg_cuda(cudaGetDeviceProperties(&properties, device), doing));
    RG_TRY(rg_cuda(cudaMemGetInfo(&free_bytes, &total_bytes), doing));
    RG_TRY(rg_cuda(cudaRuntimeGetVersion(&gpu->info.runtime_version), doing));
    RG_TRY(rg_cuda(cudaDriverGetVersion(&gpu->info.driver_version), doing));

    gpu->info.device = device;
    (void)snprintf(gpu->info.name, sizeof gpu->info.name, "%s", properties.name);
    memcpy(gpu->info.uuid, properties.uuid.bytes, sizeof gpu->info.uuid);
    gpu->info.compute_capability = 10 * properties.major + properties.minor;
    gpu->info.total_bytes = (int64_t)total_bytes;
    gpu->info.free_bytes = (int64_t)free_bytes;
    gpu->multiprocessors = properties.multiProcessorCount < rg_limits.multiprocessors
                               ? properties.multiProcessorCount
                               : (int)rg_limits.multiprocessors;
    gpu->shared_bytes_per_block = limit_shared(properties.sharedMemPerBlockOptin);
    gpu->shared_bytes_per_multiprocessor = limit_shared(properties.sharedMemPerMultiprocessor);
    gpu->cache_bytes = properties.l2CacheSize;
    return RG_OK;
}

static rg_status create_streams(rg_gpu *gpu, void *callers_stream) {
    const char *doing = "creating streams";
    gpu->stream = callers_stream;
    if (!callers_stream) {
        RG_TRY(rg_cuda(cudaStreamCreateWithFlags(&gpu->stream, cudaStreamNonBlocking), doing));
        gpu->owns_stream = true;
    }
    RG_TRY(rg_cuda(cudaStreamCreateWithFlags(&gpu->aside_stream, cudaStreamNonBlocking), doing));
    RG_TRY(rg_cuda(cudaEventCreateWithFlags(&gpu->fork, cudaEventDisableTiming), doing));
    RG_TRY(rg_cuda(cudaEventCreateWithFlags(&gpu->tally_posted, cudaEventDisableTiming), doing));
    RG_TRY(rg_cuda(cudaEventCreateWithFlags(&gpu->reached, cudaEventDisableTiming), doing));
    for (int i = 0; i < RG_GPU_BIN_STREAMS; i++)
        RG_TRY(
            rg_cuda(cudaStreamCreateWithFlags(&gpu->bin_streams[i], cudaStreamNonBlocking), doing));
    return RG_OK;
}

rg_status rg_gpu_follow(const rg_gpu *gpu, cudaStream_t earlier, cudaStream_t later) {
    RG_TRY(rg_cuda(cudaEventRecord(gpu->reached, earlier), "ordering streams"));
    return rg_cuda(cudaStreamWaitEvent(later, gpu->reached, 0), "ordering streams");
}

rg_status rg_gpu_urgent_stream(rg_gpu *gpu, cudaStream_t *stream) {
    if (!gpu->urgent_stream)
        RG_TRY(rg_cuda(cudaStreamCreateWithPriority(&gpu->urgent_stream, cudaStreamNonBlocking, -1),
                       "creating streams"));
    *stream = gpu->urgent_stream;
    return RG_OK;
}

static rg_status create_memory(rg_gpu *gpu) {
    const char *doing = "creating the memory pool";
    struct cudaMemPoolProps properties = {
        .allocType = cudaMemAllocationTypePinned,
        .location = {.type = cudaMemLocationTypeDevice, .id = gpu->info.device}};
    uint64_t keep_bytes = UINT64_MAX;
    RG_TRY(rg_cuda(cudaMemPoolCreate(&gpu->pool, &properties), doing));
    RG_TRY(rg_cuda(cudaMemPoolSetAttribute(gpu->pool, cudaMemPoolAttrReleaseThreshold, &keep_bytes),
                   doing));
    RG_TRY(
        rg_cuda(cudaHostAlloc(&gpu->mailbox, 2 * (size_t)RG_GPU_MAILBOX_BYTES, cudaHostAllocMapped),
                doing));
    gpu->tally_mailbox = (char *)gpu->mailbox + RG_GPU_MAILBOX_BYTES;
    memset(gpu->tally_mailbox, 0, RG_GPU_MAILBOX_BYTES);
    RG_TRY(
        rg_cuda(cudaMalloc((void **)&gpu->slots, (size_t)RG_GPU_SLOTS * RG_GPU_SLOT_BYTES), doing));
    return rg_cuda(cudaMalloc(&gpu->tallies, RG_GPU_TALLIES_BYTES), doing);
}

rg_status rg_gpu_open(int device, void *stream, bool use_cusparse, rg_backend **backend) {
    rg_status status = RG_OK;
    rg_gpu *gpu = NULL;
    *backend = NULL;
    RG_TRY(rg_cuda(cudaSetDevice(device), "selecting the GPU"));
    RG_TRY(rg_host_alloc_zeroed(1, sizeof(whole_gpu), &gpu, "the GPU backend"));
    gpu->backend = (rg_backend){
        .name = use_cusparse ? "cusparse" : "gpu",
        .on_device = true,
        .memory = &rg_gpu_memory_ops,
        .rows = &rg_gpu_row_ops,
        .kernel = use_cusparse ? &rg_cusparse_kernel_ops : &rg_gpu_kernel_ops,
        .moves = &rg_gpu_move_ops,
        .values = &rg_gpu_value_ops,
        .import = &rg_gpu_import_ops,
        .budget_bytes = INT64_MAX,
    };
    RG_CHECK(read_properties(gpu, device));
    RG_CHECK(rg_gpu_check_code(gpu));
    RG_CHECK(create_streams(gpu, stream));
    RG_CHECK(create_memory(gpu));
    *backend = &gpu->backend;
    return RG_OK;
done:
    rg_gpu_close(&gpu->backend);
    return status;
}

/* What fails here fails again in a product, which says why. */
static void *warm(void *argument) {
    whole_gpu *whole = argument;
#pragma omp parallel for num_threads(2)
    for (int part = 0; part < 2; part++) {
        (void)cudaSetDevice(whole->gpu.info.device);
        if (part == 0)
            rg_gpu_warm_pool(&whole->gpu);
        else if (whole->gpu.backend.kernel == &rg_gpu_kernel_ops)
            rg_gpu_load_kernels(whole->type);
    }
    return NULL;
}

void rg_gpu_start_warming(rg_backend *backend, rg_type type) {
    whole_gpu *whole = (whole_gpu *)backend;
    whole->type = type;
    whole->gpu.pool_is_cold = true;
    whole->warming = pthread_create(&whole->warmer, NULL, warm, whole) == 0;
    if (!whole->warming)
        whole->gpu.pool_is_cold = false;
}

static void destroy_stream(cudaStream_t stream) {
    if (stream)
        (void)cudaStreamDestroy(stream);
}

static void destroy_event(cudaEvent_t event) {
    if (event)
        (void)cudaEventDestroy(event);
}

void rg_gpu_close(rg_backend *backend) {
    rg_gpu *gpu = rg_gpu_of(backend);
    if (((whole_gpu *)backend)->warming)
        pthread_join(((whole_gpu *)backend)->warmer, NULL);
    if (gpu->stream)
        (void)cudaStreamSynchronize(gpu->stream);
    rg_cusparse_close(gpu);
    rg_copier_close(rg_gpu_copier(backend));
    if (gpu->mailbox)
        (void)cudaFreeHost(gpu->mailbox);
    if (gpu->tallies)
        (void)cudaFree(gpu->tallies);
    if (gpu->slots)
        (void)cudaFree(gpu->slots);
    if (gpu->pool)
        (void)cudaMemPoolDestroy(gpu->pool);
    for (int i = 0; i < RG_GPU_BIN_STREAMS; i++)
        destroy_stream(gpu->bin_streams[i]);
    destroy_stream(gpu->urgent_stream);
    destroy_event(gpu->reached);
    destroy_event(gpu->tally_posted);
    destroy_event(gpu->fork);
    destroy_stream(gpu->aside_stream);
    if (gpu->owns_stream)
        destroy_stream(gpu->stream);
    free(gpu);
}

const rg_gpu_info *rg_gpu_describe(const rg_backend *backend) {
    return &((const rg_gpu *)backend)->info;
}

int rg_gpu_runtime_version(void) {
    return CUDART_VERSION;
}

void rg_gpu_range_push(const char *name) {
    (void)nvtxRangePushA(name);
}

void rg_gpu_range_pop(void) {
    (void)nvtxRangePop();
}
