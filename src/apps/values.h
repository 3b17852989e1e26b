/* Refuses the values that an application can make nothing of, and says where the first is. */
#ifndef RG_APPS_VALUES_H
#define RG_APPS_VALUES_H

#include "apps/job.h"

/* Collective. Fails on a weight that is complex, negative, infinite or NaN. */
void rg_check_weights(rg_job *job, rowgemm_matrix *graph);

/* Collective. Fails on an infinity or a NaN in a real matrix, which `what` names. */
void rg_check_finite(rg_job *job, rowgemm_matrix *matrix, const char *what);

#endif
