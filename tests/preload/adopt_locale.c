/* Preloaded, it makes a program take its locale from the environment, as many callers do. */
#include <locale.h>
#include <stdlib.h>

__attribute__((constructor)) static void adopt_locale(void) {
    if (!setlocale(LC_ALL, ""))
        abort();
}
