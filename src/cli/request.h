/* Turns the command line and the --config file into a request. */
#ifndef ROWGEMM_CLI_REQUEST_H
#define ROWGEMM_CLI_REQUEST_H

#include "cli/text.h"

/* The command line, merged with the --config file. */
typedef struct cli_request {
    int operand_count;
    const char **operands;
    rowgemm_options *options; /* the library's */
    json_t *settings;         /* every option that was set, by name, as text */
    const char *command_line;
    int rank, ranks;
    double launch_seconds;                  /* that MPI took to start */
    const struct cli_command *main_command; /* whose options are often tried on the others */
} cli_request;

typedef struct cli_command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    const char *summary;
    const char *examples; /* whole lines, indented by two spaces */
    int min_operands, max_operands;
    const char *const *library_options; /* names; ends with NULL */
    const rowgemm_option *own_options;  /* ends with a NULL name; all get --config and --help */

    /* Runs on every rank, after MPI has started, and returns the same status on each. main prints
     * the message once and picks the exit status. */
    rowgemm_status (*run)(const cli_request *request);
} cli_command;

/* An option's value; NULL if it was not set. */
const char *cli_text(const cli_request *request, const char *name);
bool cli_switch(const cli_request *request, const char *name);
/* A whole number from 1 to `most`; `value` is left alone if the option was not set. */
rowgemm_status cli_count(const cli_request *request, const char *name, int most, int *value);
/* Fails unless the option was set. */
rowgemm_status cli_require(const cli_request *request, const char *name);
/* Returns `status`. If that is bad input, the message now starts with the operands' names. */
rowgemm_status cli_blame_operands(const cli_request *request, rowgemm_status status);
/* The first `count` operands. */
json_t *cli_operand_names(const cli_request *request, int count);

/* The command's own options, the library's that it takes, then --config. NULL past the last. */
const rowgemm_option *cli_option_at(const cli_command *command, int index);
/* NULL if the command takes none of that name. */
const rowgemm_option *cli_option_named(const cli_command *command, const char *name);
/* The letter of its short flag, or 0. */
char cli_letter_of(const rowgemm_option *option);
/* Fails with `unknown KIND "PREFIXname"` and the nearest of the command's options. */
rowgemm_status cli_unknown_option(const cli_request *request, const cli_command *command,
                                  const char *kind, const char *prefix, const char *name);

/* The edits that turn one word into the other. */
int cli_edit_distance(const char *typed, const char *known);

/* argv[1] is the command's name. Release the request even after a failure. */
rowgemm_status cli_parse(const cli_command *command, int argc, char **argv, cli_request *request);
void cli_request_release(cli_request *request);

rowgemm_status cli_set(cli_request *request, const rowgemm_option *option, const char *value);
rowgemm_status cli_add_operand(cli_request *request, const char *name);

/* Reads an object, as any editor saves it. `what` is like "a configuration". */
rowgemm_status cli_load_json(const char *path, const char *what, json_t **config);

/* Takes from the file what the command line left unset. */
rowgemm_status cli_read_config(const cli_command *command, const char *path, cli_request *request);

#endif
