/* The options that choose a result's row blocks. */
#ifndef RG_API_MOVES_H
#define RG_API_MOVES_H

#include "api/handles.h"
#include "dist/multiply/partition.h"

/* What the option partition says. */
rg_partition rg_partition_for(const rowgemm_options *options);

#endif
