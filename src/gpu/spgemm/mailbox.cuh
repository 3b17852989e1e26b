/* Where a tally comes from, and how it reaches the host. */
#ifndef RG_GPU_SPGEMM_MAILBOX_CUH
#define RG_GPU_SPGEMM_MAILBOX_CUH

#include "gpu/device.h"
#include "gpu/spgemm/args.cuh"

namespace rg {

/* In pinned host memory. Only the latest letter is ever awaited. */
struct Mailbox {
    Tally tally;
    volatile uint32_t posted;
    uint32_t awaited;
};
static_assert(sizeof(Mailbox) <= RG_GPU_MAILBOX_BYTES);

struct Letter {
    Mailbox *box; /* NULL posts nothing */
    uint32_t ticket;
};

/* Points args.tally at zeros. Kernels that are launched later must not use an earlier tally. */
rg_status take_tally(rg_gpu *gpu, Args &args);

/* The ticket follows the tally, so the host need not wait for the end of the kernel. */
__device__ inline void post(const Tally *tally, Letter letter) {
    for (unsigned word = threadIdx.x; word < sizeof(Tally) / sizeof(uint32_t); word += blockDim.x)
        reinterpret_cast<uint32_t *>(&letter.box->tally)[word] =
            reinterpret_cast<const uint32_t *>(tally)[word];
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence_system();
        letter.box->posted = letter.ticket;
    }
}

/* For the next kernel to post. gpu->tally_posted must be recorded after it. */
Letter next_letter(rg_gpu *gpu);

/* Awaits the latest letter. */
rg_status await_tally(rg_gpu *gpu, Tally &tally);

} // namespace rg

#endif
