/* How a tally reaches the host. */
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

/* Posts args.tally from `stream`, and groups the rows by bin in `list` unless that is NULL. */
rg_status post_tally(rg_gpu *gpu, const Args &args, int32_t *list, cudaStream_t stream);

/* The list may still be incomplete on return; gpu->tally_posted marks its end. */
rg_status await_tally(rg_gpu *gpu, Tally &tally);

inline rg_status fetch_tally(rg_gpu *gpu, const Args &args, int32_t *list, Tally &tally) {
    RG_TRY(post_tally(gpu, args, list, gpu->stream));
    return await_tally(gpu, tally);
}

} // namespace rg

#endif
