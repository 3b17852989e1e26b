/* Stands for the CUDA backends in a build without CUDA. */
#include "gpu/gpu.h"
#include "gpu/start.h"

static rg_status refuse(void) {
    return rg_fail(RG_UNSUPPORTED, "this build has no CUDA support; rebuild with `make CUDA=1`");
}

rg_status rg_gpu_count(int *devices) {
    *devices = 0;
    return refuse();
}

rg_status rg_gpu_open(int device, void *stream, bool use_cusparse, rg_backend **backend) {
    (void)device;
    (void)stream;
    (void)use_cusparse;
    *backend = NULL;
    return refuse();
}

rg_status rg_gpu_start_now(const rg_gpu_request *request, rg_backend **backend) {
    return rg_gpu_open(request->device, request->stream, request->use_cusparse, backend);
}

rg_status rg_gpu_start_begin(const rg_gpu_request *request, rg_gpu_start **start) {
    (void)request;
    *start = NULL;
    return refuse();
}

rg_status rg_gpu_start_end(rg_gpu_start *start, rg_backend **backend) {
    (void)start;
    *backend = NULL;
    return refuse();
}

const rg_gpu_info *rg_gpu_describe(const rg_backend *backend) {
    static const rg_gpu_info none;
    (void)backend;
    return &none;
}

int64_t rg_gpu_pool_peak_bytes(const rg_backend *backend) {
    (void)backend;
    return 0;
}

int rg_gpu_runtime_version(void) {
    return 0;
}

int rg_gpu_cusparse_version(void) {
    return 0;
}

void rg_gpu_range_push(const char *name) {
    (void)name;
}

void rg_gpu_range_pop(void) {}
