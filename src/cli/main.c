/* The rowgemm command: picks the subcommand, starts MPI, and reports failure once. */
#include "cli/cli.h"
#include "cli/help.h"
#include "cli/progress.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

static const cli_command *const commands[] = {&cli_multiply, &cli_neighbors, &cli_cluster,
                                              &cli_convert,  &cli_reorder,   &cli_info,
                                              &cli_estimate, &cli_doctor,    NULL};

static const cli_command *command_named(const char *name) {
    const cli_command *const *command = commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

static rowgemm_status unknown_command(const char *name) {
    if (!*name)
        return cli_fail(ROWGEMM_BAD_INPUT, "no command was given; see rowgemm --help");
    if (*name == '-')
        return cli_fail(ROWGEMM_BAD_INPUT, "the command comes before \"%s\"; see rowgemm --help",
                        name);
    const char *nearest = commands[0]->name;
    for (const cli_command *const *command = commands; *command; command++)
        if (cli_edit_distance(name, (*command)->name) < cli_edit_distance(name, nearest))
            nearest = (*command)->name;
    return cli_fail(ROWGEMM_BAD_INPUT, "unknown command \"%s\"; the nearest is \"%s\"", name,
                    nearest);
}

static bool has_word(char **words, const char *word) {
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, word) == 0)
            return true;
    return false;
}

/* Answers --help and --version, which must work where MPI cannot start. */
static bool answered(int argc, char **argv) {
    if (argc < 2)
        return false;
    bool help_first = strcmp(argv[1], "help") == 0;
    if (help_first || has_word(argv + 1, "--help") || has_word(argv + 1, "-h")) {
        const cli_command *command = command_named(argv[help_first && argc > 2 ? 2 : 1]);
        if (command)
            cli_print_help(command);
        else
            cli_print_overview(commands);
        return true;
    }
    if (!has_word(argv + 1, "--version"))
        return false;
    cli_print_version();
    return true;
}

static int exit_status(rowgemm_status status) {
    switch (status) {
    case ROWGEMM_OK:
        return 0;
    case ROWGEMM_BAD_INPUT:
    case ROWGEMM_UNSUPPORTED:
        return 2;
    case ROWGEMM_WRONG_RESULT:
        return 3;
    case ROWGEMM_INTERRUPTED:
        return cli_interrupted_status();
    default:
        return 1;
    }
}

static void print_failure(void) {
    cli_progress_clear();
    (void)fflush(stdout); /* so that a log with both streams ends with the error */
    (void)fprintf(stderr, "rowgemm: error: %s\n", rowgemm_message());
}

/* On an abort, MPICH's launcher drops what it has not yet read from a rank's pipe. */
static void wait_until_errors_are_read(void) {
    enum { TRIES = 1000, PAUSE_MICROSECONDS = 1000 };
    int unread = 0;
    for (int i = 0; i < TRIES && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread > 0; i++)
        usleep(PAUSE_MICROSECONDS);
}

/* The ranks cannot agree on who speaks, so lower ones get a head start. The first to abort has the
 * launcher signal the others, which cuts their sleep short. */
static void abort_job(int rank) {
    double seconds = log2(rank + 1);
    struct timespec delay = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    if (nanosleep(&delay, NULL) == 0)
        print_failure();
    wait_until_errors_are_read();
    (void)MPI_Abort(MPI_COMM_WORLD, 1);
    _Exit(1); /* MPICH returns, leaving it to the launcher to end this rank */
}

static rowgemm_status run(int argc, char **argv, cli_request *request) {
    const char *name = argc > 1 ? argv[1] : "";
    const cli_command *command = command_named(name);
    if (!command)
        return cli_agree(unknown_command(name));
    CLI_TRY(cli_agree(cli_parse(command, argc, argv, request)));
    CLI_TRY(cli_agree_on_request(command));
    CLI_TRY(command->run(request));
    rowgemm_status status = ROWGEMM_OK;
    if (fflush(stdout) != 0)
        status =
            cli_fail(ROWGEMM_IO_FAILED, "cannot write to standard output: %s", strerror(errno));
    return cli_agree(status);
}

int main(int argc, char **argv) {
    if (answered(argc, argv))
        return fflush(stdout) != 0;

    cli_request request = {.main_command = &cli_multiply};
    if (!cli_start_mpi(&request)) {
        (void)fprintf(stderr, "rowgemm: error: %s\n", rowgemm_message());
        return 1;
    }
    cli_catch_signals();

    rowgemm_status status = run(argc, argv, &request);
    if (status == ROWGEMM_COMM_FAILED && request.ranks > 1)
        abort_job(request.rank);
    if (status != ROWGEMM_OK && request.rank == 0)
        print_failure();
    cli_close();
    cli_request_release(&request);
    (void)MPI_Finalize();
    return exit_status(status);
}
