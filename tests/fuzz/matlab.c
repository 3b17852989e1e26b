/* libFuzzer target: the variables of a MATLAB 5 file. */
#include "read.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char header[128] = "MATLAB 5.0 MAT-file";
    memcpy(header + 124, (char[]){0, 1, 'I', 'M'}, 4);
    return check_read(".mat", header, sizeof header, data, size);
}
