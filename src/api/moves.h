/* The options that choose a result's row blocks. */
#ifndef RG_API_MOVES_H
#define RG_API_MOVES_H

#include "api/handles.h"
#include "dist/multiply/partition.h"

/* What the option partition says. */
rg_partition rg_partition_for(const rowgemm_options *options);

/* Collective. As rg_agree, and fails unless all ranks or none have set local-rows. */
rg_status rg_agree_on_local_rows(rg_team *team, rg_status status, const rowgemm_options *options);

#endif
