#include "gpu/spgemm/mailbox.cuh"

#include <atomic>
#include <chrono>

namespace rg {

/* They are cleared many at a time, since a small multiply would feel one more launch. */
rg_status take_tally(rg_gpu *gpu, Args &args) {
    if (gpu->clear_tallies == 0) {
        RG_TRY(gpu->backend.memory->zero(&gpu->backend, gpu->tallies, RG_GPU_TALLIES_BYTES));
        gpu->clear_tallies = RG_GPU_TALLIES_BYTES / sizeof(Tally);
    }
    args.tally = static_cast<Tally *>(gpu->tallies) + --gpu->clear_tallies;
    return RG_OK;
}

Letter next_letter(rg_gpu *gpu) {
    auto *box = static_cast<Mailbox *>(gpu->tally_mailbox);
    do
        box->awaited++;
    while (box->awaited == box->posted); /* a new mailbox may hold anything */
    return {box, box->awaited};
}

/* Watching the mailbox is some microseconds quicker than the event, which reports failures and
 * waits as the application has told CUDA to. */
rg_status await_tally(rg_gpu *gpu, Tally &tally) {
    using Clock = std::chrono::steady_clock;
    const auto *box = static_cast<const Mailbox *>(gpu->tally_mailbox);
    Clock::time_point until = Clock::now() + std::chrono::microseconds(200);
    while (box->posted != box->awaited && Clock::now() < until)
        continue;
    if (box->posted != box->awaited)
        RG_TRY(rg_cuda(cudaEventSynchronize(gpu->tally_posted), "analysing the rows"));
    std::atomic_thread_fence(std::memory_order_acquire);
    tally = box->tally;
    return RG_OK;
}

} // namespace rg
