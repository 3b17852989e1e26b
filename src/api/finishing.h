/* The options that finish a batch. */
#ifndef RG_API_FINISHING_H
#define RG_API_FINISHING_H

#include "api/options.h"
#include "dist/multiply/finishing.h"

/* Local. Fails on options that do not go together or with the type. */
rg_status rg_finishing_for(const rowgemm_options *options, rg_type type, rg_finishing *finishing);

#endif
