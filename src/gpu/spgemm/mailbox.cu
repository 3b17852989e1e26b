#include "gpu/spgemm/mailbox.cuh"

#include <chrono>
#include <cstring>

namespace rg {
namespace {

rg_status check_on(cudaEvent_t event) {
    const char *doing = "analysing the rows";
    unsigned flags = 0;
    RG_TRY(rg_cuda(cudaGetDeviceFlags(&flags), doing));
    bool spins = (flags & (cudaDeviceScheduleYield | cudaDeviceScheduleBlockingSync)) == 0;
    cudaError_t result = spins ? cudaEventQuery(event) : cudaEventSynchronize(event);
    if (result != cudaErrorNotReady)
        return rg_cuda(result, doing);
    (void)cudaGetLastError(); /* or the next launch would report it */
    return RG_OK;
}

} // namespace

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
    return {static_cast<Mailbox *>(gpu->tally_mailbox), ++gpu->ticket};
}

/* Watching the mailbox is some microseconds quicker than the event, which reports failures, and
 * which takes over if the application has told CUDA not to spin. */
rg_status await_tally(rg_gpu *gpu, Tally &tally) {
    using Clock = std::chrono::steady_clock;
    constexpr auto between_checks = std::chrono::microseconds(200);
    const auto *box = static_cast<const Mailbox *>(gpu->tally_mailbox);
    uint32_t words[POSTED_WORDS];
    Clock::time_point check = Clock::now() + between_checks;
    for (int at = 0; at < POSTED_WORDS;) {
        uint64_t word = box->words[at];
        if (word >> 32 == gpu->ticket) {
            words[at++] = uint32_t(word);
        } else if (Clock::now() > check) {
            RG_TRY(check_on(gpu->tally_posted));
            check = Clock::now() + between_checks;
        }
    }
    memcpy(&tally, words, sizeof words);
    return RG_OK;
}

} // namespace rg
