/* libFuzzer target: Matrix Market, and what is refused by its signature. */
#include "read.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return check_read(".mtx", "", 0, data, size);
}
