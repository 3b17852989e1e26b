/* Predicts a multiply on another machine, as docs/diagnostics.md describes. */
#ifndef RG_DIAGNOSTICS_ESTIMATE_ESTIMATE_H
#define RG_DIAGNOSTICS_ESTIMATE_ESTIMATE_H

#include "dist/multiply/chain.h"

typedef struct rg_machine {
    int ranks;
    int64_t gpu_bytes, budget_bytes; /* of each GPU, and the default budget on an idle one */
} rg_machine;

/* Collective. Of the options it reads the type, semiring, partition and transposes. Rank 0 gets
 * `json`, to be freed even on failure. */
rg_status rg_estimate(rg_team *team, const rg_matrix *const operands[2],
                      const rg_chain_options *options, rg_machine machine, char **json);

#endif
