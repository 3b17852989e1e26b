/* Keeps the files that a job writes from replacing its other files. */
#ifndef ROWGEMM_CLI_PATHS_H
#define ROWGEMM_CLI_PATHS_H

#include "cli/cli.h"

#include <limits.h>

/* Follows links, so that a link is written through. The file itself need not exist. On failure
 * errno says why. */
bool cli_resolve(const char *path, char resolved[PATH_MAX]);

/* Whether `name`, which may be NULL, and `path` mean one file, through links of either kind. The
 * file need not exist. */
bool cli_same_file(const char *name, const char *path);

/* Whether the file holds the configuration, the mask or one of the first `inputs` operands. */
bool cli_is_input(const cli_request *request, int inputs, const char *path);

/* Refuses "-", which would make a file of that name where standard output was meant. */
rowgemm_status cli_refuse_dash(const char *path);

/* Collective. Fails if the output could not be written, or would replace an input. */
rowgemm_status cli_check_output(const cli_request *request, int inputs, rowgemm_context *context,
                                const char *path);

#endif
