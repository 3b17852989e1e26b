#include "cli/help.h"

#include <string.h>

static const char matrix_names[] =
    "A matrix is FILE, FILE:/path/in/hdf5 or gen:NAME,key=value,... Files are HDF5 (Binsparse,\n"
    "AnnData, 10x, MATLAB 7.3) or Matrix Market (gzip too), recognised by content.\n";

void cli_print_overview(const cli_command *const *commands) {
    printf("rowgemm multiplies sparse matrices across MPI ranks, on GPUs or CPUs.\n\n"
           "Usage: [mpirun -n RANKS] rowgemm COMMAND ...\n\nCommands:\n");
    for (; *commands; commands++)
        printf("  %-11s%s\n", (*commands)->name, (*commands)->summary);
    printf("\n%s\nExamples:\n"
           "  mpirun -n 4 rowgemm multiply A.h5 B.h5 -o C.h5\n"
           "  rowgemm info A.mtx.gz\n\n"
           "rowgemm COMMAND --help lists a command's options; rowgemm --version says what this\n"
           "build has.\n\n"
           "Exit status: 0 done; 1 failed while running; 2 bad usage or input; 3 --verify found a\n"
           "difference.\n",
           matrix_names);
}

static void print_option(const rowgemm_option *option) {
    enum { HELP_COLUMN = 24 };
    char letter = cli_letter_of(option);
    int width =
        letter ? printf("  -%c, --%s", letter, option->name) : printf("  --%s", option->name);
    if (option->argument)
        width += printf(" %s", option->argument);
    if (width + 2 > HELP_COLUMN) {
        printf("\n");
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
}

void cli_print_help(const cli_command *command) {
    printf("Usage: rowgemm %s %s%s[options]\n\n%s\n", command->name, command->operands,
           *command->operands ? " " : "", command->summary);
    if (command->max_operands > 0)
        printf("\n%s", matrix_names);
    printf("\nOptions:\n");
    const rowgemm_option *option = NULL;
    for (int i = 0; (option = cli_option_at(command, i)); i++)
        print_option(option);
    printf("\nExamples:\n%s", command->examples);
}

void cli_print_version(void) {
    const rowgemm_component *component = NULL;
    for (int i = 0; (component = rowgemm_component_at(i)); i++)
        printf("%s %s\n", component->name,
               component->version ? component->version : "not in this build");
}
