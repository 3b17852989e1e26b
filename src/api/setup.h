/* Choosing what a context runs on. */
#ifndef RG_API_SETUP_H
#define RG_API_SETUP_H

#include "api/handles.h"

/* Collective. Picks the threads, backend, device, budget and transport, and fills in the setup. */
rg_status rg_set_up(rowgemm_context *context, void *stream, const rowgemm_options *options);

/* The default budget of a rank that has this much of a GPU. */
int64_t rg_gpu_budget(int64_t free_bytes);

#endif
