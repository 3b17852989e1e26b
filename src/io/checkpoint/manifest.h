/* The file that says which product a checkpoint is of, and in which format. */
#ifndef RG_IO_CHECKPOINT_MANIFEST_H
#define RG_IO_CHECKPOINT_MANIFEST_H

#include "core/status.h"

#include <jansson.h>
#include <stdint.h>

/* `product` is an object with all that decides the result. `id` is what the checkpoint's segments
 * carry, so that no others pass for them. */

/* Refuses a manifest of another product or of a later format. Without one, `id` is 0. */
rg_status rg_manifest_check(int folder, const json_t *product, int64_t *id);
rg_status rg_manifest_write(int folder, const json_t *product, int64_t *id);
void rg_manifest_remove(int folder);

#endif
