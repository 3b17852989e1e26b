/* Checks a product as its rows stream past, sharing no code with the kernels or the fetch. */
#ifndef RG_DIAGNOSTICS_VERIFY_VERIFY_H
#define RG_DIAGNOSTICS_VERIFY_VERIFY_H

#include "diagnostics/verify/expect.h"

/* The rows that each check could judge. The order and range of columns are checked in all. */
typedef struct rg_verify_result {
    int64_t rows_projected;  /* compared as C.x against A.(B.x) */
    int64_t rows_recomputed; /* compared entry by entry */
    bool values_unchecked;   /* there are values, and neither check could judge any of them */
} rg_verify_result;

typedef struct rg_verifier rg_verifier;

/* Keeps a copy of `task`; what it points to must last until the sink's `begin` has returned. */
rg_status rg_verify_open(rg_team *team, const rg_verify_task *task, rg_verifier **verifier);

/* Give this sink every row of the product. A wrong row is reported by rg_verify_finish. */
rg_sink *rg_verify_sink(rg_verifier *verifier);

/* Collective. Fails with RG_WRONG_RESULT and the first difference. */
rg_status rg_verify_finish(rg_verifier *verifier, rg_verify_result *result);

/* Takes NULL. */
void rg_verify_close(rg_verifier *verifier);

#endif
