/* Error codes, and the message that explains the calling thread's latest one. */
#ifndef RG_CORE_STATUS_H
#define RG_CORE_STATUS_H

#include "core/linkage.h"

RG_BEGIN_C

typedef enum rg_status {
    RG_OK = 0,
    RG_BAD_INPUT,   /* an argument, file or path that the caller can correct */
    RG_UNSUPPORTED, /* valid, but not with this build, backend or machine */
    RG_NO_MEMORY,
    RG_IO_FAILED,
    RG_DEVICE_FAILED,
    RG_COMM_FAILED,
    RG_INTERRUPTED,
    RG_WRONG_RESULT,
    /* A backend's budget, or the memory behind it, is too small, so smaller pieces of the work may
     * fit. Callers of the library see RG_NO_MEMORY. */
    RG_OVER_BUDGET,
} rg_status;

enum { RG_MESSAGE_BYTES = 2048 };

/* Records the message and returns `status`. The arguments may include rg_message(). */
rg_status rg_fail(rg_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

const char *rg_message(void);

#define RG_TRY(call)                                                                               \
    do {                                                                                           \
        rg_status rg_tried = (call);                                                               \
        if (rg_tried != RG_OK)                                                                     \
            return rg_tried;                                                                       \
    } while (0)

/* For functions with a `status` variable and one clean-up path, labelled `done`. */
#define RG_CHECK(call)                                                                             \
    do {                                                                                           \
        status = (call);                                                                           \
        if (status != RG_OK)                                                                       \
            goto done;                                                                             \
    } while (0)

RG_END_C

#endif
