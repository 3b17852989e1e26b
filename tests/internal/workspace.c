/* Counts long rows of many densities with no more memory than workspace_bytes asks for:
 * workspace BACKEND SHARED_BYTES. Prints the number of counts. */
#include "core/block.h"
#include "core/limits.h"
#include "rig.h"

enum { ROWS = 16, LENGTH = 1 << 15 };

static void *put(const void *from, size_t bytes) {
    void *memory = NULL;
    REQUIRE(rg_alloc(rig.backend, 1, bytes, &memory, "a test") == RG_OK);
    REQUIRE(rig.backend->memory->upload(rig.backend, memory, from, bytes) == RG_OK);
    return memory;
}

/* Each row has `length` evenly spread columns. If `dealt`, the rows share none of them. */
static rg_csr make_pattern(int rows, int length, int64_t cols, bool dealt) {
    static int64_t offsets[ROWS + 1];
    static int32_t columns[LENGTH];
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < length; j++)
            columns[offsets[i] + j] = (int32_t)(j * cols / length + (dealt ? i : 0));
        offsets[i + 1] = offsets[i] + length;
    }
    return (rg_csr){.rows = rows,
                    .cols = cols,
                    .nnz = offsets[rows],
                    .offsets = put(offsets, sizeof offsets),
                    .columns = put(columns, sizeof columns)};
}

static void count_within_workspace(rg_type type, int64_t cols) {
    rg_backend *backend = rig.backend;
    int64_t lengths[ROWS] = {0}, products = 0;
    int64_t *counted = put(lengths, sizeof lengths);
    rg_spgemm spgemm = {.a = make_pattern(ROWS, 2, 2, false),
                        .b = make_pattern(2, LENGTH / 2, cols, true),
                        .type = type};
    backend->budget_bytes = backend->used_bytes + backend->kernel->workspace_bytes(
                                                      backend, type, ROWS, (int64_t)ROWS * LENGTH);
    REQUIRE(backend->kernel->count(backend, &spgemm, counted, &products, NULL) == RG_OK);
    backend->budget_bytes = INT64_MAX;
    REQUIRE(backend->memory->download(backend, lengths, counted, sizeof lengths) == RG_OK);
    for (int i = 0; i < ROWS; i++)
        REQUIRE(lengths[i] == LENGTH);
    rg_csr_release(backend, &spgemm.a);
    rg_csr_release(backend, &spgemm.b);
    rg_release(backend, counted);
}

int main(int argc, char **argv) {
    if (argc > 2)
        rg_limits.shared_bytes = strtol(argv[2], NULL, 10);
    rig_open(&argc, &argv);
    for (int64_t cols = LENGTH; cols <= INT32_MAX; cols += cols / 8, rig.seed += 2) {
        count_within_workspace(RG_F32, cols);
        count_within_workspace(RG_C128, cols);
    }
    printf("%d\n", rig.seed);
    rig_close();
    return 0;
}
