/* Opens a GPU backend for a context. Starting CUDA takes tenths of a second, so that can go on
 * beside the caller's work. */
#ifndef RG_GPU_START_H
#define RG_GPU_START_H

#include "core/backend.h"

typedef struct rg_gpu_request {
    int device;   /* modulo the number that are visible */
    void *stream; /* as for rg_gpu_open, like the next */
    bool use_cusparse;
    int threads;  /* that copies may use */
    rg_type type; /* whose kernels are likely to run */
} rg_gpu_request;

typedef struct rg_gpu_start rg_gpu_start;

/* On this thread. */
rg_status rg_gpu_start_now(const rg_gpu_request *request, rg_backend **backend);

/* On another thread. The pool then warms and the kernels load beside the backend's first work. */
rg_status rg_gpu_start_begin(const rg_gpu_request *request, rg_gpu_start **start);
/* Waits for the backend, makes its GPU this thread's, and frees `start`. */
rg_status rg_gpu_start_end(rg_gpu_start *start, rg_backend **backend);

#endif
