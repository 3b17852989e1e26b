#include "dist/matrix/row_block.h"

#include "core/cgroup.h"
#include "core/memory.h"
#include "dist/comm/blame.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* The kernel grants more memory than it has and kills the job later, so ask before allocating. */
static rg_status check_memory(rg_team *team, const rg_row_block *block, double entries) {
    const double gib = 1 << 30;
    double entry_bytes = (double)(block->entries.index_bytes + block->entries.value_bytes);
    double rank_bytes = (8 * (double)block->shape.rows + entry_bytes * entries) / team->size;
    if (rank_bytes < gib / 4)
        return RG_OK;
    MPI_Comm node = MPI_COMM_NULL;
    int node_ranks = 1;
    if (team->size > 1 && MPI_Comm_split_type(team->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                                              &node) == MPI_SUCCESS) {
        MPI_Comm_size(node, &node_ranks);
        MPI_Comm_free(&node);
    }
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double allowed = (double)rg_cgroup_limit_bytes("");
    bool confined = allowed < installed;
    double most = confined ? allowed : installed;
    if (rank_bytes * node_ranks <= most)
        return RG_OK;
    return rg_fail(RG_BAD_INPUT,
                   "%" PRId64 " rows and %.0f entries need %.1f GiB of memory on a node %s "
                   "%.1f GiB; if those sizes are right, %s",
                   block->shape.rows, entries, rank_bytes * node_ranks / gib,
                   confined ? "where the job's cgroup allows" : "that has", most / gib,
                   confined ? "ask for more memory or use more nodes" : "use more nodes");
}

rg_status rg_check_row_budget(rg_team *team, int64_t rows, int64_t budget_bytes) {
    int64_t share = rows / team->size + (rows % team->size > 0);
    rg_status status = RG_OK;
    /* No budget would help a share over the limit, which rg_row_block_open refuses. */
    int64_t bytes = share <= INT32_MAX ? (share + 1) * (int64_t)sizeof(int64_t) : 0;
    if (budget_bytes > 0 && bytes > budget_bytes)
        status =
            rg_fail(RG_NO_MEMORY,
                    "out of memory for the offsets of a rank's %" PRId64
                    " rows: a budget of at least %" PRId64 " bytes is needed, and it is %" PRId64
                    "; use more ranks, or try %" PRId64 "M, which leaves room to work",
                    share, bytes, budget_bytes, (4 * bytes >> 20) + 2);
    return rg_agree(team, status);
}

rg_status rg_row_block_open(rg_team *team, const rg_shape *shape, double entries,
                            rg_row_block *block) {
    *block = (rg_row_block){.shape = *shape, .entries = rg_entries_for(shape)};
    if (shape->rows > (int64_t)INT32_MAX * team->size)
        return rg_fail(RG_BAD_INPUT,
                       "%" PRId64 " rows are over the limit of %d rows for each rank; if that "
                       "size is right, use at least %" PRId64 " ranks",
                       shape->rows, INT32_MAX, (shape->rows - 1) / INT32_MAX + 1);
    block->first_row = rg_share_start(shape->rows, team->size, team->rank);
    block->rows = rg_share_start(shape->rows, team->size, team->rank + 1) - block->first_row;
    rg_status status = check_memory(team, block, entries);
    if (status == RG_OK)
        status = rg_host_alloc_zeroed(block->rows + 1, sizeof *block->offsets, &block->offsets,
                                      "row offsets");
    if (status == RG_OK)
        rg_prefer_huge_pages(block->offsets, (size_t)block->rows * sizeof *block->offsets);
    return rg_agree_blaming(team, status);
}

rg_status rg_row_block_finish(rg_team *team, rg_status status, rg_row_block *block,
                              rg_matrix *matrix) {
    rg_entries *entries = &block->entries;
    if (status == RG_OK && entries->capacity > entries->count)
        status = rg_entries_alloc_compressed(entries, entries->count);
    status = rg_agree(team, status);
    if (status == RG_OK) {
        bool wide = entries->index_bytes == 8;
        rg_csr csr = {.rows = block->rows,
                      .nnz = entries->count,
                      .offsets = block->offsets,
                      .columns = wide ? NULL : entries->columns,
                      .values = entries->values};
        status = rg_matrix_adopt(team, block->shape.cols, block->shape.type, &csr,
                                 wide ? entries->columns : NULL, matrix);
        block->offsets = NULL;
        entries->columns = NULL;
        entries->values = NULL;
    }
    rg_row_block_release(block);
    return status;
}

void rg_row_block_release(rg_row_block *block) {
    free(block->offsets);
    block->offsets = NULL;
    rg_entries_release(&block->entries);
}
