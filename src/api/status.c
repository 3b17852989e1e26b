#include "api/status.h"

#define SAME_CODE(name) _Static_assert((int)RG_##name == (int)ROWGEMM_##name, #name)
SAME_CODE(OK);
SAME_CODE(BAD_INPUT);
SAME_CODE(UNSUPPORTED);
SAME_CODE(NO_MEMORY);
SAME_CODE(IO_FAILED);
SAME_CODE(DEVICE_FAILED);
SAME_CODE(COMM_FAILED);
SAME_CODE(INTERRUPTED);
SAME_CODE(WRONG_RESULT);

const char *rowgemm_message(void) {
    return rg_message();
}

rowgemm_status rowgemm_fail(rowgemm_status status, const char *message) {
    return rg_public(rg_fail((rg_status)status, "%s", message ? message : ""));
}
