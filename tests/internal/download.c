/* Downloads seeded blocks in chunks of every size, and compares them: download BACKEND */
#include "rig.h"

#include "core/block.h"
#include "dist/matrix/download.h"

#include <unistd.h>

enum { TRIALS = 60, BLOCKS = 3, MOST_ROWS = 200, LONG_ROW = 300, WAITS = 20000 };

static rg_csr random_block(rg_type type) {
    rg_csr block = {.rows = below(MOST_ROWS), .cols = 9};
    REQUIRE(rg_host_alloc_zeroed(block.rows + 1, sizeof(int64_t), &block.offsets, "") == RG_OK);
    for (int64_t i = 0; i < block.rows; i++)
        block.offsets[i + 1] = block.nnz += below(one_in(20) ? LONG_ROW : 4);
    REQUIRE(rg_csr_alloc_entries(rig.team.host, type, &block, "") == RG_OK);
    for (int64_t e = 0; e < block.nnz; e++)
        block.columns[e] = below(1 << 30);
    for (size_t i = 0; i < (size_t)block.nnz * rg_type_bytes(type); i++)
        ((unsigned char *)block.values)[i] = (unsigned char)below(256);
    return block;
}

static rg_csr uploaded(const rg_csr *host, rg_type type) {
    rg_backend *to = rig.backend, *from = rig.team.host;
    rg_csr block = {host->rows, host->cols, .nnz = host->nnz};
    REQUIRE(rg_csr_alloc(to, type, &block, "") == RG_OK);
    REQUIRE(rg_copy(to, block.offsets, from, host->offsets, host->rows + 1, 8) == RG_OK);
    REQUIRE(rg_copy(to, block.columns, from, host->columns, host->nnz, 4) == RG_OK);
    REQUIRE(rg_copy(to, block.values, from, host->values, host->nnz, rg_type_bytes(type)) == RG_OK);
    REQUIRE(to->memory->finish(to) == RG_OK);
    return block;
}

static void require_next_to_come_unasked(rg_download *download) {
    int filled = 0;
    for (int i = 0; i < WAITS && sem_getvalue(&download->filled, &filled) == 0 && !filled; i++)
        usleep(500);
    REQUIRE(filled == 1);
}

static void require_rows(const rg_csr *chunk, const rg_csr *host, int64_t row, rg_type type) {
    size_t first = (size_t)host->offsets[row], nnz = (size_t)chunk->nnz, size = rg_type_bytes(type);
    REQUIRE(chunk->rows > 0 && row + chunk->rows <= host->rows);
    REQUIRE(chunk->nnz == chunk->offsets[chunk->rows]);
    for (int64_t i = 0; i <= chunk->rows; i++)
        REQUIRE(chunk->offsets[i] == host->offsets[row + i] - host->offsets[row]);
    REQUIRE(memcmp(chunk->columns, host->columns + first, 4 * nnz) == 0);
    REQUIRE(!size || memcmp(chunk->values, (char *)host->values + first * size, nnz * size) == 0);
}

static void try_block(rg_download *download, rg_type type, int64_t entries) {
    rg_csr host = random_block(type), block = uploaded(&host, type), chunk = {0};
    int64_t wanted = one_in(4) ? host.rows / 2 : host.rows;
    REQUIRE(rg_download_start(download, rig.backend, type, &block, entries) == RG_OK);
    for (int64_t row = 0; row < wanted; row += chunk.rows) {
        REQUIRE(rg_download_next(download, &chunk) == RG_OK);
        if (row + chunk.rows < host.rows && one_in(8))
            require_next_to_come_unasked(download);
        REQUIRE(chunk.rows == 1 || chunk.nnz <= entries);
        require_rows(&chunk, &host, row, type);
    }
    rg_download_stop(download);
    rg_csr_release(rig.backend, &block);
    rg_csr_release(rig.team.host, &host);
}

int main(int argc, char **argv) {
    rig_open(&argc, &argv);
    for (rig.seed = 0; rig.seed < TRIALS; rig.seed++) {
        random_state = (uint64_t)rig.seed;
        int64_t entries = 1 << below(12);
        rg_download download = {0};
        for (int i = 0; i < BLOCKS; i++)
            try_block(&download, (rg_type)(rig.seed % RG_TYPE_COUNT), entries);
        rg_download_close(&download);
    }
    rig_close();
    printf("passed\n");
    return 0;
}
