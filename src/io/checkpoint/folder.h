/* A checkpoint's folder, which may hold other files too. */
#ifndef RG_IO_CHECKPOINT_FOLDER_H
#define RG_IO_CHECKPOINT_FOLDER_H

#include "core/status.h"

#include <stdbool.h>
#include <stdint.h>

enum { RG_FILE_NAME_BYTES = 96 };

/* Gives a descriptor, to which all other names are relative. `makes` it and its parents first. */
rg_status rg_folder_open(const char *path, bool makes, int *folder);

typedef rg_status rg_file_visitor(void *context, const char *name);
/* Calls `visit` with each name in the folder, until it fails. */
rg_status rg_folder_visit(int folder, rg_file_visitor *visit, void *context);

/* Whether `name` is the prefix and then `count` whole numbers, each after a dot. */
bool rg_numbers_in_name(const char *name, const char *prefix, int count, int64_t *numbers);

/* Puts a file's bytes and its name on the disk. Returns 0 or an errno. */
int rg_folder_sync(int folder, const char *name);

/* Differs from job to job, and is positive. */
int64_t rg_fresh_number(void);

#endif
