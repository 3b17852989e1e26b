/* Reads the clusters off a flow that has converged. */
#ifndef RG_APPS_ATTRACTORS_H
#define RG_APPS_ATTRACTORS_H

#include "apps/job.h"

/* Collective. The result of rowgemm_cluster. `vertices` has their names and order on its rows. */
rowgemm_matrix *rg_clusters_of(rg_job *job, rowgemm_matrix *flow, const rowgemm_matrix *vertices);

#endif
