/* What the readers' libFuzzer targets share: any bytes are refused or give a well-formed matrix,
 * and the same one however they are cut into buffers. One rank needs no MPI_Init. */
#include "core/limits.h"
#include "io/read.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A few bytes may rightly ask for two billion rows. Let that fail as memory would. */
const char *__asan_default_options(void) {
    return "allocator_may_return_null=1:max_allocation_size_mb=48";
}

static void require(bool holds) {
    if (!holds)
        abort();
}

static void check_rows(const rg_matrix *matrix) {
    const rg_csr *block = &matrix->block;
    require(block->offsets[0] == 0 && block->offsets[block->rows] == matrix->nnz);
    for (int64_t row = 0; row < block->rows; row++) {
        int64_t previous = -1;
        for (int64_t e = block->offsets[row]; e < block->offsets[row + 1]; e++) {
            int64_t column = rg_matrix_column(matrix, e);
            require(previous < column && column < matrix->cols);
            previous = column;
        }
    }
}

static void check_equal(const rg_matrix *a, const rg_matrix *b) {
    require(a->rows == b->rows && a->cols == b->cols && a->nnz == b->nnz && a->type == b->type);
    require(memcmp(a->block.offsets, b->block.offsets, 8 * (size_t)a->rows) == 0);
    require(memcmp(a->block.columns, b->block.columns, 4 * (size_t)a->nnz) == 0);
    require(a->type == RG_BOOL ||
            memcmp(a->block.values, b->block.values, rg_type_bytes(a->type) * a->nnz) == 0);
}

static char path[64];

static void remove_input(void) {
    unlink(path);
}

/* Reads a file of that ending which holds `start` and then `data`. */
static int check_read(const char *ending, const char *start, size_t start_bytes, const void *data,
                      size_t size) {
    if (!*path) {
        (void)snprintf(path, sizeof path, "/tmp/rowgemm-fuzz-XXXXXX%s", ending);
        require(close(mkstemps(path, (int)strlen(ending))) == 0 && atexit(remove_input) == 0);
    }
    int file = open(path, O_WRONLY);
    require(write(file, start, start_bytes) == (ssize_t)start_bytes &&
            write(file, data, size) == (ssize_t)size && ftruncate(file, start_bytes + size) == 0);
    close(file);
    rg_team team = {.size = 1, .host = &(rg_backend){.plain_memory = true}};
    rg_matrix matrices[2] = {{0}};
    rg_status statuses[2];
    for (int i = 0; i < 2; i++) {
        rg_limits.io_bytes = i == 0 ? 1 << 16 : 24 + (int64_t)size % 16;
        statuses[i] = rg_read(&team, path, (rg_read_options){.threads = 1, .budget_bytes = 1 << 20},
                              &matrices[i]);
        require(statuses[i] == RG_OK || statuses[i] == RG_BAD_INPUT || statuses[i] == RG_NO_MEMORY);
    }
    require((statuses[0] == RG_OK) == (statuses[1] == RG_OK));
    if (statuses[0] == RG_OK) {
        check_rows(&matrices[0]);
        check_equal(&matrices[0], &matrices[1]);
    }
    rg_matrix_release(&matrices[0]);
    rg_matrix_release(&matrices[1]);
    return 0;
}
