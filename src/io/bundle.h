/* Archives and folders: which of their files is the matrix, and which have its names. */
#ifndef RG_IO_BUNDLE_H
#define RG_IO_BUNDLE_H

#include "io/source.h"
#include "io/watch.h"

#include <limits.h>

/* A file's text, or that of a member of an archive. */
typedef struct rg_text_place {
    char file[PATH_MAX]; /* empty if there is no such text */
    char member[1024];   /* empty unless the file is an archive */
} rg_text_place;

typedef struct rg_bundle {
    rg_text_place matrix;
    rg_text_place lists[2]; /* 10x's features and barcodes */
} rg_bundle;

/* Local. Lists the matrices, and chooses `wanted` or, if that is NULL, the only or the conventional
 * one. With `quick` the list may stop once the choice is plain, and a lack of one is an error. */
rg_status rg_bundle_find(const char *file, bool folder, const char *wanted, bool quick,
                         rg_contents *contents, rg_bundle *bundle);

/* Collective. Rank 0 reads a list of 10x names, which must be `length` to be used. Finishes the
 * watch. */
rg_status rg_read_name_list(rg_team *team, const rg_text_place *list, int64_t length,
                            rg_watch *watch, rg_axis **axis);

#endif
