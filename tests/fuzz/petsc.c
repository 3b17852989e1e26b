/* libFuzzer target: PETSc's binary format. */
#include "read.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return check_read(".bin", "\0\x12\x7b\x50", 4, data, size);
}
