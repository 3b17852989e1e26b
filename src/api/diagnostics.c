/* The doctor. */
#include "api/product.h"
#include "diagnostics/doctor/doctor.h"

#include <stdlib.h>

rowgemm_status rg_text_outcome(rowgemm_context *context, rg_status status, char **json) {
    if (status != RG_OK) {
        free(*json);
        *json = NULL;
    }
    return rg_outcome(context, status);
}

rowgemm_status rowgemm_doctor(rowgemm_context *context, const char *directory, char **json) {
    if (json)
        *json = NULL;
    RG_ENTER(context, json ? NULL : "the place for the text");
    rg_require_same_name(context, directory && directory[0] ? directory : ".");
    return rg_text_outcome(
        context, rg_doctor(&context->setup, context->transport, context->node, directory, json),
        json);
}

rowgemm_status rowgemm_measure_machine(rowgemm_context *context, char **json) {
    if (json)
        *json = NULL;
    RG_ENTER(context, json ? NULL : "the place for the text");
    return rg_text_outcome(context, rg_measure_machine(&context->setup, context->transport, json),
                           json);
}
