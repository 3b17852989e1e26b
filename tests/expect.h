/* For test programs on the public API. */
#ifndef TESTS_EXPECT_H
#define TESTS_EXPECT_H

#include "rowgemm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == ROWGEMM_OK)
#define FAILS(call, status, part) EXPECT((call) == (status) && strstr(rowgemm_message(), part))

static inline void expect(bool holds, const char *text, int line) {
    if (holds)
        return;
    (void)fprintf(stderr, "line %d: %s (latest message: %s)\n", line, text, rowgemm_message());
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

static inline rowgemm_matrix *generated(rowgemm_context *context, const char *name) {
    rowgemm_matrix *matrix = NULL;
    OK(rowgemm_matrix_read(context, name, &matrix));
    return matrix;
}

#endif
