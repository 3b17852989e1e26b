#include "gpu/start.h"

#include "core/arrays.h"
#include "core/memory.h"
#include "gpu/copier.h"
#include "gpu/device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct rg_gpu_start {
    rg_gpu_request request;
    pthread_t thread;
    rg_backend *backend;
    rg_status status;
    char message[RG_MESSAGE_BYTES];
};

rg_status rg_gpu_start_now(const rg_gpu_request *request, rg_backend **backend) {
    int devices = 0;
    RG_TRY(rg_gpu_count(&devices));
    int device = request->device % devices;
    RG_TRY(rg_gpu_open(device, request->stream, request->use_cusparse, backend));
    *rg_gpu_copier(*backend) =
        (rg_copier){.threads = (int)rg_least(request->threads, RG_COPIER_THREADS),
                    .device = device,
                    .stream = rg_gpu_of(*backend)->aside_stream};
    return RG_OK;
}

static void *open_and_warm(void *argument) {
    rg_gpu_start *start = argument;
    const rg_gpu_request *request = &start->request;
    start->status = rg_gpu_start_now(request, &start->backend);
    (void)snprintf(start->message, sizeof start->message, "%s", rg_message());
    if (start->status == RG_OK)
        rg_gpu_start_warming(start->backend, request->type);
    return NULL;
}

rg_status rg_gpu_start_begin(const rg_gpu_request *request, rg_gpu_start **start) {
    RG_TRY(rg_host_alloc_zeroed(1, sizeof **start, start, "starting the GPU"));
    (*start)->request = *request;
    int error = pthread_create(&(*start)->thread, NULL, open_and_warm, *start);
    if (!error)
        return RG_OK;
    free(*start);
    *start = NULL;
    return rg_fail(RG_NO_MEMORY, "cannot start a thread for the GPU: %s", strerror(error));
}

rg_status rg_gpu_start_end(rg_gpu_start *start, rg_backend **backend) {
    char *buffers = rg_copier_make_buffers(start->request.threads); /* while waiting anyway */
    pthread_join(start->thread, NULL);
    *backend = start->backend;
    if (*backend)
        rg_gpu_copier(*backend)->buffers = buffers;
    else
        free(buffers);
    rg_status status =
        start->status == RG_OK
            ? rg_cuda(cudaSetDevice(rg_gpu_describe(*backend)->device), "selecting the GPU")
            : rg_fail(start->status, "%s", start->message);
    free(start);
    return status;
}
