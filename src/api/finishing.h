/* The options that finish a batch. These calls are local, and fail on options that do not go
 * together or with the type. */
#ifndef RG_API_FINISHING_H
#define RG_API_FINISHING_H

#include "api/options.h"
#include "dist/multiply/finishing.h"

rg_status rg_finishing_for(const rg_team *team, const rowgemm_options *options, rg_type type,
                           rg_finishing *finishing);

rg_status rg_check_power(rg_type type, double exponent);

/* `what` names the call or option. */
rg_status rg_check_has_values(rg_type type, const char *what);
rg_status rg_check_ordered(rg_type type, const char *what);
rg_status rg_refuse_to_verify(const char *what);

#endif
