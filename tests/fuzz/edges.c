/* libFuzzer target: edge lists. */
#include "read.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return check_read(".txt", "", 0, data, size);
}
