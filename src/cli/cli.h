/* The subcommands, and what each of them builds on. */
#ifndef ROWGEMM_CLI_H
#define ROWGEMM_CLI_H

#include "cli/ranks.h"
#include "cli/request.h"
#include "cli/session.h"
#include "cli/text.h"

extern const cli_command cli_multiply, cli_neighbors, cli_cluster, cli_convert, cli_reorder,
    cli_info, cli_estimate, cli_doctor;

#endif
