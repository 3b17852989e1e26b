/* libFuzzer target: NumPy's header and numbers. */
#include "read.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return check_read(".npy", "\x93NUMPY", 6, data, size);
}
