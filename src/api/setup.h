/* Choosing what a context runs on. */
#ifndef RG_API_SETUP_H
#define RG_API_SETUP_H

#include "api/handles.h"

/* Collective. Picks the threads, and opens the host's backend. */
rg_status rg_set_up_host(rowgemm_context *context, void *stream, const rowgemm_options *options);
/* Collective and optional. Starts the GPU on another thread. Unless every rank has one to start, it
 * finishes instead, so that a refusal or a fall back does not wait. */
rg_status rg_set_up_start(rowgemm_context *context);
/* Collective. Picks the backend, device, budget and transport, and completes the setup. */
rg_status rg_set_up_finish(rowgemm_context *context);
/* Local. Frees what an unfinished set-up holds. */
void rg_set_up_release(rowgemm_context *context);

/* The default budget of a rank that has this much of a GPU. */
int64_t rg_gpu_budget(int64_t free_bytes);

#endif
