/* --help and --version. */
#ifndef ROWGEMM_CLI_HELP_H
#define ROWGEMM_CLI_HELP_H

#include "cli/request.h"

/* `commands` ends with NULL. */
void cli_print_overview(const cli_command *const *commands);
void cli_print_help(const cli_command *command);
void cli_print_version(void);

#endif
