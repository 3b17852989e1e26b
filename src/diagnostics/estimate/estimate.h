/* Predicts a multiply on another machine, as docs/diagnostics.md describes. */
#ifndef RG_DIAGNOSTICS_ESTIMATE_ESTIMATE_H
#define RG_DIAGNOSTICS_ESTIMATE_ESTIMATE_H

#include "diagnostics/estimate/forecast.h"

typedef struct rg_question {
    int count;
    const int *ranks;
    int ranks_per_host;
    int64_t gpu_bytes, budget_bytes; /* of each GPU, and the default budget on an idle one */
    const rg_machine *machine;       /* or NULL */
    bool reordered;                  /* some operand is, which the answer passes on */
} rg_question;

/* Local. */
rg_status rg_check_question(const rg_question *question);

/* Collective. `operands` and `generators` have a place for the mask after the `count` operands.
 * Their shapes match. Where a generator has a kind, its matrix has only a shape and a type. Rank 0
 * gets `json`, to be freed even on failure. */
rg_status rg_estimate(rg_team *team, const rg_matrix *const *operands,
                      const rg_generator *generators, int count, const rg_chain_options *options,
                      const rg_question *question, char **json);

/* Local. Its second half, for a forecast whose rows are done. */
rg_status rg_answer(const rg_forecast *forecast, const rg_question *question, char **json);

#endif
