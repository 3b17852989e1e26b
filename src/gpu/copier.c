#include "gpu/copier.h"

#include "core/arrays.h"

#include <stdlib.h>
#include <sys/mman.h>

/* Pinning takes time for each megabyte. Smaller buffers spend their time in CUDA calls. */
enum { LEAST_BYTES = 4 << 20, BUFFER_BYTES = 1 << 20 };
enum { PAGE_BYTES = 4 << 10, HUGE_PAGE_BYTES = 2 << 20 };

/* One thread's share of a copy. */
typedef struct lane {
    char *to;
    const char *from;
    int64_t bytes;
    char *buffers;
    cudaEvent_t *idle;
    cudaStream_t stream;
} lane;

typedef cudaError_t lane_copy(const lane *share);

static size_t bytes_for(int threads) {
    _Static_assert(2 * BUFFER_BYTES % HUGE_PAGE_BYTES == 0, "aligned_alloc wants whole pages");
    return (size_t)rg_least(threads, RG_COPIER_THREADS) * 2 * BUFFER_BYTES;
}

char *rg_copier_make_buffers(int threads) {
    char *buffers = threads < 2 ? NULL : aligned_alloc(HUGE_PAGE_BYTES, bytes_for(threads));
    if (!buffers)
        return NULL;
    (void)madvise(buffers, bytes_for(threads), MADV_HUGEPAGE);
    for (size_t at = 0; at < bytes_for(threads); at += PAGE_BYTES)
        buffers[at] = 0;
    return buffers;
}

bool rg_copier_ready(rg_copier *copier) {
    if (!copier->buffers)
        copier->buffers = rg_copier_make_buffers(copier->threads);
    if (copier->pinned || !copier->buffers)
        return copier->pinned;
    cudaError_t result = cudaSuccess;
    for (int i = 0; i < 2 * copier->threads && result == cudaSuccess; i++)
        result = cudaEventCreateWithFlags(&copier->idle[i / 2][i % 2], cudaEventDisableTiming);
    /* After a fork, older kernels would move our next write to a page that the GPU does not see. */
    (void)madvise(copier->buffers, bytes_for(copier->threads), MADV_DONTFORK);
    if (result == cudaSuccess)
        result =
            cudaHostRegister(copier->buffers, bytes_for(copier->threads), cudaHostRegisterDefault);
    copier->pinned = result == cudaSuccess;
    if (!copier->pinned) {
        (void)cudaGetLastError();
        rg_copier_close(copier);
    }
    return copier->pinned;
}

void rg_copier_close(rg_copier *copier) {
    for (int i = 0; i < 2 * copier->threads && copier->idle[i / 2][i % 2]; i++)
        (void)cudaEventDestroy(copier->idle[i / 2][i % 2]);
    if (copier->pinned)
        (void)cudaHostUnregister(copier->buffers);
    if (copier->buffers)
        (void)madvise(copier->buffers, bytes_for(copier->threads), MADV_DOFORK);
    free(copier->buffers);
    *copier = (rg_copier){0};
}

/* A share goes in pieces, which use the two buffers in turn. `at` is where a piece starts. */
static int turn(int64_t at) {
    return (int)(at / BUFFER_BYTES % 2);
}

static char *buffer(const lane *share, int64_t at) {
    return share->buffers + (size_t)turn(at) * BUFFER_BYTES;
}

static size_t piece_bytes(const lane *share, int64_t at) {
    return (size_t)rg_least(BUFFER_BYTES, share->bytes - at);
}

static cudaError_t post(const lane *share, int64_t at, void *to, const void *from) {
    cudaError_t result =
        cudaMemcpyAsync(to, from, piece_bytes(share, at), cudaMemcpyDefault, share->stream);
    return result == cudaSuccess ? cudaEventRecord(share->idle[turn(at)], share->stream) : result;
}

static cudaError_t upload_share(const lane *share) {
    cudaError_t result = cudaSuccess;
    for (int64_t at = 0; at < share->bytes && result == cudaSuccess; at += BUFFER_BYTES) {
        if ((result = cudaEventSynchronize(share->idle[turn(at)])) != cudaSuccess)
            break;
        memcpy(buffer(share, at), share->from + at, piece_bytes(share, at));
        result = post(share, at, share->to + at, buffer(share, at));
    }
    return result;
}

static cudaError_t download_share(const lane *share) {
    cudaError_t result = post(share, 0, buffer(share, 0), share->from);
    for (int64_t at = 0; at < share->bytes && result == cudaSuccess; at += BUFFER_BYTES) {
        int64_t next = at + BUFFER_BYTES;
        if (next < share->bytes)
            result = post(share, next, buffer(share, next), share->from + next);
        if (result == cudaSuccess)
            result = cudaEventSynchronize(share->idle[turn(at)]);
        if (result == cudaSuccess)
            memcpy(share->to + at, buffer(share, at), piece_bytes(share, at));
    }
    return result;
}

static cudaError_t copy_in_shares(rg_copier *copier, lane_copy *copy, char *to, const char *from,
                                  int64_t bytes) {
    int64_t each = (bytes / copier->threads / PAGE_BYTES + 1) * PAGE_BYTES;
    int failure = cudaSuccess;
#pragma omp parallel for num_threads(copier->threads) reduction(max : failure)
    for (int i = 0; i < copier->threads; i++) {
        lane share = {to + i * each,
                      from + i * each,
                      rg_least(each, bytes - i * each),
                      copier->buffers + (size_t)i * 2 * BUFFER_BYTES,
                      copier->idle[i],
                      copier->stream};
        cudaError_t result = cudaSetDevice(copier->device);
        failure = (int)rg_most(failure, result == cudaSuccess ? copy(&share) : result);
    }
    cudaError_t waited = cudaStreamSynchronize(copier->stream);
    return failure == cudaSuccess ? waited : (cudaError_t)failure;
}

bool rg_copier_takes(rg_copier *copier, const void *host, size_t bytes) {
    struct cudaPointerAttributes memory;
    return bytes >= LEAST_BYTES && cudaPointerGetAttributes(&memory, host) == cudaSuccess &&
           memory.type == cudaMemoryTypeUnregistered && rg_copier_ready(copier);
}

cudaError_t rg_copier_upload(rg_copier *copier, void *to, const void *host, size_t bytes) {
    return copy_in_shares(copier, upload_share, to, host, (int64_t)bytes);
}

cudaError_t rg_copier_download(rg_copier *copier, void *host, const void *from, size_t bytes) {
    /* Faulting in fresh memory takes longer than the copy, unless its pages are huge. */
    size_t lead = -(uintptr_t)host % HUGE_PAGE_BYTES;
    (void)madvise((char *)host + lead, (bytes - lead) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES,
                  MADV_HUGEPAGE);
    return copy_in_shares(copier, download_share, host, from, (int64_t)bytes);
}
