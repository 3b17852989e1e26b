/* Copies between a GPU and pageable host memory. CUDA does that on one thread, at a ninth of the
 * link's speed; here several threads each pass their share through two pinned buffers. */
#ifndef RG_GPU_COPIER_H
#define RG_GPU_COPIER_H

#include "core/backend.h"

#include <cuda_runtime_api.h>

enum { RG_COPIER_THREADS = 8 };

/* Starts zeroed. With under two threads, it leaves all copies to CUDA. */
typedef struct rg_copier {
    int threads, device;
    cudaStream_t stream; /* never cudaStreamPerThread, which differs by thread */
    char *buffers;       /* NULL until they are wanted */
    bool pinned;
    cudaEvent_t idle[RG_COPIER_THREADS][2]; /* the GPU is done with that buffer */
} rg_copier;

/* Each GPU backend has one. */
rg_copier *rg_gpu_copier(rg_backend *backend);

/* Buffers whose pages exist already, which CUDA pins ten times as fast as it makes its own. This
 * needs no GPU. NULL if the threads are too few or memory is short. */
char *rg_copier_make_buffers(int threads);

/* Pins the buffers, unless that is done. Without them, copies are only slower. */
bool rg_copier_ready(rg_copier *copier);
void rg_copier_close(rg_copier *copier);

/* Whether a copy to or from `host` gains from the threads, which are then ready for it. */
bool rg_copier_takes(rg_copier *copier, const void *host, size_t bytes);

/* These do not wait for earlier work, and are complete on return. */
cudaError_t rg_copier_upload(rg_copier *copier, void *to, const void *host, size_t bytes);
cudaError_t rg_copier_download(rg_copier *copier, void *host, const void *from, size_t bytes);

#endif
