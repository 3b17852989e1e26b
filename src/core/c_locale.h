/* Numbers are read and written with a decimal point, whatever locale the caller has set. */
#ifndef RG_CORE_C_LOCALE_H
#define RG_CORE_C_LOCALE_H

#include <locale.h>

/* Switches this thread alone, and returns what to give rg_leave_c_locale. */
static inline locale_t rg_enter_c_locale(void) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? uselocale(plain) : (locale_t)0;
}

static inline void rg_leave_c_locale(locale_t callers) {
    if (callers)
        freelocale(uselocale(callers));
}

#endif
