/* Matrix names: FILE, FILE:/path/inside and gen:NAME,key=value,... */
#ifndef RG_IO_NAME_H
#define RG_IO_NAME_H

#include "core/status.h"

#include <limits.h>
#include <stdbool.h>

typedef struct rg_name {
    const char *generator; /* what follows "gen:", or NULL for a file */
    char file[PATH_MAX];
    const char *path; /* inside the file, or NULL */
} rg_name;

/* The result points into `text`. A name with colons means the longest file name that exists. */
rg_status rg_name_parse(const char *text, rg_name *name);

/* Whether a matrix name refers to the existing file at `path`, under whatever name. */
bool rg_name_is_file(const char *text, const char *path);

/* In any letter case. */
bool rg_ends_with(const char *text, const char *ending);
/* Likewise, but before any ending of compression, like ".gz". */
bool rg_ends_packed_with(const char *text, const char *ending);

#endif
