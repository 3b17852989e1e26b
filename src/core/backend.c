#include "core/backend.h"

#include <string.h>

rg_status rg_copy(rg_backend *to_home, void *to, rg_backend *from_home, const void *from,
                  int64_t count, size_t size) {
    size_t bytes = (size_t)count * size;
    if (bytes == 0)
        return RG_OK;
    if (to_home->on_device == from_home->on_device)
        return to_home->memory->copy(to_home, to, from, bytes);
    return to_home->on_device ? to_home->memory->upload(to_home, to, from, bytes)
                              : from_home->memory->download(from_home, to, from, bytes);
}

void rg_note_kernel(rg_backend *backend, const char *name, int64_t rows) {
    if (rows == 0)
        return;
    for (int i = 0; i < backend->kernels_used_count; i++) {
        if (strcmp(backend->kernels_used[i].name, name) == 0) {
            backend->kernels_used[i].rows += rows;
            return;
        }
    }
    if (backend->kernels_used_count < RG_MAX_KERNELS_NOTED)
        backend->kernels_used[backend->kernels_used_count++] = (rg_kernel_use){name, rows};
}
