/* The state that the CUDA sources share. */
#ifndef RG_GPU_DEVICE_H
#define RG_GPU_DEVICE_H

#include "core/kernel.h"
#include "core/rows.h"
#include "gpu/gpu.h"

#include <cuda_runtime_api.h>

RG_BEGIN_C

enum { RG_GPU_BIN_STREAMS = 4, RG_GPU_MAILBOX_BYTES = 4096, RG_GPU_TALLIES_BYTES = 1 << 16 };
enum { RG_GPU_SLOTS = 64, RG_GPU_SLOT_BYTES = 1 << 19, RG_GPU_EARLY_ARRAYS = 16 };

typedef struct rg_gpu {
    rg_backend backend;
    rg_gpu_info info;
    int multiprocessors;
    int shared_bytes_per_block; /* the most that a block may ask for */
    int shared_bytes_per_multiprocessor;
    int cache_bytes;

    cudaStream_t stream; /* all issued work is ordered on this one */
    bool owns_stream;
    cudaStream_t aside_stream;
    cudaStream_t bin_streams[RG_GPU_BIN_STREAMS];
    cudaStream_t urgent_stream; /* made on first use */
    cudaEvent_t fork, reached;
    cudaMemPool_t pool;

    /* Device memory beside the budget, for small arrays (pool.c). */
    char *slots;
    uint64_t taken_slots; /* a bit for each */

    int pool_is_cold;                            /* atomic; rg_gpu_warm_pool has yet to finish */
    void *early[RG_GPU_EARLY_ARRAYS];            /* made meanwhile, outside the pool */
    int64_t unpooled_bytes, most_unpooled_bytes; /* in those and the slots, now and at the peak */

    /* Pinned and mapped, so a kernel can write a small result where the host reads it after a
     * wait. It belongs to one backend call at a time. */
    void *mailbox;

    /* A second mailbox for the multiply's bin sizes, which outlive the call that posts them. */
    void *tally_mailbox;
    uint32_t ticket; /* of the latest letter to it */
    cudaEvent_t tally_posted;
    rg_analysis *awaiting_tally;
    void *tallies; /* device memory beside the budget, in which kernels gather those sizes */
    int clear_tallies;

    void *cusparse; /* owned by cusparse.c */
} rg_gpu;

static inline rg_gpu *rg_gpu_of(rg_backend *backend) {
    return (rg_gpu *)backend;
}

/* Turns a CUDA result into a status; `doing` completes "CUDA failed while ...". */
rg_status rg_cuda(cudaError_t result, const char *doing);

/* Has what `later` is given from now on wait for what `earlier` has been given. */
rg_status rg_gpu_follow(const rg_gpu *gpu, cudaStream_t earlier, cudaStream_t later);

/* A stream whose blocks start before those of the others. */
rg_status rg_gpu_urgent_stream(rg_gpu *gpu, cudaStream_t *stream);

/* These do early what the first multiply would wait milliseconds for. They may run on other
 * threads, beside any use of the backend. */
void rg_gpu_warm_pool(rg_gpu *gpu);
void rg_gpu_load_kernels(rg_type type);

/* Runs both on threads that the backend joins when it closes. */
void rg_gpu_start_warming(rg_backend *backend, rg_type type);

void rg_gpu_close(rg_backend *backend);

/* Fails, naming the CUDA_ARCH to use, if the build has no code for the device. */
rg_status rg_gpu_check_code(const rg_gpu *gpu);

extern const rg_memory_ops rg_gpu_memory_ops;
extern const rg_row_ops rg_gpu_row_ops;
extern const struct rg_move_ops rg_gpu_move_ops;
extern const struct rg_value_ops rg_gpu_value_ops;
extern const struct rg_import_ops rg_gpu_import_ops;
extern const rg_kernel_ops rg_gpu_kernel_ops;
extern const rg_kernel_ops rg_cusparse_kernel_ops;

rg_status rg_gpu_prune(rg_backend *backend, rg_type type, const rg_pruning *pruning,
                       const rg_csr *c, rg_csr *kept);
void rg_cusparse_close(rg_gpu *gpu);

RG_END_C

#endif
