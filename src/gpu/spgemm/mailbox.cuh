/* Where a tally comes from, and how it reaches the host. */
#ifndef RG_GPU_SPGEMM_MAILBOX_CUH
#define RG_GPU_SPGEMM_MAILBOX_CUH

#include "gpu/device.h"
#include "gpu/spgemm/args.cuh"

#include <cstddef>

namespace rg {

constexpr int POSTED_WORDS = offsetof(Tally, listed) / sizeof(uint32_t);

/* In pinned host memory. Each word of the tally travels below the letter's ticket, so the host can
 * tell when it has them all, and the kernel need not wait for them to arrive. */
struct Mailbox {
    volatile uint64_t words[POSTED_WORDS];
};
static_assert(sizeof(Mailbox) <= RG_GPU_MAILBOX_BYTES);

struct Letter {
    Mailbox *box; /* NULL posts nothing */
    uint32_t ticket;
};

/* Points args.tally at zeros. Kernels that are launched later must not use an earlier tally. */
rg_status take_tally(rg_gpu *gpu, Args &args);

/* For a whole block. */
__device__ inline void post(const Tally *tally, Letter letter) {
    for (unsigned at = threadIdx.x; at < POSTED_WORDS; at += blockDim.x)
        letter.box->words[at] =
            uint64_t(letter.ticket) << 32 | reinterpret_cast<const uint32_t *>(tally)[at];
}

/* For the next kernel to post. gpu->tally_posted must be recorded after it. */
Letter next_letter(rg_gpu *gpu);

/* Awaits the latest letter. */
rg_status await_tally(rg_gpu *gpu, Tally &tally);

} // namespace rg

#endif
