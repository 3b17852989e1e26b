#include "core/status.h"

#include "core/c_locale.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[RG_MESSAGE_BYTES];

rg_status rg_fail(rg_status status, const char *format, ...) {
    char text[RG_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    locale_t callers = rg_enter_c_locale();
    (void)vsnprintf(text, sizeof text, format, arguments);
    rg_leave_c_locale(callers);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
    return status;
}

const char *rg_message(void) {
    return message;
}
