/* Stands in for matio.c in a build without matio. */
#include "io/matlab/matlab.h"

static rg_status refuse(void) {
    return rg_fail(RG_BAD_INPUT,
                   "reading a MATLAB format before 7.3 needs matio, which this build lacks; run "
                   "./bootstrap, or install it and build again with MATIO=1. Or save the matrix "
                   "again with save(FILE, NAME, '-v7.3')");
}

rg_status rg_matlab_contents(const char *file, const char *wanted, rg_contents *contents) {
    (void)file, (void)wanted, (void)contents;
    return refuse();
}

rg_status rg_matlab_read(rg_team *team, const char *file, const char *wanted,
                         const rg_read_options *options, rg_matrix *matrix) {
    (void)team, (void)file, (void)wanted, (void)options, (void)matrix;
    return refuse();
}

void rg_matio_version(int version[3]) {
    version[0] = version[1] = version[2] = 0;
}
