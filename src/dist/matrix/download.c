#include "dist/matrix/download.h"

#include "core/arrays.h"
#include "core/memory.h"
#include "core/rows.h"

#include <stdio.h>
#include <stdlib.h>

enum { ALIGNMENT = 16 };

static int64_t aligned(int64_t bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static int64_t offset_bytes(const rg_download *download) {
    return aligned((download->rows + 1) * (int64_t)sizeof(int64_t));
}

static int64_t half_bytes(const rg_download *download) {
    return offset_bytes(download) + aligned(download->entries * rg_entry_bytes(download->type));
}

static rg_status copy_items(const rg_download *download, void *to, const void *from, int64_t first,
                            int64_t count, size_t size) {
    rg_backend *home = download->home;
    if (count == 0 || size == 0)
        return RG_OK;
    return home->memory->copy_aside(home, to, rg_item(from, first, size), (size_t)count * size);
}

/* Downloads the chunk that starts at `row`. */
static rg_status fill(const rg_download *download, int64_t row, char *half,
                      rg_download_slot *slot) {
    const rg_csr *block = &download->block;
    size_t value_bytes = rg_type_bytes(download->type);
    int64_t *offsets = (int64_t *)half;
    int64_t rows = rg_least(download->rows, block->rows - row);
    RG_TRY(copy_items(download, offsets, block->offsets, row, rows + 1, sizeof *offsets));
    int64_t first = offsets[0];
    rows = rg_last_within(offsets, rows, first + download->entries);
    for (int64_t i = 0; i <= rows; i++)
        offsets[i] -= first;
    int64_t nnz = offsets[rows];
    char *values = half + offset_bytes(download);
    if (nnz > download->entries) {
        RG_TRY(rg_host_resize(nnz, (size_t)rg_entry_bytes(download->type), &slot->long_row,
                              "a long row"));
        values = slot->long_row;
    }
    int32_t *columns = (int32_t *)(values + (size_t)nnz * value_bytes);
    slot->chunk = (rg_csr){rows, block->cols, nnz, offsets, columns, value_bytes ? values : NULL};
    RG_TRY(copy_items(download, columns, block->columns, first, nnz, sizeof *columns));
    return copy_items(download, values, block->values, first, nnz, value_bytes);
}

static void wait_for(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) /* a signal came */
        continue;
}

static void *fill_slots(void *argument) {
    rg_download *download = argument;
    rg_status status = RG_OK;
    for (int64_t row = 0, turn = 0; row < download->block.rows && status == RG_OK; turn ^= 1) {
        rg_download_slot *slot = &download->slots[turn];
        wait_for(&download->vacant);
        if (download->stopping)
            break;
        status = slot->status =
            fill(download, row, download->staging + turn * half_bytes(download), slot);
        if (status != RG_OK)
            (void)snprintf(download->message, sizeof download->message, "%s", rg_message());
        row += slot->chunk.rows;
        sem_post(&download->filled);
    }
    return NULL;
}

static void release_staging(rg_download *download) {
    if (download->staging)
        download->home->memory->release_staging(download->home, download->staging);
    download->staging = NULL;
}

/* A small block gets room for twice its size, so that the next is unlikely to need more. */
static rg_status reserve(rg_download *download, int64_t entries) {
    const rg_csr *block = &download->block;
    int64_t rows = entries / 4 + 1;
    if (download->staging && download->rows >= rg_least(rows, block->rows) &&
        download->entries >= rg_least(entries, block->nnz))
        return RG_OK;
    release_staging(download);
    download->rows = rg_most(download->rows, rg_least(rows, 2 * block->rows));
    download->entries = rg_most(download->entries, rg_least(entries, 2 * block->nnz));
    void *memory = NULL;
    RG_TRY(download->home->memory->allocate_staging(download->home,
                                                    (size_t)(2 * half_bytes(download)), &memory));
    download->staging = memory;
    return RG_OK;
}

rg_status rg_download_start(rg_download *download, rg_backend *home, rg_type type,
                            const rg_csr *block, int64_t chunk_entries) {
    download->home = home;
    download->type = type;
    download->block = *block;
    download->taken = 0;
    download->stopping = false;
    RG_TRY(reserve(download, chunk_entries));
    sem_init(&download->vacant, 0, 2);
    sem_init(&download->filled, 0, 0);
    int error = pthread_create(&download->thread, NULL, fill_slots, download);
    download->running = !error;
    return error ? rg_fail(RG_IO_FAILED, "cannot start the download thread: %s", strerror(error))
                 : RG_OK;
}

rg_status rg_download_next(rg_download *download, rg_csr *chunk) {
    if (download->taken > 0)
        sem_post(&download->vacant);
    wait_for(&download->filled);
    const rg_download_slot *slot = &download->slots[download->taken++ % 2];
    *chunk = slot->chunk;
    return slot->status == RG_OK ? RG_OK : rg_fail(slot->status, "%s", download->message);
}

void rg_download_stop(rg_download *download) {
    if (!download->running)
        return;
    download->stopping = true;
    sem_post(&download->vacant);
    pthread_join(download->thread, NULL);
    sem_destroy(&download->vacant);
    sem_destroy(&download->filled);
    download->running = false;
}

void rg_download_close(rg_download *download) {
    rg_download_stop(download);
    release_staging(download);
    free(download->slots[0].long_row);
    free(download->slots[1].long_row);
    *download = (rg_download){0};
}
